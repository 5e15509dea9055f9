import csv
import io

import pytest

from imrc._files.dataset import Choices, first_dataset
from imrc._files.formats.opening import open_table
from imrc._files.messages import Notices
from imrc._files.table import ReadOptions


@pytest.fixture
def saved(tmp_path):
    """Text, bytes or a dict of columns as a file."""

    def save(content):
        if isinstance(content, dict):
            text = io.StringIO()
            csv.writer(text).writerows([list(content), *zip(*content.values(), strict=True)])
            content = text.getvalue()
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def table(saved):
    def read(content, **options):
        return open_table(saved(content), ("y", "t"), ReadOptions(**options), Notices())

    return read


@pytest.fixture
def column(table):
    """A table whose column t has these cells."""

    def make(cells, separator="\t", **options):
        return table("".join(f"{cell}{separator}a\n" for cell in ["t", *cells]), **options)

    return make


@pytest.fixture
def dataset(saved):
    """The dataset of a file with label y and time t, and its notices as one text."""

    def make(content, **choices):
        notices = Notices()
        data = first_dataset(saved(content), ReadOptions(), Choices("y", "t", **choices), notices)
        return data, "\n".join(notice.text for notice in notices.all)

    return make
