"""Read numbers as people write them: 1,234.5 or 1.234,5, (12), $12, 12 %, 12 kg, 12k."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from ..._data.values import number_in
from ..._errors import counted, quoted
from ..messages import UserError
from ..table import Table
from . import cells

_DIGITS = {
    # Commas may also group by twos, as in India.
    ".": r"^[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ '’]\d{3})+))(?:\.\d*)?|\.\d+)",
    ",": r"^[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:[. '’]\d{3})+)(?:,\d*)?|,\d+)",
}
_EXPONENT = r"(?:[eE][+-]?\d+)?$"
_TWO_READINGS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_CURRENCY = r" ?((?:US|[ACRS]|NZ|HK)?\p{Sc}|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY)\b) ?"
_CURRENCY_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_SUFFIX = r"([\d.]) ?(%|[\p{L}°][\p{L}°/]{0,5}[23]?)$"
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "mn": 1e6, "Mio": 1e6, "bn": 1e9}
# Metres and bytes, unless the column shows that it counts in multiples.
PERHAPS_MULTIPLES = {"m": 1e6, "B": 1e9, "b": 1e9}
_WORKBOOK_DAY = "1899-12-31 "  # on which a workbook puts a time of day
_TIMED = rf"^({_WORKBOOK_DAY}|-?\d+ days?,? \+?)?\d\d?:\d\d(:\d\d(\.\d+)?)?$"  # or a duration
_LARGEST = 1e150  # the square of anything larger overflows
_FEW_CODES = 10  # whole numbers with no more values than this may be codes, not measurements


class Numbers(NamedTuple):
    """What a column says, taken as numbers.

    Attributes:
        values: NaN where there is none. Per cents are shares, and 1.2k is 1200.
        unread: The cells that hold something other than a number.
        units: Each unit or currency that is written, with the position of its first cell.
        bare: Where some cells have a unit, the position of the first that lacks it and is not 0.
        multiple: The largest that a suffix such as k stood for.
    """

    values: np.ndarray
    unread: np.ndarray
    units: dict[str, int]
    bare: int | None = None
    multiple: float = 1.0

    @property
    def known(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]

    @property
    def filled(self) -> int:
        return len(self.values) - int(np.count_nonzero(np.isnan(self.values)))

    @property
    def whole(self) -> bool:
        return not any(np.any(v > np.floor(v)) for v in (self.values[: cells.SAMPLE], self.values))

    @property
    def convincing(self) -> bool:
        """Whether these are numbers with a few stray words, rather than codes such as 1, 2, 3+."""
        share = self.filled / max(self.filled + int(np.count_nonzero(self.unread)), 1)
        if share >= 0.95 or share <= 0.5:
            return share >= 0.95
        return not self.whole or len(np.unique(self.known)) > _FEW_CODES


def parse_numbers(table: Table, name: str) -> Numbers:
    column = table.column(name)
    if table.options.missing is None and (plain := _plain(table, column)) is not None:
        return _finite(plain, np.zeros(len(plain), bool), {})
    text = table.text(name)
    if not text.str.contains("[0-9]").any():
        return Numbers(np.full(len(text), np.nan), text.is_not_null().to_numpy(), {})
    if column.dtype.is_numeric():
        return _finite(text.cast(pl.Float64), np.zeros(len(text), bool), {})
    # Each distinct cell is read once.
    distinct = text.drop_nulls().unique(maintain_order=True)
    if distinct.head(1).str.contains(_TIMED).all() and distinct.str.contains(_TIMED).all():
        lengths = [number_in(cell.removeprefix(_WORKBOOK_DAY)) for cell in distinct]
        values = text.replace_strict(distinct, lengths, default=None, return_dtype=pl.Float64)
        return _finite(values, (text.is_not_null() & values.is_null()).to_numpy(), {})
    bare, factor, unit = _undressed(distinct)
    readings = {mark: _read(bare, mark) for mark in _DIGITS}
    mark = table.options.decimal or _decimal_mark(table, name, text, distinct, readings)
    # Per cents are divided, since 12 × 0.01 is not the number nearest to 0.12.
    read = (readings[mark] * factor).zip_with(unit.ne_missing("%"), readings[mark] / 100)
    values = text.replace_strict(distinct, read, default=None, return_dtype=pl.Float64)
    rows = np.flatnonzero((text.is_first_distinct() & text.is_not_null()).to_numpy())
    unit = cells.blank(unit.fill_null(""), read.is_null() | (unit.is_null() & (read == 0)))
    firsts = (unit.is_first_distinct() & unit.is_not_null()).arg_true()
    units = {unit[index]: int(rows[index]) for index in firsts}
    without = units.pop("", None)
    numbers = _finite(values, (text.is_not_null() & values.is_null()).to_numpy(), units)
    return numbers._replace(bare=without if units else None, multiple=factor.to_numpy().max())


def warn_unread(table: Table, name: str, numbers: Numbers) -> None:
    if numbers.unread.any():
        position = int(numbers.unread.argmax())
        others = int(numbers.unread.sum()) - 1
        table.notices.warn(
            f"{table.where(name, position)}: {quoted(table.text(name)[position])} is not a finite "
            "number and was taken as empty"
            + (f", like {counted(others, 'more cell')}" if others else "")
        )


def _plain(table: Table, column: pl.Series) -> pl.Series | None:
    """The quick way, for stored numbers and for text that can be read in only one way."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64)
    if column.dtype != pl.String or table.options.decimal == ",":
        return None
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() > column.null_count():
        strays = column.filter(values.is_null()).unique()
        if cells.tidy(strays, cells.MISSING + cells.PERHAPS_MISSING).count():
            return None
    # 1.234 may be a thousand and more, unless some cell has another number of decimals.
    for some in (column.head(cells.SAMPLE // 10), column):
        pointed = some.filter(some.str.contains(r"[0-9]\.|\.[0-9]"))
        if not pointed.str.contains(_TWO_READINGS).all():
            return values
    return None if len(pointed) else values


def _finite(values: pl.Series, unread: np.ndarray, units: dict[str, int]) -> Numbers:
    array = values.to_numpy()
    if (huge := (array > _LARGEST) | (array < -_LARGEST)).any():
        return Numbers(np.where(huge, np.nan, array), unread | huge, units)
    return Numbers(array, unread, units)


def _undressed(text: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
    """Each cell's digits with a leading sign, the multiple that it counts in, and its unit."""
    bare = text.str.normalize("NFKC").str.replace_all("[−–]", "-")
    currency = bare.str.extract(_CURRENCY).replace(_CURRENCY_SIGNS)
    bare = bare.str.replace(_CURRENCY, "").str.replace(r"^\((.+)\)$", "-${1}")
    suffix = bare.str.extract(_SUFFIX, 2)
    bare = bare.str.replace(_SUFFIX, "${1}").str.replace(r"^(.+)-$", "-${1}")
    in_multiples = suffix.is_in(list(_MULTIPLES)).any() or currency.count()
    multiples = _MULTIPLES | (PERHAPS_MULTIPLES if in_multiples else {})
    factor = suffix.replace_strict(multiples, default=1.0, return_dtype=pl.Float64).fill_null(1.0)
    suffix = cells.blank(suffix, factor != 1).str.to_lowercase()
    return bare, factor, currency.zip_with(currency.is_not_null(), suffix)


def _read(bare: pl.Series, mark: str) -> pl.Series:
    digits = cells.blank(bare, ~bare.str.contains(_DIGITS[mark] + _EXPONENT))
    digits = digits.str.replace_all(rf"[^\d{mark}eE+-]", "").str.replace(",", ".", literal=True)
    return digits.cast(pl.Float64, strict=False)


def _needing(readings: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """For each decimal mark, the cells that need it; no entry if none do."""
    point, comma = readings["."].is_not_null(), readings[","].is_not_null()
    masks = {".": point & ~comma, ",": comma & ~point}
    return {mark: mask for mark, mask in masks.items() if mask.any()}


def _decimal_mark(
    table: Table, name: str, text: pl.Series, distinct: pl.Series, readings: dict[str, pl.Series]
) -> str:
    """The mark that the column's distinct cells need, or else the file's other cells."""
    readable = distinct.filter(readings["."].is_not_null() | readings[","].is_not_null())
    if text.is_in(readable.implode()).sum() <= text.count() / 2:
        return "."
    needing = _needing(readings)
    if len(needing) == 2:
        point, comma = (cells.first(text == distinct[cells.first(needing[m])]) for m in ".,")
        raise UserError(
            f"{table.where(name, point)} has {quoted(text[point])}, but row {table.rows[comma]} "
            f"has {quoted(text[comma])}; use one decimal mark, or pass --decimal point or comma"
        )
    differ = (readings["."] != readings[","]).fill_null(False)
    if not needing and not differ.any():
        return "."
    if mark := next(iter(needing), None) or _mark_elsewhere(table):
        table.habits["decimal"] = mark
        return mark
    index = cells.first(differ)
    cell, mark = distinct[index], table.remembered.get("decimal")
    if mark != "," and table.habits.get("separator") != ";" and "." in cell:
        return "."
    if mark:
        table.notices.note(
            f"read {quoted(cell)} in column {quoted(name)} as {readings[mark][index]:g}, "
            "as in the model's first file (see --decimal)"
        )
        return mark
    raise UserError(
        f"{table.where(name, cells.first(text == cell))}: {quoted(cell)} is "
        f"{readings['.'][index]:g} with a decimal point and {readings[','][index]:g} with a "
        "decimal comma; pass --decimal point or --decimal comma"
    )


def _mark_elsewhere(table: Table) -> str | None:
    """The one mark that the file's columns of numbers need. It is looked for once."""
    if table.decimal_marks is None:
        table.decimal_marks = set()
        for column in next(table.batches()):
            if column.dtype == pl.String:
                text = cells.tidy(column.head(cells.SAMPLE), cells.MISSING)
                bare = _undressed(text)[0]
                readings = {mark: _read(bare, mark) for mark in _DIGITS}
                table.decimal_marks.update(
                    m for m in _needing(readings) if readings[m].count() > 0.9 * text.count()
                )
    return next(iter(table.decimal_marks)) if len(table.decimal_marks) == 1 else None
