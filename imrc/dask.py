"""Many streams and many rows: a model for each group of a Dask DataFrame, and lazy predictions."""

import copy
import os
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ._data.input import LARGEST_VALUE
from ._model.estimator import Estimator
from ._util.arrays import groups

try:
    import dask
    import dask.dataframe as dd
    import pandas as pd
    from distributed import warn
except ImportError as error:
    raise ImportError('imrc.dask needs Dask: pip install "imrc-learn[dask]"') from error

__all__ = ["GroupModels", "fit_groups", "predict"]

_ORDER = "__imrc_order__"
_NAMED_IN_WARNING = 5


class GroupModels(Mapping[Any, Any]):
    """Each group's fitted model.

    Attributes:
        errors: Why each other group has none. Rows without a group stand under None.
    """

    def __init__(self, models: Mapping[Any, Any], errors: Mapping[Any, str]) -> None:
        self._models, self.errors = dict(models), dict(errors)

    def __getitem__(self, group: Any) -> Any:
        if group in self.errors:
            raise KeyError(f"group {group!r} could not be fitted: {self.errors[group]}")
        return self._models[group]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        return f"<GroupModels: {len(self):,} fitted, {len(self.errors):,} failed>"


def fit_groups(
    model: Estimator,
    frame: Any,
    *,
    group: str,
    label: str,
    task: str | None = None,
    columns: Sequence[str] | None = None,
) -> GroupModels:
    """Fit a copy of `model` on each group, as `fit` would on that group's rows.

    A group that fails is named in a warning and in `errors`, and the others are kept.

    Args:
        model: An `IMRC` or `AutoIMRC`, which gives the settings and stays as it is.
        frame: A Dask DataFrame. Each group must fit in a worker's memory.
        group: The column that tells the streams apart, such as a store or a sensor.
        label: The column of classes.
        task: The column of task labels; without it, each group is one task.
        columns: The features; by default, all other columns.
    """
    if not isinstance(model, Estimator):
        raise TypeError(f"model must be an imrc.AutoIMRC or imrc.IMRC; got {model!r}")
    model._settings()
    roles = [name for name in (group, label, task) if name is not None]
    _check_columns(frame, [*roles, *(columns or ())])
    features = [name for name in frame.columns if name not in roles] if columns is None else columns
    if not len(features) or label in features or not all(isinstance(n, str) for n in features):
        raise ValueError(
            f"the features must be named by strings, and omit the label; got {features}"
        )

    frame = frame[list(dict.fromkeys([*roles, *features]))]
    numbered = frame.map_partitions(_numbered, meta=_numbered(frame._meta))
    blank = type(model)(**model.get_params())
    fit = dask.delayed(_fit_partition)
    parts = numbered.shuffle(group, ignore_index=True).to_delayed()
    found = dask.compute(*(fit(part, blank, group, label, task, list(features)) for part in parts))
    results = dict(sorted((item for part in found for item in part), key=_by_group))
    errors = {name: why for name, why in results.items() if isinstance(why, str)}
    if errors:
        warnings.warn(f"fitted no model for {_listed(errors)}", stacklevel=2)
    return GroupModels({name: one for name, one in results.items() if name not in errors}, errors)


def predict(
    models: Estimator | Mapping[Any, Any],
    frame: Any,
    *,
    group: str | None = None,
    task: str | None = None,
) -> Any:
    """A lazy Series of each row's predicted class, with the frame's index.

    With a model per group, a row that cannot be scored is missing in the result, and a warning
    names its group. A single model raises the error, as its own `predict` does.

    Args:
        models: One model, or a mapping from groups to models.
        frame: A Dask DataFrame. A model takes the columns that it was fitted on; one that was
            fitted without names takes all but `group` and `task`.
        group: The column that picks each row's model.
        task: The column of task labels; without it, rows count as their model's latest task.
    """
    grouped = isinstance(models, Mapping)
    every = list(models.values()) if isinstance(models, Mapping) else [models]
    if not every or not all(isinstance(model, Estimator) for model in every):
        raise TypeError("models must be a fitted model, or a mapping that holds at least one")
    if grouped and group is None:
        raise ValueError("with a model per group, name the column of groups in group=")
    roles = [name for name in (group, task) if name is not None]
    _check_columns(frame, roles)
    needed = [name for model in every for name in _features(model, frame, roles)]
    _check_columns(frame, needed)

    labels = pd.unique(np.concatenate([model.classes_.astype(object) for model in every]))
    dtype = pd.array(labels.tolist()).dtype if grouped else pd.Series(labels).infer_objects().dtype
    held = dask.delayed(_Held(models), name=f"models-{os.urandom(16).hex()}", traverse=False)
    return frame[list(dict.fromkeys([*roles, *needed]))].map_partitions(
        _predict_partition, held, group, task, dtype, meta=("prediction", dtype)
    )


