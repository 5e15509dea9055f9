"""A model's state from JSON and arrays, with every relation between them checked."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _arguments as parameters
from .._arrays import Array, Buffers, Floats, Indices
from .._data.axis import Axis
from .._data.classes import MOST_CLASSES, Classes
from .._data.columns import KINDS, Columns
from .._data.features import Features, Filling
from .._data.fourier import RandomFourierFeatures
from .._data.history import MOST_STEPS, NO_ID, History, task_table, times_of
from .._data.input import LARGEST_VALUE, MOST_FEATURES
from .._data.one_hot import OneHotRecipe
from .._data.periods import period_starts
from .._data.sparse import MOST_SPARSE_FEATURES, SparseBuffers
from .._data.task_labels import LARGEST_FLOAT, LARGEST_INTEGER
from .._learning.learner import Learner
from .._learning.state import MOST_PARAMETERS, State
from .._learning.track_record import TrackRecord
from .container import Contents

_MOST_CODE = 2**31  # of a level, plus 1
_MOST_COPIES = 10**6  # a row may be repeated as often; a task would need 10¹² rows for it

Arrays = dict[str, Array]
Shape = tuple[int | None, ...]  # None is any size above zero


def decoded_parameters(content: dict[str, Any]) -> dict[str, Any]:
    """The constructor's arguments, unchecked."""
    saved = dict(content["parameters"])
    if isinstance(saved["class_weight"], list):
        saved["class_weight"] = dict(saved["class_weight"])
    return saved


def decoded_features(contents: Contents, given: Any) -> Features:
    """`given` is the user's own transformer, for a file that was saved without it."""
    content, arrays = contents
    sparse = "rows.values" in arrays
    columns = _columns(content["columns"], content["parameters"]["every"], sparse)
    recipe = None if columns.names else OneHotRecipe.in_metadata(content["metadata"], columns.width)
    features = Features(columns, sparse, recipe=recipe)
    if given is not None and "omitted" not in (content["transformer"] or ()):
        raise ValueError("it holds all that it needs, so leave out features=")
    if content["transformer"] is None:
        return features
    _require(not sparse, "rows")
    return _with_transformer(features, content["transformer"], arrays, given)


def decoded_state(contents: Contents, features: Features, start: Callable[..., Learner]) -> State:
    """`start` makes a learner of a history, and optionally of records and a track record."""
    content, arrays = contents
    history = _history(content, arrays, features)
    records = {n.removeprefix("record."): a for n, a in arrays.items() if n.startswith("record.")}
    _require(all(np.isfinite(array).all() for array in records.values()), "records")
    if "migrated" in content:
        total = content["migrated"]["total"]
        track = TrackRecord.of_version_1(
            _array(arrays, "migrated.tested", "int64", (len(history),)),
            _array(arrays, "migrated.mistakes", "int64", (len(history),)),
            parameters.count("tested", total["tested"], 0),
            parameters.count("mistakes", total["mistakes"], 0),
            history,
        )
    else:
        track = TrackRecord.restored(content["track"], arrays, history)
    learner = _learner(start, history, records, track, "migrated" in content)
    return State(learner, features).without_lost_levels()  # which earlier formats kept


def _learner(
    start: Callable[..., Any], history: History, records: Arrays, track: TrackRecord, old: bool
) -> Learner:
    """`old` says that the records are those of format 1."""
    learner = start(history, Buffers(records), track)
    if old:
        records = dict(learner.migrated_records(history, records))
    if hasattr(learner, "restored_records"):  # records that are not one table
        return start(history, learner.restored_records(records), track)
    learner = start(history, Buffers(records), track)
    shapes = learner.record_shapes()
    _require(shapes.keys() == records.keys(), "records")
    for name, (dtype, shape) in shapes.items():
        _require(records[name].dtype == dtype and records[name].shape == shape, "records")
    _require(learner.records_are_sound(), "records")
    return learner


def _columns(content: dict[str, Any], every: str | None, sparse: bool) -> Columns:
    width, names = parameters.count("count", content["count"]), content["names"]
    _require(width <= (MOST_SPARSE_FEATURES if sparse else MOST_FEATURES), "columns")
    if names is not None:
        names = tuple(names)
        _require(
            len(names) == width and all(type(name) in (str, int, float) for name in names), "names"
        )
    kinds, levels = {}, {}
    for entry in content["kinds"]:
        position, kind, texts = entry["position"], entry["kind"], entry["levels"]
        _require(
            type(position) is int and 0 <= position < width and position not in kinds, "columns"
        )
        _require(kind in KINDS and not sparse and (kind == "category" or not texts), "columns")
        kinds[position] = kind
        if kind == "category":
            _require(all(type(text) is str or text is None for text in texts), "levels")
            levels[position] = {text: code for code, text in enumerate(texts) if text is not None}
            _require(len(levels[position]) == len(texts) - texts.count(None), "levels")
    return Columns(width, names, kinds, levels, every)


