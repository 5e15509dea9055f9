"""What cells mean: numbers as people write them, and which spellings name one category."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from .._arrays import Floats
from .._data.values import MISSING, number_in
from .._errors import Option, listed, quoted
from .file import GAPS, MARKS, SAMPLE, File, blank, mapped, note, tidy

PERHAPS_MULTIPLES = {"m": 1e6, "B": 1e9, "b": 1e9}  # or else metres and bytes

_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "mn": 1e6, "Mio": 1e6, "bn": 1e9}
_DIGITS = {
    # Commas may also group by twos, as in India.
    ".": r"^[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ '’]\d{3})+))(?:\.\d*)?|\.\d+)",
    ",": r"^[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:[. '’]\d{3})+)(?:,\d*)?|,\d+)",
}
_CURRENCY = r" ?((?:US|[ACRS]|NZ|HK)?\p{Sc}|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY)\b) ?"
_CURRENCY_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_SUFFIX = r"([\d.]) ?(%|[\p{L}°][\p{L}°/]{0,5}[23]?)$"
_TRUE = ("true", "t", "yes", "y", "1", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "si")
_FALSE = ("false", "f", "no", "n", "0", "falsch", "nein", "faux", "non", "falso")


class Numbers(NamedTuple):
    """What a column says, taken as numbers.

    Attributes:
        values: NaN where there is none. Per cents are shares, and 1.2k is 1200.
        strays: The cells that hold something other than a number.
        units: The first cell with each unit or currency.
        bare: The first cell that has no unit and is not 0, if others have one.
    """

    values: Floats
    strays: pl.Series
    units: dict[str, str]
    bare: str | None = None

    @property
    def known(self) -> Floats:
        return self.values[~np.isnan(self.values)]


def read_numbers(file: File, name: str) -> Numbers:
    """Read 1,234.5 or 1.234,5, (12), $12, 12 %, 12 kg, 12k, a time of day or a duration."""
    if (values := _plain_numbers(file, cells := file.column(name))) is not None:
        strays, units = pl.Series(dtype=pl.String), dict[str, str]()
    else:
        cells = file.text(name)
        values, units = _written_numbers(file, name, cells)
        strays = cells.filter(values.is_null()).drop_nulls()
    array = values.to_numpy()
    if (huge := np.abs(array) > 1e150).any():  # its square would overflow
        array, strays = np.where(huge, np.nan, array), strays.append(tidy(cells.filter(huge)))
    bare = units.pop("", None)
    return Numbers(array, strays, units, bare if units else None)


def _plain_numbers(file: File, column: pl.Series) -> pl.Series | None:
    """The quick way, for stored numbers and for text that can be read in only one way."""
    if file.options.missing is not None:
        return None
    if column.dtype.is_numeric():
        return column.cast(pl.Float64)
    if column.dtype != pl.String or file.options.decimal == "comma":
        return None
    values = column.cast(pl.Float64, strict=False)
    if values.count() < column.count() and tidy(column.filter(values.is_null()), GAPS).count():
        return None
    # 1.234 may be a thousand and more, unless some cell has another number of decimals.
    for some in (column.head(100), column):
        pointed = some.filter(some.str.contains(r"[0-9]\.|\.[0-9]"))
        if not pointed.str.contains(r"^[+-]?[1-9]\d{0,2}\.\d{3}$").all():
            return values
    return None if len(pointed) else values


def _written_numbers(file: File, name: str, text: pl.Series) -> tuple[pl.Series, dict[str, str]]:
    """Each row's number, and the first cell with each unit; "" is the lack of one."""
    cells = text.drop_nulls().unique(maintain_order=True)
    if file.cells[name].dtype.is_numeric() or not cells.str.contains("[0-9]").any():
        return text.cast(pl.Float64, strict=False), {}
    clocks = cells.str.strip_prefix("1899-12-31 ")  # the day on which a workbook puts a time of day
    if clocks.str.contains(":").all() and number_in(clocks[0]) is not None:
        return mapped(text, cells, pl.Series(map(number_in, clocks), dtype=pl.Float64)), {}
    readings, unit = _readings(cells)
    given = MARKS.get(file.options.decimal or "")
    values = readings[given or _decimal_mark(file, name, text, cells, readings)]
    tells = values.is_not_null() & (unit.is_not_null() | (values != 0))
    unit, firsts = unit.fill_null("").filter(tells), cells.filter(tells)
    return mapped(text, cells, values), {unit[i]: firsts[i] for i in unit.arg_unique()}


