"""The one rule of `check`: has the mean of a mark moved more than it does from period to period?

A mark is a number from 0 to 1 for each row, such as whether a cell is empty, or its rank. In the
marks' standard deviations, the mean of the n_t rows of period t is

    y_t = level_t + N(0, r²) + N(0, 1 / n_t),    level_t = level_{t−1} + N(0, q²).

That is a Gaussian process, solved once for each (q, r) of a grid and then shared by all marks.
Each mark weighs the grid by its own likelihood, so few rows or one period only leave the prior.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices, spread
from .._data.history import History
from .error_rate import angle

_PERIOD_ROWS = 8  # a share of fewer is all noise, so smaller tasks are joined
_NEAR, _FAR = 40, 20  # periods around the task, which span three years of months, and elsewhere
_Q, _R = np.reshape(np.meshgrid(*[np.geomspace(0.01, 1, 6)] * 2), (2, -1))
_PRIOR = 1 / (1 + (_Q**2 + _R**2) / 0.1**2)  # most columns move by under a tenth of a deviation


class Move(NamedTuple):
    """Of a mark's mean. For booleans, all but `usual` are on the angle, arcsin √share."""

    usual: float  # the forecast
    rise: float  # of the new rows above it
    deviation: float  # of that rise in a sound period
    record: float  # the largest move between two learned periods, less what chance explains


class Periods:
    """A sample of the held rows, and how their periods forecast `steps` after a task.

    Attributes:
        rows: Their places among the held rows, in order. Periods near the task have more.
        of: The period of each, counted from 0.
        sizes: How many each period has.
        steps: How far the new rows lie beyond the task, and at least 1.
    """

    def __init__(self, history: History, position: int, steps: int, most: int) -> None:
        sizes = history.sizes(0, len(history) - 1)
        starts = sizes.cumsum() - sizes
        firsts = np.unique(starts // _PERIOD_ROWS, return_index=True)[1]
        bounds = np.array([starts[firsts], [*starts[firsts[1:]], len(history.rows)]])
        times = np.arange(len(firsts)) - (firsts.searchsorted(position, "right") - 1)
        near = np.argsort(np.abs(times), kind="stable")[:_NEAR]
        chosen = np.union1d(near, spread(len(times), _FAR))
        bounds, times, self.steps = bounds[:, chosen], times[chosen], max(steps, 1)
        shares = 1 / (4 + np.abs(times))
        quotas = np.maximum(most * shares / shares.sum(), _PERIOD_ROWS).astype(int)
        parts = [a + spread(b - a, n) for a, b, n in zip(*bounds, quotas, strict=True)]
        self.rows, self.sizes = np.concatenate(parts), np.array([len(part) for part in parts])
        self.of: Indices = np.arange(len(parts)).repeat(self.sizes)

        # The covariances of the periods and then the new one, grid × (periods + 1)². The constant
        # leaves the level free, and keeps a random walk's −|t − t'| / 2 positive definite.
        times = np.append(times, steps)
        apart = np.abs(times[:, None] - times)
        K = 10 + np.multiply.outer(_Q**2, apart.max() - apart / 2)
        K += np.multiply.outer(_R**2, np.eye(len(times)))
        learned, across = K[:, :-1, :-1] + np.diag(1 / self.sizes), K[:, -1, :-1]
        self._precisions = np.linalg.inv(learned)
        self._log_priors = np.log(_PRIOR) - np.linalg.slogdet(learned)[1] / 2
        self._weights = np.einsum("gst,gt->gs", self._precisions, across)
        # Rows that are given for a learned task are often those of the next.
        self._variances = K[:, -1, -1] - np.sum(self._weights * across, 1) + _Q**2 * (steps == 0)

    def means(self, old: Array) -> Floats:
        """Of each period's values."""
        return np.bincount(self.of, old) / self.sizes

    def move(self, marks: Array) -> Move:
        """From the marks of `rows`, followed by those of the new rows."""
        old, new = np.split(marks.astype(float), [len(self.rows)])
        means, mean, scale = self.means(old), old.mean(), max(old.std(), 1e-9)
        y = (means - mean) / scale
        log_posterior = self._log_priors - self._precisions @ y @ y / 2
        posterior = np.exp(log_posterior - log_posterior.max())
        posterior, forecasts = posterior / posterior.sum(), self._weights @ y
        forecast = posterior @ forecasts
        # A power above 1 allows for the heavy tails of a forecast whose own variance is in doubt.
        variance = (posterior @ (self._variances + (forecasts - forecast) ** 2) ** 1.5) ** (1 / 1.5)
        # A share is judged on its angle, where one row has the variance ¼ however rare it is.
        steady: Callable[[Any], Any] = angle if marks.dtype == bool else np.asarray
        per_row = 1 / 4 if marks.dtype == bool else max(old.var(), new.var())
        chance = 3 * np.sqrt(per_row / self.sizes[1:] + per_row / self.sizes[:-1])
        record = np.max(np.abs(np.diff(steady(means))) - chance, initial=0)
        usual = float(np.clip(mean + scale * forecast, 0, 1))
        deviation = math.sqrt(per_row * (variance + 1 / len(new)))
        return Move(usual, float(steady(new.mean()) - steady(usual)), deviation, float(record))
