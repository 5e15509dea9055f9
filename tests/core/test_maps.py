"""The loops that scale, rank and score rows."""

import numpy as np
import pytest
from arrays import MODERATE, assert_twins, awkward, randoms, sizes
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from imrc import _core, _reference

matrices = st.tuples(sizes(1, 40), sizes(1, 70)).flatmap(awkward)


@given(matrices, st.sampled_from([0.5, 3.0, 1e7]), st.sampled_from([0, np.nan, np.inf]), randoms)
def test_first_beyond(X, limit, odd, random):
    X = np.array(X)
    X.flat[random.integers(X.size)] = odd
    assert_twins("first_beyond", np.nan_to_num(X), limit, rtol=0, atol=0)
    assert _core.first_beyond(X, limit) == _reference.first_beyond(X, limit)


@given(st.data(), sizes(0, 20), sizes(1, 70), sizes(1, 9))
def test_linear_scores(data, n, d, classes):
    arrays = [data.draw(awkward(shape, MODERATE)) for shape in [(n, d), (classes, d), (classes,)]]
    assert_twins("linear_scores", *arrays, rtol=1e-12, atol=1e-12)


@given(matrices)
def test_best_class(scores):
    assert_twins("best_class", scores, rtol=0, atol=0)


@given(matrices, randoms)
def test_scaling(X, random):
    rows = random.integers(len(X), size=random.integers(1, 50))
    assert_twins("column_scales", X, rows, rtol=1e-7, atol=1e-8)
    centre, factor = _core.column_scales(X, rows)
    assert_twins("scaled_columns", X, rows, centre, factor, rtol=0, atol=0)
    columns = _core.scaled_columns(X, rows, centre, factor)
    assert_allclose(np.sum(columns[1:] ** 2) / len(rows), float(factor.any()), rtol=0, atol=0.01)


@given(matrices, randoms)
def test_ranks(columns, random):
    knots = np.sort(columns[:, random.integers(columns.shape[1], size=127)])
    assert_twins("ranks", columns, knots, rtol=0, atol=0)


@given(sizes(0, 9) | st.just(600), sizes(1, 70), sizes(0, 9), sizes(1, 9), randoms)
def test_kernel(d, n, n_queries, classes, random):
    support, queries = (random.choice([0, 3, 255], (d, size)) for size in (n, n_queries))
    rate, mu = 0.02 / max(d, 1), random.normal(size=(classes, n))
    assert_twins("laplacian_gram", support, rate, rtol=2e-6, atol=0)
    assert_twins("kernel_scores", queries, support, rate, mu, rtol=1e-5, atol=2e-5)


@pytest.mark.parametrize("module", [_core, _reference])
@pytest.mark.parametrize("row", [-1, 3])
def test_rows_outside_the_matrix_are_refused(module, row):
    with pytest.raises(ValueError, match="rows must hold whole numbers from 0 to 2"):
        module.column_scales(np.eye(3), [0, row])
