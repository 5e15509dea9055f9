"""One task's minimax problem: an uncertainty set, a loss, and the solvers that suit them."""

from typing import NamedTuple

from .._arrays import Floats
from .._builds import core
from .._errors import EmptyUncertaintySetWarning, warn
from . import programs


class Problem(NamedTuple):
    """U = {p on the rows X : |E_p Φ − τ| ≤ λ}, over the classes that exist.

    Attributes:
        X: Rows × features.
        tau, s, lambda_: Classes × (1 + features).
        marginal: The probability that every member of U gives each row. The published variant
            leaves it free, as None.
        loss: "0-1", or with a marginal "log".
    """

    X: Floats
    tau: Floats
    s: Floats
    lambda_: Floats
    marginal: Floats | None = None
    loss: str = "0-1"

    def solve(
        self, solver: str, max_iter: int, start: Floats | None = None
    ) -> tuple[Floats, float]:
        """μ and f(μ). Only the published solver takes a start, since only it may not converge."""
        if solver == "exact":
            if (solution := self.exact()) is not None:
                return solution
            warn(
                EmptyUncertaintySetWarning(
                    "the uncertainty set of a task is empty, so it has no exact solution; using "
                    "the subgradient rule, whose minimax_risk is NaN. A larger lambda0 widens it"
                )
            )
        if self.marginal is None:
            assert start is not None
            return core.subgradient(self.X, self.tau, self.lambda_, start, max_iter)
        log_loss = self.loss == "log"
        return core.coordinate_descent(
            self.X, self.marginal, self.tau, self.lambda_, log_loss, max_iter
        )

    def exact(self) -> tuple[Floats, float] | None:
        """The minimiser of f and the minimax risk, by SciPy; None where U is empty."""
        if self.marginal is not None and self.loss == "log":
            return programs.solve_log_loss(self.X, self.tau, self.lambda_, self.marginal)
        return programs.solve_exact(self.X, self.tau, self.lambda_, self.marginal)

    def is_empty(self) -> bool:
        return programs.is_empty(self.X, self.tau, self.lambda_, self.marginal)

    def error_range(self, rule: Floats) -> tuple[float, float]:
        """The lowest and highest error over U of a rule, given as rows × classes probabilities."""
        return programs.error_range(self.X, self.tau, self.lambda_, rule, self.marginal)
