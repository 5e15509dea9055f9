"""A model's state as JSON and arrays, and back, with every relation between them checked.

Each key is spelled out here, so that renaming a field changes no file.
"""

import copy
import json
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _arguments as check
from .._arrays import Array, Buffers
from .._data.bags import Rows, as_cells, bags_in, without_bags
from .._data.classes import MOST_CLASSES, Classes
from .._data.columns import KINDS, Columns
from .._data.features import Features, Filling, RandomFourierFeatures
from .._data.frames import MOST_FEATURES, MOST_SPARSE_FEATURES
from .._data.history import MOST_STEPS, NO_ID, History, task_table
from .._data.text import MOST_WORDS
from .._data.time import LARGEST_INTEGER, Axis, period_starts
from .._data.values import LARGEST_VALUE
from .._model.learning import MOST_PARAMETERS, relearn
from .._model.ledger import CONFIDENCES, RANKS, Ledger
from .._model.reading import Policy
from .._model.state import Layout, Method, State
from .._model.track import WRONG, TrackRecord, Trial
from .container import Contents

_ANY, _VALUE, _POSITIVE = (-np.inf, np.inf), (-LARGEST_VALUE, LARGEST_VALUE), (0, np.inf)
# The arrays of a file. A "cell" is a float64 or a gap, and a "key" has the type of the time axis.
_LAYOUT: Layout = {
    # The columns that are no categories, or a transformer's output; rows are in time order.
    "rows.numbers": ("cell", ("rows", "numbers"), *_VALUE),
    "rows.levels": ("integer", ("rows", "categories"), 0, 2**31),  # 0 for a gap, else 1 + the code
    # A hashed column is all gaps in "numbers". Its bags' sizes, and their hashes column by column:
    "rows.bag_sizes": ("integer", ("hashed", "rows"), 0, MOST_WORDS),
    "rows.hashes": ("uint32", ("hashes",), *_POSITIVE),
    # In place of all those, sparse rows: their cells, and how many each row has.
    "rows.values": ("float64", ("cells",), *_VALUE),
    "rows.columns": ("integer", ("cells",), 0, "columns - 1"),
    "rows.filled": ("integer", ("rows",), 0, "columns"),
    "rows.classes": ("integer", ("rows",), 0, "codes - 1"),
    # Each of these three is left out where all rows have its default.
    "rows.weights": ("float64", ("rows",), 5e-324, LARGEST_VALUE),
    "rows.ids": ("uint64", ("rows",), *_POSITIVE),
    "rows.copies": ("integer", ("rows",), 1, 10**6),  # the published variant repeats a row as often
    "tasks.keys": ("key", ("tasks",), *_ANY),
    "tasks.times": ("float64", ("tasks",), *_POSITIVE),
    "tasks.sizes": ("integer", ("tasks",), 1, "rows"),
    "classes.positions": ("integer", ("codes",), 0, "labels - 1"),
    "classes.first_tasks": ("key", ("codes",), *_ANY),
    **{f"track.{name}": ("float64", ("tasks",), *_POSITIVE) for name in Trial._fields},
    "track.decision": ("uint32", ("tasks",), *_POSITIVE),
    "track.outcomes": ("uint8", ("rows",), 0, WRONG),
    "track.class_totals": ("float64", ("codes",), *_POSITIVE),
    "track.debts": ("float64", ("debts", "confidences"), -1e9, np.inf),
    "track.recent_ranks": ("float64", ("ranks",), *_POSITIVE),
    "transformer.means": ("float64", ("columns",), *_VALUE),
    "transformer.indicators": ("integer", ("columns",), 0, 2**31),
    "transformer.sample": ("cell", ("sample", "columns"), *_VALUE),
    "transformer.mapped_means": ("float64", ("one", "numbers"), *_ANY),  # of an omitted one
    "transformer.frequencies": ("float64", ("numbers", "inputs"), *_ANY),
    "transformer.phases": ("float64", ("numbers",), *_ANY),
}
_ROW_DEFAULTS = {"w": ("weights", 1.0), "id": ("ids", np.uint64(NO_ID)), "copies": ("copies", 1)}


