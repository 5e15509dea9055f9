"""The loops that track AutoIMRC's class means and shares, against twins and other derivations."""

import numpy as np
from arrays import MODERATE, assert_twins, randoms, sizes, tasks
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from imrc import _core

URNS = np.array([[0, 0, 0.5, 0.97], [1, 30, 3, 1e4], [1, 100, 10, 1]])
drifts = st.sampled_from([0, 1e-4, 0.1, 10])


def some_times(random, n):
    return np.sort(random.choice([-40, -3, -2, -1, -0.5, 0, 1, 2.5], n))


@given(tasks(MODERATE), randoms)
def test_innovations(task, random):
    X, y, _ = task
    times = random.permutation(some_times(random, len(y)))
    rows = np.lexsort([times, y])
    assert_twins("innovations", X, rows, y[rows], times[rows], [0, 0.1, 10], rtol=1e-9, atol=1e-9)


@given(sizes(2, 20), drifts, randoms)
def test_innovations_give_the_likelihood_of_a_random_walk(n, drift, random):
    """Differences from the first row are Gaussian, whatever the walk's start."""
    x, times = random.normal(size=n), some_times(random, n)
    squares, logs = _core.innovations(x[:, None], np.arange(n), np.zeros(n), times, [drift])
    elapsed = times[1:] - times[0]
    covariance = drift * np.minimum.outer(elapsed, elapsed) + np.eye(n - 1) + 1
    sizes_of_tasks = np.unique(times, return_counts=True)[1]
    deviance = squares[0, 0] + logs[0] + np.log(sizes_of_tasks).sum() + (n - 1) * np.log(2 * np.pi)
    expected = -2 * multivariate_normal(cov=covariance).logpdf(x[1:] - x[0])
    assert_allclose(deviance, expected, rtol=1e-8, atol=1e-8)


@given(sizes(0, 40), sizes(1, 5), drifts, randoms)
def test_carry_weights(n, classes, drift, random):
    y, counts = random.integers(classes, size=n), random.integers(3, size=n)
    arguments = y, some_times(random, n), counts, drift, classes
    assert_twins("carry_weights", *arguments, rtol=1e-12, atol=0)


@given(sizes(1, 8), drifts, randoms)
def test_weighted_rows_give_the_papers_smoothed_mean(k, drift, random):
    counts, target = random.integers(1, 6, k), random.integers(k)
    task = np.repeat(np.arange(k), counts)
    x = random.normal(size=len(task))
    means = np.bincount(task, x) / counts
    tau, s = _core.smooth(means[:, None], 1 / counts[:, None], np.full((k, 1), drift))
    weights = _core.carry_weights(0 * task, task - target, np.ones(len(x)), drift, 1)
    assert_allclose(weights @ x / weights.sum(), tau[target, 0], rtol=1e-10, atol=1e-12)
    assert_allclose(weights.sum(), 1 / s[target, 0], rtol=1e-10, atol=0)


@given(sizes(0, 40) | st.just(3000), sizes(1, 5), randoms)
def test_class_shares(n, classes, random):
    y, times = random.integers(classes, size=n), some_times(random, n)
    assert_twins("class_shares", y, times, classes, URNS, rtol=1e-9, atol=0)
    assert_allclose(_core.class_shares(y, times, classes, URNS).sum(), 1, rtol=1e-12, atol=0)
