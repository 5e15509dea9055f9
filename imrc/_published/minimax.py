"""One task's minimax problem under the 0-1 loss, and the rule that solves it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._builds import core
from .._util.arrays import Floats, Indices, groups
from .._util.errors import EmptyUncertaintySetWarning, warn
from . import programs
from .expansion import AsGiven, Expansion, filled, has_gaps

NEVER = -1e30  # the score of a class that does not exist yet
_CELLS_AT_ONCE = 2**18  # rows are expanded in blocks, since their features may be many more


class Problem(NamedTuple):
    """The uncertainty set {p on the rows X : |E_p Φ − τ| ≤ λ}, over the classes that exist."""

    X: Floats
    tau: Floats
    s: Floats
    lambda0: float

    @property
    def lambda_(self) -> Floats:
        return self.lambda0 * np.sqrt(self.s)

    def solve(self, solver: str, start: Floats, max_iter: int) -> tuple[Floats, float]:
        """μ and f(μ)."""
        if solver == "exact":
            solution = programs.solve_exact(self.X, self.tau, self.lambda_)
            if solution is not None:
                return solution
            warn(
                "the uncertainty set of a task is empty, so it has no exact solution; using the "
                "subgradient rule, whose minimax_risk is NaN. A larger lambda0 widens the set",
                EmptyUncertaintySetWarning,
            )
        return core.subgradient(self.X, self.tau, self.lambda_, start, max_iter)


@dataclass(frozen=True, eq=False)
class MinimaxRule:
    """A problem and its solution. The problem's classes stand at `columns` among all `labels`.

    It takes rows as the history holds them, which `expansion` turns into the problem's features.
    """

    problem: Problem
    mu: Floats
    objective: float
    ess: float
    columns: Indices
    labels: int
    expansion: Expansion | AsGiven

    def widened(self, array: Floats, constant: float = 0.0) -> Floats:
        """An array of the problem's shape, with a row for every label."""
        wide = np.zeros((self.labels, array.shape[1]))
        wide[:, 0] = constant
        wide[self.columns] = array
        return wide

    @property
    def linear(self) -> tuple[Floats, Floats] | None:
        return self.expansion.in_table_units(*self._weights)

    def scores(self, X: Floats) -> Floats:
        if isinstance(self.expansion, AsGiven):
            scores = self.feature_scores(X)
            if not has_gaps(scores):  # a gap shows there, and the scores are fewer than the cells
                return scores
        return np.concatenate([self.feature_scores(block) for block in self._features(X)])

    def probabilities(self, X: Floats) -> Floats:
        return self.randomised(self.scores(X))

    def reasons(self, X: Floats) -> tuple[Floats, Floats]:
        """The scores of the task's mean row, and what each column adds to them in each row."""
        coef, columns = self._weights[0], self.expansion.column
        deviations = np.concatenate(list(self._features(X))) - self._mean_row
        values = np.zeros((*X.shape, self.labels))
        for some in groups(columns):
            values[:, columns[some[0]]] = deviations[:, some] @ coef[:, some].T
        return self.feature_scores(self._mean_row[None]).repeat(len(X), axis=0), values

    def feature_scores(self, features: Floats) -> Floats:
        return core.linear_scores(features, *self._weights)

    def randomised(self, scores: Floats) -> Floats:
        """The randomised rule: in proportion to max(score − φ(μ), 0), or else uniform."""
        excess = np.maximum(scores[:, self.columns] - self._phi, 0)
        excess[~excess.any(axis=1)] = 1
        probabilities = np.zeros(scores.shape)
        probabilities[:, self.columns] = excess / excess.sum(axis=1, keepdims=True)
        return probabilities

    def _features(self, X: Floats) -> Iterator[Floats]:
        """The rows' features, block by block. A gap takes the task's mean."""
        expansion, step = self.expansion, _CELLS_AT_ONCE // self.mu.shape[1] + 1
        for start in range(0, len(X) or 1, step):
            features = expansion.scaled(expansion.centred(X[start : start + step]))
            yield filled(features, self._mean_row)

    @cached_property
    def _weights(self) -> tuple[Floats, Floats]:
        """μ as coefficients (labels × features) and intercepts."""
        mu = self.widened(self.mu, NEVER)
        return mu[:, 1:].copy(), mu[:, 0].copy()

    @cached_property
    def _mean_row(self) -> Floats:
        return self.problem.X.mean(axis=0)

    @cached_property
    def _phi(self) -> float:
        return float(core.phi(self.feature_scores(self.problem.X)[:, self.columns]).max())
