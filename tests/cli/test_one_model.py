"""One table gives one model, however it is saved and however it is split over files."""

import io
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import imrc

MONTHS = 5


def random_table(rng, rows=100):
    x = rng.normal(size=rows)
    table = {
        "t": np.datetime64("2023-11-01") + np.sort(rng.integers(30 * MONTHS, size=rows)),
        "x": (x * 10.0 ** rng.integers(-12, 5)).astype(np.float32).astype(str).astype(float),
        "count": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(3000, size=rows)),
        "town": rng.choice(["Zürich", "00501", 'a "b", c', "None of them"], rows),
        "member": rng.random(rows) < 0.5,
        "y": np.where(x + rng.normal(size=rows) > 0, rng.choice(["1", "2"], rows), "None"),
    }
    return pl.DataFrame(table).fill_nan(None)


def as_workbook(table):
    book = openpyxl.Workbook()
    for row in [table.columns, *table.iter_rows()]:
        book.active.append([int(cell) if cell in ("1", "2") else cell for cell in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_parquet(table):
    table.with_columns(pl.col("town").cast(pl.Categorical)).write_parquet(file := io.BytesIO())
    return file.getvalue()


FORMS = [
    lambda table: table.write_csv().encode(),
    lambda table: table.write_csv(separator="\t", null_value="NA").encode("utf-16"),
    lambda table: table.write_csv(
        separator=";", decimal_comma=True, date_format="%d-%b-%Y", line_terminator="\r\n"
    ).encode("cp1252"),
    lambda table: table.write_ndjson().encode(),
    as_workbook,
    as_parquet,
]


def saved(table, rng, form):
    """In one of the forms, with rows and columns in any order."""
    shuffled = table[rng.permutation(len(table))].select(rng.permutation(table.columns).tolist())
    Path("data").write_bytes(FORMS[form](shuffled))
    return "data"


def fit(cli, method, file):
    result = cli(f"fit {file} --label y --time t --every month --method {method} -o m.imrc")
    assert result.status == 0, result.err


def answers(table):
    return imrc.load("m.imrc").predict_proba(table, task=table["t"])


@pytest.mark.parametrize(("seed", "method"), [(0, "auto"), (2, "minimax")])
def test_any_form(cli, seed, method):
    rng = np.random.default_rng(seed)
    table, found = random_table(rng), []
    for form in range(len(FORMS)):
        fit(cli, method, saved(table, rng, form))
        found.append(answers(table))
        np.testing.assert_allclose(found[-1], found[0], rtol=0, atol=1e-6, err_msg=f"form {form}")


@pytest.mark.parametrize(("seed", "method"), [(3, "auto"), (4, "published"), (5, "minimax")])
def test_any_split_into_overlapping_files(cli, seed, method):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    month = table["t"].dt.truncate("1mo").rank("dense").to_numpy()
    fit(cli, method, saved(table, rng, 0))
    whole, learned = answers(table), rng.integers(1, 3)
    fit(cli, method, saved(table.filter(month <= learned), rng, 0))
    while learned < MONTHS:
        start, learned = rng.integers(1, learned + 2), learned + rng.integers(1, 3)
        part = table.filter((start <= month) & (month <= learned))
        result = cli("update m.imrc", saved(part, rng, rng.integers(len(FORMS))))
        assert result.status == 0, result.err
    np.testing.assert_allclose(answers(table), whole, rtol=0, atol=1e-6)


def test_a_long_file_is_learned_in_runs(cli, monkeypatch):
    rng = np.random.default_rng(6)
    table = random_table(rng)
    fit(cli, "auto", saved(table, rng, 0))
    whole = answers(table)
    monkeypatch.setattr("imrc._files.learning._RUN_ROWS", 30)
    fit(cli, "auto", "data")
    np.testing.assert_allclose(answers(table), whole, rtol=0, atol=1e-9)
