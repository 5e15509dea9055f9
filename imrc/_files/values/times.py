"""Read the time column: dates in their many spellings, plain numbers, or names such as FY2004."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..._data.time import natural_order
from ..._errors import quoted
from ..messages import UserError
from ..table import Table
from . import cells, days, digit_dates
from .numbers import parse_numbers

DATE_FORMATS = (*days.ORDERS, "excel", "unix", "number")

_NUMBER = r"^[+-]?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?$"
_CLOCK = (
    r"(?i)(?:T|,? )(?<h>[0-9]{1,2}):(?<m>[0-9]{2})(?::(?<s>[0-9]{2}(?:[.,][0-9]+)?))?"
    r" ?(?<half>[ap])?(?:\.?m\.?)? ?(?:Z|[A-Z]{3,4})? ?(?:[+-]\d\d(?::?\d\d)?)?$"
)
_SEASON = re.compile(r"\d\d(\d\d) ?[-/–] ?(?:\d\d)?(\d\d)")
_DAY_SECONDS = 86_400
_MOST_SECONDS = 200_000 * _DAY_SECONDS  # five centuries either side of 1970
_KINDS = {"date": "a date (see --date-format)", "number": "a plain number"}


class _AmbiguousError(UserError):
    """Dates that can be read in two ways, as against cells that are no dates."""


def read_times(
    table: Table, name: str, kind: str | None = None, near: int | None = None
) -> np.ndarray:
    """Each row's time: datetime64[us], float64 or text, with NaT, NaN or "" where there is none.

    Times of day are taken as written, so that a row stays in its local day.

    Args:
        kind: What a fitted model's times are: "date", "number" or "name".
        near: The year of its latest period, which settles the century of two-digit years.
    """
    first_format = table.remembered.get("date_format")
    if table.options.date_format is None and first_format not in (None, *days.ORDERS):
        # The first file needed a flag. This one probably does, unless it was saved another way.
        like_first = replace(table, options=replace(table.options, date_format=first_format))
        with suppress(UserError):
            return read_times(like_first, name, kind, near)
    few, places = table.distinct(name)
    times = _TimeColumn(few, name, kind, near).read()[places]
    known = ~is_empty(times)
    if kind not in (None, kind_of(times)) and known.any():
        position = int(known.argmax())
        raise UserError(
            f"{table.where(name, position)}: {quoted(table.text(name)[position])} is not "
            f"{_KINDS.get(str(kind), 'the name of a period')}, as the model's times are"
        )
    return times


def kind_of(times: np.ndarray) -> str:
    return {"M": "date", "U": "name"}.get(times.dtype.kind, "number")


def is_empty(times: np.ndarray) -> np.ndarray:
    return times == "" if kind_of(times) == "name" else np.isnan(times)


@dataclass
class _TimeColumn:
    table: Table
    name: str
    kind: str | None
    near: int | None

    @property
    def given(self) -> str | None:
        return self.table.options.date_format

    def read(self) -> np.ndarray:
        column = self.table.column(self.name)
        if isinstance(column.dtype, pl.Datetime):
            column = column.dt.replace_time_zone(None)
        if isinstance(column.dtype, pl.Date | pl.Datetime):
            return column.cast(pl.Datetime("us"), strict=False).to_numpy()
        text = self.table.text(self.name)
        if self.kind == "name":
            return _as_names(text)
        if self.given and "%" in self.given:
            return self._each_day(text, lambda cell: days.by_pattern(cell, str(self.given)))
        if text.str.contains(_NUMBER).sum() > text.count() / 2 or not text.count():
            return self._from_numbers()
        distinct = text.drop_nulls().unique().to_list()
        may_be_names = self.kind is None and self.given is None
        if may_be_names and _are_seasons(distinct):
            return _as_names(text)
        try:
            return self._from_text(text)
        except UserError as error:
            if may_be_names and not isinstance(error, _AmbiguousError) and _are_names(distinct):
                return _as_names(text)
            raise

    def _from_numbers(self) -> np.ndarray:
        values, unread, *_ = parse_numbers(self.table, self.name)
        if unread.any():
            raise self._unreadable(int(unread.argmax()))
        if self.given == "number" or self.kind == "number" or np.isnan(values).all():
            return values
        if self.given not in ("excel", "unix") and (dates := self._from_digits(values)) is not None:
            return self._announced(values, dates)
        if self.given in days.ORDERS:
            raise UserError(
                f"{self.table.path}: column {quoted(self.name)} holds plain numbers, which "
                f"--date-format {self.given} does not describe; give a pattern such as %d%m%Y"
            )
        count = self.given or digit_dates.counted_from(values)
        if count is None:
            return values
        seconds = digit_dates.seconds_since_1970(values, count)
        if np.nanmax(np.abs(seconds)) > _MOST_SECONDS:
            raise UserError(
                f"{self.table.path}: column {quoted(self.name)} is out of range for {count} dates"
            )
        ticks = pl.Series(np.round(seconds * 1e6)).fill_nan(None).cast(pl.Int64)
        return self._announced(values, ticks.cast(pl.Datetime("us")).to_numpy())

    def _from_digits(self, values: np.ndarray) -> np.ndarray | None:
        numbers = pl.Series(values).fill_nan(None)
        distinct = numbers.drop_nulls().unique()
        # A model of dates may be sent Excel's days, which a few layouts would fit by accident.
        expected = self.given is not None or (
            self.kind == "date" and digit_dates.counted_from(values) is None
        )
        for spelt in digit_dates.spellings(distinct.to_list(), expected=expected):
            try:
                return self._from_text(numbers.replace_strict(distinct, spelt, default=None))
            except _AmbiguousError:
                raise
            except UserError:
                continue
        return None

    def _announced(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        if self.given is None:
            position = int(np.nanargmin(values))
            self.table.notices.note(
                f"read {self.table.text(self.name)[position]} in column {quoted(self.name)} as "
                f"{times[position].astype('M8[D]')}; if it is no date, pass --date-format number"
            )
        return times

    def _from_text(self, text: pl.Series) -> np.ndarray:
        """Few days are distinct, so each is parsed with care. Times of day are arithmetic."""
        text = text.str.normalize("NFKC")
        day = text.str.replace(_CLOCK, "")
        order = self._order(day)
        midnight = self._each_day(day, lambda cell: days.read_day(cell, order))
        if day.equals(text):
            return midnight
        seconds = _seconds_into_day(text).to_numpy()
        if (late := seconds > _DAY_SECONDS).any():
            raise self._unreadable(int(late.argmax()))
        return midnight + np.round(seconds * 1e6).astype("m8[us]")

    def _each_day(self, text: pl.Series, read: Callable[[str], days.Day]) -> np.ndarray:
        """Apply `read` once to each distinct cell."""
        distinct = text.drop_nulls().unique(maintain_order=True)
        found = []
        for cell in distinct:
            try:
                found.append(read(cell))
            except (ValueError, ArithmeticError, re.error):
                raise self._unreadable(cells.first(text == cell)) from None
        moments = days.with_centuries(found, self.near)
        if years := [m.year for m, day in zip(moments, found, strict=True) if day.short_year]:
            span = min(years) if min(years) == max(years) else f"{min(years)} to {max(years)}"
            self.table.notices.note(
                f"read the two-digit years in column {quoted(self.name)} as {span}; "
                "write four digits if another century is meant"
            )
        parsed = pl.Series(moments, dtype=pl.Datetime("us"))
        times = text.replace_strict(distinct, parsed, default=None, return_dtype=parsed.dtype)
        return times.cast(parsed.dtype).to_numpy()

    def _order(self, day: pl.Series) -> str:
        """Which of the numbers in 01/02/24 is the day."""
        distinct = day.drop_nulls().unique(maintain_order=True).to_list()
        if days.lack_a_year(distinct):
            raise _AmbiguousError(
                f"{self.table.where(self.name, cells.first(day.is_not_null()))}: "
                f"{quoted(distinct[0])} looks like a day without a year; add the year, "
                "or pass --date-format %b-%y if the number is one"
            )
        if self.given in days.ORDERS:
            return str(self.given)
        unsettled = [cell for cell in distinct if days.open_parts(cell)]
        if not unsettled:
            return "day-first"
        remembered = self.table.remembered.get("date_format")
        readings = days.readings(unsettled)
        valid = days.plausible(unsettled, readings, remembered)
        if not valid:
            order = max(readings, key=lambda order: len(readings[order]))
            cell = unsettled[len(readings[order])]
            raise UserError(
                f"{self.table.where(self.name, cells.first(day == cell))}: {quoted(cell)} is not a "
                f"{order} date like those above it; write all dates one way"
            )
        order = valid[0]
        differing = [
            i for i in range(len(unsettled)) if len({readings[way][i] for way in valid}) > 1
        ]
        if differing and remembered not in valid:
            index = differing[0]
            position = cells.first(day == unsettled[index])
            choices = " or ".join(
                f"{(moment := readings[way][index]).day} {moment:%B %Y} (--date-format {way})"
                for way in valid
            )
            raise _AmbiguousError(
                f"{self.table.where(self.name, position)}: "
                f"{quoted(self.table.text(self.name)[position])} may be {choices}; say which"
            )
        if differing:
            order = str(remembered)
            self.table.notices.note(
                f"read dates as {order}, as in the model's first file (see --date-format)"
            )
        if (differing or len(valid) == 1) and not days.names_months(unsettled):
            self.table.habits["date_format"] = order
        return order

    def _unreadable(self, position: int) -> UserError:
        advice = (
            f"does not fit --date-format {self.given}"
            if self.given
            else "is not a date or a number; correct it, or pass a pattern like "
            "--date-format %d.%m.%Y"
        )
        cell = self.table.text(self.name)[position]
        return UserError(f"{self.table.where(self.name, position)}: {quoted(cell)} {advice}")


def _seconds_into_day(text: pl.Series) -> pl.Series:
    clock = text.str.extract_groups(_CLOCK).struct.unnest()
    hour, minute, second = (
        pl.col(part).str.replace(",", ".").cast(pl.Float64).fill_null(0) for part in "hms"
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    return clock.select(3600 * hour + 60 * minute + second).to_series()


def _are_seasons(distinct: list[str]) -> bool:
    """Whether each is a year and the next. One such as 2011-12 may as well be a month."""
    matches = [_SEASON.fullmatch(cell) for cell in distinct]
    return len(distinct) > 1 and all(m and (int(m[1]) + 1) % 100 == int(m[2]) for m in matches)


def _are_names(distinct: list[str]) -> bool:
    """Whether they have a natural order, and are not dates with a slip such as 30 February."""
    numbers = max(len(re.findall(r"\d+", cell)) for cell in distinct)
    slips = [cell for cell in distinct if re.fullmatch(r"\d{4}\W\d\d?|\d\d?\W\d{4}", cell)]
    if numbers > 2 or (slips and len(distinct) > 1):
        return False
    return natural_order(distinct) is not None


def _as_names(text: pl.Series) -> np.ndarray:
    return text.fill_null("").to_numpy().astype(str)
