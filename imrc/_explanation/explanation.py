"""The result of `explain`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _arguments as parameters
from .._arrays import Array, Floats, Indices
from .._data.frames import vector

_COLUMNS_SHOWN = 3


class Reason(NamedTuple):
    """A column, and how much it raises a class's score in one row."""

    column: str | int
    effect: float


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The scores of some rows, split among their columns: `base + values.sum(axis=1)`.

    Attributes:
        columns: The name of each column, or without one its position.
        classes: The labels, in the order of every last axis.
        predicted: The label that `predict` gives each row.
        base: Rows × classes: the scores of a typical row, and whatever moves all classes alike.
        values: Rows × columns × classes: what each cell adds, compared with the typical row's.
            Above zero it speaks for the class. Over the classes it sums to zero.
    """

    columns: tuple[str | int, ...]
    classes: Array
    predicted: Array
    base: Floats
    values: Floats

    def __repr__(self) -> str:
        shares = self.importance()
        leading = sorted(shares, key=shares.__getitem__, reverse=True)[:_COLUMNS_SHOWN]
        shown = ", ".join(f"{column!r} {shares[column]:.0%}" for column in leading)
        return f"Explanation(rows={len(self.base)}, led by {shown})"

    @property
    def scores(self) -> Floats:
        """Rows × classes, as `decision_function` gives them."""
        return self.base + self.values.sum(axis=1)

    def importance(self) -> dict[str | int, float]:
        """Each column's share in the reasons of these rows. The shares sum to 1."""
        return shares(self.columns, np.abs(self.values).sum(axis=(0, 2)))

    def top(self, count: int = 3, of_class: Any = None) -> list[list[Reason]]:
        """For each row, the columns that speak most for a class, the strongest first.

        A row has fewer than `count` if its other columns speak against the class.

        Args:
            count: The most reasons for a row.
            of_class: One label, or one for each row. By default, each row's predicted class.
        """
        count = parameters.count("count", count)
        positions = self._positions(self.predicted if of_class is None else of_class)
        effects = self.values[np.arange(len(positions)), :, positions]
        order = np.argsort(-effects, axis=1, kind="stable")[:, :count]
        strongest = np.take_along_axis(effects, order, axis=1)
        return [
            [Reason(self.columns[j], effect) for j, effect in zip(*row, strict=True) if effect > 0]
            for row in zip(order.tolist(), strongest.tolist(), strict=True)
        ]

    def _positions(self, labels: Any) -> Indices:
        """Where each row's label stands among the classes."""
        rows = len(self.base)
        labels = vector([labels] * rows if np.ndim(labels) == 0 else labels, "of_class", rows)
        matches = labels.astype(object)[:, None] == self.classes.astype(object)
        if not matches.any(axis=1).all():
            unknown = labels.tolist()[matches.any(axis=1).argmin()]
            raise ValueError(f"of_class must be among {self.classes.tolist()}; got {unknown!r}")
        return matches.argmax(axis=1)


def shares(columns: tuple[str | int, ...], sizes: Floats) -> dict[str | int, float]:
    """The sizes as shares of their sum. Where no column has any say, all have the same."""
    sizes = sizes if sizes.any() else np.ones(len(sizes))
    return dict(zip(columns, (sizes / sizes.sum()).tolist(), strict=True))
