"""The published method, through its public face."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from streams import blobs, published

from imrc import EmptyUncertaintySetWarning, RandomFourierFeatures, datasets
from imrc.evaluation import evaluate


@pytest.mark.parametrize("name", ["keystroke", "weather"])
@pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")
def test_the_authors_outputs(data_dir, name):
    authors = np.load(data_dir / "authors" / f"{name}.npz")
    model = published().fit(authors["X"], authors["y"], task=authors["task"])
    kinds = [("single", "single", model.tasks_), ("forward", "forward", model.tasks_)]
    for prefix, using, tasks in [*kinds, ("smoothed", "all", authors["smoothed_task"])]:
        found = [model.task_model(task, using) for task in tasks]
        for field in ("tau", "s"):
            ours = [getattr(one, field).ravel() for one in found]
            assert_allclose(ours, authors[f"{prefix}_{field}"], rtol=0, atol=1e-10)
        objectives = [one.objective for one in found]
        assert_allclose(objectives, authors[f"{prefix}_risk"].ravel(), rtol=0, atol=2e-3)


def test_rotated_mnist_gives_the_papers_error(data_dir):
    data = np.load(data_dir / "streams" / "rotated_mnist.npz")
    errors = evaluate(published(), data["X"] / 255, data["y"], data["task"]).error
    assert abs(errors["past"].mean() - 0.36) < 0.03
    assert errors["past"].mean() < errors["single"].mean()


def test_borrowing_raises_the_ess_and_lowers_s():
    X, y, task = blobs()
    model = published().fit(X, y, task=task)
    single, forward, both = (model.task_model(2, using) for using in ("single", "forward", "all"))
    assert single.ess == 12 < forward.ess < both.ess
    assert np.all(both.s <= forward.s)
    assert np.all(forward.s <= single.s)


def test_a_task_sees_only_its_backward_steps():
    X, y, task = blobs(tasks=8)
    short = published(backward_steps=2).fit(X[task <= 3], y[task <= 3], task=task[task <= 3])
    assert_array_equal(
        published(backward_steps=2).fit(X, y, task=task).task_model(1).mu, short.task_model(1).mu
    )
    assert (
        published(backward_steps=None).fit(X, y, task=task).task_model(1).ess
        > short.task_model(1).ess
    )


def test_a_forecast_keeps_tau_and_widens_with_each_step():
    X, y, task = blobs()
    model = published().fit(X, y, task=10 * task)
    now, one, three = (model.task_model(label) for label in (40, 41, 70))
    assert_array_equal(three.tau, now.tau)
    assert_allclose(three.s - now.s, 3 * (one.s - now.s), rtol=1e-12, atol=1e-15)
    assert three.ess < one.ess < now.ess


def test_probabilities_are_the_randomised_rule():
    X, y, _ = blobs(tasks=1, n=30, classes=3)
    model = published().fit(X, y)
    scores, probabilities = model.decision_function(X), model.predict_proba(X)
    subsets = np.array([[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)][1:])
    excess = np.maximum(scores - ((scores @ subsets.T - 1) / subsets.sum(axis=1)).max(), 0)
    some = excess.any(axis=1)
    expected = excess[some] / excess[some].sum(axis=1, keepdims=True)
    assert_allclose(probabilities[some], expected, rtol=0, atol=1e-9)


def test_the_exact_risk_is_the_randomised_rules_worst_error():
    X, y, _ = blobs(tasks=1, n=40, classes=3)
    exact, iterated = (published(solver=s).fit(X, y).task_model() for s in ("exact", "subgradient"))
    low, high = exact.error_range()
    assert low < high == pytest.approx(exact.minimax_risk, abs=1e-6)
    assert exact.error_range("argmax")[1] <= 2 * exact.minimax_risk + 1e-6
    assert iterated.optimality_gap() == pytest.approx(iterated.objective - high, abs=1e-6)
    assert exact.error_range(lambda rows: np.full((len(rows), 3), 1 / 3)) == pytest.approx(
        (2 / 3,) * 2
    )


def test_an_empty_set_has_no_risk():
    X, y, task = blobs(n=4, d=40)
    model = published(lambda0=0.1).fit(X, y, task=task)
    rule = model.task_model()
    assert np.isfinite(rule.objective)
    assert np.isnan([rule.optimality_gap(), *rule.error_range()]).all()
    with pytest.warns(EmptyUncertaintySetWarning):
        exact = published(lambda0=0.1, solver="exact").fit(X, y, task=task)
    assert exact.score(X, y) > 0.7


@pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")
def test_fourier_features_learn_a_ring():
    X = np.random.default_rng(0).normal(size=(900, 2))
    y = np.linalg.norm(X, axis=1) > 1.18
    linear, fourier = (
        published(features=f).fit(X[:300], y[:300]) for f in ("linear", RandomFourierFeatures())
    )
    assert fourier.score(X[300:], y[300:]) > 0.85 > 0.7 > linear.score(X[300:], y[300:])
    assert not hasattr(fourier.task_model(), "coef")


def test_fourier_features_approach_the_gaussian_kernel():
    X = np.random.default_rng(0).normal(size=(10, 3))
    Z = RandomFourierFeatures(n_components=20_000, bandwidth=2).fit_transform(X)
    assert_allclose(Z @ Z.T, np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / 8), rtol=0, atol=0.03)


@pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")
def test_forward_and_backward_learning_help_on_digits():
    train, test = datasets.rotated_digits(n_tasks=20, n_test=100)
    model = published().fit(train.X, train.y, task=train.task)

    def error(using):
        rules = [model.task_model(j, using) for j in range(20)]
        return np.mean(
            [r.predict(test.X[test.task == r.task]) != test.y[test.task == r.task] for r in rules]
        )

    assert max(error("all"), error("forward")) < error("single")
