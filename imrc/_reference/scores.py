"""Twins of the loops that check rows and score them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._util.arrays import Floats
from .arguments import at_least, floats, shaped


def first_beyond(X: ArrayLike, limit: float) -> int:
    """The flat position of the first value that is NaN or beyond ±limit, and −1 if none is."""
    beyond = np.flatnonzero(~(np.abs(floats(X, "X", 2)) <= limit))
    return int(beyond[0]) if len(beyond) else -1


def linear_scores(X: ArrayLike, coef: ArrayLike, intercept: ArrayLike) -> Floats:
    """X @ coef.T + intercept."""
    X, intercept = floats(X, "X", 2), floats(intercept, "intercept", 1)
    return X @ shaped(coef, "coef", (len(intercept), X.shape[1])).T + intercept


def best_class(scores: ArrayLike) -> NDArray[np.intp]:
    """The column of each row's highest score, the first of any that tie."""
    scores = floats(scores, "scores", 2)
    at_least(scores.shape[1], "the number of classes", 1)
    return scores.argmax(axis=1)
