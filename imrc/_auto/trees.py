"""What the forest and the boosted trees share: the cells that they split, and a row's paths."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Array, Floats, Indices, Singles, in_blocks
from .._system import each
from . import _trees
from .sample import BAGGING, Sample
from .scales import Points

_ROWS_AT_ONCE = 4096  # that descend together, and so stay in the cache from tree to tree


def cells_of(points: Points, origin: float, *more: Array) -> Singles:
    """Rows × their dimensions, then the time since the `origin`, and then any `more` columns."""
    times = points.times[:, None] - origin
    return np.concatenate([points.coordinates, times, *more], axis=1, dtype=np.float32)


def shuffle_columns(sample: Sample, width: int) -> tuple[Indices, Array]:
    """An order of the cells' columns to grow trees on, and which of those hold codes.

    A node tries some neighbouring columns, so they are shuffled, and repeated round the end.
    """
    shuffled = np.argsort(sample.lots(BAGGING, keys=np.arange(width)))
    columns = shuffled[np.arange(width + _trees.TRIALS - 1) % width]
    return columns, (len(sample.scales.numbers) <= columns) & (columns < len(sample.scales.slots))


@dataclass(frozen=True, eq=False)
class Trees:
    """One array of nodes, of which the first `count` are the roots. A leaf is its own child."""

    nodes: Array
    count: int

    def leaves(self, cells: Singles) -> Array:
        """Trees × rows."""
        blocks = in_blocks(cells, _ROWS_AT_ONCE)
        found = each(lambda block: _trees.descend(block, self.nodes, self.count), blocks)
        return found[0] if len(found) == 1 else np.hstack(found)

    @cached_property
    def splits(self) -> list[Indices]:
        """The nodes that have children, level by level."""
        children, nodes, levels = self.nodes["child"], np.arange(self.count), []
        while len(splits := nodes[children[nodes] != nodes]):
            nodes = np.append(children[splits], children[splits] + 1)
            levels.append(splits)
        return levels

    @cached_property
    def parents(self) -> Indices:
        """Of each node. A root is its own."""
        parents, children = np.arange(len(self.nodes)), self.nodes["child"]
        splits = np.flatnonzero(children != parents)
        parents[children[splits]] = parents[children[splits] + 1] = splits
        return parents

    def totals(self, of_leaves: Floats) -> Floats:
        """A copy of nodes × anything, in which each node has the sum of its leaves."""
        children, totals = self.nodes["child"], of_leaves.copy()
        for splits in reversed(self.splits):
            totals[splits] = totals[children[splits]] + totals[children[splits] + 1]
        return totals

    def attribute(self, cells: Singles, steps: Array) -> Floats:
        """Rows × columns × classes: the sums of the `steps` that each column's splits took."""
        at, row = self.leaves(cells).ravel(), np.tile(np.arange(len(cells)), self.count)
        terms = np.zeros((*cells.shape, steps.shape[1]))
        while (below := at >= self.count).any():
            at, row = at[below], row[below]
            np.add.at(terms, (row, self.nodes["column"][self.parents[at]]), steps[at])
            at = self.parents[at]
        return terms
