"""The robust variant, through its public face."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from streams import answers, blobs, customers, published

from imrc import IMRC, ConstantRuleWarning, datasets
from imrc._builds import core
from imrc.evaluation import evaluate

LOSSES = pytest.mark.parametrize("loss", ["0-1", "log"])


def shifting(step, tasks=30, n=20, seed=0):
    """Two classes, 3 apart in the first of two columns, which both move by `step` a task."""
    random, task = np.random.default_rng(seed), np.arange(tasks).repeat(n)
    X, y = random.normal(size=(len(task), 2)), random.integers(2, size=len(task))
    X[:, 0] += 3 * y + step * task
    return X, y, task


@LOSSES
def test_rotated_mnist_beats_the_papers_error(data_dir, loss):
    data = np.load(data_dir / "streams" / "rotated_mnist.npz")
    assert evaluate(IMRC(loss=loss), data["X"], data["y"], data["task"]).error["past"].mean() < 0.33


@LOSSES
def test_units_and_offsets_change_nothing(loss):
    X, y, task = blobs(classes=3)
    raw = X * [1e6, -1e-5, 3] + [5e6, 0, -40]
    clean, scaled = (IMRC(loss=loss).fit(rows, y, task=task) for rows in (X, raw))
    assert_allclose(answers(scaled, raw), answers(clean, X), rtol=0, atol=1e-6)


@LOSSES
@pytest.mark.parametrize("lambda0", [None, 0])
def test_the_set_is_never_empty(loss, lambda0):
    """With so few rows and so many columns, the published set is."""
    X, y, task = blobs(n=4, d=40)
    model = IMRC(loss=loss, lambda0=lambda0).fit(X, y, task=task)
    for rule in [*(model.task_model(2, u) for u in ("single", "forward")), model.task_model(9)]:
        low, high = rule.error_range()
        assert 0 <= rule.minimax_risk <= np.log(2)
        assert 0 <= rule.optimality_gap() < 0.01
        assert -1e-9 <= low <= high + 1e-9 <= 1


def test_the_risk_is_the_randomised_rules_worst_error():
    table, y, task = customers()
    for solver in ("exact", "subgradient"):
        rule = IMRC(solver=solver).fit(table, y, task=task).task_model(2)
        assert rule.error_range()[1] == pytest.approx(rule.minimax_risk, abs=1e-3)
        assert rule.error_range()[1] <= rule.minimax_risk + 1e-7


def test_under_log_loss_the_risk_bounds_the_loss_on_the_pooled_rows():
    X, y, _ = blobs(tasks=1, n=60, classes=3)
    X += np.random.default_rng(1).normal(size=X.shape)
    model = IMRC(loss="log").fit(X, y)
    loss = -np.log(model.predict_proba(X)[np.arange(60), y]).mean()
    assert loss < model.task_model().minimax_risk < np.log(3)


def test_under_log_loss_probabilities_are_near_the_truth():
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 3))
    truth = 1 / (1 + np.exp(2 - 1.5 * X[:, 0]))
    model = IMRC(loss="log").fit(X, random.random(4000) < truth, task=np.arange(4000) // 400)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.02


def test_tau_is_the_smoothers_with_one_drift():
    """The oracle solves the random walk's tridiagonal system, on the rule's own features."""
    X, y, task = shifting(0.4, tasks=5, n=15)
    model = IMRC(backward_steps=None).fit(X, y, task=task)
    rule, drift = model.task_model(2), model.summary()[2].drift
    difference = np.diff(np.eye(5), axis=0)
    covariance = np.linalg.inv(15 * np.eye(5) + difference.T @ difference / drift)
    assert_allclose(rule.marginal, covariance[2].repeat(15), rtol=1e-9, atol=0)
    assert rule.ess == pytest.approx(1 / covariance[2, 2])

    weights = covariance[2, task]
    Z = X - weights @ X
    Z = np.column_stack([np.ones(75), Z / np.sqrt(weights @ Z**2)])
    assert_allclose(rule.tau, (np.eye(2)[y].T * weights) @ Z, rtol=0, atol=1e-9)


def test_without_drift_nearly_all_rows_are_pooled():
    X, y, task = shifting(0)
    assert IMRC().fit(X, y, task=task).task_model().ess > 300


@LOSSES
def test_classes_that_move_together_are_followed(loss):
    """As with a sensor's offset. One rule for all tasks is at chance, and the best errs .07."""
    X, y, task = shifting(0.3)
    X_new, y_new, _ = shifting(0, tasks=1, n=1000, seed=1)
    model = IMRC(loss=loss).fit(X, y, task=task)
    assert model.score(X_new + np.array([0.3 * 29, 0]), y_new) > 0.88


def test_a_window_forgets_an_old_break():
    X, y, task = shifting(0)
    y ^= task < 5
    whole, recent = (IMRC(window=w).fit(X, y, task=task).summary()[-1] for w in (None, 10))
    assert recent.drift < whole.drift / 10


def test_a_forecast_keeps_tau_and_widens_with_each_step():
    X, y, task = shifting(0.3)
    model = IMRC().fit(X, y, task=task)
    now, one, three = (model.task_model(label) for label in (29, 30, 32))
    assert_array_equal(three.tau, now.tau)
    assert_allclose(three.s - now.s, 3 * (one.s - now.s), rtol=1e-9, atol=0)
    assert three.ess < one.ess < now.ess


def test_a_class_that_a_task_lacks_keeps_its_history():
    X, y, task = blobs(classes=3)
    kept = (task < 4) | (y != 2)
    assert IMRC().fit(X[kept], y[kept], task=task[kept]).score(X[y == 2], y[y == 2]) > 0.9


@LOSSES
def test_on_noise_it_is_about_as_good_as_the_majority_class(loss):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2200, 50)), random.random(2200) < 0.25
    model = IMRC(loss=loss).fit(X[:200], y[:200], task=np.arange(200) // 10)
    assert model.score(X[200:], y[200:]) > np.mean(~y[200:]) - 0.01


def test_a_late_task_reads_no_more_rows_than_an_early_one():
    stream = datasets.synthetic_stream("none", n_tasks=130, n=10)
    model = IMRC(max_iter=1).fit(stream.X, stream.y, task=stream.task)
    assert max(len(model.task_model(task, "forward").rows) for task in (105, 129)) <= 1010


def test_the_published_variant_refuses_log_loss_and_has_no_marginal():
    X, y, task = blobs()
    with pytest.raises(ValueError, match=r"loss='log' needs variant=.robust."):
        published(loss="log").fit(X, y)
    assert published().fit(X, y, task=task).task_model().marginal is None


def test_a_warning_that_is_raised_leaves_the_model_as_it_was():
    X, y = np.zeros((40, 1)), np.arange(40) < 4
    for model in (IMRC(class_weight={True: 2}), published()):
        with warnings.catch_warnings():
            warnings.simplefilter("error", ConstantRuleWarning)
            with pytest.raises(ConstantRuleWarning):
                model.fit(X, y)
        assert not hasattr(model, "classes_")


def test_probabilities_are_each_rows_own_randomised_rule():
    X, y, task = blobs(classes=3)
    model = IMRC().fit(X, y, task=task)
    scores = model.decision_function(X / 4)
    expected = np.maximum(scores - core.phi(scores)[:, None], 0)
    assert_allclose(model.predict_proba(X / 4), expected, rtol=0, atol=1e-12)
