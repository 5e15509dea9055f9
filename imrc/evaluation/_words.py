"""Numbers and names as the verdict writes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ._estimates import Interval

_LONGEST_NAME = 60
_UNDEFINED = "–"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(name: object) -> str:
    text = str(name)
    return f"'{text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + '…'}'"


def joined(phrases: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def listed(names: Sequence[object], most: int = 3) -> str:
    """Such as "'a', 'b', 'c' and 4 more"."""
    more = [f"{len(names) - most:,} more"] * (len(names) > most)
    return joined([*map(quoted, names[:most]), *more])


def percent(share: float) -> str:
    return _UNDEFINED if math.isnan(share) else f"{share:.1%}"


def whole_percent(share: float) -> str:
    return percent(share) if not share >= 0.095 and share != 0 else f"{share:.0%}"


def decimal(value: float, digits: int = 2) -> str:
    return _UNDEFINED if math.isnan(value) else f"{value:z.{digits}f}"


def ranged(interval: Interval, shown: Callable[[float], str] = decimal) -> str:
    """Such as "0.71 (0.68 to 0.74)"."""
    if math.isnan(interval.value):
        return _UNDEFINED
    return "{} ({} to {})".format(*map(shown, interval))


def printable(text: str) -> str:
    """With control characters spelled out, so that a user's text cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
