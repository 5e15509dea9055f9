"""The one place where files of earlier formats are brought up to the present one.

A step turns the keys of one format into those of the next.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from .._arrays import Array
from .._data.history import NO_ID, times_of
from .._data.identity import first_copies
from .._data.time import Axis, on_midnights
from .._model.ledger import Ledger
from .._model.track import UNTESTED_ROW
from .container import VERSION, Contents


def migrate(version: int, contents: Contents) -> Contents:
    for step in range(version, VERSION):
        contents = _STEPS[step](*contents)
    return contents


def _from_1(model: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """Format 1 held numbers without gaps or weights, and counted forecasts' mistakes alone."""
    features, axis = model["features"], model["axis"]
    transformer = None
    if "fourier" in features:
        transformer = {"fourier": features["fourier"], "prefitted": model["prefitted"]}
    elif "omitted" in features:
        transformer = {"omitted": features["omitted"]}
    content = {
        "estimator": model["estimator"],
        "parameters": {**model["settings"], **model["limits"], "every": None, "class_weight": None},
        "metadata": model["metadata"],
        "columns": {
            "count": features["width"],
            "names": features["names"],
            "kinds": [],
        },
        "transformer": transformer,
        "tasks": {
            "kind": axis["kind"],
            "unit": axis["unit"],
            "categories": axis["categories"],
            "local": _are_whole_days(arrays["keys"], axis),
            "forgotten": model["forgotten"],
        },
        "labels": model.get("labels"),
        "track": model["total"],
    }
    renamed = {_ARRAYS_OF_1.get(name, name): array for name, array in arrays.items()}
    # A doubt of 0 stands for none recorded, and sets start afresh.
    keys, y, ledger = arrays["keys"], arrays["y"], Ledger()
    axis = Axis(
        axis["kind"], axis["unit"], tuple(axis["categories"]), None, content["tasks"]["local"]
    )
    renamed |= {
        "tasks.times": times_of(axis, keys, np.empty(0)),
        "track.tested": arrays["tested"].astype(float),
        "track.mistakes": arrays["mistakes"].astype(float),
        "track.doubt": np.zeros(len(keys)),
        "track.decision": np.zeros(len(keys), np.uint32),
        "track.outcomes": np.full(len(y), UNTESTED_ROW, np.uint8),
        "track.class_totals": (y[:, None] == np.arange(len(arrays["columns"]))).sum(0, float),
        "track.debts": ledger.debts,
        "track.recent_ranks": ledger.recent,
    }
    if model["estimator"] == "AutoIMRC":  # it was another model, so the rows are learned again
        renamed = {name: a for name, a in renamed.items() if not name.startswith("record.")}
    if transformer is not None:
        # The probe was the first task's mean row. Without it, 0 stands in for a gap.
        width = arrays["probe" if "omitted" in transformer else "frequencies"].shape[1]
        renamed["transformer.means"] = arrays.get("probe", np.zeros((1, width)))[0]
        renamed["transformer.indicators"] = np.zeros(width, np.int64)
        renamed.pop("probe", None)
    return Contents(content, renamed)


