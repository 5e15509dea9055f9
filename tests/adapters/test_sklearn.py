from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from streams import blobs

import imrc.sklearn
from imrc.sklearn import IMRC, AutoIMRC, TaskSplit

X, Y, TASK = blobs(tasks=6, n=40)
FLIPPED = Y ^ (TASK >= 3)  # only a classifier that knows each row's task gets these right
FRAME = pd.DataFrame(X, columns=list("abc")).assign(
    day=TASK.astype("datetime64[D]").astype("M8[s]")
)
FOLDS = KFold(3, shuffle=True, random_state=0)


def weights_are_no_repeats(_):
    reason = "a weight scales a row's say, while a repeated row would count as more evidence"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")  # the checks' labels are random
@parametrize_with_checks([IMRC(), AutoIMRC()], expected_failed_checks=weights_are_no_repeats)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def adapter(estimator):
    plain = estimator()
    variant = {"variant": plain.variant} if hasattr(plain, "variant") else {}
    return partial(getattr(imrc.sklearn, type(plain).__name__), **variant)


def test_the_parameters_are_those_of_the_plain_estimator(estimator, adapter):
    assert adapter().get_params() == estimator().get_params() | {"task_column": None}


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (FRAME, "day"),
        (pl.from_pandas(FRAME), "day"),
        (np.column_stack([X, TASK]), -1),
        (np.column_stack([TASK, X]).tolist(), 0),
        (sparse.coo_matrix(np.column_stack([TASK, X])), 0),
    ],
)
def test_the_task_column_is_the_task_and_no_feature(estimator, adapter, table, column):
    expected = estimator().fit(X, FLIPPED, task=TASK).predict_proba(X, task=TASK)
    assert_array_equal(
        adapter(task_column=column).fit(table, FLIPPED).predict_proba(table), expected
    )


def test_a_search_over_a_pipeline_keeps_the_task():
    scale = make_column_transformer(
        (StandardScaler(), list("abc")), remainder="passthrough", verbose_feature_names_out=False
    )
    pipeline = make_pipeline(scale.set_output(transform="pandas"), IMRC(task_column="day"))
    search = GridSearchCV(pipeline, {"imrc__lambda0": [0.5, 1]}, cv=FOLDS, scoring="f1")
    assert search.fit(FRAME, FLIPPED).best_score_ > 0.9


def test_routing_carries_the_task_to_fit_score_and_the_splitter(adapter):
    reaches_pipelines = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 8)
    pipeline = make_pipeline(StandardScaler(), adapter()) if reaches_pipelines else adapter()
    with sklearn.config_context(enable_metadata_routing=True):
        for folds in (FOLDS, TaskSplit(2)):
            scores = cross_validate(pipeline, X, FLIPPED, cv=folds, params={"task": TASK})
            assert scores["test_score"].min() > 0.85


def test_a_dropped_task_is_never_silent(adapter):
    with pytest.warns(UserWarning, match="task_column"):
        cross_val_predict(adapter(), X, Y, cv=FOLDS, params={"task": TASK})
    with pytest.raises(ValueError, match="given twice"):
        adapter(task_column="day").fit(FRAME, Y, task=TASK)
    with pytest.raises(ValueError, match="3 columns without names"):
        make_pipeline(StandardScaler(), adapter(task_column="c")).fit(FRAME[list("abc")], Y)


def test_a_refused_fit_leaves_the_classifier_as_it_was(adapter):
    classifier = adapter().fit(X, Y)
    with pytest.raises(ValueError, match="no known order"):
        classifier.fit(X[:, :2], Y, task=["a"] * len(Y))
    assert classifier.score(X, Y) > 0.9


def test_the_splitter_tests_on_later_tasks():
    order = np.random.default_rng(0).permutation(len(Y))
    splits = TaskSplit(2, test_tasks=2, task_column="day").split(FRAME.iloc[order])
    found = [[sorted(set(TASK[order][rows])) for rows in split] for split in splits]
    assert found == [[[0, 1], [2, 3]], [[0, 1, 2, 3], [4, 5]]]
    with pytest.raises(ValueError, match="needs 7 tasks; got 6"):
        next(TaskSplit(6).split(X, groups=TASK))


def tasks_of(splits):
    return [[sorted(set(TASK[rows])) for rows in split] for split in splits]


def test_the_splitter_leaves_a_gap_and_groups_dates():
    assert tasks_of(TaskSplit(2, gap=2).split(X, groups=TASK)) == [[[0, 1], [4]], [[0, 1, 2], [5]]]
    with pytest.raises(ValueError, match="needs 7 tasks; got 6"):
        next(TaskSplit(2, gap=4).split(X, groups=TASK))
    days = np.datetime64("2024-01-03") + 31 * TASK + np.arange(len(Y)) % 9
    assert tasks_of(TaskSplit(1, every="quarter").split(X, groups=days)) == [[[0, 1, 2], [3, 4, 5]]]


def test_the_splitter_keeps_copies_apart():
    rows = np.r_[:200, :10, 210:240]  # the last task starts with ten rows of the first
    [(train, test)] = TaskSplit(1).split(X[rows], Y[rows], TASK)
    assert (train.tolist(), test.tolist()) == ([*range(200)], [*range(210, 240)])
    [(_, test)] = TaskSplit(1, copies="ignore").split(X[rows], Y[rows], TASK)
    assert len(test) == 40

    rows = np.r_[:200, :40]  # and now it is the first task again
    [(train, test)] = TaskSplit(1).split(X[rows], Y[rows], TASK)
    assert (train.tolist(), test.tolist()) == ([*range(40, 200)], [*range(200, 240)])


