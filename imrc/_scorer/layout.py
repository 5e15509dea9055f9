"""A scoring file's JSON and arrays. A further part needs a class, and its arrays in the layout."""

import math
from dataclasses import fields
from typing import Any, NamedTuple, cast

import numpy as np

from .._arrays import Array
from .._data.features import Features
from .._data.frames import MOST_FEATURES, MOST_SPARSE_FEATURES
from .._data.time import EVERY, Axis
from .._model.decision import Decision
from .._model.rule import Chances
from .._model.state import Layout
from .._storage import schema
from .._storage.container import Contents
from .._storage.schema import _ANY, _require
from .function import GAP, Function, Inputs, Linear, Network, Part, Vocabulary

CONFIDENCE = 0.95  # of the one bound that is kept
_PARTS: dict[str, Any] = {"linear": Linear, "network": Network, "words": Vocabulary}


def _part_layout(part: str, kind: str, sums: str) -> Layout:
    inputs, numbers = f"{part} inputs", f"{part} numbers"
    return {
        f"{part}.columns": ("integer", (inputs,), 0, "width - 1"),
        f"{part}.lows": ("float64", (numbers,), *_ANY),
        f"{part}.highs": ("float64", (numbers,), *_ANY),
        f"{part}.levels": ("integer", (f"{part} levels",), GAP, 2**31),
        f"{part}.weights": (kind, (sums, inputs), *_ANY),
        f"{part}.intercept": (kind, (sums,), *_ANY),
        f"{part}.typical": (kind, ("dense", sums), *_ANY),
    }


# "width" counts the columns after any transformer. So does "dense", but it is 0 for sparse rows.
_LAYOUT: Layout = {
    **_part_layout("linear", "float64", "labels"),
    **_part_layout("network", "float32", "units"),
    "network.output": ("float32", ("labels", "units"), *_ANY),
    "words.columns": ("integer", ("words",), 0, "width - 1"),
    "words.hashes": ("uint32", ("words",), *_ANY),
    "words.weights": ("float32", ("words", "labels"), *_ANY),
    "chances.possible": ("bool", ("labels",), 0, 1),
    "gaps.averaged": ("bool", ("dense",), 0, 1),
    "gaps.stand_ins": ("cell", ("stand-ins", "dense"), *_ANY),
    "decision.factors": ("float64", ("labels",), 0, np.inf),
    "decision.thresholds": ("float64", ("labels",), 0, 1),
    **{name: entry for name, entry in schema._LAYOUT.items() if name.startswith("transformer.")},
}


class Facts(NamedTuple):
    """As `Scorer` describes them."""

    task: Any
    bound: float
    agreement: float
    metadata: dict[str, Any]


def encode(
    features: Features, labels: Array, function: Function, decision: Decision, facts: Facts
) -> Contents:
    transformer, arrays = schema._encode_transformer(features, prefitted=True)
    content = {
        "scorer": {"task": facts.task, "bound": facts.bound, "agreement": facts.agreement},
        "metadata": facts.metadata,
        "columns": schema._encode_columns(features.columns),
        "every": features.columns.every,
        "sparse": features.sparse,
        "transformer": transformer,
        "labels": list(map(schema._plain_label, labels)) if labels.dtype == object else None,
        "parts": list(function.parts),
        "chances": {"loss": function.chances.loss, "phi": function.chances.phi},
    }
    found: dict[str, Any] = {
        "chances.possible": function.possible,
        "gaps.averaged": function.seldom_empty,
        "gaps.stand_ins": function.stand_ins,
        "decision.factors": decision.factors,
        "decision.thresholds": decision.thresholds,
    }
    for name, part in function.parts.items():
        own = {field.name: getattr(part, field.name) for field in fields(cast(Any, part))}
        own |= own.pop("inputs")._asdict() if "inputs" in own else {}
        found |= {f"{name}.{field}": array for field, array in own.items()}
    for name, array in found.items():
        if array is not None:
            kind = _LAYOUT[name][0]
            dtype = {"integer": "int32", "cell": "float64"}.get(kind, kind)
            arrays[name] = np.asarray(array, dtype)
    return Contents(content, arrays | ({} if labels.dtype == object else {"labels": labels}))


def decode(
    contents: Contents, transformer: Any
) -> tuple[Features, int, Array, Function, Decision, Facts]:
    """What `encode` took, and second the width. `transformer` is the user's, if it was omitted."""
    content, arrays = contents
    columns = schema._decode_columns(content["columns"], content["every"])
    sparse = content["sparse"]
    _require(columns.width <= (MOST_SPARSE_FEATURES if sparse else MOST_FEATURES), "columns")
    _require(content["every"] in (None, *EVERY), "columns")
    listed = content["labels"]
    labels = arrays.pop("labels") if listed is None else np.array(listed, object)
    _require(labels.ndim == 1 and len(labels) and np.all(labels[1:] > labels[:-1]), "classes")
    width = len(arrays["gaps.averaged"]) if content["transformer"] else columns.width
    sizes = {"columns": columns.width, "width": width, "numbers": width, "labels": len(labels)}
    sizes |= {"dense": 0 if sparse else width, "one": 1, "tasks": 1, "codes": 1}
    arrays = schema._check_arrays(arrays, _LAYOUT, sizes, Axis("number"))
    features = schema._decode_transformer(
        Features(columns, bool(sparse)), content["transformer"], arrays, transformer
    )

    chances = Chances(content["chances"]["loss"], content["chances"]["phi"])
    _require(chances.loss in ("log", "0-1") and math.isfinite(chances.phi or 0), "chances")
    parts = {name: _decode_part(name, arrays) for name in content["parts"]}
    possible, stand_ins = arrays["chances.possible"], arrays["gaps.stand_ins"]
    _require(parts and possible.any() and (sparse or len(stand_ins)), "parts")
    function = Function(parts, chances, possible, arrays["gaps.averaged"], stand_ins)
    by_label = (arrays.get(f"decision.{name}") for name in ("factors", "thresholds"))
    factors, thresholds = (None if one is None else tuple(one.tolist()) for one in by_label)
    own, metadata = content["scorer"], schema.check_metadata(content["metadata"])
    _require(0 <= own["bound"] <= 1 and 0 <= own["agreement"] <= 1, "bound")
    facts = Facts(own["task"], own["bound"], own["agreement"], metadata)
    return features, width, labels, function, Decision(factors, thresholds), facts


def _decode_part(name: str, arrays: dict[str, Array]) -> Part:
    own: dict[str, Any] = {
        key.removeprefix(f"{name}."): array.astype(float) if array.dtype.kind == "f" else array
        for key, array in arrays.items()
        if key.startswith(f"{name}.")
    }
    if "lows" in own:
        own["inputs"] = inputs = Inputs(*map(own.pop, ("columns", "lows", "highs", "levels")))
        counted = len(inputs.columns) == len(inputs.lows) + len(inputs.levels)
        _require(counted and np.all(inputs.lows < inputs.highs), name)
    return _PARTS[name](**own)
