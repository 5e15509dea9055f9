"""The checks that the compiled loops make of their arguments."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Array, Floats, Indices


def floats(array: ArrayLike, name: str, ndim: int) -> Floats:
    array = np.asarray(array, dtype=np.float64, order="C")
    if array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimensions, not {array.ndim}")
    return array


def shaped(array: ArrayLike, name: str, shape: tuple[int, ...]) -> Floats:
    array = floats(array, name, len(shape))
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def at_least(value: int, name: str, lowest: int) -> int:
    if operator.index(value) < lowest:
        raise ValueError(f"{name} must be at least {lowest}, not {value}")
    return value


def typed(array: ArrayLike, name: str, dtype: Any, shape: tuple[int | None, ...]) -> Array:
    """A size of None in `shape` allows any."""
    array = np.asarray(array, dtype=dtype, order="C")
    if array.ndim != len(shape):
        raise ValueError(f"{name} must have {len(shape)} dimensions, not {array.ndim}")
    if any(wanted not in (None, size) for size, wanted in zip(array.shape, shape, strict=True)):
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def indices(array: ArrayLike, name: str, size: int | None, stop: int) -> Indices:
    values = typed(array, name, np.intp, (size,))
    if np.any((values < 0) | (values >= stop)):
        raise ValueError(f"{name} must hold whole numbers from 0 to {stop - 1}")
    return values
