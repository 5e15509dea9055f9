"""The report: HTML that needs no other file, no script and no network.

A chart's picture holds only numbers and period names. Titles and legends, and so the rest of a
user's text, are left to the page, which escapes and wraps them.
"""

import base64
import io
import warnings
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .. import __version__, plot
from .._arrays import Array, Floats, Indices, groups
from .._errors import quoted
from ..plot import BLUE, COLOURS, GREEN, GREY, ORANGE, Series
from . import _verdict
from ._figures import Interval, wilson
from ._stream import HELD_OUT, SortedTable, Variable
from ._verdict import Result


class Chart(NamedTuple):
    question: str
    caption: str
    series: list[Series]
    scale: str = "share"  # or "signed" or "plain"; with "shares", x is a share too, not a period


def render(result: Result, whole_page: bool) -> str:
    """A whole page, or a part of a notebook's."""
    loader, periods = PackageLoader(__package__, "."), [own["period"] for own in result["periods"]]
    template = Environment(loader=loader, autoescape=True).get_template("report.html")
    return template.render(
        result=result,
        whole_page=whole_page,
        words=_verdict,
        held_out=f"{HELD_OUT:.0%}",
        version=__version__,
        picture=lambda chart: _paint(chart, periods),
        beside_tables=list(_chart_calibration(result)),
        sections={
            "How well it can be predicted, and what time adds": list(_chart_scores(result)),
            "How the data changes": list(_chart_changes(result)),
            "How the leading columns' ties to the label moved": list(_chart_effects(result)),
        },
    )


def _paint(chart: Chart, periods: list[str]) -> str:
    """As SVG in base64, which looks the same whatever the user's matplotlib settings are."""
    # Text stays text, so that a browser's fonts draw any script. The salt makes the file repeat.
    look = {"svg.fonttype": "none", "svg.hashsalt": "imrc"}
    with style.context(["default", look]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        # In inches, about the width of a phone, so that text keeps its size there.
        figure = Figure((4.4, 2.2), layout="constrained")
        plot.draw(ax := plot.tidy(figure.subplots()), chart.series)
        ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if chart.scale == "shares":
            ax.xaxis.set_major_formatter(PercentFormatter(1))
        else:
            plot.name_positions(ax, periods, characters=42)
            ax.set_xlim(-0.03 * len(periods), 1.03 * len(periods) - 1)
        if chart.scale == "signed":
            ax.axhline(0, color="black", linewidth=0.8)
        elif chart.scale != "plain":
            ax.yaxis.set_major_formatter(PercentFormatter(1))
            ax.set_ylim(0, min(ax.get_ylim()[1], 1.02))
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg := io.BytesIO(), format="svg", metadata=nothing)
    return base64.b64encode(svg.getvalue()).decode()


