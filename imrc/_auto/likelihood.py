"""The marginal likelihood of a block of rows, and its gradient by the tuning's logarithms.

With targets Y (rows × C classes), K the covariance plus the noise, and A = K⁻¹ Y:

    log likelihood = −½ Σ Y ⊙ A − ½ (C − 1) log det K      (the C targets of a row sum to zero)
    ∂ / ∂θ         = Σ W ⊙ ∂K/∂θ,   W = ½ (A Aᵀ − (C − 1) K⁻¹)

A row of weight w has its noise divided by w, and counts w times in the noise's normalising
constant, so that a row of no weight says nothing about the noise either.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import Floats, Singles
from . import _kernel
from .covariance import Covariance, distinct
from .factor import InverseFactor, add_to_diagonal
from .scales import Points
from .tuning import LENGTHS, NOISE, QUICK, RELEVANCES, SHARPNESS, SLOW, VARIANCES


class Block(NamedTuple):
    """Rows whose likelihood is taken together. `noise` is each one's as a multiple of σ²."""

    points: Points
    targets: Singles
    weights: Floats
    noise: Floats


class Slopes(NamedTuple):
    """Gradients of the log likelihood.

    Attributes:
        by_log: By each logarithm of the tuning.
        by_lag: By a covariance of the terms at each of `lags` alone, which shows a season.
    """

    by_log: Floats
    by_lag: Singles
    lags: Singles


def log_likelihood(covariance: Covariance, block: Block) -> float:
    K = covariance.between(block.points, block.points, lower=True)
    factor, freedom = _factor(K, covariance, block), block.targets.shape[1] - 1
    misfit = np.sum(np.square(factor.whiten(block.targets.T), dtype=np.float64))
    half_log_det = -np.log(np.maximum(factor.diagonal(), 1e-30), dtype=np.float64).sum()
    unweighed = np.sum(1 - block.weights) * np.log(covariance.memory.noise) / 2
    return float(-misfit / 2 - freedom * (half_log_det - unweighed))


def slopes(covariance: Covariance, block: Block, logs: Floats) -> Slopes:
    """At the `logs` that the covariance was made from."""
    points, memory, scales = block.points, covariance.memory, covariance.scales
    times, when = distinct(points.times)
    lags = np.abs(times[:, None] - points.times).astype(np.float32)  # times × rows
    shapes, variances = memory.shapes(lags), memory.variances.astype(np.float32)
    pairs = (points.places, points.tiles, covariance.metric, variances @ shapes, when)
    products = scales.products(points, points, covariance.slopes)
    _kernel.covariances(*pairs, K := products.copy(), True)

    freedom = block.targets.shape[1] - 1
    W = _factor(K, covariance, block).inverse()
    A = W @ block.targets
    W *= -freedom
    W += np.matmul(A, A.T.copy(), out=K)
    # The compiled loop sums over j ≤ i, so it takes twice the W above, but once on the diagonal.
    add_to_diagonal(W, -W.diagonal() / 2)
    by_time, by_rate, by_gain = _kernel.covariances_gradient(*pairs, products, W)
    if len(covariance.slopes):
        by_gain[: len(covariance.slopes)] = np.sum(points.values * (products @ points.values), 0)

    by_log = np.zeros(len(logs))
    by_log[VARIANCES] = (variances * (by_time @ shapes.transpose(0, 2, 1)).sum(axis=0)).ravel()
    fading = slice(SLOW, QUICK + 1)  # ∂ exp(−Δ/L) / ∂ log L = exp(−Δ/L) · Δ/L
    by_shape = variances[:, fading].T @ by_time * shapes[:, fading]
    by_log[LENGTHS] = np.sum(by_shape * lags[:, None], axis=(0, 2)) / memory.lengths
    by_noise = W.diagonal() @ (block.noise / block.weights)
    by_noise += freedom * np.sum(1 - block.weights) / (2 * memory.noise)
    by_log[NOISE] = by_noise * np.exp(logs[NOISE])

    # Rates and gains are scaled over the parts, so what one part gains the others lose.
    by_rate, by_gain = by_rate * covariance.rates, by_gain * covariance.gains
    distance_shares = covariance.rates * scales.spreads / np.exp(logs[SHARPNESS])
    by_log[SHARPNESS] = by_rate.sum()
    by_log[RELEVANCES][scales.slots] = (by_rate - by_rate.sum() * distance_shares) + 2 * (
        by_gain - by_gain.sum() * covariance.gains * scales.variances
    )
    return Slopes(by_log, variances.sum(axis=1) @ by_time, lags)


def _factor(K: Singles, covariance: Covariance, block: Block) -> InverseFactor:
    noise = covariance.memory.noise * block.noise / block.weights
    return InverseFactor.of(add_to_diagonal(K, noise), noise.min())
