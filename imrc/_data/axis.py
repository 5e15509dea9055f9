"""The task axis: labels of one kind, placed on a line as numeric keys."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._arrays import Array, numbered
from . import task_labels
from .dates import in_unit, on_midnights
from .input import EXACT_IN_FLOAT
from .natural import natural_order
from .periods import next_starts, period_starts
from .task_labels import TaskLabels

_DIGIT_DATES = {"YYYYMM": "datetime64[M]", "YYYYMMDD": "datetime64[D]"}
_SECONDS = {"W": 604800, "D": 86400, "h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


@dataclass(frozen=True)
class Axis:
    """What keys mean.

    kind        unit                 a key is
    "number"    "int64", "float64"   the label
    "number"    "YYYYMM", "YYYYMMDD" the months or days since 1970, so that 202501 follows 202412
    "date"      a datetime64 type    the count of that unit since 1970
    "period"    a pandas frequency   the period's ordinal
    "category"  "", "natural"        the position in `categories`, which the user or their
                                     numbers have ordered

    Attributes:
        every: The calendar period into which dates are grouped, if any.
        local: Whether a time with a zone is read by its local clock, as befits days and longer
            periods. Tasks that are instants are read in UTC, which keeps their order.
    """

    kind: str
    unit: str = ""
    categories: tuple[Any, ...] = ()
    every: str | None = None
    local: bool = True

    @classmethod
    def placing(
        cls, known: Self | None, task: Any, rows: int | None, every: str | None = None
    ) -> tuple[Self, Array]:
        """An axis that holds `task` besides all that `known` does, and the keys of `task`.

        `every` groups the dates of a new axis; a known one keeps its own.
        """
        if known is None:
            return cls._first(task, rows, every)
        values = task_labels.plain(task, rows, known.local)
        if known.kind == "category":
            axis = known._with_categories(values, task_labels.ordered_categories(task))
            return axis, axis._category_keys(values)
        values = known._parse(values)
        unit: Any = known.unit
        if unit in _DIGIT_DATES:
            unit = unit if _digit_dates(values) == unit else np.result_type(values, np.int64)
        elif known.kind != "period":
            unit = np.result_type(values, unit)
        axis = known if unit == known.unit else replace(known, unit=str(unit))
        return axis, axis._keys(values)

    @classmethod
    def _first(cls, task: Any, rows: int | None, every: str | None) -> tuple[Self, Array]:
        values = task_labels.plain(task, rows)
        if every is not None:
            values = _grouped(task_labels.parse(values), every, values[0])
            axis = cls("date", str(values.dtype), every=every)
            return axis, axis._keys(values)
        if (categories := task_labels.ordered_categories(task)) is not None:
            axis = cls("category", "", categories)
            return axis, axis._category_keys(values)
        if task_labels.is_undated_text(values):
            return cls.placing(cls("category", "natural"), task, rows)
        parsed = task_labels.parse(values)
        local = parsed.kind != "date" or on_midnights(parsed.values)
        if not local:
            parsed = task_labels.parse(task_labels.plain(task, rows, local), local)
        unit = parsed.frequency or _digit_dates(parsed.values) or str(parsed.values.dtype)
        axis = cls(parsed.kind, unit, local=local)
        return axis, axis._keys(parsed.values)

    def locate(self, task: Any, rows: int | None) -> Array:
        """Keys for a query, which may fall between those of this axis."""
        values = task_labels.plain(task, rows, self.local)
        if not len(values):
            return np.empty(0, np.int64)
        if self.unit == "natural":
            return self._keys_between(values)
        if self.kind == "category":
            return self._category_keys(values)
        values = self._parse(values)
        return self._keys(values) if self.kind == "date" or self.unit in _DIGIT_DATES else values

    def labels(self, keys: Array) -> Array:
        if self.kind == "category":
            return np.array(self.categories, dtype=object)[keys]
        if self.kind == "period":
            from pandas import Period

            return np.array([Period(ordinal=key, freq=self.unit) for key in keys.tolist()])
        if self.unit in _DIGIT_DATES:
            dates = keys.astype(np.int64).astype(_DIGIT_DATES[self.unit])
            return np.char.replace(np.datetime_as_string(dates), "-", "").astype(np.int64)
        return keys.astype(self.unit)

    def name(self, key: Any) -> str:
        """A key as people write it, such as 2024-Q1 for a quarter."""
        if self.kind == "number" and self.unit not in _DIGIT_DATES:
            return str(key)
        label = self.labels(np.array([key]).astype(np.int64))[0]
        if self.every == "quarter":
            return f"{label.astype('datetime64[Y]')}-Q{key % 12 // 3 + 1}"
        if self.kind == "date" and self.keys_a_day and on_midnights(label):
            return str(label.astype("datetime64[D]"))
        return str(label)

    def label_after(self, key: Any) -> Any:
        """The next integer or calendar period; None for labels that have no next."""
        if self.every is not None:
            return next_starts(self.labels(np.array([key])), self.every)[0]
        if self.unit in _DIGIT_DATES:
            return self.labels(np.array([key + 1]))[0]
        return key + 1 if self.unit == "int64" else None

    def holds_dates(self, dates: Array, keys: Array) -> bool:
        """Whether each date, unless it is missing, falls on the task with its row's key."""
        if self.kind not in ("date", "period"):
            return False
        filled = ~np.isnat(dates)
        try:
            apart = self.locate(dates[filled], None) - (keys[filled] if len(keys) > 1 else keys)
        except ValueError:  # beyond the range of the tasks' unit
            return False
        # A column shows the local clock, which is less than a day from UTC.
        return bool(np.all(np.abs(apart) < (1 if self.local else self.keys_a_day or 1)))

    def moved(self, keys: Array, source: Self) -> Array:
        """Keys of an axis that this one has grown from, as keys of this one."""
        if self.kind == "category":
            return self._category_keys(source.labels(keys))
        return self._keys(source.labels(keys))

    @cached_property
    def keys_a_day(self) -> float | None:
        """None unless keys count a fixed length of time, as months and years do not."""
        if self.kind != "date":
            return 1.0 if self.unit == "YYYYMMDD" else None
        unit, count = np.datetime_data(self.unit)
        return _SECONDS["D"] / (count * _SECONDS[unit]) if unit in _SECONDS else None

    def _parse(self, values: Array) -> Array:
        """Numbers, dates or ordinals of this axis' kind."""
        parsed = task_labels.parse(values, self.local)
        if self.every is not None:
            parsed = TaskLabels(_grouped(parsed, self.every, values[0]))
        if self.kind == "period" and parsed.kind == "date":
            from pandas import DatetimeIndex

            return DatetimeIndex(in_unit(parsed.values, "datetime64[us]")).to_period(self.unit).asi8
        if parsed.kind != self.kind or parsed.frequency not in (None, self.unit):
            raise ValueError(
                f"task holds the {parsed.kind} '{values[0]}' in row 0, but the model's tasks are "
                f"{self.kind}s ({self.unit}); task labels must be of one kind"
            )
        return parsed.values

    def _keys(self, values: Array) -> Array:
        if self.kind == "date":
            return in_unit(values, self.unit).astype(np.int64)
        if self.unit in _DIGIT_DATES:
            return _digit_keys(values, self.unit)
        if self.unit != "float64" or values.dtype.kind == "f":
            return values
        if np.abs(values).max(initial=0) > EXACT_IN_FLOAT:
            raise ValueError("integer tasks beyond 2**53 cannot be mixed with fractional ones")
        return values.astype(np.float64)

    def _with_categories(self, values: Array, given: tuple[Any, ...] | None) -> Self:
        if self.unit != "natural":
            return replace(self, categories=_merged(self.categories, given))
        names = task_labels.category_names(values)
        new = [name for name in dict.fromkeys(names) if name not in self.categories]
        if not new:
            return self
        all_text = all(isinstance(name, str) for name in new)
        if all_text and (order := natural_order([*self.categories, *new])):
            return replace(self, categories=tuple(order))
        first = self.categories[0] if self.categories else new[0]
        odd = next((name for name in new if not natural_order([str(name), first])), new[-1])
        beside = "" if odd == first else f" beside {first!r} and the other labels"
        raise task_labels.unordered(odd, names.index(odd), beside)

    def _keys_between(self, values: Array) -> Array:
        """Keys of numbered text; a new label lies half a step behind the known one before it."""
        grown = self._with_categories(values, None)
        known = np.isin(grown.categories, self.categories)
        return (known.cumsum() - np.where(known, 1, 0.5))[grown._category_keys(values)]

    def _category_keys(self, values: Array) -> Array:
        positions = {name: position for position, name in enumerate(self.categories)}
        distinct, ids = numbered(values.tolist() if values.dtype.kind in "iufU" else list(values))
        names = task_labels.category_names(distinct)
        keys = np.array([positions.get(name, -1) for name in names], np.int64)[ids]
        if np.any(keys < 0):
            row = keys.argmin()
            raise ValueError(
                f"task holds {names[ids[row]]!r} in row {row}, which is not among the ordered "
                f"categories {list(self.categories)}"
            )
        return keys


