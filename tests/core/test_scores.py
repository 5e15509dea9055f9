"""The loops that score rows and pick their class."""

from arrays import MODERATE, assert_twins, awkward, sizes
from hypothesis import given
from hypothesis import strategies as st

matrices = st.tuples(sizes(1, 40), sizes(1, 70)).flatmap(awkward)


@given(st.data(), sizes(0, 20), sizes(1, 70), sizes(1, 9))
def test_linear_scores(core, data, n, d, classes):
    arrays = [data.draw(awkward(shape, MODERATE)) for shape in [(n, d), (classes, d), (classes,)]]
    assert_twins(core, "linear_scores", *arrays, rtol=1e-12, atol=1e-12)


@given(matrices)
def test_best_class(core, scores):
    assert_twins(core, "best_class", scores, rtol=0, atol=0)
