"""The log-loss solver and the blend's loops, against twins, scikit-learn and SciPy."""

import numpy as np
import pytest
from arrays import MODERATE, assert_twins, awkward, randoms, sizes, tasks
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from imrc import _core, _reference


def objective(mu, columns, gram, y, weights, ridge):
    losses = -log_softmax(mu @ columns, axis=0)[y, np.arange(len(y))]
    return weights @ losses + ridge / 2 * np.vdot(mu, mu @ columns if gram else mu)


@st.composite
def problems(draw):
    X, y, classes = draw(tasks(MODERATE))
    gram, random = draw(st.booleans()), draw(randoms)
    columns = np.vstack([np.ones(len(y)), X.T / np.sqrt(X.shape[1] + 1)])
    columns = columns.T @ columns + 1e-3 * np.eye(len(y)) if gram else columns
    weights = random.random(len(y)) * (np.arange(len(y)) >= random.integers(len(y)))
    ridge = draw(st.sampled_from([0.003, 0.1, 10]))
    problem = columns.astype(np.float32), gram, y, weights.astype(np.float32), ridge
    return problem, np.zeros((classes, len(columns)))


@given(problems())
def test_twins_take_the_same_first_steps(drawn):
    problem, start = drawn
    compiled, twin = (m.solve_log_loss(*problem, start, 1e-3, 2) for m in (_core, _reference))
    assert_allclose(compiled[0] @ problem[0], twin[0] @ problem[0], rtol=1e-2, atol=1e-2)


@given(problems())
def test_the_gap_bounds_the_distance_from_the_minimum(drawn):
    problem, start = drawn
    least = objective(_reference.solve_log_loss(*problem, start, 1e-10, 5000)[0], *problem)
    for max_iter in (3, 2000):
        mu, gap, iterations = _core.solve_log_loss(*problem, start, 1e-3, max_iter)
        value = objective(mu, *problem)
        assert -1e-7 <= value - least <= gap * value + 1e-6
        assert iterations <= max_iter
    assert gap <= 1e-3


@pytest.fixture
def regression():
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(200, 5)), random.random(200)
    return X, (X[:, :3] + random.gumbel(size=(200, 3))).argmax(axis=1), weights


def test_the_solution_is_a_ridge_logistic_regression(regression):
    X, y, weights = regression
    rival = LogisticRegression(C=2, fit_intercept=False, tol=1e-8).fit(X, y, weights)
    mu, *_ = _core.solve_log_loss(X.T, False, y, weights, 0.5, np.zeros((3, 5)), 1e-8, 500)
    dual, *_ = _core.solve_log_loss(X @ X.T, True, y, weights, 0.5, np.zeros((3, 200)), 1e-6, 500)
    assert_allclose(mu, rival.coef_, rtol=0, atol=1e-3)
    assert_allclose(dual @ X, rival.coef_, rtol=0, atol=1e-2)


def test_a_warm_start_at_the_solution_needs_no_step(regression):
    X, y, weights = regression
    mu, _, cold = _core.solve_log_loss(X.T, False, y, weights, 0.5, np.zeros((3, 5)), 1e-5, 500)
    assert cold > 2
    assert _core.solve_log_loss(X.T, False, y, weights, 0.5, mu, 1e-4, 500)[2] == 0


@given(st.data(), sizes(0, 20), sizes(1, 5), sizes(1, 6), randoms)
def test_loss_quadratic(data, n, candidates, classes, random):
    evidence = data.draw(awkward((n, candidates, classes), MODERATE))
    offsets = log_softmax(random.normal(size=(n, classes)), axis=1)
    y, shares = random.integers(classes, size=n), random.random(candidates)
    assert_twins("loss_quadratic", evidence, offsets, y, shares, rtol=1e-9, atol=1e-12)


@given(sizes(1, 5), randoms)
def test_nonnegative_minimum(size, random):
    A, b = random.normal(size=(12, size)), random.normal(size=12)
    quadratic = np.column_stack([A.T @ A, A.T @ b])
    assert_twins("nonnegative_minimum", quadratic, rtol=0, atol=1e-8)
    assert_allclose(_core.nonnegative_minimum(quadratic), nnls(A, b)[0], rtol=0, atol=1e-7)
