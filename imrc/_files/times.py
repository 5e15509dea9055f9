"""The time column: dates, plain numbers or names such as FY2004."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl

from .._arrays import Floats
from .._data.time import natural_order
from .._errors import InputError, Option, quoted
from .file import File, mapped, note
from .values import read_numbers

# As for strptime, but "-" is any of - / . and a space is any gap, or none beside a letter.
_FORMATS = (
    *("%Y-%m-%d", "%Y-%m", "%m-%Y", "%Y M %m", "%Y-M%m-%d", "%Y 年 %m 月 %d 日", "%Y 年 %m 月"),
    *("%d %b %Y", "%b %d %Y", "%b %d %y", "%Y %b %d", "%b %Y", "%b %y", "%Y %b"),
    *("%Y Q%q", "Q%q %Y", "%Y W%V", "%Y W%V-%u"),
)
# The formats that depend on custom. With those above, one order must fit every cell.
_ORDERS = {
    "day-first": ("%d-%m-%Y", "%d-%m-%y", "%d %b %y"),
    "month-first": ("%m-%d-%Y", "%m-%d-%y", "%d %b %y"),
    "year-first": ("%y-%m-%d", "%y %b %d"),
}

# How the months begin in English, and in German, French, Spanish, Italian, Dutch and Portuguese.
_MONTHS = (
    *("jan|jän|ene|gen", "feb|fev|fév", "mar|mär|mrz|maa|mrt", "apr|avr|abr", "may|mai|mag|mei"),
    *("jun|juin|giu", "jul|juil|lug", "aug|aou|aoû|ago", "sep|set", "oct|okt|ott|out", "nov"),
    "dec|déc|dez|dic",
)
_RESPELT = {
    r"(?i)\(?\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\)?|\b(?:the|of|at) ": "",
    r"(?i)(\d)(?:st|nd|rd|th)\b": "$1",
    r"(?i) (\d\d?) ?([ap]m)\b": " $1:00$2",
    r"^(\d{4})(\d\d)(\d\d)([T ])": "$1-$2-$3$4",  # 20240305T133000
    r"T(\d\d)(\d\d)(\d\d)": "T$1:$2:$3",
    r"T(\d\d)(\d\d)": "T$1:$2",
    r"T(\d\d)Z?$": "T$1:00",
}
_CLOCK = (
    r"(?i)(?:^|T|:|,? (?:- )?)(?<h>[0-9]{1,2})[:h](?<m>[0-9]{2})(:(?<s>[0-9]{2}([.,][0-9]+)?))?"
    r"( ?(?<half>[ap])\.?(m\.?|$))?( ?(Z|[A-Z]{3,4})\b| ?[+-]\d\d?(:?\d\d)?| \(.*\))*"  # the zone
)

# Dates in one number: how it is printed, with any zeros that a spreadsheet took from its ends;
# its parts; the same date with its parts apart; and how many distinct numbers rule out an accident.
_Y, _M, _D, _HM = r"((?:1[89]|2[01])\d\d)", "(0[1-9]|1[0-2])", r"([0-3]\d)", r"([0-2]\d)([0-5]\d)"
_DIGIT_DATES = (
    (".0f", _Y + _M, r"\1-\2", 1),
    (".0f", _Y + _M + _D, r"\1-\2-\3", 1),
    (".0f", _Y + _M + _D + _HM, r"\1-\2-\3 \4:\5", 1),
    (".0f", _Y + _M + _D + _HM + r"([0-5]\d)", r"\1-\2-\3 \4:\5:\6", 1),
    ("08.0f", _D + _D + _Y, r"\1/\2/\3", 1),
    ("07.4f", rf"{_M}\.{_Y}", r"\2-\1", 3),
    (".2f", rf"{_Y}\.{_M}", r"\1-\2", 3),
    ("06.0f", _M + _Y, r"\2-\1", 3),
    (".0f", _Y + r"(0[1-9]|[1-4]\d|5[0-3])", r"\1-W\2", 3),
    (".0f", _Y + "([1-4])", r"\1-Q\2", 5),
    ("06.0f", r"(\d\d)(\d\d)(\d\d)", r"\1/\2/\3", 5),
)

_Day = tuple[datetime, bool]  # and whether its year had two digits, and is in the 2000s for now


class _AmbiguousError(InputError):
    """Dates that can be read in two ways, as against cells that are no dates."""


def read_times(
    file: File, name: str, kind: str | None = None, near: int | None = None
) -> pl.Series:
    """Each row's date, number or name. A time of day is as written, so a row stays in its day.

    Args:
        kind: What a fitted model's times are: "date", "number" or "name".
        near: The year of its latest period, which settles the century of two-digit years.
    """
    given, first = file.options.date_format, file.remembered.get("date_format")
    if given is None and first not in (None, *_ORDERS):
        # The first file needed a format. This one probably does, unless it was saved another way.
        with suppress(InputError):
            return _TimeReader(file, name, first, kind, near).read()
    return _TimeReader(file, name, given, kind, near).read()


@dataclass
class _TimeReader:
    """Its methods give a time for each of the column's distinct `cells`."""

    file: File
    name: str
    given: str | None
    kind: str | None
    near: int | None
    cells: pl.Series = field(init=False)

    def read(self) -> pl.Series:
        if (times := self.file.column(self.name)).dtype in (pl.Date, pl.Datetime):
            local = times if times.dtype == pl.Date else times.dt.replace_time_zone(None)
            times = local.cast(pl.Datetime("us"), strict=False)
        elif (times := self.file.text(self.name)).count() and self.kind != "name":
            firsts = (times.is_first_distinct() & times.is_not_null()).arg_true()
            self.cells = times.gather(firsts)
            times = mapped(times, self.cells, self._from_cells(firsts))
        kind = {pl.Datetime("us"): "date", pl.Float64(): "number"}.get(times.dtype, "name")
        if self.kind not in (None, kind) and times.count():
            what = f"is not a {self.kind}, as the model's times are (see ", Option("date_format")
            raise self.file.fault(self.name, self.file.text(self.name).drop_nulls()[0], *what, ")")
        return times

    def _from_cells(self, firsts: pl.Series) -> pl.Series:
        cells = self.cells
        if self.given and "%" in self.given:
            return self._with_centuries([_by_pattern(cell, self.given) for cell in cells], cells)
        numerals = cells.str.contains(r"^[+-]?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?$")
        if numerals.sum() > len(cells) / 2:
            return self._from_numbers(read_numbers(self.file, self.name).values[firsts])
        may_be_names = self.kind is None and self.given is None
        if may_be_names and len(cells) > 1 and all(map(_is_season, cells)):
            return cells
        try:
            return self._from_text(cells)
        except InputError as error:
            if may_be_names and not isinstance(error, _AmbiguousError) and _are_names(cells):
                return cells
            raise

    def _from_numbers(self, values: Floats) -> pl.Series:
        if np.isnan(values).any():
            raise self._unreadable(int(np.isnan(values).argmax()))
        if "number" in (self.given, self.kind):
            return pl.Series(values)
        # Unix time has 9 to 11 digits in seconds, and three more for each finer unit down to ns.
        ticks = 1000 ** np.clip((np.log10(max(values.max(), 1)) - 8) // 3, 0, 3)
        seconds = {"excel": np.round((values - 25_569) * 86_400), "unix": values / ticks}
        since = {"excel": -4.8e8, "unix": 6e8}  # as dates, they lie from 1954 or 1989 on, to 2065
        count = next((c for c, s in seconds.items() if since[c] < s.min() <= s.max() < 3e9), None)
        # A model of dates may be sent Excel's days, which a few layouts would fit by accident.
        expected = self.given is not None or (self.kind == "date" and count is None)
        dates = None if self.given in seconds else self._from_digits(values, expected)
        if dates is None:
            if not (count := self.given or count):
                return pl.Series(values)
            if count in _ORDERS or np.abs(seconds[count]).max() > 1.7e10:  # five centuries
                raise self._unreadable(int(np.abs(values).argmax()))
            dates = pl.Series(np.round(seconds[count] * 1e6).astype(np.int64).astype("M8[us]"))
        if self.given is None:
            at = int(values.argmin())
            read = f"read {self.cells[at]} in column {quoted(self.name)} as {dates[at].date()}"
            note(f"{read}; if it is no date, pass ", Option("date_format", "number"))
        return dates

    def _from_digits(self, values: Floats, expected: bool) -> pl.Series | None:
        """By the first layout that fits all. If dates are `expected`, a few are evidence enough."""
        for form, parts, spelt, least in _DIGIT_DATES:
            # Five digits may as well be a count or Excel's day, so six must show somewhere.
            telling = len(values) >= least and (form != "06.0f" or values.max() >= 100_000)
            fits = (float(t := format(v, form)) == v and re.fullmatch(parts, t) for v in values)
            if (expected or telling) and all(fits):
                dates = [re.sub(parts, spelt, format(value, form)) for value in values]
                try:
                    return self._from_text(pl.Series(dates))
                except _AmbiguousError:
                    raise
                except InputError:
                    continue
        return None

    def _from_text(self, text: pl.Series) -> pl.Series:
        """Few days are distinct, so each is parsed with care. Times of day are arithmetic."""
        text = text.str.normalize("NFKC")
        for spelling, usual in _RESPELT.items():
            text = text.str.replace_all(spelling, usual)
        day = text.str.replace(_CLOCK, "")
        days = day.str.strip_chars(" ,.")
        midnight = self._with_centuries(self._in_one_order(days), days)
        if day.equals(text):
            return midnight
        hour, minute = pl.col("h").cast(float), pl.col("m").cast(float)
        second = pl.col("s").str.replace(",", ".").cast(float).fill_null(0)
        half = pl.col("half").str.to_lowercase()
        hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
        clock = text.str.extract_groups(_CLOCK).struct.unnest()
        seconds = clock.select(3600 * hour + 60 * minute + second).to_series().fill_null(0)
        if (seconds > 86_400).any():
            raise self._unreadable((seconds > 86_400).arg_true()[0])
        return midnight + (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))

    def _in_one_order(self, text: pl.Series) -> list[_Day | None]:
        """The distinct days of `text`. Which of the numbers in 01/02/24 is the day?"""
        days, file = text.unique(maintain_order=True).to_list(), self.file

        def at_day(at: int) -> tuple[str, str]:
            return self.name, self.cells[text.index_of(days[at]) or 0]

        if _end_in_days(days) and all(map(_pattern("%b %y").fullmatch, days)):
            found = "looks like a day without a year; add the year, or if it is one pass "
            pattern = Option("date_format", "%b-%y")
            raise file.fault(*at_day(0), found, pattern, kind=_AmbiguousError)
        read = {order: [_read_day(day, order) for day in days] for order in _ORDERS}
        if self.given in _ORDERS:
            return read[self.given]
        unsettled = [i for i in range(len(days)) if len({read[o][i] for o in read}) > 1]
        if not (valid := [order for order in read if None not in read[order]]):
            at, order = max((read[order].index(None), order) for order in read)
            if at not in unsettled:
                return read[order]  # that cell is no date in any order
            raise file.fault(*at_day(at), f"is not a {order} date like those above it")

        moments = {order: _place_centuries(read[order], None) for order in valid}
        first = file.remembered.get("date_format")
        named = all(re.search(r"[^\W\d]", days[i]) for i in unsettled)
        if len(valid) > 1 and "year-first" in valid and first != "year-first":
            # 05-Mar-24 is day-first by wide custom, and 31/01/24 is rarely in 2031: a month's days
            # would be scattered over decades.
            spans = {order: max(found) - min(found) for order, found in moments.items()}
            if not (_end_in_days(days) if named else spans["year-first"] == min(spans.values())):
                valid.remove("year-first")
        differ = [i for i in unsettled if len({moments[order][i] for order in valid}) > 1]
        if differ and first not in valid:
            ways = {moments[order][differ[0]]: order for order in reversed(valid)}
            parts: list[str | Option] = []
            for day, order in reversed(ways.items()):
                parts += [" or ", f"{day.day} {day:%B %Y} (", Option("date_format", order), ")"]
            raise file.fault(*at_day(differ[0]), "may be ", *parts[1:], kind=_AmbiguousError)
        order = str(first) if differ else valid[0]
        if differ:
            note(f"read dates as {order}, as in the model's first file", see="date_format")
        if (differ or len(valid) == 1) and not named:
            file.habits["date_format"] = order
        return read[order]

    def _with_centuries(self, days: list[_Day | None], text: pl.Series) -> pl.Series:
        """The moment of each cell, from the `days` of the distinct ones of `text`."""
        distinct = text.unique(maintain_order=True)
        if None in days:
            raise self._unreadable(text.index_of(distinct[days.index(None)]) or 0)
        moments = _place_centuries(days, self.near)
        if years := [m.year for m, day in zip(moments, days, strict=True) if day and day[1]]:
            span = " to ".join(map(str, sorted({min(years), max(years)})))
            read = f"read the two-digit years in column {quoted(self.name)} as {span}"
            note(f"{read}; write four digits if another century is meant")
        return mapped(text, distinct, pl.Series(moments, dtype=pl.Datetime("us")))

    def _unreadable(self, at: int) -> InputError:
        cell, given = self.cells[at], Option("date_format", self.given)
        if self.given:
            return self.file.fault(self.name, cell, "does not fit ", given)
        advice = "is not a date or a number; correct it, or give a pattern like %d.%m.%Y as "
        return self.file.fault(self.name, cell, advice, given)


