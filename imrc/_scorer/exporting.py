"""From a model's state to the contents of a scoring file. Nothing else enters one."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from .._answers import bounds
from .._data.features import Features
from .._errors import InputError, listed, warn
from .._model.decision import Decision
from .._model.state import State
from .._storage import schema
from .._storage.container import Contents
from . import layout
from .imitation import imitate, imitate_sparse
from .outline import FEWEST_IN_ALL, Outline

_LEAST_AGREEMENT = 0.9  # a sound imitation of a rule with many near ties still reaches this
_RECIPE = "imrc.cli"  # where the command line keeps how it read its files, in the metadata


def encode(state: State, task: Any, decision: Decision, metadata: Any) -> Contents:
    history, features, (position, steps) = state.history, state.features, state.place(task)
    metadata = _without_traces(schema.check_metadata(metadata))
    if len(history.rows) < FEWEST_IN_ALL:
        raise InputError(
            f"a scoring file needs {FEWEST_IN_ALL} rows to hide each among the others, and the "
            f"model has learned {len(history.rows)}; save the model instead"
        )
    rule = state.rule(position, "all", steps)
    rows = seen = rule._learned_rows
    if features.sparse:
        function = imitate_sparse(rule, history)
    else:
        outline = Outline.of(history)
        function, seen = imitate(rule, history, position, outline), outline.blurred(rows)
        features = _without_sample(replace(features, columns=outline.columns(features.columns)))
    facts = layout.Facts(
        _name(state, task),
        bounds.assess(state, bounds.ask(state, task, layout.CONFIDENCE, decision, None)).bound,
        float(np.mean(decision.apply(rule, rows) == decision.apply(function, seen))),
        metadata,
    )
    if facts.agreement < _LEAST_AGREEMENT:
        warn(
            UserWarning(
                f"the scoring file predicts as the model does on only {facts.agreement:.0%} of its "
                "nearest training rows, as when the model rests on levels or words that fewer than "
                "five rows have. Test the file before you serve it"
            )
        )
    return layout.encode(features, history.classes.labels, function, decision, facts)


def _name(state: State, task: Any) -> Any:
    """A task as JSON can hold it: a number, or else text such as 2024-Q1."""
    history, axis = state.history, state.history.axis
    if axis.kind in ("number", "category"):
        label = np.asarray(history.label(-1) if task is None else task).item()
        return label if isinstance(label, int | float) else str(label)
    return axis.name(history.keys[-1] if task is None else axis.locate(task, 1)[0])


def _without_sample(features: Features) -> Features:
    """A transformer's reasons ask its sample only for each category's commonest level."""
    if features.filling is None:
        return features
    columns = features.columns
    if named := [columns.labels[j] for j in columns.categories]:
        kept = f"the scoring file names every level of {listed(named)}, however rare"
        warn(UserWarning(f"{kept}, since the transformer takes them all"))
    return replace(features, sample=features.commonest_levels()[None])


def _without_traces(metadata: dict[str, Any]) -> dict[str, Any]:
    """A recipe has digests of files, times of single rows, and means that may be of one cell."""
    metadata = copy.deepcopy(metadata)
    if recipe := metadata.get(_RECIPE):
        recipe["learned"] = []
        recipe["periods"] |= {"starts": [], "end": None, "filled": 0}
        for column in recipe["columns"]:
            column["size"] = column.get("size") and float(f"{column['size']:.1g}")
    return metadata
