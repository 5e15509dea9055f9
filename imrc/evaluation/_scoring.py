"""Score classifiers on held-out rows: the contenders, the loop that teaches them, and the figures.

To first order, a figure's sampling error is a sum with one term for each test row: the row's
influence. Rows that are not independent add their influences before these are squared, and the
influence of a difference is the difference of the influences. So one formula serves every figure.
"""

import copy
import inspect
import math
import warnings
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from .._arrays import Array, Floats, Indices, groups, softmax, spread
from .._data.classes import Classes
from .._data.frames import take_rows
from .._errors import InputError
from .._estimator import Estimator
from ._stream import Labelled, SortedTable, Split, commonest

Z_95 = 1.96  # a normal variable stays within this many standard errors 95% of the time

Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]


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
    """One classifier's answers on test rows, beside the truth. Classes are as in `Labelled`.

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


@dataclass(eq=False)
class Contender:
    """Makes models from rows of `data`. This one only guesses, by their class shares.

    Attributes:
        alone: Whether it learns only the latest task that a view allows.
        quiet: Whether to hide its warnings, because the user can do nothing about them.
    """

    data: Labelled
    alone: bool = False
    quiet: bool = False

    def learn(self, model: Any, tasks: list[Indices], known: int) -> Any:
        """A model of these tasks' rows. `model` has learned the first `known`, and may change."""
        totals = self.data.class_totals(np.concatenate(tasks))
        return totals / totals.sum()

    def answer(self, model: Any, rows: Indices) -> tuple[Indices, Floats]:
        """Predicted class codes, and probabilities of shape rows × all classes, or all NaN."""
        return np.full(len(rows), model.argmax()), np.tile(model, (len(rows), 1))


class Refitted(Contender):
    """Fits copies of an estimator. One whose `fit` has a `task` parameter is told the tasks.

    If `time` is "hidden", it is told that all rows are of one task. If it is "unused", the model
    has one rule for all tasks, and is always asked about the last so as to work that out once.
    """

    def __init__(self, estimator: Any, data: Labelled, time: str = "told", **options: bool) -> None:
        super().__init__(data, **options)
        if isinstance(estimator, Estimator) and isinstance(estimator.class_weight, Mapping):
            # Early tasks may lack a class that has a weight, so the names are checked on them all.
            Classes.none().including(data.labels).check_weighted(estimator.class_weight)
            by_class = dict.fromkeys(data.labels.tolist(), 1.0) | dict(estimator.class_weight)
            estimator = copy.copy(estimator).set_params(class_weight=by_class)
        self.estimator, self.time = estimator, time
        self.accepts = inspect.signature(estimator.fit).parameters

    def learn(self, model: Any, tasks: list[Indices], known: int) -> Any:
        timed = "task" in self.accepts
        if not (timed and hasattr(self.estimator, "partial_fit")) or self.time == "hidden":
            tasks, known = [np.concatenate(tasks)], 0
            if not timed and np.ptp(self.data.y[tasks[0]]) == 0:
                return super().learn(None, tasks, 0)  # many estimators refuse rows of one class
        model = model if known else copy.deepcopy(self.estimator)
        for j, rows in enumerate(tasks[known:], known):
            X, options = self._inputs(rows, timed_as=rows)
            if self.data.weighted and "sample_weight" in self.accepts:
                options["sample_weight"] = self.data.weight[rows]
            teach = model.partial_fit if j else model.fit
            teach(X, self.data.labels[self.data.y[rows]], **options)
        return model

    def answer(self, model: Any, rows: Indices) -> tuple[Indices, Floats]:
        has_proba = hasattr(self.estimator, "predict_proba")
        if isinstance(model, np.ndarray):
            predicted, proba = super().answer(model, rows)
            return predicted, proba if has_proba else proba * np.nan
        X, task = self._inputs(rows, np.full_like(rows, -1) if self.time == "unused" else rows)
        predicted = self._codes(model.predict(X, **task))
        proba = np.full((len(rows), len(self.data.labels)), 0.0 if has_proba else np.nan)
        if has_proba:  # a class that the model has not met has no column, and so probability 0
            codes = self._codes(model.classes_)
            proba[:, codes[codes >= 0]] = np.asarray(model.predict_proba(X, **task))[:, codes >= 0]
        return predicted, proba

    def _inputs(self, rows: Indices, timed_as: Indices) -> tuple[Any, dict[str, Any]]:
        timed_as = np.zeros_like(rows) if self.time == "hidden" else timed_as
        task = {"task": self._take(self.data.task, timed_as)} if "task" in self.accepts else {}
        return self._take(self.data.table, rows), task

    def _take(self, given: Any, rows: Indices) -> Any:
        """Estimators may index what they get as an array, so a list becomes one."""
        if not isinstance(taken := take_rows(given, self.data.source[rows]), list):
            return taken
        array = np.asarray(taken)
        return np.array(taken, object) if array.dtype.kind in "US" and array.ndim > 1 else array

    def _codes(self, labels: Any) -> Indices:
        """−1 for a label that no row has."""
        codes = {label: code for code, label in enumerate(self.data.labels.tolist())}
        return np.array([codes.get(label, -1) for label in np.ravel(labels).tolist()], np.intp)


