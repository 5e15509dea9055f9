import numpy as np
import pandas as pd
import pytest

from bench.verdicts import CASES, Made
from imrc.evaluation._drift import measure_drift
from imrc.evaluation._stream import Stream


def drift_of(table, y, task):
    stream = Stream(table, y, task)
    return measure_drift(stream, seed=0)


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_table_gets_its_verdict(name):
    assert CASES[name].is_right(CASES[name].drift(seed=100))


def test_false_alarms_are_rare():
    drifts = [CASES["a rare class"].drift(seed, periods=8, rows=100) for seed in range(200, 240)]
    assert sum(drift.found for drift in drifts) <= 2


def test_subjects_look_like_drift_until_they_are_named():
    made = Made(0)
    CASES["four rows a subject"].alter(made)
    assert not made.drift().found
    made.groups = None
    assert made.drift().found


def test_the_columns_are_named_with_what_changed_in_them():
    made = Made(1)
    made.label(2 * made.X[:, 0] * np.where(made.late, -1, 1))
    made.X[:, 1] *= 1 + 2 * made.time
    made.X[made.late, 2] = np.nan
    made.add(np.arange(made.size), made.rng.normal(made.time * 2))
    drift = made.drift()
    assert {(a.column, a.kind) for a in drift.inputs.changed} == {(1, "spread"), (4, "size")}
    assert (drift.rule.columns, drift.inputs.emptied, drift.clocks) == ([0], [2], [3])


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
    assert drift.clocks == [1, 2]
    assert [aspect.column for aspect in drift.inputs.changed] == [3]


def test_a_steep_trend_is_drift_and_no_clock():
    made = Made(3)
    made.X[:, 2] += made.period
    drift = made.drift()
    assert (drift.clocks, drift.parts["inputs"]) == ([], True)


def test_a_rise_in_age_is_seen_beside_a_column_of_many_levels():
    made = Made(4, rows=200)
    states = np.array([f"s{k}" for k in range(52)])[made.rng.integers(52, size=made.size)]
    table = pd.DataFrame({"state": states, "age": np.round(45 + 17 * made.X[:, 2] + 7 * made.time)})
    assert [a.column for a in drift_of(table, made.y, made.period).inputs.changed] == [1]


def test_the_share_is_the_variance_that_time_explains_within_the_classes():
    rng = np.random.default_rng(0)
    period, y = np.arange(4000) % 2, rng.integers(2, size=4000)
    x = period + 0.5 * y + rng.normal(size=4000)
    movement = drift_of(x[:, None], y, period).inputs.within_classes[0]
    assert movement.moved
    assert movement.share == pytest.approx(0.25 / 1.25, rel=0, abs=0.025)


def test_too_few_rows_give_no_answer():
    assert set(Made(5, periods=4, rows=12).drift().parts.values()) == {None}
    made = Made(5)
    made.y = (np.arange(made.size) % 100 == 7).astype(int)
    assert made.drift().parts == {"inputs": False, "class_shares": None, "rule": None}


def test_constant_and_empty_columns_do_not_drift():
    made = Made(6)
    table = np.column_stack([np.full(made.size, 0.1), np.full(made.size, np.nan)])
    assert not drift_of(table, made.y, made.period).found
