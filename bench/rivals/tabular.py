"""The rivals on the dated tables, each refitted from nothing on raw columns.

A rival is a function `(X, y, period, focus, seed) -> predict`. The classes in `y` are 0 .. C − 1,
all present, with C ≥ 2. Recency is the distance from the period `focus`, and
`predict(X, period)` gives probabilities of shape (rows, C).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

Predict = Callable[[pd.DataFrame, int], np.ndarray]

_PERIOD = "__period__"


def logistic(X: pd.DataFrame, y: np.ndarray, period: np.ndarray, focus: int, seed: int) -> Predict:
    encoder = _one_hot(X)
    weights = 0.5 ** (np.abs(period - focus) / 10)
    model = LogisticRegression(max_iter=1000).fit(encoder.fit_transform(X), y, weights)
    return lambda rows, _: model.predict_proba(encoder.transform(rows))


def extra_trees(
    X: pd.DataFrame, y: np.ndarray, period: np.ndarray, focus: int, seed: int
) -> Predict:
    X = _dated(X, period)
    trees = ExtraTreesClassifier(60, max_features=1 / 3, min_samples_leaf=2, random_state=seed)
    model = make_pipeline(_one_hot(X), trees).fit(X, y)
    return lambda rows, when: model.predict_proba(_dated(rows, when))


def default_lightgbm(
    X: pd.DataFrame, y: np.ndarray, period: np.ndarray, focus: int, seed: int
) -> Predict:
    import lightgbm

    booster = lightgbm.train(_lightgbm_task(y, seed), lightgbm.Dataset(_categorical(X, period), y))
    return lambda rows, when: _by_class(booster.predict(_categorical(rows, when), num_threads=1))


def careful_lightgbm(
    X: pd.DataFrame, y: np.ndarray, period: np.ndarray, focus: int, seed: int
) -> Predict:
    import lightgbm

    settings = _lightgbm_task(y, seed) | {
        "learning_rate": 0.08,
        "num_leaves": 15,
        "min_data_in_leaf": int(np.clip(len(y) // 50, 3, 20)),
        "feature_fraction": 0.5,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "lambda_l2": 1,
        "max_bin": 63,
    }
    X, weights = _categorical(X, period), _recency(period, focus)

    def part(rows: np.ndarray | slice) -> Any:
        return lightgbm.Dataset(X.iloc[rows], y[rows], weight=weights[rows])

    kept, fifth = _hold_out_a_fifth(y, seed)
    patience = lightgbm.early_stopping(20, verbose=False)
    trial = lightgbm.train(settings, part(kept), 400, [part(fifth)], callbacks=[patience])
    booster = lightgbm.train(settings, part(slice(None)), _a_tenth_more(trial.best_iteration))
    return lambda rows, when: _by_class(booster.predict(_categorical(rows, when), num_threads=1))


def catboost(X: pd.DataFrame, y: np.ndarray, period: np.ndarray, focus: int, seed: int) -> Predict:
    from catboost import CatBoostClassifier, Pool

    settings = {
        "learning_rate": 0.08,
        "depth": 5,
        "border_count": 63,
        "random_seed": seed,
        "thread_count": 1,
        "verbose": False,
        "allow_writing_files": False,
    }
    if len(np.unique(y)) == 2:  # or an early stop leaves a rare class near even odds
        settings["boost_from_average"] = True
    text = _text_columns(X)
    gap_as_level = dict.fromkeys(text, "")
    X, weights = _dated(X.fillna(gap_as_level), period), _recency(period, focus)

    def part(rows: np.ndarray | slice) -> Any:
        return Pool(X.iloc[rows], y[rows], cat_features=text, weight=weights[rows], thread_count=1)

    kept, fifth = _hold_out_a_fifth(y, seed)
    trial = CatBoostClassifier(500, early_stopping_rounds=25, **settings)
    trial.fit(part(kept), eval_set=part(fifth))
    model = CatBoostClassifier(_a_tenth_more(trial.get_best_iteration() + 1), **settings)
    model.fit(part(slice(None)))
    return lambda rows, when: model.predict_proba(
        _dated(rows.fillna(gap_as_level), when), thread_count=1
    )


def _recency(period: np.ndarray, focus: int) -> np.ndarray:
    """Weights that halve every half of the span, or every three periods if that is longer."""
    return 0.5 ** (np.abs(period - focus) / max(np.ptp(period) / 2, 3))


def _hold_out_a_fifth(y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows to learn from, with one of each class among them, and a random fifth to stop on."""
    order = np.random.default_rng(seed).permutation(len(y))
    first_of_class = np.unique(y[order], return_index=True)[1]
    fifth = np.sort(np.delete(order, first_of_class)[: max(len(y) // 5, 1)])
    return np.setdiff1d(order, fifth), fifth


def _a_tenth_more(trees: int) -> int:
    return max(round(1.1 * trees), 1)


def _text_columns(X: pd.DataFrame) -> list[str]:
    return [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]


def _dated(X: pd.DataFrame, period: np.ndarray | int) -> pd.DataFrame:
    return X.assign(**{_PERIOD: period})


def _categorical(X: pd.DataFrame, period: np.ndarray | int) -> pd.DataFrame:
    """LightGBM matches these categories to those of its training rows by name."""
    return _dated(X.astype(dict.fromkeys(_text_columns(X), "category")), period)


def _one_hot(X: pd.DataFrame) -> ColumnTransformer:
    """Numbers are scaled, and their gaps get the median and a column that marks them."""
    filled = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    return ColumnTransformer(
        [("text", OneHotEncoder(handle_unknown="ignore"), _text_columns(X))],
        remainder=make_pipeline(filled, StandardScaler()),
    )


def _lightgbm_task(y: np.ndarray, seed: int) -> dict[str, Any]:
    classes = int(y.max()) + 1
    task = {"objective": "multiclass", "num_class": classes}
    common = {"seed": seed, "num_threads": 1, "verbosity": -1}
    return common | (task if classes > 2 else {"objective": "binary"})


def _by_class(predicted: np.ndarray) -> np.ndarray:
    """For two classes, LightGBM gives the second one's probability alone."""
    return predicted if predicted.ndim == 2 else np.column_stack([1 - predicted, predicted])
