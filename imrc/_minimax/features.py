"""From a table's columns, with their codes and gaps, to the features that the method needs.

The robust variant makes features afresh for each classifier's rows (`standardising`). The published
variant carries its moments on, so it only ever adds features at the end (`after`). A task's moments
then stay valid as the table grows: a feature that came later is zero there, with no variance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._arrays import Array, Floats, Indices, has_gaps
from .._model.words import WordScores

NUMBER, GAP = -2, -3  # in place of a level's code; −1 is the code of an unknown level

# Each level costs a dense feature. The commonest of a column get one, up to this many,
_MOST_LEVELS = 300
# and in a very large task only as many as let all fit these cells (400 MB), but at least 20.
_MOST_CELLS, _FEWEST_LEVELS = 50_000_000, 20
# A spread below this share of a column's size is rounding: hundreds of units in the last place.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """What each feature is. All four have an entry for each.

    Attributes:
        column: The table's column that it comes from.
        level: The code that it indicates, or GAP for an empty cell, or NUMBER for the value.
        centre: What is subtracted from it.
        scale: What it is then divided by, or 0 while it is constant.
    """

    column: Indices
    level: Indices
    centre: Floats
    scale: Floats

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0), np.empty(0))

    @property
    def width(self) -> int:
        return len(self.column)

    @property
    def source(self) -> Indices:
        """For each feature, the user's column that it comes from."""
        return self.column

    @property
    def parts(self) -> tuple[Indices, Indices, Floats, Floats]:
        return self.column, self.level, self.centre, self.scale

    @cached_property
    def factor(self) -> Floats:
        """1 / scale, and 0 for a constant."""
        return 1 / np.where(self.scale > 0, self.scale, np.inf)

    def units(self, width: int) -> Floats:
        """What scales each of `width` columns of a τ: 1 for the constant, 0 for a later feature."""
        return np.concatenate([[1], self.factor, np.zeros(width - 1 - self.width)])

    @classmethod
    def standardising(cls, X: Floats, categorical: Array, weights: Floats) -> tuple[Self, Floats]:
        """Features of mean 0 and variance 1 under weights that sum to 1, and X as such features."""
        found = cls.none()._with_features_of(X, categorical)
        features = found.centred(X)
        if has_gaps(features):
            known = ~np.isnan(features)
            means = weights @ np.where(known, features, 0) / (weights @ known)
            features = np.where(known, features, means)
        means = weights @ features
        features -= means
        centre, scale = found.centre + means, np.sqrt(weights @ np.square(features))
        scale[scale <= _ROUNDING * np.abs(centre)] = 0
        mapping = replace(found, centre=centre, scale=scale)
        features *= mapping.factor
        return mapping, features

    def after(self, X: Floats, categorical: Array) -> Self:
        """The map that has also seen a task's rows.

        A number keeps its mean in the first task that had it as its centre. Its scale is its
        largest root mean square in any task so far. Moments are tracked before that division,
        which changes the minimax problem only in how well the solver does on it.
        """
        column, level, centre, scale = self._with_features_of(X, categorical).parts
        number = level == NUMBER
        spread = np.sqrt(known_means((X[:, column[number]] - centre[number]) ** 2))
        spread[spread <= _ROUNDING * np.abs(centre[number])] = 0
        scale[number] = np.maximum(scale[number], spread)
        return type(self)(column, level, centre, scale)

    def centred(self, X: Floats) -> Floats:
        """The features of the rows before the division by `scale`. A number's gap stays NaN."""
        features, is_number = np.asarray(X).take(self.column, axis=1), self.level == NUMBER
        if not is_number.all():
            indicators = (features == self.level) | (np.isnan(features) & (self.level == GAP))
            features = np.where(is_number, features, indicators)
        features -= self.centre
        return features

    def scaled(self, centred: Floats) -> Floats:
        return centred * self.factor

    def in_table_units(self, coef: Floats, intercept: Floats) -> tuple[Floats, Floats] | None:
        """The same scores from the table's own rows without gaps, unless it has categories."""
        if np.any(self.level >= 0):
            return None
        number, coef = self.level == NUMBER, coef * self.factor
        by_column = np.zeros((len(coef), self.column.max() + 1))
        by_column[:, self.column[number]] = coef[:, number]
        return by_column, intercept - coef @ self.centre

    def _with_features_of(self, X: Floats, categorical: Array) -> Self:
        """With a feature for each number, level and column with gaps that has none yet."""
        gaps = np.isnan(X)
        categories = np.flatnonzero(categorical).tolist()
        affordable = _MOST_CELLS // (len(X) * len(categories) or 1)
        most = min(_MOST_LEVELS, max(affordable, _FEWEST_LEVELS))
        numbers = self._lacking(NUMBER, ~categorical & ~gaps.all(axis=0))
        # The new features, as (column, level, centre, scale), where one number stands for all.
        new: list[tuple[Any, ...]] = [(numbers, NUMBER, known_means(X[:, numbers]), 0.0)]
        new += [(self._lacking(GAP, np.any(gaps, axis=0)), GAP, 0.0, 1.0)]
        new += [(j, self._new_levels(j, X[:, j], most), 0.0, 1.0) for j in categories]
        parts = [self.parts, *(np.broadcast_arrays(*features) for features in new)]
        return type(self)(*map(np.concatenate, zip(*parts, strict=True)))

    def _lacking(self, level: int, wanted: Array) -> Indices:
        """Those of the `wanted` columns, a boolean for each, that have no such feature yet."""
        wanted[self.column[self.level == level]] = False
        return np.flatnonzero(wanted)

    def _new_levels(self, column: int, codes: Floats, most: int) -> Indices:
        """The levels that a column gains, the commonest first, until it has `most`."""
        known = self.level[(self.column == column) & (self.level >= 0)]
        levels, counts = np.unique(codes[codes >= 0].astype(np.intp), return_counts=True)
        levels = levels[np.argsort(-counts, kind="stable")]
        return levels[~np.isin(levels, known)][: max(most - len(known), 0)]


