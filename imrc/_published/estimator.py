"""The public face of the published method. The method itself is imported by the first `fit`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from .._model.estimator import Estimator
from .._util import parameters as check
from .._util.errors import ConstantRuleWarning, warn
from .advice import on_a_constant_rule
from .task_model import MinimaxTaskModel

if TYPE_CHECKING:
    from .._learning.state import Lesson
    from .learner import PublishedLearner, Settings


class IMRC(Estimator[MinimaxTaskModel]):
    """The incremental minimax risk classifier of Álvarez, Mazuelas and Lozano (NeurIPS 2023).

    It behaves as published. Numbers alone are taken as they are, so they need comparable scales.
    If the first task has a category or a gap, numbers are standardised, levels become indicators,
    and a gap takes the task's mean and an indicator. `predict_proba` is the paper's randomised
    rule and no estimate of a probability. `AutoIMRC` is usually more accurate.

    Args:
        lambda0: The half-width of the uncertainty set, in standard errors.
        window: How many of the latest changes between tasks d² is averaged over.
        backward_steps: How many later tasks a task learns from; None for all.
        max_iter: Iterations of the subgradient solver.
        solver: "subgradient", or "exact" for a linear program. Where the uncertainty set is
            empty, "exact" warns and uses the subgradient rule.
        features: "linear"; "standardized" to scale even a table of numbers alone; or a transformer
            such as `RandomFourierFeatures()`. A copy of it is fitted on the first task, unless it
            is fitted already.
        max_tasks: Forget the rows and classifiers of all but this many tasks.
        n_jobs: Threads for independent solves; −1 for all processors. Results do not change.
        every: "day", "week", "month", "quarter" or "year": group dates into tasks by the calendar.
        class_weight: "balanced" or a dict by label. It moves the decision of `predict`, and
            changes neither the scores nor the probabilities.
    """

    _name = "IMRC"
    _task_model_type = MinimaxTaskModel
    _has_warned = False  # of a constant rule, which it does once after each `fit`

    def __init__(
        self,
        *,
        lambda0: float = 1.0,
        window: int = 2,
        backward_steps: int | None = 3,
        max_iter: int = 2000,
        solver: str = "subgradient",
        features: Any = "linear",
        max_tasks: int | None = None,
        n_jobs: int | None = None,
        every: str | None = None,
        class_weight: Any = None,
    ) -> None:
        super().__init__(features, max_tasks, n_jobs, every=every, class_weight=class_weight)
        self.lambda0 = lambda0
        self.window = window
        self.backward_steps = backward_steps
        self.max_iter = max_iter
        self.solver = solver

    @staticmethod
    def _learner_type(*parts: Any, **named: Any) -> PublishedLearner:
        from .learner import PublishedLearner

        return PublishedLearner(*parts, **named)

    def _settings(self) -> Settings:
        from .._data.features import feature_option
        from .learner import Settings

        return Settings(
            check.number("lambda0", self.lambda0, zero=True),
            check.count("window", self.window),
            check.count("backward_steps", self.backward_steps, 0, or_else=(None,)),
            check.count("max_iter", self.max_iter),
            check.option("solver", self.solver, "subgradient", "exact"),
            feature_option(self.features, "linear", "standardized"),
        )

    def _learn(self, lesson: Lesson, afresh: bool) -> Self:
        super()._learn(lesson, afresh)
        if afresh or not self._has_warned:
            advice = on_a_constant_rule(self._fitted().learner)
            self._has_warned = advice is not None
            if advice is not None:
                warn(advice, ConstantRuleWarning)
        return self
