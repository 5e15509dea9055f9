"""What the package's own adapters, plots and command line may ask beyond the public API.

They reach an estimator's state through here alone. A *position* counts the held tasks from 0, as
`tasks_` lists them.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.one_hot import OneHotRecipe
from .._learning.state import Place
from .._util.arrays import Array, Floats, Indices, read_only
from .estimator import Estimator

Model = Estimator[Any]


class ColumnFacts(NamedTuple):
    """One of a model's columns.

    Attributes:
        name: Its name, or without one its position.
        kind: "number", "category", "date", "clock" or "empty", as `Columns` explains them.
        levels: A category's levels, in the order of their codes.
    """

    name: str | int
    kind: str
    levels: tuple[str, ...]


class Held(NamedTuple):
    """Rows as a model holds them, with their labels, weights and the positions of their tasks."""

    X: Any
    y: Array
    w: Floats
    positions: Indices


def is_fitted(model: Model) -> bool:
    return model._state is not None


def method(model: Any) -> str:
    """As `--method` names it; for another library's estimator, its class."""
    name = type(model).__name__
    if name == "IMRC":
        return "published" if model.variant == "published" else "minimax"
    return "auto" if name == "AutoIMRC" else name


def check_settings(model: Model) -> None:
    """Refuse bad parameters, before there are any rows."""
    model._settings(), model._policy(), model._every()


def columns(model: Model) -> list[ColumnFacts]:
    known = model._fitted().features.columns
    return [
        ColumnFacts(name, known.kind(position), tuple(known.levels.get(position, ())))
        for position, name in enumerate(known.labels)
    ]


def pick_columns_by_name(model: Model) -> None:
    """From now on, and after saving, take the model's columns out of any table that has them."""
    with model._turns:
        state = model._fitted()
        model._state = replace(state, features=replace(state.features, by_name=True))


def reread_one_hot(model: Model) -> None:
    """Follow a change to the one-hot recipe in the metadata of a format 1 command-line model."""
    with model._turns:
        state = model._fitted()
        recipe = OneHotRecipe.in_metadata(model.metadata, state.features.width)
        model._state = replace(state, features=replace(state.features, recipe=recipe))


def place(model: Model, task: Any) -> Place:
    """The position of the task that serves one label, and how many steps ahead its forecast is."""
    return model._fitted().place(task)


def places(model: Model, task: Any, rows: int) -> list[tuple[Place, Indices | slice]]:
    """Where the labels of a query fall, and which rows fall in each place."""
    return model._fitted().places(task, rows)


def positions(model: Model, task: Any, rows: int | None = None) -> Indices:
    """For each label, the position of the held task that is exactly its own, or −1."""
    history = model._fitted().learner.history
    if history.axis.kind == "category":  # the labels may bring new categories
        axis, keys = history.axis.placing(history.axis, task, rows)
        held = axis.moved(history.keys, history.axis)
    else:
        keys, held = history.axis.locate(task, rows), history.keys
    at = np.minimum(held.searchsorted(keys), len(held) - 1)
    return _for_each_row(np.where(held[at] == keys, at, -1), rows)


def precedes_first(model: Model, task: Any, rows: int | None = None) -> Array:
    """For each label, whether it lies before the first held task, where no classifier serves."""
    history = model._fitted().learner.history
    return _for_each_row(history.axis.locate(task, rows) < history.keys[0], rows)


def places_by_row(model: Model, task: Any, rows: int | None = None) -> tuple[Indices, Indices]:
    """As `place`, for each label; the position is −1 for a label before the first held task."""
    history = model._fitted().learner.history
    keys = _for_each_row(history.axis.locate(task, rows), rows)
    return history.keys.searchsorted(keys, "right") - 1, history.steps(len(history) - 1, keys)


def task_names(model: Model) -> list[str]:
    """The held tasks as people write them, such as 2024-Q1."""
    history = model._fitted().learner.history
    return [history.axis.name(key) for key in history.keys]


def borrowed(model: Model, position: int, using: str = "all") -> Floats:
    """How many rows each held task is worth to the classifier of one."""
    return model._fitted().learner.borrowed(position, using)


def drifts(model: Model) -> Floats:
    """The drift at each held task, as `summary` gives it."""
    learner = model._fitted().learner
    return np.array([learner.ess_and_drift(at)[1] for at in range(len(learner.history))])


def breaks(model: Model) -> list[Any]:
    """The labels of the tasks at which the rule changed at once."""
    return list(model._fitted().learner.choices().get("breaks", ()))


def coded(model: Model, X: Any) -> Any:
    """Rows as the model would hold them; a level that it does not know is −1."""
    return model._fitted().mapped(X)


def held(model: Model, position: int | None = None) -> Held:
    """The held rows of one task, or of all."""
    history = model._fitted().learner.history
    first, last = (0, len(history) - 1) if position is None else (position, position)
    X, y, w = (history.rows[name][history.span(first, last)] for name in ("X", "y", "w"))
    tasks = np.repeat(np.arange(first, last + 1), history.sizes(first, last))
    labels = history.classes.labels[history.classes.columns[y]]
    return Held(read_only(X) if isinstance(X, np.ndarray) else X, labels, read_only(w), tasks)


def _for_each_row(values: Array, rows: int | None) -> Array:
    return values if rows is None or len(values) == rows else values.repeat(rows)
