"""Group times into the periods that become the model's tasks."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._data.time import EVERY, period_starts
from .messages import UserError
from .values.times import kind_of

MOST_PERIODS = 20_000

_AIM_PERIODS = 150  # the automatic choice aims at no more than this many,
_LEAST_ROWS = 20  # with this many rows in a typical one,
_LEAST_PERIODS = 4  # and enough of them to show a change
_NAMED_YEAR = r"(?i)(FY|CY|AY)? ?\d+([-/–]\d+)?"


@dataclass
class Periods:
    """The rule from times to task labels. It is saved with the model.

    Attributes:
        unit: One of EVERY, "rows", "name" for times such as FY2004, or "value" for any other.
        size: The rows in a period, or the width of a period of values; 0 gives each value its own.
        dated: Whether times are dates.
        starts: For "rows", the time at which each period begins (dates in microseconds).
        end: For "rows", the latest time so far.
        filled: For "rows", how many rows the last period has.
    """

    unit: str
    size: float = 0
    dated: bool = False
    starts: list[float] = field(default_factory=list)
    end: float | None = None
    filled: int = 0

    @property
    def every(self) -> str | None:
        """What to tell the estimator, so that it takes raw dates as tasks."""
        return self.unit if self.dated and self.unit in EVERY else None

    @property
    def kind(self) -> str:
        """What the times are: "date", "number" or "name"."""
        return "date" if self.dated else "name" if self.unit == "name" else "number"

    def tasks(self, times: np.ndarray) -> np.ndarray:
        """The task that each time falls in."""
        if self.unit == "rows":
            return self._row_periods(_as_floats(times))
        if self.kind == "number":
            # Rounded first, or 0.3 / 0.1 would fall just short of its own period.
            values = np.floor(np.round(times / self.size, 9)) * self.size if self.size else times
            whole = not np.any(values % 1) and np.abs(values).max(initial=0) < 2**53
            return values.astype(np.int64) if whole and self.size >= 1 else values
        return period_starts(times, self.unit) if self.every else times

    def extend(self, times: np.ndarray) -> np.ndarray:
        """The tasks of rows that are to be learned. Periods of rows fill up and multiply."""
        if self.unit != "rows":
            return self.tasks(times)
        values, size = _as_floats(times), int(self.size)
        late = values < (-math.inf if self.end is None else self.end)
        tasks = np.empty(len(values), np.int64)
        if late.any():
            tasks[late] = np.maximum(self._row_periods(values[late]), 1)
        new = np.flatnonzero(~late)[np.argsort(values[~late], kind="stable")]
        places = max(len(self.starts) - 1, 0) * size + self.filled + np.arange(len(new))
        tasks[new] = places // size + 1
        if len(new):
            self.starts += values[new[places % size == 0]].tolist()
            self.end, self.filled = float(values[new[-1]]), int(places[-1] % size + 1)
        return tasks

    def holding(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For "rows", the first and the last period that may hold a learned row at each time."""
        values = _as_floats(times)
        first, last = (np.searchsorted(self.starts, values, side) for side in ("left", "right"))
        return first, np.where(values <= self.end, np.maximum(last, 1), 0)

    def _row_periods(self, values: np.ndarray) -> np.ndarray:
        """Periods are numbered from 1, and go on past the end at the pace that they had."""
        assert self.end is not None
        pace = (self.end - self.starts[0]) / len(self.starts) or math.inf
        ahead = np.clip(np.ceil((values - self.end) / pace), 0, 1e9).astype(np.int64)
        return np.searchsorted(self.starts, values, side="right") + ahead

    def name(self, task: Any) -> str:
        if not self.dated or self.unit == "rows":
            return f"{task:.15g}" if isinstance(task, float) else str(task)
        if self.unit == "quarter":
            year, month = divmod(int(np.datetime64(task, "M").astype(np.int64)), 12)
            return f"{1970 + year}-Q{month // 3 + 1}"
        unit = {"day": "D", "week": "D", "month": "M", "year": "Y"}.get(self.unit)
        return str(np.datetime64(task).astype(f"M8[{unit}]") if unit else task)

    def __str__(self) -> str:
        """What one period is, to follow "every"."""
        if self.unit == "rows":
            return f"{int(self.size):,} rows"
        if self.unit == "value":
            return f"{self.size:g} units of time" if self.size not in (0, 1) else "time value"
        return "time value" if self.unit == "name" else self.unit


