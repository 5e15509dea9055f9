"""The estimate of a task's error, and its bound, from the evidence of the tasks around it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._learning.learner import Key, Learner
from .._learning.rule import Rule
from .._util.arrays import Floats
from . import error_rate, evidence
from .error_rate import ErrorRates, angle
from .evidence import Mistake

# Tasks are judged in blocks, each with its two neighbours, so a bound's cost has a ceiling. A block
# has this many tasks, or as many as hold this many of the rows that count, up to the most.
_BLOCK_TASKS, _BLOCK_ROWS, _MOST_BLOCK_TASKS = 15, 300, 300

_DOUBT_SLOPE = 1.0
_DOUBT_DEVIATION, _DOUBT_MISTRUST = 0.1, 0.1
_CLASS_INSTABILITY = 0.1
_NEARLY_ALL = 0.97  # a rule that never predicts a class misses all of it, so a bound here becomes 1


class Verdict(NamedTuple):
    estimate: float
    bound: float


NO_EVIDENCE = Verdict(math.nan, 1.0)


class Question(NamedTuple):
    """Which error is asked about: that of the task at `position`, or one `steps` after it.

    Attributes:
        rows: The number of rows at hand, if the error on those is meant.
        doubt: The error that the rule's own probabilities expect on them, if they can be trusted.
    """

    position: int
    steps: int
    mistake: Mistake
    confidence: float
    rows: int | None = None
    doubt: float | None = None

    def rule(self, learner: Learner) -> Rule:
        """The one that `predict` uses, which inside a gap is that of the task before it."""
        is_last = self.position == len(learner.history) - 1
        return learner.rule(self.position, "all", self.steps if is_last else 0)


@dataclass(frozen=True)
class _TrialsKey(Key):
    tasks: range
    lead: int  # 0 for the tasks' own rules
    mistake: Mistake


@dataclass(frozen=True)
class _RatesKey(_TrialsKey):
    pass


def verdict(learner: Learner, question: Question) -> Verdict:
    tasks = _neighbourhood(learner, question)
    found = (_of_forecast if question.steps else _of_held_task)(learner, tasks, question)
    if question.mistake.of_class is None:
        return found
    return found._replace(bound=_for_a_class(learner, tasks, question, found.bound))


def _of_held_task(learner: Learner, tasks: range, question: Question) -> Verdict:
    rates = _rates(learner, tasks, 0, question)
    if rates is None:
        return NO_EVIDENCE
    return _judged(learner, tasks, question, rates.tasks[question.position - tasks.start])


def _of_forecast(learner: Learner, tasks: range, question: Question) -> Verdict:
    """The worst that any lead up to this horizon gives, and no bound if one was never tried."""
    leads = [2**power for power in range((question.steps - 1).bit_length() + 1)]
    if leads[-1] > question.position:
        return NO_EVIDENCE
    tasks = range(tasks.start, question.position + 1)
    verdicts = [_of_held_task(learner, tasks, question)]
    for lead in [0, *leads]:
        rates = _rates(learner, tasks, lead, question)
        if rates is None:
            return NO_EVIDENCE
        verdicts.append(_judged(learner, tasks, question, rates.ahead(question.steps)))
    return Verdict(verdicts[-1].estimate, max(bound for _, bound in verdicts))


def _judged(learner: Learner, tasks: range, question: Question, posterior: Floats) -> Verdict:
    span, (always, per_row) = learner.history.span(tasks[0], tasks[-1]), learner.instability
    unseen = always**2 + per_row**2 * len(tasks) / (span.stop - span.start)
    if question.mistake.of_class is not None:
        unseen += _CLASS_INSTABILITY**2
    if question.rows is not None:
        unseen += 1 / (4 * question.rows)  # the variance of θ in a sample of that size
    if question.doubt is not None:
        posterior = error_rate.drawn_toward(
            posterior, question.doubt, _DOUBT_DEVIATION, _DOUBT_MISTRUST
        )
    bound = error_rate.quantile(posterior, question.confidence, unseen)
    return Verdict(error_rate.mean(posterior), bound)


def _for_a_class(learner: Learner, tasks: range, question: Question, bound: float) -> float:
    """A rule's own share of a class moves its misses at once, so its learned rows count too."""
    known = evidence.in_sample(learner, tasks, question.rule(learner), question.mistake)
    if known.tested:
        bound = max(bound, known.mistakes / known.tested)
    return 1.0 if bound > _NEARLY_ALL else bound


def _neighbourhood(learner: Learner, question: Question) -> range:
    history, of_class = learner.history, question.mistake.of_class
    held, rows = len(history), len(history.rows)
    if of_class is not None:
        rows = max(int(np.count_nonzero(history.rows["y"] == of_class)), 1)
    size = min(max(_BLOCK_TASKS, math.ceil(_BLOCK_ROWS * held / rows)), _MOST_BLOCK_TASKS)
    stop = held - (held - 1 - question.position) // size * size  # blocks count from the last task
    return range(max(stop - 2 * size, 0), min(stop + size, held))


def _rates(learner: Learner, tasks: range, lead: int, question: Question) -> ErrorRates | None:
    """From the rules `lead` tasks earlier, or with 0 from the tasks' own; None without evidence."""
    mistake, key = question.mistake, _TrialsKey(tasks, lead, question.mistake)
    if lead:
        trials = learner.findings.get(key, evidence.forecasts, learner, tasks, lead, mistake)
    else:
        trials = learner.findings.get(key, evidence.held_out, learner, tasks, mistake)
    tested, mistakes, doubt = trials.T
    if not tested.any():
        return None
    gaps = np.diff(learner.history.times[tasks.start : tasks.stop])
    if question.doubt is None:
        arguments = tested, mistakes, gaps, np.zeros(len(tasks))
        return learner.findings.get(_RatesKey(tasks, lead, mistake), ErrorRates.given, *arguments)
    # A task's rows were harder than those at hand by as much as the rule doubted them more.
    harder = angle(doubt / np.maximum(tested, 1)) - angle(question.doubt)
    return ErrorRates.given(tested, mistakes, gaps, _DOUBT_SLOPE * harder * (doubt > 0))
