"""Find the row of column names under whatever titles stand above it."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..._errors import counted, quoted
from ..messages import Notices, UserError

HEAD_ROWS = 200  # the header is looked for among these
MOST_COLUMNS = 10_000

_FULL_ENOUGH = 0.6  # of the fullest row's cells; a title has fewer, and a header may lack some


class Header(NamedTuple):
    """A row that may hold the column names."""

    found: int  # how many of the wanted names it has
    width: int  # how many of its cells are filled
    row: int


def name_key(name: str) -> str:
    """A column's name without the case, spacing and Unicode form that vary between exports."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def find_header(head: Sequence[Sequence[str]], wanted: Sequence[str]) -> Header:
    """The first row with the most `wanted` names; failing that, the first that is full enough."""
    keys = set(map(name_key, wanted))
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    if not any(filled):
        return Header(0, 0, 0)
    full = _FULL_ENOUGH * max(filled)
    found = [len(keys.intersection(map(name_key, row))) for row in head]
    # One name alone proves little in a short row: "Date, 1 May" may be part of a title.
    best = max(range(len(head)), key=lambda i: (found[i] > 1, filled[i] >= full, found[i], -i))
    return Header(found[best], filled[best], best)


def column_names(
    path: Path, head: Sequence[Sequence[str]], header: Header, notices: Notices
) -> list[str]:
    """The header's names, "" where it has none."""
    if not header.width:
        raise UserError(f"{path} is empty")
    if above := sum(any(map(str.strip, row)) for row in head[: header.row]):
        notices.note(
            f"the column names are in row {header.row + 1}; skipped {counted(above, 'row')} above"
        )
    return checked_names(path, head[header.row])


def checked_names(path: Path, cells: Sequence[str]) -> list[str]:
    """Names without stray spaces, if there are not too many and no two are the same."""
    if len(cells) > MOST_COLUMNS:
        raise UserError(f"{path} has {len(cells):,} columns; the limit is {MOST_COLUMNS:,}")
    names = [" ".join(cell.split()) for cell in cells]
    seen: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if name and seen.setdefault(name, position) != position:
            raise UserError(
                f"{path}: columns {seen[name]} and {position} are both named {quoted(name)}; "
                "rename one"
            )
    return names
