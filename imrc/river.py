"""A river classifier that gathers arriving rows into tasks."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from . import IMRC, AutoIMRC
from ._data.axis import Axis
from ._data.cells import level_of
from ._data.classes import Classes
from ._data.input import LARGEST_VALUE, is_missing, vector, weights
from ._data.task_labels import is_single
from ._model import inside
from ._util import parameters
from ._util.arrays import Array, Floats

try:
    import narwhals
    from river import base
except ImportError as error:
    raise ImportError('imrc.river needs river: pip install "imrc-learn[river]"') from error

__all__ = ["Classifier"]


@dataclass(frozen=True)
class _Level:
    """Text that the model takes as a category, even if it reads like a number or a date."""

    text: str

    def __str__(self) -> str:
        return self.text


_Features = dict[Hashable, float | _Level | None]


class _Example(NamedTuple):
    x: _Features
    y: Any
    w: float


class _Batch(NamedTuple):
    examples: list[_Example]
    task: Any


class _Layout(NamedTuple):
    """Where the model has each feature. The columns past the last are spare, and hold 0."""

    positions: dict[Hashable, int]
    categories: frozenset[Hashable]
    width: int

    def table(self, rows: Sequence[_Features]) -> Array:
        X = np.zeros((len(rows), self.width), object if self.categories else float)
        X[:, [self.positions[name] for name in self.categories]] = np.nan
        for i, row in enumerate(rows):
            for name in row.keys() & self.positions.keys():
                fits = isinstance(row[name], _Level if name in self.categories else float)
                X[i, self.positions[name]] = row[name] if fits else np.nan
        return X


class Classifier(base.MiniBatchClassifier):
    """Learns `task_size` rows at a time, and predicts with the forecast for the open task.

    A feature is a number or, if its first value is text, a category. None and NaN are gaps. A
    number that a row lacks is 0, and a category that it lacks is a gap. When new features no
    longer fit, the model is fitted again, so the adapter keeps its own copy of the model's rows.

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
        self._layout = _Layout({}, frozenset(), 0)
        self._is_category: dict[Hashable, bool] = {}  # for each feature that has had a value
        self._learned: list[_Batch] = []
        self._waiting: list[_Example] = []
        self._task: Any = 0  # of the waiting rows
        self._classes = Classes.none()
        self._axis: Axis | None = None  # None while the rows come without task labels
        inside.check_settings(self._unfitted())

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _every(self) -> str | None:
        return None if self.model is None else self.model.every

    def learn_one(self, x: dict[Any, Any], y: Any, task: Any = None, *, w: float = 1.0) -> None:
        """Add a row to its task. `w` scales its say, and a row of weight 0 is passed over."""
        row, task = self._checked(x, task)
        classes, weight = self._classes.including(vector([y], "y")), weights([w], 1)[0]
        if len(self._classes.labels) and (task is None) != (self._axis is None):
            raise ValueError("give a task label with every row, or with none")
        if task is None and self._every is not None:
            raise ValueError(f"every={self._every!r} needs a date as each row's task label")
        if weight == 0:
            return
        if task is not None and (self._axis is None or task != self._task):
            self._open(task)
        self._classes = classes
        self._is_category |= {n: isinstance(v, _Level) for n, v in row.items() if v is not None}
        self._waiting.append(_Example(row, y, weight))
        if len(self._waiting) >= self.task_size:
            self.flush()

    def learn_many(self, X: Any, y: Any, w: Any = None, *, task: Any = None) -> None:
        """`learn_one` on each row of a table in turn. If one is refused, none is learned."""
        trial = copy.copy(self)
        for name in ("model_", "_is_category", "_learned", "_waiting"):  # what learning changes
            setattr(trial, name, copy.copy(getattr(self, name)))
        labels = vector(y, "y", len(X)).tolist()
        for (x, own), label, weight in zip(_rows(X, task), labels, weights(w, len(X)), strict=True):
            trial.learn_one(x, label, own, w=weight)
        vars(self).update(vars(trial))

    def flush(self) -> None:
        """Learn the waiting rows now. Without task labels, that closes their task."""
        if not self._waiting:
            return
        batch, layout = _Batch(self._waiting, self._task), self._grown_layout()
        model, batches = self.model_, [batch]
        if model is None or layout[1:] != self._layout[1:]:  # other categories or another width
            model, batches = self._unfitted(), [*self._learned, batch]
        for examples, task in batches:
            rows, y, w = zip(*examples, strict=True)
            model.partial_fit(layout.table(rows), np.array(y), task=task, sample_weight=w)
        self.model_, self._layout, self._waiting = model, layout, []
        self._learned.append(batch)
        while self._learned and self._is_forgotten(self._learned[0].task):
            del self._learned[0]
        if self._axis is None:
            self._task += 1

    def predict_proba_one(self, x: dict[Any, Any], task: Any = None, **_: Any) -> dict[Any, float]:
        probabilities = self._probabilities([self._checked(x, task)])[0]
        return dict(zip(self._classes.labels.tolist(), probabilities.tolist(), strict=True))

    def predict_one(self, x: dict[Any, Any], task: Any = None, **_: Any) -> Any:
        return self._predictions([self._checked(x, task)])[0]

    def predict_proba_many(self, X: Any, *, task: Any = None) -> Any:
        """A pandas DataFrame with a column for each class."""
        from pandas import DataFrame

        probabilities = self._probabilities([self._checked(*row) for row in _rows(X, task)])
        return DataFrame(probabilities, getattr(X, "index", None), self._classes.labels.tolist())

    def predict_many(self, X: Any, *, task: Any = None) -> Any:
        """A pandas Series of classes."""
        from pandas import Series

        predictions = self._predictions([self._checked(*row) for row in _rows(X, task)])
        return Series(predictions, getattr(X, "index", None))

    def _probabilities(self, queries: list[tuple[_Features, Any]]) -> Floats:
        """Rows × all classes seen. Until there is a model, these are the waiting rows' shares."""
        labels = self._classes.labels
        probabilities = np.zeros((len(queries), len(labels)))
        if self.model_ is None:
            totals = [sum(w for _, y, w in self._waiting if y == label) for label in labels]
            probabilities[:] = np.divide(totals, sum(totals))
        elif queries:
            learned = labels.searchsorted(self.model_.classes_)
            probabilities[:, learned] = self._ask(self.model_.predict_proba, queries)
        return probabilities

    def _predictions(self, queries: list[tuple[_Features, Any]]) -> list[Any]:
        if not queries or not len(self._classes.labels):
            return [None] * len(queries)
        if self.model_ is None:
            return self._classes.labels[self._probabilities(queries).argmax(axis=1)].tolist()
        return self._ask(self.model_.predict, queries).tolist()

    def _ask(self, method: Any, queries: list[tuple[_Features, Any]]) -> Array:
        rows, tasks = zip(*queries, strict=True)
        one_each = [self._task if task is None else task for task in tasks]
        return method(self._layout.table(rows), task=one_each if len(rows) > 1 else one_each[0])

    def _open(self, task: Any) -> None:
        """Turn to the rows of `task`. Those of another task that wait are learned first."""
        axis, keys = Axis.placing(self._axis, task, 1, self._every)
        if self._axis is None or keys[0] != axis.locate(self._task, 1)[0]:
            self.flush()
            if self._is_forgotten(task):
                raise ValueError(
                    f"task {task} precedes the tasks that max_tasks keeps; it has been forgotten"
                )
        self._axis, self._task = axis, task

    def _is_forgotten(self, task: Any) -> bool:
        model = self.model_
        if model is None or model.max_tasks is None or len(model.tasks_) < model.max_tasks:
            return False
        return bool(inside.precedes_first(model, task, 1)[0])

    def _grown_layout(self) -> _Layout:
        """With the waiting rows' new features. The width doubles, so that refits stay rare."""
        known, _, width = self._layout
        new = sorted({name for x, _, _ in self._waiting for name in x} - known.keys(), key=repr)
        positions = {name: position for position, name in enumerate([*known, *new])}
        if len(positions) > width or not width:
            width = max(len(positions), 2 * width, 1)
        categories = frozenset(name for name in positions if self._is_category.get(name))
        return _Layout(positions, categories, width)

    def _unfitted(self) -> AutoIMRC | IMRC:
        if self.model is None:
            return AutoIMRC(max_tasks=200)
        return type(self.model)(**copy.deepcopy(self.model.get_params()))

    def _checked(self, x: dict[Any, Any], task: Any) -> tuple[_Features, Any]:
        row = dict(x)
        if self.task_feature is not None:
            if task is not None or row.get(self.task_feature) is None:
                raise ValueError(
                    f"the task label must be in x[{self.task_feature!r}], and only there"
                )
            task = row.pop(self.task_feature)
        return {name: self._value(name, value) for name, value in row.items()}, task

    def _value(self, name: Hashable, value: Any) -> float | _Level | None:
        if is_missing(value):
            return None
        is_category = self._is_category.get(name)
        if isinstance(value, Real | np.bool_) and abs(float(value)) <= LARGEST_VALUE:
            return _Level(level_of(value) or "") if is_category else float(value)
        if isinstance(value, str) and is_category is not False:
            return _Level(value)
        wanted = "a finite number, as before" if is_category is False else "a finite number or text"
        raise ValueError(f"x[{name!r}] is {value!r}; it must be {wanted}, or None for a gap")


def _rows(X: Any, task: Any) -> Iterator[tuple[dict[Any, Any], Any]]:
    """Each row of a table as a dict, with its task label if there is one."""
    if task is None or is_single(task):
        task = [task] * len(X)
    elif len(task) != len(X):
        raise ValueError(f"task has {len(task)} values for {len(X)} rows")
    return zip(narwhals.from_native(X, eager_only=True).iter_rows(named=True), task, strict=True)