def test_the_splitter_keeps_rows_that_are_equal_by_chance():
    [(train, test)] = TaskSplit(1).split(X > 0, Y, TASK)
    assert (len(train), len(test)) == (200, 40)


def test_the_splitter_takes_rows_that_only_a_pipeline_can_read():
    records = [dict(zip("abc", row, strict=True)) for row in X]
    pipeline = make_pipeline(DictVectorizer(), IMRC())
    scores = cross_validate(pipeline, records, Y, groups=TASK, cv=TaskSplit(2))
    assert scores["test_score"].min() > 0.85
    texts = pd.Series(map(str, records[:200] + records[:10] + records[210:]))
    assert [len(test) for _, test in TaskSplit(2).split(texts, Y, TASK)] == [40, 30]


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.table, np.array, lambda t: t.to_numpy().tolist()]
)
def test_a_raw_table_gives_the_plain_estimators_model(estimator, adapter, convert):
    raw = pd.DataFrame({"size": X[:, 1], "shade": np.where(X[:, 0] > 0, "light", "dark")})
    raw.loc[::7, "size"], raw.loc[::11, "shade"] = np.nan, None
    expected = estimator().fit(raw, Y, task=TASK).predict_proba(raw, task=TASK)
    table = convert(raw.assign(task=TASK))
    assert_array_equal(adapter(task_column=-1).fit(table, Y).predict_proba(table), expected)


def test_an_infinity_is_refused_by_its_cell(adapter):
    with pytest.raises(ValueError, match="infinity in row 1, column 0"):
        adapter().fit([[0.0], [np.inf]], [0, 1])


def test_periods_and_weights_reach_the_model(estimator, adapter):
    settings = {"every": "week", "class_weight": {0: 1, 1: 50}}
    w, days = np.linspace(0, 2, len(Y)), FRAME["day"]
    expected = estimator(**settings).fit(X, Y, task=days, sample_weight=w)
    whole = adapter(task_column="day", **settings).fit(FRAME, Y, w)
    stepwise = adapter(task_column="day", **settings).partial_fit(FRAME, Y, sample_weight=w)
    for found in (whole, stepwise):
        assert len(found.model_.tasks_) == 2
        assert_array_equal(found.predict(FRAME), expected.predict(X, task=days))
        assert_array_equal(found.predict_proba(FRAME), expected.predict_proba(X, task=days))


def test_routing_carries_the_weights_that_are_asked_for(adapter):
    wrong = np.arange(len(Y)) % 5 < 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = adapter().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        params = {"task": TASK, "sample_weight": np.where(wrong, 1e-3, 1)}
        scores = cross_validate(model, X, Y ^ wrong, cv=TaskSplit(2), params=params)
    assert scores["test_score"].min() > 0.85


@pytest.mark.parametrize(
    "around",
    [
        lambda model: GridSearchCV(model, {"max_tasks": [None]}, error_score="raise"),
        CalibratedClassifierCV,
        lambda model: StackingClassifier([("imrc", model)]),
    ],
)
def test_default_folds_on_rows_in_time_order_work_and_warn(around):
    with pytest.warns(UserWarning, match="TaskSplit"):
        fitted = around(IMRC(task_column="day")).fit(FRAME, Y)
    assert fitted.score(FRAME, Y) > 0.9


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_only_the_early_rows_get_the_first_tasks_classifier(convert):
    model = AutoIMRC(task_column="day").fit(FRAME[TASK >= 2], FLIPPED[TASK >= 2])
    with pytest.warns(UserWarning, match="TaskSplit"):
        found = model.predict_proba(convert(FRAME))
    expected = model.predict_proba(FRAME.assign(day=FRAME["day"].clip(lower=FRAME["day"][80])))
    assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")
def test_column_names_are_held_to(adapter):
    check_dataframe_column_names_consistency(adapter.func.__name__, adapter())


@pytest.mark.parametrize("seed", [None, np.random.RandomState(0)])
def test_scikit_learns_kinds_of_seed(seed):
    model = AutoIMRC(random_state=seed).partial_fit(X[:99], Y[:99]).partial_fit(X[99:], Y[99:])
    assert model.score(X, Y) > 0.9
    assert model.random_state is seed


def test_a_task_column_is_a_name_before_it_is_a_position(adapter):
    table = pd.DataFrame({1: TASK, 2: X[:, 0], 3: X[:, 1]})
    assert len(adapter(task_column=1).fit(table, Y).model_.tasks_) == 6


@pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")
def test_with_class_weight_predict_follows_the_decision_function(adapter):
    noisy = X + 2 * np.random.default_rng(0).normal(size=X.shape)
    model = adapter(class_weight={1: 5}).fit(noisy, Y)
    assert_array_equal(model.decision_function(noisy) > 0, model.predict(noisy))


def test_ids_reach_the_model(adapter):
    model = adapter(task_column="day").fit(FRAME, 1 - Y, row_id=FRAME.index)
    model.partial_fit(FRAME, Y, row_id=FRAME.index).forget(row_id=[0, 1])
    assert sum(task.rows for task in model.model_.summary()) == len(Y) - 2
    assert model.score(FRAME, Y) > 0.95


@pytest.mark.parametrize("column", ["day", 3])
def test_dicts_are_rows_and_may_hold_their_task(column):
    model, records = IMRC(task_column=column).fit(FRAME, FLIPPED), FRAME.to_dict("records")
    assert_array_equal(model.predict_proba(records), model.predict_proba(FRAME))
    assert_array_equal(model.predict(records[5] | {"other": 1}), model.predict(FRAME[5:6]))
    with pytest.raises(imrc.InputError, match="lacks the task_column 'day' in row 1"):
        model.predict([records[0], {"a": 0, "b": 0, "c": 0}])
