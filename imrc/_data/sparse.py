"""Rows that are too wide to be made dense."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from .._arrays import Array, Buffers
from .input import LARGEST_VALUE, cell_name, check_shape, shown
from .libraries import is_sparse

WIDEST_MADE_DENSE = 2_000  # up to here dense rows cost at most 16 kB each, and are faster
MOST_SPARSE_FEATURES = 2**24  # sixteen times scikit-learn's default for hashed features


def is_wide(X: Any) -> bool:
    return is_sparse(X) and X.ndim == 2 and X.shape[1] > WIDEST_MADE_DENSE


def sparse_rows(X: Any) -> Any:
    """A new float64 `csr_array` with sorted columns, no repeats and no zeros."""
    from scipy.sparse import csr_array

    check_shape(X.shape, "X", MOST_SPARSE_FEATURES)
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers; got {X.dtype}")
    rows = csr_array(X, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    beyond = ~(np.abs(rows.data) <= LARGEST_VALUE)
    if beyond.any():
        cell = beyond.argmax()
        row = rows.indptr.searchsorted(cell, side="right") - 1
        raise ValueError(
            f"X holds {shown(rows.data[cell])} in {cell_name(row, rows.indices[cell], None)}; rows "
            f"that stay sparse take no gap, and no number beyond ±{LARGEST_VALUE:g}"
        )
    rows.eliminate_zeros()
    return rows


def stacked(first: Any, second: Any) -> Any:
    """Rows under rows, both dense or both sparse."""
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    from scipy import sparse

    return sparse.vstack([first, second], format="csr")


class SparseBuffers:
    """As `Buffers`, for rows whose column "X" is a `csr_array`."""

    def __init__(self, width: int, cells: Buffers, rows: Buffers) -> None:
        self._width = width
        self._cells = cells  # value, column
        self._rows = rows  # how many cells are filled, and the columns other than X

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(width, Buffers({}), Buffers({}))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, name: str) -> Any:
        return self._matrix if name == "X" else self._rows[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseBuffers, (self._width, self._cells, self._rows)

    def extended(self, X: Any, **columns: Array) -> Self:
        cells = self._cells.extended(value=X.data, column=X.indices.astype(np.int32))
        rows = self._rows.extended(filled=np.diff(X.indptr).astype(np.int64), **columns)
        return type(self)(self._width, cells, rows)

    def sliced(self, start: int) -> Self:
        cells = self._cells.sliced(int(self._rows["filled"][:start].sum()))
        return type(self)(self._width, cells, self._rows.sliced(start))

    def taken(self, positions: Array) -> Self:
        """A copy of these rows, in this order."""
        rest = {n: column[positions] for n, column in self._rows.columns().items() if n != "filled"}
        return self.empty(self._width).extended(self._matrix[positions], **rest)

    def expecting(self, room: int) -> Self:
        return type(self)(self._width, self._cells, self._rows.expecting(room))

    @cached_property
    def _matrix(self) -> Any:
        from scipy.sparse import csr_array

        starts = np.zeros(len(self) + 1, np.int32 if len(self._cells) < 2**31 else np.int64)
        np.cumsum(self._rows["filled"], out=starts[1:])
        parts = self._cells["value"], self._cells["column"], starts
        return csr_array(parts, shape=(len(self), self._width))
