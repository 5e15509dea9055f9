"""Checks of single arguments. Each returns the value as a plain Python object."""

import math
from numbers import Integral, Real
from typing import Any

_LARGEST_COUNT = 2**62


def count(name: str, value: Any, least: int = 1, *, or_else: tuple[Any, ...] = ()) -> Any:
    """A whole number of at least `least`, or one of `or_else`."""
    if _is_number(value, Integral) and least <= value <= _LARGEST_COUNT:
        return int(value)
    return _one_of(name, value, or_else, f"a whole number of at least {least}")


def number(name: str, value: Any, *, zero: bool = False, or_else: tuple[Any, ...] = ()) -> Any:
    """A finite number above zero (or at it, if `zero`), or one of `or_else`."""
    if _is_number(value, Real) and (0 < value < math.inf or (zero and value == 0)):
        return float(value)
    return _one_of(name, value, or_else, f"a finite number {'of at least' if zero else 'above'} 0")


def option(name: str, value: Any, *options: str) -> str:
    """One of the given words."""
    return _one_of(name, value, options)


def jobs(value: Any) -> int | None:
    if value is None or (_is_number(value, Integral) and value != 0):
        return value and int(value)
    raise ValueError(f"n_jobs must be None, a number of threads, or -1 for all; got {value!r}")


def confidence_level(value: Any) -> float:
    if _is_number(value, Real) and 0 < value < 1:
        return float(value)
    raise ValueError(f"confidence must lie between 0 and 1, as 0.95 does; got {value!r}")


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _one_of(name: str, value: Any, options: tuple[Any, ...], *described: str) -> Any:
    if (value is None or isinstance(value, str)) and value in options:
        return value
    raise ValueError(
        f"{name} must be {' or '.join([*described, *map(repr, options)])}; got {value!r}"
    )
