"""The rows of an evaluation: their columns and subjects, and which are learned or tested on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy  # which loads each of its parts on first use

from .. import _arguments as arguments
from .. import _arrays as arrays
from .._arrays import Array, Floats, Indices
from .._data.bags import Words, as_cells
from .._data.classes import Classes
from .._data.columns import Columns
from .._data.frames import cells_of, is_sparse, vector, weights
from .._data.identity import first_copies
from .._data.text import count_words, hash_words, hashed_kind
from .._data.time import Axis
from .._errors import InputError, counted

HELD_OUT = 0.3  # of each period in `compare`, so that three splits test different rows


@dataclass(frozen=True, eq=False)
class Variable:
    """A column's numbers, or for a category positions in `levels`. An empty cell is NaN."""

    label: str | int  # its name, or without one its position
    position: int
    values: Floats
    levels: list[str] | None = None
    words: Any = None  # of free text, sparse rows × words; `values` are then its lengths in words

    def __getitem__(self, rows: Array) -> Self:
        words = None if self.words is None else self.words[rows]
        return replace(self, values=self.values[rows], words=words)

    @property
    def kind(self) -> str:
        return "category" if self.levels else "number" if self.words is None else "text"

    def __str__(self) -> str:
        return self.label if isinstance(self.label, str) else f"column {self.label}"

    @property
    def empty(self) -> Array:
        return np.isnan(self.values)

    def indicators(self, most: int) -> dict[int, Floats]:
        """For the commonest levels, 1 in their rows and 0 in the others, or NaN."""
        codes = commonest(self.values[~self.empty].astype(np.intp))[:most].tolist()
        return {code: np.where(self.empty, np.nan, self.values == code) for code in codes}


class Examples:
    """Rows as estimators get them. Row i is row `source[i]` of the user's `table` and `task`.

    `y` holds positions in the sorted `labels`. Rows of one `subject` are not independent.
    """

    def __init__(self, table: Any, y: Any, task: Any, groups: Any, sample_weight: Any) -> None:
        size = _count_rows(table, y, task)
        labels = vector(y, "y", size)
        Classes.none().including(labels)  # refuses the labels that the estimators refuse
        self.table, self.task, self.source = table, task, np.arange(size)
        self.labels, self.y = np.unique(labels, return_inverse=True)
        self.weight, self.weighted = weights(sample_weight, size), sample_weight is not None
        self.subject = _group_codes(groups, size)

    @cached_property
    def ranked(self) -> Indices:
        """The classes whose ranking is scored, the rarest last. Of two, one says it all."""
        codes = commonest(self.y)
        return codes[1:] if len(codes) == 2 else codes[:20]  # each keeps a number for each test row

    def class_totals(self, rows: Indices) -> Array:
        return np.bincount(self.y[rows], self.weight[rows], len(self.labels))

    def join_copies(self, first_copy: Indices) -> None:
        """Make one subject of the rows that a group or a copy ties, directly or through others."""
        if not np.array_equal(first_copy, np.arange(len(first_copy))):
            pairs, size = (self.subject, self.subject[first_copy]), self.subject.max() + 1
            ties = scipy.sparse.coo_array((np.ones(len(first_copy)), pairs), (size, size))
            self.subject = scipy.sparse.csgraph.connected_components(ties, False)[1][self.subject]


class SortedTable(Examples):
    """A table's rows that have weight, by period and then by value, whatever their order was.

    `X` and `variables` are those of `read_cells`. `period` holds positions in the ordered `tasks`.
    """

    def __init__(
        self, table: Any, y: Any, task: Any, groups: Any, sample_weight: Any, every: str | None
    ) -> None:
        super().__init__(table, y, task, groups, sample_weight)
        axis, keys, period = read_tasks(task, every)
        X, variables = read_cells(table)
        # Numbers come first, as their order survives a change of units or of names.
        values = [v.values for v in sorted(variables, key=lambda v: v.levels is not None)]
        values += [X[:, v.position] for v in variables if v.kind == "text"]
        rows = np.lexsort([period, *values, self.y, self.weight, self.subject][::-1])
        self.source = rows = rows[self.weight[rows] > 0]
        if not len(rows):
            raise InputError("sample_weight is 0 in every row")
        self.X, self.variables = X[rows], [variable[rows] for variable in variables]
        keys, self.period = np.unique(keys[period[rows]], return_inverse=True)
        self.tasks, self.task_names = axis.labels(keys), list(map(axis.name, keys))
        self.labels, self.y = np.unique(self.labels[self.y[rows]], return_inverse=True)
        self.weight, self.grouped = self.weight[rows], groups is not None
        self.subject = self.subject[rows] if self.grouped else np.arange(len(rows))
        self.first_copy = find_copies(self.X, self.y, self.period)
        self.join_copies(self.first_copy)
        self.commonest = commonest(self.y)[0]  # most figures rest on the rows of the other classes


