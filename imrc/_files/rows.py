"""A file's rows as a model takes them: labelled ones, ids, or a clean table."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from .._arguments import option
from .._arrays import Array, Floats, Indices
from .._data.time import EVERY
from .._errors import InputError, Option, counted, listed, quoted
from . import Model
from .file import File, ReadOptions, doubt, name_key, note
from .formats import open_file
from .periods import Periods, first_periods
from .recipe import ColumnRecipe, Recipe, describe, label_text, read_labels, recipe_of
from .times import read_times
from .values import as_categories, match_spellings, read_numbers

_MOST_PERIODS = 20_000  # more come from a slip in the choice of a period


@dataclass(frozen=True)
class Choices:
    """What the user says about the columns of a first file."""

    label: str
    time: str | None = None
    every: str | None = None
    drop: list[str] | None = None
    keep: list[str] | None = None
    keep_case: bool = False
    weight: str | None = None
    row_id: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"0*[1-9][0-9]{0,11}", every := self.every or "1"):
            option("every", every.lower(), *EVERY, besides="a number of rows")


@dataclass
class Labelled:
    """A file's labelled rows.

    Attributes:
        times: As read; without a time column, each row's position.
        rows: The number of each row in its file.
        subjects: A number for each row's subject, if a column of them was named.
        unlabelled: How many rows were left out for want of a label.
    """

    recipe: Recipe
    digest: str
    unlabelled: int
    y: Array
    times: Array
    rows: Indices
    weights: Floats | None
    ids: Array | None
    subjects: Indices | None = None
    X: pl.DataFrame = field(default_factory=pl.DataFrame)

    def __getitem__(self, some: Indices) -> Self:
        by_row = [k for k, v in vars(self).items() if isinstance(v, np.ndarray | pl.DataFrame)]
        return replace(self, **{key: getattr(self, key)[some] for key in by_row})

    def take_tasks(self) -> Any:
        """The task of each row. Periods of so many rows move on, so call it once, to learn.

        It is None where a model from Python is to take the rows as its next task.
        """
        periods, times = self.recipe.periods, self.times
        if self.recipe.time is None and periods.unit != "rows":
            return None
        if self.recipe.time is None and periods.end is not None:
            times = periods.end + 1 + np.arange(len(times))
        task = periods.extend(times)
        if (count := len(np.unique(task))) > _MOST_PERIODS:
            found = f"the rows fall into {count:,} periods, and the limit is {_MOST_PERIODS:,}"
            raise InputError(f"{found}; choose a longer one with ", Option("every"))
        return task


def read_first(
    path: Path, options: ReadOptions, choices: Choices, group: str | None = None
) -> Labelled:
    """The rows of a model's first file, with a new recipe."""
    given = {role: getattr(choices, role) for role in ("label", "time", "weight", "row_id")}
    file = open_file(path, [*given.values(), group], options, {})
    roles: dict[str, str] = {}  # by column
    # A subject's id may well be that of its rows.
    is_id = (subjects := file.get(group)) is not None and subjects == file.get(choices.row_id)
    for role, name in (given | {"group": None if is_id else group}).items():
        if name is not None and (other := roles.setdefault(_find(file, name, role), role)) != role:
            raise InputError(Option(other), " and ", Option(role), f" both name {quoted(name)}")
    drop, keep = _named(file, choices.drop, "drop"), _named(file, choices.keep, "keep")
    label, time, weight, row_id = map(file.get, given.values())
    if clash := drop & {label, time, *keep}:
        raise InputError(Option("drop"), f" names {listed(sorted(clash))}, which is asked for too")
    if time is None:
        note("without ", Option("time"), ", the order of the rows is taken as their order in time")

    recipe = Recipe(label, time, Periods("rows"), [], dict.fromkeys(sorted(drop), "dropped"))
    recipe.keep_case, recipe.missing = choices.keep_case, options.missing
    recipe.weight, recipe.row_id = weight, row_id
    data = _read_roles(file, recipe, None)
    if np.all(data.y == data.y[0]):
        found = f"holds only {quoted(data.y[0])}; a classifier needs two classes or more"
        raise file.fault(str(label), None, found)
    recipe.periods = periods = first_periods(data.times, choices.every, timed=time is not None)
    task = replace(periods, starts=[]).extend(data.times)
    if not choices.every:
        sizes = np.unique(task, return_counts=True)[1]
        count, usual = counted(len(sizes), "period"), counted(int(np.median(sizes)), "row")
        note(f"chose one period for every {periods}: {count} of typically {usual}", see="every")
    first = np.flatnonzero(task == task[data.times.argmin()])
    data.X = _first_columns(file, recipe, drop | set(roles), keep, first)
    recipe.habits = file.habits
    if group is not None:  # a row without a subject is a subject of its own
        text = file.text(_find(file, group, "group"))
        codes = as_categories(text, match_spellings(text, [], choices.keep_case)).to_physical()
        alone = -1 - np.arange(len(text))
        data.subjects = np.where(codes.is_null(), alone, codes.cast(pl.Int64).fill_null(0))
    return data


