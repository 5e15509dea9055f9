"""A whole file as a clean table, with no row or column left out."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from .._model.inside import Model
from .choosing import describe
from .dataset import later_columns, later_table
from .formats.opening import open_table
from .labels import labels_with_gaps
from .messages import Notices, UserError
from .recipe import latest_year, recipe_for
from .table import ReadOptions, Table
from .values import cells
from .values.numbers import parse_numbers
from .values.times import kind_of, read_times


def clean_table(
    path: Path,
    options: ReadOptions,
    label: str | None,
    time: str | None,
    model: Model | None,
    notices: Notices,
    *,
    keep_case: bool,
) -> pl.DataFrame:
    """The file's columns in its own order. Those that a `model` knows go by its names."""
    kind, near, classes = None, None, np.empty(0, str)
    settled: dict[str | None, pl.Series] = {}  # by the file's names
    if model is None:
        table = open_table(path, list(filter(None, (label, time))), options, notices)
    else:
        recipe = recipe_for(model)
        table = later_table(path, options, recipe, notices)
        settled = {table.get(c.name) or c.name: c for c in later_columns(table, recipe)}
        label = label or (recipe.label if table.get(recipe.label or "") else None)
        time = time or (recipe.time if table.get(recipe.time or "") else None)
        kind, near, classes = recipe.periods.kind, latest_year(model), model.classes_
        keep_case = keep_case or recipe.keep_case
    if time:
        own = table.find(time, "for --time")
        settled[own] = _times(read_times(table, own, kind, near)).alias(time)
    if label:
        own = table.find(label, "for --label")
        settled[own] = labels_with_gaps(table, own, classes, keep_case=keep_case).alias(label)
    columns = [
        settled.pop(name) if name in settled else _clean(table, name, keep_case).alias(name)
        for name in filter(None, table.names)
    ]
    return pl.DataFrame([*columns, *settled.values()])


def _clean(table: Table, name: str, keep_case: bool) -> pl.Series:
    described = describe(table, name, keep_case=keep_case, forced=False, later=True)
    if not isinstance(described, str):
        return described[1]
    column = table.column(name)
    if column.dtype != pl.String:
        return column
    if described == "dates":
        with suppress(UserError):  # what cannot be told for sure stays as it is written
            return _times(read_times(table, name, "date"))
    if described == "row numbers":
        return pl.Series(parse_numbers(table, name).values, nan_to_null=True).cast(pl.Int64)
    return table.text(name)


def _times(times: np.ndarray) -> pl.Series:
    column = pl.Series(times, nan_to_null=True)
    if kind_of(times) == "name":
        return cells.blank(column, column == "")
    if kind_of(times) == "number" and not np.any((times % 1 > 0) | (np.abs(times) > 2**53)):
        return column.cast(pl.Int64)
    return column
