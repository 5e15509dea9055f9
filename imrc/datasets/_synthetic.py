"""Gaussian streams whose distribution is known at every task."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _arguments as _check

DRIFTS = ("none", "gradual", "abrupt", "recurring", "sparse", "priors")

# The paces that `synthetic_stream` states. Over its default 60 tasks, each drift makes a half or
# a whole turn, or comes round at least twice.
_TURN = math.radians(3)  # a task, as the paper turns MNIST
_SPARSE_TURN = math.radians(6)
_RECURRING_SPELL = 10  # tasks
_PRIOR_PERIOD = 30  # tasks

# Each purpose has random numbers of its own, so a stream and its fresh samples share none.
_FOR_THE_STREAM, _FOR_A_SAMPLE = 0, 1


@dataclass(frozen=True, eq=False)
class SyntheticStream:
    """Rows of a stream, and the distribution that they were drawn from.

    In task j, class c has probability `priors[j, c]`, and its features are normal with mean
    `means[j, c]` and identity covariance. Tasks and classes are numbered from 0.
    """

    X: np.ndarray
    y: np.ndarray
    task: np.ndarray
    means: np.ndarray
    priors: np.ndarray

    def sample(self, task: int, n: int, *, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Draw `n` fresh rows `(X, y)` of a task, independent of the stream's own."""
        self._check(task)
        _check.count("n", n)
        return _draw(self.means[task], self.priors[task], n, _generator(seed, _FOR_A_SAMPLE, task))

    def true_error(self, predict: Callable[[np.ndarray], Any], task: int, n: int = 50_000) -> float:
        """The error of `predict`, any function from rows to classes, on a task.

        It is measured on `n` fresh rows, the same at every call, so its standard error is at
        most 0.5 / √n: 0.0022 by default.
        """
        X, y = self.sample(task, n)
        predicted = np.asarray(predict(X))
        if predicted.shape != y.shape:
            raise ValueError(f"predict must return one class per row; got shape {predicted.shape}")
        return float(np.mean(predicted != y))

    def bayes_error(self, task: int) -> float:
        """The least error possible on a task: exact for two classes, else as `true_error`."""
        self._check(task)
        means, priors = self.means[task], self.priors[task]
        if len(priors) > 2:
            # The best rule takes the highest log density: x·mean − |mean|² / 2 + log prior.
            offsets = np.log(priors) - 0.5 * np.sum(means**2, axis=1)
            return self.true_error(lambda X: np.argmax(X @ means.T + offsets, axis=1), task)
        # Along the line between the means, the best threshold lies `shift` past their midpoint.
        distance = float(np.linalg.norm(means[1] - means[0]))
        shift = math.log(priors[0] / priors[1]) / distance
        return float(
            priors[0] * _upper_tail(distance / 2 + shift)
            + priors[1] * _upper_tail(distance / 2 - shift)
        )

    def _check(self, task: int) -> None:
        _check.count("task", task, least=0)
        if task >= len(self.means):
            raise ValueError(f"task must be below {len(self.means)}; got {task}")


def synthetic_stream(
    drift: str = "gradual",
    *,
    n_tasks: int = 60,
    n: int = 10,
    n_features: int = 10,
    n_classes: int = 2,
    separation: float = 2.5,
    seed: int = 0,
) -> SyntheticStream:
    """Draw `n` rows from each of `n_tasks` tasks with Gaussian classes.

    Args:
        drift: How the tasks change.
            "none": they do not.
            "gradual": the class means turn by 3° a task, in all features.
            "abrupt": at task `n_tasks // 2` each class takes the place of the next; with two
            classes, the labels swap.
            "recurring": two unrelated concepts take turns, ten tasks each.
            "sparse": two features hold half of the squared separation and turn by 6° a task;
            the others stay.
            "priors": the means stay, and the class frequencies swing with a period of 30 tasks.
        n_tasks: The number of tasks.
        n: Rows per task.
        n_features: At least twice `n_classes`.
        n_classes: The number of classes.
        separation: The distance between two class means, in standard deviations. With two
            equally likely classes, the default gives a Bayes error of 0.106.
        seed: Fixes the rows and the distribution; the latter does not depend on `n`.
    """
    if drift not in DRIFTS:
        raise ValueError(f"drift must be one of {DRIFTS}; got {drift!r}")
    _check.count("n_tasks", n_tasks)
    _check.count("n", n)
    _check.count("n_classes", n_classes, least=2)
    _check.count("n_features", n_features, least=2 * n_classes)
    if not 0 < separation < math.inf:
        raise ValueError(f"separation must be positive and finite; got {separation!r}")

    rng = _generator(seed, _FOR_THE_STREAM, 0)
    steps = np.arange(n_tasks)
    means = separation * _means(drift, steps, n_classes, n_features, rng)
    phase = 2 * np.pi * (steps[:, None] / _PRIOR_PERIOD + np.arange(n_classes) / n_classes)
    odds = np.exp(np.sin(phase)) if drift == "priors" else np.ones_like(phase)
    priors = odds / odds.sum(axis=1, keepdims=True)
    X, y = zip(*(_draw(means[j], priors[j], n, rng) for j in steps), strict=True)
    return SyntheticStream(np.vstack(X), np.concatenate(y), np.repeat(steps, n), means, priors)


def _means(
    drift: str, steps: np.ndarray, n_classes: int, n_features: int, rng: np.random.Generator
) -> np.ndarray:
    """Class means of shape (tasks, classes, features), about one unit from one another."""
    t = steps[:, None, None]
    if drift == "sparse":
        angle = _SPARSE_TURN * t + 2 * np.pi * np.arange(n_classes)[:, None] / n_classes
        # The moving parts are corners of a regular polygon with sides of 1.
        radius = 0.5 / math.sin(math.pi / n_classes)
        moving = radius * np.concatenate([np.cos(angle), np.sin(angle)], axis=2)
        fixed = _simplex(_orthonormal(n_classes, n_features - 2, rng)) * np.ones_like(t)
        return np.concatenate([moving, fixed], axis=2) / math.sqrt(2)
    # Two simplices at right angles: a turn from one to the other keeps all distances.
    first, second = map(_simplex, np.split(_orthonormal(2 * n_classes, n_features, rng), 2))
    if drift == "gradual":
        return np.cos(_TURN * t) * first + np.sin(_TURN * t) * second
    if drift == "abrupt":
        return np.where(t < len(steps) // 2, first, np.roll(first, -1, axis=0))
    if drift == "recurring":
        return np.where(t // _RECURRING_SPELL % 2 == 0, first, second)
    return first * np.ones_like(t)


def _orthonormal(count: int, n_features: int, rng: np.random.Generator) -> np.ndarray:
    return np.linalg.qr(rng.standard_normal((n_features, count)))[0].T


def _simplex(axes: np.ndarray) -> np.ndarray:
    """Points around the origin at unit distance from one another, one per orthonormal axis."""
    return (axes - axes.mean(axis=0)) / math.sqrt(2)


def _draw(
    means: np.ndarray, priors: np.ndarray, n: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    y = rng.choice(len(priors), size=n, p=priors)
    return means[y] + rng.standard_normal((n, means.shape[1])), y


def _generator(seed: int, purpose: int, task: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, int(task))))


def _upper_tail(z: float) -> float:
    return 0.5 * math.erfc(z / math.sqrt(2))
