"""Sets of classes that hold the label. `_learning/ledger.py` keeps their promise."""

from typing import Any

import numpy as np

from .._arrays import Array
from .._learning import ledger
from .._learning.learner import Learner


def label_sets(learner: Learner, position: int, steps: int, X: Any, confidence: float) -> Array:
    """Mapped rows × labels, true for the members of each row's set."""
    history = learner.history
    threshold = learner.track.ledger.threshold(confidence, len(history.present(-1)))
    # By Good and Turing's estimate, a new row is of a new class as often as a class had one row.
    if np.count_nonzero(np.bincount(history.rows["y"]) == 1) > (1 - confidence) * len(history.rows):
        threshold = 0
    members = np.full((X.shape[0], len(history.classes.labels)), threshold == 0)
    if threshold and X.shape[0]:
        scores = learner.rule(position, "all", steps).scores(X)
        codes, beliefs = learner.beliefs(len(history) - 1, scores)
        members[:, history.classes.columns[codes]] = ledger.ranks(beliefs) >= threshold
    return members
