"""Tables and columns of any library, taken apart into NumPy arrays. Nothing here knows the model.

No library is imported unless it is in use. Each is read by its own calls, since narwhals takes
longer than learning a small task does, and hides pandas' periods.
"""

import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from datetime import datetime, timezone
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices, numbered
from .._errors import InputError, Row, listed
from .values import EXACT_IN_FLOAT, LARGEST_VALUE, is_gap, plain_value, shown

MOST_FEATURES = 200_000  # of rows that are held dense
MOST_SPARSE_FEATURES = 2**24  # sixteen times scikit-learn's default for hashed features
_MOST_CELLS_MADE_DENSE = 250_000_000  # 2 GB

Name = str | int | float  # of a column


class Coded(NamedTuple):
    """A column whose row i holds `values[ids[i]]`, or nothing where `ids[i]` is −1."""

    values: list[Any]
    ids: Indices
    declared: bool = False  # its type is a categorical one
    ordered: bool = False  # and `values` are all its categories, in their order


class Cells(NamedTuple):
    """A table's content.

    Attributes:
        names: None for an array.
        numbers: Rows × columns, NaN for a gap. If `others` is empty it may be the user's own
            array; else it is new, and their columns in it are unset.
        others: By position, the columns that are not numbers: datetime64, or coded.
        integers: The positions of a named table's columns that have an integer type.
    """

    names: tuple[Name, ...] | None
    numbers: Floats
    others: dict[int, Array | Coded]
    integers: Set[int] = frozenset()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    @property
    def undeclared(self) -> Set[int]:
        """The columns that may be hashed. A categorical or a float type says otherwise."""
        coded = {j for j, own in self.others.items() if isinstance(own, Coded) and not own.declared}
        return coded | self.integers

    def value(self, row: int, column: int) -> Any:
        """One cell, with None for a gap."""
        own = self.others.get(column, self.numbers[:, column])
        if isinstance(own, Coded):
            value = own.values[own.ids[row]] if own.ids[row] >= 0 else None
        else:
            value = own[row] if own.dtype.kind == "M" else float(own[row])
        return None if is_gap(value, ()) else value


def cells_of(X: Any, names: tuple[Name, ...] | None = None) -> Cells:
    """Of all columns; or given `names`, of those of a table that has names, in that order."""
    if (frame := _as_frame(X)) is None and are_records(X):
        frame = _as_records(X := [X] if _is_record(X) else X, names)
    if frame is not None:
        own, columns = frame
        if names not in (None, own):
            columns = _pick(own, columns, names)
        names = names or own
        shape: tuple[int, ...] = len(X), len(names)
        _check_shape(shape, "X")
    else:
        array = as_array(X, "X")
        _check_shape(array.shape, "X")
        if _fits_floats(array):
            return Cells(None, np.ascontiguousarray(array, np.float64), {})
        names, shape, columns = None, array.shape, array.T

    integers: set[int] = set()
    cells = Cells(names, np.empty(shape), {}, integers)
    for position, column in enumerate(map(read_column, columns)):
        if isinstance(column, Coded) or (kind := column.dtype.kind) == "M":
            cells.others[position] = column
        elif kind in "cV":
            raise InputError(f"X must hold real numbers, text or dates; got {column.dtype}")
        elif kind == "m":
            cells.numbers[:, position] = column / np.timedelta64(1, "D")
        elif _fits_floats(column) or all(type(value) is float for value in column):
            cells.numbers[:, position] = column
            if kind in "iu":
                integers.add(position)
        else:
            try:
                cells.others[position] = Coded(*numbered(column.tolist()))
            except TypeError:
                row = int(np.argmin([isinstance(value, Hashable) for value in column]))
                why = "; a cell must be a number, text or a date"
                raise cell_error(column[row], row, position, names, why) from None
    return cells


