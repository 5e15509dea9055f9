import csv
import io

import pytest

from imrc._errors import collecting
from imrc._files.file import ReadOptions
from imrc._files.formats import open_file
from imrc._files.rows import Choices, read_first


@pytest.fixture(autouse=True)
def notices():
    """The notes and warnings that the test has drawn so far."""
    with collecting() as caught:
        yield caught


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
        return open_file(saved(content), ("y", "t"), ReadOptions(**options), {})

    return read


@pytest.fixture
def column(table):
    """A table whose column t has these cells."""

    def make(cells, separator="\t", **options):
        return table("".join(f"{cell}{separator}a\n" for cell in ["t", *cells]), **options)

    return make


@pytest.fixture
def dataset(saved):
    """The rows of a file with label y and time t, and its notices as one text."""

    def make(content, **choices):
        with collecting() as caught:
            data = read_first(saved(content), ReadOptions(), Choices("y", "t", **choices))
        return data, "\n".join(map(str, caught))

    return make
