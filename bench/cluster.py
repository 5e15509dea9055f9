"""Many groups and many rows on a local Dask cluster, whose workers cannot hold the data."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

from imrc import AutoIMRC
from imrc.dask import fit_groups, predict

from .options import Options
from .timing import duration

GROUPS, ROWS, FILES = 2000, 20_000_000, 200
FEATURES = [f"x{j}" for j in range(12)]
WORKER_MEGABYTES = 1000  # room for all the models, of about 0.2 MB each, and not for the rows


def rows(group: np.ndarray, seed: int) -> pd.DataFrame:
    """Each group's class depends on a feature of its own."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(len(group), len(FEATURES)))
    y = X[np.arange(len(group)), group % len(FEATURES)] > random.normal(0, 0.3, len(group))
    week = random.integers(5, size=len(group))
    return pd.DataFrame(X, columns=FEATURES).assign(y=y, group=group, week=week)


def many_groups(options: Options) -> Iterator[str]:
    model, train = AutoIMRC(features="linear"), rows(np.arange(100 * GROUPS) % GROUPS, FILES)
    with TemporaryDirectory() as folder:
        for i, groups in enumerate(np.split(np.arange(GROUPS), FILES)):
            rows(groups.repeat(ROWS // GROUPS), i).to_parquet(Path(folder, f"{i}.parquet"))
        size = sum(file.stat().st_size for file in Path(folder).iterdir())
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            memory_limit=f"{WORKER_MEGABYTES}MB",
        )
        with cluster, Client(cluster):
            start = time.perf_counter()
            models = fit_groups(
                model, dd.from_pandas(train, 8), label="y", group="group", task="week"
            )
            fitted = time.perf_counter()
            frame = dd.read_parquet(folder)
            right = (
                (predict(models, frame, group="group", task="week") == frame["y"]).sum().compute()
            )
            scored = time.perf_counter()

    def equal(group: int, own: pd.DataFrame) -> bool:
        model.fit(own[FEATURES], own["y"], task=own["week"])
        X = own[FEATURES]
        return np.array_equal(model.predict_proba(X), models[group].predict_proba(X))

    same = sum(equal(group, own) for group, own in train.groupby("group"))
    yield (
        f"Two workers of {WORKER_MEGABYTES} MB fitted {len(models):,} groups of 100 rows in "
        f"{duration(fitted - start)}; {same:,} equal a local fit. They scored {ROWS:,} rows "
        f"({size / 1e6:,.0f} MB of Parquet) in {duration(scored - fitted)}, "
        f"{right / ROWS:.1%} right."
    )
