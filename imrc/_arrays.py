"""The arrays that pass between stages, and small tools for them that know nothing of the method."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

# As numpy.typing spells them, which is slow to import.
Array = np.ndarray[tuple[Any, ...], np.dtype[Any]]
Floats = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]
Singles = np.ndarray[tuple[Any, ...], np.dtype[np.float32]]
Indices = np.ndarray[tuple[Any, ...], np.dtype[np.intp]]

_A = TypeVar("_A", bound=Array)


def read_only(array: _A) -> _A:
    """A view through which a caller cannot change the model."""
    view = array.view()
    view.flags.writeable = False
    return view


def has_gaps(X: Floats) -> bool:
    return bool(np.isnan(X.min(initial=0)))


def groups(values: Array) -> list[Indices]:
    """The positions of each distinct value, the smallest value first."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    return np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1) if len(order) else []


def numbered(items: Sequence[Any]) -> tuple[list[Any], Indices]:
    """The distinct items in the order in which they come, and each item's position among them."""
    positions = {item: position for position, item in enumerate(dict.fromkeys(items))}
    return list(positions), np.fromiter(map(positions.__getitem__, items), np.intp, len(items))


def spread(size: int, most: int) -> Indices:
    """At most `most` evenly spaced positions below `size`."""
    # The middles of `most` equal parts: (i + ½) · size / most, in integers.
    return np.arange(size) if size <= most else (2 * np.arange(most) + 1) * size // (2 * most)


def folds(size: int) -> list[Indices]:
    """Five interleaved folds; of many rows, only as many folds as hold a thousand together."""
    count = max(5, size // 1000)
    return [np.arange(fold, size, count) for fold in range(min(count, -(-1000 * count // size)))]


def softmax(scores: Floats) -> Floats:
    """Probabilities in proportion to exp(scores), along the last axis."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


class Buffers:
    """Columns of equal length that never change, and grow at the end in constant time.

    Each is a window on buffers with spare room, shared with the windows that grow from it.
    Only the window that ends where the buffers are filled may write to them; any other copies.
    So every window keeps its contents, and an update that fails halfway leaves no trace.
    """

    __slots__ = ("_buffers", "_expected", "_filled", "_start", "_stop")

    def __init__(self, columns: Mapping[str, Array]) -> None:
        """Take over the arrays, which nobody else may change."""
        self._buffers = dict(columns)
        self._start, self._stop = 0, len(next(iter(columns.values()), ()))
        self._filled = [self._stop]  # in a list, so that all windows on the buffers share it
        self._expected = 0  # the room to make once the first rows show the columns

    def __len__(self) -> int:
        return self._stop - self._start

    def __getitem__(self, name: str) -> Array:
        return self._buffers[name][self._start : self._stop]

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffers, (self.columns(),)

    def columns(self) -> dict[str, Array]:
        return {name: self[name] for name in self._buffers}

    def sliced(self, start: int, stop: int | None = None) -> Self:
        start, stop, _ = slice(start, stop).indices(len(self))
        window = object.__new__(type(self))
        window._buffers, window._filled, window._expected = self._buffers, self._filled, 0
        window._start, window._stop = self._start + start, self._start + stop
        return window

    def last(self, count: int) -> Self:
        return self.sliced(max(len(self) - count, 0))

    def extended(self, **columns: Any) -> Self:
        """These rows and a copy of more rows."""
        if not len(self):
            first = type(self)({name: np.array(values) for name, values in columns.items()})
            return first.expecting(max(self._expected - len(first), 0))
        added = len(next(iter(columns.values())))
        window = self.sliced(0) if self._has_room(added) else self._with_room(added + len(self))
        window._filled[0] = stop = window._stop + added
        for name, values in columns.items():
            window._buffers[name][window._stop : stop] = values
        window._stop = stop
        return window

    def appended(self, **row: Any) -> Self:
        """These rows and one more row."""
        return self.extended(**{name: (value,) for name, value in row.items()})

    def taken(self, positions: Array) -> Self:
        """A copy of these rows, in this order."""
        return type(self)({name: column[positions] for name, column in self.columns().items()})

    def expecting(self, room: int) -> Self:
        """The same rows, to which this many can be added without a copy."""
        if len(self):
            # At least doubled, so that many small calls cost a constant for each row.
            return self if self._has_room(room) else self._with_room(max(room, len(self)))
        empty = type(self)(self.columns())
        empty._expected = room
        return empty

    def _has_room(self, room: int) -> bool:
        capacity = len(next(iter(self._buffers.values())))
        return self._filled[0] == self._stop and self._stop + room <= capacity

    def _with_room(self, room: int) -> Self:
        buffers = {}
        for name, column in self.columns().items():
            buffers[name] = np.empty((len(self) + room, *column.shape[1:]), column.dtype)
            buffers[name][: len(self)] = column
        window = type(self)(buffers)
        window._stop = window._filled[0] = len(self)
        return window
