"""Split a rule's raw scores among the columns, beside a typical row.

The linear term is a sum over parts already. The kernel terms are g(D) of a distance D = Σ_k D_k to
each point z. With D̄_k the mean of D_k over typical rows, part k gets

    (D_k − D̄_k) · (g(D) − g(D̄)) / (D − D̄)

These are the Aumann-Shapley values of g on the line from D̄ to D, and they sum to g(D) − g(D̄).
"""

import numpy as np

from .._arrays import Array, Floats, Singles
from .expansion import Expansion
from .scales import Scales
from .tuning import BROAD, LINEAR, NARROW

_CELLS_AT_ONCE = 2**18  # rows × parts × points, which stay in the cache
_FARTHEST = 10  # the distance at which the compiled kernel stops falling
_APART = 1e-2  # nearer than this, the slope of g serves better than a rounded difference


class Reasons:
    """For dense rows. `base` is the mean score of the typical rows."""

    def __init__(self, expansion: Expansion, typical: Floats) -> None:
        assert isinstance(expansion.covariance.scales, Scales)
        self._expansion, self._scales = expansion, expansion.covariance.scales
        self._usual = sum(self._apart(rows).sum(axis=0) for rows in self._chunks(typical))
        self._usual /= len(typical)  # parts × points
        self._mean = np.concatenate(list(map(self._by_part, self._chunks(typical)))).mean(axis=0)
        self.base = expansion.scores(typical).mean(axis=0)

    def of(self, X: Floats) -> Floats:
        """Rows × columns × classes. Up to rounding, a row's sum is its score less `base`."""
        values = np.zeros((len(X), self._scales.width, len(self.base)))
        if len(X):
            parts = np.concatenate(list(map(self._by_part, self._chunks(X)))) - self._mean
            columns, gaps = self._scales.columns, len(self._scales.gaps)
            own = len(columns) - gaps  # a number and its gaps share a column
            values[:, columns[:own]] = parts[:, :own]
            values[:, columns[own:]] += parts[:, own:]
        return values

    def _chunks(self, X: Floats) -> list[Floats]:
        step = max(_CELLS_AT_ONCE // max(self._expansion.points.places.size, 1), 1)
        return [X[start : start + step] for start in range(0, len(X), step)]

    def _apart(self, X: Floats) -> Singles:
        """Rows × parts × points: the distance between ranks, and 1 between unequal codes."""
        count, others = len(self._scales.numbers), self._expansion.points.places.T
        own = self._scales.points(X, np.empty(len(X))).places[:, :, None]
        apart = np.empty((len(X), *others.shape), np.float32)
        np.abs(own[:, :count] - others[:count], out=apart[:, :count])
        apart[:, count:] = own[:, count:] != others[count:]
        return apart

    def _by_part(self, X: Floats) -> Floats:
        """Rows × parts × classes, up to a constant for each part."""
        expansion, scales, count = self._expansion, self._scales, len(self._scales.numbers)
        _, rates, gains = expansion.covariance.metric
        in_time, dual, excess = expansion.in_time, expansion.dual, self._apart(X) - self._usual
        parts = np.zeros((len(X), len(rates), len(dual)))
        parts[:, count:] = -gains[count:, None] * (excess[:, count:] @ (dual * in_time[LINEAR]).T)
        if not expansion.covariance.has_kernel:
            values = (scales.filled(X) - scales.centre) * scales.factor
            parts[:, :count] = values[:, :, None] * expansion.slopes.T
            return parts

        def g(distance: Array) -> Array:
            k = np.exp(-np.minimum(distance, _FARTHEST))
            return in_time[BROAD] * k + in_time[NARROW] * np.square(k * k)

        usual, change = rates @ self._usual, rates @ excess  # points; rows × points
        step = np.copysign(np.maximum(np.abs(change), _APART), change)
        middle = usual + change / 2
        slopes = (g(middle + step / 2) - g(middle - step / 2)) / step
        parts += rates[:, None] * ((excess * slopes[:, None]) @ dual.T)
        parts[:, :count] += (
            scales.points(X, np.empty(len(X))).values[:, :, None] * expansion.slopes.T
        )
        return parts
