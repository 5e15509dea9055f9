"""What the rows say about the weights u of the centres' features.

With rows of features Φ and targets Y, both divided by the deviation of their noise:

    P = (I + ΦᵀΦ)⁻¹      the covariance of u, centres × centres
    u = P Φᵀ Y           its mean, centres × classes

Factoring I + ΦᵀΦ costs centres³, which is too much for a task of ten rows. So the latest rows wait
in `pending`, and enter as Kalman updates of rank one each: P = P₀ − VᵀV.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._arrays import Singles
from .factor import InverseFactor, add_to_diagonal

_MOST_PENDING = 200  # rows; about where carrying them costs as much as a new factor


@dataclass(frozen=True, eq=False)
class Evidence:
    """Later rows may have more features than earlier ones, which count as zero there.

    Attributes:
        gram: ΦᵀΦ of the rows before the pending ones.
        factor: That of I + gram, which gives P₀.
        pending, updates: The later rows of Φ, and V.
        moments: YᵀΦ of all rows, classes × centres.
    """

    gram: Singles
    factor: InverseFactor
    pending: Singles
    updates: Singles
    moments: Singles

    @classmethod
    def of(cls, gram: Singles, moments: Singles) -> Self:
        factor = InverseFactor.of(add_to_diagonal(gram.copy(), 1), least=1)
        return cls(gram, factor, gram[:0], gram[:0], moments)

    @cached_property
    def mean(self) -> Singles:
        """uᵀ, classes × centres."""
        return self.times_covariance(self.moments)

    def times_covariance(self, rows: Singles) -> Singles:
        """rows · P."""
        factored, updated = len(self.factor), self.updates.shape[1]
        out = rows.copy()  # a feature that no factored row had still has its prior variance of 1
        out[:, :factored] = self.factor.solve(rows[:, :factored])
        if len(self.updates):
            out[:, :updated] -= (rows[:, :updated] @ self.updates.T) @ self.updates
        return out

    def has_room_for(self, rows: int) -> bool:
        return len(self.pending) + rows <= _MOST_PENDING

    def with_rows(self, features: Singles, targets: Singles) -> Self:
        """With a few rows, as pending ones."""
        pending, moments = _stacked(self.pending, features), targets.T @ features
        moments[:, : self.moments.shape[1]] += self.moments
        # The gain is P Φᵀ S⁻¹ with S = I + Φ P Φᵀ, and P loses (Φ P)ᵀ S⁻¹ (Φ P).
        spread = self.times_covariance(features)
        innovation = InverseFactor.of(add_to_diagonal(spread @ features.T, 1), least=1)
        updates = _stacked(self.updates, innovation.whiten(spread.T).T)
        return type(self)(self.gram, self.factor, pending, updates, moments)

    def with_sums(self, gram: Singles, moments: Singles) -> Self:
        """With rows that are given as ΦᵀΦ and YᵀΦ. It takes both arrays over."""
        factored, waiting = len(self.gram), self.pending.shape[1]
        gram[:factored, :factored] += self.gram
        if len(self.pending):
            gram[:waiting, :waiting] += self.pending.T @ self.pending
        moments[:, : self.moments.shape[1]] += self.moments
        return self.of(gram, moments)


def _stacked(above: Singles, below: Singles) -> Singles:
    """The rows of both, those above padded with zeros."""
    rows = np.zeros((len(above) + len(below), below.shape[1]), np.float32)
    rows[: len(above), : above.shape[1]], rows[len(above) :] = above, below
    return rows
