"""Candidates on the linear map."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .. import _core
from .._util.arrays import Floats
from .minimax import Problems
from .settings import Candidate, Settings
from .tracking import NEGLIGIBLE, Tracked


class Linear(NamedTuple):
    """Scores in the units of X. The last axis of `coef` is the features."""

    coef: Floats
    intercept: Floats

    @classmethod
    def fit(
        cls, X: Floats, tracked: Tracked, candidates: Sequence[Candidate], settings: Settings
    ) -> Self:
        """With a first axis for the candidates, and a second for the classes."""
        near = tracked.near
        weights = np.array([tracked.weights_by(candidate.memory) for candidate in candidates])
        weights[weights < NEGLIGIBLE] = 0
        if len(near.y) > settings.most_rows:
            chosen, weights = _sampled(weights, settings)
            near = near.take(chosen)
        centre, factor = _core.column_scales(X, near.rows)
        columns = _core.scaled_columns(X, near.rows, centre, factor)
        problems = Problems(columns, False, near.y, len(tracked.shares))

        mu, start = np.empty((len(candidates), problems.classes, len(columns))), None
        for m, candidate in enumerate(candidates):
            mu[m] = start = problems.solve(weights[m], candidate.ridge, start)
            mu[m, :, 0] += problems.intercepts(weights[m])
        coef, varying = np.zeros((*mu.shape[:2], len(factor))), factor.nonzero()[0]
        coef[..., varying] = mu[..., 1:] * factor[varying]
        return cls(coef, mu[..., 0] - coef @ centre)

    def evidence(self, X: Floats) -> Floats:
        """Rows × candidates × classes."""
        flat = self.coef.reshape(-1, X.shape[1]), self.intercept.ravel()
        return _core.linear_scores(X, *flat).reshape(len(X), *self.intercept.shape)

    def blended(self, shares: Floats) -> Self:
        coef = shares @ self.coef.reshape(len(shares), -1)
        return type(self)(coef.reshape(self.coef.shape[1:]), shares @ self.intercept)


def _sampled(weights: Floats, settings: Settings) -> tuple[np.ndarray, Floats]:
    """At most `most_rows` rows, each kept in proportion to its weight, and their new weights."""
    heaviest = weights.max(axis=0)
    ordered = np.sort(heaviest)[::-1]
    # Rows above the level are all kept, and the others share the room that is left.
    levels = ordered[::-1].cumsum()[::-1][: settings.most_rows] / np.arange(
        settings.most_rows, 0, -1
    )
    level = max(levels.min(), NEGLIGIBLE)
    chances = np.minimum(heaviest / level, 1)
    offset = np.random.default_rng(settings.random_state).random()
    chosen = np.diff(np.floor(chances.cumsum() + offset), prepend=0).nonzero()[0]
    chosen = chosen[: settings.most_rows] if len(chosen) else heaviest.argmax(keepdims=True)
    return chosen, weights[:, chosen] / chances[chosen] / max(level, 1)