def _from_2(content: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """Up to format 2, `IMRC` was the published method and no other, and copies were held."""
    parameters = content["parameters"] | {"allow_far_tasks": False}
    if content["estimator"] == "IMRC":
        parameters |= {"variant": "published", "loss": "0-1"}
    if isinstance(weights := parameters["class_weight"], list):
        # A weight could name a class that had not come. That now takes a weight for all others.
        labels, named = content["labels"] or arrays["classes.labels"].tolist(), dict(weights)
        if named.keys() - set(labels):
            parameters["class_weight"] = weights + [[c, 1.0] for c in labels if c not in named]
    if content["transformer"] is None and "rows.numbers" in arrays:
        arrays = _with_copies_merged(arrays)
    return Contents(content | {"parameters": parameters}, arrays)


def _from_3(content: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """Format 3 had AutoIMRC's decisions by task, and may hold levels that no row has any more."""
    content["parameters"]["threshold"] = None
    if "record.reach" in arrays:
        mark, reach, tuning, untuned, tunings = (
            arrays.pop(f"record.{name}")
            for name in ("mark", "reach", "tuning", "untuned", "tunings")
        )
        rebuilt = np.union1d(0, np.flatnonzero(reach))
        arrays["record.key"], arrays["record.mark"] = arrays["tasks.keys"][rebuilt], mark[rebuilt]
        arrays["record.untuned"] = untuned[rebuilt]
        # A tuning also held its trend and breadth, which now follow from the rows.
        arrays["record.tuning"] = np.delete(tunings, [3, 4], axis=1)[tuning[rebuilt] - tuning[0]]
    with suppress(LookupError, TypeError):  # the metadata is the user's, and need hold no recipe
        recipe = content["metadata"]["imrc.cli"]
        if recipe["version"] == 1:
            content, arrays = _with_raw_columns(content, arrays, recipe["features"])
        content["metadata"]["imrc.cli"] = _upgraded_recipe(recipe)
    if "rows.levels" in arrays:
        categories = [entry for entry in content["columns"]["kinds"] if entry["kind"] == "category"]
        for entry, codes in zip(categories, arrays["rows.levels"].T, strict=True):
            held = set(codes.tolist())
            entry["levels"] = [t if c + 1 in held else None for c, t in enumerate(entry["levels"])]
    return Contents(content, arrays)


def _from_4(content: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """AutoIMRC had no forest, and gets one when it is next tuned. Texts stay categories."""
    if "record.tuning" in arrays:
        # The logarithms of two memories' lengths stood after 20 variances, the noise and distance.
        plain, logs, lengths, relevances = np.split(arrays["record.tuning"], [3, 25, 27], axis=1)
        lengths = np.exp(lengths.clip(max=30))  # a damaged one is refused later
        arrays["record.tuning"] = np.hstack([plain, lengths, 0 * plain[:, :1], logs, relevances])
    return Contents(content, arrays)


def _from_5(content: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """AutoIMRC had neither boosted trees nor hindsight, and gets them when it is next tuned."""
    if "record.tuning" in arrays:
        plain, logs = np.split(arrays["record.tuning"], [6], axis=1)
        boosting = np.zeros_like(plain[:, :1])
        refit = np.ones_like(boosting)  # a share that is never reached: only an epoch refitted
        arrays["record.tuning"] = np.hstack([plain, boosting, refit, logs])
        arrays["record.hindsight"] = np.zeros((len(plain), 2, 3))
    return Contents(content, arrays)


def _from_6(content: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """AutoIMRC had no scorecard and its ranks no tails. It gets them when it is next tuned.

    A time as an id was read by its local clock. Ids are held as digests, so that must go on.
    """
    content["tasks"]["exact_ids"] = not np.any(arrays.get("rows.ids", NO_ID) != NO_ID)
    if "record.tuning" in arrays:
        plain, logs = np.split(arrays["record.tuning"], [8], axis=1)
        arrays["record.tuning"] = np.hstack([plain, np.zeros_like(plain[:, :2]), logs])
    return Contents(content, arrays)


def _upgraded_recipe(recipe: dict[str, Any]) -> dict[str, Any]:
    """How the command line read a model's first file.

    It had digests of rows and the levels once more, which `forget` would miss. Durations were
    learned in seconds unless it says otherwise.
    """
    described = recipe["features" if recipe["version"] == 1 else "columns"]
    kept = "name", "kind", "unit", "size"
    columns = [{key: column[key] for key in kept if key in column} for column in described]
    habits = {"durations": "seconds"} | recipe.get("habits", {})
    rest = {key: value for key, value in recipe.items() if key not in ("features", "register")}
    return rest | {"version": 2, "columns": columns, "habits": habits}


def _with_raw_columns(
    content: dict[str, Any], arrays: dict[str, Array], columns: list[dict[str, Any]]
) -> Contents:
    """The first command line gave a model one-hot rows. This turns them back into its columns.

    A number was (value − centre) / scale, perhaps with a flag for gaps. A category had `width`
    indicators: its levels, some spare ones, and a last for all others.
    """
    features, kinds = [], []  # each feature as a `FeatureMap` has it: −2 is a number, −3 a gap
    for j, column in enumerate(columns):
        if column["kind"] == "number":
            features += [(j, -2, column["centre"], column["scale"])] + [(j, -3, 0, 1)] * column[
                "flagged"
            ]
        else:
            features += [(j, code, 0, 1) for code in range(column["width"])]
            others = [f"(other {code})" for code in range(len(column["levels"]), column["width"])]
            kinds.append({"position": j, "kind": "category", "levels": column["levels"] + others})
    source, level, centre, scale = map(np.array, zip(*features, strict=True))
    X = arrays["rows.numbers"]
    if content["columns"]["names"] or content["transformer"] or X.shape[1] != len(features):
        return Contents(content, arrays)  # Python has fitted it anew since
    cells = np.where(level == -2, centre + scale * X, np.where(X > 0.5, level + 1, 0))
    cells[(level == -3) & (X > 0.5)] = np.nan
    raw = np.add.reduceat(cells, source.searchsorted(np.arange(len(columns))), axis=1)
    is_category = np.isin(np.arange(len(columns)), [kind["position"] for kind in kinds])
    rows = {"rows.numbers": raw[:, ~is_category], "rows.levels": raw[:, is_category].astype(int)}

    # The published variant keeps its solutions. AutoIMRC, without records, learns the rows again.
    records = {name: array for name, array in arrays.items() if name.startswith("record.")}
    arrays = {name: array for name, array in arrays.items() if name not in records} | rows
    if "record.mu" in records:
        tasks, units = len(records["record.mu"]), np.append(1, scale)
        maps = {"column": source, "level": level, "centre": 1.0 * centre, "scale": 1.0 * scale}
        arrays |= records | {
            f"record.{name}": np.tile(one, (tasks, 1)) for name, one in maps.items()
        }
        arrays["record.width"] = np.full(tasks, len(features))
        for name, power in ("mean", 1), ("tau", 1), ("s", 2):
            arrays[f"record.{name}"] = records[f"record.{name}"] * units**power
    named = {"count": len(columns), "names": [column["name"] for column in columns], "kinds": kinds}
    return Contents(content | {"columns": named}, arrays)


def _with_copies_merged(arrays: dict[str, Array]) -> dict[str, Array]:
    """Each row once, with how often it came."""
    X, y, sizes = arrays["rows.numbers"], arrays["rows.classes"], arrays["tasks.sizes"]
    if "rows.levels" in arrays:
        X = np.column_stack([X, arrays["rows.levels"]])
    w, stops = arrays.get("rows.weights", np.ones(len(y))), sizes.cumsum()
    sound = sizes.ndim == 1 and sizes.min() > 0 and stops[-1] == len(y) == len(X) == len(w)
    if not (sound and X.ndim == 2 and X.dtype == np.float64 and y.ndim == w.ndim == 1):
        return arrays  # `schema` says what is wrong
    codes = np.unique(y, return_inverse=True)[1]
    spans = [slice(stop - size, stop) for stop, size in zip(stops, sizes, strict=True)]
    first = np.concatenate([s.start + first_copies(X[s], codes[s], w[s]) for s in spans])
    copies = np.bincount(first, minlength=len(y))
    by_row = [name for name in arrays if name.startswith("rows.") or name == "track.outcomes"]
    sizes = np.add.reduceat(np.minimum(copies, 1), stops - sizes)
    merged = {"rows.copies": copies[copies > 0], "tasks.sizes": sizes}
    return arrays | {name: arrays[name][copies > 0] for name in by_row} | merged


def _are_whole_days(keys: Array, axis: dict[str, Any]) -> bool:
    """Format 1 turned every zone into UTC, so tasks with a time of day must go on that way."""
    return axis["kind"] != "date" or on_midnights(keys.astype(axis["unit"]))


_ARRAYS_OF_1 = {
    "X": "rows.numbers",
    "y": "rows.classes",
    "keys": "tasks.keys",
    "sizes": "tasks.sizes",
    "labels": "classes.labels",
    "columns": "classes.positions",
    "since": "classes.first_tasks",
    "tested": "track.tested",
    "mistakes": "track.mistakes",
    "frequencies": "transformer.frequencies",
    "phases": "transformer.phases",
    "mapped_probe": "transformer.mapped_means",
}
_STEPS: dict[int, Callable[[dict[str, Any], dict[str, Array]], Contents]] = {
    1: _from_1,
    2: _from_2,
    3: _from_3,
    4: _from_4,
    5: _from_5,
    6: _from_6,
}
