"""What a task's classifier from `IMRC` can tell besides its predictions."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from .._builds import core
from .._data.input import matrix, vector
from .._model.task_model import TaskModel
from .._util.arrays import Floats, read_only
from .._util.parameters import option
from . import programs
from .advice import warn_of_no_risk
from .minimax import NEVER, MinimaxRule


class MinimaxTaskModel(TaskModel):
    """Adds the paper's quantities, each of shape (classes, features + 1), the constant first.

    A class that does not exist yet has zeros, and in `mu` a constant of −1e30. The features
    are a transformer's output, or those that a table was expanded into, or else the columns of X.
    """

    _rule: MinimaxRule

    @property
    def tau(self) -> Floats:
        """The tracked expectation of Φ."""
        return read_only(self._rule.widened(self._rule.problem.tau))

    @property
    def s(self) -> Floats:
        """The mean squared error of `tau`."""
        return read_only(self._rule.widened(self._rule.problem.s))

    @property
    def lambda_(self) -> Floats:
        """The half-widths of the uncertainty set, λ0 √s."""
        return read_only(self._rule.widened(self._rule.problem.lambda_))

    @property
    def mu(self) -> Floats:
        """The classifier's parameters."""
        return read_only(self._rule.widened(self._rule.mu, NEVER))

    @property
    def rows(self) -> Floats:
        """The rows that the uncertainty set ranges over, as features."""
        return read_only(self._rule.problem.X.copy())

    @property
    def objective(self) -> float:
        """The value f(μ) that the solver reached. It is no risk if the set is empty."""
        return self._rule.objective

    @cached_property
    def minimax_risk(self) -> float:
        """`objective` if a linear program finds the uncertainty set non-empty, and else NaN.

        It bounds the randomised rule's error if the task's distribution lies in the set. A NaN
        comes with an `EmptyUncertaintySetWarning` that gives the reason.
        """
        if not programs.is_empty(*self._set()):
            return self.objective
        warn_of_no_risk(self.task, self._rule.problem.X, self._rule.problem.tau)
        return math.nan

    def optimality_gap(self) -> float:
        """How far `objective` lies above the linear program's optimum; NaN for an empty set."""
        solution = programs.solve_exact(*self._set())
        return math.nan if solution is None else max(self.objective - solution[1], 0.0)

    def error_range(self, rule: Any = "randomized") -> tuple[float, float]:
        """The lowest and highest error of a rule over the uncertainty set; NaN if that is empty.

        Args:
            rule: "randomized" (`predict_proba`), "argmax" (`predict`), or any function that
                takes `rows` and gives a label, or a probability per class, for each.
        """
        X = self._rule.problem.X
        scores = self._rule.feature_scores(X)
        if callable(rule):
            chances = self._chances(rule(X.copy()))
        elif option("rule", rule, "randomized", "argmax") == "argmax":
            chances = self._chances(self.classes_[core.best_class(scores)])
        else:
            chances = self._rule.randomised(scores)
        return programs.error_range(*self._set(), chances[:, self._rule.columns])

    def _set(self) -> tuple[Floats, Floats, Floats]:
        return self._rule.problem.X, self._rule.problem.tau, self._rule.problem.lambda_

    def _chances(self, answers: Any) -> Floats:
        shape = (len(self._rule.problem.X), len(self.classes_))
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
