"""Read CSV and TSV, with any separator and line end, a block of lines at a time."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ..messages import Notices
from ..table import ReadOptions, Table, stored
from .records import Records
from .text import find_encoding, lines_of

_BLOCK_CELLS = 1_000_000
_LEAST_BLOCK_LINES = 1000  # a block has a cost for each column, which its lines must outweigh
_TELLING_CELLS = 50  # a row that starts with so many empty ones is left to the careful reader


def read_delimited(
    path: Path,
    content: bytes,
    wanted: Sequence[str],
    options: ReadOptions,
    notices: Notices,
    remembered: Mapping[str, str],
) -> Table:
    encoding = options.encoding or find_encoding(path, content, notices, remembered.get("encoding"))
    records = Records(path, lines_of(path, content, encoding), wanted, notices)
    numbers = [np.empty(0, int)]

    def runs() -> Iterator[list[pl.Series]]:
        size = max(_BLOCK_CELLS // len(records.names), _LEAST_BLOCK_LINES)
        for block in notices.progress(records.blocks(size), "Reading"):
            rows, columns = _plain_block(records, block) or _any_block(records, block)
            numbers.append(rows)
            yield columns

    parts = stored(runs())
    habits = {"separator": records.separator}
    if not (encoding := codecs.lookup(encoding).name).startswith("utf"):
        habits["encoding"] = encoding
    rows = np.concatenate(numbers)
    return Table(path, records.names, parts, rows, options, notices, habits=habits)


def _any_block(records: Records, block: list[str]) -> tuple[np.ndarray, list[pl.Series]]:
    """The numbers of a block's rows, and its columns, null where a cell is empty."""
    rows = list(records.rows(block))
    columns = zip(*(cells for _, cells in rows), strict=True)
    return (
        np.array([number for number, _ in rows], int),
        [pl.Series([cell or None for cell in column], dtype=pl.String) for column in columns],
    )


def _plain_block(records: Records, block: list[str]) -> tuple[np.ndarray, list[pl.Series]] | None:
    """The same ten times faster, if each line is a whole row with nothing to mend or to skip."""
    separator, width = records.separator, len(records.names)
    # A first line of our own, or Polars might take the first cell for the mark of a packed file.
    text = "".join(["-\n", *block, "" if block[-1].endswith("\n") else "\n"])
    bare = _without_quoted_cells(text, separator) if '"' in text else text
    if (
        pl.Series([bare]).str.contains_any(['"', "\ufeff", f"{separator} ", "\n "])[0]
        or bare.count(separator) != len(block) * (width - 1)  # and Polars refuses a longer row
    ):
        return None
    schema = {str(position): pl.String for position in range(width)}
    try:
        frame = pl.read_csv(
            text.encode(), has_header=False, skip_lines=1, separator=separator, schema=schema
        )
    except pl.exceptions.PolarsError:
        return None
    if len(frame) != len(block) or _has_rows_to_skip(frame, records.names):
        return None
    first, records.number = records.number + 1, records.number + len(block)
    return np.arange(first, records.number + 1), frame.get_columns()


def _without_quoted_cells(text: str, separator: str) -> str:
    """A NUL in place of each quoted cell that is within one line and has nothing around it."""
    mark = "\\t" if separator == "\t" else re.escape(separator)
    marked = pl.Series([text]).str.replace_all(r'"(?:[^"\r\n]|"")+"', "\x00")
    if marked.str.contains(rf"[^{mark}\n]\x00|\x00[^{mark}\r\n]")[0]:
        return text
    return marked[0]


def _has_rows_to_skip(frame: pl.DataFrame, names: list[str]) -> bool:
    """Whether a row may be empty or repeat the header. Its first cell mostly rules that out."""
    for position, name in enumerate(names[:_TELLING_CELLS]):
        cells = frame.to_series(position).str.strip_chars().fill_null("")
        suspect = (cells == "") | (cells == name)
        if not suspect.any():
            return False
        frame = frame.filter(suspect)
    return True
