"""A model's state as JSON and arrays."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from .._data.features import Features, RandomFourierFeatures
from .._learning.state import State
from .._util.arrays import Array


def encoded(state: State, omit_transformer: bool) -> tuple[dict[str, Any], dict[str, Array]]:
    learner, history = state.learner, state.learner.history
    features, arrays = _features(state.features)
    if "omitted" in features and not omit_transformer:
        raise ValueError(
            f"a model file holds no code, so it cannot hold the transformer {features['omitted']}. "
            "Pickle the model; or keep model.features_ yourself, save with omit_transformer=True, "
            "and open with imrc.load(path, features=...)"
        )
    track, track_arrays = learner.track.saved()
    arrays |= {
        "X": history.rows["X"],
        "y": history.rows["y"].astype(np.int64),
        "keys": history.keys,
        "sizes": history.sizes(0, len(history) - 1).astype(np.int64),
        "columns": history.classes.columns.astype(np.int64),
        "since": history.since,
        **track_arrays,
        **{f"record.{name}": column for name, column in sorted(learner.records.columns().items())},
    }
    content = {
        "settings": asdict(learner.settings),
        "features": features,
        "axis": asdict(history.axis),
        "forgotten": history.forgotten,
        "track": track,
    }
    if history.classes.labels.dtype == object:
        content["labels"] = [_plain_label(label) for label in history.classes.labels]
    else:
        arrays["labels"] = history.classes.labels
    return content, arrays


def checked_metadata(metadata: Any) -> dict[str, Any]:
    if not isinstance(metadata, dict):
        raise ValueError(f"metadata must be a dict; got {type(metadata).__name__}")
    try:
        json.dumps(metadata)
    except (TypeError, ValueError) as error:
        raise ValueError(f"metadata cannot be saved as JSON: {error}") from None
    return metadata


def _features(features: Features) -> tuple[dict[str, Any], dict[str, Array]]:
    content: dict[str, Any] = {"width": features.width, "names": features.names}
    transformer = features.transformer
    if type(transformer) is RandomFourierFeatures:
        content["fourier"] = {n: np.asarray(v).item() for n, v in transformer.get_params().items()}
        return content, {"frequencies": transformer.frequencies_, "phases": transformer.phases_}
    if features.probe is None:
        return content, {}
    content["omitted"] = type(transformer).__name__
    return content, {"probe": features.probe, "mapped_probe": features.mapped(features.probe)}


def _plain_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    if type(label) not in (str, int, float, bool):
        raise ValueError(
            f"the class label {label!r} cannot be saved: a file holds strings, numbers and NumPy "
            "dates. Use such labels, or pickle the model"
        )
    return label
