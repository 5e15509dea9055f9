"""Put arriving rows in order, task by task, and give new classes and levels their codes."""

from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Array, Floats, Indices, groups
from .classes import Classes
from .columns import Columns, Reading
from .order import canonical_order


class Arrival(NamedTuple):
    """One task of a call.

    Attributes:
        rows: The positions of its rows, in canonical order.
        y: Their class codes.
        categories: The columns that have had a level by this task.
    """

    key: Any
    rows: Indices
    y: Indices
    categories: tuple[int, ...]


def by_task(keys: Array, w: Floats) -> list[tuple[Any, Indices]]:
    """In time order, each task's key and the positions of its rows that have weight."""
    kept = w.nonzero()[0]
    if np.all(keys == keys[0]):
        return [(keys[0], kept)] if len(kept) else []
    return [(keys[kept[some[0]]], kept[some]) for some in groups(keys[kept])]


def arrived(
    reading: Reading,
    classes: Classes,
    labels: Indices,
    w: Floats,
    tasks: list[tuple[Any, Indices]],
) -> tuple[Columns, Classes, list[Arrival]]:
    """The columns and classes with their new codes, and the tasks. `reading.X` gets the codes too.

    Codes are given in the order of the rows, one task after another. So they are the same whether
    the tasks come in one call or in many, and do not depend on names.

    Args:
        labels: For each row, the position of its class among `classes.labels`.
    """
    columns, X, unknown = reading
    coded = np.array(sorted({*columns.levels, *unknown}), np.intp)
    # The class is treated as one more categorical column, the first.
    book = _CodeBook(
        [len(classes.columns), *(len(columns.levels.get(j, ())) for j in coded.tolist())],
        [len(classes.labels), *(len(unknown.get(j, ())) for j in coded.tolist())],
    )
    class_codes: Array = -1.0 - np.arange(len(classes.labels))
    class_codes[classes.columns] = np.arange(len(classes.columns))

    arrivals = []
    for key, members in tasks:
        rows, codes = X[members], class_codes[labels[members], None]
        codes = book.known(np.hstack([codes, rows[:, coded]]) if len(coded) else codes)
        order = canonical_order(rows, coded, codes, w[members])
        members, codes = members[order], book.given(codes[order])
        if unknown:
            X[members[:, None], coded] = codes[:, 1:]
        categories = tuple(j for j, n in zip(coded.tolist(), book.sizes[1:], strict=True) if n)
        arrivals.append(Arrival(key, members, codes[:, 0].astype(np.intp), categories))

    new_classes, *new_levels = book.added
    pairs = zip(coded.tolist(), new_levels, strict=True)
    if added := {j: [unknown[j][i] for i in new] for j, new in pairs if new}:
        columns = columns.with_levels(added)
    return columns, classes.with_codes(new_classes) if new_classes else classes, arrivals


class _CodeBook:
    """The codes given so far in one call. A cell of −1 − i is its column's i-th waiting value.

    Attributes:
        sizes: How many codes each column has.
        added: For each column, the i of the values that got a code, in order.
    """

    def __init__(self, sizes: list[int], waiting: list[int]) -> None:
        self.sizes = sizes
        self.added: list[list[int]] = [[] for _ in sizes]
        self._starts = np.cumsum([0, *waiting])  # of each column's part of `_codes`
        self._codes = np.full(self._starts[-1], -1.0)

    def known(self, cells: Floats) -> Floats:
        """The cells, changed in place to hold every code that has been given."""
        waiting = cells < 0
        if any(self.added) and waiting.any():
            codes = self._codes[self._entries(cells, waiting)[1]]
            cells[waiting] = np.where(codes < 0, cells[waiting], codes)
        return cells

    def given(self, cells: Floats) -> Floats:
        """The cells, after each waiting value has got its column's next code."""
        waiting = cells < 0
        if not waiting.any():
            return cells
        columns, entries = self._entries(cells, waiting)
        for entry, column in dict(zip(entries.tolist(), columns.tolist(), strict=True)).items():
            self._codes[entry] = self.sizes[column]
            self.sizes[column] += 1
            self.added[column].append(entry - int(self._starts[column]))
        cells[waiting] = self._codes[entries]
        return cells

    def _entries(self, cells: Floats, waiting: Array) -> tuple[Indices, Indices]:
        """The column of each waiting cell, row by row, and its place in `_codes`."""
        columns = waiting.nonzero()[1]
        return columns, self._starts[columns] - 1 - cells[waiting].astype(np.intp)
