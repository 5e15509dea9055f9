"""τ, s and the effective sample size (ESS) of a task: alone, forward, both ways and ahead.

τ, s and d² have a row for each class code and a column for each feature, the constant first.
docs/method.md states the formulas, and the recursions themselves are compiled.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from .._arrays import Floats, Indices
from .._builds import core
from .ess import carried


class Estimate(NamedTuple):
    """τ, its squared error s, and the number of rows that they are worth."""

    tau: Floats
    s: Floats
    ess: float

    @classmethod
    def of_rows(cls, X: Floats, y: Indices, weights: Floats, shape: tuple[int, ...]) -> Self:
        """A task's own estimate, with zeros for the classes and features that it lacks."""
        weights = weights / weights.max()  # equal weights of any size give the same bits as none
        tau, s = core.moments(X, y, weights, shape[0])
        rows = max(float(weights.sum() ** 2 / (weights @ weights)), 1.0)  # Kish's effective size
        return cls(padded(tau, shape), padded(s, shape), rows)

    @property
    def variance(self) -> Floats:
        """σ² of each component, for a task's own estimate, whose s is σ² / n."""
        return self.ess * self.s


def padded(array: Floats, shape: tuple[int, ...]) -> Floats:
    """The array with zeros at the end of each axis, up to a shape."""
    if array.shape == shape:
        return array
    larger = np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def changes(means: Floats, window: int) -> Floats:
    """d² of consecutive tasks, from their own τ."""
    return core.change(means.reshape(len(means), -1), window).reshape(means.shape)


class Tracker(NamedTuple):
    """The recursions, for one task.

    Attributes:
        units: What each feature's variance is multiplied by in the ESS. That compares the largest
            variance with the largest d², and so needs features of one scale.
    """

    units: Floats | float

    def forward(self, before: Estimate, own: Estimate, d2: Floats) -> Estimate:
        """From the forward estimate of the task before, and the d² of the step between them."""
        tau, s = _along(core.forward, [before, own], np.array([np.zeros_like(d2), d2]))
        return Estimate(tau[-1], s[-1], own.ess + self._carried(before.ess, own, d2))

    def smoothed(self, forward: Estimate, own: Sequence[Estimate], d2: Floats) -> Estimate:
        """From its forward estimate, and the own estimates and d² of it and of later tasks.

        The forward estimate holds all that the earlier tasks tell, so it stands in for them.
        """
        tau, s = _along(core.smooth, [forward, *own[1:]], d2)
        from_later = self.backward_ess(own, d2)[0] - own[0].ess
        return Estimate(tau[0], s[0], forward.ess + from_later)

    def forecast(self, forward: Estimate, own: Estimate, d2: Floats, steps: int) -> Estimate:
        """A random walk stays where it is in the mean, and each step adds d² to its error."""
        ess = self._carried(forward.ess, own, steps * d2)
        return Estimate(forward.tau, forward.s + steps * d2, ess)

    def backward_ess(self, own: Sequence[Estimate], d2: Floats) -> Floats:
        """The ESS of each of these tasks, when it learns from the later ones among them."""
        ess = np.array([task.ess for task in own])
        for j in reversed(range(len(own) - 1)):
            ess[j] += self._carried(ess[j + 1], own[j], d2[j + 1])
        return ess

    def drift(self, own: Estimate, d2: Floats) -> float:
        """Σ d² / Σ σ²."""
        variance, change = (own.variance * self.units).sum(), (d2 * self.units).sum()
        return float(change / variance) if variance else np.inf if change else 0.0

    def _carried(self, ess: float, borrower: Estimate, d2: Floats) -> float:
        return carried(ess, (borrower.variance * self.units).max(), (d2 * self.units).max())


def contributions(own: Floats, ess: Floats) -> Floats:
    """What each task adds to the ESS of the first, where each has borrowed from the next.

    Task j keeps the share (ess_j − own_j) / ess_{j+1} of the next one's rows, so what reaches the
    first is a task's own rows times the product of the shares on the way.
    """
    kept = (ess - own)[:-1] / ess[1:]
    return own * np.append(1, kept.cumprod())


def _along(
    recursion: Callable[..., tuple[Floats, Floats]], tasks: Sequence[Estimate], d2: Floats
) -> tuple[Floats, Floats]:
    """Run a compiled recursion, which takes (tasks, components), over consecutive tasks."""
    arrays = [task.tau for task in tasks], [task.s for task in tasks], d2
    tau, s = recursion(*(np.reshape(array, (len(tasks), -1)) for array in arrays))
    return tau.reshape(d2.shape), s.reshape(d2.shape)
