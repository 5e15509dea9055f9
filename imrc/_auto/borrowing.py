"""How much a task borrows from the others: its ESS, the drift, and the weights of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Array, Floats, in_blocks
from .._data.history import History
from .kernel import LINEAR, Kernel, Tuning
from .sample import Sample, Settings
from .tuning import prune_memories

_MOST_MOMENTS = 256  # more tasks than this are pooled with their neighbours, for a cost of 256³
_TIMES_AT_ONCE = 1024  # whose covariances with the moments stay in the cache


@dataclass(frozen=True, eq=False)
class Borrowing:
    """How much the rows of one task count for another, by time alone and never by class.

    Take one of the rule's coefficients, which each row measures with noise. Given all rows, let
    S(t, t') be its covariance at two times. Its estimate at t gives a row of t' the weight
    S(t, t') / noise, which is S(t, t') / S(t, t) beside a row of t. Those weights sum to the ESS.
    """

    history: History
    tasks: range
    tuning: Tuning
    settings: Settings

    @property
    def drift(self) -> float:
        """q: the variance of a coefficient's step, over the variance of the noise."""
        now, later = self._prior(np.zeros(1), np.arange(2.0))[0]
        return float(2 * (now - later) / self._kernel.noise)

    def borrowed(self, time: float) -> Floats:
        """What each of the tasks adds to the ESS at a time."""
        return self.sizes * self._weigh(time, self._times, self._with_tasks)

    def weights(self, time: float, times: Floats) -> Floats:
        """What a row at each of `times` weighs, from 0 to 1."""
        distinct, when = np.unique(times, return_inverse=True)
        chunks = in_blocks(distinct, _TIMES_AT_ONCE)
        found = [self._weigh(time, some, self._with_moments(some)) for some in chunks]
        return np.concatenate(found)[when]

    def _weigh(self, time: float, times: Floats, with_moments: Floats) -> Floats:
        """S = prior − k(t)ᵀ (K + noise / n)⁻¹ k(t'), where k is the covariance with the moments."""
        own = self._with_moments(np.array([time]))[0]
        dual, prior = self._inverse @ own, self._prior(np.array([time]), np.append(times, time))[0]
        shared, variance = prior[:-1] - with_moments @ dual, prior[-1] - own @ dual
        return np.clip(shared / variance, 0, 1).round(9)  # so that pooled rows weigh exactly 1

    def _prior(self, times: Floats, others: Floats) -> Floats:
        variances = self._kernel.variances[LINEAR:].sum(axis=0) / self._kernel.breadth
        return variances @ self._kernel.memories(times[:, None] - others)

    def _with_moments(self, times: Floats) -> Floats:
        return self._prior(times, self._moments[0])

    @cached_property
    def _kernel(self) -> Kernel:
        """With only as much drift as the user has fixed, or the rows bear out."""
        sample = Sample.take(self.history, self.tasks, self.settings)
        kernel = Kernel.from_tuning(self.tuning, sample).override(self.settings)
        return prune_memories(kernel, sample) if self.settings.drift == "auto" else kernel

    @cached_property
    def sizes(self) -> Floats:
        return self.history.effective_sizes(self.tasks[0], self.tasks[-1])

    @property
    def _times(self) -> Floats:
        return self.history.times[self.tasks.start : self.tasks.stop]

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """The times at which rows are taken to have come, and how many came at each."""
        count = len(self.tasks)
        moment = np.arange(count) * min(count, _MOST_MOMENTS) // count
        rows = np.bincount(moment, self.sizes)
        return np.bincount(moment, self.sizes * self._times) / rows, rows

    @cached_property
    def _with_tasks(self) -> Floats:
        return self._with_moments(self._times)

    @cached_property
    def _inverse(self) -> Array:
        times, rows = self._moments
        return np.linalg.inv(self._with_moments(times) + np.diag(self._kernel.noise / rows))
