"""Many streams and many rows: a model for each group of a Dask DataFrame, and lazy predictions."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from . import IMRC, AutoIMRC
from ._arrays import Array, Indices, groups
from ._errors import InputError, collecting, counted, listed, warn

try:
    import dask
    import dask.dataframe as dd
    import distributed
    import pandas as pd
except ImportError as error:
    raise ImportError('imrc.dask needs Dask: pip install "imrc-learn[dask]"') from error

__all__ = ["GroupModels", "fit_groups", "predict"]

_ORDER = "__imrc_order__"  # the column of each row's place in the frame, which a shuffle loses


class GroupModels(Mapping[Any, Any]):
    """Each group's fitted model.

    Attributes:
        errors: Why each other group has none. Rows without a group stand under None.

    >>> frame = dd.from_dict({"x": [0, 9, 1, 8], "y": [0, 1, 0, 1], "store": list("aabb")}, 1)
    >>> fit_groups(imrc.AutoIMRC(), frame, group="store", label="y")
    <GroupModels: 2 fitted, 0 failed>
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
    model: AutoIMRC | IMRC,
    frame: Any,
    *,
    group: str,
    label: str,
    task: str | None = None,
    columns: Sequence[str] | None = None,
    weight: str | None = None,
    row_id: str | None = None,
) -> GroupModels:
    """Fit a model with the settings of `model` on each group, as `fit` would on that group's rows.

    A group that fails is named in a warning and in `errors`, and the others are kept.

    Args:
        frame: A Dask DataFrame. Each group must fit in a worker's memory.
        group: The column that tells the streams apart, such as a store or a sensor.
        label, task, weight, row_id: The columns of `fit`'s y, task, sample_weight and row_id.
        columns: The features; by default, all other columns.
    """
    if not isinstance(model, AutoIMRC | IMRC):
        raise TypeError(f"model must be an imrc.AutoIMRC or imrc.IMRC; got {model!r}")
    blank = type(model)(**model.get_params())
    try:
        copy.copy(blank).fit([], [])  # refused in any case, but first for a bad parameter
    except ValueError as error:
        if getattr(error, "option", None) in blank.get_params():
            raise
    roles = {"y": label, "task": task, "sample_weight": weight, "row_id": row_id}
    needed = _checked_columns(frame, [group, *roles.values()])
    features = [n for n in frame.columns if n not in needed] if columns is None else list(columns)
    if not features or label in features or not all(isinstance(n, str) for n in features):
        raise InputError(f"the features must be named by strings, and omit the label: {features}")
    frame = frame[_checked_columns(frame, needed + features)]

    # A cluster's usual shuffle goes through Arrow, which fails on the intervals of `pd.cut` and
    # may lose the order of categories.
    plain = all(isinstance(t, pd.StringDtype) or t.kind in "biufM" for t in frame.dtypes)
    numbered = frame.map_partitions(_numbered, meta=_numbered(dd.utils.make_meta(frame)))
    shuffled = numbered.shuffle(group, ignore_index=True, shuffle_method=None if plain else "tasks")
    # A partial keeps Dask from looking into the arguments.
    fit = dask.delayed(partial(_fit_partition, blank, group, features, roles))
    results = [result for part in dask.compute(*map(fit, shuffled.to_delayed())) for result in part]
    results.sort(key=lambda result: (type(result[0]).__name__, result[0]))

    models, errors = dict[Any, Any](), dict[Any, str]()
    for name, outcome, raised in results:
        (errors if isinstance(outcome, str) else models)[name] = outcome
        for warning in raised:
            warn(type(warning)(f"group {name!r}: {warning}"))
    if errors:
        warn(UserWarning(f"fitted no model for {_failures(errors)}"))
    return GroupModels(models, errors)


