"""The numbers that AutoIMRC chooses for itself, and what it believes of them beforehand."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._util.arrays import Floats, Singles

TERMS = ("class shares", "linear", "kernel, broad", "kernel, narrow")
MEMORIES = ("lasting", "trend", "slow", "quick", "seasonal")
CONSTANT, LINEAR, BROAD, NARROW = range(len(TERMS))
LASTING, TREND, SLOW, QUICK, SEASONAL = range(len(MEMORIES))

# Where each logarithm stands in `Tuning.logs`.
VARIANCES = slice(0, len(TERMS) * len(MEMORIES))  # terms × memories
NOISE, SHARPNESS = VARIANCES.stop, VARIANCES.stop + 1
LENGTHS = slice(SHARPNESS + 1, SHARPNESS + 3)  # of the slow and the quick memory, in steps
RELEVANCES = slice(LENGTHS.stop, None)  # by `Scales.slots`

# The priors are normal on the logarithms. Variances are shares of that of the class indicators.
# Most tables are mostly noise, and most of a rule lasts, so that is what few rows leave standing.
_TERM_VARIANCES = (0.05, 0.1, 0.1, 0.02)
_MEMORY_SHARES = (1, 0.1, 0.2, 0.1, 0.1)
_NOISE = 0.6
_SHARPNESS = 1.0  # the mean distance between two rows
_LENGTHS = (15, 2)
_TASKS_PER_LENGTH = (6, 45)  # with hundreds of small tasks, the lengths grow in proportion
# Standard deviations: a factor of 4.5 for a variance, 2 for a relevance, and 1.6 for the others.
_VARIANCE_SD, _RELEVANCE_SD, _OTHER_SD = 1.5, 0.7, 0.5

_FACTS = 5  # the fields before `logs`
_LARGEST_LOG = 20  # no search gets near, and within it single precision does not overflow


@dataclass(frozen=True, eq=False)
class Tuning:
    """One choice of the covariance.

    Attributes:
        rows, tasks: How many there were to choose it from.
        season: Its length in steps, or 0 for none.
        trend: The steps over which a trend bends.
        breadth: How many columns matter, counted as (Σ share)² / Σ share².
        logs: Logarithms, laid out as above.
    """

    rows: float
    tasks: float
    season: float
    trend: float
    breadth: float
    logs: Floats

    @classmethod
    def unpacked(cls, packed: Singles) -> Self:
        rows, tasks, season, trend, breadth = packed[:_FACTS].tolist()
        return cls(rows, tasks, season, trend, breadth, packed[_FACTS:].astype(np.float64))

    def packed(self) -> Singles:
        facts = (self.rows, self.tasks, self.season, self.trend, self.breadth)
        return np.append(facts, self.logs).astype(np.float32)


def packed_size(slots: int) -> int:
    return _FACTS + RELEVANCES.start + slots


def are_sound(packed: Singles) -> bool:
    """Whether tunings × `packed_size` numbers could have been chosen."""
    (rows, tasks, season, trend, breadth), logs = packed[:, :_FACTS].T, packed[:, _FACTS:]
    positive = np.min([rows, tasks, trend, breadth]) >= 1 and np.all((season == 0) | (season >= 2))
    return bool(positive and np.abs(logs).max() <= _LARGEST_LOG and packed.max() < 1e15)


def prior(slots: int, tasks: int) -> tuple[Floats, Floats]:
    """The mean and the variance of each logarithm."""
    mean, deviation = np.zeros((2, RELEVANCES.start + slots))
    mean[VARIANCES] = np.log(np.outer(_TERM_VARIANCES, _MEMORY_SHARES)).ravel()
    mean[NOISE], mean[SHARPNESS] = np.log([_NOISE, _SHARPNESS])
    mean[LENGTHS] = np.log(np.maximum(_LENGTHS, tasks / np.array(_TASKS_PER_LENGTH)))
    deviation[:] = _OTHER_SD
    deviation[VARIANCES] = deviation[NOISE] = _VARIANCE_SD
    deviation[RELEVANCES] = _RELEVANCE_SD
    return mean, deviation**2
