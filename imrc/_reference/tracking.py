"""Twins of the loops that track AutoIMRC's class means and class shares."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import Floats, groups, softmax
from .arguments import at_least, floats, indices, shaped, typed


def innovations(
    X: ArrayLike, rows: ArrayLike, y: ArrayLike, times: ArrayLike, drifts: ArrayLike
) -> tuple[Floats, Floats]:
    """For each drift, each column's sum of standardised squares, and the log variances' sum."""
    X = floats(X, "X", 2)
    X = X[indices(rows, "rows", None, len(X))]
    y, times = typed(y, "y", np.intp, (len(X),)), shaped(times, "times", (len(X),))
    q = floats(drifts, "drifts", 1)[:, None]
    squares, logs = np.zeros((len(q), X.shape[1])), np.zeros(len(q))
    for members in groups(y):
        cells = [members[cell] for cell in groups(times[members])]
        squares += sum(len(cell) * X[cell].var(axis=0) for cell in cells)
        tau, s = X[cells[0]].mean(axis=0), 1 / len(cells[0])
        for before, cell in pairwise(cells):
            predicted = s + q * (times[cell[0]] - times[before[0]])
            innovation, variance = X[cell].mean(axis=0) - tau, predicted + 1 / len(cell)
            squares += innovation**2 / variance
            logs += np.log(variance[:, 0])
            tau, s = tau + predicted / variance * innovation, predicted / variance / len(cell)
    return squares, logs


def carry_weights(
    y: ArrayLike, times: ArrayLike, counts: ArrayLike, drift: float, n_classes: int
) -> Floats:
    """Each row's weight in the smoothed mean of its class at time 0, where a row weighs 1."""
    y = indices(y, "y", None, n_classes)
    times, counts = shaped(times, "times", y.shape), shaped(counts, "counts", y.shape)
    weights = np.empty(len(y))
    for members in groups(y):
        for side in (members[times[members] <= 0], members[times[members] > 0][::-1]):
            ess, passing = 0.0, np.empty(len(side))
            for k, stretch in enumerate(np.abs(np.diff(times[side], append=0))):
                ess += counts[side[k]]
                passing[k] = 1 / (1 + ess * drift * stretch)
                ess *= passing[k]
            weights[side] = passing[::-1].cumprod()[::-1]
    return weights


def class_shares(y: ArrayLike, times: ArrayLike, n_classes: int, urns: ArrayLike) -> Floats:
    """The share of each class at time 0, averaged over Pólya urns by their likelihood."""
    y = indices(y, "y", None, n_classes)
    times, one_hot = shaped(times, "times", y.shape), np.eye(n_classes)[y]
    keep, pull, flatten = typed(urns, "urns", np.float64, (3, None))[:, :, None]
    at_least(min(len(keep), n_classes), "the number of urns and of classes", 1)

    def filled(rows: int, time: float) -> Floats:
        usual = (one_hot[:rows].sum(axis=0) + flatten / n_classes) / (rows + flatten)
        return keep ** np.abs(times[:rows] - time) @ one_hot[:rows] + pull * usual

    log_likelihood = np.zeros(len(keep))
    for task in groups(times):
        urn = filled(task[0], times[task[0]])
        for drawn in y[task[:: -(-len(task) // 256)]]:
            log_likelihood += np.log(urn[:, drawn] / urn.sum(axis=1))
            urn[:, drawn] += 1
    urn = filled(len(y), 0)
    return softmax(log_likelihood) @ (urn / urn.sum(axis=1, keepdims=True))
