"""A table's rows, each with a prediction, probabilities and an error bound."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from .._arrays import groups
from .._errors import listed, quoted
from .._files.formats.header import name_key
from .._files.messages import UserError
from .._files.table import Table
from .._files.values.cells import as_text
from .._model import inside
from .._model.inside import Model
from .models import class_named
from .queries import Query

_DECIMALS = 6
_REASONS = 3
_MOST_FIGURES = 4_000_000  # held at once: rows × classes, and × columns for reasons


@dataclass(frozen=True)
class Extras:
    """The further columns that were asked for.

    Attributes:
        sets: The confidence of each row's set of classes.
        threshold: The class to flag, or None for the rarer one, and from which probability on.
    """

    sets: float | None = None
    explain: bool = False
    threshold: tuple[str | None, float] | None = None


class Predictions:
    """Any fault in the table is raised when this is made, before the first row is written."""

    def __init__(self, model: Model, table: Table, query: Query, extras: Extras) -> None:
        self.model, self.table, self.query, self.extras = model, table, query, extras
        self.classes = model.classes_
        self.names = pl.Series([str(label) for label in self.classes])
        self.flagged = self._flagged_class()
        self.period = np.empty(len(table), np.intp)  # each row's place in `query.periods`
        for position, period in enumerate(query.periods):
            self.period[period.rows] = position
        self.bounds = self._bounds()
        added = ["prediction", *(f"probability_{name}" for name in self.names), "error_bound"]
        added += ["flagged"] * (self.flagged is not None)
        added += ["prediction_set"] * (extras.sets is not None)
        added += [f"reason_{rank + 1}" for rank in range(_REASONS * extras.explain)]
        self.header = [*_input_names(table, added), *added]

    def batches(self) -> Iterator[list[pl.Series]]:
        """Columns in the order of `header`."""
        figures = len(self.classes) * (self.query.X.width if self.extras.explain else 1)
        size, start = max(_MOST_FIGURES // figures, 1), 0
        for batch in self.table.batches():
            given = [as_text(c) for c, name in zip(batch, self.table.names, strict=True) if name]
            for offset in range(0, len(batch[0]), size):
                cells = [column.slice(offset, size) for column in given]
                rows = slice(start, start := start + len(cells[0]))
                yield [*cells, *self._answers(rows)]

    def _answers(self, rows: slice) -> list[pl.Series]:
        X, period = self.query.X[rows], self.period[rows]
        members = groups(period)
        parts = [self._of_one_period(X[some], int(period[some[0]])) for some in members]
        return pl.concat(parts)[np.argsort(np.concatenate(members))].get_columns()

    def _of_one_period(self, X: pl.DataFrame, period: int) -> pl.DataFrame:
        task = self.query.periods[period].task
        probabilities = self.model.predict_proba(X, task=task)
        predicted = self._predicted(X, task, probabilities)
        figures = (*probabilities.T, np.full(len(X), self.bounds[period]))
        columns = [self.names.gather(predicted)]
        columns += [pl.Series(values, nan_to_null=True).round(_DECIMALS) for values in figures]
        if self.extras.threshold and self.flagged is not None:
            flags = probabilities[:, self.flagged] >= self.extras.threshold[1]
            columns.append(pl.Series(flags))
            predicted = np.where(flags, self.flagged, 1 - self.flagged)  # what reasons are for
        if self.extras.sets is not None:
            sets = self.model.predict_set(X, task=task, confidence=self.extras.sets)
            rows, members = sets.nonzero()  # no set is empty
            pairs = pl.DataFrame({"row": rows, "name": self.names.gather(members)})
            joined = pairs.group_by("row", maintain_order=True).agg(pl.col("name").str.join("|"))
            columns.append(joined["name"])
        if self.extras.explain:
            columns += self._reasons(X, task, predicted)
        return pl.DataFrame({str(position): column for position, column in enumerate(columns)})

    def _predicted(self, X: pl.DataFrame, task: object, probabilities: np.ndarray) -> np.ndarray:
        """The position of each row's class by `predict`, which is asked only where in doubt."""
        best = probabilities.argmax(axis=1)
        tied = (probabilities >= probabilities.max(axis=1, keepdims=True) - 1e-9).sum(axis=1) > 1
        unsure = np.flatnonzero(tied | (self.model.class_weight is not None))
        if len(unsure):
            best[unsure] = self.classes.searchsorted(self.model.predict(X[unsure], task=task))
        return best

    def _reasons(self, X: pl.DataFrame, task: object, predicted: np.ndarray) -> list[pl.Series]:
        explanation = self.model.explain(X, task=task)
        texts = [
            [f"{reason.column} ({reason.effect:+.2g})" for reason in reasons] + [None] * _REASONS
            for reasons in explanation.top(_REASONS, of_class=self.classes[predicted])
        ]
        return [
            pl.Series([row[rank] for row in texts], dtype=pl.String) for rank in range(_REASONS)
        ]

    def _bounds(self) -> list[float]:
        """For each period its own bound, unless its rows are unlike those that were learned."""
        model, bounds = self.model, []
        for span in self.query.checks(model):
            least = 0.0
            for finding in span.findings:
                self.table.notices.warn(finding["text"])
            if span.findings:
                least = model.error_bound(span.periods[-1].task, X=span.X)
            for period in self.table.notices.progress(span.periods, "Bounding", len(span.periods)):
                early = self.query.early[period.rows[0]]
                bounds.append(np.nan if early else max(least, model.error_bound(period.task)))
        return bounds

    def _flagged_class(self) -> int | None:
        if self.extras.threshold is None:
            return None
        word, threshold = self.extras.threshold
        if len(self.classes) != 2:
            raise UserError(
                f"--threshold needs a model of two classes, and this one has {len(self.classes)}"
            )
        if word is not None:
            return class_named(word, self.classes, "--threshold")
        rarer = int(np.mean(inside.held(self.model).y == self.classes[1]) <= 0.5)
        self.table.notices.note(
            f"flagged the rows where the rarer class, {quoted(self.names[rarer])}, has a "
            f"probability of {threshold:g} or more; for the other, pass "
            f"--threshold {self.names[1 - rarer]}={threshold:g}"
        )
        return rarer


def _input_names(table: Table, added: list[str]) -> list[str]:
    """The table's column names, changed where ours would repeat them."""
    ours = set(map(name_key, added))
    names, renamed = [], []
    for name in filter(None, table.names):
        if name_key(name) in ours:
            while name_key(name) in ours or name in table.names:
                name = f"input_{name}"
            renamed.append(name)
        names.append(name)
    if renamed:
        table.notices.note(f"columns named like the new ones were written as {listed(renamed)}")
    return names
