"""Columns of equal length that never change, and grow at the end in constant time."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .arrays import Array


class Buffers:
    """A window on buffers with spare room, which it shares with the windows that grow from it.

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
