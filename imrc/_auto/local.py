"""What the centres miss near one task, learned exactly from the rows nearest to it in time.

The centres' features carry the covariance ΦΦᵀ. The rest, E = K − ΦΦᵀ, is mostly short-lived and
short-ranged, so it matters to a task that has rows and little to a forecast. For the near rows:

    r = Y − Φu            their residuals, rows × classes
    a = (E + noise)⁻¹ r   the rule then gains E(x, near rows)·a
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._arrays import Floats, Indices, Singles, spread
from .._data.history import History
from .factor import InverseFactor, add_to_diagonal
from .posterior import Posterior, precision_roots
from .sample import Sample
from .scales import Points

# The near rows are this many times the task's own, within limits: they cost their cube.
_TASKS_NEAR, _FEWEST_NEAR, MOST_NEAR = 8, 128, 1500
# A bound leaves out the rows of a dozen tasks, so it takes fewer. That can only make it cautious.
MOST_NEAR_LEFT_OUT = 500
_LARGEST_TASK = 4 * MOST_NEAR  # rows; of a larger one, too few would be near
_LEAST_UNEXPLAINED = 1e-3  # 1 − leverage, which is above 0 but for rounding
_LEAST_ROOT = 1e-4  # keeps the noise of a row of next to no weight finite


@dataclass(frozen=True, eq=False)
class Local:
    """The rows near one task.

    Attributes:
        own: Which of them are the task's.
        corrects: False if the centres miss nothing, or the task is too large for these to matter.
    """

    posterior: Posterior
    near: Sample
    own: Indices
    corrects: bool

    @classmethod
    def of(
        cls, posterior: Posterior, history: History, first: int, position: int, most: int
    ) -> Self:
        """At most `most`, about the task at `position`. The posterior's tasks start at `first`."""
        learned, offset = posterior.learned, history.span(first, first).start
        span = history.span(position, position)
        start, stop = learned.searchsorted([span.start - offset, span.stop - offset]).tolist()
        size = min(max(_TASKS_NEAR * (stop - start), _FEWEST_NEAR), most, len(learned))
        if posterior.centres.complete or stop - start >= size:
            near = start + spread(stop - start, size)
        else:
            near = np.arange(size) + np.clip((start + stop - size) // 2, 0, len(learned) - size)
        own = np.flatnonzero((start <= near) & (near < stop))
        corrects = not posterior.centres.complete and span.stop - span.start <= _LARGEST_TASK
        rows = Sample.at(history, posterior.codes, learned[near] + offset)
        return cls(posterior, rows, own, corrects)

    def expansion(self) -> tuple[Points, Singles]:
        """Points z and classes × points weights α, such that the scores are Σ α·cov(x, z)."""
        centres, mean = self.posterior.centres, self.posterior.evidence.mean
        if not self.corrects:
            return centres.points, centres.factor.unwhiten(mean)
        a = self._factor.solve(self._residuals.T)
        on_centres = centres.factor.unwhiten(mean - a @ self._features)
        return centres.points + self._points, np.concatenate([on_centres, a], axis=1)

    def left_out(self) -> tuple[Indices, Floats]:
        """Positions in the history of the task's rows, and their scores when each is left out."""
        centres, evidence = self.posterior.centres, self.posterior.evidence
        own, targets, roots = self.own, self._targets[self.own], self._roots[self.own]

        # Without row i, u loses P φᵀ r / (1 − φ P φᵀ), in units of the noise. Here φ is the row's
        # features as it was learned, and so without the centres that joined after it.
        as_learned = self._features[own] * (centres.joined <= self.near.times[own, None]) * roots
        shifts = evidence.times_covariance(as_learned)
        unexplained = 1 - np.einsum("ij,ij->i", shifts, as_learned)[:, None]
        pulls = (targets * roots - as_learned @ evidence.mean.T) / np.maximum(
            unexplained, _LEAST_UNEXPLAINED
        )

        # Left out of the near rows too, row i keeps the residual Σ_j A_ij r_j / A_ii, where
        # A = (E + noise)⁻¹. With no E, that is its own r.
        if not self.corrects:
            residuals, features = self._residuals[own], self._features[own]
        else:
            units = np.zeros((len(own), len(self.near)), np.float32)
            units[np.arange(len(own)), own] = 1
            A = self._factor.solve(units)
            A /= np.maximum(A[np.arange(len(own)), own], 1e-30)[:, None]
            residuals, features = A @ self._residuals, A @ self._features
        residuals = residuals + np.einsum("ij,ij->i", features, shifts)[:, None] * pulls
        return self.near.rows[own], (targets - residuals).astype(np.float64)

    @cached_property
    def _points(self) -> Points:
        return self.posterior.covariance.points(self.near)

    @cached_property
    def _features(self) -> Singles:
        return self.posterior.centres.features(self._points)

    @cached_property
    def _targets(self) -> Singles:
        return self.near.targets(self.posterior.calibration.shares)

    @cached_property
    def _roots(self) -> Singles:
        return precision_roots(self.posterior.centres, self.near, self.posterior.unit_weight)

    @cached_property
    def _residuals(self) -> Singles:
        return self._targets - self._features @ self.posterior.evidence.mean.T

    @cached_property
    def _factor(self) -> InverseFactor:
        E = self.posterior.covariance.between(self._points, self._points, lower=True)
        E -= self._features @ self._features.T
        noise = np.maximum(self._roots[:, 0], _LEAST_ROOT) ** -2
        return InverseFactor.of(add_to_diagonal(E, noise), float(noise.min()))
