"""The loops that scale, rank and score rows."""

import numpy as np
from arrays import MODERATE, assert_twins, awkward, randoms, sizes
from hypothesis import given
from hypothesis import strategies as st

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
