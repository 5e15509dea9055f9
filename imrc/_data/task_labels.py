"""Find out what kind of task labels a user gave."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, numbered
from . import libraries
from .dates import as_date, is_period
from .input import vector
from .natural import natural_order

LARGEST_INTEGER = 2**62  # so that any gap fits in 64 bits
LARGEST_FLOAT = 1e100  # so that the square of any gap is finite

_HOW_TO_ORDER = (
    "Use numbers, dates (ISO strings such as '2024-03-01' work), periods, numbered text of one "
    "form such as 'wave 3', or an ordered categorical such as "
    "pandas.Categorical(task, categories=[...], ordered=True)"
)


class TaskLabels(NamedTuple):
    """One label per row: int64, float64, datetime64, or the ordinals of periods."""

    values: Array
    frequency: str | None = None

    @property
    def kind(self) -> str:
        if self.frequency is not None:
            return "period"
        return "date" if self.values.dtype.kind == "M" else "number"


def is_single(task: Any) -> bool:
    """Whether `task` is one label rather than one per row."""
    return isinstance(task, str | bytes) or getattr(task, "ndim", hasattr(task, "__len__")) == 0


def plain(task: Any, rows: int | None, local: bool = True) -> Array:
    """The labels as an array with nothing missing; a single label gives an array of one."""
    if is_single(task):
        task = task.as_py() if hasattr(task, "as_py") else task
        return vector(task.reshape(1) if hasattr(task, "reshape") else [task], "task")
    task = libraries.as_column(task)
    times = libraries.zoned_times(task, local)
    return vector(task if times is None else times, "task", rows)


def category_names(values: Any) -> list[Any]:
    """What categories are known by: strings and numbers by value, others (intervals) as text."""
    items = (value.item() if isinstance(value, np.number | np.str_) else value for value in values)
    return [item if isinstance(item, str | int | float) else str(item) for item in items]


def ordered_categories(task: Any) -> tuple[Any, ...] | None:
    """The categories of an ordered pandas, Polars or Arrow column; None for anything else."""
    categories = libraries.ordered_categories(libraries.as_column(task))
    return None if categories is None else tuple(category_names(categories))


def is_undated_text(values: Array) -> bool:
    """Whether the labels are text, to be ordered by their numbers and not as ISO dates.

    "2011-12" is December on its own, but a season beside "2012-13".
    """
    if values.dtype.kind not in "UO" or not all(isinstance(value, str) for value in values):
        return False
    texts = set(values.tolist())
    dated = [as_date(text) is not None for text in texts]
    return not any(dated) or (not all(dated) and natural_order(texts) is not None)


def parse(values: Array, local: bool = True) -> TaskLabels:
    """Labels that have an order of their own, or an error that names the first that has none."""
    if values.dtype.kind in "iuf":
        return TaskLabels(_numbers(values))
    if values.dtype.kind == "M":
        return TaskLabels(values)
    items = list(values) if values.dtype.kind in "Om" else values.tolist()
    try:  # with its type, since True equals 1
        distinct, ids = numbered(list(zip(map(type, items), items, strict=True)))
    except TypeError:
        raise ValueError(f"task must hold one plain label per row. {_HOW_TO_ORDER}") from None
    parsed = [_parse_one(item, local) for _, item in distinct]
    for position, (kind, _) in enumerate(parsed):
        if kind is None or kind != parsed[0][0]:
            row = int((ids == position).argmax())
            if kind is None:
                raise unordered(items[row], row)
            raise ValueError(
                f"task holds the {kind} {items[row]!r} in row {row}, beside the {parsed[0][0]} "
                f"{items[0]!r}; task labels must be of one kind"
            )
    array = np.array([value for _, value in parsed])[ids]
    frequency = items[0].freqstr if is_period(items[0]) else None
    return TaskLabels(array if array.dtype.kind == "M" else _numbers(array), frequency)


def unordered(label: Any, row: int, beside: str = "") -> ValueError:
    return ValueError(
        f"task holds {label!r} in row {row}, which has no known order{beside}. {_HOW_TO_ORDER}"
    )


def _parse_one(item: Any, local: bool) -> tuple[str | None, Any]:
    if is_period(item):
        return f"period[{item.freqstr}]", item.ordinal
    if isinstance(item, Real) and not isinstance(item, bool | np.timedelta64):
        return "number", int(item) if isinstance(item, Integral) else float(item)
    date = as_date(item, local)
    return (None, None) if date is None else ("date", date)


def _numbers(values: Array) -> Array:
    floating = values.dtype.kind == "f"
    values = values.astype(np.float64, copy=False) if floating else values
    limit = LARGEST_FLOAT if floating else LARGEST_INTEGER
    if not -limit < values.min().real <= values.max().real < limit:
        row = np.abs(values.astype(float)).argmax()
        raise ValueError(f"task holds {values[row]} in row {row}; the limit is ±{limit:.2g}")
    return values if floating else values.astype(np.int64, copy=False)
