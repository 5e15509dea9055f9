"""What the package tells its user: errors, warnings and notices, and the words that they share."""

import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

_LONGEST_QUOTE = 60  # characters, so that a message stays on a line or two
_collected: ContextVar[list[Warning] | None] = ContextVar("warnings", default=None)


class Row(int):
    """In a message, a position among the caller's rows. A file numbers its rows another way."""


class Option(NamedTuple):
    """In a message, an argument and perhaps its value. The command line spells it as a flag."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class Message(Exception):
    """A sentence in parts, each a text, a `Row` or an `Option`, which an adapter words its way."""

    def __init__(self, *parts: str | Row | Option, column: Any = None) -> None:
        super().__init__(*parts)
        self.column = column
        self.row = next((int(part) for part in parts if isinstance(part, Row)), None)
        self.option = next((part.name for part in parts if isinstance(part, Option)), None)

    def worded(self, option: Callable[[Option], str] = str) -> str:
        return "".join(option(p) if isinstance(p, Option) else str(p) for p in self.args)

    def renumber(self, number_of: Callable[[int], int]) -> None:
        """Count its rows as the caller does, who passed on only a part of them or a file's."""
        self.args = tuple(Row(number_of(p)) if isinstance(p, Row) else p for p in self.args)
        self.row = None if self.row is None else int(number_of(self.row))

    def __str__(self) -> str:
        return self.worded()


class InputError(Message, ValueError):
    """Input that the caller can put right.

    Attributes:
        row, column: Where the fault lies, or None. Rows count from 0.
        option: The name of the argument that settles it, or None.

    >>> try:
    ...     imrc.AutoIMRC().fit([[1.0], [float("inf")]], ["a", "b"])
    ... except imrc.InputError as error:
    ...     print(error.row, error.column)
    1 0
    """


class NotFittedError(ValueError, AttributeError):
    """A model was queried before it had learned anything."""


class ModelFileError(ValueError):
    """A file is not a model that this release can open."""


class EmptyUncertaintySetWarning(UserWarning):
    """In the published variant, no distribution on a task's rows has the tracked moments."""


class ConstantRuleWarning(UserWarning):
    """A rule gives every row one class, although its tasks have several."""


class TimeWarning(Message, UserWarning):
    """Task labels were taken as given, but probably do not say what was meant."""


def warn(warning: Warning) -> None:
    """Warn at the line that called into this package, however deep the cause lies."""
    if (collected := _collected.get()) is not None:
        collected.append(warning)
        return
    package, frame, level = __name__.partition(".")[0], sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == package:
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def collecting() -> Iterator[list[Warning]]:
    """Gather this thread's `warn`ings. `catch_warnings` would catch those of all threads."""
    collected: list[Warning] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def quoted(value: object) -> str:
    text = str(value)
    return f"'{text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + '...'}'"


def listed(values: Sequence[Any], most: int = 6, show: Callable[[Any], str] = quoted) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(show, values[:most])) + more


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would obey."""
    control = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(control, lambda match: ascii(match[0])[1:-1], text)
