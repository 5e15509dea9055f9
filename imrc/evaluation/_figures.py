"""From a contender's answers on test rows to its figures, each with an interval.

To first order, a figure's sampling error is a sum with one term for each test row: the row's
influence. Rows that are not independent add their influences before these are squared, and the
influence of a difference is the difference of the influences. So one formula serves every figure.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats, Indices, groups

Z_95 = 1.96  # a normal variable stays within this many standard errors 95% of the time


class Interval(NamedTuple):
    """A figure and its 95% interval. All three are NaN where the figure is undefined.

    >>> value, low, high = imrc.evaluation.Interval(0.2, 0.15, 0.26)
    """

    value: float
    low: float
    high: float


class Scores(NamedTuple):
    """One classifier's figures on all test rows of one view.

    Attributes:
        error: The share of rows that `predict` got wrong.
        skill: 1 − the Brier score ÷ that of the class shares in the training rows.
        auc, average_precision: They rank rows within their task, and are for the rarer of two
            classes or else the mean over the 20 commonest.
        recall, precision: By class.
        confusion: Numbers of rows, true class × predicted class, in the order of `recall`.

    >>> s = imrc.datasets.synthetic_stream(n_tasks=3, n=50)
    >>> imrc.evaluation.evaluate(imrc.IMRC(), s.X, s.y, s.task).scores["past"].auc.low > 0.5
    True
    """

    error: Interval
    skill: Interval
    auc: Interval
    average_precision: Interval
    recall: dict[Any, Interval]
    precision: dict[Any, Interval]
    confusion: Indices


class Statistic(NamedTuple):
    """A figure, the influence of each test row on it, and how many rows it rests on."""

    value: float
    influence: Floats
    rows: int

    def __sub__(self, other: Self) -> "Statistic":
        return Statistic(self.value - other.value, self.influence - other.influence, self.rows)


def ratio(above: Floats, below: Floats) -> Statistic:
    """Σ above / Σ below, on which a row has the influence (above − ratio · below) / Σ below."""
    total = below.sum() or math.nan
    value = float(above.sum() / total)
    return Statistic(value, (above - value * below) / total, int(np.count_nonzero(below)))


def wilson(share: Any, rows: Any) -> tuple[Any, Any]:
    """Wilson's 95% interval for a share that was seen among so many independent rows."""
    pull = Z_95**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


