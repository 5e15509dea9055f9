"""Rows that come again, are corrected or are forgotten; and columns that come later."""

import pickle
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import inside
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from streams import answers, assert_same, blobs, customers, pickled

import imrc
from imrc import AutoIMRC, RandomFourierFeatures

TABLE, Y, TASK = customers()
IDS = np.array([f"customer-{i % 20}" for i in range(len(Y))])  # the same twenty in each task
pytestmark = pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")


def fitted(estimator, rows=slice(None), table=TABLE, y=Y, **settings):
    return estimator(**settings).fit(table[rows], y[rows], task=TASK[rows], row_id=IDS[rows])


def rows_of(model):
    return [task.rows for task in model.summary()]


def traces(model, tmp_path):
    model.save(tmp_path / "model")
    return (tmp_path / "model").read_bytes() + pickle.dumps(model)


@pytest.mark.parametrize("ids", [None, IDS])
def test_a_row_that_is_sent_again_changes_nothing(estimator, ids):
    model = estimator().fit(TABLE, Y, task=TASK, row_id=ids)
    again = pickled(model).partial_fit(TABLE, Y, task=TASK, row_id=ids)
    assert_same(again, model, TABLE)
    assert again.summary() == model.summary()


def test_again_takes_them_as_new():
    model = AutoIMRC().fit(TABLE, Y, task=TASK)
    assert rows_of(model.partial_fit(TABLE, Y, task=TASK, again=True)) == [40] * 5
    with pytest.raises(ValueError, match="one with an id counts once"):
        model.partial_fit(TABLE, Y, task=TASK, row_id=IDS, again=True)


@pytest.mark.parametrize("max_tasks", [None, 3])
@pytest.mark.parametrize("wrong_task", [2, 4])
def test_corrected_labels_give_the_model_that_had_them_right(estimator, wrong_task, max_tasks):
    wrong = wrong_task == TASK
    model = fitted(estimator, y=Y ^ wrong, max_tasks=max_tasks)
    model = pickled(model.partial_fit(TABLE[wrong], Y[wrong], task=wrong_task, row_id=IDS[wrong]))
    right = fitted(estimator, max_tasks=max_tasks)
    assert rows_of(model) == rows_of(right)
    assert (
        np.mean(model.predict(TABLE, task=wrong_task) == right.predict(TABLE, task=wrong_task))
        > 0.9
    )
    if max_tasks is None:
        assert_array_equal(answers(model, TABLE), answers(right, TABLE))
        assert model.error_bound(5) == right.error_bound(5)


def test_one_call_may_replace_repeat_and_add(estimator, tmp_path):
    slips = TABLE.assign(plan=TABLE["plan"].mask(TABLE.index == 30, "a slip"))
    model = fitted(estimator, np.arange(len(Y)) < 70, slips)
    model.partial_fit(TABLE, Y, task=TASK, row_id=IDS)
    assert b"a slip" not in traces(model, tmp_path)
    assert rows_of(imrc.load(tmp_path / "model")) == [20] * 5


def test_a_class_that_was_a_slip_goes_with_its_row(estimator):
    model = fitted(estimator, y=np.where(np.arange(len(Y)) == 50, 7, Y))
    assert_same(model.partial_fit(TABLE, Y, task=TASK, row_id=IDS), fitted(estimator), TABLE)


def test_rows_without_ids_gain_them(estimator):
    model = estimator().fit(TABLE, Y, task=TASK).partial_fit(TABLE, Y, task=TASK, row_id=IDS)
    assert rows_of(model.forget(row_id="customer-3")) == [19] * 5


def test_equal_rows_with_different_ids_all_count():
    twice = pd.concat([TABLE[:20]] * 2)
    assert rows_of(AutoIMRC().fit(twice, np.tile(Y[:20], 2), row_id=range(40))) == [40]


@pytest.mark.parametrize(
    "ids", [[7, 8], [7.0, 8.0], ["7", "8"], ["007", " 8"], pd.Categorical([7, 8])]
)
def test_an_id_is_the_same_in_any_type(ids):
    model = AutoIMRC().fit(TABLE[:20], Y[:20], row_id=np.arange(20))
    assert rows_of(model.forget(row_id=ids)) == [18]