@dataclass(frozen=True, eq=False)
class WithWords(FeatureMap):
    """The features of a table that has gained, for each hashed column, its words' class scores."""

    words: list[WordScores]
    origins: Indices  # for each column of that table, the user's column that it comes from

    @property
    def source(self) -> Indices:
        return self.origins[self.column]

    def centred(self, X: Floats) -> Floats:
        return super().centred(np.hstack([X, *(one.scores(X) for one in self.words)]))

    def in_table_units(self, coef: Floats, intercept: Floats) -> None:
        return None

    def word_scores(self, coef: Floats) -> list[WordScores]:
        """What the words add to scores that have these coefficients, labels × features."""
        slopes, is_number = (coef * self.factor).T, self.level == NUMBER
        return [
            one._replace(coef=one.coef @ slopes[is_number & (self.source == one.column)])
            for one in self.words
        ]


class AsGiven(FeatureMap):
    """The published method's own features: a table's numbers, neither shifted nor scaled."""

    def __init__(self, width: int) -> None:
        super().__init__(np.arange(width), np.full(width, NUMBER), np.zeros(width), np.ones(width))

    def units(self, width: int) -> Any:
        return 1.0

    def after(self, X: Floats, categorical: Array) -> Self:
        return self

    def centred(self, X: Floats) -> Floats:
        return X

    def scaled(self, centred: Floats) -> Floats:
        return centred


def known_means(X: Floats) -> Floats:
    """The mean of each column without its gaps, and 0 for one that is empty."""
    if not has_gaps(X):
        return X.mean(axis=0)
    known = ~np.isnan(X)
    return np.where(known, np.asarray(X), 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)


def filled(X: Floats, values: Floats | None = None) -> Floats:
    """X with each gap taking its column's value, by default the mean of its other cells."""
    if not has_gaps(X):
        return X
    return np.where(np.isnan(X), known_means(X) if values is None else values, np.asarray(X))
