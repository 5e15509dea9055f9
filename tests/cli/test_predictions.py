import csv
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import imrc

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", " =A1", "\t=A1", "x;=A1", "x\n=A1", "＝A1"]


@pytest.fixture
def rows(fit_once):
    """Shuffled rows of a model whose classes swap sides in 2004."""
    random = np.random.default_rng(0)
    year, x = random.integers(2000, 2008, 400), random.normal(size=400).round(2)
    label = np.where((x > 0) ^ (year >= 2004), "up", "down")
    rows = pl.DataFrame({"year": year, "x": x, "y": label})
    rows.write_csv("rows.csv")
    fit_once("fit rows.csv --label y --time year -o m.imrc")
    return rows


def test_each_row_keeps_its_place_and_gets_its_own_period(cli, rows):
    out = pl.DataFrame(cli("predict m.imrc rows.csv").rows)
    added = ["prediction", "probability_down", "probability_up", "error_bound"]
    assert out.columns == [*rows.columns, *added]
    assert out["x"].cast(float).equals(rows["x"])
    assert (out["prediction"] == rows["y"]).mean() > 0.95
    assert ((out["probability_up"].cast(float) > 0.5) == (out["prediction"] == "up")).all()
    periods = cli("inspect m.imrc --json").json["periods"]
    bounds = {period["period"]: period["error_bound"] for period in periods}
    assert out["error_bound"].cast(float).to_list() == pytest.approx(
        [bounds[year] for year in out["year"]], rel=0, abs=1e-6
    )


def test_rows_outside_the_periods(cli, rows):
    Path("new.csv").write_text("year,x\n1990,2\n2007,2\n,2\n2010,2\n")
    result = cli("predict m.imrc new.csv")
    early, latest, undated, future = result.rows
    assert (early["prediction"], early["error_bound"]) == ("up", "")
    assert undated | {"year": "2007"} == latest
    assert float(future["error_bound"]) > float(latest["error_bound"])
    assert "before the model's first period" in result.err


def test_a_file_holds_what_standard_output_would(cli, rows):
    cli("predict m.imrc rows.csv -o out.tsv")
    assert Path("out.tsv").read_text() == cli("predict m.imrc rows.csv").out.replace(",", "\t")


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_can_run_as_a_formula(cli, rows, separator):
    hostile = rows.with_columns(
        pl.col("y").replace({"up": "=up()", "down": "@down"}),
        pl.Series("=note", np.resize(FORMULAS, len(rows))),
    )
    hostile.write_csv("rows.csv")
    cli("fit rows.csv --label y --time year --drop =note -o m.imrc")
    result = cli("predict m.imrc rows.csv")
    assert {row["prediction"] for row in result.rows} == {"'=up()", "'@down"}
    assert [float(row["x"]) for row in result.rows] == rows["x"].to_list()
    if separator == ",":
        cells = [cell for line in csv.reader(result.out.splitlines(True)) for cell in line]
    else:
        cells = result.out.replace("\n", separator).split(separator)
    for cell in cells:
        assert not cell.strip(' "\t').startswith(("=", "+", "@", "＝", "-2+"))


def test_sets_reasons_and_flags_are_those_of_python(cli, rows):
    out = pl.DataFrame(cli("predict m.imrc rows.csv --sets 0.99 --explain --threshold up=0.2").rows)
    model = imrc.load("m.imrc")
    sets = model.predict_set(rows, task=rows["year"], confidence=0.99)
    assert out["prediction_set"].to_list() == ["|".join(model.classes_[row]) for row in sets]
    flagged = model.predict_proba(rows, task=rows["year"])[:, 1] >= 0.2
    assert (out["flagged"] == "true").to_list() == flagged.tolist()
    assert out["reason_1"].str.contains(r"^x = -?[\d.]+ \(\+\d").mean() > 0.8
    model.set_params(threshold={"up": 0.2})
    assert (out["prediction"] == "up").to_list() == flagged.tolist()
    bounds = [model.error_bound(year) for year in rows["year"]]
    assert out["error_bound"].cast(float).to_list() == pytest.approx(bounds, abs=1e-6)
    assert out["prediction"].to_list() == model.predict(rows, task=rows["year"]).tolist()


