"""Many streams and many rows: a model for each group of a Dask DataFrame, and lazy predictions."""

import copy
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._arrays import groups
from .._errors import NotFittedError, collecting
from .._estimator import Estimator
from .._model import inside

try:
    import dask
    import dask.dataframe as dd
    import pandas as pd
    from distributed import warn
except ImportError as error:
    raise ImportError('imrc.dask needs Dask: pip install "imrc-learn[dask]"') from error

from ._store import ModelStore

__all__ = ["GroupModels", "fit_groups", "predict"]

_ORDER = "__imrc_order__"
_ROW_BITS = 40  # of a row's place in the frame; the bits above them number its partition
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


class _Roles(NamedTuple):
    """The columns that are no features."""

    group: str | None
    task: str | None
    label: str | None = None
    weight: str | None = None
    row_id: str | None = None

    @property
    def columns(self) -> list[str]:
        return [name for name in self if name is not None]


def fit_groups(
    model: Estimator,
    frame: Any,
    *,
    group: str,
    label: str,
    task: str | None = None,
    columns: Sequence[str] | None = None,
    weight: str | None = None,
    row_id: str | None = None,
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
        weight: The column of each row's `sample_weight`.
        row_id: The column of each row's id.
    """
    if not isinstance(model, Estimator):
        raise TypeError(f"model must be an imrc.AutoIMRC or imrc.IMRC; got {model!r}")
    inside.check_settings(model)
    roles = _Roles(group, task, label, weight, row_id)
    _check_columns(frame, [*roles.columns, *(columns or ())])
    features = _other_columns(frame, roles) if columns is None else list(columns)
    if not len(features) or label in features or not all(isinstance(n, str) for n in features):
        raise ValueError(
            f"the features must be named by strings, and omit the label; got {features}"
        )

    frame = frame[list(dict.fromkeys([*roles.columns, *features]))]
    numbered = frame.map_partitions(_numbered, meta=_numbered(frame._meta))
    blank = type(model)(**model.get_params())
    # A partial keeps Dask from looking into the arguments.
    fit = dask.delayed(partial(_fit_partition, blank=blank, roles=roles, features=features))
    method = None if all(map(_survives_arrow, frame.dtypes)) else "tasks"
    parts = numbered.shuffle(group, ignore_index=True, shuffle_method=method).to_delayed()
    found = dask.compute(*map(fit, parts))
    fitted = sorted((item for part in found for item in part), key=_by_group)
    for name, _, raised in fitted:
        for warning in raised:
            warnings.warn(f"group {name!r}: {warning}", type(warning), stacklevel=2)
    results = {name: result for name, result, _ in fitted}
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

    With a model per group, a group with a row that cannot be scored is missing in that partition of
    the result, and a warning gives its error. A single model raises the error, as `predict` does.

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
    roles = _Roles(group, task)
    _check_columns(frame, roles.columns)
    needed = [name for model in every for name in _features(model, frame, roles)]
    _check_columns(frame, needed)

    labels = pd.unique(np.concatenate([model.classes_.astype(object) for model in every]))
    dtype = pd.array(labels.tolist()).dtype if grouped else pd.Series(labels).infer_objects().dtype
    store = ModelStore(models if isinstance(models, Mapping) else {None: models})
    in_graph = dask.delayed(store, name=f"models-{store.token}", traverse=False)
    function = _predict_groups if grouped else _predict_all
    return frame[list(dict.fromkeys([*roles.columns, *needed]))].map_partitions(
        function, in_graph, group, task, dtype, meta=("prediction", dtype)
    )


def _check_columns(frame: Any, names: Sequence[Hashable]) -> None:
    if not isinstance(frame, dd.DataFrame):
        raise TypeError("frame must be a Dask DataFrame, such as dask.dataframe.from_pandas gives")
    if absent := [name for name in dict.fromkeys(names) if name not in frame.columns]:
        raise ValueError(f"frame has no column {absent[0]!r}; it has {list(frame.columns[:30])}")


def _other_columns(frame: Any, roles: _Roles) -> list[Any]:
    return [name for name in frame.columns if name not in roles.columns]


def _features(model: Estimator, frame: Any, roles: _Roles) -> list[Any]:
    if not inside.is_fitted(model):
        raise NotFittedError(f"this {type(model).__name__} is not fitted yet; call fit first")
    return list(getattr(model, "feature_names_in_", ())) or _other_columns(frame, roles)


def _survives_arrow(dtype: Any) -> bool:
    """A cluster's usual shuffle goes through Arrow, which fails on the intervals of `pd.cut`."""
    if isinstance(dtype, pd.CategoricalDtype):
        return False  # its categories may be unknown yet, and their order must be kept
    return isinstance(dtype, pd.StringDtype) or dtype.kind in "biufM"


def _numbered(part: Any, partition_info: Any = None) -> Any:
    """With each row's place in the frame, which a shuffle would lose."""
    first = (partition_info or {"number": 0})["number"] << _ROW_BITS
    return part.assign(**{_ORDER: first + np.arange(len(part), dtype=np.int64)})


def _groups(part: Any, group: str | None) -> Iterator[tuple[Any, np.ndarray]]:
    """Each group with the positions of its rows. Rows without one, coded −1, go under None."""
    codes, names = pd.factorize(part[group])
    keys = [*names.tolist(), None]
    return ((keys[codes[rows[0]]], rows) for rows in groups(codes))


def _fit_partition(
    part: Any, blank: Estimator, roles: _Roles, features: list[str]
) -> list[tuple[Any, Any, list[Warning]]]:
    """Each group's model or the reason why it has none, and its warnings for the caller."""
    part, results = part.sort_values(_ORDER), []
    for name, positions in _groups(part, roles.group):
        rows = part.iloc[positions]
        with collecting() as raised:
            try:
                if name is None:
                    raise ValueError(f"{len(rows):,} rows have no value in column {roles.group!r}")
                result: Any = copy.deepcopy(blank).fit(
                    rows[features],
                    rows[roles.label],
                    task=rows.get(roles.task),
                    sample_weight=rows.get(roles.weight),
                    row_id=rows.get(roles.row_id),
                )
            except Exception as error:  # a user's transformer may raise anything
                result = f"{type(error).__name__}: {error}"
        results.append((name, result, raised))
    return results


def _predicted(model: Estimator, rows: Any, roles: _Roles) -> np.ndarray:
    return model.predict(rows[_features(model, rows, roles)], task=rows.get(roles.task))


def _predict_all(part: Any, store: ModelStore, group: Any, task: Any, dtype: Any) -> Any:
    [model] = store.models_of([None])
    return pd.Series(_predicted(model, part, _Roles(group, task)), part.index, dtype, "prediction")


def _predict_groups(part: Any, store: ModelStore, group: str, task: Any, dtype: Any) -> Any:
    roles, members = _Roles(group, task), dict(_groups(part, group))
    answers, errors = np.full(len(part), None), {}
    for (name, positions), model in zip(members.items(), store.models_of(members), strict=True):
        rows = part.iloc[positions]
        if model is None:
            errors[name] = "it has no model"
            continue
        try:
            answers[positions] = _predicted(model, rows, roles)
        except ValueError as error:
            errors[name] = str(error)
    if errors:
        warn(f"left predictions missing in {_listed(errors)}")
    return pd.Series(answers, part.index, dtype, "prediction")


def _by_group(item: tuple[Any, ...]) -> tuple[str, Any]:
    return type(item[0]).__name__, item[0]


def _listed(errors: Mapping[Any, str]) -> str:
    shown = [f"\n  {name!r}: {why}" for name, why in list(errors.items())[:_NAMED_IN_WARNING]]
    return f"{len(errors):,} group(s):" + "".join(shown) + "\n  …" * (len(errors) > len(shown))
