"""How quickly the class means move, apart from sampling noise, and when they break."""

import math

import numpy as np

from .. import _core
from .._learning.learner import Trial
from .._util.arrays import Floats, Indices, spread
from .nearby import Nearby

# q: the variance of a class mean's step per usual gap, over the variance within a task.
DRIFTS = np.array([0, 1e-6, 1e-5, *np.logspace(-4, 1, 11)])
_PREFERENCE_FOR_NONE = 3.0  # in nats
_MOST_ROWS = 20_000
_REVERSED, _CONTRARY = -3.0, -1.0  # in standard deviations
_SURPRISING = 10.0  # in nats


def likeliest_drift(X: Floats, near: Nearby) -> float:
    """The q under which the innovations are likeliest, each column with its own best variance."""
    if near.times[0] == near.times[-1]:
        return 0.0
    if len(near.y) > _MOST_ROWS:
        near = near.take(spread(len(near.y), _MOST_ROWS))
    near = near.take(near.y.argsort(kind="stable"))
    squares, log_variances = _core.innovations(X, near.rows, near.y, near.times, DRIFTS)
    squares = squares[:, squares[-1] > 1e-290]
    freedom = len(near.y) - 1 - np.count_nonzero(near.y[1:] != near.y[:-1])
    deviance = freedom * np.log(squares / squares[0]).sum(axis=1) + squares.shape[1] * log_variances
    deviance[0] -= 2 * _PREFERENCE_FOR_NONE
    return float(DRIFTS[deviance.argmin()])


def is_break(scores: Floats, y: Indices, now: Trial, usual: Trial) -> bool:
    """Whether a forecast's scores point away from the true classes.

    They must do so plainly, or mildly with far more mistakes than is usual.
    """
    surprising = _surprise(now, usual) > _SURPRISING
    threshold = _CONTRARY if surprising else _REVERSED
    if len(y) <= 1 + threshold**2:  # too few rows to ever reach it
        return False
    # The mean and variance of Σ scores[i, y_i] over all shuffles of y have a closed form.
    counts = np.bincount(y, minlength=scores.shape[1])
    centred = scores - scores.sum(axis=0) / len(y)
    centred -= (centred @ counts)[:, None] / len(y)
    variance = (centred**2 @ counts).sum() / (len(y) - 1)
    return bool(centred[np.arange(len(y)), y].sum() < threshold * math.sqrt(variance) - 1e-6)


def _surprise(now: Trial, usual: Trial) -> float:
    """The log likelihood ratio of an error rate that has risen against one that has not."""
    rate, before = ((trial.mistakes + 1) / (trial.tested + 2) for trial in (now, usual))
    if rate <= before:
        return 0.0
    right = now.tested - now.mistakes
    return now.mistakes * math.log(rate / before) + right * math.log((1 - rate) / (1 - before))
