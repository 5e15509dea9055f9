"""Tell rows that are sent again from new rows, which may equal learned ones by chance.

Rows are compared within a group, which is their period. Where rows hardly ever repeat, any match
is a copy. In a table of a few categories every row has its equals, and only a whole group can be
told: it was sent again if all of its learned rows are there once more.

For such a table the command line also keeps a register of each row's day, time of day and
identifiers, which the model itself does not hold. The groups are then days.
"""

from __future__ import annotations

import base64
import hashlib
import zlib
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._data.copies import fingerprints
from .._model import inside
from .._model.inside import Model
from .choosing import names_rows
from .dataset import Dataset

_SIGNIFICANT = 1e-3  # a wrong call loses rows, so chance must be this unlikely
_LEAST_WHOLE_ROWS = 5  # fewer rows than this come again by chance all the time
_DROPPED_BITS = 20  # of a number's 52, so that the last digits lost in saving do not matter
_BLOCK_ROWS = 2**16
_MOST_REGISTERED = 2_000_000  # rows; a register of more would crowd a model file's header


class Keyed(NamedTuple):
    """For each row, the group in which it is compared and a hash of its cells."""

    group: np.ndarray
    key: np.ndarray


class Overlap(NamedTuple):
    """For each row that was sent: it is a copy, or it has an equal but is taken as new."""

    copies: np.ndarray
    doubtful: np.ndarray


def overlap(held: Keyed, sent: Keyed) -> Overlap:
    """Which of the sent rows are copies of held ones. Each held row accounts for one at most."""
    from scipy.special import pdtrc  # pdtrc(k, mean) = P(Poisson > k)

    # A cell is a group and a key. For each: the rows held and sent, and its share of all rows.
    is_held = np.arange(len(held.key) + len(sent.key)) < len(held.key)
    group = np.unique(np.append(held.group, sent.group), return_inverse=True)[1]
    key = np.unique(np.append(held.key, sent.key), return_inverse=True)[1]
    _, example, cell = np.unique(group * len(key) + key, return_index=True, return_inverse=True)
    n_held, n_sent = (
        np.bincount(cell[side], minlength=len(example)) for side in (is_held, ~is_held)
    )
    share = np.bincount(key)[key[example]] / len(key)

    def by_group(values: np.ndarray) -> np.ndarray:
        return np.bincount(group[example], values)

    rows_held, rows_sent = by_group(n_held), by_group(n_sent)
    matches = by_group(np.minimum(n_held, n_sent))
    shared = (rows_held > 0) & (rows_sent > 0)

    # A new row finds an equal no more often than held rows do among themselves: anywhere in the
    # table, or in each of the pairs that it forms with its group.
    equals = np.bincount(key[is_held])[key[is_held]] - 1
    in_a_pair = equals.mean() / max(len(equals) - 1, 1)
    expected = rows_sent * np.minimum(np.mean(equals > 0), rows_held * in_a_pair)
    again = (matches > 0) & (pdtrc(np.maximum(matches - 1, 0), expected) < _SIGNIFICANT)
    if matches.any() and pdtrc(matches.sum() - 1, expected.sum()) < _SIGNIFICANT:
        again |= matches > 2 * expected  # the file as a whole vouches for its small groups

    # The chance that new rows cover all of a group: Π over cells of P(Poisson ≥ rows held).
    covers = pdtrc(np.maximum(n_held - 1, 0), rows_sent[group[example]] * share)
    luck = np.exp(by_group(np.log(np.where(n_held > 0, np.maximum(covers, 1e-300), 1))))
    whole = shared & (matches == rows_held)
    if rows_held[whole].sum() >= _LEAST_WHOLE_ROWS:
        mostly_old = 2 * rows_held[whole].sum() >= rows_sent[whole].sum()
        if np.array_equal(whole, shared):
            again |= whole & (mostly_old or luck[whole].prod() < 0.5)
        elif pdtrc(whole.sum() - 1, luck[shared].sum()) < _SIGNIFICANT:
            again |= whole
        else:
            again |= whole & (rows_held >= _LEAST_WHOLE_ROWS) & (rows_sent <= 2 * rows_held)

    # The first rows of a cell, as many as it holds, are the matched ones.
    own = cell[~is_held]
    rank = pl.Series(own).to_frame("cell").select(pl.int_range(pl.len()).over("cell"))
    matched = rank.to_series().to_numpy() < n_held[own]
    resent = again[group[~is_held]]
    return Overlap(matched & resent, matched & ~resent)


def overlap_with(model: Model, X: Any, y: np.ndarray, task: Any | None) -> Overlap:
    """Compare rows with the model's own: those of their task, or without `task` all of them."""
    rows, labels, _, positions = inside.held(model)
    held, sent = row_keys(rows, labels), row_keys(inside.coded(model, X), y)
    if task is None:
        return overlap(Keyed(np.zeros(len(held), int), held), Keyed(np.zeros(len(y), int), sent))
    return overlap(Keyed(positions, held), Keyed(inside.positions(model, task, len(y)), sent))


def overlap_of(model: Model, data: Dataset) -> Overlap:
    """Compare a file's rows with the register, or with the model's own where there is none."""
    recipe, keys = data.recipe, _file_keys(model, data)
    if _digest(np.sort(_entries(data, keys))) in recipe.learned:
        return Overlap(np.ones(len(keys), bool), np.zeros(len(keys), bool))
    register = _register(data, len(inside.held(model).y))
    if register is not None:
        entries = _entries(data, keys)
        return overlap(*(Keyed(e >> 32, e & 0xFFFFFFFF) for e in (register, entries)))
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
    if held == len(keys) and new.all() and len(np.unique(keys)) < len(keys):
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
