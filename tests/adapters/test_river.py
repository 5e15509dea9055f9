from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from river import checks, datasets, evaluate, metrics, preprocessing
from streams import blobs

from imrc import IMRC, AutoIMRC, InputError, RandomFourierFeatures
from imrc.river import Classifier

X, Y, TASK = blobs()
ROWS = [dict(enumerate(row)) for row in X]


def test_rivers_checks():
    model = Classifier(AutoIMRC(features="linear", max_tasks=3))
    found = [c for c in checks.yield_checks(model) if c.__name__ not in model._unit_test_skips()]
    assert len(found) > 20
    # Each check comes for three data sets. The second differs only in its labels' type.
    for name, same in groupby(found, key=lambda check: check.__name__):
        for check in same if "learn_one" in name else list(same)[::2]:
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
    assert len(model._learned.batches) == 4


@pytest.mark.parametrize(
    ("row", "y", "task", "match"),
    [
        ({0: "red"}, 0, 9, r"x\[0\] is 'red'"),
        ({0: np.inf}, 0, 9, "finite"),
        ({0: 1e200}, 0, 4, "within"),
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


def test_text_gaps_and_weights_give_the_plain_estimators_model(estimator):
    raw = pd.DataFrame({"shade": np.where(X[:, 0] > 0, "light", "dark"), "size": X[:, 1]})
    raw.loc[::7, "size"], raw.loc[::11, "shade"] = np.nan, None
    w = np.arange(len(Y)) % 4
    model = Classifier(estimator(), task_size=99)
    for row, y, task, weight in zip(raw.to_dict("records"), Y, TASK, w, strict=True):
        model.learn_one(row, y, task, w=weight)
    model.flush()
    expected = estimator().fit(raw, Y, task=TASK, sample_weight=w).predict_proba(raw, task=TASK)
    assert_allclose(model.predict_proba_many(raw, task=TASK), expected, rtol=0, atol=1e-6)


def test_text_that_comes_late_and_reads_like_a_number_is_a_category():
    model = Classifier(task_size=12)
    for row, y in zip(ROWS[:12], Y, strict=False):
        model.learn_one({"noise": row[2], "version": None}, y)
    for task, labels in enumerate([["1.5", "2.5"]] * 2 + [["old", "new"]] * 2, 1):
        for row, y in zip(ROWS[:12], Y, strict=False):
            model.learn_one({"noise": row[2] + task, "version": labels[y]}, y)
    found = [model.predict_one({"version": text}) for text in ("1.5", "2.5", "old", "new")]
    assert found == [0, 1, 0, 1]


def test_many_rows_at_once_equal_one_at_a_time():
    frame = pd.DataFrame(X, index=np.arange(len(Y))[::-1]).assign(t=TASK)
    one, many = (Classifier(AutoIMRC(class_weight={0: 1, 1: 30}), 10, "t") for _ in range(2))
    w, records = np.linspace(0.5, 2, len(Y)), frame.to_dict("records")
    assert many.predict_many(frame[:2]).tolist() == [None, None]
    for row, y, weight in zip(records, Y, w, strict=True):
        one.learn_one(row, y, w=weight)
    many.learn_many(frame, pd.Series(Y), w)
    assert many.predict_many(frame).tolist() == [one.predict_one(row) for row in records]
    expected = pd.DataFrame(map(one.predict_proba_one, records), frame.index)
    pd.testing.assert_frame_equal(many.predict_proba_many(frame), expected, rtol=0, atol=1e-6)


def test_a_refused_batch_leaves_nothing_behind():
    frame, model = pd.DataFrame(X), Classifier(task_size=10)
    model.learn_many(frame[:25], Y[:25])
    before = model.predict_proba_many(frame)
    with pytest.raises(ValueError, match="is inf"):
        model.learn_many(frame.replace(X[-1, 0], np.inf), Y)
    with pytest.raises(ValueError, match="negative"):
        model.learn_one(ROWS[0], 0, w=-1)
    assert_array_equal(model.predict_proba_many(frame), before)
    model.flush()
    assert [one.rows for one in model.model_.summary()] == [10, 10, 5]


def test_the_days_of_a_period_wait_together():
    days = np.datetime64("2024-01-01") + 31 * TASK + np.arange(len(Y)) % 12
    model = Classifier(AutoIMRC(every="month"), task_size=99)
    model.learn_many(pd.DataFrame(X), Y, task=days)
    model.flush()
    expected = AutoIMRC(every="month").fit(X, Y, task=days)
    assert_array_equal(model.model_.predict_proba(X), expected.predict_proba(X))


def test_a_blank_first_value_is_a_gap():
    model = Classifier(task_size=12)
    model.learn_one({0: ""}, 0)
    for row, y in zip(ROWS, Y, strict=True):
        model.learn_one({0: row[0]}, y)
    assert [model.predict_one({0: value}) for value in (2.1, -2.1, "2.1")] == [0, 1, 0]


def test_ids_replace_rows_and_forget_them():
    model = Classifier(task_size=5)
    for label in (1 - Y, Y):
        for i, row in enumerate(ROWS):
            for _ in range(2):
                model.learn_one(row, label[i], TASK[i], row_id=i)
    model.forget(range(6))
    model.learn_one({"a new feature": 1.0}, 0, 5, row_id=99)  # which has all rows learned again
    model.flush()
    assert [task.rows for task in model.model_.summary()] == [6, 12, 12, 12, 12, 1]
    assert [model.predict_one(row, 3) for row in ROWS] == Y.tolist()


def test_a_slip_in_time_is_refused_before_it_waits():
    model = Classifier(task_size=5)
    for row, y, task in zip(ROWS, Y, TASK, strict=True):
        model.learn_one(row, y, task)
    with pytest.raises(ValueError, match="allow_far_tasks"):
        model.learn_one(ROWS[0], 0, 9999)
    model.learn_one(ROWS[0], 0, 5)
    model.flush()
    assert model.model_.tasks_[-1] == 5


def test_a_word_among_measurements_in_text_is_refused():
    model = Classifier()
    for row, y in zip(ROWS, Y, strict=True):
        model.learn_one({"x": str(row[0])}, y)
    with pytest.raises(ValueError, match=r"is 'tbd'.* numbers"):
        model.learn_one({"x": "tbd"}, 0)


def test_a_waiting_row_that_proves_unfit_is_shown_and_blocks_no_other():
    model = Classifier(task_size=len(Y) + 1)
    model.learn_one({"x": "tbd"}, 0)  # a category, for all that can be told so far
    with pytest.warns(UserWarning, match="left out the waiting row.*'tbd'"):
        model.learn_many(pd.DataFrame({"x": X[:, 0].astype(str)}), Y)
    assert [task.rows for task in model.model_.summary()] == [len(Y)]


def test_a_refused_cell_is_named_by_its_feature():
    model = Classifier(task_size=2)
    model.learn_many(pd.DataFrame({"age": [20, 60], "size": [1, 2]}), [0, 1])
    for call in (model.predict_one, lambda x: model.learn_one(x, 0)):
        with pytest.raises(InputError, match=r"'size'\] is 'XL'") as caught:
            call({"size": "XL"})
        assert caught.value.column == "size"


@pytest.mark.parametrize("features", ["linear", RandomFourierFeatures()])
def test_earlier_rows_have_0_in_a_number_that_comes_late(features):
    late, model = np.where(TASK[:, None] < [0, 0, 2], 0, X), Classifier(IMRC(features=features), 12)
    for row, y in zip(late, Y, strict=True):
        model.learn_one({name: value for name, value in enumerate(row) if value}, y)
    late = np.column_stack([late, np.zeros(len(Y))])  # the width has doubled
    expected = IMRC(features=features).fit(late, Y, task=TASK)
    assert_array_equal(model.model_.predict_proba(late), expected.predict_proba(late))


def test_a_category_stays_one_when_only_its_numerals_are_left_to_start_from():
    model = Classifier(AutoIMRC(max_tasks=2), task_size=12)
    for grades in ("AB", "12", "AB"):
        model.learn_many(pd.DataFrame({"grade": [grades[y] for y in Y[:12]]}), Y[:12])
    model.learn_one({"grade": "A", "note": "has the rows learned again"}, 0)
    model.flush()
    assert [model.predict_one({"grade": grade}) for grade in "AB"] == [0, 1]


def test_an_id_is_forgotten_in_any_spelling_or_named():
    model = Classifier(task_size=12)
    model.learn_many(pd.DataFrame(X), Y, row_id=range(len(Y)))
    with pytest.warns(UserWarning, match="'999'"):
        model.forget([1.0, "002", 999])
    assert model.model_.summary()[0].rows == 10


def test_many_rows_may_be_dicts():
    model = Classifier()
    model.learn_many(pd.DataFrame(X), pd.Series(Y))
    assert model.predict_proba_many(ROWS).equals(model.predict_proba_many(pd.DataFrame(X)))
    assert model.predict_many(ROWS[0]).tolist() == [model.predict_one(ROWS[0])]
