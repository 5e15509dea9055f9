"""How time, memory and files grow with the data, and what a second thread adds."""

import pickle
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from imrc import IMRC, AutoIMRC

from .markdown import table
from .options import Options
from .timing import duration, interleaved, megabytes, peak_bytes, saved_bytes, seconds_of, times

Model = IMRC | AutoIMRC
Data = tuple[np.ndarray, np.ndarray, np.ndarray]


class Size(NamedTuple):
    tasks: int = 10
    rows: int = 100  # in each task
    features: int = 20
    classes: int = 2


# Each is the size to start from, and the dimension that then grows tenfold.
AUTO_GROWTH = [
    (Size(tasks=5, rows=30), "tasks"),
    (Size(tasks=50, rows=30), "tasks"),
    (Size(rows=10), "rows"),
    (Size(rows=100), "rows"),
    (Size(rows=1000), "rows"),
    (Size(features=20), "features"),
    (Size(features=200), "features"),
    (Size(classes=2), "classes"),
    (Size(classes=10), "classes"),
]
MINIMAX_GROWTH = [
    (Size(tasks=100, rows=10), "tasks"),
    (Size(tasks=2, rows=1000), "rows"),
    (Size(tasks=2, rows=10_000), "rows"),
    (Size(rows=200, features=50), "features"),
    (Size(rows=200, features=500), "features"),
    (Size(rows=200, classes=10), "classes"),
]


def stream(size: Size) -> Data:
    """Standard normal rows about class means, 2.5 apart, that take a random walk with q = 1e-4."""
    random = np.random.default_rng(0)
    steps = random.normal(0, 0.01, (size.tasks, size.classes, size.features))
    steps[0] = random.normal(0, 2.5 / np.sqrt(2 * size.features), steps[0].shape)
    task = np.arange(size.tasks).repeat(size.rows)
    y = random.integers(size.classes, size=len(task))
    return random.normal(size=(len(y), size.features)) + steps.cumsum(axis=0)[task, y], y, task


def learn(model: Model, data: Data) -> None:
    """With a prediction, since a model may put off some of its work until one is asked for."""
    X, y, task = data
    model.fit(X, y, task=task).predict(X[:50])


def _each_kind() -> list[Model]:
    return [AutoIMRC(), IMRC(), IMRC(variant="published")]


def _tenfold(size: Size, dimension: str) -> tuple[str, list[Data]]:
    """A row's name, and the data before and after the growth."""
    start = getattr(size, dimension)
    larger = size._replace(**{dimension: 10 * start})
    name = f"{start:,} {'rows a task' if dimension == 'rows' else dimension}"
    return name, [stream(size), stream(larger)]


def _fit_and_bound(data: Data, measure: Callable[[Callable[[], object]], float]) -> list[float]:
    model = AutoIMRC()
    return [measure(partial(learn, model, data)), measure(model.error_bound)]


def auto_growth(options: Options) -> Iterator[str]:
    _fit_and_bound(stream(Size()), seconds_of)  # warms up
    rows = []
    for name, pair in (_tenfold(*growth) for growth in AUTO_GROWTH):
        row = [name]
        for measure, shown in ((seconds_of, duration), (peak_bytes, megabytes)):
            small, large = (_fit_and_bound(data, measure) for data in pair)
            row += [f"{shown(a)}, {times(b / a)}" for a, b in zip(small, large, strict=True)]
        rows.append(row)
    yield "`AutoIMRC` at a size, and the factor at ten times that size:"
    yield table(["From", "fit", "error_bound", "Memory of fit", "Memory of error_bound"], rows)


def minimax_growth(options: Options) -> Iterator[str]:
    for model in _each_kind()[1:]:
        learn(model, stream(Size()))  # warms up
        rows = []
        for name, pair in (_tenfold(*growth) for growth in MINIMAX_GROWTH):
            small, large = (seconds_of(partial(learn, model, data)) for data in pair)
            rows.append([name, duration(small), duration(large), times(large / small)])
        yield f"`{model!r}.fit` at a size, and at ten times that size:"
        yield table(["From", "Time", "At ten times", "Ratio"], rows)


def _every_bound(model: Model) -> list[float]:
    return [task.bound for task in model.summary()]


def summary(options: Options) -> Iterator[str]:
    X, y, task = stream(Size(tasks=300, rows=30))
    rows = []
    for model in _each_kind():
        model.fit(X[:300], y[:300], task=task[:300]).summary()  # warms up
        fit = seconds_of(partial(model.fit, X, y, task=task))
        every_bound = seconds_of(partial(_every_bound, model))
        rows.append([repr(model), duration(fit), duration(every_bound), times(every_bound / fit)])
    yield "`summary()` with every bound, on 300 tasks of 30 rows:"
    yield table(["", "fit", "summary", "Ratio"], rows)


def file_size(options: Options) -> Iterator[str]:
    rows = []
    for per_task, levels in ((10, 5), (100, 5), (100, 500), (2000, 5), (2000, 5000)):
        X, y, task = stream(Size(tasks=20, rows=per_task, features=10))
        codes = np.random.default_rng(0).integers(levels, size=(len(y), 5))
        frame = pd.DataFrame(X).join(pd.DataFrame(codes).map("level {}".format).add_prefix("c"))
        size = saved_bytes(AutoIMRC().fit(frame.rename(columns=str), y, task=task))
        ratio = times(size / (8 * frame.size))
        rows.append([f"{len(y):,} rows, {levels:,} levels", megabytes(size), ratio])
    yield "The model file of a table of 10 numbers and 5 categories in 20 tasks:"
    yield table(["", "Size", "Against eight bytes a cell"], rows)


def long_stream(options: Options) -> Iterator[str]:
    """Tasks arrive twenty to a call, and each figure is the median of three calls."""
    tasks, rows = options.long_tasks, []
    X, y, task = stream(Size(tasks + 60, rows=10, features=5))
    marks = sorted({min(mark, tasks) for mark in (100, 1000, tasks)})
    for model in _each_kind():
        seconds = [
            seconds_of(partial(model.partial_fit, X[part], y[part], task=task[part])) / 20
            for part in np.split(np.arange(len(y)), range(200, len(y), 200))
        ]
        each = (np.median(seconds[mark // 20 :][:3]) for mark in marks)
        rows.append([repr(model), *map(duration, each), megabytes(len(pickle.dumps(model)))])
    yield "The time for a task of 10 rows, after so many tasks:"
    yield table(["", *(f"{mark:,}" for mark in marks), "Pickled size"], rows)


def threads(options: Options) -> Iterator[str]:
    data = stream(Size(tasks=20, rows=1000))
    queries, rows = np.tile(data[0], (10, 1)), []
    for kind in (AutoIMRC, IMRC):
        models = [kind(n_jobs=1), kind(n_jobs=2)]
        work: dict[str, dict[Model, Callable[[], object]]] = {
            "fit, 20 tasks of 1,000 rows": {m: partial(learn, m, data) for m in models},
            "predict, 200,000 rows": {m: partial(m.predict_proba, queries) for m in models},
        }
        for name, calls in work.items():
            one, two = interleaved(calls, rounds=3, clock=time.perf_counter).values()
            first, second = (model.predict_proba(data[0]) for model in models)
            same = np.array_equal(first, second)
            shown = [duration(one), duration(two), times(one / two), "yes" if same else "no"]
            rows.append([f"{kind.__name__}, {name}", *shown])
    yield table(["Work", "n_jobs=1", "n_jobs=2", "Ratio", "Identical"], rows)
