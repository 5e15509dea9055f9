"""What a model knows of its columns, and how a table's cells become the numbers that it holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._util.arrays import Array, Floats, Indices
from .._util.errors import warn
from .cells import date_in, is_gap, kind_of, level_of, number_in, stray_word
from .input import LARGEST_VALUE, all_finite, cell_name, shown
from .libraries import Coded, Name
from .periods import DAYS_A_YEAR, shares_of_period
from .tables import Cells

KINDS = ("number", "category", "date", "clock", "empty")
UNKNOWN_LEVEL = -1

_FIRST_DAY = np.datetime64("2000-01-01")  # dates count years from here, which keeps them small


class Reading(NamedTuple):
    """A table as numbers, NaN for a gap.

    Attributes:
        columns: The model's columns, with a kind for each that has had its first value.
        X: A category's cell holds its code. For a level that has none yet it holds −1 − i,
            where i is the level's position in `unknown`.
        unknown: For each categorical column, its new levels, sorted.
    """

    columns: "Columns"
    X: Floats
    unknown: dict[int, list[str]]


@dataclass(frozen=True, eq=False, repr=False)
class Columns:
    """A column takes its kind from its first values, and keeps it.

    kind        a cell is held as
    "number"    itself; a boolean as 0 or 1, a duration in days
    "category"  the code of its level: 0, 1, ... in the order in which levels came
    "date"      years since 2000
    "clock"     how far into its period the date lies, from 0 to 1; 0 without periods
    "empty"     NaN, since the column has had no value yet

    A clock is a column of dates that are the task labels. As a plain date it would only tell the
    time a second time, and put every new row outside the range of the old.

    Attributes:
        names: Text or numbers; None if the first rows had none.
        kinds: By position, the kind of each column that is not a number.
        levels: By position, the code of each level of a category.
        every: The periods into which a clock is divided.
    """

    width: int
    names: tuple[Name, ...] | None = None
    kinds: Mapping[int, str] = field(default_factory=dict)
    levels: Mapping[int, Mapping[str, int]] = field(default_factory=dict)
    every: str | None = None

    @classmethod
    def unfilled(cls, cells: Cells, every: str | None) -> Self:
        """The columns of a first table, before their values are read."""
        undecided = np.isnan(cells.numbers[:1]).nonzero()[1].tolist()
        kinds = dict.fromkeys(sorted({*undecided, *cells.others}), "empty")
        return cls(cells.numbers.shape[1], cells.names, kinds, {}, every)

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

    def are_plain(self, X: Any) -> bool:
        """Whether X is an array of finite numbers that a query can take just as it is."""
        return (
            type(X) is np.ndarray
            and not self.kinds
            and X.shape[1:] == (self.width,)
            and X.dtype == np.float64
            and X.flags.c_contiguous
            and all_finite(X)
        )

    def rows(self, cells: Cells) -> Floats:
        """The rows of a query. A column that the model has seen no value of is all gaps."""
        self.check_match(cells.names, cells.numbers.shape[1])
        _, X, unknown = self._read(cells, None)
        for column in unknown:
            np.maximum(X[:, column], UNKNOWN_LEVEL, out=X[:, column])
        return X

    def reading(self, cells: Cells, is_clock: Callable[[Array], bool]) -> Reading:
        """Rows to learn from. `is_clock` says whether a column's dates are their tasks."""
        self.check_match(cells.names, cells.numbers.shape[1])
        return self._read(cells, is_clock)

    def with_levels(self, added: Mapping[int, list[str]]) -> Self:
        """With the next codes given to these levels."""
        levels = dict(self.levels)
        for column, texts in added.items():
            known = levels.get(column, {})
            levels[column] = {**known, **{text: len(known) + i for i, text in enumerate(texts)}}
        kinds = {**self.kinds, **dict.fromkeys(added, "category")}
        return replace(self, kinds=kinds, levels=levels)

    def check_match(self, names: tuple[Name, ...] | None, width: int) -> None:
        """Refuse other columns than these, or these in another order."""
        if names and self.names and names != self.names and not _by_position(names, self.names):
            raise ValueError(_mismatch(names, self.names))
        if width != self.width:
            raise ValueError(f"X has {width} features, but the model was fitted on {self.width}")

    def _read(self, cells: Cells, is_clock: Callable[[Array], bool] | None) -> Reading:
        X = cells.numbers.copy() if self.kinds and not cells.others else cells.numbers
        kinds = dict(self.kinds)
        unknown: dict[int, list[str]] = {}
        for position in sorted({*self.kinds, *cells.others}):
            column = Column(position, self.names, cells.others.get(position, X[:, position]))
            kind = self.kind(position)
            if kind == "empty" and is_clock is not None:
                kind = column.first_kind(is_clock)
                # A category is none until a row that is learned has given it a level.
                kinds[position] = "empty" if kind == "category" else kind
            if kind == "category":
                X[:, position], new = column.codes(self.levels.get(position, {}))
                unknown |= {position: new} if new else {}
            else:
                X[:, position] = self._numbers(column, kind)
        _check_finite(X, self.names)
        if kinds == self.kinds:
            return Reading(self, X, unknown)
        kinds = {position: kind for position, kind in kinds.items() if kind != "number"}
        return Reading(replace(self, kinds=kinds), X, unknown)

    def _numbers(self, column: "Column", kind: str) -> Floats | float:
        if kind == "number":
            return column.numbers()
        if kind == "empty":
            return column.gaps()
        dates = column.dates()
        if kind == "date":
            return (dates - _FIRST_DAY) / np.timedelta64(1, "D") / DAYS_A_YEAR
        if self.every is None:
            return np.where(np.isnat(dates), np.nan, 0.0)
        return shares_of_period(dates, self.every)


