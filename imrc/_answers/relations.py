"""Does each cell go with the rest of its row?

With Z the columns' features, centred in each period, and C their covariances in the old rows, the
cell of column j suits row i by

    Σ_{k ≠ j} w_jk Z_ij C_jk Z_ikᵀ,

where w_jk leaves out pairs that chance explains. An old row's C leaves out its own period.
"""

import numpy as np

from .._arrays import Array, Floats, Indices
from .marks import Tally
from .movement import Periods

_MOST_LEVELS = 40  # of a category; the rest are one
_FOLDS = 5
_SWAPS = 6  # so many other cells leave little chance in a row's concordance


def concordances(
    columns: list[Tally], categorical: Array, periods: Periods
) -> tuple[Floats, Indices]:
    """Rows × columns: how often a cell suits its row better than another of its period would.

    That is ½ on average in a column that is unrelated to the others. The rows are shuffled within
    their periods. Then each column's closest partner.
    """
    split, new = len(periods.rows), [column.codes[len(periods.rows) :] for column in columns]
    of = np.append(periods.of, np.full(len(new[0]), len(periods.sizes)))
    order = np.append(np.arange(split), split + np.lexsort(new))  # as they came changes nothing
    order, sizes = order[np.argsort(of + np.random.default_rng(0).random(len(of)))], np.bincount(of)
    starts = sizes.cumsum() - sizes
    blocks = [
        _features(column, is_category).astype(np.float32).take(column.codes[order], axis=0)
        for column, is_category in zip(columns, categorical, strict=True)
    ]
    owners = np.arange(len(blocks)).repeat([block.shape[1] for block in blocks])
    sums = np.eye(len(blocks), dtype=np.float32)[owners]  # features × columns
    Z = np.hstack(blocks)  # rows × features
    Z -= (np.add.reduceat(Z, starts) / sizes[:, None]).astype(Z.dtype)[of]

    folds = (periods.of if len(periods.sizes) > 1 else np.arange(split)) % _FOLDS
    parts = [np.flatnonzero(folds == fold) for fold in range(_FOLDS)]
    scatters, squares = np.array([Z[part].T @ Z[part] for part in parts]), Z[:split] ** 2 @ sums
    expected = np.empty_like(Z)  # Σ_k w_jk C_jk Z_ikᵀ
    for fold, part in enumerate([*parts, np.arange(split, len(Z))]):
        C, kept = scatters[np.arange(_FOLDS) != fold].sum(axis=0), squares[folds != fold]
        # ‖C_jk‖², columns × columns, and its mean and deviation if the two are unrelated.
        signal, noise = sums.T @ C**2 @ sums, kept.T @ kept
        chance = np.sqrt(2 * np.outer(signal.diagonal(), signal.diagonal())) / max(len(kept), 1)
        w = np.maximum(1 - (noise + 3 * chance) / np.maximum(signal, 1e-12), 0)
        np.fill_diagonal(w, 0)
        expected[part] = Z[part] @ (C * w[np.ix_(owners, owners)])

    wins, places = np.zeros((len(Z), len(columns)), Z.dtype), np.arange(len(Z)) - starts[of]
    own = Z * expected @ sums
    for swap in range(1, _SWAPS + 1):
        wins += np.sign(own - Z[starts[of] + (places + swap) % sizes[of]] * expected @ sums)
    return (1 + wins / _SWAPS) / 2, np.argmax(w * signal, axis=1)


def _features(column: Tally, is_category: bool) -> Floats:
    """Values × features: the common levels, or waves over the ranks and whether it is a gap."""
    shares = column.before / column.split
    if is_category:  # a gap is a level too
        common = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), _MOST_LEVELS)]
        # A rare level says much of its rows but is poorly known, so it is half standardised.
        return (np.arange(len(shares))[:, None] == common) * shares[common] ** -0.25
    waves = np.cos(np.outer([1, 2, 3], np.pi * column.ranks).astype(np.float32))
    features = np.vstack([waves, np.isnan(column.values)])
    variances = features**2 @ shares - (features @ shares) ** 2
    # Most relations are monotone, so the first wave counts most.
    return features.T * ([1, 0.6, 0.4, 0.6] / np.sqrt(np.maximum(variances, 0.04)))
