"""What makes a row that row, and its place among the rows of its task.

A row is its task and its id, or without an id its cells. A rule that has learned a row does too
well on its copy, and two copies are the evidence of one. But in a table of a few categories, equal
rows are natural, and each is evidence of its own. So:

    Rows of one task that are equal in every column, label and weight are copies, unless the task
    shows that its rows meet by chance.

It shows that of all rows if its columns allow few combinations, or equal columns often have
different labels. It shows it of one row that is very common, or that also comes with another label.
"""

from hashlib import blake2b
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats, Indices, mix, numbered, spread
from .._errors import InputError, Option, Row
from .bags import Rows, has_bag, is_blank
from .frames import as_list, vector
from .history import NO_ID, Batch
from .time import Axis
from .values import id_in, shown

_CHANCE = 0.01  # that a row finds its equal; so at most this share of rows is wrongly merged
# Of labels on equal columns, as a share of that between any two rows. Among ten rows that each come
# twice, one pair that has met by chance gives about 0.3.
_DISAGREEMENT = 0.4
_SELDOM = 0.1  # so that one column of 25 measurements shows copies, and one of a few prices none
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 1000, 2000  # enough to show that columns allow many combinations
_FEW_CELLS = 2000  # which NumPy handles in about the time of one
_DROPPED_BITS = 20  # of a number's 52, so that the last digits, which saving may lose, do not count
_SMALLEST_TOTAL = 1e-300  # of squares, whose inverse is still finite


class Ids(NamedTuple):
    """Each row's id as the user gave it, for messages, and as a model holds it."""

    given: Array
    digests: Array

    @classmethod
    def of(cls, row_id: Any, axis: Axis, rows: int | None = None) -> Self:
        given = vector(row_id, "row_id", rows)
        distinct, which = numbered(as_list(given))
        digests = []
        for position, value in enumerate(distinct):
            if not (text := id_in(value, axis.exact_ids)):
                why = "has lost digits as a float" if text is None else "is blank"
                row = Row((which == position).argmax())
                raise InputError(f"row_id {why} in row ", row, f": {shown(value)}")
            digests.append(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())
        # A digest of NO_ID is as unlikely as any other collision.
        return cls(given, np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)[which])

    def check_distinct(self, rows: Indices) -> None:
        """Refuse an id that two of these rows of one task have."""
        ordered = rows[np.argsort(self.digests[rows], kind="stable")]
        if len(twice := np.flatnonzero(np.diff(self.digests[ordered]) == 0)):
            first, second = map(Row, ordered[twice[0] : twice[0] + 2])
            found = f"row_id holds {self.shown(first)} in row ", first, " and in row ", second
            raise InputError(*found, ", which are of one task; an id may come once in each task")

    def shown(self, row: int) -> str:
        return shown(self.given[row])


def without_copies(batch: Batch) -> Batch:
    """The first of each set of copies, with their number. Rows that have ids are no copies."""
    if batch.id[0] != NO_ID:
        return batch
    return _merge_copies(batch, first_copies(batch.X, batch.y, batch.w))


def _merge_copies(batch: Batch, first: Indices) -> Batch:
    """The rows that are their own `first` copy. That of a held row is negative."""
    copies = np.bincount(first[first >= 0], minlength=len(first))
    return batch if copies.all() else batch._replace(copies=copies).only(np.flatnonzero(copies))


def reconciled(held: Batch, sent: Batch, by_chance: bool) -> tuple[Batch | None, Batch]:
    """A task's held rows after replacements, or None if there are none; and its new rows.

    A sent row is the held one that has its id, or where one of the two has none, its copy. Copies
    are judged without the columns that the held rows have no value in, which may be new.

    Args:
        by_chance: The task's rows are known to meet by chance, although X may not show it.
    """
    both, size = held.joined(sent), len(held.y)
    is_new = is_blank(held.X).all(axis=0) if isinstance(held.X, np.ndarray) else np.zeros(0, bool)
    X = both.X[:, ~is_new] if is_new.any() and not is_new.all() else both.X
    first = np.arange(size, len(both.y))  # for each sent row, its first copy in `both`
    if np.any(both.id == NO_ID) and not by_chance:
        first = first_copies(X, both.y, both.w, held=size)[size:]
    if sent.id[0] != NO_ID:
        return _replace_by_id(both, X, first)

    new, is_held = _merge_copies(sent, first - size), first < size
    if not (is_held.any() and is_new.any()) or is_blank(sent.X[:, is_new]).all():
        return None, new
    old, rows = np.unique(first[is_held], return_index=True)
    cells = held.X.copy()
    cells[old] = sent.X[is_held][rows]  # which bring values for the new columns
    return held._replace(X=cells), new


