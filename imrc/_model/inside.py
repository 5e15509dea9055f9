"""What the package's own adapters, plots and command line may ask beyond the public API.

They reach an estimator's state through here alone. A *position* counts the held tasks from 0, as
`tasks_` lists them.
"""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices, read_only
from .._data.time import Axis, check_for_slips
from .._errors import collecting
from .._estimator import Estimator
from .._model.state import Place

Model = Estimator[Any]


class ColumnFacts(NamedTuple):
    """One of a model's columns.

    Attributes:
        name: Its name, or without one its position.
        kind: "number", "category", "date", "clock" or "empty", as `Columns` explains them.
        levels: A category's levels.
    """

    name: str | int
    kind: str
    levels: tuple[str, ...]


class Held(NamedTuple):
    """Rows as `History.rows` has them, but with labels and tasks' positions."""

    X: Any
    y: Array
    w: Floats
    positions: Indices
    ids: Array
    copies: Indices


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
    model._method(), model._policy()


def columns(model: Model) -> list[ColumnFacts]:
    known = model._fitted().features.columns
    return [
        ColumnFacts(name, known.kind(position), tuple(known.levels.get(position, ())))
        for position, name in enumerate(known.labels)
    ]


def reread_one_hot(model: Model) -> None:
    """Follow a change to the one-hot recipe in the metadata of a format 1 command-line model."""


def place(model: Model, task: Any) -> Place:
    """The position of the task that serves one label, and how many steps ahead its forecast is."""
    return model._fitted().place(task)


def places(model: Model, task: Any, rows: int) -> list[tuple[Place, Indices | slice]]:
    """Where the labels of a query fall, and which rows fall in each place."""
    return model._fitted().places(task, rows)


def positions(model: Model, task: Any, rows: int | None = None) -> Indices:
    """For each label, the position of the held task that is exactly its own, or −1."""
    return _for_each_row(model._fitted().history.positions(task, rows), rows)


def check_task(model: Model, task: Any, previous: Any) -> None:
    """Refuse a label that learning would refuse as a slip, after rows of `previous`."""
    history = model._fitted().history
    axis, keys = Axis.placing(history.axis, [previous, task], 2)
    held = np.union1d(axis.moved(history.keys, history.axis), keys[:1])
    with collecting():  # learning gives its own warnings
        check_for_slips(axis, held, keys[1:], keys[1:], model.allow_far_tasks)


def precedes_first(model: Model, task: Any, rows: int | None = None) -> Array:
    """For each label, whether it lies before the first held task, where no classifier serves."""
    history = model._fitted().history
    return _for_each_row(history.axis.locate(task, rows) < history.keys[0], rows)


def places_by_row(model: Model, task: Any, rows: int | None = None) -> tuple[Indices, Indices]:
    """As `place`, for each label; the position is −1 for a label before the first held task."""
    history = model._fitted().history
    keys = _for_each_row(history.axis.locate(task, rows), rows)
    return history.keys.searchsorted(keys, "right") - 1, history.steps(len(history) - 1, keys)


def task_names(model: Model) -> list[str]:
    """The held tasks as people write them, such as 2024-Q1."""
    history = model._fitted().history
    return [history.axis.name(key) for key in history.keys]


def borrowed(model: Model, position: int, using: str = "all") -> Floats:
    """How many rows each held task is worth to the classifier of one."""
    state = model._fitted()
    return state.method.borrowed(state, position, using)


def drifts(model: Model) -> Floats:
    """The drift at each held task, as `summary` gives it."""
    state = model._fitted()
    return np.array([state.method.ess_and_drift(state, at)[1] for at in range(len(state.history))])


def breaks(model: Model) -> list[Any]:
    """The labels of the tasks at which the rule changed at once."""
    state = model._fitted()
    return list(state.method.choices(state).get("breaks", ()))


def class_factors(model: Model) -> Floats | None:
    """By what `predict` multiplies the probability of each class, if it does."""
    return model._class_weights(model._fitted())


def coded(model: Model, X: Any) -> Any:
    """Rows as the model would hold them; a level that it does not know is −1."""
    return model._fitted().mapped(X)


def held(model: Model, position: int | None = None) -> Held:
    """The held rows of one task, or of all."""
    history = model._fitted().history
    first, last = (0, len(history) - 1) if position is None else (position, position)
    names = "X", "y", "w", "id", "copies"
    X, y, w, ids, copies = (history.rows[name][history.span(first, last)] for name in names)
    tasks = np.repeat(np.arange(first, last + 1), history.sizes(first, last))
    labels = history.classes.labels[history.classes.columns[y]]
    X = read_only(X) if isinstance(X, np.ndarray) else X
    return Held(X, labels, read_only(w), tasks, read_only(ids), read_only(copies))


def _for_each_row(values: Array, rows: int | None) -> Array:
    return values if rows is None or len(values) == rows else values.repeat(rows)
