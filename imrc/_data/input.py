"""Turn what users pass as numbers, labels and weights into checked arrays."""

from collections.abc import Sequence
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np

from .._arrays import Array, Floats
from .libraries import as_column, as_frame, as_numpy, first_null, is_sparse

MOST_FEATURES = 200_000  # of rows that are held dense
MOST_SPARSE_CELLS = 250_000_000  # 2 GB once dense
LARGEST_VALUE = 1e100  # so that sums of squares stay finite
EXACT_IN_FLOAT = 2**53  # up to here a float holds every integer


def column_names(X: Any) -> tuple[str, ...] | None:
    """The names of a table's columns, if it has them and all are strings."""
    frame = as_frame(X)
    names: Any = () if frame is None else frame.names
    return names if names and all(isinstance(name, str) for name in names) else None


def matrix(X: Any, name: str = "X") -> Floats:
    """Finite float64 rows, for what takes no text or gaps. They may share memory with `X`."""
    cells = as_array(X, name)
    check_shape(cells.shape, name)
    if cells.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers; got {cells.dtype}. Encode it first")
    try:
        values = np.ascontiguousarray(cells, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        row, column = next(at for at, cell in np.ndenumerate(cells) if not _is_real(cell))
    else:
        if all_finite(values):
            return values
        row, column = np.argwhere(~(np.abs(values) <= LARGEST_VALUE))[0].tolist()
    raise ValueError(
        f"{name} holds {shown(cells[row, column])} in {cell_name(row, column, column_names(X))}; "
        f"every value must be a finite number within ±{LARGEST_VALUE:g}, so impute, encode or drop "
        "it first"
    )


def all_finite(X: Floats) -> bool:
    """Whether every value lies within the limit, which NaN does not."""
    return bool(X.min(initial=0) >= -LARGEST_VALUE and X.max(initial=0) <= LARGEST_VALUE)


def as_array(X: Any, name: str) -> Array:
    """Rows as a dense array of whatever type they have. A masked cell becomes NaN."""
    if type(X) is np.ndarray:
        return X
    if is_sparse(X):
        if np.prod(X.shape, dtype=float) > MOST_SPARSE_CELLS:
            raise ValueError(
                f"these sparse rows are made dense, up to {MOST_SPARSE_CELLS:,} cells a call, and "
                f"{name} has shape {X.shape}; pass fewer rows at a time, or reduce the features"
            )
        return X.toarray()
    if hasattr(type(X), "filled"):
        return np.asarray(X.astype(float if X.dtype.kind in "biuf" else object).filled(np.nan))
    try:
        array = np.asarray(X)
    except ValueError as error:
        widths = [np.size(row) for row in X] if isinstance(X, Sequence) else []
        for row, width in enumerate(widths):
            if width != widths[0]:
                message = f"row {row} of {name} has {width} values, but row 0 has {widths[0]}"
                raise ValueError(message) from None
        raise ValueError(f"{name} must be a table with one value in each cell: {error}") from None
    return np.asarray(X, object) if isinstance(X, Sequence) and _may_be_coerced(array) else array


def check_shape(shape: tuple[int, ...], name: str, widest: int = MOST_FEATURES) -> None:
    if len(shape) != 2:
        hint = "; use [row] for one row, or reshape(-1, 1) for one feature" * (len(shape) == 1)
        raise ValueError(f"{name} must be a table of rows × features; got shape {shape}{hint}")
    if not 0 < shape[1] <= widest:
        raise ValueError(f"{name} must have 1 to {widest:,} features; got {shape[1]:,}")


def vector(values: Any, name: str, rows: int | None = None) -> Array:
    """One value per row, none of them missing. Values of mixed kinds are left as objects."""
    values = as_column(values)
    if (row := first_null(values)) is not None:
        raise ValueError(f"{name} is missing or not finite in row {row}: null")
    try:
        array = as_numpy(values)
    except ValueError:
        raise ValueError(f"{name} must hold one plain value per row") from None
    if isinstance(values, Sequence) and _may_be_coerced(array):
        objects = np.asarray(values, dtype=object)
        kinds = set(map(type, objects.flat))
        array = array if len(kinds) == 1 and not issubclass(kinds.pop(), Enum) else objects
    if array.dtype == object and any(
        issubclass(k, Enum | Decimal) for k in set(map(type, array.flat))
    ):
        return vector([plain_value(value) for value in array.ravel()], name, rows)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one value per row; got shape {array.shape}")
    if rows is not None and len(array) != rows:
        raise ValueError(f"{name} has {len(array)} values for {rows} rows")
    if array.dtype.kind == "T":
        array = array.astype(object)
    missing = _missing(array)
    if hasattr(type(values), "filled"):
        missing |= np.ma.getmaskarray(values).ravel()
    if missing.any():
        row = int(missing.argmax())
        raise ValueError(f"{name} is missing or not finite in row {row}: {shown(array[row])}")
    return array


def weights(sample_weight: Any, rows: int) -> Floats:
    """A finite weight of at least 0 for each row. None weighs all by 1, and a number all by it."""
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    given = vector(sample_weight, "sample_weight", rows)
    if given.dtype.kind not in "biufO" or (given.dtype == object and not all(map(_is_real, given))):
        raise ValueError(f"sample_weight must hold numbers; got {given.dtype}")
    values = given.astype(np.float64)
    outside = ~((values >= 0) & (values <= LARGEST_VALUE))
    if outside.any():
        row = outside.argmax()
        raise ValueError(
            f"sample_weight holds {shown(values[row])} in row {row}; no weight may be negative or "
            f"above {LARGEST_VALUE:g}"
        )
    return values


def is_missing(value: Any) -> bool:
    """Whether a cell is None, NaN, NaT or pandas.NA."""
    try:
        return value is None or bool(value != value)
    except (TypeError, ValueError):  # pandas.NA has no truth value
        return True


def cell_name(row: Any, column: int, names: tuple[Any, ...] | None) -> str:
    named = names is not None and names[column] != column
    return f"row {row}, column {column}{f' ({names[column]!r})' if names and named else ''}"


def shown(value: Any) -> str:
    """A cell's value, for a message."""
    if isinstance(value, float | np.floating):
        return {"nan": "NaN", "inf": "infinity", "-inf": "-infinity"}.get(str(value), str(value))
    return repr(value)[:80]


def plain_value(value: Any) -> Any:
    """An Enum's member as its value, and a Decimal as a number that NumPy has."""
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return value.value if isinstance(value, Enum) else value


def _may_be_coerced(array: Array) -> bool:
    """Whether NumPy may have made text of numbers, or dates of integers, in a mixed list."""
    return array.dtype.kind in "USMm"


def _missing(array: Array) -> Array:
    if array.dtype.kind in "fcMm":
        return ~np.isfinite(array)
    if array.dtype.kind == "O" and set(map(type, array)) != {str}:
        return np.fromiter(map(_is_unusable, array), bool, len(array))
    return np.zeros(len(array), bool)


def _is_unusable(value: Any) -> bool:
    return not np.isfinite(value) if isinstance(value, float) else is_missing(value)


def _is_real(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError, OverflowError):
        return False
    return True
