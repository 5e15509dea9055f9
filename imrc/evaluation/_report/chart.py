"""A chart of the report.

Its picture holds only numbers and period names. Titles and legends, and so the rest of a user's
text, are left to the page, which escapes and wraps them.
"""

from __future__ import annotations

import base64
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..._arrays import Array, Floats, Indices
from .. import _charts
from .._charts import Series
from .._estimates import Interval

_CHARACTERS_ON_AXIS = 42


class Chart(NamedTuple):
    question: str
    caption: str
    series: list[Series]
    source: str

    @classmethod
    def painted(
        cls, question: str, caption: str, series: list[Series], paint: Callable[[Axes], None]
    ) -> Chart:
        picture = base64.b64encode(_charts.svg(paint)).decode()
        return cls(question, caption, series, f"data:image/svg+xml;base64,{picture}")


def over_time(
    question: str,
    caption: str,
    names: list[str],
    x: Array,
    series: list[Series],
    scale: str = "signed",
    limits: tuple[float, float] | None = None,
) -> Chart:
    """Series at places `x` among the periods `names`.

    Args:
        scale: "signed" draws a line at zero, "share" gives per cents from zero up, and "plain"
            shows just the range of the values.
        limits: Of the vertical axis, for charts that share one.
    """

    def paint(axes: Axes) -> None:
        _charts.draw(axes, x, series)
        _charts.name_positions(axes, names, _CHARACTERS_ON_AXIS)
        axes.set_xlim(-0.03 * len(names), 1.03 * len(names) - 1)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.set_ylim(limits)
        if scale == "signed":
            axes.axhline(0, color="black", linewidth=0.8)
        if scale == "share":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.set_ylim(0, min(axes.get_ylim()[1], 1.02))

    return Chart.painted(question, caption, series, paint)


def with_band(name: str, intervals: Sequence[Interval], colour: str = _charts.BLUE) -> Series:
    values, low, high = np.array(intervals).T
    return Series(name, values, colour, band=(low, high))


def stretches(evidence: Array, enough: int, most: int) -> list[Indices]:
    """Runs of neighbouring periods, each with about `enough` evidence or more, so none is noise.

    A period has the evidence of the rows that decide a figure, such as those of a rare class.
    """
    wanted = max(enough, evidence.sum() / most)
    ends, held = [], 0
    for position, own in enumerate(evidence.tolist()):
        held += own
        if held + own / 2 >= wanted:  # another such period would overshoot by more
            ends.append(position + 1)
            held = 0
    if held >= wanted / 2:  # the last run may stand alone
        ends.append(len(evidence))
    return np.split(np.arange(len(evidence)), ends[:-1])


def middles(runs: Sequence[Array]) -> Floats:
    return np.array([run.mean() for run in runs])


def merging(runs: Sequence[Array]) -> str:
    """What a caption adds where periods were merged."""
    return " Small periods are merged." if any(len(run) > 1 for run in runs) else ""
