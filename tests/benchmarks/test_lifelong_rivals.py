"""GEM, MER and ELLA have the properties that define them in their papers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import chisquare

from bench.rivals.ella import ELLA, lasso
from bench.rivals.gem import GEM, project
from bench.rivals.mer import MER, Reservoir
from bench.rivals.network import Network
from bench.rivals.search import best_of
from imrc.datasets import synthetic_stream
from imrc.evaluation import draw_split, evaluate


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def cosines(A, B):
    A, B = (M / np.linalg.norm(M, axis=-1, keepdims=True) for M in (A, B))
    return A @ B.T


@pytest.mark.parametrize("hidden", [(), (6, 5)])
def test_gradients_match_finite_differences(rng, hidden):
    network = Network([4, *hidden, 3], rng)
    network.theta += rng.normal(0, 0.3, network.theta.shape)
    X, y = rng.normal(size=(7, 4)), rng.integers(3, size=7)
    start = network.theta.copy()

    def losses(shift):
        network.theta[:] = start + shift
        each = -np.log(network.probabilities(X)[np.arange(7), y])
        return np.array([each[:2].mean(), each[2:].mean()])

    gradients = network.gradients(X, y, [2, 5])
    numeric = [(losses(step) - losses(-step)) / 2e-3 for step in 1e-3 * np.eye(len(start))]
    assert_allclose(gradients, np.transpose(numeric), rtol=0, atol=2e-3)


def test_projection_is_the_nearest_vector_without_a_negative_product(rng):
    gradient, past = rng.normal(size=12), rng.normal(size=(8, 12))
    nearest = minimize(
        lambda z: np.sum((z - gradient) ** 2),
        gradient,
        constraints={"type": "ineq", "fun": lambda z: past @ z},
    ).x
    assert (past @ gradient).min() < -1
    assert_allclose(project(gradient, past), nearest, rtol=0, atol=2e-3)
    assert_array_equal(project(past[0], past[:1], margin=0.5), past[0])


@pytest.mark.parametrize("margin", [0, 0.5])
def test_gem_steps_oppose_no_past_task(margin):
    stream = synthetic_stream("abrupt", n_tasks=8, n_classes=3)
    old = stream.task < 7
    gem = GEM(3, hidden=(20,), margin=margin, steps=2, memory=6)
    gem.fit(stream.X[old], stream.y[old], task=stream.task[old])
    X, y = stream.X[~old], stream.y[~old]
    past = gem.network.gradients(gem.X, gem.y, [6] * 7)
    assert cosines(past, gem.network.gradients(X, y, [10])).min() < -0.1

    before = gem.network.theta.copy()
    gem.step(X, y)
    assert cosines(past, before - gem.network.theta).min() > -1e-3


def test_the_reservoir_is_uniform(rng):
    counts = np.zeros(20)
    for _ in range(3000):
        reservoir = Reservoir(5, rng)
        for item in range(20):
            reservoir.offer(item)
        counts[reservoir.items] += 1
    assert counts.sum() == 3000 * 5
    assert chisquare(counts).pvalue > 0.05


def test_mer_update_is_reptile_within_and_across_batches(rng):
    mer = MER(3, hidden=(5,), rate=0.2, within=0.3, across=0.6)
    mer.start(4)
    X, y = rng.normal(size=(2, 3, 4)).astype(np.float32), rng.integers(3, size=(2, 3))
    plain = Network([4, 5, 3], rng)
    plain.theta[:] = first = mer.network.theta.copy()
    for rows, labels in zip(X, y, strict=True):
        before = plain.theta.copy()
        for i in range(3):
            plain.theta -= 0.2 * plain.gradients(rows[[i]], labels[[i]], [1])[0]
        plain.theta[:] = before + 0.3 * (plain.theta - before)

    mer.update([list(zip(*batch, strict=True)) for batch in zip(X, y, strict=True)])
    assert np.abs(plain.theta - first).max() > 0.01
    assert_allclose(mer.network.theta, first + 0.6 * (plain.theta - first), rtol=0, atol=1e-6)


def test_lasso_meets_its_optimality_conditions(rng):
    A, b = rng.normal(size=(20, 6)), rng.normal(size=20)
    code = lasso(A.T @ A, A.T @ b, 6.0)
    pull, active = 2 * A.T @ (b - A @ code), code != 0
    assert 0 < active.sum() < 6
    assert_allclose(pull[active], 6 * np.sign(code[active]), rtol=0, atol=1e-2)
    assert np.abs(pull[~active]).max() <= 6


def test_ella_recovers_a_planted_sparse_basis(rng):
    planted = 2 * np.linalg.qr(rng.normal(size=(20, 3)))[0].T
    support = np.vstack([np.eye(3), np.eye(3)[rng.integers(3, size=57)]])
    support[10::5] = 1 - support[10::5]
    weights = support * rng.choice([-1, 1], support.shape) @ planted
    task = np.repeat(np.arange(60), 150)
    X = rng.normal(size=(len(task), 20))
    y = (np.sum(X * weights[task], axis=1) > rng.logistic(size=len(task))).astype(int)

    def recovery(rows):
        ella = ELLA(2, ridge=0.03, sparsity=0.1).fit(X[rows], y[rows], task=task[rows])
        found = (ella.basis[:, 1] - ella.basis[:, 0])[:, :-1]
        codes = ella.codes * np.linalg.norm(found, axis=1)  # a basis is free in scale
        return np.abs(cosines(found, planted).diagonal()).min(), codes / np.abs(codes).max()

    (at_first, _), (at_last, codes) = recovery(task < 3), recovery(task < 60)
    assert at_first < 0.93
    assert at_last > 0.98
    assert np.mean((np.abs(codes) > 0.3) == support) > 0.95
    assert np.mean(codes[support == 0] == 0) > 0.5


def test_ella_basis_solves_the_papers_equations():
    stream = synthetic_stream(n_tasks=4, n=30, n_features=6, n_classes=3)
    ella = ELLA(3, components=2, ridge=0.1).fit(stream.X, stream.y, task=stream.task)
    matrix, vector = 4 * ella.shrinkage * np.eye(42), np.zeros(42)
    for j, code in enumerate(ella.codes):
        A = np.column_stack([stream.X[stream.task == j], np.ones(30)])
        y = stream.y[stream.task == j]

        def loss(flat, A=A, y=y):
            proba = softmax(A @ flat.reshape(3, 7).T, axis=1)
            return 0.05 * flat @ flat - np.log(proba[np.arange(30), y]).mean()

        theta = minimize(loss, np.zeros(21)).x
        rows = zip(softmax(A @ theta.reshape(3, 7).T, axis=1), A, strict=True)
        hessian = np.mean(
            [np.kron(np.diag(p) - np.outer(p, p), np.outer(a, a)) for p, a in rows], 0
        )
        D = (hessian + 0.1 * np.eye(21)) / 2
        matrix += np.kron(np.outer(code, code), D)
        vector += np.kron(code, D @ theta)
    assert_allclose(ella.basis.ravel(), np.linalg.solve(matrix, vector), rtol=0, atol=5e-3)


@pytest.mark.parametrize("rival", [GEM, MER, ELLA])
def test_three_classes_are_learned_nearly_as_well_as_can_be(rival):
    stream = synthetic_stream("none", n_tasks=8, n=220, n_classes=3, separation=4)
    split = draw_split(stream.task, 20, max_scored=2)
    result = evaluate(rival(3), stream.X, stream.y, stream.task, split=split, views="past")
    assert result.error["past"].mean() < stream.bayes_error(0) + 0.08


def test_a_diverged_network_guesses(rng):
    X, y = rng.normal(0, 1e6, size=(20, 3)), rng.integers(2, size=20)
    mer = MER(2, rate=1e6).fit(X, y, task=np.zeros(20))
    assert_array_equal(mer.predict_proba(X, task=np.zeros(20)), 0.5)


def test_the_search_finds_the_better_setting_without_a_test_row():
    stream = synthetic_stream("none", n_tasks=6, n=40)
    split = draw_split(stream.task, 20)
    X, y = np.full_like(stream.X, np.nan), np.full_like(stream.y, 99)
    train = split.train_rows()
    X[train], y[train] = stream.X[train], stream.y[train]
    candidates = [GEM(2, hidden=(), rate=rate) for rate in (0, 0.1, -0.1)]
    assert best_of(candidates, X, y, split, seed=0) is candidates[1]
