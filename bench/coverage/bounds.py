"""`error_bound` at 95% against the error on test rows, also where the training rows have copies."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..markdown import table
from .cases import VIEWS, Case, Model, Pairs, Source, cell

_FEWEST_OF_A_CLASS = 10  # test rows; the miss rate of fewer is mostly noise
COLUMNS = {
    "Current": ("current", "all"),
    "Past": ("past", "all"),
    "Next": ("next", "all"),
    "Current, `X=`": ("current", "rows"),
    "Next, `X=`": ("next", "rows"),
    "Rarest class": ("current", "class"),
    "Rarest, next": ("next", "class"),
}


def judgements(model: Model, case: Case) -> Iterator[tuple[str, int]]:
    """Teach the model period by period, and stop at each view of each scored period."""
    for period in range(len(case.tasks)):
        if period in case.scored:
            yield "next", period
        case.teach(model, period)
        if period in case.scored:
            yield "current", period
    yield from (("past", period) for period in case.scored)


def judge(model: Model, case: Case, view: str, period: int, pairs: Pairs) -> None:
    """Add each kind of bound on one period, beside the error that it should cover."""
    task, X, y = case.tasks[period], case.rows(case.test[period]), case.y[case.test[period]]
    wrong = model.predict(X, task=task) != y
    pairs[view, "all"].append((model.error_bound(task), wrong.mean()))
    if view == "past":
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


def report(source: Source) -> Iterator[str]:
    by_name: dict[str, Pairs] = defaultdict(lambda: defaultdict(list))
    for case in source.cases():
        model = source.model()
        for view, period in judgements(model, case):
            judge(model, case, view, period, by_name[case.name])
    keys = COLUMNS.values()
    by_name["all"] = {key: [p for pairs in by_name.values() for p in pairs[key]] for key in keys}
    yield f"{source}; coverage / slack of `error_bound` at 0.95:"
    rows = [[name, *(cell(pairs[key]) for key in keys)] for name, pairs in by_name.items()]
    yield table(["", *COLUMNS], rows)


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
                test, asked = case.test[period], case.tasks[period]
                error = 1 - model.score(case.rows(test), case.y[test], task=asked)
                found[name][view].append((model.error_bound(asked), error))
    yield f"{source}; coverage / slack of `error_bound` at 0.95 with copies:"
    lines = [[name, *(cell(pairs[view]) for view in VIEWS)] for name, pairs in found.items()]
    yield table(["Each row", *map(str.capitalize, VIEWS)], lines)
