"""What the parts of an estimator may ask of the whole."""

from typing import Any, Protocol

from .._arrays import Floats
from .state import State


class Stateful(Protocol):
    class_weight: Any
    n_jobs: int | None

    def _fitted(self) -> State: ...

    def _class_weights(self, state: State) -> Floats | None: ...
