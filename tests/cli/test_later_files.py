"""A model holds later files to its first, and learns each row once."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import imrc

FIT = "fit a.csv --label y --time t --every month --method published -o m.imrc"
UPDATE = "update m.imrc b.csv"


def month(number, rows=40, seed=0, **columns):
    rng = np.random.default_rng([number, seed])
    day = np.datetime64(f"2024-{number:02}-01")
    x = rng.normal(size=rows).round(4)
    table = {"t": np.repeat(day, rows), "x": x, "y": np.where(x > 0, "a", "b")}
    return pl.DataFrame(table | {name: np.resize(cells, rows) for name, cells in columns.items()})


def coarse(number, rows, seed=0):
    """Rows of two small categories and a label, so that each has many equals."""
    rng = np.random.default_rng([number, seed])
    cells = {name: rng.choice([f"{name}1", f"{name}2"], rows) for name in "xzy"}
    return month(number, rows, **cells)


def held():
    return imrc.load("m.imrc")._fitted().history.rows


@pytest.fixture
def updated(cli):
    def run(first, later):
        first.write_csv("a.csv")
        later.write_csv("b.csv")
        assert cli(FIT).status == 0
        before = Path("m.imrc").read_bytes()
        result = cli(UPDATE)
        assert result.status == 0 or Path("m.imrc").read_bytes() == before
        return result

    return run


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (["01", "02"], ["1", "2"]),
        (["1", "2"], ["01", "02"]),
        (["0", "1"], ["FALSE", "TRUE"]),
        (["no", "yes"], ["N", "Y"]),
        (["False", "True"], ["0.0", "1.0"]),
        (["00501", "90210"], ["501", "90210"]),
    ],
)
def test_other_spellings_of_labels_and_values_are_matched(updated, first, later):
    assert updated(month(1, y=first, z=first), month(2, y=later, z=later)).status == 0
    X, y = held()["X"], held()["y"]
    assert len(set(y)) == len(set(zip(X[:, 1], y, strict=True))) == 2


@pytest.mark.parametrize(
    ("first", "later", "named"),
    [
        ({"z": ["50 kg", "60 kg"]}, {"z": ["110 lb"]}, "'lb', and the model's first file had the"),
        ({"z": ["$5", "$6"]}, {"z": ["€5"]}, "'€'"),
        ({"z": ["12%", "15%"]}, {"z": ["12", "14"]}, "'%'"),
        ({"z": ["yes", "no"]}, {"z": ["on", "off"]}, "the model knows"),
        ({"z": ["true", "false"]}, {"z": ["on", "off"]}, "true or false"),
        ({}, {"y": ["1", "2"]}, "none of the model's classes"),
    ],
)
def test_a_file_that_cannot_be_matched_is_refused(updated, first, later, named):
    assert named in updated(month(1, **first), month(2, **later)).mistake


def test_shares_may_follow_per_cents(updated):
    assert updated(month(1, z=["12%", "15%"]), month(2, z=["0.12", "0.15"])).status == 0
    assert set(held()["X"][:, 1]) == {0.12, 0.15}


def test_a_column_is_used_once_it_is_filled(updated, cli):
    result = updated(month(1, z=[""], site=["p"]), month(2, z=["u", "v"], site=["p", "q"]))
    assert "does not use 'site'; --add-column" in result.err
    assert sorted(imrc.load("m.imrc")._fitted().features.columns.levels[1]) == ["u", "v"]
    assert cli("inspect m.imrc --json").json["left_out"] == {"site": "constant"}


@pytest.mark.parametrize("later", ["cp1251", "utf-8", "utf-16"])
def test_the_encoding_is_remembered(cli, later):
    Path("a.csv").write_bytes(month(1, y=["да", "нет"]).write_csv().encode("cp1251"))
    Path("b.csv").write_bytes(month(2, y=["да", "нет"]).write_csv().encode(later))
    assert cli(FIT, "--encoding", "windows-1251").status == cli(UPDATE).status == 0
    assert imrc.load("m.imrc").classes_.tolist() == ["да", "нет"]


def test_a_month_sent_again_adds_only_its_late_rows(updated, cli):
    old, late = month(2, 60), month(2, 10, seed=1)
    result = updated(pl.concat([month(1, 60), old]), pl.concat([late, old]).sort("y", "x"))
    assert "passed over 60 rows" in result.err
    assert held()["copies"].sum() == 130
    month(1, 60).reverse().write_csv("b.csv")
    assert "added 0 rows" in cli(UPDATE).err


def test_part_of_a_month_is_recognised(updated):
    old = month(1)
    assert "passed over 1 row " in updated(old, pl.concat([old[7], month(1, 3, seed=1)])).err


@pytest.mark.parametrize(("flag", "rows"), [("--again", 130), ("--replace", 70)])
def test_rows_that_may_be_equal_by_chance_need_a_flag(updated, cli, flag, rows):
    mistake = updated(pl.concat([coarse(1, 60), coarse(2, 60)]), coarse(1, 10, seed=1)).mistake
    assert all(name in mistake for name in ("--id", "--replace", "--again"))
    assert cli(UPDATE, flag).status == 0
    assert len(held()) == rows


def test_equal_rows_of_a_new_period_need_none(updated):
    rows = coarse(1, 60)
    assert "added 60 rows" in updated(rows, rows.with_columns(pl.col("t").dt.offset_by("1mo"))).err


def test_without_times_a_growing_export_adds_its_end(cli):
    month(1, 100)[:70].drop("t").write_csv("a.csv")
    month(1, 100).drop("t").write_csv("b.csv")
    cli("fit a.csv --label y --every 25 --method published -o m.imrc")
    assert "added 30 rows" in cli(UPDATE).err
    assert [row.rows for row in imrc.load("m.imrc").summary()] == [25] * 4
