"""Checks of single arguments. Each returns the value as it is to be used, or raises ValueError."""

import math
from numbers import Integral, Real
from types import NoneType
from typing import Any

import numpy as np

from ._arrays import Array, Indices
from ._errors import InputError

_LARGEST_COUNT = 2**62  # so that the sum of two still fits in 64 bits


def count(name: str, value: Any, least: int = 1, *, or_else: tuple[Any, ...] = ()) -> Any:
    """A whole number of at least `least`, or one of `or_else`."""
    if _is_number(value, Integral) and least <= value <= _LARGEST_COUNT:
        return int(value)
    return option(name, value, *or_else, besides=f"an integer of at least {least}")


def number(name: str, value: Any, *, zero: bool = False, or_else: tuple[Any, ...] = ()) -> Any:
    """A finite number above zero (or at it, if `zero`), or one of `or_else`."""
    if _is_number(value, Real) and (0 < value < math.inf or (zero and value == 0)):
        return float(value)
    wanted = f"a finite number {'of at least' if zero else 'above'} 0"
    return option(name, value, *or_else, besides=wanted)


def option(name: str, value: Any, *options: str | None, besides: str = "") -> Any:
    """One of the given words, or None if that is given too."""
    if (value is None or isinstance(value, str)) and value in options:
        return value
    wanted = " or ".join(filter(None, [besides, *map(repr, options)]))
    error = InputError(f"{name} must be {wanted}; got {value!r}")
    error.option = name
    raise error


def confidence_level(value: Any) -> float:
    if _is_number(value, Real) and 0 < value < 1:
        return float(value)
    raise InputError(f"confidence must lie between 0 and 1, as 0.95 does; got {value!r}")


def jobs(value: Any) -> int | None:
    if _is_number(value, Integral) and value != 0:
        return int(value)
    return option("n_jobs", value, None, besides="a number of threads, -1 for all,")


def _is_number(value: Any, kind: type) -> bool:
    return not isinstance(value, (bool, str, NoneType)) and isinstance(value, kind)


# The compiled loops read contiguous arrays, and do not check bounds.


def shaped(array: Any, name: str, shape: tuple[int | None, ...], dtype: Any = np.float64) -> Array:
    """The array, aligned and contiguous, and copied only if it must be. None is any size."""
    array = np.asarray(array, dtype, "C")
    if array.ndim != len(shape):
        raise ValueError(f"{name} must have {len(shape)} dimensions, not {array.ndim}")
    for axis, wanted in enumerate(shape):
        if wanted is not None and array.shape[axis] != wanted:
            raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array if array.flags.aligned else array.copy()


def indices(array: Any, name: str, size: int, stop: int) -> Indices:
    """Whole numbers that may index an axis of length `stop`."""
    values = shaped(array, name, (size,), np.intp)
    if size and not 0 <= values.min() <= values.max() < stop:
        raise ValueError(f"{name} must hold whole numbers from 0 to {stop - 1}")
    return values
