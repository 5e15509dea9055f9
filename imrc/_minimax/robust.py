"""The robust variant: an uncertainty set on pooled rows, which is never empty.

It keeps no record of its own. Every classifier follows from the rows that are held.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Buffers, Floats, Indices, softmax
from .._builds import core
from .._data.history import Batch, History
from .._learning.learner import RuleKey
from .._learning.rule import ROWS_COMPARED
from . import pooling
from .expansion import Expansion
from .learner import MinimaxLearner
from .problem import Problem
from .rule import MinimaxRule

# λ0 where the features' signal is as large as their noise, and always for the class shares. It was
# chosen on six streams and ten tables, where 0.25 to 0.5 did about as well.
_USUAL_LAMBDA0 = 0.3
# A set may be wide enough for every class to score alike. The commoner then wins by this margin.
_TIE_BREAK = 1e-9


class Pool(NamedTuple):
    """All that one classifier is learned from. It is small: its rows are the history's own.

    Attributes:
        X: Rows × columns, as the history holds them.
        y: Each row's class, as its position among the `classes` that exist.
        weights: What each row is worth. Their sum is the ESS, and a row of 0 is left out.
        ahead: The drift that a forecast adds to s, in units of σ².
    """

    X: Floats
    y: Indices
    weights: Floats
    classes: int
    categorical: Array
    ahead: float

    @property
    def ess(self) -> float:
        return float(1 / (1 / self.weights.sum() + self.ahead))

    def posed(self, lambda0: float | None, loss: str) -> tuple[Expansion, Problem, float]:
        """The features, the problem on them, and its λ0."""
        kept = slice(None) if self.weights.all() else self.weights > 0
        rows = self.weights.sum()
        marginal = self.weights[kept] / rows
        expansion, X = Expansion.standardising(self.X[kept], self.categorical, marginal)
        tau = core.moments(X, self.y[kept], marginal, self.classes)[0]

        # On features of variance 1, a class of share π gives Φ the variance π (1 − π) if they say
        # nothing about it. Half a row for each class keeps an absent one from being a certainty.
        shares = (rows * tau[:, :1] + 0.5) / (rows + 0.5 * self.classes)
        s = np.repeat(shares * (1 - shares) / self.ess, tau.shape[1], axis=1)
        if lambda0 is None:
            lambda0, widths = _widths_for(X, marginal, tau)
        else:
            widths = np.full(tau.shape[1], lambda0)
        return expansion, Problem(X, tau, s, widths * np.sqrt(s), marginal, loss), lambda0


def _widths_for(X: Floats, marginal: Floats, tau: Floats) -> tuple[float, Floats]:
    """λ0, and each column of τ's half-width in standard errors: the less they tell, the wider.

    Pearson's χ² = n Σ τ_cj² / π_c tests all class means at once. For each degree of freedom it is
    1 ± √(2 / freedom) by chance, and what lies above that is signal. If true means are spread as a
    Laplace distribution, their best soft threshold goes with 1 / √signal. It is capped where noise
    alone would hardly pass it in any component (Donoho and Johnstone's universal threshold).

    A standard error flatters a feature whose variance lies in few rows, such as a rare level. So λ0
    is multiplied by a normal feature's mean absolute value over the feature's own.
    """
    sizes, seen = marginal @ np.abs(X), tau[tau[:, 0] > 0]
    freedom = max(int(np.count_nonzero(sizes)) * (len(seen) - 1), 1)
    chi2 = np.sum(seen[:, 1:] ** 2 / seen[:, :1]) / (marginal @ marginal)
    signal = chi2 / freedom - 1 - math.sqrt(2 / freedom)
    universal = math.sqrt(2 * math.log(freedom + 1))
    lambda0 = min(_USUAL_LAMBDA0 / math.sqrt(signal), universal) if signal > 0 else universal
    spikiness = math.sqrt(2 / math.pi) / np.where(sizes > 0, sizes, 1)
    return lambda0, np.append(_USUAL_LAMBDA0, lambda0 * spikiness)


@dataclass(frozen=True, eq=False)
class RobustRule(MinimaxRule):
    """Its problem is posed again when it is asked for, since the features may be large."""

    pool: Pool
    given_lambda0: float | None
    lambda0: float
    loss: str

    @property
    def problem(self) -> Problem:
        return self.pool.posed(self.given_lambda0, self.loss)[1]

    @property
    def mean_row(self) -> Floats:
        return np.zeros(self.expansion.width)

    @property
    def _learned_rows(self) -> Floats:
        return self.pool.X[-ROWS_COMPARED:]

    def _chances(self, scores: Floats) -> Floats:
        if self.loss == "log":
            return softmax(scores)
        scores = scores - scores.max(axis=1, keepdims=True)  # so that the 1 in φ_x is not lost
        return np.maximum(scores - core.phi(scores)[:, None], 0)


@dataclass(frozen=True)
class _LoanKey(RuleKey):
    """Of what that rule borrows."""


class RobustLearner(MinimaxLearner):
    def _next(self, history: History, batch: Batch, scores: Floats | None) -> Buffers:
        return self.records

    def _late(self, history: History, late: Sequence[Batch]) -> Buffers:
        return self.records

    def _rule(self, position: int, using: str) -> RobustRule:
        return self._solved(position, self._pool(position, self._loan(position, using)))

    def _forecast(self, position: int, steps: int) -> RobustRule:
        loan = self._loan(position, "forward")
        pool = self._pool(position, loan)._replace(ahead=steps * loan.drift)
        return self._solved(position, pool)

    def _refitting(self, position: int) -> Callable[[Array], MinimaxRule]:
        pool = self._pool(position, self._loan(position, "forward"))

        def rule_from(kept: Array) -> RobustRule:
            weights = pool.weights.copy()
            weights[-len(kept) :] *= kept  # the task's own rows come last
            return self._solved(position, pool._replace(weights=weights))

        return rule_from

    def borrowed(self, position: int, using: str) -> Floats:
        loan, rows = self._loan(position, using), np.zeros(len(self.history))
        sizes = self.history.sizes(loan.first, loan.last)
        weights = self._pool(position, loan).weights
        rows[loan.first : loan.last + 1] = np.add.reduceat(weights, sizes.cumsum() - sizes)
        return rows

    def ess_and_drift(self, position: int) -> tuple[float, float]:
        loan = self._loan(position, "all")
        return self._pool(position, loan).ess, loan.drift

    def choices(self) -> dict[str, Any]:
        latest: Any = self.rule(len(self.history) - 1)
        return super().choices() | {"lambda0": latest.lambda0}

    def bytes_needed(self, classes: int, width: int, largest: int, rows: int, tasks: int) -> int:
        pooled, pooled_tasks = pooling.most_in_reach(largest, rows, tasks)
        # Copies of the pooled features; the solver's arrays by class; and each task's means.
        working = pooled * (5 * width + 9 * classes) + (6 * pooled_tasks + 8) * classes * width
        return 8 * (working + 2 * rows * width)

    def record_shapes(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        return {}

    def records_are_sound(self) -> bool:
        return True

    def _loan(self, position: int, using: str) -> pooling.Loan:
        earliest = position if using == "single" else 0
        latest = self._last_seen_by(position) if using == "all" else position
        key = _LoanKey(position, "forward" if using == "all" and latest == position else using)
        arguments = self.history, position, earliest, latest, self.settings.window
        return self.findings.get(key, pooling.borrow, *arguments)

    def _pool(self, position: int, loan: pooling.Loan) -> Pool:
        """Later tasks' rows of a class that does not exist yet have no weight."""
        history, present = self.history, self.history.present(position)
        span = history.span(loan.first, loan.last)
        y = np.searchsorted(present, history.rows["y"][span])
        exists = present.take(y, mode="clip") == history.rows["y"][span]
        weights = pooling.row_weights(history, loan.first, loan.rows) * exists
        return Pool(history.rows["X"][span], y, weights, len(present), history.categorical, 0.0)

    def _solved(self, position: int, pool: Pool) -> RobustRule:
        settings, classes = self.settings, self.history.classes
        expansion, problem, lambda0 = pool.posed(settings.lambda0, settings.loss)
        mu, objective = problem.solve(settings.solver, settings.max_iter)
        mu[:, 0] += _TIE_BREAK * problem.tau[:, 0]
        columns = classes.columns[self.history.present(position)]
        common = mu, max(objective, 0.0), pool.ess, columns, len(classes.labels), expansion
        return RobustRule(*common, pool, settings.lambda0, lambda0, settings.loss)
