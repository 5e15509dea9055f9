"""The published variant on raw tables, with weights, and what it says when it breaks down."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from streams import assert_same, blobs, published, task_by_task

import imrc
from imrc import ConstantRuleWarning, EmptyUncertaintySetWarning

CLOSE = {"rtol": 0, "atol": 1e-8}


def mixed(tasks=5, n=60, seed=0):
    """Unscaled numbers and a category, all of which tell the class. A level and gaps come late."""
    random = np.random.default_rng(seed)
    task, y = np.repeat(np.arange(tasks), n), random.integers(2, size=tasks * n)
    region = np.where(random.random(len(y)) < 0.15 + 0.7 * y, "north", "south").astype(object)
    region[(task >= 2) & (y == 1) & (random.random(len(y)) < 0.3)] = "west"
    income = 50_000 + 10_000 * (random.normal(size=len(y)) + 1.5 * y)
    income[(task >= 3) & (random.random(len(y)) < 0.1)] = np.nan
    rate = 1e-4 * (random.normal(size=len(y)) - 1.5 * y)
    return pd.DataFrame({"income": income, "region": region, "rate": rate}), y, task


def test_a_raw_table_gives_a_sound_rule():
    X, y, task = mixed()
    model = published().fit(X, y, task=task)
    fresh, labels, tasks = mixed(seed=1)
    assert np.mean(model.predict(fresh, task=tasks) == labels) > 0.85
    # The constant, two numbers and two levels; then the third level; then the gap.
    assert [model.task_model(j).tau.shape[1] for j in range(5)] == [5, 5, 6, 7, 7]


def test_a_table_is_learned_as_its_standardised_indicators_would_be():
    X, y, _ = mixed(tasks=1)
    X.loc[:5, "income"] = np.nan
    numbers = X[["income", "rate"]]
    numbers = ((numbers - numbers.mean()) / numbers.std(ddof=0)).fillna(0)
    coded = np.column_stack([numbers, X["income"].isna(), pd.get_dummies(X["region"])])
    raw, plain = (
        published(solver="exact").fit(t, y).task_model() for t in (X, coded.astype(float))
    )
    assert_allclose(np.sort(raw.tau), np.sort(plain.tau), **CLOSE)
    assert_allclose(np.sort(raw.s), np.sort(plain.s), **CLOSE)
    assert raw.minimax_risk == pytest.approx(plain.minimax_risk, abs=1e-7)


def test_a_growing_table_tracks_what_a_full_one_would():
    """Indicators are not scaled, so their moments can be compared directly, class by class."""
    X, y, task = mixed()
    raw = published().fit(X[["region"]], y, task=task)
    plain = published().fit(pd.get_dummies(X["region"]).astype(float), y, task=task)
    for label in (2, 3, 4, 6):
        ours, theirs = raw.task_model(label), plain.task_model(label)
        assert_allclose(np.sort(ours.tau), np.sort(theirs.tau), **CLOSE)
        assert_allclose(np.sort(ours.s), np.sort(theirs.s), **CLOSE)
        assert ours.ess == pytest.approx(theirs.ess, rel=1e-9)


@pytest.mark.parametrize("max_tasks", [None, 2])
def test_a_table_is_one_model_at_once_by_task_and_from_a_file(tmp_path, max_tasks):
    X, y, task = mixed()
    early, model = task < 2, published(max_iter=100, max_tasks=max_tasks)
    task_by_task(model, X[early], y[early], task[early]).save(tmp_path / "early.imrc")
    model = task_by_task(imrc.load(tmp_path / "early.imrc"), X[~early], y[~early], task[~early])
    model.save(tmp_path / "all.imrc")
    whole = published(max_iter=100, max_tasks=max_tasks).fit(X, y, task=task)
    assert_same(imrc.load(tmp_path / "all.imrc"), whole, X)


def test_late_rows_may_bring_a_level_a_gap_and_a_class():
    X, y, task = mixed()
    late = pd.DataFrame({"income": [np.nan, 6e4], "region": ["east"] * 2, "rate": [0, np.nan]})
    model = published(max_iter=20).fit(X, y, task=task).partial_fit(late, [2, 2], task=1)
    whole = published(max_iter=20).fit(pd.concat([X, late]), [*y, 2, 2], task=[*task, 1, 1])
    for label in (0, 1, 4):
        expected = whole.decision_function(X, task=label)
        assert_allclose(model.decision_function(X, task=label), expected, **CLOSE)


def test_units_origins_and_names_change_nothing():
    X, y, task = mixed()
    other = X.assign(income=X["income"] / 1e9 - 3, region=X["region"].str[::-1], rate=-X["rate"])
    first, second = (published(max_iter=30).fit(table, y, task=task) for table in (X, other))
    assert_allclose(first.decision_function(X), second.decision_function(other), rtol=0, atol=1e-6)


def test_a_column_that_varies_by_rounding_alone_is_constant():
    X, y, task = mixed()
    X["total"] = np.where(y == 1, 0.1 + 0.2, 0.3)
    model = published().fit(X, y, task=task)
    assert model.importance()["total"] == 0
    assert_array_equal(model.decision_function(X.assign(total=9.0)), model.decision_function(X))


def test_a_column_may_stay_empty_or_constant_for_a_while():
    X, y, task = mixed()
    X = X[["income", "region"]].assign(income=X["income"].where(task >= 2, 7.0))
    X.loc[task < 2, "region"] = None
    assert published().fit(X, y, task=task).score(X[task == 4], y[task == 4]) > 0.8


def test_a_category_of_single_rows_gets_a_bounded_number_of_features():
    X, y, task = mixed(n=100)
    X["shop"] = pd.Categorical([f"c{i}" for i in range(500)])
    model = published(max_iter=5).fit(X, y, task=task)
    assert model.task_model().tau.shape[1] == 7 + 300


def test_in_plain_numbers_a_later_gap_takes_the_tasks_mean():
    X, y, task = blobs()
    holed, mended = X.copy(), X.copy()
    holed[-1, 0], mended[-1, 0] = np.nan, X[task == 4][:-1, 0].mean()
    first, second = (published(max_iter=30).fit(rows, y, task=task) for rows in (holed, mended))
    assert_allclose(first.decision_function(mended), second.decision_function(mended), **CLOSE)


def test_one_gap_in_the_first_task_changes_next_to_nothing():
    X, y, task = blobs(n=50, d=10)
    X += np.random.default_rng(1).normal(size=X.shape) + 3
    holed = X.copy()
    holed[0, 5] = np.nan
    first, second = (published().fit(rows, y, task=task).predict(X) for rows in (holed, X))
    assert np.mean(first != second) < 0.02


def test_standardized_numbers_have_coefficients_in_their_own_units():
    X, y, task = blobs()
    X = X * [1e4, 1, 1e-3] + [1e6, 0, 5]
    holed = X.copy()
    holed[task == 0, 0] = holed[-1, 1] = np.nan
    model = published(features="standardized").fit(holed, y, task=task)
    rule = model.task_model()
    assert model.score(X, y) > 0.95
    assert_allclose(X @ rule.coef.T + rule.intercept, rule.decision_function(X), **CLOSE)


def test_weights_move_tau_as_repeats_do_but_add_no_evidence():
    X, y, _ = blobs(tasks=1)
    weights = np.arange(12) % 3 + 1
    weighted = published().fit(X, y, sample_weight=weights).task_model()
    repeated = published().fit(X.repeat(weights, axis=0), y.repeat(weights)).task_model()
    assert_allclose(weighted.tau, repeated.tau, **CLOSE)
    assert weighted.ess == pytest.approx(24**2 / 56, rel=1e-12)
    assert_allclose(weighted.s * (weighted.ess - 1), repeated.s * 23, **CLOSE)


@pytest.mark.parametrize("weight", [1e-30, 7, 1e30])
def test_equal_weights_are_no_weights(weight):
    X, y, task = blobs()
    weighted = published().fit(X, y, task=task, sample_weight=np.full(len(y), weight))
    assert_array_equal(weighted.task_model(2).mu, published().fit(X, y, task=task).task_model(2).mu)


def test_the_rows_that_a_rule_borrows_add_up_to_its_ess():
    X, y, task = blobs()
    weights = np.random.default_rng(0).exponential(size=len(y))
    state = published().fit(X, y, task=task, sample_weight=weights)._fitted()
    for using in ("single", "forward", "all"):
        ess = state.rule(2, using).ess
        assert state.method.borrowed(state, 2, using).sum() == pytest.approx(ess, rel=1e-9)


def test_a_class_weight_moves_the_decision_alone():
    X, y, task = mixed()
    X = X[["income", "rate"]].assign(empty=np.nan)
    plain, weighted = (published(class_weight=w).fit(X, y, task=task) for w in (None, {1: 5}))
    assert_array_equal(weighted.predict_proba(X), plain.predict_proba(X))
    assert weighted.predict(X).sum() > plain.predict(X).sum()


def test_a_forecast_counts_steps_by_the_calendar():
    X, y, task = blobs(tasks=3)
    dates = np.array(["2024-01-31", "2024-02-01", "2024-03-15"], "datetime64[D]")[task]
    dated, numbered = (
        published(every="month").fit(X, y, task=dates),
        published().fit(X, y, task=task),
    )
    assert_array_equal(dated.task_model(np.datetime64("2024-06-30")).s, numbered.task_model(5).s)


def test_held_out_rows_are_new_to_their_rule_in_every_copy():
    """The labels are noise, which 60 features can memorise."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(40, 60)), random.integers(2, size=40)
    model = published(lambda0=0.1).fit(np.tile(X, (5, 1)), np.tile(y, 5))
    state = model._fitted()
    rows, probabilities = state.method.held_out(state, 0)
    truth = state.history.classes.columns[state.history.batch(0).y[rows]]
    assert model.score(X, y) > 0.9
    assert len(rows) == 40
    assert np.mean(probabilities.argmax(axis=1) == truth) < 0.7


