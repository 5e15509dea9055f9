"""Make a model for a file, and teach it that file's rows."""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np

from .. import IMRC, AutoIMRC, TimeWarning
from .._files import resent
from .._files.dataset import Dataset
from .._files.messages import Notices, UserError, counted, listed, quoted
from .._files.values.spellings import folded
from .._model import inside
from .._model.inside import Model
from .._util.arrays import groups

_RUN_ROWS, _RUN_PERIODS = 50_000, 500  # either takes a few seconds


def new_model(method: str, data: Dataset, class_weight: str | None) -> IMRC | AutoIMRC:
    settings: dict[str, Any] = {
        "every": data.recipe.periods.every,
        "class_weight": _class_weights(class_weight, data.y),
    }
    if method == "published":
        return IMRC(variant="published", features="standardized", **settings)
    return IMRC(**settings) if method == "minimax" else AutoIMRC(**settings)


def class_named(word: str, classes: np.ndarray, flag: str) -> int:
    """The position of the class that a flag names."""
    names = [str(label) for label in classes.tolist()]
    alike = [position for position, name in enumerate(names) if folded(name) == folded(word)]
    if not alike:
        raise UserError(f"{flag} names the class {quoted(word)}, but there are {listed(names)}")
    return names.index(word) if word in names else alike[0]


def learn(model: Model, data: Dataset, new: np.ndarray, notices: Notices) -> None:
    """Learn the `new` rows of a file, and note the file in the model's recipe."""
    rows, first = data if new.all() else data.only(new), not inside.is_fitted(model)
    own_order = rows.recipe.time is None and rows.recipe.periods.unit != "rows"
    task = None if own_order else rows.take_periods()
    data.recipe.store(model)  # a model of version 1 learns of new levels from here
    runs = _runs(task) if first and task is not None else [np.arange(len(rows.y))]
    for run in notices.progress(runs, "Learning", len(runs)):
        _learn_run(model, rows, task, run, notices)
    if first:
        inside.pick_columns_by_name(model)
    resent.note_learned(model, data, new)
    data.recipe.store(model)


def _runs(task: np.ndarray) -> list[np.ndarray]:
    """The rows of whole periods in time order, so that a long file is never copied all at once."""
    if task.dtype.kind == "U":  # only the model knows the order of names
        return [np.arange(len(task))]
    _, period, sizes = np.unique(task, return_inverse=True, return_counts=True)
    run = (sizes.cumsum() - sizes) // _RUN_ROWS + np.arange(len(sizes)) // _RUN_PERIODS
    return groups(run[period])


def _learn_run(
    model: Model, data: Dataset, task: np.ndarray | None, run: np.ndarray, notices: Notices
) -> None:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TimeWarning)
        model.partial_fit(
            data.X[run],
            data.y[run],
            task=None if task is None else task[run],
            sample_weight=None if data.weights is None else data.weights[run],
        )
    for warning in caught:
        text = str(warning.message)
        if warning.category is not TimeWarning:
            notices.warn(text)
        elif place := re.search(r"in row (\d+)", text):  # the file numbers its rows another way
            notices.warn(text.replace(place[0], f"in row {data.rows[run[int(place[1])]]}"))


def unlearned(model: Model, data: Dataset, notices: Notices) -> np.ndarray:
    """Which of a file's rows the model has yet to learn."""
    copies, doubtful = resent.overlap_of(model, data)
    if copies.any():
        notices.note(
            f"passed over {counted(int(copies.sum()), 'row')} that the model has learned "
            "already (see --again)"
        )
    if doubtful.any():
        notices.note(
            f"took {counted(int(doubtful.sum()), 'row')} as new although the model holds equal "
            "ones, since this table's rows are often equal by chance"
        )
    periods = data.recipe.periods
    if data.recipe.time and periods.unit != "rows":
        known = inside.positions(model, periods.tasks(data.times), len(copies)) >= 0
        if late := int(np.sum(known & ~copies)):
            notices.note(
                f"took {counted(late, 'row')} as late labels of periods that the model has"
            )
    return ~copies


def _class_weights(given: str | None, y: np.ndarray) -> str | dict[str, float] | None:
    """From "balanced", or from pairs such as "fraud=5,ok=1"."""
    if given is None or given == "balanced":
        return given
    classes = np.unique(y)
    return {
        str(classes[class_named(word.strip(), classes, "--class-weight")]): float(weight)
        for word, weight in re.findall(r"(.+?)=([^,=]+)(?:,|$)", given)
    }
