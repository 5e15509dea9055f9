"""What a reader tells the user: mistakes that stop it, and notices of what it assumed."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_LONGEST_QUOTE = 60  # characters, so that a message stays on a line or two


class UserError(ValueError):
    """A mistake that the user can put right. Its text is the one line that they see."""


class Notice(NamedTuple):
    level: str  # "note" or "warning"
    text: str


class Notices:
    """What was assumed or left out, each said once, in the order in which it came up."""

    def __init__(self) -> None:
        self._given: dict[Notice, None] = {}

    @property
    def all(self) -> list[Notice]:
        return list(self._given)

    def note(self, text: str) -> None:
        self._given[Notice("note", text)] = None

    def warn(self, text: str) -> None:
        self._given[Notice("warning", text)] = None

    def progress(self, items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
        """Long work passes through here, so that the command line can show how far it is."""
        return items


def quoted(value: object) -> str:
    text = str(value)
    return f"'{text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + '...'}'"


def listed(values: Sequence[object], most: int = 6) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` is probably a misspelling of."""
    folded = {name.casefold(): name for name in known}
    matches = difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None
