"""Twins of the loops behind AutoIMRC's linear and kernel maps."""

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Array, Floats, Singles
from .arguments import at_least, floats, indices, shaped, typed


def column_scales(X: ArrayLike, rows: ArrayLike) -> tuple[Floats, Floats]:
    """Each column's mean, and factors 1 / √(deviation × range) for a mean square norm of 1."""
    X = floats(X, "X", 2)
    X = X[indices(rows, "rows", None, len(X))]
    at_least(len(X), "the number of rows", 1)
    centre, deviation, extent = X.mean(axis=0), (X - X[0]).std(axis=0), np.ptp(X, axis=0)
    varying = (extent > 1e-13 * np.abs(centre)) & (deviation > 1e-150)
    factor = np.zeros(len(centre))
    factor[varying] = (deviation * extent)[varying] ** -0.5
    factor[varying] /= np.linalg.norm(factor * deviation)
    return centre, factor


def scaled_columns(X: ArrayLike, rows: ArrayLike, centre: ArrayLike, factor: ArrayLike) -> Singles:
    """A row of ones, then each scaled column whose factor is not zero, in steps of 2^−12."""
    X = floats(X, "X", 2)
    X = X[indices(rows, "rows", None, len(X))]
    centre, factor = shaped(centre, "centre", X.shape[1:]), shaped(factor, "factor", X.shape[1:])
    scaled = np.rint((X - centre) * (4096 * factor)) / 4096
    return np.vstack([np.ones(len(X)), scaled.T[factor != 0]]).astype(np.float32)


def ranks(columns: ArrayLike, knots: ArrayLike) -> Array:
    """For each value, the knots of its feature below it plus those at or below it."""
    values = floats(columns, "columns", 2)[:, :, None]
    marks = shaped(knots, "knots", (len(values), 127))[:, None, :]
    return ((marks < values).sum(axis=2) + (marks <= values).sum(axis=2)).astype(np.uint8)


def laplacian_gram(support: ArrayLike, rate: float) -> Singles:
    """exp(−rate ‖a − b‖₁) for each pair of rows in `support`, which is features × rows."""
    support = typed(support, "support", np.uint8, (None, None))
    return _kernel(support, support, rate).astype(np.float32)


def kernel_scores(queries: ArrayLike, support: ArrayLike, rate: float, mu: ArrayLike) -> Singles:
    """The same kernel between `queries` and `support`, times μᵀ."""
    support = typed(support, "support", np.uint8, (None, None))
    queries = typed(queries, "queries", np.uint8, (len(support), None))
    mu = typed(mu, "mu", np.float32, (None, support.shape[1]))
    return (_kernel(queries, support, rate) @ mu.T).astype(np.float32)


def _kernel(a: Array, b: Array, rate: float) -> Floats:
    return np.exp(-rate * np.abs(a[:, :, None].astype(int) - b[:, None, :]).sum(axis=0))
