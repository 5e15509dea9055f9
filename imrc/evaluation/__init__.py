"""Score any classifier on a stream of tasks: on the current task, on past ones and on the next."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._splits import Split, draw_split, holdout_split

__all__ = ["Evaluation", "Split", "draw_split", "evaluate", "holdout_split"]

_VIEWS = ("single", "next", "current", "past")
_LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Test results for each scored task.

    `error`, `brier` and `log_loss` map a view to an array with a value per task. For task j,
    the view says what the estimator had learned from:

        "single"    task j alone
        "next"      the tasks before j
        "current"   the tasks up to and including j
        "past"      all tasks, the later ones too

    Attributes:
        tasks: The labels of the scored tasks.
        rows: The number of test rows in each.
        error: The share of test rows that `predict` got wrong.
        brier: The squared distance of `predict_proba` from the one-hot label, summed over
            classes, so between 0 and 2. NaN for an estimator without probabilities.
        log_loss: In nats, with probabilities raised to at least 1e-6. NaN likewise.
    """

    tasks: np.ndarray
    rows: np.ndarray
    error: dict[str, np.ndarray]
    brier: dict[str, np.ndarray]
    log_loss: dict[str, np.ndarray]

    @property
    def forward_transfer(self) -> float:
        """The mean error that earlier tasks take off a task: single minus current."""
        return self._gain("single", "current")

    @property
    def backward_transfer(self) -> float:
        """The mean error that later tasks take off a task; negative means forgetting."""
        return self._gain("current", "past")

    def _gain(self, before: str, after: str) -> float:
        if before not in self.error or after not in self.error:
            raise ValueError(
                f"this needs the views {before!r} and {after!r}; evaluated: {list(self.error)}"
            )
        return float(np.mean(self.error[before] - self.error[after]))

    def __str__(self) -> str:
        lines = [f"Means over {len(self.tasks)} tasks", "view       error   Brier  log loss"]
        lines += [
            f"{view:8}{error.mean():8.3f}{self.brier[view].mean():8.3f}"
            f"{self.log_loss[view].mean():10.3f}"
            for view, error in self.error.items()
        ]
        if {"single", "current"} <= self.error.keys():
            lines.append(f"forward transfer  {self.forward_transfer:+.3f}")
        if {"current", "past"} <= self.error.keys():
            lines.append(f"backward transfer {self.backward_transfer:+.3f}")
        return "\n".join(lines)


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    task: Any,
    *,
    split: Split | None = None,
    views: Iterable[str] = _VIEWS,
) -> Evaluation:
    """Learn a stream task by task, and test on rows that were held out of each.

    Args:
        estimator: Any classifier with `fit` and `predict`. Only copies of it are fitted. If its
            `fit` has a `task` parameter, every call gets `task=`, one label per row, and its
            `partial_fit`, if it has one, is given each task after the first. Any other
            estimator is fitted afresh on all the rows that a view allows.
        X: The features of each row.
        y: The class of each row.
        task: The task label of each row.
        split: From `draw_split` or `holdout_split`. The default is `draw_split(task)`: ten
            training rows per task. Give rivals the same split.
        views: Those of "single", "next", "current" and "past" to measure; see `Evaluation`.
    """
    asked = [views] if isinstance(views, str) else list(views)
    if not asked or not set(asked) <= set(_VIEWS):
        raise ValueError(f"views must be some of {_VIEWS}; got {views!r}")
    learner = _Learner(estimator, X, y, task)
    if split is None:
        split = draw_split(task)
    last_row = max(rows.max(initial=0) for rows in split.train + split.test)
    if last_row >= len(y):
        raise ValueError(f"split is of another stream: it names row {last_row} of {len(y)} rows")

    scores: dict[str, list[tuple[float, float, float]]] = {v: [] for v in _VIEWS if v in asked}
    for view, j, model in _trained(learner, split, list(scores)):
        scores[view].append(learner.test(model, split.test[j]))
    error, brier, log_loss = (
        {view: np.array(values)[:, column] for view, values in scores.items()}
        for column in range(3)
    )
    rows = np.array([len(split.test[j]) for j in split.scored])
    return Evaluation(split.tasks[split.scored], rows, error, brier, log_loss)


