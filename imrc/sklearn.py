"""`IMRC` and `AutoIMRC` as scikit-learn classifiers, and a splitter by task."""

import copy
import warnings
from collections.abc import Hashable, Iterator
from enum import Enum
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

import imrc

from . import _arguments as parameters
from ._arrays import Array, Floats, Indices
from ._data.axis import Axis
from ._data.input import as_array, vector
from ._data.libraries import as_frame, is_sparse, take_rows
from ._data.periods import EVERY
from ._data.task_labels import is_single
from ._model import inside
from .evaluation import copy_groups

try:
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

_WANTED: dict[str, Any] = {"task": True}
_TASKS_LOST = (
    "the model learned from task= but got none here, so all rows count as the latest task. "
    "Scorers and cross_val_predict drop it: set task_column= to keep it in X"
)
_TESTED_BEFORE_TRAINING = (
    "some rows precede the model's first task, and get that task's classifier. If a fold tests on "
    "the past, pass cv=imrc.sklearn.TaskSplit(...), which tests on later tasks only"
)


class _Classifier(ClassifierMixin, BaseEstimator):
    """The task comes from `task_column`, a name or position in X, or from `task=`.

    Attributes:
        model_: The fitted `imrc` model, with its bounds, summary and `save`.
    """

    _wrapped: ClassVar[str]  # the name of the estimator in `imrc`
    task_column: str | int | None
    model_: Any
    _given_tasks: bool  # whether a query without tasks has lost them

    __metadata_request__fit = __metadata_request__partial_fit = _WANTED | {"row_id": True}
    __metadata_request__predict = __metadata_request__predict_proba = _WANTED
    __metadata_request__decision_function = __metadata_request__score = _WANTED

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, task: Any = None, row_id: Any = None
    ) -> Self:
        """Learn from these rows alone. A weight scales a row's say, and is no count of repeats."""
        return self._learn(X, y, first=True, task=task, sample_weight=sample_weight, row_id=row_id)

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
        return self._learn(X, y, first=not hasattr(self, "model_"), task=task, **options)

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
        the probability times the weight.
        """
        check_is_fitted(self)
        factors = inside.class_factors(self.model_)
        scores = self._ask("decision_function" if factors is None else "predict_proba", X, task)
        if factors is not None:
            scores = np.log(np.maximum(scores * factors, np.finfo(float).tiny))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, task: Any = None) -> float:
        return accuracy_score(y, self.predict(X, task=task), sample_weight=sample_weight)

    def _learn(self, X: Any, y: Any, *, first: bool, task: Any, **options: Any) -> Self:
        """Learns on a copy, and sets no attribute until that has succeeded."""
        rows, task = self._checked(X, task, as_fitted=not first)
        # Only y is left to check, so zeros stand in for the rows, which may hold text.
        y = vector(y, "y") if isinstance(y, list | tuple) and y and isinstance(y[0], Enum) else y
        y = check_X_y(np.zeros((rows.shape[0], 1)), y, estimator=self)[1]
        check_classification_targets(y)
        model = getattr(imrc, self._wrapped)() if first else copy.copy(self.model_)
        for name, value in self._settings(model).items():
            setattr(model, name, value)
        model.partial_fit(rows, y, task=task, **options)
        if first:
            validate_data(self, X, skip_check_array=True)
        self.model_, self.classes_ = model, model.classes_
        self._given_tasks = task is not None or (not first and self._given_tasks)
        if isinstance(self, IMRC):
            self.n_iter_ = self.max_iter
        return self

    def _settings(self, model: Any) -> dict[str, Any]:
        """The parameters of the model that is about to learn."""
        return {name: getattr(self, name) for name in model.get_params()}

    def _ask(self, method: str, X: Any, task: Any) -> Array:
        check_is_fitted(self)
        rows, task = self._checked(X, task, as_fitted=True)
        ask = getattr(self.model_, method)
        if task is None:
            if self._given_tasks and len(self.model_.tasks_) > 1:
                warnings.warn(_TASKS_LOST, stacklevel=3)
            return ask(rows)
        early = inside.precedes_first(self.model_, task, rows.shape[0])
        if not early.any():
            return ask(rows, task=task)
        warnings.warn(_TESTED_BEFORE_TRAINING, stacklevel=3)
        answers = ask(rows, task=self.model_.tasks_[0])
        if not is_single(task) and len(later := np.flatnonzero(~early)):
            answers[later] = ask(take_rows(rows, later), task=take_rows(task, later))
        return answers

    def _checked(self, X: Any, task: Any, *, as_fitted: bool) -> tuple[Any, Any]:
        """The features and the tasks. Faults come in scikit-learn's order and in its words."""
        if _is_table(X):
            if as_fitted:
                validate_data(self, X, reset=False, skip_check_array=True)
            return _apart(X, self.task_column, task)
        rows, task = _apart(X, self.task_column, task)
        rows = check_array(
            as_array(rows, "X") if isinstance(rows, list | tuple) else rows,
            accept_sparse="csr",
            dtype=None,
            ensure_all_finite=False,  # the model takes gaps, and names the cell of an infinity
            estimator=self,
        )
        for kind in set(map(type, rows.flat)) if rows.dtype == object else ():
            if not issubclass(kind, Hashable):
                raise TypeError(
                    "each cell of the X argument must be a string, a date or a number; "
                    f"got a {kind.__name__}"
                )
        if as_fitted:
            validate_data(self, X, reset=False, skip_check_array=True)
        return rows, task


