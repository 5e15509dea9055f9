"""A user's table, read once and put in an order of its own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._arrays import Array, Indices
from .._arrays import groups as positions_by_value
from .._data.classes import Classes as KnownClasses
from .._data.columns import Columns
from .._data.copies import first_copies
from .._data.input import vector, weights
from .._data.libraries import is_sparse
from .._data.tables import cells_of
from ._columns import Column
from ._learners import Labelled
from ._scores import Classes
from ._splits import group_codes
from ._timeline import Timeline

# Of a sparse table, the fullest columns are searched for drift and leaks, as far as they fit here.
_MOST_DENSE_CELLS = 20_000_000
_MOST_DENSE_COLUMNS = 2_000


class Stream:
    """The rows that have weight, in an order that does not depend on the order given.

    Attributes:
        X: Rows × columns, as `read_table` gives it.
        columns: By position.
        period: Each row's position in `timeline`.
        first_copy: For each row the position of its first copy, which may be its own.
        subject: Equal for copies, and for rows of one of the user's groups.
        grouped: Whether the user named groups.
        labelled: The same rows as estimators get them.
    """

    def __init__(
        self,
        table: Any,
        y: Any,
        task: Any,
        *,
        every: str | None = None,
        groups: Any = None,
        sample_weight: Any = None,
    ) -> None:
        size = check_lengths(table, y, task)
        labels, timeline = vector(y, "y", size), Timeline.of(task, every)
        KnownClasses.none().including(labels)  # refuses the labels that the estimators refuse
        weight = None if sample_weight is None else weights(sample_weight, size)
        group, (X, columns) = group_codes(groups, size), read_table(table)

        # Numbers come first, as their order survives a change of units or of names.
        ranked = sorted(columns.values(), key=lambda column: column.levels is not None)
        keys = [timeline.period, *(column.values for column in ranked), labels, group]
        source = _sorted_by(keys if weight is None else [*keys[:-1], weight, group])
        if weight is not None:
            source = source[weight[source] > 0]
            weight = weight[source]
        if not len(source):
            raise ValueError("sample_weight is 0 in every row")

        self.X, self.timeline = X[source], timeline.of_rows(source)
        self.columns = {at: column[source] for at, column in columns.items()}
        self.period, self.classes = self.timeline.period, Classes(labels[source])
        self.first_copy = copy_groups_of(self.X, self.classes.y, self.period)
        self.grouped = groups is not None
        group = group[source] if self.grouped else np.arange(len(source))
        self.subject = subjects(group, self.first_copy)
        self.labelled = Labelled(table, task, source, self.classes, weight)


def copy_groups(X: Any, y: Any = None, task: Any = None) -> Indices:
    """A number for each row that is equal for copies, to pass as `groups`.

    Rows that may be equal by chance, as in a table of a few categories, are no copies. The labels
    help to tell the two apart. Where rows meet by chance in the table, each task is judged alone.
    """
    rows = read_table(X)[0]
    codes = None if y is None else np.unique(vector(y, "y", rows.shape[0]), False, True)[1]
    if task is not None:
        check_lengths(rows, task if y is None else y, task)
    return copy_groups_of(rows, codes, None if task is None else Timeline.of(task).period)


def copies_if_table(X: Any, y: Indices, period: Indices) -> Indices:
    """`evaluate` also takes what only the user's estimator can read, such as texts or images."""
    try:
        rows = read_table(X)[0]
    except (TypeError, ValueError):
        return np.arange(len(y))
    return copy_groups_of(rows, y, period)


def copy_groups_of(X: Any, y: Indices | None, period: Indices | None) -> Indices:
    """For each row the position of its first copy.

    A test must be fair to a rule that has learned other periods, so the whole table is searched.
    """
    y, w = np.zeros(X.shape[0], np.intp) if y is None else y, np.ones(X.shape[0])
    first = first_copies(X, y, w, tasks=1 if period is None else len(np.unique(period)))
    if period is not None and np.array_equal(first, np.arange(len(y))):
        for rows in positions_by_value(period):
            first[rows] = rows[first_copies(X[rows], y[rows], w[rows])]
    return first


def subjects(group: Indices, first_copy: Indices) -> Indices:
    """One code for the rows that a group or a copy ties together, directly or through others."""
    own = np.arange(len(group))
    if np.array_equal(first_copy, own):
        return group
    if np.array_equal(group, own):
        return np.unique(first_copy, return_inverse=True)[1]
    from scipy.sparse import coo_array, csgraph

    ties = coo_array((np.ones(len(group)), (group, group[first_copy])), [group.max() + 1] * 2)
    return csgraph.connected_components(ties, directed=False)[1].astype(np.intp)[group]


def read_table(table: Any) -> tuple[Any, dict[int, Column]]:
    """All cells as numbers, with NaN for a gap and a code for a level; and columns by position."""
    if is_sparse(table):
        return _read_sparse(table)
    cells = cells_of(table)
    columns, X, texts = Columns.unfilled(cells, None).reading(cells, lambda dates: False)
    return X, {
        at: Column(label, X[:, at], tuple(texts[at]) if texts.get(at) else None)
        for at, label in enumerate(columns.labels)
    }


def check_lengths(X: Any, y: Any, task: Any) -> int:
    given = {"X": X, "y": y, "task": task}
    for name, values in given.items():
        if isinstance(values, str) or not (hasattr(values, "__len__") or hasattr(values, "nnz")):
            raise TypeError(f"{name} must have an entry for each row; got {values!r:.80}")
    sizes = (X.shape[0] if hasattr(X, "shape") else len(X), len(y), len(task))
    if len(set(sizes)) > 1:
        raise ValueError(f"X, y and task must have as many rows each; got {sizes}")
    return sizes[0]


def _read_sparse(table: Any) -> tuple[Any, dict[int, Column]]:
    from scipy.sparse import csr_array

    X = csr_array(table, dtype=np.float64, copy=True)
    X.sum_duplicates()
    most = min(_MOST_DENSE_COLUMNS, max(_MOST_DENSE_CELLS // max(X.shape[0], 1), 1))
    fullest = np.sort(np.argsort(-np.bincount(X.indices, None, X.shape[1]), kind="stable")[:most])
    dense = X[:, fullest].toarray().T
    return X, {at: Column(at, values) for at, values in zip(fullest.tolist(), dense, strict=True)}


def _sorted_by(keys: Iterable[Array]) -> Indices:
    """As `np.lexsort` with the first key leading, but it stops once no two rows tie."""
    rank: Any = 0
    for key in keys:
        levels, codes = np.unique(key, return_inverse=True)
        distinct, rank = np.unique(rank * len(levels) + codes, return_inverse=True)
        if len(distinct) == len(rank):
            break
    return np.argsort(rank, kind="stable")
