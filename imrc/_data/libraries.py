"""Tell whose table or column an argument is, without importing a library that it is not from."""

import sys
from typing import Any

from .._util.arrays import Array

_NARWHALS_READS = ("polars", "pyarrow", "narwhals")


def is_pandas(value: Any, *kinds: str) -> bool:
    """Whether `value` is of one of the pandas classes with these names."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, kind) for kind in kinds))


def is_sparse(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(value)


def as_frame(X: Any) -> Any:
    """A Polars or Arrow table as a narwhals DataFrame; None for anything else."""
    if _library(X) not in _NARWHALS_READS:
        return None
    import narwhals

    if _library(X) == "pyarrow" and isinstance(X, sys.modules["pyarrow"].RecordBatch):
        X = sys.modules["pyarrow"].Table.from_batches([X])
    frame = narwhals.from_native(X, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise ValueError("X is a lazy table, which has no rows yet; collect it first")
    return frame if isinstance(frame, narwhals.DataFrame) else None


def as_series(values: Any) -> Any:
    """A Polars or Arrow column, or a table of one, as a narwhals Series; None for anything else."""
    if _library(values) not in _NARWHALS_READS:
        return None
    import narwhals

    if _library(values) == "pyarrow" and isinstance(values, sys.modules["pyarrow"].Array):
        values = sys.modules["pyarrow"].chunked_array([values])
    series = narwhals.from_native(values, allow_series=True, pass_through=True)
    if isinstance(series, narwhals.DataFrame) and len(series.columns) == 1:
        return series[:, 0]
    return series if isinstance(series, narwhals.Series) else None


def zoned_times(values: Any, local: bool) -> Array | None:
    """A column of times with a zone as datetime64, by the local clock or by UTC; else None."""
    if is_pandas(values, "Series", "Index", "DatetimeIndex"):
        return _pandas_zoned_times(values.array, local)
    series = as_series(values)
    if series is None or getattr(series.dtype, "time_zone", None) is None:
        return None
    if not local:
        return series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
    return local_times(series)


def local_times(series: Any) -> Array:
    """A narwhals Series of dates or times as datetime64, by the local clock."""
    if getattr(series.dtype, "time_zone", None) is not None:
        series = series.dt.replace_time_zone(None)
    return series.to_numpy()


def _pandas_zoned_times(array: Any, local: bool) -> Array | None:
    if getattr(array.dtype, "tz", None) is None:
        return None
    return (array.tz_localize(None) if local else array.tz_convert(None)).to_numpy()


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]
