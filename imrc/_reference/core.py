"""Twins of `_core.pyx`, in its order. They take float64 arrays of the right shapes."""

import numpy as np

from .._arrays import Floats, Indices, softmax

Estimate = tuple[Floats, Floats]

# The constants of `coordinate_descent`, for which `_core.pyx` gives the reasons.
_FULL_SWEEP_EVERY, _ROUND, _PATIENCE, _PROGRESS = 5, 10, 4, 1e-4
_GAMMA_LOG, _GAMMA_ZERO_ONE = 2, 3


def moments(X: Floats, y: Indices, weights: Floats, n_classes: int) -> Estimate:
    """The weighted mean τ of Φ and its squared error s, each (classes, features + 1)."""
    Phi = np.eye(n_classes)[y][:, :, None] * _with_constant(X)[:, None, :]
    tau = np.average(Phi, axis=0, weights=weights)
    variance = np.average((Phi - tau) ** 2, axis=0, weights=weights)
    effective_rows = weights.sum() ** 2 / (weights @ weights)
    return tau, variance / (effective_rows - 1 if effective_rows > 1 else 1)


def change(tau: Floats, window: int) -> Floats:
    """d² of each task: the mean of the last `window` squared steps of τ, and 0 for the first."""
    steps, d2 = np.diff(tau, axis=0) ** 2, np.zeros(tau.shape)
    for j in range(1, len(tau)):
        d2[j] = steps[max(j - window, 0) : j].mean(axis=0)
    return d2


def _fuse(tau: Floats, s: Floats, tau_other: Floats, s_other: Floats) -> Estimate:
    """The inverse-variance mean of two estimates, and its squared error; (τ, 0) where s = 0."""
    gain = s / np.where(s > 0, s + s_other, 1)
    return tau + gain * (tau_other - tau), np.fmin(gain * s_other, s)


def forward(tau: Floats, s: Floats, d2: Floats) -> Estimate:
    """τ and s of each task, learnt from it and the tasks before it."""
    tau, s = tau.copy(), s.copy()
    for j in range(1, len(tau)):
        tau[j], s[j] = _fuse(tau[j], s[j], tau[j - 1], s[j - 1] + d2[j])
    return tau, s


def smooth(tau: Floats, s: Floats, d2: Floats) -> Estimate:
    """τ and s of each task, learnt from all tasks."""
    # The backward recursion is the forward one in reverse, where task j is reached by d²_{j+1}.
    reverse = forward(tau[::-1], s[::-1], np.roll(d2[::-1], 1, axis=0))
    tau_back, s_back = (array[::-1] for array in reverse)
    tau, s = forward(tau, s, d2)
    tau[:-1], s[:-1] = _fuse(tau[:-1], s[:-1], tau_back[1:], s_back[1:] + d2[1:])
    return tau, s


def linear_scores(X: Floats, coef: Floats, intercept: Floats) -> Floats:
    return X @ coef.T + intercept


def best_class(scores: Floats) -> Indices:
    """The column of each row's highest score, the first of any that tie."""
    return scores.argmax(axis=1)


def _level(scores: Floats, mass: float) -> Floats:
    """For each row, the highest (Σ_S score − mass) / |S|. Each size's best S has the top scores."""
    descending = np.sort(scores, axis=1)[:, ::-1]
    return ((descending.cumsum(axis=1) - mass) / np.arange(1, scores.shape[1] + 1)).max(axis=1)


def phi(scores: Floats) -> Floats:
    """φ_x of each row of scores."""
    return _level(scores, 1)


