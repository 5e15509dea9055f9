"""One column of a user's table, as the tests of drift and leaks read it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array, Floats, Indices


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or positions in `levels` for a category. An empty cell is NaN in either."""

    label: str | int  # its name, or without one its position
    values: Floats
    levels: tuple[Any, ...] | None = None

    def __getitem__(self, rows: Array) -> Column:
        return replace(self, values=self.values[rows])

    @property
    def name(self) -> str:
        return self.label if isinstance(self.label, str) else f"column {self.label}"

    @property
    def empty(self) -> Array:
        return np.isnan(self.values)

    def commonest(self, most: int) -> Indices:
        """The codes of a category's commonest levels, among those that have rows."""
        counts = np.bincount(self.values[~self.empty].astype(np.intp))
        return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]

    def normal_scores(self) -> Floats:
        """Each value's rank as a quantile of the standard normal, so that no outlier stands out."""
        from scipy.special import ndtri

        filled, scores = ~self.empty, np.full(len(self.values), np.nan)
        _, level, counts = np.unique(self.values[filled], return_inverse=True, return_counts=True)
        scores[filled] = ndtri((np.cumsum(counts) - counts / 2) / max(filled.sum(), 1))[level]
        return scores
