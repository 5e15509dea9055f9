"""The paper's theory: effective sample sizes, the bound on the minimax risk, and a planner.

Drift is the squared change of a mean per task, as a share of the variance within a task: the
paper's d² with σ² = 1, and the `drift` column of a model's `summary()`.
"""

import math
from bisect import bisect_left
from functools import partial
from typing import Any

import numpy as np

from . import _arguments as check
from ._arrays import Floats

__all__ = ["closed_form_ess", "effective_sample_size", "labels_needed", "risk_bound"]


def effective_sample_size(
    n: Any, variance: Any = 1.0, change: Any = 0.0, *, using: str = "all"
) -> Floats:
    """The ESS of each task, by the paper's recursions. A single number stands for every task.

    Args:
        n: Each task's labelled rows.
        variance: S, the largest variance of a component of Φ in each task.
        change: Q, the largest d² of a component on the way into each task. The first is unused.
        using: "single", "forward" or "all".
    """
    using = check.option("using", using, "single", "forward", "all")
    given = {"n": n, "variance": variance, "change": change}
    arrays = [_per_task(name, values) for name, values in given.items()]
    if len({len(array) for array in arrays} - {1}) > 1:
        raise ValueError(f"n, variance and change must be equally long; got {[*map(len, arrays)]}")
    own, S, Q = np.broadcast_arrays(*arrays)
    earlier, later = np.zeros((2, len(own)))  # the rows that each task borrows from either side
    for j in range(1, len(own) if using != "single" else 0):
        earlier[j] = _carried(own[j - 1] + earlier[j - 1], S[j], Q[j])
    for j in reversed(range(len(own) - 1 if using == "all" else 0)):
        later[j] = _carried(own[j + 1] + later[j + 1], S[j], Q[j + 1])
    return own + earlier + later


def closed_form_ess(
    n: float, drift: float, *, earlier: float = math.inf, later: float = 0
) -> float:
    """The ESS of a task among tasks of `n` rows under constant drift.

    Args:
        n: Rows per task.
        drift: Q / S.
        earlier: How many tasks it learns from before it; by default, a long stream.
        later: How many after it. 0 is forward learning, and both at 0 is single-task learning.
    """
    n, drift = check.number("n", n), check.number("drift", drift, zero=True)
    for name, tasks in (("earlier", earlier), ("later", later)):
        if tasks != math.inf:
            check.count(name, tasks, least=0)
    return float(n * (1 + sum(_borrowed(n * drift, tasks) for tasks in (earlier, later))))


def labels_needed(ess: float, drift: float, *, earlier: float = math.inf, later: float = 0) -> int:
    """The fewest labels per task for which `closed_form_ess` reaches `ess`."""
    candidates = range(1, check.count("ess", math.ceil(check.number("ess", ess))) + 1)
    # The ESS rises with n and is at least n.
    reached = partial(closed_form_ess, drift=drift, earlier=earlier, later=later)
    return candidates[bisect_left(candidates, ess, key=reached)]


def risk_bound(
    ess: float,
    *,
    exact_risk: float,
    mu_norm: float,
    n_parameters: int,
    feature_bound: float = 1.0,
    kappa: float = 1.0,
    confidence: float = 0.95,
) -> float:
    """The paper's bound R(U) ≤ R∞ + M (κ + 1) √(2 log(2m/δ) / ESS) ‖μ∞‖₁. It may exceed 1.

    R∞ and μ∞ belong to the true expectations, so with estimates of them this is an illustration
    of how the risk falls with the ESS, and no guarantee.

    Args:
        ess: The effective sample size.
        exact_risk: R∞, the minimax risk under exact expectations.
        mu_norm: ‖μ∞‖₁ of its solution.
        n_parameters: m, the length of Φ.
        feature_bound: M, which bounds |Φ|.
        kappa: κ, which bounds the ratio of Φ's sub-Gaussian parameter to its standard deviation.
        confidence: 1 − δ.
    """
    delta, m = 1 - check.confidence_level(confidence), check.count("n_parameters", n_parameters)
    width = check.number("feature_bound", feature_bound) * (check.number("kappa", kappa) + 1)
    width *= math.sqrt(2 * math.log(2 * m / delta) / check.number("ess", ess))
    excess = width * check.number("mu_norm", mu_norm, zero=True)
    return check.number("exact_risk", exact_risk, zero=True) + excess


def _carried(ess: float, S: float, Q: float) -> float:
    """How many of a neighbour's `ess` rows survive a step of Q to a task of variance S."""
    return ess * (S / (S + ess * Q)) if ess and Q else ess


def _borrowed(x: float, tasks: float) -> float:
    """g: the ESS that `tasks` tasks on one side add, in tasks, where x = n × drift.

    In tasks, the recursion is g ← 1 / (x + 1 / (1 + g)), from g = 0. Its fixed point is 1 / a,
    where a solves a² = x (1 + a), and after k tasks

        g = (1 − r) / (a (1 + r / (1 + a))),   r = (1 + a)^(−2k)
    """
    if x == 0 or tasks == 0:
        return tasks
    a = x / 2 + math.sqrt(x) * math.sqrt(x / 4 + 1)  # two roots, so that x² cannot overflow
    log_r = -2 * tasks * math.log1p(a)
    return -math.expm1(log_r) / (a * (1 + math.exp(log_r) / (1 + a)))


def _per_task(name: str, values: Any) -> Floats:
    array = np.atleast_1d(np.asarray(values, dtype=float))
    if array.ndim != 1 or not np.all(np.isfinite(array) & (array >= 0)):
        raise ValueError(f"{name} must be a finite number of at least 0, or one for each task")
    return array
