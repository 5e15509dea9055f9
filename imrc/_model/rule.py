"""One task's classifier: the `Rule` that the library asks, and the `TaskModel` that users get."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices, has_gaps, read_only, softmax
from .._builds import core
from .._data.features import Features
from .decision import Decision
from .words import WordScores

IMPOSSIBLE = -1e20  # below this, a score only says that the class does not exist yet
ROWS_COMPARED = 5000  # of a rule's own, nearest to its task, that show which gaps it has learned

FEWEST_GAPS = 5  # in a column, from which a rule learns what a gap there means
_STAND_INS = 32  # quantiles that a gap takes in turn, so a mean over them is off by 1/64 at most
_LEAST_PROBABILITY = 1e-9  # so that a score stays finite
_CELLS_AT_ONCE = 2**18


class Chances(NamedTuple):
    """How scores become probabilities.

    Under "log" loss by their softmax. Under "0-1" loss in proportion to max(score − φ, 0), or
    evenly where that is 0 for every class; without a `phi` for all rows, each has its own φ_x.
    """

    loss: str = "log"
    phi: float | None = None

    def of(self, scores: Floats, existing: Indices) -> Floats:
        """Rows × labels, of which only those at `existing` get a chance."""
        own, probabilities = scores[:, existing], np.zeros(scores.shape)
        if self.loss == "log":
            odds = softmax(own)
        elif self.phi is None:
            own = own - own.max(axis=1, keepdims=True)  # so that the 1 in φ_x is not lost
            odds = np.maximum(own - core.phi(own)[:, None], 0)
        else:
            odds = np.maximum(own - self.phi, 0)
            odds[~odds.any(axis=1)] = 1
        probabilities[:, existing] = odds / odds.sum(axis=1, keepdims=True)
        return probabilities


class Rule(ABC):
    """One task's classifier, on mapped rows, with a column for each known label.

    Sets and doubt read the softmax of the scores, over the classes that had come, as probabilities.

    A gap in a column where the rule has met hardly any is a value that nobody knows. Such a row
    gets the mean of its probabilities over the column's values, and their logarithms as its scores.
    """

    ess: Any  # a number, as a field or a property

    @property
    @abstractmethod
    def linear(self) -> tuple[Floats, Floats] | None: ...

    @property
    def chances(self) -> Chances:
        return Chances()

    @property
    @abstractmethod
    def _learned_rows(self) -> Floats:
        """Up to ROWS_COMPARED."""

    @property
    def words(self) -> list[WordScores]:
        """The part of `_scores` that each hashed column adds."""
        return []

    @property
    def _fewest_gaps(self) -> Any:
        """For all columns, or for each."""
        return FEWEST_GAPS

    @property
    def _paired(self) -> Array | np.bool_:
        """Columns that count only beside another, so that a stand-in would make a false row."""
        return np.False_

    @abstractmethod
    def _scores(self, X: Any) -> Floats: ...

    @abstractmethod
    def _probabilities(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def _reasons(self, X: Any) -> tuple[Floats, Floats]: ...

    def scores(self, X: Any) -> Floats:
        scores, (rows, gaps) = self._scores(X), self._unlearned_gaps(X)
        if len(rows):
            exists = scores[0] > IMPOSSIBLE
            logs = np.log(np.maximum(self._averaged(X[rows], gaps), _LEAST_PROBABILITY))[:, exists]
            scores[np.ix_(rows, exists)] = logs - logs.mean(axis=1, keepdims=True)
        return scores

    def probabilities(self, X: Any) -> Floats:
        probabilities, (rows, gaps) = self._probabilities(self._scores(X)), self._unlearned_gaps(X)
        if len(rows):
            probabilities[rows] = self._averaged(X[rows], gaps)
        return probabilities

    def reasons(self, X: Any) -> tuple[Floats, Floats]:
        """A base of rows × labels and values of rows × columns × labels, summing to the scores."""
        (base, values), (rows, gaps) = self._reasons(X), self._unlearned_gaps(X)
        if len(rows):  # the gaps share what the averaging has changed
            changes = self.scores(X[rows]) - self._scores(X[rows])
            values[rows] += (gaps / gaps.sum(axis=1, keepdims=True))[:, :, None] * changes[:, None]
        return base, values

    def _unlearned_gaps(self, X: Any) -> tuple[Indices, Array]:
        """The rows that have such gaps, and for those rows × columns booleans."""
        if not isinstance(X, np.ndarray) or not has_gaps(X):
            return np.empty(0, np.intp), np.empty((0, 0), bool)
        gaps = np.isnan(X) & self.seldom_empty & ~self._paired
        rows = np.flatnonzero(gaps.any(axis=1))
        return rows, gaps[rows]

    def _averaged(self, X: Floats, gaps: Array) -> Floats:
        step, means = _CELLS_AT_ONCE // self.stand_ins.size + 1, []
        for at in range(0, len(X), step):
            rows = np.where(gaps[at : at + step, None], self.stand_ins, X[at : at + step, None])
            probabilities = self._probabilities(self._scores(rows.reshape(-1, X.shape[1])))
            means.append(probabilities.reshape(*rows.shape[:2], -1).mean(axis=1))
        return np.concatenate(means)

    @cached_property
    def seldom_empty(self) -> Array:
        """For each column, whether a gap there takes the `stand_ins` in turn."""
        gaps = np.isnan(self._learned_rows).sum(axis=0)
        return gaps < np.minimum(self._fewest_gaps, len(self._learned_rows))

    @cached_property
    def stand_ins(self) -> Floats:
        """_STAND_INS × columns: each column's quantiles, shuffled so that no two rise together."""
        ordered = np.sort(self._learned_rows, axis=0)  # gaps sort last
        shares = (np.arange(_STAND_INS)[:, None] + 0.5) / _STAND_INS
        ranks = (shares * np.count_nonzero(ordered == ordered, axis=0)).astype(np.intp)
        return np.take_along_axis(ordered, np.random.default_rng(0).permuted(ranks, axis=0), axis=0)


@dataclass(frozen=True, eq=False, repr=False)
class TaskModel:
    """A classifier that stays as it is when its model learns more.

    Attributes:
        task: The label of the task that was asked for.
        using: "single", "forward" or "all".
        classes_: The labels, in the order of all per-class results.

    >>> model = imrc.AutoIMRC().fit([[0], [1], [0], [1]], list("abab"), task=[1, 1, 2, 2])
    >>> model.task_model(1).predict([[1]]).tolist()
    ['b']
    """

    task: Any
    using: str
    classes_: Array
    _rule: Any
    _features: Features
    _width: int
    _decision: Decision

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
        """The class with the highest score, unless a `threshold` or `class_weight` moves it."""
        return self.classes_[self._decision.apply(self._rule, self._mapped(X))]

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
