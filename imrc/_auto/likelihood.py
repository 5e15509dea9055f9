"""How likely the labels are under a covariance.

The marginal likelihood of all rows would cost their cube, so blocks of rows stand in for it. They
are drawn afresh for each step, so that a search still sees thousands. With a block's targets Y
(rows × C classes), K its covariance plus the noise, and A = K⁻¹ Y:

    log likelihood = −½ Σ Y ⊙ A − ½ (C − 1) log det K      (the C targets of a row sum to zero)
    ∂ / ∂θ         = Σ W ⊙ ∂K/∂θ,   W = ½ (A Aᵀ − (C − 1) K⁻¹)

A row of weight w has its noise divided by w, and counts w times in the noise's normalising
constant, so that a row of no weight says nothing about the noise either.
"""

from collections.abc import Iterator
from itertools import count, repeat
from typing import NamedTuple

import numpy as np

from .._arrays import Floats, Indices, Singles, groups, spread
from .factor import factorise
from .kernel import Gradient, Kernel, Tuning
from .sample import TUNING, Sample, indicators, shrink
from .scales import DenseScales, Points


class Block(NamedTuple):
    """Rows whose likelihood is taken together."""

    points: Points
    targets: Singles
    weights: Floats
    noise: Floats  # each row's, as a multiple of the kernel's


def log_likelihood(kernel: Kernel, block: Block) -> float:
    K = kernel.between(block.points, block.points, lower=True)
    factor, freedom = factorise(K, kernel.noise * block.noise), block.targets.shape[1] - 1
    misfit = np.sum(np.square(factor.whiten(block.targets.T), dtype=np.float64))
    normaliser = factor.log_determinant() - np.sum(1 - block.weights) * np.log(kernel.noise)
    return float(-(misfit + freedom * normaliser) / 2)


def differentiate(kernel: Kernel, tuning: Tuning, block: Block) -> Gradient:
    """Of the log likelihood, at the kernel's `tuning`."""
    (K, gradient), freedom = kernel.differentiable(block.points), block.targets.shape[1] - 1
    factor = factorise(K, kernel.noise * block.noise)
    A, W = factor.solve(block.targets.T).T, factor.inverse()
    W *= -freedom
    W += np.matmul(A, A.T.copy(), out=K)
    np.einsum("ii->i", W)[:] /= 2  # a sum over j ≤ i takes twice the W above, but not for j = i
    by_logs, by_lag = gradient(W)
    by_noise = W.diagonal() @ block.noise + freedom * np.sum(1 - block.weights) / (2 * kernel.noise)
    return Gradient(by_logs._replace(noise=by_noise * np.exp(tuning.logs.noise)), by_lag)


# A block costs the cube of its rows, so it has this many for each √row, within limits. Two blocks
# cost a quarter of one that is twice as large.
_PER_ROOT_ROW, _ROWS, _BLOCKS = 4, (256, 512), 2
_MOST_POWER = 2.0  # of the blocks' likelihood, so that the luck of one draw does not decide
_FEW_RARE_ROWS = 20  # are outliers to a normal likelihood, so with this many its power is halved
_MOST_CELLS = 4_000_000  # of a block; very wide tables get shorter ones
_RECENCY = 0.5  # mild, since old rows alone show what lasts
# Rows drawn at random hardly ever share a level of a category that has hundreds, and so say nothing
# of it. Up to this many such categories get a block each, from this share of their levels.
_MOST_CATEGORIES, _SHARE_OF_LEVELS = 4, 0.08


