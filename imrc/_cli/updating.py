"""What `update` does with the rows of a file: which are new, and which take the place of others."""

from __future__ import annotations

import numpy as np

from .._data.identity import Ids
from .._errors import counted
from .._files import resent
from .._files.dataset import Dataset
from .._files.messages import Notices, UserError
from .._model import inside
from .._model.inside import Model
from .models import learn


def add_new_rows(model: Model, data: Dataset, notices: Notices) -> None:
    """Rows go by their ids. Without ids, those that are surely held already are passed over."""
    by_period = data.recipe.time is not None and data.recipe.periods.unit != "rows"
    task = data.recipe.periods.tasks(data.times) if by_period else None
    matched = _matched(model, data, task)
    if data.ids is not None and matched.any() and not by_period:
        raise UserError(
            "the model holds rows of this file without their ids; fit it anew with --id"
        )
    if data.ids is not None:
        return learn(model, data, _periods_by_id(model, data), notices)

    if matched.any() and data.X.width > model.n_features_in_ and data.recipe.features is None:
        raise UserError(
            f"the model has learned {counted(int(matched.sum()), 'row')} of this file; to add a "
            "column to those too, pass --replace"
        )
    if matched.all() and data.digest in data.recipe.learned:
        raise UserError(
            f"the model has learned the {counted(len(matched), 'row')} of this file already; pass "
            "--again to count them twice"
        )
    if matched.any():
        notices.note(
            f"passed over {counted(int(matched.sum()), 'row')} that the model has learned already "
            "(see --again)"
        )
    if by_period and (late := np.sum(~matched & (inside.positions(model, task) >= 0))):
        notices.note(
            f"took {counted(int(late), 'row')} as late labels of periods that the model has"
        )
    if not matched.all():
        new = data.only(~matched)
        learn(model, new, new.take_periods(), notices)


def add_all_rows(model: Model, data: Dataset, notices: Notices) -> None:
    if data.ids is not None:
        raise UserError("--again is for rows without ids; with an id, a row counts once")
    learn(model, data, data.take_periods(), notices)


def replace_periods(model: Model, data: Dataset, notices: Notices) -> None:
    if data.recipe.time is None or data.recipe.periods.unit == "rows":
        raise UserError(
            "--replace needs periods of time, and this model counts its periods in rows"
        )
    task = data.take_periods()
    if held := len(set(inside.positions(model, task).tolist()) - {-1}):
        notices.note(f"replaced {counted(held, 'period')} that the model had")
    learn(model, data, task, notices, replace=True)


def _matched(model: Model, data: Dataset, task: np.ndarray | None) -> np.ndarray:
    matched, doubtful = resent.overlap(model, data.X, data.y, task, with_ids=data.ids is None)
    if doubtful.any():
        raise UserError(
            f"row {data.rows[doubtful.argmax()]} equals a row that the model has, but rows of this "
            "table are often equal by chance, so it may be new. Pass --replace if the file holds "
            "its periods whole, or --again if all of its rows are new. A model that has learned "
            "its rows with --id needs neither"
        )
    return matched


def _periods_by_id(model: Model, data: Dataset) -> np.ndarray | None:
    """Periods of so many rows would give a row that comes again a new one, so it is looked up.

    Without times an id names one row in all. With times it names a row of a period at that time.
    """
    periods = data.recipe.periods
    if periods.unit != "rows":
        return data.take_periods()
    held, digests = inside.held(model), Ids.of(data.ids).digests
    earliest, latest = np.zeros(len(digests)), np.full(len(digests), np.inf)
    if data.recipe.time is not None:
        earliest, latest = periods.holding(data.times)
    task = np.zeros(len(digests), np.int64)  # periods count from 1
    for position, label in enumerate(model.tasks_):
        near = np.flatnonzero((earliest <= label) & (label <= latest))
        task[near[np.isin(digests[near], held.ids[held.positions == position])]] = label
    if not task.all():
        task[task == 0] = data.only(task == 0).take_periods()
    return task
