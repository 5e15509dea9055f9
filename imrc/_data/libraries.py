"""All that differs between pandas, Polars and Arrow. None of them is imported unless it is in use.

Each is read by its own calls: wrapping a dozen columns in narwhals takes longer than learning a
small task does, and hides pandas' periods and repeated names.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Indices, numbered

Name = str | int | float  # of a column

_FEW_ROWS = 2000  # up to here a Python dict numbers a column's values faster than Polars does


class Coded(NamedTuple):
    """A column whose row i holds `values[ids[i]]`, or nothing where `ids[i]` is −1.

    Attributes:
        declared: Whether its type is a categorical one.
    """

    values: list[Any]
    ids: Indices
    declared: bool = False


class Frame(NamedTuple):
    """A table of any library.

    Attributes:
        columns: As that library holds them.
        read: From one of those to a NumPy array, with NaN or NaT for a gap, or to a `Coded`.
    """

    names: tuple[Name, ...]
    rows: int
    columns: Iterable[Any]
    read: Callable[[Any], Array | Coded]


def is_sparse(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(value)


def as_frame(X: Any) -> Frame | None:
    """None for what is not a table. The columns are read only as they are asked for."""
    if type(X) is np.ndarray:
        return None
    if _is(X, "pandas", "DataFrame"):
        names = tuple(map(plain_name, _listed(X.columns)))
        return Frame(names, len(X), _pandas_arrays(X), _pandas_column)
    if _is(X, "polars", "DataFrame"):
        return Frame(tuple(X.columns), X.height, X.get_columns(), _polars_column)
    if _is(X, "pyarrow", "Table", "RecordBatch"):
        return Frame(tuple(X.schema.names), X.num_rows, X.columns, _arrow_column)
    if _is(X, "polars", "LazyFrame"):
        raise ValueError("X is a lazy table, which has no rows yet; collect it first")
    if _is(X, "narwhals", "DataFrame"):
        return as_frame(X.to_native())
    if hasattr(X, "columns") and hasattr(X, "__array__"):  # any other library's table
        cells = np.asarray(X)
        return Frame(tuple(map(plain_name, X.columns)), len(cells), cells.T, np.asarray)
    return None


def take_rows(X: Any, positions: Indices) -> Any:
    """Some rows of a table, or values of a column, in a container of the same kind."""
    if _is(X, "pandas", "DataFrame", "Series"):
        return X.iloc[positions]
    if _is(X, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
        return X.take(positions)
    if is_sparse(X):
        return X.tocsr()[positions]
    return [X[row] for row in positions.tolist()] if isinstance(X, Sequence) else X[positions]


def as_column(values: Any) -> Any:
    """A table of one column as that column, and pandas' own types back in pandas."""
    if type(values) is np.ndarray:
        return values
    if _is(values, "pandas", "DataFrame") and values.shape[1] == 1:
        values = values.iloc[:, 0]
    elif _is(values, "polars", "DataFrame") and values.width == 1:
        values = values.to_series()
    elif _is(values, "pyarrow", "Table", "RecordBatch") and values.num_columns == 1:
        values = values.column(0)
    if _is(values, "pandas", "Series") and _is(values.dtype, "pandas", "ArrowDtype"):
        values = values.array.__arrow_array__()
    elif _is(values, "polars", "Series") and _is_of_pandas_in_polars(values):
        values = values.to_arrow()
    return _in_pandas(values) if _is_of_pandas(values) else values


def as_numpy(values: Any) -> Array:
    """`np.asarray` of a column, without its long way round pandas, or its loss of Arrow's types."""
    if _is(values, "pandas", "Series") and isinstance(values.dtype, np.dtype):
        return values.values
    if _is(values, "pyarrow", "Array", "ChunkedArray") and hasattr(values.type, "index_type"):
        whole = _whole(values)
        return as_numpy(whole.dictionary)[np.asarray(whole.indices)]
    return np.asarray(_in_pandas(values) if _is_of_pandas(values) else values)


def first_null(values: Any) -> int | None:
    """The row of the first null in an Arrow column; NumPy would show a dictionary's as a value."""
    if _is(values, "pyarrow", "Array", "ChunkedArray") and values.null_count:
        return int(np.asarray(values.is_null()).argmax())
    return None


def ordered_categories(values: Any) -> Array | None:
    """The categories of an ordered column; None for anything else."""
    if _is(values, "pandas", "Series", "Index", "Categorical"):
        dtype = values.dtype
        return np.asarray(dtype.categories) if getattr(dtype, "ordered", False) else None
    if _is(values, "polars", "Series") and _is(values.dtype, "polars", "Enum"):
        return np.asarray(values.dtype.categories)
    if _is(values, "pyarrow", "Array", "ChunkedArray") and getattr(values.type, "ordered", False):
        return as_numpy(_whole(values).dictionary)
    return None


def zoned_times(values: Any, local: bool) -> Array | None:
    """A column of times with a zone as datetime64, by the local clock or by UTC; else None."""
    if _is(values, "pandas", "Series", "Index") and getattr(values.dtype, "tz", None):
        return (
            values.array.tz_localize(None) if local else values.array.tz_convert(None)
        ).to_numpy()
    if _is(values, "polars", "Series") and getattr(values.dtype, "time_zone", None):
        return (values.dt.replace_time_zone(None) if local else values).to_numpy()
    if _is(values, "pyarrow", "Array", "ChunkedArray") and getattr(values.type, "tz", None):
        from pyarrow.compute import local_timestamp

        return np.asarray(local_timestamp(values) if local else values)
    return None


