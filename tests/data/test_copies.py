"""Which equal rows of a task are copies, and which are natural."""

import numpy as np
import pytest
from scipy import sparse

from imrc import IMRC, RandomFourierFeatures
from imrc._data.identity import first_copies
from imrc.evaluation import copy_groups

RANDOM = np.random.default_rng(0)
MEASURED = RANDOM.normal(size=(100, 5))


def originals(X, y):
    return len(np.unique(first_copies(X, np.asarray(y, np.intp), np.ones(len(y)))))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_equal_measurements_are_copies(form):
    rows = np.append(np.arange(100), [3, 7, 3])
    X = MEASURED.clip(min=-0.5)[rows] + 0.5
    X[[3, 100, 102], 0] = np.nan, np.nan, -np.nan
    assert first_copies(form(X), rows % 2, np.ones(103)).tolist() == rows.tolist()


@pytest.mark.parametrize(("columns", "rows", "times"), [(1, 60, 2), (2, 10, 5), (5, 10, 10)])
def test_few_rows_or_columns_show_it(columns, rows, times):
    again = np.tile(np.arange(rows), times)
    assert originals(MEASURED[again, :columns], again % 2) == rows


def test_many_categories_show_it():
    again = np.tile(np.arange(20), 2)
    assert originals(RANDOM.integers(3, size=(20, 12))[again] * 1.0, again % 2) == 20


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize("rows", [8, 60, 600])
@pytest.mark.parametrize("levels", [(2,), (20,), (3, 4), (2, 2, 2, 2, 2), (5, 6, 7)])
def test_a_few_categories_have_no_copies(levels, rows, noise, one_hot):
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(count, size=rows) for count in levels])
    y = (X.sum(axis=1) + (random.random(rows) < noise)) % 2
    if one_hot:
        X = np.hstack([np.eye(count)[codes] for count, codes in zip(levels, X.T, strict=True)])
    assert originals(X.astype(float), y) == rows


def test_visits_to_a_few_stores_are_no_copies_even_with_a_rare_event():
    random = np.random.default_rng(0)
    assert originals(MEASURED[random.integers(100, size=600)], random.random(600) < 0.02) == 600


def test_customers_who_did_nothing_are_no_copies():
    X, y = MEASURED.copy(), MEASURED[:, 0] > 1
    X[:30], y[:30] = 0, False
    assert originals(X, y) == 100


def test_rows_of_other_weights_are_no_copies():
    again = np.tile(np.arange(100), 2)
    assert len(np.unique(first_copies(MEASURED[again], again % 2, np.repeat([1.0, 2], 100)))) == 200


def test_a_transformer_does_not_make_categories_look_like_measurements():
    X = np.random.default_rng(0).integers(4, size=(40, 2))
    model = IMRC(features=RandomFourierFeatures()).fit(X[:20], X[:20, 0] > 1)
    assert model.partial_fit(X[20:], X[20:, 0] > 1, task=0).summary()[0].rows == 40


def test_for_a_test_copies_are_found_across_tasks():
    again = np.tile(np.arange(100), 2)
    assert copy_groups(MEASURED[again], again % 2, np.arange(200) // 20).tolist() == again.tolist()
    assert copy_groups(np.empty((0, 3))).shape == (0,)
