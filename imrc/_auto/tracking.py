"""From the tasks around one task to its drift, its class shares and a weight for each row."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from .. import _core
from .._data.history import History
from .._util.arrays import Array, Floats, Indices
from .drift import likeliest_drift
from .nearby import Nearby, Reach
from .settings import Settings

NEGLIGIBLE = 1e-3  # a weight, where a row of the task itself weighs 1
_LONG_MEMORY = 30  # what the drift is divided by
_WINDOW = Reach(rows=2000, tasks=64)  # for the drift and the class shares
FARTHEST = Reach(rows=200_000, tasks=3)

# The share of earlier counts kept per gap, the pull toward the long run, and its flattening.
_URNS = np.array(
    list(product([0, 0.3, 0.6, 0.8, 0.9, 0.97], [1, 3, 10, 30, 100, 1e4], [1, 10, 100]))
).T.copy()


@dataclass(frozen=True, eq=False)
class View:
    """What one rule may learn from: `tasks`, less `held_out` rows, for the task at `position`."""

    history: History
    position: int
    tasks: range
    codes: Indices
    gap: float
    held_out: Indices | None = None

    def nearby(self, reach: Reach) -> Nearby:
        tasks = reach.around(self.history, self.position, self.tasks)
        near = Nearby.of(self.history, self.position, tasks, self.codes, self.gap)
        return near if self.held_out is None else near.without(self.held_out)

    def cuts_off(self, reach: Reach, weights: Floats) -> bool:
        """Whether there are more tasks beyond an end of the reach whose rows still have weight."""
        tasks = reach.around(self.history, self.position, self.tasks)
        return (tasks.start > self.tasks.start and weights[0] > NEGLIGIBLE) or (
            tasks.stop < self.tasks.stop and weights[-1] > NEGLIGIBLE
        )

    def forecast_shares(self, steps: int) -> Floats:
        window = self.nearby(_WINDOW)
        return _core.class_shares(window.y, window.times - steps, len(self.codes), _URNS)


@dataclass(frozen=True, eq=False)
class Tracked:
    """The smoothed τ of one task: class c has the share `shares[c]`, and its weighted mean row."""

    near: Nearby
    drift: float
    shares: Floats
    weights: Floats

    @classmethod
    def of(cls, view: View, settings: Settings) -> Self:
        near, drift, classes = view.nearby(_WINDOW), settings.drift, len(view.codes)
        if drift == "auto":
            drift = likeliest_drift(view.history.rows["X"], near)
        shares = _core.class_shares(near.y, near.times, classes, _URNS)
        weights, reach = _carried(near, drift, classes), _WINDOW
        while view.cuts_off(reach, weights):
            reach = reach._replace(rows=3 * reach.rows)
            near = view.nearby(reach)
            weights = _carried(near, drift, classes)
        return cls(near, drift, shares, weights)

    @property
    def totals(self) -> Array:
        """The effective sample size of each class."""
        return np.bincount(self.near.y, self.weights, len(self.shares))

    def weights_by(self, memory: str) -> Floats:
        if memory == "recent":
            return _by_age(self.near.times)
        if memory == "long" and self.drift:
            return _carried(self.near, self.drift / _LONG_MEMORY, len(self.shares))
        return self.weights

    def weights_for(self, y: Indices, times: Floats) -> Floats:
        """The weights of any rows, scaled so that each class has about its share."""
        all_y, all_times = np.append(self.near.y, y), np.append(self.near.times, times)
        order = all_times.argsort(kind="stable")
        held, weights = order < len(self.weights), np.empty(len(order))
        weights[order] = _core.carry_weights(
            all_y[order], all_times[order], held, self.drift, len(self.shares)
        )
        smoothed = self.totals + 1
        return weights[len(self.weights) :] * (self.shares * smoothed.sum() / smoothed)[y]


def _carried(near: Nearby, drift: float, classes: int) -> Floats:
    counts = np.ones(len(near.y))
    return _core.carry_weights(near.y, near.times, counts, drift, classes) if drift else counts


def _by_age(times: Floats) -> Floats:
    """Weights that halve every 30 gaps or 300 rows, whichever is longer."""
    rows_per_gap = len(times) / (times[-1] - times[0] + 1)
    return 0.5 ** (np.abs(times) / max(30, 300 / rows_per_gap))
