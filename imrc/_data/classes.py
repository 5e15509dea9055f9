"""Class labels of any kind, and the codes that stand for them."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from .._arrays import Array, Indices
from .._errors import InputError, Row, listed
from .frames import as_list
from .values import shown

MOST_CLASSES = 5_000  # beyond this, y is almost surely a measurement or an identifier


@dataclass(frozen=True, eq=False, repr=False)
class Classes:
    """The known labels, sorted, and for each code the position of its label among them.

    Codes count classes in the order in which their tasks came, so a new class moves no other. A
    label that was only declared has no code yet. Arguments named `y` have passed `vector`.
    """

    labels: Array
    columns: Indices

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0), np.empty(0, np.intp))

    def including(self, y: Array, name: str = "y") -> Self:
        """These classes and any others in `y`."""
        if not len(y) or (y.dtype == self.labels.dtype and self._at.keys() >= set(y.tolist())):
            return self
        self.check_comparable(y, name)
        dtype = np.result_type(self.labels, y) if len(self.labels) else y.dtype
        # NumPy joins int64 and uint64 as floats, which would round large labels.
        if dtype.kind == "f" and {self.labels.dtype.kind, y.dtype.kind} == {"i", "u"}:
            dtype = np.dtype(
                np.int64 if max(int(self.labels[-1]), int(y.max())) < 2**63 else object
            )
        known = self.labels.astype(dtype)
        met = np.fromiter(dict.fromkeys(y), object) if y.dtype == object else y  # fewer to sort
        try:
            labels = np.unique(np.concatenate([known, met.astype(dtype)]))
        except TypeError as error:
            raise InputError(f"the labels in {name} cannot be sorted: {error}") from None
        if len(labels) == len(self.labels) and dtype == self.labels.dtype:
            return self
        if len(labels) > MOST_CLASSES:
            raise InputError(
                f"{name} brings the classes to {len(labels):,}, and the limit is {MOST_CLASSES:,}; "
                "is it a measurement or an identifier rather than a class?"
            )
        return type(self)(labels, np.searchsorted(labels, known[self.columns]))

    def positions(self, y: Array) -> Indices:
        """Where labels that are included stand among `labels`."""
        return np.fromiter(map(self._at.__getitem__, y.astype(self.labels.dtype).tolist()), np.intp)

    def coding(self, positions: Indices) -> tuple[Self, Indices]:
        """With codes for the new classes among one task's label positions; and its rows' codes."""
        codes = np.full(len(self.labels), -1)
        codes[self.columns] = np.arange(len(self.columns))
        own = codes[positions]
        if not len(new := positions[own < 0]):
            return self, own
        return type(self)(self.labels, np.append(self.columns, np.unique(new))).coding(positions)

    def known(self, y: Array) -> Indices:
        """The codes of labels that must all have had rows."""
        by_label = {label: code for code, label in enumerate(self.labels[self.columns].tolist())}
        codes = np.array([by_label.get(label, -1) for label in y.tolist()], np.intp)
        if np.any(codes < 0):
            row = Row(codes.argmin())
            raise InputError(f"y holds '{y[row]}' in row ", row, ", a class that has had no rows")
        return codes

    def listed(self) -> str:
        return listed(self.labels.tolist(), 20, shown)

    def check_comparable(self, y: Array, name: str = "y") -> None:
        """Refuse labels of another kind than the known ones or each other, which none can equal."""
        types = list(map(type, y if y.dtype == object else y[:1]))
        for row in sorted(map(types.index, set(types))):  # the first row of each type
            first = self.labels[0] if len(self.labels) else y[0]
            if _kind(y[row]) != _kind(first):
                raise InputError(
                    f"{name} holds the {_kind(y[row])} '{y[row]}' in row ",
                    Row(row),
                    f", beside the {_kind(first)} '{first}'; class labels must be of one kind",
                )

    def check_named(self, argument: str, named: list[Any]) -> None:
        """Refuse an unknown label in an argument, which is a slip unless that class is yet to come.

        That is believed while there is one class, or if every class that has come is named too.
        """
        labels = as_list(self.labels) if named else []
        may_come = len(labels) == 1 or all(label in named for label in labels)
        for label in named:
            if label not in labels and not (may_come and _kind(label) == _kind(labels[0])):
                raise InputError(
                    f"{argument} names the {_kind(label)} {label!r}, but the classes are "
                    f"{self.listed()}; if it is yet to come, declare it by partial_fit(classes=)"
                )

    @cached_property
    def _at(self) -> dict[Any, int]:
        return {label: position for position, label in enumerate(self.labels.tolist())}


def _kind(label: Any) -> str:
    if isinstance(label, str):
        return "text"
    return "number" if isinstance(label, Real | np.bool_) else type(label).__name__
