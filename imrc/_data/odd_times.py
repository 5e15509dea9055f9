"""Task labels that lie so far from the others that they are probably slips."""

import numpy as np

from .._arrays import Array
from .._errors import InputError, Option, Row, TimeWarning, warn
from .axis import Axis
from .history import RECENT_GAPS

# A gap is wide if it has more usual gaps than most pauses do, and for dates so many days that no
# night, weekend or summer counts.
_WIDE_GAPS, _WIDE_DAYS = 20, 300
# What lies beyond a wide gap is far if the gap is longer than the span of the rest, or if it is
# just a task or two, this many usual gaps away: a slip in the decade of a month makes 120.
_LONE_TASKS, _LONE_GAPS = 2, 100


def check_for_slips(axis: Axis, held: Array, new: Array, keys: Array, allowed: bool) -> None:
    """`held` and `new` are the sorted keys of old and arriving tasks, `keys` those of the rows.

    A far task that would be the latest would give every default answer, so it is refused unless it
    is `allowed`. Any other gets a warning.
    """
    if axis.kind == "category" or allowed or len(held) + len(new) < 3:
        return
    if len(new) == 1 and len(held) > 1 and 0 <= new[0] - held[-1] <= 2 * (held[-1] - held[-2]):
        return  # the usual case, told quickly: one more task at about the last pace
    every = np.union1d(held[-RECENT_GAPS:], new)
    far = _far_keys(every, np.setdiff1d(new, held), axis)
    if not len(far):
        return
    rest, key = np.setdiff1d(every, far), np.intersect1d(far, new)[-1]
    found = (
        f"task {axis.name(key)} in row ",
        Row((keys == key).argmax()),
        f" lies far from the others, which run from {axis.name(rest[0])} to {axis.name(rest[-1])}",
    )
    if key - rest[-1] > _LONE_GAPS * _usual_gap(every):
        raise InputError(
            *found, "; correct it, or if it is right, set ", Option("allow_far_tasks", True)
        )
    warn(TimeWarning(*found, ". It is learned as given; if it is a slip, forget that task"))


def _usual_gap(keys: Array) -> float:
    return float(np.sort(np.diff(keys))[(len(keys) - 2) // 2])


def _far_keys(every: Array, new: Array, axis: Axis) -> Array:
    """Of `every` key, sorted and distinct, those far from the rest, if any of them is `new`."""
    gaps, middle = every[1:] - every[:-1], len(every) // 2
    if len(gaps) < 2:
        return every[:0]
    usual = _usual_gap(every)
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
