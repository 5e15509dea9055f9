"""Teach a classifier a stream task by task, and collect its answers in each view."""

from __future__ import annotations

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Floats, Indices
from .._data.classes import Classes as KnownClasses
from .._data.libraries import take_rows
from .._estimator import Estimator
from ._estimates import Tested
from ._scores import Answers, Classes
from ._splits import Split


@dataclass(frozen=True, eq=False)
class Labelled:
    """A stream as estimators get it. Row i is row `source[i]` of the user's `table` and `task`."""

    table: Any
    task: Any
    source: Indices
    classes: Classes
    weight: Floats | None = None


class Learner(ABC):
    """Makes models from chosen rows of one stream."""

    def __init__(self, data: Labelled) -> None:
        self.data = data

    @abstractmethod
    def fit(self, rows: Indices) -> Any: ...

    @abstractmethod
    def answer(self, model: Any, rows: Indices) -> tuple[Indices, Floats]:
        """Predicted class codes, and probabilities of shape rows × all classes, or all NaN."""

    def extended(self, model: Any, learned: Sequence[Indices], new: Sequence[Indices]) -> Any:
        """A model of the tasks that `model` has learned and of the new ones. It may be `model`."""
        return self.fit(np.concatenate([*learned, *new]))


class Shares(Learner):
    """Gives every row the class shares of the training rows, and so the commonest class."""

    def fit(self, rows: Indices) -> Floats:
        return self.data.classes.shares(rows, self.data.weight)

    def answer(self, model: Floats, rows: Indices) -> tuple[Indices, Floats]:
        return np.full(len(rows), model.argmax()), np.tile(model, (len(rows), 1))


class Copies(Learner):
    """Fits copies of an estimator. One whose `fit` has a `task` parameter is told the tasks."""

    def __init__(self, estimator: Any, data: Labelled) -> None:
        super().__init__(data)
        self.estimator = estimator
        if isinstance(estimator, Estimator) and isinstance(estimator.class_weight, Mapping):
            # Early tasks may lack a class that has a weight, so the names are checked on them all.
            KnownClasses.none().including(data.classes.labels).check_weighted(
                estimator.class_weight
            )
            every = dict.fromkeys(data.classes.labels.tolist(), 1.0) | dict(estimator.class_weight)
            self.estimator = copy.copy(estimator).set_params(class_weight=every)
        accepted = inspect.signature(estimator.fit).parameters
        self.takes_task, self.takes_weight = "task" in accepted, "sample_weight" in accepted

    def fit(self, rows: Indices) -> Any:
        if not self.takes_task and np.ptp(self.data.classes.y[rows]) == 0:
            return Shares(self.data).fit(rows)  # many estimators refuse rows of one class
        model = copy.deepcopy(self.estimator)
        self._teach(model.fit, rows)
        return model

    def extended(self, model: Any, learned: Sequence[Indices], new: Sequence[Indices]) -> Any:
        if not (self.takes_task and hasattr(self.estimator, "partial_fit")):
            return super().extended(model, learned, new)
        for rows in new:
            if model is None:
                model = self.fit(rows)
            else:
                self._teach(model.partial_fit, rows)
        return model

    def answer(self, model: Any, rows: Indices) -> tuple[Indices, Floats]:
        classes, proba = self.data.classes, np.zeros((len(rows), len(self.data.classes)))
        has_proba = hasattr(self.estimator, "predict_proba")
        if isinstance(model, np.ndarray):
            predicted, proba = Shares(self.data).answer(model, rows)
        else:
            X, task = self.rows(rows), self.asked_task(rows)
            predicted = classes.codes(model.predict(X, **task))
            if has_proba:
                # A class that the model has not met has no column, and so probability zero.
                columns = classes.codes(model.classes_)
                known = columns >= 0
                proba[:, columns[known]] = np.asarray(model.predict_proba(X, **task))[:, known]
        return predicted, proba if has_proba else np.full(proba.shape, np.nan)

    def _teach(self, method: Any, rows: Indices) -> None:
        classes, weight, options = self.data.classes, self.data.weight, self.task(rows)
        if weight is not None and self.takes_weight:
            options["sample_weight"] = weight[rows]
        method(self.rows(rows), classes.labels[classes.y[rows]], **options)

    def rows(self, rows: Indices) -> Any:
        return _taken(self.data.table, self.data.source[rows])

    def task(self, rows: Indices) -> dict[str, Any]:
        return {"task": _taken(self.data.task, self.data.source[rows])} if self.takes_task else {}

    def asked_task(self, rows: Indices) -> dict[str, Any]:
        return self.task(rows)


