"""What a model knows of its columns, and how a table's cells become the numbers that it holds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, filterfalse
from types import NoneType
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats, Indices
from .._errors import InputError
from .bags import Rows, as_cells, is_blank
from .frames import Cells, Coded, Name, as_list, cell_error
from .text import HASHED, are_id_numbers, hash_words, hashed_kind, is_id_name
from .time import DAYS_A_YEAR, shares_of_period
from .values import (
    LARGEST_VALUE,
    MISSING,
    date_in,
    is_code,
    is_gap,
    kind_of,
    level_of,
    meaning_of,
    number_in,
    stray_word,
)

KINDS = ("number", "category", "date", "clock", "empty", *HASHED)
UNKNOWN_LEVEL = -1

Levels = Mapping[str, int]  # the code of each level


class Reading(NamedTuple):
    """A table as numbers, before its levels have codes: they get those task by task.

    Attributes:
        columns: The model's columns, with a kind for each that has had its first value.
        X: NaN for a gap. A category's cell holds the position of its text in `texts`, or in a
            query its code.
        texts: For each categorical or hashed column, the distinct texts of its cells, sorted.
    """

    columns: "Columns"
    X: Floats
    texts: dict[int, list[str]]


@dataclass(frozen=True, eq=False, repr=False)
class Columns:
    """A column takes its kind from its first values, and keeps it unless it turns out to be hashed.

    kind          a cell is held as
    "number"      itself; a boolean as 0 or 1, a duration in days
    "category"    the code of its level
    "date"        years since 2000, which keeps it small
    "clock"       how far into its period the date lies, from 0 to 1; 0 without periods
    "empty"       NaN, since the column has had no value yet
    "text"        a bag of its hashed words
    "identifier"  a bag of one hash

    Few rows cannot tell the last two from a category or a number. They start as that, and `turning`
    says when the rows have shown it.

    A clock is a column of dates that are the task labels. As a plain date it would only tell the
    time a second time, and put every new row outside the range of the old.
    """

    width: int
    names: tuple[Name, ...] | None = None
    kinds: Mapping[int, str] = field(default_factory=dict)  # by position, unless "number"
    levels: Mapping[int, Levels] = field(default_factory=dict)  # by position
    every: str | None = None  # the periods into which a clock is divided

    @classmethod
    def unfilled(cls, cells: Cells, every: str | None) -> Self:
        """The columns of a first table, before their values are read."""
        undecided = np.isnan(cells.numbers[:1]).nonzero()[1].tolist()
        kinds = dict.fromkeys(sorted({*undecided, *cells.others}), "empty")
        return cls(cells.shape[1], cells.names, kinds, {}, every)

    def kind(self, column: int) -> str:
        return self.kinds.get(column, "number")

    @property
    def labels(self) -> Sequence[Any]:
        """What each column goes by: its name, or without one its position."""
        return self.names or range(self.width)

    @cached_property
    def categories(self) -> Indices:
        """The positions of the categorical columns."""
        return np.array(sorted(self.levels), np.intp)

    @cached_property
    def hashed(self) -> tuple[int, ...]:
        """The positions of the columns whose cells are bags."""
        return tuple(sorted(j for j, kind in self.kinds.items() if kind in HASHED))

    def texts(self, column: int) -> dict[int, str]:
        """A category's levels by their codes."""
        return {code: text for text, code in self.levels[column].items()}

    def check_width(self, width: int) -> None:
        if width != self.width:
            raise InputError(f"X has {width} features, but the model was fitted on {self.width}")

    def rows(self, cells: Cells) -> Floats:
        """The rows of a query. A column that the model has seen no value of is all gaps."""
        _, X, texts = self.reading(cells, None)
        return self.hash(X, texts)

    def reading(self, cells: Cells, is_clock: Callable[[Array], bool] | None) -> Reading:
        """Rows to learn from, given whether a column's dates are their tasks; or with None, not."""
        self.check_width(cells.shape[1])
        X = cells.numbers.copy() if self.kinds and not cells.others else cells.numbers
        kinds, texts, learns = dict(self.kinds), {}, is_clock is not None
        for j in sorted({*self.kinds, *cells.others}):
            column = _Reader(cells.others[j] if j in cells.others else X[:, j], j, self.names)
            kind = self.kind(j)
            if kind == "empty" and is_clock is not None:
                kind = column.first_kind(is_clock)
                # A category is none until a row that is learned has given it a level.
                kinds[j] = "empty" if kind == "category" else kind
            if kind == "category" or kind in HASHED:
                own, ids = column.texts(self.levels.get(j, {}), learns)
                if learns or kind in HASHED:
                    texts[j] = sorted({text for text in own if text is not None})
                    held: dict[Any, int] = dict(zip(texts[j], count()))
                else:
                    held = self._codes(j, own)
                X[:, j] = np.array([held.get(text, np.nan) for text in own], float).take(ids)
            elif kind == "number":
                X[:, j] = column.numbers(learns)
            elif kind == "date":
                days = (column.dates() - np.datetime64("2000-01-01")) / np.timedelta64(1, "D")
                X[:, j] = days / DAYS_A_YEAR
            elif kind == "clock":
                X[:, j] = shares_of_period(column.dates(), self.every)
            else:  # infinity stays, to be refused as in any column
                X[(j in cells.others) | (np.abs(X[:, j]) <= LARGEST_VALUE), j] = np.nan

        lowest, highest = np.fmin.reduce(X, None, initial=0), np.fmax.reduce(X, None, initial=0)
        if max(-lowest, highest) > LARGEST_VALUE:  # those two pass over gaps
            row, j = np.argwhere(np.abs(X) > LARGEST_VALUE)[0]
            why = f"; a number must be finite and within ±{LARGEST_VALUE:g}, or NaN for no value"
            raise cell_error(X[row, j], row, j, self.names, why)
        kinds = {j: kind for j, kind in kinds.items() if kind != "number"}
        return Reading(self if kinds == self.kinds else replace(self, kinds=kinds), X, texts)

    def hash(self, X: Floats, texts: Mapping[int, Any]) -> Floats:
        """X with bags in the hashed columns, in place. A cell there is a bag already, a position
        in `texts`, or without those a number.
        """
        X = Rows.of(X) if self.hashed else X
        for j in self.hashed:
            filled = np.flatnonzero(~np.isnan(X[:, j]))
            cells, which = np.unique(np.asarray(X[filled, j]), return_inverse=True)
            own = (texts[j][int(c)] if j in texts else str(level_of(c)) for c in cells.tolist())
            X[filled, j] = as_cells([hash_words(text, self.kinds[j]) for text in own])[which]
        return X

    def turning(self, before: Self, parts: Sequence[Floats], undeclared: Set[int]) -> Self:
        """With those columns hashed that these held rows show to be free text or identifiers.

        Only an `undeclared` one can turn, and a category only as it gains a level that it lacked
        `before`.
        """
        grown = [j for j, levels in self.levels.items() if levels is not before.levels.get(j)]
        named = [j for j in undeclared if self.kind(j) == "number" and is_id_name(self.labels[j])]
        turned = {}
        for j in filter(undeclared.__contains__, grown + named):
            cells, label = np.concatenate([X[:, j] for X in parts]), self.labels[j]
            if levels := self.levels.get(j):
                rows = np.bincount(_positions(cells) + 1, None, max(levels.values()) + 2).tolist()
                counts = {text: n for text in sorted(levels) if (n := rows[levels[text] + 1])}
                kind = hashed_kind(label, list(counts), np.fromiter(counts.values(), np.intp))
            else:
                kind = "identifier" if are_id_numbers(label, cells[~np.isnan(cells)]) else None
            if kind:
                turned[j] = kind
        if not turned:
            return self
        others = {j: levels for j, levels in self.levels.items() if j not in turned}
        return replace(self, kinds={**self.kinds, **turned}, levels=others)

    def rehash(self, before: Self, X: Floats) -> Floats:
        """A copy of rows that were held by the columns `before` some turned."""
        return self.hash(X.copy(), {j: before.texts(j) for j in self.hashed if j in before.levels})

    def coding(self, X: Floats, texts: Mapping[int, list[str]], grows: bool) -> Self:
        """With the new levels in one task's rows of a `Reading`, whose cells get their codes.

        New levels take the lowest free codes, in sorted order. Unless it `grows` they stay unknown.
        """
        grown = {}
        for j in texts.keys() - self.hashed:
            at, table = _positions(X[:, j]), np.zeros(len(texts[j]) + 1)
            table[at] = 1
            used = table[:-1].nonzero()[0]
            codes = self._codes(j, [texts[j][i] for i in used.tolist()], apart=grows)
            if grows and (new := [text for text in codes if codes[text] == UNKNOWN_LEVEL]):
                known = self.levels.get(j, {})
                free = filterfalse(set(known.values()).__contains__, count())
                added = {text: next(free) for text in new}
                grown[j], codes = {**known, **added}, codes | added
            table[used], table[-1] = list(codes.values()), np.nan
            X[:, j] = table[at] if grows or j in self.levels else np.nan
        if not grown:
            return self
        kinds = {**self.kinds, **dict.fromkeys(grown, "category")}
        return replace(self, kinds=kinds, levels={**self.levels, **grown})

    def uncoded(self, X: Floats) -> Reading:
        """Held rows as they were read, by columns that know no level. X is changed in place."""
        texts = {j: sorted(levels) for j, levels in self.levels.items()}
        for j, own in texts.items():
            table = np.full(max(self.levels[j].values(), default=0) + 2, np.nan)
            table[[self.levels[j][text] for text in own]] = np.arange(len(own))
            X[:, j] = table[_positions(X[:, j])]
        is_empty = is_blank(X).all(axis=0) if isinstance(X, np.ndarray) else False
        empty = dict.fromkeys([*texts, *np.flatnonzero(is_empty).tolist()], "empty")
        return Reading(replace(self, kinds={**self.kinds, **empty}, levels={}), X, texts)

    def within(self, X: Floats) -> Self:
        """Without the levels that none of these held rows has."""
        levels = {}
        for j, known in self.levels.items():
            used = set(np.unique(X[:, j]).tolist())
            levels[j] = {text: code for text, code in known.items() if code in used}
        return replace(self, levels=levels)

    def adding(self, names: Sequence[Name]) -> Self:
        """With more columns, which are empty. Without names, they are the next positions."""
        positions = range(self.width, self.width + len(names))
        if self.names is None and list(names) != list(positions):
            raise InputError(
                "the model's columns have no names, so add_columns must give the next positions, "
                f"{list(positions)}; got {list(names)}"
            )
        kinds = {**self.kinds, **dict.fromkeys(positions, "empty")}
        all_names = self.names and (*self.names, *names)
        return replace(self, width=positions.stop, names=all_names, kinds=kinds)

    def _codes(self, column: int, texts: Iterable[Any], apart: bool = False) -> dict[Any, int]:
        """Each text's code: its own, or that of the level which means the same, or UNKNOWN_LEVEL.

        With `apart`, two spellings among the texts, such as "01" and "1", are two levels.
        """
        known = self.levels.get(column, {})
        codes = {text: known.get(text, UNKNOWN_LEVEL) for text in texts if text is not None}
        new = [text for text in codes if text not in known]
        if not new or set(map(meaning_of, new)).isdisjoint(map(meaning_of, known)):
            return codes
        by_meaning, label = defaultdict(list), self.labels[column]
        for level in sorted(known.keys() - (codes if apart else ())):
            by_meaning[meaning_of(level)].append(level)
        for text in sorted(new):
            if len(alike := by_meaning[meaning_of(text)]) > 1:
                raise InputError(
                    f"X holds {text!r} in column {label!r}, which may be the level {alike[0]!r} "
                    f"or {alike[1]!r}; write it as one of those",
                    column=label,
                )
            codes[text] = known[alike[0]] if alike else UNKNOWN_LEVEL
        return codes