def commonest(codes: Indices) -> Indices:
    """The codes that occur, the commonest first."""
    counts = np.bincount(codes)
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]


def read_tasks(task: Any, every: str | None = None) -> tuple[Axis, Array, Indices]:
    """The tasks as keys on an axis, in the estimators' order, and each row's position in them."""
    shape = getattr(task, "shape", None) or np.shape(task)
    if len(shape) != 1 or not shape[0]:
        raise InputError(f"task must hold one label per row; got shape {shape}")
    axis, keys = Axis.placing(None, task, shape[0], every=every)
    return axis, *np.unique(keys, return_inverse=True)


def read_cells(table: Any) -> tuple[Any, list[Variable]]:
    """Rows × columns as numbers, and each column; of a sparse table, the fullest columns."""
    if is_sparse(table):
        X = scipy.sparse.csr_array(table, dtype=np.float64, copy=True)
        X.sum_duplicates()
        most = np.clip(20_000_000 // max(X.shape[0], 1), 1, 2_000)  # 160 MB once they are dense
        fullest = np.sort(np.argsort(-np.bincount(X.indices, None, X.shape[1]), 0, "stable")[:most])
        dense = zip(fullest.tolist(), X[:, fullest].toarray().T, strict=True)
        return X, [Variable(at, at, values) for at, values in dense]
    cells = cells_of(table)
    columns, X, texts = Columns.unfilled(cells, None).reading(cells, lambda dates: False)
    labels = enumerate(columns.labels)
    variables = (Variable(label, at, X[:, at], texts.get(at) or None) for at, label in labels)
    return X, [_as_text(variable) or variable for variable in variables]


def _as_text(variable: Variable) -> Variable | None:
    """If it is free text. Its words are weighted by TF-IDF, in rows of length 1."""
    texts, codes = variable.levels, np.nan_to_num(variable.values, nan=-1).astype(np.intp)
    if not texts or hashed_kind(variable.label, texts, np.bincount(codes[codes >= 0])) != "text":
        return None
    words = Words.of(as_cells([*(hash_words(text, "text") for text in texts), b""])[codes])
    _, column, counts = np.unique(words.hash, return_inverse=True, return_counts=True)
    idf = 1 + np.log(len(codes) / counts[column])
    cells = idf / np.sqrt(np.bincount(words.row, idf**2))[words.row]
    matrix = scipy.sparse.csr_array((cells, (words.row, column)))[:, counts > 1]
    lengths = np.array([*map(count_words, texts), np.nan])[codes]
    return Variable(variable.label, variable.position, lengths, None, matrix)


def copy_groups(X: Any, y: Any = None, task: Any = None) -> Indices:
    """A number for each row that is equal for copies, to pass as `groups`.

    Rows that may be equal by chance, as in a table of a few categories, are no copies. The labels
    help to tell the two apart. Where rows meet by chance in the table, each task is judged alone.
    """
    cells = read_cells(X)[0]
    same = np.zeros(cells.shape[0], np.intp)
    codes = same if y is None else np.unique(vector(y, "y", len(same)), return_inverse=True)[1]
    _count_rows(cells, codes, same if task is None else task)
    return find_copies(cells, codes, same if task is None else read_tasks(task)[2])


def find_copies(X: Any, y: Indices, period: Indices) -> Indices:
    """Each row's first copy. A model learns other periods too, so all are searched as one."""
    weight, by_period = np.ones(len(y)), arrays.groups(period)
    first = first_copies(X, y, weight, tasks=max(len(by_period), 1))
    if len(by_period) > 1 and np.array_equal(first, np.arange(len(y))):
        for rows in by_period:
            first[rows] = rows[first_copies(X[rows], y[rows], weight[rows])]
    return first


@dataclass(frozen=True, eq=False)
class Split:
    """Training and test rows for each task of a stream, in time order.

    Attributes:
        tasks: The label of each task that was kept.
        train, test: For each task, the positions of those rows in the stream.
        scored: The positions in `tasks` of the tasks to score.

    >>> split = imrc.evaluation.holdout_split([2023] * 10 + [2024] * 10)
    >>> len(split.train[1]), len(split.test[1]), split.scored.tolist()
    (7, 3, [1])
    """

    tasks: Array
    train: tuple[Indices, ...]
    test: tuple[Indices, ...]
    scored: Indices

    def train_rows(self, stop: int | None = None) -> Indices:
        """The training rows of `tasks[:stop]` in one array; of all tasks by default."""
        return np.concatenate([np.empty(0, np.intp), *self.train[:stop]])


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

    A task that is left with under ten test rows is skipped, as its error would be mere noise.

    Args:
        reserved: A boolean per row. Only these rows are tested on, and only the others learned.
        max_test: The most test rows per task. Here and below, None lifts the limit.
        max_tasks: Keep this many tasks, the earliest.
        max_scored: Score this many tasks, evenly spaced from the second to the last.
        groups: A value per row, such as its subject or its `copy_groups`, to keep on one side.
        every: Group dates into periods, as the estimators' `every` does.
    """
    arguments.count("n", n)
    arguments.count("max_tasks", max_tasks, or_else=(None,))
    (labels, period), rng = _label_tasks(task, every), np.random.default_rng(seed)
    by_task, group = _shuffle_tasks(period, rng), _group_codes(groups, len(period))
    if reserved is None:
        # Groups that last would all be learned in the end, so half of them are kept for testing.
        lasting = _first_rows(group, period) != _first_rows(group, -period)
        may_train = ~(lasting & (rng.random(len(lasting)) < 0.5))[group]
        may_test = np.ones(len(period), bool)
    elif (may_test := np.asarray(reserved)).dtype == bool and may_test.shape == period.shape:
        may_train = ~may_test
    else:
        raise InputError(f"reserved must hold one boolean for each of the {len(period)} rows")
    train = [rows[may_train[rows]][:n] for rows in by_task]
    testable = may_test & ~np.isin(group, group[np.concatenate(train)])
    test = [rows[testable[rows]] for rows in by_task]
    kept = [j for j in range(len(labels)) if len(train[j]) == n and len(test[j]) >= 10][:max_tasks]
    if len(kept) < 2:
        apart = "" if group.max() + 1 == len(group) else ", with copies and groups on one side"
        raise InputError(
            f"two tasks are needed with n = {n} training rows and 10 test rows{apart}, but "
            f"{len(kept)} of the {len(labels)} have that many (the largest has "
            f"{max(map(len, by_task))} rows); lower n or merge tasks"
        )
    return _assemble(labels[kept], [(train[j], test[j]) for j in kept], max_test, max_scored)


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
        raise InputError(f"share must lie between 0 and 1, both excluded; got {share!r}")
    labels, period = _label_tasks(task, every)
    (sides,) = _hold_out(period, _group_codes(groups, len(period)), share, 1, seed, max_test)
    split = _assemble(labels, sides, max_test, max_scored)
    if not len(split.scored):
        raise InputError(
            "nothing can be scored: some task after the first must have two rows of different "
            f"groups, and there are {counted(len(period), 'row')} in {counted(len(labels), 'task')}"
        )
    return split


def choose_splits(data: SortedTable, gap: int, seed: int) -> list[Split]:
    """Those of `compare`."""
    rows, periods, uncommon = len(data.y), len(data.tasks), np.sum(data.y != data.commonest)
    count = 3 if rows < 20_000 else 2  # from there on, two give narrow intervals
    # Scoring a period takes several solves. So a large table scores fewer, as long as they give
    # 5,000 test rows, with 200 outside the commonest class to know a recall to seven points.
    wanted = math.ceil(max(5_000 / rows, 200 / uncommon) * periods / (count * HELD_OUT))
    max_test = 2_000  # so many rows know a period's error to a point
    drawn = _hold_out(data.period, data.subject, HELD_OUT, count, seed, max_test)
    splits = [_assemble(data.tasks, own, max_test, min(max(wanted, 10), 30), gap) for own in drawn]
    if not any(len(split.scored) for split in splits):
        raise InputError(
            f"{counted(rows, 'row')} in {counted(periods, 'period')} cannot be evaluated: it takes "
            f"{gap + 2} periods{' at this gap' if gap else ''}, and in a later one two rows that "
            "are neither copies nor of one group"
        )
    return [split for split in splits if len(split.scored)]


def check_splits(split: Split | Sequence[Split], size: int) -> list[Split]:
    splits = [split] if isinstance(split, Split) else list(split)
    if not splits or not all(isinstance(one, Split) for one in splits):
        raise TypeError(f"split must be a Split or a list of them; got {split!r:.80}")
    for one in splits:
        if (last := max(rows.max(initial=0) for rows in (*one.train, *one.test))) >= size:
            raise InputError(f"split is of another stream: it names row {last} of {size} rows")
        if not np.array_equal(one.tasks, splits[0].tasks):
            raise InputError("the splits must all keep the same tasks")
    return splits


def drop_unfair_tests(split: Split, subject: Indices, gap: int) -> Split:
    """Without test rows whose subject is learned from, and tasks that `gap` leaves no past."""
    # A split may test the very rows that it then learns. That is its maker's choice.
    learned = np.isin(np.arange(len(subject)), split.train_rows())
    others_learned = np.bincount(subject, learned)[subject] - learned
    test = tuple(rows[others_learned[rows] == 0] for rows in split.test)
    if not (scored := [j for j in split.scored if len(test[j]) and (j > gap or not gap)]):
        raise InputError(
            f"nothing is left to score: each scored task is among the first {gap + 1} (see gap), "
            "or all its test rows have a copy or their subject among the training rows"
        )
    return replace(split, test=test, scored=np.array(scored))


def _hold_out(
    period: Indices, group: Indices, share: float, splits: int, seed: int, max_test: int | None
) -> list[list[tuple[Indices, Indices]]]:
    """For each split and task, the training and the test rows. No two splits test the same row.

    Each task's new groups queue in random order, and each split tests the next in line.
    """
    arguments.count("max_test", max_test, or_else=(None,))
    by_task = _shuffle_tasks(period, np.random.default_rng(seed))
    leads = np.isin(np.arange(len(group)), _first_rows(group, period))
    turn = np.empty(group.max() + 1, np.intp)  # for each group, the split that tests it
    for rows in by_task:
        queue = group[rows[leads[rows]]]
        held = min(max(1, round(share * len(queue))), len(queue) - 1, max_test or len(queue))
        turn[queue] = np.arange(len(queue)) // held if held > 0 else -1
    tested = [turn[group] == split for split in range(splits)]
    return [[(rows[~test[rows]], rows[test[rows]]) for rows in by_task] for test in tested]


def _assemble(
    labels: Array, sides: list[Any], max_test: int | None, max_scored: int | None, gap: int = 0
) -> Split:
    """From each task's training and test rows. A task is scored if it has something to go by."""
    arguments.count("max_test", max_test, or_else=(None,))
    arguments.count("max_scored", max_scored, or_else=(None,))
    train, test = zip(*sides, strict=True)
    first = next((j for j, rows in enumerate(train) if len(rows)), len(train))
    scored = np.array([j for j in range(first + 1 + gap, len(test)) if len(test[j])], np.intp)
    if max_scored is not None and max_scored < len(scored):
        # Counting from the end makes a single scored task the last one.
        scored = scored[np.linspace(len(scored) - 1, 0, max_scored).round().astype(int)[::-1]]
    return Split(labels, train, tuple(rows[:max_test] for rows in test), scored)


def _count_rows(X: Any, y: Any, task: Any) -> int:
    for name, values in {"X": X, "y": y, "task": task}.items():
        if isinstance(values, str) or not (hasattr(values, "__len__") or is_sparse(values)):
            raise TypeError(f"{name} must have an entry for each row; got {values!r:.80}")
    sizes = (X.shape[0] if hasattr(X, "shape") else len(X), len(y), len(task))
    if len(set(sizes)) > 1:
        raise InputError(f"X, y and task must have as many rows each; got {sizes}")
    return sizes[0]


def _group_codes(groups: Any, rows: int) -> Indices:
    """0, 1, ... for the distinct values of `groups`; without it, each row is a group."""
    values = np.arange(rows) if groups is None else vector(groups, "groups", rows)
    return np.unique(values.astype(str) if values.dtype == object else values, False, True)[1]


def _label_tasks(task: Any, every: str | None) -> tuple[Array, Indices]:
    """The labels in order, as the user wrote them unless `every` merges them; and the periods."""
    axis, keys, period = read_tasks(task, every)
    return axis.labels(keys) if every else np.asarray(task)[_first_rows(period, period)], period


def _first_rows(group: Indices, time: Indices) -> Indices:
    """For each group, the first of its rows with the lowest `time`."""
    order = np.argsort(time, kind="stable")
    return order[np.unique(group[order], return_index=True)[1]]


def _shuffle_tasks(period: Indices, rng: np.random.Generator) -> list[Indices]:
    """Each task's rows in random order."""
    order = rng.permutation(len(period))
    return [order[members] for members in arrays.groups(period[order])]
