"""Which rows of a stream are learned from, and which are tested on."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

_FEWEST_TEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Split:
    """Training and test rows for each task of a stream, in time order.

    Attributes:
        tasks: The label of each task that was kept.
        train: For each task, the positions of its training rows in the stream.
        test: For each task, the positions of its test rows.
        scored: The positions in `tasks` of the tasks to score.
    """

    tasks: np.ndarray
    train: tuple[np.ndarray, ...]
    test: tuple[np.ndarray, ...]
    scored: np.ndarray

    def train_rows(self, stop: int | None = None) -> np.ndarray:
        """The training rows of `tasks[:stop]` in one array; of all tasks by default."""
        return np.concatenate([np.empty(0, dtype=np.intp), *self.train[:stop]])


def draw_split(
    task: Any,
    n: int = 10,
    *,
    seed: int = 0,
    reserved: Any = None,
    max_test: int | None = 300,
    max_tasks: int | None = 60,
    max_scored: int | None = 10,
) -> Split:
    """Draw `n` training rows at random from every task, and test on its other rows.

    A task that cannot give `n` training rows and ten test rows is skipped.

    Args:
        task: The task label of each row.
        n: Training rows per task.
        seed: One seed gives one split.
        reserved: A boolean per row. If given, only these rows are tested on, and only the
            others are learned from.
        max_test: The most test rows per task.
        max_tasks: Keep this many tasks, the earliest.
        max_scored: Score this many tasks, evenly spaced from the second to the last.

    `None` lifts a limit.
    """
    check_count("n", n)
    _check_limits(max_test=max_test, max_tasks=max_tasks, max_scored=max_scored)
    labels, groups = _shuffled_tasks(task, seed)
    if reserved is None:
        parts = [(rows[:n], rows[n:]) for rows in groups]
    else:
        mask = np.asarray(reserved)
        if mask.dtype != bool or mask.shape != (len(task),):
            raise ValueError(
                f"reserved must hold one boolean for each of the {len(task)} rows; "
                f"got {mask.dtype} of shape {mask.shape}"
            )
        parts = [(rows[~mask[rows]][:n], rows[mask[rows]]) for rows in groups]
    kept = [
        j
        for j, (train, test) in enumerate(parts)
        if len(train) == n and len(test) >= _FEWEST_TEST_ROWS
    ][:max_tasks]
    if len(kept) < 2:
        raise ValueError(
            f"two tasks are needed with n = {n} training rows and {_FEWEST_TEST_ROWS} test rows, "
            f"but {len(kept)} of the {len(groups)} have that many (the largest has "
            f"{max(map(len, groups))} rows); lower n or merge tasks"
        )
    return _assemble(labels[kept], [parts[j] for j in kept], max_test, max_scored)


def holdout_split(
    task: Any,
    share: float = 0.3,
    *,
    seed: int = 0,
    max_test: int | None = None,
    max_scored: int | None = 10,
) -> Split:
    """Hold out a random `share` of each task's rows for testing, and train on all the rest.

    Every task is kept. A task of two rows or more has at least one row on each side; a task
    of one row is learned from and never scored. The other arguments are `draw_split`'s.
    """
    if not 0 < share < 1:
        raise ValueError(f"share must lie between 0 and 1, both excluded; got {share!r}")
    _check_limits(max_test=max_test, max_scored=max_scored)
    labels, groups = _shuffled_tasks(task, seed)
    parts = []
    for rows in groups:
        held = min(max(1, round(share * len(rows))), len(rows) - 1, max_test or len(rows))
        parts.append((rows[held:], rows[:held]))
    if not any(len(test) for _, test in parts[1:]):
        raise ValueError(
            "nothing can be scored: some task after the first must have two rows or more, "
            f"and there are {len(task)} rows in {len(groups)} task(s)"
        )
    return _assemble(labels, parts, max_test, max_scored)


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse a `value` that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}; got {value}")


def _check_limits(**limits: int | None) -> None:
    for name, limit in limits.items():
        if limit is not None:
            check_count(name, limit)


def _shuffled_tasks(task: Any, seed: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct labels in time order, and each one's rows in random order."""
    labels = np.asarray(task)
    if labels.ndim != 1 or not len(labels):
        raise ValueError(f"task must hold one label per row; got shape {labels.shape}")
    keys = np.asarray(getattr(getattr(task, "cat", task), "codes", labels))
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(index))
    by_task = shuffled[np.argsort(index[shuffled], kind="stable")]
    return labels[first], np.split(by_task, np.cumsum(np.bincount(index))[:-1])


def _assemble(
    labels: np.ndarray,
    parts: list[tuple[np.ndarray, np.ndarray]],
    max_test: int | None,
    max_scored: int | None,
) -> Split:
    scored = np.array([j for j in range(1, len(parts)) if len(parts[j][1])])
    if max_scored is not None and max_scored < len(scored):
        # Counting from the end makes a single scored task the last one.
        scored = scored[np.linspace(len(scored) - 1, 0, max_scored).round().astype(int)[::-1]]
    train = tuple(rows for rows, _ in parts)
    test = tuple(rows[:max_test] for _, rows in parts)
    return Split(labels, train, test, scored)
