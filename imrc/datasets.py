"""Streams to try a classifier on: synthetic tasks with a known true error, and evolving digits."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from . import _arguments as check
from ._arrays import Array, Floats

__all__ = [
    "DRIFTS",
    "Stream",
    "SyntheticStream",
    "noisy_digits",
    "rotated_digits",
    "synthetic_stream",
]

DRIFTS = ("none", "gradual", "abrupt", "recurring", "sparse", "priors")


@dataclass(frozen=True, eq=False)
class SyntheticStream:
    """Rows of a stream, and the distribution that they were drawn from.

    In task j, class c has probability `priors[j, c]`, and its features are normal with mean
    `means[j, c]` and identity covariance. Tasks and classes are numbered from 0.

    >>> round(imrc.datasets.synthetic_stream("abrupt").bayes_error(task=0), 3)
    0.106
    """

    X: Floats
    y: Array
    task: Array
    means: Floats
    priors: Floats

    def sample(self, task: int, n: int, *, seed: int = 0) -> tuple[Floats, Array]:
        """Draw `n` fresh rows `(X, y)` of a task, independent of the stream's own."""
        means, priors = self._distribution(task)
        # The stream has the key (0, 0), so it shares no random number with a sample.
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1, int(task))))
        return _draw(means, priors, check.count("n", n), rng)

    def true_error(self, predict: Callable[[Floats], Any], task: int, n: int = 50_000) -> float:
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
        means, priors = self._distribution(task)
        if len(priors) > 2:
            # The best rule takes the highest log density: x·mean − |mean|² / 2 + log prior.
            offsets = np.log(priors) - 0.5 * np.sum(means**2, axis=1)
            return self.true_error(lambda X: np.argmax(X @ means.T + offsets, axis=1), task)
        # Along the line between the means, the best threshold lies `shift` past their midpoint.
        distance = np.linalg.norm(means[1] - means[0])
        shift = math.log(priors[0] / priors[1]) / distance
        tails = [math.erfc((distance / 2 + own) / math.sqrt(2)) / 2 for own in (shift, -shift)]
        return float(np.sum(priors * tails))

    def _distribution(self, task: int) -> tuple[Floats, Floats]:
        if check.count("task", task, least=0) >= len(self.means):
            raise ValueError(f"task must be below {len(self.means)}; got {task}")
        return self.means[task], self.priors[task]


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
        drift: How the tasks change. In 60 tasks, each turns halfway or more, or recurs twice.
            "none": they do not.
            "gradual": the class means turn by 3° a task in all features, as the paper turns MNIST.
            "abrupt": at task `n_tasks // 2` each class takes the place of the next.
            "recurring": two unrelated concepts take turns, ten tasks each.
            "sparse": only two features turn, by 6° a task. They hold half the squared separation.
            "priors": the means stay, and the class frequencies swing with a period of 30 tasks.
        n_features: At least twice `n_classes`.
        separation: The distance between two class means, in standard deviations.
        seed: Fixes the rows and the distribution; the latter does not depend on `n`.
    """
    check.option("drift", drift, *DRIFTS)
    check.count("n", n)
    check.number("separation", separation)
    check.count("n_features", n_features, least=2 * check.count("n_classes", n_classes, least=2))
    tasks = np.arange(check.count("n_tasks", n_tasks))
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0, 0)))
    means = separation * _means(drift, tasks, n_classes, n_features, rng)
    phase = 2 * np.pi * (tasks[:, None] / 30 + np.arange(n_classes) / n_classes)
    odds = np.exp(np.sin(phase)) if drift == "priors" else np.ones_like(phase)
    priors = odds / odds.sum(axis=1, keepdims=True)
    X, y = zip(*(_draw(means[j], priors[j], n, rng) for j in tasks), strict=True)
    return SyntheticStream(np.vstack(X), np.concatenate(y), np.repeat(tasks, n), means, priors)


def _means(
    drift: str, tasks: Array, n_classes: int, n_features: int, rng: np.random.Generator
) -> Floats:
    """Class means of shape (tasks, classes, features), about one unit from one another."""
    t = tasks[:, None, None]
    if drift == "sparse":
        angle = math.radians(6) * t + 2 * np.pi * np.arange(n_classes)[:, None] / n_classes
        # The moving parts are corners of a regular polygon with sides of 1.
        radius = 0.5 / math.sin(math.pi / n_classes)
        moving = radius * np.concatenate([np.cos(angle), np.sin(angle)], axis=2)
        [fixed] = _simplices(1, n_classes, n_features - 2, rng)
        return np.concatenate([moving, fixed * np.ones_like(t)], axis=2) / math.sqrt(2)
    first, second = _simplices(2, n_classes, n_features, rng)
    if drift == "gradual":  # they are at right angles, so the turn keeps all distances
        return np.cos(math.radians(3) * t) * first + np.sin(math.radians(3) * t) * second
    if drift == "abrupt":
        return np.where(t < len(tasks) // 2, first, np.roll(first, -1, axis=0))
    if drift == "recurring":
        return np.where(t // 10 % 2 == 0, first, second)
    return first * np.ones_like(t)


def _simplices(count: int, corners: int, n_features: int, rng: np.random.Generator) -> list[Floats]:
    """Random simplices around the origin, with sides of 1, at right angles to one another."""
    axes = np.linalg.qr(rng.standard_normal((n_features, count * corners)))[0].T
    return [(own - own.mean(axis=0)) / math.sqrt(2) for own in np.split(axes, count)]


def _draw(means: Floats, priors: Floats, n: int, rng: np.random.Generator) -> tuple[Floats, Array]:
    y = rng.choice(len(priors), size=n, p=priors)
    return means[y] + rng.standard_normal((n, means.shape[1])), y


class Stream(NamedTuple):
    """The features, class and task label of each row.

    >>> train, test = imrc.datasets.rotated_digits(n_tasks=3, n=5)
    >>> train.X.shape
    (15, 64)
    """

    X: Floats
    y: Array
    task: Array


def rotated_digits(
    *,
    n_tasks: int = 60,
    n: int = 10,
    n_test: int = 300,
    degrees: float = 3.0,
    binary: bool = True,
    seed: int = 0,
) -> tuple[Stream, Stream]:
    """scikit-learn's 8 × 8 digits, turned by `degrees` more in each task, from task 0.

    Returns a training stream of `n` rows a task and a test stream of `n_test`, with 64 pixels
    between 0 and 1 per row. The first draws on 1,198 images and the second on the other 599, so no
    test image is ever learned from, at any angle. An image may recur in several tasks. The class is
    the digit, or if `binary`, whether it is 5 or more, as in the paper.
    """
    from scipy.ndimage import rotate

    if not math.isfinite(degrees):
        raise ValueError(f"degrees must be finite; got {degrees!r}")

    def turn(images: Floats, task: int, _: np.random.Generator) -> Floats:
        return rotate(images, task * degrees, (1, 2), reshape=False, order=1, mode="grid-constant")

    return _evolving_digits(turn, check.count("n_tasks", n_tasks), n, n_test, binary, seed)


def noisy_digits(
    *,
    n_tasks: int = 10,
    n: int = 10,
    n_test: int = 300,
    max_noise: float = 0.5,
    binary: bool = True,
    seed: int = 0,
) -> tuple[Stream, Stream]:
    """As `rotated_digits`, but upright and under rising noise.

    Each pixel is replaced by a uniform random value with a probability that rises evenly from
    0 in the first task to `max_noise` in the last.
    """
    levels = _noise_levels(n_tasks, max_noise)

    def spoil(images: Floats, task: int, rng: np.random.Generator) -> Floats:
        return _with_noise(images, levels[task], rng)

    return _evolving_digits(spoil, n_tasks, n, n_test, binary, seed)


def _evolving_digits(
    change: Callable[..., Floats], n_tasks: int, n: int, n_test: int, binary: bool, seed: int
) -> tuple[Stream, Stream]:
    try:
        from sklearn.datasets import load_digits
    except ImportError as error:
        message = 'the digits come with scikit-learn: pip install "imrc-learn[sklearn]"'
        raise ImportError(message) from error

    digits, rng = load_digits(), np.random.default_rng(seed)
    images = digits.images / 16
    labels = (digits.target >= 5).astype(np.int64) if binary else digits.target
    train_pool, test_pool = np.split(rng.permutation(len(images)), [2 * len(images) // 3])

    def stream(pool: Array, name: str, size: int) -> Stream:
        if check.count(name, size) > len(pool):
            raise ValueError(f"{name} must be at most {len(pool)}, the images at hand; got {size}")
        chosen = [rng.choice(pool, size, replace=False) for _ in range(n_tasks)]
        X = np.concatenate([change(images[rows], j, rng) for j, rows in enumerate(chosen)])
        task = np.repeat(np.arange(n_tasks), size)
        return Stream(X.reshape(len(X), -1).clip(0, 1), labels[np.concatenate(chosen)], task)

    return stream(train_pool, "n", n), stream(test_pool, "n_test", n_test)


def _noise_levels(n_tasks: int, max_noise: float) -> Floats:
    """The share of values to replace in each task: 0 in the first, `max_noise` in the last."""
    if not 0 <= max_noise <= 1:
        raise ValueError(f"max_noise must lie between 0 and 1; got {max_noise!r}")
    return max_noise * np.arange(check.count("n_tasks", n_tasks)) / max(n_tasks - 1, 1)


def _with_noise(values: Array, level: float, rng: np.random.Generator) -> Floats:
    """Replace each value, with probability `level`, by a uniform one between 0 and 1."""
    hit = rng.random(values.shape) < level
    return np.where(hit, rng.random(values.shape), values)
