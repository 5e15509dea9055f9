"""Take a table of any library apart into numbers, dates and coded values.

Nothing here knows the model, so a table gives the same cells whatever has been learned.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats, numbered
from .input import EXACT_IN_FLOAT, as_array, check_shape
from .libraries import Coded, Frame, Name, as_frame

_ONE_DAY = np.timedelta64(1, "D")


class Cells(NamedTuple):
    """A table's content.

    Attributes:
        names: Each column's name, as text or a number; None for an array.
        numbers: Rows × columns, NaN for a gap. If `others` is empty it may be the user's own
            array; else it is new, and their columns in it are unset.
        others: By position, the columns that are not numbers: datetime64, or coded.
    """

    names: tuple[Name, ...] | None
    numbers: Floats
    others: dict[int, Array | Coded]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape


def cells_of(X: Any, names: tuple[Name, ...] | None = None) -> Cells:
    """Of all columns; or given `names`, of those of a table that has names, in that order."""
    if (frame := as_frame(X)) is not None:
        columns = frame.columns if names in (None, frame.names) else _picked(frame, names)
        shape = frame.rows, len(names or frame.names)
        check_shape(shape, "X")
        return _gathered(names or frame.names, shape, map(frame.read, columns))
    array = as_array(X, "X")
    check_shape(array.shape, "X")
    if array.dtype.kind in "biuf" and not _has_long_integers(array):
        return Cells(None, np.ascontiguousarray(array, np.float64), {})
    return _gathered(None, array.shape, array.T)


def _picked(frame: Frame, names: Any) -> list[Any]:
    own, wanted = Counter(frame.names), Counter(names)
    if missing := [name for name in wanted if name not in own]:
        listed = ", ".join(map(repr, missing[:10])) + ", …" * (len(missing) > 10)
        raise ValueError(f"X lacks columns that the model needs: {listed}")
    if twice := [name for name in wanted if own[name] > 1 or wanted[name] > 1]:
        raise ValueError(f"two columns are named {twice[0]!r}, so they cannot be picked by name")
    by_name = dict(zip(frame.names, frame.columns, strict=True))
    return [by_name[name] for name in names]


def _gathered(names: Any, shape: tuple[int, ...], columns: Iterable[Array | Coded]) -> Cells:
    numbers, others = np.empty(shape), {}
    for position, given in enumerate(columns):
        column = given if isinstance(given, Coded) else _array_column(given)
        if isinstance(column, Coded) or column.dtype.kind == "M":
            others[position] = column
        else:
            numbers[:, position] = column
    return Cells(names, numbers, others)


def _array_column(values: Array) -> Array | Coded:
    kind = values.dtype.kind
    if kind in "biufM" and not _has_long_integers(values):
        return values
    if kind == "m":
        return values / _ONE_DAY
    if kind in "cV":
        raise ValueError(f"X must hold real numbers, text or dates; got {values.dtype}")
    return _object_column(values.tolist())


def _has_long_integers(values: Array) -> bool:
    """As floats they would lose digits, and so find another level than their own."""
    return values.dtype.kind in "iu" and values.max(initial=0) > EXACT_IN_FLOAT


def _object_column(items: list[Any]) -> Array | Coded:
    if items and type(items[0]) is float and set(map(type, items)) == {float}:
        return np.array(items)
    try:
        return Coded(*numbered(items))
    except TypeError:
        row = next(row for row, item in enumerate(items) if not _is_hashable(item))
        raise ValueError(
            f"X holds {items[row]!r:.80} in row {row}; a cell must be a number, text or a date"
        ) from None


def _is_hashable(item: Any) -> bool:
    try:
        hash(item)
    except TypeError:
        return False
    return True
