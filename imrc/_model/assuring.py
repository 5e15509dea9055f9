"""The methods that say how wrong a classifier may be."""

from typing import Any

from .._util import parameters
from .._util.threads import allowing
from .base import Stateful
from .summary import Summary, TaskSummary


class Assuring(Stateful):
    def error_bound(self, task: Any = None, confidence: float = 0.95) -> float:
        """An upper bound on the error of `predict` on one past, current or future task.

        It assumes that the error rate changes gradually. With little evidence it is wide, up to 1.
        """
        from .._guarantees import bounds

        state, confidence = self._fitted(), parameters.confidence_level(confidence)
        position, steps = state.place(task)
        with allowing(self.n_jobs):
            if steps:
                return bounds.forecast_bound(state.learner, steps, confidence)
            return bounds.estimate_and_bound(state.learner, position, confidence)[1]

    def mean_error_bound(self, confidence: float = 0.95) -> float:
        """An upper bound on the mean error of the forecasts made before each task's labels came.

        It holds at all times at once under any drift, if rows are independent within a task.
        """
        from .._guarantees import martingale

        total = self._fitted().learner.total
        return martingale.mean_error_bound(*total, parameters.confidence_level(confidence))

    def summary(self, confidence: float = 0.95) -> Summary:
        """A row for each task: rows, ESS, estimated error, error bound and drift."""
        from .._guarantees import bounds

        learner, confidence = self._fitted().learner, parameters.confidence_level(confidence)
        history, rows = learner.history, []
        with allowing(self.n_jobs):
            for position, size in enumerate(history.sizes(0, len(history) - 1).tolist()):
                ess, drift = learner.ess_and_drift(position)
                error, bound = bounds.estimate_and_bound(learner, position, confidence)
                rows.append(TaskSummary(history.label(position), size, ess, error, bound, drift))
        choices = learner.choices() | {"mean_error_bound": self.mean_error_bound(confidence)}
        return Summary(tuple(rows), confidence, choices)
