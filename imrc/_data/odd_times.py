"""Warn of task labels that are valid, but probably do not say what was meant."""

import numpy as np

from .._util.arrays import Array
from .._util.errors import TimeWarning, warn
from .axis import Axis
from .history import RECENT_GAPS

# A gap is wide if it has more usual gaps than most pauses do, and for dates so many days that no
# night, weekend or summer counts.
_WIDE_GAPS, _WIDE_DAYS = 20, 300
# What lies beyond a wide gap is far if the gap is longer than the span of the rest, or if it is
# just a task or two, this many usual gaps away: a slip in the decade of a month makes 120.
_LONE_TASKS, _LONE_GAPS = 2, 100


def warn_of_odd_times(axis: Axis, held: Array, new: Array, keys: Array) -> None:
    """`held` and `new` are the sorted keys of old and arriving tasks, `keys` those of the rows."""
    if axis.kind == "category":
        return
    recent = held[-RECENT_GAPS:]
    if len(new) == 1 and len(held) > 1 and 0 <= new[0] - held[-1] <= 2 * (held[-1] - held[-2]):
        return  # the usual case, told quickly: one more task at about the last pace
    every = np.union1d(recent, new)
    if len(every) == len(recent):
        return
    if axis.unit == "int64" and (pattern := _date_pattern(every)):
        example = {"months": "'2024-11'", "days": "'2024-11-30'"}[pattern]
        warn(
            f"tasks such as {new[0]} look like {pattern} written as numbers, which puts the turn "
            f"of a year many steps apart; give {pattern} as dates, such as {example}, with "
            f"pandas.to_datetime(task, format={'%Y%m' if pattern == 'months' else '%Y%m%d'!r})",
            TimeWarning,
        )
    elif len(far := far_keys(every, new, axis)):
        rest = np.setdiff1d(every, far)
        key = np.intersect1d(far, new)[0]
        warn(
            f"task {axis.name(key)} in row {(keys == key).argmax()} lies far from the others, "
            f"which run from {axis.name(rest[0])} to {axis.name(rest[-1])}. It is learned as given"
            f"{', and the latest task is now ' + axis.name(far[-1]) if key > rest[-1] else ''}; "
            "if it is a slip, correct it and fit again",
            TimeWarning,
        )


def _date_pattern(keys: Array) -> str | None:
    """Whether all read as YYYYMM or YYYYMMDD, in the years 1900 to 2199."""
    if keys[0] >= 1900_01 and keys[-1] <= 2199_12:
        return "months" if _within(keys % 100, 12) else None
    if keys[0] >= 1900_01_01 and keys[-1] <= 2199_12_31:
        return "days" if _within(keys % 100, 31) and _within(keys // 100 % 100, 12) else None
    return None


def _within(values: Array, most: int) -> bool:
    return bool(values.min() >= 1 and values.max() <= most)


def far_keys(every: Array, new: Array, axis: Axis) -> Array:
    """Of `every` key, sorted and distinct, those far from the rest, if any of them is `new`."""
    gaps, middle = every[1:] - every[:-1], len(every) // 2
    if len(gaps) < 2:
        return every[:0]
    usual = float(np.partition(gaps, (len(gaps) - 1) // 2)[(len(gaps) - 1) // 2])
    wide = np.flatnonzero(gaps > max(_WIDE_GAPS * usual, _WIDE_DAYS * (axis.keys_a_day or 0)))
    if not len(wide):
        return every[:0]
    # The widest first, so that one slip does not hide another.
    first, last = 0, len(every) - 1
    for gap in sorted(wide.tolist(), key=lambda gap: -gaps[gap]):
        if not first <= gap < last or not np.isin(every[gap : gap + 2], new).any():
            continue
        inner = (first, gap) if gap >= middle else (gap + 1, last)
        beyond = (last - first) - (inner[1] - inner[0])
        is_lone = beyond <= _LONE_TASKS and gaps[gap] > _LONE_GAPS * usual
        if is_lone or gaps[gap] > every[inner[1]] - every[inner[0]]:
            first, last = inner
    far = np.concatenate([every[:first], every[last + 1 :]])
    return far if np.isin(far, new).any() else every[:0]