def open_later(
    path: Path, options: ReadOptions, model: Model, **roles: str | None
) -> tuple[File, Recipe]:
    """A file as the model's first was read, and its recipe with the columns that `roles` name."""
    roles = {role: name for role, name in roles.items() if name is not None}
    recipe = recipe_of(model)
    if not recipe.columns:
        raise InputError("the model was fitted in Python without column names, so use it there")
    if "time" in roles and recipe.time is None and recipe.periods.unit == "rows":
        raise InputError("the model was fitted without ", Option("time"), ", and counts rows")
    vars(recipe).update(roles)
    options = replace(options, missing=recipe.missing) if options.missing is None else options
    names = [recipe.label, recipe.time, *(column.name for column in recipe.columns)]
    file = open_file(path, names, options, recipe.habits)
    for role, name in roles.items():
        _find(file, str(name), role)
    return file, recipe


def read_later(file: File, recipe: Recipe, model: Model, add: list[str] | None) -> Labelled:
    """More labelled rows for a model. The recipe grows with them, and by the columns to `add`."""
    if recipe.label is None or (recipe.time is None and model.tasks_.dtype.kind not in "iu"):
        names = Option("label"), " and ", Option("time"), " columns"
        raise InputError("the model was fitted in Python, so name its ", *names)
    data = _read_roles(file, recipe, model)
    data.X, wanted = read_columns(file, recipe, learn=True), _named(file, add, "add_columns")
    roles = set(map(file.get, (recipe.label, recipe.time, recipe.weight, recipe.row_id)))
    used = {file.get(column.name) for column in recipe.columns}
    for name in sorted(wanted - used, key=name_key):
        found = describe(file, name, recipe.keep_case, forced=True, later=True)
        if name in roles or isinstance(found, str):
            why = "it has another role" if name in roles else found
            raise file.fault(name, None, f"cannot be added ({why})")
        recipe.columns.append(found[0])
        data.X = data.X.hstack([found[1].alias(name)])
    recipe.left_out = {n: why for n, why in recipe.left_out.items() if file.get(n) not in wanted}
    reasons = {file.get(name): why for name, why in recipe.left_out.items()}
    unused = [
        name
        for name in file.cells.columns
        if name not in roles and name not in used and name not in wanted
        if name not in reasons
        or (reasons[name] in ("constant", "empty") and file.column(name).n_unique() > 1)
    ]
    if unused:
        note(f"the model does not use {listed(unused)}; ", Option("add_columns"), " adds a column")
    return data


def read_columns(file: File, recipe: Recipe, *, learn: bool = False) -> pl.DataFrame:
    """The model's columns, under its names and in its order."""
    values = {}
    for position, column in enumerate(recipe.columns):
        name = own = column.name
        if column.kind != "empty":
            own = file.find(name, " that the model needs")
        elif learn and (filled := file.get(name)):
            if not isinstance(found := describe(file, filled, recipe.keep_case, later=True), str):
                recipe.columns[position], values[name] = replace(found[0], name=name), found[1]
                recipe.left_out.pop(name, None)
                note(f"column {quoted(filled)} is no longer empty, and is used from now")
                continue
            if found != "empty":
                note(f"left out {quoted(filled)} ({found})")
        values[name] = column.read(file, own, recipe.keep_case, learn)
    return _frame(values)


