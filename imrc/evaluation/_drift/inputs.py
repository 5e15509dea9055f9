"""Do the columns themselves change, and do the class shares?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._arrays import Array, Floats, Indices, groups
from .._columns import Column
from .scan import Scan, scan

LEAST_SHARE = 0.002  # with enough rows, even a change that no one could use is beyond chance
_MOST_LEVELS = 20  # rarer levels have too few rows in a period to show a change
_MOST_CLASSES = 100


class Movement(NamedTuple):
    """How much one thing changes with time.

    Attributes:
        share: The part of its variance that the period explains, less what chance explains.
        moved: Whether that is beyond chance, allowing for the number of things tested.
    """

    share: float = 0.0
    moved: bool = False


class Aspect(NamedTuple):
    """What may change in a column: its "size", its "spread", a "level"'s share, or "emptiness"."""

    column: int
    kind: str
    level: int = -1


class Inputs(NamedTuple):
    """What changes in the columns, each by its position.

    Attributes:
        within_classes: How each column's values move among rows of one class.
        changed: The aspect that changes most in each column that does, the largest change first.
        emptied: The columns whose share of empty cells changes.
        together: Whether the columns change as a whole, though perhaps none does so clearly.
    """

    within_classes: dict[int, Movement]
    changed: list[Aspect]
    emptied: list[int]
    together: bool


def class_movement(y: Indices, span: Indices, signs: Array) -> Movement:
    commonest = np.argsort(-np.bincount(y), kind="stable")[:_MOST_CLASSES]
    found = _scan_means((y[:, None] == commonest).astype(float), np.zeros_like(y), span, signs)
    share = float(found.share.max())
    return Movement(share, _anything(found) and share >= LEAST_SHARE)


def input_changes(columns: dict[int, Column], y: Indices, span: Indices, signs: Array) -> Inputs:
    """A column has changed if it moves both over all rows and within the classes.

    New class shares alone move a column over all rows only, and a new rule alone moves it within
    the classes only. Both have their own part of the verdict.
    """
    values = {a: v for at, column in columns.items() for a, v in _aspects(at, column).items()}
    gaps = {at: column.empty for at, column in columns.items() if column.empty.any()}
    overall, within = _both_ways(list(values.values()), y, span, signs)
    moved_overall = {a.column for a, moved in zip(values, _moved(overall), strict=True) if moved}

    best: dict[int, tuple[bool, float, Aspect]] = {}
    for aspect, moved, share in zip(values, _moved(within), within.share, strict=True):
        candidate = (bool(moved), float(share), aspect)
        best[aspect.column] = max(best.get(aspect.column, candidate), candidate)
    ranked = sorted(best.values(), reverse=True)
    emptied = np.logical_and(*map(_moved, _both_ways(list(gaps.values()), y, span, signs)))
    return Inputs(
        {aspect.column: Movement(share, moved) for moved, share, aspect in ranked},
        [aspect for moved, _, aspect in ranked if moved and aspect.column in moved_overall],
        [at for at, found in zip(gaps, emptied, strict=True) if found],
        all(s.together > s.bar and s.share.mean() >= LEAST_SHARE for s in (overall, within)),
    )


def _aspects(position: int, column: Column) -> dict[Aspect, Floats]:
    """The value of each aspect in each row, NaN where the cell is empty."""
    if column.levels is not None:
        return {
            Aspect(position, "level", int(code)): np.where(
                column.empty, np.nan, column.values == code
            )
            for code in column.commonest(_MOST_LEVELS)
        }
    scores = column.normal_scores()
    aspects = {Aspect(position, "size"): scores}
    if len(np.unique(scores[~column.empty])) > 2:  # the spread of two values repeats their size
        aspects[Aspect(position, "spread")] = np.abs(scores)
    return aspects


def _both_ways(
    aspects: Sequence[Array], y: Indices, span: Indices, signs: Array
) -> tuple[Scan, Scan]:
    """Scans over all rows, and within the classes."""
    values = np.array(aspects, float).reshape(len(aspects), len(y)).T
    return _scan_means(values, np.zeros_like(y), span, signs), _scan_means(values, y, span, signs)


def _scan_means(values: Floats, stratum: Indices, span: Indices, signs: Array) -> Scan:
    """Scan each column of `values` about its mean in each stratum. NaN counts for nothing."""
    centred, variance = np.zeros(values.shape), np.zeros(values.shape)
    for rows in groups(stratum):
        filled = ~np.isnan(values[rows])
        counts = np.maximum(filled.sum(axis=0), 1)
        deviations = np.where(filled, values[rows] - np.nansum(values[rows], axis=0) / counts, 0)
        deviations[np.abs(deviations) < 1e-9] = 0  # what rounding leaves of a constant
        centred[rows], variance[rows] = deviations, filled * np.sum(deviations**2, axis=0) / counts
    return scan(centred, signs, variance, span)


def _moved(found: Scan) -> Array:
    return (found.strength > found.bar) & (found.share >= LEAST_SHARE)


def _anything(found: Scan) -> bool:
    return bool(max(found.strength.max(), found.together) > found.bar)
