"""From a file's bytes, whatever its format, to named columns of cells as the file has them."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import polars as pl

from .._arrays import Indices
from .._data.values import MISSING
from .._errors import InputError, Option, counted, listed, quoted
from .file import GAPS, MARKS, File, ReadOptions, as_text, blank, doubt, name_key, note, tidy

_HEAD_ROWS = 200  # more than any title takes, so the header is among these
_MOST_COLUMNS = 10_000  # a wider table is a damaged file more often than not
_MOST_UNPACKED_BYTES = 500 * 2**20  # a few kilobytes may unpack to more than any memory
_QUOTED = r' *+"(?:[^"]++|"")*+" *+'
_UNREADABLE = {
    rb"\x28\xb5\x2f\xfd": "is compressed with zstd; unpack it first",
    rb"7z\xbc\xaf|Rar!": "is an archive; unpack it first",
    rb"%PDF-": "is a PDF document, not a table",
    rb"SQLite format 3": "is a SQLite database; export one table as CSV",
    rb"\x89IMRC": "is a model file, not a table",
    rb"(?i)\s*<(!doctype|html|table|\?xml)": "is HTML or XML; save it as CSV or xlsx",
}


def open_file(
    path: Path,
    wanted: Sequence[str | None],
    options: ReadOptions,
    first: dict[str, str],
    may_be_empty: bool = False,
) -> File:
    """The rows below the header, without empty ones, units and totals. "-" is standard input.

    Args:
        wanted: Names of columns, which help to find the header.
        first: The habits of a model's first file, if there is one.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a CSV, TSV, Parquet or xlsx file")
    content = sys.stdin.buffer.read() if path == Path("-") else path.read_bytes()
    file = File(Path("standard input") if path == Path("-") else path, options, first)
    file.digest, kind = sha256(content).hexdigest()[:16], "a compressed file"
    file.habits["durations"] = first.get("durations", "days")
    given = {"decimal": MARKS.get(options.decimal or ""), "date_format": options.date_format}
    file.habits |= {habit: value for habit, value in given.items() if value}
    keys = {name_key(name) for name in wanted if name}
    try:
        content = _unpack(file.path, content)
        for start, what in _UNREADABLE.items():
            if re.match(start, content):
                raise InputError(f"{file.path} {what}")
        readers = (reader for start, reader in _READERS.items() if re.match(start, content))
        kind, read = next(readers, ("text", _read_delimited))
        _hold(file, *read(file, content, keys))
    except (InputError, MemoryError, ImportError, Warning):
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # damage shows in many types
        reason = str(error).partition("\n")[0]
        raise InputError(f"{file.path} cannot be read as {kind}: {reason}") from None
    if first.get("separator") != file.habits.get("separator"):
        file.remembered = {}  # another program saved it, with habits of its own
    if len(file):
        _skip_units(file)
        _skip_totals(file)
    elif not may_be_empty:
        raise InputError(f"{file.path} has no rows below its column names")
    return file


def named_cells(
    path: Path, names: Sequence[str], encoding: str | None = None
) -> Iterator[tuple[str, list[str]]]:
    """For each row of a small delimited file, where it is and its cells in the named columns."""
    file, keys = File(path, ReadOptions(encoding=encoding)), set(map(name_key, names))
    _hold(file, *_read_delimited(file, path.read_bytes(), keys, footnotes=False))
    columns = [file.column(file.find(name)) for name in names]
    for row, *cells in zip(file.rows, *columns, strict=True):
        yield f"{path}, row {row}", [(cell or "").strip() for cell in cells]


def _unpack(path: Path, content: bytes) -> bytes:
    """What a gzip, bzip2 or xz file, or a zip file of one file, holds; any other as it is."""
    packings: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ\x00": lzma}
    if module := next((how for start, how in packings.items() if re.match(start, content)), None):
        packed = module.open(io.BytesIO(content))
    elif content.startswith(b"PK\x03\x04") and zipfile.is_zipfile(io.BytesIO(content)):
        archive = zipfile.ZipFile(io.BytesIO(content))
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if "[Content_Types].xml" in names or "content.xml" in names:  # a workbook
            return content
        if len(names) != 1:
            raise InputError(f"{path} is a zip archive of {len(names)} files; unpack it first")
        packed = archive.open(names[0])
    else:
        return content
    if len(content := packed.read(_MOST_UNPACKED_BYTES + 1)) > _MOST_UNPACKED_BYTES:
        raise InputError(f"{path} holds over {_MOST_UNPACKED_BYTES >> 20} MB; unpack it first")
    return content


