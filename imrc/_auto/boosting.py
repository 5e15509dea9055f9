"""Boosted trees, for what the kernel and the forest leave: they grow with the evidence.

They start from each row's held-out logits, and take Newton steps on the log loss. A tree splits on
a row's coordinates, its time, or those logits. If nothing were left to learn, the gain of one trial
would follow χ² with C − 1 degrees of freedom. So a split's step is shrunk by James and Stein's

    max(1 − chance / gain, 0)

where `chance` is what the best of the trials gains by luck. No rows need be set aside to stop on:
a small table gets next to no trees, and one of a million rows gets hundreds.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._arrays import Array, Floats, Singles
from . import _trees
from .sample import BOOSTING, DITHERING, Sample
from .scales import Points
from .trees import Trees, cells_of, shuffle_columns

FEWEST_ROWS = 200  # below this, luck hides any gain
_RATE, _RIDGE, _FEWEST_TO_SPLIT = 0.3, 2.0, 20
_CHANCE = 3.5
_WORTHWHILE, _PATIENCE, _MOST_TREES = 4.0, 3, 400
_BAG_ROWS, _BAG_CELLS, _MOST_BAGS = 8000, 100_000, 8
_MOST_CELLS = 30_000_000
_ROWS_PER_LEAF, _DEPTHS = 500, (4, 7)
_DITHER = 0.25


@dataclass(frozen=True, eq=False)
class Boosting:
    """A row's logits gain the `sums` of its leaves."""

    trees: Trees
    steps: Singles  # nodes × classes, from each one's parent
    sums: Singles  # of the steps from the root to each node
    since: float  # the time of the first row that it learned

    @classmethod
    def grow(cls, sample: Sample, logits: Floats, added: Floats | float) -> Self | None:
        """From held-out logits of rows × classes, to which `added` is added. None if no gain."""
        (count, classes), since = logits.shape, float(sample.times[0])
        if count < FEWEST_ROWS or classes < 2:
            return None
        dither = _DITHER * (2 * sample.lots(DITHERING)[:, None] - 1) * (-1) ** np.arange(classes)
        cells = cells_of(sample.points, since, _centred(logits) + dither)
        columns, is_code = shuffle_columns(sample, cells.shape[1])
        order = np.argsort(sample.lots(BOOSTING))[: _MOST_CELLS // len(columns)]
        table, weights = cells[order].take(columns, axis=1), sample.worths[order].astype(np.float32)
        # Classes come first here, since NumPy reduces quickly only along a long axis.
        logits = _centred(logits + added)[order].T.astype(np.float32, order="C")
        truth = sample.y[order] == np.arange(classes)[:, None]

        bags = min(math.ceil(len(order) / min(_BAG_ROWS, _BAG_CELLS // classes)), _MOST_BAGS)
        size = len(order) // bags
        depth = int(np.clip(np.log2(size / _ROWS_PER_LEAF), *_DEPTHS))
        freedom = classes - 1
        chance = freedom - 1 + _CHANCE * (0.65 + 0.35 * math.sqrt(freedom))
        found, idle = [], 0
        for tree in range(_MOST_TREES):
            bag = slice(start := tree % bags * size, start + size)
            p = np.exp(logits[:, bag])
            p /= p.sum(axis=0)
            derivatives = np.array([truth[:, bag] - p, p - p * p]) * weights[bag]
            seed = (sample.settings.random_state * _MOST_TREES + tree << 8) % 2**32
            nodes, gains, steps = _trees.grow_steps(
                table[bag], is_code, derivatives, depth, _FEWEST_TO_SPLIT, _RIDGE, seed
            )
            gains = np.maximum(gains * (freedom / classes), chance)
            idle = 0 if np.sum(gains - chance) / 2 > _WORTHWHILE else idle + 1
            steps *= (_RATE * freedom / classes * (1 - chance / gains))[:, None]
            one = Trees(nodes, 1)
            sums = _along_paths(one, steps, depth)
            logits += sums.T.take(one.leaves(table)[0], axis=1)
            found.append((nodes, steps, sums))
            if idle == _PATIENCE:
                break

        nodes, steps, sums = map(np.concatenate, zip(*found, strict=True))
        sizes = np.array([len(one[0]) for one in found])
        roots = sizes.cumsum() - sizes
        order = np.append(roots, np.delete(np.arange(len(nodes)), roots))
        nodes["child"] = np.argsort(order)[nodes["child"] + roots.repeat(sizes)]
        nodes["column"] = columns[nodes["column"]]
        return cls(Trees(nodes[order], len(roots)), steps[order], sums[order], since)

    def logits(self, points: Points, logits: Floats) -> Floats:
        """What it adds to these, rows × classes."""
        leaves = self.trees.leaves(cells_of(points, self.since, _centred(logits)))
        return self.sums.take(leaves, axis=0).sum(axis=0, dtype=np.float64)

    def attribute(self, points: Points, logits: Floats) -> Floats:
        """Rows × dimensions × classes: what the splits on each have added."""
        terms = self.trees.attribute(cells_of(points, self.since, _centred(logits)), self.steps)
        return terms[:, : points.coordinates.shape[1]]


def _along_paths(tree: Trees, steps: Singles, depth: int) -> Singles:
    sums, parents = steps, tree.parents
    for _ in range(depth - 1):
        sums = steps + sums[parents]
    return sums


def _centred(logits: Floats) -> Array:
    return logits - logits.mean(axis=1, keepdims=True)