def _readings(cells: pl.Series) -> tuple[dict[str, pl.Series], pl.Series]:
    """Each cell's number by either decimal mark, or null; and its unit."""
    bare = cells.str.normalize("NFKC").str.replace_all("[−–]", "-")
    currency = bare.str.extract(_CURRENCY).replace(_CURRENCY_SIGNS)
    bare = bare.str.replace(_CURRENCY, "").str.replace(r"^\((.+)\)$", "-${1}")
    suffix = bare.str.extract(_SUFFIX, 2)
    bare = bare.str.replace(_SUFFIX, "${1}").str.replace(r"^(.+)-$", "-${1}")
    in_multiples = suffix.is_in(list(_MULTIPLES)).any() or currency.count()
    multiples = _MULTIPLES | (PERHAPS_MULTIPLES if in_multiples else {})
    factor = suffix.replace_strict(multiples, default=1.0, return_dtype=pl.Float64).fill_null(1.0)
    unit = currency.zip_with(currency.is_not_null(), blank(suffix, factor != 1).str.to_lowercase())
    readings = {}
    for mark, pattern in _DIGITS.items():
        digits = blank(bare, ~bare.str.contains(pattern + r"(?:[eE][+-]?\d+)?$"))
        digits = digits.str.replace_all(rf"[^\d{mark}eE+-]", "").str.replace(",", ".", literal=True)
        values = digits.cast(pl.Float64, strict=False)
        # Per cents are divided, since 12 × 0.01 is not the number nearest to 0.12.
        readings[mark] = (values * factor).zip_with(unit.ne_missing("%"), values / 100)
    return readings, unit


def _needed_marks(cells: pl.Series, readings: dict[str, pl.Series]) -> dict[str, str]:
    """For each decimal mark that some cell needs, the first such cell."""
    point, comma = readings["."].is_not_null(), readings[","].is_not_null()
    masks = {".": point & ~comma, ",": comma & ~point}
    return {mark: cells.filter(mask)[0] for mark, mask in masks.items() if mask.any()}


def _decimal_mark(
    file: File, name: str, text: pl.Series, cells: pl.Series, readings: dict[str, pl.Series]
) -> str:
    """The mark that a column's distinct `cells` need, or else the file's other columns."""
    point, comma = readings["."], readings[","]
    readable = cells.filter(point.is_not_null() | comma.is_not_null())
    needed, differ = _needed_marks(cells, readings), (point != comma).arg_true()
    if text.is_in(readable.implode()).sum() <= text.count() / 2 or not (needed or len(differ)):
        return "."
    if len(needed) == 2:
        other = f"row {file.row_of(name, needed[','])} has {quoted(needed[','])}"
        advice = f"has a decimal point, but {other}; use one mark, or pass "
        raise file.fault(name, needed["."], advice, Option("decimal"))
    if len(marks := set(needed) or _marks_elsewhere(file)) == 1:
        file.habits["decimal"] = min(marks)
        return min(marks)
    at, mark = differ[0], file.remembered.get("decimal")
    if mark != "," and file.habits.get("separator") != ";" and "." in cells[at]:
        return "."
    if mark:
        read = f"was read as {readings[mark][at]:g}, as in the model's first file"
        note(file.where(name, cells[at]), read, see="decimal")
        return mark
    either = f"is {point[at]:g} with ", Option("decimal", "point"), f" and {comma[at]:g} with "
    raise file.fault(name, cells[at], *either, Option("decimal", "comma"), "; say which")


