"""Time, memory and skill beside LightGBM, on a made-up credit table of up to a million rows."""

import argparse
import resource
import time
from collections.abc import Sequence
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from imrc import AutoIMRC, load

from .dated import DatedTable, scores
from .markdown import decimal, table
from .tables import RIVALS, refit
from .timing import duration, megabytes, seconds_of

_PERIODS, _TEST_ROWS = 20, 50_000


def loans(rows: int, period: np.ndarray, seed: int) -> DatedTable:
    """Twelve numbers and three categories, with smooth, sharp, joint and drifting effects."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(2, 200))
    x = random.normal(size=(12, rows))
    region, shop = random.integers(12, size=rows), (200 * random.random(rows) ** 2).astype(int)
    plan = random.integers(4, size=rows)
    logits = -2.4 + 0.8 * x[0] - 0.5 * np.abs(x[1]) + 0.6 * np.sin(2 * x[2]) + 0.4 * x[3] * x[4]
    logits += 1.2 * ((x[5] > 0.5) & (x[6] < 0)) + 0.7 * (plan == 1) * x[7]
    logits += 0.4 * effects[0, region] + 0.4 * effects[1, shop] + period / _PERIODS * x[8]
    X = pd.DataFrame(np.exp(x.T / 2), columns=[f"x{j}" for j in range(12)])
    for name, codes in {"region": region, "shop": shop, "plan": plan}.items():
        X[name] = pd.Categorical.from_codes(codes, [f"{name} {code}" for code in range(200)])
    return DatedTable("loans", X, 1 * (logits > random.logistic(size=rows)), period)


def run(method: str, rows: int) -> list[str]:
    """In a process of its own, whose peak memory is then the method's and the table's."""
    data = loans(rows, np.arange(rows) * _PERIODS // rows, seed=1)
    test = loans(_TEST_ROWS, np.full(_TEST_ROWS, _PERIODS), seed=2)
    with threadpool_limits(1):
        start = time.process_time()
        if method == "AutoIMRC":
            model = AutoIMRC().fit(data.X, data.y, task=data.period)
            seconds = time.process_time() - start
            probabilities = model.predict_proba(test.X, task=_PERIODS)
        else:
            predict = refit(RIVALS[method], data, np.arange(rows), _PERIODS - 1, seed=0)
            seconds, probabilities = time.process_time() - start, predict(test.X, _PERIODS)
    found, peak = scores(probabilities, test.y, data.y), resource.getrusage(0).ru_maxrss * 1024
    each = seconds / _PERIODS if method == "AutoIMRC" else seconds
    skill = decimal(1 - found["brier"] / found["shares_brier"])
    waited = duration(first_answer(model, test.X[:1])) if method == "AutoIMRC" else ""
    return [f"{rows:,}", method, duration(each), duration(seconds), waited, megabytes(peak), skill]


def first_answer(model: AutoIMRC, row: pd.DataFrame) -> float:
    """The seconds that loading its file and one forecast take."""
    with TemporaryDirectory() as folder, threadpool_limits(1):
        model.save(path := f"{folder}/model.imrc")
        return seconds_of(lambda: load(path).predict_proba(row, task=_PERIODS))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.large", description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000])
    options = parser.parse_args(arguments)
    jobs = [(method, rows) for rows in options.rows for method in ("LightGBM", "AutoIMRC")]
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        found = pool.starmap(run, jobs, chunksize=1)
    print(
        table(
            ["Rows", "Method", "A period", "From nothing", "After load", "Peak memory", "Skill"],
            found,
        )
    )


if __name__ == "__main__":
    main()
