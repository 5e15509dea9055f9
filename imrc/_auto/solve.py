"""One solve, which serves the past, current and future tasks around its rows.

It has a Gaussian process, a forest, and the counts of each text's words. Each can score a row that
it has learned as if it had not, and those scores say how to combine them.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._arrays import Floats, Indices, Singles, spread
from .._data.history import History
from .._model.words import WordCounts
from .._system import each
from .calibration import Calibration
from .factor import InverseFactor, factorise
from .forest import Forest
from .kernel import LASTING, LINEAR, Kernel, Tuning
from .posterior import MOST_PENDING, ROOM, ROWS_AT_ONCE, Basis, Design, Weights
from .sample import CALIBRATING, INDUCING, Sample, Settings
from .scales import Points

# Once not every row is inducing, a task adds a few, which carry what is new in its period. It gets
# such a share of the room that this lasts until the rows have grown by half, within limits. A small
# task needs no more than one for so many rows.
_FEWEST_FROM_A_TASK, _MOST_FROM_A_TASK, _ROWS_PER_POINT = 24, 100, 4
# Calibration takes the latest rows: enough for a class of 1%, and fewer if classes are many.
_CALIBRATION_ROWS, _CALIBRATION_CELLS = 3000, 60_000
_MOST_LEVERAGE = 0.999  # it is below 1 but for rounding


@dataclass(frozen=True, eq=False)
class Solve:
    """It names no task by position, so it stays right when older tasks are forgotten."""

    basis: Basis
    weights: Weights
    calibration: Calibration
    tasks: int  # how many it spans, up to the latest that it has learned
    learned: Indices  # its rows, counted from the first row of those tasks
    forest: Forest | None
    words: tuple[WordCounts, ...]  # for each hashed column

    @classmethod
    def build(cls, sample: Sample, tuning: Tuning) -> Self:
        kernel = Kernel.from_tuning(tuning, sample).override(sample.settings)
        basis, classes = Basis.choose(kernel, sample), len(sample.codes)
        count = max(min(_CALIBRATION_ROWS, _CALIBRATION_CELLS // classes), 1)
        tested, latest, parts = np.arange(len(sample)), sample, []
        if count < len(sample):
            order = np.lexsort([sample.lots(CALIBRATING), sample.times])
            others, tested = np.sort(order[:-count]), np.sort(order[-count:])
            latest, parts = sample[tested], sample[others].chunks(ROWS_AT_ONCE)
        designs = each(basis.design, latest.chunks(ROWS_AT_ONCE))
        weights = Weights.solve(*basis.accumulate([*parts, *designs]))

        def leave_one_out(design: Design) -> Singles:
            """Without a row, its residual is divided by 1 − its leverage φ P φᵀ / noise."""
            features, targets, scale = design
            whitened = weights.factor.whiten(features)
            leverage = np.minimum(_row_products(whitened, whitened) * scale**2, _MOST_LEVERAGE)
            return targets - (targets - features @ weights.mean.T) / (1 - leverage)

        scores, forest = np.concatenate(each(leave_one_out, designs), dtype=np.float64), None
        if tuning.forest:
            forest, by_forest = Forest.grow(sample, basis.shares, tested)
            forest = forest.weighed(tuning.forest, scores, by_forest, latest)
            scores = forest.blend(scores, by_forest)
        hashed = sample.history.hashed
        words = tuple(WordCounts.of(j, sample, classes, basis.unit_weight) for j in hashed)
        by_words = [one.leave_one_out(latest) for one in words]
        calibration = Calibration(
            basis.shares, kernel.is_linear, scores, latest.y, latest.frequencies, by_words
        )
        learned = sample.rows - sample.history.span(sample.tasks[0], sample.tasks[0]).start
        return cls(basis, weights, calibration, len(sample.tasks), learned, forest, words)

    def can_extend(self, history: History, position: int) -> bool:
        """Whether the next task brings no new class, and there is room for its inducing points."""
        basis, wanted = self.basis, self._count_wanted(history.sizes(position, position)[0])
        has_room = len(basis.points) + wanted <= basis.most
        has_room = has_room and not any(one.has_doubled for one in self.words)
        return has_room and len(history.present(position)) == len(basis.shares)

    def extend(self, history: History, position: int, settings: Settings) -> Self:
        """With the task at `position`, which follows its own."""
        basis = self.basis
        sample = Sample.take(history, range(position, position + 1), settings, like=basis)
        chosen = sample.points
        if (count := self._count_wanted(len(sample))) < len(sample):
            basis = replace(basis, is_exact=False)
            chosen = chosen[sample.draw(count, sample.odds(basis.shares, 0), INDUCING)]
        basis = basis.extend(chosen, sample.times[0])
        if len(self.weights.pending) + len(sample) <= MOST_PENDING:
            features, targets, scale = basis.design(sample)
            weights = self.weights.add_rows(features * scale, targets * scale)
        else:
            weights = self.weights.add_sums(*basis.accumulate(sample.chunks(ROWS_AT_ONCE)))
        first = history.span(position - self.tasks, position).start
        learned = np.concatenate([self.learned, sample.rows - first])
        forest = self.forest and self.forest.extend(sample)
        words = tuple(one.extend(sample) for one in self.words)
        return type(self)(basis, weights, self.calibration, self.tasks + 1, learned, forest, words)

    def expand(self) -> tuple[Points, Singles]:
        """Points z and classes × points of α, such that the scores are Σ α·cov(x, z)."""
        return self.basis.points, self.basis.factor.unwhiten(self.weights.mean)

    def _count_wanted(self, rows: int) -> int:
        """How many of a new task's rows should become inducing points."""
        fewest = min(_FEWEST_FROM_A_TASK, math.ceil(rows / _ROWS_PER_POINT))
        share = max(min(2 * ROOM * rows // len(self.learned), _MOST_FROM_A_TASK), fewest)
        return rows if self.basis.is_exact else min(rows, share)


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
        self.forest, of_rule = solve.forest, solve.basis.kernel.variances[LINEAR:]
        if self.forest and self.corrects:
            lasting = float(of_rule[:, LASTING].sum() / of_rule.sum())
            self.forest = replace(self.forest, weight=self.forest.weight * lasting)

    def expand(self) -> tuple[Points, Singles]:
        """As `Solve.expand`, with the near rows as more points."""
        if not self.corrects:
            return self.solve.expand()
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
        leverage = np.minimum(_row_products(shifts, learned), _MOST_LEVERAGE)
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
