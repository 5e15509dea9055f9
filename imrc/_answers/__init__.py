"""An estimator's methods that say how wrong its classifiers may be, and why they answer so."""

from typing import Any

import numpy as np

from .._arguments import confidence_level
from .._arrays import Array
from .._model.ledger import ranks
from .._model.rule import Rule
from .._system import allowing
from . import bounds, explain
from .bounds import Summary
from .check import Check
from .predict import Predicting


class Answering(Predicting):
    def error_bound(
        self, task: Any = None, confidence: float = 0.95, *, X: Any = None, of_class: Any = None
    ) -> float:
        """An upper bound on the error of `predict` on one past, current or future task.

        It foresees no change that the labels have not begun to show. With little evidence it is
        wide, up to 1.

        Args:
            task: One label; None is the latest task.
            confidence: How often the bound should hold.
            X: Rows of that task, without labels. The bound is then on the share of these rows that
                `predict` gets wrong. It follows how hard `AutoIMRC` finds them, and is wider where
                they are few or `check` has a finding.
            of_class: A label. The bound is then on the share of that class that `predict` misses.
        """
        state, confidence = self._fitted(), confidence_level(confidence)
        question = bounds.ask(state, task, confidence, self._decision(state), of_class)
        with allowing(self.n_jobs):
            if X is None:
                return bounds.assess(state, question).bound
            return bounds.assess_rows(state, question, X).bound

    def mean_error_bound(self, confidence: float = 0.95) -> float:
        """An upper bound on the mean error of the forecasts made before each task's labels came.

        It holds at all times at once under any drift, if rows are independent within a task.
        """
        track = self._fitted().track
        return bounds.mean_error_bound(track.tested, track.mistakes, confidence_level(confidence))

    def predict_set(self, X: Any, task: Any = None, confidence: float = 0.9) -> Array:
        """Booleans, rows × `classes_`: for each row, a set of classes that should hold its label.

        If each task's sets are asked for before its labels are learned, they miss at most
        1 − `confidence` of the labels in the long run, under any drift. A set always has the most
        probable class. `task` is one label, or one for each row.
        """
        state = self._fitted()
        least = state.least_rank(confidence_level(confidence))

        def members(rule: Rule, rows: Any) -> Array:
            sets = np.full((rows.shape[0], len(state.history.classes.labels)), least == 0)
            if least and len(sets):
                present, beliefs = state.beliefs(state.last, rule.scores(rows))
                sets[:, present] = ranks(beliefs) >= least
            return sets

        return self._answers(state, members, X, task)

    def check(self, X: Any, task: Any = None) -> Check:
        """Before their labels come: are these rows of one task like the rows that were learned?

        It names each column that shifted, changed units, went empty or constant, gained unknown
        levels or a placeholder, or lost its relation to the others, and any jump in the predicted
        class shares. A move like those between earlier tasks is no finding. Of many rows it looks
        at a sample.
        """
        state = self._fitted()
        question = bounds.ask(state, task, 0.5, self._decision(state), None)
        with allowing(self.n_jobs):
            assessed = bounds.assess_rows(state, question, X)
        return Check(assessed.findings, assessed.estimate, dict(assessed.columns))

    def summary(self, confidence: float = 0.95) -> Summary:
        """A row for each task: rows, ESS, estimated error, error bound and drift."""
        state, confidence = self._fitted(), confidence_level(confidence)
        with allowing(self.n_jobs):
            return bounds.summarise(state, confidence, self._decision(state))

    def importance(self, task: Any = None) -> dict[str | int, float]:
        """Each column's share in what moves the scores of one task's classifier. They sum to 1.

        A column goes by its name, or without one by its position. The shares say what the
        classifier uses, not whether it is right to: with nothing to learn they are noise.
        """
        state = self._fitted()
        with allowing(self.n_jobs):
            return explain.importance(state, state.place(task))
