"""`error_bound` at 95% against the error on test rows, also where the training rows have copies."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..markdown import table
from .cases import VIEWS, Case, Model, Pairs, Source, cell, verdict

_FEWEST_OF_A_CLASS = 10  # test rows; the miss rate of fewer is mostly noise
COLUMNS = {
    "Current": ("current", "all"),
    "Past": ("past", "all"),
    "Next": ("next", "all"),
    "Three ahead": ("later", "all"),
    "Current, `X=`": ("current", "rows"),
    "Next, `X=`": ("next", "rows"),
    "Rarest class": ("current", "class"),
    "Rarest, next": ("next", "class"),
}


def judgements(model: Model, case: Case) -> Iterator[tuple[str, int]]:
    """Teach the model, and pause for each view with the period that it is of."""
    for stop in case.learned_to_stops(model):
        for view, steps in ("current", 0), ("next", 1), ("later", 3):
            if stop + steps < len(case.tasks):
                yield view, stop + steps
    yield from (("past", stop) for stop in case.stops[:-1])


def judge(model: Model, case: Case, view: str, period: int, pairs: Pairs) -> None:
    """Add each kind of bound on one period, beside the error that it should cover."""
    task, X, y = case.tasks[period], case.rows(case.test[period]), case.y[case.test[period]]
    wrong = model.predict(X, task=task) != y
    pairs[view, "all"].append((model.error_bound(task), wrong.mean()))
    if view in ("past", "later"):
        return
    pairs[view, "rows"].append((model.error_bound(task, X=X), wrong.mean()))
    label = rarest(case, model.classes_, y)
    if label is not None:
        bound = model.error_bound(task, of_class=label)
        pairs[view, "class"].append((bound, wrong[y == label].mean()))


def rarest(case: Case, known: np.ndarray, tested: np.ndarray) -> int | None:
    """The rarest class of the data among those that are known and have enough test rows."""
    testable = [label for label in known.tolist() if np.sum(tested == label) >= _FEWEST_OF_A_CLASS]
    return min(testable, key=np.bincount(case.y).__getitem__, default=None)


def verdict_of(by_name: dict[str, Pairs], key: tuple[str, str]) -> str:
    names = [name for name, pairs in by_name.items() for _ in pairs[key]]
    margins = [bound - error for pairs in by_name.values() for bound, error in pairs[key]]
    return verdict(np.array(margins), np.array(names))


def report(source: Source) -> Iterator[str]:
    by_name: dict[str, Pairs] = defaultdict(lambda: defaultdict(list))
    for case in source.cases():
        model = source.model()
        for view, period in judgements(model, case):
            judge(model, case, view, period, by_name[case.name])
    keys = COLUMNS.values()
    yield f"{source}; coverage / slack (/ worst data set) of `error_bound` at 0.95:"
    rows = [[name, *(cell(pairs[key]) for key in keys)] for name, pairs in by_name.items()]
    yield table(["", *COLUMNS], rows)
    yield table(
        ["Bound", "All"], [[title, verdict_of(by_name, key)] for title, key in COLUMNS.items()]
    )


def report_on_copies(source: Source) -> Iterator[str]:
    """Each case is learned up to its middle scored period, which is judged with the next."""
    found: dict[str, Pairs] = defaultdict(lambda: defaultdict(list))
    for case in source.cases():
        last = min(case.scored[len(case.scored) // 2], len(case.tasks) - 2)
        for name, times, passes in (
            ("once", 1, 1),
            ("twice", 2, 1),
            ("five times", 5, 1),
            ("learned again", 1, 2),
        ):
            model, copied = source.model(), case.repeated(times)
            rows = np.concatenate(copied.train[: last + 1])
            task = np.repeat(case.tasks[: last + 1], list(map(len, copied.train[: last + 1])))
            for _ in range(passes):
                model.partial_fit(case.rows(rows), case.y[rows], task=task)
            for view, period in zip(VIEWS, (last, last // 2, last + 1), strict=True):
                found[name][view].append(
                    (model.error_bound(case.tasks[period]), case.error(model, period))
                )
    yield f"{source}; coverage / slack of `error_bound` at 0.95 with copies:"
    lines = [[name, *(cell(pairs[view]) for view in VIEWS)] for name, pairs in found.items()]
    yield table(["Each row", *map(str.capitalize, VIEWS)], lines)
