"""The tables of figures, for the text form and the report alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._estimates import Interval
from ._findings import Findings
from ._trial import VIEWS
from ._words import counted, decimal, percent, printable

_MOST_CLASSES = 12  # the commonest; `to_dict` has them all


class Cell(NamedTuple):
    text: str
    interval: str = ""


class Table(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[tuple[str, list[Cell]]]

    def __str__(self) -> str:
        lines = [["", *self.header]]
        lines += [
            [name, *(f"{text} ({ends})" if ends else text for text, ends in cells)]
            for name, cells in self.rows
        ]
        lines = [[printable(text) for text in line] for line in lines]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        body = ["  ".join([n.ljust(first), *map(str.rjust, rest, widths)]) for n, *rest in lines]
        return "\n".join([self.title, *body])


def all_tables(found: Findings) -> list[Table]:
    return [table(found) for table in (_next_period, _errors, _by_class, _confusion)]


def _next_period(found: Findings) -> Table:
    trial = found.trial
    rows = []
    for who, name in trial.names.items():
        scores = trial.scores["next", who]
        figures = (scores.skill, scores.auc, scores.average_precision)
        rows.append((name, [_cell(figure, lambda v: decimal(v, 3)) for figure in figures]))
    return Table(
        "On a new period",
        "Skill is the share of the squared error of guessing that a model removes. AUC is the "
        "chance that it ranks a row of the class above another row of the period. Average "
        "precision is the share of flags that are right, averaged over thresholds.",
        ["skill", "AUC", "average precision"],
        rows,
    )


def _errors(found: Findings) -> Table:
    trial = found.trial
    return Table(
        f"Error on {counted(len(trial.tested.y), 'held-out row')}",
        "Learned from the periods up to the one tested (current), from all periods (past), or "
        "only from those before it (next).",
        list(VIEWS),
        [
            (name, [_cell(trial.scores[view, who].error, percent) for view in VIEWS])
            for who, name in trial.names.items()
        ],
    )


def _by_class(found: Findings) -> Table:
    scores = found.trial.scores["next", "model"]
    recall, precision = list(scores.recall.values()), list(scores.precision.values())
    rows = [
        (
            found.class_names[code],
            [
                Cell(f"{scores.confusion[code].sum():,}"),
                _cell(recall[code], percent),
                _cell(precision[code], percent),
            ],
        )
        for code in _shown_classes(found)
    ]
    return Table(
        f"{found.method} on a new period, by class",
        "Recall is the share of a class that is found. Precision is the share of its predictions "
        f"that are right.{_note_on_classes(found)}",
        ["rows", "recall", "precision"],
        rows,
    )


def _confusion(found: Findings) -> Table:
    counts, shown = found.trial.scores["next", "model"].confusion, _shown_classes(found)
    return Table(
        "True class (down) and predicted class (across)",
        f"Rows of new periods.{_note_on_classes(found)}",
        [found.class_names[code] for code in shown],
        [
            (found.class_names[true], [Cell(f"{n:,}") for n in counts[true, shown]])
            for true in shown
        ],
    )


def _cell(figure: Interval, shown: Callable[[float], str]) -> Cell:
    value, low, high = map(shown, figure)
    return Cell(value, "" if np.isnan(figure.value) else f"{low} to {high}")


def _shown_classes(found: Findings) -> list[int]:
    return sorted(np.argsort(-found.stream.classes.counts, kind="stable")[:_MOST_CLASSES].tolist())


def _note_on_classes(found: Findings) -> str:
    many = len(found.class_names) > _MOST_CLASSES
    return f" These are the {_MOST_CLASSES} commonest classes." if many else ""