@cache
def _pattern(form: str) -> re.Pattern[str]:
    fields = {"Y": r"\d{4}", "y": r"\d\d", "b": r"[^\W\d_]{3,9}", "q": "[1-4]", "u": "[1-7]"}
    gaps = {"-": " ?[-/.] ?", " ": r"(?:[-/., ']+|(?<!\d)|(?!\d))"}
    form = re.sub("[- ]", lambda gap: gaps[gap[0]], form)
    form = re.sub(r"%(.)", lambda f: f"(?P<{f[1]}>{fields.get(f[1], '[0-9][0-9]?')})", form)
    return re.compile(form, re.IGNORECASE)


def _read_day(cell: str, order: str) -> _Day | None:
    for form in (*_FORMATS, *_ORDERS[order]):
        if found := _pattern(form).fullmatch(cell):
            parts = {
                key: _month(p) if key == "b" else int(p) for key, p in found.groupdict().items()
            }
            year = parts["Y"] if "Y" in parts else 2000 + parts["y"]
            month = parts.get("m", parts.get("b", 3 * parts.get("q", 1) - 2))
            with suppress(ValueError):
                if "V" in parts:
                    return datetime.fromisocalendar(year, parts["V"], parts.get("u", 1)), False
                return datetime(year, month, parts.get("d", 1)), "y" in parts
    return None


