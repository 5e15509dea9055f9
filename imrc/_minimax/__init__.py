"""The public face of the minimax classifier: `IMRC`, and the task models that it gives."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from .. import _arguments as check
from .._arrays import Floats, read_only, spread
from .._builds import core
from .._data.features import feature_option
from .._data.frames import matrix, vector
from .._errors import ConstantRuleWarning, EmptyUncertaintySetWarning, warn
from .._estimator import Estimator
from .._model.decision import Decision
from .._model.rule import TaskModel
from .._model.state import State
from . import programs
from .published import Published
from .robust import Robust
from .rule import NEVER, MinimaxRule, Problem, Settings

# A rule is tried on up to 300 rows of the latest three tasks. On fewer than 20, even a sound rule
# may happen to give one class.
_TASKS_TRIED, _MOST_ROWS, _FEWEST_ROWS = 3, 300, 20
_UNLIKE_SCALES = 30  # features this many times larger or smaller than 1 defeat the solver's steps


class MinimaxTaskModel(TaskModel):
    """Adds the paper's quantities, each of shape (classes, features + 1), the constant first.

    A class that does not exist yet has zeros, and in `mu` a constant of −1e30. The features
    are those of `rows`: a table's or a transformer's, standardised unless the published variant
    takes them as they are.

    >>> one = imrc.IMRC().fit([[-2.0], [2.0], [-1.0], [3.0]], list("abab")).task_model()
    >>> one.tau[:, 0].tolist()
    [0.5, 0.5]
    """

    _rule: MinimaxRule

    @property
    def tau(self) -> Floats:
        """The tracked expectation of Φ."""
        return read_only(self._rule.widened(self._problem.tau))

    @property
    def s(self) -> Floats:
        """The mean squared error of `tau`."""
        return read_only(self._rule.widened(self._problem.s))

    @property
    def lambda_(self) -> Floats:
        """The half-widths of the uncertainty set, λ0 √s."""
        return read_only(self._rule.widened(self._problem.lambda_))

    @property
    def mu(self) -> Floats:
        """The classifier's parameters."""
        return read_only(self._rule.widened(self._rule.mu, NEVER))

    @property
    def rows(self) -> Floats:
        """The rows that the uncertainty set ranges over, as features."""
        return read_only(self._problem.X.copy())

    @property
    def marginal(self) -> Floats | None:
        """The probability of each of `rows` throughout the set; None for the published variant."""
        marginal = self._problem.marginal
        return None if marginal is None else read_only(marginal)

    @property
    def objective(self) -> float:
        """The value f(μ) that the solver reached. It is no risk if the set is empty."""
        return self._rule.objective

    @cached_property
    def minimax_risk(self) -> float:
        """`objective`, the most that `predict_proba` can lose on any distribution in the set.

        Under 0-1 loss that is the error of drawing a class from it, and under log loss it is in
        nats. Those distributions lie on `rows`, so it is no bound on new rows: see `error_bound`.
        The published variant's set may be empty. Then this is NaN, with a warning that says why.
        """
        X, tau, _, lambda_, marginal, _ = self._problem
        if not programs.is_empty(X, tau, lambda_, marginal):
            return self.objective
        warn(
            EmptyUncertaintySetWarning(
                f"minimax_risk is NaN for task {self.task}: no distribution on its {len(X):,} "
                f"rows has all {tau.size:,} moments that were tracked from other tasks, so the set "
                "is empty. The rule still classifies, and error_bound still bounds its error. A "
                'larger lambda0 widens the set, and with using="single" it is never empty'
            )
        )
        return math.nan

    def optimality_gap(self) -> float:
        """How far `objective` lies above an exact solver's optimum; NaN for an empty set."""
        solution = self._problem.exact()
        return math.nan if solution is None else max(self.objective - solution[1], 0.0)

    def error_range(self, rule: Any = "randomized") -> tuple[float, float]:
        """The lowest and highest error of a rule over the uncertainty set; NaN if that is empty.

        Args:
            rule: "randomized" (`predict_proba`), "argmax" (`predict`), or any function that
                takes `rows` and gives a label, or a probability per class, for each.
        """
        X, tau, _, lambda_, marginal, _ = self._problem
        scores = self._rule.feature_scores(X)
        if callable(rule):
            chances = self._chances(rule(X.copy()))
        elif check.option("rule", rule, "randomized", "argmax") == "argmax":
            chances = self._chances(self.classes_[core.best_class(scores)])
        else:
            chances = self._rule.randomised(scores)
        return programs.error_range(X, tau, lambda_, chances[:, self._rule.columns], marginal)

    @cached_property
    def _problem(self) -> Problem:
        return self._rule.problem

    def _chances(self, answers: Any) -> Floats:
        shape = (len(self._problem.X), len(self.classes_))
        if np.ndim(answers) == 1:
            chances = vector(answers, "the rule's answer", shape[0])[:, None] == self.classes_
        else:
            chances = matrix(answers, "the rule's answer")
        if chances.shape != shape or chances.min() < 0 or not np.allclose(chances.sum(axis=1), 1):
            raise ValueError(
                f"rule must give each of the {shape[0]} rows a label from classes_, "
                f"or {shape[1]} probabilities that sum to 1"
            )
        return chances.astype(np.float64)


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
        threshold: Predict a class wherever its probability is at least this, such as
            {"fraud": 0.2}. A plain number is for the rarer of two classes. Like `class_weight`, it
            may be changed on a fitted model.
        allow_far_tasks: Learn a task that lies over a hundred usual gaps after all others, which
            is otherwise refused as a slip.

    >>> X, y = [[-2.0], [2.0], [-1.0], [3.0]] * 2, list("ab") * 4
    >>> model = imrc.IMRC().fit(X, y, task=[2020] * 4 + [2021] * 4)
    >>> model.predict([[2.5]], task=2022).tolist()
    ['b']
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
        threshold: Any = None,
        allow_far_tasks: bool = False,
    ) -> None:
        super().__init__(
            features, max_tasks, n_jobs, every, class_weight, threshold, allow_far_tasks
        )
        self.variant = variant
        self.loss = loss
        self.lambda0 = lambda0
        self.window = window
        self.backward_steps = backward_steps
        self.max_iter = max_iter
        self.solver = solver

    def _method(self) -> Published | Robust:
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
        return Published(settings) if settings.variant == "published" else Robust(settings)

    def _adopt(self, state: State, afresh: bool = False) -> Self:
        """Warns first, so that a warning which is raised as an error leaves the model as it was."""
        if afresh or not self._has_warned:
            advice = _advise_on_a_constant_rule(state, self._decision(state))
            if advice is not None:
                warn(ConstantRuleWarning(advice))
            self._has_warned = advice is not None
        return super()._adopt(state, afresh)


