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

Where two columns cancel, their weights are large, and a value that was filled in or clipped would
throw the sum s = Σ weight·input far off. So a row's z is multiplied by a trust of

    1 / (1 + Σ_altered risk),   risk = max(−cov(own term, all other terms) / var(s) − 1, 0)

An input has no risk unless more of it is cancelled than the whole sum keeps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
# Each class costs rows × numbers², so these keep it to a small part of a fit's time. Images and
# other wide tables of many classes go without; a long table gives some of its rows.
_MOST_CLASSES, _MOST_WEIGHTS, _MOST_CELLS = 10, 400, 4_000_000


@dataclass(frozen=True, eq=False)
class Scorecard:
    """Its methods take calibrated `logits` of rows × classes, and say what it adds to them."""

    read: Callable[[Points], Singles]  # gives rows × numbers of inputs
    thetas: Floats  # classes × (numbers + 2), of which the `common` class's is 0
    covariances: Floats  # of each θ
    risks: Floats  # classes × numbers
    gain: float  # beyond chance, over all classes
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
        risks, common = np.zeros((classes, width - 2)), int(np.bincount(sample.y).argmax())
        for c in np.delete(np.arange(classes), common):
            Z = _design(inputs, logits[:, c] - logits[:, common])
            offsets = total[:, c] - np.logaddexp.reduce(np.delete(total.T, c, axis=0))
            regress = partial(_regress, y=sample.y == c, weights=weights, offsets=offsets)
            theta, covariance, more = regress(Z)
            if not theta.any():
                continue
            risks[c] = _risks(inputs * theta[:-2], weights)
            if risks[c].any():  # once more, as altered rows have blurred it
                Z *= _trust(sample.points, risks[[c]])
                theta, covariance, more = regress(Z)
            thetas[c], covariances[c] = theta, covariance
            total[:, c] += Z @ theta
            gain += more
        return cls(read, thetas, covariances, risks, gain, common, float(sample.times[-1]))

    def logits(self, points: Points, logits: Floats) -> Floats:
        added = _products(self.read(points), self.thetas[:, :-2]) + self.thetas[:, -2]
        return _trust(points, self.risks) * (added + self.by_slope(logits))

    def by_slope(self, logits: Floats) -> Floats:
        """It is linear, and so also serves any terms of the logits, with the classes last."""
        return self.thetas[:, -1] * (logits - logits[..., [self.common]])

    def attribute(self, points: Points, logits: Floats) -> Floats:
        """Rows × dimensions × classes: what the weights add."""
        terms = np.zeros((*points.coordinates.shape, logits.shape[1]))
        terms[:, : points.values.shape[1]] = self.read(points)[:, :, None] * self.thetas[:, :-2].T
        return terms * _trust(points, self.risks)[:, None]

    def leave_one_out(self, sample: Sample, logits: Floats, added: Floats) -> Floats:
        """A learned row's logit loses h·(y − p) / (1 − h·p·(1 − p)), where h = weight·z Σ zᵀ."""
        own = self.logits(sample.points, logits)
        p, weights = softmax(logits + added + own), sample.evidence * (sample.times <= self.until)
        inputs = self.read(sample.points)
        for c, covariance in enumerate(self.covariances):
            Z = _design(inputs, logits[:, c] - logits[:, self.common])
            Z *= _trust(sample.points, self.risks[[c]])
            h = weights * np.sum(Z @ covariance * Z, axis=1)
            kept = np.maximum(1 - h * p[:, c] * (1 - p[:, c]), 0.01)  # but for rounding, above 0
            own[:, c] -= h * ((sample.y == c) - p[:, c]) / kept
        return own


def _values(points: Points) -> Singles:
    return points.values


def _normal_scores(points: Points) -> Singles:
    """Roughly the normal quantiles of the ranks, at about the spread of values."""
    # Ranks reach ±½, where a factor of 2 would give an infinite score.
    return np.arctanh(1.9 * points.coordinates[:, : points.values.shape[1]]) / 2


def _products(rows: Array, by_class: Floats) -> Floats:
    """Rows × classes. BLAS would round a row's result by the rows that come with it."""
    return np.einsum("rk,ck->rc", rows, by_class)


def _risks(terms: Floats, weights: Floats) -> Floats:
    """From rows × numbers of weight·input."""
    terms = terms - weights @ terms / weights.sum()
    sums = terms.sum(axis=1, keepdims=True)
    return np.maximum(weights @ (terms * (terms - sums)) / (weights @ sums**2 + 1e-300) - 1, 0)


def _trust(points: Points, risks: Floats) -> Floats:
    return 1 / (1 + _products(points.is_altered, risks))


def _design(inputs: Singles, logit: Floats) -> Floats:
    return np.column_stack([inputs, np.ones(len(inputs)), logit])


def _regress(Z: Floats, y: Array, weights: Floats, offsets: Floats) -> tuple[Floats, Floats, float]:
    """θ, its covariance and the gain beyond chance. At θ = 0 the log odds are the `offsets`."""
    theta, k = np.zeros(Z.shape[1]), Z.shape[1] - 2
    for taken in range(_NEWTON_STEPS):
        p = (1 + np.tanh((offsets + Z @ theta) / 2)) / 2
        H = (Z.T * (weights * p * (1 - p))) @ Z
        g = (weights * (y - p)) @ Z + H @ theta  # the gradient at 0 of the quadratic about θ
        H[k:, k:] += np.diag(_PRECISIONS)
        # The bias and the slope follow the weights, which leaves those the Schur complement.
        following = np.linalg.solve(H[k:, k:], H[k:, :k])
        h, vectors = np.linalg.eigh(H[:k, :k] - H[:k, k:] @ following)
        h, u = h.clip(min=0), (g[:k] - g[k:] @ following) @ vectors
        costs = np.log1p(h / _RIDGES).sum(axis=1)
        gains = (np.sum(u**2 / (h + _RIDGES), axis=1) - costs) / 2
        if not taken and gains.max() <= _CHANCE:
            return theta, 0 * H, 0.0
        ridges = np.append(np.full(k, _RIDGES[best := gains.argmax()]), _PRECISIONS)
        H[:k, :k] += np.diag(ridges[:k])
        mode = (covariance := np.linalg.inv(H)) @ g
        # Among like rows, a held-out logit is lowest for the row's own class. A slope below −1
        # would read the labels from that, so the mode is then the one on the condition of −1.
        mode -= covariance[-1] / covariance[-1, -1] * min(mode[-1] + 1, 0)
        step = mode - theta
        theta += step / max(np.abs(Z @ step).max() / _LONGEST_STEP, 1)
        if step @ H @ step < _SETTLED:
            break
    # Far from θ the quadratic is a poor guide, so the gain is taken from the log loss itself.
    signs = np.where(y, -1, 1)
    before, after = (weights @ np.logaddexp(0, signs * z) for z in (offsets, offsets + Z @ theta))
    gain = float(before - after - (ridges @ theta**2 + costs[best]) / 2)
    share = 1 - _CHANCE / max(gain, _CHANCE)
    return share * theta, share * covariance, share * gain
