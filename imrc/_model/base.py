"""What every part of an estimator rests on: one immutable state."""

from .._learning.state import State
from .._util.errors import NotFittedError


class Stateful:
    """A query reads the state once, through `_fitted`, and so needs no lock."""

    n_jobs: int | None
    _state: State | None

    def _fitted(self) -> State:
        state = self._state
        if state is None:
            name = type(self).__name__
            raise NotFittedError(f"this {name} is not fitted yet; call fit or partial_fit first")
        return state
