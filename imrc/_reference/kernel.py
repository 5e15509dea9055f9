"""Twins of `_auto/_kernel.pyx`. They take its float32 arguments, and reckon in float64."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import indices, shaped
from .._arrays import Floats, Singles

_TILE, _KNOTS, _TERMS = 64, 127, 4
_FARTHEST = 10  # a distance at which the kernel stops falling


def ranks(X: ArrayLike, knots: ArrayLike) -> Singles:
    """(knots below − knots above) / 256 for each value of X, among the knots of its column."""
    X = shaped(X, "X", (None, None))
    knots = shaped(knots, "knots", (X.shape[1], _KNOTS))
    return (np.sign(X[:, :, None] - knots).sum(axis=2) / 256).astype(np.float32)


def tiled(places: ArrayLike) -> Singles:
    """Centres × columns as tiles × columns × 64 centres, padded with zeros."""
    places = shaped(places, "places", (None, None), np.float32)
    padded = np.pad(places, ((0, -len(places) % _TILE), (0, 0)))
    return padded.reshape(len(padded) // _TILE, _TILE, places.shape[1]).transpose(0, 2, 1).copy()


def covariances(
    rows: ArrayLike,
    tiles: ArrayLike,
    metric: Any,
    in_time: ArrayLike,
    when: ArrayLike,
    products: Singles,
    lower: bool,
) -> None:
    """Turn `products`, values_i·values_j for each pair, into covariances in place."""
    terms = _terms(rows, tiles, metric, products)[0]
    products[:] = np.sum(_by_row(in_time, when, products) * terms, axis=1)


def kernel_scores(
    rows: ArrayLike, tiles: ArrayLike, metric: Any, in_time: ArrayLike, dual: ArrayLike
) -> Floats:
    """Covariances without the values, times dualᵀ: rows × classes."""
    v = shaped(in_time, "in_time", (_TERMS, None), np.float32)
    dual = shaped(dual, "dual", (None, v.shape[1]), np.float32)
    terms = _terms(rows, tiles, metric, np.zeros((len(np.asarray(rows)), v.shape[1])))[0]
    return np.sum(v * terms, axis=1) @ dual.T


def covariances_gradient(
    rows: ArrayLike,
    tiles: ArrayLike,
    metric: Any,
    in_time: ArrayLike,
    when: ArrayLike,
    products: Singles,
    weights: ArrayLike,
) -> tuple[Singles, Floats, Floats]:
    """The gradients of Σ_{j ≤ i} weights[i, j]·covariance(i, j), where `tiles` holds `rows`."""
    terms, apart, equal = _terms(rows, tiles, metric, products)
    v = _by_row(in_time, when, products)
    W = np.tril(shaped(weights, "weights", products.shape, np.float32)).astype(np.float64)
    by_time = np.zeros(np.shape(in_time))
    np.add.at(by_time, np.asarray(when), W[:, None] * terms)
    by_linear = W * v[:, 1]
    by_distance = -W * (v[:, 2] * terms[:, 2] + 4 * v[:, 3] * terms[:, 3])
    products[:] = by_linear
    return (
        by_time.astype(np.float32),
        np.einsum("ij,ijk->k", by_distance, apart),
        np.einsum("ij,ijk->k", by_linear, equal),
    )


def inverse_factor(K: ArrayLike, least: float) -> Floats:
    """The lower triangular M with M K Mᵀ = I, less the rows that follow from earlier ones."""
    size = len(np.asarray(K))
    K, M = shaped(K, "K", (size, size)), np.zeros((size, size))
    for i in range(size):
        explained = M[:i, :i] @ K[i, :i]  # row i of the Cholesky factor
        variance = K[i, i] - explained @ explained
        if variance > least:
            M[i, : i + 1] = np.append(-explained @ M[:i, :i], 1) / np.sqrt(variance)
    return M


def _terms(
    rows: ArrayLike, tiles: ArrayLike, metric: Any, products: Any
) -> tuple[Floats, Floats, Floats]:
    """The terms, rows × 4 × centres, and each pair's distance and equality in each column."""
    numbers, rates, gains = metric
    rows = shaped(rows, "rows", (None, None), np.float32)
    columns, count = rows.shape[1], products.shape[1]
    if not 0 <= numbers <= columns:
        raise ValueError(f"numbers must lie from 0 to {columns}, not {numbers}")
    tiles = shaped(tiles, "tiles", (-(-count // _TILE), columns, _TILE), np.float32)
    rates = shaped(rates, "rates", (columns,), np.float32)
    gains = shaped(gains, "gains", (columns,), np.float32)
    if len(products) != len(rows):
        raise ValueError(f"products must have {len(rows)} rows, not {len(products)}")

    centres = tiles.transpose(0, 2, 1).reshape(len(tiles) * _TILE, columns)[:count]
    own, is_code = rows[:, None].astype(np.float64), np.arange(columns) >= numbers
    apart = np.where(is_code, own != centres, np.abs(own - centres))
    equal = is_code * (own == centres) * 1.0
    k = np.exp(-np.minimum(apart @ rates, _FARTHEST))
    return np.stack([np.ones(k.shape), products + equal @ gains, k, k**4], axis=1), apart, equal


def _by_row(in_time: ArrayLike, when: ArrayLike, products: Singles) -> Singles:
    v = shaped(in_time, "in_time", (None, _TERMS, products.shape[1]), np.float32)
    return v[indices(when, "when", len(products), len(v))]
