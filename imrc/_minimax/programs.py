"""Exact answers about the uncertainty set U = {p : |E_p Φ − τ| ≤ λ}, from SciPy's optimisers.

All but the log loss are linear programs for HiGHS. The unknown is the distribution p over
(row, class) itself, so no set of classes is ever listed, and μ is the multiplier of the moment
constraints. A solution rests on few rows: each program starts with some, and adds those that its
multipliers show would improve it. Where U fixes the `marginal` of the rows, they all take part, and
the caller vouches that U has a member.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Floats, Indices
from .._builds import core

# How far a moment may lie outside its interval, as a share of its feature's magnitude.
TOLERANCE = 1e-9
ROWS_AT_A_TIME = 100  # added to a program in one round: few rounds, yet each stays small
_LEAST_SCALE = 1e-5  # of a feature's size. It magnifies rounding to 1e-11, within the tolerance
# HiGHS's methods and feasibility tolerances, the most precise first.
_ATTEMPTS = [("highs-ds", 1e-10), ("highs-ipm", 1e-9), ("highs-ds", 1e-7)]


def is_empty(X: Floats, tau: Floats, lambda_: Floats, marginal: Floats | None = None) -> bool:
    """False only if a distribution on the rows was found, and checked to lie in U."""
    return _feasible_set(X, tau, lambda_, marginal) is None


def solve_exact(
    X: Floats, tau: Floats, lambda_: Floats, marginal: Floats | None = None
) -> tuple[Floats, float] | None:
    """The minimiser μ of f and the minimax risk f(μ), or None where U is empty."""
    U = _feasible_set(X, tau, lambda_, marginal)
    if U is None:
        return None
    mu = _minimise(U, cost=None).mu
    by_row = core.phi(U.scores(mu))
    phi = by_row.max() if marginal is None else marginal @ by_row
    f = 1 + np.sum(U.lambda_ * np.abs(mu) - U.tau * mu) + phi
    return U.unscaled(mu), float(np.clip(f, 0, 1))


def solve_log_loss(
    X: Floats, tau: Floats, lambda_: Floats, marginal: Floats
) -> tuple[Floats, float]:
    """The minimiser and minimum of f(μ) = Σ_i w_i log Σ exp(μ z_i) − τ·μ + λ·|μ|.

    With μ = μ⁺ − μ⁻ and both parts at least 0, f is smooth, and L-BFGS-B runs until rounding.
    """
    from scipy.optimize import Bounds, minimize
    from scipy.special import logsumexp

    Z = np.column_stack([np.ones(len(X)), X])

    def f_and_gradient(parts: Floats) -> tuple[float, Floats]:
        plus, minus = parts.reshape(2, *tau.shape)
        scores = Z @ (plus - minus).T
        psi = logsumexp(scores, axis=1)
        slope = (np.exp(scores - psi[:, None]).T * marginal) @ Z - tau
        f = marginal @ psi + np.sum(lambda_ * (plus + minus) - tau * (plus - minus))
        return f, np.append(lambda_ + slope, lambda_ - slope)

    options = {"ftol": 1e-15, "gtol": TOLERANCE}
    start = np.zeros(2 * tau.size)
    found = minimize(
        f_and_gradient, start, jac=True, method="L-BFGS-B", bounds=Bounds(0), options=options
    )
    plus, minus = found.x.reshape(2, *tau.shape)
    return plus - minus, max(float(found.fun), 0.0)


def error_range(
    X: Floats, tau: Floats, lambda_: Floats, rule: Floats, marginal: Floats | None = None
) -> tuple[float, float]:
    """The lowest and highest error over U of a rule, given as (rows, classes) probabilities.

    Both are NaN where U is empty.
    """
    U = _feasible_set(X, tau, lambda_, marginal)
    if U is None:
        return np.nan, np.nan
    # A rule errs with the probability 1 − Σ p·rule.
    errors = 1 + _minimise(U, -rule).value, 1 - _minimise(U, rule).value
    lowest, highest = np.clip(sorted(errors), 0, 1)
    return float(lowest), float(highest)


class _Set(NamedTuple):
    """U in units that put every feature within [−1, 1]. `centre` to `lambda_` have τ's shape."""

    rows: Floats  # in the user's units, the constant first
    support: Indices  # the rows that a program starts with
    centre: Floats
    scale: Floats
    tau: Floats
    lambda_: Floats
    marginal: Floats | None = None

    def blocks(self, chosen: Indices) -> list[Floats]:
        """Φ of the chosen rows, as a block for each class."""
        rows = self.rows[chosen]
        return [(rows - at) / scale for at, scale in zip(self.centre, self.scale, strict=True)]

    def unscaled(self, mu: Floats) -> Floats:
        """The μ that gives the same scores in the user's units."""
        mu = mu / self.scale
        mu[:, 0] -= np.sum(mu * self.centre, axis=1)
        return mu

    def scores(self, mu: Floats) -> Floats:
        # Centred rows keep the digits that a large offset would cancel.
        weights, origin = mu / self.scale, self.rows[0]
        return (self.rows - origin) @ weights.T + np.sum((origin - self.centre) * weights, axis=1)


class _Solution(NamedTuple):
    value: float
    support: Indices
    p: Floats  # (classes, support)
    mu: Floats
    nu: float  # the multiplier of Σp = 1


