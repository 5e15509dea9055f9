"""Turn what users pass as rows and columns into checked arrays, without importing its library."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._util.arrays import Array, Floats

MOST_FEATURES = 200_000
MOST_SPARSE_CELLS = 250_000_000  # 2 GB once dense
LARGEST_VALUE = 1e100  # so that sums of squares stay finite


def column_names(X: Any) -> tuple[str, ...] | None:
    """The names of a table's columns, if it has them and all are strings."""
    if type(X) is np.ndarray:
        return None
    names = X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ())
    return tuple(names) if len(names) and all(isinstance(name, str) for name in names) else None


def matrix(X: Any, name: str = "X") -> Floats:
    """Finite float64 rows. The result may share memory with `X`."""
    cells = X if type(X) is np.ndarray else _cells(X, name)
    if cells.ndim != 2:
        hint = "; use [row] for one row, or reshape(-1, 1) for one feature" * (cells.ndim == 1)
        raise ValueError(
            f"{name} must be a table of rows × features; got shape {cells.shape}{hint}"
        )
    if not 0 < cells.shape[1] <= MOST_FEATURES:
        raise ValueError(
            f"{name} must have 1 to {MOST_FEATURES:,} features; got {cells.shape[1]:,}"
        )
    if cells.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers; got {cells.dtype}. Encode it first")
    try:
        values = np.ascontiguousarray(cells, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        row, column = next(at for at, cell in np.ndenumerate(cells) if not _is_real(cell))
    else:
        position = _core.first_beyond(values, LARGEST_VALUE)
        if position < 0:
            return values
        row, column = divmod(position, values.shape[1])
    names = column_names(X)
    raise ValueError(
        f"{name} holds {_shown(cells[row, column])} in row {row}, column {column}"
        f"{f' ({names[column]!r})' if names else ''}; every value must be a finite number "
        f"within ±{LARGEST_VALUE:g}, so impute, encode or drop it first"
    )


def vector(values: Any, name: str, rows: int | None = None) -> Array:
    """One value per row, none of them missing. Values of mixed kinds are left as objects."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must hold one plain value per row") from None
    if isinstance(values, Sequence) and _may_be_coerced(array):
        objects = np.asarray(values, dtype=object)
        array = array if len(set(map(type, objects.flat))) == 1 else objects
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one value per row; got shape {array.shape}")
    if rows is not None and len(array) != rows:
        raise ValueError(f"{name} has {len(array)} values for {rows} rows")
    if array.dtype.kind == "T":
        array = array.astype(object)
    missing = _missing(array)
    if hasattr(values, "filled"):
        missing |= np.ma.getmaskarray(values).ravel()
    if missing.any():
        row = missing.argmax()
        raise ValueError(f"{name} is missing or not finite in row {row}: {_shown(array[row])}")
    return array


def _may_be_coerced(array: Array) -> bool:
    """Whether NumPy may have made text of numbers, or dates of integers, in a mixed list."""
    return array.dtype.kind in "USMm"


def _cells(X: Any, name: str) -> Array:
    if hasattr(X, "toarray") and hasattr(X, "nnz"):
        if np.prod(X.shape, dtype=float) > MOST_SPARSE_CELLS:
            raise ValueError(
                f"sparse rows are made dense, up to {MOST_SPARSE_CELLS:,} cells a call, and {name} "
                f"has shape {X.shape}; pass fewer rows at a time, or reduce the features"
            )
        return X.toarray()
    if hasattr(type(X), "filled"):
        return np.asarray(X.astype(float).filled(np.nan))
    try:
        return np.asarray(X)
    except ValueError as error:
        widths = [np.size(row) for row in X] if isinstance(X, Sequence) else []
        for row, width in enumerate(widths):
            if width != widths[0]:
                message = f"row {row} of {name} has {width} values, but row 0 has {widths[0]}"
                raise ValueError(message) from None
        raise ValueError(f"{name} must be a table of numbers: {error}") from None


def _missing(array: Array) -> Array:
    if array.dtype.kind in "fcMm":
        return ~np.isfinite(array)
    if array.dtype.kind == "O":
        return np.fromiter(map(_is_missing, array), bool, len(array))
    return np.zeros(len(array), bool)


def _is_missing(value: Any) -> bool:
    if isinstance(value, float):
        return not np.isfinite(value)
    try:
        return value is None or bool(value != value)
    except (TypeError, ValueError):  # pandas.NA has no truth value
        return True


def _is_real(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def _shown(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return {"nan": "NaN", "inf": "infinity", "-inf": "-infinity"}.get(str(value), str(value))
    return repr(value)[:80]
