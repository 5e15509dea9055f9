"""Whatever a reader is given, it ends in a result or in a message for the user."""

import csv
import io
import random
from contextlib import suppress

import polars as pl
import pytest

from imrc import InputError
from imrc._files.file import DATE_FORMATS
from imrc._files.times import read_times
from imrc._files.values import read_numbers

DIGITS = ["0", "1", "02", "12", "29", "31", "99", "000", "2024", "0001", "9999", "45356", "9" * 20]
MARKS = [*"-/.,: TQWM%$€k+()e'年", "Feb", "pm", "Z", "kg", "wave", "٣", "²", "nan", "1e308"]
CELLS = ["", " ", "a", "t", "y", "1", "1,5", '"', '""', '"x"', "é", "Total", "\0", "\ufeff", "x^"]


def cells(rng):
    """A column whose cells share a shape, so that it gets past the first test of its kind."""
    shape = [rng.choice([DIGITS, DIGITS, [rng.choice(MARKS)]]) for _ in range(rng.randint(1, 6))]
    return ["".join(map(rng.choice, shape)) for _ in range(rng.randint(1, 5))]


def test_numbers_and_dates(column):
    rng, read = random.Random(0), 0
    for _ in range(120):
        some = cells(rng)
        table = column(some, date_format=rng.choice([None] * 9 + [*DATE_FORMATS, "%y%m", "%"]))
        for reader in (read_numbers, read_times):
            with suppress(InputError):
                result = reader(table, "t")
                assert len(getattr(result, "values", result)) == len(some)
                read += 1
    assert 120 < read < 240


def test_scrambled_text(dataset):
    rng, pieces = random.Random(1), [*CELLS, *",,,,;\t|", "\n", "\n", "\r", "\r\n"]
    results = 0
    for _ in range(100):
        lines = ["t,y,x\n", "1,a,2.5\n", "2,b,3.5\n", "3,a,1.5\n"]
        lines.insert(rng.randint(0, 4), "".join(rng.choices(pieces, k=rng.randint(1, 8))))
        with suppress(InputError):
            results += len(dataset("".join(lines))[0].y) >= 2
    assert 10 < results < 100


def test_what_the_csv_module_writes_is_read_back(table):
    rng, pieces = random.Random(2), ["a", "b c", '"', ",", ";", "\n", '" ,', "é", "7", "x^"]
    for _ in range(100):
        rows = [
            [f"r{i}", *("".join(rng.choices(pieces, k=rng.randint(0, 3))) for _ in range(2))]
            for i in range(3)
        ]
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(text := io.StringIO(), delimiter=rng.choice(",;\t"), quoting=quoting)
        writer.writerows([["t", "y", "x"], *rows])
        columns = table(text.getvalue()).cells
        assert [[cell or "" for cell in row] for row in zip(*columns, strict=True)] == rows


@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_ipc])
def test_damaged_binary_files(dataset, write):
    write(pl.DataFrame({"t": [1, 2, 3], "y": [*"aba"], "x": [0.5, 1, 2]}), file := io.BytesIO())
    rng, refused = random.Random(3), 0
    for _ in range(40):
        content = bytearray(file.getvalue())
        content[rng.randrange(len(content))] ^= 0xFF
        try:
            dataset(bytes(content))
        except InputError:
            refused += 1
    assert refused
