"""What prediction sets owe: the labels that they missed beyond their allowance.

A set holds the most probable class, and every class whose probability reaches a threshold. With
α = 1 − confidence, and m the share of a task's labels that its sets missed,

    debt ← max(debt + m − α, −MOST_CREDIT)

The more debt, the lower the threshold, and from MOST_DEBT on a set holds every class. So the debt
never passes MOST_DEBT + 1 − α, and over any T tasks the mean of m is at most
α + (MOST_DEBT + 1 − α) / T. docs/bounds.md has the proof. All else here only makes sets small.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .._util.arrays import Floats, Indices

# A debt is kept for each of these, so that a confidence can be chosen after the rows are gone.
CONFIDENCES = np.append(np.arange(1, 100) / 100, [0.995, 0.998, 0.999])
_ALLOWED = 1 - CONFIDENCES

# Probabilities are ranked on a grid of log odds, from rank 0 at e^−12.75 and less to the rank
# before the last at even odds. The last rank is that of a row's most probable class.
RANKS = 512
_RANKS_PER_LOG_ODDS = 40

MOST_DEBT = 0.5
MOST_CREDIT = 1.0
_SPAN = 0.7
_TASKS_REMEMBERED, _ROWS_REMEMBERED = 10, 200  # the recent ranks reach back by the longer of these


def ranks(probabilities: Floats) -> Indices:
    """The rank of each of rows × classes probabilities."""
    bounded = np.minimum(np.maximum(probabilities, 1e-9), 0.5)
    below_even = np.log(1 / bounded - 1) * _RANKS_PER_LOG_ODDS
    ranked = np.maximum(RANKS - 2 - below_even, 0).astype(np.intp)
    ranked[np.arange(len(ranked)), probabilities.argmax(axis=1)] = RANKS - 1
    return ranked


@dataclass(frozen=True, eq=False)
class Ledger:
    """The state of the sets at every confidence.

    Attributes:
        debts: 2 × confidences. The first row counts the labels with which each task first came,
            and the second counts late labels too. The larger debt rules.
        recent: How many recent labels had each rank in their forecast, the older ones fading.
    """

    debts: Floats = field(default_factory=lambda: np.zeros((2, len(CONFIDENCES))))
    recent: Floats = field(default_factory=lambda: np.zeros(RANKS))

    def thresholds(self) -> Indices:
        """For each confidence, the least rank that a set takes in."""
        room = np.maximum(MOST_DEBT - self.debts.max(axis=0), 0)
        aim = _ALLOWED * np.sqrt(room / _SPAN)  # the share of recent labels to leave out
        up_to = self.recent.cumsum()
        # As in conformal prediction, the next label counts as one more that may be left out.
        least = up_to.searchsorted(aim * (up_to[-1] + 1) - 1, "right")
        return np.minimum(least, RANKS - 1)

    def threshold(self, confidence: float) -> int:
        """That of the next confidence for which a debt is kept; beyond them, sets hold all."""
        at = CONFIDENCES.searchsorted(confidence - 1e-12)
        return int(self.thresholds()[at]) if at < len(CONFIDENCES) else 0

    def settled(self, ranked: Indices, weights: Floats, late_share: float | None = None) -> Self:
        """After a task's labels have come.

        Args:
            ranked: The rank that the forecast gave each label, or −1 if its class was new.
            weights: Of the rows.
            late_share: For late labels, their share of the rows that their task now has.
        """
        shares = np.bincount(ranked + 1, weights, RANKS + 1) / weights.sum()
        excess = shares.cumsum()[self.thresholds()] - _ALLOWED
        counted = 1.0 if late_share is None else np.array([[0.0], [late_share]])
        debts = np.maximum(self.debts + counted * excess, -MOST_CREDIT)
        rows = len(ranked)
        kept = 1 - min((late_share or 1) / _TASKS_REMEMBERED, rows / _ROWS_REMEMBERED)
        return type(self)(debts, kept * self.recent + rows * shares[1:])
