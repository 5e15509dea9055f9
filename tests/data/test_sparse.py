"""Wide sparse rows stay sparse, in memory and in the file."""

import tracemalloc

import inside
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from streams import assert_same, pickled, task_by_task

import imrc
from imrc import AutoIMRC
from imrc._arrays import Buffers


def texts(rows, width, words=30):
    """Word counts, y and task. A few words of each row tell its class."""
    random, y = np.random.default_rng(0), np.arange(rows) % 2
    columns = random.integers(40, width, (rows, words))
    columns[:, :4] = random.integers(20, size=(rows, 4)) + 20 * y[:, None]
    cells = np.ones(columns.size), (np.repeat(np.arange(rows), words), columns.ravel())
    return sparse.coo_array(cells, shape=(rows, width)).tocsr(), y, np.arange(rows) * 4 // rows


X, Y, TASK = texts(80, 3000)


def test_one_model_in_any_order_form_or_number_of_calls():
    model, order = AutoIMRC().fit(X, Y, task=TASK), np.random.default_rng(0).permutation(80)
    assert sparse.issparse(inside.held(model).X)
    assert_same(AutoIMRC().fit(sparse.csc_matrix(X[order]), Y[order], task=TASK[order]), model, X)
    assert_same(task_by_task(AutoIMRC(), X, Y, TASK), model, X)
    assert_array_equal(model.predict_proba(X.toarray()), model.predict_proba(X))


def test_late_and_forgotten_rows(tmp_path):
    model = AutoIMRC(max_tasks=3).fit(X[:70], Y[:70], task=TASK[:70])
    model.partial_fit(X[70:], Y[70:], task=2).save(tmp_path / "model")
    held = inside.held(model, 1).X
    assert_array_equal(held.sum(axis=0), (X[40:60].sum(axis=0) + X[70:].sum(axis=0)))
    assert_same(imrc.load(tmp_path / "model"), pickled(model), X)


def test_windows_on_sparse_rows_keep_their_contents_as_others_grow():
    start = Buffers({}).extended(X=X[:5], y=Y[:5]).extended(X=X[5:6], y=Y[5:6])
    one, two = (start.sliced(2).extended(X=X[rows], y=Y[rows]) for rows in ([6, 7], [8]))
    for window, rows in (start, range(6)), (one, range(2, 8)), (two, [2, 3, 4, 5, 8]):
        assert_array_equal(window["X"].toarray(), X[list(rows)].toarray())


def test_infinity_names_its_cell():
    rows = X.tolil()
    rows[7, 2999] = np.inf
    with pytest.raises(ValueError, match="infinity in row 7, column 2999"):
        AutoIMRC().fit(rows, Y)


def test_hashed_columns_cost_what_their_cells_do(tmp_path):
    rows, y, task = texts(2000, 2**20)
    tracemalloc.start()
    try:
        AutoIMRC().fit(rows, y, task=task).save(tmp_path / "model")
        assert imrc.load(tmp_path / "model").score(rows, y) > 0.95
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200e6
    assert (tmp_path / "model").stat().st_size < 10e6


def test_rows_with_no_filled_cell_give_the_class_shares():
    empty = sparse.csr_array((40, 5000))
    model = AutoIMRC().fit(empty, np.arange(40) % 4 == 0, task=np.arange(40) // 20)
    assert model.predict_proba(empty[:1])[0, 1] == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("width", [50, 3000])
def test_a_dok_array_is_a_matrix_although_it_is_a_dict(width):
    rows = sparse.dok_array(X[:, :width])
    model = AutoIMRC().fit(rows, Y)
    assert_array_equal(model.predict_proba(rows), model.predict_proba(X[:, :width]))
    assert_same(model, AutoIMRC().fit(X[:, :width], Y), X[:, :width])
