"""What `check` measures: for each way in which a column may break, a mark for each row.

A column comes as its values in the rows of a `Periods`, followed by those in the new rows.
"""

import math
from collections.abc import Callable, Iterator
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
    text: str  # which the share of the rows follows, unless it is a whole sentence
    margin: float
    deviations: float = _DEVIATIONS
    either_way: bool = False
    most: float = math.inf  # of a rise that the fault can cause


def column_signs(
    x: Floats, periods: Periods, show: Callable[[float], str], is_category: bool = False
) -> Iterator[Sign]:
    """The most telling first. `show` writes a value for people."""
    split, filled = len(periods.rows), ~np.isnan(x)
    old, new = x[:split][filled[:split]], x[split:][filled[split:]]
    is_sample = len(x) - split >= FEWEST_ROWS
    if is_sample:
        yield Sign("empty", ~filled, "is empty", 0.45)
    if not (len(old) and len(new)):
        return
    values, codes = np.unique(x, return_inverse=True)  # all gaps get one code, the last
    before, now = (np.bincount(part, None, len(values)) for part in np.split(codes, [split]))
    rises = angle(now / now.sum()) - angle(before / split)
    novel = _is_novel(codes, periods) & filled
    # Rows come in clusters, as those of one day share its weather, and a year is one in a period.
    clusters = 3 * _clustering(codes[:split][filled[:split]], periods.of[filled[:split]])

    def spike(among: Array, margin: float, deviations: float = _DEVIATIONS) -> Iterator[Sign]:
        """Of the value whose share rose most."""
        if is_sample and (among := among & (now > 0) & ~np.isnan(values)).any():
            code = np.argmax(np.where(among, rises, -np.inf))
            yield Sign("value", codes == code, f"is {show(values[code])}", margin, deviations)

    known = (values != UNKNOWN_LEVEL) | (not is_category)
    if is_category:
        novel[split:] = x[split:] == UNKNOWN_LEVEL  # others may only be missing from the sample
        yield Sign("levels", novel, "has a level that is new", 0.3)
    for sign in spike(
        known & (now == len(new)) & (now >= FEWEST_ROWS), 0.2 + clusters, FEW_DEVIATIONS
    ):
        text = f"{sign.text} in every row, where it used to vary."
        yield sign._replace(kind="constant", text=text)
    if is_category:
        yield from spike(known, 0.75 + clusters)
        return

    kind, text = _describe_shift(old, new, show)
    low, high = old.min(), old.max()
    width = max(high - low, 1e-9 * abs(high))  # even a constant may be off by rounding
    beyond = np.maximum(low - x, x - high) - (periods.steps + 1) * _pace(x[:split], periods)
    # A flag or a rare count shows its width, and a fault, only in its other values. Less than a
    # hundredth of those are slips, and no fault of the column.
    if np.sum(old != (median := np.median(old))) >= _FEWEST_VALUES:
        slips = max(np.sum(new != median), 1) / 100 / now.sum()
        yield Sign(kind, beyond > 10 * width, text, float(angle(slips)), 0)
    yield Sign(kind, beyond > width / 4, text, 0.35)
    if not is_sample:
        return
    placeholders = (values < 0) & (values % 1 == 0)
    yield from spike(placeholders, 0.18 + clusters * (low < 0), FEW_DEVIATIONS)
    yield from spike(values == 0, 0.18, 3.5)  # unlike −1, it is often a true value
    yield Sign(kind, ranks(x, split), text, 0.07, either_way=True)
    sizes = np.where(x == 0, np.nan, np.abs(x))  # zeros are the same in any unit
    sized = float(np.mean(sizes[split:] > 0))
    yield Sign(kind, ranks(sizes, split), text, 0.18 * math.sqrt(sized), either_way=True)
    if np.count_nonzero(old) >= _FEWEST_VALUES and not np.any(old % 1):
        text = "has fractions where it had whole numbers; is it in other units?"
        yield Sign("units", x % 1 > 0, text, float(angle(sized / 2)))
    yield from spike(known, 0.55 + clusters)
    yield Sign("value", novel, "has a value that is new", 0.4 + clusters)


def ranks(x: Floats, split: int) -> Floats:
    """The share of the old values that lie below each, with half of the ties; ½ for a gap."""
    values, codes = np.unique(x, return_inverse=True)
    counts = np.bincount(codes[:split], minlength=len(values)) * ~np.isnan(values)
    ranks = 0.5 + (counts.cumsum() - counts / 2 - counts.sum() / 2) / max(counts.sum(), 1)
    return np.where(np.isnan(values), 0.5, ranks)[codes]


def _is_novel(codes: Indices, periods: Periods) -> Array:
    """Whether a row's value came only in periods that are less than the forecast's steps away.

    With one period only, whether it has no other old row, as in Good and Turing's estimate.
    """
    of = periods.of if len(periods.sizes) > 1 else np.arange(len(periods.of))
    (old, new), steps = np.split(codes, [len(of)]), periods.steps
    firsts, lasts = np.full(codes.max() + 1, of[-1]), np.full(codes.max() + 1, -1)
    np.minimum.at(firsts, old, of)
    np.maximum.at(lasts, old, of)
    return np.append((firsts[old] > of - steps) & (lasts[old] < of + steps), lasts[new] < 0)


def _clustering(codes: Indices, of: Indices) -> float:
    """The intraclass correlation: how much likelier two values are equal if they share a period."""

    def pairs(keys: Array) -> int:
        counts = np.unique(keys, return_counts=True)[1]
        return int(counts @ (counts - 1))

    equal, near = pairs(codes * (of[-1] + 1) + of), pairs(of)
    within = equal / max(near, 1)
    if not (far := len(of) * (len(of) - 1) - near):  # with one period, only a constant shows it
        return float(equal == near)
    across = (pairs(codes) - equal) / far
    return max(within - across, 0) / (1 - across) if across < 1 else 1.0


def _pace(old: Floats, periods: Periods) -> float:
    """How far a trend may carry the values in a step: the best pace of the means' new records.

    A season sets none once it has come round, so the first third of the periods is left out.
    """
    shares = periods.means(~np.isnan(old))
    means = periods.means(np.nan_to_num(old))[shares > 0] / shares[shares > 0]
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
