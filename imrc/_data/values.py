"""What one value means: a gap, a number, a date or the level of a category.

This is decided here alone, for every container, file and adapter. A value and its usual text mean
the same, since a file or another library turns one into the other.
"""

import datetime
import math
import re
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np

LARGEST_VALUE = 1e100  # so that sums of squares stay finite
EXACT_IN_FLOAT = 2**53  # up to here a float holds every integer

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv")
MISSING = ("na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "\\n", "?", ".", *_SPREADSHEET_ERRORS)
# These mean "no value" among numbers and dates, but may well be the name of a level or a class.
PERHAPS_MISSING = ("none", "nil", "missing", "unknown", "-", "--", "–", "—")

_NUMERAL = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)"
_CLOCK = r"(?:(-?\d+) days?,? \+?)?(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?"  # after days, a duration


def is_gap(value: Any, words: tuple[str, ...] = MISSING + PERHAPS_MISSING) -> bool:
    """Whether a cell is None, NaN, NaT, pandas.NA, blank, or one of the `words` for no value."""
    if isinstance(value, str):
        return not (text := value.strip().lower()) or text in words
    try:
        return value is None or bool(value != value)
    except (TypeError, ValueError):  # pandas.NA has no truth value
        return True


def is_code(value: Any) -> bool:
    """Whether these are digits with a leading zero, as no one writes a quantity: "00501"."""
    return isinstance(value, str) and re.fullmatch(r"\s*0\d+\s*", value) is not None


def is_period(value: Any) -> bool:
    """Whether this is a pandas Period."""
    return hasattr(value, "ordinal") and hasattr(value, "freqstr")


def kind_of(values: list[Any]) -> str:
    """What the distinct values of a new column make it: "empty", "number", "date" or "category"."""
    filled = [value for value in values if not is_gap(value)]
    if not filled:
        return "empty"
    if all(date_in(value) is not None for value in filled):
        return "date"
    is_number = all(number_in(value) is not None and not is_code(value) for value in filled)
    return "number" if is_number else "category"


def stray_word(values: list[Any]) -> Any:
    """Among distinct values that are all but measurements, the first that is none; else None."""
    read = [(value, number_in(value)) for value in values if not is_gap(value)]
    numbers = [number for value, number in read if number is not None and not is_code(value)]
    fractions = any(number % 1 for number in numbers)  # beside which "05" is no code either
    words = [value for value, number in read if number is None or (fractions and is_code(value))]
    are_measured = fractions or len(numbers) > 20  # more than a list of codes usually has
    are_few = 0 < len(words) <= min(3, len(numbers) / 4)  # as are notes such as "tbd"
    return words[0] if are_measured and are_few else None


def number_in(value: Any) -> float | None:
    """A number, a truth as 0 or 1, a duration in days or a time of day in hours; else None."""
    if isinstance(value, datetime.time):
        value = value.replace(tzinfo=None).isoformat()
    if isinstance(value, str):
        text = value.strip().lower()
        if re.fullmatch(_NUMERAL, text):
            return float(text)
        if clock := re.fullmatch(_CLOCK, text):
            days, hours, minutes, seconds = (float(part or 0) for part in clock.groups())
            seconds += 3600 * hours + 60 * minutes
            return seconds / 3600 if clock[1] is None else (86400 * days + seconds) / 86400
        return {"true": 1.0, "false": 0.0}.get(text)
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "D"))
    if isinstance(value, complex) or not isinstance(value, Number | np.bool_):
        return None
    try:
        return float(value)  # type: ignore[arg-type]
    except OverflowError:
        return math.inf


def date_in(value: Any, local: bool = True) -> np.datetime64 | None:
    """A date, a time, its ISO text or the start of a period; else None.

    A time with a zone becomes what the clocks show there, or without `local` what they do in UTC.
    """
    try:
        if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d(-\d\d)?", value):
            return np.datetime64(value)
        if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d.*", value):
            value = datetime.datetime.fromisoformat(value)
    except ValueError:
        return None
    if isinstance(value, datetime.datetime) and (offset := value.utcoffset()) is not None:
        clock = np.datetime64(plain_value(value.replace(tzinfo=None)))
        return clock if local else clock - np.timedelta64(offset)
    value = plain_value(value.start_time if is_period(value) else value)
    return np.datetime64(value) if isinstance(value, datetime.date | np.datetime64) else None


def level_of(value: Any) -> str | None:
    """The text under which a value is held as a level; None for no value."""
    if isinstance(value, Enum):
        return level_of(value.value)
    if is_gap(value, ()):
        return None
    if isinstance(value, str | bytes):
        return str(value) if isinstance(value, str) else value.decode(errors="backslashreplace")
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return level_of(number_in(value))
    if is_period(value):
        return str(value.start_time)
    is_number = isinstance(value, Number) and not isinstance(value, bool | complex)
    is_whole = is_number and math.isfinite(number_in(value) or 0) and value == int(value)
    return str(int(value)) if is_whole else str(value)


@lru_cache(maxsize=2**16)
def meaning_of(level: str) -> str:
    """A text that is the same for all spellings of one value: 1, "1.0", "01" and True."""
    text = level.strip()
    if digits := re.fullmatch(r"([-+]?\d+)(\.0*)?", text):
        return format(Decimal(digits[1]), "f")  # exactly, however long
    if (number := number_in(text)) is not None:
        # Seven digits are all that a value keeps in single precision.
        return str(int(number)) if number % 1 == 0 else f"{number:.7g}"
    if interval := re.fullmatch(rf"([\[(])({_NUMERAL}), ?({_NUMERAL})([\])])", text):
        return f"{interval[1]}{float(interval[2])}, {float(interval[3])}{interval[4]}"
    date = date_in(text)
    return text if date is None else str(date.astype("datetime64[us]"))


def id_in(value: Any, exact: bool = True) -> str | None:
    """The one text of a row's id; None if a program has rounded it, as to 7.12E+15.

    7, 7.0, "7" and "007" are one id, since one program saves it as another. An `exact` time is its
    instant, to the last digit, since a local clock shows one hour of each autumn twice.
    """
    if type(value) is int or (type(value) is str and value[:1].isalpha()):  # most are, so quickly
        return str(value).strip()
    text = (level_of(value) or "").strip()
    is_long_float = isinstance(value, float) and abs(value) > EXACT_IN_FLOAT
    if is_long_float or re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", text):
        return None
    if (instant := date_in(text, local=not exact)) is not None:
        finer = re.search(r"[.,]\d{6}(\d*[1-9])", text)  # than the microseconds that Python reads
        return str(instant.astype("datetime64[us]")) + (finer[1] if finer and exact else "")
    if grouped := re.fullmatch(r"\d{1,3}([,. '])\d{3}(?:\1\d{3})*", text):  # as is 7,000
        text = text.replace(grouped[1], "")
    return meaning_of(text) if re.fullmatch(r"[-+]?\d+(\.0)?", text) else text


def plain_value(value: Any) -> Any:
    """An Enum's member as its value; a Decimal, or a pandas time without zone, as NumPy has it."""
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if hasattr(value, "asm8") and getattr(value, "tzinfo", None) is None:
        return value.asm8
    return value.value if isinstance(value, Enum) else value


def shown(value: Any) -> str:
    """A value in a message, where text stands in quotes and a number does not."""
    if isinstance(value, np.generic | float) and not isinstance(value, str):
        return {"nan": "NaN", "inf": "infinity", "-inf": "-infinity"}.get(str(value), str(value))
    return repr(value.item() if isinstance(value, np.str_) else value)[:80]
