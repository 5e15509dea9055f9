"""What the rest of the library may ask of one task's classifier."""

from typing import Any, Protocol

from .._builds import core
from .._util.arrays import Floats, Indices


class Rule(Protocol):
    """One task's classifier, on mapped rows, with a column for each known label.

    Sets and doubt read the softmax of the scores, over the classes that had come, as probabilities.
    """

    @property
    def ess(self) -> float: ...
    @property
    def linear(self) -> tuple[Floats, Floats] | None: ...
    def scores(self, X: Any) -> Floats: ...
    def probabilities(self, X: Any) -> Floats: ...
    def reasons(self, X: Any) -> tuple[Floats, Floats]:
        """A base of rows × labels and values of rows × columns × labels, summing to the scores."""


def decide(rule: Rule, X: Any, factors: Floats | None) -> Indices:
    """The position of the label that `predict` gives each row, with a factor for each label."""
    if factors is None:
        return core.best_class(rule.scores(X))
    return core.best_class(rule.probabilities(X) * factors)
