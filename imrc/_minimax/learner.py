"""What the two variants of `IMRC` share: their settings, and how a task's rows are held out."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array, Floats, Indices, folds, softmax
from .._learning.learner import Learner
from .rule import MinimaxRule

_FEWEST_ROWS = 5  # to hold any out: one for each fold


@dataclass(frozen=True)
class Settings:
    """`IMRC`'s checked parameters. Each variant says what a None means to it."""

    variant: str
    loss: str
    lambda0: float | None
    window: int | None
    backward_steps: int | None
    max_iter: int
    solver: str
    features: str


class MinimaxLearner(Learner):
    instability = 0.05, 0.3  # a minimax rule rests on few rows or few features
    cross_fits_the_past = False
    settings: Settings

    def held_out(self, position: int) -> tuple[Indices, Floats]:
        """Cross-fit the forward rule."""
        batch, rule_from = self.history.batch(position), self._refitting(position)
        size, labels = len(batch.y), len(self.history.classes.labels)
        rows = folds(size) if size >= _FEWEST_ROWS else []
        scores = [rule_from(~np.isin(np.arange(size), fold)).scores(batch.X[fold]) for fold in rows]
        all_rows = np.concatenate([np.empty(0, np.intp), *rows])
        return all_rows, softmax(np.concatenate([np.empty((0, labels)), *scores]))

    def choices(self) -> dict[str, Any]:
        return dict(vars(self.settings))

    def _last_seen_by(self, position: int) -> int:
        """The last task that `backward_steps` lets a task learn from."""
        steps, last = self.settings.backward_steps, len(self.history) - 1
        return last if steps is None else min(position + steps, last)

    @abstractmethod
    def _refitting(self, position: int) -> Callable[[Array], MinimaxRule]:
        """A way to learn a task's forward rule again.

        The way takes a boolean for each of the task's own rows: whether to learn from it.
        """
