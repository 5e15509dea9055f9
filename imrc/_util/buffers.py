"""Columns of equal length that never change, and grow at the end in constant time."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .arrays import Array


class Buffers:
    """A window on buffers with spare room, which it shares with the tables that grow from it.

    Only the table that ends where the buffers are filled may write to them; any other copies.
    So every table keeps its contents, and an update that fails halfway leaves no trace.
    """

    __slots__ = ("_buffers", "_filled", "_start", "_stop")

    def __init__(self, columns: Mapping[str, Array]) -> None:
        """Take over the arrays, which nobody else may change."""
        self._buffers = dict(columns)
        self._start, self._stop = 0, len(next(iter(columns.values()), ()))
        self._filled = [self._stop]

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
        table = object.__new__(type(self))
        table._buffers, table._filled = self._buffers, self._filled
        table._start, table._stop = self._start + start, self._start + stop
        return table

    def last(self, count: int) -> Self:
        return self.sliced(max(len(self) - count, 0))

    def extended(self, **columns: Any) -> Self:
        """This table and a copy of more rows."""
        if not len(self):
            return type(self)({name: np.array(values) for name, values in columns.items()})
        added = len(next(iter(columns.values())))
        table = self.sliced(0) if self._has_room(added) else self._with_room(added + len(self))
        table._filled[0] = stop = table._stop + added
        for name, values in columns.items():
            table._buffers[name][table._stop : stop] = values
        table._stop = stop
        return table

    def appended(self, **row: Any) -> Self:
        """This table and one more row."""
        return self.extended(**{name: (value,) for name, value in row.items()})

    def reserving(self, room: int) -> Self:
        """The same table, to which this many rows can be added without a copy."""
        return self if self._has_room(room) else self._with_room(room)

    def _has_room(self, room: int) -> bool:
        capacity = len(next(iter(self._buffers.values())))
        return self._filled[0] == self._stop and self._stop + room <= capacity

    def _with_room(self, room: int) -> Self:
        buffers = {}
        for name, column in self.columns().items():
            buffers[name] = np.empty((len(self) + room, *column.shape[1:]), column.dtype)
            buffers[name][: len(self)] = column
        table = type(self)(buffers)
        table._stop = table._filled[0] = len(self)
        return table
