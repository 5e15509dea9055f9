"""All that a scoring file tells of the rows' values. None of it rests on fewer than five rows."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from .._arrays import Array, Floats, Indices
from .._data.columns import UNKNOWN_LEVEL, Columns
from .._data.history import NO_ID, History
from .function import GAP, Inputs

FEWEST = 5  # rows; the usual least cell of published statistics
FEWEST_IN_ALL = 4 * FEWEST  # two knots, and the values that are passed over on either side
_KNOTS = 32  # as many as a gap has stand-ins
_MOST_LEVELS = 2000  # of a column; each costs a name, and a weight for every hidden unit


@dataclass(frozen=True, eq=False)
class Outline:
    """By column, what is kept. Rows that share an id and a value count as one.

    Attributes:
        knots: Of a number, rising. With fewer than two, it is taken as constant.
        levels: Of a category, the model's codes of the kept ones. A position there is the new code.
    """

    knots: dict[int, Floats]
    levels: dict[int, Indices]

    @classmethod
    def of(cls, history: History) -> Self:
        X, knots, levels = np.asarray(history.rows["X"]), {}, {}
        for j, is_category in enumerate(history.categorical):
            rows = np.flatnonzero(X[:, j] >= 0 if is_category else ~np.isnan(X[:, j]))
            if is_category:
                levels[j] = common(history, rows, X[rows, j])[:_MOST_LEVELS].astype(np.intp)
            else:
                knots[j] = _knots(_once_an_id(history, rows, X[rows, j]))
        return cls(knots, levels)

    def columns(self, columns: Columns) -> Columns:
        """The model's, with the kept levels under their new codes."""
        levels = dict(columns.levels)
        for j, kept in self.levels.items():
            texts = columns.texts(j)
            levels[j] = {texts[old]: new for new, old in enumerate(kept.tolist())}
        return replace(columns, levels=levels)

    def blurred(self, X: Floats, snap: bool = False) -> Floats:
        """Held rows as the file sees them; with `snap`, each number at the nearest knot."""
        blurred = np.array(X)
        for j, kept in self.levels.items():
            codes = np.full(int(np.fmax.reduce(np.r_[X[:, j], kept], initial=0)) + 2, UNKNOWN_LEVEL)
            codes[kept] = np.arange(len(kept))
            blurred[:, j] = codes[np.fmax(X[:, j], UNKNOWN_LEVEL).astype(np.intp)]
        for j, knots in self.knots.items():
            if snap or len(knots) < 2:
                nearest = ((knots[1:] + knots[:-1]) / 2).searchsorted(X[:, j])
                blurred[:, j] = np.append(knots, np.nan)[nearest]
        return np.where(np.isnan(X), X, blurred)  # gaps and texts stay

    def as_held(self, X: Floats) -> Floats:
        """Blurred rows with the model's codes."""
        held = X.copy()
        for j, kept in self.levels.items():
            known = X[:, j] >= 0
            held[known, j] = kept[X[known, j].astype(np.intp)]
        return held

    def origin(self) -> Floats:
        """The row with each number at its first knot, and no known level."""
        row = np.full(len(self.knots) + len(self.levels), float(UNKNOWN_LEVEL))
        row[list(self.knots)] = [np.append(knots, np.nan)[0] for knots in self.knots.values()]
        return row

    def inputs(self, ramps: int, has_gaps: Array) -> Inputs:
        """With about so many for a number, one for each level, and one for these columns' gaps."""
        numbers = []
        for j, knots in self.knots.items():
            at = np.linspace(0, len(knots) - 1, min(ramps + 1, len(knots))).round().astype(np.intp)
            ends = knots[at]
            if len(ends) > 2:  # a curve may go on beyond the knots, for as far again
                ends = np.r_[2 * ends[0] - ends[-1], ends, 2 * ends[-1] - ends[0]]
            numbers += [(j, low, high) for low, high in pairwise(ends)]
        others = [(j, code) for j, kept in self.levels.items() for code in range(len(kept))]
        others += [(j, GAP) for j in np.flatnonzero(has_gaps & ~np.isnan(self.origin())).tolist()]
        of_numbers, lows, highs = np.reshape(numbers, (-1, 3)).T
        of_others, levels = np.reshape(others, (-1, 2)).T.astype(np.intp)
        return Inputs(np.append(of_numbers, of_others).astype(np.intp), lows, highs, levels)


def common(history: History, rows: Indices, values: Array) -> Array:
    """Of values that these held rows have, those that enough rows share, the commonest first."""
    distinct, counts = np.unique(_once_an_id(history, rows, values), return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= FEWEST)]]


def _once_an_id(history: History, rows: Indices, values: Array) -> Array:
    """The values in order, without those that an id repeats."""
    order = np.lexsort([ids := history.rows["id"][rows], values])
    values, ids = values[order], ids[order]
    repeats = (values[1:] == values[:-1]) & (ids[1:] == ids[:-1]) & (ids[1:] != NO_ID)
    return np.delete(values, 1 + np.flatnonzero(repeats))


def _knots(ordered: Floats) -> Floats:
    """The means of disjoint runs of five values or more, which are shorter toward the tails.

    The four outermost on either side are passed over, since an outlier would show in any mean.
    """
    inner = ordered[FEWEST - 1 : 1 - FEWEST]
    if not (count := min(len(inner) // FEWEST, _KNOTS)):
        return inner[:0]
    shares = (1 - np.cos(np.linspace(0, np.pi, count + 1))) / 2
    edges = FEWEST * np.arange(count + 1) + (shares * (len(inner) - FEWEST * count)).astype(np.intp)
    means = np.add.reduceat(inner, edges[:-1]) / np.diff(edges)
    return np.unique(means.clip(inner[edges[:-1]], inner[edges[1:] - 1]))  # equal ones stay equal
