"""A file's cells, whatever its format, handed out a column or a batch of rows at a time."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from .._errors import listed, quoted
from .formats.header import name_key
from .messages import Notices, UserError, closest
from .values import cells

# A cell of text takes 16 bytes or more, so a table is compressed from about 200 MB on.
_MOST_LOOSE_CELLS = 12_000_000
_BATCH_CELLS = 1_000_000

Piece = pl.Series | bytes  # a run of one column's cells, as they are or compressed


@dataclass(frozen=True)
class ReadOptions:
    """The flags that settle how a file is read. None leaves it to the file's own evidence."""

    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    missing: tuple[str, ...] | None = None
    in_seconds: bool = False  # durations, as a model of format 1 or 2 has learned them; else days


@dataclass
class Table:
    """Named columns, each of text or of the type that Parquet or Excel stored.

    Attributes:
        parts: Runs of rows, each with a piece for every column.
        rows: The number by which the user finds each row in their file.
        kept: The positions of the rows that are in use; None for all.
        habits: How this file is written, where it shows: "separator", "encoding", "decimal"
            and "date_format".
        remembered: The habits of a model's first file. They settle what this one leaves open.
        decimal_marks: Those that its columns need, once a doubtful number has made us look.
        digest: Of the file's bytes.
    """

    path: Path
    names: list[str]
    parts: list[list[Piece]]
    rows: np.ndarray
    options: ReadOptions
    notices: Notices
    kept: np.ndarray | None = None
    habits: dict[str, str] = field(default_factory=dict)
    remembered: dict[str, str] = field(default_factory=dict)
    decimal_marks: set[str] | None = None
    digest: str = ""
    _latest: tuple[int, pl.Series] | None = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {name_key(name): name for name in reversed(self.names)}

    def get(self, name: str) -> str | None:
        """The file's own spelling of a column's name, if it has that column."""
        return name if name in self._positions else self._names_by_key.get(name_key(name))

    def find(self, name: str, purpose: str) -> str:
        if (own := self.get(name)) is not None:
            return own
        guess = closest(name, self.names)
        hint = f"did you mean {quoted(guess)}?" if guess else f"it has {listed(self.names, 12)}"
        raise UserError(f"{self.path} has no column {quoted(name)} {purpose}; {hint}")

    def column(self, name: str) -> pl.Series:
        column = self.column_at(self._positions[name])
        return column if self.kept is None else column.gather(self.kept)

    def column_at(self, position: int) -> pl.Series:
        """A column with all of the file's rows, in use or not."""
        if self._latest is None or self._latest[0] != position:  # one is asked for several times
            self._latest = position, pl.concat(_unpacked(part[position]) for part in self.parts)
        return self._latest[1]

    def text(self, name: str, missing: tuple[str, ...] | None = None) -> pl.Series:
        """A column as tidy text, null where a value is missing."""
        if self.options.missing is not None:
            missing = self.options.missing
        elif missing is None:
            missing = cells.MISSING + cells.PERHAPS_MISSING
        column = self.column(name)
        if not cells.is_simple(column):
            raise UserError(
                f"{self.path}: column {quoted(name)} holds lists or bytes, not numbers or text"
            )
        return cells.by_distinct(cells.as_text(column), lambda text: cells.tidy(text, missing))

    def distinct(self, name: str) -> tuple[Table, np.ndarray]:
        """A table of one column's distinct cells, and where each of our rows is in it."""
        column = self.column(name)
        if column.dtype != pl.String:
            return self, np.arange(len(self))
        column = column.fill_null("")
        firsts = column.arg_unique()
        few = column.gather(firsts)
        table = replace(self, names=[name], parts=[[few]], rows=self.rows[firsts], kept=None)
        return table, column.cast(pl.Enum(few)).to_physical().to_numpy()

    def batches(self) -> Iterator[list[pl.Series]]:
        """The columns of a run of the rows in use, as the file has them, for each run in order."""
        start, size = 0, max(_BATCH_CELLS // len(self.names), 1000)
        for part in self.parts:
            columns = [_unpacked(piece) for piece in part]
            stop = start + len(columns[0])
            if self.kept is not None:
                low, high = np.searchsorted(self.kept, [start, stop])
                columns = [column.gather(self.kept[low:high] - start) for column in columns]
            for offset in range(0, len(columns[0]), size):
                yield [column.slice(offset, size) for column in columns]
            start = stop

    def keep(self, mask: np.ndarray) -> None:
        """Go on with only these of the rows in use."""
        if not mask.all():
            self.kept = np.flatnonzero(mask) if self.kept is None else self.kept[mask]
            self.rows = self.rows[mask]

    def where(self, name: str, position: int) -> str:
        return f"{self.path}, row {self.rows[position]}, column {quoted(name)}"

    def some_rows(self, mask: np.ndarray) -> str:
        """Where to look, such as "rows 4, 9, 17, ..."."""
        rows = self.rows[mask]
        shown = ", ".join(map(str, rows[:3])) + (", ..." if len(rows) > 3 else "")
        return f"row {shown}" if len(rows) == 1 else f"rows {shown}"


def stored(runs: Iterable[list[pl.Series]]) -> list[list[Piece]]:
    """Runs of rows as a table's parts, so that a large file never stands in memory as text."""
    parts: list[list[Piece]] = []
    count = 0
    for columns in runs:
        if columns and len(columns[0]):
            count += len(columns) * len(columns[0])
            parts.append([c if count <= _MOST_LOOSE_CELLS else _packed(c) for c in columns])
    return parts


def _packed(column: pl.Series) -> bytes:
    column.to_frame("cells").write_ipc(buffer := io.BytesIO(), compression="lz4")
    return buffer.getvalue()


def _unpacked(piece: Piece) -> pl.Series:
    return pl.read_ipc(io.BytesIO(piece)).to_series() if isinstance(piece, bytes) else piece
