"""What a solve gains for one task from the rows nearest in time, and leaving one of those out."""

import numpy as np

from .._arrays import Floats, Singles, spread
from .._data.history import History
from .factor import InverseFactor, factorise
from .kernel import LASTING, LINEAR
from .posterior import MOST_LEVERAGE
from .sample import Sample, Settings
from .scales import Points
from .solve import Solve

# The near rows are this many times the task's own, within limits: they cost their cube.
_TASKS_NEAR, _FEWEST_NEAR, MOST_NEAR = 8, 128, 1500
_LARGEST_TASK = 4 * MOST_NEAR  # rows; of a larger one, too few would be near


class Neighbourhood:
    """What the inducing points miss near one task, learned exactly from the rows nearest in time.

    Their features carry the covariance ΦΦᵀ. The rest, E = K − ΦΦᵀ, is mostly short-lived, so it
    matters to a task that has rows and little to a forecast. With the near rows' residuals
    r = Y − Φu, the scores gain E(x, near rows)·(E + noise)⁻¹ r.
    """

    def __init__(
        self,
        solve: Solve,
        history: History,
        tasks: range,
        settings: Settings,
        position: int,
        most: int = MOST_NEAR,
    ) -> None:
        """At most `most` rows about the task at `position`, one of the solve's `tasks`."""
        most = most if settings.max_support == "auto" else min(most, settings.max_support)
        learned = solve.learned + history.span(tasks[0], tasks[0]).start
        span = history.span(position, position)
        start, stop = learned.searchsorted([span.start, span.stop]).tolist()
        size = min(max(_TASKS_NEAR * (stop - start), _FEWEST_NEAR), most, len(learned))
        if solve.basis.is_exact or stop - start >= size:
            near = start + spread(stop - start, size)
        else:
            near = np.arange(size) + np.clip((start + stop - size) // 2, 0, len(learned) - size)
        self.solve, self.own = solve, np.flatnonzero((start <= near) & (near < stop))
        self.sample = Sample(history, tasks, settings, learned[near], like=solve.basis)
        self.corrects = not solve.basis.is_exact and span.stop - span.start <= _LARGEST_TASK
        # The forest was weighed against a kernel without this correction, and misses as much of
        # what is short-lived. So here it keeps only the share of its weight that lasts.
        self.forest, of_rule = solve.stack.forest, solve.basis.kernel.variances[LINEAR:]
        if self.forest and self.corrects:
            lasting = float(of_rule[:, LASTING].sum() / of_rule.sum())
            self.forest = self.forest.with_weight(self.forest.weight * lasting)

    def expand(self) -> tuple[Points, Singles]:
        """As `Solve.expansion`, with the near rows as more points."""
        if not self.corrects:
            return self.solve.expansion
        basis, mean = self.solve.basis, self.solve.weights.mean
        features, targets, scale = basis.design(self.sample)
        a = self._factorise(features, scale).solve((targets - features @ mean.T).T)
        on_basis = basis.factor.unwhiten(mean - a @ features)
        return basis.points + self.sample.points, np.hstack([on_basis, a])

    def leave_one_out(self) -> Floats:
        """The scores of the task's `own` rows among the near ones, each by the rule without it."""
        basis, weights, own = self.solve.basis, self.solve.weights, self.own
        features, targets, scale = basis.design(self.sample)
        residuals = targets - features @ weights.mean.T

        # Without row i, u loses P φᵀ r / (1 − φ P φᵀ), in units of the noise. Here φ is the row's
        # features as it was learned, and so without the points that joined after it.
        had_joined = np.array(basis.joined) <= self.sample.times[own, None]
        learned = features[own] * had_joined * scale[own]
        shifts = weights.times_covariance(learned)
        leverage = np.minimum(_row_products(shifts, learned), MOST_LEVERAGE)
        pulls = (targets[own] * scale[own] - learned @ weights.mean.T) / (1 - leverage)

        # Left out of the near rows too, row i keeps the residual Σ_j A_ij r_j / A_ii, where
        # A = (E + noise)⁻¹. With no E, that is its own r.
        if self.corrects:
            units = (own[:, None] == np.arange(len(self.sample))).astype(np.float32)
            A = self._factorise(features, scale).solve(units)
            A /= np.maximum(_row_products(A, units), 1e-30)
            residuals, features = A @ residuals, A @ features
        else:
            residuals, features = residuals[own], features[own]
        residuals = residuals + _row_products(features, shifts) * pulls
        scores, forest = (targets[own] - residuals).astype(np.float64), self.forest
        return forest.blend(scores, forest.leave_one_out(self.sample[own])) if forest else scores

    def _factorise(self, features: Singles, scale: Singles) -> InverseFactor:
        """Of E + noise, which stays finite for a row of next to no weight."""
        points = self.sample.points
        E = self.solve.basis.kernel.between(points, points, lower=True)
        E -= features @ features.T
        return factorise(E, np.maximum(scale[:, 0], 1e-4) ** -2)


def _row_products(a: Singles, b: Singles) -> Singles:
    """The diagonal of a·bᵀ, as a column."""
    return np.einsum("ij,ij->i", a, b)[:, None]
