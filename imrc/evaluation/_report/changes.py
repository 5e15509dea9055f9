"""Charts of how the data itself changes."""

from __future__ import annotations

import numpy as np

from ..._arrays import Array, Indices, groups
from .._charts import BLUE, COLOURS, GREY, Series
from .._drift import Aspect
from .._estimates import Z_95, wilson
from .._findings import Findings
from .._words import quoted
from .chart import Chart, merging, middles, over_time, stretches

_ENOUGH = 50  # rows outside the commonest class, which know their share to a quarter of itself
_MOST_POINTS = 36  # three years of months
_MOST_CLASSES = 4
_MOST_COLUMNS = 5  # with the class shares, two rows of a wide page


def charts(found: Findings) -> list[Chart]:
    changes = found.drift.inputs
    emptied = [Aspect(at, "emptiness") for at in changes.emptied[:1]]
    aspects = changes.changed[: _MOST_COLUMNS - len(emptied)] + emptied
    return [_class_shares(found), *(_input(found, aspect) for aspect in aspects)]


def _class_shares(found: Findings) -> Chart:
    counts, classes = found.class_counts, found.stream.classes
    runs = stretches(counts.sum(axis=1) - counts[:, classes.counts.argmax()], _ENOUGH, _MOST_POINTS)
    counts = np.array([counts[run].sum(axis=0) for run in runs])
    rows = counts.sum(axis=1)
    moving = np.argsort(-np.ptp(counts / rows[:, None], axis=0), kind="stable")[:_MOST_CLASSES]
    series = [
        _share(f"class {quoted(found.class_names[code])}", counts[:, code], rows, colour)
        for code, colour in zip(
            [found.focus] if len(classes) == 2 else moving, COLOURS, strict=False
        )
    ]
    which = ", for the classes that move most" if len(classes) > _MOST_CLASSES else ""
    caption = f"Share of rows{which}.{merging(runs)}"
    question = "Do the class shares change?"
    return over_time(question, caption, found.period_names, middles(runs), series, "share")


def _input(found: Findings, aspect: Aspect) -> Chart:
    column, emptiness = found.stream.columns[aspect.column], aspect.kind == "emptiness"
    rows = np.arange(len(column.values)) if emptiness else np.flatnonzero(~column.empty)
    filled, position = np.unique(found.stream.period[rows], return_inverse=True)
    runs = stretches(np.bincount(position), 2 * _ENOUGH, _MOST_POINTS)
    run_of = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
    members = [rows[own] for own in groups(run_of[position])]
    question, scale = f"How does {quoted(column.name)} change?", "share"
    if emptiness:
        question, caption = f"When is {quoted(column.name)} empty?", "Share of rows."
        series = [_share_of("empty", column.empty, members)]
    elif column.levels is not None:
        caption = "Share of the value that moves most."
        series = [
            _share_of(quoted(column.levels[aspect.level]), column.values == aspect.level, members)
        ]
    else:
        caption, series, scale = *_numbers([column.values[own] for own in members]), "plain"
    x = middles([filled[run] for run in runs])
    return over_time(question, caption + merging(runs), found.period_names, x, series, scale)


def _numbers(by_run: list[Array]) -> tuple[str, list[Series]]:
    """The median and quartiles; or the mean, where values are too coarse for those to move."""
    quartiles = np.array([np.quantile(values, [0.25, 0.5, 0.75]) for values in by_run]).T
    if len(np.unique(quartiles[1])) <= min(3, len(by_run) - 1):
        mean = np.array([values.mean() for values in by_run])
        margin = Z_95 * np.array([values.std() / np.sqrt(len(values)) for values in by_run])
        return "Its mean.", [Series("mean", mean, band=(mean - margin, mean + margin))]
    # The median's interval lies between the quantiles 1/2 ± z / (2 √rows).
    reaches = [min(Z_95 / 2 / np.sqrt(len(values)), 0.5) for values in by_run]
    low, high = np.array(
        [np.quantile(v, [0.5 - r, 0.5 + r]) for v, r in zip(by_run, reaches, strict=True)]
    ).T
    return "Half the rows lie between the quartiles.", [
        Series("median", quartiles[1], band=(low, high)),
        Series("quartiles", quartiles[0], GREY, "dashed"),
        Series("", quartiles[2], GREY, "dashed"),
    ]


def _share_of(name: str, counted: Array, members: list[Indices]) -> Series:
    counts = np.array([counted[rows].sum() for rows in members])
    return _share(name, counts, np.array([len(rows) for rows in members]))


def _share(name: str, counts: Array, rows: Array, colour: str = BLUE) -> Series:
    return Series(name, counts / rows, colour, band=wilson(counts / rows, rows))
