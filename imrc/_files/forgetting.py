"""The ids and periods that `imrc forget` is given, as `forget` takes them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._errors import quoted
from .._model import inside
from .._model.inside import Model
from .formats.opening import open_table
from .messages import Notices, UserError
from .recipe import Recipe
from .table import ReadOptions


def ids_in(path: Path, options: ReadOptions, name: str | None, notices: Notices) -> list[str]:
    """From the column that has the `name` of the model's ids, or from a plain list."""
    table = open_table(path, [name] if name else [], options, notices, may_be_empty=True)
    own, columns = name and table.get(name), [column for column in table.names if column]
    if not own and len(columns) > 1:
        wanted = f"a column {quoted(name)}, or " * bool(name)
        raise UserError(f"{path} has {len(columns)} columns; it needs {wanted}one id on each line")
    ids = table.text(own or columns[0], ()).drop_nulls().to_list() if len(table) else []
    return ids if own else [*columns, *ids]  # a list has no header, so its first line is an id too


def periods_named(names: Sequence[str], model: Model, recipe: Recipe | None) -> np.ndarray:
    """The tasks that `imrc inspect` shows under these names."""
    held = list(map(recipe.periods.name, model.tasks_)) if recipe else inside.task_names(model)
    if unknown := [name for name in names if name not in held]:
        raise UserError(
            f"the model has no period {quoted(unknown[0])}; they run from {held[0]} to {held[-1]}"
        )
    return model.tasks_[[held.index(name) for name in dict.fromkeys(names)]]