class TimeHidden(Copies):
    """Tells the estimator that all rows are of one task."""

    def extended(self, model: Any, learned: Sequence[Indices], new: Sequence[Indices]) -> Any:
        return Learner.extended(self, model, learned, new)

    def task(self, rows: Indices) -> dict[str, Any]:
        return super().task(np.zeros_like(rows))


class Undrifting(Copies):
    """For a model that is told the tasks, but has one rule for them all.

    It is always asked about the stream's last task, so it need not work that rule out for each.
    """

    def asked_task(self, rows: Indices) -> dict[str, Any]:
        return self.task(np.full_like(rows, len(self.data.source) - 1))


class Stop(NamedTuple):
    """Task `task` is tested in `view`, by a model of the tasks before `learned`."""

    learned: int
    task: int
    view: str


def stops(split: Split, views: Sequence[str], gap: int) -> list[Stop]:
    """In the order in which one growing model reaches them. "single" has no place in that."""
    return sorted(
        Stop({"next": j - gap, "current": j + 1, "past": len(split.tasks)}[view], j, view)
        for j in split.scored.tolist()
        for view in views
    )


def growing(learner: Learner, split: Split, route: list[Stop]) -> Iterator[tuple[Stop, Any]]:
    """Each stop with its model, which is valid until the next one is asked for."""
    model, reached = None, 0
    for stop in route:
        if new := [rows for rows in split.train[reached : stop.learned] if len(rows)]:
            model = learner.extended(model, split.train[:reached], new)
        reached = stop.learned
        yield stop, model


def one_task(learner: Learner, split: Split, route: list[Stop]) -> Iterator[tuple[Stop, Any]]:
    """Each stop with a model of one task: its own, or else the latest that it may learn."""

    def source(stop: Stop) -> int:
        return next(
            j for j in range(min(stop.task, stop.learned - 1), -1, -1) if len(split.train[j])
        )

    model, fitted = None, None
    for stop in sorted(route, key=source):
        if source(stop) != fitted:
            fitted = source(stop)
            model = learner.fit(split.train[fitted])
        yield stop, model


def answers_at(learner: Learner, split: Split, stop: Stop, model: Any, shares: Floats) -> Answers:
    rows, classes = split.test[stop.task], learner.data.classes
    return Answers.of(*learner.answer(model, rows), classes.y[rows], shares, classes.ranked)


def shares_so_far(data: Labelled, split: Split) -> Floats:
    """Tasks × classes: the class shares of the training rows up to and including each task."""
    y, size = data.classes.y, len(data.classes)
    weight = np.ones(len(y)) if data.weight is None else data.weight
    totals = np.cumsum([np.bincount(y[rows], weight[rows], size) for rows in split.train], axis=0)
    return totals / np.maximum(totals.sum(axis=1, keepdims=True), np.finfo(float).tiny)


def tested_rows(data: Labelled, splits: Sequence[Split], subject: Indices) -> Tested:
    """The test rows of the scored tasks, split by split and task by task."""
    cells = [(number, j) for number, split in enumerate(splits) for j in split.scored]
    members = [splits[number].test[j] for number, j in cells]
    split, period = np.repeat(cells, list(map(len, members)), axis=0).T
    rows = np.concatenate(members)
    weight = np.ones(len(rows)) if data.weight is None else data.weight[rows]
    return Tested(data.classes.y[rows], weight, period, split, subject[rows])


def check_estimator(name: str, estimator: Any) -> None:
    if isinstance(estimator, type) or not (
        hasattr(estimator, "fit") and hasattr(estimator, "predict")
    ):
        raise TypeError(f"{name} must be an object with fit and predict; got {estimator!r}")


def _taken(data: Any, rows: Indices) -> Any:
    """Estimators may index what they get as an array, so a list becomes one."""
    taken = take_rows(data, rows)
    if not isinstance(taken, list):
        return taken
    array = np.asarray(taken)
    return np.array(taken, object) if array.dtype.kind in "US" and array.ndim > 1 else array