def _advise_on_a_constant_rule(state: State, decision: Decision) -> str | None:
    """What to say if the latest rule gives one class to all recent rows, which have several.

    The robust variant does that only where it has found nothing better, which is no fault. But
    under 0-1 loss it then gives the other classes no chance for a weight or a threshold to act on.
    """
    history, last, settings = state.history, state.last, state.method.settings
    is_robust = settings.variant == "robust"
    if is_robust and (not decision.code or settings.loss == "log"):
        return None
    span = history.span(max(last - _TASKS_TRIED + 1, 0), last)
    rows = span.start + spread(span.stop - span.start, _MOST_ROWS)
    latest = history.batch(last).y
    if len(rows) < _FEWEST_ROWS or np.all(latest == latest[0]):
        return None
    rule: Any = state.rule(last)
    for some in (rows[spread(len(rows), _FEWEST_ROWS)], rows):  # a few are quicker, and mostly do
        predicted = (decision if is_robust else Decision()).apply(rule, history.rows["X"][some])
        if np.any(predicted != predicted[0]):
            return None

    if is_robust:
        remedy = 'For class_weight or threshold to count, try loss="log"'
    elif settings.features == "linear" and not (
        1 / _UNLIKE_SCALES < (size := np.abs(rule.problem.X).max()) < _UNLIKE_SCALES
    ):
        remedy = f'The features reach {size:.3g}, so try features="standardized"'
    else:
        remedy = f"Try a smaller lambda0, such as {state.method.choices(state)['lambda0'] / 10:g}"
    return (
        f"the rule of task {history.label(last)} is constant: it predicts "
        f"{history.classes.labels[predicted[0]]} for every recent row, although the task has "
        f"several classes. {remedy}, or use AutoIMRC, which also suits a rare class"
    )
