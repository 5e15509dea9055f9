"""What AutoIMRC promises beyond the laws that both estimators keep."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from streams import blobs

from imrc import AutoIMRC, ConvergenceWarning
from imrc._auto import minimax
from imrc.datasets import synthetic_stream


def fitted(stream, last=None, **settings):
    rows = stream.task <= (stream.task[-1] if last is None else last)
    return AutoIMRC(**settings).fit(stream.X[rows], stream.y[rows], task=stream.task[rows])


def error(model, stream, task):
    return stream.true_error(lambda X: model.predict(X, task=task), task, n=5000)


@pytest.mark.parametrize("seed", range(3))
def test_without_drift_all_tasks_are_pooled(seed):
    stream = synthetic_stream("none", seed=seed)
    model, pooled = fitted(stream), AutoIMRC().fit(stream.X, stream.y)
    assert model.task_model().ess >= 300
    assert error(model, stream, 59) < stream.true_error(pooled.predict, 59, n=5000) + 0.01


@pytest.mark.parametrize("classes", [2, 4])
def test_three_tasks_after_labels_swap_the_error_is_back(classes):
    def rise(seed):
        stream = synthetic_stream("abrupt", n_tasks=40, n=30, n_classes=classes, seed=seed)
        return error(fitted(stream, 22), stream, 22) - error(fitted(stream, 19), stream, 19)

    assert np.mean([rise(seed) for seed in range(4)]) < 0.05


def test_a_reversal_is_reported_and_nothing_is_borrowed_across_it():
    stream = synthetic_stream("abrupt", n_tasks=10, n=40)
    model = fitted(stream)
    assert model.summary().choices["breaks"] == [5]
    assert_array_equal(model.row_weights(stream.y, stream.task) > 0, stream.task >= 5)
    assert_array_equal(model.row_weights(stream.y, stream.task, 4) > 0, stream.task < 5)


@pytest.mark.parametrize("drift", [0.001, 0.01, 0.1])
def test_the_drift_of_a_random_walk_is_found(drift):
    random = np.random.default_rng(0)
    X, y, task = blobs(tasks=60, n=20, d=10)
    walks = random.normal(0, drift**0.5, (60, 2, 10)).cumsum(axis=0)
    X = random.normal(size=X.shape) + walks[task, y]
    found = AutoIMRC(features="linear").fit(X, y, task=task).summary()[-1].drift
    assert found == pytest.approx(drift)


def test_drifting_priors_are_not_taken_for_drifting_means():
    stream = synthetic_stream("priors", n=40)
    model = fitted(stream, features="linear")
    assert model.task_model().ess > 1000
    for task in (7, 22):
        share = model.predict_proba(stream.sample(task, 4000)[0], task=task).mean(axis=0)
        assert_allclose(share, stream.priors[task], rtol=0, atol=0.06)


def test_a_longer_gap_leaves_less_to_borrow():
    X, y, task = blobs(tasks=6)
    sizes = [
        AutoIMRC(drift=0.05).fit(X, y, task=np.where(task == 5, last, task)).task_model().ess
        for last in (5, 50)
    ]
    assert 12 < sizes[1] < 14 < sizes[0]


def test_every_row_may_have_its_own_timestamp():
    stream = synthetic_stream("gradual")
    seconds = np.random.default_rng(0).integers(1, 1000, 600).cumsum()
    model = AutoIMRC().fit(stream.X, stream.y, task=seconds.astype("datetime64[s]"))
    assert stream.true_error(model.predict, 59, n=5000) < 0.2


@pytest.mark.parametrize("features", ["auto", "linear", "kernel"])
def test_units_and_class_names_change_nothing(features):
    stream = synthetic_stream("gradual", n_tasks=12, n_classes=3)
    X, scale = np.round(stream.X, 1), np.array([1e-9, -1, 1e9, 3, -0.1, 1, 1, 1, 1, 7])
    moved, names = (X + np.arange(10) * 100) * scale, np.array(["c", "a", "b"])
    model = AutoIMRC(features=features).fit(X, stream.y, task=stream.task)
    other = AutoIMRC(features=features).fit(moved, names[stream.y], task=stream.task)
    for task in (0, 5, 11, 14):
        probabilities = other.predict_proba(moved, task=task)[:, [2, 0, 1]]
        assert_allclose(probabilities, model.predict_proba(X, task=task), rtol=0, atol=1e-5)


def test_probabilities_are_calibrated():
    stream = synthetic_stream("gradual", n=30)
    X, y = stream.sample(59, 20_000)
    p = fitted(stream).predict_proba(X)[:, 1]
    bins = np.minimum(p * 5, 4).astype(int)
    assert_allclose(*(np.bincount(bins, v) / np.bincount(bins) for v in (p, y)), rtol=0, atol=0.1)


def test_features_that_say_nothing_leave_the_class_shares():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1600, 20)), random.random(1600) < 0.2
    p = AutoIMRC().fit(X[:600], y[:600], task=np.arange(600) // 20).predict_proba(X[600:])[:, 1]
    assert np.mean((p - y[600:]) ** 2) < np.var(y[600:]) + 0.01


def test_the_map_is_chosen_by_held_out_loss():
    X = np.random.default_rng(0).normal(size=(1400, 2))
    y = X[:, 0] * X[:, 1] > 0
    for task in (None, np.arange(400) // 20):
        model = AutoIMRC().fit(X[:400], y[:400], task=task)
        shares = model.summary().choices["candidates"]
        assert max(shares, key=shares.get).startswith("kernel")
        assert model.score(X[400:], y[400:]) > 0.93


def test_linear_coefficients_are_in_the_users_units(estimator):
    X, y, task = blobs(classes=3)
    X = X * [1, 5, 0.1] + 3
    rule = estimator(features="linear").fit(X, y, task=task).task_model(2)
    assert_allclose(X @ rule.coef.T + rule.intercept, rule.decision_function(X), rtol=0, atol=1e-9)


def test_row_weights_serve_another_estimator():
    stream = synthetic_stream("gradual")
    model = fitted(stream)
    for task in (0, 30, 59, 61):
        weights = model.row_weights(stream.y, stream.task, task)
        assert abs(np.average(stream.task, weights=weights) - task) < 10
    weights = model.row_weights(stream.y, stream.task)
    assert weights.sum() == pytest.approx(model.task_model().ess, rel=0.02)
    assert_array_equal(model.row_weights(stream.y[::-7], stream.task[::-7]), weights[::-7])
    weighted, pooled = (LogisticRegression().fit(stream.X, stream.y, w) for w in (weights, None))
    assert stream.true_error(weighted.predict, 59) < stream.true_error(pooled.predict, 59) - 0.1
    with pytest.raises(ValueError, match="'7' in row 1"):
        model.row_weights([0, 7], 3)


def test_max_support_samples_rows_by_the_seed():
    X, y, task = blobs(n=100)
    a, again, b = (AutoIMRC(max_support=40, random_state=s).fit(X, y, task=task) for s in (0, 0, 1))
    assert_array_equal(a.decision_function(X), again.decision_function(X))
    assert not np.array_equal(a.decision_function(X), b.decision_function(X))
    assert min(a.score(X, y), b.score(X, y)) > 0.98


def test_a_solve_that_stops_short_warns(monkeypatch):
    monkeypatch.setattr(minimax, "MAX_ITER", 1)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        AutoIMRC().fit(*blobs()[:2])


def test_the_recorded_mistakes_are_those_of_the_forecasts():
    """Also where a long memory lets a forecast reuse earlier solutions."""
    stream, model, mistakes = synthetic_stream("none", n_tasks=150, n=3), AutoIMRC(), 0
    for task in range(150):
        X, y = stream.X[stream.task == task], stream.y[stream.task == task]
        mistakes += np.sum(model.predict(X, task=task) != y) if task else 0
        model.partial_fit(X, y)
    assert model._state.learner.records["lag"].max() > 0
    assert model._state.learner.total == (447, mistakes)
