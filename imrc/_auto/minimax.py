"""The log-loss minimax problem with the marginal fixed: a weighted, ridge-penalised regression."""

import warnings
from typing import Any, NamedTuple, cast

import numpy as np

from .. import _core
from .._util.arrays import Floats, Indices, Singles
from .._util.errors import ConvergenceWarning

TOLERANCE = 0.01  # of the relative duality gap; a tenth of it changes no benchmark figure
MAX_ITER = 2000


class Problems(NamedTuple):
    """Problems that share their rows. `columns` is features × rows, or a Gram matrix."""

    columns: Singles
    gram: bool
    y: Indices
    classes: int

    def solve(self, weights: Floats, ridge: float, start: Floats | None = None) -> Floats:
        """μ, from the rows that have weight. Only a linear problem takes a `start`."""
        mu = np.zeros((self.classes, len(self.columns))) if start is None else start.copy()
        columns, y, features = self.columns, self.y, cast(Any, slice(None))
        rows = weights.nonzero()[0]
        if 0 < len(rows) < 0.9 * len(weights):
            features = rows if self.gram else features
            columns, y, weights = columns[features].take(rows, axis=1), y[rows], weights[rows]
        mu[:, features], gap, iterations = _core.solve_log_loss(
            columns, self.gram, y, weights, ridge, mu[:, features], TOLERANCE, MAX_ITER
        )
        if not gap <= TOLERANCE:
            warnings.warn(
                f"a solve stopped after {iterations} iterations with a relative duality gap of "
                f"{gap:.2g}, above {TOLERANCE:g}; raise regularization above {ridge:g}",
                ConvergenceWarning,
                stacklevel=2,
            )
        return mu

    def intercepts(self, weights: Floats) -> Floats:
        """What takes the rows' own class shares out of a solution's scores."""
        logs = np.log(np.bincount(self.y, weights, self.classes) + 1)
        return logs.sum() / self.classes - logs
