"""A gap in a column that had none is a value that nobody knows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from imrc import IMRC, AutoIMRC

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(360, 2)), columns=["noise", "cause"])
Y, TASK = np.arange(360) % 15 < 8, np.arange(360) // 60
TABLE["cause"] = TABLE["cause"] / 4 + 3 * Y


@pytest.mark.parametrize("cause", [TABLE["cause"], np.where(Y, "this", "that")])
def test_it_gives_the_answer_without_that_column(estimator, cause):
    model = estimator().fit(TABLE.assign(cause=cause), Y, task=TASK)
    holed = TABLE.assign(cause=None)
    probabilities, scores = model.predict_proba(holed), model.decision_function(holed)
    assert probabilities[:, 1].mean() == pytest.approx(Y.mean(), rel=0, abs=0.06)
    assert_array_equal(model.predict(holed), probabilities.argmax(axis=1))
    assert_allclose(model.explain(holed).scores, scores, rtol=0, atol=1e-6)
    assert_array_equal(model.predict_proba(holed[7:8]), probabilities[7:8])


@pytest.mark.parametrize("make", [AutoIMRC, IMRC])
def test_gaps_that_were_learned_keep_their_meaning(make):
    table = TABLE.assign(cause=TABLE["noise"].mask(Y))
    assert make().fit(table, Y, task=TASK).predict_proba(table[Y])[:, 1].min() > 0.9


def test_rows_that_stay_sparse_take_no_gap():
    X = sparse.lil_array((4, 3000))
    X[2, 7] = np.nan
    with pytest.raises(ValueError, match="NaN in row 2, column 7"):
        AutoIMRC().fit(X, [0, 1, 0, 1])
