"""`predict_set` at 90% for each next period, beside the top classes up to that probability."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..markdown import decimal, table
from .cases import Case, Model, Source

_CONFIDENCE = 0.9
_SMALL = 0.75  # an adversary strikes when the sets hold less than this share of the classes


def top_classes(probabilities: np.ndarray) -> np.ndarray:
    """The fewest classes of each row whose probabilities reach the confidence."""
    order = np.argsort(-probabilities, axis=1)
    ordered = np.take_along_axis(probabilities, order, axis=1)
    members = np.empty(order.shape, bool)
    np.put_along_axis(members, order, ordered.cumsum(axis=1) - ordered < _CONFIDENCE, axis=1)
    return members


def covered(model: Model, members: np.ndarray, y: np.ndarray) -> float:
    return float((members & (model.classes_ == y[:, None])).any(axis=1).mean())


def run(model: Model, case: Case) -> np.ndarray:
    """The mean coverage and size on the test rows, of the sets and then of the top classes."""
    figures = []
    for period, task in enumerate(case.tasks):
        if period:
            X, y = case.rows(case.test[period]), case.y[case.test[period]]
            both = (
                model.predict_set(X, task, _CONFIDENCE),
                top_classes(model.predict_proba(X, task=task)),
            )
            figures.append([(covered(model, sets, y), sets.sum(axis=1).mean()) for sets in both])
        _teach(model, case, period, case.y[case.train[period]])
    return np.mean(figures, axis=0).ravel()


def run_against_an_adversary(model: Model, case: Case) -> float:
    """The coverage when, whenever the sets are small, every label becomes the least likely one."""
    coverages = []
    for period, task in enumerate(case.tasks):
        X, y = case.rows(case.train[period]), case.y[case.train[period]]
        if period:
            sets = model.predict_set(X, task, _CONFIDENCE)
            if sets.mean() < _SMALL:
                y = model.classes_[model.predict_proba(X, task=task).argmin(axis=1)]
            coverages.append(covered(model, sets, y))
        _teach(model, case, period, y)
    return float(np.mean(coverages))


def _teach(model: Model, case: Case, period: int, y: np.ndarray) -> None:
    X, classes = case.rows(case.train[period]), np.unique(case.y)
    model.partial_fit(X, y, task=case.tasks[period], classes=classes)


def report(source: Source) -> Iterator[str]:
    runs = defaultdict(list)
    for case in source.cases():
        flipped = run_against_an_adversary(source.model(), case)
        runs[case.name].append([*run(source.model(), case), flipped])
    means = {name: np.mean(figures, axis=0) for name, figures in runs.items()}
    means["all"] = np.mean(list(means.values()), axis=0)
    rows = [
        [
            name,
            f"{decimal(ours)} / {size:.2f}",
            f"{decimal(top)} / {top_size:.2f}",
            decimal(flipped),
        ]
        for name, (ours, size, top, top_size, flipped) in means.items()
    ]
    yield f"{source}; coverage / classes a set at {_CONFIDENCE}:"
    yield table(["", "`predict_set`", "Top classes", "Labels flipped"], rows)
