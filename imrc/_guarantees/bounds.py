"""The estimate of a task's error, and its bound, from the evidence of the tasks around it."""

import math

import numpy as np

from .._learning.learner import Learner
from .._util.arrays import Floats
from .._util.threads import each
from . import error_rate
from .error_rate import ErrorRates
from .evidence import FORWARD, SMOOTHED, trial

# Tasks are judged in blocks, each with its two neighbours, so a bound's cost has a ceiling.
_BLOCK_TASKS = 15
_BLOCK_ROWS = 300


def estimate_and_bound(learner: Learner, position: int, confidence: float) -> tuple[float, float]:
    """For a task that is held. With no evidence at all they are NaN and 1."""
    tasks = _neighbourhood(learner, position)
    is_past = position < len(learner.history) - 1
    rates = _rates(learner, tasks, SMOOTHED if is_past and learner.cross_fits_the_past else FORWARD)
    if rates is None:
        return math.nan, 1.0
    posterior = rates.tasks[position - tasks.start]
    return error_rate.mean(posterior), _quantile(learner, tasks, posterior, confidence)


def forecast_bound(learner: Learner, steps: int, confidence: float) -> float:
    """The widest bound that any lead up to this horizon gives; 1 if one was never tried."""
    last = len(learner.history) - 1
    leads = [FORWARD, *(2**power for power in range((steps - 1).bit_length() + 1))]
    if leads[-1] > last:
        return 1.0
    bound = estimate_and_bound(learner, last, confidence)[1]
    tasks = _neighbourhood(learner, last)
    for lead in leads:
        rates = _rates(learner, tasks, lead)
        if rates is None:
            return 1.0
        bound = max(bound, _quantile(learner, tasks, rates.ahead(steps), confidence))
    return bound


def _quantile(learner: Learner, tasks: range, posterior: Floats, confidence: float) -> float:
    span, (always, per_row) = learner.history.span(tasks[0], tasks[-1]), learner.instability
    unseen = always**2 + per_row**2 * len(tasks) / (span.stop - span.start)
    return error_rate.quantile(posterior, confidence, unseen)


def _neighbourhood(learner: Learner, position: int) -> range:
    held = len(learner.history)
    size = max(_BLOCK_TASKS, math.ceil(_BLOCK_ROWS * held / len(learner.history.rows)))
    stop = held - (held - 1 - position) // size * size
    return range(max(stop - 2 * size, 0), min(stop + size, held))


def _rates(learner: Learner, tasks: range, lead: int) -> ErrorRates | None:
    def find() -> ErrorRates | None:
        stride = max(lead // 4, len(tasks) // 60, 1)
        tested, mistakes, _ = np.transpose(each(lambda j: trial(learner, j, lead, stride), tasks))
        gaps = np.diff(learner.history.keys[tasks.start : tasks.stop])
        usual = learner.history.median_gap(tasks.stop - 1)
        return ErrorRates.given(tested, mistakes, gaps / usual) if tested.any() else None

    return learner.findings.get(("rates", tasks, lead), find)
