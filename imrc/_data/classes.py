"""Class labels of any kind, and the codes that stand for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from .. import _arguments as parameters
from .._arrays import Array, Indices, numbered
from .input import plain_value

MOST_CLASSES = 5_000  # beyond this, y is almost surely a measurement or an identifier
_LABELS_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Classes:
    """The known labels, sorted, and for each code the position of its label.

    Codes count classes in the order in which their tasks came, so a new class moves no other. A
    label that was only declared has no code yet.

    Attributes:
        columns: For each code, the position of its label, and so its column in any result.
    """

    labels: Array
    columns: Indices

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0), np.empty(0, np.intp))

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self.labels[self.columns].tolist())}

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {label: position for position, label in enumerate(self.labels.tolist())}

    def including(self, y: Array, name: str = "y") -> Self:
        """These classes and any others in `y`."""
        if not len(y) or (y.dtype == self.labels.dtype and self._has_all(y)):
            return self
        _check_kinds(y, self.labels, name)
        try:
            known, met = _common(self.labels, np.unique(_distinct(y)))
            labels = np.unique(np.concatenate([known, met]))
        except TypeError as error:
            raise ValueError(f"the labels in {name} cannot be sorted: {error}") from None
        if len(labels) == len(self.labels) and labels.dtype == self.labels.dtype:
            return self
        if len(labels) > MOST_CLASSES:
            raise ValueError(
                f"{name} brings the classes to {len(labels):,}, and the limit is {MOST_CLASSES:,}; "
                "is it a measurement or an identifier rather than a class?"
            )
        return type(self)(labels, np.searchsorted(labels, known[self.columns]))

    def positions(self, y: Array) -> Indices:
        """Where labels that are included stand among `labels`."""
        distinct, ids = numbered(y.astype(self.labels.dtype, copy=False).tolist())
        return np.array([self._positions[label] for label in distinct], np.intp)[ids]

    def coding(self, positions: Indices) -> tuple[Self, Indices]:
        """With codes for the new classes among one task's label positions; and its rows' codes."""
        codes = np.full(len(self.labels), -1)
        codes[self.columns] = np.arange(len(self.columns))
        new = np.flatnonzero((np.bincount(positions, minlength=len(codes)) > 0) & (codes < 0))
        codes[new] = len(self.columns) + np.arange(len(new))
        grown = type(self)(self.labels, np.append(self.columns, new)) if len(new) else self
        return grown, codes[positions]

    def check_comparable(self, y: Array, name: str = "y") -> None:
        """Refuse labels of another kind, which could equal none of these."""
        if len(y):
            _check_kinds(y, self.labels, name)

    def check_weighted(self, class_weight: Any) -> None:
        """Refuse a weight for an unknown label, which is a slip unless that class is yet to come.

        That is believed while there is one class, or if every class that has come has a weight.
        """
        if not isinstance(class_weight, dict):
            return
        labels = list(self.labels) if self.labels.dtype.kind == "M" else self.labels.tolist()
        may_come = len(labels) == 1 or all(label in class_weight for label in labels)
        for label in class_weight:
            if label not in labels and not (may_come and _kind(label) == _kind(self.labels[0])):
                raise ValueError(
                    f"class_weight names the {_kind(label)} {label!r}, but the classes are "
                    f"{self.listed()}; if it is yet to come, give each of those a weight too"
                )

    def listed(self) -> str:
        shown = [repr(label) for label in self.labels[:_LABELS_SHOWN].tolist()]
        return ", ".join(shown + ["…"] * (len(self.labels) > _LABELS_SHOWN))

    def known(self, y: Array) -> Indices:
        """The codes of labels that must all have had rows."""
        codes = np.array([self._codes.get(label, -1) for label in y.tolist()], np.intp)
        if np.any(codes < 0):
            row = codes.argmin()
            raise ValueError(f"y holds '{y[row]}' in row {row}, a class that has had no rows")
        return codes

    def _has_all(self, y: Array) -> bool:
        try:
            return self._positions.keys() >= set(y.tolist())
        except TypeError:
            return False


def checked_class_weight(value: Any) -> Any:
    """None, "balanced", or a dict of plain labels and their weights."""
    if value is None or (isinstance(value, str) and value == "balanced"):
        return value
    if not isinstance(value, Mapping):
        raise ValueError(
            f"class_weight must be None, 'balanced' or a dict of label: weight; got {value!r}"
        )
    return {
        plain_value(label): parameters.number(f"class_weight[{label!r}]", weight, zero=True)
        for label, weight in value.items()
    }


def _check_kinds(y: Array, known: Array, name: str) -> None:
    """Refuse labels that are unhashable, or of another kind than the known ones or each other."""
    first = known[0] if len(known) else y[0]
    types = list(map(type, y if y.dtype == object else y[:1]))
    for row in sorted(map(types.index, set(types))):  # the first row of each type
        if type(y[row]).__hash__ is None:
            raise ValueError(f"{name} holds {y[row]!r} in row {row}, which cannot be a class label")
        if _kind(y[row]) != _kind(first):
            raise ValueError(
                f"{name} holds the {_kind(y[row])} '{y[row]}' in row {row}, beside the "
                f"{_kind(first)} '{first}'; class labels must be of one kind"
            )


def _distinct(y: Array) -> Array:
    """Fewer labels to sort, where sorting is slow."""
    return np.fromiter(dict.fromkeys(y), object) if y.dtype == object else y


def _kind(label: Any) -> str:
    if isinstance(label, str):
        return "text"
    return "number" if isinstance(label, Real | np.bool_) else type(label).__name__


def _common(known: Array, met: Array) -> tuple[Array, Array]:
    """Both arrays in one type that holds every label exactly."""
    dtype = np.result_type(known, met) if len(known) else met.dtype
    # NumPy joins int64 and uint64 as floats, which would round large labels.
    if dtype.kind == "f" and {known.dtype.kind, met.dtype.kind} == {"i", "u"}:
        dtype = np.dtype(np.int64 if max(known[-1].item(), met[-1].item()) < 2**63 else object)
    return known.astype(dtype), met.astype(dtype)
