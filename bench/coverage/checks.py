"""How often `check` is quiet on a real next period, and names the column of a planted fault.

A column *matters* if it has a tenth or more of the model's `importance`. A fault counts if it
alters 4% of the column's cells, whether or not anything could tell it from a sound period: −1 may
be a usual temperature, and a shuffled column may never have been related to another. Every real
period counts as sound, although some have true faults.

Faults that *stand out* in a column that matters are also counted apart, by a rule that does not
ask `check`: see `stands_out`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency
from scipy.stats.contingency import crosstab

from imrc import InputError

from ..markdown import table
from .cases import Case, Model, Source

Plant = Callable[[pd.Series, pd.Series], object]  # from a column's new and learned values
Outcomes = dict[tuple[str, str], list[bool]]  # by fault and heading

_LEAST_IMPORTANCE, _LEAST_ALTERED, _LEAST_ROWS = 0.1, 0.04, 300
_CODES = (0, -1, -999)  # the placeholders of the subtle faults
_HEADINGS = ("A column that matters", "If it stands out", "Any column", "Another column named")


def _every(step: int, value: object) -> Plant:
    """The rows are in random order."""
    return lambda new, learned: new.mask(np.arange(len(new)) % step == 0, value)


def _rounded(values: pd.Series, like: pd.Series) -> pd.Series:
    """To the column's own decimals, so that the digits give nothing away."""
    like = like.dropna()
    return values.round(next((d for d in range(9) if like.round(d).equals(like)), 9))


# Each with the columns that it applies to.
SUBTLE: dict[str, tuple[str, Plant]] = {
    "5% set to -999": ("number", _every(20, -999)),
    "5% set to -1": ("number", _every(20, -1)),
    "gaps filled with 0": ("number", lambda new, learned: new.fillna(0)),
    "a fifth set to 0": ("number", _every(5, 0)),
    "joined to the wrong rows": ("any", lambda new, learned: np.roll(new, 1)),
    "20% lower": ("number", lambda new, learned: _rounded(0.8 * new, new)),
    # Three points, where the interest rates of consumer loans have a deviation of about five.
    "0.6 deviations higher": ("number", lambda new, learned: _rounded(new + 0.6 * new.std(), new)),
}
GROSS: dict[str, tuple[str, Plant]] = {
    "emptied": ("any", _every(1, np.nan)),
    "stuck at its commonest value": ("any", lambda new, learned: learned.mode()[0]),
    "times 1,000": ("number", lambda new, learned: new * 1000),
    "divided by 100": ("number", lambda new, learned: new / 100),
    "times 2.2": ("number", lambda new, learned: new * 2.2),
    "shifted by 5 deviations": ("number", lambda new, learned: new + 5 * learned.std()),
    "a tenth set to -9999": ("number", _every(10, -9999)),
    "levels renamed": ("category", lambda new, learned: new.map("c{}".format, na_action="ignore")),
    "a third given a new level": ("category", _every(3, "?!")),
}


def planted(fault: str, X: pd.DataFrame, learned: pd.DataFrame) -> dict[object, pd.Series]:
    """Each column with this fault, of those that it alters and that vary in both sets of rows."""
    (applies, plant), faulty = (SUBTLE | GROSS)[fault], {}
    for name in X:
        kind = "number" if pd.api.types.is_numeric_dtype(X[name]) else "category"
        if applies in (kind, "any") and min(X[name].nunique(), learned[name].nunique()) > 1:
            new, old = (x[name].astype(float if kind == "number" else object) for x in (X, learned))
            after = pd.Series(plant(new, old), new.index, new.dtype)
            if np.mean((after != new) & (after.notna() | new.notna())) >= _LEAST_ALTERED:
                faulty[name] = after
    return faulty


