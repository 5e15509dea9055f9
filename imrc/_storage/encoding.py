"""A model's state as JSON and arrays, under the keys that docs/format.md lists.

Every key is spelled out here and in `decoding`, so that renaming a field changes no file.
"""

import json
from typing import Any

import numpy as np

from .._arrays import Array
from .._data.columns import Columns
from .._data.features import Features
from .._data.fourier import RandomFourierFeatures
from .._data.history import NO_ID, History
from .._data.levels import Levels
from .._learning.state import State
from .container import Contents


def encoded(
    estimator: str, parameters: dict[str, Any], metadata: Any, state: State, prefitted: bool
) -> Contents:
    """`prefitted` says whether the user's `RandomFourierFeatures` came fitted."""
    learner, history, features = state.learner, state.learner.history, state.features
    axis, labels = history.axis, history.classes.labels
    transformer, transformer_arrays = _transformer(features, prefitted)
    track, track_arrays = learner.track.saved()
    if isinstance(class_weight := parameters["class_weight"], dict):
        class_weight = [[_plain_label(label), weight] for label, weight in class_weight.items()]
    content = {
        "estimator": estimator,
        "parameters": parameters | {"class_weight": class_weight},
        "metadata": checked_metadata(metadata),
        "columns": _columns(features.columns),
        "transformer": transformer,
        "tasks": {
            "kind": axis.kind,
            "unit": axis.unit,
            "categories": axis.categories,
            "local": axis.local,
            "forgotten": history.forgotten,
        },
        "labels": [_plain_label(label) for label in labels] if labels.dtype == object else None,
        "track": track,
    }
    arrays = {
        **_rows(history, features.sparse),
        "tasks.keys": history.keys,
        "tasks.times": history.times,
        "tasks.sizes": history.sizes(0, len(history) - 1).astype(np.int64),
        **({} if labels.dtype == object else {"classes.labels": labels}),
        "classes.positions": history.classes.columns.astype(np.int64),
        "classes.first_tasks": history.since,
        **transformer_arrays,
        **track_arrays,
        **{f"record.{name}": column for name, column in sorted(learner.records.columns().items())},
    }
    return Contents(content, arrays)


def checked_metadata(metadata: Any) -> dict[str, Any]:
    if not isinstance(metadata, dict):
        raise ValueError(f"metadata must be a dict; got {type(metadata).__name__}")
    try:
        json.dumps(metadata)
    except (TypeError, ValueError) as error:
        raise ValueError(f"metadata cannot be saved as JSON: {error}") from None
    return metadata


def _columns(columns: Columns) -> dict[str, Any]:
    kinds = [
        {"position": position, "kind": kind, "levels": _by_code(columns.levels.get(position, {}))}
        for position, kind in sorted(columns.kinds.items())
    ]
    return {"count": columns.width, "names": columns.names, "kinds": kinds}


def _by_code(levels: Levels) -> list[str | None]:
    """With None for a code that is free, since its level has been forgotten."""
    texts = {code: text for text, code in levels.items()}
    return [texts.get(code) for code in range(max(texts, default=-1) + 1)]


def _rows(history: History, sparse: bool) -> dict[str, Array]:
    X: Any = history.rows["X"]
    w, categorical = history.rows["w"], history.categorical
    if sparse:
        arrays = {
            "rows.values": X.data,
            "rows.columns": _compact(X.indices),
            "rows.filled": _compact(np.diff(X.indptr)),
        }
    elif categorical.any():
        codes = np.nan_to_num(X[:, categorical] + 1, nan=0)  # 0 is a gap
        arrays = {"rows.numbers": X[:, ~categorical], "rows.levels": _compact(codes)}
    else:
        arrays = {"rows.numbers": X}
    arrays["rows.classes"] = _compact(history.rows["y"])
    ids, copies = history.rows["id"], history.rows["copies"]
    arrays |= {} if np.all(ids == NO_ID) else {"rows.ids": ids}
    arrays |= {} if np.all(copies == 1) else {"rows.copies": _compact(copies)}
    return arrays if np.all(w == 1) else arrays | {"rows.weights": w}


def _compact(counts: Array) -> Array:
    """Whole numbers of at least 0, in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))


def _transformer(features: Features, prefitted: bool) -> tuple[Any, dict[str, Array]]:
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


def _plain_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    if type(label) not in (str, int, float, bool):
        raise ValueError(
            f"the class label {label!r} cannot be saved: a file holds strings, numbers and NumPy "
            "dates. Use such labels, or pickle the model"
        )
    return label
