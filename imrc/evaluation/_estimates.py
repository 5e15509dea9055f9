"""Figures measured on test rows, and how far chance could have moved them.

To first order, a figure's sampling error is a sum with one term for each test row: the row's
influence. Rows that are not independent add their influences before these are squared, and the
influence of a difference is the difference of the influences. So one formula serves every figure.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices

Z_95 = 1.96  # a normal variable stays within this many standard errors 95% of the time


class Interval(NamedTuple):
    """A figure and its 95% interval. All three are NaN where the figure is undefined."""

    value: float
    low: float
    high: float


class Estimate(NamedTuple):
    """A figure, the influence of each test row on it, and how many rows it rests on."""

    value: float
    influence: Floats
    rows: float

    def minus(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.influence - other.influence, self.rows)

    @classmethod
    def undefined(cls, rows: int) -> Estimate:
        return cls(math.nan, np.zeros(rows), 0)


@dataclass(frozen=True, eq=False)
class Tested:
    """Test rows: for each its class code, weight, period, split and subject.

    A row that belongs with no other is a subject of its own. If the figures are to speak for more
    periods than were scored, `unscored` is the share of those that were not.
    """

    y: Indices
    weight: Floats
    period: Indices
    split: Indices
    subject: Indices
    unscored: float = 0.0

    def __getitem__(self, rows: Array) -> Tested:
        """These rows, to speak for their own periods only."""
        return Tested(
            self.y[rows], self.weight[rows], self.period[rows], self.split[rows], self.subject[rows]
        )

    @cached_property
    def cell(self) -> Indices:
        """Rows of one period in one split share a cell: one classifier answered them all."""
        return np.unique(self.period * (self.split.max() + 1) + self.split, return_inverse=True)[1]

    @cached_property
    def _subject_codes(self) -> Indices:
        return np.unique(self.subject, return_inverse=True)[1]

    @cached_property
    def _period_of_cell(self) -> Indices:
        return self.period[np.unique(self.cell, return_index=True)[1]]

    def margin(self, estimate: Estimate) -> float:
        """Half the width of the 95% interval.

        It takes the larger of two variances. That between subjects is the luck of which rows were
        tested. That between the splits of each period also holds the luck of which rows were
        learned, but has fewer terms. The luck of which periods were scored is added, as in any
        sample of two stages.
        """
        between_subjects = np.sum(np.bincount(self._subject_codes, estimate.influence) ** 2)
        sums, period = np.bincount(self.cell, estimate.influence), self._period_of_cell
        splits = np.bincount(period)[period]
        deviations = sums - np.bincount(period, sums)[period] / splits
        between_splits = np.sum(deviations**2 * splits / np.maximum(splits - 1, 1))
        within_periods = max(between_subjects, between_splits)
        totals = np.bincount(period, sums)[np.unique(period)]
        between_periods = np.sum(totals**2) * len(totals) / max(len(totals) - 1, 1)
        excess = max(between_periods - within_periods, 0)
        return Z_95 * math.sqrt(within_periods + self.unscored * excess)

    def interval(self, estimate: Estimate) -> Interval:
        margin = self.margin(estimate)
        return Interval(estimate.value, estimate.value - margin, estimate.value + margin)

    def share_interval(self, estimate: Estimate) -> Interval:
        """For a figure between 0 and 1, whose interval keeps a width at either end."""
        share = estimate.value
        if math.isnan(share):
            return Interval(share, share, share)
        spread, variance = share * (1 - share), (self.margin(estimate) / Z_95) ** 2
        # As many independent rows would give a share this variance. At either end it has none.
        rows = spread / max(variance, 1e-24) if spread > 1e-12 else estimate.rows
        low, high = wilson(np.array(share), np.array(rows))
        return Interval(share, float(low), float(high))


def wilson(share: Floats, rows: Array) -> tuple[Floats, Floats]:
    """Wilson's 95% interval for a share that was seen among so many independent rows."""
    pull = Z_95**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


def ratio(above: Floats, below: Floats) -> Estimate:
    """Σ above / Σ below, on which a row has the influence (above − ratio · below) / Σ below."""
    total = below.sum()
    if not total > 0:
        return Estimate.undefined(len(below))
    value = above.sum() / total
    return Estimate(float(value), (above - value * below) / total, int(np.count_nonzero(below)))


def mean_of(estimates: list[Estimate], rows: int) -> Estimate:
    """The mean of those that are defined."""
    defined = [estimate for estimate in estimates if not math.isnan(estimate.value)]
    if not defined:
        return Estimate.undefined(rows)
    values, influences, counts = zip(*defined, strict=True)
    return Estimate(float(np.mean(values)), np.mean(influences, axis=0), min(counts))
