"""How much the rows of one task count for another.

Take one of the rule's coefficients, which each row measures with noise. Given all rows, let
S(t, t') be its covariance at two times. Its estimate at time t gives a row of time t' the weight
S(t, t') / noise. So beside a row of its own time, that row weighs S(t, t') / S(t, t), and the
weights of all rows sum to the effective sample size. They depend on time alone, never on the class.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Array, Floats
from .._data.history import History
from .memory import Memory
from .sample import Sample
from .settings import Draw, Settings
from .support import supported
from .tuning import Tuning

_MOST_MOMENTS = 256  # more tasks than this are pooled with their neighbours, for a cost of 256³
_TIMES_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Borrowing:
    """Among some tasks of a history. Nothing is worked out until it is asked for."""

    history: History
    tasks: range
    tuning: Tuning
    settings: Settings

    @cached_property
    def memory(self) -> Memory:
        """With only as much drift as the user has fixed, or the rows bear out."""
        history, tasks, settings = self.history, self.tasks, self.settings
        memory = Memory.of(self.tuning, settings, history.is_sparse)
        if settings.drift != "auto":
            return memory
        random = settings.random(Draw.SUPPORT, history.forgotten + tasks[-1])
        sample = Sample.for_solve(history, tasks, settings)
        return supported(sample, self.tuning, memory, settings, random)

    @cached_property
    def sizes(self) -> Floats:
        """Each task's effective rows, (Σw)² / Σw²."""
        return self.history.effective_sizes(self.tasks[0], self.tasks[-1])

    def borrowed(self, time: float) -> Floats:
        """What each of the tasks adds to the ESS at a time."""
        return self.sizes * self._weights(time, self._times, self._with_tasks)

    def weights(self, time: float, times: Floats) -> Floats:
        """What a row at each of `times` weighs, from 0 to 1."""
        distinct, when = np.unique(times, return_inverse=True)
        parts = np.array_split(distinct, len(distinct) // _TIMES_AT_ONCE + 1)
        found = [self._weights(time, part, self._with_moments(part)) for part in parts]
        return np.concatenate(found)[when]

    def _weights(self, time: float, times: Floats, with_moments: Floats) -> Floats:
        """S = prior − k(t)ᵀ (K + noise / n)⁻¹ k(t'), where k is the covariance with the moments."""
        own = self._with_moments(np.array([time]))[0]
        pull = self._inverse @ own
        prior = self.memory.of_a_coefficient(np.array([time]), np.append(times, time))[0]
        shared, variance = prior[:-1] - with_moments @ pull, prior[-1] - own @ pull
        return np.clip(shared / variance, 0, 1).round(9)  # so that pooled rows weigh exactly 1

    def _with_moments(self, times: Floats) -> Floats:
        return self.memory.of_a_coefficient(times, self._moments[0])

    @cached_property
    def _times(self) -> Floats:
        return self.history.times[self.tasks.start : self.tasks.stop]

    @cached_property
    def _with_tasks(self) -> Floats:
        return self._with_moments(self._times)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """The times at which rows are taken to have come, and how many came at each."""
        count = len(self.tasks)
        moment = np.arange(count) * min(count, _MOST_MOMENTS) // count
        rows = np.bincount(moment, self.sizes)
        return np.bincount(moment, self.sizes * self._times) / rows, rows

    @cached_property
    def _inverse(self) -> Array:
        times, rows = self._moments
        return np.linalg.inv(self._with_moments(times) + np.diag(self.memory.noise / rows))
