"""The arguments of the compiled loops, which read contiguous arrays and do not check bounds."""

from typing import Any

import numpy as np

from .arrays import Array, Indices


def shaped(array: Any, name: str, shape: tuple[int | None, ...], dtype: Any = np.float64) -> Array:
    """The array, aligned and contiguous, and copied only if it must be. None is any size."""
    array = np.asarray(array, dtype=dtype, order="C")
    if array.ndim != len(shape):
        raise ValueError(f"{name} must have {len(shape)} dimensions, not {array.ndim}")
    for size, wanted in zip(array.shape, shape, strict=True):
        if wanted is not None and size != wanted:
            raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array if array.flags.aligned else array.copy()


def indices(array: Any, name: str, size: int, stop: int) -> Indices:
    """Whole numbers that may index an axis of length `stop`."""
    values = shaped(array, name, (size,), np.intp)
    if size and not 0 <= values.min() <= values.max() < stop:
        raise ValueError(f"{name} must hold whole numbers from 0 to {stop - 1}")
    return values


def at_least(value: int, name: str, lowest: int) -> None:
    if value < lowest:
        raise ValueError(f"{name} must be at least {lowest}, not {value}")
