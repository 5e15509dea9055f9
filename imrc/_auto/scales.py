"""How rows are measured, so that neither units nor the names of levels matter.

A row has *parts*: its numbers, its categories, and whether each number that had gaps is empty.
The kernel measures distance between the parts' *places*: ranks for numbers, and codes for the
rest. The linear term multiplies the numbers' scaled *values*, and matches the codes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._arrays import Array, Floats, Indices, Singles, spread
from .._data.frames import stacked
from . import _kernel
from .sample import Sample

_KNOTS = 127  # of `_kernel.ranks`
# The rows that set the scales: a thousand, and more of a narrow table, to meet its rare values.
_FEWEST_ROWS, _CELLS = 1000, 100_000
_ROUNDING = 1e-13  # a column that varies by less than this share of its size is constant
_EMPTY = -2  # the code of a gap in a category; −1 is a level that the model has not met
# A scaled value is usually below 3. Single precision could not take much beyond this.
_FARTHEST = 100.0
# A column that was constant has come alive when it differs in this many of a task's rows, and in
# this share of them. Pixels and words, which come alive one by one, wait for the next rebuild.
_ALIVE_ROWS, _ALIVE_SHARE = 4, 0.4
_MANY_LEVELS = 12  # rows picked at random cover fewer levels than this well enough


@dataclass(frozen=True, eq=False)
class Points:
    """Rows as the covariance sees them.

    Attributes:
        places: Rows × parts, the numbers first.
        values: Rows × numbers, dense or sparse.
        whole: False for a point that is no row, but one level's effect in the linear term.
    """

    places: Singles
    values: Any
    times: Floats
    whole: Array

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, chosen: Indices | slice) -> Self:
        return type(self)(
            self.places[chosen], self.values[chosen], self.times[chosen], self.whole[chosen]
        )

    def __add__(self, more: Self) -> Self:
        return type(self)(
            np.concatenate([self.places, more.places]),
            stacked(self.values, more.values),
            np.concatenate([self.times, more.times]),
            np.concatenate([self.whole, more.whole]),
        )

    @cached_property
    def tiles(self) -> Singles:
        return _kernel.tiled(self.places)


@dataclass(frozen=True, eq=False)
class Scales:
    """The scales of dense rows.

    Attributes:
        numbers, categories, gaps: The columns that give each kind of part.
        knots: Numbers × 127 quantiles. The middle one fills a gap.
        low, high, centre, factor: A value is (x kept within low and high − centre) · factor.
        spreads: For each part, the mean distance between two rows.
        variances: For each part, its variance in the linear term.
        idle, idle_values: The other columns, and the one value of each.
    """

    width: int
    numbers: Indices
    categories: Indices
    gaps: Indices
    knots: Floats
    low: Floats
    high: Floats
    centre: Floats
    factor: Floats
    idle: Indices
    idle_values: Floats
    spreads: Floats
    variances: Floats

    @classmethod
    def of(cls, sample: Sample, clips: bool) -> Self:
        """With `clips`, an outlying number counts as the outermost knot."""
        categorical = sample.history.categorical
        X = sample[spread(len(sample), max(_FEWEST_ROWS, _CELLS // len(categorical)))].X
        ordered, filled = np.sort(X.T, axis=1), np.count_nonzero(X == X, axis=0)  # gaps sort last
        least, most = ordered[:, 0], ordered[np.arange(len(filled)), filled - 1]
        varies = most - least > _ROUNDING * np.maximum(np.abs(least), np.abs(most))
        has_gaps = (filled > 0) & (filled < len(X))

        numbers = np.flatnonzero(varies & ~categorical)
        knots = _quantiles(ordered[numbers], filled[numbers])
        # A value so rare that it lies beyond all knots is the column's only signal, and stays.
        clipped = clips & (knots[:, 0] < knots[:, -1])
        low = np.where(clipped, knots[:, 0], least[numbers])
        high = np.where(clipped, knots[:, -1], most[numbers])
        values = _filled(X[:, numbers], knots).clip(low, high)
        # √(deviation × range) ignores units, and unlike the deviation does not inflate rare values.
        factor = 1 / ((high - low) * np.sqrt(((values - low) / (high - low)).std(axis=0)))
        centre = values.mean(axis=0)
        if not clips:
            low, high = centre - _FARTHEST / factor, centre + _FARTHEST / factor

        idle = np.flatnonzero(~varies & ~has_gaps)
        categories = np.flatnonzero(categorical & (varies | has_gaps))
        gaps = np.flatnonzero(has_gaps & ~categorical)
        measures = (knots, low, high, centre, factor, idle, least[idle])
        scales = cls(len(categorical), numbers, categories, gaps, *measures, *np.empty((2, 0)))
        return scales._with_spreads(X)

    @cached_property
    def columns(self) -> Indices:
        """The column of each part."""
        return np.concatenate([self.numbers, self.categories, self.gaps])

    @cached_property
    def slots(self) -> Indices:
        """Where a tuning keeps each part's relevance: by column, and then again for the gaps."""
        return np.concatenate([self.numbers, self.categories, self.width + self.gaps])

    def points(self, X: Floats, times: Floats) -> Points:
        numbers, count = self.filled(X), len(self.numbers)
        places = np.empty((len(X), len(self.columns)), np.float32)
        places[:, :count] = _kernel.ranks(numbers, self.knots)
        if count < places.shape[1]:
            codes = X[:, self.categories]
            places[:, count : count + codes.shape[1]] = np.where(codes == codes, codes, _EMPTY)
            places[:, count + codes.shape[1] :] = np.isnan(X[:, self.gaps])
        values = (np.minimum(np.maximum(numbers, self.low), self.high) - self.centre) * self.factor
        return Points(places, values.astype(np.float32), times, np.ones(len(X), bool))

    def filled(self, X: Floats) -> Floats:
        """The numbers of these rows, with no gap."""
        return _filled(X if len(self.numbers) == self.width else X[:, self.numbers], self.knots)

    def products(self, rows: Points, centres: Points, slopes: Singles) -> Singles:
        """Σ_k slopes[k] · value_ik · value_jk for each pair."""
        return (rows.values * slopes) @ centres.values.T

    def levels(self, sample: Sample, gains: Floats, least: float, most: int) -> Points:
        """The levels that the rows say most about, of categories that have many.

        What they say of a level is its count times its part's gain, and must exceed `least`.
        """
        X, found = sample.history.rows["X"], [np.empty((0, 3))]
        for part, column in enumerate(self.categories, len(self.numbers)):
            codes = X[sample.rows, column]
            counts = np.bincount(codes[codes == codes].astype(np.intp))
            if np.count_nonzero(counts) > _MANY_LEVELS:
                found.append(np.c_[counts * gains[part], [part] * len(counts), : len(counts)])
        said, parts, codes = np.concatenate(found).T
        best = np.argsort(-said, kind="stable")[: min(most, np.count_nonzero(said > least))]
        places = np.full((len(best), len(self.columns)), np.nan, np.float32)  # NaN matches nothing
        places[:, : len(self.numbers)] = 0
        places[np.arange(len(best)), parts[best].astype(np.intp)] = codes[best]
        values = np.zeros((len(best), len(self.numbers)), np.float32)
        return Points(
            places, values, np.full(len(best), sample.times[-1]), np.zeros(len(best), bool)
        )

    def misses(self, X: Floats) -> bool:
        """Whether a column that was constant or empty has come alive in these rows."""
        if not len(self.idle):
            return False
        now, before = X[:, self.idle], self.idle_values
        differs = (now == now) & ~(np.abs(now - before) <= _ROUNDING * np.abs(before))
        return bool(differs.sum(axis=0).max() >= max(_ALIVE_ROWS, _ALIVE_SHARE * len(X)))

    def _with_spreads(self, X: Floats) -> Self:
        points, n, count = self.points(X, np.zeros(len(X))), len(X), len(self.numbers)
        ordered = np.sort(points.places.T, axis=1)
        # Gini's identity: the mean of |a − b| over all pairs is 2 Σ_i (2i + 1 − n) a_(i) / n².
        # Pairing the two ends of the order keeps it exactly the same when a column changes sign.
        spans = (ordered[:count, ::-1] - ordered[:count]).astype(np.float64)
        spreads = spans @ np.arange(n - 1.0, -n, -2) / n**2
        # Two rows differ in a code with the chance 1 − Σ share², which is also the summed variance
        # of the levels' indicators.
        shares = [np.unique(codes, return_counts=True)[1] / n for codes in ordered[count:]]
        differ = [1 - np.sort(share) @ np.sort(share) for share in shares]
        variances = np.mean(np.square(points.values, dtype=np.float64), axis=0)
        return replace(
            self, spreads=np.append(spreads, differ), variances=np.append(variances, differ)
        )


def _quantiles(ordered: Floats, counts: Indices) -> Floats:
    """Columns × 127 values from the first `counts` of each row, placed alike from both ends."""
    lower = (2 * np.arange(_KNOTS // 2 + 1) + 1) * counts[:, None] // (2 * _KNOTS)
    below = np.take_along_axis(ordered, lower, axis=1)
    above = np.take_along_axis(ordered, counts[:, None] - 1 - lower, axis=1)
    return np.c_[below[:, :-1], (below[:, -1] + above[:, -1]) / 2, above[:, -2::-1]]


def _filled(numbers: Floats, knots: Floats) -> Floats:
    empty = np.isnan(numbers)
    return np.where(empty, knots[:, _KNOTS // 2], numbers) if empty.any() else numbers
