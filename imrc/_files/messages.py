"""What a reader tells the user: mistakes that stop it, and notices of what it assumed."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

T = TypeVar("T")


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


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` is probably a misspelling of."""
    folded = {name.casefold(): name for name in known}
    matches = difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None
