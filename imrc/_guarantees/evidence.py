"""Mistakes on rows that a rule has not learned from."""

from .._learning.learner import UNTESTED, Learner, Trial
from .._util.arrays import spread

FORWARD, SMOOTHED = 0, -1  # the leads of a task's own rules
_FEWEST_ROWS = 5
_ENOUGH_ROWS = 1000


def trial(learner: Learner, position: int, lead: int, stride: int) -> Trial:
    """How the rule learned `lead` tasks earlier does on a task.

    The task's own rules, FORWARD and SMOOTHED, are cross-fitted. Lead 1 was recorded when the
    labels came. Longer leads are replayed, from every `stride`-th task only, so that tasks share
    the solves.
    """
    span = learner.history.span(position, position)
    if lead == 1 or (lead < 1 and span.stop - span.start < _FEWEST_ROWS):
        return Trial(*(float(learner.trials[name][position]) for name in Trial._fields))
    if lead == SMOOTHED and position < len(learner.history) - 1:
        return learner.findings.get(("smoothed", position), _cross_fitted, learner, position)
    if lead < 1:
        return learner.findings.get(("trial", position), _cross_fitted, learner, position)
    source = (position - lead) // stride * stride
    if source < 0:
        return UNTESTED
    return learner.findings.get(("trial", position, source), _replayed, learner, position, source)


def _cross_fitted(learner: Learner, position: int) -> Trial:
    rows, probabilities = learner.held_out(position)
    return learner.trial(probabilities, learner.history.batch(position).y[rows])


def _replayed(learner: Learner, position: int, source: int) -> Trial:
    X, y = learner.history.batch(position)[1:3]
    rows = spread(len(y), _ENOUGH_ROWS)
    return learner.trial(learner.rule(source, "forward").scores(X[rows]), y[rows])
