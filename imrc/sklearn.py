"""`IMRC` and `AutoIMRC` as scikit-learn classifiers, and a splitter by task."""

import copy
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

import imrc

from . import _arguments as check
from ._arrays import Array, Floats, Indices, against_thresholds
from ._errors import InputError, Row, listed, warn
from .evaluation import copy_groups

try:
    from scipy.sparse import issparse
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.metrics import accuracy_score
    from sklearn.model_selection import BaseCrossValidator
    from sklearn.utils import _safe_indexing, check_array, check_X_y
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    message = 'imrc.sklearn needs scikit-learn 1.7 or later: pip install "imrc-learn[sklearn]"'
    raise ImportError(message) from error

__all__ = ["IMRC", "AutoIMRC", "TaskSplit"]

_TASKS_LOST = (
    "the model learned from task= but got none here, so all rows count as the latest task. "
    "Scorers and cross_val_predict drop it: set task_column= to keep it in X"
)
_TESTED_BEFORE_TRAINING = (
    "some rows precede the model's first task, and get that task's classifier. If a fold tests on "
    "the past, pass cv=imrc.sklearn.TaskSplit(...), which tests on later tasks only"
)
_WANTS_TASK = {"task": True}


@dataclass(kw_only=True, repr=False, eq=False)
class _Classifier(ClassifierMixin, BaseEstimator):
    """The task comes from `task_column`, a name or position in X, or from `task=`.

    Attributes:
        model_: The fitted `imrc` model, with its bounds, summary and `save`.
    """

    task_column: str | int | None = None
    every: str | None = None
    class_weight: str | dict[Any, float] | None = None
    threshold: float | dict[Any, float] | None = None
    max_tasks: int | None = None
    n_jobs: int | None = None
    allow_far_tasks: bool = False

    __metadata_request__fit = __metadata_request__partial_fit = _WANTS_TASK | {"row_id": True}
    __metadata_request__predict = __metadata_request__predict_proba = _WANTS_TASK
    __metadata_request__decision_function = __metadata_request__score = _WANTS_TASK

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, task: Any = None, row_id: Any = None
    ) -> Self:
        """Learn from these rows alone. A weight scales a row's say, and is no count of repeats."""
        return self._learn(X, y, task, first=True, sample_weight=sample_weight, row_id=row_id)

    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        task: Any = None,
        row_id: Any = None,
    ) -> Self:
        """Learn from more rows; with no task, they form the next one."""
        options = {"classes": classes, "sample_weight": sample_weight, "row_id": row_id}
        return self._learn(X, y, task, first=not hasattr(self, "model_"), **options)

    def forget(self, *, row_id: Any = None, task: Any = None) -> Self:
        """As the `imrc` estimators do."""
        check_is_fitted(self)
        self.classes_ = self.model_.forget(row_id=row_id, task=task).classes_
        return self

    def predict(self, X: Any, *, task: Any = None) -> Array:
        return self._ask("predict", X, task)

    def predict_proba(self, X: Any, *, task: Any = None) -> Floats:
        return self._ask("predict_proba", X, task)

    def decision_function(self, X: Any, *, task: Any = None) -> Floats:
        """A score per class; for two classes, the second's less the first's.

        scikit-learn expects `predict` to follow it, so with `class_weight` it is the logarithm of
        the probability times the weight, and with a `threshold` it ranks the classes as that does.
        """
        check_is_fitted(self)
        weights, thresholds = self.model_.class_weight_, self.model_.threshold_
        is_plain = weights is None and thresholds is None
        scores = self._ask("decision_function" if is_plain else "predict_proba", X, task)
        if thresholds is not None:
            by_class = [thresholds.get(label, 0) for label in self.classes_]
            scores = against_thresholds(scores, np.array(by_class))
        if weights is not None:
            scores = np.log(np.maximum(scores * weights, np.finfo(float).tiny))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, task: Any = None) -> float:
        return accuracy_score(y, self.predict(X, task=task), sample_weight=sample_weight)

    def _learn(self, X: Any, y: Any, task: Any, *, first: bool, **options: Any) -> Self:
        """Learns on a copy, and sets no attribute until that has succeeded."""
        rows, task = self._checked(X, task, as_fitted=not first)
        if isinstance(y, list | tuple):  # NumPy would cut the members of a (str, Enum) short
            y = [label.value if isinstance(label, Enum) else label for label in y]
        # Only y is left to check, so zeros stand in for the rows, which may hold text.
        size = len(rows) if isinstance(rows, list) else rows.shape[0]
        y = check_X_y(np.zeros((size, 1)), y, estimator=self)[1]
        check_classification_targets(y)
        plain = imrc.IMRC if isinstance(self, IMRC) else imrc.AutoIMRC
        model: Any = plain() if first else copy.copy(self.model_)
        settings = {name: getattr(self, name) for name in model.get_params()}
        if isinstance(seed := settings.get("random_state", 0), np.random.RandomState):
            settings["random_state"] = seed.randint(2**31 - 1) if first else model.random_state
        elif seed is None:
            settings["random_state"] = 0
        model.set_params(**settings).partial_fit(rows, y, task=task, **options)
        if first:
            validate_data(self, X, skip_check_array=True)
        self.model_: Any = model
        self.classes_ = model.classes_
        self._given_tasks: bool = task is not None or (not first and self._given_tasks)
        if isinstance(self, IMRC):
            self.n_iter_ = self.max_iter
        return self

    def _ask(self, method: str, X: Any, task: Any) -> Array:
        check_is_fitted(self)
        rows, task = self._checked(X, task, as_fitted=True)
        ask = getattr(self.model_, method)
        if task is None and self._given_tasks and len(self.model_.tasks_) > 1:
            warn(UserWarning(_TASKS_LOST))
        if task is None or not (early := imrc.task_index(task, like=self.model_) < 0).any():
            return ask(rows, task=task)
        warn(UserWarning(_TESTED_BEFORE_TRAINING))
        answers = ask(rows, task=self.model_.tasks_[0])
        if len(later := np.flatnonzero(~early)):
            answers[later] = ask(_safe_indexing(rows, later), task=_safe_indexing(task, later))
        return answers

    def _task_name(self) -> Any:
        """The key of a dict's task. A position counts among the columns that were fitted on."""
        names, column = getattr(self, "feature_names_in_", ()), self.task_column
        return names[column] if isinstance(column, int) and len(names) else column

    def _checked(self, X: Any, task: Any, *, as_fitted: bool) -> tuple[Any, Any]:
        """The features and the tasks. Faults come in scikit-learn's order and in its words."""
        if as_fitted and (records := _as_records(X)):  # the model finds their cells by name
            return records, _tasks_of_records(records, self._task_name(), task)
        if as_fitted and _column_names(X):
            validate_data(self, X, reset=False, skip_check_array=True)
        rows, task = _features_and_tasks(X, self.task_column, task)
        if _column_names(X):
            return rows, task
        # The model takes gaps, and names the cell of an infinity.
        rows = check_array(rows, "csr", dtype=None, ensure_all_finite=False, estimator=self)
        for kind in set(map(type, rows.flat)) if rows.dtype == object else ():
            if not issubclass(kind, Hashable):
                wanted = "each cell of the X argument must be a string, a date or a number"
                raise TypeError(f"{wanted}; got a {kind.__name__}")
        if as_fitted:
            validate_data(self, X, reset=False, skip_check_array=True)
        return rows, task


