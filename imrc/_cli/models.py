"""Make a model for a file, and teach it that file's rows."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from .. import IMRC, AutoIMRC
from .._arrays import groups
from .._errors import Row, collecting, listed, quoted
from .._files.dataset import Dataset
from .._files.messages import Notices, UserError
from .._files.values.spellings import folded
from .._model import inside
from .._model.inside import Model

_RUN_ROWS, _RUN_PERIODS = 50_000, 500  # either takes a few seconds


def new_model(method: str, data: Dataset, class_weight: str | None, far: bool) -> IMRC | AutoIMRC:
    settings: dict[str, Any] = {
        "every": data.recipe.periods.every,
        "class_weight": _class_weights(class_weight, data.y),
        "allow_far_tasks": far,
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


def learn(
    model: Model, data: Dataset, task: np.ndarray | None, notices: Notices, replace: bool = False
) -> None:
    """Learn rows of a file, in the periods that `task` gives, and keep its recipe in the model."""
    first = not inside.is_fitted(model)
    if not first:
        data.recipe.store(model)  # a model of version 1 learns of new levels from here
    runs = _runs(task) if first and task is not None else [np.arange(len(data.y))]
    for run in notices.progress(runs, "Learning", len(runs)):
        _learn_run(model, data, task, run, notices, replace)
    if data.digest not in data.recipe.learned:
        data.recipe.learned.append(data.digest)
    data.recipe.store(model)


def _runs(task: np.ndarray) -> list[np.ndarray]:
    """The rows of whole periods in time order, so that a long file is never copied all at once."""
    if task.dtype.kind == "U":  # only the model knows the order of names
        return [np.arange(len(task))]
    _, period, sizes = np.unique(task, return_inverse=True, return_counts=True)
    run = (sizes.cumsum() - sizes) // _RUN_ROWS + np.arange(len(sizes)) // _RUN_PERIODS
    return groups(run[period])


def _learn_run(
    model: Model,
    data: Dataset,
    task: np.ndarray | None,
    run: np.ndarray,
    notices: Notices,
    replace: bool,
) -> None:
    def in_file_rows(text: str) -> str:  # the file numbers its rows another way
        return re.sub(r"in row (\d+)", lambda at: f"in row {data.rows[run[int(at[1])]]}", text)

    weighs, has_names = isinstance(model.class_weight, dict), data.recipe.features is None
    with collecting() as caught:
        try:
            model.partial_fit(
                data.X[run],
                data.y[run],
                task=None if task is None else task[run],
                classes=np.unique(data.y) if weighs else None,  # an early run may lack one
                sample_weight=None if data.weights is None else data.weights[run],
                row_id=None if data.ids is None else data.ids[run],
                again=data.ids is None,  # `update` has passed over what it should
                replace=replace,
                add_columns=data.X.columns if has_names else None,
            )
        except ValueError as error:
            error.args = tuple(
                data.rows[run[part]]
                if isinstance(part, Row)
                else in_file_rows(part)
                if isinstance(part, str)
                else part
                for part in error.args
            )
            raise
    for warning in caught:
        notices.warn(in_file_rows(str(warning)))


def _class_weights(given: str | None, y: np.ndarray) -> str | dict[str, float] | None:
    """From "balanced", or from pairs such as "fraud=5,ok=1"."""
    if given is None or given == "balanced":
        return given
    classes = np.unique(y)
    return {
        str(classes[class_named(word.strip(), classes, "--class-weight")]): float(weight)
        for word, weight in re.findall(r"(.+?)=([^,=]+)(?:,|$)", given)
    }
