"""A fitted model, and the way from users' arguments to its learner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._data import task_labels
from .._data.axis import Axis
from .._data.classes import Classes
from .._data.features import Features
from .._data.history import Batch, History, canonical_order
from .._data.input import column_names, matrix, vector
from .._util.arrays import Array, Floats, Indices, groups
from .learner import Learner

MOST_PARAMETERS = 20_000_000  # classes × features


class Place(NamedTuple):
    """A held task, and how many steps ahead of it a forecast lies (0 for the task itself)."""

    position: int
    steps: int


@dataclass(frozen=True, eq=False)
class State:
    """It never changes, so an estimator learns by one assignment or not at all."""

    learner: Learner
    features: Features

    @classmethod
    def first(
        cls,
        start: Callable[[History], Learner],
        transformer: Any,
        data: tuple[Any, Any, Any, Any],
        max_tasks: int | None,
    ) -> Self:
        """Learn from X, y, task and classes, starting from nothing."""
        X, y, task, declared = data
        rows = matrix(X)
        axis, tasks = _tasks(None, rows, 0 if task is None else task)
        labels, first = vector(y, "y", len(rows)), tasks[0][1]
        classes = _including(Classes.none(), labels, declared)
        features = Features.first(column_names(X), rows[first], labels[first], transformer)
        state = cls(start(History.empty(axis, classes)), features)
        return state._learned(axis, classes, rows, labels, tasks, max_tasks)

    def updated(self, data: tuple[Any, Any, Any, Any], max_tasks: int | None) -> Self:
        """Learn from more X, y, task and classes."""
        X, y, task, declared = data
        history, rows = self.learner.history, self.features.checked(X)
        axis, tasks = _tasks(history.axis, rows, self._next_task() if task is None else task)
        labels = vector(y, "y", len(rows))
        classes = _including(history.classes, labels, declared)
        return self._learned(axis, classes, rows, labels, tasks, max_tasks)

    def reserving(self, rows: int) -> Self:
        """The same state with room for more rows, so that it never holds its own twice."""
        history = self.learner.history
        history = replace(history, rows=history.rows.reserving(rows))
        return replace(self, learner=replace(self.learner, history=history))

    @property
    def width(self) -> int | None:
        """The number of features after any transformer."""
        rows = self.learner.history.rows
        return rows["X"].shape[1] if len(rows) else None

    def mapped(self, X: Any) -> Floats:
        rows = self.features.checked(X)
        return rows if self.features.transformer is None else self.features.mapped(rows, self.width)

    def place(self, task: Any) -> Place:
        """Where one task label falls; None is the latest task."""
        if task is None:
            return Place(len(self.learner.history) - 1, 0)
        if not task_labels.is_single(task):
            raise ValueError(f"task must be a single label here; got {type(task).__name__}")
        return self.places(task, 1)[0][0]

    def places(self, task: Any, rows: int) -> list[tuple[Place, Indices | slice]]:
        """Where the labels of a query fall, and which rows fall in each place."""
        history = self.learner.history
        keys = history.axis.locate(task, rows)
        positions, steps = history.place(keys), history.steps(len(history) - 1, keys)
        if len(keys) == 1:
            return [(Place(int(positions[0]), int(steps[0])), slice(None))]
        shared = groups(positions + steps)
        return [(Place(int(positions[some[0]]), int(steps[some[0]])), some) for some in shared]

    def _next_task(self) -> Any:
        history = self.learner.history
        if history.axis.unit != "int64":
            raise ValueError(
                f"give task=: the last task is {history.label(-1)}, and only an integer has a next"
            )
        return history.keys[-1] + 1

    def _learned(
        self,
        axis: Axis,
        classes: Classes,
        rows: Floats,
        labels: Array,
        tasks: list[tuple[Any, Indices]],
        max_tasks: int | None,
    ) -> Self:
        learner = self.learner
        history = learner.history if axis == learner.history.axis else learner.history.on(axis)
        if history.forgotten:
            history.place(np.array([tasks[0][0]]))
        order, codes = np.concatenate([members for _, members in tasks]), np.empty(len(rows), int)
        classes, codes[order] = classes.encoded(labels[order])
        if history is not learner.history or classes is not history.classes:
            learner = learner.changed(history=replace(history, classes=classes))

        def batches() -> Iterator[Batch]:
            width = self.width
            for key, members in tasks:
                mapped = self.features.mapped(rows[members], width)
                width = _affordable(len(classes.labels), mapped.shape[1])
                yield Batch(key, mapped, codes[members])

        return type(self)(learner.learned(batches(), max_tasks), self.features)


def _affordable(classes: int, width: int) -> int:
    if classes * width > MOST_PARAMETERS:
        raise ValueError(
            f"{classes:,} classes × {width:,} features is beyond the limit of "
            f"{MOST_PARAMETERS:,} parameters; reduce the features or merge classes"
        )
    return width


def _tasks(known: Axis | None, rows: Floats, task: Any) -> tuple[Axis, list[tuple[Any, Indices]]]:
    """The axis, and in time order each task's key and the positions of its rows."""
    if not len(rows):
        raise ValueError("X has no rows, so there is nothing to learn from")
    axis, keys = Axis.placing(known, task, len(rows))
    if len(keys) == 1:
        return axis, [(keys[0], canonical_order(rows))]
    return axis, [(keys[some[0]], some[canonical_order(rows[some])]) for some in groups(keys)]


def _including(classes: Classes, labels: Array, declared: Any) -> Classes:
    if declared is not None:
        classes = classes.including(vector(declared, "classes"), "classes")
    return classes.including(labels)
