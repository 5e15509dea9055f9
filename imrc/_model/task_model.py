"""One task's classifier, as users see it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._arrays import Array, Floats, read_only
from .._learning.rule import decide

if TYPE_CHECKING:
    from .._data.features import Features


@dataclass(frozen=True, eq=False, repr=False)
class TaskModel:
    """A classifier that stays as it is when its model learns more.

    Attributes:
        task: The label of the task that was asked for.
        using: "single", "forward" or "all".
        classes_: The labels, in the order of all per-class results.
    """

    task: Any
    using: str
    classes_: Array
    _rule: Any
    _features: "Features"
    _width: int
    _class_weights: Floats | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}(task={self.task}, using={self.using!r}, ess={self.ess:.1f})"

    @property
    def ess(self) -> float:
        """The effective sample size: how many of the task's own rows the classifier is worth."""
        return self._rule.ess

    @property
    def coef(self) -> Floats:
        """Classes × features, in the units of X. Scores are `X @ coef.T + intercept`."""
        return read_only(self._linear()[0])

    @property
    def intercept(self) -> Floats:
        return read_only(self._linear()[1])

    def decision_function(self, X: Any) -> Floats:
        """A score for each row and class."""
        return self._rule.scores(self._mapped(X))

    def predict(self, X: Any) -> Array:
        """The class with the highest score, or the probability times `class_weight`."""
        return self.classes_[decide(self._rule, self._mapped(X), self._class_weights)]

    def predict_proba(self, X: Any) -> Floats:
        """A probability for each row and class."""
        return self._rule.probabilities(self._mapped(X))

    def _mapped(self, X: Any) -> Floats:
        return self._features.mapped(self._features.checked(X), self._width)

    def _linear(self) -> tuple[Floats, Floats]:
        if self._features.transformer is not None or self._rule.linear is None:
            raise AttributeError(
                'coef and intercept exist only with features="linear" and columns of numbers; '
                "for any other model, see explain and importance"
            )
        return self._rule.linear
