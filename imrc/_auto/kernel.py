"""One covariance over rows and time, for the score of each class. With the lag Δ in steps:

    cov(f(x, t), f(x', t')) = Σ_term Σ_memory variance[term, memory] · term(x, x') · memory(Δ)

    class shares     1
    linear           Σ_numbers gain·value·value' + Σ_codes gain·[code = code']
    kernel, broad    exp(−distance),  distance = Σ_numbers rate·|rank − rank'| + Σ_codes rate·[≠]
    kernel, narrow   exp(−4·distance)

    lasting          1
    trend            1 / (1 + (Δ / trend)²), which is smooth, so that a forecast carries a slope on
    slow, quick      exp(−Δ / length): the paper's random walk, drawn back to a mean
    seasonal         exp(cos(2πΔ / season) − 1), less its mean over a season

Without a season, the last stands for what each task has alone. So a season is taken only for what
it shares between tasks, and never because tasks merely differ.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats, Indices, Singles
from . import _kernel
from .sample import Sample, Settings
from .scales import SELDOM_EQUAL, Points, Scales, SparseScales

TERMS = ("class shares", "linear", "kernel, broad", "kernel, narrow")
MEMORIES = ("lasting", "trend", "slow", "quick", "seasonal")
CONSTANT, LINEAR, BROAD, NARROW = range(len(TERMS))
LASTING, TREND, SLOW, QUICK, SEASONAL = range(len(MEMORIES))

# A category in which two rows nearly always differ counts for less in the distance. The effects of
# its levels then fall to the linear term, where each can be an inducing point.
_SELDOM_RATE = 0.15
_LEAST_NOISE = 0.01  # keeps a solve well conditioned in single precision when labels are clean
# Sparse rows are so nearly orthogonal that a block cannot tell their own variance from noise. This
# floor keeps a ridge near 1 on rows of norm 1, as is usual for text.
_LEAST_SPARSE_NOISE = 0.5
_SHORTEST_TREND = 10  # steps; with fewer tasks than that, a slope is mostly noise
_SEASONAL_MEAN = 0.4657  # e⁻¹ I₀(1), rounded down so that the rest is still a covariance
_MOMENT = 0.1  # steps; a memory so short that it ends with its own task
_LONGEST = 30  # lengths; a memory stops fading there, far above the slow subnormal numbers
_RATIOS = (1e-3, 1e9)  # of noise to signal, that single precision can solve for
_LARGEST_LOG = 25  # no search gets near, and within it single precision does not overflow
_LONGEST_LAG = 1000  # at which a season is looked for: ten of the longest


class Hyperparameters(NamedTuple):
    """Their logarithms, or something else for each of them, such as a gradient."""

    variances: Any  # terms × memories
    noise: Any  # the variance of a class indicator about its expectation
    distance: Any  # the mean between two rows
    relevances: Any  # by `DenseScales.slots`

    def flatten(self) -> Floats:
        return np.concatenate(self, axis=None, dtype=np.float64)

    @classmethod
    def unflatten(cls, vector: Floats) -> Self:
        at = len(TERMS) * len(MEMORIES)
        return cls(
            vector[:at].reshape(len(TERMS), -1), vector[at], vector[at + 1], vector[at + 2 :]
        )


class Gradient(NamedTuple):
    by_logs: Hyperparameters
    by_lag: Array  # by a covariance at each whole lag alone, which shows a season


class Tuning(NamedTuple):
    """One choice of the model, and how many rows and tasks there were to choose it from."""

    rows: float
    tasks: float
    season: float  # its length in steps, or 0 for none
    slow: float  # the lengths of those memories
    quick: float
    forest: float  # its weight before any evidence, or 0 for none
    boosting: float  # the share of each boosted tree's step that is taken, or 0 for none
    refit: float  # the share of new rows at which the trees and the calibration are fitted anew
    scorecard: float  # 1 to fit one, or 0
    tails: float  # as `_kernel.ranks` takes them
    logs: Hyperparameters

    def pack(self) -> Singles:
        return np.append(self[:_PLAIN], self.logs.flatten()).astype(np.float32)

    @classmethod
    def unpack(cls, packed: Singles) -> Self:
        logs = Hyperparameters.unflatten(packed[_PLAIN:].astype(np.float64))
        return cls._make([*packed[:_PLAIN].tolist(), logs])

    @staticmethod
    def are_sound(packed: Singles, slots: int) -> bool:
        """Whether tuning could have chosen each of these rows, with so many relevances."""
        if packed.shape[1] != _PLAIN + len(TERMS) * len(MEMORIES) + 2 + slots:
            return False
        plain = packed[:, :_PLAIN].T
        rows, tasks, season, slow, quick, forest, boosting, refit, scorecard, tails = plain
        sound = (rows >= 1) & (tasks >= 1) & ((season == 0) | (season >= 2))
        sound &= (np.minimum(slow, quick) > 1e-9) & (forest >= 0) & (forest <= min(slots, 1))
        sound &= (boosting >= 0) & (boosting <= (forest > 0)) & (refit > 0)
        sound &= (scorecard >= 0) & (scorecard <= min(slots, 1)) & (tails >= 0) & (tails <= 1)
        return bool(sound.all() and np.abs(packed[:, _PLAIN:]).max() <= _LARGEST_LOG)


_PLAIN = Tuning._fields.index("logs")


@dataclass(frozen=True, eq=False)
class Kernel:
    """The covariance above, with a rate and a gain for each dimension of the scales."""

    scales: Scales
    variances: Floats
    noise: float
    lengths: Floats  # of the trend, the slow and the quick memory
    season: float
    rates: Floats
    gains: Floats

    @classmethod
    def from_tuning(cls, tuning: Tuning, sample: Sample) -> Self:
        logs, scales, sparse = tuning.logs, sample.scales, sample.history.is_sparse
        variances = np.exp(logs.variances)
        variances[LINEAR] *= sample.settings.features != "kernel" or sparse
        variances[BROAD:] *= sample.settings.has_kernel and not sparse
        noise = float(np.exp(logs.noise)) + (_LEAST_SPARSE_NOISE if sparse else _LEAST_NOISE)
        # A rate goes with the relevance and a gain with its square. Both are then scaled, for the
        # tuned mean distance and for a variance of 1 in the linear term.
        relevances = np.exp(logs.relevances[scales.slots])
        rates = relevances * np.where(scales.distances > SELDOM_EQUAL, _SELDOM_RATE, 1)
        rates *= np.exp(logs.distance) / (rates @ scales.distances or 1)
        gains = relevances**2 / (relevances**2 @ scales.variances)
        lengths = np.array([max(tuning.tasks, _SHORTEST_TREND), tuning.slow, tuning.quick])
        return cls(scales, variances, noise, lengths, tuning.season, rates, gains)

    def override(self, settings: Settings) -> Self:
        """With the ridge and the drift that the user has fixed, in place of the tuned ones."""
        variances = self.variances.copy()
        if settings.regularization != "auto":
            # Near p = ½ the log loss curves by ¼ in the gap between two scores, whose variance
            # under a ridge c is 2 / c. So that ridge is a ratio of noise to signal of 4 / (2 / c).
            ratio = np.clip(2 * settings.regularization, *_RATIOS)
            variances[LINEAR:] *= self.noise / ratio / variances[LINEAR:].sum()
        if settings.drift == "auto":
            return replace(self, variances=variances)
        # All variance v is slow, with the length L that solves q = 2 v (1 − e^(−1/L)) / noise.
        variances = np.outer(variances.sum(axis=1), np.arange(len(MEMORIES)) == SLOW)
        fading = settings.drift * self.noise * self.breadth / (2 * variances[LINEAR:].sum())
        length = -1 / np.log1p(-min(fading, 0.999)) if fading > 1e-30 else np.inf
        return replace(self, variances=variances, lengths=np.full(3, length), season=0.0)

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.scales, SparseScales)

    @property
    def is_linear(self) -> bool:
        return not self.variances[BROAD:].any()

    @property
    def breadth(self) -> float:
        """How many coefficients matter: 1 / Σ share², over the shares of the linear term."""
        if self.is_sparse:
            return max(len(self.scales.numbers), 1) ** 0.5  # few words carry a class
        shares = self.gains * self.scales.variances
        return 1 / float(shares @ shares or 1)

    @cached_property
    def metric(self) -> tuple[int, Singles, Singles]:
        """How many dimensions are numbers, the rates and the gains, as the compiled loops ask."""
        numbers = 0 if self.is_sparse else len(self.scales.numbers)
        return numbers, self.rates.astype(np.float32), self.gains.astype(np.float32)

    @property
    def number_gains(self) -> Any:
        return 1 if self.is_sparse else self.metric[2][: self.metric[0]]

    def products(self, rows: Points, others: Points) -> Singles:
        """Σ_numbers gain·value·value' for each pair."""
        if self.is_sparse:
            return np.ascontiguousarray((others.values @ rows.values.T).toarray().T, np.float32)
        return (rows.values * self.number_gains) @ others.values.T

    def between(self, rows: Points, others: Points, lower: bool = False) -> Singles:
        """Rows × others; with `lower`, up to the diagonal. The rows are all levels, or none."""
        K, (times, when) = self.products(rows, others), _distinct(rows.times)
        in_time = self.in_time(times, others, bool(rows.is_row.all()))
        _kernel.covariances((rows.coordinates, others.tiles, *self.metric, in_time, when), K, lower)
        return K

    def in_time(self, times: Floats, others: Points, is_row: bool = True) -> Singles:
        """Times × terms × others: Σ_memory variance · memory. A level has the linear term alone."""
        memories = self.memories((times[:, None] - others.times).astype(np.float32))
        in_time = self.variances.astype(np.float32) @ memories
        if not (is_row and others.is_row.all()):
            in_time[:, [CONSTANT, BROAD, NARROW]] *= others.is_row & is_row
        return in_time

    def memories(self, lags: Array) -> Array:
        """Times × memories × others, from lags of times × others, in their precision."""
        lags, out = np.abs(lags), np.ones((len(lags), len(MEMORIES), lags.shape[1]), lags.dtype)
        out[:, TREND] = 1 / (1 + (lags / float(self.lengths[0])) ** 2)
        decays = (-1 / self.lengths[1:, None]).astype(lags.dtype)
        out[:, SLOW:SEASONAL] = np.exp(np.maximum(lags[:, None] * decays, -_LONGEST))
        if self.season:
            out[:, SEASONAL] = np.exp(np.cos(lags * (2 * np.pi / self.season)) - 1) - _SEASONAL_MEAN
        else:
            out[:, SEASONAL] = (1 - _SEASONAL_MEAN) * np.exp(np.maximum(lags / -_MOMENT, -_LONGEST))
        return out

    def differentiable(self, points: Points) -> tuple[Singles, Callable[[Singles], Gradient]]:
        """The lower triangle of these rows' covariance, and a function of W to call once.

        That gives the gradient of Σ_{j ≤ i} W_ij · cov(i, j), with 0 for the noise.
        """
        (times, when), scales = _distinct(points.times), self.scales
        lags = np.abs(times[:, None] - times).astype(np.float32)
        memories, variances = self.memories(lags), self.variances.astype(np.float32)
        in_time = (variances @ memories).take(when, axis=2)
        pairs = points.coordinates, points.tiles, *self.metric, in_time, when
        K = (products := self.products(points, points)).copy()
        _kernel.covariances(pairs, K, True)

        def differentiate(W: Singles) -> Gradient:
            by_time, by_rates, by_gains = _kernel.covariances_gradient(pairs, products, W)
            if numbers := self.metric[0]:  # the loop has replaced the products by their gradient
                by_gains[:numbers] = np.sum(points.values * (products @ points.values), axis=0)
            # Rows are in time order, so this leaves times × terms × times.
            by_time = np.add.reduceat(by_time, points.times.searchsorted(times), axis=2)
            by_variances = variances * (by_time @ memories.transpose(0, 2, 1)).sum(axis=0)
            # Rates and gains are scaled over the dimensions, so what one takes the others lose.
            by_rates, by_gains = by_rates * self.rates, by_gains * self.gains
            distances, by_distance = self.rates * scales.distances, by_rates.sum()
            by_rates -= by_distance * distances / distances.sum()
            by_gains -= by_gains.sum() * self.gains * scales.variances
            by_relevances = np.bincount(scales.slots, by_rates + 2 * by_gains, scales.slot_count)

            whole = np.minimum(lags + 0.5, _LONGEST_LAG).astype(np.intp).ravel()
            by_lag = np.bincount(whole, (variances.sum(axis=1) @ by_time).ravel(), _LONGEST_LAG)
            by_logs = Hyperparameters(by_variances, 0.0, by_distance, by_relevances)
            return Gradient(by_logs, by_lag[:_LONGEST_LAG])

        return K, differentiate


def _distinct(times: Floats) -> tuple[Floats, Indices]:
    """The distinct times, and where each of `times` stands among them."""
    if len(times) and (times == times[0]).all():  # as a task's rows are; it is much quicker
        return times[:1], np.zeros(len(times), np.intp)
    return np.unique(times, return_inverse=True)
