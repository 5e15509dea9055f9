"""Which rows of a stream are learned from, and which are tested on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _arguments as parameters
from .. import _arrays as arrays
from .._arrays import Array, Indices
from .._data.input import vector
from ._timeline import Timeline

_FEWEST_TEST_ROWS = 10  # the benchmark protocol's: fewer would make a task's error mere noise

_Parts = list[tuple[Indices, Indices]]  # the training and the test rows of each task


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
    groups: Any = None,
    every: str | None = None,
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
        groups: A value per row, such as its subject or its `copy_groups`. No value gets rows on
            both sides, in any task.
        every: Group dates into periods, as the estimators' `every` does.

    `None` lifts a limit.
    """
    parameters.count("n", n)
    _check_limits(max_test=max_test, max_tasks=max_tasks, max_scored=max_scored)
    timeline, rng = Timeline.of(task, every), np.random.default_rng(seed)
    by_task, group = _shuffled(timeline.period, rng), group_codes(groups, len(timeline.period))
    if reserved is None:
        # Groups that last would all be learned in the end, so half of them are kept for testing.
        lasting = _first_rows(group, timeline.period) != _first_rows(group, -timeline.period)
        may_train = ~(lasting & (rng.random(len(lasting)) < 0.5))[group]
        may_test = np.ones(len(group), bool)
    else:
        may_test = _mask(reserved, len(group))
        may_train = ~may_test
    train = [rows[may_train[rows]][:n] for rows in by_task]
    may_test = may_test & ~np.isin(group, group[np.concatenate(train)])
    parts = [(own, rows[may_test[rows]]) for own, rows in zip(train, by_task, strict=True)]
    kept = [
        j for j, (own, test) in enumerate(parts) if len(own) == n and len(test) >= _FEWEST_TEST_ROWS
    ][:max_tasks]
    if len(kept) < 2:
        apart = "" if group.max() + 1 == len(group) else ", with copies and groups on one side"
        raise ValueError(
            f"two tasks are needed with n = {n} training rows and {_FEWEST_TEST_ROWS} test rows"
            f"{apart}, but {len(kept)} of the {len(by_task)} have that many (the largest has "
            f"{max(map(len, by_task))} rows); lower n or merge tasks"
        )
    labels = _labels(task, timeline, every)[kept]
    return _assembled(labels, [parts[j] for j in kept], max_test, max_scored)


def holdout_split(
    task: Any,
    share: float = 0.3,
    *,
    seed: int = 0,
    max_test: int | None = None,
    max_scored: int | None = 10,
    groups: Any = None,
    every: str | None = None,
) -> Split:
    """Hold out a random `share` of each task's rows for testing, and train on all the rest.

    Every task is kept. A task of two rows or more has at least one row on each side; a task
    of one row is learned from and never scored. With `groups`, the same holds for the groups that
    first appear in a task, and each then stays on its side. The other arguments are `draw_split`'s.
    """
    if not 0 < share < 1:
        raise ValueError(f"share must lie between 0 and 1, both excluded; got {share!r}")
    _check_limits(max_test=max_test, max_scored=max_scored)
    timeline = Timeline.of(task, every)
    period = timeline.period
    (parts,) = _held_out(period, group_codes(groups, len(period)), share, 1, seed, max_test)
    split = _assembled(_labels(task, timeline, every), parts, max_test, max_scored)
    if not len(split.scored):
        raise ValueError(
            "nothing can be scored: some task after the first must have two rows or more"
            f"{'' if groups is None else ', of different groups'}, "
            f"and there are {len(period)} rows in {len(parts)} task(s)"
        )
    return split


def disjoint_holdouts(
    timeline: Timeline,
    group: Indices,
    share: float,
    count: int,
    *,
    seed: int,
    max_test: int,
    max_scored: int,
    gap: int,
) -> list[Split]:
    """Up to `count` splits like `holdout_split`'s, no two of which test the same row."""
    drawn = _held_out(timeline.period, group, share, count, seed, max_test)
    splits = [_assembled(timeline.labels, parts, max_test, max_scored, gap) for parts in drawn]
    return [split for split in splits if len(split.scored)]


