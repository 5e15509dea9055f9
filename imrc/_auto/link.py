"""From the scores of the known classes to log probabilities of all labels, up to a constant."""

from functools import cached_property

import numpy as np

from .._arrays import Floats
from .._data.history import History
from .._model.words import WordScores
from .hindsight import Dials
from .scales import Points
from .solve import Solve


class Link:
    """The known classes' average zero. Any other label is never predicted, and never impossible."""

    def __init__(self, solve: Solve, history: History, tasks: range, dials: Dials) -> None:
        self._stack, self._calibration = solve.stack, solve.stack.calibration
        self.scorecard = solve.stack.scorecard
        self._labels = len(history.classes.labels)
        self._known = history.classes.columns[history.present(tasks[-1])]
        self._unknown = -np.log(2 + len(solve.learned))
        self._sharpness, self._boost = 1 + dials.sharpness, 1 + dials.boost

    @cached_property
    def words(self) -> list[WordScores]:
        """What each hashed column adds to the result of `apply`."""
        return [one._replace(coef=self.widen(one.coef)) for one in self._stack.word_scores]

    def apply(self, scores: Floats, rows: Points | None = None) -> Floats:
        """Given the `rows` that have these scores, with what the corrections add for them."""
        logits, log_shares = self._calibration.logits(scores), np.log(self._calibration.shares)
        if rows is not None:
            logits += self._boost * self._stack.corrected(rows, logits)
        return self.widen(log_shares + self._sharpness * (logits - log_shares), self._unknown)

    def stretch(self, terms: Floats, start: Floats, change: Floats) -> Floats:
        """Rows × dimensions × known classes of scores as logits, by the slope of a change."""
        terms = terms * self._calibration.slopes(start, change)[:, None]
        if self.scorecard:
            terms += self._boost * self.scorecard.by_slope(terms)
        return self._sharpness * terms

    def attribute(self, scores: Floats, rows: Points) -> Floats:
        """Rows × dimensions × known classes: what the corrections add by each."""
        logits, terms = self._calibration.logits(scores), np.zeros((*rows.coordinates.shape, 1))
        for one in self._stack.corrections_at(rows.times[0]):
            terms = terms + one.attribute(rows, logits)
        return self._sharpness * self._boost * terms

    def linear(self, slopes: Floats) -> Floats:
        """Numbers × labels of logits for a unit of each value, from a linear rule's slopes."""
        ones, scorecard = np.ones((1, len(slopes))), self.scorecard
        weights = scorecard.thetas[:, :-2].T if scorecard else 0  # a linear rule has no dials
        return self.widen(self.stretch(slopes.T[None], 0 * ones, ones)[0] + weights)

    def widen(self, logits: Floats, others: float = 0.0) -> Floats:
        """Centred over their last axis, which becomes that of the labels."""
        wide = np.full((*logits.shape[:-1], self._labels), others)
        wide[..., self._known] = logits - logits.mean(axis=-1, keepdims=True)
        return wide
