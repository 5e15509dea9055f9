"""Score any classifier on a stream of tasks: on the current task, on past ones and on the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .. import _arguments as parameters
from .. import _arrays as arrays
from .._arrays import Floats, Indices
from . import _learners
from ._estimates import Estimate
from ._learners import Copies, Labelled, Stop
from ._scores import Answers, Classes, Marks, Scores
from ._splits import Split, draw_split, group_codes, scorable
from ._stream import check_lengths, copies_if_table, subjects
from ._timeline import Timeline

_VIEWS = ("single", "next", "current", "past")


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Test results for each scored task.

    `error`, `brier`, `log_loss`, `skill`, `auc` and `average_precision` map a view to an array
    with a value per task. For task j, the view says what the estimator had learned from:

        "single"    task j alone
        "next"      the tasks before j, less the last `gap` of them
        "current"   the tasks up to and including j
        "past"      all tasks, the later ones too

    Attributes:
        tasks: The labels of the scored tasks.
        rows: The number of test rows in each.
        error: The share of test rows that `predict` got wrong.
        brier: The squared distance of `predict_proba` from the one-hot label, summed over
            classes, so between 0 and 2. NaN for an estimator without probabilities.
        log_loss: In nats, with probabilities raised to at least 1e-6. NaN likewise.
    """

    tasks: np.ndarray
    rows: np.ndarray
    error: dict[str, np.ndarray]
    brier: dict[str, np.ndarray]
    log_loss: dict[str, np.ndarray]
    _marks: dict[str, Marks] = field(default_factory=dict, repr=False)

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """For each view, the figures on all test rows together, with their intervals."""
        return {view: marks.scores() for view, marks in self._marks.items()}

    @cached_property
    def skill(self) -> dict[str, np.ndarray]:
        """1 − `brier` ÷ the Brier score of the class shares in the training rows."""
        return self._by_task(Marks.skill)

    @cached_property
    def auc(self) -> dict[str, np.ndarray]:
        """As in `Scores`. NaN for a task whose test rows are of one class."""
        return self._by_task(Marks.auc)

    @cached_property
    def average_precision(self) -> dict[str, np.ndarray]:
        """As in `Scores`. NaN for a task whose test rows lack the class."""
        return self._by_task(Marks.average_precision)

    @property
    def forward_transfer(self) -> float:
        """The mean error that earlier tasks take off a task: single minus current."""
        return self._gain("single", "current")

    @property
    def backward_transfer(self) -> float:
        """The mean error that later tasks take off a task; negative means forgetting."""
        return self._gain("current", "past")

    def _by_task(self, measure: Callable[[Marks], Estimate]) -> dict[str, np.ndarray]:
        return {
            view: np.array([measure(marks[r]).value for r in arrays.groups(marks.tested.period)])
            for view, marks in self._marks.items()
        }

    def _gain(self, before: str, after: str) -> float:
        if before not in self.error or after not in self.error:
            raise ValueError(
                f"this needs the views {before!r} and {after!r}; evaluated: {list(self.error)}"
            )
        return float(np.mean(self.error[before] - self.error[after]))

    def __str__(self) -> str:
        lines = [f"Means over {len(self.tasks)} tasks", "view       error   Brier  log loss"]
        lines += [
            f"{view:8}{error.mean():8.3f}{self.brier[view].mean():8.3f}"
            f"{self.log_loss[view].mean():10.3f}"
            for view, error in self.error.items()
        ]
        if {"single", "current"} <= self.error.keys():
            lines.append(f"forward transfer  {self.forward_transfer:+.3f}")
        if {"current", "past"} <= self.error.keys():
            lines.append(f"backward transfer {self.backward_transfer:+.3f}")
        ranked = {view: s for view, s in self.scores.items() if not np.isnan(s.skill.value)}
        if ranked:
            lines += ["", f"On all {self.rows.sum():,} test rows, with 95% intervals"]
            lines.append(f"{'view':8}{'skill':>26}{'AUC':>26}{'average precision':>26}")
        for view, scores in ranked.items():
            figures = (scores.skill, scores.auc, scores.average_precision)
            cells = ("{:.3f} ({:.3f} to {:.3f})".format(*figure) for figure in figures)
            lines.append(f"{view:8}" + "".join(f"{cell:>26}" for cell in cells))
        return "\n".join(lines)


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    task: Any,
    *,
    split: Split | Sequence[Split] | None = None,
    views: Iterable[str] = _VIEWS,
    gap: int = 0,
    groups: Any = None,
    copies: str = "apart",
) -> Evaluation:
    """Learn a stream task by task, and test on rows that were held out of each.

    Args:
        estimator: Any classifier with `fit` and `predict`. Only copies of it are fitted. If its
            `fit` has a `task` parameter, every call gets `task=`, one label per row, and its
            `partial_fit`, if it has one, is given each task after the first. Any other
            estimator is fitted afresh on all the rows that a view allows.
        X: The features of each row.
        y: The class of each row.
        task: The task label of each row. If the estimator has an `every`, that groups them.
        split: From `draw_split` or `holdout_split`. The default is `draw_split(task)`: ten
            training rows per task. Give rivals the same split. With a list of splits, a task's
            test rows are those of them all, and the intervals hold the luck of the draw too.
        views: Those of "single", "next", "current" and "past" to measure; see `Evaluation`.
        gap: By how many tasks labels come late. The view "next" does without those tasks.
        groups: The subject of each row. A test row does not count if its subject is learned from.
        copies: With "apart", a test row does not count if a copy of it is learned from. With
            "ignore" it does.
    """
    asked = [views] if isinstance(views, str) else list(views)
    if not asked or not set(asked) <= set(_VIEWS):
        raise ValueError(f"views must be some of {_VIEWS}; got {views!r}")
    gap = parameters.count("gap", gap, 0)
    apart = parameters.option("copies", copies, "apart", "ignore") == "apart"
    _learners.check_estimator("estimator", estimator)
    size, every = check_lengths(X, y, task), getattr(estimator, "every", None)
    data = Labelled(X, task, np.arange(size), Classes(np.asarray(y)))

    splits, subject = None if split is None else _listed(split, size), group_codes(groups, size)
    if apart:
        period = Timeline.of(task, every).period if splits is None else _periods(splits, size)
        subject = subjects(subject, copies_if_table(X, data.classes.y, period))
    splits = splits or [draw_split(task, groups=subject, every=every)]
    splits = [scorable(one, gap, subject) for one in splits]
    if not all(len(one.scored) for one in splits):
        raise ValueError(
            f"nothing is left to score: each scored task is among the first {gap + 1} (see gap), "
            "or all its test rows have a copy or their subject among the training rows"
        )
    chosen = [view for view in _VIEWS if view in asked]
    return _results(Copies(estimator, data), splits, chosen, gap, subject)


