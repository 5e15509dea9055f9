"""Turn a file into labelled rows: with a new recipe for a first file, or by a model's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .._errors import counted, listed, quoted
from .._model.inside import Model
from .choosing import describe, tell_left_out
from .columns import Column
from .formats.header import name_key
from .formats.opening import open_table
from .labels import keep_labelled, read_labels
from .messages import Notices, UserError
from .periods import MOST_PERIODS, Periods, choose_periods, make_periods, row_periods
from .recipe import Recipe, latest_year
from .table import ReadOptions, Table
from .values import spellings
from .values.numbers import parse_numbers
from .values.times import is_empty, read_times

_NO_CLASSES = np.empty(0, str)


@dataclass(frozen=True)
class Choices:
    """What the user said about a first file."""

    label: str
    time: str | None
    every: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    keep_case: bool = False
    weight: str | None = None
    group: str | None = None
    id: str | None = None


@dataclass
class Dataset:
    """A file's labelled rows.

    Attributes:
        times: As read; without a time column, each row's position.
        rows: The number of each row in its file.
        unlabelled: How many rows were left out for want of a label.
        ids: The text of each row's id, if a column of them was named.
        digest: Of the file's bytes.
        groups: Each row's subject, if a column of them was named.
    """

    recipe: Recipe
    X: pl.DataFrame
    y: np.ndarray
    times: np.ndarray
    weights: np.ndarray | None
    rows: np.ndarray
    unlabelled: int
    ids: np.ndarray | None
    digest: str
    groups: np.ndarray | None = None

    def only(self, mask: np.ndarray) -> Dataset:
        return replace(
            self,
            X=self.X.filter(mask),
            y=self.y[mask],
            times=self.times[mask],
            weights=None if self.weights is None else self.weights[mask],
            rows=self.rows[mask],
            ids=None if self.ids is None else self.ids[mask],
        )

    def take_periods(self) -> Any:
        """The task of each row. Periods of so many rows move on, so call it once, to learn.

        It is None where a model from Python is to take the rows as its next task.
        """
        periods, times = self.recipe.periods, self.times
        if self.recipe.time is None and periods.unit != "rows":
            return None
        if self.recipe.time is None and periods.end is not None:
            times = periods.end + 1 + np.arange(len(times))
        task = periods.extend(times)
        if (count := len(np.unique(task))) > MOST_PERIODS:
            raise UserError(
                f"the rows fall into {count:,} periods, and the limit is {MOST_PERIODS:,}; "
                "choose a longer one with --every"
            )
        return task


def first_dataset(path: Path, options: ReadOptions, choices: Choices, notices: Notices) -> Dataset:
    flags = {flag: getattr(choices, flag) for flag in ("label", "time", "weight", "group", "id")}
    table = open_table(path, list(filter(None, flags.values())), options, notices)
    roles = {flag: table.find(n, f"for --{flag}") for flag, n in flags.items() if n is not None}
    drop, keep = named(table, choices.drop, "--drop"), named(table, choices.keep, "--keep")
    _refuse_clashes(roles, drop, keep)
    label, time, group = roles["label"], roles.get("time"), roles.get("group")
    if time is None:
        notices.note("without --time, the order of the rows is taken as their order in time")

    unlabelled = keep_labelled(table, label, _NO_CLASSES)
    weights = _weights(table, roles.get("weight"))
    times, usable = _usable_times(table, time)
    y = read_labels(table, label, _NO_CLASSES, keep_case=choices.keep_case)
    if np.all(y == y[0]):
        raise UserError(
            f"{table.path}: every label in column {quoted(label)} is {quoted(y[0])}; "
            "a classifier needs two classes or more"
        )
    periods = _periods(table, time, times, choices.every)
    recipe = Recipe(label, time, periods, [], dict.fromkeys(sorted(drop), "dropped"))
    recipe.keep_case, recipe.weight = choices.keep_case, roles.get("weight")
    recipe.row_id = roles.get("id")
    X = _first_columns(table, recipe, drop | set(roles.values()), keep)
    recipe.missing = None if options.missing is None else list(options.missing)
    given = {"decimal": options.decimal, "date_format": options.date_format, "durations": "days"}
    recipe.habits = table.habits | {name: value for name, value in given.items() if value}
    weights = None if weights is None else weights[usable]
    data = Dataset(
        recipe, X, y, times, weights, table.rows, unlabelled, _ids(table, recipe), table.digest
    )
    data.groups = None if group is None else _subjects(table, group, keep_case=choices.keep_case)
    return data


def later_table(path: Path, options: ReadOptions, recipe: Recipe, notices: Notices) -> Table:
    """A file for a fitted model, read by the first file's habits unless flags say otherwise."""
    if options.missing is None and recipe.missing is not None:
        options = replace(options, missing=tuple(recipe.missing))
    names = [recipe.label, recipe.time, *(column.name for column in recipe.columns)]
    options = replace(options, in_seconds="durations" not in recipe.habits)
    return open_table(path, list(filter(None, names)), options, notices, recipe.habits)


