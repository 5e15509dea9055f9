"""How noisy each row's label is, where one class is most of the rows.

A class indicator of probability p has the variance p(1 − p). With a rare class that differs a
hundredfold between rows. A likelihood that took it to be even would explain the risky rows' noise
as a linear term that changes with every task, and then follow that noise. So tuning divides each
row's weight by a rough p(1 − p), from a ridge logistic regression on the numbers and the
class's share in the row's task.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._arrays import Floats, spread
from .covariance import distinct
from .sample import Sample
from .scales import Points, Scales

_COMMON_SHARE = 0.7  # of the largest class; below it the variances hardly differ
_MOST_NUMBERS = 60  # with more, rows differ little in their length, which is what misleads
_POOLED_RARE_ROWS = 5  # a task's share is drawn to that of all by as many rows as hold this many
_MOST_ROWS, _NEWTON_STEPS = 8000, 6
_LONGEST_STEP = 4  # in any row's log odds; Newton's step may overshoot
_RIDGE = 1.0  # on values of a deviation near ½
_EVEN_PART = 0.1  # of each row's variance, so that no row counts as more than ten


@dataclass(frozen=True, eq=False)
class Risk:
    """The log odds that a row is not of the largest class: its task's, plus slopes · values.

    Attributes:
        mean: That of p(1 − p).
    """

    times: Floats
    offsets: Floats
    slopes: Floats
    mean: float

    @classmethod
    def of(cls, sample: Sample, scales: Scales) -> Self | None:
        """None where even noise will do."""
        counts = np.bincount(sample.y)
        if counts.max() < _COMMON_SHARE * len(sample) or len(scales.numbers) > _MOST_NUMBERS:
            return None
        y, say = sample.y != counts.argmax(), sample.weights / sample.unit_weight
        share, (times, when) = (say @ y + 0.5) / (say.sum() + 1), distinct(sample.times)
        rare = np.bincount(when, say * y) + _POOLED_RARE_ROWS
        offsets = np.log(rare / (np.bincount(when, say * ~y) + _POOLED_RARE_ROWS * (1 / share - 1)))

        some = spread(len(sample), _MOST_ROWS)
        y, say, offset = y[some], say[some], offsets[when[some]]
        X = np.c_[scales.points(sample[some].X, sample.times[some]).values, np.ones(len(some))]
        theta = np.zeros(X.shape[1])
        for _ in range(_NEWTON_STEPS):
            p = _chances(offset + X @ theta)
            hessian = (X.T * (say * p * (1 - p))) @ X + _RIDGE * np.eye(len(theta))
            step = np.linalg.solve(hessian, (say * (y - p)) @ X - _RIDGE * theta)
            theta += step / max(np.abs(X @ step).max() / _LONGEST_STEP, 1)
        p = _chances(offset + X @ theta)
        return cls(times, offsets + theta[-1], theta[:-1], float(np.mean(p * (1 - p))))

    def noise(self, rows: Points) -> Floats:
        """Of some of the sample's rows, as a multiple of the mean."""
        p = _chances(self.offsets[self.times.searchsorted(rows.times)] + rows.values @ self.slopes)
        return _EVEN_PART + (1 - _EVEN_PART) * p * (1 - p) / self.mean


def _chances(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds.clip(-30, 30)))
