"""What `check` measures: for each way in which a column may break, a mark for each row."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices
from .._data.columns import UNKNOWN_LEVEL
from .error_rate import angle
from .movement import Periods

FEWEST_ROWS = 10  # fewer may have been picked or typed, and are no sample
_FEWEST_VALUES = 6  # to tell a column's size and width, besides its zeros or its commonest value
_DEVIATIONS = 4.0  # a table has some fifty signs, whose tails are heavier than normal
FEW_DEVIATIONS = 2.75  # for signs that drift seldom gives, and a broken pipeline often


class Sign(NamedTuple):
    """Of a fault: the marks' mean rose by the margin, and by so many of its usual deviations.

    The margin of a share is an angle: 0.2 takes it from 0 to 4%, or from 50% to 70%. The limits are
    as small as leaves `python -m bench.coverage --parts checks` quiet on 95% of real periods.
    """

    kind: str
    marks: Array
    # The share of the rows follows a text that is no whole sentence. A function gives the kind and
    # the text, where those are costly and few signs come to need them.
    text: str | Callable[[], tuple[str, str]]
    margin: float
    deviations: float = _DEVIATIONS
    either_way: bool = False
    ceiling: float | None = None  # where the fault takes the mean; the margin is part of the way


class Tally:
    """A column in the rows of a `Periods`, followed by the new rows.

    Attributes:
        values: The distinct ones, in order. All gaps are one, the last.
        codes: The place of each row's value among them.
        before: How many old rows have each value.
        now: How many new rows do.
        ranks: For each value the share of the old that lie below, with half the ties; ½ for a gap.
    """

    def __init__(self, x: Floats, split: int) -> None:
        self.x, self.split = x, split
        self.values, self.codes = np.unique(x, return_inverse=True)
        self.before = np.bincount(self.codes[:split], minlength=len(self.values))
        self.now = np.bincount(self.codes[split:], minlength=len(self.values))
        counts = self.before * ~np.isnan(self.values)
        below = (counts.cumsum() - counts / 2 - counts.sum() / 2) / max(counts.sum(), 1)
        self.ranks = 0.5 + below * ~np.isnan(self.values)


def column_signs(
    column: Tally, periods: Periods, show: Callable[[float], str], is_category: bool = False
) -> Iterator[Sign]:
    """The most telling first. `show` writes a value for people."""
    x, split, values, codes = column.x, column.split, column.values, column.codes
    before, now, filled = column.before, column.now, ~np.isnan(x)
    old, new = x[:split][filled[:split]], x[split:][filled[split:]]
    is_sample = len(x) - split >= FEWEST_ROWS
    if is_sample:
        yield Sign("empty", ~filled, "is empty", 0.45)
    if not (len(old) and len(new)):
        return
    # Rows come in clusters, as those of one day share its weather, and a year is one in a period.
    cells = codes[:split] * len(periods.sizes) + periods.of
    alike = np.bincount(cells)[cells]  # the rows of an old row's period that have its value
    clusters = 3 * _clustering(*(a[:split][filled[:split]] for a in (codes, periods.of, alike)))
    seen = np.flatnonzero((now > 0) & ~np.isnan(values))
    seen = seen[np.argsort(angle(before[seen] / split) - angle(now[seen] / now.sum()))]

    def spike(among: Array, margin: float, deviations: float = _DEVIATIONS) -> Iterator[Sign]:
        """Of the value whose share rose most."""
        for code in seen[among[seen]][: int(is_sample)]:
            yield Sign("value", codes == code, f"is {show(values[code])}", margin, deviations)

    known = (values != UNKNOWN_LEVEL) | (not is_category)
    if is_category:  # of the new rows' levels, others may only be missing from the sample
        novel = np.append(_is_novel(codes[:split], periods), x[split:] == UNKNOWN_LEVEL)
        yield Sign("levels", novel & filled, "has a level that is new", 0.3)
    is_constant = known & (now == len(new)) & (now >= FEWEST_ROWS)
    for sign in spike(is_constant, 0.2 + clusters, 2.25):  # which drift gives least of all
        text = f"{sign.text} in every row, where it used to vary."
        yield sign._replace(kind="constant", text=text)
    if is_category:
        yield from spike(known, 0.75 + clusters)
        return

    shift = partial(_describe_shift, old, new, show)
    low, high = old.min(), old.max()
    width = max(high - low, 1e-9 * abs(high))  # even a constant may be off by rounding
    beyond = np.maximum(low - x, x - high) - (periods.steps + 1) * _pace(x[:split], periods)
    # A flag or a rare count shows its width, and a fault, only in its other values. Less than a
    # hundredth of those are slips, and no fault of the column.
    commonest = values[np.argmax(before * ~np.isnan(values))]
    if np.sum(old != commonest) >= _FEWEST_VALUES:
        slips = max(np.sum(new != commonest), 1) / 100 / now.sum()
        yield Sign("range", beyond > 10 * width, shift, float(angle(slips)), 0)
    yield Sign("range", beyond > width / 4, shift, 0.35)
    if not is_sample:
        return
    is_whole = values == np.floor(values)
    yield from spike(is_whole & (values < 0), 0.18 + clusters * (low < 0), FEW_DEVIATIONS)
    yield from spike(values == 0, 0.12, 3.5)  # unlike −1, it is often a true value
    if len(old) < split and filled[split:].all():
        text = "has no gaps, where it used to have some; were they filled?"
        yield Sign("value", filled, text, 0.15, FEW_DEVIATIONS)
    yield Sign("range", column.ranks[codes], shift, 0.05, either_way=True)
    sized = np.count_nonzero(new) / now.sum()
    if low <= 0:  # else sizes have the ranks of the values; zeros are the same in any unit
        sizes = Tally(np.where(x == 0, np.nan, np.abs(x)), split)
        yield Sign("range", sizes.ranks[sizes.codes], shift, 0.18 * sized**0.5, either_way=True)
    if np.count_nonzero(old) >= _FEWEST_VALUES and is_whole[codes[:split]].sum() == len(old):
        text = "has fractions where it had whole numbers; is it in other units?"
        yield Sign("units", filled & ~is_whole[codes], text, float(angle(sized / 2)))
    yield from spike(known, 0.55 + clusters)
    # Values heap on round numbers, which even a small factor or offset takes them off.
    elsewhere = before[codes] - np.pad(alike, (0, len(x) - split))  # in the other learned periods
    rare = filled & (elsewhere < max(split / 100, 2))
    yield Sign("value", rare, "has a value that used to be rare", 0.3 + clusters)


def _is_novel(codes: Indices, periods: Periods) -> Array:
    """Whether an old row's level came only in periods that are less than the forecast's steps away.

    With one period only, whether it has no other row, as in Good and Turing's estimate.
    """
    of = periods.of if len(periods.sizes) > 1 else np.arange(len(codes))
    firsts, lasts = np.full(codes.max() + 1, of[-1]), np.full(codes.max() + 1, -1)
    np.minimum.at(firsts, codes, of)
    np.maximum.at(lasts, codes, of)
    return (firsts[codes] > of - periods.steps) & (lasts[codes] < of + periods.steps)


def _clustering(codes: Indices, of: Indices, alike: Indices) -> float:
    """The intraclass correlation: how much likelier two values are equal if they share a period."""
    # Pairs of rows that share a value and a period, a period, and a value.
    equal, near, anywhere = (
        int(np.sum(mates - 1)) for mates in (alike, np.bincount(of)[of], np.bincount(codes)[codes])
    )
    if not (far := len(of) * (len(of) - 1) - near):  # with one period, only a constant shows it
        return float(equal == near)
    within, across = equal / max(near, 1), (anywhere - equal) / far
    return max(within - across, 0) / (1 - across) if across < 1 else 1.0


def _pace(old: Floats, periods: Periods) -> float:
    """How far a trend may carry the values in a step: the best pace of the means' new records.

    A season sets none once it has come round, so the first third of the periods is left out.
    """
    shares = periods.means(~np.isnan(old))
    means = periods.means(np.where(np.isnan(old), 0, old))[shares > 0] / shares[shares > 0]
    records = np.diff(np.maximum.accumulate(means) - np.minimum.accumulate(means))
    return float(records[len(records) // 3 :].max(initial=0))


def _describe_shift(old: Floats, new: Floats, show: Callable[[float], str]) -> tuple[str, str]:
    """Its kind and text. Another unit scales the spread as it does the size; a shift does not."""
    now, before = (np.quantile(values, [0, 1, 0.5]) for values in (new, old))
    growth, widening = _log_ratio(new, old), _log_ratio(new - now[2], old - before[2])
    is_scaled = abs(growth) >= math.log(1.5) and abs(widening - growth) <= abs(widening)
    if is_scaled and np.count_nonzero(old) >= _FEWEST_VALUES:  # a mile is 1.6 km
        factor = float(f"{math.exp(min(abs(growth), 700)):.2g}")  # a float ends near e^709
        size = f"{factor:,g} times" if growth > 0 else f"1/{factor:,g} of"
        return "units", f"has values about {size} the usual size; is it in other units?"
    spans = ("{} to {} with a median of {}".format(*map(show, span)) for span in (now, before))
    return "range", "runs from {}, where it ran from {}.".format(*spans)


def _log_ratio(new: Floats, old: Floats) -> float:
    """Of the new values' typical size to that of the old, zeros apart."""
    new, old = np.abs(new[new != 0]), np.abs(old[old != 0])
    return math.log(np.median(new)) - math.log(np.median(old)) if len(new) and len(old) else 0.0
