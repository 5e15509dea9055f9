"""Which rows are copies of each other.

A rule that has learned a row does too well on its copy, and two copies are the evidence of one.
But in a table of a few categories, equal rows are natural, and each is evidence of its own. So
rows count as copies in two cases:

1. They are equal in every feature, their labels agree, and their values are too rare to have met
   by chance.
2. They repeat as a whole: every row of a task comes k times, or a task has exactly the rows and
   labels of an earlier one, and either is too unlikely to be chance.
"""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from .._util.arrays import Array, Floats, Indices, groups, spread

if TYPE_CHECKING:
    from .history import History

# Equal rows are copies if the table should hold fewer such rows than this by chance. To mistake
# them costs little then, since most new rows have no equal to learn from either.
_EXPECTED_BY_CHANCE = 0.5
# A value in a larger share of rows says nothing. This makes a one-hot coded category, whose zeros
# follow from its one, about as likely as the category itself.
_COMMON_SHARE = 0.6
# Columns may depend on each other, so that rows meet more often than their values suggest. That
# shows as labels that differ in this share of the unlikely groups, or as this many rows a group.
_DISAGREEING_SHARE, _ROWS_PER_GROUP = 0.1, 12
_SAMPLE_ROWS = 512  # that give the frequencies of values
_USUAL_ROWS = 360  # beside a batch; 2 to 6 divide it, so that the cut parts no row from its copies
_LOG_UNLIKELY = math.log(1e-4)  # a whole repeat with a smaller chance is no accident
_CELLS_AT_ONCE = 2**15  # so that hashing stays in the cache
# An arriving row is compared with this many held rows, or this many for each row of its batch, so
# that a task costs the same however long the stream is.
_LOOK_BACK, _LOOK_BACK_PER_ROW = 20_000, 200
_CANDIDATES_PER_ROW = 4  # where more held rows than this look equal, the latest will do
_SPLITMIX_ROUNDS = [
    (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)),
    (np.uint64(27), np.uint64(0x94D049BB133111EB)),
]
_SPLITMIX_SHIFT = np.uint64(31)


def copy_groups(history: "History", rows: Indices | slice) -> Indices:
    """`copy_groups_of` some held rows. Whole repeats show only in tasks that `rows` has whole."""
    positions = np.arange(len(history.rows))[rows] if isinstance(rows, slice) else rows
    return copy_groups_of(
        history.rows["X"][rows], history.rows["y"][rows], history.tasks_of(positions)
    )


def copy_groups_of(X: Any, y: Array | None = None, task: Array | None = None) -> Indices:
    """For each row the position of its first copy, which is its own if it has no earlier one.

    Args:
        X: Rows × columns of float64, dense or CSR. Categories are codes, and NaN equals NaN.
        y: An integer for each row's class.
        task: A number for each row's task.
    """
    none = np.zeros(X.shape[0], np.intp)
    y, task = (none if values is None else values for values in (y, task))
    return _grouped(X, fingerprints(X), y, task, X.shape[0])


def first_comers(history: "History", prints: Array, new: Indices) -> Array:
    """For each newly held row, whether no copy of it came before.

    Args:
        prints: The `fingerprints` of all held rows.
        new: The positions of the new ones, ascending.
    """
    start = max(new[0] - max(_LOOK_BACK, _LOOK_BACK_PER_ROW * len(new)), 0)
    wanted = np.sort(prints[new])
    old = start + _candidates(wanted, prints[start:])
    old = old[new.take(new.searchsorted(old), mode="clip") != old]
    old = old[-_CANDIDATES_PER_ROW * len(new) - _USUAL_ROWS :]
    old = old[wanted.take(wanted.searchsorted(prints[old]), mode="clip") == prints[old]]
    if not len(old) and (wanted[1:] != wanted[:-1]).all():
        return np.ones(len(new), bool)

    # Earlier rows go first: the equal ones, and the latest others to tell what is usual.
    usual = np.arange(max(new[0] - _USUAL_ROWS, 0), new[0])
    rows = np.concatenate([np.union1d(usual, old), new])
    X, y, tasks = history.rows["X"][rows], history.rows["y"][rows], history.tasks_of(rows)
    asked = slice(len(rows) - len(new), None)
    first = _grouped(X, prints[rows], y, tasks, len(prints) - start, asked)
    return first[asked] == np.arange(asked.start, len(rows))


