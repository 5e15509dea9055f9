"""The methods that `IMRC` and `AutoIMRC` share.

The first `fit` imports the state and all that reads tables, which keeps `import imrc` fast.
"""

from __future__ import annotations

import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from .. import _arguments as parameters
from .._arrays import Array, Floats, Indices, read_only
from .._data.classes import checked_class_weight
from .._data.fourier import RandomFourierFeatures
from .._data.input import vector, weights
from .._data.periods import EVERY
from .._learning.rule import Rule, decide
from .._system import Turns, allowing, each
from .assuring import Assuring
from .explaining import Explaining
from .task_model import TaskModel

if TYPE_CHECKING:
    from .._learning.learner import Learner
    from .._learning.lesson import Lesson, Policy
    from .._learning.state import Place, State

_T = TypeVar("_T", bound=TaskModel)
_CELLS_AT_ONCE = 2**18  # 2 MB of rows, which stay in the cache between check and score
_SCORES_AT_ONCE = 2**21  # 16 MB, so that working arrays stay small however many the classes
_ROWS_AT_ONCE = 2**14  # so that a large query has blocks for every thread


class Estimator(Assuring, Explaining, ABC, Generic[_T]):
    """Holds the parameters and one immutable state.

    Wherever a method takes `task`, None is the latest task. A label between two tasks gets the
    earlier one's classifier, and one after the last gets a forecast.

    Attributes:
        metadata: A dict for your own use. It is saved with the model, so it must fit in JSON.
    """

    _name: ClassVar[str]  # in model files
    _learner_type: ClassVar[Callable[..., Learner]]
    _task_model_type: type[_T]
    _keeps_sparse: ClassVar[bool] = False  # whether its learner takes wide rows as a `csr_array`

    def __init__(
        self,
        features: Any,
        max_tasks: int | None,
        n_jobs: int | None,
        every: str | None,
        class_weight: Any,
        allow_far_tasks: bool,
    ) -> None:
        self.features = features
        self.every = every
        self.class_weight = class_weight
        self.allow_far_tasks = allow_far_tasks
        self.max_tasks = max_tasks
        self.n_jobs = n_jobs
        self.metadata: dict[str, Any] = {}
        self._state: State | None = None
        self._turns = Turns()  # of threads that learn; a query needs none

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments, by name."""
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        """What scikit-learn asks of the last step of a pipeline. `imrc.sklearn` gives the rest."""
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(sparse=True, categorical=True, string=True, allow_nan=True),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        given = {name: repr(value) for name, value in self.get_params().items()}
        changed = [f"{n}={text}" for n, text in given.items() if text != repr(defaults[n].default)]
        return f"{type(self).__name__}({', '.join(changed)})"

    def fit(
        self, X: Any, y: Any, *, task: Any = None, sample_weight: Any = None, row_id: Any = None
    ) -> Self:
        """Learn from these rows alone, in any order.

        Args:
            X: Rows × columns: a pandas, Polars or Arrow table, an array, lists or a sparse matrix.
                Cells may be numbers, text, categories, booleans, dates or gaps.
            y: The class of each row.
            task: A label for each row, or one for all: numbers, dates, periods, numbered text such
                as "wave 3", or an ordered categorical. Without it, all rows are task 0.
            sample_weight: How much say each row has. It does not add to the evidence, so it is
                not the same as repeating a row. A row of weight 0 is passed over.
            row_id: A number or text for each row, by which it can be replaced or forgotten. An id
                may come once in each task. The model holds only a digest of it.
        """
        from .._learning.lesson import Lesson

        return self._learn(Lesson(X, y, task, sample_weight, row_id), afresh=True)

    def partial_fit(
        self,
        X: Any,
        y: Any,
        *,
        task: Any = None,
        classes: Any = None,
        sample_weight: Any = None,
        row_id: Any = None,
        add_columns: Any = None,
        again: bool = False,
        replace: bool = False,
    ) -> Self:
        """Learn from more rows, of new tasks or of earlier ones. The arguments are those of `fit`.

        Args:
            task: Without it the rows form the next task: the last plus one, or the next period.
            classes: Labels for `classes_` ahead of their first rows; it is never required.
            row_id: A row replaces the one that has its id in its task. If that changes anything,
                the tasks from there on are learned again.
            add_columns: Names of columns of X that the model is to use from now on. Earlier rows
                have a gap there, and all are learned again.
            again: Take rows without ids as new, even where their task holds copies of them.
            replace: These rows are all that their tasks have, so any others of those tasks go.
        """
        from .._learning.lesson import Lesson

        lesson = Lesson(X, y, task, sample_weight, row_id, classes, add_columns, again, replace)
        return self._learn(lesson, afresh=False)

    def forget(self, *, row_id: Any = None, task: Any = None) -> Self:
        """Become the model that `fit` makes of the other rows. That takes as long as such a `fit`.

        Args:
            row_id: One id or several. Those that the model does not hold are named in a warning.
            task: Alone, the tasks to forget whole. With `row_id`, the one task to forget those ids
                in, or a task for each; without it, they are forgotten in every task.
        """
        from .._learning.forgetting import rows_meant

        policy = self._policy()
        with self._turns, allowing(self.n_jobs):
            state = self._fitted()
            meant = rows_meant(state.learner.history, row_id, task)
            if meant.all():
                raise ValueError("these are all the rows that the model has; delete it instead")
            if meant.any():
                self._adopt(state.keeping(~meant, policy), afresh=False)
        return self

    def decision_function(self, X: Any, *, task: Any = None) -> Floats:
        """A score for each row and class. `task` is one label, or one for each row."""
        return self._answers(self._fitted(), lambda rule, rows: rule.scores(rows), X, task)

    def predict_proba(self, X: Any, *, task: Any = None) -> Floats:
        """A probability for each row and class."""
        return self._answers(self._fitted(), lambda rule, rows: rule.probabilities(rows), X, task)

    def predict(self, X: Any, *, task: Any = None) -> Array:
        """The class with the highest score, or the probability times `class_weight`."""
        state = self._fitted()
        labels, factors = state.learner.history.classes.labels, self._class_weights(state)

        def best(rule: Rule, rows: Floats) -> Array:
            return labels.take(decide(rule, rows, factors))

        is_large = type(X) is np.ndarray and X.ndim == 2 and X.size > _CELLS_AT_ONCE
        if is_large and task is None and self.n_jobs is None:
            # Each block is checked and then scored while it is still in the cache.
            blocks = np.array_split(X, min(X.size // _CELLS_AT_ONCE, len(X) // 1024 + 1))
            with suppress(ValueError):  # checking X whole then names the fault's true row
                return np.concatenate([self._answers(state, best, b, None) for b in blocks])
        return self._answers(state, best, X, task)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, task: Any = None) -> float:
        """The share of rows that `predict` gets right."""
        predicted = self.predict(X, task=task)
        truth, w = vector(y, "y", len(predicted)), weights(sample_weight, len(predicted))
        self._fitted().learner.history.classes.check_comparable(truth)
        if not w.sum() > 0:
            raise ValueError("score needs rows, and their sample_weight must not be all zero")
        return float(np.average(predicted.astype(object) == truth.astype(object), weights=w))

    def task_model(self, task: Any = None, using: str = "all") -> _T:
        """One task's classifier.

        Args:
            task: One label.
            using: What it learns from: "single" for the task alone, "forward" for the tasks up
                to it, "all" for later ones too. A forecast has no "single".
        """
        state = self._fitted()
        using = parameters.option("using", using, "single", "forward", "all")
        learner, (position, steps) = state.learner, state.place(task)
        if steps and using == "single":
            raise ValueError(f"task {task} has no rows yet, so it cannot be learned alone")
        with allowing(self.n_jobs):
            rule = learner.rule(position, using, steps)
        label = task if steps else learner.history.label(position)
        labels = read_only(learner.history.classes.labels)
        return self._task_model_type(
            label, using, labels, rule, state.features, state.width, self._class_weights(state)
        )

    def save(self, path: str | os.PathLike[str], *, omit_transformer: bool = False) -> None:
        """Write the model, which holds its training rows, to a file that `imrc.load` opens.

        The file is replaced in one step or not at all. It holds no code, and so no transformer
        but `RandomFourierFeatures`. For any other, keep `features_` yourself, save with
        `omit_transformer=True`, and hand it to `load`.
        """
        from .._storage import container, encoding

        state = self._fitted()
        transformer = state.features.transformer
        if not (
            omit_transformer or transformer is None or type(transformer) is RandomFourierFeatures
        ):
            raise ValueError(
                "a model file holds no code, so it cannot hold the transformer "
                f"{type(transformer).__name__}. Pickle the model; or keep model.features_ "
                "yourself, save with omit_transformer=True, and open with "
                "imrc.load(path, features=...)"
            )
        self._class_weights(state)  # refuses a slip that `load` would refuse
        values = self._fixed(state) | self._policy()._asdict()
        values["n_jobs"] = parameters.jobs(self.n_jobs)
        saved = {name: values[name] for name in self.get_params()}  # under their public names
        prefitted = hasattr(self.features, "phases_")
        container.write(path, encoding.encoded(self._name, saved, self.metadata, state, prefitted))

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

    def _every(self) -> str | None:
        return parameters.option("every", self.every, *EVERY, None)

    def _policy(self) -> Policy:
        from .._learning.lesson import Policy

        parameters.jobs(self.n_jobs)
        max_tasks = parameters.count("max_tasks", self.max_tasks, or_else=(None,))
        if not isinstance(self.allow_far_tasks, bool | np.bool_):
            raise ValueError(f"allow_far_tasks must be True or False; got {self.allow_far_tasks!r}")
        return Policy(
            max_tasks, checked_class_weight(self.class_weight), bool(self.allow_far_tasks)
        )

    def _fixed(self, state: State) -> dict[str, Any]:
        """The parameters that a state was learned with, and that only `fit` can change."""
        return asdict(state.learner.settings) | {"every": state.learner.history.axis.every}

    def _learn(self, lesson: Lesson, afresh: bool) -> Self:
        from .._learning.state import State

        settings, every, policy = self._settings(), self._every(), self._policy()
        with self._turns, allowing(self.n_jobs):
            state = None if afresh else self._state
            if state is None:
                state = State.first(
                    partial(self._learner_type, settings),
                    lesson,
                    policy,
                    transformer=None if isinstance(self.features, str) else self.features,
                    every=every,
                    keeps_sparse=self._keeps_sparse,
                )
                self._adopt(state, afresh=True)
                return self
            if settings != state.learner.settings or every != state.learner.history.axis.every:
                was, now = self._fixed(state), asdict(settings) | {"every": every}
                name = next(name for name in was if now[name] != was[name])
                raise ValueError(f"{name} has changed from {was[name]!r}; restore it, or call fit")
            self._adopt(state.updated(lesson, policy), afresh=False)
        return self

    def _adopt(self, state: State, afresh: bool) -> None:
        """The one assignment by which a model learns."""
        self._state = state

    def _answers(
        self, state: State, ask: Callable[[Rule, Floats], Array], X: Any, task: Any
    ) -> Array:
        """Ask the rule of each row's task."""
        rows, labels = state.mapped(X), state.learner.history.classes.labels
        size, step = rows.shape[0], min(_SCORES_AT_ONCE // len(labels), _ROWS_AT_ONCE)
        shared = [] if task is None else state.places(task, size)
        shared = shared or [(state.place(None), slice(None))]
        if len(shared) == 1 and size <= step and self.n_jobs is None:  # the usual case, quickly
            position, steps = shared[0][0]
            return ask(state.learner.rule(position, "all", steps), rows)

        def answer(group: tuple[Place, Any]) -> list[tuple[Any, Array]]:
            (position, steps), members = group
            rule, blocks = state.learner.rule(position, "all", steps), _blocks(members, size, step)
            return each(lambda block: (block, ask(rule, rows[block])), blocks)

        with allowing(self.n_jobs):
            parts = [part for some in each(answer, shared) for part in some]
        answers = np.empty((size, *parts[0][1].shape[1:]), parts[0][1].dtype)
        for block, part in parts:
            answers[block] = part
        return answers


def _blocks(members: Indices | slice, size: int, step: int) -> list[Any]:
    """Some rows, or for a slice all `size` of them, in parts of at most `step`."""
    if isinstance(members, slice):
        return [slice(start, start + step) for start in range(0, size or 1, step)]
    return [members[start : start + step] for start in range(0, len(members), step)]
