"""What stands on the Gaussian process's scores: a forest, words, a calibration and boosted trees.

The process, the forest and the words can each score a row that they have learned as if they had
not. Those scores say how to combine them, and the boosted trees start from the result.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._arrays import Floats, Indices
from .._model.words import WordCounts
from .boosting import Boosting
from .calibration import Calibration
from .forest import Forest
from .kernel import Tuning
from .posterior import Basis
from .sample import CALIBRATING, Sample

# Calibration takes the latest rows: enough for a class of 1%, and fewer if classes are many.
_CALIBRATION_ROWS, _CALIBRATION_CELLS = 3000, 60_000
# The share of new rows that calls for a new stack. Trees and calibration go stale where the rule
# drifts: waiting for a third lost .002 of skill.
_NEW_SHARE = 1 / 6


def latest_rows(sample: Sample) -> Indices:
    """The rising positions of those that calibrate."""
    count = max(min(_CALIBRATION_ROWS, _CALIBRATION_CELLS // len(sample.codes)), 1)
    if count >= len(sample):
        return np.arange(len(sample))
    first = sample.times.searchsorted(sample.times[-count])  # the task that gives some of its rows
    order = np.lexsort([sample.lots(CALIBRATING)[first:], sample.times[first:]])
    return first + np.sort(order[-count:])


@dataclass(frozen=True, eq=False)
class Stack:
    forest: Forest | None
    words: tuple[WordCounts, ...]  # for each hashed column
    calibration: Calibration
    boosting: Boosting | None
    rows: int  # that it was fitted on

    @classmethod
    def fit(cls, sample: Sample, basis: Basis, scores: Floats, tuning: Tuning) -> Self:
        """From the process's held-out `scores` of these rows."""
        shares, tested = basis.shares, latest_rows(sample)
        latest, forest, boosting = sample[tested], None, None
        if tuning.forest:
            forest, by_forest = Forest.grow(sample, shares)
            forest = forest.weighed(tuning.forest, scores[tested], by_forest[tested], latest)
            scores = forest.blend(scores, by_forest)
        hashed = sample.history.hashed
        words = tuple(WordCounts.of(j, sample, len(shares), basis.unit_weight) for j in hashed)
        by_words = [one.leave_one_out(sample) for one in words]
        calibration = Calibration(
            shares,
            basis.kernel.is_linear,
            scores[tested],
            latest.y,
            latest.frequencies,
            [one[tested] for one in by_words],
        )
        if tuning.forest:
            added = sum(map(np.multiply, calibration.word_slopes, by_words))
            boosting = Boosting.grow(sample, calibration.logits(scores), added)
        return cls(forest, words, calibration, boosting, len(sample))

    def extend(self, sample: Sample, rows: int) -> Self | None:
        """With a new task's rows counted, which makes so many `rows`. None if it is then stale."""
        if rows - self.rows >= _NEW_SHARE * rows or any(w.has_doubled for w in self.words):
            return None
        words = tuple(one.extend(sample) for one in self.words)
        return replace(self, forest=self.forest and self.forest.extend(sample), words=words)
