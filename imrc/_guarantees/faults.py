"""What may have gone wrong with one column, judged by what earlier periods did.

Every test compares a share of the new rows with the same share in each period. Margins are angles,
arcsin √share: 0.2 takes a share from 0 to 4%, or from 50% to 70%.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices
from .reference import false_alarm, medians, shares

# Fewer rows may have been picked or typed, so only a value unlike any learned one is a finding.
FEWEST_ROWS = 10

_MORE_GAPS = 0.45  # from none to a fifth, or from a third to three quarters
_MORE_UNKNOWN = 0.2
_RARE, _NO_ACCIDENT = 0.06, 0.05  # a share of rows, and a chance
# Beyond the range by this many of its widths, and the margin for the share of such values.
_NEAR, _FAR = (0.25, 0.3), (10.0, 0.07)
_WILD_SHARE = 0.01  # of far values; fewer are slips, and no fault of the column
_ROUNDING = 1e-9  # the width of a constant column, as a share of its value
_TAIL = 0.005  # the share at each end that a range leaves out, so that a typo does not stretch it
_RESCALED, _SHIFTED = 0.14, 0.35  # margins for a mean rank: of 1/2 to 0.64, and to 0.82
_ENOUGH_VALUES = 6  # to tell a column's size and width, besides its zeros or its commonest value
_OTHER_UNIT = 1.5  # the least factor; miles are 1.6 kilometres


class Fault(NamedTuple):
    """A `Finding`'s kind, and its text after the column's name."""

    kind: str
    text: str


class Column(NamedTuple):
    """A column's new values, and a sample of its old ones with the period of each.

    Attributes:
        own: The period of the new rows, or the one before them.
        novel: For a category, whether each old row's level was new in its period; else None.
        steps: How many periods of further drift to allow for.
        among: How many columns are tested.
        show: Writes one of its values for people.
    """

    new: Floats
    old: Floats
    periods: Indices
    own: int
    novel: Array | None
    steps: int
    among: int
    show: Callable[[float], str]


def fault_of(column: Column) -> Fault | None:
    """The first that applies."""
    new_gaps, old_gaps = np.isnan(column.new), np.isnan(column.old)
    is_sample = len(column.new) >= FEWEST_ROWS
    if new_gaps.any() and is_sample:
        gaps = shares(new_gaps, old_gaps, column.periods, column.own)
        if gaps.exceed_by(_MORE_GAPS, column.among) or (
            new_gaps.all() and _never_all(old_gaps, column)
        ):
            return Fault("empty", f"is empty in {_against(gaps.now, gaps.usual)}")
    if new_gaps.all() or old_gaps.all():
        return None
    filled = column._replace(
        new=column.new[~new_gaps], old=column.old[~old_gaps], periods=column.periods[~old_gaps]
    )
    if column.novel is not None:
        unknown = _unknown_levels(filled, column.novel[~old_gaps])
        return unknown or (_constant(filled) if is_sample else None)
    if not is_sample:
        return _moved(filled)
    return _constant(filled) or _moved(filled) or _fractions(filled)


def _unknown_levels(column: Column, novel: Array) -> Fault | None:
    unknown = column.new < 0
    if not unknown.any():
        return None
    # At first every level is new, so only the later periods say how often that happens now.
    later = column.periods >= np.quantile(column.periods, 0.75, method="lower")
    found = shares(unknown, novel[later], column.periods[later], column.own)
    if not found.exceed_by(_MORE_UNKNOWN, column.among):
        return None
    return Fault("levels", f"has a level that is new in {_against(found.now, found.usual)}")


def _constant(column: Column) -> Fault | None:
    new, old, periods = column[:3]
    if np.any(new != new[0]) or (new[0] < 0 and column.novel is not None):
        return None
    # A column that is constant within periods, such as the year, may be so again.
    as_the_last = (old[1:] == old[:-1])[periods[1:] == periods[:-1]]
    if as_the_last.all() or not _never_all(old == new[0], column):
        return None
    if as_the_last.mean() ** (len(new) - 1) > false_alarm(column.among):
        return None
    return Fault("constant", f"is {column.show(new[0])} in every row, where it used to vary")


def _never_all(marked: Array, column: Column) -> bool:
    """Whether the old rows make it implausible that every new one is marked."""
    sizes, counts = np.bincount(column.periods), np.bincount(column.periods, marked)
    usual = (marked.sum() + 1) / (len(marked) + 2)
    # A period that was all marked excuses the new rows, unless chance explains that period. Rare
    # events such as rain come in runs, so for them any period without one is an excuse.
    whole = sizes[(counts == sizes) & (sizes > 0)]
    if len(whole) and (usual > 1 - _RARE or usual ** whole.max() * len(sizes) < _NO_ACCIDENT):
        return False
    # Under a uniform prior, n new rows are all marked with the chance Π (k + 1 + i) / (N + 2 + i).
    drawn = np.arange(len(column.new))
    log_chance = np.log((marked.sum() + 1 + drawn) / (len(marked) + 2 + drawn)).sum()
    return bool(log_chance < np.log(false_alarm(column.among)))


def _moved(column: Column) -> Fault | None:
    """Numbers that changed their units, left their range, or shifted within it."""
    new, old, show = column.new, column.old, column.show
    middles, own_middles = medians(old, column.periods)
    middle = float(np.median(new))
    drift = column.steps * _pace(middles)
    low, high = np.quantile(old, [_TAIL, 1 - _TAIL], method="nearest")
    if low == high:  # all but constant, so its rare values are its range
        low, high = old.min(), old.max()
    left = _left_range(column, low - drift, high + drift, max(high - low, _ROUNDING * abs(high)))

    factor = _factor(new, old)
    if max(factor, 1 / factor) >= _OTHER_UNIT and np.count_nonzero(old) >= _ENOUGH_VALUES:
        # Another unit scales the spread as it does the size, where a shift leaves it alone.
        spread_factor = _factor(new - middle, old - own_middles)
        scaled = abs(np.log(spread_factor / factor)) <= abs(np.log(spread_factor))
        if scaled and (left or _outranks(_sizes(column), _RESCALED)):
            size = f"{_rounded(factor)} times" if factor > 1 else f"1/{_rounded(1 / factor)} of"
            return Fault("units", f"has values about {size} the usual size; is it in other units?")
    if left or (abs(middle - middles[-1]) > drift and _outranks(column, _SHIFTED)):
        was = f"{show(low)} to {show(high)} with a median of {show(float(np.median(old)))}"
        now = f"{show(new.min())} to {show(new.max())} with a median of {show(middle)}"
        return Fault("range", f"runs from {now}, where it ran from {was}")
    return None


def _fractions(column: Column) -> Fault | None:
    """A conversion too small to show in the values' size still makes fractions of whole numbers."""
    new, old = _sizes(column)[:2]
    if min(len(new), len(old)) < _ENOUGH_VALUES or np.any(old % 1) or np.mean(new % 1 > 0) < 0.5:
        return None
    return Fault("units", "has fractions where it had whole numbers; is it in other units?")


