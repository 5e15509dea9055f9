"""The posterior of each task's error rate, given mistakes on held-out rows.

The model lives on the angle θ = arcsin √error, where a row carries the same information at every
error rate. At each task the rate is in one of four regimes, which mostly lasts:

    steady:   level_t = level_{t−1} + N(0, walk² · gap_t)
    noisy:    the same, with `noise` in place of `jitter`
    rising:   level_t = level_{t−1} + N(rise · gap_t, rise² · gap_t)
    erratic:  level_t is drawn afresh

    θ_t = level_t + N(0, jitter²)
    mistakes_t ~ Binomial(tested_t, sin²(θ_t + offset_t))

So a rate that has just moved is expected to move again, and a short record rules out no regime.
The offsets are known: they say how much harder a task's rows were than those that are asked about.
A distribution is an array of masses on a grid of θ, and normal noise spreads it as diffusion does
between reflecting ends.
"""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from .._arrays import Floats, softmax

_CELLS = 128  # a cell is 0.012 wide, just under the standard deviation of θ from MOST_ROWS rows
MOST_ROWS = 1000  # a task with more counts as this many
_EDGES = np.linspace(0, np.pi / 2, _CELLS + 1)
_ANGLES = (_EDGES[1:] + _EDGES[:-1]) / 2
_RATES = np.sin(_ANGLES) ** 2
_PRIOR = np.diff(np.sin(_EDGES) ** 2)  # every error rate is as likely as any other
_REGIMES = 4
# A rule is seldom much worse than both a blind guess and its own record: a θ this far beyond them,
# such as an error of 0.6 with two classes, is only this many times as likely as others.
_FAR_BEYOND, _ODDS_FAR_BEYOND = 0.1, 0.1


class Constants(NamedTuple):
    """Those that `python -m bench.coverage --parts constants` sets.

    Attributes:
        walk, rise, jitter, noise: As above.
        switching: The chance at each task that the regime is drawn anew, of the four alike.
        sign_share: What another sign of a task's error counts for beside its mistakes, in a task
            of up to ten rows. In a larger task it counts for no more rows than in one of ten.
    """

    walk: float = 0.005
    rise: float = 0.1
    jitter: float = 0.025
    noise: float = 0.12
    switching: float = 0.03
    sign_share: float = 0.4

    @property
    def jitters(self) -> Floats:
        """Regimes × 1."""
        return np.array([[self.jitter], [self.noise], [self.jitter], [self.jitter]])


CONSTANTS = Constants()


class Evidence(NamedTuple):
    """Of some tasks in a row.

    Attributes:
        tested, mistakes: Of each task, in effective rows.
        signs: Signs × tasks: other estimates of each task's rate, or NaN.
        gaps: Between the tasks, in usual steps.
        offsets: Of each task's θ.
        guess: The error rate of a blind guess.
    """

    tested: Floats
    mistakes: Floats
    signs: Floats
    gaps: Floats
    offsets: Floats
    guess: float


@dataclass(frozen=True, eq=False)
class ErrorRates:
    """By the forward-backward algorithm.

    Attributes:
        of_own: Tasks × cells, p(mistakes_t | θ_t).
        of_level: Tasks × regimes × cells, p(mistakes_t | regime_t, level_t).
        predicted: Tasks × regimes × cells, p(regime_t, level_t | earlier mistakes).
        odds: By what each cell of a posterior is multiplied.
    """

    constants: Constants
    gaps: Floats
    of_own: Floats
    of_level: Floats
    predicted: Floats
    odds: Floats

    @classmethod
    def given(cls, evidence: Evidence, constants: Constants = CONSTANTS) -> Self:
        of_own = _likelihoods(evidence, constants.sign_share)
        of_level = _diffused(of_own[:, None], constants.jitters**2)
        predicted = [np.tile(_PRIOR / _REGIMES, (_REGIMES, 1))]
        for likelihood, gap in zip(of_level[:-1], evidence.gaps.tolist(), strict=True):
            predicted.append(_moved(predicted[-1] * likelihood, gap, constants))
        record = evidence.mistakes.sum() / evidence.tested.sum()
        is_beyond = angle(max(evidence.guess, record)) + _FAR_BEYOND < _ANGLES
        odds = np.where(is_beyond, _ODDS_FAR_BEYOND, 1)
        return cls(constants, evidence.gaps, of_own, of_level, np.array(predicted), odds)

    def at(self, task: int) -> Floats:
        """The posterior of a task's θ."""
        later = self._later[task] if task < len(self.gaps) else 1.0
        return self._posterior(self.predicted[task] * later, self.of_own[task])

    def ahead(self, steps: int) -> Floats:
        """The posterior of θ this many usual steps after the last task."""
        level = _moved(self.predicted[-1] * self.of_level[-1], steps, self.constants)
        return self._posterior(level, 1.0)

    def _posterior(self, level: Floats, likelihood: Floats | float) -> Floats:
        """Of θ, from regimes × cells of the level and the likelihood of the task's own mistakes."""
        jittered = _diffused(level / level.sum(), self.constants.jitters**2).sum(axis=0)
        return _normalised(jittered * likelihood * self.odds)

    @cached_property
    def _later(self) -> Floats:
        """Tasks × regimes × cells, in proportion to p(later mistakes | regime_t, level_t)."""
        later = np.ones(self.predicted.shape)
        for t, gap in reversed(list(enumerate(self.gaps.tolist()))):
            onward = later[t + 1] * self.of_level[t + 1]
            moves = _moves(gap, self.constants)
            later[t] = _switched((moves @ onward[:, :, None])[:, :, 0], self.constants.switching)
        return later


