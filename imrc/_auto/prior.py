"""What AutoIMRC believes of a tuning beforehand."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._arrays import Floats
from .tuning import (
    CONSTANT,
    LASTING,
    LENGTHS,
    MEMORIES,
    NOISE,
    RELEVANCES,
    SHARPNESS,
    TERMS,
    VARIANCES,
)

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
_TERM_POWERS = (-0.2, 0.35, 0.7, 0.7)
_NOISE_HALVED = 8  # by this much more richness than 1

# Standard deviations. The twenty variances tend to be large or small together: those of the rule,
# of one term, and of one memory that fades. Each such group has a factor, so that evidence on one
# of its variances moves the others.
_RULE_SD, _TERM_SD, _MEMORY_SD, _VARIANCE_SD = 1.2, 1.0, 1.6, 1.0
_NOISE_SD, _RELEVANCE_SD, _OTHER_SD = 1.5, 0.7, 0.5
# The likeliest relevances of many parts would fit a few rows by chance, so their prior's variance
# is divided by 1 + this × parts / rows.
_CROWDING = 5.0
_REACH = 7  # how far a logarithm may lie from its prior mean: a factor of a thousand

# The longest first step of each kind of coordinate. A variance moves by up to four of them at once.
_SCALE_STEP, _MEMORY_STEP, _OWN_STEP, _OTHER_STEP = 0.25, 0.5, 0.2, 0.5


@dataclass(frozen=True, eq=False)
class Prior:
    """A normal distribution of the logarithms, in coordinates that are independent under it.

    Those are the factors, and then what each logarithm has alone:

        logs = mean + own,  plus loadings · factors for the variances

    A search needs them apart. The likelihood is steep in the variances' common scale and flat in
    their shares, and in the logarithms themselves it would see only the former.

    Attributes:
        loadings: Variances × factors, of 0 and 1.
        variances, first_steps: One for each coordinate.
    """

    mean: Floats
    loadings: Floats
    variances: Floats
    first_steps: Floats

    @classmethod
    def of(cls, slots: int, parts: int, classes: int, rows: int, tasks: int) -> Self:
        mean, own_sd, own_step = np.zeros((3, RELEVANCES.start + slots))
        richness = min(max(parts / _USUAL_PARTS, 1) * max(classes - 1, 1), _MOST_RICHNESS)
        terms = np.array(_TERM_VARIANCES) * richness ** np.array(_TERM_POWERS)
        mean[VARIANCES] = np.log(np.outer(terms, _MEMORY_SHARES)).ravel()
        mean[NOISE] = np.log(_NOISE / (1 + (richness - 1) / _NOISE_HALVED))
        mean[SHARPNESS] = np.log(_SHARPNESS)
        mean[LENGTHS] = np.log(np.maximum(_LENGTHS, tasks / np.array(_TASKS_PER_LENGTH)))
        own_sd[:], own_step[:] = _OTHER_SD, _OTHER_STEP
        own_sd[VARIANCES], own_step[VARIANCES], own_sd[NOISE] = _VARIANCE_SD, _OWN_STEP, _NOISE_SD
        own_sd[RELEVANCES] = _RELEVANCE_SD / np.sqrt(1 + _CROWDING * parts / rows)
        # The class shares have no factor for a memory, so their own parts take its steps.
        own_step[CONSTANT * len(MEMORIES) : (CONSTANT + 1) * len(MEMORIES)] = _MEMORY_STEP

        term, memory = np.divmod(np.arange(VARIANCES.stop), len(MEMORIES))
        in_rule, fading = term != CONSTANT, np.delete(np.arange(len(MEMORIES)), LASTING)
        by_term, by_memory = term[:, None] == np.arange(len(TERMS)), memory[:, None] == fading
        loadings = np.column_stack([in_rule, by_term, by_memory & in_rule[:, None]]) * 1.0
        counts = [1, len(TERMS), len(fading)]
        deviations = np.append(np.repeat([_RULE_SD, _TERM_SD, _MEMORY_SD], counts), own_sd)
        steps = np.append(np.repeat([_SCALE_STEP, _SCALE_STEP, _MEMORY_STEP], counts), own_step)
        return cls(mean, loadings, deviations**2, steps)

    def coordinates(self, logs: Floats) -> Floats:
        """The likeliest that give these logarithms."""
        own, count = logs - self.mean, self.loadings.shape[1]
        shared = self.loadings * self.variances[:count]
        covariance = shared @ self.loadings.T + np.diag(self.variances[count:][VARIANCES])
        factors = np.linalg.solve(covariance, own[VARIANCES]) @ shared
        own[VARIANCES] -= self.loadings @ factors
        return np.append(factors, own)

    def logs(self, coordinates: Floats) -> Floats:
        count = self.loadings.shape[1]
        offsets = coordinates[count:].copy()
        offsets[VARIANCES] += self.loadings @ coordinates[:count]
        return self.mean + offsets.clip(-_REACH, _REACH)

    def pull(self, coordinates: Floats, by_log: Floats) -> Floats:
        """The step of each coordinate to the mode, if the likelihood's slopes held."""
        return self.variances * np.append(by_log[VARIANCES] @ self.loadings, by_log) - coordinates
