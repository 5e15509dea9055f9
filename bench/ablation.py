"""Take one part of AutoIMRC out at a time, and print what the tables and the streams lose."""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from imrc import AutoIMRC
from imrc._auto import hindsight, prior

from . import cache
from .dated import VIEWS, DatedTable, draw, read_table, table_names
from .markdown import decimal, table
from .streams import read_stream, stream_names
from .tables import Run, mean_score, run_model

_MOST_TASKS = 60  # of a stream, as of a table
_NONE = 1e-12  # for a variance or deviation, whose logarithm or inverse is taken


class Without(NamedTuple):
    """Stand-ins for names in `imrc._auto`, and AutoIMRC's parameters, that take a part out."""

    stand_ins: dict[str, Any]
    parameters: dict[str, Any] | None = None


PARTS = {
    "Nothing: another seed": Without({}, {"random_state": 1}),
    "Time": Without({}, {"drift": 0}),
    "The forest": Without(
        {
            "tuning._FOREST_WEIGHT": _NONE,
            "forest._TRUST": 0,
            "hindsight._PRIOR": (np.inf, *hindsight._PRIOR[1:]),
        }
    ),
    "The forest's fitted weight": Without({"forest._TRUST": 0}),
    "The scorecard": Without({"scorecard._MOST_CLASSES": 0}),
    "Boosted trees": Without({"stack.FEWEST_ROWS": np.inf}),
    "Hindsight": Without({"hindsight._PRIOR": (np.inf,) * 3}),
    "Frequent refits": Without({"tuning._REFIT": 1}),
    "The narrow kernel": Without({"prior._TERM_VARIANCES": (*prior._TERM_VARIANCES[:3], _NONE)}),
    "The trend": Without({"prior._MEMORY_SHARES": (1, _NONE, *prior._MEMORY_SHARES[2:])}),
    "Relevances": Without({"prior._DEVIATIONS": prior._DEVIATIONS._replace(relevances=_NONE)}),
    "The prior's richness": Without({"prior._MOST_RICHNESS": 1}),
    "Each row's own noise": Without({"likelihood._COMMON_SHARE": np.inf}),
    "Fitted calibration": Without({"calibration._NEWTON_STEPS": 0}),
    "The near rows": Without({"neighbourhood._LARGEST_TASK": 0}),
    "Inducing points for levels": Without({"posterior._MOST_LEVELS": 0}),
    "Blocks of few levels": Without({"likelihood._MOST_CATEGORIES": 0}),
    "A lower rate for many levels": Without({"kernel._SELDOM_RATE": 1}),
    "Seasons": Without({"tuning._SEASONS": ()}),
    "Breaks": Without({"learner._is_reversed": lambda *_, **__: False}),
}


def run_without(name: str | None, data: DatedTable, n: int, seed: int, folder: Path) -> Run:
    """One run through the cache, without one of `PARTS` or with all."""
    part, drawn = PARTS[name] if name else Without({}), draw(data, n, seed)

    def measure() -> Run:
        with ExitStack() as patches, threadpool_limits(1):
            for target, value in part.stand_ins.items():
                patches.enter_context(patch(f"imrc._auto.{target}", value))
            return run_model(AutoIMRC(**part.parameters or {}), data, drawn)

    key = f"{cache.package_version()} {data.digest} {drawn.digest}"
    return cache.cached(folder, f"without {name} {data.name} n{n} seed{seed}", key, measure)


def _stream_as_table(data: Path, name: str) -> DatedTable:
    stream = read_stream(data, name)
    period = np.unique(stream.task, return_inverse=True)[1]
    kept = period < _MOST_TASKS
    return DatedTable(name, pd.DataFrame(stream.X[kept]), stream.y[kept], period[kept])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.ablation", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="see docs/data.md")
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), metavar="PART")
    add("--n", nargs="+", type=int, default=[10, 100], help="rows per period (default: 10 100)")
    add("--seeds", type=int, default=3, help="how many draws of the rows (default: 3)")
    add("--cache", type=Path, default=Path("out/cache"), help="kept results (default: out/cache)")
    options = parser.parse_args(arguments)
    tables = [read_table(options.data, name) for name in table_names(options.data)]
    streams = [_stream_as_table(options.data, name) for name in stream_names(options.data)]

    def scores(name: str | None, sources: list[DatedTable], measure: str, n: int) -> np.ndarray:
        """Sources × views, as a mean over the seeds."""
        runs = [
            [run_without(name, data, n, seed, options.cache) for seed in range(options.seeds)]
            for data in tqdm(sources, name, leave=False, disable=None)
        ]
        found = [[[mean_score(run, measure, v) for v in VIEWS] for run in row] for row in runs]
        return np.mean(found, axis=1)

    for n in options.n:
        skill, error, rows = scores(None, tables, "skill", n), scores(None, streams, "error", n), []
        for name in options.parts:
            gains = scores(name, tables, "skill", n) - skill
            rise = np.mean(scores(name, streams, "error", n) - error)
            changes = [*gains.mean(axis=0), gains.mean(axis=1).min(), rise]
            rows.append([name, *(decimal(change, signed=True) for change in changes)])
        whole = ["Nothing", *map(decimal, [*skill.mean(axis=0), np.nan, error.mean()])]
        header = [f"Taken out, n = {n}", *map(str.title, VIEWS), "Worst table", "Streams' error"]
        print(table(header, [whole, *rows]), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
