"""How often `check` is quiet on a real next period, and names the column of a planted fault."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ..markdown import table
from .cases import Case, Model, Source

Plant = Callable[[pd.Series, pd.Series], object]  # from a column's new and learned values

_ANY: dict[str, Plant] = {
    "emptied": lambda new, learned: np.nan,
    "stuck at its commonest value": lambda new, learned: learned.mode()[0],
}
_NUMBERS: dict[str, Plant] = {
    "times 1,000": lambda new, learned: new * 1000,
    "divided by 100": lambda new, learned: new / 100,
    "times 2.2": lambda new, learned: new * 2.2,
    "shifted by 5 deviations": lambda new, learned: new + 5 * learned.std(),
    "a tenth set to -9999": lambda new, learned: new.mask(np.arange(len(new)) % 10 == 0, -9999),
}
_CATEGORIES: dict[str, Plant] = {
    "levels renamed": lambda new, learned: new.map("code {}".format, na_action="ignore"),
    "a third given a new level": lambda new, learned: new.mask(np.arange(len(new)) % 3 == 0, "?!"),
}


def planted(
    X: pd.DataFrame, learned: pd.DataFrame, random: np.random.Generator
) -> Iterator[tuple[str, object, pd.DataFrame]]:
    """Each fault in one column, drawn from those that vary among both sets of rows."""
    varied = [name for name in X if min(X[name].nunique(), learned[name].nunique()) > 1]
    numbers = [name for name in varied if pd.api.types.is_numeric_dtype(X[name])]
    categories = [name for name in varied if name not in numbers]
    for plants, names in ((_ANY, varied), (_NUMBERS, numbers), (_CATEGORIES, categories)):
        for fault, plant in plants.items() if names else ():
            name, faulty = names[random.integers(len(names))], X.copy()
            kind = float if name in numbers else object
            faulty[name] = plant(X[name].astype(kind), learned[name].astype(kind))
            yield fault, name, faulty


def run(model: Model, case: Case, outcomes: dict[str, list[bool]], alarms: list[str]) -> None:
    random = np.random.default_rng(0)
    for period in range(max(case.scored) + 1):
        if period in case.scored:
            task, X = case.tasks[period], pd.DataFrame(case.rows(case.test[period]))
            found = model.check(X, task)
            outcomes["none: quiet"].append(found.ok)
            alarms += [f"{case.name}, period {period}: {finding}" for finding in found.findings]
            learned = pd.DataFrame(case.rows(np.concatenate(case.train[:period])))
            for fault, name, faulty in planted(X, learned, random):
                named = [finding.column for finding in model.check(faulty, task).findings]
                outcomes[fault].append(name in named)
        case.teach(model, period)


def report(source: Source) -> Iterator[str]:
    outcomes: dict[str, list[bool]] = defaultdict(list)
    alarms: list[str] = []
    for case in source.cases():
        run(source.model(), case, outcomes, alarms)
    faults = [named for fault in (*_ANY, *_NUMBERS, *_CATEGORIES) for named in outcomes[fault]]
    outcomes["all faults"] = faults
    rows = [[name, str(len(hits)), f"{np.mean(hits):.1%}"] for name, hits in outcomes.items()]
    yield f"{source}; how often `check` names the column of a fault:"
    yield table(["Fault", "Periods", "Right"], rows)
    yield "\n".join(["Its findings on the real periods:", *alarms])
