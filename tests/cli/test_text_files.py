"""Free text and identifiers in a file are what they are in Python."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import imrc


def tickets(n, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(["refund", "thanks"], n)
    notes = [f"{c}, " + " ".join(f"word{i}" for i in rng.integers(60, size=6)) for c in y]
    customers = 1000 + 37 * (np.arange(n) % 30)
    return pl.DataFrame({"customer_id": customers, "note": notes, "t": np.arange(n) // 30, "y": y})


@pytest.mark.parametrize("prefix", ["", "c"])
def test_a_file_gives_the_model_that_python_does(cli, prefix):
    table = tickets(120, 0).with_columns(customer_id=prefix + pl.col("customer_id").cast(pl.String))
    table[:90].write_csv("first.csv")
    table[90:].write_csv("next.csv")
    fitted = cli("fit first.csv --label y --time t -o m.imrc")
    assert "'customer_id' holds identifiers" in fitted.err
    assert cli("update m.imrc next.csv").status == 0
    assert [c["kind"] for c in cli("inspect m.imrc --json").json["columns"]] == [
        "identifier",
        "text",
    ]
    assert b"word1" not in Path("m.imrc").read_bytes()

    X = table.drop("t", "y")
    with pytest.warns(UserWarning, match="identifiers"):
        model = imrc.AutoIMRC().fit(X, table["y"], task=table["t"])
    assert np.array_equal(imrc.load("m.imrc").predict_proba(X), model.predict_proba(X))
    assert [row["prediction"] for row in cli("predict m.imrc next.csv").rows] == list(
        table[90:, "y"]
    )


def test_a_category_may_turn_out_to_be_text_in_a_later_file(cli):
    table = tickets(90, 0).drop("customer_id")
    table[:30].with_columns(note=pl.Series(["ok", "fine", None] * 10)).write_csv("first.csv")
    table[30:].write_csv("next.csv")
    assert cli("fit first.csv --label y --time t -o m.imrc").status == 0
    assert cli("update m.imrc next.csv").status == 0
    assert cli("inspect m.imrc --json").json["columns"] == [{"name": "note", "kind": "text"}]


def test_values_that_repeat_in_a_file_are_levels_though_each_period_has_them_once(cli):
    table = tickets(120, 0).select("y", "note", county=pl.format("c{}", pl.int_range(120)))
    pl.concat(table.with_columns(t=t) for t in range(3)).write_csv("panel.csv")
    assert cli("fit panel.csv --label y --time t -o m.imrc").status == 0
    assert {c["kind"] for c in cli("inspect m.imrc --json").json["columns"]} == {"category"}


def test_the_rival_in_an_evaluation_reads_the_words_too():
    from imrc.evaluation._scoring import Logistic
    from imrc.evaluation._stream import SortedTable

    table = tickets(90, 0)
    data = SortedTable(table[["note"]], table["y"], table["t"], None, None, None)
    rival, rows = Logistic(data), np.arange(90)
    predicted = rival.answer(rival.learn(None, [rows[:60]], 0), rows[60:])[0]
    assert np.mean(predicted == data.y[60:]) > 0.8


def test_a_kept_column_stays_a_category_however_many_levels_come(cli):
    table = tickets(150, 0).select("y", "t", who=pl.format("c{}", pl.int_range(150)))
    table[:60].write_csv("first.csv")
    table[60:].write_csv("next.csv")
    assert cli("fit first.csv --label y --time t --method minimax --keep who -o m.imrc").status == 0
    assert cli("update m.imrc next.csv").status == 0
    assert cli("inspect m.imrc --json").json["columns"] == [{"name": "who", "kind": "category"}]
