"""How much each column moves a task's scores, over rows like the task's."""

from typing import Any

import numpy as np

from .._arrays import Floats, spread
from .._model.rule import Rule
from .._model.state import Place, State
from .reasons import reasons, rule_at

# A share is known to about a tenth of itself from 100 rows. A smaller task takes in the rows
# before it, but no more than it must, since they may be unlike its own.
_FEWEST_ROWS, _MOST_ROWS = 100, 300
_MOST_SPARSE_ROWS = 5000  # since each column is in few of them
_MOST_CELLS = 2**23  # of the reasons, which are rows × columns × labels: 67 MB


def column_sizes(state: State, place: Place) -> Floats:
    """For each column, the mean absolute deviation of its reasons, summed over the classes.

    Deviations are from the column's mean reason, so the choice of a typical row drops out.
    """
    rows, weights = _rows_near(state, place.position)
    if state.features.sparse:
        return _sparse_sizes(rule_at(state, place), rows, weights)
    values = reasons(state, place, rows)[1]
    values = values - values[0]  # so that equal reasons have a mean of exactly zero
    values -= np.average(values, axis=0, weights=weights)
    return np.average(np.abs(values).sum(axis=2), axis=0, weights=weights)


def _sparse_sizes(rule: Rule, rows: Any, weights: Floats) -> Floats:
    """The same from the coefficients of a linear rule, as the reasons would be too many."""
    assert rule.linear is not None  # as every rule on sparse rows is
    coef = rule.linear[0]
    weights = weights / weights.sum()
    means = weights @ rows
    # Σ w |x − mean| is |mean| if all cells are empty, and each stored cell corrects that.
    cells = rows.tocoo()
    corrections = np.abs(cells.data - means[cells.col]) - np.abs(means[cells.col])
    deviations = np.abs(means)
    deviations += np.bincount(cells.col, weights[cells.row] * corrections, len(means))
    return deviations.clip(min=0) * np.abs(coef - coef.mean(axis=0)).sum(axis=0)


def _rows_near(state: State, position: int) -> tuple[Any, Floats]:
    """Checked rows that stand for a task, and their weights."""
    features, history = state.features, state.history
    if features.transformer is not None:  # the history holds only its output
        if features.sample is None:
            raise ValueError(
                "this model holds only its transformer's output, and no rows in your columns until "
                "it learns another task; use explain(rows).importance()"
            )
        return features.sample, np.ones(len(features.sample))

    span = history.span(position, position)
    start = max(min(span.start, span.stop - _FEWEST_ROWS), 0)
    stop = min(max(span.stop, start + _FEWEST_ROWS), len(history.rows))
    affordable = _MOST_CELLS // (features.width * len(history.classes.labels))
    most = _MOST_SPARSE_ROWS if features.sparse else min(_MOST_ROWS, max(affordable, 2))
    chosen = start + spread(stop - start, most)
    weights = history.rows["w"][chosen]
    return history.rows["X"][chosen], weights / weights.max()
