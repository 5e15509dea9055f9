"""What users really pass in, for both estimators."""

import copy
import datetime
import functools
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from streams import answers, assert_same, blobs, pickled, task_by_task

import imrc
from imrc import AutoIMRC, NotFittedError

X, Y, TASK = blobs()


@functools.cache
def _fitted(estimator):
    return estimator().fit(X, Y, task=TASK)


@pytest.fixture
def model(estimator):
    return copy.copy(_fitted(estimator))  # which shares a state that never changes


def assert_refused(model, match, *data, **named):
    before = pickled(model)
    with pytest.raises(ValueError, match=match):
        model.partial_fit(*data, **named)
    assert_same(model, before, X)


def test_a_class_comes_late(estimator):
    model = estimator().fit(X[:36], Y[:36] + 5, task=TASK[:36])
    late, labels, _ = blobs(tasks=1, n=18, classes=3)
    model.partial_fit(late, np.array([5, 6, 8])[labels])
    assert model.classes_.tolist() == [5, 6, 8]
    assert 8 in model.predict(late)
    for task in range(6):
        probabilities = model.predict_proba(X, task=task)
        assert probabilities.shape == (60, 3)
        assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-12, atol=0)


def test_declared_classes_get_a_column_and_no_prediction(estimator):
    model = estimator().partial_fit(X, Y, classes=[-1, 0, 1])
    assert model.predict_proba(X).shape == (60, 3)
    assert_array_equal(model.predict(X), estimator().fit(X, Y).predict(X))


@pytest.mark.parametrize(
    "names",
    [
        np.array(["yes", "no"]),
        np.array(["yes", "no"], object),
        np.array([False, True]),
        np.array([1, -1], np.int8),
        np.array([3, 1_000_000], np.uint32),
        np.array([0, 2**63 + 1], np.uint64),
        np.array([0.5, 1.5]),
    ],
)
def test_labels_of_any_kind(estimator, model, names):
    predicted = estimator().fit(X, names[Y], task=TASK).predict(X, task=TASK)
    assert predicted.dtype == names.dtype
    assert_array_equal(predicted, names[model.predict(X, task=TASK)])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("lonely", [0, 2])
def test_a_task_with_one_class(estimator, lonely):
    rows = (lonely != TASK) | (Y == 1)
    model = estimator()
    for task in range(5):
        model.partial_fit(X[rows & (task == TASK)], Y[rows & (task == TASK)])
        assert model.predict(X[Y == 1]).mean() > 0.9
    assert model.score(X, Y) > 0.9


@pytest.mark.parametrize("classes", [23, 200])
def test_many_classes_and_few_rows(estimator, classes):
    y = np.random.default_rng(0).permutation(200)[:60] % classes
    model = estimator().partial_fit(X, y, task=np.arange(60) // 10, classes=range(classes))
    probabilities = model.predict_proba(X)
    assert probabilities.shape == (60, classes)
    assert np.isfinite(probabilities).all()
    assert probabilities.min() > 0 or estimator is not AutoIMRC


@pytest.mark.parametrize("sizes", [[1] * 30, [10], [2, 500, 3]])
@pytest.mark.parametrize("identical", [False, True])
def test_degenerate_tasks(estimator, sizes, identical):
    rows, y, _ = blobs(tasks=1, n=sum(sizes))
    rows = np.ones_like(rows) if identical else rows
    model = estimator().fit(rows, y, task=np.repeat(np.arange(len(sizes)), sizes))
    assert np.isfinite(model.predict_proba(X)).all()
    assert np.isfinite(model.decision_function(X, task=0)).all()
    assert 0.005 < model.error_bound() <= 1


@pytest.mark.parametrize("n", [10, 40])
def test_a_concept_and_its_reverse(estimator, n):
    rows, y, task = blobs(tasks=2, n=n)
    model = estimator().fit(rows, y ^ task, task=task)
    assert model.score(X, Y, task=0) > 0.9
    assert model.score(X, 1 - Y, task=1) > 0.9


def test_repeats_merge_and_late_rows_take_their_place(estimator):
    model = estimator()
    for position, label in enumerate([1, 2, 2, 50, 3]):
        model.partial_fit(X[position == TASK], Y[position == TASK], task=label)
    assert model.tasks_.tolist() == [1, 2, 3, 50]
    assert [row.rows for row in model.summary()] == [12, 24, 12, 12]
    assert_array_equal(model.decision_function(X, task=49), model.decision_function(X, task=3))
    assert model.task_model(500).ess <= model.task_model(51).ess
    with pytest.raises(ValueError, match="before the first task"):
        model.predict(X, task=0)


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(5) / 4 - 1,
        np.arange("2024-02-27", "2024-03-03", dtype="datetime64[D]"),
        np.array([f"2024-03-0{day}" for day in range(1, 6)]),
        np.array([datetime.date(2024, 3, day) for day in range(1, 6)]),
        pd.date_range("2024-03-01", periods=5, tz="Europe/Madrid"),
        pd.period_range("2023Q3", periods=5, freq="Q"),
        pd.Categorical(list("edcba"), categories=list("edcba"), ordered=True),
    ],
)
def test_task_labels_of_any_ordered_kind_in_any_order(estimator, model, labels):
    order = np.random.default_rng(0).permutation(60)
    other = estimator().fit(X[order], Y[order], task=labels[TASK[order]])
    expected = model.decision_function(X, task=TASK)
    assert_allclose(other.decision_function(X, task=labels[TASK]), expected, rtol=0, atol=1e-9)
    assert_allclose(
        other.decision_function(X[:12], task=labels[0]), expected[:12], rtol=0, atol=1e-9
    )


