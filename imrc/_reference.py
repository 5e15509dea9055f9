"""The NumPy twin of each compiled loop, with the same name, parameters and results.

The estimators never call these. They are here to be read, and to test the loops against.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, Floats, Indices, Singles, softmax

# Twins of `_core.pyx`, in its order. They take float64 arrays of the right shapes.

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


# Twins of `_auto/_kernel.pyx`. They take its float32 arguments, and reckon in float64.

_TILE = 64
_FARTHEST = 10  # a distance at which the kernel stops falling


def ranks(X: Floats, knots: Floats, tails: float) -> Singles:
    """(knots below − knots above) / 256 for each value of X, and up to `tails` more beyond them."""
    low, high = knots[:, 0], knots[:, -1]
    beyond = X - X.clip(low, high)
    beyond = tails * beyond / np.where(beyond, np.abs(beyond) + (high - low) / 4, 1)
    return ((np.sign(X[:, :, None] - knots).sum(axis=2) + beyond) / 256).astype(np.float32)


def tiled(coordinates: ArrayLike) -> Singles:
    """Points × dimensions as tiles × dimensions × 64 points, padded with zeros."""
    coordinates = np.asarray(coordinates, np.float32)
    padded = np.pad(coordinates, ((0, -len(coordinates) % _TILE), (0, 0)))
    return padded.reshape(len(padded) // _TILE, _TILE, padded.shape[1]).transpose(0, 2, 1).copy()


def covariances(pairs: tuple, products: Singles, lower: bool) -> None:
    """Turn `products` into covariances in place."""
    v, terms, _, _ = _terms(pairs, products)
    products[:] = np.sum(v * terms, axis=1)


def kernel_scores(pairs: tuple, dual: ArrayLike) -> Floats:
    """The covariances with no products, times dualᵀ: rows × classes."""
    v, terms, _, _ = _terms(pairs, 0)
    return np.sum(v * terms, axis=1) @ np.asarray(dual, np.float32).T


def covariances_gradient(
    pairs: tuple, products: Singles, weights: ArrayLike
) -> tuple[Singles, Floats, Floats]:
    """The gradients of Σ_{j ≤ i} weights[i, j]·covariance(i, j), where the tiles hold the rows."""
    (v, terms, apart, equal), (in_time, when) = _terms(pairs, products), pairs[-2:]
    W, by_time = np.tril(np.asarray(weights, np.float64)), np.zeros(np.shape(in_time))
    np.add.at(by_time, when, W[:, None] * terms)
    products[:] = by_linear = W * v[:, 1]
    by_distance = -W * (v[:, 2] * terms[:, 2] + 4 * v[:, 3] * terms[:, 3])
    by_rates = np.einsum("ij,ijk->k", by_distance, apart)
    return by_time.astype(np.float32), by_rates, np.einsum("ij,ijk->k", by_linear, equal)


def inverse_factor(K: ArrayLike, least: float) -> Floats:
    """The lower triangular M with M K Mᵀ = I, less the rows that follow from earlier ones."""
    K, M = np.asarray(K, np.float64), np.zeros(np.shape(K))
    for i in range(len(K)):
        explained = M[:i, :i] @ K[i, :i]  # row i of the Cholesky factor
        variance = K[i, i] - explained @ explained
        if variance > least:
            M[i, : i + 1] = np.append(-explained @ M[:i, :i], 1) / np.sqrt(variance)
    return M


def _terms(pairs: tuple, products: ArrayLike) -> tuple[Floats, Floats, Floats, Floats]:
    """v and the terms, rows × terms × points; each pair's distance and equality by dimension."""
    rows, tiles, numbers, rates, gains, in_time, when = pairs
    points = tiles.transpose(0, 2, 1).reshape(len(tiles) * _TILE, len(rates))[: in_time.shape[2]]
    own, is_code = rows[:, None].astype(np.float64), np.arange(len(rates)) >= numbers
    apart = np.where(is_code, own != points, np.abs(own - points))
    equal = is_code * (own == points) * 1.0
    k = np.exp(-np.minimum(apart @ rates, _FARTHEST))
    terms = np.stack([np.ones(k.shape), products + equal @ gains, k, k**4], axis=1)
    return in_time[when], terms, apart, equal


# Twins of `_auto/_trees.pyx`. A split is chosen in float32 and in the same order, to be the same.

_TRIALS, _LEAF, _DEEPEST = 32, 2, 24
_NODE = np.dtype([("column", "i4"), ("child", "i4"), ("low", "f4"), ("high", "f4")])


