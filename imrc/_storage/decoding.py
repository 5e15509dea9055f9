"""A model's state from JSON and arrays, with every relation between them checked."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.axis import Axis
from .._data.classes import MOST_CLASSES, Classes
from .._data.features import Features, RandomFourierFeatures
from .._data.history import History
from .._data.input import LARGEST_VALUE
from .._data.task_labels import LARGEST_FLOAT
from .._learning.learner import Learner
from .._learning.state import MOST_PARAMETERS
from .._learning.track_record import TrackRecord
from .._util import parameters
from .._util.arrays import Array
from .._util.buffers import Buffers

Arrays = dict[str, Array]


def decoded_learner(
    content: dict[str, Any], arrays: Arrays, start: Callable[..., Learner]
) -> Learner:
    history = _history(content, arrays)
    if "track" in content:
        track = TrackRecord.restored(content["track"], arrays, history)
    else:
        names = ("tested", "mistakes")
        counts = [_array(arrays, name, "int64", (len(history),)) for name in names]
        totals = [parameters.count(name, content["total"][name], 0) for name in names]
        track = TrackRecord.of_version_1(counts[0], counts[1], totals[0], totals[1], history)
    shapes = start(history).record_shapes()
    records = {name: _array(arrays, f"record.{name}", *shapes[name]) for name in shapes}
    learner = start(history, Buffers(records), track)
    _require(learner.records_are_sound(), "records")
    return learner


def _history(content: dict[str, Any], arrays: Arrays) -> History:
    axis, classes = _axis(content["axis"]), _classes(content, arrays)
    key_type = "float64" if axis.unit == "float64" else "int64"
    keys = _array(arrays, "keys", key_type, (None,))
    sizes = _array(arrays, "sizes", "int64", keys.shape)
    X = _array(arrays, "X", "float64", (None, None))
    y = _array(arrays, "y", "int64", X.shape[:1])
    since = _array(arrays, "since", key_type, classes.columns.shape)
    _require(np.all(keys[1:] > keys[:-1]) and np.all(np.abs(keys) < LARGEST_FLOAT), "tasks")
    _require(axis.kind != "category" or 0 <= keys[0] <= keys[-1] < len(axis.categories), "tasks")
    _require(1 <= sizes.min() <= sizes.max() <= len(X) == sizes.sum(), "task sizes")
    _require(-LARGEST_VALUE <= X.min() <= X.max() <= LARGEST_VALUE, "rows")
    _require(len(classes.labels) * X.shape[1] <= MOST_PARAMETERS, "rows")
    _require(0 <= y.min() <= y.max() < len(since), "classes")
    _require(np.all(since[y] <= np.repeat(keys, sizes)), "classes")
    tasks = Buffers({"key": keys, "start": sizes.cumsum() - sizes, "stop": sizes.cumsum()})
    forgotten = parameters.count("forgotten", content["forgotten"], 0)
    return History(axis, classes, since, Buffers({"X": X, "y": y}), tasks, forgotten)


def _axis(content: dict[str, Any]) -> Axis:
    axis = Axis(content["kind"], content["unit"], tuple(content["categories"]))
    _require(isinstance(axis.unit, str), "tasks")
    _require(all(isinstance(name, str | int | float) for name in axis.categories), "tasks")
    if axis.kind == "number":
        _require(axis.unit in ("int64", "float64"), "tasks")
    elif axis.kind == "date":
        _require(axis.unit.startswith("datetime64[") and np.dtype(axis.unit).kind == "M", "tasks")
    else:
        _require(axis.kind in ("period", "category"), "tasks")
    return axis


def _classes(content: dict[str, Any], arrays: Arrays) -> Classes:
    labels = np.array(content["labels"], object) if "labels" in content else arrays["labels"]
    _require(labels.ndim == 1 and len(labels) <= MOST_CLASSES, "classes")
    _require(np.all(labels[1:] > labels[:-1]) and len(set(labels.tolist())), "classes")
    columns = _array(arrays, "columns", "int64", (None,))
    _require(0 <= columns.min() <= columns.max() < len(labels), "classes")
    _require(len(np.unique(columns)) == len(columns), "classes")
    return Classes(labels, columns)


def decoded_features(model: dict[str, Any], arrays: Arrays, given: Any) -> Features:
    """`given` is the user's own transformer, for a file that was saved without it."""
    content, mapped_width = model["features"], arrays["X"].shape[1]
    width, names = parameters.count("width", content["width"]), content["names"]
    if names is not None:
        names = tuple(names)
        _require(len(names) == width and all(isinstance(name, str) for name in names), "names")
    if "omitted" in content:
        return _with_own_transformer(
            content["omitted"], arrays, names, (width, mapped_width), given
        )
    if given is not None:
        raise ValueError("it holds all that it needs, so leave out features=")
    if "fourier" not in content:
        _require(width == mapped_width, "rows")
        return Features(width, names)
    fourier = RandomFourierFeatures(**content["fourier"])
    fourier.frequencies_ = _array(arrays, "frequencies", "float64", (mapped_width, width))
    fourier.phases_ = _array(arrays, "phases", "float64", (mapped_width,))
    return Features(width, names, fourier)


def _with_own_transformer(
    name: str, arrays: Arrays, names: tuple[str, ...] | None, widths: tuple[int, int], given: Any
) -> Features:
    if given is None:
        raise ValueError(f"it was saved without its {name}; pass that, fitted, as features=")
    probe = _array(arrays, "probe", "float64", (1, widths[0]))
    expected = _array(arrays, "mapped_probe", "float64", (1, widths[1]))
    features = Features(widths[0], names, copy.deepcopy(given), probe)
    if np.abs(features.mapped(probe, widths[1]) - expected).max() > 1e-5 * np.abs(expected).max():
        raise ValueError(f"features= does not map rows as the {name} that it was saved with did")
    return features


def _array(arrays: Arrays, name: str, dtype: str, shape: tuple[int | None, ...]) -> Array:
    """A finite array of this type and shape, where None is any size above zero."""
    array = arrays[name]
    _require(array.dtype == dtype and array.ndim == len(shape), name)
    sizes = zip(array.shape, shape, strict=True)
    _require(all(size > 0 if wanted is None else size == wanted for size, wanted in sizes), name)
    _require(np.isfinite(array).all(), name)
    return array


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"it is damaged: there is a fault in its {what}")
