"""The bounds against the true error of synthetic streams, at three confidences."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
from tqdm import tqdm

from imrc import IMRC, datasets

from ..markdown import table
from .cases import ESTIMATORS, VIEWS, Model, Pairs, cell

LEVELS = (0.8, 0.95, 0.99)
TASKS = {2: 60, 10: 30, 100: 12}  # by rows a task
_FRESH_ROWS = 4000
_RISK, _MEAN = "minimax_risk", "mean_error_bound"


def synthetic_run(model: Model, drift: str, n: int, seed: int, pairs: Pairs) -> None:
    """Judge one task in all three views. Across seeds, every task but the first takes its turn."""
    tasks = TASKS[n]
    stream = datasets.synthetic_stream(drift, n_tasks=tasks, n=n, seed=seed)
    judged, forecasts, margin = 1 + seed % (tasks - 1), [], dict.fromkeys(LEVELS, np.inf)

    def error(task: int, rows: int = _FRESH_ROWS) -> float:
        return stream.true_error(partial(model.predict, task=task), task, rows)

    def judge(view: str) -> None:
        true = error(judged)
        for level in LEVELS:
            pairs[view, level].append((model.error_bound(judged, level), true))
        if view == "current" and isinstance(model, IMRC) and model.loss == "0-1":
            pairs[_RISK,].append((model.task_model().minimax_risk, true))

    for task in range(tasks):
        if task:
            forecasts.append(error(task, _FRESH_ROWS // 8))
        if task == judged:
            judge("next")
        model.partial_fit(stream.X[stream.task == task], stream.y[stream.task == task])
        if task == judged:
            judge("current")
        for level in LEVELS if task else ():
            margin[level] = min(margin[level], model.mean_error_bound(level) - np.mean(forecasts))
    judge("past")
    for level in LEVELS:  # it must hold at all times at once, so the least margin counts
        pairs[_MEAN, level].append((margin[level], 0))


def mean_bound_width(model: Model, drift: str, seed: int) -> float:
    """How far `mean_error_bound` lies above the forecasts' observed error after 600 tested rows."""
    stream, wrong = datasets.synthetic_stream(drift, n_tasks=21, n=30, seed=seed), []
    for task in range(21):
        X, y = stream.X[stream.task == task], stream.y[stream.task == task]
        wrong += list(model.predict(X, task=task) != y) if task else []
        model.partial_fit(X, y)
    return model.mean_error_bound() - float(np.mean(wrong))


def report(name: str, runs: int) -> Iterator[str]:
    rows = []
    views: Pairs = defaultdict(list)
    for drift in sorted(datasets.DRIFTS, key=lambda drift: drift in ("abrupt", "recurring")):
        for n in TASKS:
            pairs: Pairs = defaultdict(list)
            for seed in tqdm(range(runs), f"{name}, {drift}, n = {n}", leave=False, mininterval=5):
                synthetic_run(ESTIMATORS[name](), drift, n, seed, pairs)
            pooled = [[pair for view in VIEWS for pair in pairs[view, level]] for level in LEVELS]
            held = ", ".join(cell(pairs[_MEAN, level], slack=False) for level in LEVELS)
            rows.append([drift, str(n), *map(cell, pooled), held, cell(pairs[_RISK,])])
            for key in pairs if drift not in ("abrupt", "recurring") else ():
                views[key] += pairs[key]
    yield f"{name}, {runs} runs a row; coverage / slack of `error_bound` at each confidence:"
    header = ["Drift", "n", *map(str, LEVELS), f"`{_MEAN}` held", f"`{_RISK}`"]
    stop = None if name in ("IMRC", "published") else -1
    yield table(header[:stop], [row[:stop] for row in rows])
    yield "By view, over the drifts without jumps:"
    by_view = [[view, *(cell(views[view, level]) for level in LEVELS)] for view in VIEWS]
    yield table(["View", *map(str, LEVELS)], by_view)
    widths = [mean_bound_width(ESTIMATORS[name](), d, s) for d in datasets.DRIFTS for s in range(5)]
    yield f"After 600 rows, `{_MEAN}` is at most {max(widths):.3f} above the observed error."