def later_dataset(table: Table, recipe: Recipe, model: Model, add: Sequence[str] = ()) -> Dataset:
    """More labelled rows for a model. The recipe grows with them, and by the columns to `add`."""
    label = table.find(str(recipe.label), "with the labels")
    time = recipe.time and table.find(recipe.time, "with the times")
    unlabelled = keep_labelled(table, label, model.classes_)
    weights = _weights(table, recipe.weight and table.find(recipe.weight, "with the weights"))
    times, usable = _usable_times(table, time, recipe.periods.kind, latest_year(model))
    y = read_labels(table, label, model.classes_, keep_case=recipe.keep_case)
    X = later_columns(table, recipe, learn=True)
    X = X.hstack(_added_columns(table, recipe, named(table, add, "--add-column")))
    weights = None if weights is None else weights[usable]
    return Dataset(
        recipe, X, y, times, weights, table.rows, unlabelled, _ids(table, recipe), table.digest
    )


def _added_columns(table: Table, recipe: Recipe, wanted: set[str]) -> list[pl.Series]:
    """Add these to the recipe, and tell of the other columns that the model could gain."""
    roles = {
        table.get(name or "") for name in (recipe.label, recipe.time, recipe.weight, recipe.row_id)
    }
    if clash := wanted & roles:
        raise UserError(f"--add-column names {listed(sorted(clash))}, which has another role")
    used, added = {table.get(column.name) for column in recipe.columns}, []
    for name in sorted(wanted - used, key=name_key):
        described = describe(table, name, keep_case=recipe.keep_case, forced=True, later=True)
        if isinstance(described, str):
            raise UserError(f"{table.path}: column {quoted(name)} cannot be added ({described})")
        recipe.columns.append(described[0])
        added.append(described[1].alias(name))
    recipe.left_out = {n: why for n, why in recipe.left_out.items() if table.get(n) not in wanted}

    reasons = {table.get(name): why for name, why in recipe.left_out.items()}
    others = (name for name in table.names if name and name not in roles | used | wanted)
    unused = [
        n
        for n in others
        if n not in reasons
        or (reasons[n] in ("constant", "empty") and table.column(n).n_unique() > 1)
    ]
    if unused:
        table.notices.note(f"the model does not use {listed(unused)}; --add-column adds a column")
    return added


def later_columns(table: Table, recipe: Recipe, *, learn: bool = False) -> pl.DataFrame:
    """The model's columns, under its names and in its order."""
    values = {}
    columns = table.notices.progress(recipe.columns, "Reading columns", len(recipe.columns))
    for position, column in enumerate(columns):
        if column.kind != "empty":
            own = table.find(column.name, "that the model needs")
        elif learn and (own := table.get(column.name) or ""):
            described = describe(table, own, keep_case=recipe.keep_case, forced=False, later=True)
            if not isinstance(described, str):
                recipe.columns[position] = replace(described[0], name=column.name)
                recipe.left_out.pop(column.name, None)
                table.notices.note(f"column {quoted(own)} is no longer empty, and is used from now")
                values[column.name] = described[1]
                continue
            if described != "empty":
                table.notices.note(f"left out {quoted(own)} ({described})")
        else:
            own = column.name
        values[column.name] = column.read(table, own, keep_case=recipe.keep_case, learn=learn)
    return _with_gaps_told(table, pl.DataFrame(values), recipe)


def named(table: Table, given: Sequence[str], flag: str) -> set[str]:
    """The columns that a flag names, one each time or several with commas between."""
    parts = [part for name in given for part in ([name] if table.get(name) else name.split(","))]
    return {table.find(part, f"for {flag}") for part in parts if part.strip()}


def _refuse_clashes(roles: dict[str, str], drop: set[str], keep: set[str]) -> None:
    flags: dict[str, str] = {}
    for flag, name in roles.items():
        if flags.setdefault(name, flag) != flag:
            raise UserError(f"--{flags[name]} and --{flag} both name column {quoted(name)}")
    needed = {name for flag, name in roles.items() if flag in ("label", "time")}
    if clash := drop & (needed | keep):
        raise UserError(f"--drop names {listed(sorted(clash))}, which another flag asks for")


