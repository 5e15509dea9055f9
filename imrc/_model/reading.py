"""From the arguments of `fit` and `forget` to the rows that they mean, or to a refusal."""

from collections.abc import Iterator, Set
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices, groups
from .._data.classes import Classes
from .._data.features import Features
from .._data.frames import is_single, plain_name, vector, weights
from .._data.history import NO_ID, Batch, History
from .._data.identity import Ids
from .._data.time import Axis, check_for_slips, task_labels
from .._errors import InputError, Option, Row, listed, warn
from .decision import Preference


class Policy(NamedTuple):
    """The checked parameters that may change from one call to the next."""

    max_tasks: int | None
    preference: Preference
    allow_far_tasks: bool


class Lesson(NamedTuple):
    """Rows that are ready to learn, with the features, axis and labels that have taken them in.

    Levels and classes get their codes task by task, so that `fit` equals `partial_fit`.

    Attributes:
        rows: Of all tasks. A category's cell is a position in `texts`, and y one in the labels.
        tasks: In time order, each task's key and the positions of its rows that have weight.
        again, replace: As in `partial_fit`.
        has_copies: False if the rows are known to be distinct ones.
        undeclared: The columns whose type lets them be free text or identifiers.
    """

    features: Features
    axis: Axis
    classes: Classes
    rows: Batch
    texts: dict[int, list[str]]
    tasks: list[tuple[Any, Indices]]
    again: bool = False
    replace: bool = False
    has_copies: bool = True
    undeclared: Set[int] = frozenset()


def read(
    features: Features,
    history: History | None,
    policy: Policy,
    table: Any,
    y: Any,
    task: Any,
    sample_weight: Any,
    row_id: Any,
    classes: Any = None,
    again: bool = False,
    replacing: bool = False,
) -> Lesson:
    """Check an opened table and its companions against what is known, which may be nothing."""
    size, every = table.shape[0], features.columns.every
    if not size:
        raise InputError("X has no rows, so there is nothing to learn from")
    if again and row_id is not None:
        raise InputError(
            Option("again", True), " is for rows without ids; one with an id counts once"
        )
    task = _next_task(history, every) if task is None else task
    axis, keys = Axis.placing(None if history is None else history.axis, task, size, every)
    columns, X, texts = features.reading(table, lambda dates: axis.holds_dates(dates, keys))
    y, w = vector(y, "y", size), weights(sample_weight, size)
    known = Classes.none() if history is None else history.classes
    if classes is not None:
        known = known.including(vector(classes, "classes"), "classes")
    known = known.including(y)
    policy.preference.check_fits(known)

    tasks, digests = by_task(keys, w), np.full(size, NO_ID, np.uint64)
    held = keys[:0] if history is None else history.keys
    if history is not None and axis != history.axis:
        held = axis.moved(held, history.axis)
    if row_id is not None:
        ids = Ids.of(row_id, axis, size)
        digests = ids.digests
        for _, rows in tasks:
            ids.check_distinct(rows)
        if history is not None and not replacing and not w.all():
            _check_none_is_held(ids, np.flatnonzero(w == 0), keys, held, history)
    if tasks:
        new = np.array([key for key, _ in tasks])
        check_for_slips(axis, held, new, keys, policy.allow_far_tasks)
    elif history is None:
        raise InputError("sample_weight is zero for every row, so there is nothing to learn")
    if columns is not features.columns:
        features = replace(features, columns=columns)
    batch = Batch(None, X, known.positions(y), w, digests, np.ones(size, np.intp))
    undeclared = frozenset() if features.sparse else table.undeclared
    return Lesson(features, axis, known, batch, texts, tasks, again, replacing, True, undeclared)


def by_task(keys: Array, w: Floats) -> list[tuple[Any, Indices]]:
    """As `Lesson.tasks`, from a key for each row or one for all."""
    kept = w.nonzero()[0]
    if len(keys) == 1:
        return [(keys[0], kept)] if len(kept) else []
    return [(keys[kept[some[0]]], kept[some]) for some in groups(keys[kept])]


def add_columns(features: Features, names: Any) -> Features:
    """The features with those of the named columns that they lack."""
    if names is None:
        return features
    names = [names] if is_single(names) else names
    new = [n for n in dict.fromkeys(map(plain_name, names)) if n not in features.columns.labels]
    if new and (features.sparse or features.transformer is not None):
        holds = "sparse rows" if features.sparse else "rows that a transformer has mapped"
        raise InputError(Option("add_columns"), f" cannot widen {holds}; fit on all rows instead")
    return replace(features, columns=features.columns.adding(new)) if new else features


def rows_to_forget(history: History, row_id: Any, task: Any) -> Array:
    """A boolean for each held row. Ids that mean none are named in a warning."""
    if row_id is None and task is None:
        raise InputError("say what to forget: give row_id=, task= or both")
    row_id, task = (list(x) if isinstance(x, Set | Iterator) else x for x in (row_id, task))
    if row_id is None:
        tasks = history.tasks_of(np.arange(len(history.rows)))
        return np.isin(tasks, _held_positions(history, task, None))

    held, ids = history.rows["id"], Ids.of([row_id] if is_single(row_id) else row_id, history.axis)
    count = len(ids.digests)
    if count and np.all(held == NO_ID):
        raise InputError("the model has learned no row with an id, so none can be found by one")
    searches: list[tuple[Any, slice]] = [(slice(None), slice(None))]  # which ids, in which rows
    if task is not None:
        at = np.resize(_held_positions(history, task, count), count)
        searches = [(some, history.span(at[some[0]], at[some[0]])) for some in groups(at)]
    meant, known = np.zeros(len(held), bool), np.zeros(count, bool)
    for some, span in searches:
        meant[span] = np.isin(held[span], ids.digests[some])
        known[some] = np.isin(ids.digests[some], held[span])
    if unknown := np.flatnonzero(~known).tolist():
        where = "" if task is None else " in their task"
        lacks = f"the model holds no row{where} for {len(unknown):,} of the {count:,} ids"
        warn(UserWarning(f"{lacks}: {listed(unknown, 10, ids.shown)}"))
    return meant


def _next_task(history: History | None, every: str | None) -> Any:
    if history is None:
        if every is not None:
            raise InputError(f"every={every!r} groups dates, so give each row's date as task=")
        return 0
    if (label := history.axis.label_after(history.keys[-1])) is None:
        raise InputError(
            f"give task=: the last task is {history.label(-1)}, and only an integer or a period "
            "of every= has a next"
        )
    return label


def _check_none_is_held(
    ids: Ids, rows: Indices, keys: Array, held: Array, history: History
) -> None:
    """Rows of no weight are passed over, which would leave an earlier version of them in place."""
    own = np.broadcast_to(keys, ids.digests.shape)[rows]
    for position in np.flatnonzero(np.isin(held, own)).tolist():
        some = rows[own == held[position]]
        if len(found := some[np.isin(ids.digests[some], history.batch(position).id)]):
            raise InputError(
                "sample_weight is 0 in row ",
                Row(found[0]),
                f", whose id {ids.shown(found[0])} the model holds; to take it out, call forget",
            )


def _held_positions(history: History, task: Any, rows: int | None) -> Indices:
    positions = history.positions(task, rows)
    if np.any(positions < 0):
        label = task_labels(task, rows)[positions.argmin()]
        first, last = map(history.axis.name, history.keys[[0, -1]])
        raise InputError(f"the model holds no task {label}; its tasks run from {first} to {last}")
    return positions
