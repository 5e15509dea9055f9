"""What `--json` prints, and what the terminal's tables are drawn from.

Programs read these keys: add new ones freely, but never rename one or change its meaning.
"""

from __future__ import annotations

import math
from typing import Any

from .._files.dataset import Dataset
from .._files.recipe import Recipe
from .._model import inside
from .._model.inside import Model
from .queries import Checked

Facts = dict[str, Any]


def model_facts(model: Model, recipe: Recipe | None) -> Facts:
    summary = model.summary()
    names = (
        [recipe.periods.name(row.task) for row in summary] if recipe else inside.task_names(model)
    )
    periods = [
        {
            "period": name,
            "rows": int(row.rows),
            "ess": _finite(row.ess),
            "estimated_error": _finite(row.error),
            "error_bound": _finite(row.bound),
            "drift": _finite(row.drift),
        }
        for name, row in zip(names, summary, strict=True)
    ]
    return {
        "method": inside.method(model),
        "classes": [str(label) for label in model.classes_],
        "rows": sum(int(row.rows) for row in summary),
        **(_recipe_facts(recipe) if recipe else _python_facts(model)),
        "periods": periods,
    }


def evaluation_facts(compared: Facts, data: Dataset) -> Facts:
    """A comparison's own facts, and those that only the file can tell."""
    own = _recipe_facts(data.recipe)
    measured = {column["name"]: column for column in compared["columns"]}
    own["columns"] = [measured[column["name"]] | column for column in own["columns"]]
    return {**compared, **own, "unlabelled_rows": data.unlabelled}


def check_facts(checks: list[Checked], recipe: Recipe, model: Model) -> Facts:
    findings, errors, rows = [], 0.0, 0
    for periods, _, found, error in checks:
        tasks = (model.tasks_[-1] if p.task is None else p.task for p in (periods[0], periods[-1]))
        span = " to ".join(dict.fromkeys(map(recipe.periods.name, tasks)))
        findings += [finding | {"period": span} for finding in found]
        count = sum(len(period.rows) for period in periods)
        errors, rows = errors + count * error, rows + count
    return {
        "ok": not findings,
        "findings": findings,
        "estimated_error": _finite(errors / rows),
        "rows": rows,
    }


def _recipe_facts(recipe: Recipe) -> Facts:
    periods = recipe.periods
    unit = "value" if periods.unit == "name" else periods.unit
    return {
        "label": recipe.label,
        "time": recipe.time,
        "weight": recipe.weight,
        "id": recipe.row_id,
        "every": {"unit": unit, "size": periods.size or (1 if periods.dated else None)},
        "columns": [_column(c.name, c.kind) for c in recipe.columns if c.kind != "empty"],
        "left_out": recipe.left_out,
    }


def _python_facts(model: Model) -> Facts:
    named = hasattr(model, "feature_names_in_")
    return {
        "label": None,
        "time": None,
        "weight": None,
        "id": None,
        "every": model.every and {"unit": model.every, "size": 1},
        "columns": [_column(str(c.name), c.kind) for c in inside.columns(model) if named],
        "left_out": {},
    }


def _column(name: str, kind: str) -> Facts:
    return {"name": name, "kind": "category" if kind in ("category", "boolean") else "number"}


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