def _merge(period: Indices, telling: Array, enough: int, most: int) -> tuple[Floats, list[Indices]]:
    """The middles and the rows of runs of periods, each with about `enough` telling rows."""
    evidence = np.bincount(period, telling)
    total = max(evidence.sum(), 1)
    runs = np.clip(total // enough, 1, most)
    run = np.minimum((np.cumsum(evidence) - evidence / 2) * runs // total, runs - 1)
    members = groups(run[period])
    return np.array([period[rows].mean() for rows in members]), members


def _banded(name: str, x: Array, intervals: list[Interval], colour: str = BLUE) -> Series:
    values, low, high = np.array(intervals).T
    return Series(name, x, values, colour, band=(low, high))


def _share(name: str, x: Array, runs: list[Indices], hits: Array, colour: str = BLUE) -> Series:
    """The share of `hits` in each run of rows. NaN does not count."""
    rows = np.array([np.sum(~np.isnan(hits[run])) or np.nan for run in runs])
    shares = np.array([np.nansum(hits[run]) for run in runs]) / rows
    return Series(name, x, shares, colour, band=wilson(shares, rows))


def _chart_scores(result: Result) -> Iterator[Chart]:
    found, method = result["_predictions"], result["contenders"]["model"]
    ahead, logistic = found["next"]["model"], found["next"][next(iter(result["other_models"]))]
    if np.isnan(result["scores"]["next"]["model"].skill.value):  # it gives no probabilities
        return
    # 30 test rows outside the commonest class know the skill to ±0.15.
    x, runs = _merge(ahead.rows["period"], ahead.rows["y"] != result["_data"].commonest, 30, 12)
    skill = [ahead[run].interval(ahead[run].figure("skill")) for run in runs]
    plain = [logistic[run].figure("skill").value for run in runs]
    series = [_banded(method, x, skill), Series("logistic regression", x, plain, ORANGE, "dashed")]
    caption = "Skill before a period's labels are in. Above zero beats guessing."
    yield Chart("Does it work in every period?", caption, series, "signed")

    if ahead.ranked[-1] in ahead.rows["y"]:
        checked = np.linspace(0, 1, 25) ** 2  # dense where the curve is steep
        random = Series("picking at random", checked, checked, GREY, "dashed")
        series = [_banded(method, checked, ahead.caught(checked)), random]
        question = f"How much of class {quoted(result['rarest']['name'])} is found?"
        caption = "The share that turns up, by the share of a new period's rows that are checked."
        yield Chart(question, caption, series, "shares")

    series = []
    for view, colour in (("next", BLUE), ("current", GREEN)):
        pairs = ((found[view]["model"][run], found[view]["pooled"][run]) for run in runs)
        gains = [own.interval(own.figure("skill") - other.figure("skill")) for own, other in pairs]
        series.append(_banded(f"{view} period", x, gains, colour))
    caption = "Skill gained over pooling all rows. Above zero, time helps."
    yield Chart("When does time help?", caption, series, "signed")


def _chart_calibration(result: Result) -> Iterator[Chart]:
    if result["thresholds"]:  # there are two classes, and probabilities that differ
        given, shares = result["_predictions"]["next"]["model"].calibration()
        exact = Series("exact", np.append(0, given), np.append(0, given), GREY, "dashed")
        caption = f"How often it was {quoted(result['rarest']['name'])}, by the probability given."
        series = [_banded(result["contenders"]["model"], given, shares), exact]
        yield Chart("Can the probabilities be trusted?", caption, series, "shares")


def _chart_changes(result: Result) -> Iterator[Chart]:
    data, changes, classes = result["_data"], result["changes"], result["classes"]
    # 50 rows know their share to a quarter of itself, and 36 points show three years of months.
    x, runs = _merge(data.period, data.y != data.commonest, 50, 36)
    shares = [np.bincount(data.y[run], None, len(classes)) / len(run) for run in runs]
    codes = np.argsort(-np.ptp(shares, axis=0))[:4] if len(classes) > 2 else data.ranked
    series = [
        _share(f"class {quoted(classes[code])}", x, runs, data.y == code, colour)
        for code, colour in zip(codes, COLOURS, strict=False)
    ]
    which = ", for the classes that move most" if len(classes) > 4 else ""
    yield Chart("Do the class shares change?", f"Share of rows{which}.", series)

    emptied = changes["emptiness_columns"][:1]
    for variable in changes["input_columns"][: 5 - len(emptied)]:  # two rows of a wide page
        yield _chart_input(data, variable)
    for variable in emptied:
        series = [_share("empty", *_merge(data.period, data.period >= 0, 100, 36), variable.empty)]
        yield Chart(f"When is {quoted(variable)} empty?", "Share of rows.", series)


def _chart_input(data: SortedTable, variable: Variable) -> Chart:
    question, filled = f"How does {quoted(variable)} change?", variable[~variable.empty]
    x, runs = _merge(data.period[~variable.empty], ~filled.empty, 100, 36)
    if variable.levels:
        by_level = filled.indicators(20).items()
        each = [_share(quoted(variable.levels[code]), x, runs, hits) for code, hits in by_level]
        moving = max(each, key=lambda series: np.var(series.y).round(12))
        return Chart(question, "Share of the value that moves most.", [moving])
    low, median, high = np.array([np.percentile(filled.values[r], [25, 50, 75]) for r in runs]).T
    if len(np.unique(median)) <= min(3, len(runs) - 1):  # too coarse for quartiles to move
        means = [filled.values[run].mean() for run in runs]
        return Chart(question, "Its mean.", [Series("mean", x, means)], "plain")
    quartiles = [Series("quartiles", x, low, GREY, "dashed"), Series("", x, high, GREY, "dashed")]
    caption = "Half the rows lie between the quartiles."
    return Chart(question, caption, [Series("median", x, median), *quartiles], "plain")


def _chart_effects(result: Result) -> Iterator[Chart]:
    """For each column, a class's share in the kind of row where it stands out, and in the rest."""
    data, changes = result["_data"], result["changes"]
    x, runs = _merge(data.period, data.y != data.commonest, 60, 12)  # 30 for each of two lines
    leading = dict.fromkeys([*changes["rule_columns"], *_verdict.leading_columns(result)])

    def tie(kind: Array, code: int) -> float:
        """The squared covariance of kind and class, which may have either sign in a run."""
        return sum(np.mean((data.y[r] == code) * (kind[r] - kind[r].mean())) ** 2 for r in runs)

    for variable in [v for v in leading if v not in changes["time_columns"]][:6]:
        kinds = _kinds_of_row(variable)
        _, name, code = max((tie(kinds[k], c), k, c) for k, c in product(kinds, data.ranked))
        own, others = (np.where(k, data.y == code, np.nan) for k in (kinds[name], ~kinds[name]))
        series = [_share(name, x, runs, own), _share("other rows", x, runs, others, ORANGE)]
        caption = f"Share of class {quoted(result['classes'][code])}. The gap is what it tells."
        yield Chart(f"What does {quoted(variable)} tell over time?", caption, series)


def _kinds_of_row(variable: Variable) -> dict[str, Array]:
    values, kinds = variable.values, {"an empty cell": variable.empty}
    if variable.levels:
        kinds |= {quoted(variable.levels[code]): values == code for code in variable.indicators(10)}
    elif not variable.empty.all():
        low, median, high = np.nanquantile(values, [1 / 3, 1 / 2, 2 / 3], method="lower")
        # Where most rows share the highest value, none lies above the median.
        kinds["a high value"] = values > median if np.any(values > median) else values == median
        kinds["a middling value"] = (low < values) & (values <= high)
    return kinds
