"""What `to_dict` gives, and so what `imrc evaluate --json` prints.

Programs read these keys: add new ones freely, but never rename one or change its meaning.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._arrays import groups
from ._drift import Movement
from ._estimates import Interval
from ._findings import Findings
from ._scores import Scores
from ._trial import BASELINES, VIEWS, Duel

Facts = dict[str, Any]

_SUMMARY = {"ess": "ess", "estimated_error": "error", "error_bound": "bound", "drift": "drift"}


def facts(found: Findings, verdict: dict[str, list[str]]) -> Facts:
    trial, drift = found.trial, found.drift
    return {
        "verdict": verdict,
        "drifting": drift.found,
        "changes": _changes(found),
        "errors": {
            view: {who: trial.scores[view, who].error.value for who in trial.names}
            for view in VIEWS
        },
        "comparison": {view: _best(trial.duel(view, "error", BASELINES)) for view in VIEWS},
        "skill_comparison": {view: _best(trial.duel(view, "skill", BASELINES)) for view in VIEWS},
        "other_models": {
            who: {m: _duel(trial.duel("next", m, [who])) for m in ("error", "skill")}
            for who in trial.other_models
        },
        "judged_by": found.measure,
        "rare_class": found.class_names[found.focus] if found.rare else None,
        "scores": {
            view: {who: _scores(trial.scores[view, who], found) for who in trial.names}
            for view in VIEWS
        },
        "confusion": {view: trial.scores[view, "model"].confusion.tolist() for view in VIEWS},
        "class_movement": drift.classes._asdict(),
        "leaks": [str(found.stream.columns[at].label) for at in found.leaks],
        "held_out_rows": int(np.sum(trial.tested.split == 0)),
        "tested_rows": len(trial.tested.y),
        "splits": len(trial.splits),
        "gap": found.gap,
        "method": found.method_key,
        "classes": list(found.class_names),
        "rows": len(found.stream.period),
        "label": found.label,
        "columns": [
            {
                "name": str(column.label),
                "kind": "number" if column.levels is None else "category",
                "movement": drift.inputs.within_classes.get(at, Movement())._asdict(),
                "importance": found.importance.get(column.name),
            }
            for at, column in found.stream.columns.items()
        ],
        "periods": _periods(found),
        "notices": [notice._asdict() for notice in found.notices],
    }


def _changes(found: Findings) -> Facts:
    drift = found.drift

    def labels(positions: list[int]) -> list[str]:
        return [str(found.stream.columns[at].label) for at in positions]

    return {
        **drift.parts,
        "input_columns": labels([aspect.column for aspect in drift.inputs.changed]),
        "rule_columns": labels(drift.rule.columns),
        "emptiness_columns": labels(drift.inputs.emptied),
        "time_columns": labels(drift.clocks),
    }


def _periods(found: Findings) -> list[Facts]:
    """The rows, ESS, error, bound and drift are those of the first split's model."""
    trial, model, train = found.trial, found.trial.models[0], found.trial.splits[0].train
    learned = [j for j, rows in enumerate(train) if len(rows)]
    summary = dict(zip(learned, model.summary(), strict=True)) if hasattr(model, "summary") else {}
    errors = {
        int(trial.tested.period[rows[0]]): {
            view: {who: trial.marks[view, who][rows].error().value for who in trial.names}
            for view in VIEWS
        }
        for rows in groups(trial.tested.period)
    }
    shares = found.class_counts / found.class_counts.sum(axis=1, keepdims=True)
    return [
        {
            "period": name,
            "rows": len(train[j]),
            **{k: _finite(getattr(summary.get(j), f, math.nan)) for k, f in _SUMMARY.items()},
            "class_shares": dict(zip(found.class_names, shares[j].tolist(), strict=True)),
            "errors": errors.get(j),
        }
        for j, name in enumerate(found.period_names)
    ]


def _scores(scores: Scores, found: Findings) -> Facts:
    single = ("error", "skill", "auc", "average_precision")
    return {name: _interval(getattr(scores, name)) for name in single} | {
        name: dict(zip(found.class_names, map(_interval, by_class.values()), strict=True))
        for name, by_class in (("recall", scores.recall), ("precision", scores.precision))
    }


def _interval(interval: Interval) -> Facts | None:
    return None if math.isnan(interval.value) else interval._asdict()


def _duel(duel: Duel) -> Facts | None:
    if math.isnan(duel.gain):
        return None
    return {"outcome": duel.outcome, "gain": duel.gain, "margin": duel.margin}


def _best(duel: Duel) -> Facts | None:
    result = _duel(duel)
    return result and {"best_baseline": duel.rival, **result}


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
