"""A fitted model, and the way from users' arguments to its learner."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np

from .._data import task_labels
from .._data.arrival import Arrival, arrived, by_task
from .._data.axis import Axis
from .._data.classes import Classes
from .._data.features import Features
from .._data.history import Batch, History
from .._data.input import vector, weights
from .._data.odd_times import warn_of_odd_times
from .._util import memory
from .._util.arrays import Array, Floats, Indices, groups
from .learner import Learner

MOST_PARAMETERS = 20_000_000  # classes × dense features: 160 MB for each such matrix


class Lesson(NamedTuple):
    """The arguments of `fit` or `partial_fit`, unchecked."""

    X: Any
    y: Any
    task: Any = None
    sample_weight: Any = None
    classes: Any = None


class Policy(NamedTuple):
    """The checked parameters that may change from one call to the next."""

    max_tasks: int | None
    class_weight: Any


class Place(NamedTuple):
    """A held task, and how many steps ahead of it a forecast lies (0 for the task itself)."""

    position: int
    steps: int


class _Checked(NamedTuple):
    """A lesson ready to learn, with the features, axis and classes that have taken it in."""

    features: Features
    axis: Axis
    classes: Classes
    X: Any
    w: Floats
    arrivals: list[Arrival]


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """It never changes, so an estimator learns by one assignment or not at all."""

    learner: Learner
    features: Features

    @classmethod
    def first(
        cls,
        start: Callable[[History], Learner],
        lesson: Lesson,
        policy: Policy,
        *,
        transformer: Any,
        every: str | None,
        keeps_sparse: bool,
    ) -> Self:
        """Learn a lesson, starting from nothing. `transformer` may be None."""
        if lesson.task is None and every is not None:
            raise ValueError(f"every={every!r} groups dates, so give each row's date as task=")
        features, table = Features.first(lesson.X, every, keeps_sparse and transformer is None)
        lesson = lesson._replace(X=table, task=0 if lesson.task is None else lesson.task)
        checked = _checked(lesson, features, None, every)
        if checked is None:
            raise ValueError("sample_weight is zero for every row, so there is nothing to learn")
        features, width, first = checked.features, features.width, checked.arrivals[0]
        if transformer is not None:
            classes, rows = checked.classes, checked.X[first.rows]
            features = features.transforming(
                transformer, rows, classes.labels[classes.columns[first.y]]
            )
            width = features.mapped(rows[:1]).shape[1]
        history = History.empty(checked.axis, checked.classes, width, features.sparse)
        return cls(start(history), features)._learned(checked._replace(features=features), policy)

    def updated(self, lesson: Lesson, policy: Policy) -> Self:
        """Learn one more lesson."""
        history, table = self.learner.history, self.features.opened(lesson.X)
        task = self._next_task() if lesson.task is None else lesson.task
        checked = _checked(lesson._replace(X=table, task=task), self.features, history, None)
        return self if checked is None else self._learned(checked, policy)

    @property
    def width(self) -> int:
        """The number of features after any transformer."""
        return len(self.learner.history.categorical)

    def mapped(self, X: Any) -> Any:
        """The rows of a query, as the learner holds its own."""
        return self.features.mapped(self.features.checked(X), self.width)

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
        if len(keys) > 1 and np.all(keys == keys[0]):
            keys = keys[:1]
        positions, steps = history.place(keys, task), history.steps(len(history) - 1, keys)
        if len(keys) == 1:
            return [(Place(int(positions[0]), int(steps[0])), slice(None))]
        shared = groups(positions + steps)
        return [(Place(int(positions[some[0]]), int(steps[some[0]])), some) for some in shared]

    def steps_past(self, task: Any) -> int:
        """By how many whole usual steps one label lies past the held task that serves it."""
        if task is None:
            return 0
        history, position = self.learner.history, self.place(task).position
        return history.whole_steps(position, history.axis.locate(task, 1)[0])

    def _next_task(self) -> Any:
        history = self.learner.history
        label = history.axis.label_after(history.keys[-1])
        if label is None:
            raise ValueError(
                f"give task=: the last task is {history.label(-1)}, and only an integer or a "
                "period of every= has a next"
            )
        return label

    def _check_size(self, checked: _Checked, policy: Policy) -> None:
        classes, width, history = len(checked.classes.labels), self.width, self.learner.history
        if classes * width > MOST_PARAMETERS and not checked.features.sparse:
            raise ValueError(
                f"{classes:,} classes × {width:,} features is beyond the limit of "
                f"{MOST_PARAMETERS:,} parameters; reduce the features or merge classes"
            )
        sizes = [len(task.rows) for task in checked.arrivals]
        tasks, rows = len(history) + len(sizes), len(history.rows) + sum(sizes)
        if policy.max_tasks is not None and tasks > policy.max_tasks:
            tasks, rows = policy.max_tasks, rows * policy.max_tasks // tasks + max(sizes)
        memory.require(
            self.learner.bytes_needed(classes, width, max(sizes), rows, tasks),
            f"learning {sum(sizes):,} rows of {width:,} features and {classes:,} classes",
            "reduce the features, merge classes, or set max_tasks",
        )

    def _learned(self, checked: _Checked, policy: Policy) -> Self:
        features, axis, classes, X, w, arrivals = checked
        self._check_size(checked, policy)
        classes.check_weighted(policy.class_weight)
        learner, history = self.learner, self.learner.history
        if axis != history.axis:
            history = history.on(axis)
        if history.forgotten:
            history.place(np.array([arrivals[0].key]))  # refuses a task that is gone
        if history is not learner.history or classes is not history.classes:
            learner = learner.changed(history=replace(history, classes=classes))
        if len(arrivals) > 1 and policy.max_tasks is None:
            rows = learner.history.rows.expecting(sum(len(task.rows) for task in arrivals))
            learner = replace(learner, history=replace(learner.history, rows=rows))

        def batches(run: Iterable[Arrival]) -> Iterator[Batch]:
            for key, rows, y, _ in run:
                yield Batch(key, features.mapped(X[rows], self.width), y, w[rows])

        for categories, run in groupby(arrivals, lambda task: task.categories):
            if features.transformer is None:
                learner = _with_categories(learner, categories)
            learner = learner.learned(batches(run), policy.max_tasks, policy.class_weight)
        return type(self)(learner, features)


def _checked(
    lesson: Lesson, features: Features, history: History | None, every: str | None
) -> _Checked | None:
    """A lesson whose X is opened, checked against what is known; None if no row has weight."""
    size = lesson.X.shape[0]
    if not size:
        raise ValueError("X has no rows, so there is nothing to learn from")
    known = None if history is None else history.axis
    axis, keys = Axis.placing(known, lesson.task, size, every)
    reading = features.reading(lesson.X, lambda dates: axis.holds_dates(dates, keys))
    y, w = vector(lesson.y, "y", size), weights(lesson.sample_weight, size)
    classes = Classes.none() if history is None else history.classes
    if lesson.classes is not None:
        classes = classes.including(vector(lesson.classes, "classes"), "classes")
    classes = classes.including(y)
    tasks = by_task(keys, w)
    if not tasks:
        return None

    held: Array = keys[:0] if history is None else history.keys
    if known is not None and axis != known:
        held = axis.moved(held, known)
    warn_of_odd_times(axis, held, np.array([key for key, _ in tasks]), keys)
    columns, classes, arrivals = arrived(reading, classes, classes.positions(y), w, tasks)
    if columns is not features.columns:
        features = replace(features, columns=columns)
    return _Checked(features, axis, classes, reading.X, w, arrivals)


def _with_categories(learner: Learner, categories: tuple[int, ...]) -> Learner:
    """The learner, told of columns that have turned out to be categorical."""
    history = learner.history
    if len(categories) == np.count_nonzero(history.categorical):
        return learner
    categorical = np.zeros(len(history.categorical), bool)
    categorical[list(categories)] = True
    return learner.changed(history=replace(history, categorical=categorical))
