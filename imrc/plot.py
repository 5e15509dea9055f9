"""Pictures of a fitted model. Each function draws on `ax`, or on a new figure, and returns it."""

from typing import Any

import numpy as np

from . import _arguments as parameters
from ._arrays import Array, Floats, spread
from ._data.input import vector
from ._model import inside
from ._model.inside import Model

try:
    from matplotlib.axes import Axes
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    from .evaluation import _charts
except ImportError as error:
    raise ImportError('imrc.plot needs matplotlib: pip install "imrc-learn[plot]"') from error

__all__ = ["borrowing", "drift", "errors", "ess", "importance"]

_KINDS = {
    "single": ("single-task", _charts.GREY),
    "forward": ("forward", _charts.ORANGE),
    "all": ("forward and backward", _charts.BLUE),
}
_SIZE = (7.5, 3.6)  # inches
_CHARACTERS_ON_AXIS = 80
_POINTS_OF_BARS = 250  # the width that all bars share, about half of the axis
_WIDEST_BAR = 14  # points
_MOST_EXPLAINED = 30  # tasks; each costs an explanation of its rows
_HEADROOM = 1.15  # of an axis above the highest value


def errors(
    model: Model,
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
    summary = model.summary(confidence).to_dict()
    bound = summary["bound"]
    series = [
        _charts.Series(f"{100 * confidence:g}% bound", bound, look="dashed", band=(0, bound)),
        _charts.Series("estimate", summary["error"]),
    ]
    if X is not None:
        tested = _test_errors(model, X, y, task)
        series.append(_charts.Series("test error", tested, _charts.ORANGE, "dots"))
    ax, x = _over_tasks(model, ax, "Error")
    _charts.draw(ax, x, series)
    ax.set_ylim(0, min(_HEADROOM * max(bound), 1.02) if X is None else None)
    return _with_legend(ax)


def ess(model: Model, *, ax: Axes | None = None) -> Axes:
    """Each task's effective sample size under the three kinds of learning."""
    ax, x = _over_tasks(model, ax, "Effective sample size (rows)")
    series = [
        _charts.Series(
            name, [inside.borrowed(model, j, using).sum() for j in range(len(x))], colour
        )
        for using, (name, colour) in _KINDS.items()
    ]
    _charts.draw(ax, x, series)
    ax.set_ylim(bottom=0)
    return _with_legend(ax)


def borrowing(model: Model, task: Any = None, *, ax: Axes | None = None) -> Axes:
    """How many rows each task adds to the ESS of one task, by default the latest."""
    position, steps = inside.place(model, task)
    if steps:
        raise ValueError(
            f"task {task} has no rows yet; its forecast borrows as the latest task does"
        )
    rows = inside.borrowed(model, position)
    ax, x = _over_tasks(model, ax, "Rows borrowed")
    colours = [_charts.ORANGE if j == position else _charts.BLUE for j in range(len(x))]
    ax.vlines(x, 0, rows, colours, linewidth=np.clip(_POINTS_OF_BARS / len(x), 1, _WIDEST_BAR))
    title = f"Task {inside.task_names(model)[position]} is worth {rows.sum():,.0f} rows"
    ax.set_title(title, loc="left", parse_math=False)
    ax.set_ylim(bottom=0)
    return ax


def drift(model: Model, *, ax: Axes | None = None) -> Axes:
    """The drift found at each task, and a line at each break."""
    found = inside.drifts(model)
    ax, x = _over_tasks(model, ax, "Drift (squared change / variance)")
    _charts.draw(ax, x, [_charts.Series("drift", found, look="steps")])
    ax.lines[-1].set_clip_on(False)  # no drift at all lies on the axis
    ax.set_ylim(0, _HEADROOM * found[np.isfinite(found)].max(initial=0) or 0.01)
    breaks = [inside.place(model, label).position for label in inside.breaks(model)]
    if not breaks:
        return ax
    full_height = ax.get_xaxis_transform()
    ax.vlines(x[breaks], 0, 1, _charts.ORANGE, "--", label="break", transform=full_height)
    return _with_legend(ax)


def importance(model: Model, *, columns: int = 5, ax: Axes | None = None) -> Axes:
    """The share of the leading columns in each task's classifier, as `model.importance` gives it.

    Args:
        columns: How many to draw: those whose share is largest at some task.
    """
    columns, tasks = parameters.count("columns", columns), model.tasks_
    drawn = np.union1d(spread(len(tasks), _MOST_EXPLAINED), [0, len(tasks) - 1])
    by_task = [model.importance(tasks[position]) for position in drawn]
    shares = {name: [own[name] for own in by_task] for name in by_task[-1]}
    leading = sorted(shares, key=lambda name: -max(shares[name]))[:columns]
    series = [
        _charts.Series(
            name if isinstance(name, str) else f"column {name}",
            shares[name],
            _charts.COLOURS[rank % len(_charts.COLOURS)],
            "line" if rank < len(_charts.COLOURS) else "dashed",
        )
        for rank, name in enumerate(leading)
    ]
    ax, x = _over_tasks(model, ax, "Importance")
    _charts.draw(ax, x[drawn], series)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylim(bottom=0)
    # Naming the lines outright also shows a column whose name starts with an underscore.
    lines, names = ax.lines[-len(series) :], [one.name for one in series]
    legend = ax.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return ax


def _test_errors(model: Model, X: Any, y: Any, task: Any) -> Floats:
    predicted = model.predict(X, task=task)
    wrong = predicted.astype(object) != vector(y, "y", len(predicted)).astype(object)
    found = np.full(len(model.tasks_), np.nan)
    if task is None:
        found[-1] = wrong.mean()
        return found
    for (position, steps), rows in inside.places(model, task, len(wrong)):
        if not steps:
            found[position] = wrong[rows].mean()
    return found


def _over_tasks(model: Model, ax: Axes | None, label: str) -> tuple[Axes, Array]:
    """Axes, and where each task lies on them."""
    x = model.tasks_
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=_SIZE, layout="constrained")[1]
    if x.dtype.kind in "OU":
        _charts.name_positions(ax, x.tolist(), _CHARACTERS_ON_AXIS)
        x = np.arange(len(x))
    elif x.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator())
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif x.dtype.kind == "i":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Task", ylabel=label)
    _charts.tidy(ax)
    return ax, x


def _with_legend(ax: Axes) -> Axes:
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0)
    return ax