@dataclass
class _Reader:
    """Reads one column of `Cells` as any kind, or names the cell that is not of that kind."""

    content: Array | Coded
    position: int
    names: tuple[Name, ...] | None

    @property
    def coded(self) -> Coded:
        if isinstance(self.content, Coded):
            return self.content
        values, ids = np.unique(self.content, return_inverse=True)
        return Coded(as_list(values), ids)

    def first_kind(self, is_clock: Callable[[Array], bool]) -> str:
        if isinstance(self.content, Coded):
            values, _, declared, _ = self.content
            kind = "category" if declared else kind_of(values)
            if kind == "category" and not declared and (word := stray_word(values)) is not None:
                raise self._error([value is word for value in values], "numbers")
        elif np.isnan(self.content).all():
            kind = "empty"
        else:
            kind = "date" if self.content.dtype.kind == "M" else "number"
        return "clock" if kind == "date" and is_clock(self.dates()) else kind

    def numbers(self, learns: bool) -> Floats:
        """A code such as "007" is not learned as one: among the first rows it makes a category."""
        if not isinstance(self.content, Coded) and self.content.dtype.kind != "M":
            return self.content
        return self._convert(lambda v: None if learns and is_code(v) else number_in(v), "numbers")

    def dates(self) -> Array:
        dates = self.content
        if isinstance(dates, Coded) or dates.dtype.kind != "M":
            dates = self._convert(date_in, "dates", np.datetime64("NaT", "D"))
        return dates.astype("datetime64[us]", copy=False)  # one unit, so one rounding

    def texts(self, known: Levels, learns: bool) -> tuple[list[str | None], Indices]:
        """The text of each distinct value, or None for a gap; and each row's position in those."""
        values, ids, declared, _ = self.coded
        words = () if declared and learns else MISSING  # a categorical type may have the level "NA"

        def text_of(value: Any) -> str | None:
            if str(value) in known and (isinstance(value, str) or not is_gap(value)):
                return str(value)
            return None if is_gap(value, words) else level_of(value)

        if set(map(type, values)) <= {str, NoneType}:
            return [*(v if v in known or not is_gap(v, words) else None for v in values), None], ids
        own = list(map(text_of, values))
        if set(own).difference(known, [None]):
            # Numbers where all levels are words are codes of the user's own, or another column.
            are_words = (number_in(level) is None and date_in(level) is None for level in known)
            if known and not isinstance(self.content, Coded) and all(are_words):
                wanted = f"categories such as {next(iter(known))!r}"
                raise self._error([text is not None for text in own], wanted)
            infinite = [isinstance(value, float) and abs(value) == np.inf for value in values]
            if any(infinite) and not declared:
                raise self._error(infinite, "categories")
        return [*own, None], ids

    def _convert(self, convert: Callable[[Any], Any], wanted: str, gap: Any = np.nan) -> Array:
        values, ids, _, _ = self.coded
        converted = [gap if is_gap(value) else convert(value) for value in values]
        faults = [value is None for value in converted]
        if np.array([*faults, False])[ids].any():  # an unused category is no fault
            raise self._error(faults, wanted)
        filled = [gap if value is None else value for value in converted]
        return np.array([*filled, gap])[ids]

    def _error(self, faults: list[bool], wanted: str) -> InputError:
        """For the first row that has one of the values marked as `faults`."""
        values, ids, _, _ = self.coded
        row = np.array([*faults, False])[ids].argmax()
        why = f", among {wanted}; for no value, give None or NaN"
        why += "; for categories, fit on a categorical type" * (wanted == "numbers")
        return cell_error(values[ids[row]], row, self.position, self.names, why)


def _positions(cells: Floats) -> Indices:
    """Whole cells as indices, with −1 for a gap."""
    return np.fmax(cells, -1).astype(np.intp)
