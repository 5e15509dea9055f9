"""Take one part of AutoIMRC out at a time, and print how much skill the tables lose."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from imrc import AutoIMRC

from .dated import draw, read_table, table_names
from .markdown import decimal, table
from .tables import mean_score, run_model

_VIEWS = ("next", "current", "past")


class Without(NamedTuple):
    """AutoIMRC's parameters, and stand-ins for names in `imrc._auto`, that take a part out."""

    parameters: dict[str, Any]
    stand_ins: dict[str, Any]


PARTS = {
    "Nothing": Without({}, {}),
    "Time (`drift=0`)": Without({"drift": 0}, {}),
    "The kernel terms": Without({"features": "linear"}, {}),
    "The linear term": Without({"features": "kernel"}, {}),
    "Relevances": Without({}, {"prior._RELEVANCE_SD": 1e-6}),
    "Seasons": Without({}, {"seasons.likeliest": lambda slopes, tuning, fit: tuning}),
    "Centres for levels": Without({}, {"centres._MOST_LEVELS": 0}),
    "The exact near rows": Without({}, {"local._LARGEST_TASK": 0}),
    "Breaks": Without({}, {"breaks._is_reversed": lambda *_: False}),
}


def skills(part: Without, data: Path, n: int, seeds: int) -> Iterator[list[float]]:
    """In each view, for each table and seed."""
    with ExitStack() as patches, threadpool_limits(1):
        for name, value in part.stand_ins.items():
            patches.enter_context(patch(f"imrc._auto.{name}", value))
        for name in tqdm(table_names(data), leave=False, disable=None):
            dated = read_table(data, name)
            for seed in range(seeds):
                run = run_model(AutoIMRC(**part.parameters), dated, draw(dated, n, seed))
                yield [mean_score(run, "skill", view) for view in _VIEWS]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.ablation", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/data.md")
    parser.add_argument("--n", type=int, default=100, help="rows per period (default: 100)")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds (default: 1)")
    options = parser.parse_args(arguments)

    means = {
        name: np.mean(list(skills(part, options.data, options.n, options.seeds)), axis=0)
        for name, part in PARTS.items()
    }
    whole = means.pop("Nothing")
    rows = [[name, *(decimal(x, signed=True) for x in own - whole)] for name, own in means.items()]
    header = [f"Left out, n = {options.n}", *map(str.title, _VIEWS)]
    print(table(header, [["Nothing", *map(decimal, whole)], *rows]))


if __name__ == "__main__":
    main()
