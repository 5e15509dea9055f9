"""Which rows a model has learned already, where no id says so."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._arrays import groups, numbered
from .._data.frames import stacked
from .._data.history import NO_ID
from .._data.identity import fingerprints, meet_by_chance, row_keys
from .._data.values import level_of
from .._model import inside
from .._model.inside import Model


class Overlap(NamedTuple):
    """Booleans for each row that is sent.

    Attributes:
        matched: A held row equals it. Each held row accounts for as many as it came as.
        doubtful: It is matched, but in a task whose rows meet by chance, so it may well be new.
    """

    matched: np.ndarray
    doubtful: np.ndarray


def overlap(model: Model, X: Any, y: np.ndarray, task: Any, *, with_ids: bool = True) -> Overlap:
    """Compare rows with the held ones of their task, or with all if `task` is None.

    Without `with_ids`, the held rows that have an id are left out.
    """
    rows, found = inside.coded(model, X), Overlap(*np.zeros((2, len(y)), bool))
    if rows.shape[0] != len(y):
        raise ValueError(f"y has {len(y)} values for {rows.shape[0]} rows")
    positions = np.zeros(len(y), int) if task is None else inside.positions(model, task, len(y))
    for some in (some for some in groups(positions) if positions[some[0]] >= 0):
        held = inside.held(model, None if task is None else positions[some[0]])
        compared = np.flatnonzero(with_ids | (held.ids == NO_ID))
        both = stacked(held.X[compared], rows[some])
        labels = numbered([level_of(label) for label in (*held.y[compared], *y[some])])[1]
        of_columns = fingerprints(both)
        keys = np.unique(row_keys(of_columns, labels), return_inverse=True)[1]
        own, sent = keys[: len(compared)], keys[len(compared) :]
        found.matched[some] = (
            _ranks(sent) < np.bincount(own, held.copies[compared], len(keys))[sent]
        )
        if found.matched[some].any():
            by_chance = meet_by_chance(both, of_columns, labels, len(own))[len(own) :]
            found.doubtful[some] = found.matched[some] & by_chance
    return found


def _ranks(keys: np.ndarray) -> np.ndarray:
    """For each key, how many equal ones come before it."""
    order, ranks = np.argsort(keys, kind="stable"), np.empty(len(keys), int)
    ranks[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return ranks
