"""A logistic regression on the numbers, for the linear rule that least squares leaves.

Least squares wastes most of what a rare class shows, and its ridge shrinks away a small difference
of two columns. So each class but the commonest has a regression against the rest, which starts from
the held-out logits. With l the class's logit less the commonest one's, it adds

    z·θ,   z = (inputs, 1, l),   θ = (weights, bias, slope)

The slope lets the weights take over from the logits. The weights' ridge λ is the one under which
the labels are likeliest. Along an eigenvector of their Hessian with the eigenvalue h, let u be the
gradient at 0. By Laplace's approximation, the labels are likelier than with no weights by

    gain = ½ Σ (u² / (h + λ) − log(1 + h / λ))     nats

θ is shrunk by max(1 − chance / gain, 0), so most tables have no scorecard. The inputs are the
values, or their normal scores if those gain more, as they do for skewed amounts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._arrays import Array, Floats, Singles, softmax, spread
from .sample import Sample
from .scales import Points

_RIDGES = np.geomspace(1e-6, 1e4, 51)[:, None]  # for weights from 0.01 to 1,000; inputs are about 1
_PRECISIONS = (0.1, 10.0)  # of the bias and the slope; 2 for the slope does as well
_CHANCE = 1.0  # nats; the best of the ridges seldom gains more by luck
_NEWTON_STEPS, _SETTLED = 8, 0.25  # the last is a step's square, in standard errors
_LONGEST_STEP = 8  # in any row's log odds; Newton's step may overshoot
# A class costs rows × numbers². With more classes or weights than these, least squares does well.
_MOST_CLASSES, _MOST_WEIGHTS, _MOST_CELLS = 10, 400, 4_000_000


@dataclass(frozen=True, eq=False)
class Scorecard:
    """Its methods take calibrated `logits` of rows × classes, and say what it adds to them."""

    read: Callable[[Points], Singles]  # gives rows × numbers of inputs
    thetas: Floats  # classes × (numbers + 2), of which the `common` class's is 0
    covariances: Floats  # of each θ
    gain: float  # over all classes
    common: int
    until: float  # the time of the last row that it learned

    @classmethod
    def choose(cls, sample: Sample, logits: Floats, added: Floats) -> Self | None:
        """From held-out `logits`, plus what was `added` to those since."""
        classes, numbers = logits.shape[1], len(sample.scales.numbers)
        if classes > _MOST_CLASSES or not 0 < (classes - 1) * numbers <= _MOST_WEIGHTS:
            return None
        if len(sample) > (most := _MOST_CELLS // numbers):
            some = spread(len(sample), most)
            sample, logits, added = sample[some], logits[some], added[some]
        readings = (_values, _normal_scores) if sample.settings.has_kernel else (_values,)
        fitted = (cls._fit(read, sample, logits, logits + added) for read in readings)
        best = max(fitted, key=lambda one: one.gain)
        return best if best.gain else None

    @classmethod
    def _fit(
        cls, read: Callable[[Points], Singles], sample: Sample, logits: Floats, total: Floats
    ) -> Self:
        inputs, weights = read(sample.points), sample.evidence
        classes, width, gain = logits.shape[1], inputs.shape[1] + 2, 0.0
        thetas, covariances = np.zeros((classes, width)), np.zeros((classes, width, width))
        common = int(np.bincount(sample.y).argmax())
        for c in np.delete(np.arange(classes), common):
            Z = _design(inputs, logits[:, c] - logits[:, common])
            offsets = total[:, c] - np.logaddexp.reduce(np.delete(total.T, c, axis=0))
            thetas[c], covariances[c], more = _regress(Z, sample.y == c, weights, offsets)
            total[:, c] += Z @ thetas[c]
            gain += more
        return cls(read, thetas, covariances, gain, common, float(sample.times[-1]))

    def logits(self, points: Points, logits: Floats) -> Floats:
        # A product by BLAS would round a row's result by the rows that come with it.
        by_inputs = np.einsum("rk,ck->rc", self.read(points), self.thetas[:, :-2])
        return by_inputs + self.thetas[:, -2] + self.by_slope(logits)

    def by_slope(self, logits: Floats) -> Floats:
        """It is linear, and so also serves any terms of the logits, with the classes last."""
        return self.thetas[:, -1] * (logits - logits[..., [self.common]])

    def attribute(self, points: Points, logits: Floats) -> Floats:
        """Rows × dimensions × classes: what the weights add."""
        terms = np.zeros((*points.coordinates.shape, logits.shape[1]))
        terms[:, : points.values.shape[1]] = self.read(points)[:, :, None] * self.thetas[:, :-2].T
        return terms

    def leave_one_out(self, sample: Sample, logits: Floats, added: Floats) -> Floats:
        """A learned row's logit loses h·(y − p) / (1 − h·p·(1 − p)), where h = weight·z Σ zᵀ."""
        own = self.logits(sample.points, logits)
        p, weights = softmax(logits + added + own), sample.evidence * (sample.times <= self.until)
        for c, covariance in enumerate(self.covariances):
            Z = _design(self.read(sample.points), logits[:, c] - logits[:, self.common])
            h = weights * np.sum(Z @ covariance * Z, axis=1)
            kept = np.maximum(1 - h * p[:, c] * (1 - p[:, c]), 0.01)  # but for rounding, above 0
            own[:, c] -= h * ((sample.y == c) - p[:, c]) / kept
        return own


def _values(points: Points) -> Singles:
    return points.values


def _normal_scores(points: Points) -> Singles:
    """Roughly the normal quantiles of the ranks, at about the spread of values."""
    return np.arctanh(1.9 * points.coordinates[:, : points.values.shape[1]]) / 2


def _design(inputs: Singles, logit: Floats) -> Floats:
    return np.column_stack([inputs, np.ones(len(inputs)), logit])


def _regress(Z: Floats, y: Array, weights: Floats, offsets: Floats) -> tuple[Floats, Floats, float]:
    """θ, its covariance and the gain, where the class has the log odds `offsets` at θ = 0."""
    theta, k = np.zeros(Z.shape[1]), Z.shape[1] - 2
    for _ in range(_NEWTON_STEPS):
        p = (1 + np.tanh((offsets + Z @ theta) / 2)) / 2
        H = (Z.T * (weights * p * (1 - p))) @ Z
        g = (weights * (y - p)) @ Z + H @ theta  # the gradient at 0 of the quadratic about θ
        H[k:, k:] += np.diag(_PRECISIONS)
        # The bias and the slope follow the weights, which leaves those the Schur complement.
        following = np.linalg.solve(H[k:, k:], H[k:, :k])
        h, vectors = np.linalg.eigh(H[:k, :k] - H[:k, k:] @ following)
        h, u = h.clip(min=0), (g[:k] - g[k:] @ following) @ vectors
        gains = np.sum(u**2 / (h + _RIDGES) - np.log1p(h / _RIDGES), axis=1) / 2
        if gains.max() <= _CHANCE:
            return 0 * theta, 0 * H, 0.0
        H[:k, :k] += _RIDGES[gains.argmax()] * np.eye(k)
        mode = (covariance := np.linalg.inv(H)) @ g
        # Among like rows, a held-out logit is lowest for the row's own class. A slope below −1
        # would read the labels from that, so the mode is then the one on the condition of −1.
        mode -= covariance[-1] / covariance[-1, -1] * min(mode[-1] + 1, 0)
        step = mode - theta
        theta += step / max(np.abs(Z @ step).max() / _LONGEST_STEP, 1)
        if step @ H @ step < _SETTLED:
            break
    share = 1 - _CHANCE / gains.max()
    return share * theta, share * covariance, gains.max()
