"""Read a sheet of an Excel workbook."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from ..._errors import listed, quoted
from ..messages import Notices, UserError
from ..table import ReadOptions, Table, stored
from ..values import cells
from .header import HEAD_ROWS, Header, column_names, find_header


def read_workbook(
    path: Path, content: bytes, wanted: Sequence[str], options: ReadOptions, notices: Notices
) -> Table:
    book = fastexcel.read_excel(content)
    sheet, head, header = _chosen_sheet(path, book, wanted, options.sheet, notices)
    names = column_names(path, head, header, notices)
    top = header.row + 1
    columns = _columns(book, sheet, top)
    filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        filled |= (cells.as_text(column).str.strip_chars() != "").fill_null(False).to_numpy()
    parts = stored([[column.filter(filled) for column in columns]])
    return Table(path, names, parts, top + 1 + np.flatnonzero(filled), options, notices)


def _chosen_sheet(
    path: Path,
    book: fastexcel.ExcelReader,
    wanted: Sequence[str],
    asked: str | None,
    notices: Notices,
) -> tuple[str, list[list[str]], Header]:
    """The sheet asked for or the first visible one with the wanted names, its top and header."""
    names = [n for n in book.sheet_names if asked is None or n.casefold() == asked.casefold()]
    if not names:
        raise UserError(f"{path} has no sheet {quoted(asked)}; it has {listed(book.sheet_names)}")
    tops = {
        name: book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
        for name in names
    }
    names = [name for name in names if tops[name].visible == "visible"] or names
    if hidden := [name for name in tops if name not in names]:
        notices.note(f"passed over hidden sheets: {listed(hidden)} (see --sheet)")
    heads = {
        name: [[cell or "" for cell in row] for row in tops[name].to_polars().iter_rows()]
        for name in names
    }
    headers = {name: find_header(head, wanted) for name, head in heads.items()}
    sheet = max(names, key=lambda name: (headers[name].found, headers[name].width > 1))
    if alike := [n for n in names if n != sheet and headers[n].found == headers[sheet].found > 0]:
        notices.warn(f"read only sheet {quoted(sheet)}, not {listed(alike)} (see --sheet)")
    elif len(names) > 1:
        notices.note(f"read sheet {quoted(sheet)} (see --sheet)")
    return sheet, heads[sheet], headers[sheet]


def _columns(book: fastexcel.ExcelReader, sheet: str, top: int) -> list[pl.Series]:
    """The columns below the header: numbers if all cells are, and otherwise each cell's text.

    No one way of loading keeps everything. As text, numbers are rounded to nine decimals; with
    guessed types, words such as "None" are lost.
    """
    text = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()[top:]
    if not len(text):
        return text.get_columns()
    guessed = book.load_sheet(sheet, header_row=None, skip_rows=top, schema_sample_rows=None)
    numbers = book.load_sheet(sheet, header_row=None, skip_rows=top, dtypes="float")
    columns = []
    for words, guess, exact in zip(text, guessed.to_polars(), numbers.to_polars(), strict=True):
        rounded = words.cast(pl.Float64, strict=False)
        if guess.dtype.is_numeric() and rounded.count() == words.count():
            columns.append(guess)
        else:
            columns.append(
                cells.as_text(exact).zip_with((rounded != exact).fill_null(False), words)
            )
    return columns
