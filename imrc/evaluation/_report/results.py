"""Charts of how well the model did on held-out rows."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..._util.arrays import Array, Indices
from .. import _charts
from .._charts import GREY, ORANGE, Series
from .._findings import Findings
from .._words import quoted
from .chart import Chart, merging, middles, over_time, stretches, with_band

_ENOUGH = 30  # test rows outside the commonest class for one point, which then knows skill to ±0.15
_MOST_POINTS = 10
_CHECKED = (0, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, *np.linspace(0.2, 1, 17))


def skill(found: Findings) -> list[Chart]:
    if not _has_probabilities(found):
        return []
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
    return [over_time(question, caption, found.period_names, middles(runs), series)]


def caught(found: Findings) -> list[Chart]:
    marks = found.trial.marks["next", "model"]
    if not _has_probabilities(found) or found.focus not in marks.tested.y:
        return []
    series = [
        with_band(found.method, marks.caught(_CHECKED)),
        Series("picking at random", _CHECKED, GREY, "dashed"),
    ]

    def paint(axes: Axes) -> None:
        _charts.draw(axes, np.array(_CHECKED), series)
        axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="rows checked, the likeliest first")
        axes.xaxis.label.set_color(axes.get_xticklabels()[0].get_color())
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))

    name = quoted(found.class_names[found.focus])
    question, caption = f"How much of class {name} is found?", "In a new period."
    return [Chart.painted(question, caption, series, paint)]


def gains(found: Findings) -> list[Chart]:
    """What time adds to the model, before a period's labels and after them."""
    if not _has_probabilities(found):
        return []
    (runs, members), charts = _runs(found), []
    for view, when in (("next", "before"), ("current", "once")):
        own, pooled = (found.trial.marks[view, who] for who in ("model", "pooled"))
        leads = [own.tested[r].interval(own[r].skill().minus(pooled[r].skill())) for r in members]
        charts.append(
            over_time(
                f"What does time add on the {view} period?",
                f"Skill less that of all rows pooled, {when} a period's labels are in. Above zero, "
                "time helps.",
                found.period_names,
                middles(runs),
                [with_band("gain in skill", leads)],
            )
        )
    return charts


def _has_probabilities(found: Findings) -> bool:
    return not np.isnan(found.trial.scores["next", "model"].skill.value)


def _runs(found: Findings) -> tuple[list[Indices], list[Array]]:
    """Runs of scored periods, and which test rows belong to each."""
    tested = found.trial.tested
    scored, position = np.unique(tested.period, return_inverse=True)
    uncommon = np.bincount(position, tested.y != found.stream.classes.counts.argmax())
    runs = [scored[run] for run in stretches(uncommon, _ENOUGH, _MOST_POINTS)]
    return runs, [np.isin(tested.period, run) for run in runs]
