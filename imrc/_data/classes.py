"""Class labels of any kind, and the codes that stand for them."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from .._util.arrays import Array, Indices

MOST_CLASSES = 5_000


@dataclass(frozen=True, eq=False)
class Classes:
    """The known labels, sorted, and for each code the position of its label.

    Codes count classes in the order in which their rows came, so nothing that is learned depends
    on what the classes are called. A label that was only declared has no code yet.
    """

    labels: Array
    columns: Indices

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0), np.empty(0, np.intp))

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self.labels[self.columns].tolist())}

    def including(self, y: Array, name: str = "y") -> Self:
        """These classes and any others in `y`."""
        if not len(y) or (y.dtype == self.labels.dtype and self._has_all(y)):
            return self
        _check_kinds(y, self.labels, name)
        try:
            known, met = _common(self.labels, np.unique(y))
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

    def encoded(self, y: Array) -> tuple[Self, Indices]:
        """The codes of known labels, and these classes with a code for each label that had none."""
        values = y.astype(self.labels.dtype, copy=False).tolist()
        try:
            return self, np.array([self._codes[value] for value in values], np.intp)
        except KeyError:
            positions = {label: column for column, label in enumerate(self.labels.tolist())}
            new = [positions[value] for value in dict.fromkeys(values) if value not in self._codes]
            return type(self)(self.labels, np.append(self.columns, new)).encoded(y)

    def known(self, y: Array) -> Indices:
        """The codes of labels that must all have had rows."""
        codes = np.array([self._codes.get(label, -1) for label in y.tolist()], np.intp)
        if np.any(codes < 0):
            row = codes.argmin()
            raise ValueError(f"y holds '{y[row]}' in row {row}, a class that has had no rows")
        return codes

    def _has_all(self, y: Array) -> bool:
        try:
            return self._codes.keys() >= set(y.tolist())
        except TypeError:
            return False


def _check_kinds(y: Array, known: Array, name: str) -> None:
    first = known[0] if len(known) else y[0]
    examples = {type(label): row for row, label in reversed(list(enumerate(_examples(y))))}
    for row in sorted(examples.values()):
        if type(y[row]).__hash__ is None:
            raise ValueError(f"{name} holds {y[row]!r} in row {row}, which cannot be a class label")
        if _kind(y[row]) != _kind(first):
            raise ValueError(
                f"{name} holds the {_kind(y[row])} '{y[row]}' in row {row}, beside the "
                f"{_kind(first)} '{first}'; class labels must be of one kind"
            )


def _examples(y: Array) -> Array:
    return y if y.dtype == object else y[:1]


def _kind(label: Any) -> str:
    if isinstance(label, str):
        return "text"
    return "number" if isinstance(label, Real | np.bool_) else type(label).__name__


def _common(known: Array, met: Array) -> tuple[Array, Array]:
    """Both arrays in one type that holds every label exactly."""
    dtype = np.result_type(known, met) if len(known) else met.dtype
    if dtype.kind == "f" and {known.dtype.kind, met.dtype.kind} == {"i", "u"}:
        dtype = np.dtype(np.int64 if max(known[-1].item(), met[-1].item()) < 2**63 else object)
    return known.astype(dtype), met.astype(dtype)
