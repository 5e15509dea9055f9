"""A plain logistic regression: the yardstick that any other model should have to beat."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import Floats, Indices, softmax, spread
from ._columns import Column
from ._learners import Labelled, Learner

_MOST_ROWS = 50_000  # of one fit; a linear rule gains next to nothing from more
_MOST_LEVELS = 1_000
_MOST_STEPS = 300
_TOLERANCE = 1e-6  # the relative gain in loss at which a fit ends


def design(columns: Sequence[Column]) -> Any:
    """Rows × terms, sparse: standardised numbers, and an indicator for each level and for gaps."""
    from scipy import sparse

    size, blocks = len(columns[0].values), []
    for column in columns:
        filled = np.flatnonzero(~column.empty)
        values = column.values[filled]
        if column.levels is not None:
            cells = (np.ones(len(filled)), (filled, values.astype(np.intp)))
            indicators = sparse.csc_array(cells, (size, max(len(column.levels), 1)))
            blocks.append(indicators[:, column.commonest(_MOST_LEVELS)])
        elif len(filled) and (deviation := values.std()) > 1e-12 * np.abs(values).max():
            cells = ((values - values.mean()) / deviation, (filled, np.zeros_like(filled)))
            blocks.append(sparse.csc_array(cells, (size, 1)))
        blocks.append(sparse.csc_array(column.empty[:, None].astype(float)))
    return sparse.hstack(blocks, format="csc").tocsr()


class Logistic(Learner):
    """Minimises Σ_rows weight · log loss + ‖coefficients‖² / 2, as scikit-learn's does at C = 1.

    A model is terms × classes, with the intercepts in its last row. Of two classes, the first
    keeps the score 0.
    """

    def __init__(self, terms: Any, data: Labelled) -> None:
        from scipy import sparse

        super().__init__(data)
        ones = sparse.csr_array(np.ones((terms.shape[0], 1)))
        self.terms = sparse.csr_array(sparse.hstack([terms, ones], format="csr"))
        weight = np.ones(terms.shape[0]) if data.weight is None else data.weight
        self.weight = weight / weight.mean()

    def fit(self, rows: Indices) -> Floats:
        return self.extended(None, [], [rows])

    def extended(self, model: Any, learned: Sequence[Indices], new: Sequence[Indices]) -> Floats:
        """The same as a fit from nothing, but it starts from the last solution."""
        from scipy.optimize import minimize

        rows = np.concatenate([*learned, *new])
        rows = rows[spread(len(rows), _MOST_ROWS)]
        X, y, weight = self.terms[rows], self.data.classes.y[rows], self.weight[rows]
        classes, width = len(self.data.classes), X.shape[1]
        free = slice(1 if classes == 2 else 0, None)
        # The intercepts' faint ridge only keeps that of a class with no rows finite.
        ridge = np.append(np.ones(width - 1), 1e-3)[:, None]
        # In these units the loss curves about equally in every direction, so few steps are needed.
        shares = self.data.classes.shares(rows, self.weight)
        unit = (np.outer(X.power(2).T @ weight, shares * (1 - shares))[:, free] + ridge) ** -0.5
        coefficients = np.zeros((width, classes)) if model is None else model.copy()
        own = (y, np.arange(len(y)))

        def loss_and_gradient(scaled: Floats) -> tuple[float, Floats]:
            coefficients[:, free] = moving = scaled.reshape(unit.shape) * unit
            scores = np.zeros((classes, len(y)))
            scores[free] = (X @ moving).T
            scores -= scores.max(axis=0)
            odds = np.exp(scores)
            total = odds.sum(axis=0)
            loss = weight @ (np.log(total) - scores[own]) + np.sum(ridge * moving**2) / 2
            residuals = odds / total
            residuals[own] -= 1
            gradient = X.T @ (residuals[free] * weight).T + ridge * moving
            return loss, (gradient * unit).ravel()

        start, options = coefficients[:, free] / unit, {"maxiter": _MOST_STEPS, "ftol": _TOLERANCE}
        best = minimize(loss_and_gradient, start.ravel(), (), "L-BFGS-B", True, options=options)
        coefficients[:, free] = best.x.reshape(unit.shape) * unit
        return coefficients

    def answer(self, model: Floats, rows: Indices) -> tuple[Indices, Floats]:
        proba = softmax(self.terms[rows] @ model)
        return proba.argmax(axis=1), proba