class Column(NamedTuple):
    """One column of a table, which can be read as any kind or says why not."""

    position: int
    names: tuple[Name, ...] | None
    content: Array | Coded

    def first_kind(self, is_clock: Callable[[Array], bool]) -> str:
        if isinstance(self.content, Coded):
            values, ids, declared = self.content
            used = (values[i] for i in np.unique(ids).tolist() if i >= 0)
            filled = [value for value in used if not is_gap(value)]
            kind = kind_of(filled, declared) if filled else "empty"
            if kind == "category" and declared != "category" and (word := stray_word(filled)):
                warn(
                    f"X holds {self._cell(values.index(word))}, among numbers, so the column is "
                    "learned as a category; if that means no value, give None or NaN",
                    UserWarning,
                )
        elif np.isnan(self.content).all():
            kind = "empty"
        else:
            kind = "date" if self.content.dtype.kind == "M" else "number"
        return "clock" if kind == "date" and is_clock(self.dates()) else kind

    def gaps(self) -> Floats | float:
        """NaN, but for the values that are refused in any column."""
        if isinstance(self.content, Coded) or self.content.dtype.kind == "M":
            return np.nan
        return np.where(np.abs(self.content) > LARGEST_VALUE, self.content, np.nan)

    def numbers(self) -> Floats:
        if not isinstance(self.content, Coded) and self.content.dtype.kind != "M":
            return self.content
        return self._converted(number_in, np.nan, "numbers")

    def dates(self) -> Array:
        if not isinstance(self.content, Coded) and self.content.dtype.kind == "M":
            dates = self.content
        else:
            dates = self._converted(date_in, np.datetime64("NaT", "D"), "dates")
        return dates.astype("datetime64[us]", copy=False)  # one unit, so one rounding

    def codes(self, known: Mapping[str, int]) -> tuple[Floats, list[str]]:
        """Each row's code as `Reading` has it, and the new levels."""
        values, ids, declared = self.coded()
        texts = [level_of(value) for value in values]
        new = sorted({text for text in texts if text is not None and text not in known})
        if new and known and not isinstance(self.content, Coded):
            self._check_numbers_are_levels(known)
        if new and declared != "category" and (np.inf in values or -np.inf in values):
            self._refuse(values.index(np.inf if np.inf in values else -np.inf), "categories")
        waiting = {text: -1 - i for i, text in enumerate(new)}
        codes = [np.nan if text is None else known.get(text, waiting.get(text)) for text in texts]
        return np.array([*codes, np.nan])[ids], new

    def _check_numbers_are_levels(self, known: Mapping[str, int]) -> None:
        """Numbers where all levels are words are codes of the user's own, or another column."""
        if all(number_in(level) is None for level in known):
            values = self.coded().values
            first = next(i for i, value in enumerate(values) if not is_gap(value))
            self._refuse(first, f"categories such as {next(iter(known))!r}")

    def coded(self) -> Coded:
        if isinstance(self.content, Coded):
            return self.content
        values, ids = np.unique(self.content, return_inverse=True)
        return Coded(list(values) if values.dtype.kind == "M" else values.tolist(), ids)

    def _converted(self, convert: Callable[[Any], Any], gap: Any, wanted: str) -> Array:
        values, ids, _ = self.coded()
        converted = [gap if is_gap(value) else convert(value) for value in values]
        faults = np.array([value is None for value in converted] + [False])[ids]
        if faults.any():
            self._refuse(ids[faults.argmax()], wanted)
        return np.array([gap if value is None else value for value in converted] + [gap])[ids]

    def _refuse(self, value_id: int, wanted: str) -> None:
        raise ValueError(
            f"X holds {self._cell(value_id)}, where the model has learned {wanted}; "
            "for no value, give None or NaN"
        )

    def _cell(self, value_id: int) -> str:
        """A value and the first cell that has it, for a message."""
        values, ids, _ = self.coded()
        cell = cell_name((ids == value_id).argmax(), self.position, self.names)
        return f"{shown(values[value_id])} in {cell}"


def _check_finite(X: Floats, names: tuple[Name, ...] | None) -> None:
    lowest, highest = (extreme.reduce(X, None, initial=0) for extreme in (np.fmin, np.fmax))
    if max(-lowest, highest) > LARGEST_VALUE:  # these two pass over gaps
        row, column = divmod(int((np.abs(X) > LARGEST_VALUE).argmax()), X.shape[1])
        raise beyond_limit(X[row, column], cell_name(row, column, names))


def beyond_limit(value: float, cell: str) -> ValueError:
    return ValueError(
        f"X holds {shown(value)} in {cell}; a number must be finite and within "
        f"±{LARGEST_VALUE:g}, or NaN for no value"
    )


def _by_position(given: tuple[Name, ...], expected: tuple[Name, ...]) -> bool:
    """Whether unequal names say nothing of the order, as pandas' default 0, 1, ... may not."""
    if all(isinstance(name, str) for name in given + expected) or set(given) == set(expected):
        return False
    return tuple(range(len(given))) in (given, expected) or set(given).isdisjoint(expected)


def _mismatch(given: tuple[Name, ...], expected: tuple[Name, ...]) -> str:
    same = [a == b for a, b in zip(given, expected, strict=False)]
    first = same.index(False) if False in same else len(same)
    start = max(first - 5, 0)

    def listed(names: tuple[Name, ...]) -> str:
        some = [repr(name) for name in names[start : start + 20]]
        return ", ".join(["…"] * (start > 0) + some + ["…"] * (len(names) > start + 20))

    return (
        f"X has the {len(given)} columns [{listed(given)}], but the model was fitted on the "
        f"{len(expected)} columns [{listed(expected)}]; they first differ at column {first}"
    )
