"""Prediction sets, and the theorem on their coverage."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from streams import blobs, task_by_task

import imrc
from imrc._model import track
from imrc._model.ledger import ALLOWANCES, CONFIDENCES, MOST_DEBT, Ledger, Ranked, ranks

# Each delivery: the probabilities of its labels, or None for the highest one that a set leaves out;
# and for late labels their share of their task.
deliveries = st.lists(
    st.tuples(
        st.none() | st.lists(st.floats(0, 1), min_size=1, max_size=20),
        st.none() | st.floats(0.01, 1),
    ),
    max_size=40,
)


def two_classes(first):
    return np.column_stack([first, 1 - np.asarray(first)])


@given(deliveries, st.integers(0, len(CONFIDENCES) - 1))
def test_on_any_sequence_the_misses_stay_within_the_allowance(sequence, attacked):
    ledger, on_time, with_late, grid = Ledger(), 0, 0, np.geomspace(1e-7, 0.49, 300)
    for chances, late_share in sequence:
        thresholds = ledger.thresholds(2)
        left_out = grid[ranks(two_classes(grid))[:, 0] < thresholds[attacked]]
        probabilities = two_classes(chances or [left_out.max(initial=0)] * 40)
        excess = (ranks(probabilities)[:, :1] < thresholds).mean(axis=0) - ALLOWANCES
        on_time = on_time + (not late_share) * excess
        with_late = with_late + (late_share or 1) * excess
        assert np.all(np.maximum(on_time, with_late) < MOST_DEBT + 1)
        labels = np.zeros(len(probabilities), int)
        ledger = ledger.settled(
            Ranked(probabilities, labels, True), np.ones(len(labels)), late_share
        )


@pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")
@pytest.mark.parametrize("max_tasks", [None, 3])
def test_labels_flipped_whenever_the_sets_are_small_are_covered_in_the_end(estimator, max_tasks):
    X, y, task = blobs(tasks=41, n=12, classes=3)
    model, missed = estimator(max_tasks=max_tasks).fit(X[:12], y[:12]), []
    for t in range(1, 41):
        rows, labels = X[task == t], y[task == t]
        sets = model.predict_set(rows, t, 0.8)
        labels = np.where(sets.all(axis=1), labels, sets.argmin(axis=1))
        missed.append(1 - sets[np.arange(12), labels].mean())
        model.partial_fit(rows, labels, task=t)
    assert 0.1 < np.mean(missed) <= 0.19 + (MOST_DEBT + 1) / 40


def test_sets_are_small_on_easy_rows_and_hold_the_prediction(estimator):
    X, y, task = blobs(tasks=8, n=30, classes=3)
    model = estimator().fit(X, y, task=task)
    sets = model.predict_set(X, task)
    assert sets.dtype == bool
    assert sets[np.arange(len(y)), model.predict(X, task=task)].all()
    assert sets.sum(axis=1).mean() < 1.2
    assert model.predict_set(X, confidence=0.9999).all()
    assert model.predict_set(X[:0]).shape == (0, 3)


def test_after_one_task_the_sets_rest_on_the_probabilities():
    X, y, _ = blobs(tasks=2, n=300, classes=3)
    X += np.random.default_rng(0).normal(size=X.shape)
    sets = imrc.AutoIMRC().fit(X[:300], y[:300]).predict_set(X[300:])
    assert sets[np.arange(300), y[300:]].mean() > 0.9
    assert sets.sum(axis=1).mean() < 2


def test_sets_are_the_same_task_by_task_and_after_loading(estimator, tmp_path):
    X, y, task = blobs(tasks=8, n=20, classes=4)
    X += np.random.default_rng(0).normal(size=X.shape)
    y[(task < 3) & (y == 3)] = 0
    model = estimator().fit(X, y, task=task)
    model.save(tmp_path / "model.imrc")
    sets = model.predict_set(X, 8, 0.7)
    assert 1 < sets.sum(axis=1).mean() < 4
    for other in task_by_task(estimator(), X, y, task), imrc.load(tmp_path / "model.imrc"):
        assert_array_equal(other.predict_set(X, 8, 0.7), sets)


def test_sets_are_the_same_however_often_they_are_asked_for(monkeypatch):
    X, y, task = blobs(tasks=8, n=20, classes=3)
    X += np.random.default_rng(0).normal(size=X.shape)
    asked, unasked = imrc.IMRC(), imrc.IMRC().fit(X, y, task=task)
    for t in range(8):
        asked.partial_fit(X[task == t], y[task == t], task=t).predict_set(X[:1])
    monkeypatch.setattr(track, "_MOST_WAITING", 130)
    hurried = imrc.IMRC().fit(X, y, task=task)
    assert len(hurried._fitted().track.waiting) <= 2
    for model in asked, hurried:
        assert_array_equal(model._fitted().track.ledger.debts, unasked._fitted().track.ledger.debts)


def test_late_labels_that_were_missed_widen_the_sets(estimator):
    X, y, task = blobs(tasks=8, n=30)
    model = estimator().fit(X, y, task=task)
    assert not model.predict_set(X).all(axis=1).any()
    late_X, late_y, late_task = blobs(tasks=8, n=30, seed=1)
    model.partial_fit(late_X, 1 - late_y, task=late_task)
    assert model.predict_set(X).all()


def test_while_most_rows_bring_a_new_class_sets_hold_the_declared_ones_too(estimator):
    X, y, _ = blobs(tasks=1, n=10, classes=10)
    assert estimator().partial_fit(X, y, classes=range(30)).predict_set(X).all()
