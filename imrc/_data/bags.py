"""How rows of numbers carry a *bag* of hashed words in one cell.

The cell is a NaN in which 48 spare bits are a digest of the bag, and the array holds the bags by
their cells. So whatever does not read words sees a gap, and equal texts have equal cells.
"""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats, Indices

_DIGEST_BITS, _PREFIX = 48, 0x7FFA  # the other bits: a quiet NaN, unlike any that arithmetic makes
_NO_TEXT = bytes(4)  # a gap is one word, since it may tell something that a note is lacking
_SENTENCE = 20  # words, from which on more of them mostly say the same again


class Rows(np.ndarray[Any, Any]):
    """Rows whose `bags` follow them through indexing, assignment, joining and pickling.

    Views and copies share one dict, which only grows. `np.asarray` and arithmetic drop it.
    """

    bags: dict[int, bytes]

    @classmethod
    def of(cls, X: Array, *sources: Any) -> Self:
        """A view of X with a new dict, of just the bags that X or the `sources` have cells for."""
        rows = np.asarray(X).view(cls)
        for source in (X, *sources):
            rows._adopt(source)
        return rows

    def __array_finalize__(self, parent: Any) -> None:
        self.bags = getattr(parent, "bags", {})

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        if function is np.empty_like:
            return np.asarray(result).view(Rows)
        if function in (np.concatenate, np.where, np.pad) and getattr(result, "dtype", 0) == "f8":
            sources = args[0] if function is np.concatenate else args
            return Rows.of(np.asarray(result), *sources)
        return result

    def __setitem__(self, where: Any, values: Any) -> None:
        super().__setitem__(where, values)
        self._adopt(values)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return Rows.of, (np.asarray(self),), {"bags": Rows.of(self).bags}

    def __setstate__(self, state: Any) -> None:
        self.bags = state["bags"]

    def _adopt(self, source: Any) -> None:
        if isinstance(source, Rows) and source.bags is not self.bags:
            cells = np.asarray(source)[has_bag(source)].view(np.uint64).tolist()
            self.bags.update({cell: source.bags[cell] for cell in cells})


def as_cells(bags: Sequence[bytes]) -> Rows:
    """A cell for each bag, and a gap for an empty one."""
    digests = np.frombuffer(b"".join(blake2b(bag, digest_size=8).digest() for bag in bags), "<u8")
    bits = digests >> 64 - _DIGEST_BITS | _PREFIX << _DIGEST_BITS
    cells = np.where(np.fromiter(map(bool, bags), bool), bits.view(np.float64), np.nan).view(Rows)
    cells.bags = dict(zip(bits.tolist(), bags, strict=True))
    return cells


def has_bag(X: Array) -> Array:
    """A boolean for each cell."""
    if X.dtype != np.float64:
        return np.zeros(X.shape, bool)
    return np.asarray(X).view(np.uint64) >> _DIGEST_BITS == _PREFIX


def is_blank(X: Floats) -> Array:
    """For each cell, whether it has neither a number nor words."""
    return np.isnan(X) & ~has_bag(X)


def without_bags(X: Floats) -> Floats:
    """A plain array, with gaps in their place."""
    return np.where(has_bag(X), np.nan, np.asarray(X)) if isinstance(X, Rows) else X


def bags_in(column: Any, gap: bytes = b"") -> tuple[Indices, Array]:
    """How many words each cell has, and all their hashes, cell after cell."""
    cells = zip(np.asarray(column).view(np.uint64).tolist(), has_bag(column).tolist(), strict=True)
    bags = [column.bags[cell] if is_bag else gap for cell, is_bag in cells]
    sizes = np.fromiter(map(len, bags), np.intp, len(bags)) // 4
    return sizes, np.frombuffer(b"".join(bags), "<u4")


class Words(NamedTuple):
    """A column as a sparse matrix of rows × hashes, with an entry for each word of each row."""

    row: Indices
    hash: Array
    value: Floats  # for each row, what each of its words counts

    @classmethod
    def of(cls, column: Floats) -> Self:
        sizes, hashes = bags_in(column, _NO_TEXT)
        # All of a cell's words together are one more, so a long name that returns is still a level.
        several, together = np.flatnonzero(sizes > 1), hashes.cumsum(dtype=np.uint32)
        together = np.diff(together[sizes.cumsum() - 1], prepend=np.uint32(0))[several]
        rows = np.append(np.arange(len(sizes)).repeat(sizes), several)
        return cls(rows, np.append(hashes, together), (1 + sizes / _SENTENCE) ** -0.5)

    def among(self, vocabulary: Array) -> tuple[Indices, Indices]:
        """The entries that a sorted vocabulary has: their rows, and their positions in it."""
        positions = vocabulary.searchsorted(self.hash)
        known = np.append(vocabulary, -1)[positions] == self.hash
        return self.row[known], positions[known]

    def total(self, rows: Indices, effects: Array) -> Floats:
        """For each row, its value × the sum of the effects of its entries."""
        return self.value * np.bincount(rows, effects, len(self.value))
