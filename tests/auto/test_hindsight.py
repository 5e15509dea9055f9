"""What earlier forecasts teach AutoIMRC about the next."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imrc
from imrc import AutoIMRC
from imrc._auto.hindsight import Dials


def stream(fleeting, tasks=12, rows=200):
    """A rule of one column, and a `fleeting` one of another whose phase is new in each task."""
    random = np.random.default_rng(0)
    X, task = random.normal(size=(tasks * rows, 3)), np.arange(tasks * rows) // rows
    phases = random.uniform(0, 2 * np.pi, tasks)[task]
    logits = 0.7 * X[:, 0] + fleeting * np.sin(2 * X[:, 1] + phases)
    return X, logits > random.logistic(size=len(X)), task


def dials(model):
    state = model._state
    return state.method._forward(state, state.last).hindsight.dials


def forecast_error(X, y, task):
    model, errors = AutoIMRC(), []
    for one in range(task.max()):
        model.partial_fit(X[task == one], y[task == one], task=one)
        following = task == one + 1
        errors.append((model.predict_proba(X[following], task=one + 1)[:, 1] - y[following]) ** 2)
    return np.mean(errors)


def test_a_forecast_learns_to_distrust_what_does_not_last(monkeypatch):
    fleeting, lasting = forecast_error(*stream(4)), forecast_error(*stream(0))
    monkeypatch.setattr("imrc._auto.hindsight._PRIOR", Dials(1e9, 1e9, 1e9))
    assert fleeting < forecast_error(*stream(4)) - 0.005
    assert lasting == pytest.approx(forecast_error(*stream(0)), abs=0.001)


def test_it_leaves_held_tasks_alone_and_the_reasons_exact(monkeypatch):
    X, y, task = stream(4)
    model = AutoIMRC().fit(X, y, task=task)
    assert dials(model).sharpness < -0.1
    reasons, scores = model.explain(X[:50], task=12), model.decision_function(X[:50], task=12)
    assert_allclose(reasons.base + reasons.values.sum(axis=1), scores, rtol=0, atol=1e-9)
    found = [model.predict_proba(X, task=one) for one in (4, 11, 12)]
    monkeypatch.setattr("imrc._auto.hindsight._PRIOR", Dials(1e9, 1e9, 1e9))
    plain = pickle.loads(pickle.dumps(model))  # which works its rules out again
    assert_array_equal(found[:2], [plain.predict_proba(X, task=one) for one in (4, 11)])
    assert np.std(found[2]) < 0.9 * np.std(plain.predict_proba(X, task=12))


@pytest.mark.parametrize("saved", [False, True])
def test_it_outlasts_a_file_and_late_rows(saved, tmp_path):
    X, y, task = stream(4)
    late = np.arange(len(y)) == 3
    model = AutoIMRC().fit(X[~late], y[~late], task=task[~late])
    before = dials(model)
    if saved:
        model.save(tmp_path / "model.imrc")
        model = imrc.load(tmp_path / "model.imrc")
    assert dials(model.partial_fit(X[late], y[late], task=0)) == before != Dials()
