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


def in_blocks(rows: Any, step: int) -> list[Any]:
    """Dense or sparse rows in parts of at most `step`. No rows give one empty part."""
    return [rows[start : start + step] for start in range(0, rows.shape[0] or 1, step)]


def mix(bits: Array) -> Array:
    """The finaliser of SplitMix64, after which each bit depends on every bit that went in."""
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> 31


def folds(size: int) -> list[Indices]:
    """Five interleaved folds; of many rows, only as many folds as hold a thousand together."""
    count = max(5, size // 1000)
    return [np.arange(fold, size, count) for fold in range(min(count, -(-1000 * count // size)))]


def against_thresholds(probabilities: Floats, thresholds: Floats) -> Floats:
    """Rows × classes, highest for the class to choose. A threshold of 0 stands for none.

    A class that reaches its threshold t comes first, by p / t. Then come those that have none, by
    p, and last those that fall short.
    """
    ratios = probabilities / np.where(thresholds > 0, thresholds, 1)
    return ratios + np.where(probabilities >= thresholds, 1, -2) * (thresholds > 0)


def softmax(scores: Floats) -> Floats:
    """Probabilities in proportion to exp(scores), along the last axis."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


class Buffers:
    """Columns of equal length that never change, and grow at the end in constant time.

    Each is a window on buffers with spare room, shared with the windows that grow from it.
    Only the window that ends where the buffers are filled may write to them; any other copies.
    So every window keeps its contents, and an update that fails halfway leaves no trace.
    A column may be a `csr_array`.
    """

    __slots__ = ("_buffers", "_expected", "_filled", "_start", "_stop")

    def __init__(self, columns: Mapping[str, Any]) -> None:
        """Take over the arrays, which nobody else may change."""
        self._buffers = {name: _as_buffer(column) for name, column in columns.items()}
        self._start, self._stop = 0, len(next(iter(self._buffers.values()), ()))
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

    def is_sparse(self, name: str) -> bool:
        return isinstance(self._buffers.get(name), _SparseBuffer)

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
            # A sparse column is copied as it becomes a buffer.
            copies = {n: c if _is_csr(c) else np.array(c, subok=True) for n, c in columns.items()}
            first = type(self)(copies)
            return first.expecting(max(self._expected - len(first), 0))
        some = next(iter(columns.values()))
        added = some.shape[0] if _is_csr(some) else len(some)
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
        window = type(self)({n: _as_buffer(c, room) for n, c in self.columns().items()})
        window._stop = window._filled[0] = len(self)
        return window


class _SparseBuffer:
    """Room for the rows of a `csr_array`, which are read and written by slices, front to back."""

    def __init__(self, like: Any, rows: int) -> None:
        self._type, self._width = type(like), like.shape[1]
        self._starts = np.zeros(rows + 1, np.int64)
        self._values, self._columns = np.empty(0), np.empty(0, np.int32)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, rows: slice) -> Any:
        starts = self._starts[rows.start : rows.stop + 1]
        cells = slice(starts[0], starts[-1])
        # With wider offsets than it needs, SciPy would copy the columns to match them.
        starts = (starts - starts[0]).astype(np.int32 if starts[-1] < 2**31 else np.int64)
        parts = self._values[cells], self._columns[cells], starts
        return self._type(parts, shape=(len(starts) - 1, self._width))

    def __setitem__(self, rows: slice, X: Any) -> None:
        first = self._starts[rows.start]
        cells = slice(first, first + X.nnz)
        if cells.stop > len(self._values):  # doubled, so that a cell costs a constant
            size = first + cells.stop
            self._values, self._columns = (
                np.resize(self._values, size),
                np.resize(self._columns, size),
            )
        self._values[cells], self._columns[cells] = X.data, X.indices
        self._starts[rows.start : rows.stop + 1] = first + X.indptr.astype(np.int64)


def _as_buffer(column: Any, room: int = 0) -> Any:
    """A buffer that starts with these rows, and has room for more."""
    if not room and not _is_csr(column):
        return column
    size = column.shape[0]
    if _is_csr(column):
        buffer: Any = _SparseBuffer(column, size + room)
    else:
        buffer = np.empty_like(column, order="C", shape=(size + room, *column.shape[1:]))
    buffer[0:size] = column
    return buffer


def _is_csr(column: Any) -> bool:
    return hasattr(column, "indptr")