def _is(value: Any, library: str, *classes: str) -> bool:
    kind: type = type(value)
    return _is_subclass(kind, library, classes)


@lru_cache(maxsize=1024)
def _is_subclass(kind: type, library: str, classes: tuple[str, ...]) -> bool:
    """A library that has not been imported has made no value, so the answer never changes."""
    module = sys.modules.get(library)
    return any(issubclass(kind, getattr(module, name, ())) for name in classes)


def _listed(index: Any) -> list[Any]:
    """`index.tolist()`, which is slow for the text that pandas keeps in Arrow."""
    if getattr(index.dtype, "storage", None) == "pyarrow":
        return index.array.__arrow_array__().to_pylist()
    return index.tolist()


def plain_name(name: Any) -> Name:
    """A column's name as a model file can hold it."""
    if isinstance(name, str) or not isinstance(name, Real) or name != name:
        return str(name)
    return int(name) if isinstance(name, Integral) else float(name)


def _pandas_arrays(table: Any) -> Iterable[Any]:
    if hasattr(table, "_iter_column_arrays"):  # private, but twenty times faster than a Series each
        return table._iter_column_arrays()
    return (c.to_numpy() if isinstance(c.dtype, np.dtype) else c.array for _, c in table.items())


def _pandas_column(array: Any) -> Array | Coded:
    dtype = array.dtype
    if isinstance(dtype, np.dtype):
        return np.asarray(array)
    pandas = sys.modules["pandas"]
    if isinstance(dtype, pandas.CategoricalDtype):
        categories, ids = dtype.categories, array.codes
        if len(categories) > max(len(ids), 100):  # few rows of a table that has kept all its levels
            used, ids = np.unique(ids, return_inverse=True)
            categories, ids = categories[used[used >= 0]], ids - np.count_nonzero(used < 0)
        return Coded(_listed(categories), ids, True)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return _arrow_column(array.__arrow_array__())
    if isinstance(dtype, pandas.PeriodDtype):
        return array.to_timestamp().to_numpy()
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return array.tz_localize(None).to_numpy()
    if dtype.kind in "biuf":
        return np.asarray(array.to_numpy(np.float64, na_value=np.nan))
    ids, values = array.factorize()
    return Coded(values.tolist(), ids)


def _polars_column(series: Any) -> Array | Coded:
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype.is_numeric() or isinstance(dtype, polars.Boolean | polars.Null):
        is_plain = dtype.is_float() or isinstance(dtype, polars.Int64)
        return (series if is_plain else series.cast(polars.Float64)).to_numpy()
    if isinstance(dtype, polars.Date | polars.Datetime | polars.Duration):
        zoned = zoned_times(series, local=True)
        return series.to_numpy() if zoned is None else zoned
    is_category = isinstance(dtype, polars.Categorical | polars.Enum)
    if _is_of_pandas_in_polars(series):
        return _arrow_column(series.to_arrow())
    if not (is_category or isinstance(dtype, polars.String)):
        return np.fromiter(series.to_list(), object)
    if len(series) <= _FEW_ROWS:
        return Coded(*numbered(series.to_list()), is_category)
    text = series.cast(polars.String)
    values = text.drop_nulls().unique()
    ids = text.cast(polars.Enum(values)).to_physical().cast(polars.Int32).fill_null(-1)
    return Coded(values.to_list(), ids.to_numpy(), is_category)


def _arrow_column(column: Any) -> Array | Coded:
    arrow, kind = sys.modules["pyarrow"], column.type
    types = arrow.types
    if _is_of_pandas(column):
        return _pandas_column(_in_pandas(column).array)
    if types.is_floating(kind) or types.is_integer(kind) or types.is_duration(kind):
        return column.to_numpy(zero_copy_only=False)
    if types.is_dictionary(kind):
        return _arrow_coded(_whole(column), True)
    if types.is_large_string(kind) or types.is_string(kind):
        return _arrow_coded(_whole(column.dictionary_encode()), False)
    if types.is_boolean(kind) or types.is_decimal(kind) or types.is_null(kind):
        return column.cast(arrow.float64()).to_numpy(zero_copy_only=False)
    if types.is_timestamp(kind) or types.is_date(kind):
        zoned = zoned_times(column, local=True)
        return column.to_numpy(zero_copy_only=False) if zoned is None else zoned
    return np.fromiter(column.to_pylist(), object)


def _arrow_coded(column: Any, declared: bool) -> Coded:
    ids = column.indices
    ids = ids.cast("int64").fill_null(-1) if ids.null_count else ids
    values = column.dictionary
    values = _in_pandas(values).tolist() if _is_of_pandas(values) else values.to_pylist()
    return Coded(values, ids.to_numpy(), declared)


def _is_of_pandas(column: Any) -> bool:
    """Whether this is an Arrow column of pandas' periods or intervals."""
    return getattr(getattr(column, "type", None), "extension_name", "").startswith("pandas.")


def _is_of_pandas_in_polars(series: Any) -> bool:
    return getattr(series.dtype, "ext_name", str)().startswith("pandas.")


def _in_pandas(column: Any) -> Any:
    return sys.modules["pandas"].Series(column.type.to_pandas_dtype().__from_arrow__(column))


def _whole(column: Any) -> Any:
    """An Arrow column in one piece, and so with one dictionary."""
    if not hasattr(column, "chunks"):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
