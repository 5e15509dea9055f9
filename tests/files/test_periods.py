import numpy as np
import pytest

from imrc import InputError
from imrc._files.periods import Periods, first_periods


def days(count, rows_a_day):
    return (np.datetime64("2020-01-01") + np.repeat(np.arange(count), rows_a_day)).astype("M8[us]")


@pytest.mark.parametrize(
    ("every", "names"),
    [
        ("day", ["2023-12-31", "2024-01-01", "2024-05-19"]),
        ("week", ["2023-12-25", "2024-01-01", "2024-05-13"]),
        ("month", ["2023-12", "2024-01", "2024-05"]),
        ("quarter", ["2023-Q4", "2024-Q1", "2024-Q2"]),
        ("year", ["2023", "2024", "2024"]),
        ("2", ["1", "1", "2"]),
    ],
)
def test_every(every, names):
    times = np.array(["2023-12-31T23:59", "2024-01-01", "2024-05-19"], "M8[us]")
    periods = first_periods(times, every)
    assert [periods.name(task) for task in periods.extend(times)] == names


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (days(30, 50), "day"),
        (days(365, 50), "week"),
        (days(1000, 1), "month"),
        (days(10_000, 1), "quarter"),
        (np.repeat(np.arange("2020-01", "2022-01", dtype="M8[M]"), 30).astype("M8[us]"), "month"),
        (np.repeat(np.arange(1990.0, 2020), 5), "year"),
        (np.repeat(np.arange(8.0), 40), "time value"),
        (np.arange(5000.0), "50 units of time"),
        (days(1, 1000) + np.arange(1000).astype("m8[s]"), "20 rows"),
    ],
)
def test_the_period_chosen(times, expected):
    assert str(first_periods(times, None)) == expected


def test_years_cannot_be_cut_into_months():
    with pytest.raises(InputError, match="are years, which cannot be grouped by every='month'"):
        first_periods(np.array([2020.0, 2021.0]), "month")


def test_periods_of_rows_fill_up_and_take_late_rows():
    periods = Periods("rows", 3)
    assert periods.extend(np.array([40.0, 10, 30, 20])).tolist() == [2, 1, 1, 1]
    assert periods.extend(np.array([15.0, 50, 60, 70])).tolist() == [1, 2, 2, 3]
    assert periods.tasks(np.array([5.0, 10, 45, 70, 110])).tolist() == [0, 1, 2, 3, 5]