def _with_transformer(
    features: Features, content: dict[str, Any], arrays: Arrays, given: Any
) -> Features:
    columns, mapped_width = features.columns, arrays["rows.numbers"].shape[1]
    means = _array(arrays, "transformer.means", "float64", (columns.width,))
    indicators = _array(arrays, "transformer.indicators", "int64", (columns.width,))
    most = [len(columns.levels.get(j, ())) for j in range(columns.width)]
    _require(np.all((indicators >= 0) & (indicators <= most)), "transformer")
    filling, sample = Filling(means, indicators), None
    if "transformer.sample" in arrays:
        sample = _cells(arrays, "transformer.sample", (None, columns.width))
    features = replace(features, filling=filling, sample=sample)

    if "fourier" in content:
        _require(
            not any(isinstance(v, list | dict) for v in content["fourier"].values()), "transformer"
        )
        fourier = RandomFourierFeatures(**content["fourier"])
        shape = (mapped_width, filling.width)
        fourier.frequencies_ = _array(arrays, "transformer.frequencies", "float64", shape)
        fourier.phases_ = _array(arrays, "transformer.phases", "float64", shape[:1])
        return replace(features, transformer=fourier)
    name = content["omitted"]
    if given is None:
        raise ValueError(f"it was saved without its {name}; pass that, fitted, as features=")
    expected = _array(arrays, "transformer.mapped_means", "float64", (1, mapped_width))
    features = replace(features, transformer=copy.deepcopy(given))
    difference = np.abs(features.mapped(means[None], mapped_width) - expected).max()
    if difference > 1e-5 * np.abs(expected).max():  # single precision may round differently
        raise ValueError(f"features= does not map rows as the {name} that it was saved with did")
    return features


def _history(content: dict[str, Any], arrays: Arrays, features: Features) -> History:
    axis = _axis(content["tasks"], content["parameters"]["every"])
    classes = _classes(content["labels"], arrays)
    keys = _keys(arrays, "tasks.keys", axis, (None,))
    _require(np.all(keys[1:] > keys[:-1]), "tasks")
    y = _counts(arrays, "rows.classes", (None,), len(classes.columns) - 1)
    sizes = _counts(arrays, "tasks.sizes", keys.shape, len(y))
    _require(sizes.min() >= 1 and sizes.sum() == len(y), "task sizes")
    since = _keys(arrays, "classes.first_tasks", axis, classes.columns.shape)
    _require(np.all(since[y] <= np.repeat(keys, sizes)), "classes")

    if "migrated" in content:
        times = times_of(axis, keys, np.empty(0))
    else:
        times = _array(arrays, "tasks.times", "float64", keys.shape)
        strides = np.diff(times)
        _require(times[0] >= 0 and np.all((strides >= 0) & (strides <= 2 * MOST_STEPS)), "tasks")
    w = np.ones(len(y))
    if "rows.weights" in arrays:
        w = _array(arrays, "rows.weights", "float64", y.shape)
        _require(0 < w.min() <= w.max() <= LARGEST_VALUE, "weights")

    rest = {"y": y, "w": w, "id": np.full(len(y), NO_ID, np.uint64), "copies": np.ones_like(y)}
    if "rows.ids" in arrays:
        rest["id"] = _array(arrays, "rows.ids", "uint64", y.shape)
    if "rows.copies" in arrays:
        rest["copies"] = _counts(arrays, "rows.copies", y.shape, _MOST_COPIES)
        _require(rest["copies"].min() >= 1, "rows.copies")

    rows: Buffers | SparseBuffers
    if features.sparse:
        X = _sparse_rows(arrays, (len(y), features.width))
        rows = SparseBuffers.empty(features.width).extended(X, **rest)
    else:
        X = _dense_rows(arrays, len(y), features)
        _require(len(classes.labels) * X.shape[1] <= MOST_PARAMETERS, "rows")
        rows = Buffers({"X": X, **rest})
    categorical = np.zeros(X.shape[1], bool)
    if features.transformer is None:
        categorical[features.columns.categories] = True
    forgotten = parameters.count("forgotten", content["tasks"]["forgotten"], 0)
    tasks = task_table(keys, times, sizes)
    return History(axis, classes, since, rows, tasks, categorical, forgotten)


