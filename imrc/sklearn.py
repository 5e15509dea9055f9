"""`IMRC` and `AutoIMRC` as scikit-learn classifiers, and a splitter by task."""

import copy
import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

import imrc

from ._data.axis import Axis
from ._data.input import column_names
from ._util import parameters
from ._util.arrays import Array, Floats, Indices

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.metrics import accuracy_score
    from sklearn.model_selection import BaseCrossValidator
    from sklearn.utils import _safe_indexing, check_array, check_X_y
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    message = 'imrc.sklearn needs scikit-learn 1.6 or later: pip install "imrc-learn[sklearn]"'
    raise ImportError(message) from error

__all__ = ["IMRC", "AutoIMRC", "TaskSplit"]

_WANTED: dict[str, Any] = {"task": True}


class _Classifier(ClassifierMixin, BaseEstimator):
    """The task comes from `task_column`, a name or position in X, or from `task=`.

    Attributes:
        model_: The fitted `imrc` model, with its bounds, summary and `save`.
    """

    _wrapped: ClassVar[str]
    task_column: str | int | None
    model_: Any
    _given_tasks: bool

    __metadata_request__fit = __metadata_request__partial_fit = _WANTED
    __metadata_request__predict = __metadata_request__predict_proba = _WANTED
    __metadata_request__decision_function = __metadata_request__score = _WANTED

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, *, task: Any = None) -> Self:
        """Learn from these rows alone."""
        return self._learn(X, y, task, None, first=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, *, task: Any = None) -> Self:
        """Learn from more rows; with no task, they form the next one."""
        return self._learn(X, y, task, classes, first=not hasattr(self, "model_"))

    def predict(self, X: Any, *, task: Any = None) -> Array:
        return self._ask("predict", X, task)

    def predict_proba(self, X: Any, *, task: Any = None) -> Floats:
        return self._ask("predict_proba", X, task)

    def decision_function(self, X: Any, *, task: Any = None) -> Floats:
        """A score per class; for two classes, the second's less the first's."""
        scores = self._ask("decision_function", X, task)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, task: Any = None) -> float:
        return accuracy_score(y, self.predict(X, task=task), sample_weight=sample_weight)

    def _learn(self, X: Any, y: Any, task: Any, classes: Any, *, first: bool) -> Self:
        features, task = _apart(X, self.task_column, task)
        rows, y = check_X_y(features, y, accept_sparse="csr", estimator=self)
        check_classification_targets(y)
        model = getattr(imrc, self._wrapped)() if first else copy.copy(self.model_)
        vars(model).update({name: getattr(self, name) for name in model.get_params()})
        if not first:
            validate_data(self, X, reset=False, skip_check_array=True)
        named = first and column_names(features)
        model.partial_fit(features if named else rows, y, task=task, classes=classes)
        if first:
            validate_data(self, X, skip_check_array=True)
        self.model_, self.classes_ = model, model.classes_
        self._given_tasks = task is not None or (not first and self._given_tasks)
        if isinstance(self, IMRC):
            self.n_iter_ = self.max_iter
        return self

    def _ask(self, method: str, X: Any, task: Any) -> Array:
        check_is_fitted(self)
        features, task = _apart(X, self.task_column, task)
        rows = check_array(features, accept_sparse="csr", estimator=self)
        validate_data(self, X, reset=False, skip_check_array=True)
        if task is None and self._given_tasks and len(self.model_.tasks_) > 1:
            warnings.warn(
                "the model learned from task= but got none here, so all rows count as the latest "
                "task. Scorers and cross_val_predict drop it: set task_column= to keep it in X",
                stacklevel=3,
            )
        return getattr(self.model_, method)(rows, task=task)


class IMRC(_Classifier):
    """`imrc.IMRC`, with `task_column`: the name or position in X of the task labels."""

    _wrapped = "IMRC"

    def __init__(
        self,
        *,
        task_column: str | int | None = None,
        lambda0: float = 1.0,
        window: int = 2,
        backward_steps: int | None = 3,
        max_iter: int = 2000,
        solver: str = "subgradient",
        features: Any = "linear",
        max_tasks: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.task_column = task_column
        self.lambda0 = lambda0
        self.window = window
        self.backward_steps = backward_steps
        self.max_iter = max_iter
        self.solver = solver
        self.features = features
        self.max_tasks = max_tasks
        self.n_jobs = n_jobs


class AutoIMRC(_Classifier):
    """`imrc.AutoIMRC`, with `task_column`: the name or position in X of the task labels."""

    _wrapped = "AutoIMRC"

    def __init__(
        self,
        *,
        task_column: str | int | None = None,
        features: Any = "auto",
        drift: float | str = "auto",
        regularization: float | str = "auto",
        max_support: int | str = "auto",
        max_tasks: int | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.task_column = task_column
        self.features = features
        self.drift = drift
        self.regularization = regularization
        self.max_support = max_support
        self.max_tasks = max_tasks
        self.random_state = random_state
        self.n_jobs = n_jobs


class TaskSplit(BaseCrossValidator):
    """Test on each of the last tasks in turn, after training on all the tasks before it.

    Args:
        n_splits: The number of splits.
        test_tasks: How many tasks each split tests on.
        task_column: Where X holds the task labels. Without it, pass them as `groups`, or under
            metadata routing as `task`.
    """

    __metadata_request__split: ClassVar[dict[str, Any]] = {"groups": True, "task": True}

    def __init__(
        self, n_splits: int = 5, *, test_tasks: int = 1, task_column: str | int | None = None
    ) -> None:
        self.n_splits = parameters.count("n_splits", n_splits)
        self.test_tasks = parameters.count("test_tasks", test_tasks)
        self.task_column = task_column

    def get_n_splits(
        self, X: Any = None, y: Any = None, groups: Any = None, task: Any = None
    ) -> int:
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None, task: Any = None
    ) -> Iterator[tuple[Indices, Indices]]:
        """The positions of the training and test rows of each split."""
        task = _apart(X, self.task_column, groups if task is None else task)[1]
        if task is None:
            raise ValueError("TaskSplit needs the tasks: set task_column=, or pass groups=")
        keys = Axis.placing(None, task, np.shape(X)[0])[1]
        tasks, position = np.unique(keys, return_inverse=True)
        first = len(tasks) - self.n_splits * self.test_tasks
        if first < 1:
            raise ValueError(f"{self} needs {len(tasks) - first + 1} tasks; got {len(tasks)}")
        for start in range(first, len(tasks), self.test_tasks):
            tested = (start <= position) & (position < start + self.test_tasks)
            yield np.flatnonzero(position < start), np.flatnonzero(tested)


def _apart(X: Any, column: str | int | None, task: Any) -> tuple[Any, Any]:
    """The features and the task labels."""
    if column is None:
        return X, task
    if task is not None:
        raise ValueError(f"the tasks are given twice: by task_column={column!r}, and apart from X")
    X = X.tocsr() if hasattr(X, "tocsr") else X if hasattr(X, "shape") else np.array(X, object)
    names, width = column_names(X) or (), X.shape[1] if len(X.shape) == 2 else 0
    position = names.index(column) if column in names else column
    if not isinstance(position, Integral) or not -width <= position < width:
        has = f"the columns {list(names[:20])}" if names else f"{width} columns without names"
        raise ValueError(
            f"task_column is {column!r}, but X has {has}. In a Pipeline, "
            'set_output(transform="pandas") keeps the names'
        )
    others = np.delete(np.arange(width), int(position)).tolist()
    task = _safe_indexing(X, int(position) % width, axis=1)
    return _safe_indexing(X, others, axis=1), task.toarray() if hasattr(task, "toarray") else task
