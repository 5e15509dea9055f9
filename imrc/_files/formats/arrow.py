"""Read Parquet and Feather, with each stored type as the value that a CSV file would show."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import compute, ipc, parquet

from ..messages import Notices
from ..table import ReadOptions, Table, stored
from .header import checked_names

_BATCH_ROWS = 50_000
_MONTH_NAMES = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"
_DAY_NAMES = "MON TUE WED THU FRI SAT SUN"
_INTERVALS = {
    "right": "({left}, {right}]",
    "left": "[{left}, {right})",
    "both": "[{left}, {right}]",
    "neither": "({left}, {right})",
}
_PLAIN_PERIODS = {"M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s"}


def read_arrow(path: Path, content: bytes, options: ReadOptions, notices: Notices) -> Table:
    if content.startswith(b"PAR1"):
        file = parquet.ParquetFile(pa.BufferReader(content))
        schema, batches = file.schema_arrow, file.iter_batches(_BATCH_ROWS)
    else:
        whole = ipc.open_file(pa.BufferReader(content)).read_all()
        schema, batches = whole.schema, whole.to_batches(_BATCH_ROWS)
    names = checked_names(path, schema.names)
    sizes, per_unit = [], 1e6 if options.in_seconds else 86400e6

    def columns(batch: pa.RecordBatch) -> list[pl.Series]:
        sizes.append(len(batch))
        batch.validate(full=True)
        return [_values(*pair, per_unit) for pair in zip(schema, batch.columns, strict=True)]

    parts = stored(map(columns, batches))
    return Table(path, names, parts, np.arange(1, sum(sizes) + 1), options, notices)


def _values(field: pa.Field, array: pa.Array, per_unit: float) -> pl.Series:
    """`per_unit` is the microseconds in the unit of durations."""
    extension = {key.decode(): value for key, value in (field.metadata or {}).items()}
    kind = extension.get("ARROW:extension:name", b"").decode()
    details = extension.get("ARROW:extension:metadata")
    if isinstance(array, pa.ExtensionArray):  # so it comes once pandas has been imported
        kind = array.type.extension_name
        details = kind.startswith("pandas.") and array.type.__arrow_ext_serialize__()
        array = array.storage
    if kind == "pandas.period" and details:
        return _period_starts(pl.Series(array), json.loads(details)["freq"])
    if kind == "pandas.interval" and details:
        form = _INTERVALS[json.loads(details)["closed"]]
        return pl.Series([c and form.format(**c) for c in array.to_pylist()], dtype=pl.String)
    if pa.types.is_dictionary(array.type):
        values = _values(pa.field("", array.type.value_type), array.dictionary, per_unit)
        return values.gather(pl.Series(array.indices))
    if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        return _moments(array)
    if pa.types.is_duration(array.type):
        return pl.Series(array).dt.total_microseconds() / per_unit
    if pa.types.is_float16(array.type) or pa.types.is_float32(array.type):
        # Through text, so that a stored 0.1 is 0.1 and not 0.10000000149.
        return pl.Series(array.cast(pa.float32())).cast(pl.String).cast(pl.Float64)
    if pa.types.is_decimal(array.type):
        return pl.Series(array.cast(pa.string())).cast(pl.Float64)
    if pa.types.is_nested(array.type):
        # Such cells are only ever written back, and Polars cannot hold all that they may contain.
        return pl.Series(
            [None if c is None else [str(c)] for c in array.to_pylist()], dtype=pl.List(pl.String)
        )
    return pl.Series(array)


def _moments(array: pa.Array) -> pl.Series:
    """Dates and times, null for the far ends by which databases mean "never" and "for ever"."""
    days = array.to_numpy(zero_copy_only=False).astype("M8[D]")
    usual = (np.datetime64("0001-01-01") <= days) & (days <= np.datetime64("9999-12-31"))
    array = compute.if_else(usual, array, None)
    if (getattr(array.type, "tz", None) or "").startswith(("+", "-")):
        array = compute.local_timestamp(array)  # Polars knows named zones alone
    return pl.Series(array)


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    """pandas counts periods from the one of 1970. An anchor names a year's or a week's end."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    count = ordinals.fill_null(0).to_numpy()
    if unit in _PLAIN_PERIODS:
        starts = count.astype(f"M8[{_PLAIN_PERIODS[unit]}]")
    elif unit in ("Q", "Y", "A"):
        months_early = 11 - _MONTH_NAMES.split().index(anchor or "DEC")
        starts = (count * (3 if unit == "Q" else 12) - months_early).astype("M8[M]")
    elif unit == "W":
        # Day 0 was a Thursday. With weeks that end on Sunday, week 1 starts on day −3.
        days_early = 6 - _DAY_NAMES.split().index(anchor or "SUN")
        starts = (7 * (count - 1) - 3 + (-days_early % 7)).astype("M8[D]")
    else:
        return ordinals
    return pl.Series(starts.astype("M8[us]")).set(ordinals.is_null(), None)