def encode(
    estimator: str, parameters: dict[str, Any], metadata: Any, state: State, prefitted: bool
) -> Contents:
    """`prefitted` says whether the user's `RandomFourierFeatures` came fitted."""
    history, columns, track = state.history, state.features.columns, state.track
    axis, labels = history.axis, history.classes.labels
    transformer, arrays = _encode_transformer(state.features, prefitted)
    pairs = {  # in place of dicts by label, since JSON has only text as keys
        name: [[_plain_label(label), value] for label, value in given.items()]
        for name, given in parameters.items()
        if isinstance(given, dict)
    }
    content = {
        "estimator": estimator,
        "parameters": parameters | pairs,
        "metadata": check_metadata(metadata),
        "columns": _encode_columns(columns),
        "transformer": transformer,
        "tasks": {name: getattr(axis, name) for name in ("kind", "unit", "categories", "local")}
        | {"exact_ids": axis.exact_ids, "forgotten": history.forgotten},
        "labels": [_plain_label(label) for label in labels] if labels.dtype == object else None,
        "track": {"tested": track.tested, "mistakes": track.mistakes},
    }
    arrays |= {
        **_encode_rows(history),
        "tasks.keys": history.keys,
        "tasks.times": history.times,
        "tasks.sizes": history.sizes(0, state.last).astype(np.int64),
        **({} if labels.dtype == object else {"classes.labels": labels}),
        "classes.positions": history.classes.columns.astype(np.int64),
        "classes.first_tasks": history.since,
        **{f"track.{name}": track.tasks[name] for name in (*Trial._fields, "decision")},
        "track.outcomes": track.rows["outcome"],
        "track.class_totals": track.class_totals,
        "track.debts": track.ledger.debts,
        "track.recent_ranks": track.ledger.recent,
        **{f"record.{name}": array for name, array in sorted(state.method.saved().items())},
    }
    return Contents(content, arrays)


def decode(contents: Contents, method: Method, policy: Policy, transformer: Any) -> State:
    """`method` has learned nothing yet. `transformer` is the user's own, if the file omits it."""
    content, arrays = contents
    every, sparse = content["parameters"]["every"], "rows.values" in arrays
    axis, columns = (
        _decode_axis(content["tasks"], every),
        _decode_columns(content["columns"], every),
    )
    _require(columns.width <= (MOST_SPARSE_FEATURES if sparse else MOST_FEATURES), "columns")
    _require(not sparse or not (columns.kinds or content["transformer"]), "rows")
    listed = content["labels"]
    labels = arrays.pop("classes.labels") if listed is None else np.array(listed, object)
    _require(labels.ndim == 1 and 0 < len(set(labels.tolist())) <= MOST_CLASSES, "classes")
    _require(np.all(labels[1:] > labels[:-1]), "classes")

    layout = _LAYOUT | {f"record.{name}": entry for name, entry in method.layout.items()}
    sizes = {"columns": columns.width, "labels": len(labels), "categories": len(columns.levels)}
    sizes |= {"one": 1, "debts": 2, "confidences": len(CONFIDENCES), "ranks": RANKS}
    sizes["width"] = arrays["rows.numbers"].shape[-1] if content["transformer"] else columns.width
    arrays = _check_arrays(arrays, layout, sizes, axis)

    features = _decode_transformer(
        Features(columns, sparse), content["transformer"], arrays, transformer
    )
    classes = Classes(labels, arrays["classes.positions"])
    _require(len(set(classes.columns.tolist())) == len(classes.columns), "classes")
    forgotten = check.count("forgotten", content["tasks"]["forgotten"], 0)
    history = _decode_history(features, axis, classes, forgotten, arrays)
    state = State(features, history, _decode_track(content["track"], arrays), method)
    records = {n.removeprefix("record."): a for n, a in arrays.items() if n.startswith("record.")}
    if records or not method.layout:
        return replace(state, method=method.restored(history, records))
    # A file may leave it to the method to learn the rows again.
    batches = [history.batch(position) for position in range(len(history))]
    solved = relearn(state, batches, policy, afresh=True).method
    return replace(state, method=solved)


