"""The rows around one task, on a clock that starts at that task."""

from typing import NamedTuple, Self

import numpy as np

from .._data.history import History
from .._util.arrays import Floats, Indices


class Reach(NamedTuple):
    """How far to look to each side: `rows` rows or `tasks` tasks, whichever is farther."""

    rows: int
    tasks: int

    def around(self, history: History, position: int, tasks: range) -> range:
        """Those of `tasks` that are within reach of the one at `position`."""
        if len(history) <= self.tasks:
            return tasks
        starts, stops = history.tasks["start"], history.tasks["stop"]
        first = int(stops.searchsorted(starts[position] - self.rows, "right"))
        stop = int(starts.searchsorted(stops[position] + self.rows))
        first, stop = min(first, position - self.tasks), max(stop, position + 1 + self.tasks)
        return range(max(first, tasks.start), min(stop, tasks.stop))


class Nearby(NamedTuple):
    """Rows in time order.

    Attributes:
        rows: Their positions in the history.
        y: Their classes, as positions among the classes that the rule knows.
        times: When they came, in usual gaps after the task.
    """

    rows: Indices
    y: Indices
    times: Floats

    @classmethod
    def of(cls, history: History, position: int, tasks: range, codes: Indices, gap: float) -> Self:
        span, keys = history.span(tasks[0], tasks[-1]), history.keys
        y = history.rows["y"][span]
        times = (keys[tasks.start : tasks.stop] - keys[position]) / gap
        return cls(
            np.arange(span.start, span.stop),
            y if codes[-1] == len(codes) - 1 else codes.searchsorted(y),
            times.repeat(history.sizes(tasks[0], tasks[-1])),
        )

    def take(self, chosen: Indices | slice) -> Self:
        return type(self)(self.rows[chosen], self.y[chosen], self.times[chosen])

    def without(self, rows: Indices) -> Self:
        return self.take(np.delete(np.arange(len(self.rows)), rows - self.rows[0]))
