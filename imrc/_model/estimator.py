"""The methods that `IMRC` and `AutoIMRC` share."""

import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from .. import _core
from .._data.input import matrix, vector
from .._learning.learner import Learner, Rule
from .._learning.state import Place, State
from .._util import parameters
from .._util.arrays import Array, Floats, read_only
from .._util.threads import allowing, each
from .assuring import Assuring
from .explaining import Explaining
from .task_model import TaskModel

_T = TypeVar("_T", bound=TaskModel)
_CELLS_AT_ONCE = 2**18


class Estimator(Assuring, Explaining, ABC, Generic[_T]):
    """Holds the parameters and one immutable state.

    Wherever a method takes `task`, None is the latest task. A label between two tasks gets the
    earlier one's classifier, and one after the last gets a forecast.

    Attributes:
        metadata: A dict for your own use. It is saved with the model, so it must fit in JSON.
    """

    _name: ClassVar[str]  # in model files
    _learner_type: ClassVar[type[Learner]]
    _task_model_type: type[_T]

    def __init__(self, features: Any, max_tasks: int | None, n_jobs: int | None) -> None:
        self.features = features
        self.max_tasks = max_tasks
        self.n_jobs = n_jobs
        self.metadata: dict[str, Any] = {}
        self._state: State | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        given = {name: repr(value) for name, value in self.get_params().items()}
        changed = [f"{n}={text}" for n, text in given.items() if text != repr(defaults[n].default)]
        return f"{type(self).__name__}({', '.join(changed)})"

    def fit(self, X: Any, y: Any, *, task: Any = None) -> Self:
        """Learn from these rows alone, in any order.

        Args:
            X: Numbers, rows × features.
            y: The class of each row.
            task: A label for each row, or one for all: numbers, dates, periods or an ordered
                categorical. Without it, all rows are task 0.
        """
        return self._learn(None, (X, y, task, None))

    def partial_fit(self, X: Any, y: Any, *, task: Any = None, classes: Any = None) -> Self:
        """Learn from more rows, of new tasks or of earlier ones.

        Without `task` they form the last task plus one. `classes` adds labels to `classes_`
        ahead of their first rows; it is never required.
        """
        return self._learn(self._state, (X, y, task, classes))

    def decision_function(self, X: Any, *, task: Any = None) -> Floats:
        """A score for each row and class. `task` is one label, or one for each row."""
        return self._answers(self._fitted(), lambda rule, rows: rule.scores(rows), X, task)

    def predict_proba(self, X: Any, *, task: Any = None) -> Floats:
        """A probability for each row and class."""
        return self._answers(self._fitted(), lambda rule, rows: rule.probabilities(rows), X, task)

    def predict(self, X: Any, *, task: Any = None) -> Array:
        """The class with the highest score for each row."""
        state = self._fitted()
        labels = state.learner.history.classes.labels

        def best(rule: Rule, rows: Floats) -> Array:
            return labels.take(_core.best_class(rule.scores(rows)))

        if task is None and type(X) is np.ndarray and X.ndim == 2 and X.size > _CELLS_AT_ONCE:
            # Each block is checked and then scored while it is still in the cache.
            blocks = np.array_split(X, min(X.size // _CELLS_AT_ONCE, len(X) // 1024 + 1))
            with suppress(ValueError):  # checking X whole then names the fault's true row
                return np.concatenate([self._answers(state, best, b, None) for b in blocks])
        return self._answers(state, best, X, task)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, task: Any = None) -> float:
        """The share of rows that `predict` gets right."""
        predicted = self.predict(X, task=task)
        right = predicted.astype(object) == vector(y, "y", len(predicted)).astype(object)
        weights = np.ones(len(right)) if sample_weight is None else sample_weight
        weights = matrix(vector(weights, "sample_weight", len(right))[:, None], "sample_weight")
        if not weights.sum() > 0 or weights.min() < 0:
            raise ValueError("score needs rows, and no sample_weight may be negative or all zero")
        return float(np.average(right, weights=weights[:, 0]))

    def task_model(self, task: Any = None, using: str = "all") -> _T:
        """One task's classifier.

        Args:
            task: One label.
            using: What it learns from: "single" for the task alone, "forward" for the tasks up
                to it, "all" for later ones too. A forecast has no "single".
        """
        state, using = (
            self._fitted(),
            parameters.option("using", using, "single", "forward", "all"),
        )
        learner, (position, steps) = state.learner, state.place(task)
        if steps and using == "single":
            raise ValueError(f"task {task} has no rows yet, so it cannot be learned alone")
        with allowing(self.n_jobs):
            rule = learner.rule(position, using, steps)
        label = task if steps else learner.history.label(position)
        labels = read_only(learner.history.classes.labels)
        return self._task_model_type(label, using, labels, rule, state.features, state.width or 0)

    def save(self, path: str | os.PathLike[str], *, omit_transformer: bool = False) -> None:
        """Write the model, which holds its training rows, to a file that `imrc.load` opens.

        The file is replaced in one step or not at all. It holds no code, and so no transformer
        but `RandomFourierFeatures`. For any other, keep `features_` yourself, save with
        `omit_transformer=True`, and hand it to `load`.
        """
        from .._storage import container, encoding

        content, arrays = encoding.encoded(self._fitted(), omit_transformer)
        content |= {
            "estimator": self._name,
            "limits": self._limits(),
            "prefitted": hasattr(self.features, "phases_"),
            "metadata": encoding.checked_metadata(self.metadata),
        }
        container.write(path, content, arrays)

    @property
    def classes_(self) -> Array:
        """The class labels, sorted."""
        return self._fitted().learner.history.classes.labels.copy()

    @property
    def tasks_(self) -> Array:
        """The labels of the tasks that are held, in time order."""
        history = self._fitted().learner.history
        return history.axis.labels(history.keys)

    @property
    def n_features_in_(self) -> int:
        return self._fitted().features.width

    @property
    def feature_names_in_(self) -> Array:
        """The column names, if the first rows came in a table that had them."""
        names = self._fitted().features.names
        if names is None:
            raise AttributeError("feature_names_in_ exists only after fitting on named columns")
        return np.array(names, dtype=object)

    @property
    def features_(self) -> Any:
        """The model's own fitted transformer, or None."""
        return self._fitted().features.transformer

    @abstractmethod
    def _settings(self) -> Any:
        """The checked parameters that stay fixed from one `fit` to the next."""

    def _limits(self) -> dict[str, Any]:
        """The checked parameters that may change at any time."""
        max_tasks = parameters.count("max_tasks", self.max_tasks, or_else=(None,))
        return {"max_tasks": max_tasks, "n_jobs": parameters.jobs(self.n_jobs)}

    def _learn(self, state: State | None, data: tuple[Any, Any, Any, Any]) -> Self:
        settings, max_tasks = self._settings(), self._limits()["max_tasks"]
        if state is not None and settings != state.learner.settings:
            was = asdict(state.learner.settings)
            name = next(name for name, value in asdict(settings).items() if value != was[name])
            raise ValueError(f"{name} has changed from {was[name]!r}; restore it, or call fit")
        with allowing(self.n_jobs):
            if state is None:
                start = partial(self._learner_type, settings)
                self._state = State.first(start, self.features, data, max_tasks)
            else:
                self._state = state.updated(data, max_tasks)
        return self

    def _answers(
        self, state: State, ask: Callable[[Rule, Floats], Array], X: Any, task: Any
    ) -> Array:
        """Ask the rule of each row's task."""
        rows = state.mapped(X)

        def answer(group: tuple[Place, Any]) -> Array:
            (position, steps), members = group
            return ask(state.learner.rule(position, "all", steps), rows[members])

        shared = [] if task is None else state.places(task, len(rows))
        shared = shared or [(state.place(None), slice(None))]
        if self.n_jobs is None and len(shared) == 1:
            return answer((shared[0][0], slice(None)))
        with allowing(self.n_jobs):
            parts = each(answer, shared)
        answers = np.empty((len(rows), *parts[0].shape[1:]), parts[0].dtype)
        for (_, members), part in zip(shared, parts, strict=True):
            answers[members] = part
        return answers