def scorable(split: Split, gap: int, group: Indices) -> Split:
    """Without test rows whose group has another row among the training rows.

    A task is not scored if that leaves it none, or if `gap` leaves nothing to learn before it.
    """
    # A split may test the very rows that it then learns. That is its maker's choice.
    learned = np.isin(np.arange(len(group)), split.train_rows())
    others_learned = np.bincount(group, learned)[group] - learned
    test = tuple(rows[others_learned[rows] == 0] for rows in split.test)
    scored = [j for j in split.scored if len(test[j]) and (j > gap or not gap)]
    return replace(split, test=test, scored=np.array(scored, np.intp))


def group_codes(groups: Any, rows: int) -> Indices:
    """0, 1, ... for the distinct values of `groups`; without it, each row is a group."""
    if groups is None:
        return np.arange(rows)
    values = vector(groups, "groups", rows)
    return np.unique(values.astype(str) if values.dtype == object else values, False, True)[1]


def _held_out(
    period: Indices, group: Indices, share: float, count: int, seed: int, max_test: int | None
) -> list[_Parts]:
    """Each task's new groups queue in random order, and each split tests the next in line."""
    by_task = _shuffled(period, np.random.default_rng(seed))
    leads = np.zeros(len(group), bool)
    leads[_first_rows(group, period)] = True
    tested_in = np.empty(group.max() + 1, np.intp)  # for each group, the split that tests it
    for rows in by_task:
        queue = group[rows[leads[rows]]]
        held = min(max(1, round(share * len(queue))), len(queue) - 1, max_test or len(queue))
        tested_in[queue] = np.arange(len(queue)) // held if held > 0 else -1
    tested_in = tested_in[group]
    return [
        [(rows[tested_in[rows] != split], rows[tested_in[rows] == split]) for rows in by_task]
        for split in range(count)
    ]


def _first_rows(group: Indices, time: Indices) -> Indices:
    """For each group, the first of its rows with the lowest `time`."""
    order = np.argsort(time, kind="stable")
    return order[np.unique(group[order], return_index=True)[1]]


def _shuffled(period: Indices, rng: np.random.Generator) -> list[Indices]:
    """Each task's rows in random order."""
    order = rng.permutation(len(period))
    return [order[members] for members in arrays.groups(period[order])]


def _labels(task: Any, timeline: Timeline, every: str | None) -> Array:
    """Each task's label as the user wrote it, unless `every` has merged labels."""
    if every is not None:
        return timeline.labels
    return np.asarray(task)[np.unique(timeline.period, return_index=True)[1]]


def _mask(reserved: Any, rows: int) -> Array:
    mask = np.asarray(reserved)
    if mask.dtype != bool or mask.shape != (rows,):
        raise ValueError(
            f"reserved must hold one boolean for each of the {rows} rows; "
            f"got {mask.dtype} of shape {mask.shape}"
        )
    return mask


def _check_limits(**limits: int | None) -> None:
    for name, limit in limits.items():
        parameters.count(name, limit, or_else=(None,))


def _assembled(
    labels: Array, parts: _Parts, max_test: int | None, max_scored: int | None, gap: int = 0
) -> Split:
    train = tuple(rows for rows, _ in parts)
    test = tuple(rows[:max_test] for _, rows in parts)
    first_learned = next((j for j, rows in enumerate(train) if len(rows)), len(parts))
    later = range(first_learned + 1 + gap, len(parts))
    scored = np.array([j for j in later if len(test[j])], np.intp)
    if max_scored is not None and max_scored < len(scored):
        # Counting from the end makes a single scored task the last one.
        scored = scored[np.linspace(len(scored) - 1, 0, max_scored).round().astype(int)[::-1]]
    return Split(labels, train, test, scored)