def _replace_by_id(both: Batch, X: Any, first: Indices) -> tuple[Batch | None, Batch]:
    """As `reconciled`. A row takes the place of a held one if it brings an id, or any change."""
    size = len(both.y) - len(first)
    held_ids, sent_ids = both.id[:size], both.id[size:]
    by_id = np.argsort(held_ids)
    same_id = by_id.take(held_ids.searchsorted(sent_ids, sorter=by_id), mode="clip")
    has_id, gains_id = held_ids[same_id] == sent_ids, both.id[first] == NO_ID
    old, is_new = np.where(has_id, same_id, first), ~(has_id | gains_id)
    if np.any(held_ids == NO_ID):
        keys = row_keys(fingerprints(X), both.y, both.w)
        if np.isin(keys[size:][is_new], keys[:size][held_ids == NO_ID]).any():
            raise InputError(
                "rows with ids equal rows that their task holds without one, perhaps by chance; "
                "send the task whole with ",
                Option("replace", True),
            )
    keys = row_keys(fingerprints(both.X, exact=True), both.y, both.w)
    replaces = np.flatnonzero(gains_id & ~has_id | has_id & (keys[old] != keys[size:]))
    kept = np.append(np.delete(np.arange(size), old[replaces]), size + replaces)
    return both.only(kept) if len(replaces) else None, both.only(size + np.flatnonzero(is_new))


def first_copies(X: Any, y: Indices, w: Floats, *, held: int = 0, tasks: int = 1) -> Indices:
    """For each row of a task, the position of its first copy, which may be its own.

    Args:
        X: float64, dense or CSR. Categories are codes, and NaN equals NaN.
        held: So many of the first rows came in an earlier call.
        tasks: To judge a test, the rows of so many tasks may be searched as one.
    """
    own, few = np.arange(len(y)), _FEW_CELLS // (len(y) + 1) + 1
    if isinstance(X, np.ndarray) and _all_differ(_bits(X[:, :few]).sum(axis=1)):
        return own  # the first columns tell all rows apart, as they often do
    of_columns = fingerprints(X)
    if _all_differ(of_columns):
        return own
    _, firsts, group = np.unique(row_keys(of_columns, y, w), True, True)
    return np.where(meet_by_chance(X, of_columns, y, held, tasks), own, firsts[group])


def meet_by_chance(X: Any, of_columns: Array, y: Indices, held: int = 0, tasks: int = 1) -> Array:
    """For each row, whether the task shows that. `of_columns` are the rows' `fingerprints`."""
    # A held row and a later one show nothing together: that may be a repeat or a correction.
    rows, in_a_call = len(y), row_keys(of_columns, np.arange(len(y)) < held)
    equal, agreeing = _equals(in_a_call), _equals(row_keys(in_a_call, y))
    disagreement = ((equal - agreeing) / np.maximum(equal, 1)).sum() / max(np.sum(equal > 0), 1)
    if disagreement > _DISAGREEMENT * (1 - _equals(y).mean() / max(rows - 1, 1)):
        return np.ones(rows, bool)  # as on visits to a few stores
    distinct = np.unique(of_columns, return_index=True)[1]
    sample = X[distinct[spread(len(distinct), _SAMPLE_ROWS)]]
    if len(distinct) * _chance_of_meeting(sample) > _CHANCE:
        return np.ones(rows, bool)
    is_common = equal >= max(rows**0.5, tasks)  # as is the row of all customers who did nothing
    return np.isin(of_columns, of_columns[is_common | (agreeing < equal)])


def _all_differ(values: Array) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] != ordered[:-1]).all())


def _equals(values: Array) -> Indices:
    """For each value, how many others equal it."""
    _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[group] - 1


def _chance_of_meeting(X: Any) -> float:
    """That two rows are equal, if each column is drawn on its own from these distinct rows.

    In a column that is the share of pairs with equal cells. One pair is added, since few rows may
    have none by luck. Where cells have fractions, and so are measurements, it is seldom equal.
    """
    if not isinstance(X, np.ndarray):
        X = X[:, np.unique(X.indices)[:_SAMPLE_COLUMNS]].toarray()
    cells, places = np.sort(_bits(X), axis=0), np.arange(len(X))[:, None]
    # In a sorted column, a cell equals those back to the start of its run.
    starts = np.maximum.accumulate(places * (cells != np.roll(cells, 1, axis=0)), axis=0)
    equal = (places - starts).sum(axis=0) + np.where((X % 1 > 0).any(axis=0), _SELDOM, 1)
    return float(np.prod(equal / (len(X) * (len(X) - 1) / 2 + 1)))


