"""A model goes from the command line to Python and back."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import imrc

COLUMNS = ["plan", "monthly_fee", "data_gb", "support_wait"]


def probabilities(result, label="left"):
    return [float(row[f"probability_{label}"]) for row in result.rows]


def test_a_model_from_the_command_line_takes_the_raw_table(cli, frame):
    frame = frame.with_columns(pl.col("plan").replace({"plus": "Plus", "family": "unknown"}))
    frame.with_columns(old=pl.col("tenure_months") > 30).write_csv("all.csv")
    cli("fit all.csv --label outcome --time date --every quarter -o m.imrc")
    raw, model = pd.read_csv("all.csv", parse_dates=["date"]), imrc.load("m.imrc")
    expected = probabilities(cli("predict m.imrc all.csv"))
    found = model.predict_proba(raw, task=raw["date"])[:, 0]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)
    model.partial_fit(raw[:9].assign(plan="Gold"), raw["outcome"][:9], task="2025-01-05")
    model.save("m.imrc")
    frame.with_columns(plan=pl.lit("gold"), old=True).write_csv("new.csv")
    assert "does not know" not in cli("predict m.imrc new.csv").err


def test_a_model_from_python_predicts_and_is_updated(cli, frame, estimator):
    frame = frame.with_columns(outcome=(pl.col("outcome") == "left").cast(int))
    frame.write_csv("all.csv")
    old, new = frame[:120], frame[120:]
    model = estimator(every="year").fit(old[COLUMNS], old["outcome"], task=old["date"])
    model.save("m.imrc")
    assert cli("inspect m.imrc --json").json["rows"] == len(old)
    for flags, task in (("", None), ("--time date", frame["date"])):
        found = probabilities(cli(f"predict m.imrc all.csv {flags}"), 1)
        expected = model.predict_proba(frame[COLUMNS], task=task)[:, 1]
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)
    assert "--label" in cli("update m.imrc all.csv").mistake
    assert "added 60 rows" in cli("update m.imrc all.csv --label outcome --time date").err
    model.partial_fit(new[COLUMNS], new["outcome"], task=new["date"])
    found = imrc.load("m.imrc").predict_proba(frame[COLUMNS])
    np.testing.assert_allclose(found, model.predict_proba(frame[COLUMNS]), rtol=0, atol=1e-9)


def test_periods_keep_their_names_after_the_first_update(cli, frame):
    frame = frame.with_columns(pl.col("date").dt.truncate("1y").cast(pl.Datetime))
    old = frame[:120]
    imrc.IMRC().fit(old[COLUMNS], old["outcome"], task=old["date"]).save("m.imrc")
    frame[120:].write_csv("new.csv")
    assert cli("update m.imrc new.csv --label outcome --time date").err.endswith(" 2024-01-01\n")
    assert "forgot 60 rows" in cli("forget m.imrc --period 2022-01-01").err


def test_rows_without_a_time_go_to_the_latest_of_ordered_categories(cli):
    season = pd.Categorical(np.repeat(["spring", "autumn"], 40), ["spring", "autumn"], ordered=True)
    X = pd.DataFrame({"x": np.resize([-1.0, 1.0, -2.0, 2.0], 80)})
    y = np.where((X["x"] > 0) ^ (season == "autumn"), "up", "down")
    model = imrc.AutoIMRC().fit(X, y, task=season)
    model.save("m.imrc")
    X.assign(season=season).to_csv("rows.csv", index=False)
    result = cli("predict m.imrc rows.csv")
    assert "latest period, autumn" in result.err
    assert [row["prediction"] for row in result.rows] == model.predict(X).tolist()
    assert [row["prediction"] for row in cli("predict m.imrc rows.csv --time season").rows] == list(
        y
    )


MESSY = """Report;;;;
Date;Class;Weight;Shop;Ref
31.01.2024;1;1.234,5 kg;Süd;A1
01.02.2024;;n/a;süd ;A2
02.02.2024;02;7 kg;Süd;A3
"""


def test_read_table_gives_a_clean_table(tmp_path):
    (path := tmp_path / "messy.csv").write_text(MESSY, encoding="utf-8")
    with pytest.warns(UserWarning, match="row 2|took") as notices:
        table = imrc.read_table(path, label="class", time="date")
    assert "keep_case=" in str(notices[-1].message)
    assert table["date"].dt.day().to_list() == [31, 1, 2]
    assert table.drop("date").to_dict(as_series=False) == {
        "class": ["1", None, "02"],
        "Weight": [1234.5, None, 7],
        "Shop": ["Süd"] * 3,
        "Ref": ["A1", "A2", "A3"],
    }
    with pytest.raises(imrc.InputError, match="no column 'day'"), pytest.warns(match="row 2"):
        imrc.read_table(path, time="day")


def test_python_can_do_what_update_does(cli, frame):
    frame[:120].write_csv("old.csv")
    cli("fit old.csv --label outcome --time date --every year -o m.imrc")
    frame.with_columns(pl.col("plan", "outcome").str.to_uppercase()).write_csv("all.csv")
    model = imrc.load("m.imrc")
    with pytest.warns(UserWarning, match="took"):
        table = imrc.read_table("all.csv", like=model)
    assert table["outcome"].equals(frame["outcome"])
    new = imrc.new_rows(model, table, table["outcome"], task=table["date"])
    assert new.tolist() == [False] * 120 + [True] * 60
