"""The robust variant: an uncertainty set on pooled rows, which is never empty."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats, Indices
from .._builds import core
from .._data.history import History
from .._model.rule import ROWS_COMPARED, Chances
from .._model.state import Method, State
from .._model.words import WordCounts
from . import pooling
from .features import FeatureMap, WithWords
from .rule import INSTABILITY, MinimaxRule, Problem, Settings, cross_fit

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
        hashed: The columns that hold words.
    """

    X: Floats
    y: Indices
    weights: Floats
    classes: int
    categorical: Array
    ahead: float
    hashed: tuple[int, ...] = ()

    @property
    def ess(self) -> float:
        return float(1 / (1 / self.weights.sum() + self.ahead))

    def posed(self, lambda0: float | None, loss: str) -> tuple[FeatureMap, Problem, float]:
        """The features, the problem on them, and its λ0."""
        kept = slice(None) if self.weights.all() else self.weights > 0
        rows = self.weights.sum()
        marginal = self.weights[kept] / rows
        pool = self._replace(X=self.X[kept], y=self.y[kept], weights=self.weights[kept])
        feature_map, X = pool._standardising(marginal)
        tau = core.moments(X, pool.y, marginal, self.classes)[0]

        # On features of variance 1, a class of share π gives Φ the variance π (1 − π) if they say
        # nothing about it. Half a row for each class keeps an absent one from being a certainty.
        shares = (rows * tau[:, :1] + 0.5) / (rows + 0.5 * self.classes)
        s = np.repeat(shares * (1 - shares) / self.ess, tau.shape[1], axis=1)
        if lambda0 is None:
            lambda0, widths = _widths_for(X, marginal, tau)
        else:
            widths = np.full(tau.shape[1], lambda0)
        return feature_map, Problem(X, tau, s, widths * np.sqrt(s), marginal, loss), lambda0

    def _standardising(self, marginal: Floats) -> tuple[FeatureMap, Floats]:
        """A row's words are scored without it, or they would give its label away."""
        if not self.hashed:
            return FeatureMap.standardising(self.X, self.categorical, marginal)
        counts = [WordCounts.of(j, self, self.classes) for j in self.hashed]
        X = np.hstack([self.X, *(one.leave_one_out(self) for one in counts)])
        source = np.append(np.arange(self.X.shape[1]), np.repeat(self.hashed, self.classes))
        table, X = FeatureMap.standardising(X, self.categorical[source], marginal)
        return WithWords(*table.parts, [one.effects() for one in counts], source), X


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
        return np.zeros(self.feature_map.width)

    @property
    def _learned_rows(self) -> Floats:
        return self.pool.X[-ROWS_COMPARED:]

    @property
    def chances(self) -> Chances:
        return Chances(self.loss)


@dataclass(frozen=True, eq=False)
class Robust(Method):
    """It keeps nothing of its own: every classifier follows from the rows that are held."""

    settings: Settings
    instability = INSTABILITY
    calibrated = False

    def learn(self, state: State, history: History, since: Any, scores: Floats | None) -> Self:
        return self

    def before(self, state: State, position: int) -> Self:
        return self

    def rule(self, state: State, position: int, using: str, steps: int) -> RobustRule:
        loan = self._loan(state, position, using)
        pool = _pool(state.history, position, loan)._replace(ahead=steps * loan.drift)
        return self._solve(state.history, position, pool)

    def held_out(self, state: State, position: int) -> tuple[Indices, Floats]:
        return state.remembered_for_good(self._cross_fit, position)

    def borrowed(self, state: State, position: int, using: str) -> Floats:
        history, loan = state.history, self._loan(state, position, using)
        rows, sizes = np.zeros(len(history)), history.sizes(loan.first, loan.last)
        weights = _pool(history, position, loan).weights
        rows[loan.first : loan.last + 1] = np.add.reduceat(weights, sizes.cumsum() - sizes)
        return rows

    def ess_and_drift(self, state: State, position: int) -> tuple[float, float]:
        loan = self._loan(state, position, "all")
        return _pool(state.history, position, loan).ess, loan.drift

    def choices(self, state: State) -> dict[str, Any]:
        latest: Any = state.rule(state.last)
        return vars(self.settings) | {"lambda0": latest.lambda0}

    def bytes_needed(self, history: History, largest: int, rows: int, tasks: int) -> int:
        classes, width = len(history.classes.labels), len(history.categorical)
        pooled, pooled_tasks = pooling.most_in_reach(largest, rows, tasks)
        # Copies of the pooled features; the solver's arrays by class; and each task's means.
        working = pooled * (5 * width + 9 * classes) + (6 * pooled_tasks + 8) * classes * width
        return 8 * (working + 2 * rows * width)

    def _loan(self, state: State, position: int, using: str) -> pooling.Loan:
        earliest = position if using == "single" else 0
        latest = self.settings.last_seen_by(position, state.last) if using == "all" else position
        return state.remembered(pooling.borrow, position, earliest, latest, self.settings.window)

    def _solve(self, history: History, position: int, pool: Pool) -> RobustRule:
        settings, classes = self.settings, history.classes
        feature_map, problem, lambda0 = pool.posed(settings.lambda0, settings.loss)
        mu, objective = problem.solve(settings)
        mu[:, 0] += _TIE_BREAK * problem.tau[:, 0]
        columns = classes.columns[history.present(position)]
        common = mu, max(objective, 0.0), pool.ess, columns, len(classes.labels), feature_map
        return RobustRule(*common, pool, settings.lambda0, lambda0, settings.loss)

    def _cross_fit(self, state: State, position: int) -> tuple[Indices, Floats]:
        pool = _pool(state.history, position, self._loan(state, position, "forward"))

        def rule_from(kept: Array) -> RobustRule:
            weights = pool.weights.copy()
            weights[-len(kept) :] *= kept  # the task's own rows come last
            return self._solve(state.history, position, pool._replace(weights=weights))

        return cross_fit(state.history, position, rule_from)


def _pool(history: History, position: int, loan: pooling.Loan) -> Pool:
    """Later tasks' rows of a class that does not exist yet have no weight."""
    present, span = history.present(position), history.span(loan.first, loan.last)
    y = np.searchsorted(present, history.rows["y"][span])
    exists = present.take(y, mode="clip") == history.rows["y"][span]
    weights = pooling.row_weights(history, loan.first, loan.rows) * exists
    X = history.rows["X"][span]
    return Pool(X, y, weights, len(present), history.categorical, 0.0, history.hashed)
