"""How much of each term two moments share. With the lag Δ in steps, the memories are

lasting    1
trend      1 / (1 + (Δ / trend)²)         smooth, so that a forecast carries a slope on
slow       exp(−|Δ| / its length)         the paper's random walk, drawn back to a mean
quick      likewise, with a shorter length
seasonal   exp(cos(2πΔ / season) − 1), less its mean over a season

Without a season, the last stands for what each task has alone. So a season is taken only for what
it shares between tasks, and never because tasks merely differ.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._arrays import Array, Floats
from .settings import Settings
from .tuning import (
    BROAD,
    LENGTHS,
    LINEAR,
    MEMORIES,
    NOISE,
    QUICK,
    SEASONAL,
    SLOW,
    TERMS,
    TREND,
    VARIANCES,
    Tuning,
)

_LEAST_NOISE = 0.01  # keeps a solve well conditioned in single precision when labels are clean
# Sparse rows are so nearly orthogonal that a block cannot tell their own variance from noise. This
# floor keeps a ridge near 1 on rows of norm 1, as is usual for text.
_LEAST_SPARSE_NOISE = 0.5
_SEASONAL_MEAN = 0.4657  # e⁻¹ I₀(1), rounded down so that the rest is still a covariance
_MOMENT = 0.1  # steps; a memory so short that it ends with its own task
_LONGEST = 30  # lengths; a memory stops fading there, far above the slow subnormal numbers
# Near p = ½ the log loss curves by ¼ in the gap between two scores, whose variance under a ridge c
# is 2 / c. So that ridge is a ratio of noise to signal of 4 / (2 / c).
_NOISE_PER_RIDGE = 2.0
_RATIOS = (1e-3, 1e9)  # of noise to signal, that single precision can solve for


@dataclass(frozen=True, eq=False)
class Memory:
    """The part of the covariance that does not depend on the rows.

    Attributes:
        variances: Terms × memories.
        noise: The variance of a class indicator about its expectation.
        lengths: Of the slow and the quick memory.
    """

    variances: Floats
    noise: float
    lengths: Floats
    trend: float
    season: float
    breadth: float

    @classmethod
    def free(cls, tuning: Tuning, settings: Settings, sparse: bool) -> Self:
        """As the tuning has it, for the terms that are in use."""
        logs = tuning.logs
        variances = np.exp(logs[VARIANCES]).reshape(len(TERMS), len(MEMORIES))
        variances[LINEAR] *= settings.has_linear or sparse
        variances[BROAD:] *= settings.has_kernel and not sparse
        noise = float(np.exp(logs[NOISE])) + (_LEAST_SPARSE_NOISE if sparse else _LEAST_NOISE)
        lengths = np.exp(logs[LENGTHS])
        return cls(variances, noise, lengths, tuning.trend, tuning.season, tuning.breadth)

    @classmethod
    def of(cls, tuning: Tuning, settings: Settings, sparse: bool) -> Self:
        """With what the user has fixed in place of what was tuned."""
        memory = cls.free(tuning, settings, sparse)
        if settings.regularization != "auto":
            memory = memory._with_ridge(settings.regularization)
        return memory if settings.drift == "auto" else memory._with_drift(settings.drift)

    def shapes(self, lags: Array) -> Array:
        """Times × memories × others, from lags of times × others, in their precision."""
        lags, shapes = np.abs(lags), np.ones((len(lags), len(MEMORIES), lags.shape[1]), lags.dtype)
        shapes[:, TREND] = 1 / (1 + (lags / self.trend) ** 2)
        rates = (-1 / self.lengths[:, None]).astype(lags.dtype)
        shapes[:, SLOW : QUICK + 1] = np.exp(np.maximum(lags[:, None] * rates, -_LONGEST))
        if self.season:
            phases = lags * (2 * np.pi / self.season)
            shapes[:, SEASONAL] = np.exp(np.cos(phases) - 1) - _SEASONAL_MEAN
        else:
            own = np.exp(np.maximum(lags / -_MOMENT, -_LONGEST))
            shapes[:, SEASONAL] = (1 - _SEASONAL_MEAN) * own
        return shapes

    def of_a_coefficient(self, times: Floats, others: Floats) -> Floats:
        """The covariance of one of the rule's `breadth` coefficients at each pair of times."""
        by_memory = self.variances[LINEAR:].sum(axis=0) / self.breadth
        return by_memory @ self.shapes(times[:, None] - others)

    @property
    def drift(self) -> float:
        """q: the variance of a coefficient's step, over the variance of the noise."""
        now, later = self.of_a_coefficient(np.zeros(1), np.arange(2.0))[0]
        return float(2 * (now - later) / self.noise)

    def _with_ridge(self, ridge: float) -> Self:
        variances, ratio = self.variances.copy(), np.clip(_NOISE_PER_RIDGE * ridge, *_RATIOS)
        variances[LINEAR:] *= self.noise / ratio / variances[LINEAR:].sum()
        return replace(self, variances=variances)

    def _with_drift(self, drift: float) -> Self:
        """All variance in the slow memory, whose length L solves q = 2 v (1 − e^(−1/L)) / noise."""
        variances = np.zeros(self.variances.shape)
        variances[:, SLOW] = self.variances.sum(axis=1)
        fading = drift * self.noise * self.breadth / (2 * variances[LINEAR:].sum())
        length = -1 / np.log1p(-min(fading, 0.999)) if fading > 1e-30 else np.inf
        return replace(self, variances=variances, lengths=np.full(2, length), season=0.0)
