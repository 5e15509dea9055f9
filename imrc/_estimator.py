"""The public methods that `IMRC` and `AutoIMRC` share."""

import inspect
import os
from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from . import _arguments as check
from ._answers import Answering
from ._arrays import Array, Indices, read_only
from ._data.features import Features
from ._data.time import EVERY, Axis
from ._errors import InputError, NotFittedError
from ._model import learning, reading
from ._model.decision import Decision, Preference
from ._model.reading import Policy
from ._model.rule import TaskModel
from ._model.state import Method, State
from ._scorer import exporting
from ._storage import container, schema
from ._system import Turns, allowing

_T = TypeVar("_T", bound=TaskModel)


class Estimator(Answering, ABC, Generic[_T]):
    """Holds the parameters and one immutable state.

    Wherever a method takes `task`, None is the latest task. A label between two tasks gets the
    earlier one's classifier, and one after the last gets a forecast.

    Attributes:
        metadata: A dict for your own use. It is saved with the model, so it must fit in JSON.
    """

    _name: ClassVar[str]  # in model files
    _task_model_type: type[_T]
    _keeps_sparse: ClassVar[bool] = False  # whether its method takes wide rows as a `csr_array`

    def __init__(
        self,
        features: Any,
        max_tasks: int | None,
        n_jobs: int | None,
        every: str | None,
        class_weight: Any,
        threshold: Any,
        allow_far_tasks: bool,
    ) -> None:
        self.features = features
        self.every = every
        self.class_weight = class_weight
        self.threshold = threshold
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
            X: Rows × columns: a pandas, Polars or Arrow table, an array, lists, dicts or a sparse
                matrix. Cells may be numbers, text, categories, booleans, dates or gaps.
            y: The class of each row.
            task: A label for each row, or one for all: numbers, dates, periods, numbered text such
                as "wave 3", or an ordered categorical. Without it, all rows are task 0.
            sample_weight: How much say each row has. It does not add to the evidence, so it is
                not the same as repeating a row. A row of weight 0 is passed over.
            row_id: A number or text for each row, by which it can be replaced or forgotten. An id
                may come once in each task. The model holds only a digest of it.
        """
        return self._start(X, y, task, sample_weight, row_id)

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
        given = y, task, sample_weight, row_id, classes, again, replace
        with self._turns, allowing(self.n_jobs):
            if self._state is None:
                return self._start(X, *given)
            state, policy = self._state, self._policy()
            self._check_unchanged(state)
            features = reading.add_columns(state.features, add_columns)
            lesson = reading.read(features, state.history, policy, features.opened(X), *given)
            return self._adopt(learning.learn(state, lesson, policy))

    def forget(self, *, row_id: Any = None, task: Any = None) -> Self:
        """Become the model that `fit` makes of the other rows. That takes as long as such a `fit`.

        Args:
            row_id: One id or several. Those that the model does not hold are named in a warning.
            task: Alone, the tasks to forget whole. With `row_id`, the one task to forget those ids
                in, or a task for each; without it, they are forgotten in every task.
        """
        with self._turns, allowing(self.n_jobs):
            state, policy = self._fitted(), self._policy()
            meant = reading.rows_to_forget(state.history, row_id, task)
            if meant.all():
                raise InputError("these are all the rows that the model has; delete it instead")
            return self._adopt(learning.keep(state, ~meant, policy)) if meant.any() else self

    def task_model(self, task: Any = None, using: str = "all") -> _T:
        """One task's classifier.

        Args:
            task: One label.
            using: What it learns from: "single" for the task alone, "forward" for the tasks up
                to it, "all" for later ones too. A forecast has no "single".
        """
        state = self._fitted()
        using = check.option("using", using, "single", "forward", "all")
        position, steps = state.place(task)
        if steps and using == "single":
            raise InputError(f"task {task} has no rows yet, so it cannot be learned alone")
        with allowing(self.n_jobs):
            rule = state.rule(position, using, steps)
        label = task if steps else state.history.label(position)
        labels = read_only(state.history.classes.labels)
        return self._task_model_type(
            label, using, labels, rule, state.features, state.width, self._decision(state)
        )

    def save(self, path: str | os.PathLike[str], *, omit_transformer: bool = False) -> None:
        """Write the model, which holds its training rows, to a file that `imrc.load` opens.

        The file is replaced in one step or not at all. It holds no code, and so no transformer
        but `RandomFourierFeatures`. For any other, keep `features_` yourself, save with
        `omit_transformer=True`, and hand it to `load`.
        """
        state = self._fitted()
        self._decision(state)  # refuses a slip that `load` would refuse
        policy = self._policy()
        values = self._fixed(state) | policy._asdict() | policy.preference._asdict()
        values["n_jobs"] = check.jobs(self.n_jobs)
        saved = {name: values[name] for name in self.get_params()}  # under their public names
        prefitted = hasattr(self.features, "phases_")
        contents = schema.encode(self._name, saved, self.metadata, state, prefitted)
        _write(path, contents, omit_transformer)

    def export(
        self, path: str | os.PathLike[str], task: Any = None, *, omit_transformer: bool = False
    ) -> None:
        """Write one task's classifier, without the training rows, for `imrc.load` to open.

        The file is small and answers at once. It keeps the `threshold` or `class_weight`, the
        bound and the `metadata` as they are now. `imrc.Scorer` says what else it holds.

        Args:
            path: The file, which is replaced in one step or not at all.
            task: One label. To score rows that are yet to come, name their task.
            omit_transformer: As in `save`.
        """
        state = self._fitted()
        decision = self._decision(state)
        with allowing(self.n_jobs):
            contents = exporting.encode(state, task, decision, self.metadata)
        _write(path, contents, omit_transformer)

    @property
    def tasks_(self) -> Array:
        """The labels of the tasks that are held, in time order."""
        history = self._fitted().history
        return history.axis.labels(history.keys)

    @abstractmethod
    def _method(self) -> Method:
        """With the checked parameters that stay fixed until the next `fit`, and nothing learned."""

    def _fitted(self) -> State:
        """A query reads the state once, through here, and so needs no lock."""
        if (state := self._state) is None:
            name = type(self).__name__
            raise NotFittedError(f"this {name} is not fitted yet; call fit or partial_fit first")
        return state

    def _decision(self, state: State) -> Decision:
        preference = Preference.checked(self.class_weight, self.threshold)
        preference.check_fits(state.history.classes)
        return state.decision(preference)

    def _policy(self) -> Policy:
        check.jobs(self.n_jobs)
        check.option("every", self.every, *EVERY, None)
        max_tasks = check.count("max_tasks", self.max_tasks, or_else=(None,))
        if not isinstance(self.allow_far_tasks, bool | np.bool_):
            check.option("allow_far_tasks", self.allow_far_tasks, besides="True or False")
        preference = Preference.checked(self.class_weight, self.threshold)
        return Policy(max_tasks, preference, bool(self.allow_far_tasks))

    def _fixed(self, state: State) -> dict[str, Any]:
        """The parameters that a state was learned with, and that only `fit` can change."""
        return asdict(state.method.settings) | {"every": state.history.axis.every}

    def _check_unchanged(self, state: State) -> None:
        settings = self._method().settings
        if settings != state.method.settings or self.every != state.history.axis.every:
            was, now = self._fixed(state), asdict(settings) | {"every": self.every}
            name = next(name for name in was if now[name] != was[name])
            raise InputError(f"{name} has changed from {was[name]!r}; restore it, or call fit")

    def _start(self, X: Any, *given: Any) -> Self:
        method, policy = self._method(), self._policy()
        transformer = None if isinstance(self.features, str) else self.features
        with self._turns, allowing(self.n_jobs):
            features, table = Features.first(
                X, self.every, self._keeps_sparse and transformer is None
            )
            lesson = reading.read(features, None, policy, table, *given)
            return self._adopt(learning.start(method, lesson, policy, transformer), afresh=True)

    def _adopt(self, state: State, afresh: bool = False) -> Self:
        """The one assignment by which a model learns."""
        self._state = state
        return self


def _write(path: Any, contents: container.Contents, omit_transformer: bool) -> None:
    kept_out = (contents.content["transformer"] or {}).get("omitted")
    if kept_out and not omit_transformer:
        raise InputError(
            f"a model file holds no code, so it cannot hold the transformer {kept_out}. Pickle "
            "the model; or keep model.features_ yourself, write it with omit_transformer=True, "
            "and open with imrc.load(path, features=...)"
        )
    container.write(path, contents)


def task_index(
    task: Any, *, every: str | None = None, like: Estimator[Any] | None = None
) -> Indices:
    """For each task label, the position of its task in time order, as a model would see it.

    Args:
        task: Labels of any kind that `fit` takes. One label gives an array of one.
        every: Group dates into such periods.
        like: A fitted model. The positions are then those in its `tasks_` of the task that serves
            each label, and −1 for a label before the first.

    >>> imrc.task_index(["wave 10", "wave 9", "wave 10"]).tolist()
    [1, 0, 1]
    """
    if like is None:
        keys = Axis.placing(None, task, None, check.option("every", every, *EVERY, None))[1]
        return np.unique(keys, return_inverse=True)[1]
    history = like._fitted().history
    return history.keys.searchsorted(history.axis.locate(task, None), "right") - 1
