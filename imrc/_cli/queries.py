"""A file's rows as a question to a model: their columns, their periods and their checks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._arrays import groups
from .._errors import counted, quoted
from .._files.dataset import later_columns
from .._files.messages import closest
from .._files.recipe import Recipe, latest_year
from .._files.table import Table
from .._files.values.times import is_empty, read_times
from .._model import inside
from .._model.inside import Model

# Each check may raise a false alarm, and a few rows show little, so periods are checked in spans.
_MOST_SPANS = 12
_LEAST_SPAN_ROWS = 100
_MOST_CHECKED_ROWS = 20_000


class Period(NamedTuple):
    """Rows that one classifier serves, and a task label that asks for it; None is the latest."""

    task: Any
    rows: np.ndarray


class Checked(NamedTuple):
    """The result of `model.check` on a span of periods, and the rows that it saw."""

    periods: list[Period]
    X: pl.DataFrame
    findings: list[dict[str, Any]]
    estimated_error: float


@dataclass
class Query:
    """Rows without labels.

    Attributes:
        periods: In time order. Each row is in one.
        early: The rows from before the model's first period, which were put in that one.
    """

    recipe: Recipe
    X: pl.DataFrame
    periods: list[Period]
    early: np.ndarray

    def checks(self, model: Model) -> list[Checked]:
        least = max(len(self.X) / _MOST_SPANS, _LEAST_SPAN_ROWS)
        spans: list[list[Period]] = [[]]
        in_span, left = 0, len(self.X)
        for period in self.periods:
            if in_span >= least and left >= _LEAST_SPAN_ROWS:
                spans.append([])
                in_span = 0
            spans[-1].append(period)
            in_span, left = in_span + len(period.rows), left - len(period.rows)
        checked = []
        for span in spans:
            rows = np.sort(np.concatenate([period.rows for period in span]))
            X = self.X[rows[:: 1 + len(rows) // _MOST_CHECKED_ROWS]]
            result = model.check(X, task=span[-1].task)
            findings = self._by_name(result.to_dict()["findings"])
            checked.append(Checked(span, X, findings, result.estimated_error))
        return checked

    def _by_name(self, findings: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A model of version 1 finds fault with its encoded columns, which no user knows."""
        if self.recipe.features is None:
            return findings
        names = [
            feature["name"]
            for feature in self.recipe.features
            for _ in range(feature.get("width") or 1 + feature["flagged"])
        ]
        named: dict[str | None, dict[str, Any]] = {}
        for finding in findings:
            if finding["column"] is not None:
                name = names[finding["column"]]
                text = f"Column {quoted(name)} is unlike the rows learned ({finding['kind']})."
                finding = finding | {"column": name, "text": text}
            named.setdefault(finding["column"], finding)
        return list(named.values())


def read_query(table: Table, recipe: Recipe, model: Model) -> Query:
    X = later_columns(table, recipe)
    timed, task = _tasks(table, recipe, model)
    # Each row's place in time is the position of its task plus the steps ahead of it.
    latest = len(model.tasks_) - 1
    place, labels = np.full(len(X), latest), {-1: model.tasks_[0]}
    if len(timed):
        positions, steps = inside.places_by_row(model, task, len(task))
        place[timed] = positions + steps
        places, firsts = np.unique(positions + steps, return_index=True)
        for own, first in zip(places.tolist(), firsts, strict=True):
            labels.setdefault(own, task[first])
    if (early := place < 0).any():
        table.notices.warn(
            f"{counted(int(early.sum()), 'row')} from before the model's first period "
            f"({table.some_rows(early)}) got that period's classifier and no error bound"
        )
    periods = [Period(labels.get(place[rows[0]]), rows) for rows in groups(place)]
    return Query(recipe, X, periods, early)


def _tasks(table: Table, recipe: Recipe, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a time, and the task of each."""
    latest = recipe.periods.name(model.tasks_[-1])
    name = recipe.time and table.get(recipe.time)
    if not name:
        if recipe.time is not None:
            guess = closest(recipe.time, table.names, 0.75)
            table.notices.note(
                f"{table.path} has no column {quoted(recipe.time)}"
                + (f" (only {quoted(guess)})" if guess else "")
                + f", so all rows count as the latest period, {latest}"
            )
        elif recipe.periods.unit != "rows":
            table.notices.note(f"without --time, all rows count as the latest period, {latest}")
        return np.empty(0, int), np.empty(0)
    times = read_times(table, name, recipe.periods.kind, latest_year(model))
    empty = is_empty(times)
    if empty.any():
        table.notices.note(
            f"{counted(int(empty.sum()), 'row')} without a time ({table.some_rows(empty)}) "
            f"went to the latest period, {latest}"
        )
    timed = np.flatnonzero(~empty)
    return timed, recipe.periods.tasks(times[timed]) if len(timed) else np.empty(0)
