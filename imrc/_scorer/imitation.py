"""From any rule to a `Function` that answers as it does, by asking it about made-up rows.

A rule that proves to be linear is read off exactly. Any other teaches a network. So nothing here
depends on how a rule is built, but for its words, which are copied.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from .._arrays import Floats, Singles, softmax
from .._data.bags import Words, without_bags
from .._data.history import History
from .._model.rule import IMPOSSIBLE, Chances, Rule
from .._model.words import WordScores
from .function import GAP, Function, Inputs, Linear, Network, Part, Vocabulary
from .outline import Outline, common

_TRIED, _ROUNDING = 500, 1e-4  # rows that a linear part must match, as single precision can
_TYPICAL_ROWS = 300  # up to the end of the task, as for the model's own reasons
_ROWS_AT_ONCE = 256  # whose inputs stay in the cache
_WORD_CELLS = 80_000  # of words' columns, hashes and weights: 320 kB
# The weights take about 480 kB at most, so that a file stays under a megabyte. The rest was chosen
# on half of the tables, for the least distance from the model's probabilities in about a second.
_RAMPS, _ALL_RAMPS = 31, 1600
_FEWEST_UNITS, _MOST_UNITS, _WEIGHTS = 16, 96, 120_000
_PLANE_ROWS, _PLANE_UNITS = 8000, 9  # ten rows for each of the most numbers; ten classes' worth
_PLANE_FITS, _PLANE_RIDGE = 3, 1e-3  # the ridge only keeps a constant column solvable
_MADE_UP_ROWS, _MADE_UP_CELLS = 40_000, 2**25  # the latter take 134 MB
_STEPS, _WARMING_STEPS, _BATCH = 2500, 50, 128
_MOST_RATE, _RATE_OF_SUMS = 0.02, 0.1  # a step moves a sum by about its rate × √columns
_FIRST_WEIGHTS = 0.3  # the deviation of a first sum, beside scores of about 1
_LEAST_VARIANCE = 0.05  # so that a rare flag is not blown up
_SCORE_LOSS = 0.003  # the log loss hardly sees improbable classes, whose order should hold too


def imitate(rule: Rule, history: History, position: int, outline: Outline) -> Function:
    random, origin, averaged = np.random.default_rng(0), outline.origin(), rule.seldom_empty
    words, stand_ins = rule.words, outline.blurred(without_bags(rule.stand_ins), snap=True)
    others: dict[str, Part] = {"words": _vocabulary(words, history)} if words else {}

    def ask(X: Floats) -> Floats:
        """The scores that the other parts leave."""
        return rule._scores(outline.as_held(X)) - sum(one.scores(X) for one in words)

    def made_up(count: int) -> Floats:
        """Without the gaps that are averaged over, since the function never meets those."""
        X = outline.blurred(_mixed_rows(history, position, count, random))
        return np.where(np.isnan(X) & averaged, origin, X)

    def typical(inputs: Inputs, weights: Floats, ramps: bool) -> Floats:
        """Not the rule's own, which in a small task may be the mean of one row."""
        start = max(history.span(position, position).stop - _TYPICAL_ROWS, 0)
        near = outline.blurred(history.rows["X"][start : start + _TYPICAL_ROWS], snap=True)
        sums = np.zeros((len(origin), len(weights)))
        np.add.at(sums, inputs.columns, (weights * inputs.of(near, ramps).mean(axis=0)).T)
        return sums

    inputs, X = outline.inputs(1, ~averaged), made_up(_TRIED)
    weights, intercept = _probe(ask, inputs, origin)
    linear = Linear(inputs, weights, intercept, typical(inputs, weights, ramps=False))
    possible = linear.intercept > IMPOSSIBLE
    if np.allclose(linear.scores(X), ask(X), rtol=_ROUNDING, atol=_ROUNDING):
        return Function({"linear": linear} | others, rule.chances, possible, averaged, stand_ins)

    ramps = int(np.clip(_ALL_RAMPS // max(len(outline.knots), 1), 1, _RAMPS))
    inputs = outline.inputs(ramps, ~averaged)
    affordable = _MADE_UP_CELLS // max(len(inputs.columns) + len(possible), len(origin))
    X = made_up(int(np.clip(affordable, 2 * _BATCH, _MADE_UP_ROWS)))
    floor = 1e-300 if rule.chances.loss == "log" else 1e-9  # the 0-1 loss gives probabilities of 0
    weights, intercept, output = _teach(inputs, X, rule._probabilities(ask(X)), floor, random)
    network = Network(inputs, weights, intercept, typical(inputs, weights, ramps=True), output)
    return Function({"network": network} | others, Chances(), possible, averaged, stand_ins)


def imitate_sparse(rule: Rule, history: History) -> Function:
    """On rows that stay sparse a rule is linear, and meets no gap."""
    assert rule.linear is not None
    (coef, intercept), cells = rule.linear, cast(Any, history.rows["X"]).tocoo()
    columns = np.sort(common(history, cells.row, cells.col))
    inputs = Inputs(columns, np.zeros(len(columns)), np.ones(len(columns)), columns[:0])
    linear = Linear(inputs, coef[:, columns], intercept, np.empty((0, len(intercept))))
    no_gaps = np.empty(0, bool), np.empty((0, 0))
    return Function({"linear": linear}, rule.chances, intercept > IMPOSSIBLE, *no_gaps)


def _vocabulary(words: list[WordScores], history: History) -> Vocabulary:
    """Only common words, since anyone can try whether a hash is that of a name."""
    found = []
    for column, hashes, coef, _ in words:
        held, most = Words.of(history.rows["X"][:, column]), _WORD_CELLS // (2 + coef.shape[1])
        kept = np.isin(hashes, common(history, held.row, held.hash)[: most // len(words)])
        found.append((np.full(kept.sum(), column), hashes[kept], coef[kept]))
    return Vocabulary(*map(np.concatenate, zip(*found, strict=True)))


def _mixed_rows(
    history: History, position: int, count: int, random: "np.random.Generator"
) -> Floats:
    """Rows drawn toward the task and rare classes, each with a random share of others' cells."""
    X, y, times = without_bags(history.rows["X"]), history.rows["y"], history.times
    lags = np.abs(times - times[position]).repeat(history.sizes(0, len(history) - 1))
    odds = 1 / ((2 + lags) * np.sqrt(np.bincount(y))[y])
    own = random.choice(len(y), count, p=odds / odds.sum())
    swapped = random.random((count, X.shape[1])) < random.random((count, 1))
    donors = random.choice(own, swapped.shape)
    return np.take_along_axis(X, np.where(swapped, donors, own[:, None]), axis=0)


def _probe(
    ask: Callable[[Floats], Floats], inputs: Inputs, origin: Floats
) -> tuple[Floats, Floats]:
    """The weights and intercept of a linear rule: what each input adds, alone, to the origin."""
    cells = np.append(inputs.highs, np.where(inputs.levels == GAP, np.nan, inputs.levels))
    intercept, found = ask(origin[None])[0], []
    for at in range(0, len(cells), _ROWS_AT_ONCE):
        some = slice(at, at + _ROWS_AT_ONCE)
        changed = inputs.columns[some, None] == np.arange(len(origin))
        found += list(ask(np.where(changed, cells[some, None], origin)) - intercept)
    return np.reshape(found, (-1, len(intercept))).T.copy(), intercept


def _teach(
    inputs: Inputs, X: Floats, P: Floats, floor: float, random: "np.random.Generator"
) -> tuple[Floats, Floats, Floats]:
    """A network's weights, intercept and output, for the probabilities P. Its last unit is 1."""
    blocks = np.array_split(X, len(X) // _ROWS_AT_ONCE + 1)
    Z = np.concatenate([inputs.of(rows, ramps=True).astype(np.float32) for rows in blocks])
    # Centred, and scaled so that each column's inputs have a variance of 1 together.
    means = Z.mean(axis=0, dtype=np.float64)
    Z -= means
    variances = np.bincount(inputs.columns, np.einsum("ij,ij->j", Z, Z) / len(Z))
    factors = 1 / np.sqrt(np.maximum(variances[inputs.columns], _LEAST_VARIANCE))
    Z *= factors
    L = np.log(np.maximum(P, floor))
    L -= L.mean(axis=1, keepdims=True)
    A, B = _plane(Z, (_lines(inputs) / factors[:, None]).astype(np.float32), L)
    targets = np.array([P, L, Z @ A @ B], np.float32)
    W, b, V, c = _descend(Z, targets, len(variances) or 1, random)
    # The plane's sums become units too, lifted so that no row can bring them down to 0.
    lift = factors @ np.abs(A)
    W, b, V, c = np.c_[W, A], np.append(b, lift), np.r_[V, B], c - (lift @ B).astype(np.float32)
    weights, output = np.vstack([W.T * factors, np.zeros(len(means))]), np.c_[V.T, c]
    return weights, np.append(b, 1) - weights @ means, output - output.mean(axis=0, dtype=float)


def _lines(inputs: Inputs) -> Floats:
    """Inputs × numbers: the weights that add a number's inner ramps up to a straight line."""
    columns, widths = inputs.columns[: len(inputs.lows)], inputs.highs - inputs.lows
    inner = 1 + np.flatnonzero(columns[:-2] == columns[2:])
    numbers, number = np.unique(columns[inner], return_inverse=True)
    lines = np.zeros((len(inputs.columns), len(numbers)))
    lines[inner, number] = widths[inner]
    return lines / lines.sum(axis=0)


def _plane(Z: Singles, lines: Singles, L: Floats) -> tuple[Singles, Floats]:
    """A of inputs × units and B of units × labels, where Z A B fits L by the `lines` alone.

    Descent is too rough to find a small difference of two columns, so it learns only the rest.
    Such a rule leaves the plane at gaps and outliers, so a refit drops the worst quarter of rows.
    """
    numbers = np.c_[Z[:_PLANE_ROWS] @ lines, np.ones(min(len(Z), _PLANE_ROWS))]
    L, kept = L[:_PLANE_ROWS], np.arange(len(numbers))
    for _ in range(_PLANE_FITS):
        some = numbers[kept]
        slopes = np.linalg.solve(
            some.T @ some + _PLANE_RIDGE * np.eye(some.shape[1]), some.T @ L[kept]
        )
        kept = np.argsort(np.abs(L - numbers @ slopes).sum(axis=1))[: 3 * len(L) // 4]
    slopes = slopes[:-1]
    B = np.linalg.svd(slopes, full_matrices=False)[2][: min(L.shape[1] - 1, _PLANE_UNITS)]
    return (lines @ slopes @ B.T).astype(np.float32), B


def _descend(
    Z: Singles, targets: Singles, columns: int, random: "np.random.Generator"
) -> list[Singles]:
    """W, b, V and c for S = plane + max(Z W + b, 0) V + c, by Adam (Kingma and Ba, 2015).

    The loss is −Σ P log softmax(S) + _SCORE_LOSS · ‖S − L‖² / 2, where L is log P, centred. The
    `targets` are P, L and the plane, each of rows × labels.
    """
    P, L, plane = targets
    units = int(np.clip(_WEIGHTS // (Z.shape[1] + P.shape[1]), _FEWEST_UNITS, _MOST_UNITS))
    first = [
        random.normal(0, _FIRST_WEIGHTS / math.sqrt(columns), (Z.shape[1], units)),
        np.zeros(units),
        random.normal(0, _FIRST_WEIGHTS / math.sqrt(units), (units, P.shape[1])),
        L.mean(axis=0),
    ]
    theta = np.concatenate(first, axis=None, dtype=np.float32)
    parts = np.split(theta, np.cumsum([part.size for part in first])[:-1])
    W, b, V, c = (part.reshape(like.shape) for part, like in zip(parts, first, strict=True))
    mean, square = np.zeros((2, len(theta)), np.float32)  # of recent gradients
    rate = min(_MOST_RATE, _RATE_OF_SUMS / math.sqrt(columns))
    for step in range(_STEPS):
        rows = slice(at := step * _BATCH % (len(Z) - _BATCH), at + _BATCH)
        hidden = np.maximum(Z[rows] @ W + b, 0)
        S = plane[rows] + hidden @ V + c
        by_scores = softmax(S) - P[rows] + _SCORE_LOSS * (S - L[rows])
        by_sums = (by_scores @ V.T) * (hidden > 0)
        by_parts = Z[rows].T @ by_sums, by_sums.sum(0), hidden.T @ by_scores, by_scores.sum(0)
        # The offset keeps an idle unit's moments from fading into slow subnormal numbers.
        gradient = np.concatenate(by_parts, axis=None) + 1e-15
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 + 1e-12 - square)
        theta -= rate * min((step + 1) / _WARMING_STEPS, 1 - step / _STEPS) * mean / square**0.5
    return [W, b, V, c]
