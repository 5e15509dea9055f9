"""The posterior of each task's error rate, given mistakes on held-out rows.

The model lives on the angle θ = arcsin √error, where a row carries the same information at every
error rate:

    level_t = level_{t−1} + N(0, walk² · gap_t)     or, with a small chance, a fresh start
    θ_t = level_t + N(0, jitter²)
    mistakes_t ~ Binomial(tested_t, sin²(θ_t + offset_t))

The offsets are known: they say how much harder a task's rows were than those that are asked about.
The walk and the jitter are unknown, and averaged over. A distribution is an array of masses on a
grid of θ, and normal noise spreads it as diffusion does between reflecting ends.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from .._arrays import Floats, softmax

_CELLS = 128  # a cell is 0.012 wide, just under the standard deviation of θ from MOST_ROWS rows
MOST_ROWS = 1000  # a task with more counts as this many
_EDGES = np.linspace(0, np.pi / 2, _CELLS + 1)
_ANGLES = (_EDGES[1:] + _EDGES[:-1]) / 2
_RATES = np.sin(_ANGLES) ** 2
_PRIOR = np.diff(np.sin(_EDGES) ** 2)  # every error rate is as likely as any other

# Standard deviations of θ, from too small to see to a tenth of the error's range in one task. They
# broadcast to walks × jitters × cells.
_WALKS = np.array([0.002, 0.007, 0.025, 0.08])[:, None, None]
_JITTERS = np.array([0.01, 0.025, 0.05, 0.1])[None, :, None]
_JUMP = 1e-3  # the chance per task of a fresh start: rare, but a clear break overrules it


@dataclass(frozen=True, eq=False)
class ErrorRates:
    """Posteriors on the grid.

    Attributes:
        tasks: Tasks × cells, of each task's θ.
        level: Walks × jitters × cells, jointly of both sizes and the last task's level.
    """

    tasks: Floats
    level: Floats

    @classmethod
    def given(cls, tested: Floats, mistakes: Floats, gaps: Floats, offsets: Floats) -> Self:
        """By the forward-backward algorithm. `gaps` lie between the tasks, in usual steps."""
        of_own = _likelihoods(tested, mistakes, offsets)[:, None, None, :]  # p(mistakes_t | θ_t)
        of_level = _diffused(of_own, _JITTERS**2)  # p(mistakes_t | level_t, jitter)

        # Forward: predicted[t] = p(level_t | earlier mistakes, walk, jitter).
        predicted = np.empty((len(of_own), _WALKS.size, _JITTERS.size, _CELLS))
        level, log_evidence = _PRIOR, np.zeros((_WALKS.size, _JITTERS.size, 1))
        for t, likelihood in enumerate(of_level):
            if t:
                level = (1 - _JUMP) * _diffused(level, _WALKS**2 * gaps[t - 1]) + _JUMP * _PRIOR
            predicted[t] = level
            level = predicted[t] * likelihood
            evidence = level.sum(axis=-1, keepdims=True)
            level, log_evidence = level / evidence, log_evidence + np.log(evidence)
        sizes = softmax(log_evidence.ravel()).reshape(log_evidence.shape)  # p(walk, jitter | all)

        # Backward: later[t] ∝ p(later mistakes | level_t, walk, jitter).
        later = np.ones(predicted.shape)
        for t in range(len(of_own) - 1, 0, -1):
            onward = _normalised(later[t] * of_level[t])
            walked, afresh = _diffused(onward, _WALKS**2 * gaps[t - 1]), onward @ _PRIOR
            later[t - 1] = (1 - _JUMP) * walked + _JUMP * afresh[..., None]

        given_others = _diffused(_normalised(predicted * later), _JITTERS**2)
        tasks = np.sum(sizes * _normalised(given_others * of_own), axis=(1, 2))
        return cls(tasks, sizes * level)

    def ahead(self, steps: int) -> Floats:
        """The posterior of θ this many usual steps after the last task."""
        walked = _diffused(self.level, _WALKS**2 * steps + _JITTERS**2).sum(axis=(0, 1))
        stays = (1 - _JUMP) ** steps
        return stays * walked + (1 - stays) * _PRIOR


def angle(rate: Floats | float) -> Floats:
    """θ of an error rate or any other share."""
    return np.arcsin(np.sqrt(np.clip(rate, 0, 1)))


def drawn_toward(posterior: Floats, rate: float, deviation: float, mistrust: float) -> Floats:
    """After a hint that θ lies about `deviation` from this rate's, which may well be worthless."""
    near = _normalised(np.exp(-0.5 * ((_ANGLES - angle(rate)) / deviation) ** 2))
    return _normalised(posterior * ((1 - mistrust) * near + mistrust / _CELLS))


def mean(posterior: Floats) -> float:
    return float(posterior @ _RATES)


def quantile(posterior: Floats, level: float, unseen: float) -> float:
    """Of the error rate, after θ gains the variance `unseen`, of which mistakes say nothing."""
    cumulative = np.append(0, _diffused(posterior, np.array(unseen)).cumsum())
    return float(np.sin(np.interp(level, cumulative / cumulative[-1], _EDGES)) ** 2)


def _likelihoods(tested: Floats, mistakes: Floats, offsets: Floats) -> Floats:
    """Tasks × cells, each row scaled to a sum of 1."""
    share = MOST_ROWS / np.maximum(tested, MOST_ROWS)
    wrong, right = (share * mistakes)[:, None], (share * (tested - mistakes))[:, None]
    rates = np.sin(np.clip(_ANGLES + offsets[:, None], _ANGLES[0], _ANGLES[-1])) ** 2
    return softmax(wrong * np.log(rates) + right * np.log1p(-rates))


def _diffused(mass: Floats, variance: Floats) -> Floats:
    """The distribution of θ + N(0, variance), along the last axis."""
    modes, decay = _cosine_modes()
    spectrum = (mass.reshape(-1, _CELLS) @ modes).reshape(mass.shape) * np.exp(-decay * variance)
    # The floor hides the transform's rounding, which may be negative.
    return np.maximum(spectrum.reshape(-1, _CELLS) @ modes.T, 1e-14).reshape(spectrum.shape)


@cache
def _cosine_modes() -> tuple[Floats, Floats]:
    """The eigenvectors of diffusion on the grid, and how fast each fades per unit of variance."""
    frequencies = np.pi * np.arange(_CELLS) / _CELLS
    modes = np.cos(np.outer(np.arange(_CELLS) + 0.5, frequencies))
    return modes / np.linalg.norm(modes, axis=0), (1 - np.cos(frequencies)) / _EDGES[1] ** 2


def _normalised(mass: Floats) -> Floats:
    return mass / mass.sum(axis=-1, keepdims=True)
