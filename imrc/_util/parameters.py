"""Checks of single arguments. Each returns the value as a plain Python object.

A refusal is a `ValueError`. Functions that promise another exception for a value of the wrong
type pass it as `wrong_type`.
"""

import math
from numbers import Integral, Real
from typing import Any

_LARGEST_COUNT = 2**62  # so that the sum of two still fits in 64 bits


def count(
    name: str,
    value: Any,
    least: int = 1,
    *,
    or_else: tuple[Any, ...] = (),
    wrong_type: type[Exception] = ValueError,
) -> Any:
    """A whole number of at least `least`, or one of `or_else`."""
    whole = _is_number(value, Integral)
    if whole and least <= value <= _LARGEST_COUNT:
        return int(value)
    if _is_among(value, or_else):
        return value
    wanted = f"at least {least}" if whole and value < least else f"an integer of at least {least}"
    raise (ValueError if whole else wrong_type)(_refusal(name, value, or_else, wanted))


def number(
    name: str,
    value: Any,
    *,
    zero: bool = False,
    or_else: tuple[Any, ...] = (),
    wrong_type: type[Exception] = ValueError,
) -> Any:
    """A finite number above zero (or at it, if `zero`), or one of `or_else`."""
    real = _is_number(value, Real)
    if real and (0 < value < math.inf or (zero and value == 0)):
        return float(value)
    if _is_among(value, or_else):
        return value
    wanted = f"a finite number {'of at least' if zero else 'above'} 0"
    raise (ValueError if real else wrong_type)(_refusal(name, value, or_else, wanted))


def confidence_level(value: Any) -> float:
    if _is_number(value, Real) and 0 < value < 1:
        return float(value)
    raise ValueError(f"confidence must lie between 0 and 1, as 0.95 does; got {value!r}")


def option(name: str, value: Any, *options: str | None) -> Any:
    """One of the given words, or None if that is given too."""
    if _is_among(value, options):
        return value
    raise ValueError(_refusal(name, value, options))


def jobs(value: Any) -> int | None:
    if value is None or (_is_number(value, Integral) and value != 0):
        return value and int(value)
    raise ValueError(f"n_jobs must be None, a number of threads, or -1 for all; got {value!r}")


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _is_among(value: Any, options: tuple[Any, ...]) -> bool:
    return (value is None or isinstance(value, str)) and value in options


def _refusal(name: str, value: Any, options: tuple[Any, ...], *described: str) -> str:
    return f"{name} must be {' or '.join([*described, *map(repr, options)])}; got {value!r}"
