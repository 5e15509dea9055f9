"""Noise that rises from task to task, for the digits and for users' images."""

from __future__ import annotations

import numpy as np

from .. import _arguments as _check


def noise_levels(n_tasks: int, max_noise: float) -> np.ndarray:
    """The share of values to replace in each task: 0 in the first, `max_noise` in the last."""
    _check.count("n_tasks", n_tasks)
    if not 0 <= max_noise <= 1:
        raise ValueError(f"max_noise must lie between 0 and 1; got {max_noise!r}")
    return max_noise * np.arange(n_tasks) / max(n_tasks - 1, 1)


def add_noise(values: np.ndarray, level: float, rng: np.random.Generator) -> np.ndarray:
    """Replace each value, with probability `level`, by a uniform one between 0 and 1."""
    hit = rng.random(values.shape) < level
    return np.where(hit, rng.random(values.shape), values)
