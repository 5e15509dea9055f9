"""AutoIMRC's time beside its rivals': on tables, on streams, on sparse text, and to predict."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from tqdm import tqdm

from imrc import IMRC, AutoIMRC

from .dated import DatedTable, Draw, draw, read_table, table_names
from .markdown import decimal, table
from .options import Options
from .rivals.refitted import trees
from .streams import Stream, built_in_stream, read_stream, stream_names
from .tables import RIVALS, refit
from .timing import duration, interleaved, megabytes, peak_bytes, saved_bytes, seconds_of, times

Race = tuple[float, float]
"""Our mean seconds for a period, and the rival's."""


def race(X: Any, y: np.ndarray, drawn: Draw, rival: Callable[[int], object]) -> Race:
    """We learn every period and predict the next. At each stop, `rival(stop)` takes a turn."""
    model, ours, theirs = AutoIMRC(), [], []
    take = getattr(X, "iloc", X)
    for period, (train, test) in enumerate(zip(drawn.train, drawn.test[1:], strict=False)):
        rows, queries = take[train], take[test]
        start = time.process_time()
        model.partial_fit(rows, y[train], task=period).predict_proba(queries, task=period + 1)
        ours.append(time.process_time() - start)
        if period in drawn.stops:
            theirs.append(seconds_of(partial(rival, period)))
    return statistics.mean(ours), statistics.mean(theirs)


def on_tables(options: Options) -> Iterator[str]:
    if options.data is None or not (options.data / "tables").is_dir():
        yield "The tables need --data, with a folder tables/; see docs/data.md."
        return

    def run(data: DatedTable, n: int) -> Race:
        drawn = draw(data, n, seed=0)

        def lightgbm(stop: int) -> None:
            refit(RIVALS["LightGBM"], data, drawn.learned(stop), stop, seed=0)

        return race(data.X, data.y, drawn, lightgbm)

    tables = [read_table(options.data, name) for name in table_names(options.data)]
    run(tables[0], 2)  # warms both up
    for n in options.n:
        races = {data.name: run(data, n) for data in tqdm(tables, leave=False, disable=None)}
        options.ratios[f"Tables, {n:,} rows a period vs a LightGBM refit"] = _mean_ratio(races)
        yield f"Learn a period of {n:,} rows and predict the next, against one refit:"
        yield _race_table(races, "LightGBM")


def on_streams(options: Options) -> Iterator[str]:
    n, data = 10, options.data

    def run(stream: Stream) -> Race:
        split = stream.split(n, 0)
        drawn = Draw(split.train, split.test)

        def extra_trees(stop: int) -> None:
            rows, rival = drawn.learned(stop), trees(stream.n_classes)
            rival.fit(scaled[rows], stream.y[rows], task=np.arange(len(rows)) // n)
            rival.probabilities(scaled[drawn.test[stop + 1]], stop)

        scaled = stream.scaled
        return race(stream.X.astype(float), stream.y, drawn, extra_trees)

    run(built_in_stream("drift_none", n, 0))  # warms both up
    races = {
        name: run(read_stream(data, name) if data else built_in_stream(name, n, 0))
        for name in tqdm(stream_names(data), leave=False, disable=None)
    }
    options.ratios[f"Streams, {n} rows a task vs Extra Trees"] = _mean_ratio(races)
    yield f"Learn a task of {n} rows and predict the next, against a refit that does so too:"
    yield _race_table(races, "Trees")


def _mean_ratio(races: dict[str, Race]) -> float:
    return statistics.geometric_mean(theirs / ours for ours, theirs in races.values())


def _race_table(races: dict[str, Race], rival: str) -> str:
    rows = [[name, *map(duration, two), times(two[1] / two[0])] for name, two in races.items()]
    rows.append(["geometric mean", "", "", times(_mean_ratio(races))])
    return table(["", "AutoIMRC", rival, "Ratio"], rows)


def short_texts(count: int) -> tuple[list[str], np.ndarray]:
    """Texts of 40 words out of 50,000, by Zipf's law. Each of two topics favours its own words."""
    random, words = np.random.default_rng(0), 50_000
    by_topic = random.lognormal(0, 0.6, (2, words)) / np.arange(20, words + 20)
    ends = by_topic.cumsum(axis=1) / by_topic.sum(axis=1, keepdims=True)
    y = random.integers(2, size=count)
    drawn = (ends[topic].searchsorted(random.random(40)) for topic in y)
    return [" ".join(f"w{word}" for word in text) for text in drawn], y


def on_sparse_text(options: Options) -> Iterator[str]:
    texts, labels = short_texts(6000)
    hashed = HashingVectorizer().transform(texts)
    X, y, task = hashed[:2000], labels[:2000], np.arange(2000) // 200
    # The regression is much faster without the columns that no text uses, so it runs both ways.
    models: dict[str, Any] = {
        "AutoIMRC": AutoIMRC(),
        "LogisticRegression": LogisticRegression(),
        "The same on the used columns": make_pipeline(VarianceThreshold(), LogisticRegression()),
    }
    calls = {name: partial(model.fit, X, y) for name, model in models.items()}
    calls["AutoIMRC"] = partial(calls["AutoIMRC"], task=task)
    seconds = interleaved(calls, rounds=3)
    yield "Fit 2,000 generated texts in ten tasks, hashed into 2^20 columns:"
    yield table(
        ["", "Time", "Peak memory", "Test error"],
        [
            [
                name,
                duration(seconds[name]),
                megabytes(peak_bytes(calls[name])),
                decimal(1 - model.score(hashed[2000:], labels[2000:])),
            ]
            for name, model in models.items()
        ],
    )
    yield f"AutoIMRC's file has {megabytes(saved_bytes(models['AutoIMRC']))}."


def predicting(options: Options) -> Iterator[str]:
    X = np.random.default_rng(0).normal(size=(100_000, 20))
    y, rows = X[:1000, :2].argmax(axis=1), []
    models: Sequence[Any] = LogisticRegression(), IMRC(), AutoIMRC(features="linear"), AutoIMRC()
    for queries, size in ((X[:1], "one row"), (X, "100,000 rows")):
        calls = {model: partial(model.fit(X[:1000], y).predict, queries) for model in models}
        rows.append([size, *map(duration, interleaved(calls, rounds=3).values())])
    yield "`predict`, after learning 1,000 rows of 20 features and 2 classes:"
    yield table(["", *map(repr, models)], rows)


def importing(options: Options) -> Iterator[str]:
    """NumPy is imported first, so that one fresh process times both it and the sum."""
    for line in ("import imrc", "from imrc import IMRC", "from imrc import AutoIMRC"):
        script = (
            "from time import perf_counter as now; start = now(); import numpy; middle = now(); "
            f"{line}; print(middle - start, now() - start)"
        )
        runs = [subprocess.check_output([sys.executable, "-c", script]).split() for _ in range(15)]
        numpy, both = np.median(np.array(runs, float), axis=0)
        yield f"`{line}`: {duration(both)}, {both / numpy:.2f} times NumPy's."