def _pace(middles: Floats) -> float:
    """The most by which a period's median passed all earlier ones, as a trend does.

    A season stops doing so once it has come round, so the first third of the periods is left out.
    """
    records = np.diff(np.maximum.accumulate(middles)) - np.diff(np.minimum.accumulate(middles))
    return float(records[len(records) // 3 :].max(initial=0))


def _left_range(column: Column, low: float, high: float, width: float) -> bool:
    new, old = column.new, column.old
    usual = np.median(old)  # a flag or a rare count shows a fault only in its other values
    for widths, margin in _FAR, _NEAR:
        reach = widths * width
        now, before = ((values < low - reach) | (values > high + reach) for values in (new, old))
        if now.any() and shares(now, before, column.periods, column.own).exceed_by(
            margin, column.among
        ):
            return True
        # So far out, a few values are enough, if the old ones say how wide the range is.
        is_wild = now.sum() > _WILD_SHARE * np.count_nonzero(new != usual) and not before.any()
        if widths == _FAR[0] and is_wild and np.count_nonzero(old != usual) >= _ENOUGH_VALUES:
            return True
    return False


def _sizes(column: Column) -> Column:
    """The absolute values, without the zeros."""
    new, old, periods = column[:3]
    return column._replace(
        new=np.abs(new[new != 0]), old=np.abs(old[old != 0]), periods=periods[old != 0]
    )


def _rounded(factor: float) -> str:
    return f"{float(f'{factor:.2g}'):,g}"


def _factor(new: Floats, old: Floats) -> float:
    """The typical size of the new values over that of the old. Zeros are the same in any unit."""
    new, old = np.abs(new[new != 0]), np.abs(old[old != 0])
    return float(np.median(new) / np.median(old)) if len(new) and len(old) else 1.0


def _outranks(column: Column, margin: float) -> bool:
    """Whether the new values rank higher or lower among the old than any period's did."""
    new, old, periods = column[:3]
    if len(new) < FEWEST_ROWS:
        return False
    ordered = np.sort(old)

    def ranks(values: Floats) -> Floats:
        return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (
            2 * len(old)
        )

    now, before = ranks(new), ranks(old)
    if now.mean() < 0.5:
        now, before = 1 - now, 1 - before
    return shares(now, before, periods, column.own).exceed_by(margin, column.among)


def _against(now: float, usual: float) -> str:
    return f"{now:.0%} of the rows, against {usual:.0%} before"
