"""Charts of how the leading columns' effects moved.

One sample of rows is explained by the classifiers of several periods, so that only the rule
differs between them. A column's effect is the mean of its reasons in one kind of row, such as
those with a high value, less the mean in all other rows.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._util.arrays import Array, Floats, Indices
from .._charts import Series
from .._columns import Column
from .._findings import Findings
from .._learners import Copies
from .._words import quoted
from .chart import Chart, over_time

_MOST_ROWS = 300
_MOST_REASONS = 300_000  # rows × columns × classes of one explanation
_FEWEST_ROWS = 30
_MOST_PERIODS = 12
_MOST_COLUMNS = 6
_MOST_LEVELS = 10
_FEWEST_OF_A_KIND = 5
_LEAST_EFFECT = 0.15  # of the strongest column's; a weaker one is a flat line on the same scale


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

    strength = np.abs(reasons).mean(axis=(0, 2, 4)).max(axis=0)  # of each column, at its peak
    columns = sorted(set(stream.columns) - set(found.drift.clocks), key=lambda at: -strength[at])
    leading = [at for at in columns if strength[at] > _LEAST_EFFECT * strength[columns[0]]]
    drawn = [
        _chart(found, stream.columns[at][sample], reasons[:, :, :, at], periods)
        for at in leading[:_MOST_COLUMNS]
    ]
    return [chart for chart in drawn if chart]


def _reasons(found: Findings, model: Any, sample: Indices, period: int) -> Floats:
    """Rows × columns × all classes, by the classifier of one period."""
    stream = found.stream
    member = np.searchsorted(stream.period, period)  # the stream's rows are in time order
    asker = Copies(model, stream.labelled)
    explanation = model.explain(asker.rows(sample), **asker.task(np.full(len(sample), member)))
    values = np.zeros((*explanation.values.shape[:2], len(stream.classes)))
    values[:, :, stream.classes.codes(explanation.classes)] = explanation.values
    return values


def _chart(found: Findings, column: Column, reasons: Floats, periods: Indices) -> Chart | None:
    """From the column's `reasons`, splits × periods × rows × classes, its clearest effect."""
    classes = reasons.shape[-1]
    # Reasons are centred over the classes. This makes each one relative to the other classes.
    reasons = reasons * classes / (classes - 1)
    candidates = []
    for kind, rows in _kinds(column).items():
        effect = reasons[:, :, rows].mean(axis=2) - reasons[:, :, ~rows].mean(axis=2)
        for code in [found.focus] if classes == 2 else range(classes):
            # The variance of the reasons that this kind of row accounts for.
            size = np.mean(effect[:, :, code] ** 2) * rows.var()
            candidates.append((size, kind, code, effect[:, :, code]))
    if not candidates:
        return None
    _, kind, code, effect = max(candidates, key=lambda candidate: candidate[0])
    band = (effect.min(axis=0), effect.max(axis=0))
    return over_time(
        f"How did the effect of {quoted(column.name)} move?",
        f"Above zero, rows with {kind} lean toward class {quoted(found.class_names[code])}.",
        found.period_names,
        periods,
        [
            Series(
                "effect on the score, and its range over the splits", effect.mean(axis=0), band=band
            )
        ],
    )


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
    enough = range(_FEWEST_OF_A_KIND, len(values) - _FEWEST_OF_A_KIND + 1)
    return {kind: rows for kind, rows in kinds.items() if rows.sum() in enough}
