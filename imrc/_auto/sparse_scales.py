"""How wide sparse rows are measured. They have values alone, and so only the linear term."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._arrays import Floats, Indices, Singles
from .sample import Sample
from .scales import Points

_FARTHEST = 100.0  # times a column's largest value so far; single precision takes little more


@dataclass(frozen=True, eq=False)
class SparseScales:
    """The columns in use, and for each the factor that makes a value of it.

    A column is divided by its largest size, and all by one number, so that a row's mean square
    norm is 1. There are too many to have relevances, so there are no parts.
    """

    width: int
    numbers: Indices
    factor: Floats

    slots = categories = np.empty(0, np.intp)
    spreads = variances = np.empty(0)

    @classmethod
    def of(cls, sample: Sample) -> Self:
        X = sample.X
        used = X.data != 0
        numbers, column = np.unique(X.indices[used], return_inverse=True)
        sizes, largest = np.abs(X.data[used]), np.zeros(len(numbers))
        np.maximum.at(largest, column, sizes)
        norm = np.sqrt(np.sum((sizes / largest[column]) ** 2) / len(sample))
        return cls(X.shape[1], numbers.astype(np.intp), 1 / (largest * norm))

    def points(self, X: Any, times: Floats) -> Points:
        from scipy.sparse import csr_array

        column = self.numbers.searchsorted(X.indices)
        known = np.append(self.numbers, -1)[column] == X.indices
        data = (X.data[known] * self.factor[column[known]]).clip(-_FARTHEST, _FARTHEST)
        starts = np.append(0, known.cumsum())[X.indptr]
        shape = (len(times), len(self.numbers))
        values = csr_array((data.astype(np.float32), column[known], starts), shape)
        return Points(
            np.empty((len(times), 0), np.float32), values, times, np.ones(len(times), bool)
        )

    def products(self, rows: Points, centres: Points, slopes: Singles) -> Singles:
        return np.ascontiguousarray((centres.values @ rows.values.T).toarray().T, np.float32)

    def levels(self, sample: Sample, gains: Floats, least: float, most: int) -> Points:
        """The columns that the rows say most about, as `Scales.levels` gives the levels."""
        from scipy.sparse import csr_array

        values = self.points(sample.X, sample.times).values
        said = np.bincount(values.indices, values.data**2, len(self.numbers))
        best = np.argsort(-said, kind="stable")[: min(most, np.count_nonzero(said > least))]
        count = len(best)
        units = csr_array(
            (np.ones(count, np.float32), best, np.arange(count + 1)), (count, len(self.numbers))
        )
        times = np.full(count, sample.times[-1])
        return Points(np.empty((count, 0), np.float32), units, times, np.zeros(count, bool))

    def misses(self, X: Any) -> bool:
        """New columns come with every task, and wait for the next rebuild."""
        return False