@pytest.mark.parametrize(
    ("y", "task", "match"),
    [
        ([0, None, 1], 5, "y is missing .* row 1"),
        ([0, 1, np.nan], 5, "y is missing .* row 2"),
        ([0, 1, "a"], 5, "row 2"),
        ([0, 1, 0], [5, None, 5], "task is missing .* row 1"),
        ([0, 1, 0], [5, 6, pd.NaT], "task is missing .* row 2"),
        ([0, 1, 0], [5, "2024-01-01", 5], "row 1.* one kind"),
        ([0, 1, 0], ["spring", "summer", "autumn"], "row 0.* no known order.* ordered"),
        ([0, 1], 5, "2 values for 3 rows"),
    ],
)
def test_missing_or_unordered_labels(y, task, match):
    assert_refused(imrc.IMRC(max_iter=5).fit(X, Y, task=TASK), match, X[:3], y, task=task)


@pytest.mark.parametrize(
    ("given", "column"),
    [
        ({"X": [[1.0], [np.inf]]}, 0),
        ({"X": pd.DataFrame({"a": 1, "b": [1, np.inf]})}, "b"),
        ({"X": pl.DataFrame({"a": [None, [1]]})}, "a"),
        ({"X": sparse.csr_array(([np.nan], ([1], [2500])), shape=(2, 3000))}, 2500),
        ({"X": [[1.0], [1.0, 2.0]]}, None),
        ({"y": ["a", 1]}, None),
        ({"y": pd.Series(["a", ["b"]])}, None),
        ({"y": np.ma.array([0, 1], mask=[False, True])}, None),
        ({"task": [1, 2**62]}, None),
        ({"task": ["wave 1", "spring"]}, None),
        ({"task": [pd.Period("2024-01"), pd.Period("2024Q2")]}, None),
        ({"sample_weight": [1, -1]}, None),
        ({"row_id": ["a", " "]}, None),
    ],
)
def test_an_error_carries_its_row_and_column(given, column):
    with pytest.raises(imrc.InputError) as caught:
        AutoIMRC().fit(**{"X": [[1.0], [2.0]], "y": ["a", "b"]} | given)
    assert (caught.value.row, caught.value.column) == (1, column)


@pytest.mark.parametrize("value", [np.inf, -1e300])
def test_values_that_are_not_finite(model, value):
    rows = X.copy()
    rows[50, 2] = value
    assert_refused(model, "row 50, column 2", rows, Y, task=TASK + 5)
    with pytest.raises(ValueError, match="row 50, column 2"):
        model.predict(rows)


def test_another_width(model):
    assert_refused(model, "4 features.* 3", np.ones((2, 4)), [0, 1])


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_renamed_column_is_named(estimator, table):
    model = estimator().fit(table(dict(zip("abc", X.T, strict=True))), Y)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match=r"lacks columns .*: 'c'$"):
        model.predict(table(dict(zip("abx", X.T, strict=True))))


@pytest.mark.parametrize(
    "form",
    [
        np.float32,
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        pl.DataFrame,
        lambda rows: pa.table(dict(zip("abc", rows.T, strict=True))),
        sparse.csr_matrix,
        sparse.coo_array,
    ],
)
def test_rows_in_any_container(form):
    rows, estimator = X.astype(np.float32).astype(float), imrc.IMRC
    model = estimator().fit(form(rows[:24]), pl.Series(Y[:24]), task=pa.array(TASK[:24]))
    model.partial_fit(rows[24:], pd.Series(Y[24:]), task=TASK[24:].tolist())
    assert_array_equal(
        answers(model, form(rows)), answers(estimator().fit(rows, Y, task=TASK), rows)
    )


