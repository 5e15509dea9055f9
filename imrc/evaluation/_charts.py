"""The one chart layer, under both the report and `imrc.plot`."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._arrays import Array

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = BLUE, ORANGE, GREEN, *_ = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
)
GREY = "#8a939e"

_INK, _FAINT = "#55606c", "#e6e9ed"
_MOST_MARKED = 15  # points on a line; more would blur into a thick line
_LONGEST_NAME = 18
_SVG_SIZE = (4.4, 2.2)  # inches: about the width of a phone, so that text keeps its size there
# Text stays text, so that a browser's fonts draw any script; the salt makes the file repeatable.
_SVG_STYLE: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "imrc", "font.size": 10}


class Series(NamedTuple):
    """Values along the horizontal axis, NaN where there is none, and perhaps a band around them."""

    name: str
    values: Any
    colour: str = BLUE
    look: str = "line"  # or "dashed", "steps", "dots"
    band: tuple[Any, Any] | None = None


def draw(axes: Axes, x: Array, series: Sequence[Series]) -> None:
    """Earlier series lie on top of later ones."""
    for order, (name, values, colour, look, band) in enumerate(series):
        marked = look == "dots" or (look == "line" and len(x) <= _MOST_MARKED)
        axes.plot(
            x,
            np.array(values, float),
            label=name,
            color=colour,
            linestyle={"dashed": "--", "dots": "none"}.get(look, "-"),
            drawstyle="steps-mid" if look == "steps" else "default",
            marker="o" if marked or len(x) == 1 else None,
            markersize=4,
            zorder=3 + len(series) - order,
        )
        if band is not None and len(x) == 1:
            axes.vlines(x, *band, color=colour, alpha=0.3, linewidth=8)
        elif band is not None:
            axes.fill_between(x, *band, color=colour, alpha=0.18, linewidth=0)


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    axes.tick_params(colors=_INK, left=False)
    axes.grid(axis="y", color=_FAINT)
    axes.set_axisbelow(True)


def name_positions(axes: Axes, names: Sequence[Any], characters: int) -> None:
    """Name the places 0, 1, ... at a regular stride, on an axis of so many characters."""
    texts = [
        t if len(t) <= _LONGEST_NAME else t[: _LONGEST_NAME - 1] + "…" for t in map(str, names)
    ]
    room = max(characters // (max(map(len, texts)) + 2), 2)
    shown = range(0, len(texts), -(-len(texts) // room))
    axes.set_xticks(shown, [texts[place] for place in shown], parse_math=False)


def svg(paint: Callable[[Axes], None]) -> bytes:
    """A picture that looks the same whatever the user's matplotlib settings are."""
    with style.context("default"), rc_context(_SVG_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(_SVG_SIZE, layout="constrained")
        tidy(axes := figure.subplots())
        paint(axes)
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(picture := io.BytesIO(), format="svg", metadata=nothing)
    return picture.getvalue()
