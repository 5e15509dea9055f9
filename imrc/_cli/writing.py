"""Write rows as CSV in which no cell can run as a spreadsheet's formula."""

from __future__ import annotations

from collections.abc import Iterable
from typing import IO

import polars as pl

_PADDING, _SIGN = r'[\s"\x00]*', r"[=+\-@＝＋－＠]"
_FORMULA = rf"^([\t\r]|{_PADDING}{_SIGN})"
# A spreadsheet that expects another separator starts new cells inside ours.
_INNER_FORMULA = rf"([;\t\r\n]{_PADDING})({_SIGN})"
_NUMBER = r"^\s*[+-][\d.,]*([eE][+-]?\d+)?\s?%?\s*$"


def write_csv(
    header: list[str], batches: Iterable[list[pl.Series]], out: IO[bytes], separator: str
) -> None:
    # One look at a whole batch is far quicker than one at each cell, and most need no more:
    # they have no sign but the minus of a plain number, and no quoted or padded cell.
    end = rf"{separator}\n"
    suspect = rf'[[=+@＝＋－＠"\r;\t]--[{separator}]]|(^|[{end}])[\s\x00]*-[0-9.]*[^0-9.{end}]'

    def as_csv(columns: list[pl.Series]) -> str:
        frame = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
        return frame.write_csv(include_header=False, separator=separator)

    def write(columns: list[pl.Series]) -> None:
        text = as_csv(columns)
        if pl.Series([text]).str.contains(suspect)[0]:
            text = as_csv([_inert(column) for column in columns])
        out.write(text.encode())

    write([pl.Series([name]) for name in header])
    for columns in batches:
        write(columns)


def _inert(column: pl.Series) -> pl.Series:
    """Text with an apostrophe before whatever might start a formula."""
    if column.dtype != pl.String:
        return column
    marked = column.str.replace_all(_INNER_FORMULA, "${1}'${2}").str.replace(_FORMULA, "'${1}")
    text = column.zip_with(column.str.contains(_NUMBER).fill_null(True), marked)
    return text.set(text == "", None)
