"""What a model knows of its columns, and how a table's cells become the numbers that it holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats, Indices
from . import levels as levelling
from .cells import MISSING, date_in, is_code, is_gap, kind_of, level_of, number_in, stray_word
from .input import LARGEST_VALUE, all_finite, cell_name, is_missing, shown
from .levels import Levels
from .libraries import Coded, Name
from .periods import DAYS_A_YEAR, shares_of_period
from .tables import Cells

KINDS = ("number", "category", "date", "clock", "empty")

_FIRST_DAY = np.datetime64("2000-01-01")  # dates count years from here, which keeps them small


class Reading(NamedTuple):
    """A table as numbers, NaN for a gap.

    Attributes:
        columns: The model's columns, with a kind for each that has had its first value.
        X: A category's cell holds the position of its text in `texts`.
        texts: For each categorical column, the distinct texts of its levels, sorted.
    """

    columns: "Columns"
    X: Floats
    texts: dict[int, list[str]]


@dataclass(frozen=True, eq=False, repr=False)
class Columns:
    """A column takes its kind from its first values, and keeps it.

    kind        a cell is held as
    "number"    itself; a boolean as 0 or 1, a duration in days
    "category"  the code of its level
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
    levels: Mapping[int, Levels] = field(default_factory=dict)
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
        _, X, texts = self.reading(cells, None)
        self.code(X, texts)
        return X

    def code(self, X: Floats, texts: Mapping[int, list[str]]) -> None:
        """Give rows of a `Reading` the codes of the known levels, in place."""
        for column, own in texts.items():
            codes = levelling.codes_of(own, self.levels.get(column, {}), self._called(column))
            X[:, column] = recoded(X[:, column], codes) if column in self.levels else np.nan

    def reading(self, cells: Cells, is_clock: Callable[[Array], bool] | None) -> Reading:
        """Rows to learn from, given whether a column's dates are their tasks; or with None, not."""
        self.check_width(cells.numbers.shape[1])
        X = cells.numbers.copy() if self.kinds and not cells.others else cells.numbers
        kinds, texts, to_learn = dict(self.kinds), {}, is_clock is not None
        for position in sorted({*self.kinds, *cells.others}):
            column = Column(position, self.names, cells.others.get(position, X[:, position]))
            kind = self.kind(position)
            if kind == "empty" and is_clock is not None:
                kind = column.first_kind(is_clock)
                # A category is none until a row that is learned has given it a level.
                kinds[position] = "empty" if kind == "category" else kind
            if kind == "category":
                X[:, position], texts[position] = column.texts(
                    self.levels.get(position, {}), to_learn
                )
            else:
                X[:, position] = self._numbers(column, kind, to_learn)
        _check_finite(X, self.names)
        if kinds == self.kinds:
            return Reading(self, X, texts)
        kinds = {position: kind for position, kind in kinds.items() if kind != "number"}
        return Reading(replace(self, kinds=kinds), X, texts)

    def coding(self, X: Floats, texts: Mapping[int, list[str]]) -> Self:
        """With the new levels in one task's rows of a `Reading`, whose cells get their codes."""
        grown = {}
        for column, own in texts.items():
            cells, known = X[:, column], self.levels.get(column, {})
            used = np.flatnonzero(np.bincount(cells[cells >= 0].astype(np.intp)))
            given, codes = [own[position] for position in used.tolist()], np.empty(len(own))
            levels, codes[used] = levelling.learned(given, known, self._called(column))
            X[:, column] = recoded(cells, codes)
            if levels is not known:
                grown[column] = levels
        if not grown:
            return self
        kinds = {**self.kinds, **dict.fromkeys(grown, "category")}
        return replace(self, kinds=kinds, levels={**self.levels, **grown})

    def uncoded(self, X: Floats) -> Reading:
        """Held rows as they were read, by columns that know no level. X is changed in place."""
        texts = {column: sorted(levels) for column, levels in self.levels.items()}
        for column, own in texts.items():
            positions = np.zeros(max(self.levels[column].values(), default=0) + 1)
            positions[[self.levels[column][text] for text in own]] = np.arange(len(own))
            X[:, column] = recoded(X[:, column], positions)
        empty = (
            np.flatnonzero(np.isnan(X).all(axis=0)).tolist() if isinstance(X, np.ndarray) else []
        )
        kinds = {**self.kinds, **dict.fromkeys([*texts, *empty], "empty")}
        return Reading(replace(self, kinds=kinds, levels={}), X, texts)

    def within(self, X: Floats) -> Self:
        """Without the levels that none of these held rows has."""
        levels = {}
        for column, known in self.levels.items():
            used = set(np.unique(X[:, column]).tolist())
            levels[column] = {text: code for text, code in known.items() if code in used}
        return replace(self, levels=levels)

    def adding(self, names: Sequence[Name]) -> Self:
        """With more columns, which are empty. Without names, they are the next positions."""
        positions = range(self.width, self.width + len(names))
        if self.names is None and list(names) != list(positions):
            raise ValueError(
                "the model's columns have no names, so add_columns must give the next positions, "
                f"{list(positions)}; got {list(names)}"
            )
        kinds = {**self.kinds, **dict.fromkeys(positions, "empty")}
        all_names = self.names and (*self.names, *names)
        return replace(self, width=positions.stop, names=all_names, kinds=kinds)

    def check_width(self, width: int) -> None:
        if width != self.width:
            raise ValueError(f"X has {width} features, but the model was fitted on {self.width}")

    def _called(self, column: int) -> str:
        return f"column {self.labels[column]!r}"

    def _numbers(self, column: "Column", kind: str, to_learn: bool) -> Floats | float:
        if kind == "number":
            return column.numbers(to_learn)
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
            used = [values[i] for i in np.unique(ids).tolist() if i >= 0]
            kind = "category" if declared else kind_of(used)
            if kind == "category" and not declared and (word := stray_word(used)) is not None:
                raise ValueError(
                    f"X holds {self._cell(values.index(word))}, among numbers; for no value, give "
                    "None or NaN, and for categories, give the column a categorical type"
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

    def numbers(self, to_learn: bool = False) -> Floats:
        """A code such as "007" is not learned as one: among the first rows it makes a category."""
        if not isinstance(self.content, Coded) and self.content.dtype.kind != "M":
            return self.content

        def convert(value: Any) -> float | None:
            return None if to_learn and is_code(value) else number_in(value)

        return self._converted(convert, np.nan, "numbers")

    def dates(self) -> Array:
        if not isinstance(self.content, Coded) and self.content.dtype.kind == "M":
            dates = self.content
        else:
            dates = self._converted(date_in, np.datetime64("NaT", "D"), "dates")
        return dates.astype("datetime64[us]", copy=False)  # one unit, so one rounding

    def texts(self, known: Levels, to_learn: bool) -> tuple[Floats, list[str]]:
        """The cells and the texts, as `Reading` has them."""
        values, ids, declared = self.coded()

        def text_of(value: Any) -> str | None:
            if str(value) in known and (type(value) is str or not is_missing(value)):
                return str(value)
            return (
                None if not (declared and to_learn) and is_gap(value, MISSING) else level_of(value)
            )

        own = [text_of(value) for value in values]
        texts = sorted({text for text in own if text is not None})
        if not all(text in known for text in texts):
            if known and texts and not isinstance(self.content, Coded):
                self._check_may_be_levels(known)
            if not declared and (np.inf in values or -np.inf in values):
                self._refuse(values.index(np.inf if np.inf in values else -np.inf), "categories")
        positions: dict[str | None, int] = {text: position for position, text in enumerate(texts)}
        return np.array([positions.get(text, np.nan) for text in [*own, None]])[ids], texts

    def _check_may_be_levels(self, known: Levels) -> None:
        """Numbers where all levels are words are codes of the user's own, or another column."""
        if all(number_in(level) is None and date_in(level) is None for level in known):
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
            + ("; for categories, fit on a categorical type" if wanted == "numbers" else "")
        )

    def _cell(self, value_id: int) -> str:
        """A value and the first cell that has it, for a message."""
        values, ids, _ = self.coded()
        cell = cell_name((ids == value_id).argmax(), self.position, self.names)
        return f"{shown(values[value_id])} in {cell}"


def recoded(cells: Floats, codes: Any) -> Floats:
    """`codes[cell]` for each cell that is no gap."""
    return np.concatenate([codes, [np.nan]])[np.fmax(cells, -1).astype(np.intp)]


def _check_finite(X: Floats, names: tuple[Name, ...] | None) -> None:
    lowest, highest = (extreme.reduce(X, None, initial=0) for extreme in (np.fmin, np.fmax))
    if max(-lowest, highest) > LARGEST_VALUE:  # these two pass over gaps
        row, column = divmod(int((np.abs(X) > LARGEST_VALUE).argmax()), X.shape[1])
        raise ValueError(
            f"X holds {shown(X[row, column])} in {cell_name(row, column, names)}; a number must be "
            f"finite and within ±{LARGEST_VALUE:g}, or NaN for no value"
        )
