"""What stands on the Gaussian process's scores: a forest, words, a calibration and corrections.

The process, the forest and the words can each score a row that they have learned as if they had
not. Those scores say how to combine them. A scorecard and then boosted trees correct the result.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._arrays import Floats, Indices
from .._model.words import WordCounts, WordScores
from .boosting import FEWEST_ROWS, Boosting
from .calibration import Calibration
from .forest import Forest
from .kernel import Tuning
from .posterior import Basis
from .sample import CALIBRATING, Sample
from .scales import Points
from .scorecard import Scorecard

# Calibration takes the latest rows: enough for a class of 1%, and fewer if classes are many.
_CALIBRATION_ROWS, _CALIBRATION_CELLS = 3000, 60_000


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
    """Its methods take rows with the process's held-out `scores` of them."""

    forest: Forest | None
    words: tuple[WordCounts, ...]  # for each hashed column
    calibration: Calibration
    rows: int  # that it was fitted on
    scorecard: Scorecard | None = None  # of those rows
    boosting: Boosting | None = None  # of those rows too
    recent: Boosting | None = None  # of the rows since, which no other tree can split off by time

    @classmethod
    def fit(cls, sample: Sample, scores: Floats, basis: Basis, tuning: Tuning) -> Self:
        shares, tested = basis.shares, latest_rows(sample)
        latest, forest = sample[tested], None
        if tuning.forest:
            forest, by_forest = Forest.grow(sample, shares)
            forest = forest.weighed(tuning.forest, scores[tested], by_forest[tested], latest)
            scores = forest.blend(scores, by_forest)
        hashed = sample.history.hashed
        words = tuple(WordCounts.of(j, sample, len(shares), basis.unit_weight) for j in hashed)
        by_words = [one.leave_one_out(latest) for one in words]
        calibration = Calibration(
            shares, basis.kernel.is_linear, scores[tested], latest.y, latest.frequencies, by_words
        )
        stack = cls(forest, words, calibration, len(sample))
        if tuning.scorecard:
            held_out = calibration.logits(scores), stack._words_left_out(sample)
            stack = replace(stack, scorecard=Scorecard.choose(sample, *held_out))
        return replace(stack, boosting=stack._boost(sample, scores, tuning))

    def is_stale(self, rows: int, tuning: Tuning) -> bool:
        """Whether it should be fitted anew, now that the solve has so many."""
        return rows - self.rows >= tuning.refit * rows or any(w.has_doubled for w in self.words)

    def extend(self, sample: Sample) -> Self:
        """With a new task's rows counted."""
        words = tuple(one.extend(sample) for one in self.words)
        return replace(self, forest=self.forest and self.forest.extend(sample), words=words)

    def boost_recent(self, sample: Sample, scores: Floats, tuning: Tuning) -> Self:
        """From all rows that it has counted since it was fitted."""
        if not (self.forest and tuning.boosting):
            return self
        scores = self.forest.blend(scores, self.forest.leave_one_out(sample))
        return replace(self, recent=self._boost(sample, scores, tuning))

    def corrections_at(self, time: float) -> list[Scorecard | Boosting]:
        recent = self.recent if self.recent and time >= self.recent.since else None
        return [one for one in (self.scorecard, self.boosting, recent) if one]

    def corrected(self, rows: Points, logits: Floats) -> Floats:
        """What the corrections add to the calibrated `logits` of one task's rows."""
        corrections = self.corrections_at(rows.times[0]) if len(rows) else []
        return sum((one.logits(rows, logits) for one in corrections), np.zeros(logits.shape))

    @cached_property
    def word_scores(self) -> list[WordScores]:
        """What each hashed column adds to the logits."""
        effects = [words.effects() for words in self.words]
        pairs = zip(effects, self.calibration.word_slopes, strict=True)
        return [one._replace(coef=slope * one.coef) for one, slope in pairs]

    def left_out(self, sample: Sample, blended: Floats) -> Floats:
        """What the words and the scorecard add for rows that were counted, each without itself."""
        added = self._words_left_out(sample)
        if self.scorecard:
            added += self.scorecard.leave_one_out(sample, self.calibration.logits(blended), added)
        return added

    def _words_left_out(self, sample: Sample) -> Floats:
        pairs = zip(self.words, self.calibration.word_slopes, strict=True)
        nothing = np.zeros((len(sample), len(self.calibration.shares)))
        return sum((slope * words.leave_one_out(sample) for words, slope in pairs), nothing)

    def _boost(self, sample: Sample, blended: Floats, tuning: Tuning) -> Boosting | None:
        """What is left to learn after all its parts so far."""
        if not tuning.boosting or len(sample) < FEWEST_ROWS or blended.shape[1] < 2:
            return None
        logits, added = self.calibration.logits(blended), self._words_left_out(sample)
        for one in (self.scorecard, self.boosting):
            added += one.logits(sample.points, logits) if one else 0
        return Boosting.grow(sample, logits, added, tuning.boosting)