class Logistic(Contender):
    """As scikit-learn's at C = 1, on standardised numbers and one-hot levels and gaps."""

    def __init__(self, data: SortedTable) -> None:
        super().__init__(data)
        sparse, dense = scipy.sparse, isinstance(data.X, np.ndarray)
        blocks = [] if dense else [data.X]
        for variable in data.variables if dense else []:
            filled = np.flatnonzero(~variable.empty)
            values = variable.values[filled]
            if variable.levels:
                codes = values.astype(np.intp)
                shape = len(data.y), len(variable.levels)
                levels = sparse.csc_array((np.ones(len(filled)), (filled, codes)), shape)
                blocks.append(levels[:, commonest(codes)[:1_000]])  # rarer ones are identifiers
            elif len(values) and values.std() > 1e-12 * np.abs(values).max():
                scores = np.nan_to_num((variable.values - values.mean()) / values.std())
                blocks.append(sparse.csc_array(scores[:, None]))
            blocks.append(sparse.csc_array(variable.empty[:, None], dtype=float))
        self.terms = sparse.hstack([*blocks, sparse.csc_array(np.ones((len(data.y), 1)))]).tocsr()

    def learn(self, model: Any, tasks: list[Indices], known: int) -> Floats:
        rows, data, width = np.concatenate(tasks), self.data, self.terms.shape[1]
        rows = rows[spread(len(rows), 50_000)]  # a linear rule gains next to nothing from more
        # The intercepts' faint ridge only keeps that of a class with no rows finite.
        ridge, weight = np.append(np.ones(width - 1), 1e-3), data.weight[rows] / data.weight.mean()
        start = model if known else np.zeros((width, len(data.labels)))
        return fit_logistic(self.terms[rows], data.y[rows], weight, ridge, start)

    def answer(self, model: Floats, rows: Indices) -> tuple[Indices, Floats]:
        proba = softmax(self.terms[rows] @ model)
        return proba.argmax(axis=1), proba


def fit_logistic(X: Any, y: Indices, weight: Floats, ridge: Floats, start: Floats) -> Floats:
    """The β, terms × classes, that minimises Σ_rows weight · log loss + Σ_terms ridge · β² / 2.

    X is rows × terms, dense or sparse. Of two classes, the first keeps the score 0.
    """
    beta, classes, own = start.copy(), start.shape[1], (y, np.arange(len(y)))
    free, shares = slice(int(classes == 2), None), np.bincount(y, weight, classes) / weight.sum()
    # In these units the loss curves about equally in every direction, so few steps are needed.
    unit = (np.outer((X * X).T @ weight, shares * (1 - shares))[:, free] + ridge[:, None]) ** -0.5

    def loss_and_gradient(scaled: Floats) -> tuple[float, Floats]:
        moving, scores = scaled.reshape(unit.shape) * unit, np.zeros((classes, len(y)))
        scores[free] = (X @ moving).T
        scores -= scores.max(axis=0)
        odds = np.exp(scores)
        total, penalty = odds.sum(axis=0), ridge[:, None] * moving
        residuals = odds / total
        residuals[own] -= 1
        loss = weight @ (np.log(total) - scores[own]) + np.sum(penalty * moving) / 2
        return loss, ((X.T @ (residuals[free] * weight).T + penalty) * unit).ravel()

    first, until = (beta[:, free] / unit).ravel(), {"maxiter": 300, "ftol": 1e-6}
    best = scipy.optimize.minimize(loss_and_gradient, first, (), "L-BFGS-B", True, options=until)
    beta[:, free] = best.x.reshape(unit.shape) * unit
    return beta