@dataclass(frozen=True, eq=False)
class Predictions:
    """One classifier's answers on test rows, beside the truth. Classes are as in `Examples`.

    Attributes:
        rows: By name, a value for each row: its `y`, `weight`, `subject`, `period` and `split`;
            the `predicted` class and the `probability` of each ranked one; the `brier` score and
            `log_loss`; and `guessing`, the Brier score of the training rows' class shares.
        unscored: The share of the periods that the figures speak for, but that were not scored.
    """

    labels: list[Any]
    ranked: Indices
    rows: dict[str, Array]
    unscored: float = 0.0

    def __getitem__(self, some: Array) -> Self:
        """These rows, to speak for their own periods only."""
        return replace(self, rows={k: values[some] for k, values in self.rows.items()}, unscored=0)

    @cached_property
    def _cell(self) -> Indices:
        """Rows of one period in one split share a cell: one classifier answered them all."""
        period, split = self.rows["period"], self.rows["split"]
        return np.unique(period * (split.max() + 1) + split, return_inverse=True)[1]

    def mean(self, values: Array, among: Any = True) -> Statistic:
        weight = self.rows["weight"] * among
        return ratio(weight * values, weight)

    def figure(self, name: str) -> Statistic:
        """Any of the single figures of `Scores`, or "brier" or "log_loss"."""
        rows = self.rows
        if name == "error":
            return self.mean(rows["predicted"] != rows["y"])
        if name == "skill":
            guessing = rows["weight"] * rows["guessing"]
            return ratio(guessing - rows["weight"] * rows["brier"], guessing)
        if name in rows:
            return self.mean(rows[name])
        measure = self._auc if name == "auc" else self._average_precision
        by_class = zip(rows["probability"].T, self.ranked, strict=True)
        each = [measure(p, rows["y"] == code) for p, code in by_class if not np.isnan(p).any()]
        if not (defined := [one for one in each if not math.isnan(one.value)]):
            return self.mean(rows["y"], among=False)
        values, influences, counts = zip(*defined, strict=True)
        return Statistic(float(np.mean(values)), np.mean(influences, axis=0), min(counts))

    def by_period(self, name: str) -> Floats:
        return np.array([self[rows].figure(name).value for rows in groups(self.rows["period"])])

    def caught(self, shares: Iterable[float]) -> list[Interval]:
        """How much of the rarest ranked class lies in each top share of a period's rows."""
        above, tied = self._standing(self.rows["probability"][:, -1], self.rows["weight"])
        # Of tied rows that straddle the cut, each is checked in part.
        checked = (np.clip((share - above) / tied, 0, 1) for share in shares)
        positive = self.rows["y"] == self.ranked[-1]
        return [self.share_interval(self.mean(part, positive)) for part in checked]

    def by_threshold(self) -> list[dict[str, Any]]:
        """What flagging the rarest ranked class would give, for round thresholds that differ."""
        p, positive, found = self.rows["probability"][:, -1], self.rows["y"] == self.ranked[-1], {}
        for threshold in (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9):
            if 0 < (flagged := p >= threshold).sum() < len(p):
                found[flagged.sum()] = {
                    "threshold": threshold,
                    "flagged": self.share_interval(self.mean(flagged)),
                    "precision": self.share_interval(self.mean(positive, flagged)),
                    "recall": self.share_interval(self.mean(flagged, positive)),
                }
        return list(found.values())

    def calibration(self) -> tuple[Floats, list[Interval]]:
        """For rows grouped by their probability of that class: its mean, and the class's share."""
        p, positive = self.rows["probability"][:, -1], self.rows["y"] == self.ranked[-1]
        count = int(np.clip(positive.sum() // 10, 2, 10))  # ten of the class to a group, on average
        group = np.unique(np.quantile(p, np.arange(1, count) / count)).searchsorted(p)
        members = [group == one for one in np.unique(group)]
        shares = [self.share_interval(self.mean(positive, rows)) for rows in members]
        return np.array([self.mean(p, rows).value for rows in members]), shares

    def scores(self) -> Scores:
        y, predicted, size = self.rows["y"], self.rows["predicted"], len(self.labels)
        recall, precision = (
            {
                label: self.share_interval(self.mean(predicted == y, codes == code))
                for code, label in enumerate(self.labels)
            }
            for codes in (y, predicted)
        )
        return Scores(
            self.share_interval(self.figure("error")),
            self.interval(self.figure("skill")),
            self.share_interval(self.figure("auc")),
            self.share_interval(self.figure("average_precision")),
            recall,
            precision,
            np.bincount((y * size + predicted)[predicted >= 0], None, size**2).reshape(size, size),
        )

    def duel(self, rival: Self, name: str) -> dict[str, Any] | None:
        """The gain over a rival, in lower "error" or higher "skill"; within its margin, a tie."""
        own, other = self.figure(name), rival.figure(name)
        lead = own - other if name == "skill" else other - own
        gain, margin = lead.value, self.margin(lead)
        outcome = "tie" if abs(gain) <= margin + 1e-12 else "win" if gain > 0 else "loss"
        return None if math.isnan(gain) else {"outcome": outcome, "gain": gain, "margin": margin}

    def margin(self, figure: Statistic) -> float:
        """Half the width of the 95% interval.

        It takes the larger of two variances. That between subjects is the luck of which rows were
        tested. That between the splits of each period also holds the luck of which rows were
        learned, but has fewer terms. The luck of which periods were scored is added, as in any
        sample of two stages.
        """
        between_subjects = np.sum(np.bincount(self.rows["subject"], figure.influence) ** 2)
        sums = np.bincount(self._cell, figure.influence)
        period = np.zeros(len(sums), np.intp)
        period[self._cell] = self.rows["period"]
        totals, splits = np.bincount(period, sums), np.bincount(period)[period]
        deviations = sums - totals[period] / splits
        between_splits = np.sum(deviations**2 * splits / np.maximum(splits - 1, 1))
        within_periods, periods = max(between_subjects, between_splits), len(np.unique(period))
        between_periods = np.sum(totals**2) * periods / max(periods - 1, 1)
        excess = max(between_periods - within_periods, 0)
        return Z_95 * math.sqrt(within_periods + self.unscored * excess)

    def interval(self, figure: Statistic) -> Interval:
        margin = self.margin(figure)
        return Interval(figure.value, figure.value - margin, figure.value + margin)

    def share_interval(self, figure: Statistic) -> Interval:
        """For a figure between 0 and 1, whose interval keeps a width at either end."""
        if math.isnan(share := figure.value):
            return Interval(share, share, share)
        of_one_row, variance = share * (1 - share), (self.margin(figure) / Z_95) ** 2
        # As many independent rows would give a share this variance. At either end it has none.
        rows = of_one_row / max(variance, 1e-24) if of_one_row > 1e-12 else figure.rows
        return Interval(share, *map(float, wilson(share, rows)))

    def _standing(self, score: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """For each row, the shares of its cell's weight that score higher, and the same.

        Ranking within a cell earns nothing for knowing which periods have more of a class.
        """
        above, tied = np.zeros((2, len(score)))
        for rows in groups(self._cell):
            level = np.unique(-score[rows], return_inverse=True)[1]
            shares = np.bincount(level, weight[rows]) / (weight[rows].sum() or 1)
            above[rows], tied[rows] = (np.cumsum(shares) - shares)[level], shares[level]
        return above, tied

    def _auc(self, score: Floats, positive: Array) -> Statistic:
        """A cell counts by its rows of the class, and a tie half. The influences are DeLong's."""
        cell, hits = self._cell, self.rows["weight"] * positive
        others = self.rows["weight"] - hits
        all_hits, all_others = (np.bincount(cell, weight)[cell] for weight in (hits, others))
        above, tied = self._standing(score, others)
        auc = self.mean(1 - above - tied / 2, positive & (all_others > 0))
        # Each other row moves its cell's AUC toward the share of the class that outranks it.
        above, tied = self._standing(score, hits)
        outranking, part = above + tied / 2, others / np.where(all_others > 0, all_others, 1)
        moves = all_hits * part * (outranking - np.bincount(cell, part * outranking)[cell])
        return auc._replace(influence=auc.influence + moves / (hits @ (all_others > 0) or 1))

    def _average_precision(self, score: Floats, positive: Array) -> Statistic:
        """With hits_l the class's weight at the l-th lowest rank, and flagged_l all from l up:

            value = Σ_l hits_l · precision_l / Σ_l hits_l

        A row at rank m enters precision_l for every l ≤ m, and moves it by
        (is of the class − precision_l) / flagged_l for each unit of its weight.
        """
        weight = self.rows["weight"]
        above, tied = self._standing(score, weight)
        rank = np.unique(-np.round(above + tied, 12), return_inverse=True)[1]
        hits = np.bincount(rank, weight * positive)
        flagged = np.cumsum(np.bincount(rank, weight)[::-1])[::-1]
        precision = np.cumsum(hits[::-1])[::-1] / flagged
        mean = self.mean(precision[rank], positive)
        raises, lowers = np.cumsum(hits / flagged), np.cumsum(hits * precision / flagged)
        moves = weight * (positive * raises[rank] - lowers[rank]) / (hits.sum() or 1)
        return mean._replace(influence=mean.influence + moves)