@dataclass(kw_only=True, repr=False, eq=False)
class IMRC(_Classifier):
    """`imrc.IMRC`, with `task_column`: the name or position in X of the task labels.

    >>> X = [[2024, -1], [2024, 1], [2025, -2], [2025, 2]]
    >>> IMRC(task_column=0).fit(X, [0, 1, 0, 1]).predict([[2026, 3]])
    array([1])
    """

    variant: str = "robust"
    loss: str = "0-1"
    lambda0: float | None = None
    window: int | None = None
    backward_steps: int | None = 3
    max_iter: int = 2000
    solver: str = "subgradient"
    features: Any = "linear"


@dataclass(kw_only=True, repr=False, eq=False)
class AutoIMRC(_Classifier):
    """`imrc.AutoIMRC`, with `task_column`: the name or position in X of the task labels.

    `random_state` may also be None, which is seed 0, or a `RandomState` that `fit` draws it from.

    >>> X = [[2024, -1], [2024, 1], [2025, -2], [2025, 2]]
    >>> AutoIMRC(task_column=0).fit(X, [0, 1, 0, 1]).model_.tasks_
    array([2024, 2025])
    """

    features: Any = "auto"
    drift: float | str = "auto"
    regularization: float | str = "auto"
    max_support: int | str = "auto"
    random_state: int | np.random.RandomState | None = 0


