"""Pictures of a fitted model. Each function draws on `ax`, or on a new figure, and returns it."""

from typing import Any

import numpy as np

from ._data.input import vector
from ._model.estimator import Estimator

try:
    from matplotlib.axes import Axes
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError('imrc.plot needs matplotlib: pip install "imrc-learn[plot]"') from error

__all__ = ["borrowing", "drift", "errors", "ess"]

_BLUE, _ORANGE, _GREY = "#1f6fb2", "#d9730d", "#7a7a7a"
_KINDS = {
    "single": ("single-task", _GREY),
    "forward": ("forward", _ORANGE),
    "all": ("forward and backward", _BLUE),
}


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
    tested = None if X is None else _test_errors(model, X, y, task)
    summary = model.summary(confidence).to_dict()
    ax, x = _over_tasks(model, ax, "Error")
    ax.fill_between(x, summary["bound"], color=_BLUE, alpha=0.1, linewidth=0)
    ax.plot(
        x, summary["bound"], **_line(x, _BLUE), linestyle="--", label=f"{100 * confidence:g}% bound"
    )
    ax.plot(x, summary["error"], **_line(x, _BLUE), label="estimate")
    if tested is not None:
        ax.plot(x, tested, "o", color=_ORANGE, markersize=4, label="test error")
    ax.set_ylim(0, min(1.2 * max(summary["bound"]), 1.02) if tested is None else None)
    return _with_legend(ax)


def ess(model: Estimator, *, ax: Axes | None = None) -> Axes:
    """Each task's effective sample size under the three kinds of learning."""
    learner = model._fitted().learner
    ax, x = _over_tasks(model, ax, "Effective sample size (rows)")
    for using, (name, colour) in _KINDS.items():
        sizes = [learner.borrowed(position, using).sum() for position in range(len(x))]
        ax.plot(x, sizes, **_line(x, colour), label=name)
    ax.set_ylim(bottom=0)
    return _with_legend(ax)


def borrowing(model: Estimator, task: Any = None, *, ax: Axes | None = None) -> Axes:
    """How many rows each task adds to the ESS of one task, by default the latest."""
    state = model._fitted()
    position, steps = state.place(task)
    if steps:
        raise ValueError(
            f"task {task} has no rows yet; its forecast borrows as the latest task does"
        )
    rows = state.learner.borrowed(position, "all")
    ax, x = _over_tasks(model, ax, "Rows borrowed")
    colours = [_ORANGE if j == position else _BLUE for j in range(len(x))]
    ax.vlines(x, 0, rows, colors=colours, linewidth=min(max(250 / len(x), 1), 14))
    title = f"Task {state.learner.history.label(position)} is worth {rows.sum():,.0f} rows"
    ax.set_title(title, loc="left", parse_math=False)
    ax.set_ylim(bottom=0)
    return ax


def drift(model: Estimator, *, ax: Axes | None = None) -> Axes:
    """The drift found at each task, and a line at each break."""
    learner = model._fitted().learner
    ax, x = _over_tasks(model, ax, "Drift (squared change / variance)")
    found = [learner.ess_and_drift(position)[1] for position in range(len(x))]
    ax.plot(x, found, **_line(x, _BLUE), drawstyle="steps-mid", label="drift", clip_on=False)
    breaks = [
        model._fitted().place(label).position for label in learner.choices().get("breaks", ())
    ]
    if breaks:
        ax.vlines(x[breaks], 0, 1, _ORANGE, "--", label="break", transform=ax.get_xaxis_transform())
    ax.set_ylim(0, 1.15 * max((q for q in found if q < np.inf), default=0) or 0.01)
    return _with_legend(ax) if breaks else ax


def _test_errors(model: Estimator, X: Any, y: Any, task: Any) -> np.ndarray:
    state, predicted = model._fitted(), model.predict(X, task=task)
    wrong = predicted.astype(object) != vector(y, "y", len(predicted)).astype(object)
    found = np.full(len(state.learner.history), np.nan)
    places = [(state.place(None), slice(None))] if task is None else state.places(task, len(wrong))
    for (position, steps), rows in places:
        if not steps:
            found[position] = wrong[rows].mean()
    return found


def _over_tasks(model: Estimator, ax: Axes | None, label: str) -> tuple[Axes, np.ndarray]:
    """Axes, and where each task lies on them."""
    x = model.tasks_
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7.5, 3.6), layout="constrained")[1]
    if x.dtype == object:
        names, x = x, np.arange(len(x))
        shown = x[:: len(x) // 9 + 1]
        ax.set_xticks(shown, [str(name) for name in names[shown]], parse_math=False)
    elif x.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator())
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif x.dtype.kind == "i":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Task", ylabel=label)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", alpha=0.25)
    return ax, x


def _line(x: np.ndarray, colour: str) -> dict[str, Any]:
    return {"color": colour, "marker": "." if len(x) < 10 else None}


def _with_legend(ax: Axes) -> Axes:
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0)
    return ax