def grow(
    table: Singles,
    is_code: Array,
    y: Indices,
    weights: Singles,
    classes: int,
    starts: Indices,
    sizes: Indices,
    seed: int,
) -> Array:
    """The nodes of trees that each learn `sizes` rows from their `starts` on, round the end."""
    nodes: list[Any] = [None] * len(starts)
    by_class = (y[:, None] == np.arange(classes)) * weights[:, None]

    def branch(node: int, members: Indices, seed: int, depth: int) -> None:
        nodes[node], count = (0, node, -np.inf, np.inf), len(members)
        if count < 2 * _LEAF or depth == _DEEPEST or not np.ptp(y[members]):
            return
        columns, low, high = _draw_trials(table, is_code, members[:_TRIALS], seed)
        cells = table[members][:, columns]
        inside = (low <= cells) & (cells <= high)
        sums = (by_class[members, :, None] * inside[:, None]).cumsum(axis=0)[-1]
        totals = by_class[members].cumsum(axis=0)[-1]
        weight, total, size = sums.cumsum(axis=0)[-1], totals.cumsum()[-1], inside.sum(axis=0)
        gains = np.square(sums - (totals / total)[:, None] * weight).cumsum(axis=0)[-1]
        sound = (size >= _LEAF) & (size <= count - _LEAF) & (weight < total)
        gains = np.divide(gains, weight * (total - weight), out=0 * gains, where=sound)
        if gains[best := gains.argmax()] > 0:
            nodes[node] = columns[best], (child := len(nodes)), low[best], high[best]
            nodes.extend([None, None])
            branch(child, members[inside[:, best]], _scramble(seed - 1), depth + 1)
            branch(child + 1, members[~inside[:, best]], _scramble(seed - 2), depth + 1)

    for tree, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        branch(tree, (start + np.arange(size)) % len(y), _scramble(seed + tree), 0)
    return np.array(nodes, _NODE)


def grow_steps(
    table: Singles,
    is_code: Array,
    derivatives: Singles,
    depth: int,
    fewest: int,
    ridge: float,
    seed: int,
) -> Array:
    """The nodes of one tree for Newton steps, which splits each node of `fewest` rows or more."""
    nodes = []
    queue = [(np.arange(len(table)), 0)]  # each node's members and level
    for node, (members, level) in enumerate(queue):
        if level == depth or len(members) < fewest:
            nodes.append((0, node, -np.inf, np.inf))
            continue
        own_seed = _scramble(seed + node)
        start = _scramble(~own_seed) % (max(len(members) - _TRIALS, 0) + 1)
        columns, low, high = _draw_trials(table, is_code, members[start:][:_TRIALS], own_seed)
        cells, values = table[members][:, columns], derivatives[:, :, members, None]
        inside = (low <= cells) & (cells <= high)
        G, H = (values * inside).cumsum(axis=2)[:, :, -1]  # classes × trials
        all_G, all_H = values.cumsum(axis=2)[:, :, -1]
        share = H / (all_H := all_H + 1e-9)
        gains = np.square(G - share * all_G) / (share * (1 - share) * all_H + ridge)
        best = gains.cumsum(axis=0)[-1].argmax()
        nodes.append((columns[best], len(queue), low[best], high[best]))
        queue += [(members[side], level + 1) for side in (inside[:, best], ~inside[:, best])]
    return np.array(nodes, _NODE)


def _draw_trials(
    table: Singles, is_code: Array, pool: Indices, seed: int
) -> tuple[Indices, Singles, Singles]:
    """Each one's column, and the least and the most that it keeps, from two rows of the pool."""
    trials = np.arange(_TRIALS)
    columns = _scramble(seed) % (table.shape[1] - _TRIALS + 1) + trials
    bits = _scramble(seed + 1 + trials)
    a, b = (table[pool[(bits >> shift & 255) * len(pool) >> 8], columns] for shift in (0, 8))
    step = np.where(is_code[columns], 0, b - a)
    cut = a + (((bits >> 24) + 0.5) / 256).astype(np.float32) * step
    return columns, np.where(step > 0, -np.inf, cut), np.where(step < 0, np.inf, cut)


def descend(rows: Singles, nodes: Array, trees: int) -> Array:
    """Trees × rows: the leaves that they reach."""
    at = np.arange(trees)[:, None].repeat(len(rows), axis=1)
    for _ in range(_DEEPEST):
        node = nodes[at]
        values = rows[np.arange(len(rows)), node["column"]]
        at = node["child"] + ((values < node["low"]) | (values > node["high"]))
    return at


def tally(leaves: Array, counts: Floats, y: Indices, weights: Floats) -> None:
    """Add each row's weight to its class in each of its leaves, in `counts` of nodes × classes."""
    np.add.at(counts, (leaves, y), weights)


def vote(leaves: Array, counts: Floats, y: Indices, weights: Floats) -> Floats:
    """Rows × classes: the mean of the classes' shares in each row's leaves, less the row itself."""
    others = counts[leaves] - (y[:, None] == np.arange(counts.shape[1])) * weights[:, None]
    totals = others.sum(axis=2, keepdims=True)
    votes = (leaves[:, :, None] >= 0) & (totals > 0)
    shares = np.divide(others, totals, out=0 * others, where=votes)
    return shares.sum(axis=0) / np.maximum(votes.sum(axis=0), 1)


def _scramble(x: Any) -> Any:
    """Wellons's 32-bit integer hash, in 64 bits that never overflow."""
    x = x % 2**32
    x = (x ^ x >> 16) * 0x7FEB352D % 2**32
    x = (x ^ x >> 15) * (0x846CA68B - 2**32) % 2**32
    return x ^ x >> 16
