"""Twins of the published method's loops."""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats
from .arguments import at_least, floats, indices, shaped

Estimate = tuple[Floats, Floats]
# From μ and a guess at the worst row to that row, its φ_x and its scores.
_Search = Callable[[Floats, int], tuple[int, float, list[float]]]


def moments(X: ArrayLike, y: ArrayLike, weights: ArrayLike, n_classes: int) -> Estimate:
    """The weighted mean τ of Φ and its squared error s, each (classes, features + 1)."""
    X = floats(X, "X", 2)
    at_least(len(X), "the number of rows", 1)
    y, weights = indices(y, "y", len(X), n_classes), shaped(weights, "weights", (len(X),))

    Phi = np.eye(n_classes)[y][:, :, None] * _with_constant(X)[:, None, :]
    tau = np.average(Phi, axis=0, weights=weights)
    variance = np.average((Phi - tau) ** 2, axis=0, weights=weights)
    effective_rows = weights.sum() ** 2 / (weights @ weights)
    return tau, variance / (effective_rows - 1 if effective_rows > 1 else 1)


def change(tau: ArrayLike, window: int) -> Floats:
    """d² of each task: the mean of the last `window` squared steps of τ, and 0 for the first."""
    tau = floats(tau, "tau", 2)
    window = min(at_least(window, "window", 1), len(tau))
    steps = np.diff(tau, axis=0) ** 2
    total = np.zeros(tau.shape)
    for lag in range(window):
        total[lag + 1 :] += steps[: len(steps) - lag]
    return total / np.arange(len(tau)).clip(1, window)[:, None]


def forward(tau: ArrayLike, s: ArrayLike, d2: ArrayLike) -> Estimate:
    """τ and s of each task, learnt from it and the tasks before it."""
    tau, s, d2 = _tasks(tau, s, d2)
    tau, s = tau.copy(), s.copy()
    for j in range(1, len(tau)):
        tau[j], s[j] = _fuse(tau[j], s[j], tau[j - 1], s[j - 1] + d2[j])
    return tau, s


def smooth(tau: ArrayLike, s: ArrayLike, d2: ArrayLike) -> Estimate:
    """τ and s of each task, learnt from all tasks."""
    tau, s, d2 = _tasks(tau, s, d2)
    # The backward recursion is the forward one in reverse, where task j is reached by d²_{j+1}.
    reverse = forward(tau[::-1], s[::-1], np.roll(d2[::-1], 1, axis=0))
    tau_back, s_back = (array[::-1] for array in reverse)
    tau, s = forward(tau, s, d2)
    tau[:-1], s[:-1] = _fuse(tau[:-1], s[:-1], tau_back[1:], s_back[1:] + d2[1:])
    return tau, s


def phi(scores: ArrayLike) -> Floats:
    """φ_x of each row of scores: the highest (Σ_S score − 1) / |S| over sets S of classes."""
    scores = floats(scores, "scores", 2)
    classes = at_least(scores.shape[1], "the number of classes", 1)
    descending = np.sort(scores, axis=1)[:, ::-1]
    return ((descending.cumsum(axis=1) - 1) / np.arange(1, classes + 1)).max(axis=1)


def subgradient(
    X: ArrayLike, tau: ArrayLike, lambda_: ArrayLike, start: ArrayLike, max_iter: int
) -> tuple[Floats, float]:
    """Minimise f(μ) = 1 − τ·μ + φ(μ) + λ·|μ|; return the best μ met, and f there."""
    X, tau = floats(X, "X", 2), floats(tau, "tau", 2)
    shape = (len(tau), X.shape[1] + 1)
    at_least(len(X), "the number of rows", 1)
    at_least(len(tau), "the number of classes", 1)
    at_least(max_iter, "max_iter", 0)
    tau, lambda_ = shaped(tau, "tau", shape), shaped(lambda_, "lambda_", shape)
    rows = _with_constant(X)
    worst_row = (_worst_of_two_classes if len(tau) == 2 else _worst_of_many_classes)(rows)

    # Nesterov's extrapolation from the iterates w to μ, with the subgradient
    # g = λ ⊙ sign(μ) − τ + the mean of Φ(x, y) over y in S, where x and S attain φ(μ).
    # The pass after the last step only evaluates f at w.
    best = w = w_before = shaped(start, "start", shape).copy()
    theta = theta_before = 1.0
    lowest, x = np.inf, 0
    for t in range(1, max_iter + 2):
        mu = w + theta * (1 / theta_before - 1) * (w - w_before) if t <= max_iter else w
        x, phi_x, scores = worst_row(mu, x)
        g = lambda_ * np.sign(mu)
        g -= tau
        f = 1 + float(np.vdot(g, mu)) + phi_x
        S = [y for y, score in enumerate(scores) if score > phi_x]
        pull = rows[x] / max(len(S), 1)
        for y in S:
            g[y] += pull
        if f < lowest:
            best, lowest = mu, f
            if not g.any():  # a minimiser: no later step can do better
                break
        theta_before, theta = theta, 2 / (t + 1)
        w_before, w = w, mu - (t + 1) ** -1.5 * g
    return best, lowest


def _worst_of_two_classes(rows: Floats) -> _Search:
    """A search for the row with the highest φ_x, which tries all three sets of classes."""
    columns = rows.T.copy()

    def search(mu: Floats, _guess: int) -> tuple[int, float, list[float]]:
        a, b = mu[0] @ columns, mu[1] @ columns  # quicker than one product of matrices
        values = np.maximum(np.maximum(a, b), (a + b + 1) / 2)
        x = int(values.argmax())
        return x, values.item(x) - 1, [a.item(x), b.item(x)]

    return search


def _worst_of_many_classes(rows: Floats) -> _Search:
    """As above, climbing from a guess: φ_x exceeds v exactly if Σ_y max(score − v, 0) exceeds 1."""
    columns = rows.T.copy()

    def search(mu: Floats, x: int) -> tuple[int, float, list[float]]:
        scores = mu @ columns
        value = _phi_of_row(scores[:, x].tolist())
        while (rival := int(np.maximum(scores, value).sum(axis=0).argmax())) != x:
            higher = _phi_of_row(scores[:, rival].tolist())
            if not higher > value:
                break
            x, value = rival, higher
        return x, value, scores[:, x].tolist()

    return search


def _phi_of_row(scores: list[float]) -> float:
    sums = itertools.accumulate(sorted(scores, reverse=True))
    return max([(total - 1) / size for size, total in enumerate(sums, 1)])


def _fuse(tau: Floats, s: Floats, tau_other: Floats, s_other: Floats) -> Estimate:
    """The inverse-variance mean of two estimates, and its squared error; (τ, 0) where s = 0."""
    gain = s / np.where(s > 0, s + s_other, 1)
    return tau + gain * (tau_other - tau), np.fmin(gain * s_other, s)


def _with_constant(X: Floats) -> Floats:
    return np.column_stack([np.ones(len(X)), X])


def _tasks(tau: ArrayLike, s: ArrayLike, d2: ArrayLike) -> tuple[Floats, Floats, Floats]:
    tau = floats(tau, "tau", 2)
    return tau, shaped(s, "s", tau.shape), shaped(d2, "d2", tau.shape)
