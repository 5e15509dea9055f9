"""When two spellings name one class or category, within a file and from one file to the next."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from . import cells

_TRUE = ("true", "t", "yes", "y", "1", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "si")
_FALSE = ("false", "f", "no", "n", "0", "falsch", "nein", "faux", "non", "falso")
_TRUTH = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)


def plain(text: str) -> str:
    """A cell without what comes from the program that saved it: 1.0 is 1, and TRUE is true."""
    if text.lower() in ("true", "false"):
        return text.lower()
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


def folded(text: str) -> str:
    """The same, and without case, Unicode form and a full stop after a word."""
    return re.sub(r"(?<=[^\W\d])\.$", "", unicodedata.normalize("NFKC", plain(text)).lower())


def truth(text: str) -> bool | None:
    return _TRUTH.get(folded(text))


def is_yes_and_no(names: Sequence[str]) -> bool:
    return len(names) == 2 and {truth(name) for name in names} == {True, False}


def _as_number(text: str) -> str | None:
    """What a spreadsheet makes of a code in digits: 007 becomes 7, and 401.10 becomes 401.1."""
    match = re.fullmatch(r"(-?)0*(\d+?)(?:[.,](\d*?)0*)?", text)
    return match and f"{match[1]}{match[2]}.{match[3] or ''}"


def names_in(text: pl.Series, known: Sequence[str], *, keep_case: bool) -> dict[str, str]:
    """The name that each spelling stands for: one that a model knows, or the commonest like it."""
    spellings, key = list(cells.commonest(text)), plain if keep_case else folded
    by_key = {key(name): name for name in reversed(known)}
    # Beside "01", a "1" is another code. In a file without "01", it is what became of it.
    absent = set(known) - {by_key.get(key(spelt)) for spelt in spellings}
    by_number = defaultdict(list)
    for name in absent:
        if number := _as_number(name):
            by_number[number].append(name)
    by_truth = {}
    if is_yes_and_no(known) and all(truth(spelt) is not None for spelt in spellings):
        by_truth = {truth(name): name for name in known}

    names, exact = {}, set(known)
    for spelt in spellings:
        if key(spelt) not in by_key:
            codes = by_number.get(_as_number(spelt) or "", [])
            name = codes[0] if len(codes) == 1 else by_truth.get(truth(spelt), spelt)
            by_key[key(spelt)] = name
        names[spelt] = spelt if spelt in exact else by_key[key(spelt)]
    return names


def merged(names: dict[str, str]) -> list[str]:
    """The spellings that were taken as another in a way that the user should hear of.

    A file that writes every 1 as 1.0 has merged nothing. One with both may hold two codes.
    """
    forms: dict[str, set[str]] = defaultdict(set)
    for spelt, name in names.items():
        forms[name].add(spelt)
    return [
        spelt
        for spelt, name in names.items()
        if spelt != name and (plain(spelt) != plain(name) or len(forms[name]) > 1)
    ]


def renamed(text: pl.Series, names: dict[str, str]) -> pl.Series:
    """Each cell as its name, in a column of categories."""
    levels = pl.Enum(sorted(set(names.values())))
    if not names:
        return text.cast(levels)
    return text.replace_strict(names, return_dtype=pl.String).cast(levels)
