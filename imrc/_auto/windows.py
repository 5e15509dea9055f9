"""Which tasks one solve spans. A limit keeps a task's cost the same on any length of stream."""

import math

from .._arrays import Array
from .._data.history import History
from . import breaks

# A solve looks back this many tasks or rows, whichever is farther: eight years of months, or
# enough rows that a rule which never changes is as good as learned.
_TASKS, _ROWS = 100, 4000


def up_to(history: History, marks: Array, position: int) -> range:
    """The tasks that a solve for this one learns from, if it knows no later one."""
    stops = history.tasks["stop"]
    by_rows = int(stops.searchsorted(stops[position] - _ROWS, "right"))
    first = max(min(position + 1 - _TASKS, by_rows), 0)
    return breaks.unbroken(marks, position, range(first, position + 1))


def around(history: History, marks: Array, position: int, latest: range) -> range:
    """The tasks that a past one learns from: `latest` if that serves, or else a stretch about it.

    Neighbours share a stretch, and so a solve. Each has a quarter of it or more on either side.
    """
    half = max(_TASKS, math.ceil(_ROWS * len(history) / len(history.rows))) // 2
    start = position // half * half
    stretch = range(max(start - half // 2, 0), min(start + half + half // 2, len(history)))
    stretch = breaks.unbroken(marks, position, stretch)
    return latest if latest.start <= max(stretch.start, position - half // 2) else stretch