def _scaled_set(X: Floats, tau: Floats, lambda_: Floats) -> _Set:
    rows = np.column_stack([np.ones(len(X)), X])
    low, high = rows.min(axis=0), rows.max(axis=0)

    # Where a class's probability is fixed, moving a feature's origin leaves U as it is.
    centre = np.where(lambda_[:, :1] == 0, low / 2 + high / 2, 0)
    centre[:, 0] = 0
    # The floor keeps the rounding error in τ, which centring exposes, below the tolerance.
    scale = np.maximum(np.maximum(high - centre, centre - low), _LEAST_SCALE * np.abs(centre))
    tau = tau - tau[:, :1] * centre
    scale = np.where(scale > 0, scale, np.where(tau != 0, np.abs(tau), 1))

    # No moment can leave [−1, 1], so cut each interval down to sizes that HiGHS takes.
    with np.errstate(over="ignore"):
        lower, upper = (((tau + side * lambda_) / scale).clip(-2, 2) for side in (-1, 1))
    support = np.arange(0, len(X), math.ceil(len(X) / ROWS_AT_A_TIME))
    return _Set(rows, support, centre, scale, (upper + lower) / 2, (upper - lower) / 2)


def _feasible_set(X: Floats, tau: Floats, lambda_: Floats, marginal: Floats | None) -> _Set | None:
    """U with a support that holds one of its members, or None if no member is found."""
    U = _scaled_set(X, tau, lambda_)
    if marginal is not None:
        widened = np.maximum(U.lambda_, TOLERANCE)  # by the rounding in τ
        return U._replace(support=np.arange(len(X)), lambda_=widened, marginal=marginal)
    if np.any(np.abs(U.tau) - U.lambda_ > 1 + TOLERANCE):
        return None
    nearest = _minimise(U, np.zeros((len(U.rows), len(U.tau))), elastic=True)

    # Trust the distribution that HiGHS found, not its verdict.
    p = nearest.p.clip(min=0)
    blocks = U.blocks(nearest.support)
    reached = np.array([mass @ block for mass, block in zip(p / p.sum(), blocks, strict=True)])
    distance = np.abs(reached - U.tau)
    if np.any(distance > U.lambda_ + TOLERANCE):
        return None
    return U._replace(support=nearest.support, lambda_=np.maximum(U.lambda_, distance))


def _minimise(U: _Set, cost: Floats | None, *, elastic: bool = False) -> _Solution:
    """Minimise Σ cost·p over U, or with no cost the best rule's accuracy Σ_x max_y p(x, y).

    An elastic program may leave U, and pays the distance by which it does.
    """
    support = U.support
    while True:
        solution = _minimise_on(U, support, cost, elastic)
        if len(support) == len(U.rows) or (elastic and solution.value <= 0):
            return solution
        # A row would improve the solution by its gain, which is its reduced cost with a minus.
        worth = U.scores(solution.mu) + solution.nu
        gain = core.phi(worth) if cost is None else np.max(worth - cost, axis=1)
        gain[support] = 0
        best = np.argsort(-gain, kind="stable")[:ROWS_AT_A_TIME]
        best = best[gain[best] > TOLERANCE]
        if not len(best):
            return solution
        support = np.concatenate([support, best])


def _minimise_on(U: _Set, support: Indices, cost: Floats | None, elastic: bool) -> _Solution:
    """One program. Its unknowns are p (classes × n rows), the m deviations e, and added ones z:

        E_p Φ − e + added · z = τ,   Σ p = 1,   |e| ≤ λ,   p ≥ 0,   z ≥ 0

    With no cost, z is a ceiling on each row's p(x, y), and Σ z is minimised. If elastic, z is the
    excess on either side of each interval, and Σ z is paid. Otherwise there is no z. A marginal
    replaces Σ p = 1 by Σ_y p(x, y) = marginal(x) for each row.
    """
    from scipy import sparse

    n, classes, m = len(support), len(U.tau), U.tau.size
    masses, identity = classes * n, sparse.identity(m)
    moments = sparse.block_diag([sparse.coo_array(block.T) for block in U.blocks(support)])
    each_row = sparse.hstack([sparse.identity(n)] * classes)  # sums p over the classes
    sums, totals = (np.ones((1, masses)), 1) if U.marginal is None else (each_row, U.marginal)
    inequalities = {}
    if cost is None:
        added, costs = sparse.coo_array((m, n)), np.r_[np.zeros(masses + m), np.ones(n)]
        above = sparse.hstack([sparse.identity(masses), sparse.coo_array((masses, m)), -each_row.T])
        inequalities = {"A_ub": above, "b_ub": np.zeros(masses)}
    else:
        added = sparse.hstack([identity, -identity]) if elastic else sparse.coo_array((m, 0))
        costs = np.r_[cost[support].T.ravel(), np.zeros(m), np.ones(added.shape[1])]

    bounds = np.tile([0, np.inf], (len(costs), 1))
    bounds[masses : masses + m] = np.outer(U.lambda_, [-1, 1])
    result = _highs(
        c=costs,
        A_eq=sparse.bmat([[moments, -identity, added], [sums, None, None]]),
        b_eq=np.append(U.tau, totals),
        bounds=bounds,
        **inequalities,
    )
    p, multipliers = result.x[:masses].reshape(classes, n), result.eqlin.marginals
    return _Solution(result.fun, support, p, multipliers[:m].reshape(classes, -1), multipliers[m])


def _highs(**program: Any) -> Any:
    """Solve a program that is known to have a solution, as precisely as HiGHS manages."""
    from scipy.optimize import linprog

    for method, tolerance in _ATTEMPTS:
        options = {
            "presolve": False,
            "primal_feasibility_tolerance": tolerance,
            "dual_feasibility_tolerance": max(tolerance, 1e-9),
        }
        result = linprog(**program, method=method, options=options)
        if result.success:
            return result
    raise ArithmeticError(f"HiGHS could not solve the linear program: {result.message}")
