"""The public face of the method that tunes itself."""

from typing import Any, cast

from .._data.features import feature_option
from .._data.input import vector
from .._model.estimator import Estimator
from .._model.task_model import TaskModel
from .._util import parameters as check
from .._util.arrays import Floats
from .learner import AutoLearner
from .settings import Settings


class AutoIMRC(Estimator[TaskModel]):
    """A classifier for evolving tasks that takes raw features and needs no tuning.

    It tracks each class forward and backward in time, which gives every row a weight. On those
    rows it solves a few log-loss minimax problems, each a weighted ridge logistic regression, and
    blends them by their loss on rows that they had not seen.

    Args:
        features: "auto" blends the linear and kernel maps, and "linear" or "kernel" keeps one.
            A transformer's output takes the linear map; a copy of it is fitted on the first task,
            unless it is fitted already.
        drift: "auto", or q: the variance of a class mean's step per median gap, as a share of
            the variance within a task. 0 pools all tasks.
        regularization: "auto", or c: the ridge on the mean loss is c / ESS, for rows scaled to a
            mean square norm of 1.
        max_support: "auto", or the most rows in one solve. "auto" is 50,000 for the linear map
            and 800 to 3,200 for the kernel, which never takes more than 20,000.
        max_tasks: Forget the rows and classifiers of all but this many tasks.
        random_state: Picks the sample where rows outnumber `max_support`.
        n_jobs: Threads for independent solves; −1 for all processors. Results do not change.
    """

    _name = "AutoIMRC"
    _learner_type = AutoLearner
    _task_model_type = TaskModel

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
    ) -> None:
        super().__init__(features, max_tasks, n_jobs)
        self.drift = drift
        self.regularization = regularization
        self.max_support = max_support
        self.random_state = random_state

    def row_weights(self, y: Any, task: Any, for_task: Any = None) -> Floats:
        """How much each row says about one task, for the `sample_weight` of any estimator.

        A row of that task weighs about 1. Others weigh less the more their class has drifted
        since, and nothing beyond a break. Each class is then scaled to its share in that task.

        Args:
            y: The class of each row. The model need not have seen these rows.
            task: The task of each row, or one label for all.
            for_task: The task to serve: past, future, or None for the latest.
        """
        state, labels = self._fitted(), vector(y, "y")
        learner = cast(AutoLearner, state.learner)
        codes = learner.history.classes.known(labels)
        keys = learner.history.axis.locate(task, len(labels))
        keys = keys.repeat(len(labels)) if len(keys) == 1 else keys
        return learner.row_weights(codes, keys, *state.place(for_task))

    def _settings(self) -> Settings:
        auto = ("auto",)
        return Settings(
            feature_option(self.features, "auto", "linear", "kernel"),
            check.number("drift", self.drift, zero=True, or_else=auto),
            check.number("regularization", self.regularization, or_else=auto),
            check.count("max_support", self.max_support, or_else=auto),
            check.count("random_state", self.random_state, 0),
        )
