"""The estimate of a task's error, and its bound, from the evidence of the tasks around it."""

import math
from typing import NamedTuple

import numpy as np

from .._arrays import Floats
from .._model.rule import Rule
from .._model.state import State
from . import error_rate, evidence
from .error_rate import ErrorRates, angle, drawn_toward
from .evidence import Mistake

# Tasks are judged in blocks, each with its two neighbours, so a bound's cost has a ceiling. A block
# has 15 tasks, or as many more as hold 300 of the rows that count.
_BLOCK_TASKS, _BLOCK_ROWS, _MOST_BLOCK_TASKS = 15, 300, 300
# Holding rows out is costly, and large tasks need few neighbours, so for that a block may shrink.
_HELD_OUT_ROWS, _FEWEST_BLOCK_TASKS = 1500, 2

# The rest was set by `python -m bench.coverage`, for a coverage of 95% at the least slack.
# A rule's doubt is a hint at its error, with these standard deviations on the angle. On the rows at
# hand it is a constant part and a part over √(the rows that calibrated it, up to 300).
_HINT_AT_HAND, _MOST_CALIBRATING_ROWS = (0.03, 0.63), 300
_HINT_AHEAD = 0.25  # on the rows of a future task
_HINT_NEARBY, _NEARBY_ROWS = 0.15, 100  # on so many held-out rows
_HINT_WORTHLESS = 0.1  # the chance of that, as after a change in the rule itself
_DOUBT_SLOPE = 0.85  # by how much the angle of the error follows that of the doubt
_CLASS_INSTABILITY = 0.13  # a small move of the decision trades many misses between the classes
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

    def rule(self, state: State) -> Rule:
        """The one that `predict` uses, which inside a gap is that of the task before it."""
        is_last = self.position == len(state.history) - 1
        return state.rule(self.position, "all", self.steps if is_last else 0)


def verdict(state: State, question: Question) -> Verdict:
    estimate, bound = (_of_forecast if question.steps else _of_held_task)(state, question)
    if question.mistake.of_class is None:
        return Verdict(estimate, bound)
    # A rule's share of a class moves its misses at once, so it misses at least the learned rows.
    tasks = _neighbourhood(state, question, lead=1)
    known = evidence.in_sample(state, tasks, question.rule(state), question.mistake)
    bound = max(bound, known.mistakes / known.tested if known.tested else 0)
    return Verdict(estimate, 1.0 if bound > _NEARLY_ALL else bound)


def _of_held_task(state: State, question: Question) -> Verdict:
    tasks = _neighbourhood(state, question, lead=0)
    rates = _rates(state, tasks, 0, question)
    if rates is None:
        return NO_EVIDENCE
    posterior = rates.tasks[question.position - tasks.start]
    if question.doubt is not None:
        rows = min(_rows_of(state, tasks), _MOST_CALIBRATING_ROWS)
        deviation = math.hypot(_HINT_AT_HAND[0], _HINT_AT_HAND[1] / math.sqrt(rows))
        posterior = drawn_toward(posterior, question.doubt, deviation, _HINT_WORTHLESS)
    elif doubt := _doubt_nearby(state, tasks, question):
        posterior = drawn_toward(posterior, doubt, _HINT_NEARBY, _HINT_WORTHLESS)
    return _judged(state, question, posterior)


def _of_forecast(state: State, question: Question) -> Verdict:
    """The worst that any lead up to this horizon gives, and no bound if one was never tried."""
    leads = [2**power for power in range((question.steps - 1).bit_length() + 1)]
    if leads[-1] > question.position:
        return NO_EVIDENCE
    verdicts = [_of_held_task(state, question)]
    for lead in [0, *leads]:
        tasks = range(_neighbourhood(state, question, lead).start, question.position + 1)
        rates = _rates(state, tasks, lead, question)
        if rates is None:
            return NO_EVIDENCE
        posterior = rates.ahead(question.steps)
        if question.doubt is not None:
            posterior = drawn_toward(posterior, question.doubt, _HINT_AHEAD, _HINT_WORTHLESS)
        verdicts.append(_judged(state, question, posterior))
    return Verdict(verdicts[-1].estimate, max(bound for _, bound in verdicts))


def _judged(state: State, question: Question, posterior: Floats) -> Verdict:
    tasks, (always, per_row) = _neighbourhood(state, question, lead=0), state.method.instability
    unseen = always**2 + per_row**2 * len(tasks) / _rows_of(state, tasks)
    if question.mistake.of_class is not None:
        unseen += _CLASS_INSTABILITY**2
    if question.rows is not None:
        unseen += 1 / (4 * question.rows)  # the variance of the angle in a sample of that size
    bound = error_rate.quantile(posterior, question.confidence, unseen)
    return Verdict(error_rate.mean(posterior), bound)


def _rows_of(state: State, tasks: range) -> int:
    return int(state.history.sizes(tasks[0], tasks[-1]).sum())


def _doubt_nearby(state: State, tasks: range, question: Question) -> float | None:
    """The mean doubt on the held-out rows of the nearest tasks, where it says anything."""
    if not state.method.calibrated or question.mistake.of_class is not None:
        return None
    tested, _, doubt = _trials(state, tasks, 0, question.mistake).T
    nearest = np.argsort(np.abs(np.array(tasks) - question.position), kind="stable")
    nearest = nearest[: tested[nearest].cumsum().searchsorted(_NEARBY_ROWS) + 1]
    return float(doubt[nearest].sum() / tested[nearest].sum())


def _neighbourhood(state: State, question: Question, lead: int) -> range:
    history, of_class = state.history, question.mistake.of_class
    held, rows = len(history), len(history.rows)
    if of_class is not None:
        rows = max(int(np.count_nonzero(history.rows["y"] == of_class)), 1)
    size = min(max(_BLOCK_TASKS, math.ceil(_BLOCK_ROWS * held / rows)), _MOST_BLOCK_TASKS)
    if not lead:
        size = min(size, max(math.ceil(_HELD_OUT_ROWS * held / rows), _FEWEST_BLOCK_TASKS))
    stop = held - (held - 1 - question.position) // size * size  # blocks count from the last task
    return range(max(stop - 2 * size, 0), min(stop + size, held))


def _trials(state: State, tasks: range, lead: int, mistake: Mistake) -> Floats:
    """Of the rules `lead` tasks earlier, or with 0 of the tasks' own."""
    if lead:
        return state.remembered(evidence.forecasts, tasks, lead, mistake)
    return state.remembered(evidence.held_out, tasks, mistake)


def _plain_rates(state: State, tasks: range, lead: int, mistake: Mistake) -> ErrorRates:
    tested, mistakes, _ = _trials(state, tasks, lead, mistake).T
    gaps = np.diff(state.history.times[tasks.start : tasks.stop])
    return ErrorRates.given(tested, mistakes, gaps, np.zeros(len(tasks)))


def _rates(state: State, tasks: range, lead: int, question: Question) -> ErrorRates | None:
    """The posterior given those trials; None if no row was tested."""
    mistake = question.mistake
    tested, mistakes, doubt = _trials(state, tasks, lead, mistake).T
    if not tested.any():
        return None
    gaps = np.diff(state.history.times[tasks.start : tasks.stop])
    if question.doubt is None:
        return state.remembered(_plain_rates, tasks, lead, mistake)
    # A task's rows were harder than those at hand by as much as the rule doubted them more.
    harder = angle(doubt / np.maximum(tested, 1)) - angle(question.doubt)
    return ErrorRates.given(tested, mistakes, gaps, _DOUBT_SLOPE * harder * (doubt > 0))
