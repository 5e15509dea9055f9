"""The methods that say how wrong a classifier may be.

They import `_guarantees` when they are called, which keeps `import imrc` fast.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _arguments as parameters
from .._arrays import Array
from .._data.classes import Classes, checked_class_weight
from .._system import allowing
from .base import Stateful

if TYPE_CHECKING:
    from .._guarantees.bounds import Question
    from .._guarantees.findings import Check
    from .._model.state import State
    from .summary import Summary


class Assuring(Stateful):
    def error_bound(
        self, task: Any = None, confidence: float = 0.95, *, X: Any = None, of_class: Any = None
    ) -> float:
        """An upper bound on the error of `predict` on one past, current or future task.

        It assumes that the error rate changes gradually. With little evidence it is wide, up to 1.

        Args:
            task: One label; None is the latest task.
            confidence: How often the bound should hold.
            X: Rows of that task, without labels. The bound is then on the share of these rows that
                `predict` gets wrong. It is tighter where they are many and like the rows learned,
                and wider where `check` has a finding.
            of_class: A label. The bound is then on the share of that class that `predict` misses.
        """
        from .._guarantees import assessment

        state, confidence = self._fitted(), parameters.confidence_level(confidence)
        rows = None if X is None else _some_rows(state, X)
        question = self._question(state, task, confidence, of_class)
        with allowing(self.n_jobs):
            return assessment.assessed(state, question, rows).bound

    def mean_error_bound(self, confidence: float = 0.95) -> float:
        """An upper bound on the mean error of the forecasts made before each task's labels came.

        It holds at all times at once under any drift, if rows are independent within a task.
        """
        return _mean_error_bound(self._fitted(), parameters.confidence_level(confidence))

    def predict_set(self, X: Any, task: Any = None, confidence: float = 0.9) -> Array:
        """Booleans, rows × `classes_`: for each row, a set of classes that should hold its label.

        If each task's sets are asked for before its labels are learned, they miss at most
        1 − `confidence` of the labels in the long run, under any drift. A set always has the most
        probable class. `task` is one label, or one for each row.
        """
        state, confidence = self._fitted(), parameters.confidence_level(confidence)
        rows = state.mapped(X)
        members = np.empty((rows.shape[0], len(state.history.classes.labels)), bool)
        with allowing(self.n_jobs):
            for place, some in state.places(task, len(members)):
                members[some] = state.label_sets(place, rows[some], confidence)
        return members

    def check(self, X: Any, task: Any = None) -> Check:
        """Before their labels come: are these rows of one task like the rows that were learned?

        It names each column that left its range, changed units, went empty or constant, or gained
        unknown levels, and any jump in the predicted class shares. What earlier tasks did, by drift
        or by season, is no finding. Of many rows it looks at a sample.
        """
        from .._guarantees import assessment
        from .._guarantees.findings import Check

        state = self._fitted()
        rows = _some_rows(state, X)
        question = self._question(state, task, confidence=0.5)
        with allowing(self.n_jobs):
            estimate, _, findings = assessment.assessed(state, question, rows)
        return Check(findings, estimate)

    def summary(self, confidence: float = 0.95) -> Summary:
        """A row for each task: rows, ESS, estimated error, error bound and drift."""
        from .._guarantees import bounds
        from .summary import Summary, TaskSummary

        state, confidence = self._fitted(), parameters.confidence_level(confidence)
        history, rows = state.history, []
        question = self._question(state, None, confidence)
        with allowing(self.n_jobs):
            for position, size in enumerate(history.sizes(0, len(history) - 1).tolist()):
                ess, drift = state.method.ess_and_drift(state, position)
                error, bound = bounds.verdict(state, question._replace(position=position))
                rows.append(TaskSummary(history.label(position), size, ess, error, bound, drift))
        choices = state.method.choices(state) | {
            "mean_error_bound": _mean_error_bound(state, confidence)
        }
        return Summary(tuple(rows), confidence, choices)

    def _question(
        self, state: State, task: Any, confidence: float, of_class: Any = None
    ) -> Question:
        from .._guarantees.bounds import Question
        from .._guarantees.evidence import Mistake
        from .._model.track import decision_code

        position, steps = state.place(task)
        if task is not None and not steps:  # inside a gap, an old rule serves as a forecast does
            steps = state.steps_past(task)
        code = None if of_class is None else _class_code(state.history.classes, of_class)
        decision = decision_code(checked_class_weight(self.class_weight))
        mistake = Mistake(decision, code, self._class_weights(state))
        return Question(position, steps, mistake, confidence)


def _class_code(classes: Classes, label: Any) -> int:
    """Of a class; for one that was only declared, a code that no row has."""
    for position, known in enumerate(classes.labels if np.ndim(label) == 0 else ()):
        if known == label:
            return [*classes.columns.tolist(), position].index(position)
    raise ValueError(
        f"of_class must be one of the model's classes, {classes.listed()}; got {label!r}"
    )


def _mean_error_bound(state: State, confidence: float) -> float:
    from .._guarantees.martingale import mean_error_bound

    track = state.track
    return mean_error_bound(track.tested, track.mistakes, confidence)


def _some_rows(state: State, X: Any) -> Any:
    rows = state.mapped(X)
    if not rows.shape[0]:
        raise ValueError("X has no rows, so there is nothing to judge")
    return rows