class IMRC(_Classifier):
    """`imrc.IMRC`, with `task_column`: the name or position in X of the task labels."""

    _wrapped = "IMRC"

    def __init__(
        self,
        *,
        task_column: str | int | None = None,
        variant: str = "robust",
        loss: str = "0-1",
        lambda0: float | None = None,
        window: int | None = None,
        backward_steps: int | None = 3,
        max_iter: int = 2000,
        solver: str = "subgradient",
        features: Any = "linear",
        every: str | None = None,
        class_weight: str | dict[Any, float] | None = None,
        max_tasks: int | None = None,
        n_jobs: int | None = None,
        allow_far_tasks: bool = False,
    ) -> None:
        self.task_column = task_column
        self.variant = variant
        self.loss = loss
        self.lambda0 = lambda0
        self.window = window
        self.backward_steps = backward_steps
        self.max_iter = max_iter
        self.solver = solver
        self.features = features
        self.every = every
        self.class_weight = class_weight
        self.max_tasks = max_tasks
        self.n_jobs = n_jobs
        self.allow_far_tasks = allow_far_tasks


class AutoIMRC(_Classifier):
    """`imrc.AutoIMRC`, with `task_column`: the name or position in X of the task labels.

    `random_state` may also be None, which is seed 0, or a `RandomState` that `fit` draws it from.
    """

    _wrapped = "AutoIMRC"

    def __init__(
        self,
        *,
        task_column: str | int | None = None,
        features: Any = "auto",
        drift: float | str = "auto",
        regularization: float | str = "auto",
        max_support: int | str = "auto",
        every: str | None = None,
        class_weight: str | dict[Any, float] | None = None,
        max_tasks: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        allow_far_tasks: bool = False,
    ) -> None:
        self.task_column = task_column
        self.features = features
        self.drift = drift
        self.regularization = regularization
        self.max_support = max_support
        self.every = every
        self.class_weight = class_weight
        self.max_tasks = max_tasks
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.allow_far_tasks = allow_far_tasks

    def _settings(self, model: Any) -> dict[str, Any]:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = model.random_state if inside.is_fitted(model) else seed.randint(2**31 - 1)
        return super()._settings(model) | {"random_state": 0 if seed is None else seed}


