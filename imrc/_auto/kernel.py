"""Candidates on the Laplacian kernel exp(−2 ‖r − r'‖₁ / mean distance) of the features' ranks.

The kernel has no constant term: one doubles the solver's iterations and lowers no error.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .. import _core
from .._util.arrays import Array, Floats, Indices, spread
from .._util.threads import each
from .minimax import Problems
from .settings import Candidate, Settings
from .tracking import NEGLIGIBLE, Tracked

MOST_ROWS = 20_000  # 1.6 GB of Gram matrix
_SUPPORT = (800, 3200)  # between these, four times the task's own rows
_KNOTS = 126
_SHARPNESS = 2.0
_JITTER = 1e-4  # keeps the Gram matrix of repeated rows positive in single precision
_CELLS_AT_ONCE = 2**20


class Ranks(NamedTuple):
    """Each varying feature's place among its quantiles. No change of units moves it."""

    varying: Indices
    knots: Floats

    @classmethod
    def of(cls, X: Floats) -> Self:
        ordered = X.T.copy()
        ordered.sort(axis=1)
        varying = (ordered[:, 0] < ordered[:, -1]).nonzero()[0]
        lower = (2 * np.arange(_KNOTS // 2) + 1) * len(X) // (2 * _KNOTS)
        knots = ordered[:, np.concatenate([lower, len(X) - 1 - lower[::-1], [0]])][varying]
        knots[:, -1] = np.inf
        return cls(varying, knots)

    def __call__(self, X: Floats) -> Array:
        return _core.ranks(X.T[self.varying], self.knots)

    def mean_distance(self) -> float:
        totals = _core.ranks(self.knots[:, :_KNOTS], self.knots).sum(axis=0, dtype=np.int64)
        return max(2 * int(totals @ np.arange(1 - _KNOTS, _KNOTS, 2)) / _KNOTS**2, 1.0)


class Kernel(NamedTuple):
    """Scores from the similarity to support rows. The last axis of `mu` is those rows."""

    ranks: Ranks
    support: Array
    rate: float
    mu: Array
    intercept: Floats

    @classmethod
    def fit(
        cls, X: Floats, tracked: Tracked, candidates: Sequence[Candidate], settings: Settings
    ) -> Self:
        """With a first axis for the candidates, and a second for the classes."""
        chosen = _nearest(tracked.near.times, settings)
        near = tracked.near.take(chosen)
        rows = X[near.rows]
        ranks = Ranks.of(rows)
        support, rate = ranks(rows), _SHARPNESS / ranks.mean_distance()
        gram = _core.laplacian_gram(support, rate)
        gram.flat[:: len(gram) + 1] += _JITTER
        problems = Problems(gram, True, near.y, len(tracked.shares))

        def solved(candidate: Candidate) -> tuple[Floats, Floats]:
            weights = tracked.weights_by(candidate.memory)[chosen]
            weights[weights < NEGLIGIBLE] = 0
            return problems.solve(weights, candidate.ridge), problems.intercepts(weights)

        mu, intercept = zip(*each(solved, candidates), strict=True)
        return cls(ranks, support, rate, np.array(mu, np.float32), np.array(intercept))

    def evidence(self, X: Floats) -> Floats:
        """Rows × the leading axes of `mu`."""
        mu, scores = self.mu.reshape(-1, self.mu.shape[-1]), np.empty((len(X), self.intercept.size))
        size = _CELLS_AT_ONCE // max(X.shape[1], len(mu), 256) + 1

        def fill(first: int) -> None:
            queries = self.ranks(X[first : first + size])
            scores[first : first + size] = _core.kernel_scores(queries, self.support, self.rate, mu)

        each(fill, range(0, len(X), size))
        return scores.reshape(len(X), *self.intercept.shape) + self.intercept

    def blended(self, shares: Floats) -> Self:
        mu = (shares @ self.mu.reshape(len(shares), -1)).astype(np.float32)
        return self._replace(mu=mu.reshape(self.mu.shape[1:]), intercept=shares @ self.intercept)


def _nearest(times: Floats, settings: Settings) -> Indices:
    """The rows nearest in time, with an even sample of the tasks for which room runs out."""
    most = settings.max_support
    if most == "auto":
        most = min(max(4 * np.count_nonzero(times == 0), _SUPPORT[0]), _SUPPORT[1])
    most = min(most, MOST_ROWS)
    if len(times) <= most:
        return np.arange(len(times))
    distances = np.abs(times)
    edge = np.partition(distances, most - 1)[most - 1]
    inside, on_edge = (distances < edge).nonzero()[0], (distances == edge).nonzero()[0]
    return np.sort(np.append(inside, on_edge[spread(len(on_edge), most - len(inside))]))