def _month(name: str) -> int:
    return next((m for m, start in enumerate(_MONTHS, 1) if re.match(start, name.lower())), 0)


def _by_pattern(cell: str, pattern: str) -> _Day | None:
    with suppress(ValueError, re.error):
        moment, short = datetime.strptime(cell, pattern).replace(tzinfo=None), "%y" in pattern
        return moment.replace(year=2000 + moment.year % 100) if short else moment, short
    return None


def _place_centuries(read: list[_Day | None], near: int | None) -> list[datetime]:
    """Put two-digit years in the shortest span that ends `near` a year, or else not far ahead."""
    days = [day for day in read if day]
    if not (years := sorted({moment.year for moment, short in days if short})):
        return [moment for moment, _ in days]
    # On a circle of a hundred years, the span starts after the widest gap.
    _, start = max((b - a, b) for a, b in pairwise([years[-1] - 100, *years]))
    end, now = max(year + 100 * (year < start) for year in years), date.today().year
    near = max((moment.year for moment, short in days if not short), default=near)
    # Plans and due dates end up to five years from now, and start by next year.
    shift = round((near - end) / 100) if near else min(now + 5 - end, now + 1 - start) // 100
    moments = []
    for moment, short in days:
        with suppress(ValueError):  # 29 February 00 exists in 2000 alone
            moment = moment.replace(moment.year + short * 100 * (shift + (moment.year < start)))
        moments.append(moment)
    return moments


def _end_in_days(cells: list[str]) -> bool:
    """Whether the last numbers run over most of a month's days, up to its end."""
    lasts = {int(match[1]) for cell in cells if (match := re.search(r"\D(\d\d)$", cell))}
    return len(lasts) > 15 and min(lasts) >= 1 and 28 <= max(lasts) <= 31


def _is_season(cell: str) -> bool:
    """Whether it is a year and the next. One such as 2011-12 may as well be a month."""
    years = re.fullmatch(r"\d\d(\d\d) ?[-/–] ?(?:\d\d)?(\d\d)", cell)
    return years is not None and (int(years[1]) + 1) % 100 == int(years[2])


def _are_names(cells: pl.Series) -> bool:
    """Whether they have a natural order, and are not dates with a slip such as 30 February."""
    months = len(cells) > 1 and cells.str.contains(r"^(\d{4}\W\d\d?|\d\d?\W\d{4})$").any()
    dates = months or (cells.str.count_matches(r"\d+") > 2).any()
    return not dates and natural_order(cells.to_list()) is not None