class _Held:
    """Keeps Dask from looking into the models, so that each worker gets them once."""

    def __init__(self, models: Any) -> None:
        self.models = models


def _check_columns(frame: Any, names: Sequence[Hashable]) -> None:
    if not isinstance(frame, dd.DataFrame):
        raise TypeError("frame must be a Dask DataFrame, such as dask.dataframe.from_pandas gives")
    if absent := [name for name in dict.fromkeys(names) if name not in frame.columns]:
        raise ValueError(f"frame has no column {absent[0]!r}; it has {list(frame.columns[:30])}")


def _features(model: Estimator, frame: Any, roles: Sequence[str | None]) -> list[Any]:
    names = model._fitted().features.names
    return list(names or [name for name in frame.columns if name not in roles])


def _numbered(part: Any, partition_info: Any = None) -> Any:
    """With each row's place in the frame, which a shuffle would lose."""
    first = (partition_info or {"number": 0})["number"] << 40
    return part.assign(**{_ORDER: first + np.arange(len(part), dtype=np.int64)})


def _groups(part: Any, group: str) -> Iterator[tuple[Any, np.ndarray]]:
    codes, names = pd.factorize(part[group])
    keys = [*names.tolist(), None]
    return ((keys[codes[rows[0]]], rows) for rows in groups(codes))


def _fit_partition(
    part: Any, blank: Estimator, group: str, label: str, task: str | None, features: list[str]
) -> list[tuple[Any, Any]]:
    """Each group's model, or the reason why it has none."""
    part, results = part.sort_values(_ORDER), []
    for name, positions in _groups(part, group):
        rows = part.iloc[positions]
        try:
            if name is None:
                raise ValueError(f"{len(rows):,} rows have no value in column {group!r}")
            result: Any = copy.deepcopy(blank).fit(rows[features], rows[label], task=rows.get(task))
        except Exception as error:  # a user's transformer may raise anything
            result = f"{type(error).__name__}: {error}"
        results.append((name, result))
    return results


def _predict_partition(part: Any, held: _Held, group: Any, task: str | None, dtype: Any) -> Any:
    def predicted(model: Estimator, rows: Any) -> np.ndarray:
        return model.predict(rows[_features(model, rows, [group, task])], task=rows.get(task))

    if not isinstance(held.models, Mapping):
        return pd.Series(predicted(held.models, part), part.index, dtype, "prediction")
    answers, errors = np.full(len(part), None), {}
    for name, positions in _groups(part, group):
        model, rows = held.models.get(name), part.iloc[positions]
        if model is None:
            errors[name] = "it has no model"
            continue
        try:
            answers[positions] = predicted(model, rows)
        except ValueError as error:
            errors[name] = str(error)
            for some in _sound_parts(rows[_features(model, rows, [group, task])], rows.get(task)):
                with suppress(ValueError):
                    answers[positions[some]] = predicted(model, rows.iloc[some])
    if errors:
        warn(f"left predictions missing in {_listed(errors)}")
    return pd.Series(answers, part.index, dtype, "prediction")


def _sound_parts(features: Any, tasks: Any) -> list[np.ndarray]:
    """The rows of finite numbers, task by task, so that a fault costs only its own rows."""
    numbers = features.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    sound = np.flatnonzero((np.abs(numbers) <= LARGEST_VALUE).all(axis=1))
    codes = np.zeros(len(features)) if tasks is None else pd.factorize(tasks)[0]
    return [sound[rows] for rows in groups(codes[sound])]


def _by_group(item: tuple[Any, Any]) -> tuple[str, Any]:
    return type(item[0]).__name__, item[0]


def _listed(errors: Mapping[Any, str]) -> str:
    shown = [f"\n  {name!r}: {why}" for name, why in list(errors.items())[:_NAMED_IN_WARNING]]
    return f"{len(errors):,} group(s):" + "".join(shown) + "\n  …" * (len(errors) > len(shown))
