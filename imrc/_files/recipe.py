"""Everything needed to read another file as the first was read, kept in the model's metadata."""

from __future__ import annotations

import copy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from .._model import inside
from .._model.inside import Model
from .columns import Column
from .messages import UserError
from .periods import Periods
from .values.spellings import folded, plain

KEY = "imrc.cli"
VERSION = 2


@dataclass
class Recipe:
    """Saved field by field, as are its periods and columns.

    Saved models must open for ever: a new field needs a default, and a change of meaning needs a
    new VERSION that still reads the old.

    Attributes:
        label: The label column; None in a model from Python, until an update names it.
        time: The time column; None if there is none.
        left_out: The reason for each column that is not used.
        missing: The spellings given with --missing.
        habits: How the first file was written; see `Table`.
        learned: A digest of each file, to notice one that is given twice.
        weight: The column of weights, if any.
        row_id: The column of ids, if any.
        features: Only in a model of version 1, which holds its columns encoded: how each one is.
    """

    label: str | None
    time: str | None
    periods: Periods
    columns: list[Column]
    left_out: dict[str, str] = field(default_factory=dict)
    keep_case: bool = False
    missing: list[str] | None = None
    habits: dict[str, str] = field(default_factory=dict)
    learned: list[str] = field(default_factory=list)
    weight: str | None = None
    row_id: str | None = None
    features: list[dict[str, Any]] | None = None

    def store(self, model: Model) -> None:
        if self.features is None:
            columns = [replace(column, levels=[]) for column in self.columns]  # the model has them
            model.metadata[KEY] = {"version": VERSION, **asdict(replace(self, columns=columns))}
            return
        for column, feature in zip(self.columns, self.features, strict=True):
            if column.kind == "category":  # new levels take the spare indicators, while they last
                keys = map(plain if self.keep_case else folded, column.levels)
                feature["levels"] = list(dict.fromkeys(keys))[: feature["width"] - 1]
        saved = {name: value for name, value in asdict(self).items() if name != "columns"}
        model.metadata[KEY] = {"version": 1, **saved}
        inside.reread_one_hot(model)


def saved_recipe(model: Model) -> Recipe | None:
    """The recipe of a model from the command line, unless Python has fitted it anew since."""
    if KEY not in model.metadata:
        return None
    try:
        fields = copy.deepcopy(dict(model.metadata[KEY]))
        version = fields.pop("version")
        if version > VERSION:
            raise UserError("the model was made by a newer imrc; upgrade imrc-learn to use it")
        if version == 1:
            columns = [_former_column(feature) for feature in fields["features"]]
        else:
            columns = [Column(**column) for column in fields.pop("columns")]
        recipe = Recipe(periods=Periods(**fields.pop("periods")), columns=columns, **fields)
    except (AttributeError, KeyError, TypeError) as error:
        raise UserError(f"the model's record of its columns is damaged ({error!r})") from None
    own = {column.name: column for column in _columns_of(model)}
    if version == 1:
        return None if own else recipe
    if list(own)[: len(columns)] != [column.name for column in columns]:
        return None
    columns += list(own.values())[len(columns) :]  # which Python has added
    for column in columns:  # Python may have taught it more
        column.levels = list(own[column.name].levels)
        if column.kind == "empty":
            column.kind = own[column.name].kind
    return recipe


def recipe_for(model: Model) -> Recipe:
    """The saved recipe, or for a model from Python one that takes its columns as they are."""
    if recipe := saved_recipe(model):
        return recipe
    if not (columns := _columns_of(model)):
        raise UserError("the model was fitted in Python without column names, so use it there")
    clock = next((str(c.name) for c in inside.columns(model) if c.kind == "clock"), None)
    return Recipe(None, clock, _periods_of(model), columns, habits={"durations": "days"})


def _former_column(feature: dict[str, Any]) -> Column:
    if feature["kind"] == "category":
        return Column(feature["name"], "category", list(feature["levels"]))
    return Column(feature["name"], "number", former_size=abs(feature["centre"]) + feature["scale"])


def _columns_of(model: Model) -> list[Column]:
    if not hasattr(model, "feature_names_in_"):
        return []
    return [
        Column(str(name), "date" if kind == "clock" else kind, list(levels))
        for name, kind, levels in inside.columns(model)
    ]


def _periods_of(model: Model) -> Periods:
    tasks = model.tasks_
    if tasks.dtype.kind in "iuf":
        return Periods("value", int(tasks.dtype.kind != "f"))
    if tasks.dtype.kind == "M" or hasattr(tasks[0], "to_timestamp"):  # pandas' periods
        return Periods(model.every or "value", dated=True)
    return Periods("name")


def latest_year(model: Model) -> int | None:
    latest = model.tasks_[-1]
    if isinstance(latest, np.datetime64):
        return 1970 + int(latest.astype("M8[Y]").astype(int))
    return getattr(latest, "year", None)