def _dense_rows(arrays: Arrays, size: int, features: Features) -> Floats:
    if features.transformer is not None:
        X = _cells(arrays, "rows.numbers", (size, None))
        _require(not np.isnan(X).any(), "rows")
        return X
    categories, levels = features.columns.categories, features.columns.levels
    numbers = _cells(arrays, "rows.numbers", (size, features.width - len(categories)))
    if not len(categories):
        return numbers
    codes = _counts(arrays, "rows.levels", (size, len(categories)), _MOST_CODE)
    for column, own in zip(categories, codes.T, strict=True):
        _require(np.isin(own - 1, [-1, *levels[column].values()]).all(), "rows.levels")
    X = np.empty((size, features.width))
    X[:, categories] = np.where(codes == 0, np.nan, codes - 1)
    X[:, np.delete(np.arange(features.width), categories)] = numbers
    return X


def _sparse_rows(arrays: Arrays, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    filled = _counts(arrays, "rows.filled", shape[:1], shape[1])
    values = _array(arrays, "rows.values", "float64", (int(filled.sum()),))
    columns = _counts(arrays, "rows.columns", values.shape, shape[1] - 1)
    X = csr_array((values, columns, np.append(0, filled.cumsum())), shape=shape)
    _require(X.has_canonical_format and np.all(np.abs(values) <= LARGEST_VALUE), "rows")
    return X


def _axis(content: dict[str, Any], every: str | None) -> Axis:
    kind, unit, local = content["kind"], content["unit"], content["local"]
    axis = Axis(kind, unit, tuple(content["categories"]), every, local)
    _require(isinstance(unit, str) and isinstance(local, bool), "tasks")
    _require(all(isinstance(name, str | int | float) for name in axis.categories), "tasks")
    if every is not None:
        _require(
            kind == "date" and period_starts(np.empty(0, "M8[D]"), every).dtype == unit, "tasks"
        )
    elif kind == "number":
        _require(unit in ("int64", "float64", "YYYYMM", "YYYYMMDD"), "tasks")
    elif kind == "date":
        _require(unit.startswith("datetime64[") and np.dtype(unit).kind == "M", "tasks")
    elif kind == "category":
        _require(
            unit in ("", "natural") and len(set(axis.categories)) == len(axis.categories), "tasks"
        )
    else:
        _require(kind == "period", "tasks")
    return axis


def _keys(arrays: Arrays, name: str, axis: Axis, shape: Shape) -> Array:
    keys = _array(arrays, name, "float64" if axis.unit == "float64" else "int64", shape)
    if axis.kind == "category":
        _require(0 <= keys.min() <= keys.max() < len(axis.categories), "tasks")
    elif axis.kind == "number":
        limit = {"float64": LARGEST_FLOAT, "int64": LARGEST_INTEGER}.get(axis.unit, 10**5)
        _require(-limit < keys.min() <= keys.max() < limit, "tasks")
    return keys


def _classes(listed: list[Any] | None, arrays: Arrays) -> Classes:
    labels = arrays["classes.labels"] if listed is None else np.array(listed, object)
    _require(labels.ndim == 1 and len(labels) <= MOST_CLASSES, "classes")
    _require(np.all(labels[1:] > labels[:-1]) and len(set(labels.tolist())), "classes")
    positions = _counts(arrays, "classes.positions", (None,), len(labels) - 1)
    _require(len(np.unique(positions)) == len(positions), "classes")
    return Classes(labels, positions)


def _array(arrays: Arrays, name: str, dtype: str, shape: Shape) -> Array:
    """A finite array of this type and shape."""
    array = _shaped(arrays, name, shape)
    _require(array.dtype == dtype and np.isfinite(array).all(), name)
    return array


def _cells(arrays: Arrays, name: str, shape: Shape) -> Floats:
    """Numbers within the limit, or gaps."""
    array = _shaped(arrays, name, shape)
    _require(array.dtype == "float64", name)
    lowest, highest = (extreme.reduce(array, None, initial=0) for extreme in (np.fmin, np.fmax))
    _require(-LARGEST_VALUE <= lowest <= highest <= LARGEST_VALUE, name)
    return array


def _counts(arrays: Arrays, name: str, shape: Shape, most: Any) -> Indices:
    """Integers of any type, from 0 to `most`."""
    array = _shaped(arrays, name, shape)
    _require(array.dtype.kind in "iu", name)
    counts = array.astype(np.intp)
    _require(np.all((counts >= 0) & (counts <= most)), name)
    return counts


def _shaped(arrays: Arrays, name: str, shape: Shape) -> Array:
    array = arrays[name]
    _require(array.ndim == len(shape), name)
    sizes = zip(array.shape, shape, strict=True)
    _require(all(size > 0 if wanted is None else size == wanted for size, wanted in sizes), name)
    return array


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"it is damaged: there is a fault in its {what}")
