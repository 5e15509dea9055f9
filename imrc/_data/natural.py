"""The order in which people read labels such as "wave 3", "2016/17", "Q1 2020" and "18-24"."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4])
}

# The patterns are compiled on first use, since most programs never need them.
_NUMBER = r"(\d+(?:\.\d+)?)"
_UNIT = r"(?: ?(?:years?|yrs?|y)(?: old)?)?"
_BETWEEN = rf"{_NUMBER} ?(?:-|–|—|to) ?{_NUMBER}{_UNIT}"
_BELOW = rf"(?:<=?|≤|under|below|less than|up to) ?{_NUMBER}{_UNIT}"
_AT_MOST = rf"{_NUMBER}{_UNIT} (?:and|or) (?:under|below|less|younger)"
_ABOVE = rf"(?:>=?|≥|over|above|more than) ?{_NUMBER}{_UNIT}"
_AT_LEAST = rf"{_NUMBER}{_UNIT} ?(?:\+|plus|(?:and|or) (?:over|above|up|more|older)){_UNIT}"
_TOKEN = r"\d+|[^\W\d_]+"
_YEARS = range(1000, 3000)


class _Reading(NamedTuple):
    """Labels of one form are ordered by their numbers."""

    form: tuple[str, ...]
    numbers: tuple[float, ...]


def natural_order(labels: Iterable[str]) -> list[str] | None:
    """The distinct labels from first to last, or None if their order is not plain to see.

    It is plain if all are ranges ("<18", "18-24", "65+"), or if all have the same words around one
    number ("wave 3"), around a year and one more number ("2016/17", "2020H1", "Jan 2020"), or
    if a numbered year or season leads another number ("FY24 Q1"). Two spellings of one time, such
    as "wave 3" and "wave 03", have no order.
    """
    distinct = set(labels)
    for read in (_as_range, _as_numbered):
        readings = {read(" ".join(label.lower().split())): label for label in distinct}
        known = [reading for reading in readings if reading is not None]
        if len(known) == len(distinct) and len({reading.form for reading in known}) == 1:
            return [readings[reading] for reading in sorted(known)]
    return None


def _as_range(text: str) -> _Reading | None:
    """By the lower end; an open range goes before or behind a closed one that starts there."""
    if match := re.fullmatch(_BETWEEN, text):
        low, high = float(match[1]), float(match[2])
        # "03-2020" and "12-01" are no ranges, and "2020-03" is a year and a month.
        is_range = low <= high and (len(match[2]) != 4 or len(match[1]) > 2 or not low)
        return _Reading((), (low, high)) if is_range else None
    if match := re.fullmatch(_BELOW, text) or re.fullmatch(_AT_MOST, text):
        return _Reading((), (-float("inf"), float(match[1])))
    if match := re.fullmatch(_ABOVE, text) or re.fullmatch(_AT_LEAST, text):
        return _Reading((), (float(match[1]), float("inf")))
    return None


def _as_numbered(text: str) -> _Reading | None:
    tokens = re.findall(_TOKEN, re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    numbers = [int(token) for token in tokens if token.isdecimal()]
    months = [_MONTH_NUMBERS[token] for token in tokens if token in _MONTH_NUMBERS]
    form = tuple("#" if t.isdecimal() else "month" if t in _MONTH_NUMBERS else t for t in tokens)
    years = [number for number in numbers if number in _YEARS]
    words = len(tokens) - len(numbers)
    if re.search(r"(^|\s)[-−]\d|\d[.,]\d", text):
        return None  # a sign or a decimal mark, which the tokens have lost
    if months:
        is_month = len(months) == len(numbers) == len(years) == 1
        return _Reading(form, (years[0], months[0])) if is_month else None
    if len(numbers) == 1:
        # Digits alone may be a date in any order, or a number that was read as text.
        return _Reading(form, (numbers[0],)) if words else None
    if len(numbers) == 2 and years:
        return _Reading(form, tuple(numbers if numbers[0] in _YEARS else numbers[::-1]))
    if len(numbers) == 2 and form[0] in ("season", "s", "year", "y", "fy", "wave") and words == 2:
        return _Reading(form, tuple(numbers))
    return None
