"""The Gaussian process, as a linear model of features that can grow.

Inducing points z stand for all rows (Nyström's method). With M the inverse Cholesky factor of
cov(z, z), a row's features are φ = cov(row, z)·Mᵀ. The scores are φ·u, and the prior on the weights
u is the standard normal. That is the exact Gaussian process while every row is an inducing point.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Floats, Singles
from .._system import each
from .factor import BLOCK, InverseFactor, factorise, stack
from .kernel import LINEAR, Kernel
from .sample import INDUCING, Sample, indicators
from .scales import Points, Scales

_ALL_ROWS, _ALL_SPARSE_ROWS = 600, 2500  # are all inducing; sparse rows are nearly orthogonal
# Past that, a rebuild takes this many for each √row, within limits: a row costs their square.
_PER_ROOT_ROW, _FEWEST, _MOST = 3.5, 300, 800
_MOST_LEVELS, _MOST_SPARSE_COLUMNS = 700, 1500  # besides; they too cost their square
ROOM = 200  # for those that later tasks add; it trades rebuilds against the cost of a row
_LARGEST_SUPPORT = 6000  # whatever `max_support` says; a solve then holds about 400 MB
_RECENCY = 0.7  # of the rows drawn, since the latest tasks are the ones most asked about
_LEAST_SIGNAL = 0.3  # over the noise; a level whose rows have less would be shrunk away
# A point's own variance is raised by these shares of the noise and of itself. That bounds M, as
# single precision needs, and costs nothing that the noise would not hide.
_JITTER_OF_NOISE, _JITTER_OF_OWN = 2e-3, 1e-4
_REDUNDANT = 2.5  # jitters; a copy of a point has a variance of two, given that point
ROWS_AT_ONCE = 512  # whose features stay in the cache; fixed, so that threads change no sum
_CHUNKS_AT_ONCE = 8  # whose sums stand in memory together


def count_inducing(rows: int, sparse: bool, max_support: Any) -> tuple[int, int, int]:
    """How many rows and levels a rebuild takes as inducing points, and the most in the end."""
    if max_support != "auto":
        most = min(max_support, _LARGEST_SUPPORT)
        taken = max(2 * most // 3, 1)  # a third is left as room
        return (rows, 0, most) if rows <= most else (taken, taken // 2, most)
    if rows <= (exact := _ALL_SPARSE_ROWS if sparse else _ALL_ROWS):
        return rows, 0, exact + ROOM
    count = int(np.clip(_PER_ROOT_ROW * np.sqrt(rows), _FEWEST, _MOST))
    return count, _MOST_SPARSE_COLUMNS if sparse else _MOST_LEVELS, count + ROOM


class Design(NamedTuple):
    """Some rows of the regression."""

    features: Singles  # Φ
    targets: Singles  # Y
    scale: Singles  # a column of 1 / their noise's deviation

    def multiply(self) -> tuple[Singles, Singles]:
        """ΦᵀΦ and YᵀΦ, with each row divided by its noise's deviation."""
        scaled = self.features * self.scale
        return scaled.T @ scaled, (self.targets * self.scale).T @ scaled


@dataclass(frozen=True, eq=False)
class Basis:
    """The inducing points, and how they turn rows into the features and targets of a solve."""

    kernel: Kernel
    shares: Floats  # of the classes
    unit_weight: float  # the user's weight that counts as one row
    points: Points
    factor: InverseFactor
    # When each joined, or −∞ at the rebuild. Earlier rows were learned without its feature, as a
    # filter learns a task without the later ones.
    joined: list[float]
    most: int  # that there is room for
    is_exact: bool  # whether every row so far is one of them, or follows from them

    @classmethod
    def choose(cls, kernel: Kernel, sample: Sample) -> Self:
        """The levels that need their own, and rows drawn toward recent ones and rare classes."""
        max_support = sample.settings.max_support
        count, most_levels, most = count_inducing(len(sample), kernel.is_sparse, max_support)
        levels = none = sample.points[:0]
        if most_levels and (linear := kernel.variances[LINEAR].sum()):
            least = _LEAST_SIGNAL * kernel.noise / linear
            levels = kernel.scales.find_levels(sample.points, kernel.gains, least, most_levels)
        if max_support == "auto":
            most += len(levels)
        else:
            count -= len(levels)
        shares, unit, is_exact = sample.shares(), sample.unit_weight, count == len(sample)
        empty = cls(kernel, shares, unit, none, InverseFactor(), [], most, is_exact)
        rows = sample.points[sample.draw(count, sample.odds(shares, _RECENCY), INDUCING)]
        return empty.extend(levels, -np.inf).extend(rows, -np.inf)

    @property
    def scales(self) -> Scales:
        return self.kernel.scales

    def extend(self, candidates: Points, time: float) -> Self:
        """With those candidates that do not follow from the points before them."""
        points, factor = self.points, self.factor
        for start in range(0, len(candidates), BLOCK):
            block = candidates[start : start + BLOCK]
            joint = points + block
            K = self.kernel.between(block, joint)
            own = np.einsum("ii->i", K[:, len(points) :])
            jitter = _JITTER_OF_NOISE * self.kernel.noise + _JITTER_OF_OWN * own
            own += jitter
            factor, kept = factor.extend(K, _REDUNDANT * float(jitter.min()), drops=True)
            points = joint if len(kept) == len(block) else points + block[kept]
        joined = self.joined + [time] * (len(points) - len(self.points))
        return replace(self, points=points, factor=factor, joined=joined)

    def design(self, sample: Sample) -> Design:
        features = self.factor.whiten(self.kernel.between(sample.points, self.points))
        scale = np.sqrt(sample.worths / self.kernel.noise).astype(np.float32)[:, None]
        return Design(features, indicators(sample.y, self.shares), scale)

    def accumulate(self, parts: Sequence[Sample | Design]) -> tuple[Singles, Singles]:
        """The sums of `Design.multiply` over chunks of rows."""

        def multiply(part: Sample | Design) -> tuple[Singles, Singles]:
            return (self.design(part) if isinstance(part, Sample) else part).multiply()

        gram, moments = multiply(parts[0])
        for start in range(1, len(parts), _CHUNKS_AT_ONCE):
            for more_gram, more_moments in each(multiply, parts[start : start + _CHUNKS_AT_ONCE]):
                gram += more_gram
                moments += more_moments
        return gram, moments


