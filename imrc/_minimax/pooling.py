"""The robust variant's tracking: how fast the rule drifts, and how many rows each task lends.

All components of τ share one drift, d² = q σ² a step. In units of σ², a task of n rows then has
s = 1 / n, and the paper's recursions give every component the same gains. So the tracked τ is a
weighted mean of rows, and these functions need only find the weights.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats
from .._builds import core
from .._data.history import History
from .._model.state import State
from .features import FeatureMap
from .rule import contributions

# A task looks this far to each side, so that its cost does not grow with the stream: 100 tasks, or
# more if they hold under 1,000 rows, but no more than it takes to reach 5,000.
_TASKS_IN_REACH, _FEWEST_ROWS_IN_REACH, _MOST_ROWS_IN_REACH = 100, 1000, 5000
# From a drift that the rows in reach could not show, to one at which a task learns alone. Half a
# decade apart, since the ESS goes with the root of q.
_DRIFTS = np.append(0, np.logspace(-6, 1, 15))
_LEAST_SAY = 0.01  # of a row, beside the task's own. Those below have about that share together
_CONSTANT = 1e-12  # a component with less variance, on features of variance 1, has only rounding


class Loan(NamedTuple):
    """What one task's classifier borrows.

    Attributes:
        first: The position of the first task that lends.
        rows: How many rows each task from there on is worth to it. Their sum is the ESS, 1 / s.
        drift: q.
    """

    first: int
    rows: Floats
    drift: float

    @property
    def last(self) -> int:
        return self.first + len(self.rows) - 1


def borrow(state: State, position: int, earliest: int, latest: int, window: int | None) -> Loan:
    """Track the task at `position` from the tasks within these bounds, and within its reach."""
    history = state.history
    first = position - _reach(history, position, earliest, -1)
    last = position + _reach(history, position, latest, 1)
    start, stop = first, last
    if window is not None:  # so many changes, about the task as far as the tasks go
        stop = min(max(position + window // 2, first + window), last)
        start = max(stop - window, first)
    drift = _likeliest_drift(history, start, stop)

    own, at = history.effective_sizes(first, last), position - first
    steps = drift * np.diff(history.times[first : last + 1])
    rows = np.empty(len(own))
    rows[at::-1] = _lent(own[: at + 1], steps[:at])
    rows[at:] = _lent(own[at:][::-1], steps[at:][::-1])
    lending = np.flatnonzero(rows >= _LEAST_SAY * own)  # they lie together, about the task
    return Loan(first + int(lending[0]), rows[lending[0] : lending[-1] + 1], drift)


def row_weights(history: History, first: int, totals: Floats) -> Floats:
    """Share out a total for each task from `first` on among its rows, by weight and copies."""
    last = first + len(totals) - 1
    span, sizes = history.span(first, last), history.sizes(first, last)
    weights = history.rows["w"][span] * history.rows["copies"][span]
    starts = sizes.cumsum() - sizes
    weights = weights / np.maximum.reduceat(weights, starts).repeat(sizes)  # so no sum overflows
    return weights * (totals / np.add.reduceat(weights, starts)).repeat(sizes)


def most_in_reach(largest: int, rows: int, tasks: int) -> tuple[int, int]:
    """About the most rows and tasks that a classifier reads, of so many in one task and in all."""
    in_reach = max(_TASKS_IN_REACH, _FEWEST_ROWS_IN_REACH * tasks // rows)
    return min(2 * _MOST_ROWS_IN_REACH + 3 * largest, rows), min(2 * in_reach + 1, tasks)


def _reach(history: History, position: int, bound: int, side: int) -> int:
    """How many tasks on one side, −1 or 1, a task may borrow from without passing `bound`."""
    most = min(abs(bound - position), _FEWEST_ROWS_IN_REACH)  # each task has a row
    low, high = sorted((position, position + side * most))
    rows = history.sizes(low, high)[::side][1:].cumsum()
    enough, too_many = rows.searchsorted([_FEWEST_ROWS_IN_REACH, _MOST_ROWS_IN_REACH]) + 1
    return int(min(max(_TASKS_IN_REACH, enough), too_many, most))


def _lent(own: Floats, steps: Floats) -> Floats:
    """What each task adds to the forward ESS of the last, the last first. `steps` are d² / σ²."""
    s = 1 / own[:, None]
    ess = 1 / core.forward(np.zeros_like(s), s, np.append(0, steps)[:, None])[1][:, 0]
    return contributions(own[::-1], ess[::-1])


def _likeliest_drift(history: History, first: int, last: int) -> float:
    """The q under which these tasks' means are likeliest, for a random walk with normal steps.

    Two sets of components have an equal say: Φ = e_y ⊗ [1, x], and the same with e_y less what one
    rule for all these tasks predicts. Φ alone would take a season, which moves the features and not
    the rule, for drift. The residuals alone would miss classes that move together so fast that no
    one rule fits. With each component's σ² set to its own likeliest value, N effective rows, and
    surprises e_j of variance F_j σ²,

        −2 log likelihood = Σ_j log F_j + (N − 1) log(scatter within tasks + Σ_j e_j² / F_j)

    in the mean over the components. Tasks of one row, or without some class, need no special case.
    """
    if first == last:
        return 0.0
    span, own = history.span(first, last), history.effective_sizes(first, last)
    w, y = row_weights(history, first, own), history.rows["y"][span]
    X = FeatureMap.standardising(history.rows["X"][span], history.categorical, w / w.sum())[1]
    Z = np.column_stack([np.ones(len(X)), X])
    labels = y == np.unique(y)[:, None]
    factors = np.vstack([labels, _residuals(X, labels, w)])  # of Z: twice the classes × rows

    weighted, stops = factors * w, history.sizes(first, last).cumsum().tolist()
    sums = [weighted[:, a:b] @ Z[a:b] for a, b in zip([0, *stops], stops, strict=False)]
    means = np.reshape(sums, (len(own), -1)) / own[:, None]  # tasks × components
    squares = ((weighted * factors) @ np.square(Z, out=Z)).ravel()
    within = np.maximum(squares - own @ means**2, 0)
    varies = squares - (own @ means) ** 2 / own.sum() > _CONSTANT * own.sum()
    if not varies.any():
        return 0.0

    means, within = np.ascontiguousarray(means[:, varies]), within[varies]
    gaps = np.diff(history.times[first : last + 1], prepend=history.times[first])

    def cost(drift: float) -> float:
        between, logs = core.surprises(means, 1 / own, drift * gaps)
        return logs + (own.sum() - 1) * np.log(within + between).mean()

    return float(min(_DRIFTS, key=cost))


def _residuals(X: Floats, labels: Array, w: Floats) -> Floats:
    """What a quick rule on centred rows leaves unexplained of the labels, which are classes × rows.

    The rule is least squares on each row's products with the classes' means.
    """
    centred = labels - np.average(labels, axis=1, weights=w)[:, None]
    scores = (centred * w) @ X @ X.T
    # The scores sum to 0, so one direction holds only rounding.
    slopes = np.linalg.lstsq((scores * w) @ scores.T, (scores * w) @ centred.T, rcond=1e-6)[0]
    return centred - slopes.T @ scores
