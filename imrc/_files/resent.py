"""Which of a file's rows a model has learned already.

Rows are compared within their period. For a table that has equal rows, the command line also keeps
a register of each row's day, time of day and identifiers, which the model itself does not hold.
Rows are then compared within their day.
"""

from __future__ import annotations

import base64
import hashlib
import zlib
from typing import Any

import numpy as np
import polars as pl

from .._data.copies import fingerprints
from .._model import inside
from .._model.inside import Model
from .._util.arrays import spread
from .choosing import names_rows
from .dataset import Dataset
from .overlap import Keyed, Overlap, overlap

_DROPPED_BITS = 20  # of a number's 52, so that the last digits lost in saving do not matter
_SAMPLE_ROWS = 100
_BLOCK_ROWS = 2**14  # a block's columns stay in the cache
_MOST_REGISTERED = 2_000_000  # rows; a register of more would crowd a model file's header


def overlap_with(model: Model, X: Any, y: np.ndarray, task: Any | None) -> Overlap:
    """Compare rows with the model's own: those of their task, or without `task` all of them."""
    rows, labels, _, positions = inside.held(model)
    held, sent = row_keys(rows, labels), row_keys(inside.coded(model, X), y)
    if task is None:
        positions, own = np.zeros(len(held), int), np.zeros(len(sent), int)
    else:
        own = inside.positions(model, task, len(sent))
    return overlap(Keyed(positions, held), Keyed(own, sent), measured=_has_measurements(rows))


def overlap_of(model: Model, data: Dataset) -> Overlap:
    """Compare a file's rows with the register, or with the model's own where there is none."""
    recipe, keys = data.recipe, _file_keys(model, data)
    if _digest(np.sort(_entries(data, keys))) in recipe.learned:
        return Overlap(np.ones(len(keys), bool), np.zeros(len(keys), bool))
    register = _register(data, len(inside.held(model).y))
    if register is not None:
        entries = _entries(data, keys)
        measured = bool(data.identifiers) or _has_measurements(inside.held(model).X)
        return overlap(
            *(Keyed(e >> 32, e & 0xFFFFFFFF) for e in (register, entries)), measured=measured
        )
    by_period = recipe.time is not None and recipe.periods.unit != "rows"
    return overlap_with(
        model, data.X, data.y, recipe.periods.tasks(data.times) if by_period else None
    )


def was_learned(model: Model, data: Dataset) -> bool:
    """Whether an earlier file had exactly these rows, in this order."""
    if data.recipe.features is not None:  # version 1 kept digests of another kind
        return bool(overlap_of(model, data).copies.all())
    return _digest(_entries(data, _file_keys(model, data))) in data.recipe.learned


def note_learned(model: Model, data: Dataset, new: np.ndarray) -> None:
    """Enter a file in its recipe, once the model has learned its `new` rows."""
    recipe = data.recipe
    keys = _file_keys(model, data)
    entries = _entries(data, keys)
    held = len(inside.held(model).y)
    register = _register(data, held - int(new.sum()))
    if held == len(keys) and new.all() and pl.Series(keys).n_unique() < len(keys):
        register = np.empty(0, np.uint64)
    recipe.register = None
    if register is not None and held <= _MOST_REGISTERED:
        content = np.sort(np.append(register, entries[new])).astype("<u8").tobytes()
        recipe.register = base64.b64encode(zlib.compress(content, 1)).decode()
    recipe.learned += dict.fromkeys([_digest(entries), _digest(np.sort(entries))])


def row_keys(X: Any, y: np.ndarray) -> np.ndarray:
    """A hash of each row as the model holds it, with its label. Saved files depend on it."""
    keys = _text_keys(pl.Series(y.astype(str)).str.strip_suffix(".0"))
    if not isinstance(X, np.ndarray):  # sparse, and so from Python, where nothing is saved
        return _mixed(keys, fingerprints(X))
    for column in X.T:
        bits = np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)  # one gap, one zero
        keys = _mixed(keys, (bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS)
    return keys


def _has_measurements(X: Any) -> bool:
    """Whether some column has fractions, and a different one in most rows."""
    if not isinstance(X, np.ndarray):
        return True
    sample = X[spread(len(X), _SAMPLE_ROWS)]
    return any(len(np.unique(column[column % 1 > 0])) > len(sample) / 2 for column in sample.T)


def _file_keys(model: Model, data: Dataset) -> np.ndarray:
    blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, len(data.y), _BLOCK_ROWS)]
    return np.concatenate([row_keys(inside.coded(model, data.X[b]), data.y[b]) for b in blocks])


def _entries(data: Dataset, keys: np.ndarray) -> np.ndarray:
    """For each row, 32 bits for its day and then 32 for its key, minute and identifiers."""
    times = data.times
    if data.recipe.time is None:
        day = np.zeros(len(keys), np.uint64)
    elif times.dtype.kind == "M":
        # Whole minutes, since a spreadsheet drops the seconds when it saves a CSV file.
        day, minute = np.divmod(times.astype("M8[m]").view(np.int64), 24 * 60)
        keys = _mixed(keys, minute.view(np.uint64))
    else:
        day = _text_keys(pl.Series(times).cast(pl.String))
    for column in data.identifiers:
        keys = _mixed(keys, _text_keys(column.fill_null(""), fold=True))
    return day.astype(np.uint64) << 32 | keys >> 32


def _register(data: Dataset, rows: int) -> np.ndarray | None:
    """The entries of the learned rows, if there are `rows` of them and this file has their like."""
    recipe = data.recipe
    named = sum(names_rows(name, why) for name, why in recipe.left_out.items())
    if recipe.register is None or named != len(data.identifiers):
        return None
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(recipe.register), 8 * rows + 1)
    except (TypeError, ValueError, zlib.error):
        return None
    return np.frombuffer(content, "<u8") if len(content) == 8 * rows else None


def _digest(entries: np.ndarray) -> str:
    return hashlib.sha256(entries.astype("<u8").tobytes()).hexdigest()[:16]


def _text_keys(text: pl.Series, *, fold: bool = False) -> np.ndarray:
    distinct = text.unique()
    codes = [zlib.crc32((cell.lower().lstrip("0") if fold else cell).encode()) for cell in distinct]
    return text.replace_strict(distinct, codes, return_dtype=pl.UInt64).to_numpy()


def _mixed(keys: np.ndarray, more: np.ndarray) -> np.ndarray:
    """One round of SplitMix64, in which each bit of the input stirs every bit of the output."""
    keys = (keys ^ more) + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> 27) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> 31
