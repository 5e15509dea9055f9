"""The published solver in NumPy, tuned for speed: the rival of `_core.subgradient`.

Unlike the plain twin, it sorts one row's scores and not those of all rows.
"""

import itertools
from collections.abc import Callable

import numpy as np

Floats = np.ndarray
# From μ and a guess at the worst row to that row, its φ_x and its scores.
_Search = Callable[[Floats, int], tuple[int, float, list[float]]]


def subgradient(
    X: Floats, tau: Floats, lambda_: Floats, start: Floats, max_iter: int
) -> tuple[Floats, float]:
    """Minimise f(μ) = 1 − τ·μ + φ(μ) + λ·|μ|; return the best μ met, and f there."""
    rows = np.column_stack([np.ones(len(X)), X])
    worst_row = (_worst_of_two_classes if len(tau) == 2 else _worst_of_many_classes)(rows)

    # Nesterov's extrapolation from the iterates w to μ, with the subgradient
    # g = λ ⊙ sign(μ) − τ + the mean of Φ(x, y) over y in S, where x and S attain φ(μ).
    # The pass after the last step only evaluates f at w.
    best = w = w_before = start.copy()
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