def predict(
    models: AutoIMRC | IMRC | Mapping[Any, Any],
    frame: Any,
    *,
    group: str | None = None,
    task: str | None = None,
) -> Any:
    """A lazy Series of each row's predicted class, with the frame's index.

    With a model per group, a group with a row that cannot be scored is missing in that partition of
    the result, and a warning gives its error. A single model raises the error, as `predict` does.

    Args:
        models: One model, or a mapping from groups to models. Each worker gets them all, once.
        frame: A Dask DataFrame. A model takes the columns that it was fitted on; one that was
            fitted without names takes all but `group` and `task`.
        group: The column that picks each row's model.
        task: The column of task labels; without it, rows count as their model's latest task.
    """
    grouped = isinstance(models, Mapping)
    every = list(models.values()) if isinstance(models, Mapping) else [models]
    if not every or not all(isinstance(model, AutoIMRC | IMRC) for model in every):
        raise TypeError("models must be a fitted model, or a mapping that holds at least one")
    if grouped and group is None:
        raise InputError("with a model per group, name the column of groups in group=")
    labels = pd.unique(np.concatenate([model.classes_.astype(object) for model in every]))
    # Only a failed group needs a type that has a missing value.
    dtype = pd.array(labels.tolist()).dtype if grouped else pd.Series(labels).infer_objects().dtype
    roles = _checked_columns(frame, [group, task])
    features = [name for model in every for name in _features(model, frame, roles)]
    frame = frame[_checked_columns(frame, roles + features)]

    # One key of the graph holds the models, so that they are not sent with each partition.
    held = GroupModels(models, {}) if isinstance(models, Mapping) else models
    key = dask.delayed(held, name=f"models-{uuid4().hex}", traverse=False)
    meta = ("prediction", dtype)
    return frame.map_partitions(_predict_partition, key, group, task, dtype, meta=meta)


def _checked_columns(frame: Any, names: list[Any]) -> list[Any]:
    """The distinct names, without None, all of which the frame must have."""
    if not isinstance(frame, dd.DataFrame):
        raise TypeError("frame must be a Dask DataFrame, such as dask.dataframe.from_pandas gives")
    names = [name for name in dict.fromkeys(names) if name is not None]
    if absent := [name for name in names if name not in frame.columns]:
        raise InputError(f"frame has no column {listed(absent)}, only {listed(frame.columns, 30)}")
    return names


def _features(model: Any, frame: Any, roles: list[Any]) -> list[Any]:
    names = list(getattr(model, "feature_names_in_", ()))
    return names or [name for name in frame.columns if name not in roles]


def _numbered(part: Any, partition_info: Any = None) -> Any:
    first = (partition_info or {"number": 0})["number"] << 40  # no partition has 2⁴⁰ rows
    return part.assign(**{_ORDER: first + np.arange(len(part), dtype=np.int64)})


def _members(part: Any, group: str | None) -> dict[Any, Indices]:
    """The positions of each group's rows. Rows without a group, coded −1, go under None."""
    codes, names = pd.factorize(part[group])
    keys = [*names.tolist(), None]
    return {keys[codes[positions[0]]]: positions for positions in groups(codes)}


def _fit_partition(
    blank: Any, group: str, features: list[str], roles: dict[str, Any], part: Any
) -> list[tuple[Any, Any, list[Warning]]]:
    """Each group's name, its model or the reason why it has none, and its warnings."""
    part, results = part.sort_values(_ORDER), []
    for name, positions in _members(part, group).items():
        rows = part.iloc[positions]
        with collecting() as raised:
            try:
                if name is None:
                    raise ValueError(f"{counted(len(rows), 'row')} without a value in {group!r}")
                arguments = {role: rows.get(column) for role, column in roles.items()}
                outcome = copy.deepcopy(blank).fit(rows[features], **arguments)
            except Exception as error:  # a user's transformer may raise anything
                outcome = f"{type(error).__name__}: {error}"
        results.append((name, outcome, raised))
    return results


def _predict_partition(part: Any, models: Any, group: Any, task: Any, dtype: Any) -> Any:
    def predicted(model: Any, rows: Any) -> Array:
        return model.predict(rows[_features(model, rows, [group, task])], task=rows.get(task))

    if not isinstance(models, Mapping):
        return pd.Series(predicted(models, part), part.index, dtype, "prediction")
    answers, errors = np.full(len(part), None), {}
    for name, positions in _members(part, group).items():
        try:
            if name not in models:
                raise ValueError("it has no model")
            answers[positions] = predicted(models[name], part.iloc[positions])
        except ValueError as error:
            errors[name] = str(error)
    if errors:
        distributed.warn(f"left predictions missing in {_failures(errors)}")  # on the client too
    return pd.Series(answers, part.index, dtype, "prediction")


def _failures(errors: dict[Any, str]) -> str:
    reasons = listed(list(errors), show=lambda name: f"\n  {name!r}: {errors[name]}")
    return f"{counted(len(errors), 'group')}:{reasons}"
