"""Measure the scoring file beside LightGBM's, and ways to learn from labels that mature late."""

import argparse
import inspect
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import imrc

from .dated import HALVES, DatedTable, draw, read_table, scores, table_names
from .markdown import decimal, table
from .rivals import tabular
from .timing import interleaved, processor, seconds_of

HORIZON = 6  # periods after which a row without a bad outcome is known to be good
_REFUSED = 1 / 3  # of the tested rows, by a model that has every label at once
_MOST_PERIODS = 24  # that are learned from, which keeps a row for each age affordable


def skill(P: np.ndarray, y: np.ndarray, training_y: np.ndarray) -> float:
    found = scores(P, y, training_y)
    return 1 - found["brier"] / found["shares_brier"]


def scoring_file(data: DatedTable, n: int, folder: Path) -> dict[str, float]:
    """Both learn up to the last stop, and are tested on the period after it."""
    drawn = draw(data, n, 0)
    stop, path, rivals = drawn.stops[-1], folder / "scorer.imrc", folder / "lightgbm.txt"
    rows, test = drawn.learned(stop), drawn.test[stop + 1]
    X, y, period, new = data.X.iloc[rows], data.y[rows], data.period[rows], data.X.iloc[test]
    model = imrc.AutoIMRC().fit(X, y, task=period)
    model.save(folder / "model.imrc")
    seconds = seconds_of(lambda: model.export(path, task=stop + 1))
    scorer = imrc.load(path)

    fitted = tabular.careful_lightgbm(X, np.unique(y, return_inverse=True)[1], period, stop, 0)
    inspect.getclosurevars(fitted).nonlocals["booster"].save_model(rivals)
    # Ours reads a raw row. LightGBM gets numbers, with the period: a table would double its time.
    row, prepared = new[:1], np.zeros((1, X.shape[1] + 1))
    first = interleaved(
        {
            "ours": lambda: imrc.load(path).predict_proba(row),
            "rival": lambda: lightgbm.Booster(model_file=rivals).predict(prepared, num_threads=1),
        },
        rounds=3,
    )
    onto_all_classes = np.eye(data.n_classes)[model.classes_]
    own, kept = model.predict_proba(new, task=stop + 1), scorer.predict_proba(new)
    skills = [skill(P @ onto_all_classes, data.y[test], y) for P in (own, kept)]
    reasons = model.explain(new[:100], stop + 1), scorer.explain(new[:100])
    leading = [one.top(3, of_class=reasons[0].predicted) for one in reasons]
    shared = [a[0].column in [r.column for r in b] for a, b in zip(*leading, strict=True) if a]
    return {
        "model, kB": (folder / "model.imrc").stat().st_size / 1e3,
        "scorer, kB": path.stat().st_size / 1e3,
        "LightGBM, kB": rivals.stat().st_size / 1e3,
        "export, s": seconds,
        "first answer, ms": 1e3 * first["ours"],
        "over LightGBM's": first["ours"] / first["rival"],
        "skill lost": skills[0] - skills[1],
        "same class": np.mean(own.argmax(axis=1) == kept.argmax(axis=1)),
        "first reason kept": np.mean(shared),
    }


def late_labels(data: DatedTable, n: int, stop: int) -> dict[str, list[float]]:
    """For each way: the share refused, the mean risk less the true one, and the skill.

    The rarer class is the bad outcome, which shows at a random age from 1 to HORIZON periods. The
    rows of the period `stop` are one period old, and those of the next are tested.
    """
    drawn = draw(data, n, 0)
    rows, test = drawn.learned(stop, max(stop + 1 - _MOST_PERIODS, 0)), drawn.test[stop + 1]
    is_bad = data.y == np.bincount(data.y).argmin()
    X, bad, period, new = data.X.iloc[rows], is_bad[rows], data.period[rows], data.X.iloc[test]
    shows_at = np.where(bad, np.random.default_rng(0).integers(1, HORIZON + 1, len(rows)), HORIZON)
    age = stop + 1 - period
    known = shows_at <= age

    def fitted(X: pd.DataFrame, y: np.ndarray, task: np.ndarray) -> Callable[..., np.ndarray]:
        model = imrc.AutoIMRC().partial_fit(X, y, task=task, classes=[False, True])
        return lambda rows: model.predict_proba(rows, task=stop + 1)[:, 1]

    def by_age() -> np.ndarray:
        row, step = np.nonzero(np.arange(1, HORIZON + 1) <= np.minimum(age, shows_at)[:, None])
        ended = bad[row] & (step + 1 == shows_at[row])
        hazard = fitted(X.iloc[row].assign(__age__=step + 1), ended, period[row])
        ages = range(1, HORIZON + 1)
        return 1 - np.prod([1 - hazard(new.assign(__age__=a)) for a in ages], axis=0)

    mature = age >= HORIZON
    risks = {
        "Every label at once": fitted(X, bad, period)(new),
        "The labels so far": fitted(X[known], bad[known], period[known])(new),
        "Open cases as good": fitted(X, bad & known, period)(new),
        "Mature periods only": fitted(X[mature], bad[mature], period[mature])(new),
        "A row for each age": by_age(),
    }
    threshold, truth = np.quantile(risks["Every label at once"], 1 - _REFUSED), is_bad[test]
    return {
        way: [
            np.mean(risk > threshold),
            risk.mean() - truth.mean(),
            skill(np.c_[1 - risk, risk], truth.astype(int), bad.astype(int)),
        ]
        for way, risk in risks.items()
    }


def on_scoring_files(tables: list[DatedTable], n: int) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        found = pd.DataFrame({data.name: scoring_file(data, n, Path(folder)) for data in tables}).T
    found = pd.concat([found, found.agg(["mean", "min", "max"])])
    digits = 0, 0, 0, 1, 1, 2, 4, 3, 3
    rows = [[name, *map(decimal, row, digits)] for name, row in found.iterrows()]
    yield table(["Table", *found], rows)


def on_late_labels(tables: list[DatedTable], n: int) -> Iterator[str]:
    """On the tables of two classes, at their last two stops that have enough mature periods."""
    runs = [
        late_labels(data, n, stop)
        for data in tables
        for stop in draw(data, n, 0).stops[-2:]
        if data.n_classes == 2 and stop >= 2 * HORIZON
    ]
    rows = []
    for way in runs[0] if runs else ():
        figures = np.array([run[way] for run in runs])
        rows.append([way, *map(decimal, [*figures.mean(axis=0), np.median(figures[:, 2])])])
    yield f"Means over {len(runs)} stops:"
    yield table(["Learned from", "refused", "risk less the truth", "skill", "median skill"], rows)


PARTS = {"scorer": on_scoring_files, "labels": on_late_labels}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.deployment", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder that holds tables/; see docs/data.md")
    add("--only", nargs="+", choices=PARTS, default=list(PARTS), help="default: both parts")
    add("--n", nargs="+", type=int, default=[10, 100, 1000], help="training rows per period")
    add("--half", choices=HALVES, help="only every other table, by sorted name")
    options = parser.parse_args(arguments)
    tables = [read_table(options.data, name) for name in table_names(options.data, options.half)]
    warnings.simplefilter("ignore", imrc.TimeWarning)
    print(f"On {processor()}", end="\n\n")
    with threadpool_limits(1):
        for part in options.only:
            for n in options.n:
                print(f"## {part}, n = {n}", *PARTS[part](tables, n), sep="\n\n", end="\n\n")


if __name__ == "__main__":
    main()
