"""A sample of the held rows by period, which says how much a share may differ without alarm."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats, Indices, spread
from .._data.history import History
from .error_rate import angle

_PERIOD_ROWS = 8  # smaller tasks are joined into periods of about this many rows
_NEAR_PERIODS, _FAR_PERIODS = 60, 60  # five years of months, and as many spread over all the rest
_LEAST_WOBBLE = 0.02  # of a share's angle from period to period, where too few periods show it
# A test should raise a false alarm about once in 10,000 times, and among more than ten tests of its
# kind as much more seldom as they are many. The exponent allows for tails heavier than normal ones.
_FALSE_ALARM, _USUAL_TESTS, _HEAVY_TAILS = 1e-4, 10, 2


class Shares(NamedTuple):
    """The mean of values from 0 to 1 in the new rows, against that in the periods.

    Attributes:
        usual: Over all periods.
        excess: By how much the angle of `now` exceeds the highest that a period truly had.
        deviation: The standard deviation of that excess, were the rows one more period.
    """

    now: float
    usual: float
    excess: float
    deviation: float

    def exceed_by(self, margin: float, tests: int = 1) -> bool:
        """Whether the excess is both beyond chance and large enough to matter."""
        sure = -NormalDist().inv_cdf(false_alarm(tests))
        return self.excess > max(sure * self.deviation, margin)


def false_alarm(tests: int) -> float:
    """The chance of one that each of so many tests may have."""
    return _FALSE_ALARM / max(tests / _USUAL_TESTS, 1) ** _HEAVY_TAILS


@dataclass(frozen=True, eq=False)
class Reference:
    """The sample.

    Attributes:
        rows: Positions of held rows, ascending.
        periods: The number of each row's period.
        starts: Where each period's rows start.
        own: The period of the task that was asked for, or the last.
    """

    rows: Indices
    periods: Indices
    starts: Indices
    own: int

    @classmethod
    def around(cls, history: History, position: int, most_rows: int) -> Self:
        sizes = history.sizes(0, len(history) - 1)
        starts = sizes.cumsum() - sizes
        starts = starts[np.unique(starts // _PERIOD_ROWS, return_index=True)[1]]
        stops = np.append(starts[1:], len(history.rows))
        own = starts.searchsorted(history.span(position, position).start, "right") - 1
        near = np.argsort(np.abs(np.arange(len(starts)) - own), kind="stable")[:_NEAR_PERIODS]
        chosen = np.union1d(near, spread(len(starts), _FAR_PERIODS))
        each = max(most_rows // len(chosen), _PERIOD_ROWS)
        parts = [starts[j] + spread(stops[j] - starts[j], each) for j in chosen]
        periods = np.arange(len(parts)).repeat(list(map(len, parts)))
        return cls(np.concatenate(parts), periods, starts[chosen], int(chosen.searchsorted(own)))


def sample(rows: int, most: int) -> Indices:
    """The positions of at most so many rows: at random, since rows may come in cycles."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def shares(new: Array, old: Array, periods: Indices, own: int) -> Shares:
    """Compare values from 0 to 1. Neither array is empty, and `periods` goes with `old`.

    On the angle arcsin √share, the mean of n booleans has the variance 1 / 4n, and that of other
    values less. What the periods' means vary by beyond this is their true wobble. A small period is
    shrunk toward the whole by as much as its mean is noise, but the rows' `own` period, or the one
    before them, is taken nearly at its word.
    """
    sizes = np.bincount(periods)
    means = np.bincount(periods, old)[sizes > 0] / sizes[sizes > 0]
    sizes, usual, now = sizes[sizes > 0], float(old.mean()), float(new.mean())
    per_row = float(old.var()) / (4 * usual * (1 - usual)) if old.var() > 1e-12 else 1 / 4
    away, noise = angle(means) - angle(usual), per_row / sizes
    # The wobble is measured on the shares, since the angle of a few rare events is biased.
    spread_of_means = np.average((means - usual) ** 2 - old.var() / sizes, weights=sizes)
    wobble = max(spread_of_means / max(4 * usual * (1 - usual), 1e-12), 0.0) + _LEAST_WOBBLE**2
    highest = angle(usual) + np.max(away * wobble / (wobble + noise))
    if len(of_own := old[periods == own]):
        highest = max(highest, angle(of_own.mean()) - np.sqrt(per_row / len(of_own)) / 2)
    # The more periods were seen, the less a new one can exceed the highest of them.
    variance = wobble / np.sqrt(len(sizes)) + per_row / len(new) + per_row / len(old)
    return Shares(now, usual, float(angle(now) - highest), float(np.sqrt(variance)))


def medians(values: Floats, periods: Indices) -> tuple[Floats, Floats]:
    """The median of each period that has values, and for each value that of its period."""
    sizes = np.bincount(periods)
    sizes = sizes[sizes > 0]
    ordered, starts = values[np.lexsort((values, periods))], sizes.cumsum() - sizes
    middles = (ordered[starts + sizes // 2] + ordered[starts + (sizes - 1) // 2]) / 2
    return middles, middles.repeat(sizes)
