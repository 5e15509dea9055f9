"""One task's classifier: its scores and its reasons."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices, Singles, in_blocks, softmax, spread
from .._builds import core
from .._data.history import History
from .._model.rule import FEWEST_GAPS, ROWS_COMPARED, Rule
from .._model.words import WordScores
from . import _kernel
from .borrowing import Borrowing
from .forest import Forest
from .kernel import BROAD, CONSTANT, LINEAR, NARROW, Kernel
from .link import Link
from .scales import DenseScales, Points

_CELLS_AT_ONCE = 2**16  # of the rows that are scored together; they stay in the cache
_PAIRS_AT_ONCE = 2**18  # the same, for an array over rows and others
_TYPICAL_ROWS, _NEAR_ROWS = 100, 300  # reasons compare a row with the former, from the latter
_APART = 1e-2  # distances nearer than this would give a slope that is mostly rounding


class _Typical(NamedTuple):
    """Means over rows near a task, with which reasons compare a row."""

    scores: Floats  # of `raw_scores`
    distances: Singles  # of `_distances`
    terms: Floats  # of `_attribute`
    boosts: Floats  # of `Link.attribute`
    base: Floats  # the logits of such a row


@dataclass(frozen=True, eq=False)
class KernelRule(Rule):
    """The scores Σ_j dual_j · cov((x, time), point_j), through the link.

    A row's scores do not depend on the rows that come with it.
    """

    kernel: Kernel
    points: Points
    dual: Singles  # classes × points
    time: float
    forest: Forest | None
    link: Link
    position: int  # of its task, or of the one that it is a forecast from
    borrowing: Borrowing  # among the tasks that it has learned from

    @cached_property
    def ess(self) -> float:
        return float(self.borrowing.borrowed(self.time).sum())

    @cached_property
    def linear(self) -> tuple[Floats, Floats] | None:
        scales = self.kernel.scales
        if not self.kernel.is_linear or len(scales.categories) or self.words:
            return None
        slopes = self.link.linear(self._slopes).T
        coef = np.zeros((len(slopes), scales.width))
        coef[:, scales.numbers] = slopes * scales.factor
        if not isinstance(scales, DenseScales):
            return coef, self.link.apply(self._constant)
        middle = np.zeros((1, scales.width))  # a row without gaps also matches some codes
        middle[0, scales.numbers] = scales.centre
        return coef, (self._expanded(middle) - middle @ coef.T)[0]

    @property
    def words(self) -> list[WordScores]:
        return self.link.words

    def raw_scores(self, X: Any, rows: Points | None = None) -> Floats:
        """Rows × known classes, before the link."""
        rows = self._measure(X) if rows is None else rows
        if self.kernel.is_sparse:
            return rows.values @ self._slopes.T + self._constant
        when = np.zeros(len(X), np.intp)
        pairs = rows.coordinates, self.points.tiles, *self.kernel.metric, self._in_time[None], when
        linear = core.linear_scores(self._values(X, rows), self._slopes, np.zeros(len(self.dual)))
        scores = linear + _kernel.kernel_scores(pairs, self.dual)
        return self.forest.blend(scores, self.forest.scores(rows)) if self.forest else scores

    def _measure(self, X: Any) -> Points:
        return self.kernel.scales.measure(X, np.full(X.shape[0], self.time))

    def _scores(self, X: Any) -> Floats:
        if self.kernel.is_sparse:
            return self.link.apply(self.raw_scores(X))
        if self.linear is None:
            return self._expanded(X)
        scores = core.linear_scores(X, *self.linear)
        if (with_gaps := np.isnan(scores[:, 0])).any():
            scores[with_gaps] = self._expanded(X[with_gaps])
        return scores

    def _expanded(self, X: Floats) -> Floats:
        step = max(_CELLS_AT_ONCE // X.shape[1], 64)  # the compiled loop takes 64 rows at a time
        measured = ((block, self._measure(block)) for block in in_blocks(X, step))
        scores = np.concatenate([self.link.apply(self.raw_scores(*b), b[1]) for b in measured])
        return sum((words.scores(X) for words in self.words), scores)

    def _probabilities(self, scores: Floats) -> Floats:
        return softmax(scores)

    def _reasons(self, X: Any) -> tuple[Floats, Floats]:
        """A typical row's scores, rows × labels, and rows × columns × labels to add to them."""
        scales = self.kernel.scales
        if self.kernel.is_sparse and self.linear:  # a typical sparse row is empty
            coef, intercept = self.linear
            return np.tile(intercept, (X.shape[0], 1)), X.toarray()[:, :, None] * coef.T
        typical, rows = self._typical, self._measure(X)
        terms = self._attribute(X, typical.distances) - typical.terms
        # Each class's reasons are stretched by its link's slope between the two scores.
        change = terms.sum(axis=1)
        terms = self.link.stretch(terms, typical.scores, change)
        terms += self.link.attribute(typical.scores + change, rows) - typical.boosts
        values = np.zeros((len(X), scales.width, len(self.dual)))
        np.add.at(values.swapaxes(0, 1), scales.slots % scales.width, terms.swapaxes(0, 1))
        values, base = self.link.widen(values), np.tile(typical.base, (len(X), 1))
        for words in self.words:  # a typical text says nothing
            values[:, words.column] = words.scores(X)
        # What is left is rounding, and the boosted trees' splits on time and on the logits, which
        # follow from all columns. The reasons share it by their sizes, and so their sum is exact.
        sizes = np.abs(values) + 1e-300
        rest = self._scores(X) - base - values.sum(axis=1)
        return base, values + rest[:, None] * (sizes / sizes.sum(axis=1, keepdims=True))

    @cached_property
    def _typical(self) -> _Typical:
        history, own, held = self._spans
        first = min(own.start, max(own.stop - _NEAR_ROWS, held.start))
        X = history.rows["X"][first + spread(own.stop - first, _TYPICAL_ROWS)]
        distances: Any = sum(self._distances(rows).sum(axis=0) for rows in self._chunks(X)) / len(X)
        link, rows = self.link, self._measure(X)
        scores = self.raw_scores(X, rows)
        boosted = np.mean(link.apply(scores, rows) - link.apply(scores), axis=0)
        return _Typical(
            scores.mean(axis=0),
            distances,
            self._attribute(X, distances).mean(axis=0),
            link.attribute(scores, rows).mean(axis=0),
            link.apply(scores.mean(axis=0)) + boosted,
        )

    def _attribute(self, X: Floats, typical: Singles) -> Floats:
        """Rows × dimensions × classes: the raw scores, split up to a constant for each dimension.

        The linear term is a sum already. The kernel is g(D) of a distance D = Σ_k D_k to each
        point. With D̄_k that of `typical` rows, dimension k gets its Aumann-Shapley value
        (D_k − D̄_k) · (g(D) − g(D̄)) / (D − D̄).
        """
        (numbers, rates, gains), in_time, found = self.kernel.metric, self._in_time, []

        def g(distance: Array) -> Array:
            k = np.exp(-np.minimum(distance, _kernel.FARTHEST))
            return in_time[BROAD] * k + in_time[NARROW] * np.square(k * k)

        for rows in self._chunks(X):
            excess = self._distances(rows) - typical
            change = rates @ excess  # rows × points
            step = np.copysign(np.maximum(np.abs(change), _APART), change)
            middle = rates @ typical + change / 2
            slopes = (g(middle + step / 2) - g(middle - step / 2)) / step
            terms = (rates[:, None] * ((excess * slopes[:, None]) @ self.dual.T)).astype(np.float64)
            matched = excess[:, numbers:] @ (self.dual * in_time[LINEAR]).T
            terms[:, numbers:] -= gains[numbers:, None] * matched
            values = self._values(rows, self._measure(rows))
            terms[:, :numbers] += values[:, :, None] * self._slopes.T
            found.append(terms)
        terms, forest = np.concatenate(found), self.forest
        return forest.blend(terms, forest.attribute(self._measure(X))) if forest else terms

    def _distances(self, X: Floats) -> Singles:
        """Rows × dimensions × points: the distance between ranks, and 1 between unequal codes."""
        numbers, others = self.kernel.metric[0], self.points.coordinates.T
        own = self._measure(X).coordinates[:, :, None]
        distances = np.abs(own - others)
        distances[:, numbers:] = distances[:, numbers:] != 0
        return distances

    def _chunks(self, X: Floats) -> list[Floats]:
        return in_blocks(X, _PAIRS_AT_ONCE // max(self.points.coordinates.size, 1) + 1)

    def _values(self, X: Floats, rows: Points) -> Array:
        """Those that the slopes multiply. A linear rule clips none, and so goes on for ever."""
        scales = self.kernel.scales
        if self.kernel.is_linear and isinstance(scales, DenseScales):
            return (scales.fill(X) - scales.centre) * scales.factor
        return rows.values

    @cached_property
    def _in_time(self) -> Singles:
        """Terms × points."""
        return self.kernel.in_time(np.array([self.time]), self.points)[0]

    @cached_property
    def _slopes(self) -> Floats:
        """Classes × numbers: what a unit of each value adds in the linear term."""
        slopes = self.points.values.T @ (self.dual * self._in_time[LINEAR]).T
        return slopes.T.astype(np.float64) * self.kernel.number_gains

    @property
    def _constant(self) -> Floats:
        return (self.dual @ self._in_time[CONSTANT]).astype(np.float64)

    @property
    def _spans(self) -> tuple[History, slice, slice]:
        """Where the task's own rows are, and all that the rule has learned from."""
        history, tasks, position = self.borrowing.history, self.borrowing.tasks, self.position
        return history, history.span(position, position), history.span(tasks[0], tasks[-1])

    @property
    def _learned_rows(self) -> Floats:
        history, own, held = self._spans
        first = max(own.stop - ROWS_COMPARED, held.start)
        return history.rows["X"][first : min(first + ROWS_COMPARED, held.stop)]

    @property
    def _fewest_gaps(self) -> Indices:
        """A category's gap is a level of its own, which says as little as its rows do."""
        return np.where(self.borrowing.history.categorical, 1, FEWEST_GAPS)

    @cached_property
    def _paired(self) -> Array:
        """Those in which a gap lowers the scorecard's trust instead."""
        scales, scorecard = self.kernel.scales, self.link.scorecard
        paired = scales.numbers[scorecard.risks.any(axis=0) if scorecard else slice(0)]
        return np.isin(np.arange(scales.width), paired)
