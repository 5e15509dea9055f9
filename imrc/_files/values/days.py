"""Read calendar days from text: which number is the day, and which century is meant."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from datetime import date, datetime
from itertools import pairwise
from typing import NamedTuple

from dateutil import parser

# Where year, month and day stand among three parts.
ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}

_THREE_NUMBERS = re.compile(r"(\d{1,2}) ?[-/.] ?(\d{1,2}) ?[-/.] ?(\d{4}|\d\d)\.?")
_NAME_IN_THE_MIDDLE = re.compile(r"(\d\d?)[-/. ]*([^\W\d_]{3,9})[-/., ]*'?(\d{4}|\d\d)")
_NAME_FIRST = re.compile(r"([^\W\d_]{3,9})[-/. ]*(?:(\d\d?)(?:[-/. ]+|, ?))?'?(\d{4}|\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4}) ?(?:[-/.年]|-?[Mm]) ?(\d\d?)(?: ?[-/.月] ?(\d\d?)[.日]?|月)?")
_MONTH_AND_YEAR = re.compile(r"(\d\d?) ?[-/.] ?(\d{4})")
_QUARTER = re.compile(r"(?i)(\d{4})[-/ ]?Q([1-4])|Q([1-4])[-/ ]?(\d{4})")
_WEEK = re.compile(r"(?i)(\d{4})[- ]?W(\d\d?)(?:-([1-7]))?")
# How the months begin in English, and in German, French, Spanish, Italian, Dutch and Portuguese.
_MONTHS = (
    "jan|jän|ene|gen",
    "feb|f[eé]v",
    "mar|mär|mrz|maa|mrt",
    "apr|avr|abr",
    "may|mai|mag|mei",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|ao[uû]|ago",
    "sep|set",
    "oct|okt|ott|out",
    "nov",
    "d[eé]c|dez|dic",
)
_YEARS_AHEAD = 5  # plans and due dates run this far into the future, and records do not


class Day(NamedTuple):
    """A moment as read. If its year had two digits, it is in the 2000s for now."""

    moment: datetime
    short_year: bool = False


def read_day(cell: str, order: str) -> Day:
    """One cell without a time of day. A ValueError means that it is no date."""
    if parts := open_parts(cell):
        if not parts[1].isdigit() and order == "month-first":
            order = "day-first"
        year, month, day = (parts[index] for index in ORDERS[order])
        return _day(year, month, day)
    if match := _NAME_FIRST.fullmatch(cell):
        return _day(match[3], match[1], match[2] or "1")
    if match := _YEAR_FIRST.fullmatch(cell):
        return _day(match[1], match[2], match[3] or "1")
    if match := _MONTH_AND_YEAR.fullmatch(cell):
        return _day(match[2], match[1], "1")
    if match := _QUARTER.fullmatch(cell):
        return Day(datetime(int(match[1] or match[4]), 3 * int(match[2] or match[3]) - 2, 1))
    if match := _WEEK.fullmatch(cell):
        return Day(datetime.fromisocalendar(int(match[1]), int(match[2]), int(match[3] or 1)))
    return _in_words(cell)


def by_pattern(cell: str, pattern: str) -> Day:
    moment = datetime.strptime(cell, pattern).replace(tzinfo=None)
    return _short(moment) if "%y" in pattern else Day(moment)


def open_parts(cell: str) -> tuple[str, ...] | None:
    """The three parts of a date that does not show by its form which of them is the day."""
    match = _THREE_NUMBERS.fullmatch(cell) or _NAME_IN_THE_MIDDLE.fullmatch(cell)
    return match.groups() if match else None


def _day(year: str, month: str, day: str) -> Day:
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError(year)
    short = len(year) == 2
    return Day(datetime(int(year) + 2000 * short, _month(month), int(day)), short)


def _month(part: str) -> int:
    if part.isdigit():
        return int(part)
    for number, starts in enumerate(_MONTHS, 1):
        if re.match(starts, part.lower()):
            return number
    raise ValueError(part)


def _short(moment: datetime) -> Day:
    return Day(moment.replace(year=2000 + moment.year % 100), True)


def _in_words(cell: str) -> Day:
    """Any other spelling, such as "Tue, 5th March 2024"."""
    if not re.search(r"[A-Za-z]{3}|^\d{8}T", cell):
        raise ValueError(cell)  # dateutil would guess the order of bare numbers, cell by cell
    # A part that the cell lacks comes from the default, so two defaults expose it.
    with warnings.catch_warnings(action="ignore"):
        one, other = (
            parser.parse(cell, default=datetime(year, year % 10, 1), ignoretz=True)
            for year in (2001, 2002)
        )
    if one != other:
        raise ValueError(cell)
    return Day(one) if f"{one.year:04}" in cell else _short(one)


def readings(cells: Sequence[str]) -> dict[str, list[datetime]]:
    """For each order, the days of cells with open parts, up to the first that it cannot read."""
    found: dict[str, list[Day]] = {order: [] for order in ORDERS}
    for order, days in found.items():
        try:
            days.extend(read_day(cell, order) for cell in cells)
        except ValueError:
            continue
    return {order: with_centuries(days) for order, days in found.items()}


def plausible(
    cells: Sequence[str], found: dict[str, list[datetime]], remembered: str | None
) -> list[str]:
    """The orders that read all of the cells, and that someone might have meant."""
    valid = [order for order in ORDERS if len(found[order]) == len(cells)]
    if names_months(cells) and "month-first" in valid:
        valid.remove("month-first")
    if "year-first" not in valid or len(valid) == 1 or remembered == "year-first":
        return valid
    if names_months(cells):
        doubtful = _end_in_days(cells)  # 05-Mar-24 is day-first by wide custom
    else:
        # 31/01/24 is rarely in 2031: a month's days would be scattered over decades.
        spans = {order: max(found[order]) - min(found[order]) for order in valid}
        doubtful = spans["year-first"] == min(spans.values())
    return valid if doubtful else valid[:-1]


def names_months(cells: Sequence[str]) -> bool:
    return all(map(_NAME_IN_THE_MIDDLE.fullmatch, cells))


def lack_a_year(cells: Sequence[str]) -> bool:
    """Whether cells such as Jan-20 are days of a month, and not months of a year."""
    matches = map(_NAME_FIRST.fullmatch, cells)
    return all(match and not match[2] for match in matches) and _end_in_days(cells)


def _end_in_days(cells: Sequence[str]) -> bool:
    """Whether the last numbers run over most of a month's days, up to its end."""
    lasts = {int(match[1]) for cell in cells if (match := re.search(r"\D(\d\d)$", cell))}
    return len(lasts) > 15 and min(lasts) >= 1 and 28 <= max(lasts) <= 31


def with_centuries(days: Sequence[Day], near: int | None = None) -> list[datetime]:
    """The moments, with two-digit years in the shortest span that is not far in the future.

    Args:
        near: A year that the span should end close to, such as a model's latest.
    """
    years = sorted({day.moment.year for day in days if day.short_year})
    if not years:
        return [day.moment for day in days]
    # On a circle of a hundred years, the span starts after the widest gap.
    _, start = max((b - a, b) for a, b in pairwise([years[-1] - 100, *years]))
    end = max(year + 100 * (year < start) for year in years)
    near = max((day.moment.year for day in days if not day.short_year), default=near)
    if near is None:
        this_year = date.today().year
        shift = 100 * min((this_year + _YEARS_AHEAD - end) // 100, (this_year + 1 - start) // 100)
    else:
        shift = 100 * round((near - end) / 100)
    return [
        _in_year(moment, moment.year + shift + 100 * (moment.year < start)) if short else moment
        for moment, short in days
    ]


def _in_year(moment: datetime, year: int) -> datetime:
    """29 February 00 exists in 2000 alone, and no date lies outside the years 1 to 9999."""
    try:
        return moment.replace(year=year)
    except ValueError:
        return moment
