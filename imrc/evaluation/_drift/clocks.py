"""Spot a column that only tells the time, such as an invoice number or the name of the month."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ..._arrays import Floats, Indices, groups
from .._columns import Column

_FEWEST = 3  # periods and values: with two, a clock cannot be told from one large shift
_FEWEST_PAIRS = 20
_NEARLY_ALL = 0.95  # a drifting normal column would have to move 2.3 σ in every period


def tells_time(column: Column, period: Indices) -> bool:
    values, period = column.values[~column.empty], period[~column.empty]
    if min(len(np.unique(values)), len(np.unique(period))) < _FEWEST:
        return False
    if _determines(period, values):
        return True
    if column.levels is not None:
        return _determines(values, period)
    return _keeps_rising(values, period) or _keeps_rising(-values, period)


def _determines(first: Floats | Indices, second: Floats | Indices) -> bool:
    """Whether rows, given in random order, that agree in `first` agree in `second` too."""
    order = np.argsort(first, kind="stable")
    pairs = np.diff(first[order]) == 0
    agree = np.diff(second[order])[pairs] == 0
    if len(agree) < _FEWEST_PAIRS:
        return False
    by_chance = np.sum((np.unique(second, return_counts=True)[1] / len(second)) ** 2)
    return bool(1 - agree.mean() <= (1 - _NEARLY_ALL) * (1 - by_chance))


def _keeps_rising(values: Floats, period: Indices) -> bool:
    """Whether a period's values lie above those of the period before, pair by pair."""
    above = [
        np.searchsorted(np.sort(values[before]), values[after]) / len(before)
        for before, after in pairwise(groups(period))
    ]
    return bool(np.concatenate(above).mean() >= _NEARLY_ALL)
