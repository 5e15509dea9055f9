"""The moments of one task, and the recursions for τ, s and d²."""

from fractions import Fraction

import numpy as np
import pytest
from arrays import MODERATE, assert_twins, least_squares, randoms, streams, tasks
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

RECURSIONS = ["forward", "smooth"]


def rounding(array):
    """What a few dozen roundings can do to numbers of this size."""
    return 1e-14 * float(np.abs(array).max(initial=1))


@given(tasks(), randoms)
def test_moments_equal_their_twin(core, task, random):
    X, y, classes = task
    weights = random.choice([0, 0.1, 1, 7], len(y))
    weights[-1] = 1
    assert_twins(core, "moments", X, y, weights, classes, rtol=1e-8, atol=rounding(X))


def test_s_is_the_squared_error_of_a_weighted_mean(core):
    """Each of 20,000 columns is a sample of its own."""
    weights = np.array([1, 1, 2, 5, 0.1])
    X = np.random.default_rng(0).normal(size=(5, 20_000))
    tau, s = core.moments(X, [0] * 5, weights, 1)
    assert_allclose(s[0, 1:].mean(), np.mean(tau[0, 1:] ** 2), rtol=0.03, atol=0)


@pytest.mark.parametrize("offset", [0, 1e9, -1e12])
def test_moments_keep_their_digits_under_a_large_offset(core, offset):
    x = offset + np.random.default_rng(0).normal(size=50)
    exact = [Fraction(value) for value in x]
    mean = sum(exact) / 50
    variance = sum((value - mean) ** 2 for value in exact) / 49
    tau, s = core.moments(x[:, None], np.zeros(50, int), np.ones(50), 1)
    assert_allclose(tau, [[1, float(mean)]], rtol=1e-14, atol=0)
    assert_allclose(s, [[0, float(variance / 50)]], rtol=1e-14 + 1e-15 * abs(offset), atol=0)


def test_one_row_and_absent_classes_have_no_variance(core):
    tau, s = core.moments([[3.0, -2.0]], [1], [0.3], 3)
    assert_array_equal(tau, [[0, 0, 0], [1, 3, -2], [0, 0, 0]])
    assert_array_equal(s, np.zeros((3, 3)))


@given(streams(), st.sampled_from([1, 2, 3, 5, 10**12]))
def test_change_equals_its_twin(core, stream, window):
    assert_twins(core, "change", stream[0], window, rtol=1e-13, atol=0)


def test_change_averages_the_last_steps_and_forgets_a_large_jump(core):
    d2 = core.change([[1e12], [0], [1], [4], [4], [4]], 2)
    assert_allclose(d2[:, 0], [0, 1e24, 5e23, 5, 4.5, 0], rtol=1e-15, atol=0)


@given(streams())
def test_borrowing_never_raises_s(core, stream):
    forward, both = (getattr(core, name)(*stream)[1] for name in RECURSIONS)
    assert np.all((both >= 0) & (both <= forward) & (forward <= stream[1]))


@pytest.mark.parametrize("name", RECURSIONS)
@given(streams())
def test_recursions_equal_their_twins(core, name, stream):
    assert_twins(core, name, *stream, rtol=1e-12, atol=rounding(stream[0]))


@pytest.mark.parametrize("name", RECURSIONS)
@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_recursions_take_empty_arrays(core, name, shape):
    assert_twins(core, name, *np.ones((3, *shape)), rtol=0, atol=0)
    assert_twins(core, "change", np.ones(shape), 2, rtol=0, atol=0)


@given(streams(MODERATE, MODERATE))
def test_recursions_equal_the_tridiagonal_solve(core, stream):
    tau, s, d2 = (array.astype(float) for array in stream)
    s, d2 = s + 0.01, d2 + 0.01
    forward, both = (np.array(getattr(core, name)(tau, s, d2)) for name in RECURSIONS)
    j, close = len(tau) // 2, {"rtol": 1e-9, "atol": 1e-10}
    for i, column in enumerate(np.transpose([tau, s, d2], (2, 0, 1))):
        assert_allclose(both[..., i], least_squares(*column), **close)
        assert_allclose(forward[:, j, i], least_squares(*column[:, : j + 1])[:, -1], **close)


@pytest.mark.parametrize("name", RECURSIONS)
@given(streams(error_kinds=["sparse", "zeros"]))
def test_an_estimate_with_no_error_is_kept(core, name, stream):
    tau, s, _ = stream
    tracked, errors = getattr(core, name)(*stream)
    assert np.isfinite([tracked, errors]).all()
    assert_array_equal(tracked[s == 0], tau[s == 0])
    assert not errors[s == 0].any()


def test_without_change_all_tasks_are_pooled(core):
    tau, s = np.array([[1.0], [2], [6]]), np.array([[1], [0.5], [0.25]])
    pooled, errors = core.smooth(tau, s, np.zeros((3, 1)))
    assert_allclose(pooled, 29 / 7, rtol=1e-15, atol=0)
    assert_allclose(errors, 1 / 7, rtol=1e-15, atol=0)


@given(streams(MODERATE, MODERATE))
def test_a_large_offset_only_shifts_the_smoother(core, stream):
    tau, s, d2 = stream
    plain, shifted = (core.smooth(tau.astype(float) + offset, s, d2) for offset in (0, 1e9))
    assert_allclose(shifted[0] - 1e9, plain[0], rtol=0, atol=1e-5)
    assert_array_equal(shifted[1], plain[1])