def stands_out(
    faulty: pd.Series, X: pd.DataFrame, learned: pd.DataFrame, periods: np.ndarray
) -> bool:
    """Whether the fault in this column of X is larger than anything that the column did by itself.

    A shuffled column must have been related to another, by a χ² test at 10⁻⁶. Any other fault must
    move the mean rank, or the share of a placeholder, further than two successive periods differ.
    """
    sound, past = X[faulty.name], learned[faulty.name]
    if faulty.value_counts().to_dict() == sound.value_counts().to_dict():
        own, others = _groups(sound), (_groups(X[name]) for name in X if name != faulty.name)
        tables = (crosstab(own, other).count for other in others)
        return any(chi2_contingency(counts).pvalue < 1e-6 for counts in tables)

    def marks(values: pd.Series) -> pd.DataFrame:
        x, known = values.to_numpy(float, na_value=np.nan), np.sort(past.dropna().to_numpy(float))
        ranks = (known.searchsorted(x) + known.searchsorted(x, "right")) / 2 / len(known)
        return pd.DataFrame(np.c_[np.where(np.isnan(x), np.nan, ranks), x[:, None] == _CODES])

    usual = marks(past).groupby(periods).mean().diff().abs().max().fillna(0)
    return bool(((marks(faulty).mean() - marks(sound).mean()).abs() > usual).any())


def _groups(values: pd.Series) -> np.ndarray:
    """Each row's fifth of a number's ranks, or its level if that is one of the nine commonest."""
    if pd.api.types.is_numeric_dtype(values):
        return np.ceil(5 * values.astype(float).rank(pct=True).fillna(0).to_numpy())
    return pd.Index(values.value_counts().index[:9], object).get_indexer(values.astype(object))


def try_faults(model: Model, case: Case, period: int, outcomes: Outcomes) -> None:
    """Each fault in one column drawn from all, and a subtle one also in a column that matters."""
    task, X = case.tasks[period], pd.DataFrame(case.rows(case.test[period]))
    learned = pd.DataFrame(case.rows(np.concatenate(case.train[:period])))
    periods = np.arange(period).repeat([len(rows) for rows in case.train[:period]])
    random, importance = np.random.default_rng(period), model.importance()
    anyway = {None, *(finding.column for finding in model.check(X, task).findings)}
    for fault in SUBTLE | GROSS if len(X) >= _LEAST_ROWS else GROSS:
        faulty = planted(fault, X, learned)
        names = [list(faulty)[j] for j in random.permutation(len(faulty))]
        matter = [n for n in names if fault in SUBTLE and importance[n] >= _LEAST_IMPORTANCE]
        for name in dict.fromkeys(matter[:1] + names[:1]):
            try:
                found = model.check(X.assign(**{name: faulty[name]}), task)
            except InputError:  # text that was learned as numbers takes no other text
                continue
            named = {finding.column for finding in found.findings}
            matters = name in matter[:1]
            is_plain = matters and stands_out(faulty[name].rename(name), X, learned, periods)
            drawn = matters, is_plain, name == names[0]
            for heading, counts in zip(_HEADINGS, drawn, strict=False):
                outcomes[fault, heading] += [name in named] * counts
            outcomes[fault, _HEADINGS[-1]].append(bool(named - anyway - {name}))


def run(model: Model, case: Case, outcomes: Outcomes, alarms: list[list[str]]) -> None:
    for period in range(max(case.scored) + 1):
        if period in case.scored:
            found = model.check(case.rows(case.test[period]), case.tasks[period])
            alarms.append([f"{case.name}, period {period}: {one}" for one in found.findings])
            try_faults(model, case, period, outcomes)
        case.teach(model, period)


def summary(outcomes: Outcomes, alarms: list[list[str]]) -> Iterator[str]:
    def row(title: str, *faults: str) -> list[str]:
        cells = ([hit for f in faults for hit in outcomes[f, heading]] for heading in _HEADINGS)
        return [title, *(f"{np.mean(hits):.0%} of {len(hits)}" if hits else "–" for hits in cells)]

    rows = [row(fault, fault) for fault in SUBTLE] + [row("**all subtle faults**", *SUBTLE)]
    rows += [row(fault, fault) for fault in GROSS] + [row("**all gross faults**", *GROSS)]
    yield table(["Fault", *_HEADINGS], rows)
    alarmed = f"It had findings on {sum(map(bool, alarms))} of {len(alarms)} real periods:"
    yield "\n".join([alarmed, *(text for texts in alarms for text in texts)])


def report(source: Source) -> Iterator[str]:
    outcomes: Outcomes = defaultdict(list)
    alarms: list[list[str]] = []
    for case in source.cases():
        run(source.model(), case, outcomes, alarms)
    yield f"{source}; how often `check` names the column of a fault:"
    yield from summary(outcomes, alarms)