class TaskSplit(BaseCrossValidator):
    """Test on each of the last tasks in turn, after training on the tasks before it.

    Args:
        n_splits: The number of splits.
        test_tasks: How many tasks each split tests on.
        task_column: Where X holds the task labels. Without it, pass them as `groups`, or under
            metadata routing as `task`.
        gap: How many tasks to leave out before the tested ones, for labels that come late.
        every: Groups dates into periods, as the estimators' parameter does.
        copies: "apart" leaves a row out of the test if a copy of it is trained on. If that would
            leave no test, the copies leave the training rows instead. "ignore" keeps all rows.
    """

    __metadata_request__split: ClassVar[dict[str, Any]] = {"groups": True, "task": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        test_tasks: int = 1,
        task_column: str | int | None = None,
        gap: int = 0,
        every: str | None = None,
        copies: str = "apart",
    ) -> None:
        self.n_splits = parameters.count("n_splits", n_splits)
        self.test_tasks = parameters.count("test_tasks", test_tasks)
        self.task_column = task_column
        self.gap = parameters.count("gap", gap, 0)
        self.every = every if every is None else parameters.option("every", every, *EVERY)
        self.copies = parameters.option("copies", copies, "apart", "ignore")

    def get_n_splits(
        self, X: Any = None, y: Any = None, groups: Any = None, task: Any = None
    ) -> int:
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None, task: Any = None
    ) -> Iterator[tuple[Indices, Indices]]:
        """The positions of the training and test rows of each split."""
        rows, task = _apart(X, self.task_column, groups if task is None else task)
        if task is None:
            raise ValueError("TaskSplit needs the tasks: set task_column=, or pass groups=")
        keys = Axis.placing(None, task, np.shape(X)[0], self.every)[1]
        tasks, position = np.unique(keys, return_inverse=True)
        needed = 1 + self.gap + self.n_splits * self.test_tasks
        if len(tasks) < needed:
            raise ValueError(f"{self} needs {needed} tasks; got {len(tasks)}")
        ids = _copy_ids(rows, y, position) if self.copies == "apart" else np.arange(len(position))
        for start in range(len(tasks))[-self.n_splits * self.test_tasks :: self.test_tasks]:
            train = np.flatnonzero(position < start - self.gap)
            test = np.flatnonzero((start <= position) & (position < start + self.test_tasks))
            yield _without_copies(train, test, ids)


def _copy_ids(rows: Any, y: Any, position: Indices) -> Indices:
    """An id for each row, which its copies share."""
    if not _is_table(rows) and not is_sparse(rows):
        rows = as_array(rows, "X").reshape(len(position), -1)  # texts or images, for a Pipeline
    try:
        return copy_groups(rows, y, task=position)
    except (TypeError, ValueError):  # rows such as dicts, which only a Pipeline can read
        return np.arange(len(position))


def _without_copies(train: Indices, test: Indices, ids: Indices) -> tuple[Indices, Indices]:
    if len(unseen := test[~np.isin(ids[test], ids[train])]):
        return train, unseen
    if len(others := train[~np.isin(ids[train], ids[test])]):
        return others, test
    raise ValueError(
        "a split's training and test rows are all copies of each other; remove the copies, or "
        'pass copies="ignore"'
    )


def _is_table(X: Any) -> bool:
    return as_frame(X) is not None


def _apart(X: Any, column: str | int | None, task: Any) -> tuple[Any, Any]:
    """The features and the task labels."""
    if column is None:
        return X, task
    if task is not None:
        raise ValueError(f"the tasks are given twice: by task_column={column!r}, and apart from X")
    X = X.tocsr() if is_sparse(X) else X if hasattr(X, "shape") else np.array(X, object)
    frame = as_frame(X)
    names, width = () if frame is None else frame.names, X.shape[1] if len(X.shape) == 2 else 0
    position = names.index(column) if column in names else column
    if not isinstance(position, Integral) or not -width <= position < width:
        has = f"the columns {list(names[:20])}" if names else f"{width} columns without names"
        raise ValueError(
            f"task_column is {column!r}, but X has {has}. In a Pipeline, "
            'set_output(transform="pandas") keeps the names'
        )
    position = int(position) % width
    if _is_table(X) and not hasattr(X, "iloc"):  # Polars or Arrow
        return X.select([name for name in names if name != names[position]]), X[names[position]]
    task = _safe_indexing(X, position, axis=1)
    features = _safe_indexing(X, np.delete(np.arange(width), position), axis=1)
    return features, task.toarray() if is_sparse(task) else task
