"""Spot a column that gives the label away."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays import Indices
from .._data.input import vector
from ._columns import Column
from ._stream import read_table

_MOST_ROWS = 50_000
_LEAST_CHANGES = 10  # that chance should give; with fewer, seeing none is no surprise
_SHARE_IN_LEVELS = 0.8  # as with five rows a level
_SHARE_OF_CHANCE = 0.05  # leaves room for a few wrong labels, and none for an honest predictor


def find_leaks(table: Any, y: Any) -> list[str | int]:
    """The columns that alone all but determine the label: their names, or else their positions."""
    X, columns = read_table(table)
    codes = np.unique(vector(y, "y", X.shape[0]), return_inverse=True)[1]
    return [columns[at].label for at in leaking(columns, codes)]


def leaking(columns: dict[int, Column], y: Indices) -> list[int]:
    """The positions of the columns that give the label away."""
    rows = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
    return [at for at, column in columns.items() if _gives_away(column[rows], y[rows])]


def _gives_away(column: Column, y: Indices) -> bool:
    """Sort the rows by the column; if it determines the label, neighbours hardly ever differ.

    This needs no model, and finds any threshold, range or code. The rows must come in random
    order, which breaks the ties.
    """
    order = np.argsort(column.values, kind="stable")
    values, y = column.values[order], y[order]
    changes = y[1:] != y[:-1]
    if column.levels is None:
        unavoidable = len(np.unique(y)) - 1
    else:
        # Only rows of one level are neighbours. Where those are few, they are copies or one
        # subject's rows, and say nothing of the rest.
        values = np.nan_to_num(values, nan=-1)
        changes, unavoidable = changes[values[1:] == values[:-1]], 0
        if len(changes) < _SHARE_IN_LEVELS * len(y):
            return False
    by_chance = len(changes) * (1 - np.sum((np.bincount(y) / len(y)) ** 2))
    avoidable = changes.sum() - unavoidable
    return bool(by_chance >= _LEAST_CHANGES and avoidable <= _SHARE_OF_CHANCE * by_chance)
