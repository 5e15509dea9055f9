"""Boosted trees, for what the kernel and the forest leave. They grow with the evidence.

They start from each row's held-out logits, and take Newton steps on the log loss. A tree splits on
a row's coordinates, its time, or those logits. Its splits are chosen on one *bag* of the rows, and
its steps on all. With a class's sums G of gradients and H of curvatures in a node, a child that
has the share s of H steps from its parent by

    (1 − s) · excess / (s·(1 − s)·H + ridge),   excess = G_child − s·G

and the split gains Σ_classes excess² / (s·(1 − s)·H + ridge). If nothing were left to learn, that
would follow χ² with C − 1 degrees of freedom. So the step is shrunk by James and Stein's

    max(1 − chance / gain, 0)

No rows need be set aside to stop on: a small table gets next to no trees, and a large one dozens.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats, Singles, in_blocks
from . import _trees
from .sample import BOOSTING, DITHERING, Sample
from .scales import Points
from .trees import Trees, cells_of, shuffle_columns

FEWEST_ROWS = 200  # below this, luck hides any gain
_RIDGE = 2.0  # on a step, as much as the curvature of eight rows at even odds
_FEWEST_TO_SPLIT = 20  # rows; the gain of fewer is far from χ²
_ROWS_PER_LEAF, _DEPTHS = 125, (4, 8)  # 500 rows a leaf gained a tenth less on large tables
_MOST_NODES = 2 ** (_DEPTHS[1] + 1)
# The trees take the bags in turn. Larger ones cost more than they gain, unless there are many rows.
_BAG_ROWS, _BAG_CELLS, _MOST_BAGS = 8000, 100_000, 8
# With two classes, the best of the trials gains about this by luck on the rows that chose it.
# Further classes add 1 each, and a share of it grows as the deviation of χ² does.
_BEST_OF_TRIALS, _SPREADING = 4.0, 0.35
_CAUTION = 2  # on other rows luck gains C − 1, but most splits are all luck, so they must show more
# It stops after so many trees in a row whose splits gain, on average, this little beyond chance.
_PATIENCE, _WORTHWHILE, _MOST_TREES = 2, 0.2, 200
# Among equal rows, a held-out logit is lowest for the row's own class, so a split on it would read
# the labels. Noise of this size hides that, and little else.
_DITHER = 0.25
# It learns at most so many bytes of rows. A class takes about 32 in a row, and a column 8.
_MOST_BYTES = 500_000_000
_SUMS_AT_ONCE = 2**20  # trees × rows × classes, in 4 MB
_LARGEST_LOGIT = 60  # single precision overflows at e^88


class _Tree(NamedTuple):
    nodes: Array
    steps: Singles  # nodes × classes, from each one's parent
    sums: Singles  # of the steps from the root to each node


@dataclass(frozen=True, eq=False)
class Boosting:
    """A row's logits gain the `sums` of its leaves. Those and the `steps` are as in a `_Tree`."""

    trees: Trees
    steps: Singles
    sums: Singles
    since: float  # the time of the first row that it learned

    @classmethod
    def grow(cls, sample: Sample, logits: Floats, added: Floats, rate: float) -> Self:
        """From held-out `logits` of rows × classes, plus what was `added` to those since."""
        classes, since = logits.shape[1], float(sample.times[0])
        dither = _DITHER * (2 * sample.lots(DITHERING)[:, None] - 1) * (-1) ** np.arange(classes)
        cells = cells_of(sample.points, since, _centred(logits) + dither)
        columns, is_code = shuffle_columns(sample, cells.shape[1])
        most_rows = _MOST_BYTES // (32 * classes + 8 * len(columns))
        order = np.argsort(sample.lots(BOOSTING))[:most_rows]
        cells, weights = cells[order], sample.evidence[order].astype(np.float32)
        table = cells.take(columns, axis=1)
        # Classes come first here, since NumPy reduces quickly only along a long axis.
        logits = _centred(logits + added)[order].T.astype(np.float32, order="C")
        truth = sample.y[order] == np.arange(classes)[:, None]

        bags = min(math.ceil(len(order) / min(_BAG_ROWS, _BAG_CELLS // classes)), _MOST_BAGS)
        size = len(order) // bags
        depth = int(np.clip(np.log2(len(order) / _ROWS_PER_LEAF), *_DEPTHS))
        chance = _chance(classes - 1, 1 / bags)
        found: list[_Tree] = []
        first_seed, idle = sample.settings.random_state * _MOST_TREES, 0
        while idle < _PATIENCE and (count := len(found)) < _MOST_TREES:
            p = np.exp(logits.clip(max=_LARGEST_LOGIT))
            p /= p.sum(axis=0)
            derivatives = np.array([truth - p, p - p * p]) * weights
            bag = slice(start := count % bags * size, start + size)
            seed = (first_seed + count) * _MOST_NODES % 2**32  # each node adds its number to it
            nodes = _trees.grow_steps(
                table[bag], is_code, derivatives[:, :, bag], depth, _FEWEST_TO_SPLIT, _RIDGE, seed
            )
            nodes["column"] = columns[nodes["column"]]
            leaves = (tree := Trees(nodes, 1)).leaves(cells)[0]
            newton, gains = _newton(tree, leaves, derivatives)
            gains = np.maximum(gains, chance)
            sums = steps = (newton * (rate * (1 - chance / gains))[:, None]).astype(np.float32)
            for _ in range(depth - 1):
                sums = steps + sums[tree.parents]
            logits += sums.T.take(leaves, axis=1)
            found.append(_Tree(nodes, steps, sums))
            idle = 0 if gains.mean() > chance + _WORTHWHILE else idle + 1
        nodes, steps, sums = _joined(found)
        return cls(Trees(nodes, len(found)), steps, sums, since)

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


def _chance(freedom: int, searched: float) -> float:
    """What a split gains by luck, if it was chosen on this share of the rows."""
    best = freedom - 1 + _BEST_OF_TRIALS * (1 - _SPREADING + _SPREADING * math.sqrt(freedom))
    return searched * best + (1 - searched) * _CAUTION * freedom


def _newton(tree: Trees, leaves: Array, derivatives: Singles) -> tuple[Floats, Floats]:
    """Nodes × classes of steps, and the gain of the split that made each node but the root."""
    classes, leaves = derivatives.shape[1], leaves.astype(np.intp)
    flat = derivatives.reshape(2 * classes, -1)
    of_leaves = np.array([np.bincount(leaves, one, len(tree.nodes)) for one in flat], np.float64)
    totals = tree.totals(of_leaves.T)
    G, H, parents = totals[:, :classes], totals[:, classes:], tree.parents
    share = H / np.maximum(H[parents], 1e-30)
    excess = G - share * G[parents]
    # Each class takes a step of its own, though only their differences count.
    delta = (classes - 1) / classes * excess / (share * (1 - share) * H[parents] + _RIDGE)
    return (1 - share) * delta, np.sum(delta * excess, axis=1)


def _joined(trees: list[_Tree]) -> _Tree:
    """With all their nodes in one array, and the roots first."""
    nodes, steps, sums = map(np.concatenate, zip(*trees, strict=True))
    sizes = np.array([len(one.nodes) for one in trees])
    roots = sizes.cumsum() - sizes
    order = np.append(roots, np.delete(np.arange(len(nodes)), roots))
    nodes["child"] = np.argsort(order)[nodes["child"] + roots.repeat(sizes)]
    return _Tree(nodes[order], steps[order], sums[order])


def _centred(logits: Floats) -> Array:
    return logits - logits.mean(axis=1, keepdims=True)
