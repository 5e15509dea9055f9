"""One covariance over rows and time, for the score of each class:

    cov(f(x, t), f(x', t')) = Σ_term Σ_memory variance[term, memory] · term(x, x') · memory(t − t')

    class shares     1
    linear           Σ_numbers gain·value·value' + Σ_codes gain·[code = code']
    kernel, broad    exp(−distance),  distance = Σ_numbers rate·|rank − rank'| + Σ_codes rate·[≠]
    kernel, narrow   exp(−4·distance)

A part's rate goes with its relevance r, and its gain with r². Both are scaled over the parts, so
that the mean distance is the sharpness and the linear term has a variance of 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._arrays import Floats, Indices, Singles
from . import _kernel
from .memory import Memory
from .sample import Sample
from .scales import Points, Scales
from .settings import Settings
from .sparse_scales import SparseScales
from .tuning import BROAD, CONSTANT, RELEVANCES, SHARPNESS, Tuning

AnyScales = Scales | SparseScales

# A category in which two rows nearly always differ counts for less in the kernel. The effects of
# its levels then fall to the linear term, where each can have a centre of its own.
SELDOM_EQUAL, _SELDOM_RATE = 0.95, 0.15


def scales_of(sample: Sample, settings: Settings) -> AnyScales:
    if sample.history.is_sparse:
        return SparseScales.of(sample)
    return Scales.of(sample, clips=settings.has_kernel)


@dataclass(frozen=True, eq=False)
class Covariance:
    """`rates` and `gains` have a number for each part of the scales."""

    scales: AnyScales
    memory: Memory
    rates: Floats
    gains: Floats

    @classmethod
    def of(cls, scales: AnyScales, tuning: Tuning, memory: Memory) -> Self:
        relevance = np.exp(tuning.logs[RELEVANCES][scales.slots])
        rates = relevance * np.where(scales.spreads > SELDOM_EQUAL, _SELDOM_RATE, 1)
        rates *= np.exp(tuning.logs[SHARPNESS]) / (rates @ scales.spreads or 1)
        return cls(scales, memory, rates, relevance**2 / (relevance**2 @ scales.variances))

    @cached_property
    def metric(self) -> tuple[int, Singles, Singles]:
        """As the compiled loops take it."""
        ranked = len(self.scales.numbers) if len(self.rates) else 0
        return ranked, self.rates.astype(np.float32), self.gains.astype(np.float32)

    @property
    def slopes(self) -> Singles:
        """The gains of the numbers."""
        return self.metric[2][: self.metric[0]]

    @property
    def has_kernel(self) -> bool:
        return bool(self.memory.variances[BROAD].any())

    def points(self, sample: Sample) -> Points:
        return self.scales.points(sample.X, sample.times)

    def between(self, rows: Points, centres: Points, lower: bool = False) -> Singles:
        """Rows × centres; with `lower`, only up to the diagonal. All rows are whole, or none."""
        K = self.scales.products(rows, centres, self.slopes)
        times, when = distinct(rows.times)
        in_time = self.in_time(times, centres, whole=bool(rows.whole.all()))
        _kernel.covariances(rows.places, centres.tiles, self.metric, in_time, when, K, lower)
        return K

    def in_time(self, times: Floats, centres: Points, whole: bool = True) -> Singles:
        """Times × terms × centres: Σ_memory variance · memory. A level is in one term alone."""
        shapes = self.memory.shapes((times[:, None] - centres.times).astype(np.float32))
        in_time = self.memory.variances.astype(np.float32) @ shapes
        if not (whole and centres.whole.all()):
            in_time[:, CONSTANT] *= centres.whole & whole
            in_time[:, BROAD:] *= centres.whole & whole
        return in_time


def distinct(times: Floats) -> tuple[Floats, Indices]:
    """The distinct times, and where each of `times` stands among them."""
    if len(times) and (times == times[0]).all():  # as a task's rows are; it is much quicker
        return times[:1], np.zeros(len(times), np.intp)
    return np.unique(times, return_inverse=True)
