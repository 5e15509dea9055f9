import numpy as np
import pandas as pd
import pytest

from bench.verdicts import CASES, Made
from imrc.evaluation._drift import find_drift
from imrc.evaluation._stream import SortedTable
from imrc.evaluation._verdict import PARTS


def drift_of(table, y, task):
    return find_drift(SortedTable(table, y, task, None, None, None), seed=0)


def positions(drift, kind):
    return [variable.position for variable in drift["changes"][f"{kind}_columns"]]


def parts(drift):
    return [drift["changes"][part] for part in PARTS]


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_table_gets_its_verdict(name):
    assert CASES[name].is_right(CASES[name].drift(seed=100))


def test_false_alarms_are_rare():
    drifts = [CASES["a rare class"].drift(seed, periods=8, rows=100) for seed in range(200, 240)]
    assert sum(drift["drifting"] for drift in drifts) <= 2


def test_subjects_look_like_drift_until_they_are_named():
    made = Made(0)
    CASES["four rows a subject"].alter(made)
    assert not made.drift()["drifting"]
    made.groups = None
    assert made.drift()["drifting"]


def test_the_columns_are_named_with_what_changed_in_them():
    made = Made(1)
    made.label(2 * made.X[:, 0] * np.where(made.late, -1, 1))
    made.X[:, 1] *= 1 + 2 * made.time
    made.X[made.late, 2] = np.nan
    made.add(np.arange(made.size), made.rng.normal(made.time * 2))
    drift = made.drift()
    assert sorted(positions(drift, "input")) == [1, 4]
    assert [positions(drift, kind) for kind in ("rule", "emptiness", "time")] == [[0], [2], [3]]


def test_categories_that_tell_the_time_and_one_that_drifts():
    made = Made(2)
    table = pd.DataFrame(
        {
            "x": made.X[:, 0],
            "season": np.array(["spring", "summer", "autumn", "winter"])[made.period % 4],
            "batch": [f"b{row // 10}" for row in range(made.size)],
            "channel": np.where(made.rng.random(made.size) < 0.2 + made.time / 2, "app", "web"),
            "country": made.rng.choice(["a", "b", "c"], made.size, p=[0.96, 0.02, 0.02]),
        }
    )
    drift = drift_of(table, made.y, made.period)
    assert positions(drift, "time") == [1, 2]
    assert positions(drift, "input") == [3]


def test_a_steep_trend_is_drift_and_no_clock():
    made = Made(3)
    made.X[:, 2] += made.period
    drift = made.drift()
    assert (positions(drift, "time"), drift["changes"]["inputs"]) == ([], True)


def test_a_rise_in_age_is_seen_beside_a_column_of_many_levels():
    made = Made(4, rows=200)
    states = np.array([f"s{k}" for k in range(52)])[made.rng.integers(52, size=made.size)]
    table = pd.DataFrame({"state": states, "age": np.round(45 + 17 * made.X[:, 2] + 7 * made.time)})
    assert positions(drift_of(table, made.y, made.period), "input") == [1]


def test_the_share_is_the_variance_that_time_explains_within_the_classes():
    rng = np.random.default_rng(0)
    period, y = np.arange(4000) % 2, rng.integers(2, size=4000)
    x = period + 0.5 * y + rng.normal(size=4000)
    (movement,) = drift_of(x[:, None], y, period)["movement"].values()
    assert movement["moved"]
    assert movement["share"] == pytest.approx(0.25 / 1.25, rel=0, abs=0.025)


def test_too_few_rows_give_no_answer():
    assert parts(Made(5, periods=4, rows=12).drift()) == [None] * 3
    made = Made(5)
    made.y = (np.arange(made.size) % 100 == 7).astype(int)
    assert parts(made.drift()) == [False, None, None]


def test_constant_and_empty_columns_do_not_drift():
    made = Made(6)
    table = np.column_stack([np.full(made.size, 0.1), np.full(made.size, np.nan)])
    assert not drift_of(table, made.y, made.period)["drifting"]
