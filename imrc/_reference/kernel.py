"""Twins of `_auto/_kernel.pyx`. They take its float32 arguments, and reckon in float64."""

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Floats, Singles

_TILE = 64
_FARTHEST = 10  # a distance at which the kernel stops falling


def ranks(X: ArrayLike, knots: ArrayLike) -> Singles:
    """(knots below − knots above) / 256 for each value of X, among the knots of its column."""
    return (np.sign(np.asarray(X)[:, :, None] - np.asarray(knots)).sum(axis=2) / 256).astype(
        np.float32
    )


def tiled(coordinates: ArrayLike) -> Singles:
    """Points × dimensions as tiles × dimensions × 64 points, padded with zeros."""
    coordinates = np.asarray(coordinates, np.float32)
    padded = np.pad(coordinates, ((0, -len(coordinates) % _TILE), (0, 0)))
    return padded.reshape(len(padded) // _TILE, _TILE, padded.shape[1]).transpose(0, 2, 1).copy()


def covariances(pairs: tuple, products: Singles, lower: bool) -> None:
    """Turn `products` into covariances in place."""
    v, terms, _, _ = _terms(pairs, products)
    products[:] = np.sum(v * terms, axis=1)


def kernel_scores(pairs: tuple, dual: ArrayLike) -> Floats:
    """The covariances with no products, times dualᵀ: rows × classes."""
    v, terms, _, _ = _terms(pairs, 0)
    return np.sum(v * terms, axis=1) @ np.asarray(dual, np.float32).T


def covariances_gradient(
    pairs: tuple, products: Singles, weights: ArrayLike
) -> tuple[Singles, Floats, Floats]:
    """The gradients of Σ_{j ≤ i} weights[i, j]·covariance(i, j), where the tiles hold the rows."""
    (v, terms, apart, equal), (in_time, when) = _terms(pairs, products), pairs[-2:]
    W, by_time = np.tril(np.asarray(weights, np.float64)), np.zeros(np.shape(in_time))
    np.add.at(by_time, when, W[:, None] * terms)
    products[:] = by_linear = W * v[:, 1]
    by_distance = -W * (v[:, 2] * terms[:, 2] + 4 * v[:, 3] * terms[:, 3])
    by_rates = np.einsum("ij,ijk->k", by_distance, apart)
    return by_time.astype(np.float32), by_rates, np.einsum("ij,ijk->k", by_linear, equal)


def inverse_factor(K: ArrayLike, least: float) -> Floats:
    """The lower triangular M with M K Mᵀ = I, less the rows that follow from earlier ones."""
    K, M = np.asarray(K, np.float64), np.zeros(np.shape(K))
    for i in range(len(K)):
        explained = M[:i, :i] @ K[i, :i]  # row i of the Cholesky factor
        variance = K[i, i] - explained @ explained
        if variance > least:
            M[i, : i + 1] = np.append(-explained @ M[:i, :i], 1) / np.sqrt(variance)
    return M


def _terms(pairs: tuple, products: ArrayLike) -> tuple[Floats, Floats, Floats, Floats]:
    """v and the terms, rows × terms × points; each pair's distance and equality by dimension."""
    rows, tiles, numbers, rates, gains, in_time, when = pairs
    points = tiles.transpose(0, 2, 1).reshape(len(tiles) * _TILE, len(rates))[: in_time.shape[2]]
    own, is_code = rows[:, None].astype(np.float64), np.arange(len(rates)) >= numbers
    apart = np.where(is_code, own != points, np.abs(own - points))
    equal = is_code * (own == points) * 1.0
    k = np.exp(-np.minimum(apart @ rates, _FARTHEST))
    terms = np.stack([np.ones(k.shape), products + equal @ gains, k, k**4], axis=1)
    return in_time[when], terms, apart, equal
