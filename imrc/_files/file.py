"""A saved table once it is open: its cells, the options that settle them, and notices about it."""

import difflib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .._arguments import option
from .._arrays import Array, Indices
from .._data.values import MISSING, PERHAPS_MISSING
from .._errors import InputError, Message, Option, counted, listed, quoted, warn

DATE_FORMATS = ("day-first", "month-first", "year-first", "excel", "unix", "number")
MARKS = {"point": ".", "comma": ","}
GAPS = MISSING + PERHAPS_MISSING
SAMPLE = 2000  # so many cells show how a column is written


class FileWarning(Message, UserWarning):
    """A file was read in a way that may be wrong."""


class FileNote(FileWarning):
    """Something in a file was assumed or left out, most likely rightly."""


def note(*parts: str | Option, see: str | None = None, kind: type[Warning] = FileNote) -> None:
    """`see` names the argument that would have it otherwise."""
    warn(kind(*parts, " (see ", Option(see), ")") if see else kind(*parts))


doubt = partial(note, kind=FileWarning)


@dataclass(frozen=True)
class ReadOptions:
    """What settles how a file is read. None leaves it to the file's own evidence."""

    date_format: str | None = None
    decimal: str | None = None
    missing: list[str] | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.date_format is not None and "%" not in str(self.date_format):
            option("date_format", self.date_format, *DATE_FORMATS, besides="like %d.%m.%Y")
        if self.decimal is not None:
            option("decimal", self.decimal, *MARKS)
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            option("encoding", self.encoding, besides="the name of one, such as cp1250")


@dataclass
class File:
    """A table as it was saved: each column is text, or has the type that Parquet or Excel stored.

    Attributes:
        remembered: The habits of a model's first file. They settle what this one leaves open.
        habits: How this one is written, where it shows: "separator", "encoding", "decimal" and
            "date_format"; and the unit of its stored "durations".
        first_row: The number that a spreadsheet shows beside the first row of `cells`.
        kept: The positions in `cells` of the rows in use.
        decimal_marks: Those that its columns need, once a doubtful number has made us look.
    """

    path: Path
    options: ReadOptions
    remembered: dict[str, str] = field(default_factory=dict)
    habits: dict[str, str] = field(default_factory=dict)
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    first_row: int = 1
    kept: Indices = field(default_factory=lambda: np.arange(0))
    digest: str = ""
    decimal_marks: set[str] | None = None

    def __len__(self) -> int:
        return len(self.kept)

    @property
    def rows(self) -> Indices:
        return self.first_row + self.kept

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {name_key(name): name for name in reversed(self.cells.columns)}

    def get(self, name: str | None) -> str | None:
        """The file's own spelling of a column's name, if it has that column."""
        exact = name is None or self.cells.get_column(name, default=None) is not None
        return name if exact else self._names_by_key.get(name_key(str(name)))

    def find(self, name: str, *purpose: str | Option) -> str:
        if own := self.get(name):
            return own
        raise InputError(f"{self.path} has no column {quoted(name)}", *purpose, self.hint(name))

    def hint(self, name: str) -> str:
        """For a message about a column that is absent."""
        for key in difflib.get_close_matches(name_key(name), self._names_by_key, n=1):
            return f"; did you mean {quoted(self._names_by_key[key])}?"
        return f"; it has {listed(self.cells.columns, 12)}"

    def column(self, name: str) -> pl.Series:
        return self.cells[name] if len(self) == len(self.cells) else self.cells[name][self.kept]

    def text(self, name: str, gaps: Sequence[str] = GAPS) -> pl.Series:
        """A column as tidy text, null where it is empty or holds one of the words for a gap."""
        if not is_simple(column := self.column(name)):
            raise self.fault(name, None, "holds lists or bytes, not numbers or text")
        return tidy(column, gaps if self.options.missing is None else self.options.missing)

    def row_of(self, name: str, cell: str) -> int:
        return self.rows[self.text(name, ()).index_of(cell) or 0]

    def where(self, name: str, cell: str | None) -> str:
        """The start of a sentence about a column, or about the first such cell in it."""
        if cell is None:
            return f"{self.path}: column {quoted(name)} "
        return f"{self.path}, row {self.row_of(name, cell)}, column {quoted(name)}: {quoted(cell)} "

    def fault(self, name: str, cell: str | None, *parts: Any, kind: Any = InputError) -> InputError:
        return kind(self.where(name, cell), *parts, column=name)

    def some_rows(self, mask: Array, what: str) -> str:
        """Such as "2 rows without a time (rows 4, 9)"."""
        rows = self.rows[mask].tolist()
        shown = f"row{'s' * (len(rows) > 1)} {listed(rows, 3, str)}"
        return f"{counted(len(rows), 'row')} {what} ({shown})"


def name_key(name: str) -> str:
    """A column's name without the case, spacing and Unicode form that vary between exports."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def is_simple(column: pl.Series) -> bool:
    """Whether its cells are single values, such as a CSV file could hold."""
    return not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object))


def as_text(column: pl.Series) -> pl.Series:
    """A column as a CSV file would have it, whatever Parquet or Excel stored."""
    if not is_simple(column):
        return pl.Series([c and str(c) for c in column.to_list()], dtype=pl.String, strict=False)
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def tidy(column: pl.Series, gaps: Sequence[str] = ()) -> pl.Series:
    """Text without stray spaces; null where it is empty or spelt as one of `gaps`."""
    text = as_text(column)
    repeats = len(text) > SAMPLE and text.head(SAMPLE).n_unique() < 0.9 * SAMPLE
    cells = before = text.drop_nulls().unique() if repeats else text
    if cells.str.contains(r"[^ -~]|  |^ | $").any():
        cells = cells.str.normalize("NFC").str.replace_all(r"[\x00\u200b\ufeff]", "")
        cells = cells.str.replace_all(r"\s+", " ").str.strip_chars()
    cells = blank(cells, cells.str.to_lowercase().is_in(["", *(g.strip().lower() for g in gaps)]))
    return text if cells.equals(before) else mapped(text, before, cells) if repeats else cells


def blank(cells: pl.Series, where: pl.Series) -> pl.Series:
    return pl.select(pl.when(~where).then(cells)).to_series()


def mapped(cells: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    """Each cell's counterpart in `new`, or null if it is not in `old`."""
    return cells.replace_strict(old, new, default=None, return_dtype=new.dtype).cast(new.dtype)
