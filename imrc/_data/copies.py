"""Which rows of a task are copies of each other, where no id says so.

A rule that has learned a row does too well on its copy, and two copies are the evidence of one. But
in a table of a few categories, equal rows are natural, and each is evidence of its own. So:

    Rows of one task that are equal in every column, label and weight are copies, unless the task
    shows that its rows meet by chance.

It shows that of all rows if its columns allow few combinations, or equal columns often have
different labels. It shows it of one row that is very common, or that also comes with another label.
"""

from typing import Any

import numpy as np

from .._arrays import Array, Floats, Indices, spread

_CHANCE = 0.01  # that a row finds its equal; so at most this share of rows is wrongly merged
# Of labels on equal columns, as a share of that between any two rows. Among ten rows that each come
# twice, one pair that has met by chance gives about 0.3.
_DISAGREEMENT = 0.4
_SELDOM = 0.1  # so that one column of 25 measurements shows copies, and one of a few prices none
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 1000, 2000  # enough to show that columns allow many combinations
_DROPPED_BITS = 20  # of a number's 52, so that the last digits, which saving may lose, do not count
_CELLS_AT_ONCE = 2**15  # so that hashing stays in the cache


def first_copies(X: Any, y: Indices, w: Floats, *, held: int = 0, tasks: int = 1) -> Indices:
    """For each row of a task, the position of its first copy, which may be its own.

    Args:
        X: float64, dense or CSR. Categories are codes, and NaN equals NaN.
        held: So many of the first rows came in an earlier call.
        tasks: To judge a test, the rows of so many tasks may be searched as one.
    """
    own = np.arange(len(y))
    if isinstance(X, np.ndarray) and _all_differ(_rounded(X[:, 0])):  # often so, and quickly told
        return own
    of_columns = fingerprints(X)
    if _all_differ(of_columns):
        return own
    _, firsts, group = np.unique(row_keys(of_columns, y, w), True, True)
    return np.where(meet_by_chance(X, of_columns, y, held, tasks), own, firsts[group])


def meet_by_chance(X: Any, of_columns: Array, y: Indices, held: int = 0, tasks: int = 1) -> Array:
    """For each row, whether the task shows that. `of_columns` are the rows' `fingerprints`."""
    # A held row and a later one show nothing together: that may be a repeat or a correction.
    rows, in_a_call = len(y), row_keys(of_columns, np.arange(len(y)) < held)
    equal, agreeing = _equals(in_a_call), _equals(row_keys(in_a_call, y))
    disagreement = ((equal - agreeing) / np.maximum(equal, 1)).sum() / max(np.sum(equal > 0), 1)
    if disagreement > _DISAGREEMENT * (1 - _equals(y).mean() / max(rows - 1, 1)):
        return np.ones(rows, bool)  # as on visits to a few stores
    distinct = np.unique(of_columns, return_index=True)[1]
    if (
        len(distinct) * _chance_of_meeting(X[distinct[spread(len(distinct), _SAMPLE_ROWS)]])
        > _CHANCE
    ):
        return np.ones(rows, bool)
    is_common = equal >= max(rows**0.5, tasks)  # as is the row of all customers who did nothing
    return np.isin(of_columns, of_columns[is_common | (agreeing < equal)])


def _equals(values: Array) -> Indices:
    """For each value, how many others equal it."""
    _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[group] - 1


def _chance_of_meeting(X: Any) -> float:
    """That two rows are equal, if each column is drawn on its own from these distinct rows.

    In a column that is the share of pairs with equal cells. One pair is added, since few rows may
    have none by luck. Where cells have fractions, and so are measurements, it is seldom equal.
    """
    if not isinstance(X, np.ndarray):
        X = X[:, np.unique(X.indices)[:_SAMPLE_COLUMNS]].toarray()
    cells, places = np.sort(_rounded(X), axis=0), np.arange(len(X))[:, None]
    # In a sorted column, a cell equals those back to the start of its run.
    starts = np.maximum.accumulate(places * (cells != np.roll(cells, 1, axis=0)), axis=0)
    equal = (places - starts).sum(axis=0) + np.where((X % 1 > 0).any(axis=0), _SELDOM, 1)
    return float(np.prod(equal / (len(X) * (len(X) - 1) / 2 + 1)))


def _all_differ(values: Array) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] != ordered[:-1]).all())


def fingerprints(X: Any, exact: bool = False) -> Array:
    """A 64-bit hash of each row, which two of a million rows share with a chance of 3e-8."""
    if not isinstance(X, np.ndarray):
        cells = _mixed(_rounded(X.data, exact) ^ _mixed(X.indices.astype(np.uint64) + 1)) * (
            X.data != 0
        )
        return np.diff(np.append(np.uint64(0), cells.cumsum())[X.indptr])
    salts = _mixed(np.arange(1, X.shape[1] + 1, dtype=np.uint64))
    step = max(_CELLS_AT_ONCE // X.shape[1], 1)
    blocks = (X[start : start + step] for start in range(0, len(X) or 1, step))
    return np.concatenate([_mixed(_rounded(block, exact) ^ salts).sum(axis=1) for block in blocks])


def row_keys(of_columns: Array, *more: Array) -> Array:
    """A hash of each row, from the `fingerprints` of its columns and from more numbers."""
    return of_columns + _mixed(fingerprints(np.column_stack(more).astype(np.float64)))


def _rounded(values: Floats, exact: bool = False) -> Array:
    """The bits of each number, or the leading ones, with one spelling each of 0 and NaN."""
    bits = np.where(values == values, values + 0.0, np.nan).view(np.uint64)
    return bits if exact else (bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS


def _mixed(bits: Array) -> Array:
    """The finaliser of SplitMix64, after which each bit depends on every bit that went in."""
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> 31
