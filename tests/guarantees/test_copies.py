"""Which equal rows are copies, and which are natural."""

import numpy as np
import pytest
from scipy import sparse

from imrc._data.copies import copy_groups_of


def categories(rows, levels, *, one_hot=False, noise=0.2, seed=0):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.integers(count, size=rows) for count in levels])
    y = (X.sum(axis=1) + (random.random(rows) < noise)) % 2
    if one_hot:
        X = np.hstack([np.eye(count)[codes] for count, codes in zip(levels, X.T, strict=True)])
    return X.astype(float), y, np.arange(rows) * 10 // rows


def originals(*table):
    return len(np.unique(copy_groups_of(*table)))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_equal_measurements_are_copies_in_any_task(form):
    X = np.random.default_rng(0).normal(size=(50, 6))
    X[X < 0], X[3, 0] = 0, np.nan
    X[:, -1] = np.arange(50) + 0.5
    X[:, -2] = -X[:, -1]
    rows = np.append(np.arange(50), [3, 7, 3])
    again = X[rows]
    again[-1, 0] = -np.nan
    assert copy_groups_of(form(again), rows % 2, np.arange(53)).tolist() == rows.tolist()


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize("levels", [(2,), (3, 4), (2, 2, 2, 2, 2), (4, 4, 4), (5, 6, 7)])
def test_a_few_categories_have_no_copies_until_they_are_sent_again(levels, noise, one_hot):
    X, y, task = categories(600, levels, one_hot=one_hot, noise=noise)
    assert originals(X, y, task) >= 590
    if len(levels) > 1:
        rows = np.tile(np.arange(600), 2)
        assert 590 <= originals(X[rows], y[rows], task[rows]) <= 600
        assert 590 <= originals(X[rows], y[rows], np.append(task, task + 10)) <= 600


def test_rows_whose_labels_often_differ_are_no_copies():
    random = np.random.default_rng(0)
    X = np.tile(random.normal(size=(100, 5)), (2, 1))
    assert originals(X, random.integers(2, size=200)) == 200


def test_no_rows_have_no_groups():
    assert copy_groups_of(np.empty((0, 3))).shape == (0,)