def _block_size(sample: Sample) -> int:
    rows = np.clip(_PER_ROOT_ROW * np.sqrt(len(sample)), *_ROWS)
    return int(np.clip(_MOST_CELLS // max(len(sample.scales.slots), 1), 50, rows))


def likelihood_power(sample: Sample) -> float:
    """Blocks that are a small part of the rows count for more against the prior.

    Many classes count for less, since a row's C − 1 indicators hold only one label.
    """
    rare = len(sample) - np.bincount(sample.y).max()
    undrawn = max(len(sample) / (_BLOCKS * _block_size(sample)), 1)
    power = min(undrawn / np.sqrt(len(sample.codes) - 1), _MOST_POWER)
    return power * rare / (rare + _FEW_RARE_ROWS * max(1 - 2 * rare / len(sample), 0))


def draw_blocks(sample: Sample) -> Iterator[list[Block]]:
    """The blocks of one step after another, which are the same if one holds all the rows."""
    size, noise = _block_size(sample), _row_noise(sample)
    odds = sample.odds(sample.shares(), _RECENCY)
    weights = np.maximum(sample.weights / sample.unit_weight, 1e-6)  # keeps a row's noise finite
    frequencies, columns = sample.frequencies, sample.scales.many_valued[:_MOST_CATEGORIES]

    def make_block(rows: Indices) -> Block:
        # The targets of the classes that these rows have, with a variance of 1 for each freedom.
        y = (np.bincount(sample.y[rows]) > 0).cumsum()[sample.y[rows]] - 1
        shares = shrink(np.bincount(y, frequencies[rows], minlength=2))
        deviation = float(np.sqrt((1 - shares @ shares) / (len(shares) - 1)))
        relative = noise[rows] / noise[rows].mean() / weights[rows]
        targets = indicators(y, shares) / deviation
        return Block(sample.points[rows], targets, weights[rows], relative)

    def draw_few_levels(column: int, purpose: int) -> Indices:
        codes = np.nan_to_num(sample.history.rows["X"][sample.rows, column] + 1)
        lots = sample.lots(purpose, keys=codes)  # a level's rows share one
        share = max(_SHARE_OF_LEVELS, size / len(sample))
        in_pool = lots <= np.quantile(lots, share, method="higher")
        return sample.draw(size, np.where(in_pool, odds, 1e-200), purpose + 1)

    if (blocks := min(round(len(sample) / size), _BLOCKS)) <= 1:
        yield from repeat([make_block(np.arange(len(sample)))])
    # Each tuning has lots of its own, so that a search which goes on from the last sees other rows.
    first = TUNING + 1000 * (sample.history.forgotten + sample.tasks[-1])
    for purpose in count(first, 2 + 2 * _MOST_CATEGORIES):
        rows = sample.draw(blocks * size, odds, purpose)
        block = (sample.lots(purpose + 1)[rows] * blocks).astype(np.intp)
        parts = [rows[some] for some in groups(block)]
        if len(columns) and len(rows) < len(sample):
            parts += [draw_few_levels(j, purpose + 2 + 2 * k) for k, j in enumerate(columns)]
        yield list(map(make_block, parts))


_COMMON_SHARE = 0.7  # of the largest class; below it the rows' variances hardly differ
_MOST_NUMBERS = 60  # with more, rows differ little in their length, which is what misleads
_POOLED_RARE_ROWS = 5  # a task's share is drawn to that of all by as many rows as hold this many
_RISK_ROWS, _NEWTON_STEPS = 8000, 6  # enough for a rough fit
_LONGEST_STEP = 4  # in any row's log odds; Newton's step may overshoot
_EVEN_PART = 0.1  # of each row's variance, so that no row counts as more than ten


def _row_noise(sample: Sample) -> Floats:
    """A rough p(1 − p) of each row, as a multiple of the mean, where one class is most rows.

    With a rare class that variance differs a hundredfold. A likelihood that took it to be even
    would explain the risky rows' noise as a linear term that changes with every task. So p comes
    from a ridge logistic regression on the numbers, offset by the log odds in the row's task.
    """
    counts, scales = np.bincount(sample.y), sample.scales
    is_even = counts.max() < _COMMON_SHARE * len(sample) or len(scales.numbers) > _MOST_NUMBERS
    if is_even or not isinstance(scales, DenseScales):
        return np.ones(len(sample))
    y, weights = sample.y != counts.argmax(), sample.weights / sample.unit_weight
    share = (weights @ y + 0.5) / (weights.sum() + 1)
    task = np.unique(sample.times, return_inverse=True)[1]
    rare = np.bincount(task, weights * y) + _POOLED_RARE_ROWS
    common = np.bincount(task, weights * ~y) + _POOLED_RARE_ROWS * (1 / share - 1)
    offsets = np.log(rare / common)[task]
    X = np.c_[sample.points.values, np.ones(len(sample))]

    def predict(X: Floats, offsets: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.clip(offsets + X @ theta, -30, 30)))

    some, theta = spread(len(sample), _RISK_ROWS), np.zeros(X.shape[1])
    Z, y, weights = X[some], y[some], weights[some]
    for _ in range(_NEWTON_STEPS):
        p = predict(Z, offsets[some])
        hessian = (Z.T * (weights * p * (1 - p))) @ Z + np.eye(len(theta))
        step = np.linalg.solve(hessian, (weights * (y - p)) @ Z - theta)
        theta += step / max(np.abs(Z @ step).max() / _LONGEST_STEP, 1)
    p = predict(X, offsets)
    return _EVEN_PART + (1 - _EVEN_PART) * p * (1 - p) / np.mean(p * (1 - p))
