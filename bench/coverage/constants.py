"""The constants of `error_bound`, set on some data sets and judged on the one that was left out.

Each model learns once, and what its bounds read at each stop is kept beside the test errors. Other
constants are then tried on those records alone.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from imrc._answers import bounds, error_rate
from imrc._answers.error_rate import CONSTANTS, Constants, ErrorRates, Evidence

from .. import cache
from ..markdown import table
from .cases import Case, Model, Source, verdict

Record = dict[str, Any]

CANDIDATES = [
    CONSTANTS._replace(walk=walk, rise=rise, switching=switching, sign_share=sign_share)
    for walk, rise, switching, sign_share in product(
        (0.005, 0.015), (0.06, 0.1), (0.007, 0.03), (0.2, 0.4)
    )
]
INSTABILITIES = (0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.09, 0.1)
_CONFIDENCE = 0.95
# The coverage that is aimed at over all data sets of a group, and on each. The first is above the
# confidence, since constants flatter the data that set them.
_AIM, _AIM_ON_EACH = 0.96, 0.8
_PRICE = 10  # a point of coverage that is missing costs as much as ten points of slack
_FULL_CELL = 100  # points of one group, size and view; fewer say little, and weigh less
_CELL = ["method", "group", "n", "view"]


def record(model: Model, case: Case) -> list[Record]:
    """At each stop, all that the current and the next bound read, and the errors of both."""
    records = []
    for stop in case.learned_to_stops(model):
        state = model._fitted()
        question = bounds.ask(state, None, _CONFIDENCE, model._decision(state), None)
        leads = range(min(2, len(case.tasks) - stop))
        evidence = [
            bounds._evidence(
                state, bounds._tried_tasks(state, question, lead), lead, question.mistake, None
            )
            for lead in leads
        ]
        lists = [[np.array(part).tolist() for part in one] for one in evidence]
        errors = [case.error(model, stop + lead) for lead in leads]
        records.append({"evidence": lists, "errors": errors})
    return records


def replay(record: Record, constants: Constants, instabilities: Sequence[float]) -> np.ndarray:
    """Views × instabilities: the current and the next bound, as `error_bound` would give them."""
    unseen, by_lead = np.square(instabilities), []
    for lead, parts in enumerate(record["evidence"]):
        evidence = Evidence._make(map(np.array, parts))
        if not evidence.tested.any():
            by_lead.append(np.ones(len(unseen)))
            continue
        rates = ErrorRates.given(evidence, constants)
        posterior = rates.ahead(1) if lead else rates.at(len(evidence.gaps))
        by_lead.append(error_rate.quantile(posterior, _CONFIDENCE, unseen))
    return np.maximum.accumulate(by_lead)


def gather(source: Source, folder: Path) -> Iterator[Record]:
    about = {"method": source.estimator, "group": source.group, "n": source.n}
    for case in source.cases():
        rows = np.concatenate([*case.train, *case.test])
        drawn = sha256(rows.tobytes() + case.y[rows].tobytes()).hexdigest()
        label, key = f"bounds {source.estimator} {case.name}", cache.package_version() + drawn
        for one in cache.cached(folder, label, key, partial(record, source.model(), case)):
            yield one | about | {"name": case.name}


def choose(points: pd.DataFrame, margins: np.ndarray) -> tuple[int, dict[str, int]]:
    """The candidate, and each method's instability, with the least slack and missing coverage.

    `margins` are points × candidates × instabilities, each a bound less its error.
    """
    costs: dict[str, Any] = {}
    for (method, *_), cell in points.groupby(_CELL).indices.items():
        covers, cost = margins[cell] >= 0, margins[cell].mean(axis=0)
        by_name = points.iloc[cell].groupby("name").indices.values()
        on_each = np.array([covers[own].mean(axis=0) for own in by_name])
        cost += _PRICE * np.maximum(_AIM - covers.mean(axis=0), 0)
        cost += _PRICE * np.maximum(_AIM_ON_EACH - on_each, 0).mean(axis=0)
        costs[method] = costs.get(method, 0) + cost * min(len(cell) / _FULL_CELL, 1)
    best = int(np.argmin(sum(cost.min(axis=1) for cost in costs.values())))
    return best, {method: int(cost[best].argmin()) for method, cost in costs.items()}


def left_out(points: pd.DataFrame, margins: np.ndarray) -> np.ndarray:
    """Each point's margin under the constants that the other data sets choose."""
    found = np.empty(len(points))
    for name, own in points.groupby("name").indices.items():
        others = (points["name"] != name).to_numpy()
        best, instability = choose(points[others], margins[others])
        found[own] = margins[own, best, points["method"].iloc[own].map(instability)]
    return found


def hindsight(points: pd.DataFrame) -> np.ndarray:
    """The margins of an oracle, which knows the 95% quantile of each data set's test errors."""
    errors = points.groupby([*_CELL, "name"])["error"]
    return (
        errors.transform("quantile", _CONFIDENCE, interpolation="higher") - points["error"]
    ).to_numpy()


def report(sources: list[Source], candidates: list[Constants], folder: Path) -> Iterator[str]:
    yield from report_on([one for source in sources for one in gather(source, folder)], candidates)


def report_on(records: list[Record], candidates: list[Constants]) -> Iterator[str]:
    points = pd.DataFrame(
        {key: one[key] for key in ("method", "group", "n", "name")} | {"view": view, "error": error}
        for one in records
        for view, error in zip(("current", "next"), one["errors"], strict=False)
    )
    replayed = [np.vstack([replay(one, c, INSTABILITIES) for one in records]) for c in candidates]
    margins = np.stack(replayed, axis=1) - points["error"].to_numpy()[:, None, None]
    best, instability = choose(points, margins)
    chosen = ", ".join(f"{method} {INSTABILITIES[at]}" for method, at in instability.items())
    yield f"All data sets choose {candidates[best]}, and the instabilities {chosen}."

    columns = {
        "Left out": left_out(points, margins),
        "Not left out": margins[np.arange(len(points)), best, points["method"].map(instability)],
        "Oracle": hindsight(points),
    }
    names = points["name"].to_numpy()
    rows = [
        [
            *map(str, key),
            str(len(cell)),
            *(verdict(own[cell], names[cell]) for own in columns.values()),
        ]
        for key, cell in points.groupby(_CELL).indices.items()
    ]
    yield "Coverage / slack / worst data set's coverage at 0.95:"
    yield table(["Method", "Data", "n", "View", "Points", *columns], rows)
