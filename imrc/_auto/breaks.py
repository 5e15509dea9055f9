"""Tasks at which the rule reverses, as when labels swap. No task borrows across such a break.

A rule that reverses again soon after has not broken: it is changing quickly, or with a season. So
that second reversal is a *return*, and it takes the break before it back.
"""

import math

import numpy as np

from .._arrays import Array, Floats, Indices
from .._model.track import Trial

STEADY, BREAK, RETURN = 0, 1, 2  # a task's mark
_SOON = 12  # tasks; so a rule that changes with the months of a year is never cut up
# How far the true classes' scores must lie below chance, in standard deviations: plainly so, or
# mildly with a rise in mistakes that is surprising by this many nats.
_REVERSED, _CONTRARY, _SURPRISING = -3.0, -1.0, 10.0
# Ten rows cannot pass −3, so this will do where at least that many are all missed.
_ALL_WRONG, _FEWEST_ALL_WRONG = -2.4, 10


def mark(earlier: Array, scores: Floats, y: Indices, usual: Trial) -> int:
    """The mark of a task that follows the `earlier` marks.

    Args:
        scores: Its forecast's, rows × classes.
        y: Its rows' classes, as columns of `scores`.
        usual: How the forecasts before it did.
    """
    if not _is_reversed(scores, y, usual):
        return STEADY
    return RETURN if earlier[-_SOON:].any() else BREAK


def standing(marks: Array) -> Indices:
    """The positions of the breaks that no return has taken back."""
    marked = np.flatnonzero(marks)
    return marked[(marks[marked] == BREAK) & (np.append(marks[marked[1:]], STEADY) != RETURN)]


def unbroken(marks: Array, position: int, tasks: range) -> range:
    """Those of `tasks` that no break parts from the one at `position`."""
    breaks = tasks.start + standing(marks[tasks.start : tasks.stop])
    first = breaks[breaks <= position].max(initial=tasks.start)
    return range(first, breaks[breaks > position].min(initial=tasks.stop))


def _is_reversed(scores: Floats, y: Indices, usual: Trial) -> bool:
    """Whether the scores point away from the true classes."""
    n = len(y)
    now = Trial(n, int(np.count_nonzero(scores.argmax(axis=1) != y)))
    threshold = _CONTRARY if _surprise(now, usual) > _SURPRISING else _REVERSED
    if now.mistakes == n >= _FEWEST_ALL_WRONG:
        threshold = max(threshold, _ALL_WRONG)
    if n <= 1 + threshold**2:  # too few rows to ever reach it
        return False
    # Over all shuffles of y, Σ_i scores[i, y_i] has the mean 0 once the scores are centred by row
    # and by class, and the variance Σ centred² / (n − 1) (Hoeffding, 1951).
    counts = np.bincount(y, minlength=scores.shape[1])
    centred = scores - scores.sum(axis=0) / n
    centred -= (centred @ counts)[:, None] / n
    deviation = math.sqrt((centred**2 @ counts).sum() / (n - 1))
    return bool(centred[np.arange(n), y].sum() < threshold * deviation - 1e-6)


def _surprise(now: Trial, usual: Trial) -> float:
    """The log likelihood ratio of an error rate that has risen against one that has not."""
    rate, before = ((trial.mistakes + 1) / (trial.tested + 2) for trial in (now, usual))
    if rate <= before:
        return 0.0
    right = now.tested - now.mistakes
    return now.mistakes * math.log(rate / before) + right * math.log((1 - rate) / (1 - before))