@dataclass(repr=False, eq=False)
class TaskSplit(BaseCrossValidator):
    """Test on each of the last tasks in turn, after training on the tasks before it.

    Args:
        test_tasks: How many tasks each split tests on.
        task_column: Where X holds the task labels. Without it, pass them as `groups`, or under
            metadata routing as `task`.
        gap: How many tasks to leave out before the tested ones, for labels that come late.
        every: Groups dates into periods, as the estimators' parameter does.
        copies: "apart" leaves a row out of the test if a copy of it is trained on. If that would
            leave no test, the copies leave the training rows instead. "ignore" keeps all rows.

    >>> list(TaskSplit(2).split([[0.1], [0.2], [0.3]], groups=[2023, 2024, 2025]))
    [(array([0]), array([1])), (array([0, 1]), array([2]))]
    """

    n_splits: int = 5
    _: KW_ONLY
    test_tasks: int = 1
    task_column: str | int | None = None
    gap: int = 0
    every: str | None = None
    copies: str = "apart"

    __metadata_request__split: ClassVar[dict[str, Any]] = {"groups": True, "task": True}

    def __post_init__(self) -> None:
        check.count("n_splits", self.n_splits)
        check.count("test_tasks", self.test_tasks)
        check.count("gap", self.gap, least=0)
        check.option("copies", self.copies, "apart", "ignore")

    def get_n_splits(
        self, X: Any = None, y: Any = None, groups: Any = None, task: Any = None
    ) -> int:
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None, task: Any = None
    ) -> Iterator[tuple[Indices, Indices]]:
        """The positions of the training and test rows of each split."""
        rows, task = _features_and_tasks(X, self.task_column, groups if task is None else task)
        if task is None:
            raise InputError("TaskSplit needs the tasks: set task_column=, or pass groups=")
        index, size = imrc.task_index(task, every=self.every), rows.shape[0]
        if len(index) != size:
            raise InputError(f"task has {len(index)} values for {size} rows")
        tasks, tested = index.max() + 1, self.n_splits * self.test_tasks
        if tasks <= self.gap + tested:
            raise InputError(f"{self} needs {1 + self.gap + tested} tasks; got {tasks}")
        copies = np.arange(size)  # a number that a row shares with its copies
        if self.copies == "apart":
            if not _column_names(rows) and not issparse(rows):
                rows = np.asarray(rows).reshape(size, -1)  # texts or images, for a Pipeline
            with suppress(TypeError, ValueError):  # rows such as dicts, which only a Pipeline reads
                copies = copy_groups(rows, y, task=index)
        for start in range(tasks - tested, tasks, self.test_tasks):
            train = np.flatnonzero(index < start - self.gap)
            test = np.flatnonzero((start <= index) & (index < start + self.test_tasks))
            if len(unseen := test[~np.isin(copies[test], copies[train])]):
                yield train, unseen
            elif len(others := train[~np.isin(copies[train], copies[test])]):
                yield others, test
            else:
                raise InputError('all rows of a split are copies; drop them or set copies="ignore"')


def _column_names(X: Any) -> list[Any]:
    """Those of an Arrow, pandas or Polars table; anything else has none."""
    return list(X.column_names if hasattr(X, "column_names") else getattr(X, "columns", ()))


def _as_records(X: Any) -> list[Any]:
    """The rows of a dict or a list of dicts; none for anything else."""
    is_one = isinstance(X, Mapping) and not issparse(X)  # a dok_array is a dict too
    rows = [X] if is_one else X if isinstance(X, list | tuple) else ()
    return list(rows) if all(isinstance(row, Mapping) for row in rows) else []


def _tasks_of_records(records: list[Any], name: Any, task: Any) -> Any:
    if name is None:
        return task
    if task is not None:
        raise InputError(f"the tasks are given twice: by task_column={name!r}, and apart from X")
    if lacking := [row for row, record in enumerate(records) if name not in record]:
        raise InputError(f"X lacks the task_column {name!r} in row ", Row(lacking[0]), column=name)
    return [record[name] for record in records]


def _features_and_tasks(X: Any, column: str | int | None, task: Any) -> tuple[Any, Any]:
    if not hasattr(X, "shape"):
        # NumPy would make text of the numbers in mixed lists, and floats of whole task labels.
        is_numeric = column is None and np.asarray(X).dtype.kind not in "USMm"
        X = np.asarray(X, None if is_numeric else object)
    if column is None:
        return X, task
    if task is not None:
        raise InputError(f"the tasks are given twice: by task_column={column!r}, and apart from X")
    names, width = _column_names(X), X.shape[1] if len(X.shape) == 2 else 0
    position = names.index(column) if column in names else column
    if not isinstance(position, Integral) or not -width <= position < width:
        has = f"the columns {listed(names, 20)}" if names else f"{width} columns without names"
        hint = 'In a Pipeline, set_output(transform="pandas") keeps the names'
        raise InputError(f"task_column is {column!r}, but X has {has}. {hint}")
    others = np.delete(np.arange(width), position)
    if names and not hasattr(X, "iloc"):  # Polars or Arrow
        return X.select([names[other] for other in others]), X[names[position]]
    cells = X.tocsr() if issparse(X) else getattr(X, "iloc", X)
    return cells[:, others], cells[:, [position]].toarray() if issparse(X) else cells[:, position]
