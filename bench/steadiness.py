"""How far AutoIMRC's answers move with its seed, the processor's rounding, and one row."""

import argparse
import os
from collections.abc import Iterator, Sequence
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from imrc import AutoIMRC

from .dated import DatedTable, draw, read_table, table_names
from .markdown import decimal, table
from .tables import RIVALS, mean_score, refit, run_one

_SEEDS = "AutoIMRC", "AutoIMRC(random_state=1)", "AutoIMRC(random_state=2)"
_AVX2 = {"OPENBLAS_CORETYPE": "Haswell", "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR"}
_LARGEST = 4  # tables from which a row is removed


def skill(method: str, data: DatedTable, n: int, cache: Path) -> float:
    return mean_score(run_one(method, data, n, 0, cache), "skill", "next")


def by_seed(tables: Sequence[DatedTable], n: int, cache: Path) -> str:
    """On one draw of the rows. AVX2 holds NumPy and its BLAS to that, in a process of its own."""
    skills = np.array([[skill(method, data, n, cache) for method in _SEEDS] for data in tables])
    with patch.dict(os.environ, _AVX2), get_context("spawn").Pool(1) as pool:
        narrow = pool.starmap(skill, [(_SEEDS[0], data, n, cache / "avx2") for data in tables])
    gaps = np.c_[np.ptp(skills, axis=1), np.abs(narrow - skills[:, 0])]
    rows = zip([*(data.name for data in tables), "mean"], [*gaps, gaps.mean(axis=0)], strict=True)
    header = [f"Range of skill, n = {n}", "Three seeds", "With AVX2"]
    return table(header, [[name, *map(decimal, row)] for name, row in rows])


def without_a_row(data: DatedTable) -> Iterator[str]:
    """The rows learned, and for each method the mean and the largest change of a probability."""
    drawn = draw(data, 1000, 0)
    stop, rows = drawn.stops[-1], drawn.learned(drawn.stops[-1])
    test = data.X.iloc[drawn.test[stop + 1]]
    both = rows, np.delete(rows, np.random.default_rng(0).integers(len(rows)))
    ours = [AutoIMRC().fit(data.X.iloc[r], data.y[r], task=data.period[r]) for r in both]
    theirs = [refit(RIVALS["LightGBM"], data, r, stop, seed=0) for r in both]
    yield f"{len(rows):,}"
    for one, other in (
        [model.predict_proba(test, task=stop + 1) for model in ours],
        [predict(test, stop + 1) for predict in theirs],
    ):
        yield f"{decimal(np.abs(one - other).mean())} / {decimal(np.abs(one - other).max())}"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.steadiness", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder that holds tables/; see docs/data.md")
    add("--n", nargs="+", type=int, default=[10, 100], help="rows per period (default: 10 100)")
    add("--cache", type=Path, default=Path("out/cache"), help="kept results (default: out/cache)")
    options = parser.parse_args(arguments)
    tables = [read_table(options.data, name) for name in table_names(options.data)]
    for n in options.n:
        print(by_seed(tables, n, options.cache), end="\n\n", flush=True)
    tables.sort(key=lambda data: -sum(map(len, draw(data, 1000, 0).train)))
    with threadpool_limits(1):
        rows = [[data.name, *without_a_row(data)] for data in tables[:_LARGEST]]
    print(table(["One row fewer", "Rows", "AutoIMRC, mean / most", "LightGBM"], rows))


if __name__ == "__main__":
    main()
