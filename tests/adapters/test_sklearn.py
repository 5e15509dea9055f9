import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from streams import blobs

import imrc.sklearn
from imrc.sklearn import IMRC, AutoIMRC, TaskSplit

X, Y, TASK = blobs(tasks=6, n=40)
FLIPPED = Y ^ (TASK >= 3)  # only a classifier that knows each row's task gets these right
FRAME = pd.DataFrame(X, columns=list("abc")).assign(
    day=TASK.astype("datetime64[D]").astype("M8[s]")
)
FOLDS = KFold(3, shuffle=True, random_state=0)


@parametrize_with_checks([IMRC(), AutoIMRC()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def adapter(estimator):
    return getattr(imrc.sklearn, estimator.__name__)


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
