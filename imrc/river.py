"""A river classifier that gathers arriving rows into tasks."""

import copy
from collections import Counter
from collections.abc import Hashable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from . import IMRC, AutoIMRC
from ._data.axis import Axis
from ._data.classes import Classes
from ._data.input import LARGEST_VALUE, vector
from ._util import parameters
from ._util.arrays import Array, Floats

try:
    from river import base
except ImportError as error:
    raise ImportError('imrc.river needs river: pip install "imrc-learn[river]"') from error

__all__ = ["Classifier"]


class _Batch(NamedTuple):
    X: Floats
    y: Array
    task: Any


class Classifier(base.Classifier):
    """Learns `task_size` rows at a time, and predicts with the forecast for the open task.

    A feature that a row lacks is 0. When new features no longer fit, the model is fitted again
    with spare columns, so the adapter keeps its own copy of the model's rows.

    Args:
        model: An `imrc.AutoIMRC` or `imrc.IMRC` to copy the settings of. The default is
            `AutoIMRC(max_tasks=200)`, whose memory is bounded.
        task_size: Rows per task. With task labels, the most rows that wait to be learned.
        task_feature: The feature that holds each row's task label. Or pass `task=` with each row.

    Attributes:
        model_: The fitted model, or None before the first task is complete.
    """

    def __init__(
        self,
        model: AutoIMRC | IMRC | None = None,
        task_size: int = 25,
        task_feature: Hashable | None = None,
    ) -> None:
        if not isinstance(model, AutoIMRC | IMRC | None):
            raise TypeError(f"model must be an imrc.AutoIMRC or imrc.IMRC; got {model!r}")
        self.model = model
        self.task_size = parameters.count("task_size", task_size)
        self.task_feature = task_feature
        self.model_: AutoIMRC | IMRC | None = None
        self._columns: dict[Hashable, int] = {}
        self._learned: list[_Batch] = []
        self._waiting: list[tuple[dict[Hashable, float], Any]] = []
        self._task: Any = 0  # of the waiting rows
        self._classes, self._axis = Classes.none(), None
        self._unfitted()._settings()

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any, task: Any = None) -> None:
        row, task = self._checked(x, task)
        classes = self._classes.including(vector([y], "y"))
        labelled = task is not None
        if len(self._classes.labels) and labelled != (self._axis is not None):
            raise ValueError("give a task label with every row, or with none")
        if labelled and (self._axis is None or task != self._task):
            axis: Any = Axis.placing(self._axis, task, 1)[0]
            self.flush()
            if self.model_ is not None and len(self.model_.tasks_) == self.model_.max_tasks:
                self.model_._fitted().place(task)  # refuses a task before those that are held
            self._axis, self._task = axis, task
        self._classes = classes
        self._waiting.append((row, y))
        if len(self._waiting) >= self.task_size:
            self.flush()

    def flush(self) -> None:
        """Learn the waiting rows now. Without task labels, that closes their task."""
        if not self._waiting:
            return
        rows, labels = zip(*self._waiting, strict=True)
        new = sorted({name for row in rows for name in row} - self._columns.keys(), key=repr)
        columns = {name: j for j, name in enumerate([*self._columns, *new])}
        model, width = self.model_, self.model_.n_features_in_ if self.model_ else 0
        if model is None or len(columns) > width:
            model, width = self._unfitted(), max(len(columns), 2 * width, 1)
            for X, y, task in self._learned:
                model.partial_fit(np.pad(X, ((0, 0), (0, width - X.shape[1]))), y, task=task)
        batch = _Batch(_dense(rows, columns, width), np.array(labels), self._task)
        self.model_ = model.partial_fit(batch.X, batch.y, task=batch.task)
        self._learned.append(batch)
        if model.max_tasks is not None:
            history = model._fitted().learner.history
            while history.axis.locate(self._learned[0].task, 1)[0] < history.keys[0]:
                del self._learned[0]
        self._columns, self._waiting = columns, []
        self._task = self._task + 1 if self._axis is None else self._task

    def predict_proba_one(self, x: dict[Any, Any], task: Any = None, **_: Any) -> dict[Any, float]:
        row, task = self._checked(x, task)
        shares = dict.fromkeys(self._classes.labels.tolist(), 0.0)
        if self.model_ is None:
            counts = Counter(y for _, y in self._waiting)
            return shares | {y: count / len(self._waiting) for y, count in counts.items()}
        probabilities = self._ask(self.model_.predict_proba, row, task)
        return shares | dict(zip(self.model_.classes_.tolist(), probabilities, strict=True))

    def predict_one(self, x: dict[Any, Any], task: Any = None, **_: Any) -> Any:
        if self.model_ is None:
            return super().predict_one(x, task=task)
        return self._ask(self.model_.predict, *self._checked(x, task))

    def _ask(self, method: Any, row: dict[Hashable, float], task: Any) -> Any:
        X = _dense([row], self._columns, method.__self__.n_features_in_)
        return method(X, task=self._task if task is None else task).tolist()[0]

    def _unfitted(self) -> AutoIMRC | IMRC:
        if self.model is None:
            return AutoIMRC(max_tasks=200)
        return type(self.model)(**copy.deepcopy(self.model.get_params()))

    def _checked(self, x: dict[Any, Any], task: Any) -> tuple[dict[Hashable, float], Any]:
        row = dict(x)
        if self.task_feature is not None:
            if task is not None or row.get(self.task_feature) is None:
                raise ValueError(
                    f"the task label must be in x[{self.task_feature!r}], and only there"
                )
            task = row.pop(self.task_feature)
        for name, value in row.items():
            if not (isinstance(value, Real | np.bool_) and abs(float(value)) <= LARGEST_VALUE):
                raise ValueError(
                    f"x[{name!r}] is {value!r}; every feature must be a finite number, so impute, "
                    "encode or drop it first"
                )
        return {name: float(value) for name, value in row.items()}, task


def _dense(rows: Any, columns: dict[Hashable, int], width: int) -> Floats:
    X = np.zeros((len(rows), width))
    for i, row in enumerate(rows):
        for name in row.keys() & columns.keys():
            X[i, columns[name]] = row[name]
    return X
