"""How one column becomes numbers for the model. These records are saved with it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from .._data.input import LARGEST_VALUE
from . import cells
from .messages import UserError, counted, listed, quoted
from .numbers import parse_numbers, warn_unread
from .table import Table

MAX_LEVELS = 50
_SPARE_LEVELS = 2
EMPTY = -1


@dataclass
class Number:
    """(value − centre) / scale. An empty cell becomes `fill`, and is flagged if `flagged`."""

    name: str
    fill: float | None = None
    centre: float = 0.0
    scale: float = 1.0
    flagged: bool = False

    @classmethod
    def of(cls, name: str, values: np.ndarray) -> Number:
        known = values[~np.isnan(values)]
        median, mean, spread = float(np.median(known)), float(known.mean()), float(known.std())
        return cls(name, median, mean, spread or 1.0, len(known) < len(values))

    @property
    def width(self) -> int:
        return 1 + self.flagged

    def read(self, table: Table, name: str) -> np.ndarray:
        """The values of a later file's column, NaN where empty."""
        numbers = parse_numbers(table, name)
        empty = np.isnan(numbers.values)
        if numbers.unread.sum() > (~empty).sum() or (self.fill is None and empty.any()):
            position = int((numbers.unread if numbers.unread.any() else empty).argmax())
            cell = table.column(name)[position]
            raise UserError(
                f"{table.where(name, position)}: the model needs a number, "
                f"not {quoted(cell) if cell else 'an empty cell'}"
            )
        beyond = np.abs(numbers.values - self.centre) > LARGEST_VALUE * self.scale
        if beyond.any():
            position = int(beyond.argmax())
            raise UserError(
                f"{table.where(name, position)}: {numbers.values[position]:g} is too far from "
                "the values that the model has learned"
            )
        warn_unread(table, name, numbers)
        return numbers.values

    def encode(self, values: np.ndarray, out: np.ndarray) -> None:
        empty = np.isnan(values)
        out[:, 0] = (np.where(empty, self.fill or 0.0, values) - self.centre) / self.scale
        if self.flagged:
            out[:, 1] = empty


@dataclass
class Category:
    """An indicator per level, and a last one for all other values. An empty cell sets none.

    A model's width is fixed, so a few indicators are kept spare for levels that come later.
    """

    name: str
    levels: list[str]
    width: int
    keep_case: bool = False

    @classmethod
    def of(cls, name: str, levels: list[str], keep_case: bool) -> Category:
        kept = levels[:MAX_LEVELS]
        return cls(name, kept, len(kept) + _SPARE_LEVELS + 1, keep_case)

    def read(self, table: Table, name: str, *, learn: bool = False) -> np.ndarray:
        """Each row's level in a later file. With `learn`, new levels take the spare indicators."""
        keys = cells.category_key(table.text(name), self.keep_case)
        new = [key for key in cells.commonest(keys) if key not in self.levels]
        room = self.width - 1 - len(self.levels) if learn else 0
        if new[:room]:
            self.levels += new[:room]
            table.notices.note(f"column {quoted(name)} has new categories: {listed(new[:room])}")
        if new[room:]:
            rows = int(keys.is_in(new[room:]).sum())
            tell = table.notices.warn if rows > len(keys) / 2 else table.notices.note
            tell(
                f"column {quoted(name)} has categories that the model does not know, taken as "
                f"'other' in {counted(rows, 'row')}: {listed(new[room:])}"
            )
        return self.codes(keys)

    def codes(self, keys: pl.Series) -> np.ndarray:
        codes = keys.replace_strict(self.levels, range(len(self.levels)), default=self.width - 1)
        return np.where(keys.is_null().to_numpy(), EMPTY, codes.to_numpy()).astype(np.int8)

    def encode(self, values: np.ndarray, out: np.ndarray) -> None:
        out[:] = values[:, None] == np.arange(self.width)


Feature = Number | Category