def test_a_model_remembers_the_threshold_that_it_was_fitted_with(cli, rows):
    cli("fit rows.csv --label y --time year --threshold UP=0.2 -o t.imrc")
    assert cli("inspect t.imrc --json").json["threshold"] == {"up": 0.2}
    assert (
        cli("predict t.imrc rows.csv").rows
        == cli("predict t.imrc rows.csv --threshold up=0.2").rows
    )


def test_a_bare_threshold_is_for_the_rarer_class(cli, rows):
    rarer = rows["y"].value_counts(sort=True)["y"][-1]
    result = cli("predict m.imrc rows.csv --threshold 0.3")
    assert f"rarer class, '{rarer}'" in result.err
    assert result.rows == cli(f"predict m.imrc rows.csv --threshold {rarer}=0.3").rows


def test_rows_in_another_unit_are_a_finding_and_lose_their_bound(cli, rows):
    latest = rows.filter(year=2007)
    latest.write_csv("usual.csv")
    latest.with_columns(x=pl.col("x") * 1000).write_csv("odd.csv")
    assert cli("check m.imrc usual.csv --json").json["ok"]
    result = cli("check m.imrc odd.csv --json")
    assert result.status == 3
    finding = json.loads(result.out)["findings"][0]
    assert (finding["column"], finding["period"]) == ("x", "2007")
    moved = [each for each in json.loads(result.out)["columns"] if each["change"] > 1]
    assert [(each["column"], each["period"]) for each in moved] == [("x", "2007")]
    assert finding["text"] in cli("check m.imrc odd.csv").out
    usual, odd = cli("predict m.imrc usual.csv"), cli("predict m.imrc odd.csv")
    assert f"warning: {finding['text']}" in odd.err
    assert float(odd.rows[0]["error_bound"]) > float(usual.rows[0]["error_bound"])


def test_named_periods_run_in_their_natural_order(cli, rows):
    rows.with_columns(year=pl.format("wave {}", pl.col("year") - 1995)).write_csv("rows.csv")
    cli("fit rows.csv --label y --time year -o m.imrc")
    periods = cli("inspect m.imrc --json").json["periods"]
    assert [period["period"] for period in periods] == [f"wave {i}" for i in range(5, 13)]
    Path("new.csv").write_text("year,x\nwave 2,2\nwave 5,2\nwave 13,2\n")
    assert [row["prediction"] for row in cli("predict m.imrc new.csv").rows] == ["up", "up", "down"]


@pytest.mark.parametrize("version", ["v1", "v3"])
def test_a_model_of_an_earlier_format_predicts_and_learns(cli, frame, version):
    Path("m.imrc").write_bytes((FIXTURES / version / "command_line.imrc").read_bytes())
    frame.with_columns(customer=pl.format("new {}", "customer")).write_csv("rows.csv")
    out = cli("predict m.imrc rows.csv").rows
    assert np.mean([row["prediction"] == row["outcome"] for row in out]) > 0.65
    before = cli("inspect m.imrc --json").json["rows"]
    assert cli("update m.imrc rows.csv", *["--again"] * (version == "v1")).status == 0
    assert cli("inspect m.imrc --json").json["rows"] == before + len(frame)
    twice = cli("update m.imrc rows.csv").err
    assert ("--again" if version == "v1" else "added 0 rows") in twice  # the later one has ids
    frame.with_columns(plan=pl.lit("Gold")).write_csv("gold.csv")
    assert "new categories" in cli("update m.imrc gold.csv").err
    assert "does not know" not in cli("predict m.imrc gold.csv").err


def test_the_model_of_format_2_predicts_and_learns(cli):
    Path("m.imrc").write_bytes((FIXTURES / "v2" / "command_line.imrc").read_bytes())
    model = imrc.load("m.imrc")
    cells = {"member": [True, False], "plan": "Gold", "spend": [0.5, 2], "town": "Ulm", "visits": 1}
    rows = pl.DataFrame({**cells, "date": str(model.tasks_[-1]), "outcome": model.classes_[:2]})
    rows.write_csv("rows.csv")
    predicted = [row["prediction"] for row in cli("predict m.imrc rows.csv").rows]
    assert predicted == model.predict(rows).tolist()
    assert "added 2 rows" in cli("update m.imrc rows.csv").err