def test_a_constant_rule_warns_once_with_a_remedy_that_works():
    X, y, task = blobs(n=30)
    X = X * 1e4 + 1e6
    with pytest.warns(ConstantRuleWarning, match='features="standardized"') as caught:
        model = task_by_task(published(), X, y, task)
    assert [warning.filename.endswith("streams.py") for warning in caught] == [True]
    with pytest.warns(ConstantRuleWarning):
        model.fit(X, y, task=task)
    with warnings.catch_warnings(action="error"):
        assert published(features="standardized").fit(X, y, task=task).score(X, y) > 0.95
        published().fit(X, np.zeros(len(y)), task=task)  # one class is rightly predicted everywhere


def test_a_set_too_wide_to_learn_from_asks_for_a_smaller_lambda0():
    X, _, _ = blobs(tasks=1, n=40)
    with pytest.warns(ConstantRuleWarning, match="smaller lambda0"):
        published().fit(X, np.arange(40) % 13 == 0)


def test_a_risk_that_is_nan_says_why():
    X, y, task = blobs(n=4, d=40)
    rule = published(lambda0=0.1).fit(X, y, task=task).task_model()
    with pytest.warns(EmptyUncertaintySetWarning, match="no distribution on its 4 rows"):
        assert np.isnan(rule.minimax_risk)
