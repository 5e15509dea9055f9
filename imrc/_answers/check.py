"""Before labels arrive: are these rows like the ones that were learned?

A test compares a share of the new rows with the same share in each learned period. Margins are
angles, arcsin √share: 0.2 takes a share from 0 to 4%, or from 50% to 70%. They are as small as
leaves `python -m bench.coverage --parts checks` quiet on sound periods.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from .._arrays import Array, Floats, Indices, spread
from .._data.history import History
from .._data.time import DAYS_A_YEAR
from .._model.state import Place, State
from .error_rate import angle

_MOST_ROWS, _MOST_COLUMNS = 5000, 5000  # a share of so many rows is exact to 0.007
_MOST_CELLS, _LEAST_SAMPLE = 2_000_000, 200  # wide rows get a smaller sample, of 16 MB
_PERIOD_ROWS = 8  # a share of fewer is all noise, so smaller tasks are joined
_PERIODS = 60  # five years of months around the task, and as many spread over all the rest
_FEWEST_ROWS = 10  # fewer may have been picked or typed, and are no sample
_FEWEST_VALUES = 6  # to tell a column's size and width, besides its zeros or its commonest value


@dataclass(frozen=True)
class Finding:
    """One way in which rows differ from those that were learned.

    Attributes:
        column: Its name, or without one its position. None for the rows as a whole.
        kind: "range", "units", "empty", "constant", "levels" or "class_shares".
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

    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> finding = imrc.AutoIMRC().fit(X, X[:, 0] > 0).check(X * [1, 100]).findings[0]
    >>> finding.column, finding.kind
    (1, 'units')
    """

    findings: tuple[Finding, ...]
    estimated_error: float

    @property
    def ok(self) -> bool:
        """Whether nothing was found."""
        return not self.findings

    def to_dict(self) -> dict[str, Any]:
        """As JSON takes it, with None for NaN."""
        error = None if math.isnan(self.estimated_error) else self.estimated_error
        findings = [asdict(finding) for finding in self.findings]
        return {"ok": self.ok, "findings": findings, "estimated_error": error}

    def __str__(self) -> str:
        lines = [finding.text for finding in self.findings] or ["The rows are like those learned."]
        if not math.isnan(self.estimated_error):
            at_most = "" if self.ok else "up to "
            lines.append(f"Estimated error: {at_most}{self.estimated_error:.1%}")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class Samples:
    """The new values of one column, and a sample of its old ones with the period of each."""

    new: Array
    old: Array
    periods: Indices
    own: int  # the period of the new rows, or the one before them
    steps: int  # how many periods of further drift to allow for
    show: Callable[[float], str]  # writes one of its values for people
    false_alarm: float = 1e-4  # the chance of one that a test may have
    novel: Array | None = None  # of a category: whether each old value's level was new then

    def where(self, keep: Callable[[Array], Array]) -> Self:
        new, old = keep(self.new), keep(self.old)
        periods, novel = self.periods[old], None if self.novel is None else self.novel[old]
        return replace(self, new=self.new[new], old=self.old[old], periods=periods, novel=novel)

    @cached_property
    def medians(self) -> tuple[Floats, Indices]:
        """Of the old values of each period that has any, and how many it has."""
        sizes = np.unique(self.periods, return_counts=True)[1]
        ordered, starts = self.old[np.lexsort((self.old, self.periods))], sizes.cumsum() - sizes
        return (ordered[starts + sizes // 2] + ordered[starts + (sizes - 1) // 2]) / 2, sizes

    def rose(self, new: Array, old: Array, margin: float) -> bool:
        """Whether the mean of values from 0 to 1 passed every period's, by more than chance.

        On the angle, the mean of n booleans has the variance 1 / 4n, and that of other values
        less. What the periods' means vary by beyond this is their true wobble. A period is shrunk
        toward the whole as far as its mean is noise, but the `own` one is taken nearly at its word.
        """
        sizes, sums = np.bincount(self.periods), np.bincount(self.periods, old)
        means, sizes = sums[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0]
        usual, variance = old.mean(), old.var()
        to_angles = 1 / max(4 * usual * (1 - usual), 1e-12)  # turns a variance into the angle's
        per_row = variance * to_angles if variance > 1e-12 else 1 / 4
        # It is measured on the shares, since the angle of a few rare events is biased.
        wobble = np.average((means - usual) ** 2 - variance / sizes, weights=sizes) * to_angles
        wobble = max(wobble, 0) + 0.02**2  # there is some, even if too few periods show it
        trust = wobble / (wobble + per_row / sizes)
        highest = angle(usual) + np.max(trust * (angle(means) - angle(usual)))
        if len(own := old[self.periods == self.own]):
            highest = max(highest, angle(own.mean()) - math.sqrt(per_row / len(own)) / 2)
        # The more periods were seen, the less a new one can exceed the highest of them.
        noise = wobble / math.sqrt(len(sizes)) + per_row / len(new) + per_row / len(old)
        excess = float(angle(new.mean()) - highest)
        return excess > margin and math.erfc(excess / math.sqrt(2 * noise)) / 2 < self.false_alarm

    def shifted(self, margin: float) -> bool:
        """Whether the new values rank higher or lower among the old than any period's did."""
        if len(self.new) < _FEWEST_ROWS:
            return False
        ordered = np.sort(self.old)
        new, old = (
            (ordered.searchsorted(x) + ordered.searchsorted(x, "right")) / (2 * len(ordered))
            for x in (self.new, self.old)
        )
        if new.mean() < 0.5:
            new, old = 1 - new, 1 - old
        return self.rose(new, old, margin)

    @cached_property
    def drift(self) -> float:
        """How far a trend may carry the values: at the best pace of the medians' new records.

        A season sets none once it has come round, so the first third of the periods is left out.
        """
        medians = self.medians[0]
        records = np.diff(np.maximum.accumulate(medians) - np.minimum.accumulate(medians))
        return self.steps * float(records[len(records) // 3 :].max(initial=0))

    @cached_property
    def left_range(self) -> bool:
        """Whether many values lie a quarter of its width beyond the range, or some ten widths."""
        low, high = self.old.min(), self.old.max()
        width = max(high - low, 1e-9 * abs(high))  # even a constant may be off by rounding
        beyond = np.maximum(low - self.new, self.new - high) - self.drift
        if np.any(near := beyond > width / 4) and self.rose(near, np.zeros(len(self.old)), 0.3):
            return True
        # A flag or a rare count shows its width, and a fault, only in its other values. Less than
        # a hundredth of those are slips, and no fault of the column.
        usual = np.median(self.old)
        is_wild = np.sum(beyond > 10 * width) > np.sum(self.new != usual) / 100
        return bool(is_wild and np.sum(self.old != usual) >= _FEWEST_VALUES)


# A kind of finding is a function that says what is wrong with a column, or else None.


def _find_gaps(column: Samples) -> str | None:
    new, old = np.isnan(column.new), np.isnan(column.old)
    if len(new) >= _FEWEST_ROWS and new.any() and column.rose(new, old, margin=0.45):
        return f"is empty in {new.mean():.0%} of the rows, against {old.mean():.0%} before."
    return None


def _find_new_levels(column: Samples) -> str | None:
    assert column.novel is not None
    # At first every level is new, so only the later periods say how often that happens now.
    later = column.periods >= np.quantile(column.periods, 0.75, method="lower")
    new, old = column.new < 0, column.novel[later]
    if new.any() and replace(column, periods=column.periods[later]).rose(new, old, margin=0.2):
        shares = f"{new.mean():.0%} of the rows, against {old.mean():.0%} before"
        return f"has a level that is new in {shares}."
    return None


def _find_constant(column: Samples) -> str | None:
    new, old, periods = column.new, column.old, column.periods
    is_unknown_level = column.novel is not None and new[0] < 0
    if len(new) < _FEWEST_ROWS or np.any(new != new[0]) or is_unknown_level:
        return None
    sizes, counts = np.bincount(periods), np.bincount(periods, old == new[0])
    share = (counts.sum() + 1) / (len(old) + 2)
    # A period with that value alone excuses the new rows, unless chance explains that period. Rare
    # events such as rain come in runs, so for them any period without one is an excuse.
    largest = sizes[counts == sizes].max(initial=0)
    if largest and (share > 0.94 or share**largest * len(sizes) < 0.05):
        return None
    # Under a uniform prior, with k of N old rows, the chance is Π (k + 1 + i) / (N + 2 + i).
    drawn = np.arange(len(new))
    by_chance = np.prod((counts.sum() + 1 + drawn) / (len(old) + 2 + drawn))
    # A column that is constant within periods, such as the year, may be so again.
    repeats = (old[1:] == old[:-1])[periods[1:] == periods[:-1]]
    if repeats.all() or max(by_chance, repeats.mean() ** (len(new) - 1)) > column.false_alarm:
        return None
    return f"is {column.show(new[0])} in every row, where it used to vary."


def _find_other_units(column: Samples) -> str | None:
    sizes = replace(column, new=np.abs(column.new), old=np.abs(column.old)).where(lambda x: x > 0)
    growth = _log_ratio(sizes.new, sizes.old)
    if abs(growth) < math.log(1.5) or len(sizes.old) < _FEWEST_VALUES:  # a mile is 1.6 km
        return None
    # Another unit scales the spread as it does the size, where a shift leaves it alone.
    new, old = column.new - np.median(column.new), column.old - np.repeat(*column.medians)
    widening = _log_ratio(new, old)
    is_scaled = abs(widening - growth) <= abs(widening)
    if not (is_scaled and (column.left_range or sizes.shifted(margin=0.14))):
        return None
    factor = float(f"{math.exp(min(abs(growth), 700)):.2g}")  # a float ends near e^709
    size = f"{factor:,g} times" if growth > 0 else f"1/{factor:,g} of"
    return f"has values about {size} the usual size; is it in other units?"


def _find_other_range(column: Samples) -> str | None:
    has_moved = abs(np.median(column.new) - column.medians[0][-1]) > column.drift
    if not (column.left_range or (has_moved and column.shifted(margin=0.35))):
        return None
    now, before = (
        "{} to {} with a median of {}".format(*map(column.show, np.quantile(values, [0, 1, 0.5])))
        for values in (column.new, column.old)
    )
    return f"runs from {now}, where it ran from {before}."


def _find_fractions(column: Samples) -> str | None:
    """A conversion too small to show in the values' size still makes fractions of whole numbers."""
    new, old = column.new[column.new != 0], column.old[column.old != 0]
    is_enough = len(column.new) >= _FEWEST_ROWS and min(len(new), len(old)) >= _FEWEST_VALUES
    if is_enough and not np.any(old % 1) and np.mean(new % 1 > 0) >= 0.5:
        return "has fractions where it had whole numbers; is it in other units?"
    return None


_OF_CATEGORIES = {_find_new_levels: "levels", _find_constant: "constant"}
_OF_NUMBERS = {
    _find_constant: "constant",
    _find_other_units: "units",
    _find_other_range: "range",
    _find_fractions: "units",
}


def _diagnose(column: Samples) -> tuple[str, str] | None:
    """The kind and text of the first finding. Only that of gaps gets to see them."""
    if text := _find_gaps(column):
        return "empty", text
    column = column.where(lambda values: ~np.isnan(values))
    for find, kind in (_OF_NUMBERS if column.novel is None else _OF_CATEGORIES).items():
        if len(column.new) and len(column.old) and (text := find(column)):
            return kind, text
    return None


def _log_ratio(new: Floats, old: Floats) -> float:
    """Of the new values' typical size to that of the old. Zeros are the same in any unit."""
    new, old = np.abs(new[new != 0]), np.abs(old[old != 0])
    return math.log(np.median(new)) - math.log(np.median(old)) if len(new) and len(old) else 0.0


def sample_rows(X: Any) -> Any:
    """As many as are looked at. They are drawn at random, since rows may come in cycles."""
    rows, most = X.shape[0], _most_rows(X)
    return X if rows <= most else X[np.sort(np.random.default_rng(0).choice(rows, most, False))]


def _most_rows(X: Any) -> int:
    cells = X.shape[1] if isinstance(X, np.ndarray) else 1
    return min(max(_MOST_CELLS // cells, _LEAST_SAMPLE), _MOST_ROWS)


def inspect_rows(
    state: State, place: Place, new: Any, predict: Callable[[Any], Indices]
) -> tuple[tuple[Finding, ...], float]:
    """The findings on a sample of mapped rows, and about what share of predictions they changed."""
    history, (position, steps) = state.history, place
    rows, periods, starts, own = _sample_periods(history, position, _most_rows(new))
    old = history.rows["X"][rows]
    # Rows are usually of the period after the one that is named, so one more step is allowed for.
    predicted = Samples(predict(new), predict(old), periods, own, steps + 1, _show_number)
    of_classes, changed = _find_class_jump(predicted, history.classes.labels)

    if state.features.sparse:  # each column is too rare to judge, so a row is judged as a whole
        for name, measure in (
            ("A row's number of entries", lambda X: np.diff(X.indptr).astype(float)),
            ("The sum of a row's absolute values", lambda X: abs(X).sum(axis=1)),
        ):
            if found := _diagnose(replace(predicted, new=measure(new), old=measure(old))):
                return (Finding(None, found[0], f"{name} {found[1]}"), *of_classes), 1.0
        return of_classes, changed

    # The new rows follow periods that were not learned, so a level is novel if new in as many.
    since = starts[np.maximum(periods - max(steps - 1, 0), 0)] if periods[-1] else None
    if not (faults := _diagnose_columns(state, replace(predicted, new=new, old=old), rows, since)):
        return of_classes, changed
    # The faults have changed about as many predictions as sound values in their columns would.
    near = np.argsort(np.abs(rows - history.span(position, position).stop), kind="stable")
    donors = np.random.default_rng(0).choice(near[: max(len(near) // 4, _LEAST_SAMPLE)], len(new))
    mended, columns = new.copy(), np.array(list(faults))
    mended[:, columns] = old[np.ix_(donors, columns)]
    changed = max(changed, float(np.sum(predict(mended) != predicted.new) + 1) / (len(new) + 1))
    findings = list(faults.values())
    if state.features.transformer is not None:
        text = f"{len(faults):,} of the transformer's outputs changed. {findings[0].text}"
        findings = [Finding(None, findings[0].kind, text)]
    return (*findings, *of_classes), changed


def _diagnose_columns(
    state: State, table: Samples, rows: Indices, since: Indices | None
) -> dict[int, Finding]:
    """By position. `table` has all columns, and its old values are these held rows."""
    columns, is_mapped, faults = state.features.columns, state.features.transformer is not None, {}
    # Beyond ten columns each gets less of the false alarms, squared for tails heavier than normal.
    table = replace(table, false_alarm=table.false_alarm / max(state.width / 10, 1) ** 2)
    for j in spread(state.width, _MOST_COLUMNS).tolist():
        kind, label = ("number", j) if is_mapped else (columns.kind(j), columns.labels[j])
        column = replace(table, new=np.sort(table.new[:, j]), old=table.old[:, j])  # to rank faster
        if kind == "category":
            novel = _is_novel(state.history.rows["X"][:, j], rows, since)
            column = replace(column, novel=novel, show=partial(_show_level, columns.levels[j]))
        elif kind == "date":
            column = replace(column, show=_show_date)
        if kind != "clock" and (found := _diagnose(column)):
            name = f"{'Output' if is_mapped else 'Column'} {label!r}"
            faults[j] = Finding(label, found[0], f"{name} {found[1]}")
    return faults


def _sample_periods(history: History, position: int, most: int) -> tuple[Array, Array, Array, int]:
    """Some held rows, the period of each, where each period starts, and the period of a task."""
    sizes = history.sizes(0, len(history) - 1)
    starts = sizes.cumsum() - sizes
    starts = starts[np.unique(starts // _PERIOD_ROWS, return_index=True)[1]]
    sizes = np.diff(starts, append=len(history.rows))
    own = starts.searchsorted(history.span(position, position).start, "right") - 1
    near = np.argsort(np.abs(np.arange(len(starts)) - own), kind="stable")[:_PERIODS]
    chosen = np.union1d(near, spread(len(starts), _PERIODS))
    parts = [starts[j] + spread(sizes[j], max(most // len(chosen), _PERIOD_ROWS)) for j in chosen]
    periods = np.arange(len(parts)).repeat(list(map(len, parts)))
    return np.concatenate(parts), periods, starts[chosen], int(chosen.searchsorted(own))


def _is_novel(codes: Floats, rows: Indices, since: Indices | None) -> Array:
    """Whether the level of each of these held rows first came at or after its row `since`.

    With one period only, whether it has no other row at all, as in Good and Turing's estimate.
    """
    levels = np.nan_to_num(codes, nan=-1).astype(np.intp) + 1  # a gap gets the level 0
    if since is None:
        return np.bincount(levels)[levels[rows]] == 1
    firsts = np.full(levels.max() + 1, len(levels))
    np.minimum.at(firsts, levels, np.arange(len(levels)))
    return firsts[levels[rows]] >= since


def _show_number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def _show_level(codes: Mapping[str, int], value: float) -> str:
    return next(repr(level) for level, code in codes.items() if code == value)


def _show_date(years_since_2000: float) -> str:
    return str(np.datetime64("2000-01-01") + round(years_since_2000 * DAYS_A_YEAR))


def _find_class_jump(predicted: Samples, labels: Array) -> tuple[tuple[Finding, ...], float]:
    """A finding on the class whose predicted share jumped most, if any did, and the share changed.

    The shares may truly have moved, but a larger jump is more likely a fault. So the share of the
    predictions that moved counts by its square.
    """
    both = predicted.new, predicted.old
    now, usual = (np.bincount(classes, None, len(labels)) / len(classes) for classes in both)
    jumps = np.abs(now - usual)
    for label in np.argsort(-jumps, kind="stable")[:20]:  # the rest moved by a tenth at most
        new, old = ((classes == label) == (now[label] > usual[label]) for classes in both)
        if len(new) >= _FEWEST_ROWS and predicted.rose(new, old, margin=0.3):
            shares = f"{now[label]:.0%} of the rows, against {usual[label]:.0%} of those learned"
            text = f"The class '{labels[label]}' is predicted for {shares}."
            return (Finding(None, "class_shares", text),), float(jumps.sum() / 2) ** 2
    return (), 0.0