def angle(rate: Floats | float) -> Floats:
    """θ of an error rate or any other share."""
    return np.arcsin(np.sqrt(np.clip(rate, 0, 1)))


def mean(posterior: Floats) -> float:
    return float(posterior @ _RATES)


def quantile(posterior: Floats, level: float, unseen: Floats | float) -> Floats:
    """Of the error rate, after θ gains each variance in `unseen`, of which mistakes say nothing."""
    mass = _normalised(_diffused(posterior, np.expand_dims(unseen, -1)))
    # Each cell adds the share of its width that lies below the quantile.
    below = np.clip((level - mass.cumsum(axis=-1)) / mass + 1, 0, 1)
    return np.sin(_EDGES[1] * below.sum(axis=-1)) ** 2


def _likelihoods(evidence: Evidence, sign_share: float) -> Floats:
    """Tasks × cells, each row scaled to a sum of 1."""
    tested, mistakes, signs, _, offsets, _ = evidence
    # The mistakes of a few rows are mostly luck, so the signs move their rate. They are of the same
    # rows, and so add none.
    worth = sign_share * np.minimum(tested, 10) * ~np.isnan(signs)
    total = np.maximum(tested + worth.sum(axis=0), 1e-9)
    seen = ((mistakes + np.nansum(worth * signs, axis=0)) / total)[:, None]
    rates = np.sin(np.clip(_ANGLES + offsets[:, None], _ANGLES[0], _ANGLES[-1])) ** 2
    rows = np.minimum(tested, MOST_ROWS)[:, None]
    return softmax(rows * (seen * np.log(rates) + (1 - seen) * np.log1p(-rates)))


def _moved(mass: Floats, gap: float, constants: Constants) -> Floats:
    """Regimes × cells, at a task that comes a gap later."""
    return (_switched(mass, constants.switching)[:, None, :] @ _moves(gap, constants))[:, 0]


def _switched(mass: Floats, chance: float) -> Floats:
    """Regimes × cells, scaled to a sum of 1. It is its own transpose, and so serves both ways."""
    return ((1 - chance) * mass + chance / _REGIMES * mass.sum(axis=0)) / mass.sum()


@lru_cache(16)
def _moves(gap: float, constants: Constants) -> Floats:
    """Regimes × cells × cells: from each level, the distribution of the one a gap later."""
    stays, climb = np.eye(_CELLS), round(min(constants.rise * gap / _EDGES[1], _CELLS))
    climbs = stays[np.minimum(np.arange(_CELLS) + climb, _CELLS - 1)]
    steady = _diffused(stays, constants.walk**2 * gap)
    rising = _diffused(climbs, constants.rise**2 * gap)
    return np.array([steady, steady, rising, np.tile(_PRIOR, (_CELLS, 1))])


def _diffused(mass: Floats, variance: Floats | float) -> Floats:
    """The distribution of θ + N(0, variance), along the last axis."""
    modes, decay = _cosine_modes()
    # The floor hides the transform's rounding, which may be negative.
    return np.maximum((mass @ modes * np.exp(-decay * variance)) @ modes.T, 1e-14)


@cache
def _cosine_modes() -> tuple[Floats, Floats]:
    """The eigenvectors of diffusion on the grid, and how fast each fades per unit of variance."""
    frequencies = np.pi * np.arange(_CELLS) / _CELLS
    modes = np.cos(np.outer(np.arange(_CELLS) + 0.5, frequencies))
    return modes / np.linalg.norm(modes, axis=0), (1 - np.cos(frequencies)) / _EDGES[1] ** 2


def _normalised(mass: Floats) -> Floats:
    return mass / mass.sum(axis=-1, keepdims=True)
