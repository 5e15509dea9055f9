"""Read dates in their many forms as datetime64."""

import datetime
import re
from typing import Any

import numpy as np

from .._arrays import Array

_CALENDAR = r"\d{4}-\d\d(-\d\d)?"
_MOMENT = r"\d{4}-\d\d-\d\d[T ]\d\d.*"


def as_date(value: Any, local: bool = True) -> np.datetime64 | None:
    """A date, a time or an ISO string as datetime64; None for anything else.

    A time with a zone becomes what the clocks show there, or without `local` what they do in UTC.
    """
    if isinstance(value, np.datetime64):
        return value
    try:
        if isinstance(value, str) and re.fullmatch(_CALENDAR, value):
            return np.datetime64(value)
        if isinstance(value, str) and re.fullmatch(_MOMENT, value):
            value = datetime.datetime.fromisoformat(value)
    except ValueError:
        return None
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = (value if local else value.astimezone(datetime.UTC)).replace(tzinfo=None)
    if hasattr(value, "to_datetime64"):  # pandas' Timestamp, which may hold nanoseconds
        return value.to_datetime64()
    return np.datetime64(value) if isinstance(value, datetime.date) else None


def is_period(value: Any) -> bool:
    """Whether this is a pandas Period."""
    return hasattr(value, "ordinal") and hasattr(value, "freqstr")


def on_midnights(dates: Array) -> bool:
    """Whether all are whole days, with no time of day."""
    too_fine = np.datetime_data(dates.dtype)[0] in ("ps", "fs", "as")  # for NumPy to count in days
    return not too_fine and bool(np.all(dates.astype("datetime64[D]") == dates))


def in_unit(dates: Array, dtype: Any) -> Array:
    """The dates in another unit, rounded down; an error if that unit cannot reach them."""
    try:
        converted = dates.astype(dtype)
        # NumPy wraps around silently when a finer unit overflows, which the way back shows.
        is_finer = np.promote_types(dates.dtype, dtype) == dtype
        if not is_finer or np.array_equal(converted.astype(dates.dtype), dates):
            return converted
    except OverflowError:
        pass
    raise ValueError(f"task holds a date beyond the range of {np.dtype(dtype)}, the tasks' unit")
