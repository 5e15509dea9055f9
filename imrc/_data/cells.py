"""What the value in a cell means as a number, a date or the level of a category."""

import datetime
import math
import re
from numbers import Number, Real
from typing import Any

import numpy as np

from .dates import as_date, is_period
from .input import is_missing

_NUMERAL = r"(?i)\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)\s*"
_DIGITS = r"\s*\+?\d+\s*"
# A few spellings of "no value" or "too small to measure", among more numbers than a code list has.
_MOST_STRAY_WORDS, _FEWEST_MEASUREMENTS = 3, 20


def is_gap(value: Any) -> bool:
    """Whether a cell is missing or blank, which is how a file of text spells missing."""
    return not value.strip() if isinstance(value, str) else is_missing(value)


def stray_word(values: list[Any]) -> Any:
    """Among distinct values that are all but measurements, one that is not, such as "n/a"."""
    words = [value for value in values if number_in(value) is None]
    is_stray = len(words) <= _MOST_STRAY_WORDS and len(values) >= _FEWEST_MEASUREMENTS
    return words[0] if words and is_stray else None


def kind_of(values: list[Any], declared: str) -> str:
    """What the distinct values of a new column make it: "number", "date" or "category".

    Text is a category, unless all of it is ISO dates, or numerals of which some have a fraction
    or a minus: "00501" and "12" may well be codes, but "1.5" is a measurement read as text.
    """
    if declared == "category":
        return "category"
    if all(date_in(value) is not None for value in values):
        return "date"
    if any(number_in(value) is None for value in values):
        return "category"
    all_digits = all(isinstance(value, str) and re.fullmatch(_DIGITS, value) for value in values)
    return "category" if all_digits and declared != "nothing" else "number"


def number_in(value: Any) -> float | None:
    """A number, a numeral, a duration in days or a time of day in hours; else None."""
    if isinstance(value, str):
        return float(value) if re.fullmatch(_NUMERAL, value) else None
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "D"))
    if isinstance(value, datetime.time):
        return value.hour + value.minute / 60 + value.second / 3600
    if isinstance(value, complex) or not isinstance(value, Number | np.bool_):
        return None
    try:
        return float(value)  # type: ignore[arg-type]
    except OverflowError:
        return math.inf


def date_in(value: Any) -> np.datetime64 | None:
    """A date, a time by its local clock, or the start of a period; else None."""
    return as_date(value.start_time if is_period(value) else value)


def level_of(value: Any) -> str | None:
    """The text by which a level is known; None for a gap.

    1, 1.0 and "1" are one level, since a gap or another reader turns one into the other.
    """
    if is_gap(value):
        return None
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    whole = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
    return str(int(value)) if whole else str(value)
