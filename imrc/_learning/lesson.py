"""From the arguments of `fit` or `partial_fit` to rows that are ready to learn, or to a refusal."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices, groups
from .._data.axis import Axis
from .._data.classes import Classes
from .._data.features import Features
from .._data.history import NO_ID, History
from .._data.identity import Ids
from .._data.input import vector, weights
from .._data.odd_times import check_for_slips


class Policy(NamedTuple):
    """The checked parameters that may change from one call to the next."""

    max_tasks: int | None
    class_weight: Any
    allow_far_tasks: bool


class Checked(NamedTuple):
    """A lesson ready to learn, with the features, axis and labels that have taken it in.

    Attributes:
        X, texts: As a `Reading` has them.
        labels: For each row, the position of its class among `classes.labels`.
        tasks: In time order, each task's key and the positions of its rows that have weight.
        copies: How many rows each stands for, if that has been decided.
    """

    features: Features
    axis: Axis
    classes: Classes
    X: Any
    texts: dict[int, list[str]]
    labels: Indices
    w: Floats
    ids: Array
    tasks: list[tuple[Any, Indices]]
    again: bool = False
    replace: bool = False
    copies: Indices | None = None


class Lesson(NamedTuple):
    """The arguments, unchecked."""

    X: Any
    y: Any
    task: Any = None
    sample_weight: Any = None
    row_id: Any = None
    classes: Any = None
    add_columns: Any = None
    again: bool = False
    replace: bool = False

    def checked(
        self, features: Features, history: History | None, every: str | None, policy: Policy
    ) -> Checked | None:
        """Against what is known, once X is opened; None if no row has weight."""
        size = self.X.shape[0]
        if not size:
            raise ValueError("X has no rows, so there is nothing to learn from")
        if self.again and self.row_id is not None:
            raise ValueError("again=True is for rows without ids; with row_id, a row counts once")
        known = None if history is None else history.axis
        axis, keys = Axis.placing(known, self.task, size, every)
        columns, X, texts = features.reading(self.X, lambda dates: axis.holds_dates(dates, keys))
        y, w = vector(self.y, "y", size), weights(self.sample_weight, size)
        classes = Classes.none() if history is None else history.classes
        if self.classes is not None:
            classes = classes.including(vector(self.classes, "classes"), "classes")
        classes = classes.including(y)
        classes.check_weighted(policy.class_weight)
        ids = None if self.row_id is None else Ids.of(self.row_id, size)
        held: Array = keys[:0] if history is None else history.keys
        if known is not None and axis != known:
            held = axis.moved(held, known)
        if ids is not None and history is not None and not self.replace and not w.all():
            _check_none_is_held(ids, np.flatnonzero(w == 0), keys, held, history)
        tasks = by_task(keys, w)
        if not tasks:
            return None
        if ids is not None:
            for _, rows in tasks:
                ids.check_distinct(rows)

        new = np.array([key for key, _ in tasks])
        check_for_slips(axis, held, new, keys, policy.allow_far_tasks)
        if columns is not features.columns:
            features = replace(features, columns=columns)
        digests = np.full(size, NO_ID, np.uint64) if ids is None else ids.digests
        by_row = X, texts, classes.positions(y), w, digests
        return Checked(features, axis, classes, *by_row, tasks, self.again, self.replace)


def _check_none_is_held(
    ids: Ids, rows: Indices, keys: Array, held: Array, history: History
) -> None:
    """Rows of no weight are passed over, which would leave an earlier version of them in place."""
    own = np.broadcast_to(keys, ids.digests.shape)[rows]
    for position in np.flatnonzero(np.isin(held, own)).tolist():
        some = rows[own == held[position]]
        if len(found := some[np.isin(ids.digests[some], history.batch(position).id)]):
            raise ValueError(
                f"sample_weight is 0 in row {found[0]}, whose id {ids.shown(found[0])} the model "
                "holds; to take that row out, call forget"
            )


def by_task(keys: Array, w: Floats) -> list[tuple[Any, Indices]]:
    """As `Checked.tasks`, from a key for each row or one for all."""
    kept = w.nonzero()[0]
    if len(keys) == 1 or np.all(keys == keys[0]):
        return [(keys[0], kept)] if len(kept) else []
    return [(keys[kept[some[0]]], kept[some]) for some in groups(keys[kept])]
