"""Does the rule that ties the inputs to the label change?

Each class is set against the commonest, in a logistic model with one rule for all time:

    log odds(row) = terms(x) · β + intercept[span]

The intercepts take up any change in the class shares, and a change in the inputs alone leaves the
model true. If the rule holds, the residuals are unrelated to every term in every span. That is a
score test of term × time, which `scan` carries out.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._arrays import Array, Floats, Indices, groups
from .._columns import Column
from .scan import LEVEL, random_signs, scan
from .terms import Term, terms_of

_FEWEST_ROWS = 10  # of a class, for it to be tested at all
_MOST_RIVALS = 9
_MOST_ROWS = 12_000  # over all fits; each costs rows × terms²
_LEAST_SHARE = 0.001  # of the residuals' variance; below it, a change is of no use to anyone
_PRIOR_VARIANCE = 25.0  # of the log odds: loose, yet it keeps separable classes finite
_MOST_LEVERAGE = 0.9  # so that a subject that is fitted exactly does not blow up the draws
_NEWTON_STEPS = 25


class Rule(NamedTuple):
    """Whether the rule changed, and the columns whose effect clearly did, the clearest first."""

    changed: bool
    columns: list[int]


def rule_change(
    columns: dict[int, Column],
    moving: list[int],
    shuffled: Indices,
    y: Indices,
    span: Indices,
    subject: Indices,
    rng: np.random.Generator,
) -> Rule:
    """Test the rows `shuffled`. The columns in `moving` are known to change as inputs."""
    counts = np.bincount(y[shuffled])
    commonest, *others = np.argsort(-counts, kind="stable")[: 1 + _MOST_RIVALS]
    rivals = [code for code in others if counts[code] >= _FEWEST_ROWS]
    changed, findings = False, []
    for rival in rivals:
        # Sampling each class apart moves only the intercepts, and keeps a rare class whole.
        most = _MOST_ROWS // (2 * len(rivals))
        rows = np.concatenate([shuffled[y[shuffled] == code][:most] for code in (commonest, rival)])
        target = (y[rows] == rival).astype(float)
        terms = terms_of({at: column[rows] for at, column in columns.items()}, target, moving)
        tested = [term for term in terms if term.tested]
        if not tested:
            continue
        residuals, variance = _residuals(terms, target, span[rows], subject[rows], rng)
        features = _centred(np.column_stack([t.values for t in tested]), variance, span[rows])
        found = scan(
            features, residuals, variance[:, None] * features**2, span[rows], LEVEL / len(rivals)
        )
        clear = (found.strength > found.bar) & (found.share >= _LEAST_SHARE)
        diffuse = found.together > found.bar and found.share.max() >= _LEAST_SHARE
        changed |= bool(clear.any() or diffuse)
        findings += [(found.strength[i], tested[i].columns) for i in np.flatnonzero(clear)]
    return Rule(changed, _culprits(findings))


def _culprits(findings: list[tuple[float, tuple[int, ...]]]) -> list[int]:
    """The columns of the terms that changed, given with their strengths.

    A product names no column if one of its two has changed by itself: the other may only be
    standing in for the time.
    """
    ranked = [columns for _, columns in sorted(findings, reverse=True)]
    alone = {columns[0] for columns in ranked if len(columns) == 1}
    named = [columns for columns in ranked if len(columns) == 1 or alone.isdisjoint(columns)]
    return list(dict.fromkeys(at for columns in named for at in columns))


def _residuals(
    terms: list[Term], target: Floats, span: Indices, subject: Indices, rng: np.random.Generator
) -> tuple[Array, Floats]:
    """Residuals under each draw of signs, rows × draws, and each row's variance p (1 − p).

    With D the design, V the variances and H = DᵀVD + ridge, fitting takes V D H⁻¹ Dᵀ r out of
    residuals r. Taking it out of every draw too makes the draws vary as the fitted residuals do.
    """
    spans = np.unique(span)
    design = np.column_stack(
        [*(term.values for term in terms), span[:, None] == spans, np.ones(len(span))]
    )
    # The terms share the prior variance; each intercept has all of it.
    ridge = np.append(np.full(len(terms), len(terms)), np.ones(len(spans) + 1)) / _PRIOR_VARIANCE
    probability, hessian = _fitted(design, target, ridge)
    variance = probability * (1 - probability)
    residuals = (target - probability).astype(np.float32)[:, None] * random_signs(subject, rng)
    # The fit has shrunk the residuals once already, so the draws start from their full size.
    residuals[:, 1:] /= np.sqrt(1 - _leverage(design, variance, hessian, subject))[:, None]
    single = design.astype(np.float32)
    taken = single @ np.linalg.solve(hessian, single.T @ residuals).astype(np.float32)
    return residuals - variance[:, None].astype(np.float32) * taken, variance


def _leverage(design: Floats, variance: Floats, hessian: Floats, subject: Indices) -> Floats:
    """For each row, the share of its subject's summed residual that the fit takes up.

    With d = Σ v_i D_i over the subject's rows, that is dᵀ H⁻¹ d / Σ v_i.
    """
    codes = np.unique(subject, return_inverse=True)[1]
    sums = np.column_stack([np.bincount(codes, variance * term) for term in design.T])
    taken = np.sum(sums @ np.linalg.inv(hessian) * sums, axis=1)
    return np.minimum(taken / (np.bincount(codes, variance) + 1e-12), _MOST_LEVERAGE)[codes]


def _fitted(design: Floats, target: Floats, ridge: Floats) -> tuple[Floats, Floats]:
    """Ridge logistic regression by Newton's method: each row's probability, and the Hessian."""
    from scipy.special import expit

    def loss(beta: Floats) -> float:
        odds = design @ beta
        return float(np.sum(np.logaddexp(0, odds) - target * odds) + ridge @ beta**2 / 2)

    beta = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        probability = expit(design @ beta)
        scaled = design * np.sqrt(probability * (1 - probability))[:, None]
        hessian = scaled.T @ scaled + np.diag(ridge)
        gradient = design.T @ (probability - target) + ridge * beta
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 0.01:  # twice the loss still to gain, in nats
            break
        while loss(beta - step) > loss(beta):
            step /= 2
        beta = beta - step
    return probability, hessian


def _centred(features: Floats, variance: Floats, span: Indices) -> Floats:
    """About each span's weighted mean, which its intercept has taken up."""
    for rows in groups(span):
        features[rows] -= np.average(features[rows], axis=0, weights=variance[rows] + 1e-12)
    return features
