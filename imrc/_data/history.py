"""The labelled rows that a model holds, task by task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Buffers, Floats, Indices
from .._errors import InputError, Row
from .classes import Classes
from .frames import sparse_rows, stacked
from .time import RECENT_GAPS, Axis, task_labels

MOST_STEPS = 10**9  # farther than any model remembers, and safe as an integer
_WHOLE = 1e-6  # a count of steps this near to a whole number is off by rounding alone
NO_ID = 0


class Batch(NamedTuple):
    """Rows of one task."""

    key: Any
    X: Any  # as `Columns` or a transformer gives it, dense or sparse
    y: Indices  # the class codes
    w: Floats  # the weights, all above 0
    id: Array  # a digest, or NO_ID
    copies: Indices  # how many rows each came as

    def columns(self) -> dict[str, Any]:
        return dict(zip(self._fields[1:], self[1:], strict=True))

    def only(self, rows: Indices) -> "Batch":
        return Batch(self.key, *(part[rows] for part in self.columns().values()))

    def joined(self, more: "Batch") -> "Batch":
        return Batch(self.key, *map(stacked, self[1:], more[1:]))


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """Rows in time order. A task's position counts from the oldest task that is still held.

    Attributes:
        since: For each class code, the key of its first task.
        rows: The columns of a `Batch`.
        tasks: "key", "time", and the task's rows from "start" to "stop", forgotten ones counted.
        categorical: For each column of X, whether it holds the codes of levels.
        forgotten: How many tasks have been dropped.
        hashed: The columns of X that hold bags of words.
    """

    axis: Axis
    classes: Classes
    since: Array
    rows: Buffers
    tasks: Buffers
    categorical: Array
    forgotten: int = 0
    hashed: tuple[int, ...] = ()

    @classmethod
    def empty(cls, axis: Axis, classes: Classes, width: int, sparse: bool = False) -> Self:
        rows = Buffers({"X": sparse_rows(np.empty((0, width))) if sparse else np.empty((0, width))})
        return cls(axis, classes, np.empty(0, np.int64), rows, Buffers({}), np.zeros(width, bool))

    def __len__(self) -> int:
        return len(self.tasks)

    @property
    def is_sparse(self) -> bool:
        return self.rows.is_sparse("X")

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
        return Batch(self.keys[position], *(self.rows[name][span] for name in Batch._fields[1:]))

    def present(self, position: int) -> Indices:
        """The codes of the classes that exist at a task."""
        return (self.since <= self.keys[position]).nonzero()[0]

    def steps(self, position: int, keys: Array) -> Indices:
        """How many steps each key lies ahead of a task, rounded up; 0 if it is not ahead."""
        earlier = self.keys[: position + 1]
        ahead = np.maximum(keys - earlier[-1], 0)
        exact = np.minimum(self.axis.steps(ahead, earlier), MOST_STEPS)
        return np.maximum(ahead > 0, np.ceil(exact - _WHOLE)).astype(np.intp)

    def whole_steps(self, position: int, key: Any) -> int:
        """How many steps a key lies past a task, rounded down. Later tasks help to set the step."""
        keys = self.keys[: max(position, RECENT_GAPS) + 1]
        return int(min(float(self.axis.steps(key - keys[position], keys)) + _WHOLE, MOST_STEPS))

    def time_of(self, keys: Array) -> Floats:
        """As `times`, for any keys: between the tasks in proportion, and beyond at their pace."""
        first, last = self.keys[0], self.keys[-1]
        within = np.interp(keys - first, self.keys - first, self.times)
        beyond = self.axis.steps(keys - np.clip(keys, first, last), self.keys)
        return within + np.clip(beyond, -MOST_STEPS, MOST_STEPS)

    def place(self, keys: Array, task: Any = None) -> Indices:
        """The position of the task at or before each key; an error for a key before them all.

        `task` has the labels that the keys came from, for those that the axis cannot name.
        """
        positions = self.keys.searchsorted(keys, "right") - 1
        if (positions < 0).any():
            row, first = positions.argmin(), self.axis.name(self.keys[0])
            is_text = self.axis.unit == "natural" and task is not None
            label = task_labels(task, None)[row] if is_text else self.axis.name(keys[row])
            where = (" in row ", Row(row)) if len(keys) > 1 else ()
            why = f" lies before the first task, which is {first}"
            if self.forgotten:
                why = f" was forgotten, as max_tasks asks; the oldest task held is {first}"
            raise InputError(f"task {label}", *where, why)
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
            time = self.times[-1] + _stride(self.axis, self.keys, batch.key)
        tasks = self.tasks.appended(
            key=batch.key, time=time, start=start, stop=start + len(batch.y)
        )
        rows = self.rows.extended(**batch.columns())
        return replace(self, since=_since(self.since, batch), rows=rows, tasks=tasks)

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
        rows, tasks = self.rows.sliced(self.span(first, first).start), self.tasks.sliced(first)
        return replace(self, rows=rows, tasks=tasks, forgotten=self.forgotten + first)

    def before(self, position: int, again: Sequence[Batch]) -> Self:
        """Without a task and those after it, which are to come `again` with these rows.

        A class that then has no row in or before them has the key of the last, as its first.
        """
        since = np.where(self.since < self.keys[position], self.since, self.keys[-1])
        for batch in again:
            since = _since(since, batch)
        rows = self.rows.taken(np.arange(self.span(position, position).start))
        return replace(self, since=since, rows=rows, tasks=self.tasks.sliced(0, position))


def task_table(keys: Array, times: Floats, sizes: Indices) -> Buffers:
    stops = sizes.cumsum()
    return Buffers({"key": keys, "time": times, "start": stops - sizes, "stop": stops})


def times_of(axis: Axis, keys: Array, known: Floats) -> Floats:
    """`History.times` for these keys, given those of the first few."""
    times = np.concatenate([known, np.zeros(len(keys) - len(known))])
    for task in range(max(len(known), 1), len(keys)):
        times[task] = times[task - 1] + _stride(axis, keys[:task], keys[task])
    return times


def _stride(axis: Axis, earlier: Array, key: Any) -> float:
    return min(float(axis.steps(key - earlier[-1], earlier)), MOST_STEPS)


def _since(since: Array, batch: Batch) -> Array:
    """The key of each class's first task, once a batch has come, which may be late."""
    since = np.concatenate([since, np.full(max(batch.y.max() + 1 - len(since), 0), batch.key)])
    since[batch.y] = np.minimum(since[batch.y], batch.key)
    return since