def check_metadata(metadata: Any) -> dict[str, Any]:
    if not isinstance(metadata, dict):
        raise ValueError(f"metadata must be a dict; got {type(metadata).__name__}")
    try:
        json.dumps(metadata)
    except (TypeError, ValueError) as error:
        raise ValueError(f"metadata cannot be saved as JSON: {error}") from None
    return metadata


def _check_arrays(
    arrays: dict[str, Array], layout: Layout, sizes: dict[str, int], axis: Axis
) -> dict[str, Array]:
    """If they fit the layout. An axis that is not among `sizes` has the size that it first has."""
    for name, array in arrays.items():
        _require(array.ndim == len(axes := layout[name][1]), name)
        for named, size in zip(axes, array.shape, strict=True):
            _require(size == sizes.setdefault(named, size), name)
    _require(sizes["tasks"] and sizes["codes"], "tasks")
    limits: dict[Any, Any] = sizes | {f"{named} - 1": size - 1 for named, size in sizes.items()}
    checked = {}
    for name, array in arrays.items():
        kind, _, low, high = layout[name]
        gaps_pass = kind == "cell"
        if kind == "key":
            kind, low, high = _key_range(axis)
        if kind == "integer" and array.dtype.kind in "iu":
            array = array.astype(np.intp)
        _require(array.dtype == {"cell": "float64", "integer": np.intp}.get(kind, kind), name)
        if array.size:  # fmin and fmax pass over gaps
            lowest = float((np.fmin if gaps_pass else np.minimum).reduce(array, None))
            highest = float((np.fmax if gaps_pass else np.maximum).reduce(array, None))
            fits = np.isfinite([lowest, highest]).all() and low <= lowest <= highest <= limits.get(
                high, high
            )
            _require(fits or (gaps_pass and np.isnan(lowest)), name)
        checked[name] = array
    return checked


def _key_range(axis: Axis) -> tuple[str, float, float]:
    if axis.kind == "category":
        return "int64", 0, len(axis.categories) - 1
    if axis.unit == "float64":
        return "float64", -LARGEST_VALUE, LARGEST_VALUE
    if axis.kind == "number":  # digit dates count months or days
        return "int64", -(limit := LARGEST_INTEGER if axis.unit == "int64" else 10**5), limit
    return "int64", *_ANY


def _decode_axis(content: dict[str, Any], every: str | None) -> Axis:
    kind, unit, names = content["kind"], content["unit"], tuple(content["categories"])
    flags = content["local"], content["exact_ids"]
    _require(isinstance(unit, str) and all(isinstance(flag, bool) for flag in flags), "tasks")
    _require(all(isinstance(name, str | int | float) for name in names), "tasks")
    units = {
        "number": unit in ("int64", "float64", "YYYYMM", "YYYYMMDD"),
        "date": unit.startswith("datetime64[") and np.dtype(unit).kind == "M",
        "category": unit in ("", "natural") and len(set(names)) == len(names),
        "period": True,
    }
    _require(units[kind], "tasks")
    _require(every is None or unit == period_starts(np.empty(0, "M8[D]"), every).dtype, "tasks")
    return Axis(kind, unit, names, every, *flags)


def _encode_columns(columns: Columns) -> dict[str, Any]:
    kinds = []
    for position, kind in sorted(columns.kinds.items()):
        texts = {code: text for text, code in columns.levels.get(position, {}).items()}
        levels = [texts.get(code) for code in range(max(texts, default=-1) + 1)]  # None is free
        kinds.append({"position": position, "kind": kind, "levels": levels})
    return {"count": columns.width, "names": columns.names, "kinds": kinds}


