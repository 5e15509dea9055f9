"""Try a model and its baselines on rows that were held out of each period, in several splits."""

from __future__ import annotations

import copy
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from . import _learners, _logistic
from ._estimates import Tested
from ._learners import Copies, Learner, Shares, Stop, TimeHidden, Undrifting
from ._scores import Answers, Marks, Scores
from ._splits import Split, disjoint_holdouts
from ._stream import Stream
from ._words import counted

VIEWS = ("current", "past", "next")
# These differ from the model only in their use of time, or use nothing but the class shares.
BASELINES = {
    "majority": "majority class",
    "alone": "each period alone",
    "pooled": "all rows pooled",
}
HELD_OUT = 0.3

# Scoring a period takes several solves. So a large table scores fewer periods, as long as they give
# enough test rows in all, and enough outside the commonest class to know a recall to seven points.
_FEWEST_SCORED, _MOST_SCORED = 10, 30
_ENOUGH_TESTED, _ENOUGH_UNCOMMON = 5_000, 200
_MOST_TEST_ROWS = 2000  # of one period in one split; they know its error to a point
_MANY_ROWS = 20_000  # from here on two splits give narrow intervals, and a third is not worth it

Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]


class Duel(NamedTuple):
    """The model beside a rival, in one view and by one measure.

    Attributes:
        gain: By how much the model is better: its lower error, or its higher skill.
        margin: How far chance alone could move `gain`, at 95% confidence.
    """

    rival: str
    measure: str
    gain: float
    margin: float

    @property
    def outcome(self) -> str:
        if not abs(self.gain) > self.margin + 1e-12:
            return "tie"
        return "win" if self.gain > 0 else "loss"


@dataclass(frozen=True, eq=False)
class Trial:
    """What happened on the held-out rows.

    Attributes:
        names: What to call each contender: "model", the `BASELINES`, and the other models.
        models: For each split, the model of all its training rows.
        marks: By view and contender, the answers on the `tested` rows.
    """

    names: dict[str, str]
    splits: list[Split]
    models: list[Any]
    tested: Tested
    marks: dict[tuple[str, str], Marks]

    @cached_property
    def scores(self) -> dict[tuple[str, str], Scores]:
        return {key: marks.scores() for key, marks in self.marks.items()}

    @property
    def other_models(self) -> list[str]:
        return [who for who in self.names if who != "model" and who not in BASELINES]

    def duel(self, view: str, measure: str, rivals: Iterable[str]) -> Duel:
        """Against the best of the rivals, by "error" or by "skill"."""
        own, sign = getattr(self.marks[view, "model"], measure)(), 1 if measure == "skill" else -1
        leads = {who: own.minus(getattr(self.marks[view, who], measure)()) for who in rivals}
        best = min(leads, key=lambda who: (math.isnan(leads[who].value), sign * leads[who].value))
        return Duel(best, measure, sign * leads[best].value + 0.0, self.tested.margin(leads[best]))


class _Contender(NamedTuple):
    name: str
    learner: Learner
    models: Callable[[Learner, Split, list[Stop]], Iterator[tuple[Stop, Any]]] = _learners.growing


def run_trial(
    model: Any,
    baselines: Mapping[str, Any],
    stream: Stream,
    gap: int,
    seed: int,
    progress: Progress,
) -> Trial:
    splits, data = _hold_out(stream, gap, seed), stream.labelled
    contenders = _contenders(model, baselines, stream)
    parts: dict[tuple[str, str], list[Answers]] = defaultdict(list)
    models = []
    jobs = list(product(splits, contenders))
    for split, who in progress(jobs, "Evaluating", len(jobs)):
        _, learner, models_at = contenders[who]
        shares, found = _learners.shares_so_far(data, split), {}
        with warnings.catch_warnings():
            # The user can do nothing about the built-in baselines, and needs to hear only once.
            if who in BASELINES or split is not splits[0]:
                warnings.simplefilter("ignore")
            for stop, fitted in models_at(learner, split, _learners.stops(split, VIEWS, gap)):
                answers = _learners.answers_at(
                    learner, split, stop, fitted, shares[stop.learned - 1]
                )
                found[stop.view, stop.task] = answers
        for view in VIEWS:
            parts[view, who] += [found[view, j] for j in split.scored]
        if who == "model":
            models.append(fitted)
    tested = _learners.tested_rows(data, splits, stream.subject)
    scorable = len(stream.timeline.keys) - 1 - gap
    tested = replace(tested, unscored=1 - len(np.unique(tested.period)) / scorable)
    marks = {key: Marks(tested, Answers.joined(own), stream.classes) for key, own in parts.items()}
    return Trial({who: c.name for who, c in contenders.items()}, splits, models, tested, marks)


def _hold_out(stream: Stream, gap: int, seed: int) -> list[Split]:
    rows, periods = len(stream.period), len(stream.timeline.keys)
    count, uncommon = 3 if rows < _MANY_ROWS else 2, rows - stream.classes.counts.max()
    wanted = max(_ENOUGH_TESTED / rows, _ENOUGH_UNCOMMON / uncommon) * periods / (count * HELD_OUT)
    splits = disjoint_holdouts(
        stream.timeline,
        stream.subject,
        HELD_OUT,
        count,
        seed=seed,
        max_test=_MOST_TEST_ROWS,
        max_scored=min(max(math.ceil(wanted), _FEWEST_SCORED), _MOST_SCORED),
        gap=gap,
    )
    if not splits:
        apart = (
            "" if len(np.unique(stream.subject)) == rows else ", neither copies nor of one group,"
        )
        raise ValueError(
            f"{counted(rows, 'row')} in {counted(periods, 'period')} cannot be evaluated: it takes "
            f"{f'{gap + 2} periods at this gap' if gap else 'two periods'}, and two rows{apart} in "
            "a later one"
        )
    return splits


def _contenders(model: Any, baselines: Mapping[str, Any], stream: Stream) -> dict[str, _Contender]:
    data = stream.labelled
    # The view "past" asks for every period, so none may be forgotten.
    model = _with(model, max_tasks=None)
    # A model whose `drift` is 0 pools all tasks, and unlike a refit it learns each row only once.
    pools = hasattr(model, "drift") and hasattr(model, "partial_fit")
    pooled = Undrifting(_with(model, drift=0), data) if pools else TimeHidden(model, data)
    sparse = not isinstance(stream.X, np.ndarray)
    terms = stream.X if sparse else _logistic.design(list(stream.columns.values()))
    logistic = "plain logistic" if "logistic" in baselines else "logistic"
    contenders = {
        "model": _Contender(type(model).__name__, Copies(model, data)),
        "majority": _Contender(BASELINES["majority"], Shares(data)),
        "alone": _Contender(BASELINES["alone"], TimeHidden(model, data), _learners.one_task),
        "pooled": _Contender(BASELINES["pooled"], pooled),
        logistic: _Contender("logistic regression", _logistic.Logistic(terms, data)),
    }
    if getattr(model, "every", None) is not None:  # the user's models get the same periods
        starts = np.empty(len(data.task), stream.timeline.labels.dtype)
        starts[data.source] = stream.timeline.labels[stream.period]
        data = replace(data, task=starts)
    for name, estimator in baselines.items():
        contenders[name] = _Contender(name, Copies(_with(estimator, max_tasks=None), data))
    return contenders


def _with(estimator: Any, **settings: Any) -> Any:
    """A shallow copy, with those of these parameters changed that it has."""
    changed = copy.copy(estimator)
    for name, value in settings.items():
        if hasattr(changed, name):
            setattr(changed, name, value)
    return changed