def fingerprints(X: Any) -> Array:
    """A 64-bit hash of each row, which two of a million rows share with a chance of 3e-8."""
    if not isinstance(X, np.ndarray):
        running = np.append(np.uint64(0), _cells(X)[1].cumsum())
        return np.diff(running[X.indptr])
    step = max(_CELLS_AT_ONCE // X.shape[1], 1)
    if len(X) <= step:
        return _hashed(X, _salts(X.shape[1])).sum(axis=1)
    return np.concatenate([fingerprints(X[i : i + step]) for i in range(0, len(X), step)])


def _grouped(
    X: Any, prints: Array, y: Array, task: Array, population: int, asked: slice = slice(None)
) -> Indices:
    """`copy_groups_of` rows taken from a table of `population` rows, right for those `asked`."""
    _, firsts, group, sizes = np.unique(
        prints, return_index=True, return_inverse=True, return_counts=True
    )
    own = np.arange(len(prints))
    if len(firsts) == len(prints):
        return own

    unlikely = (sizes > 1) & (len(prints) < _ROWS_PER_GROUP * len(firsts))
    if unlikely.any():
        sample = np.sort(firsts)[spread(len(firsts), _SAMPLE_ROWS)]
        chances = _chances(X[firsts[unlikely]], X[sample], population)
        unlikely[unlikely] = population * chances < _EXPECTED_BY_CHANCE
    disagreeing = np.bincount(group, y != y[firsts][group]) > 0
    if np.sum(unlikely & disagreeing) > _DISAGREEING_SHARE * unlikely.sum() + 1:
        unlikely[:] = False
    copied = (unlikely & ~disagreeing)[group]
    if np.isin(task[asked], task[sizes[group] == 1]).all():  # a lone row rules out a whole repeat
        return np.where(copied, firsts[group], own)
    labelled = prints + _mixed(y.astype(np.uint64))
    return np.where(copied, firsts[group], _whole_repeats(labelled, task))


def _chances(X: Any, sample: Any, population: int) -> Floats:
    """The chance that a row drawn column by column from `sample` equals each row of X."""
    if isinstance(sample, np.ndarray):
        redundant = _redundant_columns(sample)
        X, sample = np.delete(X, redundant, axis=1), np.delete(sample, redundant, axis=1)
    rows = sample.shape[0]
    values, counts = np.unique(_cells(sample)[1], return_counts=True)
    if not len(values):
        return np.ones(X.shape[0])
    owners, cells = _cells(X)
    at = np.minimum(values.searchsorted(cells), len(values) - 1)
    # A value that the sample has once at most may be unique in the whole table.
    shares = np.where((values[at] == cells) & (counts[at] > 1), counts[at] / rows, 1 / population)
    logs = np.log(shares) * (shares <= _COMMON_SHARE)
    return np.exp(np.bincount(owners, logs, X.shape[0]))


def _redundant_columns(sample: Floats) -> Indices:
    """The two-valued columns that say the same as an earlier one, as `male` does after `female`."""
    differs = sample != sample[0]
    other = sample[differs.argmax(axis=0), np.arange(sample.shape[1])]
    two_valued = np.flatnonzero(np.all(~differs | (sample == other), axis=0))
    kept = np.unique(fingerprints(differs[:, two_valued].T.astype(float)), return_index=True)[1]
    return np.delete(two_valued, kept)


def _whole_repeats(labelled: Array, task: Array) -> Indices:
    """The first copy of each row by case 2, given a hash of each row with its label."""
    first = np.arange(len(labelled))
    kind = np.unique(labelled, return_inverse=True)[1]
    order = np.lexsort((kind, task))  # a run of one kind in one task follows another
    new_task = np.append(True, np.diff(task[order]) != 0)
    runs = np.flatnonzero(new_task | np.append(True, np.diff(kind[order]) != 0))
    counts = np.diff(runs, append=len(order))
    first_runs = np.flatnonzero(new_task[runs])
    kinds = np.diff(first_runs, append=len(runs))

    # All the counts of a task share a factor k with a chance of about k^−(kinds − 1). So do those
    # of the whole table, which tells where the tasks are too small to.
    factors = np.gcd.reduceat(counts, first_runs)
    shared = np.gcd.reduce(factors)
    shared = shared if -(len(runs) - len(kinds)) * math.log(shared) < _LOG_UNLIKELY else 1
    factors = np.where(-(kinds - 1) * np.log(factors) < _LOG_UNLIKELY, factors, shared)
    originals = counts // factors.repeat(kinds)
    starts = runs.repeat(counts)
    first[order] = order[starts + (np.arange(len(order)) - starts) % originals.repeat(counts)]

    # Two tasks with the same sum of hashes have the same rows, which then pair off in order.
    edges = np.append(runs[first_runs], len(order))
    sums = np.add.reduceat(labelled[order], edges[:-1])
    if len(np.unique(sums)) < len(sums):
        log_shares = np.log(np.bincount(kind) / len(kind))
        for same in (same for same in groups(sums) if len(same) > 1):
            rows = order[edges[same[0]] : edges[same[0] + 1]]
            if _log_multinomial(kind[rows], log_shares) + math.log(len(sums)) < _LOG_UNLIKELY:
                for again in same[1:]:
                    first[order[edges[again] : edges[again + 1]]] = first[rows]
    return first


def _log_multinomial(kinds: Indices, log_shares: Floats) -> float:
    """The log of the chance that as many draws give exactly these kinds, in any order."""
    counts = np.unique(kinds, return_counts=True)[1].tolist()
    orders = math.lgamma(len(kinds) + 1) - sum(math.lgamma(count + 1) for count in counts)
    return orders + float(log_shares[kinds].sum())


def _candidates(wanted: Array, prints: Array) -> Indices:
    """Where `prints` may have one of `wanted`, by a table of their lowest bits."""
    size = 2 ** min(max(len(wanted).bit_length() + 8, 14), 26)  # so that one in 256 passes wrongly
    possible = np.zeros(size, bool)
    possible[wanted.view(np.int64) & (size - 1)] = True
    return possible.take(prints.view(np.int64) & (size - 1)).nonzero()[0]


def _cells(X: Any) -> tuple[Indices, Array]:
    """The row of each stored cell, and a hash of its column and value."""
    if isinstance(X, np.ndarray):
        return np.arange(len(X)).repeat(X.shape[1]), _hashed(X, _salts(X.shape[1])).ravel()
    hashes = _hashed(X.data, _mixed(X.indices.astype(np.uint64) + np.uint64(1))) * (X.data != 0)
    return np.arange(X.shape[0]).repeat(np.diff(X.indptr)), hashes


def _hashed(values: Floats, salts: Array) -> Array:
    plain = np.where(values == values, values + 0.0, np.nan)  # one spelling each of 0 and NaN
    return _mixed(plain.view(np.uint64) + salts)


@lru_cache(maxsize=8)
def _salts(columns: int) -> Array:
    return _mixed(np.arange(1, columns + 1, dtype=np.uint64))


def _mixed(bits: Array) -> Array:
    """The finaliser of SplitMix64, after which each bit depends on every bit that went in."""
    for shift, factor in _SPLITMIX_ROUNDS:
        bits = (bits ^ (bits >> shift)) * factor
    return bits ^ (bits >> _SPLITMIX_SHIFT)
