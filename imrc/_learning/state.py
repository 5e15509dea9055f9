"""A fitted model, and the ways in which it changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Indices, groups
from .._data import task_labels
from .._data.classes import Classes
from .._data.columns import Columns, Reading
from .._data.copies import fingerprints, meet_by_chance
from .._data.features import Features
from .._data.history import Batch, History
from .._data.identity import reconciled, without_copies
from .._data.libraries import plain_name
from .._data.order import in_order
from .._system import require_memory
from .learner import Learner
from .lesson import Checked, Lesson, Policy, by_task

MOST_PARAMETERS = 20_000_000  # classes × dense features: 160 MB for each such matrix


class Place(NamedTuple):
    """A held task, and how many steps ahead of it a forecast lies (0 for the task itself)."""

    position: int
    steps: int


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
        checked = lesson.checked(features, None, every, policy)
        if checked is None:
            raise ValueError("sample_weight is zero for every row, so there is nothing to learn")
        features, width = checked.features, features.width
        if transformer is not None:
            features, batch = _ordered(features, checked, *checked.tasks[0])
            features = features.transforming(transformer, batch.X, checked.classes.labels[batch.y])
            width = features.mapped(batch.X[:1]).shape[1]
        history = History.empty(checked.axis, checked.classes, width, features.sparse)
        return cls(start(history), features)._learned(checked._replace(features=features), policy)

    def updated(self, lesson: Lesson, policy: Policy) -> Self:
        """Learn one more lesson."""
        features = self._adding(lesson.add_columns)
        task = self._next_task() if lesson.task is None else lesson.task
        lesson = lesson._replace(X=features.opened(lesson.X), task=task)
        checked = lesson.checked(features, self.learner.history, None, policy)
        if checked is None:
            return self
        if features is self.features:
            return self._learned(checked, policy)
        # The held rows get gaps in the new columns, and keep their codes, which are in `checked`.
        wider = self.learner.widened(features.width, policy.class_weight)
        return type(self)(wider, features)._learned(checked, policy)

    def keeping(self, kept: Array, policy: Policy) -> Self:
        """The model that `fit` makes of these held rows, given as a boolean for each."""
        history, features = self.learner.history, self.features
        rows = np.flatnonzero(kept)
        X, y, w, ids, copies = (history.rows[n][rows] for n in ("X", "y", "w", "id", "copies"))
        keys, axis = history.keys[history.tasks_of(rows)], history.axis
        if axis.unit == "natural":  # its categories came with the rows
            axis = replace(axis, categories=tuple(axis.labels(np.unique(keys))))
            keys = axis.moved(keys, history.axis)

        # A label goes with its last row. One that was only declared stays, or that has a weight.
        positions, all_labels = history.classes.columns[y], history.classes.labels
        weighed = policy.class_weight if isinstance(policy.class_weight, dict) else ()
        gone = np.setdiff1d(history.classes.columns, positions)
        gone = gone[[label not in weighed for label in all_labels[gone].tolist()]]
        stays = np.delete(np.arange(len(all_labels)), gone)
        classes = Classes(all_labels[stays], np.empty(0, np.intp))
        # The history holds only a transformer's output, which is taken as plain columns here.
        is_mapped = features.transformer is not None
        reading = Reading(Columns(self.width), X, {}) if is_mapped else features.columns.uncoded(X)
        plain = Features(reading.columns, features.sparse, recipe=features.recipe)
        parts = X, reading.texts, stays.searchsorted(positions), w, ids, by_task(keys, w)

        empty = History.empty(axis, classes, self.width, features.sparse)
        start = type(self)(type(self.learner)(self.learner.settings, empty), plain)
        state = start._learned(Checked(plain, axis, classes, *parts, copies=copies), policy)
        features = replace(features, sample=None) if is_mapped else state.features
        # While the oldest task stays, those that `max_tasks` has dropped before it stay refused.
        forgotten = history.forgotten * bool(history.tasks_of(rows[:1])[0] == 0)
        marked = replace(state.learner.history, forgotten=forgotten)
        return type(self)(state.learner.changed(history=marked), features)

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

    def _adding(self, add_columns: Any) -> Features:
        """The features with those of the named columns that they lack."""
        if add_columns is None:
            return self.features
        features, is_one = self.features, task_labels.is_single(add_columns)
        names = dict.fromkeys(map(plain_name, [add_columns] if is_one else add_columns))
        if not (new := [name for name in names if name not in features.columns.labels]):
            return features
        if features.sparse or features.transformer is not None or features.recipe is not None:
            holds = "sparse rows" if features.sparse else "rows that a transformer has mapped"
            raise ValueError(f"add_columns cannot widen {holds}; fit on all rows instead")
        return replace(features, columns=features.columns.adding(new))

    def _check_size(self, checked: Checked, policy: Policy) -> None:
        classes, width, history = len(checked.classes.labels), self.width, self.learner.history
        if classes * width > MOST_PARAMETERS and not checked.features.sparse:
            raise ValueError(
                f"{classes:,} classes × {width:,} features is beyond the limit of "
                f"{MOST_PARAMETERS:,} parameters; reduce the features or merge classes"
            )
        sizes = [len(rows) for _, rows in checked.tasks]
        tasks, rows = len(history) + len(sizes), len(history.rows) + sum(sizes)
        if policy.max_tasks is not None and tasks > policy.max_tasks:
            tasks, rows = policy.max_tasks, rows * policy.max_tasks // tasks + max(sizes)
        require_memory(
            self.learner.bytes_needed(classes, width, max(sizes), rows, tasks),
            f"learning {sum(sizes):,} rows of {width:,} features and {classes:,} classes",
            "reduce the features, merge classes, or set max_tasks",
        )

    def _learned(self, checked: Checked, policy: Policy) -> Self:
        """Late tasks come together, and then each new one in turn."""
        self._check_size(checked, policy)
        learner, history, tasks = self.learner, self.learner.history, checked.tasks
        if checked.axis != history.axis:
            history = history.on(checked.axis)
        if history.forgotten:
            history.place(np.array([tasks[0][0]]))  # refuses a task that is gone
        if history is not learner.history or checked.classes is not history.classes:
            learner = learner.changed(history=replace(history, classes=checked.classes))
        if len(tasks) > 1 and policy.max_tasks is None:
            roomy = learner.history.rows.expecting(sum(len(rows) for _, rows in tasks))
            learner = replace(learner, history=replace(learner.history, rows=roomy))

        state = type(self)(learner, checked.features)
        late = sum(key <= history.keys[-1] for key, _ in tasks) if len(history) else 0
        lost: set[int] = set()  # classes that were only slips, unless a new task has them
        if late:
            state, lost = state._with_late(checked, tasks[:late], policy)
            state = state._within(policy.max_tasks)
        for key, rows in tasks[late:]:
            state, batch, by_chance = state._taking(checked, key, rows, policy)
            batch = batch if by_chance or checked.copies is not None else without_copies(batch)
            learner = state.learner.with_next(batch, policy.class_weight)
            state = type(self)(learner, state.features)._within(policy.max_tasks)
        if lost and not lost <= set(np.unique(state.learner.history.rows["y"]).tolist()):
            return state.keeping(np.ones(len(state.learner.history.rows), bool), policy)
        return state

    def _taking(
        self, checked: Checked, key: Any, rows: Indices, policy: Policy
    ) -> tuple[Self, Batch, bool]:
        """The state that has codes for one task's values, and its rows as they are held.

        Last comes whether they meet by chance, if a transformer's output would hide that.
        """
        learner, history = self.learner, self.learner.history
        is_latest = not len(history) or key > history.keys[-1]
        features, batch = _ordered(self.features, checked, key, rows, is_latest)
        classes, y = history.classes.coding(batch.y)
        if classes is not history.classes:
            learner = learner.changed(history=replace(history, classes=classes))
        if len(features.columns.levels) > len(self.features.columns.levels):
            learner = learner.with_categories(features.columns.categories, policy.class_weight)
        by_chance = features.filling is not None and bool(
            meet_by_chance(batch.X, fingerprints(batch.X), y).any()
        )
        batch = batch._replace(X=features.mapped(batch.X, self.width), y=y)
        return type(self)(learner, features), batch, by_chance

    def _with_late(
        self, checked: Checked, tasks: Sequence[tuple[Any, Indices]], policy: Policy
    ) -> tuple[Self, set[int]]:
        """With rows of held tasks, or of tasks between them; and the classes that lost all rows."""
        state, history, new = self, self.learner.history, []
        revised: dict[int, Batch] = {}
        for key, rows in tasks:
            state, batch, by_chance = state._taking(checked, key, rows, policy)
            position = int(history.keys.searchsorted(key))
            is_held = history.keys[position] == key
            if is_held and checked.replace:
                revised[position] = batch if by_chance else without_copies(batch)
            elif is_held and not checked.again:
                replaced, batch = reconciled(history.batch(position), batch, by_chance)
                new += [batch] if len(batch.y) else []
                revised |= {} if replaced is None else {position: replaced}
            else:
                new.append(batch if by_chance else without_copies(batch))

        learner, features = state.learner, state.features
        if revised:
            categories = np.flatnonzero(learner.history.categorical)
            ordered = {position: in_order(batch, categories) for position, batch in revised.items()}
            learner = learner.revised(ordered, policy.class_weight)
        if new:
            learner = learner.with_late(new, policy.class_weight)
        if not revised:
            return type(self)(learner, features), set()
        lost = set(np.setdiff1d(history.rows["y"], learner.history.rows["y"]).tolist())
        return type(self)(learner, replace(features, sample=None)).without_lost_levels(), lost

    def _within(self, max_tasks: int | None) -> Self:
        learner = self.learner.within(max_tasks)
        if learner is self.learner:
            return self
        return type(self)(learner, self.features).without_lost_levels()

    def without_lost_levels(self) -> Self:
        """Those that no held row has. Behind a transformer, the rows do not show that."""
        features = self.features
        if features.transformer is not None or not features.columns.levels:
            return self
        columns = features.columns.within(self.learner.history.rows["X"])
        return replace(self, features=replace(features, columns=columns))


def _ordered(
    features: Features, checked: Checked, key: Any, rows: Indices, is_latest: bool = True
) -> tuple[Features, Batch]:
    """The features after a task, and its rows in order: unmapped, with their labels' positions."""
    labels, w, ids = checked.labels[rows], checked.w[rows], checked.ids[rows]
    X = checked.X if len(rows) == len(checked.w) and not checked.texts else checked.X[rows]
    features = features.coding(X, checked.texts)
    copies = np.ones(len(rows), np.intp) if checked.copies is None else checked.copies[rows]
    batch = Batch(key, X, labels, w, ids, copies)
    batch = in_order(batch, features.columns.categories)
    return features.sampling(batch.X) if is_latest else features, batch
