"""Late rows, corrections and `max_tasks` together leave a model that its file repeats."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from streams import published

import imrc
from imrc import AutoIMRC
from imrc._auto.solve import Solve

QUERY = np.random.default_rng(1).normal(size=(50, 2))


def fitted(model, tasks, n):
    random = np.random.default_rng(0)
    X = random.normal(size=(tasks * n, 2))
    y = 1 * (X[:, 0] + 0.3 * random.normal(size=len(X)) > 0)
    return model.fit(X, y, task=np.arange(tasks).repeat(n), row_id=np.arange(len(X))), X, y


def reloaded(model, folder):
    model.save(folder / "model.imrc")
    return imrc.load(folder / "model.imrc")


def test_a_correction_may_come_with_a_new_level(estimator, tmp_path):
    table = pd.DataFrame({"x": [0.0, 1, 2, 3], "c": list("pqpq")})
    model = estimator().fit(table, list("abab"), task=1, row_id=[1, 2, 3, 4])
    more = pd.DataFrame({"x": [0.0, 5], "c": ["p", "new"]})
    model.partial_fit(more, list("bb"), task=1, row_id=[1, 5])
    assert set(model._state.features.columns.levels[1]) == {"p", "q", "new"}
    assert_array_equal(reloaded(model, tmp_path).predict_proba(more), model.predict_proba(more))


@pytest.mark.parametrize("corrected", [21, 23])
def test_a_solve_is_the_same_by_whichever_way_it_is_reached(corrected, tmp_path):
    model, X, y = fitted(AutoIMRC(), 24, 10)
    model.partial_fit([[0, 3]], [2], task=20, row_id=[999])  # a late class, which no epoch foresaw
    row = [10 * corrected]
    model.partial_fit(X[row], 1 - y[row], task=corrected, row_id=row)
    assert_array_equal(reloaded(model, tmp_path).predict_proba(QUERY), model.predict_proba(QUERY))


def test_late_rows_that_change_what_a_solve_spares_leave_no_stale_one(tmp_path):
    model = fitted(AutoIMRC(max_tasks=20), 27, 15)[0]
    model.partial_fit(QUERY[:2], [0, 1], task=26, row_id=[900, 901])
    both = model, reloaded(model, tmp_path)
    assert_array_equal(*(one.task_model(25, "forward").predict_proba(QUERY) for one in both))


def test_late_rows_are_tracked_before_their_task_is_forgotten():
    found = []
    for max_tasks in 4, None:
        model = fitted(published(max_tasks=max_tasks), 4, 30)[0]
        model.partial_fit(QUERY, 1 * (QUERY[:, 0] > 0), task=[0] * 25 + [2.5] * 25)
        found.append(model.task_model(1, "forward").tau)
    assert_array_equal(*found)


def test_a_correction_alone_follows_a_lowered_max_tasks(estimator):
    model, X, y = fitted(estimator(), 6, 10)
    model.set_params(max_tasks=2).partial_fit(X[-1:], 1 - y[-1:], task=5, row_id=[59])
    assert model.tasks_.tolist() == [4, 5]


def test_many_late_batches_share_their_solves(monkeypatch):
    model, solves, solve = fitted(AutoIMRC(), 20, 30)[0], [], Solve.build
    monkeypatch.setattr(Solve, "build", lambda *given: solves.append(1) or solve(*given))
    for row in range(20):
        model.partial_fit(QUERY[[row]], [row % 2], task=18 + row // 10)
    model.predict(QUERY)
    assert 1 <= len(solves) <= 3
