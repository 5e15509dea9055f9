"""Why a row got its scores, and which columns a rule rests on, in the user's own columns."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _arguments
from .._arrays import Array, Floats, spread
from .._data.frames import Cells, vector
from .._data.values import level_of
from .._model.decision import Decision
from .._model.rule import IMPOSSIBLE, Rule
from .._model.state import Place, State

_MOST_VALUES = 2**27  # rows × columns × classes of one explanation: a gigabyte
_VALUES_AT_ONCE = 2**21  # so that working arrays stay small beside that
_ROUNDING = 1e-12  # a reason below this share of the scores is no reason
_LETTERS_SHOWN = 60  # of a text, so that a reason fits on a line
# A column's share is known to a tenth of itself from 100 rows. A sparse column is in few rows.
_FEWEST_ROWS, _MOST_ROWS, _MOST_SPARSE_ROWS = 100, 300, 5000


class Reason(NamedTuple("Reason", [("column", str | int), ("effect", float)])):
    """A column, and how much it raises a class's score in one row. It unpacks as that pair.

    Attributes:
        value: The row's cell in that column, or None for a gap.
    """

    value: Any = None

    def __str__(self) -> str:
        is_date = isinstance(self.value, np.datetime64)  # which is shown no finer than it is
        text = np.datetime_as_string(self.value, "auto") if is_date else level_of(self.value) or ""
        cell = f"= {text[:_LETTERS_SHOWN]}{'…' * (len(text) > _LETTERS_SHOWN)}"
        cell = "is empty" if self.value is None else cell
        return f"{self.column} {cell} ({self.effect:+.2g})"

    def __repr__(self) -> str:
        return f"Reason(column={self.column!r}, value={self.value!r}, effect={self.effect!r})"


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The scores of some rows, split among their columns.

    Attributes:
        columns: The name of each column, or without one its position.
        classes: The labels, in the order of every last axis.
        predicted: The label that `predict` gives each row.
        base: Rows × classes: the scores of a typical row, and whatever moves all classes alike.
        values: Rows × columns × classes: what each cell adds, compared with the typical row's.
            Above zero it speaks for the class. Over the classes it sums to zero.

    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> reason = imrc.AutoIMRC().fit(X, X[:, 1] > 0).explain([[0, 2, 0]]).top(1)[0][0]
    >>> reason.column, reason.value
    (1, 2.0)
    """

    columns: tuple[str | int, ...]
    classes: Array
    predicted: Array
    base: Floats
    values: Floats
    _cells: Cells

    def __repr__(self) -> str:
        leading = sorted(self.importance().items(), key=lambda item: -item[1])[:3]
        shown = ", ".join(f"{column!r} {share:.0%}" for column, share in leading)
        return f"Explanation(rows={len(self.base)}, led by {shown})"

    @property
    def scores(self) -> Floats:
        """Rows × classes, as `decision_function` gives them."""
        return self.base + self.values.sum(axis=1)

    def importance(self) -> dict[str | int, float]:
        """Each column's share in the reasons of these rows. The shares sum to 1."""
        return _shares(self.columns, np.abs(self.values).sum(axis=(0, 2)))

    def top(self, count: int = 3, of_class: Any = None) -> list[list[Reason]]:
        """For each row, up to `count` columns that speak for a class, the strongest first.

        `of_class` is one label, or one for each row. By default it is the predicted class.
        """
        count, rows = _arguments.count("count", count), len(self.base)
        labels = self.predicted if of_class is None else of_class
        labels = vector([labels] * rows if np.ndim(labels) == 0 else labels, "of_class", rows)
        matches = labels.astype(object)[:, None] == self.classes.astype(object)
        if unknown := labels[~matches.any(axis=1)].tolist():
            raise ValueError(f"of_class must be among {self.classes.tolist()}; got {unknown[0]!r}")
        effects = self.values[np.arange(rows), :, matches.argmax(axis=1)]  # rows × columns
        strongest = np.argsort(-effects, axis=1, kind="stable")[:, :count].tolist()

        def reason(row: int, column: int) -> Reason:
            found = Reason(self.columns[column], float(effects[row, column]))
            found.value = self._cells.value(row, column)
            return found

        return [[reason(i, j) for j in strongest[i] if effects[i, j] > 0] for i in range(rows)]


def explain(state: State, rows: Any, task: Any, decision: Decision) -> Explanation:
    features, labels = state.features, state.history.classes.labels
    table = features.opened(rows)
    count, per_row = table.shape[0], features.width * len(labels)
    if count * per_row > _MOST_VALUES:
        raise ValueError(
            f"explaining {count:,} rows takes {8e-9 * count * per_row:,.1f} GB; give at most "
            f"{_MOST_VALUES // per_row:,} rows at a time"
        )
    given = Cells(None, table.toarray(), {}) if features.sparse else deepcopy(table)
    cells = table if features.sparse else features.columns.rows(table)  # which writes to `table`
    base, predicted = np.empty((count, len(labels))), np.empty(count, np.intp)
    values, step = np.empty((count, features.width, len(labels))), _VALUES_AT_ONCE // per_row + 1
    for (position, steps), members in state.places(task, count):
        rule, positions = state.rule(position, "all", steps), np.arange(count)[members]
        for start in range(0, len(positions), step):
            some = positions[start : start + step]
            base[some], values[some] = _split_scores(state, rule, cells[some])
            predicted[some] = decision.apply(rule, features.mapped(cells[some], state.width))
    columns = tuple(features.columns.labels)
    return Explanation(columns, labels.copy(), labels[predicted], base, values, given)


