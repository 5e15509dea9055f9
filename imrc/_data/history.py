"""The labelled rows that a model holds, task by task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._util.arrays import Array, Floats, Indices
from .._util.buffers import Buffers
from .axis import Axis
from .classes import Classes

RECENT_GAPS = 1000  # the median gap is taken over these, so that it costs the same at any length
MOST_STEPS = 10**9


class Batch(NamedTuple):
    """Rows of one task, with classes as codes."""

    key: Any
    X: Floats
    y: Indices


def canonical_order(X: Floats) -> Indices:
    """An order of rows that depends neither on how they came nor on the columns' units or signs."""
    if len(X) <= 2:
        return np.arange(len(X))
    squares = X - X[0]
    squares -= squares.sum(axis=0) / len(X)
    squares *= squares
    totals = squares.sum(axis=0)
    weights = np.log(np.arange(2, 2 + len(totals))) / np.where(totals > 1e-300, totals, np.inf)
    # Single precision lets rows tie that differ by rounding alone.
    return np.argsort((squares @ weights).astype(np.float32), kind="stable")


@dataclass(frozen=True, eq=False)
class History:
    """Rows in time order. A task's position counts from the oldest task that is still held."""

    axis: Axis
    classes: Classes
    since: Array  # for each class code, the key of its first task
    rows: Buffers  # X, y
    tasks: Buffers  # key, and the task's rows from start to stop, counted with forgotten ones
    forgotten: int = 0

    @classmethod
    def empty(cls, axis: Axis, classes: Classes) -> Self:
        return cls(axis, classes, np.empty(0, np.int64), Buffers({}), Buffers({}))

    def __len__(self) -> int:
        return len(self.tasks)

    @property
    def keys(self) -> Array:
        return self.tasks["key"]

    def label(self, position: int) -> Any:
        """A task's label as the user would write it."""
        label = self.axis.labels(self.keys[[position]])[0]
        return label.item() if self.axis.kind == "number" else label

    def span(self, first: int, last: int) -> slice:
        """Where the rows of the tasks from `first` to `last` are."""
        starts = self.tasks["start"]
        return slice(int(starts[first] - starts[0]), int(self.tasks["stop"][last] - starts[0]))

    def sizes(self, first: int, last: int) -> Indices:
        return self.tasks["stop"][first : last + 1] - self.tasks["start"][first : last + 1]

    def batch(self, position: int) -> Batch:
        span = self.span(position, position)
        return Batch(self.keys[position], self.rows["X"][span], self.rows["y"][span])

    def present(self, position: int) -> Indices:
        """The codes of the classes that exist at a task."""
        return (self.since <= self.keys[position]).nonzero()[0]

    def median_gap(self, position: int) -> float:
        """The usual distance between tasks up to this one; infinite at the first."""
        keys = self.keys[max(position - RECENT_GAPS, 0) : position + 1]
        gaps = np.sort(keys[1:] - keys[:-1])
        n = len(gaps)
        return (float(gaps[n // 2]) + float(gaps[(n - 1) // 2])) / 2 if n else np.inf

    def steps(self, position: int, keys: Array) -> Indices:
        """How many usual gaps each key lies ahead of a task, rounded up; 0 if it is not ahead."""
        ahead = keys - self.keys[position]
        steps = (ahead > 0).astype(np.intp)
        if steps.any():
            ratios = np.minimum(ahead / self.median_gap(position), MOST_STEPS)
            steps = np.maximum(steps, np.ceil(np.maximum(ratios, 0) - 1e-6).astype(np.intp))
        return steps

    def place(self, keys: Array) -> Indices:
        """The position of the task at or before each key; an error for a key before them all."""
        positions = np.searchsorted(self.keys, keys, side="right") - 1
        if len(positions) and positions.min() < 0:
            key = keys[[positions.argmin()]]
            label = key[0] if self.axis.kind == "number" else self.axis.labels(key)[0]
            why = (
                "was forgotten, as max_tasks asks; the oldest task held is"
                if self.forgotten
                else "lies before the first task, which is"
            )
            raise ValueError(f"task {label} {why} {self.label(0)}")
        return positions

    def on(self, axis: Axis) -> Self:
        """The same rows on an axis that has grown."""
        tasks = Buffers(self.tasks.columns() | {"key": axis.moved(self.keys, self.axis)})
        return replace(self, axis=axis, tasks=tasks, since=axis.moved(self.since, self.axis))

    def appended(self, batch: Batch) -> Self:
        """With a new last task."""
        start = self.tasks["stop"][-1] if len(self) else 0
        return type(self)(
            self.axis,
            self.classes,
            _since(self.since, batch),
            self.rows.extended(X=batch.X, y=batch.y),
            self.tasks.appended(key=batch.key, start=start, stop=start + len(batch.y)),
            self.forgotten,
        )

    def merged(self, late: Sequence[Batch]) -> Self:
        """With late rows, in time order, each behind the earlier rows of its task."""
        late_keys = np.concatenate([np.full(len(batch.y), batch.key) for batch in late])
        held_keys = np.repeat(self.keys, self.sizes(0, len(self) - 1))
        places = np.searchsorted(held_keys, late_keys, side="right")
        added = {name: np.concatenate([getattr(b, name) for b in late]) for name in ("X", "y")}
        if places[0] == len(held_keys):
            rows = self.rows.extended(**added)
        else:
            rows = Buffers({n: np.insert(self.rows[n], places, added[n], axis=0) for n in added})
        keys, sizes = np.unique(np.insert(held_keys, places, late_keys), return_counts=True)
        since = self.since
        for batch in late:
            since = _since(since, batch)
        tasks = Buffers({"key": keys, "start": sizes.cumsum() - sizes, "stop": sizes.cumsum()})
        return replace(self, since=since, rows=rows, tasks=tasks)

    def last(self, count: int) -> Self:
        """Without all but the latest tasks."""
        first = len(self) - count
        return replace(
            self,
            rows=self.rows.sliced(self.span(first, first).start),
            tasks=self.tasks.sliced(first),
            forgotten=self.forgotten + first,
        )


def _since(since: Array, batch: Batch) -> Array:
    since = np.concatenate([since, np.full(max(batch.y.max() + 1 - len(since), 0), batch.key)])
    since[batch.y] = np.minimum(since[batch.y], batch.key)
    return since
