"""One task's classifier."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import Floats, Indices, softmax, spread
from .._builds import core
from .._model.rule import FEWEST_GAPS, ROWS_COMPARED, Rule
from .borrowing import Borrowing
from .calibration import Calibration
from .expansion import Expansion
from .reasons import Reasons

_CELLS_AT_ONCE = 2**16  # of the rows that are measured together; they stay in the cache
_TYPICAL_ROWS, _NEAR_ROWS = 100, 300  # reasons compare a row with the former, from the latter
_APART = 1e-6  # a change of score below which a slope is taken over this much


@dataclass(frozen=True, eq=False)
class Labelling:
    """From raw scores of the known classes to log probabilities of all labels, up to a constant.

    The known classes' average zero. Any other label gets −log(2 + rows), so it is never predicted
    and never impossible.

    Attributes:
        known: The position of each known class among the labels.
    """

    calibration: Calibration
    known: Indices
    labels: int
    rows: int

    def scores(self, raw: Floats) -> Floats:
        return self.widened(self.calibration.logits(raw), -np.log(2 + self.rows))

    def widened(self, logits: Floats, others: float = 0.0) -> Floats:
        """Centred over their last axis, which becomes that of the labels."""
        wide = np.full((*logits.shape[:-1], self.labels), others)
        wide[..., self.known] = logits - logits.mean(axis=-1, keepdims=True)
        return wide


@dataclass(frozen=True, eq=False)
class TrackedRule(Rule):
    """The rule at one time, for the task at `position` or for a forecast from it."""

    expansion: Expansion
    labelling: Labelling
    borrowing: Borrowing
    position: int

    @cached_property
    def ess(self) -> float:
        return float(self.borrowing.borrowed(self.expansion.time).sum())

    @cached_property
    def linear(self) -> tuple[Floats, Floats] | None:
        raw = self.expansion.linear()
        if raw is None:
            return None
        logits, origin = self.labelling.calibration.logits, np.zeros((1, len(raw[1])))
        slopes = logits(origin + 1) - logits(origin)
        coef = np.ascontiguousarray(self.labelling.widened(raw[0].T * slopes).T)
        return coef, self.labelling.scores(raw[1][None])[0]

    @property
    def _learned_rows(self) -> Floats:
        history, tasks = self.borrowing.history, self.borrowing.tasks
        own, held = history.span(self.position, self.position), history.span(tasks[0], tasks[-1])
        first = max(own.stop - ROWS_COMPARED, held.start)
        return history.rows["X"][first : min(first + ROWS_COMPARED, held.stop)]

    @property
    def _fewest_gaps(self) -> Indices:
        """A category's gap is a level of its own, which says as little as its rows do."""
        return np.where(self.borrowing.history.categorical, 1, FEWEST_GAPS)

    def _scores(self, X: Any) -> Floats:
        if not isinstance(X, np.ndarray):
            return self.labelling.scores(self.expansion.scores(X))
        if self.linear is None:
            return self._expanded(X)
        scores = core.linear_scores(X, *self.linear)
        if (with_gaps := np.isnan(scores[:, 0])).any():
            scores[with_gaps] = self._expanded(X[with_gaps])
        return scores

    def _probabilities(self, scores: Floats) -> Floats:
        return softmax(scores)

    def _reasons(self, X: Any) -> tuple[Floats, Floats]:
        """A typical row's scores, rows × labels, and rows × columns × labels to add to them."""
        if not isinstance(X, np.ndarray):  # a typical sparse row is empty
            assert self.linear is not None
            coef, intercept = self.linear
            return np.tile(intercept, (X.shape[0], 1)), X.toarray()[:, :, None] * coef.T
        base, logits = self._splitter.base[None], self.labelling.calibration.logits
        values = self._splitter.of(X)
        # Each class's reasons are stretched by its calibration's slope between the two scores.
        change = values.sum(axis=1)
        change = np.copysign(np.maximum(np.abs(change), _APART), change)
        slopes = (logits(base + change) - logits(base)) / change
        values = self.labelling.widened(values * slopes[:, None])
        # Single precision leaves about 1e-5, which the largest reasons take to make the sum exact.
        base = np.tile(self.labelling.scores(base), (len(X), 1))
        sizes = np.abs(values) + 1e-300
        rounding = self._scores(X) - base - values.sum(axis=1)
        return base, values + rounding[:, None] * (sizes / sizes.sum(axis=1, keepdims=True))

    def _expanded(self, X: Floats) -> Floats:
        step = max(_CELLS_AT_ONCE // X.shape[1], 64)  # the compiled loop takes 64 rows at a time
        raw = [self.expansion.scores(X[at : at + step]) for at in range(0, len(X) or 1, step)]
        return self.labelling.scores(np.concatenate(raw))

    @cached_property
    def _splitter(self) -> Reasons:
        history, tasks = self.borrowing.history, self.borrowing.tasks
        own, held = history.span(self.position, self.position), history.span(tasks[0], tasks[-1])
        first = min(own.start, max(own.stop - _NEAR_ROWS, held.start))
        rows = first + spread(own.stop - first, _TYPICAL_ROWS)
        return Reasons(self.expansion, history.rows["X"][rows])
