"""Charts of how well the model did on held-out rows."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..._arrays import Array, Indices
from .. import _charts
from .._charts import BLUE, GREEN, GREY, ORANGE, Series
from .._findings import Findings
from .._words import quoted
from .chart import Chart, merging, middles, over_time, stretches, with_band

_ENOUGH = 30  # test rows outside the commonest class for one point, which then knows skill to ±0.15
_MOST_POINTS = 12
_CHECKED = (0, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, *np.linspace(0.2, 1, 17))


def charts(found: Findings) -> list[Chart]:
    if np.isnan(found.trial.scores["next", "model"].skill.value):  # it gives no probabilities
        return []
    focus_was_tested = found.focus in found.trial.tested.y
    return [_skill(found), *([_caught(found)] if focus_was_tested else []), _gains(found)]


def _skill(found: Findings) -> Chart:
    runs, members = _runs(found)
    own, logistic = (found.trial.marks["next", w] for w in ("model", found.trial.other_models[0]))
    series = [
        with_band(found.method, [own.tested[r].interval(own[r].skill()) for r in members]),
        Series(
            "logistic regression", [logistic[r].skill().value for r in members], ORANGE, "dashed"
        ),
    ]
    caption = f"Skill before a period's labels are in. Above zero beats guessing.{merging(runs)}"
    question = "Does it work in every period?"
    return over_time(question, caption, found.period_names, middles(runs), series)


def _caught(found: Findings) -> Chart:
    marks = found.trial.marks["next", "model"]
    series = [
        with_band(found.method, marks.caught(_CHECKED)),
        Series("picking at random", _CHECKED, GREY, "dashed"),
    ]

    def paint(axes: Axes) -> None:
        _charts.draw(axes, np.array(_CHECKED), series)
        axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="rows checked")
        axes.xaxis.label.set_color(axes.get_xticklabels()[0].get_color())
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))

    name = quoted(found.class_names[found.focus])
    question = f"How much of class {name} is found?"
    caption = "The share that turns up when a new period's rows are checked in the model's order."
    return Chart.painted(question, caption, series, paint)


def _gains(found: Findings) -> Chart:
    (runs, members), series = _runs(found), []
    for view, colour in (("next", BLUE), ("current", GREEN)):
        own, pooled = (found.trial.marks[view, who] for who in ("model", "pooled"))
        leads = [own.tested[r].interval(own[r].skill().minus(pooled[r].skill())) for r in members]
        series.append(with_band(f"{view} period", leads, colour))
    caption = f"Skill gained over pooling all rows. Above zero, time helps.{merging(runs)}"
    return over_time("When does time help?", caption, found.period_names, middles(runs), series)


def _runs(found: Findings) -> tuple[list[Indices], list[Array]]:
    """Runs of scored periods, and which test rows belong to each."""
    tested = found.trial.tested
    scored, position = np.unique(tested.period, return_inverse=True)
    uncommon = np.bincount(position, tested.y != found.stream.classes.counts.argmax())
    runs = [scored[run] for run in stretches(uncommon, _ENOUGH, _MOST_POINTS)]
    return runs, [np.isin(tested.period, run) for run in runs]
