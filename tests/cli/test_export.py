from pathlib import Path

import numpy as np
import polars as pl
import pytest

import imrc

FIT = "fit rows.csv --label outcome --time date --method minimax -o m.imrc --every "


@pytest.fixture(autouse=True)
def _a_model(fit_once, frame):
    frame.write_csv("rows.csv")
    fit_once(FIT + "quarter")


@pytest.mark.parametrize("period", ["2023-Q2", "2025-Q3"])
def test_a_scoring_file_predicts_as_its_model_does_for_that_period(cli, frame, period):
    assert (
        f"for period {period}"
        in cli(f"export m.imrc -o s.imrc --period {period} --threshold 0.3").err
    )
    day = f"{period[:4]}-{3 * int(period[-1]):02}-09"
    frame.drop_nulls().with_columns(date=pl.lit(day)).write_csv("new.csv")
    own = pl.DataFrame(cli("predict m.imrc new.csv --threshold 0.3").rows)
    kept = pl.DataFrame(cli("predict s.imrc new.csv --explain").rows)
    assert kept.drop("error_bound", "^reason.*$").equals(own.drop("error_bound"))
    assert kept["reason_1"].str.contains(" = ").mean() > 0.9
    facts = cli("inspect s.imrc --json").json
    assert (facts["method"], facts["threshold"]) == ("scorer", {"left": 0.3})
    (only,) = facts["periods"]
    assert (only["period"], round(only["error_bound"], 6)) == (
        period,
        float(kept[0, "error_bound"]),
    )
    assert f"A scoring file for period {period}" in cli("inspect s.imrc").out


def test_what_needs_the_rows_is_refused(cli):
    assert [cli("export m.imrc -o s.imrc").status for _ in range(2)] == [0, 0]
    before = Path("s.imrc").read_bytes()
    for words in [
        "update s.imrc rows.csv",
        "forget s.imrc --period 2024-Q4",
        "check s.imrc rows.csv",
        "predict s.imrc rows.csv --sets 0.9",
        "predict s.imrc rows.csv --threshold 0.2",
        "export s.imrc -o other.imrc",
    ]:
        assert "s.imrc is a scoring file" in cli(words).mistake
    assert Path("s.imrc").read_bytes() == before


def test_no_model_is_written_over_and_no_period_guessed(cli):
    Path("other.imrc").write_bytes(Path("m.imrc").read_bytes())
    assert "is an input" in cli("export m.imrc -o m.imrc").mistake
    assert "is not a scoring file" in cli("export m.imrc -o other.imrc").mistake
    assert "named like 2024-Q4" in cli("export m.imrc -o s.imrc --period soon").mistake
    assert "before the first" in cli("export m.imrc -o s.imrc --period 1999-Q1").mistake


def test_the_recipe_keeps_no_trace_of_rows(cli):
    assert cli(FIT + "30").status == 0
    (model := imrc.load("m.imrc")).export("s.imrc")
    recipe = model.metadata["imrc.cli"]
    sizes = [column["size"] for column in recipe["columns"] if column["size"]]
    for trace in [*recipe["learned"], *recipe["periods"]["starts"], *sizes]:
        assert str(trace).encode() in Path("m.imrc").read_bytes()
        assert str(trace).encode() not in Path("s.imrc").read_bytes()
    scorer = imrc.load("s.imrc")
    with pytest.warns(UserWarning, match="empty cell"):
        table = imrc.read_table("rows.csv", like=scorer)
    assert np.array_equal(scorer.predict(table), model.predict(table))
