"""Does each cell go with the rest of its row?

With Z the columns' features, centred in each period, and C their covariances in the old rows, the
cell of column j suits row i by

    Σ_{k ≠ j} w_jk Z_ij C_jk Z_ikᵀ,

where w_jk leaves out pairs that chance explains. An old row's C leaves out its own period.
"""

import numpy as np

from .._arrays import Array, Floats, Indices
from .marks import ranks
from .movement import Periods

_MOST_LEVELS = 40  # of a category; the rest are one
_FOLDS = 5
_SWAPS = 6  # so many other cells leave little chance in a row's concordance


def concordances(X: Floats, categorical: Array, periods: Periods) -> tuple[Floats, Indices]:
    """For each cell, how often it suits its row better than another cell of its period would.

    That is ½ on average in a column that is unrelated to the others. X has the old rows and then
    the new, which the result shuffles within their periods. Then each column's closest partner.
    """
    split = len(periods.rows)
    of = np.append(periods.of, np.full(len(X) - split, len(periods.sizes)))
    X[split:] = X[split:][np.lexsort(X[split:].T)]  # so that their order changes nothing
    X, sizes = X[np.argsort(of + np.random.default_rng(0).random(len(X)))], np.bincount(of)
    starts = sizes.cumsum() - sizes
    blocks = [_features(x, is_level, split) for x, is_level in zip(X.T, categorical, strict=True)]
    owners = np.arange(len(blocks)).repeat([block.shape[1] for block in blocks])
    sums = np.eye(len(blocks), dtype=np.float32)[owners]  # features × columns
    Z = np.hstack(blocks, dtype=np.float32)  # rows × features
    Z -= (np.add.reduceat(Z, starts) / sizes[:, None]).astype(Z.dtype)[of]

    folds = (periods.of if len(periods.sizes) > 1 else np.arange(split)) % _FOLDS
    parts = [np.flatnonzero(folds == fold) for fold in range(_FOLDS)]
    scatters, squares = np.array([Z[part].T @ Z[part] for part in parts]), Z[:split] ** 2 @ sums
    expected = np.empty_like(Z)  # Σ_k w_jk C_jk Z_ikᵀ
    for fold, part in enumerate([*parts, np.arange(split, len(X))]):
        C, kept = scatters[np.arange(_FOLDS) != fold].sum(axis=0), squares[folds != fold]
        # ‖C_jk‖², columns × columns, and its mean and deviation if the two are unrelated.
        signal, noise = sums.T @ C**2 @ sums, kept.T @ kept
        chance = np.sqrt(2 * np.outer(signal.diagonal(), signal.diagonal())) / max(len(kept), 1)
        w = np.maximum(1 - (noise + 3 * chance) / np.maximum(signal, 1e-12), 0)
        np.fill_diagonal(w, 0)
        expected[part] = Z[part] @ (C * w[np.ix_(owners, owners)])

    wins, places = np.zeros(X.shape), np.arange(len(X)) - starts[of]
    for swap in range(1, _SWAPS + 1):
        wins += np.sign((Z - Z[starts[of] + (places + swap) % sizes[of]]) * expected @ sums)
    return (1 + wins / _SWAPS) / 2, np.argmax(w * signal, axis=1)


def _features(x: Floats, is_category: bool, split: int) -> Floats:
    """Rows × features: the common levels, or waves over the ranks and whether there is a gap."""
    if is_category:
        x = np.nan_to_num(x, nan=-2)  # a gap is a level too
        levels, counts = np.unique(x[:split], return_counts=True)
        common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        # A rare level says much of its rows but is poorly known, so it is half standardised.
        return (x[:, None] == levels[common]) * (counts[common] / split) ** -0.25
    waves = np.cos(np.pi * np.outer(ranks(x, split), [1, 2, 3]))
    features = np.column_stack([waves, np.isnan(x)])
    # Most relations are monotone, so the first wave counts most.
    return features * [1, 0.6, 0.4, 0.6] / np.maximum(features[:split].std(axis=0), 0.2)
