"""The blocks of rows whose likelihoods stand in for that of all, which would cost their cube.

Rows are drawn toward recent tasks and rare classes, and afresh for each step of a search, so that
it still sees thousands.
"""

from dataclasses import replace

import numpy as np

from .._arrays import Floats, Indices, Singles
from .covariance import SELDOM_EQUAL, Covariance
from .likelihood import Block
from .risk import Risk
from .sample import Sample
from .scales import Scales

_ROWS, _BLOCKS, _RECENCY = 400, 2, 0.5
_MOST_CELLS = 4_000_000  # of a block; very wide tables get shorter ones
_LEAST_WEIGHT = 1e-6  # keeps a row's noise finite
# Rows drawn at random hardly ever share a level of a category that has hundreds, and so say nothing
# of it. Up to this many such categories get a block each, from this share of their levels.
_MOST_CATEGORIES, _SHARE_OF_LEVELS = 4, 0.08


class Blocks:
    """Draws the blocks of one sample."""

    def __init__(
        self, sample: Sample, covariance: Covariance, random: "np.random.Generator"
    ) -> None:
        self._sample, self._covariance, self._random = sample, covariance, random
        self._size = int(np.clip(_MOST_CELLS // max(len(covariance.rates), 1), 50, _ROWS))
        self._odds, self._unit = sample.odds(sample.shares(), _RECENCY), sample.unit_weight
        scales = covariance.scales
        self._risk = Risk.of(sample, scales) if isinstance(scales, Scales) else None
        self._whole = self._at_random() if len(sample) <= _BLOCKS * self._size else None

    @property
    def rows_per_drawn_row(self) -> float:
        return max(len(self._sample) / (_BLOCKS * self._size), 1)

    def drawn(self) -> list[Block]:
        """New ones, unless they hold all the rows."""
        if self._whole:
            return self._whole
        scales = self._covariance.scales
        spreads = scales.spreads[len(scales.numbers) :][: len(scales.categories)]
        most = np.argsort(-spreads, kind="stable")[:_MOST_CATEGORIES]
        columns = scales.categories[most[spreads[most] > SELDOM_EQUAL]]
        return self._at_random() + [self._of_few_levels(column) for column in columns]

    def _at_random(self) -> list[Block]:
        rows = self._sample.drawn(_BLOCKS * self._size, self._random, self._odds)
        rows, count = self._random.permutation(rows), max(round(len(rows) / self._size), 1)
        return [self._block(rows[first::count]) for first in range(count)]

    def _of_few_levels(self, column: int) -> Block:
        sample = self._sample
        codes = np.nan_to_num(sample.history.rows["X"][sample.rows, column], nan=-1).astype(np.intp)
        lots = self._random.random(codes.max() + 2)[codes]  # a level's rows share one
        share = max(_SHARE_OF_LEVELS, self._size / len(sample))
        pool = np.flatnonzero(lots <= np.quantile(lots, share, method="higher"))
        return self._block(pool[sample[pool].drawn(self._size, self._random, self._odds[pool])])

    def _block(self, rows: Indices) -> Block:
        chosen = self._sample[rows]
        weights: Floats = np.maximum(chosen.weights / self._unit, _LEAST_WEIGHT)
        points = self._covariance.points(chosen)
        noise = self._risk.noise(points) if self._risk else np.ones(len(rows))
        return Block(points, _standardised(chosen), weights, noise / noise.mean())


def _standardised(sample: Sample) -> Singles:
    """Targets of the classes that these rows have, with a mean variance of 1 for each freedom."""
    present, y = np.unique(sample.y, return_inverse=True)
    sample = replace(sample, codes=np.arange(max(len(present), 2)), y=y)
    shares = sample.shares()
    return sample.targets(shares) / float(np.sqrt((1 - shares @ shares) / (len(shares) - 1)))