# Berlin's clocks show 02:30 at each of these.
INSTANTS = (
    pd.Series(
        pd.to_datetime(
            ["2024-10-27 00:30:00.0", "2024-10-27 00:30:00.000000001", "2024-10-27 01:30:00.0"]
        )
    )
    .dt.tz_localize("UTC")
    .dt.tz_convert("Europe/Berlin")
)


@pytest.mark.parametrize(
    "held", [pd.Series, list, pl.from_pandas, pa.array, lambda times: times.astype(str)]
)
def test_a_time_as_an_id_is_its_instant_in_any_container(held):
    model = AutoIMRC().fit(TABLE[:20], Y[:20], task=0, row_id=np.arange(20))
    for row in range(3):
        one = slice(20 + row, 21 + row)
        model.partial_fit(TABLE[one], Y[one], task=0, row_id=held(INSTANTS[row : row + 1]))
    assert rows_of(model) == [23]
    assert rows_of(model.forget(row_id=INSTANTS.dt.tz_convert("Asia/Tokyo"))) == [20]


def test_the_hour_that_clocks_show_twice_is_two_ids_and_two_tasks():
    times = [datetime(2024, 10, 27, 2, fold=f, tzinfo=ZoneInfo("Europe/Berlin")) for f in (0, 1)]
    ids = [*times, "0001-01-01T00:00:00+01:00", *range(17)]
    assert rows_of(AutoIMRC().fit(TABLE[:20], Y[:20], row_id=ids).forget(row_id=times)) == [18]
    assert rows_of(AutoIMRC().fit(TABLE[:20], Y[:20], task=times * 10)) == [10, 10]


def test_a_saved_model_goes_on_reading_its_ids_by_the_local_clock(tmp_path):
    """Its rows are 0 to 19, and their ids so many hours after midnight in Berlin."""
    imrc.load(Path(__file__).parents[1] / "fixtures" / "zoned_ids_in_v6.imrc").save(tmp_path / "m")
    model = imrc.load(tmp_path / "m")
    for hour in (10, 3):
        model.forget(row_id=[pd.Timestamp(2024, 1, 1, hour, tz="Europe/Berlin")])
    assert {*range(20)} - {*inside.held(model).X[:, 0]} == {3, 10}


@pytest.mark.parametrize(
    ("ids", "match"),
    [
        (["a", "b", "a"], "'a' in row 0 and in row 2"),
        ([1, 2, "1"], "in row 0 and in row 2"),
        (["a", None, "b"], "missing .* row 1"),
        (["a", " ", "b"], "blank in row 1"),
        ([1.0, 2.0**60, 3.0], "lost digits .* row 1"),
        (["1", "2", "1.23457E+15"], "lost digits .* row 2"),
        (["1,000", "2", "1000"], "in row 0 and in row 2"),
        ([1, 2], "2 values for 3 rows"),
    ],
)
def test_bad_ids_are_refused(ids, match):
    model = fitted(AutoIMRC)
    with pytest.raises(ValueError, match=match):
        model.partial_fit(TABLE[:3], Y[:3], task=4, row_id=ids)
    assert rows_of(model) == [20] * 5


@pytest.mark.parametrize(
    ("what", "gone"),
    [
        ({"row_id": {"customer-3", "customer-4"}}, np.isin(IDS, ["customer-3", "customer-4"])),
        ({"task": 0}, TASK == 0),
        ({"task": [2, 4]}, np.isin(TASK, [2, 4])),
        ({"row_id": "customer-3", "task": 1}, np.arange(100) == 23),
        ({"row_id": ["customer-3", "customer-0"], "task": [1, 4]}, np.isin(range(100), [23, 80])),
    ],
)
def test_forgetting_gives_the_model_that_never_had_the_rows(estimator, what, gone, tmp_path):
    table = TABLE.assign(town=TABLE["town"].mask(gone, "Secretville"))
    table["spend"] = table["spend"].mask(gone, 1234.5678)
    y = np.where(gone, 99, Y)
    model = fitted(estimator, table=table, y=y)
    marks = b"Secretville", np.float64(1234.5678).tobytes()
    assert all(mark in traces(model, tmp_path) for mark in marks)
    assert b"customer-" not in traces(model, tmp_path)

    assert model.forget(**what) is model
    assert not any(mark in traces(model, tmp_path) for mark in marks)
    fitted(estimator, ~gone, table, y).save(tmp_path / "never")
    assert (tmp_path / "model").read_bytes() == (tmp_path / "never").read_bytes()


