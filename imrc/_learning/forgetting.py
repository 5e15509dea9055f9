"""Which held rows a call of `forget` means."""

from collections.abc import Iterator, Set
from typing import Any

import numpy as np

from .._arrays import Array, Indices, groups
from .._data import task_labels
from .._data.history import NO_ID, History
from .._data.identity import Ids
from .._errors import warn

_IDS_SHOWN = 10


def rows_meant(history: History, row_id: Any, task: Any) -> Array:
    """A boolean for each held row. Ids that mean none are named in a warning."""
    if row_id is None and task is None:
        raise ValueError("say what to forget: give row_id=, task= or both")
    if row_id is None:
        tasks = history.tasks_of(np.arange(len(history.rows)))
        return np.isin(tasks, _positions(history, _listed(task), None))

    held, row_id = history.rows["id"], _listed(row_id)
    ids = Ids.of([row_id] if task_labels.is_single(row_id) else row_id)
    if len(ids.digests) and np.all(held == NO_ID):
        raise ValueError("the model has learned no row with a row_id, so none can be found by one")
    if task is None:
        meant, known = np.isin(held, ids.digests), np.isin(ids.digests, held)
    else:
        positions = np.resize(_positions(history, task, len(ids.digests)), len(ids.digests))
        meant, known = np.zeros(len(held), bool), np.zeros(len(positions), bool)
        for some in groups(positions):
            span, digests = history.span(positions[some[0]], positions[some[0]]), ids.digests[some]
            meant[span], known[some] = np.isin(held[span], digests), np.isin(digests, held[span])
    if len(unknown := np.flatnonzero(~known)):
        shown = [ids.shown(row) for row in unknown[:_IDS_SHOWN]] + ["…"] * (
            len(unknown) > _IDS_SHOWN
        )
        where = "" if task is None else " in their task"
        warn(
            UserWarning(
                f"the model holds no row{where} for {len(unknown):,} of the {len(known):,} ids: "
                + ", ".join(shown)
            )
        )
    return meant


def _positions(history: History, task: Any, rows: int | None) -> Indices:
    positions = history.positions(task, rows)
    if np.any(positions < 0):
        label = task_labels.plain(task, rows)[positions.argmin()]
        first, last = map(history.axis.name, history.keys[[0, -1]])
        raise ValueError(f"the model holds no task {label}; its tasks run from {first} to {last}")
    return positions


def _listed(values: Any) -> Any:
    return list(values) if isinstance(values, Set | Iterator) else values
