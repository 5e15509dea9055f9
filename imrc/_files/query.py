"""A file's rows as a question to a model: where each falls in time, and its bound."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from .._arrays import Indices, groups
from .._errors import Option, quoted
from .._scorer import Scorer
from . import Model
from .file import File, ReadOptions, doubt, note
from .recipe import Recipe
from .rows import open_later, read_columns, read_model_times, to_array


@dataclass
class Query:
    """A file's rows as a question to a model.

    Attributes:
        places: For each row, the position of its task plus the steps ahead of it; −1 if it is
            before the first.
        tasks: For each place, in time order, a label that asks for it; None is the latest.
    """

    model: Model
    file: File
    recipe: Recipe
    X: pl.DataFrame
    places: Indices
    tasks: dict[int, Any]

    @classmethod
    def read(cls, path: Path, options: ReadOptions, model: Model, time: str | None) -> Self:
        file, recipe = open_later(path, options, model, time=time)
        X, history = read_columns(file, recipe), model._fitted().history
        if isinstance(model, Scorer):
            note(f"all rows count as period {model.task}, for which the scoring file was made")
            return cls(model, file, recipe, X, np.zeros(len(X), np.intp), {0: None})
        latest = f"the latest period, {recipe.period_names(model)[-1]}"
        places, labels = np.full(len(file), len(history) - 1), {}
        if name := file.get(recipe.time):
            times = read_model_times(file, name, recipe, model)
            if not (timed := times.is_not_null().to_numpy()).all():
                note(f"{file.some_rows(~timed, 'without a time')} went to {latest}")
            if timed.any():
                task = recipe.periods.tasks(to_array(times))
                keys = np.resize(history.axis.locate(task, len(task)), len(task))
                ahead = history.steps(len(history) - 1, keys)
                places[timed] = history.keys.searchsorted(keys, "right") - 1 + ahead
                found, firsts = np.unique(places[timed], return_index=True)
                labels = dict(zip(found, task[firsts], strict=True)) | {-1: model.tasks_[0]}
        elif recipe.time:
            absent = f"{file.path} has no column {quoted(recipe.time)}"
            note(f"{absent}, so all rows count as {latest}{file.hint(recipe.time)}")
        elif recipe.periods.unit != "rows":
            note("without ", Option("time"), f", all rows count as {latest}")
        if (places < 0).any():
            early = file.some_rows(places < 0, "from before the model's first period")
            doubt(f"{early} got that period's classifier and no error bound")
        return cls(model, file, recipe, X, places, {p: labels.get(p) for p in np.unique(places)})

    def name(self, place: int) -> str:
        task = self.tasks[place]
        return self.recipe.periods.name(self.model.tasks_[-1] if task is None else task)

    def check(self) -> Iterator[tuple[list[int], pl.DataFrame, Any]]:
        """For each span of periods: its places, the rows that were checked, and the result.

        Each check may raise a false alarm, and few rows show little. So there are at most twelve,
        of 100 rows or more; and more than 20,000 would show nothing new. A span counts as its
        middle period, since a column with a trend is unlike its ends.
        """
        span, size, left = [], 0, len(self.X)
        for place, rows in zip(self.tasks, groups(self.places), strict=True):
            span.append(place)
            size, left = size + len(rows), left - len(rows)
            if not left or (size >= max(len(self.X) / 12, 100) and left >= 100):
                X = self.X[np.flatnonzero(np.isin(self.places, span))[:: 1 + size // 20_000]]
                yield span, X, self.model.check(X, task=self.tasks[span[len(span) // 2]])
                span, size = [], 0

    def bounds(self, progress: Callable[..., Iterable[Any]]) -> dict[int, float]:
        """For each place its own bound, unless its rows are unlike those that were learned."""
        if isinstance(self.model, Scorer):  # it has no rows to compare these with
            return {0: self.model.error_bound()}
        bounds = {}
        for span, X, result in self.check():
            findings = result.to_dict()["findings"]
            for finding in findings:
                doubt(finding["text"])
            least = self.model.error_bound(self.tasks[span[-1]], X=X) if findings else 0.0
            for place in progress(span, "Bounding"):
                bounds[place] = max(least, self.model.error_bound(self.tasks[place]))
        return bounds | {-1: np.nan}
