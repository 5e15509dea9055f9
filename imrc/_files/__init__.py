"""From a file as people save it to the rows that a model takes. Each module uses those above it:

formats   bytes → a `File` of cells as they were saved
values    cells → numbers, or the names of categories
times     cells → dates
periods   dates → tasks
recipe    what each column is to a model; it is saved with the model
rows      a whole file → rows to learn from or to ask about
learning  those rows → a model that has learned them
query     those rows → their periods and bounds
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Array, Indices, groups, numbered
from .._data.frames import stacked, vector
from .._data.history import NO_ID
from .._data.identity import fingerprints, meet_by_chance, row_keys
from .._data.values import level_of
from .._estimator import Estimator

if TYPE_CHECKING:
    import polars as pl

Model = Estimator[Any]


def read_table(
    path: str | os.PathLike[str],
    *,
    label: str | None = None,
    time: str | None = None,
    like: Model | None = None,
    keep_case: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    missing: Sequence[str] | None = None,
) -> "pl.DataFrame":
    """A file as people save it, read as the command line reads it. It needs the `cli` extra.

    It gives every row and named column, as numbers, booleans, dates, categories or text, with null
    for an empty cell. Whatever had to be assumed is told in a `UserWarning`. A file that is
    damaged or can be read in two ways is an `InputError`, whose message says where.

    Args:
        path: A CSV, TSV, xlsx, Parquet, Feather or JSON Lines file.
        label: A column of classes. It stays text, even if it holds digits or "None".
        time: A column of dates, numbers or named periods, to be used as `task`.
        like: A fitted model. Its columns are then held to the names, spellings and units that it
            knows. One from the command line also knows `label`, `time` and its first file's habits.
        keep_case: Take "a" and "A" as different values.
        encoding: Such as "cp1250". By default Unicode or Windows-1252.
        sheet: The sheet of a workbook.
        decimal: "point" or "comma", where numbers such as 1,234 leave it open.
        date_format: "day-first", "month-first", "year-first", "excel", "unix", "number", or a
            pattern such as "%d.%m.%Y".
        missing: What marks an empty cell, in place of NA, null and the like.
    """
    try:
        from .file import ReadOptions
        from .rows import read_clean
    except ImportError as error:
        raise ImportError(f'read_table needs {error.name}: pip install "imrc-learn[cli]"') from None

    words = None if missing is None else [missing] if isinstance(missing, str) else list(missing)
    options = ReadOptions(date_format, decimal, words, encoding, sheet)
    return read_clean(Path(path), options, label, time, like, keep_case)


def new_rows(model: Model, X: Any, y: Any, *, task: Any) -> Array:
    """For each row, whether it is left once the model's own rows of that task are taken away.

    Each held row takes away one that equals it in every column and its label. So give whole
    periods: among late rows alone, one that equals a held row by chance would be taken away too.
    With `row_id` you need none of this.

    >>> model = imrc.IMRC().fit([[1.0], [2.0]], ["a", "b"], task=2024)
    >>> imrc.new_rows(model, [[2.0], [3.0]], ["b", "b"], task=2024).tolist()
    [False, True]
    """
    labels = vector(y, "y")
    return ~overlap(model, X, labels, task)[0] if len(labels) else np.empty(0, bool)


def overlap(model: Model, X: Any, y: Array, task: Any, *, with_ids: bool = True) -> Array:
    """Compare rows with the held ones of their task, or with all if `task` is None.

    Without `with_ids`, the held rows that have an id are left out.

    Returns:
        Booleans, (2, rows). Whether a held row equals it, each accounting for as many as it came
        as; and whether that is in a task whose rows meet by chance, so that it may well be new.
    """
    state, found = model._fitted(), np.zeros((2, len(y)), bool)
    rows, history = state.mapped(X), state.history
    if rows.shape[0] != len(y):
        raise ValueError(f"y has {len(y)} values for {rows.shape[0]} rows")
    positions = np.resize(0 if task is None else history.positions(task, len(y)), len(y))
    for some in (some for some in groups(positions) if positions[some[0]] >= 0):
        at = positions[some[0]]
        held = np.r_[history.span(at, len(history) - 1 if task is None else at)]
        held = held[with_ids | (history.rows["id"][held] == NO_ID)]
        both, n = stacked(history.rows["X"][held], rows[some]), len(held)
        known = model.classes_[history.classes.columns[history.rows["y"][held]]]
        labels = numbered([level_of(label) for label in (*known, *y[some])])[1]
        of_columns = fingerprints(both)
        keys = np.unique(row_keys(of_columns, labels), return_inverse=True)[1]
        copies = np.bincount(keys[:n], history.rows["copies"][held], len(keys))
        if (matched := _ranks(keys[n:]) < copies[keys[n:]]).any():
            found[:, some] = matched, matched & meet_by_chance(both, of_columns, labels, n)[n:]
    return found


def _ranks(keys: Indices) -> Indices:
    """For each key, how many equal ones come before it."""
    order, ranks = np.argsort(keys, kind="stable"), np.empty(len(keys), int)
    ranks[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return ranks
