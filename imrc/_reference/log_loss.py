"""Twins of the loops that minimise log loss: within a candidate, and over their shares."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats, softmax
from .arguments import at_least, floats, indices, shaped, typed


def solve_log_loss(
    columns: ArrayLike,
    gram: bool,
    y: ArrayLike,
    weights: ArrayLike,
    ridge: float,
    start: ArrayLike,
    tolerance: float,
    max_iter: int,
) -> tuple[Floats, float, int]:
    """Minimise Σ weight × log loss(μ @ columns) + ridge ‖μ‖² / 2 by L-BFGS, in double precision."""
    A = typed(columns, "columns", np.float32, (None, None)).astype(float)
    at_least(min(A.shape), "the size of columns", 1)
    if gram and A.shape[0] != A.shape[1]:
        raise ValueError(f"a Gram matrix must be square, not {A.shape}")
    if not ridge > 0:
        raise ValueError(f"ridge must be above 0, not {ridge}")
    mu = typed(start, "start", np.float32, (None, len(A))).astype(float)
    one_hot = np.eye(len(mu))[indices(y, "y", A.shape[1], len(mu))]
    w = typed(weights, "weights", np.float32, A.shape[1:])

    def inner(a: Floats, b: Floats) -> float:
        return float(np.vdot(a, b @ A if gram else b))

    def gradient_and_gap(mu: Floats) -> tuple[Floats, float]:
        p = softmax((mu @ A).T)
        residuals = w * (p - one_hot).T
        g = (residuals if gram else residuals @ A.T) + ridge * mu
        floor = w @ (p * (1 - one_hot)).sum(axis=1) + ridge / 2 * inner(mu, mu)
        return g, inner(g, g) / (2 * ridge * max(floor, 1e-300))

    memory: deque[tuple[Floats, Floats]] = deque(maxlen=16)
    (g, gap), iterations = gradient_and_gap(mu), 0
    while gap > tolerance and iterations < max_iter:
        d = _direction(g, memory, inner)
        t = _step_length(lambda t, mu=mu, d=d: inner(gradient_and_gap(mu + t * d)[0], d))
        before, mu, iterations = g, mu + t * d, iterations + 1
        g, gap = gradient_and_gap(mu)
        if t == 0:
            break
        memory.append((t * d, g - before))
    return mu, gap, iterations


def _direction(
    g: Floats, memory: deque[tuple[Floats, Floats]], inner: Callable[[Floats, Floats], float]
) -> Floats:
    d, shares = -g, []
    for step, turn in reversed(memory):
        shares.append(inner(step, d) / inner(step, turn))
        d = d - shares[-1] * turn
    d *= inner(*memory[-1]) / inner(memory[-1][1], memory[-1][1]) if memory else inner(d, d) ** -0.5
    for step, turn in memory:
        d += (shares.pop() - inner(turn, d) / inner(step, turn)) * step
    return d


def _step_length(slope_at: Callable[..., float]) -> float:
    at_zero = at_low = slope_at(0)
    t, low, high, at_high = 1.0, 0.0, 0.0, 0.0
    for _ in range(30 if at_zero < 0 else 0):
        slope = slope_at(t)
        if 0.9 * at_zero <= slope <= -0.7 * at_zero:
            return t
        low, at_low, high, at_high = (
            (t, slope, high, at_high) if slope < 0 else (low, at_low, t, slope)
        )
        t = low + (high - low) * np.clip(at_low / (at_low - at_high), 0.1, 0.9) if high else 4 * t
    return 0.0


def loss_quadratic(
    evidence: ArrayLike, offsets: ArrayLike, y: ArrayLike, shares: ArrayLike
) -> Floats:
    """[H | b] of the log loss about `shares`, with each row counted p_y / (p_y + π_y) times."""
    evidence = floats(evidence, "evidence", 3)
    n, candidates, classes = evidence.shape
    offsets = shaped(offsets, "offsets", (n, classes))
    own = np.arange(n), indices(y, "y", n, classes)
    shares = shaped(shares, "shares", (candidates,))
    p = softmax(offsets + shares @ evidence)
    trust = p[own] / (p[own] + np.exp(offsets[own]))
    centred = evidence - evidence @ p[:, :, None]
    H = np.einsum("i,ic,imc,ikc->mk", trust, p, centred, centred)
    return np.column_stack([H, trust @ centred[own[0], :, own[1]] + H @ shares])


def nonnegative_minimum(quadratic: ArrayLike) -> Floats:
    """The s ≥ 0 that minimises sᵀHs / 2 − bᵀs, by coordinate descent."""
    size = len(floats(quadratic, "quadratic", 2))
    H, b = np.split(shaped(quadratic, "quadratic", (size, size + 1)), [size], axis=1)
    shares = np.zeros(size)
    for _ in range(10_000):
        before = shares.copy()
        for m in range(size):
            shares[m] = max(shares[m] - (H[m] @ shares - b[m, 0]) / H[m, m], 0)
        if not np.abs(shares - before).max(initial=0) > 1e-9:
            break
    return shares
