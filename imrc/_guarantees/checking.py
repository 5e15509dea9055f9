"""Before labels arrive: are these rows like the ones that were learned?"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Indices, spread
from .._data.periods import DAYS_A_YEAR
from .._model.rule import Rule, decide
from .._model.state import State
from .bounds import Question
from .faults import FEWEST_ROWS, Column, Fault, fault_of
from .findings import Finding
from .reference import Reference, sample, shares

# Samples have at most this many rows and cells. A share of 5,000 rows is exact to 0.007.
_MOST_ROWS, _MOST_CELLS, _LEAST_SAMPLE = 5000, 2_000_000, 200
_MOST_COLUMNS = 5000  # of more, so many are taken at even distances
_MOST_CLASSES = 20  # whose shares are tested: those that moved most
_MORE_OF_A_CLASS = 0.3  # the margin of its angle: from 1% to 15% of the rows, or from 50% to 78%


class Inspection(NamedTuple):
    """Findings, and about what share of the predictions they have changed."""

    findings: tuple[Finding, ...]
    changed: float


def inspected(state: State, X: Any, rule: Rule, question: Question) -> Inspection:
    """Compare mapped rows with the held ones."""
    history, position = state.history, question.position
    cells_a_row = X.shape[1] if isinstance(X, np.ndarray) else 1
    most_rows = min(max(_MOST_CELLS // cells_a_row, _LEAST_SAMPLE), _MOST_ROWS)
    reference = Reference.around(history, position, most_rows)
    new, old = X[sample(X.shape[0], most_rows)], history.rows["X"][reference.rows]
    predict = partial(decide, rule, factors=question.mistake.factors)
    predicted = predict(new)
    of_classes, jump = _class_shares(history.classes.labels, predicted, predict(old), reference)

    # Rows are usually of the period after the one that is named, or the latest.
    allowed_steps = question.steps + 1
    if not isinstance(X, np.ndarray):
        of_rows = _of_sparse_rows(new, old, reference, allowed_steps)
        return Inspection(of_rows + of_classes, 1.0 if of_rows else jump)
    faults = _faults(state, new, old, reference, allowed_steps)
    if not faults:
        return Inspection(of_classes, jump)

    # The faults have changed about as many predictions as sound values in their columns would.
    mended, columns = new.copy(), np.array(list(faults))
    near = np.argsort(np.abs(reference.rows - history.span(position, position).stop), kind="stable")
    donors = np.random.default_rng(0).choice(near[: max(len(near) // 4, _LEAST_SAMPLE)], len(new))
    mended[:, columns] = old[np.ix_(donors, columns)]
    changed = (int(np.count_nonzero(predict(mended) != predicted)) + 1) / (len(new) + 1)
    return Inspection(_named(state, faults) + of_classes, max(changed, jump))


def _faults(
    state: State, new: Floats, old: Floats, reference: Reference, steps: int
) -> dict[int, Fault]:
    history, faults = state.history, {}
    new = np.sort(new, axis=0)  # ordered values are ranked faster
    for j in spread(new.shape[1], _MOST_COLUMNS).tolist():
        if state.features.transformer is None and state.features.columns.kind(j) == "clock":
            continue
        novel = None
        if history.categorical[j]:
            novel = _novel(history.rows["X"][:, j], reference, max(steps - 2, 0))
        values = new[:, j], old[:, j], reference.periods, reference.own
        column = Column(*values, novel, steps, new.shape[1], _writer(state, j))
        if fault := fault_of(column):
            faults[j] = fault
    return faults


def _novel(column: Floats, reference: Reference, skipped: int) -> Array:
    """Whether the level of each reference row had no held row before its period.

    The `skipped` periods before it count with it, as the new rows follow so many unlearned ones.
    With one period only, whether it has no other row at all, as in Good and Turing's estimate.
    """
    codes = np.nan_to_num(column, nan=-1).astype(np.intp) + 1  # a gap gets the code 0
    if reference.periods[-1] == 0:
        return np.bincount(codes)[codes[reference.rows]] == 1
    first_rows = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    return (
        first_rows[codes[reference.rows]]
        >= reference.starts[np.maximum(reference.periods - skipped, 0)]
    )


def _writer(state: State, column: int) -> Callable[[float], str]:
    columns = state.features.columns
    kind = columns.kind(column) if state.features.transformer is None else "number"

    def show(value: float) -> str:
        if kind == "category":
            return next(
                repr(text) for text, code in columns.levels[column].items() if code == value
            )
        if kind == "date":  # held as years since 2000
            return str(np.datetime64("2000-01-01") + round(value * DAYS_A_YEAR))
        return _number(value)

    return show


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def _named(state: State, faults: dict[int, Fault]) -> tuple[Finding, ...]:
    if state.features.transformer is not None:
        j, (kind, text) = next(iter(faults.items()))
        outputs = f"{len(faults):,} of the transformer's outputs changed. Output {j} {text}"
        return (Finding(None, kind, _sentence(outputs)),)
    labels = state.features.columns.labels
    return tuple(
        Finding(labels[j], kind, _sentence(f"Column {labels[j]!r} {text}"))
        for j, (kind, text) in faults.items()
    )


def _of_sparse_rows(new: Any, old: Any, reference: Reference, steps: int) -> tuple[Finding, ...]:
    """Each of very many columns is too rare to judge, so a row's entries are judged together."""
    measures: dict[str, Callable[[Any], Array]] = {
        "A row's number of entries": lambda X: np.diff(X.indptr).astype(float),
        "The sum of a row's absolute values": lambda X: abs(X).sum(axis=1),
    }
    for name, measure in measures.items():
        values = measure(new), measure(old), reference.periods, reference.own
        column = Column(*values, None, steps, len(measures), _number)
        if fault := fault_of(column):
            return (Finding(None, fault.kind, _sentence(f"{name} {fault.text}")),)
    return ()


def _class_shares(
    labels: Array, now: Indices, before: Indices, reference: Reference
) -> tuple[tuple[Finding, ...], float]:
    """A finding on the class whose predicted share jumped most, if any did, and the harm to expect.

    The shares may truly have moved, but a larger jump is more likely a fault. So the share of the
    predictions that moved counts by its square.
    """
    if len(now) < FEWEST_ROWS:
        return (), 0.0
    now_shares, usual_shares = (np.bincount(c, None, len(labels)) / len(c) for c in (now, before))
    jumps = np.abs(now_shares - usual_shares)
    for label in np.argsort(-jumps, kind="stable")[:_MOST_CLASSES].tolist():
        rose = now_shares[label] > usual_shares[label]
        new, old = ((predicted == label) == rose for predicted in (now, before))
        found = shares(new, old, reference.periods, reference.own)
        if found.exceed_by(_MORE_OF_A_CLASS):
            text = (
                f"The class '{labels[label]}' is predicted for {now_shares[label]:.0%} of the "
                f"rows, against {usual_shares[label]:.0%} of those learned."
            )
            return (Finding(None, "class_shares", text),), float(jumps.sum() / 2) ** 2
    return (), 0.0


def _sentence(text: str) -> str:
    return text if text.endswith("?") else f"{text}."
