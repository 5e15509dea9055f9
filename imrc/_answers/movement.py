"""The one rule of `check`: has the mean of a mark moved more than it does from period to period?

A mark is a number from 0 to 1 for each row, such as whether a cell is empty, or its rank. In the
marks' standard deviations, the mean of the n_t rows of period t is

    y_t = level_t + N(0, r²) + N(0, 1 / n_t),    level_t = level_{t−1} + N(0, q²).

That is a Gaussian process, solved once for each (q, r) of a grid and then shared by all marks.
Each mark weighs the grid by its own likelihood, so few rows or one period only leave the prior.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices, softmax, spread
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
        """Of each period's values, along the last axis."""
        return np.add.reduceat(old, self.sizes.cumsum() - self.sizes, -1, float) / self.sizes

    def moves(self, marks: Sequence[Array]) -> list[Move]:
        """Each has the marks of `rows`, followed by those of the new rows."""
        held = len(self.rows)
        old, new = np.split(np.array(marks, float), [held], axis=1)
        means = self.means(old).T  # periods × marks
        mean = self.sizes @ means / held
        scale = np.sqrt(np.maximum(np.einsum("mi,mi->m", old, old) / held - mean**2, 1e-12))
        y = (means - mean) / scale
        log_posterior = self._log_priors[:, None] - np.sum(self._precisions @ y * y, axis=1) / 2
        posterior = softmax(log_posterior.T).T  # grid × marks
        forecasts = self._weights @ y
        forecast = np.sum(posterior * forecasts, axis=0)
        # A power above 1 allows for the heavy tails of a forecast whose own variance is in doubt.
        variances = self._variances[:, None] + (forecasts - forecast) ** 2
        variance = np.sum(posterior * variances**1.5, axis=0) ** (1 / 1.5)
        usual = np.clip(mean + scale * forecast, 0, 1)

        # A share is judged on its angle, where one row has the variance ¼ however rare it is.
        is_share = [one.dtype == bool for one in marks]
        per_row = np.where(is_share, 1 / 4, np.maximum(scale**2, new.var(axis=1)))
        path = np.vstack([means, usual, new.mean(axis=1)])
        jumps = np.diff(np.where(is_share, angle(path), path), axis=0)
        chance = 3 * np.sqrt(np.outer(1 / self.sizes[1:] + 1 / self.sizes[:-1], per_row))
        record = np.max(np.abs(jumps[:-2]) - chance, axis=0, initial=0)
        deviation = np.sqrt(per_row * (variance + 1 / new.shape[1]))
        return [Move(*row) for row in np.transpose([usual, jumps[-1], deviation, record]).tolist()]