def _digit_dates(values: Array) -> str | None:
    """The unit in which all these numbers are months or days of the years 1900 to 2199, if any."""
    if values.dtype.kind != "i" or not 1900_01 <= values.min() <= values.max() <= 2199_12_31:
        return None
    distinct = np.unique(values)
    for unit, low, high in (("YYYYMM", 1900_01, 2199_12), ("YYYYMMDD", 1900_01_01, 2199_12_31)):
        if low <= distinct[0] and distinct[-1] <= high:
            spelt = Axis("number", unit).labels(_digit_keys(distinct, unit))
            return unit if np.array_equal(spelt, distinct) else None
    return None


def _digit_keys(values: Array, unit: str) -> Array:
    """A query may count on past the calendar: 202413 is January 2025."""
    values = np.clip(values, 0, 9999_12 if unit == "YYYYMM" else 9999_12_31).astype(np.int64)
    months, day = (values, None) if unit == "YYYYMM" else np.divmod(values, 100)
    months = 12 * (months // 100 - 1970) + months % 100 - 1
    if day is None:
        return months
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) + day - 1


def _grouped(parsed: TaskLabels, every: str, first: Any) -> Array:
    """The start of each label's calendar period. Whole years stand for themselves."""
    values = parsed.values
    if parsed.frequency is not None:
        from pandas import Period

        ordinals, ids = np.unique(values, return_inverse=True)
        periods = (Period(ordinal=ordinal, freq=parsed.frequency) for ordinal in ordinals.tolist())
        values = np.array([period.start_time.to_datetime64() for period in periods])[ids]
    if values.dtype.kind == "M":
        return period_starts(values, every)
    if every == "year" and values.dtype.kind == "i" and 1000 <= values.min() <= values.max() < 3000:
        return (values - 1970).astype("datetime64[Y]")
    raise ValueError(
        f"every={every!r} groups dates, but task holds the number {first} in row 0; "
        "give dates as task, or leave every out"
    )


def _merged(known: tuple[Any, ...], given: tuple[Any, ...] | None) -> tuple[Any, ...]:
    """The one order that agrees with both, which may add categories anywhere."""
    for whole, part in ((known, given or ()), (given or (), known)):
        remaining = iter(whole)
        if all(name in remaining for name in part):
            return whole
    raise ValueError(
        f"the ordered categories of task, {list(given or ())}, must keep those that the model "
        f"knows, in their order: {list(known)}"
    )
