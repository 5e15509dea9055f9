"""--id, --replace, --add-column and forget."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import imrc

FIT = "fit old.csv --label outcome --time date --every year -o m.imrc"


@pytest.fixture
def old(fit_once, frame):
    """Three years of 60 rows, one of which has a plan of its own."""
    first = pl.int_range(pl.len()) == 0
    frame = frame.with_columns(plan=pl.when(first).then(pl.lit("Platinum")).otherwise("plan"))
    frame.write_csv("old.csv")
    fit_once(f"{FIT} --id customer")
    return frame


def rows(cli):
    return [period["rows"] for period in cli("inspect m.imrc --json").json["periods"]]


def test_rows_go_by_their_ids(cli, old):
    assert cli("inspect m.imrc --json").json["id"] == "customer"
    assert old["customer"][0].encode() not in Path("m.imrc").read_bytes()
    right = imrc.load("m.imrc").predict_proba(old)
    old[100:].with_columns(outcome=old["outcome"][100:].reverse()).write_csv("wrong.csv")
    assert "added 0 rows" in cli("update m.imrc wrong.csv").err
    assert not np.allclose(imrc.load("m.imrc").predict_proba(old), right)
    assert "added 0 rows" in cli("update m.imrc old.csv").err
    assert_array_equal(imrc.load("m.imrc").predict_proba(old), right)


@pytest.mark.parametrize("time", [[], ["--time", "date"]])
def test_ids_are_found_in_periods_of_so_many_rows(cli, frame, time):
    frame[:100].write_csv("old.csv")
    frame.write_csv("all.csv")
    cli("fit old.csv --label outcome --every 25 --id customer -o m.imrc", *time)
    assert "added 80 rows" in cli("update m.imrc all.csv").err
    assert rows(cli) == [25] * 7 + [5]


def test_bad_ids_are_named_by_their_rows(cli, old):
    pl.concat([old[:3], old[1]]).write_csv("twice.csv")
    assert "in row 3 and in row 5" in cli("update m.imrc twice.csv").mistake
    old[:3].with_columns(customer=pl.Series(["a", "", "b"])).write_csv("blank.csv")
    assert "'customer' has 1 row without an id (row 3)" in cli("update m.imrc blank.csv").mistake
    old.drop("customer").write_csv("none.csv")
    assert "no column 'customer'" in cli("update m.imrc none.csv").mistake


@pytest.mark.parametrize("form", ["list", "one id", "header", "table"])
def test_forgotten_ids_leave_no_trace(cli, old, form):
    gone = old[: 1 if form == "one id" else 3]
    gone.select(pl.all() if form == "table" else "customer").write_csv(
        "ids.csv", include_header=form in ("header", "table")
    )
    assert b"Platinum" in Path("m.imrc").read_bytes()
    assert f"forgot {len(gone)} row" in cli("forget m.imrc --ids ids.csv").err
    assert b"Platinum" not in Path("m.imrc").read_bytes()
    assert rows(cli) == [60 - len(gone), 60, 60]


def test_periods_are_forgotten_and_unknown_ids_told(cli, old):
    assert "no period '2030'" in cli("forget m.imrc --period 2030").mistake
    assert "--ids" in cli("forget m.imrc").mistake
    assert cli("forget m.imrc --period 2023").status == 0
    Path("ids.txt").write_text(f"nobody\n{old['customer'][-1]}\n")
    assert "1 of the 2 ids: 'nobody'" in cli("forget m.imrc --ids ids.txt --period 2024").err
    assert rows(cli) == [60, 59]


def test_ids_are_forgotten_in_several_periods_at_once(cli, old):
    old[[0, 60, 120]].write_csv("ids.csv")
    assert cli("forget m.imrc --ids ids.csv --period 2024 --period 2022").status == 0
    assert rows(cli) == [59, 60, 59]


@pytest.mark.parametrize(("start", "expected"), [(130, [60, 60, 50]), (10, [50, 60, 60])])
def test_replace_takes_the_files_periods_as_whole(cli, old, start, expected):
    old[start:].write_csv("new.csv")
    assert cli("update m.imrc new.csv --replace").status == 0
    assert rows(cli) == expected
    assert cli("predict m.imrc new.csv").status == 0


def test_a_new_column_is_told_of_and_may_be_added(cli, old):
    old.with_columns(score=(pl.col("outcome") == old["outcome"][0]) + 0.5).write_csv("new.csv")
    assert "does not use 'score'; --add-column" in cli("update m.imrc new.csv").err
    assert "another role" in cli("update m.imrc new.csv --add-column outcome").mistake
    assert "does not use" not in cli("update m.imrc new.csv --add-column Score").err
    assert all(row["prediction"] == row["outcome"] for row in cli("predict m.imrc new.csv").rows)
    assert "no column 'score'" in cli("predict m.imrc old.csv").mistake


def test_a_model_that_learned_durations_in_seconds_goes_on_so(cli):
    wait = pl.Series(np.arange(1, 61) * 3600_000).cast(pl.Duration("ms"))
    table = pl.DataFrame({"wait": wait, "y": np.arange(60) > 30})
    table.write_parquet("rows")
    table.with_columns(wait.dt.total_seconds().alias("wait")).write_parquet("in seconds")
    cli("fit rows --label y -o m.imrc")
    assert imrc.load("m.imrc").score(table, table["y"].cast(str)) > 0.9
    cli("fit --label y -o m.imrc", "in seconds")
    model = imrc.load("m.imrc")
    model.metadata["imrc.cli"]["habits"]["durations"] = "seconds"  # as from a file of format 2
    model.save("m.imrc")
    assert np.mean([row["prediction"] == row["y"] for row in cli("predict m.imrc rows").rows]) > 0.9
