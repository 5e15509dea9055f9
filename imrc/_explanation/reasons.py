"""A rule's scores, split among the user's columns."""

import numpy as np

from .._arrays import Floats
from .._model.rule import IMPOSSIBLE, Rule
from .._model.state import Place, State

# Through a transformer each order of the columns costs a transform for every column. An order and
# its reverse are exact where columns interact in pairs, and a narrow table can afford more.
_ORDERS, _NARROW_COLUMNS = 4, 64
_ROUNDING = 1e-12  # a reason below this share of the scores is no reason


def reasons(state: State, place: Place, rows: Floats) -> tuple[Floats, Floats]:
    """The base (rows × labels) and values (rows × columns × labels) of some checked rows."""
    rule = rule_at(state, place)
    if state.features.transformer is None:
        base, values = rule.reasons(rows)
    else:
        base, values = _through_transformer(state, rule, rows)

    # What raises all classes alike favours none, so it moves to the base.
    exists = base[0] > IMPOSSIBLE
    common = values @ (exists / exists.sum())  # rows × columns
    values -= common[:, :, None] * exists
    base = base + common.sum(axis=1, keepdims=True) * exists
    values[np.abs(values) <= _ROUNDING * np.abs(base * exists).max(axis=1)[:, None, None]] = 0
    return base, values


def rule_at(state: State, place: Place) -> Rule:
    return state.rule(place.position, "all", place.steps)


def _through_transformer(state: State, rule: Rule, rows: Floats) -> tuple[Floats, Floats]:
    """Shapley values, from a few fixed orders of the columns.

    Starting from a typical row, put in a row's cells one by one, and credit each column with the
    change in the scores. The changes add up to the row's scores in any order.
    """

    def scores(cells: Floats) -> Floats:
        return rule.scores(state.features.mapped(cells, state.width))

    typical, width = _typical_row(state), rows.shape[1]
    random = np.random.default_rng(0)
    orders = [random.permutation(width) for _ in range(_ORDERS if width <= _NARROW_COLUMNS else 1)]
    orders += [order[::-1] for order in orders]

    base = scores(typical[None]).repeat(len(rows), axis=0)
    values = np.zeros((*rows.shape, base.shape[1]))
    for order in orders:
        cells, before = np.tile(typical, (len(rows), 1)), base.copy()
        for column in order:
            unlike = np.flatnonzero(rows[:, column] != typical[column])
            cells[unlike, column] = rows[unlike, column]
            after = scores(cells[unlike])
            values[unlike, column] += after - before[unlike]
            before[unlike] = after
    return base, values / len(orders)


def _typical_row(state: State) -> Floats:
    """The mean of each number in the first task, and the commonest level of each category."""
    features = state.features
    assert features.filling is not None  # as with every transformer
    typical = features.filling.means.copy()
    for column in features.columns.categories:
        codes = np.empty(0) if features.sample is None else features.sample[:, column]
        codes = codes[codes >= 0].astype(np.intp)
        typical[column] = np.bincount(codes).argmax() if len(codes) else np.nan
    return typical
