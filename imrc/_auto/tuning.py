"""The numbers that AutoIMRC chooses for itself."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._arrays import Floats, Singles

TERMS = ("class shares", "linear", "kernel, broad", "kernel, narrow")
MEMORIES = ("lasting", "trend", "slow", "quick", "seasonal")
CONSTANT, LINEAR, BROAD, NARROW = range(len(TERMS))
LASTING, TREND, SLOW, QUICK, SEASONAL = range(len(MEMORIES))

# Where each logarithm stands in `Tuning.logs`.
VARIANCES = slice(0, len(TERMS) * len(MEMORIES))  # terms × memories
NOISE, SHARPNESS = VARIANCES.stop, VARIANCES.stop + 1
LENGTHS = slice(SHARPNESS + 1, SHARPNESS + 3)  # of the slow and the quick memory, in steps
RELEVANCES = slice(LENGTHS.stop, None)  # by `Scales.slots`

_FACTS = 5  # the fields before `logs`
_LARGEST_LOG = 25  # no search gets near, and within it single precision does not overflow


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
