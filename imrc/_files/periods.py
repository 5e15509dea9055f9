"""The periods that a file's times fall in, as they were asked for or as the times suggest."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._arrays import Array, Floats, Indices
from .._data.time import EVERY, period_starts
from .._errors import InputError, Option

_AIM_PERIODS = 150  # the automatic choice aims at no more than a chart can show,
_LEAST_ROWS = 20  # with enough rows in a typical one to learn from,
_LEAST_PERIODS = 4  # and enough of them to show a change


@dataclass
class Periods:
    """The rule from times to task labels. It is saved with the model.

    Attributes:
        unit: One of EVERY, "rows", "name" for times such as FY2004, or "value" for any other.
        size: The rows in a period, or the width of a period of values; 0 gives each value its own.
        starts: For "rows", the time at which each period begins (dates in microseconds).
        end, filled: For "rows", the latest time so far, and how many rows the last period has.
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
        return "date" if self.dated else "name" if self.unit == "name" else "number"

    def tasks(self, times: Array) -> Array:
        """The task that each time falls in."""
        if self.unit == "rows":  # numbered from 1, they go on past the end at the pace they had
            assert self.end is not None
            pace = (self.end - self.starts[0]) / len(self.starts) or math.inf
            ahead = np.clip(np.ceil((times.astype(float) - self.end) / pace), 0, 1e9)
            return np.searchsorted(self.starts, times.astype(float), "right") + ahead.astype(int)
        if self.kind == "number":
            # Rounded first, or 0.3 / 0.1 would fall just short of its own period.
            values = np.floor(np.round(times / self.size, 9)) * self.size if self.size else times
            whole = not np.any(values % 1) and np.abs(values).max(initial=0) < 2**53
            return values.astype(np.int64) if whole and self.size >= 1 else values
        return period_starts(times, self.unit) if self.every else times

    def extend(self, times: Array) -> Array:
        """The tasks of rows that are to be learned. Periods of rows fill up and multiply."""
        if self.unit != "rows":
            return self.tasks(times)
        values, size, tasks = times.astype(float), int(self.size), np.empty(len(times), np.int64)
        if (late := values < (-math.inf if self.end is None else self.end)).any():
            tasks[late] = np.maximum(self.tasks(values[late]), 1)
        if len(new := np.flatnonzero(~late)[np.argsort(values[~late], kind="stable")]):
            places = max(len(self.starts) - 1, 0) * size + self.filled + np.arange(len(new))
            tasks[new] = places // size + 1
            self.starts += values[new[places % size == 0]].tolist()
            self.end, self.filled = float(values[new[-1]]), int(places[-1] % size + 1)
        return tasks

    def holding(self, times: Array) -> tuple[Indices, Indices]:
        """For "rows", the first and the last period that may hold a learned row at each time."""
        values = times.astype(float)
        first, last = (np.searchsorted(self.starts, values, side) for side in ("left", "right"))
        return first, np.where(values <= self.end, np.maximum(last, 1), 0)

    def name(self, task: Any) -> str:
        if isinstance(task, float):
            return f"{task:.15g}"
        if not self.every:
            return re.sub(r"T00[:.0]*$", "", str(task)) if self.dated else str(task)  # no midnight
        if self.unit == "quarter":
            year, month = divmod(int(np.datetime64(task, "M").astype(np.int64)), 12)
            return f"{1970 + year}-Q{month // 3 + 1}"
        unit = {"month": "M", "year": "Y"}.get(self.unit, "D")
        return str(np.datetime64(task).astype(f"M8[{unit}]"))

    def __str__(self) -> str:
        """What one period is, to follow "every"."""
        if self.unit == "rows":
            return f"{int(self.size):,} rows"
        if self.unit in ("value", "name"):
            return f"{self.size:g} units of time" if self.size not in (0, 1) else "time value"
        return self.unit


def first_periods(times: Array, every: str | None, timed: bool = True) -> Periods:
    """Those of a model's first file. Unless it is `timed`, the times are the rows' positions."""
    if not every:
        return _choose_periods(times) if timed else _row_periods(len(times), dated=False)
    if not timed and not every.isdecimal():
        raise InputError(Option("every", every), " needs dates; name them with ", Option("time"))
    return _make_periods(every.lower(), times)


def _make_periods(every: str, times: Array) -> Periods:
    """The periods that were asked for: one of EVERY, or a number of rows."""
    dated, named = times.dtype.kind == "M", times.dtype.kind == "U"
    if named and every == "year":
        if all(re.fullmatch(r"(?i)(FY|CY|AY)? ?\d+([-/–]\d+)?", name) for name in set(times)):
            return Periods("name")
    elif not named and every.isdecimal():
        return Periods("rows", int(every), dated)
    elif dated or (every == "year" and _like_years(times)):
        return Periods(every, int(not dated), dated)
    held = "names of periods" if named else "years" if _like_years(times) else "plain numbers"
    found = f"the times are {held}, which cannot be grouped by ", Option("every", every)
    raise InputError(*found, "; leave it out, or see ", Option("date_format"))


def _choose_periods(times: Array) -> Periods:
    """The shortest period that gives neither too many tasks nor too few rows in each."""
    if times.dtype.kind == "U":
        return Periods("name")
    dated, distinct = times.dtype.kind == "M", len(np.unique(times))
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
        return _row_periods(len(times), dated)
    if dated and len(sizes[best]) > 1:
        # One date a month is monthly data, although days would group it just as well.
        best = max(i for i, rows in enumerate(sizes) if len(rows) == len(sizes[best]))
    return candidates[best]


def _periods_of_numbers(times: Floats, *, each_value: bool) -> list[Periods]:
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


def _row_periods(count: int, dated: bool) -> Periods:
    """About fifty periods of a round number of rows."""
    rows = max(count // 50, min(_LEAST_ROWS, math.ceil(count / _LEAST_PERIODS)))
    return Periods("rows", int(float(f"{rows:.1g}")), dated)


def _like_years(times: Floats) -> bool:
    return bool(times.min() >= 1500 and times.max() < 2200)
