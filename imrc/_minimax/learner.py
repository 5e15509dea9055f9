"""What the two variants of `IMRC` share: their settings, and how a task's rows are held out."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.copies import copy_groups
from .._learning.learner import Learner
from .._util.arrays import Array, Floats, Indices, folds, softmax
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
        """Cross-fit the forward rule. Copies share a fold; those of earlier tasks are in none."""
        history, batch = self.history, self.history.batch(position)
        first, rule_from = self._refitting(position)
        recent = history.span(first, position)
        earlier_rows = recent.stop - recent.start - len(batch.y)
        first_copy = copy_groups(history, recent)[earlier_rows:] - earlier_rows
        originals = np.flatnonzero(first_copy == np.arange(len(batch.y)))

        rows, scores = [np.empty(0, np.intp)], [np.empty((0, len(history.classes.labels)))]
        for fold in folds(len(originals)) if len(originals) >= _FEWEST_ROWS else []:
            rows.append(originals[fold])
            scores.append(rule_from(~np.isin(first_copy, rows[-1])).scores(batch.X[rows[-1]]))
        return np.concatenate(rows), softmax(np.concatenate(scores))

    def choices(self) -> dict[str, Any]:
        return dict(vars(self.settings))

    def _last_seen_by(self, position: int) -> int:
        """The last task that `backward_steps` lets a task learn from."""
        steps, last = self.settings.backward_steps, len(self.history) - 1
        return last if steps is None else min(position + steps, last)

    @abstractmethod
    def _refitting(self, position: int) -> tuple[int, Callable[[Array], MinimaxRule]]:
        """The first task with a say in a forward rule, and a way to learn that rule again.

        The way takes a boolean for each of the task's own rows: whether to learn from it.
        """