def _decode_columns(content: dict[str, Any], every: str | None) -> Columns:
    width, names = check.count("count", content["count"]), content["names"]
    if names is not None:
        names = tuple(names)
        _require(len(names) == width and {*map(type, names)} <= {str, int, float}, "names")
    kinds, levels = {}, {}
    for entry in content["kinds"]:
        position, kind, texts = entry["position"], entry["kind"], entry["levels"]
        _require(type(position) is int and 0 <= position < width and kind in KINDS, "columns")
        _require(position not in kinds and (kind == "category" or not texts), "columns")
        kinds[position] = kind
        if kind == "category":
            levels[position] = {text: code for code, text in enumerate(texts) if text is not None}
            _require({*map(type, levels[position])} <= {str}, "levels")
            _require(len(levels[position]) == len(texts) - texts.count(None), "levels")
    return Columns(width, names, kinds, levels, every)


def _decode_history(
    features: Features, axis: Axis, classes: Classes, forgotten: int, arrays: dict[str, Array]
) -> History:
    keys, times, sizes = (arrays[f"tasks.{name}"] for name in ("keys", "times", "sizes"))
    y, since, strides = arrays["rows.classes"], arrays["classes.first_tasks"], np.diff(times)
    _require(np.all((keys[1:] > keys[:-1]) & (strides >= 0) & (strides <= 2 * MOST_STEPS)), "tasks")
    _require(sizes.sum() == len(y) and np.all(since[y] <= keys.repeat(sizes)), "tasks")
    rest = {"y": y}
    for field, (name, default) in _ROW_DEFAULTS.items():
        rest[field] = arrays.get(f"rows.{name}", np.full(len(y), default))
    X = _decode_rows(features, arrays)
    _require(features.sparse or len(classes.labels) * X.shape[1] <= MOST_PARAMETERS, "rows")
    categorical = np.zeros(X.shape[1], bool)
    hashed = features.columns.hashed if features.transformer is None else ()
    if features.transformer is None:
        categorical[features.columns.categories] = True
    rows = Buffers({"X": _decode_bags(X, hashed, arrays) if hashed else X, **rest})
    tasks = task_table(keys, times, sizes)
    return History(axis, classes, since, rows, tasks, categorical, forgotten, hashed)


def _decode_track(content: dict[str, Any], arrays: dict[str, Array]) -> TrackRecord:
    tasks = {name: arrays[f"track.{name}"] for name in (*Trial._fields, "decision")}
    tested, mistakes = float(content["tested"]), float(content["mistakes"])
    _require(0 <= mistakes <= tested < np.inf, "track record")
    _require(np.all(tasks["mistakes"] <= tasks["tested"] * (1 + 1e-9)), "track record")
    rows, totals = Buffers({"outcome": arrays["track.outcomes"]}), arrays["track.class_totals"]
    ledger = Ledger(arrays["track.debts"], arrays["track.recent_ranks"])
    return TrackRecord(Buffers(tasks), rows, tested, mistakes, totals, ledger)


def _encode_rows(history: History) -> dict[str, Array]:
    X: Any = without_bags(history.rows["X"])
    if history.is_sparse:
        arrays = {
            "values": X.data,
            "columns": _compact(X.indices),
            "filled": _compact(np.diff(X.indptr)),
        }
    elif history.categorical.any():
        codes = np.nan_to_num(X[:, history.categorical] + 1, nan=0)
        arrays = {"numbers": X[:, ~history.categorical], "levels": _compact(codes)}
    else:
        arrays = {"numbers": X}
    if history.hashed:
        sizes, hashes = bags_in(history.rows["X"][:, list(history.hashed)].T.ravel())
        arrays |= {"bag_sizes": _compact(sizes.reshape(len(history.hashed), -1)), "hashes": hashes}
    arrays["classes"] = _compact(history.rows["y"])
    for field, (name, default) in _ROW_DEFAULTS.items():
        if np.any((column := history.rows[field]) != default):
            arrays[name] = _compact(column) if name == "copies" else column
    return {f"rows.{name}": array for name, array in arrays.items()}


