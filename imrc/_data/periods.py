"""Calendar periods, and how many usual steps lie between two times."""

from typing import NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats

# For each period, the unit that holds its start, and how many of that unit it lasts.
_PERIODS = {
    "day": ("datetime64[D]", 1),
    "week": ("datetime64[D]", 7),
    "month": ("datetime64[M]", 1),
    "quarter": ("datetime64[M]", 3),
    "year": ("datetime64[Y]", 1),
}
EVERY = tuple(_PERIODS)

DAYS_A_YEAR = 365.2425
_DAYS_A_MONTH = DAYS_A_YEAR / 12
_MONTH_SLACK = 4 / _DAYS_A_MONTH  # months have 28 to 31 days, and a weekend may move a date
_DAY_SLACK = 1.01 / 24  # the clocks change by an hour
_MONTHLY_SHARE = 0.75  # of the gaps; of random ones, about a quarter lie near whole months


def period_starts(dates: Array, every: str) -> Array:
    """The start of each date's day, week (a Monday), month, quarter or year."""
    unit, length = _PERIODS[every]
    starts = dates.astype(unit)
    if length == 1:
        return starts
    since_a_start = 3 if every == "week" else 0  # day 0, 1 January 1970, was a Thursday
    return starts - (starts.view(np.int64) + since_a_start) % length


def next_starts(starts: Array, every: str) -> Array:
    """The start of the period that follows each of these."""
    return starts + _PERIODS[every][1]


def shares_of_period(dates: Array, every: str) -> Floats:
    """How far into its period each date lies, from 0 to 1; NaN for no date."""
    starts = period_starts(dates, every)
    first, stop = (day.astype(dates.dtype) for day in (starts, next_starts(starts, every)))
    return (dates - first) / (stop - first)


class Pace(NamedTuple):
    """How the keys of tasks follow each other.

    Attributes:
        usual: The median gap, in grains; infinite if there is no gap yet.
        grain: The keys in a month, if tasks come by the month; else in a day, or 1 without dates.
        slack: A distance this near to a whole number of grains counts as that number.
    """

    usual: float
    grain: float = 1.0
    slack: float = 0.0

    @classmethod
    def of(cls, keys: Array, keys_a_day: float | None) -> Self:
        """The pace of sorted keys. `keys_a_day` is None unless they count days or less."""
        gaps = np.sort(keys[1:] - keys[:-1])
        if not len(gaps):
            return cls(np.inf)
        pace = cls(1.0)
        if keys_a_day is not None:
            monthly = _is_monthly(gaps / keys_a_day)
            days, slack = (_DAYS_A_MONTH, _MONTH_SLACK) if monthly else (1, _DAY_SLACK)
            pace = cls(1.0, days * keys_a_day, slack)
        middle = pace.steps(gaps[[len(gaps) // 2, (len(gaps) - 1) // 2]])
        return pace._replace(usual=float(middle[0] + middle[1]) / 2)

    def steps(self, distances: Array) -> Floats:
        """Differences of keys, in usual gaps. With no gap to go by, any distance is one step."""
        if self.usual == np.inf:
            return np.sign(distances).astype(np.float64)
        grains = distances / self.grain
        if self.slack:
            whole = np.rint(grains)
            grains = np.where((np.abs(grains - whole) <= self.slack) & (whole != 0), whole, grains)
        return grains / self.usual


def _is_monthly(days: Floats) -> bool:
    """Whether sorted gaps are mostly whole months, and not just multiples of four weeks."""
    if days[len(days) // 2] < (1 - _MONTH_SLACK) * _DAYS_A_MONTH:
        return False
    months = days / _DAYS_A_MONTH
    whole = np.abs(months - np.maximum(np.rint(months), 1)) <= _MONTH_SLACK
    four_weekly = len(days) > 1 and not np.any(np.rint(days) % 28)
    return bool(whole.mean() >= _MONTHLY_SHARE) and not four_weekly
