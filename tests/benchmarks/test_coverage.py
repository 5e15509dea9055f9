"""The constants of `error_bound` are set on the bound itself, and judged on left-out data."""

import json

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from bench.coverage import constants
from bench.coverage.cases import Case
from imrc._answers.error_rate import CONSTANTS
from imrc.datasets import synthetic_stream


def test_a_replayed_record_gives_the_public_bounds(estimator):
    stream, model = synthetic_stream("gradual", n_tasks=6, n=40, seed=0), estimator()
    rows = np.array([np.flatnonzero(stream.task == task) for task in range(6)])
    case = Case("gradual", stream.X, stream.y, range(6), rows[:, :10], rows[:, 10:], (), stops=[4])
    (record,) = json.loads(json.dumps(constants.record(model, case)))
    replayed = constants.replay(record, CONSTANTS, [model._fitted().method.instability])
    assert_allclose(replayed[:, 0], [model.error_bound(4), model.error_bound(5)], rtol=0, atol=1e-9)


def test_a_data_set_has_no_say_in_the_constants_that_it_is_judged_by():
    points = pd.DataFrame({"name": ["calm", "quiet", "wild"]}).assign(
        method="m", group="g", n=1, view="v"
    )
    narrow_and_wide = np.array([[[0.1, 0.3]], [[0.1, 0.3]], [[-0.1, 0.1]]])
    assert constants.choose(points, narrow_and_wide) == (0, {"m": 1})
    assert constants.left_out(points, narrow_and_wide).tolist() == [0.3, 0.3, -0.1]
