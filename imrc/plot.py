"""Pictures of a fitted model. Each function draws on `ax`, or on a new figure, and returns it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _arguments as arguments
from ._arrays import Array, spread
from ._data.frames import vector
from ._estimator import Estimator

try:
    from matplotlib import dates, ticker
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError('imrc.plot needs matplotlib: pip install "imrc-learn[plot]"') from error

__all__ = ["borrowing", "drift", "errors", "ess", "importance"]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#e69f00", "#009e73", "#8a939e"
COLOURS = BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", "#d55e00"


def errors(
    model: Estimator,
    X: Any = None,
    y: Any = None,
    *,
    task: Any = None,
    confidence: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Each task's estimated error and its bound, and with held-out rows their observed error.

    Test rows count toward the held task whose classifier they get; forecasts are left out.
    """
    if (X is None) != (y is None):
        raise ValueError("give both X and y to draw the test error, or neither")
    summary, tested = model.summary(confidence).to_dict(), np.full(len(model.tasks_), np.nan)
    if X is not None:
        predicted = model.predict(X, task=task).astype(object)
        wrong = predicted != vector(y, "y", len(predicted)).astype(object)
        for (position, steps), rows in model._fitted().places(task, len(wrong)):
            if not steps:
                tested[position] = wrong[rows].mean()
    ax, x = _over_tasks(model, ax, "Error")
    bound = summary["bound"]
    series = [
        Series(f"{100 * confidence:g}% bound", x, bound, look="dashed", band=(0, bound)),
        Series("estimate", x, summary["error"]),
    ]
    draw(ax, series if X is None else [*series, Series("test error", x, tested, ORANGE, "dots")])
    ax.set_ylim(0, min(1.15 * max(bound), 1.02) if X is None else None)
    return _add_legend(ax)


def ess(model: Estimator, *, ax: Axes | None = None) -> Axes:
    """Each task's effective sample size under the three kinds of learning."""
    state, series = model._fitted(), []
    ax, x = _over_tasks(model, ax, "Effective sample size (rows)")
    kinds = {"single": "single-task", "forward": "forward", "all": "forward and backward"}
    for (using, name), colour in zip(kinds.items(), (GREY, ORANGE, BLUE), strict=True):
        sizes = [state.method.borrowed(state, j, using).sum() for j in range(len(x))]
        series.append(Series(name, x, sizes, colour))
    draw(ax, series)
    ax.set_ylim(bottom=0)
    return _add_legend(ax)


def borrowing(model: Estimator, task: Any = None, *, ax: Axes | None = None) -> Axes:
    """How many rows each task adds to the ESS of one task, by default the latest."""
    state = model._fitted()
    position, steps = state.place(task)
    if steps:
        raise ValueError(f"task {task} has no rows yet; its forecast borrows as the latest does")
    rows = state.method.borrowed(state, position, "all")
    ax, x = _over_tasks(model, ax, "Rows borrowed")
    colours = [ORANGE if j == position else BLUE for j in range(len(x))]
    ax.vlines(x, 0, rows, colours, linewidth=np.clip(250 / len(x), 1, 14))  # half the axis in all
    name = state.history.axis.name(state.history.keys[position])
    ax.set_title(f"Task {name} is worth {rows.sum():,.0f} rows", loc="left", parse_math=False)
    ax.set_ylim(bottom=0)
    return ax


def drift(model: Estimator, *, ax: Axes | None = None) -> Axes:
    """The drift found at each task, and a line at each break."""
    state = model._fitted()
    ax, x = _over_tasks(model, ax, "Drift (squared change / variance)")
    found = np.array([state.method.ess_and_drift(state, j)[1] for j in range(len(x))])
    draw(ax, [Series("drift", x, found, look="steps")])
    ax.lines[-1].set_clip_on(False)  # no drift at all lies on the axis
    ax.set_ylim(0, 1.15 * found[np.isfinite(found)].max(initial=0) or 0.01)
    if breaks := [state.place(t).position for t in state.method.choices(state).get("breaks", ())]:
        ax.vlines(x[breaks], 0, 1, ORANGE, "--", label="break", transform=ax.get_xaxis_transform())
    return _add_legend(ax) if breaks else ax


