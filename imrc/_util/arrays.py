"""Names for the arrays that pass between stages."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

# As numpy.typing spells them, which is slow to import.
Array = np.ndarray[tuple[Any, ...], np.dtype[Any]]
Floats = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]
Singles = np.ndarray[tuple[Any, ...], np.dtype[np.float32]]
Indices = np.ndarray[tuple[Any, ...], np.dtype[np.intp]]

_A = TypeVar("_A", bound=Array)


def read_only(array: _A) -> _A:
    """A view through which a caller cannot change the model."""
    view = array.view()
    view.flags.writeable = False
    return view


def has_gaps(X: Floats) -> bool:
    return bool(np.isnan(X.min(initial=0)))


def groups(values: Array) -> list[Indices]:
    """The positions of each distinct value, the smallest value first."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    return np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1) if len(order) else []


def numbered(items: Sequence[Any]) -> tuple[list[Any], Indices]:
    """The distinct items in the order in which they come, and each item's position among them."""
    positions = {item: position for position, item in enumerate(dict.fromkeys(items))}
    return list(positions), np.fromiter(map(positions.__getitem__, items), np.intp, len(items))


def spread(size: int, most: int) -> Indices:
    """At most `most` evenly spaced positions below `size`."""
    # The middles of `most` equal parts: (i + ½) · size / most, in integers.
    return np.arange(size) if size <= most else (2 * np.arange(most) + 1) * size // (2 * most)


def folds(size: int) -> list[Indices]:
    """Five interleaved folds; of many rows, only as many folds as hold a thousand together."""
    count = max(5, size // 1000)
    return [np.arange(fold, size, count) for fold in range(min(count, -(-1000 * count // size)))]


def softmax(scores: Floats) -> Floats:
    """Probabilities in proportion to exp(scores), along the last axis."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
