"""Test many features at once for any pattern in time.

If nothing changes, a feature's terms add up to about zero in every span of time. The sums are
searched for a trend, a step, a cycle, one odd span and general unrest. Chance is simulated by
giving each subject's terms a random sign, which assumes nothing of a column's shape and lets the
rows of one subject be as alike as they please.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._arrays import Array, Floats, Indices, groups, spread

LEVEL = 0.005  # of false alarms in each of the verdict's three parts, so well under 5% in all
_DRAWS = 255  # enough to know the mean and spread of chance to a twentieth
_MOST_STEPS = 15  # places at which a step is tried; one between two of them is still seen
_FEATURES_AT_ONCE = 32  # keeps draws × patterns × features to a few million numbers
_TINY = 1e-9


class Scan(NamedTuple):
    """What was found.

    Attributes:
        strength: For each feature, its clearest pattern, in about standard deviations.
        together: The same for all features as one, which sees many small changes.
        bar: The strength that chance gives any of them with probability `LEVEL`.
        share: For each feature, the part of its variance that the span explains beyond chance.
    """

    strength: Floats
    together: float
    bar: float
    share: Floats


def random_signs(subject: Indices, rng: np.random.Generator) -> Array:
    """Rows × (1 + draws) of ±1, alike within a subject. Column 0 is all 1: the data as it is."""
    codes = np.unique(subject, return_inverse=True)[1]
    signs = 2 * rng.integers(2, size=(codes.max() + 1, 1 + _DRAWS), dtype=np.int8) - 1
    signs[:, 0] = 1
    return signs[codes]


def scan(
    features: Floats, factors: Array, variance: Floats, span: Indices, level: float = LEVEL
) -> Scan:
    """Search the sums over spans of features[i, f] · factors[i, draw].

    Args:
        features: Rows × features.
        factors: Rows × (1 + draws); column 0 gives the observed terms.
        variance: Rows × features: each term's variance if nothing changes.
        span: Each row's span of time.
    """
    members = groups(span)
    if len(members) < 2 or not features.shape[1]:
        return Scan(np.zeros(features.shape[1]), 0.0, np.inf, np.zeros(features.shape[1]))
    patterns = _Patterns(len(members))
    by_span = [factors[rows].T.astype(np.float32) for rows in members]
    strengths, shares, totals = [], [], np.zeros((factors.shape[1], 1))
    for start in range(0, features.shape[1], _FEATURES_AT_ONCE):
        some = slice(start, start + _FEATURES_AT_ONCE)
        terms = features[:, some].astype(np.float32)
        # spans × draws × features, and spans × features
        sums = np.stack([own @ terms[rows] for own, rows in zip(by_span, members, strict=True)])
        expected = np.stack([variance[rows, some].sum(axis=0) for rows in members]) + _TINY
        # Only differences between spans count, so take from each its part of the total.
        sums -= (expected / expected.sum(axis=0))[:, None] * sums.sum(axis=0)
        evidence = patterns.evidence(sums, expected)
        strengths.append(_standardised(evidence).max(axis=0))
        totals = totals + evidence.sum(axis=2).T
        shares.append(_explained(sums, expected, np.count_nonzero(variance[:, some], axis=0)))
    strength = np.hstack(strengths)
    together = _standardised(totals.T).max(axis=0)
    # The highest strength of each draw sets the bar, so one level holds for all features at once.
    highest = np.maximum(strength.max(axis=1), together)[1:]
    bar = _upper_quantile(highest, level)
    return Scan(strength[0], float(together[0]), bar, np.concatenate(shares))


class _Patterns:
    """Shapes in time, as rows of weights on the spans."""

    def __init__(self, spans: int) -> None:
        time = np.arange(spans)
        # Periods of 2 spans up to all of them, at twice Fourier's density so that none is missed.
        angles = np.pi * np.outer(np.arange(2, spans + 1), time + 0.25) / spans
        shapes = {
            "trend": time[None] / spans,
            "step": time > spread(spans - 1, _MOST_STEPS)[:, None],
            "cosine": np.cos(angles),
            "sine": np.sin(angles),
            "single": np.eye(spans),
        }
        self.weights = np.vstack(list(shapes.values())).astype(np.float32)
        self.ends = np.cumsum([len(shape) for shape in shapes.values()])[:-1]

    def evidence(self, sums: Array, expected: Floats) -> Floats:
        """Kinds of pattern × draws × features: squared z-scores, large where the pattern fits."""
        squares = np.tensordot(self.weights, sums, 1) ** 2
        drawn = squares[:, 1:].mean(axis=1) + _TINY
        # Signs underrate the variance where a rare value happens to be absent. So the observed
        # sum must also stand out against the variance of a contrast of independent spans.
        total = expected.sum(axis=0)
        independent = self.weights**2 @ expected - (self.weights @ expected) ** 2 / total
        squares[:, 0] /= np.maximum(drawn, independent)
        squares[:, 1:] /= drawn[:, None]
        trend, step, cosine, sine, single = np.split(squares, self.ends)
        kinds = [trend[0], step.max(0), (cosine + sine).max(0), single.max(0), single.sum(0)]
        return np.array(kinds, np.float64)


def _standardised(evidence: Floats) -> Floats:
    """On one scale along axis 1, the draws. The cube root of a χ² variable is nearly normal."""
    roots = np.cbrt(evidence)
    mean, deviation = (f(roots[:, 1:], axis=1, keepdims=True) for f in (np.mean, np.std))
    # With a handful of rows the draws hardly differ, and a tiny spread must not pass for strength.
    return (roots - mean) / np.maximum(deviation, 0.02 * mean + _TINY)


def _upper_quantile(maxima: Floats, level: float) -> float:
    """What maxima exceed with probability `level`, by the Gumbel law of their mean and spread.

    That needs far fewer draws than counting would, and its long tail errs toward silence.
    """
    scale = maxima.std() * np.sqrt(6) / np.pi
    return float(maxima.mean() - scale * (np.euler_gamma + np.log(-np.log1p(-level))))


def _explained(sums: Array, expected: Floats, rows: Indices) -> Floats:
    """R² = Σ_span (sum² / its variance) / rows, less its mean over the draws."""
    explained = np.sum(sums**2 / expected[:, None], axis=0) / np.maximum(rows, 1)
    chance = explained[1:].mean(axis=0)
    return np.clip((explained[0] - chance) / np.maximum(1 - chance, _TINY), 0, 1)
