"""AutoIMRC's loops against their twins."""

import numpy as np
import pytest
from arrays import assert_twins, randoms
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from imrc import _reference
from imrc._auto import _kernel

counts = st.sampled_from([0, 1, 2, 31, 63, 64, 65, 130])  # about the edges of a tile
widths = st.sampled_from([0, 1, 3, 9])


def coordinates(random, rows, numbers, codes):
    ranks = random.integers(-127, 128, (rows, numbers)) / 256
    levels = random.choice([-2, -1, 0, 1, 2, np.nan], (rows, codes))
    return np.hstack([ranks, levels]).astype(np.float32)


def pairs(random, rows, points, numbers, codes, same=False):
    """What the loops share: rows, tiles, numbers, rates, gains, in_time and when."""
    own = coordinates(random, rows, numbers, codes)
    tiles = _kernel.tiled(own if same else coordinates(random, points, numbers, codes))
    rates, gains = random.exponential(size=(2, numbers + codes)) * random.choice([0.1, 1, 30])
    in_time = random.normal(size=(3, 4, points))
    return own, tiles, numbers, rates, gains, in_time, random.integers(3, size=rows)


@given(counts, widths, st.sampled_from([0.0, 1.0]), randoms)
def test_ranks(rows, columns, tails, random):
    X = random.integers(-3, 12, size=(rows, columns))
    knots = np.sort(random.integers(9, size=(columns, 127)))
    assert_twins(_kernel, "ranks", X, knots, tails, rtol=0, atol=0)
    assert np.array_equal(
        _kernel.ranks(-X, np.sort(-knots), tails), -_kernel.ranks(X, knots, tails)
    )


@given(counts, widths, randoms)
def test_tiled(points, columns, random):
    assert_twins(_kernel, "tiled", random.normal(size=(points, columns)), rtol=0, atol=0)


@given(counts, counts, widths, widths, st.booleans(), randoms)
def test_covariances(rows, points, numbers, codes, lower, random):
    shared = pairs(random, rows, points, numbers, codes)
    compiled = random.normal(size=(rows, points)).astype(np.float32)
    twin, filled = compiled.copy(), np.tril if lower else np.asarray
    _kernel.covariances(shared, compiled, lower)
    _reference.covariances(shared, twin, lower)
    assert_allclose(filled(compiled), filled(twin), rtol=1e-5, atol=3e-5)


@given(counts, counts, widths, widths, st.integers(1, 4), randoms)
def test_kernel_scores(rows, points, numbers, codes, classes, random):
    own, *middle, when = shared = pairs(random, rows, points, numbers, codes)
    dual = random.normal(size=(classes, points))
    scores = _kernel.kernel_scores(shared, dual)
    assert_allclose(scores, _reference.kernel_scores(shared, dual), rtol=1e-4, atol=1e-3)
    assert np.array_equal(
        _kernel.kernel_scores((own[::-3], *middle, when[::-3]), dual), scores[::-3]
    )


@given(counts, widths, widths, randoms)
def test_covariances_gradient(rows, numbers, codes, random):
    shared = pairs(random, rows, rows, numbers, codes, same=True)
    products, weights = random.normal(size=(2, rows, rows)).astype(np.float32)
    compiled, twin = products.copy(), products.copy()
    found = _kernel.covariances_gradient(shared, compiled, weights)
    expected = _reference.covariances_gradient(shared, twin, weights)
    for actual, wanted in zip((*found, compiled), (*expected, twin), strict=True):
        assert_allclose(actual, wanted, rtol=1e-3, atol=2e-3)


@given(st.integers(0, 70), st.integers(1, 80), randoms)
def test_inverse_factor_passes_over_rows_that_follow_from_others(rows, rank, random):
    root = random.normal(size=(rows, rank))
    K = root @ root.T + 1e-3 * np.eye(rows)
    assert_twins(_kernel, "inverse_factor", np.tril(K), 0.5, rtol=1e-6, atol=1e-8)
    M = _kernel.inverse_factor(K, 0.5)
    assert_allclose(M @ K @ M.T, np.diag(M.diagonal() > 0), rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("position", "wrong", "message"),
    [
        (0, np.ones((5, 2)), "tiles must have shape"),
        (1, np.ones((2, 3, 64)), "tiles must have shape"),
        (2, 4, "numbers must lie from 0 to 3"),
        (3, [1] * 2, "rates must have shape"),
        (4, [1] * 2, "gains must have shape"),
        (5, np.ones((3, 3, 7)), "in_time must have shape"),
        (5, np.ones((3, 4, 6)), "products must have shape"),
        (6, [0, 1, 2, 3, 0], "from 0 to 2"),
        (7, np.ones((4, 7), np.float32), "products must have shape"),
    ],
)
def test_bad_shapes_are_refused(position, wrong, message):
    arguments = [*pairs(np.random.default_rng(0), 5, 7, 2, 1), np.ones((5, 7), np.float32)]
    arguments[position] = wrong
    with pytest.raises(ValueError, match=message):
        _kernel.covariances(arguments[:-1], arguments[-1], False)


def test_a_gradient_is_refused_unless_the_tiles_hold_the_rows():
    shared = pairs(np.random.default_rng(0), 5, 7, 2, 1)
    with pytest.raises(ValueError, match="must hold the 5 rows"):
        _kernel.covariances_gradient(shared, np.ones((5, 5), np.float32), np.ones((5, 5)))
