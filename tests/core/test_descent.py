"""The robust variant's loops, at every vector width that this processor runs."""

import signal
import threading

import numpy as np
import pytest
from arrays import MODERATE, assert_twins, awkward, sizes, tasks
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from imrc import _core, _reference
from imrc._minimax.rule import Problem

LOSSES = pytest.mark.parametrize("loss", ["0-1", "log"])


def pooled(n, d, classes, seed=0):
    """X, weights, τ and λ as the robust variant poses them, with no ties for rounding to break."""
    random = np.random.default_rng(seed)
    y, weights = np.arange(n) % classes, random.dirichlet(np.full(n, 5))
    X = random.normal(size=(n, d)) + random.normal(size=(classes, d))[y] / np.sqrt(d)
    tau = _core.moments(X, y, weights, classes)[0]
    return X, weights, tau, random.uniform(0.1, 0.3, tau.shape) / np.sqrt(n)


def objective(X, weights, tau, lambda_, mu, loss):
    scores = X @ mu[:, 1:].T + mu[:, 0]
    psi = np.logaddexp.reduce(scores, axis=1) if loss == "log" else 1 + _reference.phi(scores)
    return weights @ psi - np.sum(tau * mu) + np.sum(lambda_ * np.abs(mu))


@given(sizes(1, 9), sizes(1, 20), st.data())
def test_surprises_equal_their_twin(core, count, components, data):
    means = data.draw(awkward((count, components), MODERATE))
    s, d2 = (abs(data.draw(awkward((count,), ["normal"]))) for _ in range(2))
    assert_twins(core, "surprises", means, s + 0.01, d2, rtol=1e-11, atol=1e-11)


def test_surprises_give_the_normal_density_of_the_steps(core):
    random = np.random.default_rng(0)
    means, s, d2 = random.normal(size=(6, 1)), random.random(6), random.random(6)
    difference = np.diff(np.eye(6), axis=0)
    covariance = difference @ np.diag(s) @ difference.T + np.diag(d2[1:])
    squares, logs = core.surprises(means, s, d2)
    density = multivariate_normal(cov=covariance).logpdf(difference @ means[:, 0])
    assert_allclose(squares[0] + logs + 5 * np.log(2 * np.pi), -2 * density, rtol=1e-12, atol=0)


@LOSSES
@given(sizes(1, 70), sizes(1, 9), sizes(1, 5), st.integers(0, 25), st.integers(0, 99))
def test_descent_equals_its_twin(core, loss, n, d, classes, sweeps, seed):
    problem = *pooled(n, d, classes, seed), loss == "log", sweeps
    assert_twins(core, "coordinate_descent", *problem, rtol=1e-8, atol=1e-8)


@LOSSES
@given(tasks(MODERATE), st.sampled_from([0, 1, 15, 2000]))
def test_descent_reports_f_at_its_result_and_never_worse_than_a_guess(core, loss, task, sweeps):
    X, y, classes = task
    X, weights = X.astype(float), np.full(len(X), 1 / len(X))
    tau = core.moments(X, y, weights, classes)[0]
    problem = X, weights, tau, np.full(tau.shape, 0.05)
    mu, f = core.coordinate_descent(*problem, loss == "log", sweeps)
    assert_allclose(f, objective(*problem, mu, loss), rtol=0, atol=1e-9)
    assert -1e-9 <= f <= objective(*problem, 0 * mu, loss) + 1e-12


@LOSSES
@pytest.mark.parametrize("shape", [(8, 30, 2), (60, 5, 2), (90, 12, 3), (70, 4, 6)])
def test_descent_comes_near_the_exact_solver(core, loss, shape):
    X, weights, tau, lambda_ = pooled(*shape)
    _, risk = Problem(X, tau, lambda_, lambda_, weights, loss).exact()
    _, f = core.coordinate_descent(X, weights, tau, lambda_, loss == "log", 2000)
    assert -1e-6 < f - risk < 2e-3


@LOSSES
def test_ctrl_c_stops_a_long_descent(core, loss):
    """A τ that no distribution has makes f fall for ever."""
    X, weights, tau, lambda_ = pooled(2000, 50, 3)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt) as caught:
            core.coordinate_descent(X, weights, tau + 1, lambda_, loss == "log", 10**15)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert any("coordinate_descent" in frame.name for frame in caught.traceback)