def _hold(file: File, header: list[str], columns: list[pl.Series]) -> None:
    """Name the columns, and keep the rows that hold data."""
    names = [" ".join(cell.split()) for cell in header]
    named: dict[str, pl.Series] = {}
    for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        if name in named:
            both = f"{names.index(name) + 1} and {position}"
            raise InputError(f"{file.path}: columns {both} are both named {quoted(name)}")
        if not name and tidy(column, MISSING).count():
            name = f"unnamed {position}"
            while name in names:
                name += "_"
        if name:
            named[name] = column
    file.cells = pl.DataFrame(named)
    file.kept = np.arange(len(file.cells))
    if file.first_row > 1:  # a sheet or text, which people lay out
        if len(names) > 1 and len(repeated := _rows_of(columns, names)):
            note("skipped rows that repeat the column names")
            file.kept = np.delete(file.kept, repeated)
        file.kept = file.kept[~np.isin(file.kept, _rows_of(columns, [""] * len(names)))]


def _rows_of(columns: list[pl.Series], cells: list[str]) -> Indices:
    """The rows that hold just these cells. The first column mostly rules out all."""
    rows = np.arange(len(columns[0]))
    for column, cell in zip(columns, cells, strict=True):
        if len(rows):
            rows = rows[(as_text(column[rows]).str.strip_chars().fill_null("") == cell).to_numpy()]
    return rows


def _skip_units(file: File) -> None:
    """Leave out a first row that has words above columns of numbers, and nothing else."""
    words = []
    for column in file.cells[file.kept[:21]]:  # twenty cells show that a column is one of numbers
        if word := tidy(column[:1], GAPS)[0]:
            below = tidy(column[1:]).drop_nulls()
            numeric = len(below) > 1 and below.str.contains(r"^[-+]?[0-9][0-9.,]*$").all()
            if not numeric or re.match(r"\W*\d", word):
                return
            words.append(word)
    if len(words) > 1:
        note(f"skipped row {file.rows[0]}, which holds units: {listed(words)}")
        file.kept = file.kept[1:]


def _skip_totals(file: File) -> None:
    """Leave out a last row that starts with "Total", unless that is a value like any other."""
    for column in file.cells:
        if last := tidy(column[file.kept[-1:]])[0]:
            is_total = re.fullmatch(r"((grand )?totals?|sum|summe|gesamt|totale):?", name_key(last))
            if is_total and (tidy(column) == last).sum() == 1 < len(file):
                note(f"skipped row {file.rows[-1]}, which holds totals")
                file.kept = file.kept[:-1]
            return


