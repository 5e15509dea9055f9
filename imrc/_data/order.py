"""One order for a task's rows, however they came.

Samples, folds and codes follow this order, so it must not depend on the order of the input, on a
column's unit or sign, or on what classes and levels are called. Rows are sorted by these keys,
each of which only breaks the ties of those before it:

1. how far the row's numbers lie from the task's mean,
2. its pattern of class, levels and weight, told without their names,
3. on which side of the mean its numbers lie,
4. the names of its class and levels, where these are new to the model.

Only rows that mirror each other reach 3 and 4, and nothing else could tell those apart.
"""

from typing import Any

import numpy as np

from .._util.arrays import Array, Floats, Indices

_ROUNDING = 1e-14  # a column whose spread is this share of its size varies by rounding alone
_GAP_SHARE = (
    0.7390851  # a gap counts as this squared distance: any value that data is unlikely to hit
)
_SMALLEST_TOTAL = 1e-300  # of squares, whose inverse is still finite
_ROUNDS = 2  # a new level is told by its rows, and then by the levels that those rows have


def canonical_order(X: Any, coded: Indices, codes: Floats, w: Floats) -> Indices:
    """Positions that put the rows of one task in order.

    Args:
        X: Rows × columns, sparse, or dense with NaN for gaps. A dense X is overwritten.
        coded: The columns of X that hold codes, not numbers.
        codes: Rows × (1 + coded columns): the class and then the levels. NaN is a gap. A value
            that has no code yet is negative, and falls as its name rises.
        w: The weights.
    """
    if len(w) == 1:
        return np.zeros(1, np.intp)
    distance, side = _dense_keys(X, coded) if isinstance(X, np.ndarray) else _sparse_keys(X)
    # Single precision lets rows tie that differ by rounding alone.
    distance = distance.astype(np.float32)
    order = np.argsort(distance)
    ordered = distance[order]
    if np.all(ordered[1:] != ordered[:-1]):
        return order
    names = -codes[:, (codes < 0).any(axis=0)].T
    pattern = _pattern(distance, np.append(0, coded + 1), codes, w)
    return np.lexsort((*names[::-1], side.astype(np.float32), pattern, distance))


def _dense_keys(X: Floats, coded: Indices) -> tuple[Floats, Floats]:
    """Σ_j c_j z²_ij and Σ_j c_j z_ij, where z is a column standardised to a sum of squares of 1.

    The factors c_j = log(j + 2) are unequal, so that two columns do not stand in for each other.
    """
    z = X  # in place, since one task may fill much of the memory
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


def _pattern(distance: Array, columns: Indices, codes: Floats, w: Floats) -> Array:
    """A hash of each row's codes, in which a value without a code is known by the rows it is in.

    This is the colour refinement of graph isomorphism tests. Sums wrap around, in any order alike.
    """
    gaps, new = np.isnan(codes), codes < 0
    ids = np.where(gaps, 0, codes).astype(np.int64) + (columns << 32)  # distinct between columns
    cells = _hashed(np.where(new, (columns << 32) - 1, ids)) * ~gaps
    own = _hashed(distance.view(np.int32)) + _hashed(
        (w / w.max()).astype(np.float32).view(np.int32) + 1
    )
    pattern = _hashed(own + cells.sum(axis=1))
    if new.any():
        row, (values, value) = new.nonzero()[0], np.unique(ids[new], return_inverse=True)
        for _ in range(_ROUNDS):
            sums = np.zeros(len(values), np.uint64)
            np.add.at(sums, value, pattern[row])
            cells[new] = _hashed(cells[new] + sums[value])
            pattern = _hashed(own + cells.sum(axis=1))
    return pattern


def _hashed(values: Array) -> Array:
    """Integers scattered over 64 bits, by the finaliser of SplitMix64."""
    bits = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
