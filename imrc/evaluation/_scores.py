"""What a classifier answered on test rows, and the figures that follow from it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices
from . import _ranking
from ._estimates import Estimate, Interval, Tested, mean_of, ratio

_LEAST_PROBABILITY = 1e-6  # so that one confident mistake costs 14 nats, and not infinity
_MOST_RANKED = 20  # each ranked class keeps a probability for every test row


@dataclass(frozen=True, eq=False)
class Scores:
    """One classifier on all test rows of one view. Each figure is (value, low, high), at 95%.

    Attributes:
        error: The share of rows that `predict` got wrong.
        skill: 1 − the Brier score ÷ that of the class shares in the training rows. It is 0 where
            nothing was learned, and 1 where every label was foreseen.
        auc: The chance that a row of a class outranks another row of the same task.
        average_precision: The area under the curve of precision and recall. Like `auc`, it
            ranks rows within their task, and is for the rarer of two classes or else the mean
            over the classes.
        recall: For each class, the share of its rows that were predicted as such.
        precision: For each class, the share of its predictions that were right.
        confusion: Numbers of rows, true class × predicted class, in the order of `recall`.
    """

    error: Interval
    skill: Interval
    auc: Interval
    average_precision: Interval
    recall: dict[Any, Interval]
    precision: dict[Any, Interval]
    confusion: Indices


class Classes:
    """The labels of a whole stream, sorted, and each row's position among them."""

    def __init__(self, y: Array) -> None:
        if y.ndim != 1:
            raise ValueError(f"y must hold one class per row; got shape {y.shape}")
        self.labels, self.y, self.counts = np.unique(y, return_inverse=True, return_counts=True)
        self._codes = {label: code for code, label in enumerate(self.labels.tolist())}
        # The classes whose ranking is scored, the rarest last. Of two, one says it all.
        commonest = np.argsort(-self.counts, kind="stable")
        self.ranked = commonest[1:] if len(commonest) == 2 else commonest[:_MOST_RANKED]

    def __len__(self) -> int:
        return len(self.labels)

    def codes(self, labels: Any) -> Indices:
        """Positions of these labels; −1 for one that no row has."""
        given = np.asarray(labels).ravel().tolist()
        return np.array([self._codes.get(label, -1) for label in given], np.intp)

    def shares(self, rows: Indices, weight: Floats | None = None) -> Floats:
        totals = np.bincount(self.y[rows], None if weight is None else weight[rows], len(self))
        return totals / totals.sum()


class Answers(NamedTuple):
    """For each test row, what a classifier said. Without probabilities, their figures are NaN.

    Attributes:
        predicted: The code of the predicted class.
        probability: Rows × ranked classes.
        brier: The squared distance of the probabilities from the one-hot label.
        plain_brier: The same for the class shares of the training rows.
        log_loss: In nats.
    """

    predicted: Indices
    probability: Floats
    brier: Floats
    plain_brier: Floats
    log_loss: Floats

    @classmethod
    def of(
        cls, predicted: Indices, proba: Floats, y: Indices, shares: Floats, ranked: Indices
    ) -> Answers:
        """From `proba`, rows × all classes, and the training rows' class `shares`."""
        right = proba[np.arange(len(y)), y]
        return cls(
            predicted,
            proba[:, ranked],
            # ‖p − onehot(y)‖² = ‖p‖² − 2 p_y + 1
            brier=np.sum(proba**2, axis=1) - 2 * right + 1,
            plain_brier=shares @ shares - 2 * shares[y] + 1,
            log_loss=-np.log(np.maximum(right, _LEAST_PROBABILITY)),
        )

    @classmethod
    def joined(cls, parts: Sequence[Answers]) -> Answers:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Marks:
    """One classifier's answers beside the truth."""

    tested: Tested
    answers: Answers
    classes: Classes

    def __getitem__(self, rows: Array) -> Marks:
        answers = Answers._make(column[rows] for column in self.answers)
        return Marks(self.tested[rows], answers, self.classes)

    def error(self) -> Estimate:
        weight = self.tested.weight
        return ratio(weight * (self.answers.predicted != self.tested.y), weight)

    def skill(self) -> Estimate:
        weight, answers = self.tested.weight, self.answers
        return ratio(weight * (answers.plain_brier - answers.brier), weight * answers.plain_brier)

    def auc(self) -> Estimate:
        return self._over_classes(_ranking.auc)

    def average_precision(self) -> Estimate:
        return self._over_classes(_ranking.average_precision)

    def caught(self, shares: Sequence[float]) -> list[Interval]:
        """How much of the rarest ranked class lies in each top share of a period's rows."""
        score, positive = self.answers.probability[:, -1], self.tested.y == self.classes.ranked[-1]
        found = _ranking.caught(self.tested, score, positive, np.array(shares))
        return [self.tested.share_interval(estimate) for estimate in found]

    def scores(self) -> Scores:
        tested, predicted, size = self.tested, self.answers.predicted, len(self.classes)
        right = tested.weight * (predicted == tested.y)

        def by_class(codes: Indices) -> dict[Any, Interval]:
            """The share of right answers among the rows that `codes` gives to each class."""
            return {
                label: tested.share_interval(
                    ratio(right * (codes == code), tested.weight * (codes == code))
                )
                for code, label in enumerate(self.classes.labels.tolist())
            }

        pairs = (tested.y * size + predicted)[predicted >= 0]
        return Scores(
            error=tested.share_interval(self.error()),
            skill=tested.interval(self.skill()),
            auc=tested.share_interval(self.auc()),
            average_precision=tested.share_interval(self.average_precision()),
            recall=by_class(tested.y),
            precision=by_class(predicted),
            confusion=np.bincount(pairs, minlength=size**2).reshape(size, size),
        )

    def _over_classes(self, measure: Callable[[Tested, Floats, Array], Estimate]) -> Estimate:
        columns = zip(self.answers.probability.T, self.classes.ranked, strict=True)
        each = [
            measure(self.tested, score, self.tested.y == code)
            for score, code in columns
            if not np.isnan(score).any()
        ]
        return mean_of(each, len(self.tested.y))