def _find_header(head: list[list[str]], keys: set[str]) -> tuple[int, int]:
    """The first row with the most of the wanted names, or that is full enough; and how many."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    full = 0.6 * max(filled, default=0)  # a title has fewer cells, and a header may lack some
    found = [len(keys.intersection(map(name_key, row))) for row in head]
    # One name alone proves little in a short row: "Date, 1 May" may be part of a title.
    ranks = [(count > 1, cells >= full, count) for count, cells in zip(found, filled, strict=True)]
    return (ranks.index(max(ranks)), max(ranks)[2]) if head else (0, 0)


def _take_header(file: File, head: list[list[str]], row: int) -> list[str]:
    if not head or not any(map(str.strip, head[row])):
        raise InputError(f"{file.path} is empty")
    if above := sum(any(map(str.strip, cells)) for cells in head[:row]):
        note(f"the column names are in row {row + 1}; skipped {counted(above, 'row')} above")
    file.first_row = row + 2
    return _not_too_wide(file, head[row])


def _not_too_wide(file: File, names: list[str]) -> list[str]:
    if len(names) > _MOST_COLUMNS:
        raise InputError(f"{file.path} has {len(names):,} columns; the limit is {_MOST_COLUMNS:,}")
    return names


# Each reader takes the keys of the wanted names, and returns the header and the columns below it.
_Read = tuple[list[str], list[pl.Series]]


def _read_delimited(file: File, content: bytes, keys: set[str], footnotes: bool = True) -> _Read:
    """With `footnotes`, a row of a single cell is a remark to skip; else it is a short row."""
    text = _decode(file, content)
    heads = {mark: list(islice(_records(text, mark), _HEAD_ROWS)) for mark in ",;\t|"}
    rows = {mark: [_split(row[0], mark) for row in head] for mark, head in heads.items()}
    headers = {mark: _find_header(head, keys) for mark, head in rows.items()}

    def evidence(mark: str) -> tuple[int, ...]:
        """The wanted names that it finds, and how many rows it cuts into one number of cells."""
        widths = Counter(len(row) for row in rows[mark] if len(row) > 1)
        return headers[mark][1], *max(((n, width) for width, n in widths.items()), default=(0, 0))

    separator = file.habits["separator"] = max(heads, key=evidence)
    header = _take_header(file, rows[separator], headers[separator][0])
    text = text[heads[separator][headers[separator][0]].end() :]
    # A first line of our own tells Polars the width, and cannot pass for the mark of a packed file.
    top = separator.join(map(str, range(len(header))))
    text = "".join([top, *_mend(file, text, header, footnotes)])
    content, text = text.encode(), ""  # a large file should not stand in memory once more
    return header, pl.read_csv(content, separator=separator, infer_schema=False).get_columns()


def _decode(file: File, content: bytes) -> str:
    """Text with a line feed before each line.

    A table has too few words to tell code pages apart, so the choice is between Unicode and one of
    them: the first file's, or the Western one.
    """
    given = file.options.encoding
    page = given or file.remembered.get("encoding")
    choice = ["utf-8", "utf-8-sig", "utf-16", "utf-32", page or "cp1252"]
    found = given or chardet.detect(content, max_bytes=2**62, include_encodings=choice)["encoding"]
    encoding = codecs.lookup(found or "utf-8").name
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError:
        text = None
    if text is None or re.match(r".*\x00", text):  # as in UTF-16 without its mark
        raise InputError(f"{file.path} is not {encoding} text; pass its ", Option("encoding"))
    if not encoding.startswith("utf") and (page or not text.isascii()):
        file.habits["encoding"] = encoding
        if not page and (word := re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", text)):
            read = f"{file.path} is not UTF-8, so it was read as Windows-1252"
            doubt(f"{read}; if {quoted(word[0])} looks wrong, pass its ", Option("encoding"))
    return "\n" + text.replace("\ufeff", "")


def _cell(separator: str) -> str:
    """The pattern of a cell: quoted, perhaps between spaces, or else all up to the separator."""
    return rf"(?:{_QUOTED}(?![^{separator}\n])|[^{separator}\n]*+)"


def _records(text: str, separator: str, but: str = "(?!)") -> Iterator[re.Match[str]]:
    """Each row, other than those that match `but`. A quoted cell may run over several lines."""
    return re.finditer(rf"\n(?!{but}){_cell(separator)}(?:[{separator}]{_cell(separator)})*+", text)


def _split(record: str, separator: str) -> list[str]:
    if '"' not in record:
        return record[1:].split(separator)
    cells = re.findall(rf"[{separator}\n]({_cell(separator)})", record)
    return [c.strip()[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, c) else c for c in cells]


def _mend(file: File, text: str, header: list[str], footnotes: bool) -> Iterator[str]:
    """The text in pieces, with those rows rewritten that Polars would refuse or misread."""
    separator, width = file.habits["separator"], len(header)
    named = max(position for position, name in enumerate(header, 1) if name.strip())
    plain = rf'(?:"(?:[^"\n]++|"")*+"|[^"{separator}\n]*+)'
    whole = rf"{plain}(?:[{separator}]{plain}){{{width - 1}}}+(?![^\n])"
    done, number, short = 0, file.first_row - 1, []
    for odd in _records(text, separator, but=rf"{whole}|\Z"):
        yield text[done : odd.start()]
        done, number = odd.end(), number + text.count("\n", done, odd.start())
        for cells in _rows_in(file, odd[0], width, number + 1):
            number += 1
            if any(map(str.strip, cells[width:])):
                raise InputError(
                    f"{file.path}, row {number} has {len(cells)} cells under {width} column "
                    "names; a cell that holds the separator needs quotation marks"
                )
            if footnotes and len(cells) == 1 and named > 2 and cells[0].strip():
                note(f"skipped row {number}, a single cell: {quoted(cells.pop())}")
            if len(cells) < named and any(map(str.strip, cells)):
                short.append(number)
            escaped = (cell and '"' + cell.replace('"', '""') + '"' for cell in cells[:width])
            yield "\n" + separator.join(escaped)
    yield text[done:]
    if short:
        rows = f"{counted(len(short), 'row')} (first: row {short[0]})"
        doubt(f"too few cells in {rows}; the last columns were taken as empty there")


def _rows_in(file: File, record: str, width: int, number: int) -> list[list[str]]:
    """A record as one row; or as a row a line, if a stray quotation mark has joined whole ones."""
    separator = file.habits["separator"]
    cells = re.findall(rf"[{separator}\n]({_cell(separator)})", record)
    unclosed = any(re.match(rf'(?!{_QUOTED}\Z) *"', cell) for cell in cells)
    lines = [line.split(separator) for line in record[1:].split("\n")]
    filled = [line for line in lines if line != [""]]
    if (unclosed or len(lines) > 1) and width > 1 and all(len(line) == width for line in filled):
        # Many programs write tabs without any quoting. Prose has commas too, so other lines must
        # also agree on where their numbers are.
        numeric = {tuple(cell.lstrip(' "-')[:1].isdigit() for cell in line[:2]) for line in filled}
        if separator == "\t" or (not unclosed and len(numeric) == 1 and any(numeric.pop())):
            doubt(f"took a quotation mark in row {number} as text, as its line is a whole row")
            return lines
    if unclosed:
        raise InputError(f"{file.path}, row {number}: a quotation mark is unclosed or out of place")
    return [_split(record, separator)]


def _read_json(file: File, content: bytes, keys: set[str]) -> _Read:
    """JSON Lines, or one array of records."""
    content = content.removeprefix(codecs.BOM_UTF8).lstrip()
    # Python writes NaN and Infinity, which JSON lacks. A string is matched only to pass over it.
    if b"NaN" in content or b"Infinity" in content:
        content = re.sub(rb'("(?:[^"\\]|\\.)*")|NaN|-?Infinity', lambda m: m[1] or b"null", content)
    read = pl.read_json if content.startswith(b"[") else pl.read_ndjson
    frame = read(io.BytesIO(content), infer_schema_length=None)
    return _not_too_wide(file, frame.columns), frame.get_columns()


def _read_workbook(file: File, content: bytes, keys: set[str]) -> _Read:
    """The sheet that was asked for, or the first visible one with the wanted names."""
    import fastexcel

    book, asked = fastexcel.read_excel(content), file.options.sheet

    def load(name: str, top: int = 0, **how: Any) -> Any:
        return book.load_sheet(name, header_row=None, skip_rows=top, **how)

    names = [n for n in book.sheet_names if asked is None or n.casefold() == asked.casefold()]
    if not names:
        sheets = listed(book.sheet_names)
        raise InputError(f"{file.path} has no sheet {quoted(asked)}; it has {sheets}")
    tops = {name: load(name, n_rows=_HEAD_ROWS, dtypes="string") for name in names}
    names = [name for name in names if tops[name].visible == "visible"] or names
    heads = {n: [[c or "" for c in row] for row in tops[n].to_polars().rows()] for n in names}
    found = {name: _find_header(head, keys)[1] for name, head in heads.items()}
    sheet = max(names, key=lambda name: (found[name], tops[name].width > 1))
    if others := [name for name in tops if name != sheet]:
        alike = any(found.get(name) == found[sheet] > 0 for name in others)
        tell = doubt if alike else note
        tell(f"read only sheet {quoted(sheet)}, not {listed(others)}", see="sheet")
    row = _find_header(heads[sheet], keys)[0]
    header = _take_header(file, heads[sheet], row)

    # No one way of loading keeps everything. As text, numbers are rounded to nine decimals; with
    # guessed types, words such as "None" are lost.
    columns = load(sheet, dtypes="string").to_polars()[row + 1 :].get_columns()
    if len(columns[0]):
        # Left to guess the type of an empty column, fastexcel complains on standard error.
        empty = {j: "string" for j, words in enumerate(columns) if not words.count()}
        guessed = load(sheet, row + 1, schema_sample_rows=None, dtypes=empty).to_polars()
        for j, exact in enumerate(load(sheet, row + 1, dtypes="float").to_polars()):
            words, rounded = columns[j], columns[j].cast(pl.Float64, strict=False)
            if guessed[:, j].dtype.is_numeric() and rounded.count() == words.count():
                columns[j] = guessed[:, j]
            else:
                columns[j] = as_text(exact).zip_with((rounded != exact).fill_null(False), words)
    return header, columns


def _read_arrow(file: File, content: bytes, keys: set[str]) -> _Read:
    """Parquet or Feather. Polars' own readers panic on a zone such as +05:30, and on damage."""
    from pyarrow import BufferReader, ipc, parquet

    if content.startswith(b"PAR1"):
        table = parquet.ParquetFile(BufferReader(content)).read()
    else:
        table = ipc.open_file(BufferReader(content)).read_all()
    names, unit = _not_too_wide(file, table.schema.names), file.habits["durations"]
    table.validate(full=True)
    pairs = zip(table.columns, table.schema, strict=True)
    return names, [_stored(array.combine_chunks(), f.metadata or {}, unit) for array, f in pairs]


