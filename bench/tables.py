"""Compare AutoIMRC with refitted rivals on dated tables of raw columns, and print Markdown."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import imrc

from . import cache
from .dated import HALVES, VIEWS, DatedTable, Draw, draw, read_table, scores, table_names
from .markdown import decimal, table
from .methods import settings_of
from .rivals import tabular

MEASURES = ("skill", "error", "log_loss", "auc")

Run = dict[str, Any]
"""One method, table and seed: by view the scores of each stop, and the CPU seconds of each fit."""


@dataclass(frozen=True)
class Rival:
    """Without `recency` a fit does not depend on the tested period, so all past tests share one."""

    fit: Callable[..., tabular.Predict]
    library: str
    recency: bool
    largest_n: float = np.inf


RIVALS = {
    "Logistic": Rival(tabular.logistic, "scikit-learn", recency=True),
    "Extra Trees": Rival(tabular.extra_trees, "scikit-learn", recency=False),
    "Default LightGBM": Rival(tabular.default_lightgbm, "lightgbm", recency=False),
    "LightGBM": Rival(tabular.careful_lightgbm, "lightgbm", recency=True),
    "CatBoost": Rival(tabular.catboost, "catboost", recency=True, largest_n=100),  # too slow above
}


def refit(
    rival: Rival, data: DatedTable, rows: np.ndarray, focus: int, seed: int
) -> tabular.Predict:
    """The rival fitted on these rows. It gives the classes that they lack no probability."""
    seen, y = np.unique(data.y[rows], return_inverse=True)
    onto_all_classes = np.eye(data.n_classes)[seen]
    if len(seen) == 1:
        return lambda X, _: onto_all_classes.repeat(len(X), axis=0)
    predict = rival.fit(data.X.iloc[rows], y, data.period[rows], focus, seed)
    return lambda X, period: predict(X, period) @ onto_all_classes


def run_rival(rival: Rival, data: DatedTable, drawn: Draw, seed: int) -> Run:
    run: Run = {key: [] for key in (*VIEWS, "seconds")}
    fitted = None
    for view, last, tested in drawn.trials():
        rows, test = drawn.learned(last), drawn.test[tested]
        focus = min(tested, last) if rival.recency else last
        if fitted != (last, focus):
            start = time.process_time()
            predict, fitted = refit(rival, data, rows, focus, seed), (last, focus)
            run["seconds"].append(time.process_time() - start)
        run[view].append(scores(predict(data.X.iloc[test], tested), data.y[test], data.y[rows]))
    return run


def run_model(model: Any, data: DatedTable, drawn: Draw) -> Run:
    """Score an unfitted estimator of imrc, which learns on from each stop to the next."""
    run: Run = {key: [] for key in (*VIEWS, "seconds")}
    learned = -1
    for view, last, tested in drawn.trials():
        if last > learned:
            rows, learned = drawn.learned(last, first=learned + 1), last
            start = time.process_time()
            model.partial_fit(data.X.iloc[rows], data.y[rows], task=data.period[rows])
            run["seconds"].append(time.process_time() - start)
        test = drawn.test[tested]
        probabilities = model.predict_proba(data.X.iloc[test], task=tested)
        probabilities = probabilities @ np.eye(data.n_classes)[model.classes_]
        run[view].append(scores(probabilities, data.y[test], data.y[drawn.learned(last)]))
    return run


def run_one(
    method: str, data: DatedTable, n: int, seed: int, folder: Path, *, compute: bool = True
) -> Run | None:
    """A run of one of `RIVALS`, or of "AutoIMRC(drift=0)" and the like, through the cache.

    None if the method is not run at this size, or is a rival that is neither kept nor computed.
    """
    drawn = draw(data, n, seed)
    if rival := RIVALS.get(method):
        if n > rival.largest_n:
            return None
        version = cache.rival_version(("tabular",), rival.library)
        measure = partial(run_rival, rival, data, drawn, seed)
    else:
        version, compute = cache.package_version(), True
        measure = partial(run_model, _estimator(method), data, drawn)
    label, key = f"{method} {data.name} n{n} seed{seed}", f"{version} {data.digest} {drawn.digest}"
    if not compute and not cache.path_of(folder, label, key).exists():
        return None
    with threadpool_limits(1):
        return cache.cached(folder, label, key, measure)


def mean_score(run: Run | None, measure: str, view: str) -> float:
    """The mean over the stops. Skill is 1 − the mean Brier score ÷ that of the class shares."""
    if run is None:
        return np.nan
    if measure == "skill":
        return 1 - mean_score(run, "brier", view) / mean_score(run, "shares_brier", view)
    return float(np.nanmean([stop[measure] for stop in run[view]]))


def report(
    runs: dict[str, list[list[Run | None]]], names: Sequence[str], by_table: Sequence[str]
) -> Iterator[str]:
    """Paragraphs of Markdown, from each method's runs by seed and table.

    A method's means cover the seeds that it has on every table. Methods with none are left out.
    """
    whole = {m: {s for s, row in enumerate(runs[m]) if None not in row} for m in runs}
    if not (methods := [method for method in runs if whole[method]]):
        return

    def means(method: str, measure: str, view: str, seeds: set[int]) -> np.ndarray:
        """One for each table."""
        rows = [[mean_score(run, measure, view) for run in runs[method][seed]] for seed in seeds]
        return np.mean(rows, axis=0) if rows else np.full(len(names), np.nan)

    columns = [(measure, view) for measure in MEASURES for view in VIEWS]
    yield table(
        ["Method", "Seeds", *(f"{name.replace('_', ' ')}, {view}" for name, view in columns)],
        [
            [m, str(len(whole[m])), *(decimal(means(m, *c, whole[m]).mean()) for c in columns)]
            for m in methods
        ],
    )
    *others, last = methods

    def lead(method: str, view: str) -> str:
        seeds = whole[last] & whole[method]
        gains = means(last, "skill", view, seeds) - means(method, "skill", view, seeds)
        return f"{decimal(gains.mean(), signed=True)} ({decimal(gains.min(), signed=True)})"

    if others:
        yield f"The lead of {last} in skill on shared seeds, with the worst table's in brackets:"
        yield table(["Over", *VIEWS], [[m, *(lead(m, view) for view in VIEWS)] for m in others])
    for view in by_table:
        skills = np.transpose([means(m, "skill", view, whole[m]) for m in methods])
        rows = zip([*names, "mean"], [*skills, skills.mean(axis=0)], strict=True)
        yield f"Skill on the {view} period, by table:"
        yield table(["Table", *methods], [[name, *map(decimal, row)] for name, row in rows])


def _estimator(text: str) -> Any:
    name, bracket, _ = text.partition("(")
    if name not in ("AutoIMRC", "IMRC"):
        raise ValueError(f"unknown method {text!r}; choose from {[*RIVALS, 'AutoIMRC', 'IMRC']}")
    return getattr(imrc, name)(**(settings_of(text) if bracket else {}))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.tables", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder that holds tables/; see docs/data.md")
    add("--methods", nargs="+", default=[*RIVALS, "AutoIMRC"], help="such as 'AutoIMRC(drift=0)'")
    add("--n", nargs="+", type=int, default=[10, 100, 1000], help="training rows per period")
    add("--seeds", type=int, default=3, help="how many seeds (default: 3)")
    add("--half", choices=HALVES, help="only every other table, by sorted name")
    add("--tables", nargs="+", metavar="NAME", help="default: all")
    add("--noise", action="store_true", help="shuffle the labels, so that the best skill is 0")
    add("--by-table", nargs="*", choices=VIEWS, default=["next"], help="views to show by table")
    add("--cache", type=Path, default=Path("out/cache"), help="kept results (default: out/cache)")
    add("--kept-rivals", action="store_true", help="fit no rival; show those in the cache")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        for method in set(options.methods) - set(RIVALS):
            _estimator(method)
        names = options.tables or table_names(options.data, options.half)
        tables = [read_table(options.data, name) for name in names]
    except (OSError, TypeError, ValueError) as error:
        parser.error(str(error))

    def run(method: str, data: DatedTable, n: int, seed: int) -> Run | None:
        data = data.with_noise_for_labels(seed) if options.noise else data
        return run_one(method, data, n, seed, options.cache, compute=not options.kept_rivals)

    for n in options.n:
        runs = {
            method: [
                [run(method, data, n, seed) for data in tables]
                for seed in tqdm(range(options.seeds), method, leave=False, disable=None)
            ]
            for method in options.methods
        }
        print(f"## n = {n}", end="\n\n")
        print(*report(runs, names, options.by_table), sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
