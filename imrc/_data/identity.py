"""What makes a row that row: its task and its id, or without an id its cells (`copies`)."""

import re
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Indices, numbered
from .cells import level_of, meaning_of
from .copies import fingerprints, first_copies, row_keys
from .dates import as_date
from .history import NO_ID, Batch
from .input import EXACT_IN_FLOAT, shown, vector

# How programs save a whole number: 7.0, 7,000 or, having rounded it, 7.12E+15.
_WHOLE, _ROUNDED = r"[-+]?\d+(\.0)?", r"\d([.,]\d+)?[eE]\+\d+"
_GROUPED = r"\d{1,3}([,. '])\d{3}(?:\1\d{3})*"


class Ids(NamedTuple):
    """Each row's id as the user gave it, for messages, and as a model holds it."""

    given: Array
    digests: Array

    @classmethod
    def of(cls, row_id: Any, rows: int | None = None) -> "Ids":
        """7, 7.0, "7" and "007" are one id, since one program saves it as another."""
        given = vector(row_id, "row_id", rows)
        try:
            distinct, which = numbered(list(given) if given.dtype.kind in "Mm" else given.tolist())
        except TypeError:
            raise ValueError("row_id must hold one number or text for each row") from None
        digests = []
        for position, value in enumerate(distinct):
            if not (text := _spelling(value)):
                why = "has lost digits as a float" if text is None else "is blank"
                raise ValueError(f"row_id {why} in row {(which == position).argmax()}: {value!r}")
            digests.append(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())
        # A digest of NO_ID is as unlikely as any other collision.
        return cls(given, np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)[which])

    def check_distinct(self, rows: Indices) -> None:
        """Refuse an id that two of these rows of one task have."""
        ordered = rows[np.argsort(self.digests[rows], kind="stable")]
        twice = np.flatnonzero(np.diff(self.digests[ordered]) == 0)
        if len(twice):
            first, second = ordered[twice[0] : twice[0] + 2]
            raise ValueError(
                f"row_id holds {self.shown(first)} in row {first} and in row {second}, which are "
                "of one task; an id may come once in each task"
            )

    def shown(self, row: int) -> str:
        return shown(self.given[row : row + 1].tolist()[0])


def _spelling(value: Any) -> str | None:
    """The one text of an id; None if it has been rounded."""
    if type(value) is int or (type(value) is str and value[:1].isalpha()):  # most are, so quickly
        return str(value).strip()
    text = (level_of(value) or "").strip()
    if re.fullmatch(_ROUNDED, text) or (isinstance(value, float) and abs(value) > EXACT_IN_FLOAT):
        return None
    if grouped := re.fullmatch(_GROUPED, text):
        text = text.replace(grouped[1], "")
    return meaning_of(text) if re.fullmatch(_WHOLE, text) or as_date(text) is not None else text


def without_copies(batch: Batch) -> Batch:
    """The first of each set of copies, with their number. Rows that have ids are no copies."""
    if len(batch.y) == 1 or np.any(batch.id != NO_ID):
        return batch
    copies = np.bincount(first_copies(batch.X, batch.y, batch.w), minlength=len(batch.y))
    return batch if copies.all() else batch._replace(copies=copies).only(np.flatnonzero(copies))


def reconciled(held: Batch, sent: Batch, by_chance: bool) -> tuple[Batch | None, Batch]:
    """A task's held rows after replacements, or None if there are none; and its new rows.

    A sent row is the held one that has its id, or where one of the two has none, its copy. It takes
    that row's place if it brings an id or, with an id, any change; or values in a new column.

    Args:
        by_chance: The task's rows are known to meet by chance, although X may not show it.
    """
    both, size = held.joined(sent), len(held.y)
    has_ids, is_dense = sent.id[0] != NO_ID, isinstance(both.X, np.ndarray)
    filled = ~np.isnan(held.X).all(axis=0) if is_dense else np.ones(0, bool)
    X = both.X if filled.all() or not filled.any() else both.X[:, filled]
    first = np.arange(size, len(both.y))  # for each sent row, the first row that it is the same as
    if np.any(both.id == NO_ID) and not by_chance:
        first = first_copies(X, both.y, both.w, held=size)[size:]
    if not has_ids:
        copies = np.bincount(first, minlength=len(both.y))
        new = sent._replace(copies=copies[size:]).only(np.flatnonzero(copies[size:]))
        old, rows = np.unique(first[first < size], return_index=True)
        if not len(old) or filled.all() or np.isnan(sent.X[:, ~filled]).all():
            return None, new
        cells = held.X.copy()
        cells[old] = sent.X[first < size][rows]
        return held._replace(X=cells), new

    by_id = np.argsort(held.id)
    same_id = by_id.take(held.id.searchsorted(sent.id, sorter=by_id), mode="clip")
    has_id, gains_id = held.id[same_id] == sent.id, (first < size) & (both.id[first] == NO_ID)
    old, is_new = np.where(has_id, same_id, first), ~(has_id | gains_id)
    if np.any(held.id == NO_ID):
        keys = row_keys(fingerprints(X), both.y, both.w)
        if np.isin(keys[size:][is_new], keys[:size][held.id == NO_ID]).any():
            raise ValueError(
                "rows with ids equal rows that their task holds without one, perhaps by chance; "
                "send the task whole with replace=True"
            )
    keys = row_keys(fingerprints(both.X, exact=True), both.y, both.w)
    replaces = np.flatnonzero(~is_new & ~(has_id & (keys[old] == keys[size:])))
    kept = np.append(np.delete(np.arange(size), old[replaces]), size + replaces)
    return both.only(kept) if len(replaces) else None, sent.only(np.flatnonzero(is_new))
