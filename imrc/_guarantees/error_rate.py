"""The posterior of each task's error rate, given mistakes on held-out rows.

On the scale arcsin √error, where a row carries the same information at every error rate, a level
follows a random walk and each task adds its own jitter. The sizes of both are unknown and averaged
over. Distributions live on a grid, and spread by diffusion between reflecting ends.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from .._util.arrays import Array, Floats, softmax

_CELLS = 128
_EDGES = np.linspace(0, np.pi / 2, _CELLS + 1)
_RATES = np.sin((_EDGES[1:] + _EDGES[:-1]) / 2) ** 2
_PRIOR = np.diff(np.sin(_EDGES) ** 2)  # every error rate is as likely as any other

_WALKS = np.array([0.002, 0.007, 0.025, 0.08])[:, None, None]  # standard deviations, per usual gap
_JITTERS = np.array([0.01, 0.025, 0.05, 0.1])[None, :, None]
_JUMP = 1e-3  # the chance per task that the level starts afresh
_MOST_ROWS = 1000  # a task with more counts as this many, which is what the grid can resolve


@dataclass(frozen=True, eq=False)
class ErrorRates:
    """Posteriors on the grid: of each task's error rate, and of the last level and both sizes."""

    tasks: Floats
    level: Floats

    @classmethod
    def given(cls, tested: Array, mistakes: Array, gaps: Floats) -> "ErrorRates":
        """`gaps` are the distances between the tasks, in usual gaps."""
        own = _likelihoods(tested, mistakes)[:, None, None, :]
        about_level = _diffused(own, _JITTERS**2)

        predicted = np.empty((len(own), _WALKS.size, _JITTERS.size, _CELLS))
        level, log_evidence = _PRIOR, np.zeros((_WALKS.size, _JITTERS.size, 1))
        for t, likelihood in enumerate(about_level):
            if t:
                level = (1 - _JUMP) * _diffused(level, _WALKS**2 * gaps[t - 1]) + _JUMP * _PRIOR
            predicted[t] = level
            level = predicted[t] * likelihood
            evidence = level.sum(axis=-1, keepdims=True)
            level, log_evidence = level / evidence, log_evidence + np.log(evidence)
        sizes = softmax(log_evidence.ravel()).reshape(log_evidence.shape)

        tasks, later = np.empty((len(own), _CELLS)), np.ones(level.shape)
        for t in reversed(range(len(own))):
            others = _diffused(_normalised(predicted[t] * later), _JITTERS**2)
            tasks[t] = np.sum(sizes * _normalised(others * own[t]), axis=(0, 1))
            if t:
                later = _normalised(later * about_level[t])
                afresh = (later @ _PRIOR)[..., None]
                later = (1 - _JUMP) * _diffused(later, _WALKS**2 * gaps[t - 1]) + _JUMP * afresh
        return cls(tasks, sizes * level)

    def ahead(self, steps: int) -> Floats:
        """The posterior of the error rate this many usual gaps after the last task."""
        walked = _diffused(self.level, _WALKS**2 * steps + _JITTERS**2).sum(axis=(0, 1))
        stays = (1 - _JUMP) ** steps
        return stays * walked + (1 - stays) * _PRIOR


def mean(posterior: Floats) -> float:
    return float(posterior @ _RATES)


def quantile(posterior: Floats, level: float, unseen: float) -> float:
    """After adding the variance `unseen`, of which the mistakes can say nothing."""
    cumulative = np.append(0, _diffused(posterior, np.array(unseen)).cumsum())
    return float(np.sin(np.interp(level, cumulative / cumulative[-1], _EDGES)) ** 2)


def _likelihoods(tested: Array, mistakes: Array) -> Floats:
    share = _MOST_ROWS / np.maximum(tested, _MOST_ROWS)
    wrong, right = (share * mistakes)[:, None], (share * (tested - mistakes))[:, None]
    return softmax(wrong * np.log(_RATES) + right * np.log1p(-_RATES))


def _diffused(mass: Floats, variance: Floats) -> Floats:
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
