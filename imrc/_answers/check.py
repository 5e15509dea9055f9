"""Before labels arrive: are these rows like the ones that were learned?"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from .._arrays import Array, Floats, Indices, spread
from .._data.bags import has_bag
from .._data.time import DAYS_A_YEAR
from .._model.state import Place, State
from .explain import importance
from .marks import FEW_DEVIATIONS, FEWEST_ROWS, Sign, Tally, column_signs
from .movement import Periods
from .relations import concordances

_MOST_ROWS, _MOST_COLUMNS = 5000, 5000  # a share of so many rows is exact to 0.007
_MOST_CELLS, _LEAST_SAMPLE = 2_000_000, 200  # wide rows get a smaller sample, of 16 MB
_PREDICTED_ROWS = 1000  # to predict is costly, and only a large jump of a class counts
_RECORD = 1.25  # a move must pass the largest that was learned by a quarter
# Sound periods allow few findings, which are best spent on the columns that move the model. So a
# limit's deviations are divided by the column's weight, √(10 · importance), within these bounds.
_LEAST_WEIGHT, _MOST_WEIGHT = 0.8, 1.25
_WEIGHED_ROWS = 50  # they give a column's importance to a seventh of itself
_RELATED = 50  # relations cost the square of the columns, so they are sought among so many


@dataclass(frozen=True)
class Finding:
    """One way in which rows differ from those that were learned.

    Attributes:
        column: Its name, or without one its position. None for the rows as a whole.
        kind: "range", "units", "empty", "constant", "levels", "value", "relation" or
            "class_shares".
        text: A sentence for people, which names the column.
    """

    column: str | int | None
    kind: str
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Check:
    """Whether rows are like those that were learned.

    Attributes:
        findings: At most one for each column, and then any about the rows as a whole.
        estimated_error: Of `predict` on these rows; NaN with no evidence. With findings it is
            pessimistic, since it counts as wrong every prediction that they may have changed.
        columns: For each column that was judged, how far it moved as a share of what a sound period
            may do. It is 0 for no move, and above 1 the column has a finding.

    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> finding = imrc.AutoIMRC().fit(X, X[:, 0] > 0).check(X * [1, 100]).findings[0]
    >>> finding.column, finding.kind
    (1, 'units')
    """

    findings: tuple[Finding, ...]
    estimated_error: float
    columns: dict[str | int, float] = field(default_factory=dict, hash=False)

    @property
    def ok(self) -> bool:
        """Whether nothing was found."""
        return not self.findings

    def to_dict(self) -> dict[str, Any]:
        """As JSON takes it, with None for NaN."""
        error = None if math.isnan(self.estimated_error) else self.estimated_error
        findings = [asdict(finding) for finding in self.findings]
        columns = [{"column": name, "change": change} for name, change in self.columns.items()]
        return {"ok": self.ok, "findings": findings, "estimated_error": error, "columns": columns}

    def __str__(self) -> str:
        lines = [finding.text for finding in self.findings] or ["The rows are like those learned."]
        if not math.isnan(self.estimated_error):
            at_most = "" if self.ok else "up to "
            lines.append(f"Estimated error: {at_most}{self.estimated_error:.1%}")
        return "\n".join(lines)


def sample_rows(X: Any) -> Any:
    """As many as are looked at. They are drawn at random, since rows may come in cycles."""
    rows, most = X.shape[0], _most_rows(X)
    return X if rows <= most else X[np.sort(np.random.default_rng(0).choice(rows, most, False))]


def _most_rows(X: Any) -> int:
    cells = X.shape[1] if isinstance(X, np.ndarray) else 1
    return min(max(_MOST_CELLS // cells, _LEAST_SAMPLE), _MOST_ROWS)


def inspect_rows(
    state: State, place: Place, new: Any, predict: Callable[[Any], Indices]
) -> tuple[tuple[Finding, ...], float, dict[str | int, float]]:
    """Of mapped rows: findings, about what share of predictions they changed, `Check.columns`."""
    history, periods = state.history, Periods(state.history, *place, _most_rows(new))
    old, predicted = history.rows["X"][periods.rows], predict(new)
    fewer = Periods(history, *place, min(_most_rows(new), _PREDICTED_ROWS))
    usual = predict(history.rows["X"][fewer.rows])
    of_classes, changed = _find_class_jump(usual, predicted, history.classes.labels, fewer)

    if state.features.sparse:  # each column is too rare to judge, so a row is judged as a whole
        for name, measure in (
            ("A row's number of entries", lambda X: np.diff(X.indptr).astype(float)),
            ("The sum of a row's absolute values", lambda X: abs(X).sum(axis=1)),
        ):
            column = Tally(np.append(measure(old), measure(new)), len(periods.rows))
            if found := _judge(column_signs(column, periods, _show_number), periods, None, name)[1]:
                return (found, *of_classes), 1.0, {}
        return tuple(of_classes), changed, {}

    changes, faults = _judge_columns(state, place, np.concatenate([old, new]), periods)
    if faults:
        # They have changed about as many predictions as sound values in their columns would.
        distances = np.abs(periods.rows - history.span(place[0], place[0]).stop)
        near = np.argsort(distances, kind="stable")[: max(len(old) // 4, _LEAST_SAMPLE)]
        mended, columns = new.copy(), np.array(list(faults))
        mended[:, columns] = old[np.ix_(np.random.default_rng(0).choice(near, len(new)), columns)]
        changed = max(changed, float(np.sum(predict(mended) != predicted) + 1) / (len(new) + 1))
    findings = [faults[j] for j in sorted(faults)]
    figures: dict[str | int, float] = {}
    if state.features.transformer is None:
        figures = {state.features.columns.labels[j]: change for j, change in changes.items()}
    elif findings:
        text = f"{len(faults):,} of the transformer's outputs changed. {findings[0].text}"
        findings = [Finding(None, findings[0].kind, text)]
    return (*findings, *of_classes), changed, figures


def _judge(
    signs: Iterable[Sign], periods: Periods, column: Any, subject: str, weight: float = 1
) -> tuple[float, Finding | None]:
    """The largest move as a share of its limit, and a finding on the first that is too large."""
    split, largest, finding = len(periods.rows), 0.0, None
    signs = [sign for sign in signs if sign.either_way or sign.marks[split:].any()]
    moves = periods.moves([sign.marks for sign in signs]) if signs else []
    for sign, move in zip(signs, moves, strict=True):
        rise, margin = abs(move.rise) if sign.either_way else move.rise, sign.margin
        if sign.ceiling is not None:
            whole = sign.ceiling - move.usual
            rise, margin = min(rise, whole), margin * whole
        limit = max(margin, sign.deviations * move.deviation / weight, _RECORD * move.record, 1e-9)
        largest = max(largest, rise / limit)
        if largest > 1 and not finding:
            kind, text = sign.text() if callable(sign.text) else (sign.kind, sign.text)
            if text[-1] not in ".?":
                share = sign.marks[split:].mean()
                text += f" in {share:.0%} of the rows, against {move.usual:.0%} before."
            finding = Finding(column, kind, f"{subject} {text}")
    return largest, finding


def _judge_columns(
    state: State, place: Place, X: Floats, periods: Periods
) -> tuple[dict[int, float], dict[int, Finding]]:
    """By position, each column's change and any finding. X has the old rows and then the new."""
    columns, is_mapped = state.features.columns, state.features.transformer is not None
    labels = range(state.width) if is_mapped else columns.labels
    shares = np.full(state.width, 1 / state.width)
    if not is_mapped:
        shares[:] = list(state.remembered(importance, place, _WEIGHED_ROWS).values())
    weights = np.clip(np.sqrt(10 * shares), _LEAST_WEIGHT, _MOST_WEIGHT).tolist()
    X = np.where(has_bag(X), 0, np.asarray(X)).T.copy()  # of a text, only its presence is judged
    tallies = {j: Tally(X[j], len(periods.rows)) for j in spread(len(X), _MOST_COLUMNS).tolist()}
    changes: dict[int, float] = {}
    faults: dict[int, Finding] = {}

    def judge(j: int, signs: Iterable[Sign]) -> None:
        subject = f"{'Output' if is_mapped else 'Column'} {labels[j]!r}"
        change, finding = _judge(signs, periods, labels[j], subject, weights[j])
        changes[j] = max(change, changes.get(j, 0.0))
        if finding:
            faults[j] = finding

    for j, column in tallies.items():
        kind = "number" if is_mapped else columns.kind(j)
        if kind == "category":
            judge(j, column_signs(column, periods, partial(_show_level, columns.texts(j)), True))
        elif kind in ("number", "date"):
            judge(j, column_signs(column, periods, _show_date if kind == "date" else _show_number))
        elif j in columns.hashed:
            judge(j, (sign for sign in column_signs(column, periods, str) if sign.kind == "empty"))

    # A column that is at fault would spoil the relations of sound ones, so it is left out.
    sound = [j for j in changes if j not in faults and not is_mapped]
    for start in range(0, len(sound) * (X.shape[1] - len(periods.rows) >= FEWEST_ROWS), _RELATED):
        some = sound[start : start + _RELATED]
        categorical = state.history.categorical[some]
        marks, partners = concordances([tallies[j] for j in some], categorical, periods)
        for j, own, partner in zip(some, marks.T, partners, strict=True):
            # Most of the relation must be gone, since a column that lost one partner keeps others.
            text = f"no longer goes with {labels[some[partner]]!r}; are they joined wrongly?"
            judge(j, [Sign("relation", 1 - own, text, 0.8, FEW_DEVIATIONS, ceiling=0.5)])
    return changes, faults


def _show_number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def _show_level(texts: Mapping[int, str], value: float) -> str:
    return repr(texts[int(value)])


def _show_date(years_since_2000: float) -> str:
    return str(np.datetime64("2000-01-01") + round(years_since_2000 * DAYS_A_YEAR))


def _find_class_jump(
    old: Indices, new: Indices, labels: Array, periods: Periods
) -> tuple[list[Finding], float]:
    """A finding on the class whose predicted share jumped most, if any did, and the share changed.

    The shares may truly have moved, but a larger jump is more likely a fault. So the share of the
    predictions that moved counts by its square.
    """
    now, usual = (np.bincount(classes, None, len(labels)) / len(classes) for classes in (new, old))
    jumps = np.abs(now - usual)
    for label in np.argsort(-jumps, kind="stable")[:20]:  # the rest moved by a tenth at most
        marks = np.append(old, new) == label
        sign = Sign("class_shares", marks, "is predicted", 0.3, either_way=True)
        found = _judge([sign], periods, None, f"The class '{labels[label]}'")[1]
        if found and len(new) >= FEWEST_ROWS:
            return [found], float(jumps.sum() / 2) ** 2
    return [], 0.0
