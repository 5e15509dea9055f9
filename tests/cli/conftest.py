import csv
import io
import json
from pathlib import Path
from typing import NamedTuple

import pytest

from imrc._cli import main
from imrc._cli.commands import customers

_MODELS = {}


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


@pytest.fixture
def fit_once(cli):
    """Make m.imrc by a command, which runs only once for the same words and the same file."""

    def fit(words):
        key = words, Path(words.split()[1]).read_bytes()
        if key not in _MODELS:
            assert cli(words).status == 0
            _MODELS[key] = Path("m.imrc").read_bytes()
        Path("m.imrc").write_bytes(_MODELS[key])

    return fit


@pytest.fixture(scope="session")
def frame():
    """180 of the demo's customers, over three years."""
    return customers()[::12]