def matrix(X: Any, name: str = "X") -> Floats:
    """Finite float64 rows, for what takes no text or gaps. They may share memory with `X`."""
    rows = _as_floats(as_array(X, name), name)
    _check_shape(rows.shape, name)
    if not all_finite(rows):
        row, column = np.argwhere(~(np.abs(rows) <= LARGEST_VALUE))[0]
        why = f", column {column}; every value must be a finite number within ±{LARGEST_VALUE:g}"
        found = f"{name} holds {shown(rows[row, column])} in row "
        raise InputError(found, Row(row), why, column=int(column))
    return rows


def all_finite(X: Floats) -> bool:
    """Whether every value lies within the limit, which NaN does not."""
    return bool(-LARGEST_VALUE <= X.min(initial=0) <= X.max(initial=0) <= LARGEST_VALUE)


def sparse_rows(X: Any) -> Any:
    """A new float64 `csr_array` with sorted columns, no repeats and no zeros."""
    _check_shape(X.shape, "X", MOST_SPARSE_FEATURES)
    if X.dtype.kind not in "biuf":
        raise InputError(f"X must hold real numbers; got {X.dtype}")
    rows = sys.modules["scipy.sparse"].csr_array(X, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    if not all_finite(rows.data):
        cell = (np.abs(rows.data) <= LARGEST_VALUE).argmin()
        row = rows.indptr.searchsorted(cell, side="right") - 1
        why = f"; rows that stay sparse take no gap, and no number beyond ±{LARGEST_VALUE:g}"
        raise cell_error(rows.data[cell], row, rows.indices[cell], None, why)
    rows.eliminate_zeros()
    return rows


def vector(values: Any, name: str, rows: int | None = None, local: bool | None = None) -> Array:
    """One value per row, none of them missing. Values of mixed kinds are left as objects."""
    array = read_column(values, local, name)
    if isinstance(array, Coded):
        distinct = [*map(plain_value, array.values)] + [None] * (-1 in array.ids)
        are_numbers = all(isinstance(value, Real | np.datetime64) for value in distinct)
        array = (np.array(distinct) if are_numbers else np.fromiter(distinct, object))[array.ids]
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name} must hold one value per row; got shape {array.shape}")
    if rows is not None and len(array) != rows:
        raise InputError(f"{name} has {len(array)} values for {rows} rows")

    if array.dtype.kind not in "OfcMm":  # no other type has a missing value
        return array
    types = set(map(type, array)) if array.dtype == object else set()
    if any(issubclass(kind, Enum | Decimal) for kind in types):
        return vector([plain_value(value) for value in array], name)
    if array.dtype == object and types <= {str}:
        return array
    usable = np.fromiter(map(_is_usable, array), bool) if types else np.isfinite(array)
    if not usable.all():
        row = usable.argmin()
        fault = "is missing or not finite" if isinstance(array[row], Hashable) else "is nested"
        raise InputError(f"{name} {fault} in row ", Row(row), f": {shown(array[row])}")
    return array


def weights(sample_weight: Any, rows: int) -> Floats:
    """A finite weight of at least 0 for each row. None weighs all by 1, and a number all by it."""
    if sample_weight is None:
        return np.ones(rows)
    given = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    w = _as_floats(vector(given, "sample_weight", rows), "sample_weight").copy()
    if np.any(outside := ~((w >= 0) & (w <= LARGEST_VALUE))):
        row, why = Row(outside.argmax()), f"; no weight may be negative or above {LARGEST_VALUE:g}"
        raise InputError(f"sample_weight holds {shown(w[row])} in row ", row, why)
    return w


def cell_error(value: Any, row: Any, column: Any, names: Any, why: str) -> InputError:
    label = names[column] if names else int(column)
    parts = f"X holds {shown(value)} in row ", Row(row), f", column {label!r}{why}"
    return InputError(*parts, column=label)