def _results(
    learner: Copies, splits: list[Split], views: list[str], gap: int, subject: Indices
) -> Evaluation:
    parts: dict[str, list[Answers]] = {view: [] for view in views}
    for split in splits:
        found = {(s.view, s.task): answers for s, answers in _answers(learner, split, views, gap)}
        for view in views:
            parts[view] += [found[view, j] for j in split.scored]
    tested = _learners.tested_rows(learner.data, splits, subject)
    marks = {v: Marks(tested, Answers.joined(parts[v]), learner.data.classes) for v in views}
    by_task = arrays.groups(tested.period)

    def means(of: Callable[[Answers], np.ndarray]) -> dict[str, Floats]:
        values = {view: of(marks[view].answers) for view in views}
        return {view: np.array([values[view][rows].mean() for rows in by_task]) for view in views}

    return Evaluation(
        tasks=splits[0].tasks[np.unique(tested.period)],
        rows=np.array([len(rows) for rows in by_task]),
        error=means(lambda answers: answers.predicted != tested.y),
        brier=means(lambda answers: answers.brier),
        log_loss=means(lambda answers: answers.log_loss),
        _marks=marks,
    )


def _answers(
    learner: Copies, split: Split, views: list[str], gap: int
) -> Iterator[tuple[Stop, Answers]]:
    if "single" in views:
        alone = [Stop(j + 1, j, "single") for j in split.scored.tolist()]
        for stop, model in _learners.one_task(learner, split, alone):
            own = split.train[stop.task]
            shares = learner.data.classes.shares(own if len(own) else split.train_rows(stop.task))
            yield stop, _learners.answers_at(learner, split, stop, model, shares)
    so_far = _learners.shares_so_far(learner.data, split)
    route = _learners.stops(split, [view for view in views if view != "single"], gap)
    for stop, model in _learners.growing(learner, split, route):
        yield stop, _learners.answers_at(learner, split, stop, model, so_far[stop.learned - 1])


def _listed(split: Split | Sequence[Split], size: int) -> list[Split]:
    splits = [split] if isinstance(split, Split) else list(split)
    if not splits or not all(isinstance(one, Split) for one in splits):
        raise TypeError(f"split must be a Split or a list of them; got {split!r:.80}")
    for one in splits:
        last_row = max(rows.max(initial=0) for rows in (*one.train, *one.test))
        if last_row >= size:
            raise ValueError(f"split is of another stream: it names row {last_row} of {size} rows")
        if one is not splits[0] and not np.array_equal(one.tasks, splits[0].tasks):
            raise ValueError("the splits must all keep the same tasks")
    return splits


def _periods(splits: list[Split], size: int) -> Indices:
    """Each row's task, by its position in the splits; −1 for a row that none of them uses."""
    period = np.full(size, -1)
    for one in splits:
        for j, (train, test) in enumerate(zip(one.train, one.test, strict=True)):
            period[train] = period[test] = j
    return period
