"""Streams to try a classifier on: evolving digits, and synthetic tasks with a known true error."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _arguments as _check
from ._noise import add_noise, noise_levels
from ._synthetic import DRIFTS, SyntheticStream, synthetic_stream

__all__ = [
    "DRIFTS",
    "Stream",
    "SyntheticStream",
    "noisy_digits",
    "rotated_digits",
    "synthetic_stream",
]


class Stream(NamedTuple):
    """The features, class and task label of each row."""

    X: np.ndarray
    y: np.ndarray
    task: np.ndarray


def rotated_digits(
    *,
    n_tasks: int = 60,
    n: int = 10,
    n_test: int = 300,
    degrees: float = 3.0,
    binary: bool = True,
    seed: int = 0,
) -> tuple[Stream, Stream]:
    """scikit-learn's 8 × 8 digits, turned a little further in each task.

    Returns a training stream and a test stream, with 64 pixels between 0 and 1 per row and tasks
    numbered from 0. Two thirds of the 1,797 images feed the first and the others the second, so
    no test image is ever learned from, at any angle. An image may recur in several tasks.

    Args:
        n_tasks: The number of tasks.
        n: Training rows per task, at most 1,198.
        n_test: Test rows per task, at most 599.
        degrees: Task j is turned by j times this angle.
        binary: The class is 1 for the digits 5 to 9 and 0 for the others, as in the paper.
            If false, it is the digit.
        seed: Fixes which images go where.
    """
    from scipy.ndimage import rotate

    if not math.isfinite(degrees):
        raise ValueError(f"degrees must be finite; got {degrees!r}")

    def turn(images: np.ndarray, task: int, _: np.random.Generator) -> np.ndarray:
        return rotate(images, task * degrees, (1, 2), reshape=False, order=1, mode="grid-constant")

    return _evolving_digits(turn, n_tasks, n, n_test, binary, seed)


def noisy_digits(
    *,
    n_tasks: int = 10,
    n: int = 10,
    n_test: int = 300,
    max_noise: float = 0.5,
    binary: bool = True,
    seed: int = 0,
) -> tuple[Stream, Stream]:
    """The same digits under noise that rises from task to task.

    Each pixel is replaced by a uniform random value with a probability that rises evenly from
    0 in the first task to `max_noise` in the last. The rest is as in `rotated_digits`.
    """
    levels = noise_levels(n_tasks, max_noise)

    def spoil(images: np.ndarray, task: int, rng: np.random.Generator) -> np.ndarray:
        return add_noise(images, levels[task], rng)

    return _evolving_digits(spoil, n_tasks, n, n_test, binary, seed)


def _evolving_digits(
    change: Callable[[np.ndarray, int, np.random.Generator], np.ndarray],
    n_tasks: int,
    n: int,
    n_test: int,
    binary: bool,
    seed: int,
) -> tuple[Stream, Stream]:
    try:
        from sklearn.datasets import load_digits
    except ImportError as error:
        raise ImportError(
            'the digits come with scikit-learn: pip install "imrc-learn[sklearn]"'
        ) from error

    _check.count("n_tasks", n_tasks)
    digits = load_digits()
    images = digits.images / 16
    labels = (digits.target >= 5).astype(np.int64) if binary else digits.target
    rng = np.random.default_rng(seed)
    train_pool, test_pool = np.split(rng.permutation(len(images)), [2 * len(images) // 3])

    def stream(pool: np.ndarray, name: str, size: int) -> Stream:
        _check.count(name, size)
        if size > len(pool):
            raise ValueError(f"{name} must be at most {len(pool)}, the images at hand; got {size}")
        chosen = [rng.choice(pool, size, replace=False) for _ in range(n_tasks)]
        X = np.concatenate([change(images[rows], j, rng) for j, rows in enumerate(chosen)])
        task = np.repeat(np.arange(n_tasks), size)
        return Stream(X.reshape(len(X), -1).clip(0, 1), labels[np.concatenate(chosen)], task)

    return stream(train_pool, "n", n), stream(test_pool, "n_test", n_test)