@pytest.mark.parametrize("form", ["sparse", "transformer", "named tasks", "max_tasks"])
def test_any_model_can_forget(form, tmp_path):
    X, y, task = blobs()
    X = sparse.csr_array(np.pad(X, ((0, 0), (0, 3000)))) if form == "sparse" else X
    task = np.char.add("wave ", task.astype(str)) if form == "named tasks" else task
    features = RandomFourierFeatures(n_components=20) if form == "transformer" else "auto"
    model = AutoIMRC(features=features, max_tasks=4 if form == "max_tasks" else None)
    model.fit(X, 1 - y, task=task, row_id=range(60))
    model.partial_fit(X[12:], y[12:], task=task[12:], row_id=range(12, 60))
    model.forget(task=task[30]).forget(row_id=59).save(tmp_path / "model")
    model = imrc.load(tmp_path / "model")
    assert rows_of(model)[-3:] == [12, 12, 11]
    assert model.score(X, y) > 0.9


def test_what_cannot_be_forgotten_is_reported():
    model = fitted(AutoIMRC)
    with pytest.warns(UserWarning, match="1 of the 2 ids: 'nobody'"):
        model.forget(row_id=["customer-0", "nobody"])
    for what, match in [
        ({}, "say what to forget"),
        ({"task": 1.5}, "holds no task 1.5"),
        ({"task": range(5)}, "all the rows"),
    ]:
        with pytest.raises(ValueError, match=match):
            model.forget(**what)
    assert rows_of(model) == [19] * 5
    with pytest.raises(ValueError, match="no row with an id"):
        AutoIMRC().fit(TABLE, Y).forget(row_id=1)


def test_max_tasks_keeps_no_level_of_a_forgotten_task(estimator, tmp_path):
    table = TABLE.assign(note=[f"note {t}-{i}" for i, t in enumerate(TASK)])
    model = fitted(estimator, table=table, max_tasks=2)
    held = traces(model, tmp_path)
    assert [f"note {t}-".encode() in held for t in range(5)] == [False] * 3 + [True] * 2
    assert inside.held(model).X[:, -1].max() < 60  # codes are used again
    assert_same(imrc.load(tmp_path / "model"), model, table)


def test_the_same_segments_each_month_are_all_learned():
    """A table of counts, whose rule flips after a year."""
    month, segment, y = np.indices((24, 2, 2)).reshape(3, -1)
    counts = np.where((y == segment) == (month < 12), 900, 100)
    model = AutoIMRC().fit(segment[:, None], y, task=month, sample_weight=counts)
    assert rows_of(model) == [4] * 24
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.9, rel=0, abs=0.08)


@pytest.mark.parametrize("values", [Y + 0.5, np.array(["no", "yes"])[Y]])
def test_a_column_may_be_added(estimator, values):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    wider, old = noise.assign(score=values), TASK < 3
    model = estimator().fit(noise[old], Y[old], task=TASK[old])
    with pytest.raises(ValueError, match=r"lacks columns .* 'scor'"):
        model.partial_fit(wider[~old], Y[~old], task=TASK[~old], add_columns=["scor"])
    assert model.n_features_in_ == 2
    for task in (3, 4):  # naming it again does no harm
        model.partial_fit(wider[task == TASK], Y[task == TASK], add_columns=["score"])
    assert model.feature_names_in_.tolist() == ["a", "b", "score"]
    from_the_start = estimator().fit(wider.assign(score=wider["score"].mask(old)), Y, task=TASK)
    assert_allclose(answers(model, wider), answers(from_the_start, wider), rtol=0, atol=1e-9)
    assert model.score(wider, Y) > 0.9


def test_an_array_gains_its_next_positions():
    X, y, task = blobs()
    model = AutoIMRC().fit(X[:, :2], y, task=task)
    with pytest.raises(ValueError, match=r"next positions, \[2\]"):
        model.partial_fit(X, y, add_columns=["third"])
    assert model.partial_fit(X, y, add_columns=[2]).n_features_in_ == 3


