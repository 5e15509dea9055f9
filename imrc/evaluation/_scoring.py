"""Score classifiers on held-out rows: the contenders, and the one loop that teaches them."""

import copy
import inspect
import warnings
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import scipy

from .._arrays import Array, Floats, Indices, softmax, spread
from .._data.frames import take_rows
from .._errors import InputError
from .._estimator import Estimator
from ._figures import Predictions
from ._stream import Examples, SortedTable, Split, commonest

Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]


@dataclass(eq=False)
class Contender:
    """Makes models from rows of `data`. This one only guesses, by their class shares.

    Attributes:
        alone: Whether it learns only the latest task that a view allows.
        quiet: Whether to hide its warnings, because the user can do nothing about them.
    """

    data: Examples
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

    def __init__(self, estimator: Any, data: Examples, time: str = "told", **options: bool) -> None:
        super().__init__(data, **options)
        # Early tasks may lack a class that a weight or a threshold names, so all are declared.
        self.declares = isinstance(estimator, Estimator) and isinstance(
            estimator.class_weight or estimator.threshold, Mapping
        )
        if self.declares:
            estimator = type(estimator)(**estimator.get_params())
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
            if self.declares:
                options["classes"] = self.data.labels
            teach = model.partial_fit if j or self.declares else model.fit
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
    """As scikit-learn's at C = 1, on standardised numbers, one-hot levels and gaps, and TF-IDF."""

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
            elif variable.words is not None:
                blocks.append(variable.words)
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