def _find(file: File, name: str, argument: str) -> str:
    return file.find(name, " for ", Option(argument))


def _named(file: File, given: Sequence[str] | None, argument: str) -> set[str]:
    """The columns that an argument names, one at a time or several with commas between."""
    parts = [p for name in given or () for p in ([name] if file.get(name) else name.split(","))]
    return {_find(file, part, argument) for part in parts if part.strip()}


def _read_roles(file: File, recipe: Recipe, model: Model | None) -> Labelled:
    """Narrow the file to rows with a label, a weight and a time, and read those and the ids."""
    classes = np.empty(0, str) if model is None else model.classes_
    label, weights, ids = file.find(str(recipe.label), " with the labels"), None, None
    empty = label_text(file, label, classes).is_null().to_numpy()
    if spelt := empty.any() and file.text(label, ()).filter(empty).drop_nulls().unique().to_list():
        note(f"as a label, {listed(sorted(spelt))} counted as none", see="missing")
    _leave_out(file, label, empty, "label", note)
    if recipe.weight:
        weights = read_numbers(file, name := file.find(recipe.weight, " with the weights")).values
        if (wrong := ~(weights >= 0)).any():
            cell = file.text(name, ())[int(wrong.argmax())]
            found = "will not do" if cell else f"has {file.some_rows(wrong, 'without one')}"
            raise file.fault(name, cell, f"{found}; a weight must be a number of 0 or more")
        _leave_out(file, name, weights == 0, "positive weight", note)
        weights = weights[weights > 0]
    times = pl.Series(np.arange(len(file), dtype=float))
    if recipe.time:
        times = read_model_times(
            file, name := file.find(recipe.time, " with the times"), recipe, model
        )
        _leave_out(file, name, untimed := times.is_null().to_numpy(), "time", doubt)
        weights = None if weights is None else weights[~untimed]
    if recipe.row_id:
        text = file.text(name := file.find(recipe.row_id, " with the ids"), ())
        if (empty_ids := text.is_null().to_numpy()).any():
            raise file.fault(name, None, f"has {file.some_rows(empty_ids, 'without an id')}")
        ids = text.to_numpy()
    y, unlabelled = to_array(read_labels(file, label, classes, recipe.keep_case)), int(empty.sum())
    return Labelled(recipe, file.digest, unlabelled, y, to_array(times), file.rows, weights, ids)


def _leave_out(file: File, name: str, lacking: Array, what: str, tell: Callable[..., None]) -> None:
    if lacking.all():
        raise file.fault(name, None, f"holds no {what}s")
    if lacking.any():
        tell(f"left out {file.some_rows(lacking, f'without a {what}')}")
        file.kept = file.kept[~lacking]


def read_model_times(file: File, name: str, recipe: Recipe, model: Model | None) -> pl.Series:
    if model is None:
        return read_times(file, name)
    latest = model.tasks_[-1]
    day = latest.astype("M8[Y]").item() if isinstance(latest, np.datetime64) else latest
    return read_times(file, name, recipe.periods.kind, getattr(day, "year", None))


def to_array(values: pl.Series) -> Array:
    """Without nulls. Text is NumPy's own, and not a Python object for each row."""
    if (values := values.drop_nulls()).dtype != pl.String:
        return values.to_numpy()
    names = values.unique()
    return names.to_numpy().astype(str)[values.cast(pl.Enum(names)).to_physical().to_numpy()]


