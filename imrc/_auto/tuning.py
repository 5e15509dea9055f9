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

# The priors are normal on the logarithms, and variances are shares of that of the class indicators.
# They were set on half of the benchmark's tables and streams. A small table is mostly noise and
# most of its rule lasts, so that is what few rows leave standing.
_TERM_VARIANCES = (0.03, 0.05, 0.05, 0.01)
_MEMORY_SHARES = (1, 0.07, 0.12, 0.05, 0.05)
_NOISE = 0.7
_SHARPNESS = 1.7  # the mean distance between two rows
_LENGTHS = (15, 2)
_TASKS_PER_LENGTH = (6, 45)  # with hundreds of small tasks, the lengths grow in proportion

# Many columns or classes mean a richer rule with cleaner labels, as from images and sensors. With
# richness = (parts / 10) × (classes − 1), within limits, variances are multiplied by its powers.
_USUAL_PARTS, _MOST_RICHNESS = 10, 100
_TERM_POWERS, _NOISE_POWER = (0, 0.35, 0.7, 0.7), -0.28

# Standard deviations. The twenty variances tend to be large or small together: those of the rule,
# of one term, and of one memory. So evidence on one of them moves the others.
_RULE_SD, _TERM_SD, _MEMORY_SD, _VARIANCE_SD = 1.2, 1.0, 1.0, 1.0
_NOISE_SD, _RELEVANCE_SD, _OTHER_SD = 1.5, 0.7, 0.5
# The likeliest relevances of many parts would fit a few rows by chance, so their prior's variance
# is divided by 1 + this × parts / rows.
_CROWDING = 5.0
_REACH = 7  # how far a logarithm may lie from its prior mean: a factor of a thousand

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


@dataclass(frozen=True, eq=False)
class Prior:
    """A normal distribution of the logarithms.

    Attributes:
        own: The variance that each has alone.
        shared: What the logarithms of the variances have in common besides.
    """

    mean: Floats
    own: Floats
    shared: Floats

    @classmethod
    def of(cls, slots: int, parts: int, classes: int, rows: int, tasks: int) -> Self:
        mean, deviation = np.zeros((2, RELEVANCES.start + slots))
        richness = min(max(parts / _USUAL_PARTS, 1) * max(classes - 1, 1), _MOST_RICHNESS)
        terms = np.array(_TERM_VARIANCES) * richness ** np.array(_TERM_POWERS)
        mean[VARIANCES] = np.log(np.outer(terms, _MEMORY_SHARES)).ravel()
        mean[NOISE], mean[SHARPNESS] = np.log([_NOISE * richness**_NOISE_POWER, _SHARPNESS])
        mean[LENGTHS] = np.log(np.maximum(_LENGTHS, tasks / np.array(_TASKS_PER_LENGTH)))
        deviation[:] = _OTHER_SD
        deviation[VARIANCES], deviation[NOISE] = _VARIANCE_SD, _NOISE_SD
        deviation[RELEVANCES] = _RELEVANCE_SD / np.sqrt(1 + _CROWDING * parts / rows)
        term, memory = np.divmod(np.arange(VARIANCES.stop), len(MEMORIES))
        in_rule = term != CONSTANT
        shared = _RULE_SD**2 * np.outer(in_rule, in_rule) + _TERM_SD**2 * (term[:, None] == term)
        shared += _MEMORY_SD**2 * np.outer(in_rule, in_rule) * (memory[:, None] == memory)
        return cls(mean, deviation**2, shared)

    def pull(self, logs: Floats, slopes: Floats) -> Floats:
        """Σ·slopes − (logs − mean): the step to the mode if the likelihood's slopes held."""
        pull = self.own * slopes - (logs - self.mean)
        pull[VARIANCES] += self.shared @ slopes[VARIANCES]
        return pull

    def within_reach(self, logs: Floats) -> Floats:
        return logs.clip(self.mean - _REACH, self.mean + _REACH)
