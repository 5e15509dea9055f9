"""Decide from a first file what each column is, or why a model should not learn from it."""

from __future__ import annotations

import re

import numpy as np
import polars as pl

from .._errors import listed, quoted
from .columns import Column, category_text, finite_values, one_unit, size_of
from .formats.header import name_key
from .messages import UserError
from .table import Table
from .values import cells
from .values.numbers import Numbers, parse_numbers

IDENTIFIERS = "identifiers"
ROW_NUMBERS = "row numbers"

_ID_NAME = re.compile(r"\b(id|uuid|guid)$|^id\b")
_COUNTER_NAME = re.compile(
    r"^(row ?(names?|num(ber)?)?|index( level \d+)?|idx|#|unnamed.*)$"
    r"|\b(no|nr|num|number)\.?$"
)
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|\d\d?[- ]\p{L}{3,9}[- ]\d{2,4}|\p{L}{3,9} \d\d?, \d{4})([T ]|$)"
)
_FEW = 20  # so few distinct values are a category, however short the file
_MANY = 50  # with more, a column's name or its long cells suffice to rule a category out
_MOST_LEVELS = 10_000  # more than any code book has that a classifier could learn from
# Any letters that all cells share are a unit. Where they differ, they are codes unless like these.
_COMMON_UNIT = re.compile(
    r"[kmcμ]?[gml]|lbs?|oz|t|mi|ft|in|gal|h|hrs?|min|m?s|sec|[kmgt]b|[km]?wh?|°[cf]|km/h|mph|m/s"
    r"|[A-Z]{3}|.*[^\w\s]"  # a currency, or the per cent sign
)
_CERTAIN = ("constant", "empty", "neither numbers nor text")


def describe(
    table: Table, name: str, *, keep_case: bool, forced: bool, later: bool = False
) -> tuple[Column, pl.Series] | str:
    """A column's description and values, or the reason to leave it out.

    Args:
        forced: Use it even if it looks like row numbers, identifiers, dates or free text.
        later: It was empty in earlier rows, so one value throughout does not make it constant.
    """
    raw = table.column(name)
    if not cells.is_simple(raw):
        return "neither numbers nor text"
    numbers = parse_numbers(table, name)
    if numbers.convincing and not _are_codes(raw, numbers):
        if not later and np.all(numbers.values == numbers.values[0]) and len(numbers.units) < 2:
            return "constant"
        return _as_numbers(table, name, numbers, forced=forced)

    text = category_text(table, name, [])
    distinct = text.drop_nulls().unique()
    if not len(distinct):
        return "empty"
    if not forced and (reason := _not_a_category(name, text, len(distinct))):
        return reason
    if distinct.str.to_lowercase().is_in(["true", "false"]).all():
        column = Column(name, "boolean")
        values = column.read(table, name, keep_case=keep_case)
    else:
        column = Column(name, "category")
        values = column.read_levels(table, name, keep_case=keep_case, learn=True)
    if values.n_unique() == 1 and not later:
        return "constant"
    if not numbers.convincing and numbers.filled > text.count() / 2:
        position = int(numbers.unread.argmax())
        table.notices.note(
            f"{table.where(name, position)}: {quoted(table.text(name)[position])} is not a number, "
            "so the column is taken as categories (see --missing)"
        )
    return column, values


def tell_left_out(table: Table, left_out: dict[str, str], *, any_used: bool) -> None:
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    lines = {reason: f"{listed(names, 10)} ({reason})" for reason, names in by_reason.items()}
    if not any_used:
        why = f"; left out {', '.join(lines.values())}" if lines else ""
        raise UserError(f"{table.path} has no column to learn from besides label and time{why}")
    lines.pop("dropped", None)
    if lines:
        advice = "; --keep overrules this" if lines.keys() - set(_CERTAIN) else ""
        table.notices.note(f"left out {', '.join(lines.values())}{advice}")


def _are_codes(raw: pl.Series, numbers: Numbers) -> bool:
    """Whether digits are names: 00501, 2013PASS and 2012FAIL, or seats 12A and 14C."""
    if numbers.units and raw.str.extract(r"\d([A-Z])\s*$").drop_nulls().n_unique() > 1:
        return True
    if len(numbers.units) > 1:
        return not all(map(_COMMON_UNIT.fullmatch, numbers.units)) or raw.n_unique() <= _FEW
    if raw.dtype != pl.String or not numbers.whole:
        return False
    return bool(raw.str.contains(r"^\s*0\d+\s*$").any())


def _as_numbers(
    table: Table, name: str, numbers: Numbers, *, forced: bool
) -> tuple[Column, pl.Series] | str:
    unit = one_unit(table, name, numbers)
    if not forced and not unit and numbers.whole and (reason := _numbering(name, numbers.known)):
        return reason
    values = finite_values(table, name, numbers)
    return Column(name, "number", unit=unit, size=size_of(numbers)), values


def _numbering(name: str, values: np.ndarray) -> str | None:
    """Whether whole numbers count or name the rows instead of measuring them."""
    key = _words(name)
    distinct = len(np.unique(values))
    all_differ = distinct == len(values)
    counting = len(values) > 1 and np.mean(np.diff(values) == 1) > 0.9
    if all_differ and distinct > _FEW and np.ptp(values) < 1.1 * distinct:  # hardly any is skipped
        return ROW_NUMBERS
    if _COUNTER_NAME.search(key) and (counting or (all_differ and distinct > _FEW)):
        return ROW_NUMBERS
    if _ID_NAME.search(key) and (distinct > _FEW or all_differ):
        return IDENTIFIERS
    return None


def _not_a_category(name: str, text: pl.Series, distinct: int) -> str | None:
    filled = text.drop_nulls()
    sample = filled.head(cells.SAMPLE)
    if sample.str.contains(_DATE).sum() > 0.9 * len(sample):
        return "dates"
    words = 1 + sample.str.count_matches(" ").to_numpy().mean()
    if words >= 4 and distinct > 5 and (distinct > _MANY or len(filled) < len(text) / 2):
        return "free text"
    # A value that comes fewer than three times, on average, teaches nothing.
    rare = distinct > max(_FEW, len(filled) / 3) or 5 < distinct == len(filled)
    if rare or distinct > _MOST_LEVELS:
        return "free text" if words >= 2.5 else IDENTIFIERS
    if distinct > _MANY and (_ID_NAME.search(_words(name)) or _words(name) == "name"):
        return IDENTIFIERS
    return None


def _words(name: str) -> str:
    """A name's key, with "customerId" as two words."""
    return name_key(re.sub(r"(?<=[a-z])(?=I[Dd]$)", " ", name))
