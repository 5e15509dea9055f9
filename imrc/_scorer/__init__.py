"""The scoring file: one task's classifier, without rows. Each module imports only those above it.

function    the sum of parts that a file describes
outline     the knots and levels that it may hold
imitation   from a model's rule to such a function
layout      the file's keys and arrays
exporting   what goes into it
"""

from typing import Any, NoReturn, cast

import numpy as np

from .._answers.predict import Predicting
from .._arrays import Array, Indices
from .._data.classes import Classes
from .._data.history import History
from .._data.time import Axis
from .._errors import InputError
from .._model.decision import Decision
from .._model.rule import Rule
from .._model.state import Place, State
from .._storage.container import Contents
from . import layout


class _OneRule(State):
    """With no rows and no track record. Its `method` is the rule itself."""

    def rule(self, position: int, using: str = "all", steps: int = 0) -> Rule:
        return cast(Rule, self.method)

    def places(self, task: Any, rows: int) -> list[tuple[Place, Indices | slice]]:
        if task is not None:
            raise InputError(
                "a scoring file holds one task's classifier, so leave out task=; "
                "for another task, export the model again"
            )
        return super().places(task, rows)


class Scorer(Predicting):
    """What `imrc.load` makes of a file from `export`. It answers as the model did, for one task.

    A linear classifier is kept as it is, and any other as a small network that imitates it. The
    file holds no row. It names the columns, the classes and the levels that five rows or more have;
    a rarer level counts as unknown, as does such a word. Of a column of numbers it holds no cell,
    only means of five or more.

    Attributes:
        task: The task that it was exported for, as a number or as text.
        agreement: On what share of the training rows nearest to that task `predict` gave the
            model's own answer.
        metadata: The model's.

    >>> X = np.arange(40.0)[:, None]
    >>> imrc.IMRC().fit(X, X[:, 0] > 20, task=2024).export("scorer.imrc", task=2025)
    >>> imrc.load("scorer.imrc").predict([[3], [33]]).tolist()
    [False, True]
    """

    n_jobs = None

    def __init__(self, contents: Contents, transformer: Any) -> None:
        features, width, labels, function, self._decided, facts = layout.decode(
            contents, transformer
        )
        history = History.empty(Axis("number"), Classes(labels, np.arange(len(labels))), width)
        self._state = _OneRule(features, history, cast(Any, None), cast(Any, function))
        self.task, self._bound, self.agreement, self.metadata = facts

    def __repr__(self) -> str:
        return f"Scorer(task={self.task!r})"

    def error_bound(self, task: None = None, confidence: float = layout.CONFIDENCE) -> float:
        """The model's 95% bound for the task, as it stood at the export."""
        self._state.place(task)
        if confidence != layout.CONFIDENCE:
            raise InputError("a scoring file holds only the 95% bound; ask the model for another")
        return self._bound

    @property
    def tasks_(self) -> Array:
        return np.array([self.task])

    def _needs_the_model(self, *arguments: Any, **options: Any) -> NoReturn:
        """Refused: it takes the training rows."""
        raise InputError(
            "this is a scoring file, which holds one fixed classifier and no training rows, so it "
            "can only predict and explain. Use the model that it came from, and export that again"
        )

    fit = partial_fit = forget = set_params = save = export = task_model = _needs_the_model
    check = predict_set = summary = importance = mean_error_bound = _needs_the_model
    threshold = class_weight = property(fset=_needs_the_model)  # else setting one would do nothing

    def _fitted(self) -> State:
        return self._state

    def _decision(self, state: State) -> Decision:
        return self._decided
