"""How noisy each row's label is, where one class is most of the rows.

A class indicator of probability p has the variance p(1 − p). With a rare class that differs a
hundredfold between rows. A likelihood that took it to be even would explain the risky rows' noise
as a linear term that changes with every task, and then follow that noise. So tuning divides each
row's weight by a rough p(1 − p), from a ridge logistic regression on the numbers.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._util.arrays import Floats, spread
from .sample import Sample
from .scales import Scales

_COMMON_SHARE = 0.7  # of the largest class; below it the variances hardly differ
_MOST_NUMBERS = 60  # with more, rows differ little in their length, which is what misleads
_MOST_ROWS, _NEWTON_STEPS = 8000, 6
_RIDGE = 1.0  # on values of a deviation near ½
_EVEN_PART = 0.1  # of each row's variance, so that no row counts as more than ten


@dataclass(frozen=True, eq=False)
class Risk:
    """The log odds that a row is not of the largest class, and the mean of p(1 − p)."""

    slopes: Floats
    intercept: float
    mean: float

    @classmethod
    def of(cls, sample: Sample, scales: Scales) -> Self | None:
        """None where even noise will do."""
        counts = np.bincount(sample.y)
        if (
            counts.max() < _COMMON_SHARE * len(sample)
            or not 0 < len(scales.numbers) <= _MOST_NUMBERS
        ):
            return None
        some = sample[spread(len(sample), _MOST_ROWS)]
        X = np.c_[scales.points(some.X, some.times).values, np.ones(len(some))]
        y, say = some.y != counts.argmax(), some.weights / some.unit_weight
        share = (say @ y + 0.5) / (say.sum() + 1)
        start = np.append(np.zeros(X.shape[1] - 1), np.log(share / (1 - share)))
        theta = start
        for _ in range(_NEWTON_STEPS):
            p = _chances(X @ theta)
            hessian = (X.T * (say * p * (1 - p))) @ X + _RIDGE * np.eye(len(theta))
            step = np.linalg.solve(hessian, (say * (y - p)) @ X - _RIDGE * (theta - start))
            theta = theta + step / max(np.abs(X @ step).max() / 4, 1)  # a long step may overshoot
        p = _chances(X @ theta)
        return cls(theta[:-1], float(theta[-1]), float(np.mean(p * (1 - p))))

    def noise(self, values: Floats) -> Floats:
        """Of rows with these values, as a multiple of the mean."""
        p = _chances(values @ self.slopes + self.intercept)
        return _EVEN_PART + (1 - _EVEN_PART) * p * (1 - p) / self.mean


def _chances(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds.clip(-30, 30)))
