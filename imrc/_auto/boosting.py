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

from .._arrays import Array, Floats, Singles, in_blocks
from . import _trees
from .sample import BOOSTING, DITHERING, Sample
from .scales import Points
from .trees import Trees, cells_of, shuffle_columns

FEWEST_ROWS = 200  # below this, luck hides any gain
_RIDGE = 2.0  # on a step, as much as the curvature of eight rows at even odds
_FEWEST_TO_SPLIT = 20  # rows; the gain of fewer is far from χ²
# For two classes. The best of 32 trials gains about 5 by luck, but trials overlap, and the rate
# shrinks each step again. From 2.5 to 5 does as well. Further classes add a mean of 1 each to χ²,
# and this share of it grows as its deviation does.
_CHANCE, _SPREADING = 3.5, 0.35
# It stops after so many trees in a row that each gain less than this beyond chance.
_PATIENCE, _WORTHWHILE, _MOST_TREES = 3, 4.0, 400
# A large sample is cut into bags, which the trees take in turn: a tree costs its bag's rows.
_BAG_ROWS, _BAG_CELLS, _MOST_BAGS = 8000, 100_000, 8
_MOST_CELLS = 30_000_000  # of the table that they split, which is then 120 MB
_ROWS_PER_LEAF, _DEPTHS = 500, (4, 7)  # deeper trees fit larger bags
# Among equal rows, a held-out logit is lowest for the row's own class, so a split on it would read
# the labels. Noise of this size hides that, and little else.
_DITHER = 0.25
_SUMS_AT_ONCE = 2**20  # trees × rows × classes, in 4 MB
_LARGEST_LOGIT = 60  # single precision overflows at e^88


@dataclass(frozen=True, eq=False)
class Boosting:
    """A row's logits gain the `sums` of its leaves."""

    trees: Trees
    steps: Singles  # nodes × classes, from each one's parent
    sums: Singles  # of the steps from the root to each node
    since: float  # the time of the first row that it learned

    @classmethod
    def grow(cls, sample: Sample, logits: Floats, added: Floats, rate: float) -> Self:
        """From held-out `logits` of rows × classes, plus what was `added` to those since."""
        classes, since = logits.shape[1], float(sample.times[0])
        dither = _DITHER * (2 * sample.lots(DITHERING)[:, None] - 1) * (-1) ** np.arange(classes)
        cells = cells_of(sample.points, since, _centred(logits) + dither)
        columns, is_code = shuffle_columns(sample, cells.shape[1])
        order = np.argsort(sample.lots(BOOSTING))[: _MOST_CELLS // len(columns)]
        table, weights = cells[order].take(columns, axis=1), sample.worths[order].astype(np.float32)
        # Classes come first here, since NumPy reduces quickly only along a long axis.
        logits = _centred(logits + added)[order].T.astype(np.float32, order="C")
        truth = sample.y[order] == np.arange(classes)[:, None]

        bags = min(math.ceil(len(order) / min(_BAG_ROWS, _BAG_CELLS // classes)), _MOST_BAGS)
        size, freedom = len(order) // bags, classes - 1
        depth = int(np.clip(np.log2(size / _ROWS_PER_LEAF), *_DEPTHS))
        chance = freedom - 1 + _CHANCE * (1 - _SPREADING + _SPREADING * math.sqrt(freedom))
        overlap = freedom / classes  # each class takes its own step, but only differences count
        found: list[tuple[Array, Singles, Singles]] = []
        idle = 0
        while idle < _PATIENCE and (tree := len(found)) < _MOST_TREES:
            bag = slice(start := tree % bags * size, start + size)
            p = np.exp(logits[:, bag].clip(max=_LARGEST_LOGIT))
            p /= p.sum(axis=0)
            derivatives = np.array([truth[:, bag] - p, p - p * p]) * weights[bag]
            seed = (sample.settings.random_state * _MOST_TREES + tree << _DEPTHS[1] + 1) % 2**32
            nodes, gains, steps = _trees.grow_steps(
                table[bag], is_code, derivatives, depth, _FEWEST_TO_SPLIT, _RIDGE, seed
            )
            gains = np.maximum(overlap * gains, chance)
            beyond = np.sum(gains - chance) / 2  # a split's gain stands at both of its children
            idle = 0 if beyond > _WORTHWHILE else idle + 1
            steps *= (rate * overlap * (1 - chance / gains))[:, None]
            one = Trees(nodes, 1)
            sums = _along_paths(one, steps, depth)
            logits += sums.T.take(one.leaves(table)[0], axis=1)
            found.append((nodes, steps, sums))

        # All nodes go into one array, with the roots first.
        nodes, steps, sums = map(np.concatenate, zip(*found, strict=True))
        sizes = np.array([len(one[0]) for one in found])
        roots = sizes.cumsum() - sizes
        order = np.append(roots, np.delete(np.arange(len(nodes)), roots))
        nodes["child"] = np.argsort(order)[nodes["child"] + roots.repeat(sizes)]
        nodes["column"] = columns[nodes["column"]]
        return cls(Trees(nodes[order], len(roots)), steps[order], sums[order], since)

    def logits(self, points: Points, logits: Floats) -> Floats:
        """What it adds to these, rows × classes."""
        cells = cells_of(points, self.since, _centred(logits))
        blocks = in_blocks(cells, _SUMS_AT_ONCE // (self.trees.count * logits.shape[1]) + 1)
        by_tree = (self.sums.take(self.trees.leaves(block), axis=0) for block in blocks)
        return np.concatenate([sums.sum(axis=0, dtype=np.float64) for sums in by_tree])

    def attribute(self, points: Points, logits: Floats) -> Floats:
        """Rows × dimensions × classes: what the splits on each add, but for time and logits."""
        terms = self.trees.attribute(cells_of(points, self.since, _centred(logits)), self.steps)
        return terms[:, : points.coordinates.shape[1]]


def _along_paths(tree: Trees, steps: Singles, depth: int) -> Singles:
    """Each node's step plus those of its ancestors. A root's is 0."""
    sums, parents = steps, tree.parents
    for _ in range(depth - 1):
        sums = steps + sums[parents]
    return sums


def _centred(logits: Floats) -> Array:
    return logits - logits.mean(axis=1, keepdims=True)
