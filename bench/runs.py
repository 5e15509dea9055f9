"""Score methods on streams, seed by seed, through the cache."""

import argparse
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from imrc.evaluation import Split, evaluate

from .cache import cached
from .methods import Method, method_named
from .streams import Stream

Source = Callable[[int, int], Stream]
"""Gives a stream for `(n, seed)`."""

VIEWS = ("current", "next", "past")
MEASURES = ("error", "brier", "log_loss")


@dataclass(frozen=True)
class Result:
    """One method on one stream: a mean over the scored tasks, and CPU seconds, for each seed."""

    scores: dict[tuple[str, str], np.ndarray]
    seconds: np.ndarray


def run_all(
    sources: Mapping[str, Source], methods: Sequence[Method], n: int, seeds: int, cache: Path
) -> dict[str, dict[str, Result]]:
    """Results by stream and then by method. A stream too small for `n` is named and left out."""
    results: dict[str, dict[str, Result]] = {}
    for name, source in sources.items():
        stream = source(n, 0)
        try:
            stream.split(n, 0)
            results[name] = {}
        except ValueError as error:
            tqdm.write(f"Skipping {name}: {error}.\n")

    with tqdm(total=len(methods) * len(results) * seeds, leave=False, mininterval=1) as progress:
        for method in methods:
            for name in results:
                progress.set_description(f"n = {n}, {method.name} on {name}")
                runs = []
                for seed in range(seeds):
                    stream = sources[name](n, seed)
                    runs.append(run_one(method, stream, stream.split(n, seed), seed, cache))
                    progress.update()
                results[name][method.name] = _collect(runs)
    return results


def run_one(
    method: Method,
    stream: Stream,
    split: Split,
    seed: int,
    cache: Path,
    views: Sequence[str] = VIEWS,
) -> dict[str, Any]:
    """The CPU seconds, and for each estimator its scores by measure, view and scored task."""
    draws = sha256(np.concatenate([*split.train, *split.test, split.scored]).astype(np.int64).data)
    return cached(
        cache,
        f"{method.name} {stream.name} n{len(split.train[0])} seed{seed}",
        f"{method.version()} {stream.digest} {draws.hexdigest()} {sorted(views)}",
        partial(_measure, method, stream, split, seed, views),
    )


def _measure(
    method: Method, stream: Stream, split: Split, seed: int, views: Sequence[str]
) -> dict[str, Any]:
    with threadpool_limits(1):
        start = time.process_time()
        X, estimators = method.prepare(stream, split, seed)
        results = [
            evaluate(estimator, X, stream.y, stream.task, split=split, views=views, copies="ignore")
            for estimator in estimators
        ]
        seconds = time.process_time() - start
    scores = [
        {m: {view: getattr(result, m)[view].tolist() for view in views} for m in MEASURES}
        for result in results
    ]
    return {"seconds": seconds, "scores": scores}


def _collect(runs: list[dict[str, Any]]) -> Result:
    """Of several estimators, each view keeps the one with the least test error over all seeds."""

    def means(measure: str, view: str) -> np.ndarray:
        return np.mean([[one[measure][view] for one in run["scores"]] for run in runs], axis=2)

    scores: dict[tuple[str, str], np.ndarray] = {}
    for view in VIEWS:
        best = means("error", view).mean(axis=0).argmin()
        scores |= {(measure, view): means(measure, view)[:, best] for measure in MEASURES}
    return Result(scores, np.array([run["seconds"] for run in runs]))


def add_arguments(parser: argparse.ArgumentParser, methods: Sequence[str]) -> None:
    """The options that the accuracy benchmarks share."""
    parser.add_argument("--data", type=Path, help="a folder of streams; see docs/data.md")
    if methods:
        parser.add_argument(
            "--methods",
            nargs="+",
            type=_method,
            default=[method_named(name) for name in methods],
            metavar="NAME",
            help=f"default: {', '.join(methods)}; ours take settings, as in 'IMRC(lambda0=0.7)'",
        )
    parser.add_argument(
        "--n", nargs="+", type=_count, default=[10, 100], help="rows per task (default: 10 100)"
    )
    parser.add_argument("--seeds", type=_count, default=5, help="how many seeds (default: 5)")
    parser.add_argument(
        "--cache", type=Path, default=Path("out/cache"), help="kept results (default: out/cache)"
    )


def _method(text: str) -> Method:
    try:
        return method_named(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1; got {text!r}")
    return int(text)
