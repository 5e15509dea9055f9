"""What every part of an estimator rests on: one immutable state."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._arrays import Floats
from .._data.classes import checked_class_weight
from .._errors import NotFittedError

if TYPE_CHECKING:
    from .._learning.state import State


class Stateful:
    """A query reads the state once, through `_fitted`, and so needs no lock."""

    class_weight: Any
    n_jobs: int | None
    _state: State | None

    def _fitted(self) -> State:
        state = self._state
        if state is None:
            name = type(self).__name__
            raise NotFittedError(f"this {name} is not fitted yet; call fit or partial_fit first")
        return state

    def _class_weights(self, state: State) -> Floats | None:
        """By what `predict` multiplies the probability of each label, if it does."""
        if self.class_weight is None:
            return None
        class_weight = checked_class_weight(self.class_weight)
        state.learner.history.classes.check_weighted(class_weight)
        return state.learner.class_factors(class_weight)
