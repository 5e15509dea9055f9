"""One task's minimax problem, and its solution μ as a rule on rows."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices, folds, groups, has_gaps, softmax
from .._builds import core
from .._data.history import History
from .._errors import EmptyUncertaintySetWarning, warn
from .._model.rule import Rule
from .._model.words import WordScores
from . import programs
from .features import AsGiven, FeatureMap, WithWords, filled

# As `Method.instability`: a minimax rule rests on few rows or few features. It is the larger of the
# two that `python -m bench.coverage --parts instability` sets for the variants.
INSTABILITY = 0.07
NEVER = -1e30  # the score of a class that does not exist yet
_CELLS_AT_ONCE = 2**18  # rows are expanded in blocks, since their features may be many more


@dataclass(frozen=True)
class Settings:
    """`IMRC`'s checked parameters. Each variant says what a None means to it."""

    variant: str
    loss: str
    lambda0: float | None
    window: int | None
    backward_steps: int | None
    max_iter: int
    solver: str
    features: str

    def last_seen_by(self, position: int, last: int) -> int:
        """The last task that `backward_steps` lets a task learn from."""
        return last if self.backward_steps is None else min(position + self.backward_steps, last)


class Problem(NamedTuple):
    """U = {p on the rows X : |E_p Φ − τ| ≤ λ}, over the classes that exist.

    Attributes:
        X: Rows × features.
        tau, s, lambda_: Classes × (1 + features).
        marginal: The probability that every member of U gives each row. The published variant
            leaves it free, as None.
        loss: "0-1", or with a marginal "log".
    """

    X: Floats
    tau: Floats
    s: Floats
    lambda_: Floats
    marginal: Floats | None = None
    loss: str = "0-1"

    def solve(self, settings: Settings, start: Floats | None = None) -> tuple[Floats, float]:
        """μ and f(μ). Only the published solver takes a start, since only it may not converge."""
        if settings.solver == "exact":
            if (solution := self.exact()) is not None:
                return solution
            warn(
                EmptyUncertaintySetWarning(
                    "the uncertainty set of a task is empty, so it has no exact solution; using "
                    "the subgradient rule, whose minimax_risk is NaN. A larger lambda0 widens it"
                )
            )
        if self.marginal is None:
            start = np.zeros_like(self.tau) if start is None else start
            return core.subgradient(self.X, self.tau, self.lambda_, start, settings.max_iter)
        log_loss = self.loss == "log"
        return core.coordinate_descent(
            self.X, self.marginal, self.tau, self.lambda_, log_loss, settings.max_iter
        )

    def exact(self) -> tuple[Floats, float] | None:
        """The minimiser of f and the minimax risk, by SciPy; None where U is empty."""
        if self.marginal is not None and self.loss == "log":
            return programs.solve_log_loss(self.X, self.tau, self.lambda_, self.marginal)
        return programs.solve_exact(self.X, self.tau, self.lambda_, self.marginal)


@dataclass(frozen=True, eq=False)
class MinimaxRule(Rule):
    """The classes of μ stand at `columns` among all `labels`.

    It takes rows as the history holds them, which `feature_map` turns into the problem's features.
    """

    mu: Floats
    objective: float
    ess: float
    columns: Indices
    labels: int
    feature_map: FeatureMap

    @property
    @abstractmethod
    def problem(self) -> Problem: ...

    @property
    @abstractmethod
    def mean_row(self) -> Floats:
        """The mean of the problem's rows, which fills a gap and from which reasons count."""

    def widened(self, array: Floats, constant: float = 0.0) -> Floats:
        """An array of the problem's shape, with a row for every label."""
        wide = np.zeros((self.labels, array.shape[1]))
        wide[:, 0] = constant
        wide[self.columns] = array
        return wide

    @property
    def linear(self) -> tuple[Floats, Floats] | None:
        return self.feature_map.in_table_units(*self._weights)

    @property
    def words(self) -> list[WordScores]:
        features = self.feature_map
        return features.word_scores(self._weights[0]) if isinstance(features, WithWords) else []

    def _scores(self, X: Floats) -> Floats:
        if isinstance(self.feature_map, AsGiven):
            scores = self.feature_scores(X)
            if not has_gaps(scores):  # a gap shows there, and the scores are fewer than the cells
                return scores
        return np.concatenate([self.feature_scores(block) for block in self._features(X)])

    def _probabilities(self, scores: Floats) -> Floats:
        return self.randomised(scores)

    def _reasons(self, X: Floats) -> tuple[Floats, Floats]:
        """The scores of the task's mean row, and what each column adds to them in each row."""
        coef, columns = self._weights[0], self.feature_map.source
        deviations = np.concatenate(list(self._features(X))) - self.mean_row
        values = np.zeros((*X.shape, self.labels))
        for some in groups(columns):
            values[:, columns[some[0]]] = deviations[:, some] @ coef[:, some].T
        return self.feature_scores(self.mean_row[None]).repeat(len(X), axis=0), values

    def feature_scores(self, features: Floats) -> Floats:
        return core.linear_scores(features, *self._weights)

    def randomised(self, scores: Floats) -> Floats:
        """The minimax rule itself: a probability for each row and label."""
        return self.chances.of(scores, self.columns)

    def _features(self, X: Floats) -> Iterator[Floats]:
        """The rows' features, block by block. A gap takes the task's mean."""
        feature_map, step = self.feature_map, _CELLS_AT_ONCE // self.mu.shape[1] + 1
        for start in range(0, len(X) or 1, step):
            features = feature_map.scaled(feature_map.centred(X[start : start + step]))
            yield filled(features, self.mean_row)

    @cached_property
    def _weights(self) -> tuple[Floats, Floats]:
        """μ as coefficients (labels × features) and intercepts."""
        mu = self.widened(self.mu, NEVER)
        return mu[:, 1:].copy(), mu[:, 0].copy()


def cross_fit(
    history: History, position: int, rule_from: Callable[[Array], MinimaxRule]
) -> tuple[Indices, Floats]:
    """As `Method.held_out`. `rule_from` learns from those of the task's rows that are marked."""
    X, labels = history.batch(position).X, len(history.classes.labels)
    if len(X) < 5:  # one for each fold
        return np.empty(0, np.intp), np.empty((0, labels))
    parts = folds(len(X))
    scores = [rule_from(~np.isin(np.arange(len(X)), fold)).scores(X[fold]) for fold in parts]
    return np.concatenate(parts), softmax(np.concatenate(scores))


def contributions(own: Floats, ess: Floats) -> Floats:
    """What each task adds to the ESS of the first, where each has borrowed from the next.

    Task j keeps the share (ess_j − own_j) / ess_{j+1} of the next one's rows, so what reaches the
    first is a task's own rows times the product of the shares on the way.
    """
    kept = (ess - own)[:-1] / ess[1:]
    return own * np.append(1, kept.cumprod())
