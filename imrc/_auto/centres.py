"""The centres that stand for all rows (Nyström's method), and how many there should be.

With M the inverse factor of the centres' covariance, a row's features are φ = cov(row, centres)·Mᵀ.
The rule is φ·u, and the prior on u is the standard normal. It is exact while every row is a centre.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._arrays import Floats, Singles
from .covariance import Covariance
from .factor import BLOCK, InverseFactor, add_to_diagonal
from .sample import Sample
from .scales import Points
from .settings import Settings
from .sparse_scales import SparseScales
from .tuning import LINEAR

# A centre's own variance is raised by these shares of the noise and of itself. That bounds M, as
# single precision needs, and costs nothing that the noise would not hide.
_JITTER_OF_NOISE, _JITTER_OF_OWN = 2e-3, 1e-4
_REDUNDANT = 2.5  # jitters; a copy of a centre has a variance of two, given that centre
_RECENCY = 0.7
_LEAST_SAID = 0.3  # a level whose rows have less signal than this, over the noise, is no centre

# Every row is a centre up to this many. Sparse rows are nearly orthogonal, so they need more.
_ALL_ROWS, _ALL_SPARSE_ROWS = 700, 2500
# Past that, a rebuild takes this many for each √row, within limits: a row costs centres² to learn.
_PER_ROOT_ROW, _FEWEST, _MOST = 5.0, 500, 800
_ROOM = 300  # for the centres that later tasks add
_MOST_LEVELS, _MOST_SPARSE_COLUMNS = 700, 1500
_LARGEST_SUPPORT = 6000  # whatever `max_support` says; a solve then holds about 400 MB
# Once not every row is a centre, a task adds a few, which carry what is new in its period. It gets
# such a share of the room that this lasts until the rows have grown by half, within limits. A small
# task needs no more than one centre for so many rows.
_FEWEST_FROM_A_TASK, _MOST_FROM_A_TASK, _ROWS_PER_CENTRE = 24, 100, 4


class Budget(NamedTuple):
    """How many rows and levels a rebuild takes as centres, and how many there may be in the end."""

    rows: int
    levels: int
    most: int

    @classmethod
    def of(cls, rows: int, sparse: bool, settings: Settings) -> Self:
        if settings.max_support != "auto":
            most = min(settings.max_support, _LARGEST_SUPPORT)
            taken = max(2 * most // 3, 1)  # a third is left as room
            return cls(rows, 0, most) if rows <= most else cls(taken, taken // 2, most)
        exact = _ALL_SPARSE_ROWS if sparse else _ALL_ROWS
        if rows <= exact:
            return cls(rows, 0, exact + _ROOM)
        count = int(np.clip(_PER_ROOT_ROW * np.sqrt(rows), _FEWEST, _MOST))
        return cls(count, _MOST_SPARSE_COLUMNS if sparse else _MOST_LEVELS, count + _ROOM)


@dataclass(frozen=True, eq=False)
class Centres:
    """The centres so far, with the inverse factor of their covariance.

    Attributes:
        joined: For each, the time of the task that added it; −∞ if a rebuild did. Earlier rows
            were learned without its feature, as a filter learns a task without the later ones.
        complete: Whether every row so far is a centre, or follows from them.
        room: How many more there may be.
    """

    covariance: Covariance
    points: Points
    factor: InverseFactor
    joined: Floats
    complete: bool
    room: int

    @classmethod
    def of(
        cls,
        covariance: Covariance,
        sample: Sample,
        settings: Settings,
        random: "np.random.Generator",
    ) -> Self:
        """Drawn toward recent rows and rare classes, after the levels that need their own."""
        scales, memory = covariance.scales, covariance.memory
        budget = Budget.of(len(sample), isinstance(scales, SparseScales), settings)
        complete, none = budget.rows >= len(sample), covariance.points(sample[:0])
        centres = cls(covariance, none, InverseFactor(), np.empty(0), complete, budget.most)
        count = budget.rows
        if not complete and (linear := memory.variances[LINEAR].sum()):
            least = _LEAST_SAID * memory.noise / linear
            levels = scales.levels(sample, covariance.gains, least, budget.levels)
            if settings.max_support == "auto":
                centres = replace(centres, room=centres.room + len(levels))
            else:
                count -= len(levels)
            centres = centres._with(levels, -np.inf)
        chosen = sample[sample.drawn(count, random, sample.odds(sample.shares(), _RECENCY))]
        return centres._with(covariance.points(chosen), -np.inf)

    def __len__(self) -> int:
        return len(self.points)

    def wanted(self, rows: int, learned: int) -> int:
        """How many of a new task's rows should become centres, after those `learned` before."""
        fewest = min(_FEWEST_FROM_A_TASK, math.ceil(rows / _ROWS_PER_CENTRE))
        share = max(min(2 * _ROOM * rows // learned, _MOST_FROM_A_TASK), fewest)
        return rows if self.complete else min(rows, share)

    def with_task(self, points: Points, complete: bool) -> Self:
        """With these rows of one task, which are all of its rows if `complete`."""
        grown = self._with(points, points.times[0]) if len(points) else self
        return grown if complete else replace(grown, complete=False)

    def features(self, rows: Points) -> Singles:
        """φ: rows × centres."""
        return self.factor.whiten(self.covariance.between(rows, self.points))

    def _with(self, candidates: Points, time: float) -> Self:
        """With those candidates that do not follow from the centres before them."""
        covariance, points, factor = self.covariance, self.points, self.factor
        for start in range(0, len(candidates), BLOCK):
            block = candidates[start : start + BLOCK]
            joint = points + block
            K = covariance.between(block, joint)
            cross, own = K[:, : len(points)], K[:, len(points) :]
            jitter = _JITTER_OF_NOISE * covariance.memory.noise + _JITTER_OF_OWN * own.diagonal()
            least = _REDUNDANT * float(jitter.min())
            factor, kept = factor.extended(cross, add_to_diagonal(own, jitter), least)
            points = joint if len(kept) == len(block) else points + block[kept]
        added = len(points) - len(self)
        joined = np.append(self.joined, np.full(added, time))
        return type(self)(covariance, points, factor, joined, self.complete, self.room - added)
