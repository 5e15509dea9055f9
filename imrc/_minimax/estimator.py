"""The public face of the minimax classifier. Its variants are imported by the first `fit`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _arguments as check
from .._errors import ConstantRuleWarning, warn
from .._model.estimator import Estimator
from .advice import on_a_constant_rule
from .task_model import MinimaxTaskModel

if TYPE_CHECKING:
    from .._learning.state import State
    from .learner import MinimaxLearner, Settings


class IMRC(Estimator[MinimaxTaskModel]):
    """The incremental minimax risk classifier of Álvarez, Mazuelas and Lozano (NeurIPS 2023).

    It tracks the mean τ of each class's features forward and backward in time, and gives each task
    the linear rule with the least worst-case loss over the distributions near its τ. `AutoIMRC` is
    usually more accurate.

    Args:
        variant: "robust" takes raw columns, and its uncertainty set is never empty. "published" is
            the paper's method exactly, which needs numbers of comparable scales.
        loss: Under "0-1", `predict_proba` is the randomised rule and no estimate of a probability.
            Under "log" it is one, and risks are in nats. The published variant has only "0-1".
        lambda0: The half-width of the uncertainty set, in standard errors. None is 1 for the
            published variant. The robust one then widens its set the less the features tell.
        window: How many of the latest changes between tasks the drift is measured on. None is 2
            for the published variant, and all that are within its reach for the robust one.
        backward_steps: How many later tasks a task learns from; None for all.
        max_iter: The iterations of the solver. The robust variant stops earlier once it converges.
        solver: "subgradient" for the variant's compiled solver, or "exact" for SciPy's, which is
            far slower. Where the published set is empty, "exact" warns and uses the other.
        features: "linear", or a transformer such as `RandomFourierFeatures()`. A copy of it is
            fitted on the first task, unless it is fitted already. "standardized" makes the
            published variant scale even a table of numbers alone, as the robust one always does.
        max_tasks: Forget the rows and classifiers of all but this many tasks.
        n_jobs: Threads for independent solves; −1 for all processors. Results do not change.
        every: "day", "week", "month", "quarter" or "year": group dates into tasks by the calendar.
        class_weight: "balanced" or a dict by label. It moves the decision of `predict`, and
            changes neither the scores nor the probabilities.
        allow_far_tasks: Learn a task that lies over a hundred usual gaps after all others, which
            is otherwise refused as a slip.
    """

    _name = "IMRC"
    _task_model_type = MinimaxTaskModel
    _has_warned = False  # of a constant rule, which it does once after each `fit`

    def __init__(
        self,
        *,
        variant: str = "robust",
        loss: str = "0-1",
        lambda0: float | None = None,
        window: int | None = None,
        backward_steps: int | None = 3,
        max_iter: int = 2000,
        solver: str = "subgradient",
        features: Any = "linear",
        max_tasks: int | None = None,
        n_jobs: int | None = None,
        every: str | None = None,
        class_weight: Any = None,
        allow_far_tasks: bool = False,
    ) -> None:
        super().__init__(features, max_tasks, n_jobs, every, class_weight, allow_far_tasks)
        self.variant = variant
        self.loss = loss
        self.lambda0 = lambda0
        self.window = window
        self.backward_steps = backward_steps
        self.max_iter = max_iter
        self.solver = solver

    @staticmethod
    def _learner_type(settings: Settings, *parts: Any) -> MinimaxLearner:
        if settings.variant == "published":
            from .published import PublishedLearner

            return PublishedLearner(settings, *parts)
        from .robust import RobustLearner

        return RobustLearner(settings, *parts)

    def _settings(self) -> Settings:
        from .._data.features import feature_option
        from .learner import Settings

        settings = Settings(
            check.option("variant", self.variant, "robust", "published"),
            check.option("loss", self.loss, "0-1", "log"),
            check.number("lambda0", self.lambda0, zero=True, or_else=(None,)),
            check.count("window", self.window, or_else=(None,)),
            check.count("backward_steps", self.backward_steps, 0, or_else=(None,)),
            check.count("max_iter", self.max_iter),
            check.option("solver", self.solver, "subgradient", "exact"),
            feature_option(self.features, "linear", "standardized"),
        )
        if settings.variant == "published" and settings.loss != "0-1":
            raise ValueError(
                f'loss={settings.loss!r} needs variant="robust"; the published method has only the '
                "0-1 loss"
            )
        return settings

    def _adopt(self, state: State, afresh: bool) -> None:
        """Warns first, so that a warning which is raised as an error leaves the model as it was."""
        if afresh or not self._has_warned:
            advice = on_a_constant_rule(state.learner, self._class_weights(state))
            if advice is not None:
                warn(ConstantRuleWarning(advice))
            self._has_warned = advice is not None
        super()._adopt(state, afresh)