def make_periods(every: str, times: np.ndarray, where: str) -> Periods:
    """The periods that --every asks for. `where` names the time column."""
    dated = kind_of(times) == "date"
    if kind_of(times) == "name":
        if every == "year" and all(re.fullmatch(_NAMED_YEAR, name) for name in np.unique(times)):
            return Periods("name")
        raise UserError(f"{where} names its periods, such as '{times[0]}'; leave --every out")
    if every.isdecimal():
        return Periods("rows", int(every), dated)
    if dated:
        return Periods(every, dated=True)
    if every == "year" and _like_years(times):
        return Periods("year", 1)
    raise UserError(
        f"{where} holds {'years' if _like_years(times) else 'plain numbers'}, which cannot be "
        f"grouped by {every}; give --every a number of rows, leave it out, or see --date-format"
    )


def choose_periods(times: np.ndarray) -> Periods:
    """The shortest period that gives neither too many tasks nor too few rows in each."""
    if kind_of(times) == "name":
        return Periods("name")
    dated = kind_of(times) == "date"
    distinct = len(np.unique(times))
    repeated = len(times) >= 5 * distinct  # then each time is a period in the user's mind
    if dated:
        candidates = [Periods(unit, dated=True) for unit in EVERY]
    else:
        candidates = _periods_of_numbers(times, each_value=repeated and distinct <= _AIM_PERIODS)

    # For each candidate, from the shortest to the longest: the rows in each of its periods.
    sizes = [np.unique(periods.tasks(times), return_counts=True)[1] for periods in candidates]
    few = [i for i, rows in enumerate(sizes) if len(rows) <= _AIM_PERIODS]
    enough = [i for i in few if len(sizes[i]) >= _LEAST_PERIODS]
    if full := [i for i in enough if np.median(sizes[i]) >= _LEAST_ROWS]:
        best = full[0]
    elif enough:
        best = enough[-1] if dated or not repeated else enough[0]
    elif few and distinct == len(sizes[few[0]]):
        best = few[0]  # as many periods as there are distinct times
    elif not few and dated:
        best = len(candidates) - 1
    else:
        return row_periods(len(times), dated)
    if dated and len(sizes[best]) > 1:
        # One date a month is monthly data, although days would group it just as well.
        best = max(i for i, rows in enumerate(sizes) if len(rows) == len(sizes[best]))
    return candidates[best]


def _periods_of_numbers(times: np.ndarray, *, each_value: bool) -> list[Periods]:
    """Candidates, from short to long: each value, and then round widths such as 2, 5 and 10."""
    whole = not np.any(times % 1)
    candidates = [Periods("year", 1)] if _like_years(times) else []
    if whole or each_value:  # or else later fractions would each open a period of their own
        candidates.append(Periods("value", int(whole)))
    if not each_value:
        shortest = max(float(np.ptp(times)) or 1.0, 1e-300) / _AIM_PERIODS
        power = 10.0 ** math.floor(math.log10(shortest))
        widths = [power * step for step in (1, 2, 5, 10, 20, 50, 100)]
        candidates += [Periods("value", width) for width in widths if width > 1 or not whole]
    return candidates


def row_periods(count: int, dated: bool) -> Periods:
    """About fifty periods of a round number of rows."""
    rows = max(count // 50, min(_LEAST_ROWS, math.ceil(count / _LEAST_PERIODS)))
    return Periods("rows", int(float(f"{rows:.1g}")), dated)


def _like_years(times: np.ndarray) -> bool:
    return bool(times.min() >= 1500 and times.max() < 2200)


def _as_floats(times: np.ndarray) -> np.ndarray:
    return (times.astype(np.int64) if times.dtype.kind == "M" else times).astype(float)
