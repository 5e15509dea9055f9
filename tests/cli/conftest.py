import csv
import io
import json
from typing import NamedTuple

import pytest

from imrc._cli import main
from imrc._cli.commands import customers


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    @property
    def mistake(self):
        """The one line that a refused command prints."""
        assert self.status in (1, 2)
        assert self.out == ""
        assert self.err.count("\n") == 1, self.err
        assert self.err.startswith("error: ")
        return self.err


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")


@pytest.fixture
def cli(capsys):
    """Run a command line, given as one string of words and then any further arguments."""

    def run(words, *more):
        capsys.readouterr()
        status = main([*words.split(), *map(str, more)])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def frame():
    """180 of the demo's customers, over three years."""
    return customers()[::12]