def _decode_rows(features: Features, arrays: dict[str, Array]) -> Any:
    if features.sparse:
        from scipy.sparse import csr_array

        starts = np.append(0, arrays["rows.filled"].cumsum())
        _require(starts[-1] == len(arrays["rows.values"]), "rows")
        cells = arrays["rows.values"], arrays["rows.columns"], starts
        X = csr_array(cells, shape=(len(starts) - 1, features.width))
        _require(X.has_canonical_format, "rows")
        return X
    numbers, categories = arrays["rows.numbers"], features.columns.categories
    if features.transformer is not None:
        _require(numbers.size and not np.isnan(numbers).any(), "rows")
        return numbers
    _require(numbers.shape[1] == features.width - len(categories), "rows")
    if not len(categories):
        return numbers
    X, codes = np.empty((len(numbers), features.width)), arrays["rows.levels"] - 1
    for column, own in zip(categories, codes.T, strict=True):
        _require(np.isin(own, [-1, *features.columns.levels[column].values()]).all(), "levels")
    X[:, categories] = np.where(codes < 0, np.nan, codes)
    X[:, np.delete(np.arange(features.width), categories)] = numbers
    return X


def _decode_bags(X: Array, hashed: tuple[int, ...], arrays: dict[str, Array]) -> Rows:
    sizes, hashes = arrays["rows.bag_sizes"], arrays["rows.hashes"]
    _require(len(sizes) == len(hashed) and sizes.sum() == len(hashes), "words")
    bags = [bag.astype("<u4").tobytes() for bag in np.split(hashes, sizes.cumsum()[:-1])]
    rows = Rows.of(X.copy())
    rows[:, list(hashed)] = as_cells(bags).reshape(sizes.shape).T
    return rows


def _encode_transformer(features: Features, prefitted: bool) -> tuple[Any, dict[str, Array]]:
    transformer, filling = features.transformer, features.filling
    if filling is None:
        return None, {}
    arrays = {"transformer.means": filling.means, "transformer.indicators": filling.indicators}
    if features.sample is not None:
        arrays["transformer.sample"] = features.sample
    if type(transformer) is not RandomFourierFeatures:
        arrays["transformer.mapped_means"] = features.mapped(filling.means[None])
        return {"omitted": type(transformer).__name__}, arrays
    arrays["transformer.frequencies"] = transformer.frequencies_
    arrays["transformer.phases"] = transformer.phases_
    parameters = {
        name: np.asarray(value).item() for name, value in transformer.get_params().items()
    }
    return {"fourier": parameters, "prefitted": prefitted}, arrays


def _decode_transformer(
    features: Features, content: dict[str, Any] | None, arrays: dict[str, Array], given: Any
) -> Features:
    if given is not None and "omitted" not in (content or ()):
        raise ValueError("it holds all that it needs, so leave out features=")
    if content is None:
        return features
    filling = Filling(arrays["transformer.means"], arrays["transformer.indicators"])
    most = [len(features.columns.levels.get(j, ())) for j in range(features.width)]
    sample = arrays.get("transformer.sample")
    _require(np.all(filling.indicators <= most) and (sample is None or len(sample)), "transformer")
    features = replace(features, filling=filling, sample=sample)
    if "fourier" in content:
        _require(not {*map(type, content["fourier"].values())} & {list, dict}, "transformer")
        fourier = RandomFourierFeatures(**content["fourier"])
        fourier.frequencies_ = arrays["transformer.frequencies"]
        fourier.phases_ = arrays["transformer.phases"]
        _require(fourier.frequencies_.shape[1] == filling.width, "transformer")
        return replace(features, transformer=fourier)
    name, expected = content["omitted"], arrays["transformer.mapped_means"]
    if given is None:
        raise ValueError(f"it was saved without its {name}; pass that, fitted, as features=")
    features = replace(features, transformer=copy.deepcopy(given))
    difference = np.abs(features.mapped(filling.means[None], expected.shape[1]) - expected).max()
    if difference > 1e-5 * np.abs(expected).max():  # single precision may round differently
        raise ValueError(f"features= does not map rows as the {name} that it was saved with did")
    return features


def _compact(counts: Array) -> Array:
    """Whole numbers of at least 0, in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))


def _plain_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    if type(label) not in (str, int, float, bool):
        raise ValueError(
            f"the class label {label!r} cannot be saved: a file holds strings, numbers and NumPy "
            "dates. Use such labels, or pickle the model"
        )
    return label


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"it is damaged: there is a fault in its {what}")
