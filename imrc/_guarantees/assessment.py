"""From a caller's question to its answer: the bound, widened by what a check of the rows finds."""

from typing import Any, NamedTuple

from .._model.state import State
from . import bounds
from .bounds import NO_EVIDENCE, Question
from .checking import inspected
from .findings import Finding
from .reference import sample

_DOUBTED_ROWS = 4000  # of the rows at hand; their mean doubt is then exact to about 0.003


class Assessment(NamedTuple):
    estimate: float
    bound: float
    findings: tuple[Finding, ...] = ()


def assessed(state: State, question: Question, X: Any = None) -> Assessment:
    """With mapped rows, of the error on those rows."""
    mistake = question.mistake
    if X is None:
        return Assessment(*bounds.verdict(state, question))

    rule = question.rule(state)
    findings, changed = inspected(state, X, rule, question)
    if mistake.of_class is not None:  # every prediction that a fault changed may be of this class
        return Assessment(*(NO_EVIDENCE if findings else bounds.verdict(state, question)), findings)

    question, verdicts = question._replace(rows=X.shape[0]), []
    if state.method.calibrated:
        probabilities = rule.probabilities(X[sample(X.shape[0], _DOUBTED_ROWS)])
        doubt = float(mistake.answers(probabilities)[1].mean())
        verdicts.append(bounds.verdict(state, question._replace(doubt=doubt)))
    if findings or not verdicts:  # a rule may be sure of rows unlike any that it knows
        verdicts.append(bounds.verdict(state, question))
    estimate, bound = max(verdicts, key=lambda verdict: verdict.bound)
    # At worst, each prediction that a fault has changed was right before.
    return Assessment(min(estimate + changed, 1.0), min(bound + changed, 1.0), findings)
