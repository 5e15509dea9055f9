"""The labelled rows that a model holds, task by task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Buffers, Floats, Indices
from .axis import Axis
from .classes import Classes
from .periods import Pace
from .sparse import SparseBuffers, stacked
from .task_labels import plain

RECENT_GAPS = 1000  # the usual gap is taken over these, so that it costs the same at any length
MOST_STEPS = 10**9  # farther than any model remembers, and safe as an integer
_WHOLE = 1e-6  # a count of steps this near to a whole number is off by rounding alone
NO_ID = 0
_BY_ROW = ("X", "y", "w", "id", "copies")


class Batch(NamedTuple):
    """Rows of one task, as `History.rows` holds them."""

    key: Any
    X: Any
    y: Indices
    w: Floats
    id: Array
    copies: Indices

    def columns(self) -> dict[str, Any]:
        return dict(zip(_BY_ROW, self[1:], strict=True))

    def only(self, rows: Indices) -> "Batch":
        return Batch(self.key, **{name: part[rows] for name, part in self.columns().items()})

    def joined(self, more: "Batch") -> "Batch":
        rest = (np.concatenate(pair) for pair in zip(self[2:], more[2:], strict=True))
        return Batch(self.key, stacked(self.X, more.X), *rest)


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """Rows in time order. A task's position counts from the oldest task that is still held.

    Attributes:
        since: For each class code, the key of its first task.
        rows: "X" as `Columns` or a transformer gives it, dense or sparse; "y", the class codes;
            "w", the weights, all above 0; "id", a digest or NO_ID; and "copies", how many rows
            each came as.
        tasks: "key", "time", and the task's rows from "start" to "stop", forgotten ones counted.
        categorical: For each column of X, whether it holds the codes of levels.
        forgotten: How many tasks have been dropped.
    """

    axis: Axis
    classes: Classes
    since: Array
    rows: Buffers | SparseBuffers
    tasks: Buffers
    categorical: Array
    forgotten: int = 0

    @classmethod
    def empty(cls, axis: Axis, classes: Classes, width: int, sparse: bool = False) -> Self:
        rows = SparseBuffers.empty(width) if sparse else Buffers({})
        return cls(axis, classes, np.empty(0, np.int64), rows, Buffers({}), np.zeros(width, bool))

    def __len__(self) -> int:
        return len(self.tasks)

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.rows, SparseBuffers)

    @property
    def keys(self) -> Array:
        return self.tasks["key"]

    @property
    def times(self) -> Floats:
        """Each task's place in usual steps.

        A task lies as many steps after the one before as a forecast from there would have counted.
        So a new last task, or a forgotten first one, moves no other.
        """
        return self.tasks["time"]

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

    def effective_sizes(self, first: int, last: int) -> Floats:
        """(Σ w)² / Σ w² of each of these tasks: its worth in rows of equal weight."""
        weights, counts = self.rows["w"][self.span(first, last)], self.sizes(first, last)
        starts = counts.cumsum() - counts
        weights = weights / np.maximum.reduceat(weights, starts).repeat(counts)
        return np.add.reduceat(weights, starts) ** 2 / np.add.reduceat(weights**2, starts)

    def tasks_of(self, rows: Indices) -> Indices:
        """The position of each held row's task."""
        return self.tasks["stop"].searchsorted(rows + self.tasks["start"][0], "right")

    def batch(self, position: int) -> Batch:
        span = self.span(position, position)
        return Batch(self.keys[position], *(self.rows[name][span] for name in _BY_ROW))

    def present(self, position: int) -> Indices:
        """The codes of the classes that exist at a task."""
        return (self.since <= self.keys[position]).nonzero()[0]

    def pace(self, position: int) -> Pace:
        """The pace of the tasks up to this one."""
        if position == len(self) - 1:
            return self._latest_pace
        return _pace(self.axis, self.keys, position)

    def steps(self, position: int, keys: Array) -> Indices:
        """How many usual gaps each key lies ahead of a task, rounded up; 0 if it is not ahead."""
        ahead = keys - self.keys[position]
        steps = (ahead > 0).astype(np.intp)
        if steps.any():
            exact = np.minimum(self.pace(position).steps(np.maximum(ahead, 0)), MOST_STEPS)
            steps = np.maximum(steps, np.ceil(exact - _WHOLE).astype(np.intp))
        return steps

    def whole_steps(self, position: int, key: Any) -> int:
        """How many usual gaps a key lies past a task, rounded down."""
        pace = self.pace(max(position, min(len(self) - 1, RECENT_GAPS)))
        return int(min(float(pace.steps(key - self.keys[position])) + _WHOLE, MOST_STEPS))

    def time_of(self, keys: Array) -> Floats:
        """As `times`, for any keys: between the tasks in proportion, and beyond at their pace."""
        first, last, pace = self.keys[0], self.keys[-1], self._latest_pace
        within = np.interp(keys - first, self.keys - first, self.times)
        beyond = pace.steps(keys - np.clip(keys, first, last))
        return within + np.clip(beyond, -MOST_STEPS, MOST_STEPS)

    def place(self, keys: Array, task: Any = None) -> Indices:
        """The position of the task at or before each key; an error for a key before them all.

        `task` has the labels that the keys came from, for those that the axis cannot name.
        """
        positions = np.searchsorted(self.keys, keys, side="right") - 1
        if len(positions) and positions.min() < 0:
            row = positions.argmin()
            is_text = self.axis.unit == "natural" and task is not None
            label = plain(task, None)[row] if is_text else self.axis.name(keys[row])
            why = (
                "was forgotten, as max_tasks asks; the oldest task held is"
                if self.forgotten
                else "lies before the first task, which is"
            )
            raise ValueError(f"task {label} {why} {self.axis.name(self.keys[0])}")
        return positions

    def positions(self, task: Any, rows: int | None) -> Indices:
        """For each label, the position of the held task that is exactly its own, or −1."""
        held = self.keys
        if self.axis.kind == "category":  # the labels may bring new categories
            axis, keys = Axis.placing(self.axis, task, rows)
            held = axis.moved(held, self.axis)
        else:
            keys = self.axis.locate(task, rows)
        at = np.minimum(held.searchsorted(keys), len(held) - 1)
        return np.where(held[at] == keys, at, -1)

    def on(self, axis: Axis) -> Self:
        """The same rows on an axis that has grown."""
        tasks = Buffers(self.tasks.columns() | {"key": axis.moved(self.keys, self.axis)})
        return replace(self, axis=axis, tasks=tasks, since=axis.moved(self.since, self.axis))

    def appended(self, batch: Batch) -> Self:
        """With a new last task."""
        start, time = 0, 0.0
        if len(self):
            start = self.tasks["stop"][-1]
            time = self.times[-1] + _stride(self._latest_pace, batch.key - self.keys[-1])
        return type(self)(
            self.axis,
            self.classes,
            _since(self.since, batch),
            self.rows.extended(**batch.columns()),
            self.tasks.appended(key=batch.key, time=time, start=start, stop=start + len(batch.y)),
            self.categorical,
            self.forgotten,
        )

    def merged(self, late: Sequence[Batch]) -> Self:
        """With late rows, in time order, each behind the earlier rows of its task."""
        rows, since = self.rows, self.since
        for batch in late:
            rows, since = rows.extended(**batch.columns()), _since(since, batch)
        held_keys = np.repeat(self.keys, self.sizes(0, len(self) - 1))
        row_keys = np.concatenate([held_keys, *(np.full(len(b.y), b.key) for b in late)])
        if late[0].key < self.keys[-1]:
            rows = rows.taken(np.argsort(row_keys, kind="stable"))
        keys, sizes = np.unique(row_keys, return_counts=True)
        # A new task moves all later ones, so only those before the first keep their times.
        unmoved = np.count_nonzero(keys[: len(self)] == self.keys)
        tasks = task_table(keys, times_of(self.axis, keys, self.times[:unmoved]), sizes)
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

    def before(self, position: int, again: Sequence[Batch]) -> Self:
        """Without a task and those after it, which are to come `again` with these rows.

        A class that then has no row in or before them has the key of the last, as its first.
        """
        since = np.where(self.since < self.keys[position], self.since, self.keys[-1])
        for batch in again:
            since = _since(since, batch)
        rows = self.rows.taken(np.arange(self.span(position, position).start))
        return replace(self, since=since, rows=rows, tasks=self.tasks.sliced(0, position))

    @cached_property
    def _latest_pace(self) -> Pace:
        return _pace(self.axis, self.keys, len(self) - 1)


def task_table(keys: Array, times: Floats, sizes: Indices) -> Buffers:
    stops = sizes.cumsum()
    return Buffers({"key": keys, "time": times, "start": stops - sizes, "stop": stops})


def times_of(axis: Axis, keys: Array, known: Floats) -> Floats:
    """`History.times` for these keys, given those of the first few."""
    times = np.concatenate([known, np.zeros(len(keys) - len(known))])
    for last in range(max(len(known) - 1, 0), len(keys) - 1):
        times[last + 1] = times[last] + _stride(
            _pace(axis, keys, last), keys[last + 1] - keys[last]
        )
    return times


def _pace(axis: Axis, keys: Array, position: int) -> Pace:
    return Pace.of(keys[max(position - RECENT_GAPS, 0) : position + 1], axis.keys_a_day)


def _stride(pace: Pace, distance: Any) -> float:
    return min(float(pace.steps(distance)), MOST_STEPS)


def _since(since: Array, batch: Batch) -> Array:
    """The key of each class's first task, once a batch has come, which may be late."""
    since = np.concatenate([since, np.full(max(batch.y.max() + 1 - len(since), 0), batch.key)])
    since[batch.y] = np.minimum(since[batch.y], batch.key)
    return since
