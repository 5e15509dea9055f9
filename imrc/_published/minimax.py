"""One task's minimax problem under the 0-1 loss, and the rule that solves it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import _core
from .._util.arrays import Floats, Indices
from .._util.errors import EmptyUncertaintySetWarning
from . import programs

NEVER = -1e30  # the score of a class that does not exist yet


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
            warnings.warn(
                "the uncertainty set of a task is empty, so it has no exact solution; using the "
                "subgradient rule, whose minimax_risk is NaN. A larger lambda0 widens the set",
                EmptyUncertaintySetWarning,
                stacklevel=2,
            )
        return _core.subgradient(self.X, self.tau, self.lambda_, start, max_iter)


@dataclass(frozen=True, eq=False)
class MinimaxRule:
    """A problem and its solution. The problem's classes stand at `columns` among all `labels`."""

    problem: Problem
    mu: Floats
    objective: float
    ess: float
    columns: Indices
    labels: int

    def widened(self, array: Floats, constant: float = 0.0) -> Floats:
        """An array of the problem's shape, with a row for every label."""
        wide = np.zeros((self.labels, array.shape[1]))
        wide[:, 0] = constant
        wide[self.columns] = array
        return wide

    @cached_property
    def linear(self) -> tuple[Floats, Floats]:
        mu = self.widened(self.mu, NEVER)
        return mu[:, 1:].copy(), mu[:, 0].copy()

    @cached_property
    def _phi(self) -> float:
        return float(_core.phi(self.scores(self.problem.X)[:, self.columns]).max())

    def scores(self, X: Floats) -> Floats:
        return _core.linear_scores(X, *self.linear)

    def probabilities(self, X: Floats) -> Floats:
        """The randomised rule: in proportion to max(score − φ(μ), 0), or else uniform."""
        excess = np.maximum(self.scores(X)[:, self.columns] - self._phi, 0)
        excess[~excess.any(axis=1)] = 1
        probabilities = np.zeros((len(X), self.labels))
        probabilities[:, self.columns] = excess / excess.sum(axis=1, keepdims=True)
        return probabilities
