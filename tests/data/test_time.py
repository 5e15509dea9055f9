"""One notion of time: local calendar periods, calendar steps, one order, and warnings."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from streams import blobs

import imrc
from imrc import IMRC, TimeWarning
from imrc._data.time import natural_order
from imrc._model import inside

pytestmark = pytest.mark.filterwarnings("error::imrc.TimeWarning")


def fitted(labels, **settings):
    """A model with two rows for each label."""
    X, y, task = blobs(tasks=len(labels), n=2)
    labels = labels.take(task) if hasattr(labels, "take") else np.array(labels)[task]
    return IMRC(max_iter=5, **settings).fit(X, y, task=labels)


def learn(model, task):
    return model.partial_fit(*blobs(tasks=1, n=2)[:2], task=task)


def times(model):
    return model._state.history.times


@pytest.mark.parametrize(
    ("every", "names", "following"),
    [
        ("day", ["2023-12-31", "2024-01-01", "2024-03-31"], "2024-04-01"),
        ("week", ["2023-12-25", "2024-01-01", "2024-03-25"], "2024-04-01"),
        ("month", ["2023-12", "2024-01", "2024-03"], "2024-04"),
        ("quarter", ["2023-Q4", "2024-Q1"], "2024-Q2"),
        ("year", ["2023", "2024"], "2025"),
    ],
)
def test_every_groups_dates(every, names, following, tmp_path):
    fitted(["2023-12-31T23:59", "2024-01-01T00:00", "2024-03-31T12:00"], every=every).save(
        tmp_path / "model"
    )
    model = imrc.load(tmp_path / "model")
    assert inside.task_names(model) == names
    assert inside.place(model, "2024-03-31T23:00") == (len(names) - 1, 0)
    assert inside.task_names(learn(model, None))[-1] == following


@pytest.mark.parametrize(
    ("task", "every", "match"),
    [([1, 2], "month", "groups dates"), (None, "day", "task="), ("2024-01-01", "M", "every must")],
)
def test_every_needs_dates(task, every, match):
    with pytest.raises(ValueError, match=match):
        learn(IMRC(every=every), task)


def test_every_stays_fixed_until_the_next_fit():
    with pytest.raises(ValueError, match="every has changed from 'month'"):
        learn(fitted(["2024-01-05"], every="month").set_params(every="week"), "2024-02-01")


MONTHS = ["2024-01", "2024-02", "2024-03"]
TOKYO = pd.Series(
    pd.to_datetime(["2024-02-01 08:00", "2024-01-31 23:00"]).tz_localize("Asia/Tokyo")
)


@pytest.mark.parametrize(
    "model",
    [
        fitted(MONTHS),
        fitted(pd.to_datetime(MONTHS)),
        fitted(pd.to_datetime(MONTHS).tz_localize("America/New_York")),
        fitted(pd.PeriodIndex(MONTHS, freq="M")),
        fitted([f"{month}-20" for month in MONTHS], every="month"),
    ],
)
@pytest.mark.parametrize(
    "form",
    [pd.Series, list, pl.from_pandas, pa.array, lambda times: [t.isoformat() for t in times]],
)
def test_a_time_falls_in_the_period_of_its_local_date(model, form):
    assert inside.places_by_row(model, form(TOKYO))[0].tolist() == [1, 0]


@pytest.mark.parametrize("held", [MONTHS, pd.PeriodIndex(MONTHS, freq="M")])
def test_a_period_of_another_length_is_not_taken_for_its_first_day(held):
    with pytest.raises(ValueError, match="one kind"):
        learn(fitted(held), pd.Period("2024Q2"))


def test_instants_keep_their_order_when_the_clocks_go_back():
    hours = pd.date_range("2024-10-27 00:00", periods=5, freq="h", tz="Europe/Madrid")
    assert_array_equal(times(fitted(hours)), np.arange(5))


@pytest.mark.parametrize("frequency", ["MS", "ME", "BME", "QS", "YE", "W", "28D", "D"])
@pytest.mark.parametrize("start", ["2023-01-20", "2023-03-20 09:00"])
def test_one_calendar_step_is_one_step(frequency, start):
    dates = pd.date_range(start, periods=40, freq=frequency, tz="Europe/Madrid")
    model = fitted(dates[:3])
    for count in range(3, 15):
        ahead = [1, 2, 25]
        assert inside.places_by_row(model, dates[count - 1 + np.array(ahead)])[1].tolist() == ahead
        learn(model, dates[count])
    assert_array_equal(times(model), np.arange(15))


def test_times_are_not_moved_by_later_or_forgotten_tasks():
    labels = [0, 2, 4, 8, 9, 10, 11, 12]
    whole = times(fitted(labels))
    assert_array_equal(whole[:5], [0, 1, 2, 4, 4.5])
    assert_array_equal(times(fitted(labels[:5])), whole[:5])
    assert_array_equal(times(learn(fitted(labels[:2] + labels[3:]), 4)), whole)
    assert_array_equal(times(fitted(labels[:5], max_tasks=4)), whole[1:5])
    between = fitted(labels[:4])._state.history.time_of(np.array([-2, 3, 14]))
    assert_allclose(between, [-1, 1.5, 7], rtol=1e-12, atol=0)


@pytest.mark.parametrize(
    ("labels", "following"),
    [([202411, 202412, 202501], 202502), ([20241230, 20241231, 20250101], 20250102)],
)
def test_dates_written_as_numbers_follow_the_calendar(labels, following, tmp_path):
    fitted(labels).save(tmp_path / "model")
    model = imrc.load(tmp_path / "model")
    assert_array_equal(times(model), [0, 1, 2])
    assert inside.place(model, following).steps == 1
    assert learn(model, None).tasks_.tolist() == [*labels, following]


def test_numbers_that_only_began_like_months_go_on():
    model = learn(fitted([202411, 202412]), 202413)
    assert model.tasks_.tolist() == [202411, 202412, 202413]
    assert_array_equal(times(model), [0, 1, 2])


@pytest.mark.parametrize(
    ("usual", "far"),
    [
        (np.arange("2021-01", "2022-01", dtype="M8[M]"), np.datetime64("2201-12")),
        (np.arange(2015, 2022), 2201),
        (np.arange(12), 9999),
        (np.arange("2000-01", "2022-01", dtype="M8[M]"), np.datetime64("2031-12")),
    ],
)
def test_a_time_far_after_the_rest_is_refused_unless_allowed(usual, far):
    with pytest.raises(ValueError, match=f"task {far} in row {2 * len(usual)} lies far"):
        fitted(np.append(usual, far))
    model = fitted(usual)
    with pytest.raises(ValueError, match=f"task {far} in row 1 lies far.*allow_far_tasks"):
        learn(model, [usual[-1], far])
    assert len(model.tasks_) == len(usual)
    assert learn(model.set_params(allow_far_tasks=True), far).tasks_[-1] == far


def test_a_time_far_before_the_rest_is_warned_of():
    days = np.append(np.arange("2021-01-01", "2021-01-09", dtype="M8[D]"), np.datetime64("1970"))
    with pytest.warns(TimeWarning, match="task 1970-01-01 in row 16 lies far") as caught:
        fitted(days)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "labels",
    [
        [1990, 1991, 1992, 2000, 2010],
        [*range(60), *range(100, 110)],
        ["2024-01-05T09:00", "2024-01-05T09:01", "2024-01-05T09:02", "2024-01-08T09:00"],
        [202410, 202411, 202412, 202413],
    ],
)
def test_ordinary_pauses_are_not(labels):
    assert len(fitted(labels).tasks_) == len(labels)


def test_a_label_deep_in_a_gap_knows_how_far_it_is():
    state = fitted([*range(12), 9999], allow_far_tasks=True)._state
    assert [state.steps_past(task) for task in (11, 11.5, 20, 9999)] == [0, 0, 9, 0]


IN_ORDER = [
    ["1999/00", "2009/10", "2016/17"],
    ["2011-12", "2012-13", "2013-14"],
    ["2019H2", "2020H1", "2020H2"],
    ["2020M9", "2020M10", "2021M01"],
    ["Q4 2019", "Q1 2020", "Q2 2020"],
    ["Dec 2019", "January 2020", "Feb 2020"],
    ["11-2019", "01-2020", "10-2020"],
    ["wave 2", "Wave 3", "wave 10"],
    ["1st round", "2nd round", "11th round"],
    ["FY23 Q4", "FY24 Q1", "FY24 Q2"],
    ["<5", "5-17", "18 to 24", "25–100", "100+"],
]


@pytest.mark.parametrize("labels", IN_ORDER, ids=lambda labels: labels[0])
def test_numbered_text_has_its_natural_order(labels):
    assert fitted(labels[::-1]).tasks_.tolist() == labels


@pytest.mark.parametrize(
    "labels",
    [
        ["spring", "summer"],
        ["wave 1", "round 2"],
        ["wave 3", "wave 03"],
        ["03/04/2020", "04/03/2020"],
        ["03/04", "04/03"],
        ["day -1", "day 2"],
        ["dose 0.25", "dose 0.5"],
        ["7", "10"],
    ],
)
def test_other_text_has_none(labels):
    assert natural_order(labels) is None
    with pytest.raises(ValueError, match="no known order"):
        fitted(labels)


def test_numbered_text_may_come_later_or_be_asked_for(tmp_path):
    fitted(["wave 2", "wave 9"]).save(tmp_path / "model")
    model = learn(learn(imrc.load(tmp_path / "model"), "wave 10"), "wave 3")
    assert model.tasks_.tolist() == ["wave 2", "wave 3", "wave 9", "wave 10"]
    assert [inside.place(model, f"wave {n}") for n in (3, 4, 11)] == [(1, 0), (1, 0), (3, 1)]
    assert inside.precedes_first(model, ["wave 1", "wave 2"]).tolist() == [True, False]
    with pytest.raises(ValueError, match="wave 1 lies before the first task"):
        inside.place(model, "wave 1")
    with pytest.raises(ValueError, match=r"'round 4' in row 0.* beside 'wave 2'"):
        learn(model, "round 4")
