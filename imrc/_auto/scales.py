"""How rows are measured, so that neither units nor the names of levels matter.

A row's *dimensions* are its numbers, its categories, and whether each number that had gaps is
empty. The kernel term compares *coordinates*: ranks for numbers, and codes for the rest. The linear
term multiplies the numbers' scaled *values*, and matches the codes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._arrays import Array, Floats, Indices, Singles
from .._data.frames import stacked
from . import _kernel

_ROUNDING = 1e-13  # a column that varies by less than this share of its size is constant
_TINY = 1e-300  # and so is one that varies by less than this, whose inverse may overflow
_EMPTY = -2  # the code of a gap in a category; −1 is a level that the model has not met
_FARTHEST = 100.0  # of a value, which is usually below 3; single precision takes little more
# A constant column has come alive when it differs in this many of a task's rows, and in this share
# of them. Pixels and words, which come alive one by one, wait for the next rebuild.
_ALIVE_ROWS, _ALIVE_SHARE = 4, 0.4
SELDOM_EQUAL = 0.95  # the chance that two rows differ, in a category of dozens of levels or more
_MANY_LEVELS = 12  # rows picked at random cover fewer levels than this well enough


@dataclass(frozen=True, eq=False)
class Points:
    """Rows as the kernel sees them."""

    coordinates: Singles  # rows × dimensions, the numbers first
    values: Any  # rows × numbers, dense or sparse
    is_altered: Array  # rows × dense numbers: whether a value was filled in or clipped
    times: Floats
    is_row: Array  # False for an inducing point that is one level's effect in the linear term

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, chosen: Indices | slice) -> Self:
        fields: list[Any] = [
            self.coordinates,
            self.values,
            self.is_altered,
            self.times,
            self.is_row,
        ]
        return type(self)(*(field[chosen] for field in fields))

    def __add__(self, more: Self) -> Self:
        return type(self)(
            np.concatenate([self.coordinates, more.coordinates]),
            stacked(self.values, more.values),
            np.concatenate([self.is_altered, more.is_altered]),
            np.concatenate([self.times, more.times]),
            np.concatenate([self.is_row, more.is_row]),
        )

    @cached_property
    def tiles(self) -> Singles:
        return _kernel.tiled(self.coordinates)


class DenseScales:
    """A number's value is (x, kept within `low` and `high`, − `centre`) · `factor`.

    Attributes:
        numbers, categories, gaps: The columns that give each kind of dimension.
        slots: Where each dimension's relevance is kept: by column, and then again for the gaps.
        knots: Numbers × 127 quantiles. The middle one fills a gap.
        distances: For each dimension, the mean distance between two rows.
        variances: For each dimension, its variance in the linear term.
        many_valued: The categories in which two rows are seldom equal, the most so first.
    """

    def __init__(self, X: Floats, categorical: Array, clips: bool, tails: float) -> None:
        self.width, self.slot_count, self._tails = len(categorical), 2 * len(categorical), tails
        ordered, filled = np.sort(X.T, axis=1), np.count_nonzero(X == X, axis=0)  # gaps sort last
        least, most = ordered[:, 0], ordered[np.arange(self.width), filled - 1]
        varies = most - least > _ROUNDING * np.maximum(np.abs(least), np.abs(most)) + _TINY
        has_gaps = (filled > 0) & (filled < len(X))
        self.numbers = numbers = np.flatnonzero(varies & ~categorical)
        self.categories = np.flatnonzero(categorical & (varies | has_gaps))
        self.gaps = np.flatnonzero(has_gaps & ~categorical)
        self.slots = np.concatenate([numbers, self.categories, self.width + self.gaps])
        self._idle = np.flatnonzero(~varies & ~has_gaps)
        self._constants = least[self._idle]

        self.knots = knots = _quantiles(ordered[numbers], filled[numbers])
        # With a kernel, an outlier counts as the outermost knot. But a value so rare that it lies
        # beyond all knots is the column's only signal, and stays.
        clipped = clips & (knots[:, 0] + _TINY < knots[:, -1])
        low = np.where(clipped, knots[:, 0], least[numbers])
        high = np.where(clipped, knots[:, -1], most[numbers])
        inside = self.fill(X).clip(low, high)
        # √(deviation × range) ignores units, and unlike the deviation does not inflate rare values.
        self.factor = 1 / ((high - low) * np.sqrt(((inside - low) / (high - low)).std(axis=0)))
        self.centre = inside.mean(axis=0)
        self.low = low if clips else self.centre - _FARTHEST / self.factor
        self.high = high if clips else self.centre + _FARTHEST / self.factor
        self.distances, self.variances = _dispersions(self.measure(X, np.zeros(len(X))))
        of_categories = self.distances[len(numbers) :][: len(self.categories)]
        self.many_valued = self.categories[_strongest(of_categories, SELDOM_EQUAL, self.width)]

    def fill(self, X: Floats) -> Floats:
        """The numbers of these rows, with no gap."""
        return self._filled(X)[0]

    def _filled(self, X: Floats) -> tuple[Floats, Array]:
        """Also where the gaps were."""
        numbers = X if len(self.numbers) == self.width else X[:, self.numbers]
        empty, medians = np.isnan(numbers), self.knots[:, _kernel.KNOTS // 2]
        return np.where(empty, medians, numbers) if empty.any() else numbers, empty

    def measure(self, X: Floats, times: Floats) -> Points:
        numbers, empty = self._filled(X)
        coordinates = _kernel.ranks(numbers, self.knots, self._tails)
        if len(self.slots) > len(self.numbers):
            codes, gaps = X[:, self.categories], np.isnan(X[:, self.gaps])
            codes[np.isnan(codes)] = _EMPTY
            coordinates = np.concatenate([coordinates, codes, gaps], axis=1, dtype=np.float32)
        inside = np.minimum(np.maximum(numbers, self.low), self.high)
        values = ((inside - self.centre) * self.factor).astype(np.float32)
        return Points(
            coordinates, values, empty | (inside != numbers), times, np.ones(len(X), bool)
        )

    def find_levels(self, rows: Points, gains: Floats, least: float, most: int) -> Points:
        """Of categories that have many, the levels whose count × gain most exceeds `least`."""
        found = [np.empty((0, 3))]
        for dimension in len(self.numbers) + np.arange(len(self.categories)):
            codes = rows.coordinates[:, dimension]
            codes, counts = np.unique(codes[codes != _EMPTY], return_counts=True)
            if len(codes) > _MANY_LEVELS:
                found.append(np.c_[counts * gains[dimension], [dimension] * len(codes), codes])
        signals, dimensions, codes = np.concatenate(found).T
        best = _strongest(signals, least, most)
        coordinates = np.full((len(best), len(self.slots)), np.nan, np.float32)  # matches nothing
        coordinates[:, : len(self.numbers)] = 0
        coordinates[np.arange(len(best)), dimensions[best].astype(np.intp)] = codes[best]
        return _levels(coordinates, np.zeros((len(best), len(self.numbers)), np.float32), rows)

    def misses(self, X: Floats) -> bool:
        """Whether a column that was constant or empty has come alive in these rows."""
        now, before = X[:, self._idle], self._constants
        differs = (now == now) & ~(np.abs(now - before) <= _ROUNDING * np.abs(before))
        return bool(differs.sum(axis=0).max(initial=0) >= max(_ALIVE_ROWS, _ALIVE_SHARE * len(X)))


class SparseScales:
    """Wide sparse rows have values alone: no dimensions or relevances, and only the linear term.

    A column is divided by its largest size, and all by one number for a mean square norm of 1.
    """

    slot_count = 0
    slots = categories = many_valued = np.empty(0, np.intp)
    distances = variances = np.empty(0)

    def __init__(self, X: Any) -> None:
        used, self.width = np.abs(X.data) > _TINY, X.shape[1]
        self.numbers, column = np.unique(X.indices[used], return_inverse=True)
        sizes, largest = np.abs(X.data[used]), np.zeros(len(self.numbers))
        np.maximum.at(largest, column, sizes)
        self.factor = 1 / (largest * np.sqrt(np.sum((sizes / largest[column]) ** 2) / X.shape[0]))

    def measure(self, X: Any, times: Floats) -> Points:
        column, rows = self.numbers.searchsorted(X.indices), len(times)
        known = np.append(self.numbers, -1)[column] == X.indices
        data = (X.data[known] * self.factor[column[known]]).clip(-_FARTHEST, _FARTHEST)
        starts = np.append(0, known.cumsum())[X.indptr]
        values = type(X)((data, column[known], starts), (rows, len(self.numbers)), np.float32)
        none = np.empty((rows, 0), np.float32)
        return Points(none, values, none > 0, times, np.ones(rows, bool))

    def find_levels(self, rows: Points, gains: Floats, least: float, most: int) -> Points:
        """The columns whose sums of squares most exceed `least`, each as a unit vector."""
        values = rows.values
        best = _strongest(np.bincount(values.indices, values.data**2), least, most)
        cells = np.ones(len(best), np.float32), best, np.arange(len(best) + 1)
        units = type(values)(cells, (len(best), len(self.numbers)))
        return _levels(np.empty((len(best), 0), np.float32), units, rows)

    def misses(self, X: Any) -> bool:
        return False  # new columns come with every task, and wait for the next rebuild


Scales = DenseScales | SparseScales


def _quantiles(ordered: Floats, counts: Indices) -> Floats:
    """Columns × 127 values from the first `counts` of each row, placed alike from both ends."""
    lower = np.arange(1, _kernel.KNOTS + 1, 2) * counts[:, None] // (2 * _kernel.KNOTS)
    below = np.take_along_axis(ordered, lower, axis=1)
    above = np.take_along_axis(ordered, counts[:, None] - 1 - lower, axis=1)
    return np.c_[below[:, :-1], (below[:, -1] + above[:, -1]) / 2, above[:, -2::-1]]


def _dispersions(points: Points) -> tuple[Floats, Floats]:
    """The `distances` and `variances` of the dimensions."""
    (n, numbers), ordered = points.values.shape, np.sort(points.coordinates.T, axis=1)
    # Gini's identity: the mean of |a − b| over all pairs is 2 Σ_i (2i + 1 − n) a_(i) / n².
    # Pairing the two ends of the order keeps it exactly the same when a column changes sign.
    spans = (ordered[:numbers, ::-1] - ordered[:numbers]).astype(np.float64)
    distances = spans @ np.arange(n - 1.0, -n, -2) / n**2
    variances = np.mean(np.square(points.values, dtype=np.float64), axis=0)
    # Two rows differ in a code with the chance 1 − Σ share², as the indicators' variances sum to.
    counts = [np.unique(codes, return_counts=True)[1] for codes in ordered[numbers:]]
    differ = [1 - count @ count / n**2 for count in counts]
    return np.append(distances, differ), np.append(variances, differ)


def _strongest(signals: Array, least: float, most: int) -> Indices:
    """The positions of the `most` largest that exceed `least`."""
    return np.argsort(-signals, kind="stable")[: min(most, np.count_nonzero(signals > least))]


def _levels(coordinates: Singles, values: Any, rows: Points) -> Points:
    count = len(coordinates)
    is_altered = np.zeros((count, rows.is_altered.shape[1]), bool)
    return Points(
        coordinates, values, is_altered, np.full(count, rows.times[-1]), np.zeros(count, bool)
    )
