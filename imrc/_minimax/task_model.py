"""What a task's classifier from `IMRC` can tell besides its predictions."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from .._arguments import option
from .._arrays import Floats, read_only
from .._builds import core
from .._data.input import matrix, vector
from .._model.task_model import TaskModel
from .advice import warn_of_no_risk
from .problem import Problem
from .rule import NEVER, MinimaxRule


class MinimaxTaskModel(TaskModel):
    """Adds the paper's quantities, each of shape (classes, features + 1), the constant first.

    A class that does not exist yet has zeros, and in `mu` a constant of −1e30. The features
    are those of `rows`: a table's or a transformer's, standardised unless the published variant
    takes them as they are.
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
        if not self._problem.is_empty():
            return self.objective
        warn_of_no_risk(self.task, self._problem.X, self._problem.tau)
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
        X = self._problem.X
        scores = self._rule.feature_scores(X)
        if callable(rule):
            chances = self._chances(rule(X.copy()))
        elif option("rule", rule, "randomized", "argmax") == "argmax":
            chances = self._chances(self.classes_[core.best_class(scores)])
        else:
            chances = self._rule.randomised(scores)
        return self._problem.error_range(chances[:, self._rule.columns])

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