def predict(
    contenders: Mapping[str, Contender],
    splits: Sequence[Split],
    views: Sequence[str],
    gap: int,
    progress: Progress | None = None,
    periods: int | None = None,
) -> tuple[dict[str, dict[str, Predictions]], list[Any]]:
    """Predictions by view and contender; and each split's last model of the one named "model".

    The figures speak for so many `periods`, or by default for the scored ones.
    """
    data, jobs = contenders["model"].data, list(product(range(len(splits)), contenders))
    cells, models = defaultdict(list), []
    for number, who in progress(jobs, "Evaluating", len(jobs)) if progress else jobs:
        quiet = contenders[who].quiet or number > 0  # later splits would repeat the warnings
        with warnings.catch_warnings(action="ignore") if quiet else nullcontext():
            for view, model, rows in _learn_and_test(contenders[who], splits[number], views, gap):
                cells[view, who].append(rows | {"split": np.full_like(rows["y"], number)})
                last_model = model
        if who == "model":
            models.append(last_model)

    def join(parts: list[dict[str, Array]]) -> Predictions:
        rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        rows["subject"] = np.unique(rows["subject"], return_inverse=True)[1]
        unscored = 1 - len(np.unique(rows["period"])) / periods if periods else 0
        return Predictions(data.labels.tolist(), data.ranked, rows, unscored)

    return {view: {who: join(cells[view, who]) for who in contenders} for view in views}, models


def _learn_and_test(
    contender: Contender, split: Split, views: Sequence[str], gap: int
) -> Iterator[tuple[str, Any, dict[str, Array]]]:
    """For each view and scored task, the model and its `Predictions.rows`, earlier tasks first."""
    data, filled = contender.data, [j for j, rows in enumerate(split.train) if len(rows)]
    tasks, tests = [split.train[j] for j in filled], []
    for view, j in product(views, sorted(split.scored)):
        last = {"next": j - 1 - gap, "past": len(split.tasks)}.get(view, j)
        # The view allows tasks[:allowed], of which tasks[:own] end with task j or before it.
        allowed, own = bisect_right(filled, last), bisect_right(filled, min(last, j))
        start, stop = (own - 1, own) if contender.alone or view == "single" else (0, allowed)
        if not stop:
            raise InputError(f"the view {view!r} leaves no rows to learn for task {split.tasks[j]}")
        tests.append((start, stop, j, allowed, view))

    model, learned, totals = None, range(0), np.array(list(map(data.class_totals, tasks)))
    # In this order one model grows from test to test, and learns each row once.
    for start, stop, j, allowed, view in sorted(tests):
        if range(start, stop) != learned:
            known = len(learned) if start == learned.start else 0
            model, learned = contender.learn(model, tasks[start:stop], known), range(start, stop)
        rows = split.test[j]
        predicted, proba = contender.answer(model, rows)
        y, seen = data.y[rows], totals[start if view == "single" else 0 : allowed].sum(axis=0)
        right, shares = proba[np.arange(len(y)), y], seen / seen.sum()
        found = {
            "y": y,
            "weight": data.weight[rows],
            "subject": data.subject[rows],
            "period": np.full(len(rows), j),
            "predicted": predicted,
            "probability": proba[:, data.ranked],
            "brier": np.sum(proba**2, axis=1) - 2 * right + 1,  # ‖p − onehot(y)‖²
            "guessing": shares @ shares - 2 * shares[y] + 1,
            "log_loss": -np.log(np.maximum(right, 1e-6)),  # so a confident mistake costs 14 nats
        }
        yield view, model, found