def test_new_rows_is_the_difference_of_multisets():
    model = AutoIMRC().fit([["a"], ["a"], ["b"]], [0, 0, 1], task=1)
    rows, y = [["a"], ["b"], ["a"], ["a"], ["b"], ["a"]], [0, 0, 0, 0, 1, 0]
    new = imrc.new_rows(model, rows, y, task=[1, 1, 1, 1, 1, 2])
    assert new.tolist() == [False, True, False, True, False, True]


@pytest.mark.parametrize("slip", [-7, 7])
def test_a_slip_may_be_corrected_beside_a_new_task(estimator, slip):
    model = fitted(estimator, TASK < 4, y=np.where(np.arange(len(Y)) == 50, slip, Y))
    assert_same(model.partial_fit(TABLE, Y, task=TASK, row_id=IDS), fitted(estimator), TABLE)


@pytest.mark.parametrize("ids", [None, IDS])
def test_rows_that_come_again_with_a_new_column_gain_it(ids):
    model = AutoIMRC().fit(TABLE, Y, task=TASK)
    model.partial_fit(TABLE.assign(score=Y), Y, task=TASK, row_id=ids, add_columns="score")
    assert rows_of(model) == [20] * 5
    assert_array_equal(inside.held(model).X[:, -1], inside.held(model).y)


def test_rows_that_meet_by_chance_gain_ids_only_as_whole_tasks():
    model = AutoIMRC().fit(TABLE[["member"]], Y, task=TASK)
    with pytest.raises(ValueError, match="replace=True"):
        model.partial_fit(TABLE, Y, task=TASK, row_id=IDS)
    model.partial_fit(TABLE, Y, task=TASK, row_id=IDS, replace=True)
    assert rows_of(model.forget(row_id=iter(IDS[:2]))) == [18] * 5


@pytest.mark.parametrize("max_tasks", [None, 3])
def test_replace_takes_a_task_as_whole(estimator, max_tasks):
    model = estimator(max_tasks=max_tasks).fit(TABLE, Y, task=TASK)
    model.partial_fit(TABLE[40:45], Y[40:45], task=2, replace=True)
    assert rows_of(pickled(model))[-3:] == [5, 20, 20]
    assert rows_of(model.forget(task=2).partial_fit(TABLE[40:48], Y[40:48], task=2))[-3] == 8


@pytest.mark.parametrize(("rows", "corrected"), [(1, 0), (3, 0), (60, 0), (60, 20)])
def test_without_ids_only_the_rows_that_changed_are_added(rows, corrected):
    X, y, _ = blobs(tasks=1, n=rows)
    model = AutoIMRC().fit(X, y).partial_fit(X, y ^ (np.arange(rows) < corrected), task=0)
    assert rows_of(model) == [rows + corrected]


def test_forgetting_leaves_other_tasks_as_they_were_decided():
    model = AutoIMRC().fit(TABLE, Y, task=TASK).partial_fit(TABLE, Y, task=TASK, again=True)
    assert rows_of(model.forget(task=4)) == [40] * 4


def test_a_class_that_has_a_weight_outlives_its_rows():
    y = np.where(IDS == "customer-0", 2, Y)
    model = fitted(AutoIMRC, y=y, class_weight={2: 5}).forget(row_id="customer-0")
    assert model.partial_fit(TABLE[:20], Y[:20]).classes_.tolist() == [0, 1, 2]


def test_no_change_to_a_row_with_an_id_is_passed_over():
    model = AutoIMRC().fit([[4006381333931], [1]], [0, 1], row_id=["a", "b"])
    model.partial_fit([[4006381333932]], [0], task=0, row_id=["a"])
    assert inside.held(model).X.max() == 4006381333932
    with pytest.raises(ValueError, match="is 0 in row 0, whose id 'b' the model holds"):
        model.partial_fit([[1]], [1], task=0, row_id=["b"], sample_weight=[0])


def test_a_date_is_one_id_in_any_container():
    days = pd.date_range("2024-01-01", periods=20)
    model = AutoIMRC().fit(TABLE[:20], Y[:20], row_id=days)
    assert rows_of(model.forget(row_id=days[0]).forget(row_id=["2024-01-02"])) == [18]