def test_sparse_rows_that_are_made_dense_have_a_stated_limit():
    with pytest.raises(ValueError, match="250,000,000 cells"):
        imrc.IMRC().fit(sparse.coo_array((10**6, 10**5)), np.zeros(10**6))


def test_queries_between_updates_change_nothing(estimator, model):
    asked = estimator()
    for task in range(5):
        asked.partial_fit(X[task == TASK], Y[task == TASK])
        asked.predict_proba(X * 1e90, task=task + 1000)
        asked.predict(X[:0])
        asked.summary()
    assert_same(asked, model, X)


@pytest.mark.parametrize(
    "query",
    [
        lambda model: model.predict(X),
        lambda model: model.error_bound(),
        lambda model: model.summary(),
        lambda model: model.save("never.imrc"),
        lambda model: model.classes_,
    ],
)
def test_a_query_before_fit(estimator, query):
    with pytest.raises(NotFittedError, match="call fit"):
        query(estimator())


@pytest.mark.parametrize("setting", [{"features": "rbf"}, {"max_tasks": 0}, {"n_jobs": 0}])
def test_a_bad_setting_is_named(estimator, setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        estimator(**setting).fit(X, Y)


def quick(estimator, **settings):
    return estimator(
        **({"features": "linear"} if estimator is AutoIMRC else {"max_iter": 50}), **settings
    )


def test_a_long_stream_resumes_in_another_process(estimator, tmp_path):
    rows, y, task = blobs(tasks=310, n=2)
    model = quick(estimator).fit(rows[:600], y[:600], task=task[:600])
    model.save(tmp_path / "model.imrc")
    np.savez(tmp_path / "rest.npz", X=rows[600:], y=y[600:], task=task[600:])
    script = """import sys, imrc, numpy
model, rest = sys.argv[1:]
imrc.load(model).partial_fit(**numpy.load(rest)).save(model)"""
    subprocess.run(
        [sys.executable, "-c", script, tmp_path / "model.imrc", tmp_path / "rest.npz"], check=True
    )
    model.partial_fit(rows[600:], y[600:], task=task[600:]).save(tmp_path / "whole.imrc")
    assert (tmp_path / "model.imrc").read_bytes() == (tmp_path / "whole.imrc").read_bytes()
    assert_array_equal(imrc.load(tmp_path / "model.imrc").predict_proba(X), model.predict_proba(X))


def test_max_tasks_keeps_the_size_flat(estimator, tmp_path):
    rows, y, task = blobs(tasks=200, n=2)
    model, sizes = quick(estimator, max_tasks=5), []
    for part in (slice(0, 100), slice(100, None)):
        model.partial_fit(rows[part], y[part], task=task[part]).save(tmp_path / "model.imrc")
        sizes.append((tmp_path / "model.imrc").stat().st_size)
    assert sizes[1] < sizes[0] + 200
    assert len(model._state.history.rows["X"].base) < 100
    assert model.tasks_.tolist() == list(range(195, 200))
    with pytest.raises(ValueError, match="forgotten"):
        model.predict(X, task=194)
    assert_refused(model, "forgotten", X, Y, task=194)


def test_fit_equals_partial_fit(estimator, model):
    assert_same(task_by_task(estimator(), X, Y, TASK), model, X)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_very_many_rows_are_scored_and_checked_like_few(estimator, dtype):
    model = estimator(features="linear").fit(X, Y)
    many = np.random.default_rng(0).normal(size=(300_000, X.shape[1])).astype(dtype)
    assert_array_equal(model.predict(many), model.decision_function(many).argmax(axis=1))
    many[-2, 1] = np.inf
    with pytest.raises(ValueError, match="infinity in row 299998, column 1"):
        model.predict(many)
    with pytest.raises(ValueError, match="1 features"):
        model.predict(many[:, :1])


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_what_cannot_fit_in_memory_is_refused_with_its_size():
    script = """import resource, numpy
from imrc import IMRC, AutoIMRC
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
for classes, features, rows in [(5000, 5, 200_000), (100, 199_000, 200)]:
    X, y = numpy.ones((rows, features)), numpy.arange(rows) % classes
    for model in IMRC(), IMRC(variant="published"), AutoIMRC():
        try:
            model.fit(X, y)
        except ValueError as error:
            print(error)"""
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    said = subprocess.check_output([sys.executable, "-c", script], env=one_thread, text=True)
    refusal = r"needs about [\d,.]+ GB of memory, and this process may use 1\.1 GB"
    assert len(re.findall(refusal, said)) == 6
