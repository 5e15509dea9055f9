"""What prediction sets owe: the labels that they missed beyond their allowance.

A set holds the most probable class, and every class whose probability reaches a threshold. With an
allowance a just under 1 − confidence, and m the share of a task's labels that its sets missed,

    debt ← max(debt + m − a, −MOST_CREDIT)

The more debt, the lower the threshold, and from MOST_DEBT on a set holds every class. So the debt
stays under MOST_DEBT + 1, and over T tasks the mean of m is at most a + (MOST_DEBT + 1) / T.
docs/bounds.md has the proof. All else here only serves to make sets small.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from .._arrays import Floats, Indices

# A debt is kept for each of these, so that a confidence can be chosen after the rows are gone.
CONFIDENCES = np.append(np.arange(1, 100) / 100, [0.995, 0.998, 0.999])
ALLOWANCES = 0.95 * (1 - CONFIDENCES)  # the twentieth that is held back pays off the first debts

# Probabilities are ranked on a grid of log odds, from rank 0 at e^−12.75 and less to the rank
# before the last at even odds. The last rank is that of a row's most probable class.
RANKS = 512
_RANKS_PER_LOG_ODDS = 40

MOST_DEBT = 0.75  # less tightens the theorem, but then one unlucky task of ten rows fills the sets
MOST_CREDIT = 1.0  # so that a calm year cannot pay for more than one bad task
_PRIOR_ROWS = 10  # what a guess at the ranks is worth before any have come
_TASKS_REMEMBERED, _ROWS_REMEMBERED = 10, 200  # the recent ranks reach back by the longer of these


class Ranked(NamedTuple):
    """A forecast's view of a batch.

    Attributes:
        probabilities: Rows × the classes that existed before it.
        labels: For each row its label's column there, or −1 for a class that is new.
        calibrated: Whether the probabilities mean what they say, or only order the classes.
    """

    probabilities: Floats
    labels: Indices
    calibrated: bool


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

    def thresholds(self, classes: int) -> Indices:
        """For each confidence, the least rank that a set takes in."""
        # The share of recent labels to leave out: the allowance at no debt, and none at the most.
        # The root keeps it steady under the small debts that chance brings.
        aim = ALLOWANCES * np.sqrt(np.maximum(1 - self.debts.max(axis=0) / MOST_DEBT, 0))
        up_to = self.recent.cumsum() + _prior_up_to(classes)
        return np.minimum(up_to.searchsorted(aim * up_to[-1], "right"), RANKS - 1)

    def threshold(self, confidence: float, classes: int) -> int:
        """That of the next confidence for which a debt is kept; beyond them, sets hold all."""
        at = CONFIDENCES.searchsorted(confidence - 1e-12)
        return int(self.thresholds(classes)[at]) if at < len(CONFIDENCES) else 0

    def settled(self, batch: Ranked, weights: Floats, late_share: float | None = None) -> Self:
        """After a task's labels have come, or late ones that are this share of their task."""
        (rows, classes), weights = batch.probabilities.shape, weights / weights.sum()
        of_classes = ranks(batch.probabilities)
        of_labels = np.where(batch.labels < 0, -1, of_classes[np.arange(rows), batch.labels])
        observed = np.bincount(of_labels + 1, weights, RANKS + 1)  # new classes come first
        excess = observed.cumsum()[self.thresholds(classes)] - ALLOWANCES
        counted = 1.0 if late_share is None else np.array([[0.0], [late_share]])
        debts = np.maximum(self.debts + counted * excess, -MOST_CREDIT)

        shares = observed[1:]
        if batch.calibrated:  # the ranks it expected have less noise, the labels' less bias
            masses = (batch.probabilities * weights[:, None]).ravel()
            shares = (shares + np.bincount(of_classes.ravel(), masses, RANKS)) / 2
        kept = 1 - min((late_share or 1) / _TASKS_REMEMBERED, rows / _ROWS_REMEMBERED)
        return type(self)(debts, kept * self.recent + rows * shares)


@lru_cache(maxsize=8)
def _prior_up_to(classes: int) -> Floats:
    """For each rank, how many of _PRIOR_ROWS labels are guessed to have that rank or less.

    A class with a probability under p is the label p / 2 of the time, and all but one may be such.
    """
    probabilities = 1 / (1 + np.exp(np.arange(RANKS - 2, -1, -1) / _RANKS_PER_LOG_ODDS))
    return _PRIOR_ROWS * np.append(np.minimum(max(classes - 1, 1) * probabilities / 2, 1), 1)
