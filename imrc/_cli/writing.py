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
    def write(columns: list[pl.Series]) -> None:
        frame = pl.DataFrame({str(position): _inert(c) for position, c in enumerate(columns)})
        out.write(frame.write_csv(include_header=False, separator=separator).encode())

    write([pl.Series([name]) for name in header])
    for columns in batches:
        write(columns)


def _inert(column: pl.Series) -> pl.Series:
    """Text with an apostrophe before whatever might start a formula."""
    if column.dtype != pl.String:
        return column
    if column.cast(pl.Float32, strict=False).null_count() == column.null_count() and not (
        column.str.contains("[iInN]").any()  # -inf and -nan are words to a spreadsheet
    ):
        return column
    marked = column.str.replace_all(_INNER_FORMULA, "${1}'${2}").str.replace(_FORMULA, "'${1}")
    text = column.zip_with(column.str.contains(_NUMBER).fill_null(True), marked)
    return text.set(text == "", None)
