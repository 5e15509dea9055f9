"""The task axis: labels of one kind, placed on a line as numeric keys."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._util.arrays import Array
from . import task_labels
from .dates import in_unit

_EXACT_IN_FLOAT = 2**53


@dataclass(frozen=True)
class Axis:
    """What keys mean.

    kind        unit                 a key is
    "number"    "int64", "float64"   the label
    "date"      a datetime64 type    the count of that unit since 1970
    "period"    a pandas frequency   the period's ordinal
    "category"  ""                   the position in `categories`
    """

    kind: str
    unit: str = ""
    categories: tuple[Any, ...] = ()

    @classmethod
    def placing(cls, known: Self | None, task: Any, rows: int) -> tuple[Self, Array]:
        """An axis that holds `task` besides all that `known` does, and the keys of `task`."""
        values, categories = task_labels.plain(task, rows), task_labels.ordered_categories(task)
        if known.kind == "category" if known else categories is not None:
            axis = cls("category", "", _merged(known.categories if known else (), categories))
            return axis, axis._category_keys(values)
        parsed = task_labels.parse(values) if known is None else known._parse(values)
        unit = parsed.frequency or np.result_type(parsed.values, *_types(known))
        axis = known if known and unit == known.unit else cls(parsed.kind, str(unit))
        return axis, axis._keys(parsed.values)

    def locate(self, task: Any, rows: int | None) -> Array:
        """Keys for a query, which may fall between those of this axis."""
        values = task_labels.plain(task, rows)
        if not len(values):
            return np.empty(0, np.int64)
        if self.kind == "category":
            return self._category_keys(values)
        values = self._parse(values).values
        return self._keys(values) if self.kind == "date" else values

    def labels(self, keys: Array) -> Array:
        if self.kind == "category":
            return np.array(self.categories, dtype=object)[keys]
        if self.kind == "period":
            from pandas import Period

            return np.array([Period(ordinal=key, freq=self.unit) for key in keys.tolist()])
        return keys.astype(self.unit)

    def moved(self, keys: Array, source: Self) -> Array:
        """Keys of an axis that this one has grown from, as keys of this one."""
        if self.kind == "category":
            return self._category_keys(source.labels(keys))
        return self._keys(source.labels(keys))

    def _parse(self, values: Array) -> task_labels.TaskLabels:
        parsed = task_labels.parse(values)
        if self.kind == "period" and parsed.kind == "date":
            from pandas import DatetimeIndex

            dates = DatetimeIndex(in_unit(parsed.values, "datetime64[us]"))
            return task_labels.TaskLabels(dates.to_period(self.unit).asi8, self.unit)
        if parsed.kind != self.kind or parsed.frequency not in (None, self.unit):
            raise ValueError(
                f"task holds the {parsed.kind} '{values[0]}' in row 0, but the model's tasks are "
                f"{self.kind}s ({self.unit}); task labels must be of one kind"
            )
        return parsed

    def _keys(self, values: Array) -> Array:
        if self.kind == "date":
            return in_unit(values, self.unit).astype(np.int64)
        if self.unit != "float64" or values.dtype.kind == "f":
            return values
        if np.abs(values).max(initial=0) > _EXACT_IN_FLOAT:
            raise ValueError("integer tasks beyond 2**53 cannot be mixed with fractional ones")
        return values.astype(np.float64)

    def _category_keys(self, values: Array) -> Array:
        positions = {name: position for position, name in enumerate(self.categories)}
        names = task_labels.category_names(values)
        keys = np.array([positions.get(name, -1) for name in names], np.int64)
        if np.any(keys < 0):
            row = keys.argmin()
            raise ValueError(
                f"task holds {names[row]!r} in row {row}, which is not among the ordered "
                f"categories {list(self.categories)}"
            )
        return keys


def _types(axis: Axis | None) -> list[str]:
    return [axis.unit] if axis else []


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