def importance(model: Estimator, *, columns: int = 5, ax: Axes | None = None) -> Axes:
    """The `model.importance` in each task of so many columns: those largest at some task."""
    columns, tasks = arguments.count("columns", columns), model.tasks_
    drawn = np.union1d(spread(len(tasks), 30), [0, len(tasks) - 1])  # each costs an explanation
    by_task = [model.importance(tasks[position]) for position in drawn]
    shares = {name: [own[name] for own in by_task] for name in by_task[-1]}
    ax, x = _over_tasks(model, ax, "Importance")
    series = []
    for rank, name in enumerate(sorted(shares, key=lambda name: -max(shares[name]))[:columns]):
        text = name if isinstance(name, str) else f"column {name}"
        colour, look = COLOURS[rank % len(COLOURS)], "line" if rank < len(COLOURS) else "dashed"
        series.append(Series(text, x[drawn], shares[name], colour, look))
    draw(ax, series)
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.set_ylim(bottom=0)
    # Naming the lines outright also shows a column whose name starts with an underscore.
    lines, names = ax.lines[-len(series) :], [one.name for one in series]
    legend = ax.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for label in legend.get_texts():
        label.set_parse_math(False)
    return ax


def _over_tasks(model: Estimator, ax: Axes | None, label: str) -> tuple[Axes, Array]:
    """Axes, and where each task lies on them."""
    x = model.tasks_
    if ax is None:
        from matplotlib import pyplot  # which starts a backend, as a caller's own axes need not

        ax = pyplot.subplots(figsize=(7.5, 3.6), layout="constrained")[1]
    if x.dtype.kind in "OU":
        name_positions(ax, x.tolist(), characters=80)
        x = np.arange(len(x))
    elif x.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator())
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif x.dtype.kind == "i":
        ax.locator_params("x", nbins=10, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    ax.set(xlabel="Task", ylabel=label)
    return tidy(ax), x


def _add_legend(ax: Axes) -> Axes:
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0)
    return ax


# The report of `imrc.evaluation` draws with what follows too.


class Series(NamedTuple):
    """Points, with NaN where there is none, and perhaps the two edges of a band around them."""

    name: str
    x: Any
    y: Any
    colour: str = BLUE
    look: str = "line"  # or "dashed", "steps", "dots"
    band: tuple[Any, Any] | None = None


def draw(ax: Axes, series: Sequence[Series]) -> None:
    """Earlier series lie on top of later ones."""
    for order, (name, x, y, colour, look, band) in enumerate(series):
        # More than 15 markers would blur into a thick line.
        marked = look == "dots" or len(x) == 1 or (look == "line" and len(x) <= 15)
        form = "o" * marked + {"dashed": "--", "dots": ""}.get(look, "-")
        (line,) = ax.plot(x, np.array(y, float), form, label=name, color=colour, markersize=4)
        line.set_drawstyle("steps-mid" if look == "steps" else "default")
        line.set_zorder(3 + len(series) - order)
        if band is not None and len(x) == 1:
            ax.vlines(x, *band, color=colour, alpha=0.3, linewidth=8)
        elif band is not None:
            ax.fill_between(x, *band, color=colour, alpha=0.18, linewidth=0)


def tidy(ax: Axes) -> Axes:
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(GREY)
    ax.tick_params(colors="#55606c", left=False)
    ax.grid(axis="y", color="#e6e9ed")
    ax.set_axisbelow(True)
    return ax


def name_positions(ax: Axes, names: Sequence[Any], characters: int) -> None:
    """Name the places 0, 1, ... at a regular stride, on an axis of so many characters."""
    texts = [text if len(text) <= 18 else text[:17] + "…" for text in map(str, names)]
    room = max(characters // (max(map(len, texts)) + 2), 2)
    shown = range(0, len(texts), -(-len(texts) // room))
    ax.set_xticks(shown, [texts[place] for place in shown], parse_math=False)
