"""Tell a file's format by its content, whatever its name, and open it as a table."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..._errors import listed
from ..messages import Notices, UserError
from ..table import ReadOptions, Table, stored
from ..values import cells
from .delimited import read_delimited
from .header import checked_names, name_key

STANDARD_INPUT = Path("-")
MOST_UNPACKED_BYTES = 500 * 2**20  # a few kilobytes may unpack to more than any memory

_PACKINGS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_UNREADABLE = {
    rb"\x28\xb5\x2f\xfd": "is compressed with zstd; unpack it first",
    rb"7z\xbc\xaf|Rar!": "is an archive; unpack it first",
    rb"%PDF-": "is a PDF document, not a table",
    rb"SQLite format 3": "is a SQLite database; export one table as CSV",
    rb"\x89IMRC": "is a model file, not a table",
    rb"(?i)\s*<(!doctype|html|table|\?xml)": "is HTML or XML; save it as CSV or xlsx",
}
_JSON = rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"'
_NOT_JSON = rb'("(?:[^"\\]|\\.)*")|NaN|-?Infinity'
_ROWS_BELOW_UNITS = 20  # so many show that a column is one of numbers
_TOTAL = r"((grand )?totals?|sum|summe|gesamt|totale):?"


def open_table(
    path: Path,
    wanted: Sequence[str],
    options: ReadOptions,
    notices: Notices,
    remembered: Mapping[str, str] | None = None,
    may_be_empty: bool = False,
) -> Table:
    """The rows below the header, without empty ones, units and totals.

    Args:
        wanted: Names of columns, which help to find the header.
        remembered: The habits of a model's first file.
    """
    if path.is_dir():
        raise UserError(f"{path} is a folder; give a CSV, TSV, Parquet or xlsx file")
    content = sys.stdin.buffer.read() if path == STANDARD_INPUT else path.read_bytes()
    path = Path("standard input") if path == STANDARD_INPUT else path
    table = _read(path, _unpacked(path, content), wanted, options, notices, remembered or {})
    if not len(table):
        if may_be_empty:
            return table
        raise UserError(f"{path} has no rows below its column names")
    table = replace(table, names=_all_named(table), digest=sha256(content).hexdigest()[:16])
    # Another separator means that another program saved it, with habits of its own.
    if remembered and remembered.get("separator") == table.habits.get("separator"):
        table.remembered = dict(remembered)
    _drop_units(table)
    _drop_totals(table)
    return table


def _unpacked(path: Path, content: bytes) -> bytes:
    """What a gzip, bzip2 or xz file, or a zip file of one file, holds; any other as it is."""
    opener = next((how for start, how in _PACKINGS.items() if re.match(start, content)), None)
    try:
        if opener:
            file = opener(io.BytesIO(content))
        elif not content.startswith(b"PK\x03\x04") or not zipfile.is_zipfile(io.BytesIO(content)):
            return content
        else:
            archive = zipfile.ZipFile(io.BytesIO(content))
            names = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX/", n)]
            if "[Content_Types].xml" in names or "content.xml" in names:  # a workbook
                return content
            if len(names) != 1:
                raise UserError(f"{path} is a zip archive of {len(names)} files; unpack it first")
            file = archive.open(names[0])
        with file:
            content = file.read(MOST_UNPACKED_BYTES + 1)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as why:
        raise UserError(f"{path} is compressed, and cannot be unpacked: {why}") from None
    if len(content) > MOST_UNPACKED_BYTES:
        raise UserError(
            f"{path} is compressed and holds over {MOST_UNPACKED_BYTES >> 20} MB; unpack it first"
        )
    return content


def _read(
    path: Path,
    content: bytes,
    wanted: Sequence[str],
    options: ReadOptions,
    notices: Notices,
    remembered: Mapping[str, str],
) -> Table:
    for start, what in _UNREADABLE.items():
        if re.match(start, content):
            raise UserError(f"{path} {what}")
    kind = "JSON"
    try:  # each format's library is imported on need, since none is quick to load
        if content.startswith((b"PAR1", b"ARROW1")):
            from .arrow import read_arrow

            kind = "Parquet" if content.startswith(b"PAR1") else "Feather"
            return read_arrow(path, content, options, notices)
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from .workbook import read_workbook

            kind = "an Excel workbook"
            return read_workbook(path, content, wanted, options, notices)
        if re.match(_JSON, content):
            return _read_json(path, content, options, notices)
    except (UserError, MemoryError, ImportError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # damage shows in many types
        reason = str(error).partition("\n")[0]
        raise UserError(f"{path} cannot be read as {kind}: {reason}") from None
    return read_delimited(path, content, wanted, options, notices, remembered)


def _read_json(path: Path, content: bytes, options: ReadOptions, notices: Notices) -> Table:
    """JSON Lines, or one array of records."""
    content = content.removeprefix(b"\xef\xbb\xbf").lstrip()
    # Python writes NaN and Infinity, which JSON lacks. A string is matched only to pass over it.
    if b"NaN" in content or b"Infinity" in content:
        content = re.sub(_NOT_JSON, lambda found: found[1] or b"null", content)
    read = pl.read_json if content.startswith(b"[") else pl.read_ndjson
    frame = read(io.BytesIO(content), infer_schema_length=None)
    names, rows = checked_names(path, frame.columns), np.arange(1, len(frame) + 1)
    return Table(path, names, stored([frame.get_columns()]), rows, options, notices)


def _all_named(table: Table) -> list[str]:
    """Call a column without a name by its position, or leave it as "" if it is also empty."""
    names, taken = list(table.names), set(table.names)
    for position in (position for position, name in enumerate(names) if not name):
        if cells.tidy(cells.as_text(table.column_at(position)), cells.MISSING).count():
            names[position] = f"unnamed {position + 1}"
            while names[position] in taken:
                names[position] += "_"
    return names


def _drop_units(table: Table) -> None:
    """Leave out a first row that has words above columns of numbers, and nothing else."""
    words = []
    for name in filter(None, table.names):
        top = cells.as_text(table.column(name).head(_ROWS_BELOW_UNITS + 1))
        first = (top[0] or "").strip().lower()
        if first and first not in cells.MISSING + cells.PERHAPS_MISSING:
            below = top[1:].drop_nulls()
            numeric = len(below) > 1 and below.str.contains(r"^[-+]?[0-9][0-9.,]*$").all()
            if not numeric or re.match(r"\W*\d", first):
                return
            words.append(top[0].strip())
    if len(words) > 1:
        table.notices.note(f"skipped row {table.rows[0]}, which holds units: {listed(words)}")
        table.keep(np.arange(len(table)) > 0)


def _drop_totals(table: Table) -> None:
    """Leave out a last row that starts with "Total", unless that is a value like any other."""
    for name in filter(None, table.names):
        column = table.column(name)
        last = cells.as_text(column.tail(1))[0]
        if last and last.strip():
            if re.fullmatch(_TOTAL, name_key(last)) and (column == last).sum() == 1 < len(table):
                table.notices.note(f"skipped row {table.rows[-1]}, which holds totals")
                table.keep(np.arange(len(table)) < len(table) - 1)
            return
