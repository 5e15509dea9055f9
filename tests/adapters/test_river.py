import numpy as np
import pytest
from numpy.testing import assert_array_equal
from river import checks, datasets, evaluate, metrics, preprocessing
from streams import blobs

from imrc import AutoIMRC
from imrc.river import Classifier

X, Y, TASK = blobs()
ROWS = [dict(enumerate(row)) for row in X]


def test_rivers_checks():
    model = Classifier(AutoIMRC(features="linear", max_tasks=3))
    found = [c for c in checks.yield_checks(model) if c.__name__ not in model._unit_test_skips()]
    assert len(found) > 20
    for check in found:
        check(model.clone())


def test_progressive_validation_of_a_pipeline():
    pipeline = preprocessing.StandardScaler() | Classifier()
    assert (
        evaluate.progressive_val_score(datasets.Phishing(), pipeline, metrics.Accuracy()).get()
        > 0.88
    )


@pytest.mark.parametrize("how", ["size", "feature", "argument"])
def test_rows_are_gathered_into_the_same_tasks(estimator, how):
    model = Classifier(estimator(), 12 if how == "size" else 99, "t" if how == "feature" else None)
    for row, y, task in zip(ROWS, Y, TASK, strict=True):
        model.learn_one(
            row | {"t": task} if how == "feature" else row, y, task if how == "argument" else None
        )
    model.flush()
    expected = estimator().fit(X, Y, task=TASK)
    assert_array_equal(
        model.model_.predict_proba(X, task=TASK), expected.predict_proba(X, task=TASK)
    )


def test_a_feature_and_a_class_that_come_late_are_learned():
    model = Classifier(AutoIMRC(max_tasks=4), task_size=12)
    for row, y in zip(ROWS, Y, strict=True):
        model.learn_one(row, str(y))
    for i, (row, y) in enumerate(zip(ROWS[:36], Y, strict=False)):
        model.learn_one(row | {"new": 5} if i % 3 else row, "new" if i % 3 else str(y))
    assert [model.predict_one(row) for row in (ROWS[0], ROWS[1], ROWS[0] | {"new": 5})] == [
        "0",
        "1",
        "new",
    ]
    assert len(model._learned) == 4


@pytest.mark.parametrize(
    ("row", "y", "task", "match"),
    [
        ({0: "red"}, 0, 9, r"x\[0\] is 'red'"),
        ({0: np.nan}, 0, 9, "finite"),
        ({0: 1}, "a", 9, "one kind"),
        ({0: 1}, None, 9, "missing"),
        ({0: 1}, 0, "soon", "no known order"),
        ({0: 1}, 0, None, "every row"),
        ({0: 1}, 0, 0, "forgotten"),
    ],
)
def test_a_bad_row_is_refused_and_the_stream_goes_on(row, y, task, match):
    model = Classifier(AutoIMRC(max_tasks=2))
    for i in range(60):
        model.learn_one(ROWS[i], Y[i], TASK[i])
        if i == 50:
            with pytest.raises(ValueError, match=match):
                model.learn_one(row, y, task)
    model.flush()
    assert [(one.task, one.rows) for one in model.model_.summary()] == [(3, 12), (4, 12)]