def _first_columns(
    file: File, recipe: Recipe, taken: set[str], keep: set[str], first: Indices
) -> pl.DataFrame:
    """The usable columns, each of which is added to the recipe."""
    values, by_reason = {}, dict[str, list[str]]()
    # By name, so that the order of the columns in the file makes no difference.
    for name in sorted((n for n in file.cells.columns if n not in taken), key=name_key):
        found = describe(file, name, recipe.keep_case, forced=name in keep, first=first)
        if isinstance(found, str):
            recipe.left_out[name] = found
            by_reason.setdefault(found, []).append(name)
            if found != "empty":
                continue
            column = ColumnRecipe(name, "empty")  # it keeps its place, for a later file to fill
            found = column, column.read(file, name, recipe.keep_case, learn=True)
        recipe.columns.append(found[0])
        values[name] = found[1]
    left_out = ", ".join(f"{listed(names, 10)} ({why})" for why, names in by_reason.items())
    if all(column.kind == "empty" for column in recipe.columns):
        why = left_out and f"; left out {left_out}"
        raise InputError(f"{file.path} has no column to learn from besides label and time{why}")
    if left_out:
        judged = by_reason.keys() - {"constant", "empty", "neither numbers nor text"}
        note(f"left out {left_out}", see="keep" if judged else None)
    return _frame(values)


def _frame(values: dict[str, pl.Series]) -> pl.DataFrame:
    gaps = {n: c.null_count() for n, c in values.items() if c.dtype.is_float() and c.null_count()}
    if gaps:
        note(f"took {counted(sum(gaps.values()), 'empty cell')} in {listed(list(gaps))} as unknown")
    return pl.DataFrame(values)


def read_ids(path: Path, options: ReadOptions, name: str | None) -> list[str]:
    """From the column that has the `name` of a model's ids, or from a plain list."""
    file = open_file(path, [name], options, {}, may_be_empty=True)
    own, columns = file.get(name), file.cells.columns
    if not own and len(columns) > 1:
        wanted = f"a column {quoted(name)}, or " * bool(name)
        raise InputError(f"{path} has {len(columns)} columns; it needs {wanted}one id on each line")
    ids = file.text(own or columns[0], ()).drop_nulls().to_list()
    return ids if own else [*columns, *ids]  # a list has no header, so its first line is an id too


def read_clean(
    path: Path,
    options: ReadOptions,
    label: str | None,
    time: str | None,
    model: Model | None,
    keep_case: bool,
) -> pl.DataFrame:
    """All rows and columns, in the file's order. Those that a `model` knows go by its names."""
    settled: dict[str, pl.Series] = {}  # by the file's names
    if model is None:
        file = open_file(path, [label, time], options, {})
        recipe = Recipe(None, None, Periods("value"), [])
    else:
        file, recipe = open_later(path, options, model)
        settled = {file.get(c.name) or c.name: c for c in read_columns(file, recipe)}
        label = label or (file.get(recipe.label) and recipe.label)
        time = time or (file.get(recipe.time) and recipe.time)
    keep_case |= recipe.keep_case
    if time:
        times = read_model_times(file, own := _find(file, time, "time"), recipe, model).alias(time)
        whole = times.dtype.is_float() and ((times % 1 == 0) & (times.abs() <= 2**53)).all()
        settled[own] = times.cast(pl.Int64) if whole else times
    if label:
        own, classes = _find(file, label, "label"), np.empty(0) if model is None else model.classes_
        settled[own] = read_labels(file, own, classes, keep_case).alias(label)
    columns = [
        settled.pop(name) if name in settled else _clean(file, name, keep_case).alias(name)
        for name in file.cells.columns
    ]
    return pl.DataFrame([*columns, *settled.values()])


def _clean(file: File, name: str, keep_case: bool) -> pl.Series:
    if not isinstance(found := describe(file, name, keep_case, later=True), str):
        return found[1]
    if file.cells[name].dtype != pl.String:
        return file.column(name)
    if found == "dates":
        with suppress(InputError):  # what cannot be told for sure stays as it is written
            return read_times(file, name, "date")
    if found == "row numbers":
        return pl.Series(read_numbers(file, name).values, nan_to_null=True).cast(pl.Int64)
    return file.text(name)
