"""Dates that are written as one number: 20240305, 05032024, 03.2024, 45356 or 1709596800."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

_YEAR, _MONTH, _DAY = r"((?:1[89]|2[01])\d\d)", r"(0[1-9]|1[0-2])", r"([0-3]\d)"
_EXCEL_DAY_OF_1970 = 25_569
_EXCEL_DAYS = (20_000, 60_000)  # 1954 to 2064
_UNIX_SECONDS = (6e8, 3e9)  # 1989 to 2065


class _Layout(NamedTuple):
    """A way to write a date as a number.

    Attributes:
        form: How the number is printed, with any zeros that a spreadsheet took from its ends.
        pattern: What it must then look like.
        spelt: The same date with its parts apart.
        least: So many distinct numbers show that the fit is no accident.
    """

    form: str
    pattern: str
    spelt: str
    least: int = 1


_LAYOUTS = (
    _Layout(".0f", _YEAR + _MONTH, r"\1-\2"),
    _Layout(".0f", _YEAR + _MONTH + _DAY, r"\1-\2-\3"),
    _Layout(".0f", _YEAR + _MONTH + _DAY + r"([0-2]\d)([0-5]\d)", r"\1-\2-\3 \4:\5"),
    _Layout(".0f", _YEAR + _MONTH + _DAY + r"([0-2]\d)([0-5]\d)([0-5]\d)", r"\1-\2-\3 \4:\5:\6"),
    _Layout("08.0f", _DAY + _DAY + _YEAR, r"\1/\2/\3"),
    _Layout("07.4f", _MONTH + r"\." + _YEAR, r"\2-\1", least=3),
    _Layout(".2f", _YEAR + r"\." + _MONTH, r"\1-\2", least=3),
    _Layout("06.0f", _MONTH + _YEAR, r"\2-\1", least=3),
    _Layout(".0f", _YEAR + r"(0[1-9]|[1-4]\d|5[0-3])", r"\1-W\2", least=3),
    _Layout(".0f", _YEAR + "([1-4])", r"\1-Q\2", least=5),
    _Layout("06.0f", r"(\d\d)(\d\d)(\d\d)", r"\1/\2/\3", least=5),
)


def spellings(values: Sequence[float], *, expected: bool) -> Iterator[list[str]]:
    """Distinct numbers as dates with their parts apart, in each layout that all of them fit.

    Args:
        expected: They are known to be dates, so a few are evidence enough.
    """
    for form, pattern, spelt, least in _LAYOUTS:
        # Five digits may as well be a count or Excel's day, so six must show somewhere.
        six_digits = form != "06.0f" or max(values) >= 100_000
        if expected or (len(values) >= least and six_digits):
            dates = []
            for value in values:
                text = format(value, form)
                if float(text) != value or not (match := re.fullmatch(pattern, text)):
                    break
                dates.append(match.expand(spelt))
            else:
                yield dates


def counted_from(values: np.ndarray) -> str | None:
    """The count, "excel" or "unix", in which all of the numbers are ordinary dates."""
    low, high = np.nanmin(values), np.nanmax(values)
    if _EXCEL_DAYS[0] <= low and high < _EXCEL_DAYS[1]:
        return "excel"
    seconds = np.array([low, high]) / _ticks_a_second(high)
    return "unix" if _UNIX_SECONDS[0] <= seconds[0] and seconds[1] < _UNIX_SECONDS[1] else None


def seconds_since_1970(values: np.ndarray, count: str) -> np.ndarray:
    if count == "excel":
        return np.round((values - _EXCEL_DAY_OF_1970) * 86_400)
    return values / _ticks_a_second(np.nanmax(values))


def _ticks_a_second(latest: float) -> float:
    """Unix time has 9 to 11 digits in seconds, and three more for each finer unit down to ns."""
    return 1000 ** np.clip((np.log10(max(latest, 1)) - 8) // 3, 0, 3)
