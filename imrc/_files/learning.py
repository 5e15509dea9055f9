"""Teach a model a file's rows, passing over those that it surely has."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._arrays import Array, groups
from .._data.identity import Ids
from .._errors import InputError, Message, Option, collecting, counted, warn
from . import Model, overlap
from .file import note
from .rows import Labelled

_RUN_ROWS, _RUN_PERIODS = 50_000, 500  # either takes a few seconds to learn


def count_rows(model: Model) -> int:
    return len(model._fitted().history.rows)


def learn_first(model: Model, data: Labelled, progress: Callable[..., Iterable[Any]]) -> None:
    """Learn a run of whole periods at a time, so that a long file is never copied all at once."""
    task, runs = data.take_tasks(), [np.arange(len(data.y))]
    if task.dtype.kind != "U":  # only the model knows the order of names
        _, period, sizes = np.unique(task, return_inverse=True, return_counts=True)
        run = (sizes.cumsum() - sizes) // _RUN_ROWS + np.arange(len(sizes)) // _RUN_PERIODS
        runs = groups(run[period])
    # A weight or a threshold may name a class that an early run lacks.
    classes = np.unique(data.y) if isinstance(model.class_weight or model.threshold, dict) else None
    for some in progress(runs, "Learning", len(runs)):
        _learn(model, data[some], task[some], classes=classes)
    if copies := len(data.y) - count_rows(model):
        note(f"took {counted(copies, 'row')} as copies of others in their period", see="row_id")


def learn_later(model: Model, data: Labelled, *, again: bool, replace: bool) -> None:
    """Rows go by their ids. Without ids, those that are surely held already are passed over."""
    recipe, before = data.recipe, count_rows(model)
    by_period = recipe.time is not None and recipe.periods.unit != "rows"
    task = recipe.periods.tasks(data.times) if by_period else None
    positions = model._fitted().history.positions(task, None) if by_period else np.array([-1])
    added = data.X.columns[model.n_features_in_ :] or None
    if replace and not by_period:
        raise InputError(Option("replace", True), " needs periods of time, and not of so many rows")
    if replace and (held := len(set(positions.tolist()) - {-1})):
        note(f"replaced {counted(held, 'period')} that the model had")
    if replace or again:
        task = data.take_tasks()
        return _learn(model, data, task, again=again, replace=replace, add_columns=added)

    matched, doubtful = overlap(model, data.X, data.y, task, with_ids=data.ids is None)
    if doubtful.any():
        raise InputError(
            f"row {data.rows[doubtful.argmax()]} equals a row that the model has, but rows of this "
            "table are often equal by chance, so it may be new. Pass ",
            *(Option("replace", True), " if the file holds its periods whole, or "),
            *(Option("again", True), " if all of its rows are new. A model fitted with "),
            *(Option("row_id"), " needs neither"),
        )
    learned = f"the model has learned {counted(int(matched.sum()), 'row')} of this file"
    if data.ids is not None:
        if matched.any() and not by_period:
            raise InputError(f"{learned} without their ids; fit it anew with ", Option("row_id"))
        _learn(model, data, _tasks_by_id(model, data), add_columns=added)
        if known := len(data.y) + before - count_rows(model):
            note(f"{counted(known, 'row')} took the place of those with the same ids")
        return None
    if matched.any() and added:
        raise InputError(f"{learned}; to add a column to those too, pass ", Option("replace", True))
    if matched.all() and data.digest in recipe.learned:
        raise InputError(f"{learned} already; to count them twice, pass ", Option("again", True))
    if matched.any():
        passed = f"passed over {counted(int(matched.sum()), 'row')} that the model has learned"
        note(f"{passed} already", see="again")
    if late := int(np.sum(~matched & (positions >= 0))):
        note(f"took {counted(late, 'row')} as late labels of periods that the model has")
    if len((new := data[np.flatnonzero(~matched)]).y):
        _learn(model, new, new.take_tasks(), add_columns=added)


def _tasks_by_id(model: Model, data: Labelled) -> Array | None:
    """Periods of so many rows would give a row that comes again a new one, so it is looked up.

    Without times an id names one row in all. With times it names a row of a period at that time.
    """
    if (periods := data.recipe.periods).unit != "rows":
        return data.take_tasks()
    history = model._fitted().history
    digests = Ids.of(data.ids, history.axis).digests
    task = np.zeros(len(digests), np.int64)  # periods count from 1
    first, last = periods.holding(data.times) if data.recipe.time else (task.copy(), np.inf)
    for position, label in enumerate(model.tasks_):
        near = np.flatnonzero((first <= label) & (label <= last))
        held = history.rows["id"][history.span(position, position)]
        task[near[np.isin(digests[near], held)]] = label
    if len(new := np.flatnonzero(task == 0)):
        task[new] = data[new].take_tasks()
    return task


def _learn(model: Model, data: Labelled, task: Array | None, **more: Any) -> None:
    """Learn all of these rows, and keep their recipe. What the model says names the file's rows."""
    more = {"sample_weight": data.weights, "row_id": data.ids, "again": data.ids is None} | more
    with collecting() as caught:
        try:
            model.partial_fit(data.X, data.y, task=task, **more)
        except InputError as error:
            error.renumber(data.rows.item)
            raise
    for warning in caught:
        if isinstance(warning, Message):
            warning.renumber(data.rows.item)
        warn(warning)
    data.recipe.learned = list(dict.fromkeys([*data.recipe.learned, data.digest]))
    data.recipe.store(model)