def as_array(X: Any, name: str) -> Array:
    """A dense array that has changed the type of no value. A masked cell becomes NaN."""
    if is_sparse(X):
        if np.prod(X.shape, dtype=float) > _MOST_CELLS_MADE_DENSE:
            raise InputError(
                f"these sparse rows are made dense, up to {_MOST_CELLS_MADE_DENSE:,} cells a call, "
                f"and {name} has shape {X.shape}; pass fewer rows at a time, or reduce the features"
            )
        return X.toarray()
    if hasattr(type(X), "filled") and np.any(X.mask):
        return np.asarray(X.astype(float if X.dtype.kind in "biuf" else object).filled(np.nan))
    try:
        array = np.asarray(X)
    except ValueError:
        row = Row(np.argmax([np.size(values) != np.size(X[0]) for values in X]))
        raise InputError(f"the rows of {name} are not all of one length, from row ", row) from None
    if array.dtype.kind in "USMm" and isinstance(X, Sequence):
        # NumPy makes text of the numbers, or dates of the integers, in a mixed list.
        objects = np.asarray(X, object)
        types = set(map(type, objects.flat))
        return objects if len(types) > 1 or any(issubclass(t, Enum) for t in types) else array
    return array.astype(object) if array.dtype.kind == "T" else array


def read_column(column: Any, local: bool | None = True, name: str = "X") -> Array | Coded:
    """A column, or a table of one.

    Times with a zone are read by their `local` clock, else in UTC; with None, as NumPy gets them.
    """
    if type(column) is np.ndarray and column.dtype.kind != "T":  # as most are, so quickly
        return column
    if _is(column, "pandas.arrays", "ArrowExtensionArray"):
        return _read_arrow(column.__arrow_array__(), local)
    if _is(column, "pandas.api.extensions", "ExtensionArray"):
        return _read_pandas(column, local)
    if _is(column, "pandas", "Series", "Index"):
        array = column.values if isinstance(column.dtype, np.dtype) else column.array
        return read_column(array, local, name)
    if _is(column, "polars", "Series"):
        return _read_polars(column, local)
    if _is(column, "pyarrow", "Array", "ChunkedArray"):
        return _read_arrow(column, local)
    if (frame := _as_frame(column)) is not None and len(frame[0]) == 1:
        return read_column(next(iter(frame[1])), local, name)
    return as_array(column, name)


