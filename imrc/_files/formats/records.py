"""The one CSV reader: lines of text to numbered rows of cells. It needs no table library."""

from __future__ import annotations

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from ..._errors import counted, listed, quoted
from ..messages import Notices, UserError
from .header import HEAD_ROWS, column_names, find_header, name_key
from .text import find_encoding, lines_of

if TYPE_CHECKING:
    from _csv import Reader

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells

_SEPARATORS = ",;\t|"
_MOST_CELL_CHARACTERS = 10_000_000
_BLOCK_LINES = 1000


class Records:
    """The rows below a header that is found, with the separator, among the first lines.

    Attributes:
        names: The column names, "" where there is none.
        footnotes: Whether a row of a single cell is a remark to skip, or else a short row.
        lines: The lines that are still to be read.
        number: That of the last row read.
    """

    def __init__(
        self,
        path: Path,
        lines: Iterator[str],
        wanted: Sequence[str],
        notices: Notices,
        *,
        footnotes: bool = True,
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _MOST_CELL_CHARACTERS))
        self.path, self.notices, self.footnotes = path, notices, footnotes
        top = [line.lstrip("\ufeff") for line in islice(lines, HEAD_ROWS)]
        if top and "\x00" in top[0]:
            raise UserError(f"{path} is not a table; if it is text, pass its --encoding")
        try:
            heads = {mark: list(_reader(top, mark)) for mark in _SEPARATORS}
        except csv.Error as error:
            raise UserError(f"{path} is not a table: {error}") from None
        headers = {mark: find_header(head, wanted) for mark, head in heads.items()}
        self.separator = max(heads, key=lambda mark: (headers[mark].found, _agreement(heads[mark])))
        header = headers[self.separator]
        self.names = column_names(path, heads[self.separator], header, notices)

        above = _reader(top, self.separator)
        self.number = sum(1 for _ in islice(above, header.row + 1))
        self.lines = chain(top[above.line_num :], lines)
        self._short: list[int] = []
        self._named = max(position for position, name in enumerate(self.names, 1) if name)
        # RFC 4180, but for spaces around a quoted cell, and quotation marks inside an unquoted one.
        mark = re.escape(self.separator)
        cell = rf' *+(?:"(?:[^"]++|"")*+" *+|(?!")[^{mark}\r\n]*+)'
        self._well_quoted = re.compile(rf"{cell}(?:{mark}{cell})*+[\r\n]*")

    def blocks(self, size: int = _BLOCK_LINES) -> Iterator[list[str]]:
        """Runs of lines. Pass each to `rows`, or add its length to `number`, before the next."""
        while block := list(islice(self.lines, size)):
            yield block
        if self._short:
            self.notices.warn(
                f"too few cells in {counted(len(self._short), 'row')} "
                f"(first: row {self._short[0]}); the last columns were taken as empty there"
            )

    def rows(self, block: list[str]) -> Iterator[Row]:
        """The rows that start in a block and hold data, each as wide as the header."""
        width = len(self.names)
        for cells in self._records(block):
            self.number += 1
            if not any(map(str.strip, cells)):
                continue
            if self._repeats_header(cells):
                self.notices.note("skipped rows that repeat the column names")
                continue
            if any(map(str.strip, cells[width:])):
                raise UserError(
                    f"{self.path}, row {self.number} has {len(cells)} cells under {width} column "
                    "names; a cell that holds the separator needs quotation marks"
                )
            if self.footnotes and len(cells) == 1 and self._named > 2:
                self.notices.note(f"skipped row {self.number}, a single cell: {quoted(cells[0])}")
                continue
            if len(cells) < self._named:
                self._short.append(self.number)
            yield self.number, cells[:width] + [""] * (width - len(cells))

    def _records(self, block: list[str]) -> Iterator[list[str]]:
        """Split lines into cells. A quoted cell that runs past the block draws further lines."""
        spanned: list[str] = []  # the lines of the record being read

        def noting() -> Iterator[str]:
            for line in chain(block, self.lines):
                spanned.append(line)
                yield line

        reader = _reader(noting(), self.separator)
        while reader.line_num < len(block):
            spanned.clear()
            try:
                cells = next(reader)
            except csv.Error:  # a cell beyond any sensible length
                raise self._misquoted() from None
            sound = '"' not in spanned[0] or self._well_quoted.fullmatch("".join(spanned))
            # Many programs write tabs without any quoting, so there a stray mark is no damage.
            if (len(spanned) > 1 and sound) or (not sound and self.separator == "\t"):
                rows = self._whole_rows(spanned)
            else:
                rows = None
            if rows:
                self.notices.warn(
                    f"took a quotation mark in row {self.number + 1} as text, since its line "
                    "is a whole row without it"
                )
                yield from rows
            elif sound:
                yield cells
            else:
                raise self._misquoted()

    def _whole_rows(self, lines: list[str]) -> list[list[str]] | None:
        """The lines as rows, if they are that rather than one row with line breaks in a cell."""
        rows = [line.rstrip("\r\n").split(self.separator) for line in lines if line.strip()]
        if len(self.names) < 2 or any(len(r) != len(self.names) for r in rows):
            return None
        if self.separator == "\t":
            return rows
        # Prose has commas too, so the lines must also agree on where their numbers are.
        numeric = {tuple(cell.lstrip(' "-')[:1].isdigit() for cell in row[:2]) for row in rows}
        return rows if len(rows) > 1 and len(numeric) == 1 and any(numeric.pop()) else None

    def _repeats_header(self, cells: list[str]) -> bool:
        if len(self.names) < 2 or cells[0].strip().lstrip("\ufeff").strip('"') != self.names[0]:
            return False
        return [" ".join(cell.split()) for cell in cells[1:]] == self.names[1:]

    def _misquoted(self) -> UserError:
        return UserError(
            f"{self.path}, row {self.number + 1}: a quotation mark is unclosed or out of place"
        )


def named_cells(
    path: Path, names: Sequence[str], encoding: str | None = None
) -> Iterator[tuple[str, list[str]]]:
    """For each row of a small file, where it is and its cells in the named columns."""
    content, notices = path.read_bytes(), Notices()
    lines = lines_of(path, content, encoding or find_encoding(path, content, notices))
    records = Records(path, lines, names, notices, footnotes=False)
    positions = {name_key(name): position for position, name in enumerate(records.names)}
    if absent := [name for name in names if name_key(name) not in positions]:
        raise UserError(f"{path} has no column {listed(absent)}; it has {listed(records.names)}")
    chosen = [positions[name_key(name)] for name in names]
    for block in records.blocks():
        for number, cells in records.rows(block):
            yield f"{path}, row {number}", [cells[position].strip() for position in chosen]
    for notice in notices.all:
        if notice.level == "warning":
            warnings.warn(notice.text.replace("--encoding", "encoding"), stacklevel=2)


def _reader(lines: Iterable[str], separator: str) -> Reader:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _agreement(head: list[list[str]]) -> tuple[int, int]:
    """How many rows a separator cuts into one number of cells, and that number."""
    widths = Counter(len(row) for row in head if len(row) > 1)
    return max(((rows, width) for width, rows in widths.items()), default=(0, 0))
