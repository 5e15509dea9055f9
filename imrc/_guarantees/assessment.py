"""From a caller's question to its answer: the bound, widened by what a check of the rows finds."""

from typing import Any, NamedTuple

import numpy as np

from .._data.classes import Classes
from .._learning.state import State
from . import bounds
from .bounds import NO_EVIDENCE, Question
from .checking import inspected
from .evidence import Mistake
from .findings import Finding

_LABELS_SHOWN = 20


class Assessment(NamedTuple):
    estimate: float
    bound: float
    findings: tuple[Finding, ...] = ()


def question(
    state: State, task: Any, confidence: float, class_weight: Any, of_class: Any = None
) -> Question:
    position, steps = state.place(task)
    if task is not None and not steps:  # inside a gap, an old rule serves as a forecast does
        steps = state.steps_past(task)
    code = None if of_class is None else _code(state.learner.history.classes, of_class)
    return Question(position, steps, Mistake.under(state.learner, class_weight, code), confidence)


def assessed(state: State, question: Question, X: Any = None) -> Assessment:
    """With mapped rows, of the error on those rows."""
    learner, mistake = state.learner, question.mistake
    if X is None:
        return Assessment(*bounds.verdict(learner, question))

    rule = question.rule(learner)
    findings, changed = inspected(state, X, rule, question)
    verdicts = []
    if mistake.of_class is None:
        verdicts.append(bounds.verdict(learner, question._replace(doubt=bounds.doubt_on(rule, mistake, X))))
    if findings or not verdicts:  # a rule may be sure of rows unlike any that it knows
        verdicts.append(bounds.verdict(learner, question))
    estimate, bound = max(verdicts, key=lambda verdict: verdict.bound)
    if findings and mistake.of_class is not None:  # every changed prediction may be of this class
        return Assessment(*NO_EVIDENCE, findings)
    # At worst, each prediction that a fault has changed was right before.
    return Assessment(min(estimate + changed, 1.0), min(bound + changed, 1.0), findings)


def _code(classes: Classes, label: Any) -> int:
    """Of a class, or one that no row has for a class that was only declared."""
    labels = classes.labels.tolist()
    if np.ndim(label) == 0:
        for position, known in enumerate(classes.labels):
            if known == label:
                return int(np.append(classes.columns, position).tolist().index(position))
    shown = ", ".join(map(repr, labels[:_LABELS_SHOWN])) + ", …" * (len(labels) > _LABELS_SHOWN)
    raise ValueError(f"of_class must be one of the model's classes, {shown}; got {label!r}")
