"""One column that a model learns from: what the first file showed, and later files held to it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from .._data.values import LARGEST_VALUE
from .._errors import counted, listed, quoted
from .messages import UserError
from .table import Table
from .values import cells, spellings
from .values.numbers import PERHAPS_MULTIPLES, Numbers, parse_numbers, warn_unread
from .values.times import read_times

# Among categories these words are answers like any other.
_ANSWERS = ("none", "nil", "missing", "unknown")
# 12% is 0.12. Written with and without the sign, sizes this far apart are not the same thing.
_PER_CENT_GAP = 10


@dataclass
class Column:
    """Saved field by field with the model.

    Attributes:
        kind: "number", "boolean", "category", "date", or "empty" until a file fills it.
        levels: The names of a category's values.
        unit: The unit or currency that numbers were written with.
        size: The mean of the numbers' absolute values; None if no file has shown it.
        former_size: Only in a model of version 1: about that mean, as it was read then.
    """

    name: str
    kind: str
    levels: list[str] = field(default_factory=list)
    unit: str | None = None
    size: float | None = None
    former_size: float | None = None

    def read(self, table: Table, own: str, *, keep_case: bool, learn: bool = False) -> pl.Series:
        """The values in a later file, whose name for this column is `own`."""
        if self.kind == "category":
            return self.read_levels(table, own, keep_case=keep_case, learn=learn)
        if self.kind == "date":
            return pl.Series(read_times(table, own, "date"))
        if self.kind == "empty":
            return pl.Series([None]).new_from_index(0, len(table))
        numbers = parse_numbers(table, own)
        mostly_words = np.count_nonzero(numbers.unread) > numbers.filled
        if self.kind == "boolean" or (mostly_words and (self.size or 0) <= 1):
            numbers = _truths(table, own)
        if self.former_size and numbers.multiple > 1 and numbers.filled:
            # Version 1 read 15k as 15. Keep to that where it is nearer to what the model holds.
            dropped = size_of(numbers) > self.former_size * numbers.multiple**0.5
            numbers = numbers._replace(values=numbers.values / (numbers.multiple if dropped else 1))
        values = self._checked(table, own, numbers)
        return values.cast(pl.Boolean) if self.kind == "boolean" else values

    def read_levels(self, table: Table, own: str, *, keep_case: bool, learn: bool) -> pl.Series:
        text = category_text(table, own, self.levels)
        names = spellings.names_in(text, self.levels, keep_case=keep_case)
        known = set(self.levels)
        new = [name for name in dict.fromkeys(names.values()) if name not in known]
        if spellings.is_yes_and_no(self.levels) and len(new) == len(set(names.values())) > 1:
            raise UserError(
                f"{table.path}: column {quoted(own)} holds {listed(new)}, where the model knows "
                f"{listed(self.levels)}; write them that way"
            )
        if learn:
            tell_merged(table, own, names)
        values = spellings.renamed(text, names)
        if new and known:
            rows = int(values.is_in(new).sum())
            tell = table.notices.warn if rows > len(table) / 2 else table.notices.note
            tell(
                f"column {quoted(own)} has "
                + ("new categories" if learn else "categories that the model does not know")
                + f" in {counted(rows, 'row')}: {listed(new)}"
            )
        if learn:
            self.levels += new
        return values

    def _checked(self, table: Table, own: str, numbers: Numbers) -> pl.Series:
        if np.count_nonzero(numbers.unread) > numbers.filled:
            position = int(numbers.unread.argmax())
            raise UserError(
                f"{table.where(own, position)}: the model needs "
                f"{'true or false' if self.kind == 'boolean' else 'a number'}, "
                f"not {quoted(table.text(own)[position])}"
            )
        unit = one_unit(table, own, numbers)
        if unit != self.unit and numbers.filled:
            self._compare_units(table, own, numbers, unit)
        return finite_values(table, own, numbers)

    def _compare_units(self, table: Table, own: str, numbers: Numbers, unit: str | None) -> None:
        position = numbers.units[unit] if unit else int(np.isnan(numbers.values).argmin())
        found = (
            f"{table.where(own, position)}: {quoted(table.text(own)[position])} has "
            f"{_unit_name(unit)}, and the model's first file had {_unit_name(self.unit)}"
        )
        size = size_of(numbers)
        apart = self.size and size and max(size / self.size, self.size / size) > _PER_CENT_GAP
        if (unit and self.unit) or ("%" in (unit, self.unit) and apart):
            raise UserError(f"{found}; convert the column")
        if "%" in (unit, self.unit):
            table.notices.note(f"{found}; 12% was taken as 0.12")
        elif self.size is not None:
            table.notices.warn(f"{found}; they were taken to be on one scale")


def category_text(table: Table, name: str, known: list[str]) -> pl.Series:
    """Tidy cells, null where they stand for no value. A `known` level never does."""
    words = {level.lower() for level in known} if known else set(_ANSWERS)
    text = table.text(name, tuple(set(cells.MISSING + cells.PERHAPS_MISSING) - words))
    if table.options.missing is None and "None" not in known:
        return cells.blank(text, text == "None")  # as Python writes a gap
    return text


def tell_merged(table: Table, name: str, names: dict[str, str]) -> None:
    if merged := spellings.merged(names):
        # Only a difference in letters can be kept; 1.0 and 1 are always one.
        by_case = merged[0].lower() == names[merged[0]].lower()
        table.notices.note(
            f"in column {quoted(name)}, took {quoted(merged[0])} as {quoted(names[merged[0]])}"
            + (f", and likewise {listed(merged[1:])}" if merged[1:] else "")
            + (" (see --keep-case)" if by_case else "")
        )


def one_unit(table: Table, name: str, numbers: Numbers) -> str | None:
    """The unit that a column's numbers are written with, if any. Two are refused."""
    unit = next(iter(numbers.units), None)
    places = sorted([*numbers.units.values(), *([] if numbers.bare is None else [numbers.bare])])
    if len(places) > 1:
        one, other = list(numbers.units.values())[:2] if len(numbers.units) > 1 else places
        text = table.text(name)
        found = (
            f"{table.where(name, one)} has {quoted(text[one])}, but row {table.rows[other]} has "
            f"{quoted(text[other])}"
        )
        if len(numbers.units) > 1 or unit in PERHAPS_MULTIPLES:
            raise UserError(f"{found}; write the column in one unit, or leave it out")
        table.notices.warn(f"{found}; they were taken to be on one scale")
    return unit


def finite_values(table: Table, name: str, numbers: Numbers) -> pl.Series:
    if (beyond := np.abs(numbers.values) > LARGEST_VALUE).any():
        position = int(beyond.argmax())
        raise UserError(
            f"{table.where(name, position)}: {numbers.values[position]:g} is beyond the limit "
            f"of {LARGEST_VALUE:g}"
        )
    warn_unread(table, name, numbers)
    return pl.Series(numbers.values, nan_to_null=True)


def size_of(numbers: Numbers) -> float:
    return float(np.abs(numbers.known).mean())


def _truths(table: Table, name: str) -> Numbers:
    """Yes and no, in any spelling, as 1 and 0."""
    text = table.text(name)
    truths = {cell: spellings.truth(cell) for cell in text.drop_nulls().unique()}
    values = text.replace_strict(truths, default=None, return_dtype=pl.Boolean).cast(pl.Float64)
    return Numbers(values.to_numpy(), (text.is_not_null() & values.is_null()).to_numpy(), {})


def _unit_name(unit: str | None) -> str:
    return f"the unit {quoted(unit)}" if unit else "no unit"