def take_rows(X: Any, positions: Indices) -> Any:
    """Some rows of a table, or values of a column, in a container of the same kind."""
    if _is(X, "pandas", "DataFrame", "Series"):
        return X.iloc[positions]
    if _is(X, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
        return X.take(positions)
    if is_sparse(X):
        return X.tocsr()[positions]
    return [X[row] for row in positions.tolist()] if isinstance(X, Sequence) else X[positions]


def stacked(first: Any, second: Any) -> Any:
    """Rows under rows, both dense or both sparse."""
    if is_sparse(first):
        return sys.modules["scipy.sparse"].vstack([first, second], format="csr")
    return np.concatenate([first, second])


def as_list(array: Array) -> list[Any]:
    """`tolist`, but for times, of which that may make integers."""
    if array.dtype == object:
        return [_unfolded(value) if type(value) is datetime else value for value in array.tolist()]
    return list(array) if array.dtype.kind in "Mm" else array.tolist()


def _unfolded(time: datetime) -> datetime:
    """Within one zone, Python takes an hour that the clocks show twice as equal to itself."""
    offset = time.utcoffset()
    return time if offset is None else time.replace(tzinfo=timezone(offset))


def is_sparse(X: Any) -> bool:
    return _is(X, "scipy.sparse", "sparray", "spmatrix")


def are_records(X: Any) -> bool:
    """Whether X is a dict, which is one row, or a list of them."""
    return _is_record(X[0] if isinstance(X, list | tuple) and X else X)


def is_single(value: Any) -> bool:
    """Whether an argument is one value rather than one for each row."""
    return isinstance(value, str | bytes) or getattr(value, "ndim", hasattr(value, "__len__")) == 0


def plain_name(name: Any) -> Name:
    """A column's name as a model file can hold it."""
    if isinstance(name, str) or not isinstance(name, Real) or name != name:
        return str(name)
    return int(name) if isinstance(name, Integral) else float(name)


def _is_record(value: Any) -> bool:
    return isinstance(value, Mapping) and not is_sparse(value)  # a dok_array is a dict too


def _is(value: Any, library: str, *classes: str) -> bool:
    kind: type = type(value)
    return _is_subclass(kind, library, classes)


@lru_cache(maxsize=1024)
def _is_subclass(kind: type, library: str, classes: tuple[str, ...]) -> bool:
    """A library that is not loaded has made no value, so the answer never changes."""
    return any(issubclass(kind, getattr(sys.modules.get(library), name, ())) for name in classes)


def _as_records(rows: Any, names: Any) -> tuple[tuple[Name, ...], Iterable[Any]]:
    """Of dicts. A key that one lacks is no gap, since a slip in its spelling would pass for one."""
    for row, record in enumerate(rows):
        if not _is_record(record):
            raise InputError("X mixes dicts with something else, in row ", Row(row))
    rows = [{plain_name(key): value for key, value in record.items()} for record in rows]
    names = names or tuple(dict.fromkeys(key for record in rows for key in record))
    for row, record in enumerate(rows):
        if missing := [name for name in names if name not in record]:
            lacks = f"X lacks {listed(missing, 10, repr)} in row "
            raise InputError(lacks, Row(row), "; for no value, give None", column=missing[0])
    return names, (np.fromiter((record[name] for record in rows), object) for name in names)


def _as_frame(X: Any) -> tuple[tuple[Name, ...], Iterable[Any]] | None:
    """A table's names, and its columns as its library holds them; None for what is no table."""
    if _is(X, "pandas", "DataFrame"):
        # The first is private, but twenty times faster than a Series for each column.
        columns = getattr(X, "_iter_column_arrays", lambda: (series for _, series in X.items()))
        return tuple(map(plain_name, _index_values(X.columns))), columns()
    if _is(X, "polars", "DataFrame"):
        return tuple(X.columns), X.get_columns()
    if _is(X, "pyarrow", "Table", "RecordBatch"):
        return tuple(X.schema.names), X.columns
    if _is(X, "polars", "LazyFrame"):
        raise InputError("X is a lazy table, which has no rows yet; collect it first")
    if _is(X, "narwhals", "DataFrame"):
        return _as_frame(X.to_native())
    if hasattr(X, "columns") and hasattr(X, "__array__"):  # any other library's table
        return tuple(map(plain_name, X.columns)), np.asarray(X).T
    return None


def _index_values(index: Any) -> list[Any]:
    """`index.tolist()`, which is slow for the text that pandas keeps in Arrow."""
    in_arrow = getattr(index.dtype, "storage", None) == "pyarrow"
    return index.array.__arrow_array__().to_pylist() if in_arrow else index.tolist()


def _read_pandas(array: Any, local: bool | None) -> Array | Coded:
    if _is(array, "pandas", "Categorical"):
        if len(array.categories) > max(len(array), 100) and not array.ordered:
            array = array.remove_unused_categories()  # few rows of a table that has many levels
        return Coded(_index_values(array.categories), array.codes, True, bool(array.ordered))
    if getattr(array.dtype, "tz", None) and local is not None:
        array = array.tz_localize(None) if local else array.tz_convert(None)
    if array.dtype.kind not in "bO":
        return np.asarray(array)
    ids, values = array.factorize()
    return Coded(values.tolist(), ids)


def _read_polars(series: Any, local: bool | None) -> Array | Coded:
    polars, dtype = sys.modules["polars"], series.dtype
    if getattr(dtype, "ext_name", str)().startswith("pandas."):
        return _read_arrow(series.to_arrow(), local)
    if dtype in (polars.String, polars.Categorical, polars.Enum):
        declared, ordered = dtype != polars.String, dtype == polars.Enum
        if len(series) <= 2000 and not ordered:  # which a dict numbers faster than Polars does
            return Coded(*numbered(series.to_list()), declared)
        text = series.cast(polars.String)
        values = dtype.categories if ordered else text.drop_nulls().unique()
        ids = text.cast(polars.Enum(values)).to_physical().cast(polars.Int32).fill_null(-1)
        return Coded(values.to_list(), ids.to_numpy(), declared, ordered)
    if getattr(dtype, "time_zone", None) and local:
        series = series.dt.replace_time_zone(None)
    # NumPy would get these as objects, slowly. Whole decimals may be ids, and so stay exact.
    if getattr(dtype, "scale", 0) or (dtype == polars.Boolean and series.null_count()):
        series = series.cast(polars.Float64)
    if dtype.is_nested() or str(dtype).endswith("Int128"):  # which NumPy has no type for
        return np.fromiter(series.to_list(), object)
    return series.to_numpy()


def _read_arrow(column: Any, local: bool | None) -> Array | Coded:
    kind, types = column.type, sys.modules["pyarrow"].types
    if types.is_large_string(kind) or types.is_string(kind):
        if len(column) <= 50:  # which a dict numbers faster than Arrow does
            return Coded(*numbered(column.to_pylist()))
        coded = _in_one_piece(column.dictionary_encode("encode"))  # a gap is the value None
        return Coded(coded.dictionary.to_pylist(), coded.indices.to_numpy())
    if getattr(kind, "extension_name", "").startswith("pandas."):  # periods or intervals
        return _read_pandas(kind.to_pandas_dtype().__from_arrow__(column), local)
    if types.is_dictionary(kind):
        coded = _in_one_piece(column)
        values, ids = coded.dictionary, coded.indices.cast("int64").fill_null(-1).to_numpy()
        is_extension = hasattr(values.type, "extension_name")
        values = vector(values, "X").tolist() if is_extension else values.to_pylist()
        return Coded(values, ids, True, kind.ordered)
    if getattr(kind, "tz", None) and local:
        from pyarrow.compute import local_timestamp

        column = local_timestamp(column)
    if getattr(kind, "scale", 0) or (types.is_boolean(kind) and column.null_count):  # as in Polars
        column = column.cast("float64")
    return column.to_numpy(zero_copy_only=False)


def _in_one_piece(column: Any) -> Any:
    """Of Arrow's chunks, each of which has a dictionary of its own."""
    if not hasattr(column, "chunk"):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _pick(given: tuple[Name, ...], columns: Iterable[Any], names: Any) -> list[Any]:
    own, wanted = Counter(given), Counter(names)
    if missing := [name for name in wanted if name not in own]:
        message = f"X lacks columns that the model needs: {listed(missing, 10, repr)}"
        raise InputError(message, column=missing[0])
    if twice := [name for name in wanted if own[name] > 1 or wanted[name] > 1]:
        message = f"two columns are named {twice[0]!r}, so they cannot be picked by name"
        raise InputError(message, column=twice[0])
    by_name = dict(zip(given, columns, strict=True))
    return [by_name[name] for name in names]


def _check_shape(shape: tuple[int, ...], name: str, widest: int = MOST_FEATURES) -> None:
    if len(shape) != 2:
        hint = "; use [row] for one row, or reshape(-1, 1) for one feature" * (len(shape) == 1)
        raise InputError(f"{name} must be a table of rows × features; got shape {shape}{hint}")
    if not 0 < shape[1] <= widest:
        raise InputError(f"{name} must have 1 to {widest:,} features; got {shape[1]:,}")


def _as_floats(array: Array, name: str) -> Floats:
    if array.dtype.kind in "biufO":
        with suppress(TypeError, ValueError, OverflowError):
            return np.asarray(array, np.float64, order="C")
    raise InputError(f"{name} must hold numbers, and real ones; got values of type {array.dtype}")


def _fits_floats(array: Array) -> bool:
    """Long integers do not: they would lose digits, and find another level than their own."""
    kind = array.dtype.kind
    return kind in "bf" or (kind in "iu" and array.max(initial=0) <= EXACT_IN_FLOAT)


def _is_usable(value: Any) -> bool:
    if isinstance(value, float):
        return bool(np.isfinite(value))
    return isinstance(value, str) or (isinstance(value, Hashable) and not is_gap(value))
