"""Randomised trees, for what a smooth kernel blurs: thresholds, single values, and their products.

A tree's splits, on a row's coordinates or on its time, are chosen from a *bag* of the rows. Its
leaves then count the classes of all rows, and of each later task as it comes. A row's scores are
the mean of the shares in its leaves, less those of all rows, so they estimate what the kernel's do.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._arrays import Array, Floats
from . import _trees
from .sample import BAGGING, Sample, indicators
from .scales import Points
from .trees import Trees, cells_of, shuffle_columns

_TREES = 48  # 200 gained about .0003 of skill
# A bag has half of the rows, so that each row is tested on half of the trees. But it has at most so
# many, or so many rows × classes, which keep the counts within about 20 MB.
_BAG_SHARE, _BAG_ROWS, _BAG_CELLS = 0.5, 4000, 100_000
# The prior on its weight is worth so many rows' errors. Rows that are held out of their own task
# flatter a forest, which follows time poorly, so they move the weight only this part of the way.
_PRIOR_ROWS, _TRUST = 40, 0.5
_LEAST_WEIGHT = 1e-3  # unit weights; a lighter row would be lost in the rounding of a leaf's sum


@dataclass(frozen=True, eq=False)
class Forest:
    """Tree k's bag has the rows up to `grown` with a lot within `bag` above its origin."""

    trees: Trees
    counts: Floats  # nodes × classes, which are 0 but in the leaves
    shares: Floats  # of the classes
    grown: float  # the time of the latest task then
    bag: float
    weight: float = 0.0  # beside the kernel, which has the rest of 1

    @classmethod
    def grow(cls, sample: Sample, shares: Floats) -> tuple[Self, Floats]:
        """Also the rows' `leave_one_out` scores."""
        lots, grown = sample.lots(BAGGING), float(sample.times[-1])
        bag = min(_BAG_SHARE, min(_BAG_ROWS, _BAG_CELLS // len(shares)) / len(sample))
        order, origins = np.argsort(lots), _origins(bag)
        twice_round = np.append(lots[order], lots[order] + 1)
        starts, stops = twice_round.searchsorted([origins, origins + bag])
        order = order[: stops[-1]]  # the rows of any bag

        cells, weights = cells_of(sample.points, grown), _weights(sample)
        columns, is_code = shuffle_columns(sample, cells.shape[1])
        rows = cells[order].take(columns, axis=1), is_code, sample.y[order], weights[order]
        seed = sample.settings.random_state * _TREES % 2**32
        nodes = _trees.grow(*rows, len(shares), starts, stops - starts, seed)
        nodes["column"] = columns[nodes["column"]]

        forest = cls(Trees(nodes, _TREES), np.zeros((len(nodes), len(shares))), shares, grown, bag)
        _trees.tally(leaves := forest.trees.leaves(cells), forest.counts, sample.y, weights)
        return forest, forest._vote_without(sample, lots, leaves)

    def weighed(self, prior: float, by_kernel: Floats, own: Floats, sample: Sample) -> Self:
        """Toward the weight whose `blend` of these held-out scores has the least squared error."""
        gaps, worths = own - by_kernel, sample.worths
        residuals = indicators(sample.y, self.shares) - by_kernel - prior * gaps
        ridge = _PRIOR_ROWS * np.mean(worths @ residuals**2) / len(sample) + 1e-12
        step = np.sum(worths @ (gaps * residuals)) / (np.sum(worths @ gaps**2) + ridge)
        return self.with_weight(prior + _TRUST * step)

    def with_weight(self, weight: float) -> Self:
        return replace(self, weight=float(min(max(weight, 0), 1)))

    def blend(self, by_kernel: Floats, own: Floats) -> Floats:
        return by_kernel + self.weight * (own - by_kernel)

    def extend(self, sample: Sample) -> Self:
        """With these rows counted in their leaves."""
        counts = self.counts.copy()
        _trees.tally(self._leaves(sample.points), counts, sample.y, _weights(sample))
        return replace(self, counts=counts)

    def scores(self, points: Points) -> Floats:
        """Rows × classes."""
        nobody = np.zeros(len(points), np.intp)
        return _trees.vote(self._leaves(points), self.counts, nobody, nobody) - self.shares

    def leave_one_out(self, sample: Sample) -> Floats:
        """The scores of rows that it has counted, by the trees whose bags lack them."""
        return self._vote_without(sample, sample.lots(BAGGING), self._leaves(sample.points))

    def _vote_without(self, sample: Sample, lots: Floats, leaves: Array) -> Floats:
        origins = _origins(self.bag)[:, None]
        in_bag = (origins <= lots) & (lots < origins + self.bag) | (lots + 1 < origins + self.bag)
        leaves |= -(in_bag & (sample.times <= self.grown)).view(np.int8)  # −1 abstains
        return _trees.vote(leaves, self.counts, sample.y, _weights(sample)) - self.shares

    def attribute(self, points: Points) -> Floats:
        """Rows × dimensions × classes: how the splits on each moved a row's shares."""
        terms = self.trees.attribute(cells_of(points, self.grown), self._steps)
        return terms[:, :-1] / _TREES  # the last is time, which is no column

    @cached_property
    def _steps(self) -> Floats:
        """Nodes × classes: each one's shares, less those of its parent."""
        counts = self.trees.totals(self.counts)
        shares = counts / counts.sum(axis=1, keepdims=True)
        return shares - shares[self.trees.parents]

    def _leaves(self, points: Points) -> Array:
        return self.trees.leaves(cells_of(points, self.grown))


def _origins(bag: float) -> Floats:
    """Of the bags among the lots, round a circle of length 1: evenly, or small ones end to end."""
    return np.arange(_TREES, dtype=np.float64) * min(bag, 1 / _TREES)


def _weights(sample: Sample) -> Floats:
    return np.maximum(sample.worths, _LEAST_WEIGHT)