def _first_columns(table: Table, recipe: Recipe, taken: set[str], keep: set[str]) -> pl.DataFrame:
    """The usable columns, each of which is added to the recipe."""
    values = {}
    # By name, so that the order of the columns in the file makes no difference.
    names = sorted((name for name in table.names if name and name not in taken), key=name_key)
    for name in table.notices.progress(names, "Reading columns", len(names)):
        described = describe(table, name, keep_case=recipe.keep_case, forced=name in keep)
        if isinstance(described, str):
            recipe.left_out[name] = described
            if described != "empty":
                continue
            column = Column(name, "empty")  # it keeps its place, for a later file to fill
            described = column, column.read(table, name, keep_case=False)
        recipe.columns.append(described[0])
        values[name] = described[1]
    tell_left_out(table, recipe.left_out, any_used=any(c.kind != "empty" for c in recipe.columns))
    return _with_gaps_told(table, pl.DataFrame(values), recipe)


def _with_gaps_told(table: Table, X: pl.DataFrame, recipe: Recipe) -> pl.DataFrame:
    counts = zip(recipe.columns, X.null_count().row(0), strict=True)
    gaps = {column.name: count for column, count in counts if count and column.kind == "number"}
    if gaps:
        table.notices.note(
            f"took {counted(sum(gaps.values()), 'empty cell')} in {listed(list(gaps))} as unknown"
        )
    return X


def _periods(table: Table, time: str | None, times: np.ndarray, every: str | None) -> Periods:
    if time is None and every and not every.isdecimal():
        raise UserError(f"--every {every} needs a column of dates; name it with --time")
    if every:
        return make_periods(every, times, f"{table.path}: column {quoted(time)}")
    periods = choose_periods(times) if time else row_periods(len(times), dated=False)
    sizes = np.unique(replace(periods, starts=[]).extend(times), return_counts=True)[1]
    table.notices.note(
        f"chose one period for every {periods}: {counted(len(sizes), 'period')} of typically "
        f"{counted(int(np.median(sizes)), 'row')} (see --every)"
    )
    return periods


def _usable_times(
    table: Table, time: str | None, kind: str | None = None, near: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Narrow the table to rows with a time. Return those times, and which rows had one."""
    if time is None:
        return np.arange(len(table), dtype=float), np.ones(len(table), bool)
    times = read_times(table, time, kind, near)
    empty = is_empty(times)
    if empty.all():
        raise UserError(f"{table.path}: column {quoted(time)} holds no times")
    if empty.any():
        table.notices.warn(
            f"left out {counted(int(empty.sum()), 'row')} without a time ({table.some_rows(empty)})"
        )
        table.keep(~empty)
    return times[~empty], ~empty


def _weights(table: Table, name: str | None) -> np.ndarray | None:
    """Narrow the table to rows of some weight, and return those weights."""
    if name is None:
        return None
    weights = parse_numbers(table, name).values
    if (wrong := ~(weights >= 0)).any():
        position = int(wrong.argmax())
        cell = table.text(name, ())[position]
        raise UserError(
            f"{table.where(name, position)}: a weight must be a number of 0 or more, "
            f"not {quoted(cell) if cell else 'an empty cell'}"
        )
    if not weights.any():
        raise UserError(f"{table.path}: every weight in column {quoted(name)} is 0")
    if not weights.all():
        table.notices.note(f"left out {counted(int((weights == 0).sum()), 'row')} of weight 0")
        table.keep(weights > 0)
    return weights[weights > 0]


def _ids(table: Table, recipe: Recipe) -> np.ndarray | None:
    if recipe.row_id is None:
        return None
    name = table.find(recipe.row_id, "with the ids")
    text = table.text(name, ())
    if text.null_count():
        raise UserError(f"{table.where(name, int(text.is_null().arg_max() or 0))}: the id is empty")
    return text.to_numpy()


def _subjects(table: Table, name: str, *, keep_case: bool) -> np.ndarray:
    """A number for each row's subject. A row without one is a subject of its own."""
    text = table.text(name)
    codes = spellings.renamed(text, spellings.names_in(text, [], keep_case=keep_case)).to_physical()
    return np.where(codes.is_null(), -1 - np.arange(len(text)), codes.cast(pl.Int64).fill_null(0))