def importance(state: State, place: Place, most: int = _MOST_ROWS) -> dict[str | int, float]:
    """In proportion to the mean absolute deviation of a column's reasons, summed over the classes.

    Deviations are from the column's mean reason, so the choice of a typical row drops out.
    """
    position, steps = place
    rule, (rows, weights) = state.rule(position, "all", steps), _rows_near(state, position, most)
    if state.features.sparse:  # the reasons would be too many, but the rule is linear
        assert rule.linear is not None
        coef, means, cells = rule.linear[0], weights @ rows, rows.tocoo()
        # Σ w |x − mean| is |mean| if all cells are empty, and each stored cell corrects that.
        corrections = np.abs(cells.data - means[cells.col]) - np.abs(means[cells.col])
        sizes = np.abs(means) + np.bincount(cells.col, weights[cells.row] * corrections, len(means))
        sizes = sizes.clip(min=0) * np.abs(coef - coef.mean(axis=0)).sum(axis=0)
    else:
        values = _split_scores(state, rule, rows)[1]
        values = values - values[0]  # so that equal reasons have a mean of exactly zero
        sizes = weights @ np.abs(values - np.average(values, 0, weights)).sum(axis=2)
    return _shares(state.features.columns.labels, sizes)


def _shares(columns: Any, sizes: Floats) -> dict[str | int, float]:
    sizes = sizes if sizes.any() else np.ones(len(sizes))  # no column has any say
    return dict(zip(columns, (sizes / sizes.sum()).tolist(), strict=True))


def _rows_near(state: State, position: int, most: int) -> tuple[Any, Floats]:
    """Checked rows that stand for a task, and their weights, which sum to 1."""
    features, history = state.features, state.history
    if features.transformer is not None:  # the history holds only its output
        if features.sample is None:
            raise ValueError(
                "this model holds only its transformer's output, and no rows in your columns until "
                "it learns another task; use explain(rows).importance()"
            )
        return features.sample, np.full(len(features.sample), 1 / len(features.sample))
    # A small task takes in the rows before it, but no more than it must: they may be unlike it.
    span = history.span(position, position)
    start = max(min(span.start, span.stop - _FEWEST_ROWS), 0)
    stop = min(max(span.stop, start + _FEWEST_ROWS), len(history.rows))
    affordable = 2**23 // (features.width * len(history.classes.labels))  # 67 MB of reasons
    most = _MOST_SPARSE_ROWS if features.sparse else min(most, max(affordable, 2))
    chosen = start + spread(stop - start, most)
    weights = history.rows["w"][chosen] / history.rows["w"][chosen].max()
    return history.rows["X"][chosen], weights / weights.sum()


def _split_scores(state: State, rule: Rule, rows: Floats) -> tuple[Floats, Floats]:
    """The base (rows × labels) and values (rows × columns × labels) of some checked rows."""
    is_plain = state.features.transformer is None
    base, values = rule.reasons(rows) if is_plain else _shapley_values(state, rule, rows)
    # What raises all classes alike favours none, so it moves to the base.
    exists = base[0] > IMPOSSIBLE
    common = values @ (exists / exists.sum())  # rows × columns
    values -= common[:, :, None] * exists
    base = base + common.sum(axis=1, keepdims=True) * exists
    values[np.abs(values) <= _ROUNDING * np.abs(base * exists).max(axis=1)[:, None, None]] = 0
    return base, values


def _shapley_values(state: State, rule: Rule, rows: Floats) -> tuple[Floats, Floats]:
    """Put a row's cells into a typical row one by one, and credit each with the change in scores.

    An order of the columns and its reverse are exact where columns interact in pairs. Each order
    costs a transform for every column, so only a narrow table gets more than that.
    """
    features, width, random = state.features, rows.shape[1], np.random.default_rng(0)
    orders = [random.permutation(width) for _ in range(4 if width <= 64 else 1)]
    orders += [order[::-1] for order in orders]

    assert features.filling is not None  # as with every transformer
    typical, categories = features.filling.means.copy(), features.columns.categories
    typical[categories] = features.commonest_levels()[categories]

    base = rule.scores(features.mapped(typical[None], state.width)).repeat(len(rows), axis=0)
    values = np.zeros((*rows.shape, base.shape[1]))
    for order in orders:
        cells, before = np.tile(typical, (len(rows), 1)), base.copy()
        for column in order:
            unlike = np.flatnonzero(rows[:, column] != typical[column])
            cells[unlike, column] = rows[unlike, column]
            after = rule.scores(features.mapped(cells[unlike], state.width))
            values[unlike, column] += after - before[unlike]
            before[unlike] = after
    return base, values / len(orders)