def fingerprints(X: Any, exact: bool = False) -> Array:
    """A 64-bit hash of each row, which two of a million rows share with a chance of 3e-8."""
    if not isinstance(X, np.ndarray):
        cells = mix(_bits(X.data, exact) ^ mix(X.indices.astype(np.uint64) + 1)) * (X.data != 0)
        return np.diff(np.append(np.uint64(0), cells.cumsum())[X.indptr])
    salts = mix(np.arange(1, X.shape[1] + 1, dtype=np.uint64))
    blocks = np.array_split(X, X.size // 2**15 + 1)  # of 256 kB, which stay in the cache
    return np.concatenate([mix(_bits(block, exact) ^ salts).sum(axis=1) for block in blocks])


def row_keys(of_columns: Array, *more: Array) -> Array:
    """A hash of each row, from the `fingerprints` of its columns and from more numbers."""
    return of_columns + mix(fingerprints(np.column_stack(more).astype(np.float64)))


def _bits(values: Floats, exact: bool = False) -> Array:
    """The bits of each number, or the leading ones, with one spelling each of 0 and a gap."""
    bits: Array = np.where(values == values, values + 0.0, np.nan).view(np.uint64)
    bits = bits if exact else (bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
    if isinstance(values, Rows):
        return np.where(has_bag(values), np.asarray(values).view(np.uint64), bits)
    return bits


def in_order(batch: Batch, categories: Indices) -> Batch:
    """A task's rows in one order, however they came. The columns `categories` hold codes.

    Samples and folds follow this order, so it must not depend on a column's unit either. Rows are
    sorted by how far their numbers lie from the task's mean. Ties go by the side of the mean on
    which they lie, and then by class, levels, words, weight and id.
    """
    X = batch.X
    keys = _dense_keys(X, categories) if isinstance(X, np.ndarray) else _sparse_keys(X)
    distance, side = (key.astype(np.float32) for key in keys)  # so that rounding breaks no tie
    codes = (X[:, column] for column in categories.tolist())
    bags = _bits(X[:, has_bag(X).any(axis=0)]).T if isinstance(X, Rows) else ()
    return batch.only(np.lexsort((batch.id, batch.w, *bags, *codes, batch.y, side, distance)))


def _dense_keys(X: Floats, categories: Indices) -> tuple[Floats, Floats]:
    """Σ_j c_j z²_ij and Σ_j c_j z_ij, where z is a column standardised to a sum of squares of 1.

    The factors c_j = log(j + 2) are unequal, so that two columns do not stand in for each other.
    """
    origin = np.fmax.reduce(X, axis=0)
    z = X - origin  # first, so that a large offset costs no precision in the mean
    z[:, categories] = 0
    rows, columns = gaps = np.isnan(z).nonzero()
    z[gaps], filled = 0, len(z) - np.bincount(columns, minlength=z.shape[1])
    z -= z.sum(axis=0) / np.maximum(filled, 1)
    z[gaps] = 0

    totals = np.einsum("ij,ij->j", z, z)
    # A column whose spread is 1e-14 of its size varies by rounding alone.
    varies = totals > np.fmax(filled * (1e-14 * origin) ** 2, _SMALLEST_TOTAL)
    totals, factors = np.where(varies, totals, np.inf), np.log(np.arange(2, 2 + z.shape[1]))
    # Adding a constant keeps a side of 0 from being told by its rounding error.
    side = z @ (factors / np.sqrt(totals)) + factors.sum()
    distance = np.square(z, out=z) @ (factors / totals)
    of_gap = 0.7390851 * factors * (filled > 0)  # a z² that data is unlikely to hit
    return distance + np.bincount(rows, of_gap[columns], len(z)), side


def _sparse_keys(X: Any) -> tuple[Array, Array]:
    """As `_dense_keys`, but about zero instead of the mean, and over the filled cells alone."""
    _, column = np.unique(X.indices, return_inverse=True)
    z = X.data / np.sqrt(np.maximum(np.bincount(column, X.data**2), _SMALLEST_TOTAL))[column]
    row, factors = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)), np.log(X.indices + 2.0)
    return np.bincount(row, factors * z**2, X.shape[0]), np.bincount(row, factors * z, X.shape[0])
