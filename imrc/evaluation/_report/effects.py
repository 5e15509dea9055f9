"""Charts of how the leading columns' effects moved.

One sample of rows is explained by the classifiers of several periods, so that only the rule
differs between them. A column's effect is the mean of its reasons in one kind of row, such as
those with a high value, less the mean in all other rows.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Floats, Indices
from .._charts import Series
from .._columns import Column
from .._estimates import Z_95
from .._findings import Findings
from .._learners import Copies
from .._words import quoted
from .chart import Chart, over_time

_MOST_ROWS = 300
_MOST_REASONS = 300_000  # rows × columns × classes of one explanation
_FEWEST_ROWS = 30
_MOST_PERIODS = 10
_MOST_COLUMNS = 6
_MOST_LEVELS = 10
_LEAST_OF_A_KIND = 0.04  # of the rows; the effect in fewer is noise that would set the scale
_LEAST_EFFECT = (
    0.02  # of the strongest column's size; a weaker one is a flat line on the same scale
)


class _Effect(NamedTuple):
    """How far one kind of row leans toward one class, in each split and period."""

    size: float  # the variance of the column's reasons that this accounts for
    column: str
    kind: str
    code: int
    values: Floats


def charts(found: Findings) -> list[Chart]:
    stream, trial = found.stream, found.trial
    rows = min(_MOST_ROWS, _MOST_REASONS // (stream.X.shape[1] * len(stream.classes)))
    if rows < _FEWEST_ROWS or not hasattr(trial.models[0], "explain"):
        return []
    sample = np.random.default_rng(0).permutation(len(stream.period))[:rows]
    first = max(min(j for j, own in enumerate(s.train) if len(own)) for s in trial.splits)
    count = min(len(found.period_names) - first, _MOST_PERIODS)
    periods = np.linspace(first, len(found.period_names) - 1, count).round().astype(np.intp)
    reasons = np.array([[_reasons(found, m, sample, j) for j in periods] for m in trial.models])

    strength = np.abs(reasons).mean(axis=(0, 1, 2, 4))
    columns = sorted(set(stream.columns) - set(found.drift.clocks), key=lambda at: -strength[at])
    effects = [
        effect
        for at in columns[: 2 * _MOST_COLUMNS]
        if (effect := _clearest(stream.columns[at][sample], reasons[:, :, :, at], found.focus))
    ]
    effects.sort(key=lambda effect: -effect.size)
    leading = [e for e in effects[:_MOST_COLUMNS] if e.size > _LEAST_EFFECT * effects[0].size]
    return _drawn(found, leading, periods) if leading else []


def _drawn(found: Findings, effects: list[_Effect], periods: Indices) -> list[Chart]:
    """All on one scale, so that a weak effect looks weak."""
    held_out = 1 - len(found.trial.splits[0].train_rows()) / len(found.stream.period)
    bands = [(effect, _band(effect.values, held_out)) for effect in effects]
    # An effect whose band always holds zero shows nothing.
    bands = [(effect, band) for effect, band in bands if np.any(band[0] * band[1] > 0)] or bands[:1]
    ends = np.append([band for _, band in bands], 0)
    room = 0.05 * np.ptp(ends)
    return [
        over_time(
            f"What does {quoted(effect.column)} do over time?",
            f"Above zero, rows with {effect.kind} lean to class "
            f"{quoted(found.class_names[effect.code])}.",
            found.period_names,
            periods,
            [Series("effect on the model's score", effect.values.mean(axis=0), band=band)],
            limits=(ends.min() - room, ends.max() + room),
        )
        for effect, band in bands
    ]


def _band(values: Floats, held_out: float) -> tuple[Floats, Floats]:
    """A jackknife's interval about the mean of `values`, which are splits × periods.

    Leaving out a share h of the rows moves an estimate by h / (1 − h)² times its own variance.
    Two or three splits say little of that, so half of it is taken from all periods together.
    """
    mean = values.mean(axis=0)
    moved = np.sum((values - mean) ** 2, axis=0) / max(len(values) - 1, 1)
    margin = Z_95 * np.sqrt((moved + moved.mean()) / 2 * (1 - held_out) ** 2 / held_out)
    return mean - margin, mean + margin


def _reasons(found: Findings, model: Any, sample: Indices, period: int) -> Floats:
    """Rows × columns × all classes, by the classifier of one period."""
    stream = found.stream
    member = np.searchsorted(stream.period, period)  # the stream's rows are in time order
    asker = Copies(model, stream.labelled)
    explanation = model.explain(asker.rows(sample), **asker.task(np.full(len(sample), member)))
    values = np.zeros((*explanation.values.shape[:2], len(stream.classes)))
    values[:, :, stream.classes.codes(explanation.classes)] = explanation.values
    return values


def _clearest(column: Column, reasons: Floats, focus: int) -> _Effect | None:
    """From the column's `reasons`, which are splits × periods × rows × classes."""
    classes = reasons.shape[-1]
    # Reasons are centred over the classes. This sets each class against the mean of the others.
    reasons = reasons * classes / (classes - 1)
    effects = []
    for kind, rows in _kinds(column).items():
        values = reasons[:, :, rows].mean(axis=2) - reasons[:, :, ~rows].mean(axis=2)
        sizes = np.mean(values.mean(axis=0) ** 2, axis=0) * rows.var()
        code = focus if classes == 2 else int(sizes.argmax())
        effects.append(_Effect(sizes[code], column.name, kind, code, values[:, :, code]))
    return max(effects, key=lambda effect: effect.size, default=None)


def _kinds(column: Column) -> dict[str, Array]:
    """The kinds of row that can be set against the rest."""
    values, kinds = column.values, {"an empty cell": column.empty}
    if column.levels is not None:
        for code in column.commonest(_MOST_LEVELS):
            kinds[f"the value {quoted(column.levels[code])}"] = values == code
    elif not column.empty.all():
        low, median, high = np.nanquantile(values, [1 / 3, 1 / 2, 2 / 3], method="lower")
        # Where most rows share the highest value, none lies above the median.
        kinds["a high value"] = values > median if np.any(values > median) else values == median
        kinds["a middling value"] = (low < values) & (values <= high)
    return {
        k: rows for k, rows in kinds.items() if abs(rows.mean() - 0.5) <= 0.5 - _LEAST_OF_A_KIND
    }
