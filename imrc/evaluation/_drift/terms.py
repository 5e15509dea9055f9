"""The terms of the flexible model on which the rule is tested."""

from __future__ import annotations

from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from ..._arrays import Array, Floats
from .._columns import Column

_MOST_TERMS = 150
_MOST_PAIRED = 12  # their 66 products see a rule, such as XOR, that no single column shows
_MOST_LEVELS = 12
_KNOTS = (-1.0, 1.0)  # in normal scores: with the bend at 0, four straight pieces
_GRID = np.linspace(-1.6, 1.6, 5)  # normal scores again: from the 5th percentile to the 95th
_TELLING = 3  # standard errors by which a column must be tied to the label


class Term(NamedTuple):
    """A value for each row, made from the columns at these positions."""

    columns: tuple[int, ...]
    values: Floats
    tested: bool = True  # the others only let the fitted rule bend
    paired: bool = False  # whether it may be a factor of a product


def terms_of(columns: dict[int, Column], target: Floats, moving: list[int]) -> list[Term]:
    """Standardised terms. Where there are too many, those most tied to the label are kept.

    That choice looks at all periods as one, so it does not favour a term that seems to change.
    """
    single = [term for at, column in columns.items() for term in _own_terms(at, column, target)]
    single.sort(key=lambda term: (not term.paired, -abs(term.values @ target)))
    factors = [term for term in single if term.paired][:_MOST_PAIRED]
    products = [
        Term(a.columns + b.columns, a.values * b.values, a.tested and b.tested)
        for a, b in combinations(factors, 2)
        if a.columns != b.columns
    ]
    by_tie = sorted(single, key=lambda term: -abs(term.values @ target))
    leading = list(dict.fromkeys(term.columns[0] for term in by_tie))
    return single[:_MOST_TERMS] + _standardised(products + _bumps(columns, moving, leading))


def _bumps(columns: dict[int, Column], moving: list[int], leading: list[int]) -> list[Term]:
    """Terms that let the rule take any shape over a moving number and a leading one.

    Rows that move on to where the model fits badly would otherwise pass for a new rule.
    """
    moving, leading = (
        [at for at in some if columns[at].levels is None] for some in (moving, leading)
    )
    pairs = {(min(a, b), max(a, b)) for a in moving[:2] for b in leading[:3] if a != b}

    def grid(at: int) -> Floats:
        distances = np.nan_to_num(columns[at].normal_scores()) - _GRID[:, None]
        return np.exp(-((distances / (_GRID[1] - _GRID[0])) ** 2))

    return [
        Term(pair, first * second, tested=False)
        for pair in sorted(pairs)
        for first, second in product(*map(grid, pair))
    ]


def _own_terms(position: int, column: Column, target: Floats) -> list[Term]:
    at, empty = (position,), column.empty
    if empty.all():
        return []
    if column.levels is not None:
        terms = [
            Term(at, _filled(column.values == code, empty), paired=rank < 2)
            for rank, code in enumerate(column.commonest(_MOST_LEVELS))
        ]
    else:
        scores = column.normal_scores()
        terms = [Term(at, _filled(scores, empty), paired=True)]
        if len(np.unique(scores[~empty])) > 2:
            terms.append(Term(at, _filled(np.abs(scores), empty)))
            terms += [Term(at, _filled(np.abs(scores - k), empty), tested=False) for k in _KNOTS]
    terms = _standardised(terms)
    # Where a telling column is empty the others stand in for it, which is no change in the rule.
    chance = target.std() * np.sqrt(len(target))  # of a standardised term's product with the target
    telling = any(abs(term.values @ target) > _TELLING * chance for term in terms)
    return terms + _standardised([Term(at, empty.astype(float), tested=False, paired=telling)])


def _filled(values: Array, empty: Array) -> Floats:
    return np.where(empty, values[~empty].mean(), values)


def _standardised(terms: list[Term]) -> list[Term]:
    return [
        term._replace(values=(term.values - term.values.mean()) / deviation)
        for term in terms
        if (deviation := term.values.std()) > 1e-9
    ]