def _stored(array: Any, metadata: dict[bytes, bytes], durations: str) -> pl.Series:
    """An Arrow array as the values that a CSV file would show."""
    kind = metadata.get(b"ARROW:extension:name", b"").decode()
    details = metadata.get(b"ARROW:extension:metadata")
    if hasattr(array, "storage"):  # so it comes once pandas has been imported
        kind = array.type.extension_name
        details = kind.startswith("pandas.") and array.type.__arrow_ext_serialize__()
        array = array.storage
    if kind == "pandas.period" and details:
        return _period_starts(pl.Series(array), json.loads(details)["freq"])
    if kind == "pandas.interval" and details:
        ends = {"right": "(]", "left": "[)", "both": "[]"}.get(json.loads(details)["closed"], "()")
        bands = [c and f"{ends[0]}{c['left']}, {c['right']}{ends[1]}" for c in array.to_pylist()]
        return pl.Series(bands, dtype=pl.String)
    if hasattr(array, "dictionary"):
        return _stored(array.dictionary, {}, durations).gather(pl.Series(array.indices))
    if array.type.num_fields:  # such cells are only written back, and Polars cannot hold all
        cells = [None if cell is None else [str(cell)] for cell in array.to_pylist()]
        return pl.Series(cells, dtype=pl.List(pl.String))
    if (kind := str(array.type)).startswith(("date", "timestamp")):
        # The far ends, by which databases mean "never" and "for ever", are no dates.
        years = 1970 + array.to_numpy(zero_copy_only=False).astype("M8[Y]").astype(int)
        usual = pl.Series((years >= 1) & (years <= 9999))
        if (zone := getattr(array.type, "tz", None) or "").startswith(("+", "-")):
            utc = pl.Series(array.cast(f"timestamp[{array.type.unit}]"))
            return as_text(blank(utc, ~usual) + datetime.strptime(zone, "%z").utcoffset()) + zone
        return blank(pl.Series(array), ~usual)
    if kind.startswith("duration"):
        return pl.Series(array).dt.total_microseconds() / (86400e6 if durations == "days" else 1e6)
    if kind.startswith(("decimal", "float", "halffloat")):
        # Through text, so that a stored 0.1 is 0.1 and not 0.10000000149.
        array = array.cast("string" if kind.startswith("decimal") else "float32")
        return pl.Series(array).cast(pl.String).cast(pl.Float64)
    return pl.Series(array)


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    """pandas counts periods from the one of 1970. An anchor names a year's or a week's end."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    count = ordinals.fill_null(0).to_numpy()
    plain = {"M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s"}
    if unit in plain:
        starts = count.astype(f"M8[{plain[unit]}]")
    elif unit in ("Q", "Y", "A"):
        months_early = 12 - datetime.strptime(anchor or "DEC", "%b").month
        starts = (count * (3 if unit == "Q" else 12) - months_early).astype("M8[M]")
    elif unit == "W":  # day 0 was a Thursday; if weeks end on Sunday, week 1 starts on day −3
        days_late = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"].index(anchor or "SUN")
        starts = (7 * (count - 1) - 3 + days_late).astype("M8[D]")
    else:
        return ordinals
    return blank(pl.Series(starts.astype("M8[us]")), ordinals.is_null())


_READERS = {
    rb"PAR1": ("Parquet", _read_arrow),
    rb"ARROW1": ("Feather", _read_arrow),
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": ("an Excel workbook", _read_workbook),
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': ("JSON", _read_json),
}
