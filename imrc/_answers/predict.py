"""The answers that need a state's rules and none of its rows, so a scoring file gives them too."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._arrays import Array, Floats, Indices, in_blocks
from .._data.frames import as_list, vector, weights
from .._errors import InputError
from .._model.decision import Decision
from .._model.rule import Rule
from .._model.state import Place, State
from .._system import allowing, each
from . import explain
from .explain import Explanation

# A query is answered in blocks of 2 MB, which stay in the cache between check and score. They have
# enough rows to be worth a call, yet few enough that every thread gets some, and that their scores
# stay within 16 MB however many the classes.
_CELLS_AT_ONCE, _FEWEST_ROWS, _MOST_ROWS, _SCORES_AT_ONCE = 2**18, 1024, 2**14, 2**21


class Predicting(ABC):
    n_jobs: int | None

    @abstractmethod
    def _fitted(self) -> State: ...

    @abstractmethod
    def _decision(self, state: State) -> Decision: ...

    def decision_function(self, X: Any, *, task: Any = None) -> Floats:
        """A score for each row and class. `task` is one label, or one for each row."""
        return self._answers(self._fitted(), lambda rule, rows: rule.scores(rows), X, task)

    def predict_proba(self, X: Any, *, task: Any = None) -> Floats:
        """A probability for each row and class."""
        return self._answers(self._fitted(), lambda rule, rows: rule.probabilities(rows), X, task)

    def predict(self, X: Any, *, task: Any = None) -> Array:
        """The class with the highest score, unless a `threshold` or `class_weight` moves it."""
        state = self._fitted()
        chosen = self._answers(state, self._decision(state).apply, X, task)
        return state.history.classes.labels.take(chosen)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, task: Any = None) -> float:
        """The share of rows that `predict` gets right."""
        predicted = self.predict(X, task=task)
        truth, w = vector(y, "y", len(predicted)), weights(sample_weight, len(predicted))
        self._fitted().history.classes.check_comparable(truth)
        if not w.sum() > 0:
            raise ValueError("score needs rows, and their sample_weight must not be all zero")
        return float(np.average(predicted.astype(object) == truth.astype(object), weights=w))

    def explain(self, rows: Any, task: Any = None) -> Explanation:
        """Split each row's scores among its columns. `task` is one label, or one for each row.

        `explain(rows).top()` gives each row's leading reasons for its predicted class.
        """
        state = self._fitted()
        with allowing(self.n_jobs):
            return explain.explain(state, rows, task, self._decision(state))

    @property
    def classes_(self) -> Array:
        """The class labels, sorted."""
        return self._fitted().history.classes.labels.copy()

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

    @property
    def class_weight_(self) -> Floats | None:
        """By what `predict` multiplies the probability of each of `classes_`, if it does."""
        factors = self._decision(self._fitted()).factors
        return None if factors is None else np.array(factors)

    @property
    def threshold_(self) -> dict[Any, float] | None:
        """The threshold of each class that has one. A plain number is for the rarer class."""
        state = self._fitted()
        if (thresholds := self._decision(state).thresholds) is None:
            return None
        pairs = zip(as_list(state.history.classes.labels), thresholds, strict=True)
        return {label: threshold for label, threshold in pairs if threshold}

    def _answers(
        self, state: State, ask: Callable[[Rule, Floats], Array], X: Any, task: Any
    ) -> Array:
        """Ask the rule of each row's task, block by block."""
        unchecked = type(X) is np.ndarray and X.ndim == 2 and task is None
        rows, labels = X if unchecked else state.mapped(X), state.history.classes.labels
        step = min(max(_CELLS_AT_ONCE // state.width, _FEWEST_ROWS), _MOST_ROWS)
        size, step = rows.shape[0], min(step, _SCORES_AT_ONCE // len(labels))

        def answer(rule: Rule, block: Any) -> tuple[Any, Array]:
            try:
                return block, ask(rule, state.mapped(rows[block]) if unchecked else rows[block])
            except InputError as error:
                if unchecked:
                    error.renumber(lambda row: block.start + row)
                raise

        def answer_task(group: tuple[Place, Any]) -> list[tuple[Any, Array]]:
            (position, steps), members = group
            rule = state.rule(position, "all", steps)
            return each(partial(answer, rule), _blocks(members, size, step))

        places = state.places(task, size)
        if len(places) == 1 and size <= step and self.n_jobs is None:  # which needs no threads
            position, steps = places[0][0]
            return answer(state.rule(position, "all", steps), slice(0, size))[1]
        with allowing(self.n_jobs):
            parts = [part for some in each(answer_task, places) for part in some]
        if len(parts) == 1:
            return parts[0][1]
        answers = np.empty((size, *parts[0][1].shape[1:]), parts[0][1].dtype)
        for block, part in parts:
            answers[block] = part
        return answers


def _blocks(members: Indices | slice, size: int, step: int) -> list[Any]:
    """Some rows, or for a slice all `size` of them, in parts of at most `step`."""
    if isinstance(members, slice):
        return [slice(start, start + step) for start in range(0, size or 1, step)]
    return in_blocks(members, step)