def subgradient(
    X: Floats, tau: Floats, lambda_: Floats, start: Floats, max_iter: int
) -> tuple[Floats, float]:
    """The paper's solver for f(μ) = 1 − τ·μ + φ(μ) + λ·|μ|. Returns the best μ met, and f there."""
    Z = _with_constant(X)
    best = w = w_before = start.copy()
    theta = theta_before = 1.0
    lowest = np.inf
    for t in range(1, max_iter + 2):  # the pass after the last step only evaluates f at w
        mu = w + theta * (1 / theta_before - 1) * (w - w_before) if t <= max_iter else w
        scores = Z @ mu.T
        values = phi(scores)
        x = values.argmax()
        S = scores[x] > values[x]
        slope = lambda_ * np.sign(mu) - tau
        f = float(1 + np.vdot(slope, mu) + values[x])
        g = slope + np.outer(S / max(S.sum(), 1), Z[x])
        if f < lowest:
            best, lowest = mu, f
            if not g.any():  # a minimiser: no later step can do better
                break
        theta_before, theta = theta, 2 / (t + 1)
        w_before, w = w, mu - (t + 1) ** -1.5 * g
    return best, lowest


def surprises(means: Floats, s: Floats, d2: Floats) -> tuple[Floats, float]:
    """Σ_j (τ_j − τ→_{j−1})² / F_j for each component, and Σ_j log F_j."""
    s, d2 = (np.broadcast_to(shared[:, None], means.shape) for shared in (s, d2))
    tracked, error = forward(means, s, d2)
    F = s[1:] + error[:-1] + d2[1:]
    return np.sum((means[1:] - tracked[:-1]) ** 2 / F, axis=0), float(np.log(F[:, 0]).sum())


def coordinate_descent(
    X: Floats, weights: Floats, tau: Floats, lambda_: Floats, log_loss: bool, max_iter: int
) -> tuple[Floats, float]:
    """The solver for f(μ) = Σ_i w_i ψ(μ z_i) − τ·μ + λ·|μ|. Returns the best μ met, and f there."""
    columns, gamma = _with_constant(X).T.copy(), _GAMMA_LOG if log_loss else _GAMMA_ZERO_ONE
    softened = weights * columns / gamma
    curvature = np.sum(softened * columns, axis=1)

    def objective(mu: Floats) -> float:
        scores = (mu @ columns).T
        psi = np.logaddexp.reduce(scores, axis=1) if log_loss else 1 + phi(scores)
        return float(weights @ psi + np.sum(lambda_ * np.abs(mu) - tau * mu))

    best = before = mu = np.zeros(tau.shape)
    p = np.full((len(tau), len(X)), 1 / len(tau))  # classes × rows, as the scores and the pull are
    pull, lowest, idle, since_restart = weights * p, objective(mu), 0, 0
    for sweep in range(1, max_iter + 1):
        mu, full = mu.copy(), (sweep - 1) % _FULL_SWEEP_EVERY == 0
        for j in np.flatnonzero((curvature > 0) & (full | mu.any(axis=0))):  # all classes at once
            target = curvature[j] * mu[:, j] + tau[:, j] - pull @ columns[j]
            target = np.sign(target) * np.maximum(np.abs(target) - lambda_[:, j], 0) / curvature[j]
            if not full:
                target *= mu[:, j] != 0
            if (moved := target - mu[:, j]).any():
                pull += moved[:, None] * softened[j]
                mu[:, j] = target

        swept = mu
        if log_loss:
            since_restart += 1
            mu, before = mu + (since_restart - 1) / (since_restart + 2) * (mu - before), mu
            pull = weights * softmax((mu @ columns).T).T
        else:
            v = mu @ columns + gamma * p
            v = np.minimum(v, phi(v.T))
            new = np.maximum(v - _level(v.T, gamma), 0) / gamma
            pull, p = weights * (2 * new - p), new

        if sweep % _ROUND == 0 or sweep == max_iter:
            f = objective(swept)
            idle = 0 if f < lowest * (1 - _PROGRESS) else idle + 1
            if f < lowest:
                best, lowest = swept, f
            else:
                since_restart = 0
            if idle == _PATIENCE:
                break
    return best, lowest


def _with_constant(X: Floats) -> Floats:
    return np.column_stack([np.ones(len(X)), X])
