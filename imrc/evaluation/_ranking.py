"""How well a probability puts the rows of one class ahead of the others.

Rows are ranked within their cell only, so that knowing which periods have more of the class earns
nothing.
"""

from __future__ import annotations

import numpy as np

from .._arrays import Array, Floats, Indices, groups
from ._estimates import Estimate, Tested, ratio


def auc(tested: Tested, score: Floats, positive: Array) -> Estimate:
    """The chance that a row of the class outranks another row of its period; a tie counts half.

    A cell counts by its rows of the class. The influences are DeLong's.
    """
    hits, others = tested.weight * positive, tested.weight * ~positive
    outranked = np.zeros(len(score))  # for a row of the class: the share of others below it
    counted, influence_of_others = np.zeros(len(score)), np.zeros(len(score))
    for rows in groups(tested.cell):
        hit, other = hits[rows], others[rows]
        if hit.any() and other.any():
            level = _levels(score[rows])
            outranked[rows], counted[rows] = _share_below(level, other), hit
            outranking = 1 - _share_below(level, hit)
            own = np.average(outranking, weights=other)
            influence_of_others[rows] = hit.sum() * other / other.sum() * (outranking - own)
    mean = ratio(counted * outranked, counted)
    return mean._replace(influence=mean.influence + influence_of_others / (counted.sum() or 1))


def average_precision(tested: Tested, score: Floats, positive: Array) -> Estimate:
    """The mean, over rows of the class, of the precision among the rows that rank as high.

    With hits_l the class's weight at the l-th lowest rank, and flagged_l all weight from l up:

        value = Σ_l hits_l · precision_l / Σ_l hits_l

    A row at level m enters precision_l for every l ≤ m, and moves it by
    (is of the class − precision_l) / flagged_l for each unit of its weight.
    """
    above, tied = _standing(tested, score)
    weight, level = tested.weight, _levels(-np.round(above + tied, 12))
    hits = np.bincount(level, weight * positive)
    if not hits.any():
        return Estimate.undefined(len(score))
    flagged = np.cumsum(np.bincount(level, weight)[::-1])[::-1]
    precision = np.cumsum(hits[::-1])[::-1] / flagged
    mean = ratio(weight * positive * precision[level], weight * positive)
    raises, lowers = np.cumsum(hits / flagged), np.cumsum(hits * precision / flagged)
    through_precision = weight * (positive * raises[level] - lowers[level]) / hits.sum()
    return mean._replace(influence=mean.influence + through_precision)


def caught(tested: Tested, score: Floats, positive: Array, shares: Floats) -> list[Estimate]:
    """For each share, how much of the class lies in that top share of every period's rows."""
    (above, tied), hits = _standing(tested, score), tested.weight * positive
    # Of tied rows that straddle the cut, each is checked in part.
    return [ratio(hits * np.clip((share - above) / tied, 0, 1), hits) for share in shares]


def _standing(tested: Tested, score: Floats) -> tuple[Floats, Floats]:
    """For each row, the shares of its cell's weight that score higher, and that score the same."""
    above, tied = np.zeros(len(score)), np.zeros(len(score))
    for rows in groups(tested.cell):
        level = _levels(-score[rows])
        at_level = np.bincount(level, tested.weight[rows]) / tested.weight[rows].sum()
        above[rows], tied[rows] = (np.cumsum(at_level) - at_level)[level], at_level[level]
    return above, tied


def _levels(score: Floats) -> Indices:
    return np.unique(score, return_inverse=True)[1]


def _share_below(level: Indices, weight: Floats) -> Floats:
    """For each row, the share of all weight at lower levels, and half of that at its own."""
    at_level = np.bincount(level, weight)
    return (np.cumsum(at_level) - at_level / 2)[level] / at_level.sum()