MOST_LEVERAGE = 0.999  # it is below 1 but for rounding
MOST_PENDING = 200  # rows; about where carrying them costs as much as a new factor


@dataclass(frozen=True, eq=False)
class Weights:
    """The posterior of u, for features Φ and targets Y that are divided by their noise's deviation.

        P = (I + ΦᵀΦ)⁻¹      its covariance
        u = P Φᵀ Y           its mean

    A new factor is too much for a task of ten rows. So the latest rows wait, and enter as Kalman
    updates: P = P₀ − VᵀV. Later rows may have more features, which count as zero in earlier ones.
    """

    gram: Singles  # ΦᵀΦ of the rows before the pending ones
    factor: InverseFactor  # of I + gram, which gives P₀
    pending: Singles  # the later rows of Φ
    updates: Singles  # V
    moments: Singles  # YᵀΦ of all rows, classes × features

    @classmethod
    def solve(cls, gram: Singles, moments: Singles) -> Self:
        return cls(gram, factorise(gram.copy(), 1), gram[:0], gram[:0], moments)

    @cached_property
    def mean(self) -> Singles:
        """uᵀ, classes × features."""
        return self.times_covariance(self.moments)

    def times_covariance(self, rows: Singles) -> Singles:
        """rows · P."""
        factored, updated = len(self.factor), self.updates.shape[1]
        out = rows.copy()  # a feature that no factored row had still has its prior variance of 1
        out[:, :factored] = self.factor.solve(rows[:, :factored])
        if len(self.updates):
            out[:, :updated] -= (rows[:, :updated] @ self.updates.T) @ self.updates
        return out

    def leverage(self, design: Design) -> Singles:
        """φ P φᵀ / noise for each of these rows, as a column."""
        features, factored = design.features, len(self.factor)
        variances = _squares(self.factor.whiten(features[:, :factored]))
        if len(self.updates):  # of the latest rows, which had all features
            variances += _squares(features[:, factored:]) - _squares(features @ self.updates.T)
        return variances * design.scale**2

    def add_rows(self, features: Singles, targets: Singles) -> Self:
        """With a few rows, as pending ones. P loses (Φ P)ᵀ S⁻¹ (Φ P), where S = I + Φ P Φᵀ."""
        pending, moments = stack(self.pending, features), targets.T @ features
        moments[:, : self.moments.shape[1]] += self.moments
        cross = self.times_covariance(features)
        updates = stack(self.updates, factorise(cross @ features.T, 1).whiten(cross.T).T)
        return type(self)(self.gram, self.factor, pending, updates, moments)

    def add_sums(self, gram: Singles, moments: Singles) -> Self:
        """With rows that are given as ΦᵀΦ and YᵀΦ. It takes both arrays over."""
        factored, waiting = len(self.gram), self.pending.shape[1]
        gram[:factored, :factored] += self.gram
        if len(self.pending):
            gram[:waiting, :waiting] += self.pending.T @ self.pending
        moments[:, : self.moments.shape[1]] += self.moments
        return self.solve(gram, moments)


def _squares(rows: Singles) -> Singles:
    return np.einsum("ij,ij->i", rows, rows)[:, None]