def _marks_elsewhere(file: File) -> set[str]:
    """The marks that the file's columns of numbers need. They are looked for once."""
    if file.decimal_marks is None:
        file.decimal_marks = set()
        for column in file.cells[file.kept[:SAMPLE]].select(pl.col(pl.String)):
            readings = _readings(cells := tidy(column, MISSING))[0]
            needed = _needed_marks(cells, readings)
            file.decimal_marks |= {m for m in needed if readings[m].count() > 0.9 * cells.count()}
    return file.decimal_marks


def plain(text: str) -> str:
    """A cell without what comes from the program that saved it: 1.0 is 1, and TRUE is true."""
    if text.lower() in ("true", "false"):
        return text.lower()
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


def folded(text: str) -> str:
    """The same, and without case, Unicode form and a full stop after a word."""
    return re.sub(r"(?<=[^\W\d])\.$", "", unicodedata.normalize("NFKC", plain(text)).lower())


def truth(text: str) -> bool | None:
    return True if folded(text) in _TRUE else False if folded(text) in _FALSE else None


def is_yes_and_no(names: Sequence[str]) -> bool:
    return len(names) == 2 and {truth(name) for name in names} == {True, False}


def _as_number(code: str) -> str | None:
    """What a spreadsheet makes of a code in digits: 007 becomes 7, and 401.10 becomes 401.1."""
    match = re.fullmatch(r"(-?)0*(\d+?)(?:[.,](\d*?)0*)?", code)
    return match and f"{match[1]}{match[2]}.{match[3] or ''}"


def match_spellings(text: pl.Series, known: Sequence[str], keep_case: bool) -> dict[str, str]:
    """The name that each spelling stands for: one that a model knows, or the commonest like it."""
    counts = text.drop_nulls().rename("cell").value_counts()
    spellings = counts.sort("count", "cell", descending=[True, False])["cell"].to_list()
    key = plain if keep_case else folded
    by_key = {key(name): name for name in reversed(known)}
    # Beside "01", a "1" is another code. In a file without "01", it is what became of it.
    by_number = defaultdict(list)
    for name in set(known) - {by_key.get(key(spelt)) for spelt in spellings}:
        by_number[_as_number(name) or ""].append(name)
    are_truths = is_yes_and_no(known) and all(truth(spelt) is not None for spelt in spellings)
    by_truth = {truth(name): name for name in known if are_truths}
    for spelt in spellings:
        if key(spelt) not in by_key:
            codes = by_number[number] if (number := _as_number(spelt)) else []
            by_key[key(spelt)] = codes[0] if len(codes) == 1 else by_truth.get(truth(spelt), spelt)
    exact = set(known)
    return {spelt: spelt if spelt in exact else by_key[key(spelt)] for spelt in spellings}


def tell_merged(column: str, names: dict[str, str]) -> None:
    """A file that writes every 1 as 1.0 has merged nothing. One with both may hold two codes."""
    forms = Counter(names.values())
    merged = [s for s, n in names.items() if s != n and (plain(s) != plain(n) or forms[n] > 1)]
    if merged:
        took = f"in column {quoted(column)}, took {quoted(merged[0])} as {quoted(names[merged[0]])}"
        took += f", and likewise {listed(merged[1:])}" if merged[1:] else ""
        by_case = merged[0].lower() == names[merged[0]].lower()  # 1.0 and 1 are always one
        note(took, see="keep_case" if by_case else None)


def as_categories(text: pl.Series, names: dict[str, str]) -> pl.Series:
    levels = pl.Enum(sorted(set(names.values())))
    return (text.replace_strict(names, return_dtype=pl.String) if names else text).cast(levels)
