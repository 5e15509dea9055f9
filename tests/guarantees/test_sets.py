"""Prediction sets, and the theorem on their coverage."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from streams import blobs, task_by_task

import imrc
from imrc._learning.ledger import CONFIDENCES, MOST_DEBT, RANKS, Ledger

ALLOWED = 1 - CONFIDENCES

# Each delivery: its labels' ranks, or None for the highest rank that is missed; and its late share.
deliveries = st.lists(
    st.tuples(
        st.none() | st.lists(st.integers(0, RANKS - 1), min_size=1, max_size=60),
        st.none() | st.floats(0.01, 1),
    ),
    max_size=60,
)


@given(deliveries, st.integers(0, len(CONFIDENCES) - 1))
def test_on_any_sequence_the_misses_stay_within_the_allowance(sequence, attacked):
    ledger, on_time, with_late = Ledger(), 0, 0
    for ranks, late_share in sequence:
        thresholds = ledger.thresholds()
        ranks = np.array(ranks or [max(thresholds[attacked] - 1, 0)] * 40)
        excess = (ranks[:, None] < thresholds).mean(axis=0) - ALLOWED
        on_time, with_late = (
            on_time + (not late_share) * excess,
            with_late + (late_share or 1) * excess,
        )
        assert np.all(np.maximum(on_time, with_late) <= MOST_DEBT + CONFIDENCES + 1e-9)
        ledger = ledger.settled(ranks, np.ones(len(ranks)), late_share)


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
    assert 0.1 < np.mean(missed) <= 0.2 + (MOST_DEBT + 0.8) / 40


def test_sets_are_small_on_easy_rows_and_hold_the_prediction(estimator):
    X, y, task = blobs(tasks=8, n=30, classes=3)
    model = estimator().fit(X, y, task=task)
    sets = model.predict_set(X, task)
    assert sets.dtype == bool
    assert sets[np.arange(len(y)), model.predict(X, task=task)].all()
    assert sets.sum(axis=1).mean() < 1.2
    assert model.predict_set(X, confidence=0.9999).all()
    assert model.predict_set(X[:0]).shape == (0, 3)


def test_before_any_forecast_was_tested_a_set_holds_every_class(estimator):
    X, y, _ = blobs(tasks=1, classes=3)
    assert estimator().fit(X, y).predict_set(X).all()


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


def test_late_labels_that_were_missed_widen_the_sets(estimator):
    X, y, task = blobs(tasks=8, n=30)
    model = estimator().fit(X, y, task=task)
    assert not model.predict_set(X).all(axis=1).any()
    late_X, late_y, late_task = blobs(tasks=8, n=30, seed=1)
    model.partial_fit(late_X, 1 - late_y, task=late_task)
    assert model.predict_set(X).all()
