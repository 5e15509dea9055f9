"""A minimax rule: the solution μ of one task's problem, applied to rows."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Floats, Indices, groups, has_gaps
from .._builds import core
from .._learning.rule import Rule
from .expansion import AsGiven, Expansion, filled
from .problem import Problem

NEVER = -1e30  # the score of a class that does not exist yet
_CELLS_AT_ONCE = 2**18  # rows are expanded in blocks, since their features may be many more


@dataclass(frozen=True, eq=False)
class MinimaxRule(Rule):
    """The classes of μ stand at `columns` among all `labels`.

    It takes rows as the history holds them, which `expansion` turns into the problem's features.
    """

    mu: Floats
    objective: float
    ess: float
    columns: Indices
    labels: int
    expansion: Expansion | AsGiven

    @property
    @abstractmethod
    def problem(self) -> Problem: ...

    @property
    @abstractmethod
    def mean_row(self) -> Floats:
        """The mean of the problem's rows, which fills a gap and from which reasons count."""

    @abstractmethod
    def _chances(self, scores: Floats) -> Floats:
        """The randomised rule on rows × the classes that exist, up to a factor in each row."""

    def widened(self, array: Floats, constant: float = 0.0) -> Floats:
        """An array of the problem's shape, with a row for every label."""
        wide = np.zeros((self.labels, array.shape[1]))
        wide[:, 0] = constant
        wide[self.columns] = array
        return wide

    @property
    def linear(self) -> tuple[Floats, Floats] | None:
        return self.expansion.in_table_units(*self._weights)

    def _scores(self, X: Floats) -> Floats:
        if isinstance(self.expansion, AsGiven):
            scores = self.feature_scores(X)
            if not has_gaps(scores):  # a gap shows there, and the scores are fewer than the cells
                return scores
        return np.concatenate([self.feature_scores(block) for block in self._features(X)])

    def _probabilities(self, scores: Floats) -> Floats:
        return self.randomised(scores)

    def _reasons(self, X: Floats) -> tuple[Floats, Floats]:
        """The scores of the task's mean row, and what each column adds to them in each row."""
        coef, columns = self._weights[0], self.expansion.column
        deviations = np.concatenate(list(self._features(X))) - self.mean_row
        values = np.zeros((*X.shape, self.labels))
        for some in groups(columns):
            values[:, columns[some[0]]] = deviations[:, some] @ coef[:, some].T
        return self.feature_scores(self.mean_row[None]).repeat(len(X), axis=0), values

    def feature_scores(self, features: Floats) -> Floats:
        return core.linear_scores(features, *self._weights)

    def randomised(self, scores: Floats) -> Floats:
        """The minimax rule itself: a probability for each row and label."""
        chances, probabilities = self._chances(scores[:, self.columns]), np.zeros(scores.shape)
        probabilities[:, self.columns] = chances / chances.sum(axis=1, keepdims=True)
        return probabilities

    def _features(self, X: Floats) -> Iterator[Floats]:
        """The rows' features, block by block. A gap takes the task's mean."""
        expansion, step = self.expansion, _CELLS_AT_ONCE // self.mu.shape[1] + 1
        for start in range(0, len(X) or 1, step):
            features = expansion.scaled(expansion.centred(X[start : start + step]))
            yield filled(features, self.mean_row)

    @cached_property
    def _weights(self) -> tuple[Floats, Floats]:
        """μ as coefficients (labels × features) and intercepts."""
        mu = self.widened(self.mu, NEVER)
        return mu[:, 1:].copy(), mu[:, 0].copy()
