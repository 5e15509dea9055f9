"""`AutoIMRC`: a Gaussian process and trees over rows and time, on the class indicators.

Each module imports only those above it:

    scales        how rows are measured
    sample        which rows are learned or drawn
    kernel        their covariance, and its hyperparameters
    factor        Cholesky factors
    posterior     the Gaussian process, which grows task by task
    trees, forest, boosting      randomised and boosted trees on the same rows
    calibration   from scores to probabilities
    scorecard     a logistic regression for what those leave
    stack         those, fitted to the process's held-out scores
    hindsight     what earlier forecasts teach about the next
    solve         the process and its stack
    neighbourhood what one task gains from the rows nearest in time, and leaving one out
    prior, likelihood, tuning    the choice of the hyperparameters
    borrowing     how much a task's rows count for another
    link, rule    one task's classifier
    learner       when to extend, rebuild or tune again, and over which tasks
"""

from typing import Any, cast

from .. import _arguments as check
from .._arrays import Floats
from .._data.features import feature_option
from .._data.frames import vector
from .._estimator import Estimator
from .._model.rule import TaskModel
from .learner import AutoLearner
from .sample import Settings


class AutoIMRC(Estimator[TaskModel]):
    """A classifier for evolving tasks that takes a raw table and needs no tuning.

    Its scores are a ridge regression on the class indicators, with linear and kernel terms whose
    coefficients drift. How much of each term lasts, fades or returns with a season, and which
    columns matter, is chosen by the likelihood of the labels. A forest adds sharp rules.
    Leave-one-out scores weigh the two and calibrate the result, and boosted trees learn what is
    left. A forecast trusts each part as far as it has lasted before.

    Args:
        features: "auto" has the linear and the kernel terms and the trees, and "linear" or
            "kernel" keeps one kind. A transformer's output takes the linear term; a copy of it is
            fitted on the first task, unless it is fitted already. Wide sparse rows always take the
            linear term alone.
        drift: "auto", or q: the variance of a coefficient's step per usual gap, as a share of the
            variance within a task. 0 pools all tasks. A number turns off seasons, breaks
            and the trees.
        regularization: "auto", or c: the ridge on the mean loss is c / ESS, for rows scaled to a
            mean square norm of 1. A number turns off the trees.
        max_support: "auto", or the most inducing points of one solve, up to 6,000.
            "auto" takes up to 1,000, and more for categories of many levels.
        max_tasks: Forget the rows and classifiers of all but this many tasks.
        random_state: Picks the inducing points, the trees, and the rows that tune the model.
        n_jobs: Threads for tuning, solving and predicting; −1 for all processors. Results do not
            change.
        every: "day", "week", "month", "quarter" or "year", to group dates into such tasks.
        class_weight: "balanced", or a factor for each class. It moves the decision of `predict`,
            and leaves the probabilities true.
        threshold: Predict a class wherever its probability is at least this, such as
            {"fraud": 0.2}. A plain number is for the rarer of two classes. Like `class_weight`, it
            may be changed on a fitted model.
        allow_far_tasks: Learn a task that lies over a hundred usual gaps after all others, which
            is otherwise refused as a slip.

    Example:
        >>> X, y = [[0.0], [1.0], [8.0], [9.0]] * 2, ["low", "low", "high", "high"] * 2
        >>> model = imrc.AutoIMRC().fit(X, y, task=[2023] * 4 + [2024] * 4)
        >>> model.predict([[0.5], [8.5]], task=2025).tolist()
        ['low', 'high']
    """

    _name = "AutoIMRC"
    _task_model_type = TaskModel
    _keeps_sparse = True

    def __init__(
        self,
        *,
        features: Any = "auto",
        drift: float | str = "auto",
        regularization: float | str = "auto",
        max_support: int | str = "auto",
        max_tasks: int | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
        every: str | None = None,
        class_weight: Any = None,
        threshold: Any = None,
        allow_far_tasks: bool = False,
    ) -> None:
        super().__init__(
            features, max_tasks, n_jobs, every, class_weight, threshold, allow_far_tasks
        )
        self.drift = drift
        self.regularization = regularization
        self.max_support = max_support
        self.random_state = random_state

    def row_weights(self, y: Any, task: Any, for_task: Any = None) -> Floats:
        """How much each row says about one task, for the `sample_weight` of any estimator.

        A row of that task weighs 1. Others weigh less the more the rule has drifted since, and
        nothing beyond a break. The rows of one task weigh alike, so its classes keep their balance.

        Args:
            y: The class of each row. The model need not have seen these rows.
            task: The task of each row, or one label for all.
            for_task: The task to serve: past, future, or None for the latest.
        """
        state, labels = self._fitted(), vector(y, "y")
        state.history.classes.known(labels)
        keys = state.history.axis.locate(task, len(labels))
        keys = keys.repeat(len(labels)) if len(keys) == 1 else keys
        return cast(AutoLearner, state.method).row_weights(state, keys, *state.place(for_task))

    def _method(self) -> AutoLearner:
        auto = ("auto",)
        settings = Settings(
            feature_option(self.features, "auto", "linear", "kernel"),
            check.number("drift", self.drift, zero=True, or_else=auto),
            check.number("regularization", self.regularization, or_else=auto),
            check.count("max_support", self.max_support, or_else=auto),
            check.count("random_state", self.random_state, 0),
        )
        return AutoLearner(settings)
