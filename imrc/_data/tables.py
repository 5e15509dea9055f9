"""Take a table of any library apart into numbers, dates and coded values.

Nothing here knows the model, so a table gives the same cells whatever has been learned.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Array, Floats, Indices, numbered
from .input import as_array, check_shape
from .libraries import as_frame, as_series, is_pandas, is_sparse, local_times

_ONE_DAY = np.timedelta64(1, "D")
_FEW_ROWS = 3000  # up to here a Python dict numbers a column's values faster than its library


class Coded(NamedTuple):
    """A column whose row i holds `values[ids[i]]`, or nothing where `ids[i]` is −1.

    Attributes:
        declared: "category" if its type says so; "nothing" for an array that is all text and so
            cannot tell text from numbers; else "objects".
    """

    values: list[Any]
    ids: Indices
    declared: str = "objects"


class Cells(NamedTuple):
    """A table's content.

    Attributes:
        names: Each column's name, as text or an integer; None for an array.
        numbers: Rows × columns, NaN for a gap. If `others` is empty it may be the user's own
            array; else it is new, and their columns in it are unset.
        others: By position, the columns that are not numbers: datetime64, or coded.
    """

    names: tuple[str | int, ...] | None
    numbers: Floats
    others: dict[int, Array | Coded]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape


def cells_of(X: Any) -> Cells:
    if is_pandas(X, "DataFrame"):
        return _pandas_cells(X)
    if (frame := as_frame(X)) is not None:
        return _narwhals_cells(frame)
    array = as_array(X, "X")
    check_shape(array.shape, "X")
    if array.dtype.kind in "biuf":
        return Cells(None, np.ascontiguousarray(array, np.float64), {})
    return _gathered(None, array.shape, map(_array_column, array.T))


def named_columns(X: Any, names: tuple[str, ...]) -> Any:
    """These columns of a table, in this order."""
    is_frame = is_pandas(X, "DataFrame")
    present = set(X.columns if is_frame else as_frame(X).columns)
    if missing := [name for name in names if name not in present]:
        listed = ", ".join(map(repr, missing[:10])) + ", …" * (len(missing) > 10)
        raise ValueError(f"X lacks columns that the model was fitted on: {listed}")
    return X[list(names)] if is_frame else as_frame(X)[:, list(names)]


def take_rows(X: Any, positions: Indices) -> Any:
    """Some rows of a table, or values of a column, in a container of the same kind."""
    if is_pandas(X, "DataFrame", "Series"):
        return X.iloc[positions]
    if is_sparse(X):
        return X.tocsr()[positions]
    for wrapped in (as_frame(X), as_series(X)):
        if wrapped is not None:
            return wrapped[positions].to_native()
    return [X[row] for row in positions.tolist()] if isinstance(X, Sequence) else X[positions]


def _gathered(names: Any, shape: tuple[int, ...], columns: Any) -> Cells:
    numbers, others = np.empty(shape), {}
    for position, column in enumerate(columns):
        if isinstance(column, Coded) or column.dtype.kind == "M":
            others[position] = column
        else:
            numbers[:, position] = column
    return Cells(names, numbers, others)


def _array_column(values: Array) -> Array | Coded:
    kind = values.dtype.kind
    if kind in "biufM":
        return values
    if kind == "m":
        return values / _ONE_DAY
    if kind in "cV":
        raise ValueError(f"X must hold real numbers, text or dates; got {values.dtype}")
    return _object_column(values.tolist(), "nothing" if kind in "UST" else "objects")


def _object_column(items: list[Any], declared: str = "objects") -> Array | Coded:
    if items and type(items[0]) is float and set(map(type, items)) == {float}:
        return np.array(items)
    try:
        return Coded(*numbered(items), declared)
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


def _pandas_cells(table: Any) -> Cells:
    """pandas is read directly: it allows periods, intervals and repeated names, unlike narwhals."""
    check_shape(table.shape, "X")
    names = tuple(name if type(name) is int else str(name) for name in table.columns.tolist())
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in table.dtypes.tolist()):
        return Cells(names, np.ascontiguousarray(table.to_numpy(np.float64)), {})
    return _gathered(names, table.shape, (_pandas_column(column) for _, column in table.items()))


def _pandas_column(column: Any) -> Array | Coded:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _array_column(column.values)
    array = column.array
    if is_pandas(dtype, "CategoricalDtype"):
        categories, ids = dtype.categories, array.codes
        if len(categories) > len(ids):  # a few rows of a long table, which has kept all its levels
            used, ids = np.unique(ids, return_inverse=True)
            categories, ids = categories[used[used >= 0]], ids - np.count_nonzero(used < 0)
        return Coded(categories.tolist(), ids, "category")
    if is_pandas(dtype, "PeriodDtype"):
        return array.to_timestamp().to_numpy()
    if is_pandas(dtype, "DatetimeTZDtype"):
        return array.tz_localize(None).to_numpy()
    if is_pandas(dtype, "ArrowDtype"):
        return _narwhals_column(as_series(array.__arrow_array__()))
    if dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    ids, values = array.factorize()
    return Coded(values.tolist(), ids)


def _narwhals_cells(frame: Any) -> Cells:
    check_shape(frame.shape, "X")
    return _gathered(tuple(frame.columns), frame.shape, map(_narwhals_column, frame.iter_columns()))


def _narwhals_column(series: Any) -> Array | Coded:
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_float() or dtype.is_integer():
        return series.to_numpy()
    if dtype.is_numeric() or dtype == nw.Boolean:
        return series.cast(nw.Float64).to_numpy()
    if dtype in (nw.Date, nw.Datetime):
        return local_times(series)
    if dtype == nw.Duration:
        return series.to_numpy() / _ONE_DAY
    declared = "category" if dtype in (nw.Categorical, nw.Enum) else "objects"
    if len(series) <= _FEW_ROWS or not (declared == "category" or dtype == nw.String):
        items = series.to_list()
        return (
            Coded(*numbered(items), declared) if declared == "category" else _object_column(items)
        )
    text = series.cast(nw.String)
    values = text.drop_nulls().unique().to_list()
    ids = text.replace_strict([*values, None], [*range(len(values)), -1], return_dtype=nw.Int64)
    return Coded(values, ids.fill_null(-1).to_numpy(), declared)
