"""One order for a task's rows, however they came.

Samples and folds follow this order, so it must depend neither on the order of the input nor on a
column's unit. Rows are sorted by how far their numbers lie from the task's mean. Ties go by the
side of the mean on which they lie, and then by class, levels, weight and id.
"""

from typing import Any

import numpy as np

from .._arrays import Floats, Indices
from .history import Batch

_ROUNDING = 1e-14  # a column whose spread is this share of its size varies by rounding alone
_GAP_SHARE = 0.7390851  # a gap's squared distance: any value that data is unlikely to hit
_SMALLEST_TOTAL = 1e-300  # of squares, whose inverse is still finite


def in_order(batch: Batch, categories: Indices) -> Batch:
    """`categories` are the columns that hold codes, and not numbers."""
    X = batch.X
    if len(batch.y) == 1:
        return batch
    keys = _dense_keys(X, categories) if isinstance(X, np.ndarray) else _sparse_keys(X)
    distance, side = (key.astype(np.float32) for key in keys)  # so that rounding breaks no tie
    order = np.argsort(distance)
    ordered = distance[order]
    if np.any(ordered[1:] == ordered[:-1]):
        codes = X[:, categories].T if len(categories) else ()
        order = np.lexsort((batch.id, batch.w, *codes, batch.y, side, distance))
    return batch.only(order)


def _dense_keys(X: Floats, coded: Indices) -> tuple[Floats, Floats]:
    """Σ_j c_j z²_ij and Σ_j c_j z_ij, where z is a column standardised to a sum of squares of 1.

    The factors c_j = log(j + 2) are unequal, so that two columns do not stand in for each other.
    """
    z = X.copy()
    z[:, coded] = 0
    gaps = np.isnan(z)
    has_gaps = bool(gaps.any())
    origin = np.fmax.reduce(z, axis=0) if has_gaps else z[0].copy()
    z -= origin  # first, so that a large offset costs no precision in the mean
    filled: Any = len(z)
    if has_gaps:
        z[gaps], filled = 0, np.maximum(len(z) - gaps.sum(axis=0), 1)
    z -= z.sum(axis=0) / filled
    if has_gaps:
        z[gaps] = 0

    totals = np.einsum("ij,ij->j", z, z)
    varies = totals > np.fmax(filled * (_ROUNDING * origin) ** 2, _SMALLEST_TOTAL)
    totals, factors = np.where(varies, totals, np.inf), np.log(np.arange(2, 2 + z.shape[1]))
    # Adding a constant keeps a side of 0 from being told by its rounding error.
    side = z @ (factors / np.sqrt(totals)) + factors.sum()
    distance = np.square(z, out=z) @ (factors / totals)
    if has_gaps:
        distance += np.einsum("ij,j->i", gaps, _GAP_SHARE * factors * ~gaps.all(axis=0))
    return distance, side


def _sparse_keys(X: Any) -> tuple[Floats, Floats]:
    """As `_dense_keys`, but about zero instead of the mean, and over the filled cells alone."""
    _, column = np.unique(X.indices, return_inverse=True)
    z = X.data / np.sqrt(np.maximum(np.bincount(column, X.data**2), _SMALLEST_TOTAL))[column]
    row, factors = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)), np.log(X.indices + 2.0)
    distance, side = (np.bincount(row, factors * terms, X.shape[0]) for terms in (z * z, z))
    return distance.astype(np.float64), side.astype(np.float64)
