"""What a column of free text gains, beside logistic regression on TF-IDF, and what it may cost."""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from imrc import IMRC, AutoIMRC

from .dated import DatedTable
from .markdown import decimal, table

_TRAINING_SHARE = 0.7  # of the periods; the rest are tested

Learn = Callable[[pd.DataFrame, np.ndarray, np.ndarray], Callable[[pd.DataFrame], np.ndarray]]


def logistic(X: pd.DataFrame, y: np.ndarray, period: np.ndarray) -> Callable:
    numbers = X.select_dtypes("number").columns
    parts = [
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), X.columns.difference([*numbers, "text"])),
        *[(TfidfVectorizer(), "text")] * ("text" in X),
    ]
    model = make_pipeline(make_column_transformer(*parts), LogisticRegression(max_iter=1000))
    return model.fit(X, y).predict_proba


METHODS: dict[str, Learn] = {
    "Logistic": logistic,
    "AutoIMRC": lambda X, y, period: AutoIMRC().fit(X, y, task=period).predict_proba,
    "IMRC, log loss": lambda X, y, period: IMRC(loss="log").fit(X, y, task=period).predict_proba,
}


def read(path: Path) -> DatedTable:
    X = pd.read_parquet(path).fillna({"text": ""})
    y = np.unique(X.pop("label"), return_inverse=True)[1]
    return DatedTable(path.stem, X, y, X.pop("period").to_numpy())


def thinned(data: DatedTable, rows: int, seed: int) -> np.ndarray:
    """Up to so many rows of each training period."""
    order = np.random.default_rng(seed).permutation(len(data.y))
    order = order[data.period[order] < _TRAINING_SHARE * (data.period.max() + 1)]
    return order[pd.Series(order).groupby(data.period[order]).cumcount() < rows]


def versions(data: DatedTable, seed: int) -> Iterator[DatedTable]:
    """With its text, without, and with the texts dealt to other rows."""
    shuffled = np.random.default_rng([seed, 1]).permutation(data.X["text"].to_numpy())
    for X in (data.X, data.X.drop(columns="text"), data.X.assign(text=shuffled)):
        yield replace(data, X=X)


def score(learn: Learn, data: DatedTable, train: np.ndarray) -> tuple[float, float, float]:
    """Mean one-against-rest AUC, Brier skill over the class shares, and CPU seconds."""
    test, start = data.period > data.period[train].max(), time.process_time()
    p = learn(data.X.iloc[train], data.y[train], data.period[train])(data.X[test])
    seconds, y = time.process_time() - start, data.y[test]
    auc = np.mean([roc_auc_score(y == c, p[:, c]) for c in range(data.n_classes)])
    shares = np.bincount(data.y[train]) / len(train)
    truth = np.eye(data.n_classes)[y]
    skill = 1 - np.sum((p - truth) ** 2) / np.sum((shares - truth) ** 2)
    return auc, skill, seconds


def report(data: DatedTable, methods: list[str], rows: int, draws: int) -> str:
    lines = []
    for name in methods:
        runs = [
            [score(METHODS[name], one, thinned(data, rows, seed)) for one in versions(data, seed)]
            for seed in range(draws)
        ]
        auc, skill, seconds = np.mean(runs, axis=0).T
        lines.append([name, *map(decimal, [*auc, *skill]), *(f"{s:.2f}" for s in seconds[:2])])
    header = ["AUC", "no text", "useless", "Skill", "no text", "useless", "Seconds", "no text"]
    return table([f"{data.name}, n ≤ {rows:,}", *header], lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.text", description=__doc__)
    add = parser.add_argument
    add("files", nargs="+", type=Path, help="Parquet files with label, period, text and more")
    add("--n", nargs="+", type=int, default=[10, 100, 10_000], help="most rows of a period")
    add("--draws", type=int, default=3)
    add("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    given = parser.parse_args()
    with threadpool_limits(1):
        for path in given.files:
            for rows in given.n:
                print(report(read(path), given.methods, rows, given.draws), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