def _trained(learner: _Learner, split: Split, views: list[str]) -> Iterator[tuple[str, int, Any]]:
    """Yield (view, task position, model), each model valid until the next one is asked for."""
    tests = []
    for j in split.scored:
        if "single" in views:
            yield "single", j, learner.fit(split.train[j])
        tasks_seen = {"next": j, "current": j + 1, "past": len(split.tasks)}
        tests += [(tasks_seen[view], j, view) for view in views if view != "single"]

    model, seen = None, 0
    for stop, j, view in sorted(tests):
        if learner.incremental:
            for rows in split.train[seen:stop]:
                model = learner.fit(rows) if model is None else learner.update(model, rows)
        elif stop > seen:
            model = learner.fit(split.train_rows(stop))
        seen = stop
        yield view, j, model


class _Learner:
    """Fits and tests copies of one estimator on chosen rows of one stream."""

    def __init__(self, estimator: Any, X: Any, y: Any, task: Any) -> None:
        if isinstance(estimator, type) or not (
            hasattr(estimator, "fit") and hasattr(estimator, "predict")
        ):
            raise TypeError(f"estimator must be an object with fit and predict; got {estimator!r}")
        sizes = (X.shape[0] if hasattr(X, "shape") else len(X), len(y), len(task))
        if len(set(sizes)) > 1:
            raise ValueError(f"X, y and task must have as many rows each; got {sizes}")
        self.estimator, self.X, self.y, self.task = estimator, X, np.asarray(y), task
        if self.y.ndim != 1:
            raise ValueError(f"y must hold one class per row; got shape {self.y.shape}")
        self.takes_task = "task" in inspect.signature(estimator.fit).parameters
        self.incremental = self.takes_task and hasattr(estimator, "partial_fit")

    def fit(self, rows: np.ndarray) -> Any:
        classes = np.unique(self.y[rows])
        if len(classes) == 1 and not self.takes_task:
            return _OneClass(classes)
        model = copy.deepcopy(self.estimator)
        model.fit(_take(self.X, rows), self.y[rows], **self._task(rows))
        return model

    def update(self, model: Any, rows: np.ndarray) -> Any:
        model.partial_fit(_take(self.X, rows), self.y[rows], **self._task(rows))
        return model

    def test(self, model: Any, rows: np.ndarray) -> tuple[float, float, float]:
        """The error, Brier score and log loss on these rows."""
        X, y, task = _take(self.X, rows), self.y[rows], self._task(rows)
        error = float(np.mean(np.asarray(model.predict(X, **task)) != y))
        if not hasattr(self.estimator, "predict_proba"):
            return error, np.nan, np.nan
        proba = np.asarray(model.predict_proba(X, **task))
        # A class that the model has not met has no column, and so probability zero.
        right = np.sum(proba * (y[:, None] == np.asarray(model.classes_)), axis=1)
        brier = np.sum(proba**2, axis=1) - 2 * right + 1
        log_loss = -np.log(np.maximum(right, _LEAST_PROBABILITY))
        return error, float(brier.mean()), float(log_loss.mean())

    def _task(self, rows: np.ndarray) -> dict[str, Any]:
        return {"task": _take(self.task, rows)} if self.takes_task else {}


@dataclass
class _OneClass:
    """Stands in where the training rows hold one class, which many estimators refuse."""

    classes_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        return np.repeat(self.classes_, X.shape[0])

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.ones((X.shape[0], 1))


def _take(data: Any, rows: np.ndarray) -> Any:
    """These rows of `data`, keeping its column names and the order of its categories."""
    if hasattr(data, "iloc"):
        return data.iloc[rows]
    if hasattr(data, "tocsr"):
        return data.tocsr()[rows]
    if type(data).__module__.startswith("pyarrow"):
        return data.take(rows)
    if isinstance(data, list | tuple | range):
        return np.asarray([data[row] for row in rows])
    return data[rows]
