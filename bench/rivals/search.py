"""Choose among a rival's settings on rows held out of its training rows."""

from collections.abc import Sequence

import numpy as np

from imrc.evaluation import Split, evaluate, holdout_split

from .base import Rival

_ROWS = 1500
_FEWEST_TASKS = 3


def best_of(
    candidates: Sequence[Rival], X: np.ndarray, y: np.ndarray, split: Split, seed: int
) -> Rival:
    """The candidate with the least held-out error, summed over the current and past views.

    The search runs on the first 1,500 training rows, holds out 30% of each task's, and reads
    no test row. With one row a task there is nothing to hold out, and the first candidate wins.
    """
    n = len(split.train[0])
    if n == 1:
        return candidates[0]
    rows = split.train_rows(max(_FEWEST_TASKS, _ROWS // n))
    task = np.arange(len(rows)) // n
    inner = holdout_split(task, 0.3, seed=seed, max_scored=None)

    def loss(candidate: Rival) -> tuple[float, float]:
        views = ["current", "past"]
        result = evaluate(
            candidate, X[rows], y[rows], task, split=inner, views=views, copies="ignore"
        )
        return np.sum([*result.error.values()]).round(9), np.sum([*result.brier.values()])

    return min(candidates, key=loss)
