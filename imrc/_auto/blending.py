"""The candidates' shares in a rule, from their log loss on rows that they had not seen.

A task's loss is kept as a quadratic [H | b], so the losses of many tasks add up. Its unknowns are
the shares and, last and on its own, the sharpness: a factor on all scores that changes no
prediction. The shares overlook a few confident mistakes, and the sharpness pays for them.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from .. import _core
from .._data.history import History
from .._util.arrays import Array, Floats, Indices
from .nearby import Reach

_PRIOR_CURVATURE = 5.0  # about equal shares that sum to 1, and a sharpness of 1
_HALF_LIFE = 200  # rows
_REACH = Reach(rows=10 * _HALF_LIFE, tasks=1)
_NEWTON_STEPS = 6
_SOFTEST_FORECAST, _SOFTEST_FITTED = 0.6, 0.8
_IMPOSSIBLE = -700.0  # as a log share, it makes `loss_quadratic` count every row in full


class Blend(NamedTuple):
    shares: Floats
    sharpness: float

    @classmethod
    def best(cls, quadratic: Floats) -> Self:
        """For a forecast. A candidate with no rival is taken as it is."""
        found = _core.nonnegative_minimum(quadratic)
        shares = found[:-1] if len(found) > 2 else np.ones(1)
        return cls(shares, min(max(found.item(-1), _SOFTEST_FORECAST), 1.0))

    def fitted(self, own: float, tracked: Floats) -> Self:
        """For a rule that has the share `own` of its weight from the task's own rows.

        No forecast saw those rows, so forecasts that fail do not speak against them: the
        `tracked` candidates make the shares up to `own`.
        """
        shares = self.shares + max(own - self.shares.sum(), 0) * tracked
        return type(self)(shares, max(self.sharpness, _SOFTEST_FITTED))


def belief(losses: Array, history: History, position: int, tasks: range) -> Floats:
    """The prior plus the losses of `tasks`, discounted by the rows between them and `position`."""
    tasks = _REACH.around(history, position, tasks)
    before = prior(losses.shape[1] - 1)
    if not tasks:
        return before
    stops = history.tasks["stop"]
    weights = 0.5 ** (np.abs(stops[tasks.start : tasks.stop] - stops[position]) / _HALF_LIFE)
    flat = losses[tasks.start : tasks.stop].reshape(len(tasks), -1)
    return before + (weights @ flat).reshape(before.shape)


def task_loss(evidence: Floats, offsets: Floats, y: Indices, before: Floats) -> Floats:
    """A task's loss, expanded about the blend that is best once it is added to `before`."""
    loss, blend = np.zeros(before.shape), Blend.best(before)
    for _ in range(_NEWTON_STEPS):
        quadratic = _core.loss_quadratic(evidence, offsets, y, blend.shares)
        loss[:-1, :-2], loss[:-1, -1] = quadratic[:, :-1], quadratic[:, -1]
        blend, last = Blend.best(before + loss), blend
        if np.abs(blend.shares - last.shares).max() < 0.05:
            break
    scores, flat = (blend.shares @ evidence + offsets)[:, None], np.full(offsets.shape, _IMPOSSIBLE)
    loss[-1:, -2:] = _core.loss_quadratic(scores, flat, y, [blend.sharpness])
    return loss


@cache
def prior(candidates: int) -> Floats:
    means = np.append(np.full(candidates, 1 / candidates), 1)
    return _PRIOR_CURVATURE * np.column_stack([np.eye(candidates + 1), means])
