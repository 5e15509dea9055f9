"""One solve, which serves the past, current and future tasks around its rows.

Inducing points z stand for all rows (Nyström's method). With M the inverse Cholesky factor of
cov(z, z), a row's features are φ = cov(row, z)·Mᵀ. The scores are φ·u, and the prior on the weights
u is the standard normal. That is the exact Gaussian process while every row is an inducing point.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._arrays import Floats, Indices, Singles, spread
from .._data.history import History
from .._model.words import WordCounts
from .._system import each
from . import _kernel
from .calibration import Calibration
from .kernel import LINEAR, Kernel, Tuning
from .scales import EXTENDING, MOST_ROWS, REBUILDING, Points, Sample, Settings, draw, indicators

_BLOCK = 64  # rows that the compiled loop factors at once; they fit the first-level cache
_STRIP = 128  # rows that are multiplied at once: few enough to skip most zeros, enough for BLAS


@dataclass(frozen=True, eq=False)
class InverseFactor:
    """The lower triangular M with M K Mᵀ = I, so that K⁻¹ = Mᵀ M.

    It is held as strips of rows, each only as wide as its last row. So a product skips the zeros,
    and a factor that grows shares all strips but the last with the one that it came from.
    """

    strips: tuple[Singles, ...] = ()

    def __len__(self) -> int:
        return self.strips[-1].shape[1] if self.strips else 0

    def extend(self, rows: Singles, least: float, drops: bool) -> tuple[Self, Indices]:
        """With up to `_BLOCK` more `rows` of K, and the positions of those that count.

        A row whose variance, given the earlier ones, is at most `least` is zero in M, or dropped.
        """
        # M gains [−D B M, D], with B = cross · Mᵀ and D the inverse factor of own − B Bᵀ.
        size, strips = len(self), self.strips
        B = self.whiten(rows[:, :size])
        D = _kernel.inverse_factor(rows[:, size:] - B @ B.T, least).astype(np.float32)
        kept = np.flatnonzero(D.diagonal())
        if drops and len(kept) < len(D):
            B, D = B[kept], D[np.ix_(kept, kept)]
        strip = np.concatenate([-D @ self.unwhiten(B), D], axis=1)
        if strips and len(strips[-1]) + len(strip) <= _STRIP:
            strips, strip = strips[:-1], _stack(strips[-1], strip)
        return type(self)((*strips, strip)), kept

    def whiten(self, rows: Singles) -> Singles:
        """rows · Mᵀ."""
        out = np.empty(rows.shape, np.float32)
        for strip in self.strips:
            height, stop = strip.shape
            np.matmul(rows[:, :stop], strip.T, out=out[:, stop - height : stop])
        return out

    def unwhiten(self, rows: Singles) -> Singles:
        """rows · M."""
        out = np.zeros(rows.shape, np.float32)
        for strip in self.strips:
            height, stop = strip.shape
            out[:, :stop] += rows[:, stop - height : stop] @ strip
        return out

    def solve(self, rows: Singles) -> Singles:
        """rows · K⁻¹."""
        return self.unwhiten(self.whiten(rows))

    def inverse(self) -> Singles:
        """K⁻¹."""
        out = np.zeros((len(self), len(self)), np.float32)
        for strip in self.strips:
            out[: strip.shape[1], : strip.shape[1]] += strip.T @ strip
        return out

    def log_determinant(self) -> float:
        """Of K."""
        diagonal = np.concatenate([strip[:, -len(strip) :].diagonal() for strip in self.strips])
        return float(-2 * np.log(np.maximum(diagonal, 1e-30), dtype=np.float64).sum())


def factorise(K: Singles, noise: Any) -> InverseFactor:
    """Of K + diag(noise), which K becomes. Only its lower triangle is read."""
    np.einsum("ii->i", K)[:] += noise
    factor, least = InverseFactor(), np.min(noise) / 2  # only rounding takes a variance below that
    for stop in range(_BLOCK, len(K) + _BLOCK, _BLOCK):
        factor = factor.extend(K[stop - _BLOCK : stop, :stop], least, drops=False)[0]
    return factor


def _stack(above: Singles, below: Singles) -> Singles:
    """The rows of both, those above padded with zeros."""
    rows = np.zeros((len(above) + len(below), below.shape[1]), np.float32)
    rows[: len(above), : above.shape[1]], rows[len(above) :] = above, below
    return rows


_ALL_ROWS, _ALL_SPARSE_ROWS = 700, 2500  # are all inducing; sparse rows are nearly orthogonal
# Past that, a rebuild takes this many for each √row, within limits: a row costs their square.
_PER_ROOT_ROW, _FEWEST, _MOST = 5.0, 500, 800
_MOST_LEVELS, _MOST_SPARSE_COLUMNS = 700, 1500  # besides; they too cost their square
_ROOM = 300  # for those that later tasks add; it trades rebuilds against the cost of a row
_LARGEST_SUPPORT = 6000  # whatever `max_support` says; a solve then holds about 400 MB
_RECENCY = 0.7  # of the rows drawn, since the latest tasks are the ones most asked about
_LEAST_SIGNAL = 0.3  # over the noise; a level whose rows have less would be shrunk away
# A point's own variance is raised by these shares of the noise and of itself. That bounds M, as
# single precision needs, and costs nothing that the noise would not hide.
_JITTER_OF_NOISE, _JITTER_OF_OWN = 2e-3, 1e-4
_REDUNDANT = 2.5  # jitters; a copy of a point has a variance of two, given that point
_HEAVIEST = 100.0  # unit weights; a later row that outweighs those of the rebuild counts as this
_ROWS_AT_ONCE = 512  # whose features stay in the cache; fixed, so that threads change no sum
_CHUNKS_AT_ONCE = 8  # whose sums stand in memory together


def count_inducing(rows: int, sparse: bool, max_support: Any) -> tuple[int, int, int]:
    """How many rows and levels a rebuild takes as inducing points, and the most in the end."""
    if max_support != "auto":
        most = min(max_support, _LARGEST_SUPPORT)
        taken = max(2 * most // 3, 1)  # a third is left as room
        return (rows, 0, most) if rows <= most else (taken, taken // 2, most)
    if rows <= (exact := _ALL_SPARSE_ROWS if sparse else _ALL_ROWS):
        return rows, 0, exact + _ROOM
    count = int(np.clip(_PER_ROOT_ROW * np.sqrt(rows), _FEWEST, _MOST))
    return count, _MOST_SPARSE_COLUMNS if sparse else _MOST_LEVELS, count + _ROOM


@dataclass(frozen=True, eq=False)
class Basis:
    """The inducing points, and how they turn rows into the features and targets of a solve."""

    kernel: Kernel
    shares: Floats  # of the classes
    unit_weight: float  # the user's weight that counts as one row
    points: Points
    factor: InverseFactor
    # When each joined, or −∞ at the rebuild. Earlier rows were learned without its feature, as a
    # filter learns a task without the later ones.
    joined: list[float]
    most: int  # that there is room for
    is_exact: bool  # whether every row so far is one of them, or follows from them

    @classmethod
    def choose(cls, kernel: Kernel, sample: Sample, random: "np.random.Generator") -> Self:
        """The levels that need their own, and rows drawn toward recent ones and rare classes."""
        max_support = sample.settings.max_support
        count, most_levels, most = count_inducing(len(sample), kernel.is_sparse, max_support)
        levels = none = kernel.measure(sample[:0])
        if most_levels and (linear := kernel.variances[LINEAR].sum()):
            least = _LEAST_SIGNAL * kernel.noise / linear
            levels = kernel.scales.find_levels(sample, kernel.gains, least, most_levels)
        if max_support == "auto":
            most += len(levels)
        else:
            count -= len(levels)
        shares, unit, is_exact = sample.shares(), sample.unit_weight, count == len(sample)
        empty = cls(kernel, shares, unit, none, InverseFactor(), [], most, is_exact)
        rows = sample[draw(count, sample.odds(shares, _RECENCY), random)]
        return empty.extend(levels, -np.inf).extend(kernel.measure(rows), -np.inf)

    def extend(self, candidates: Points, time: float) -> Self:
        """With those candidates that do not follow from the points before them."""
        points, factor = self.points, self.factor
        for start in range(0, len(candidates), _BLOCK):
            block = candidates[start : start + _BLOCK]
            joint = points + block
            K = self.kernel.between(block, joint)
            own = np.einsum("ii->i", K[:, len(points) :])
            jitter = _JITTER_OF_NOISE * self.kernel.noise + _JITTER_OF_OWN * own
            own += jitter
            factor, kept = factor.extend(K, _REDUNDANT * float(jitter.min()), drops=True)
            points = joint if len(kept) == len(block) else points + block[kept]
        joined = self.joined + [time] * (len(points) - len(self.points))
        return replace(self, points=points, factor=factor, joined=joined)

    def design(self, sample: Sample) -> tuple[Singles, Singles, Singles]:
        """The rows' features Φ and targets Y, and as a column 1 / their noise's deviation."""
        features = self.factor.whiten(self.kernel.between(self.kernel.measure(sample), self.points))
        precisions = np.minimum(sample.weights / self.unit_weight, _HEAVIEST) / self.kernel.noise
        scale = np.sqrt(precisions).astype(np.float32)[:, None]
        return features, indicators(sample.y, self.shares), scale

    def accumulate(self, sample: Sample) -> tuple[Singles, Singles]:
        """ΦᵀΦ and YᵀΦ, with each row divided by its noise's deviation."""

        def multiply(chunk: Sample) -> tuple[Singles, Singles]:
            features, targets, scale = self.design(chunk)
            features *= scale
            return features.T @ features, (targets * scale).T @ features

        gram = np.zeros((len(self.points), len(self.points)), np.float32)
        moments, chunks = np.zeros((len(self.shares), len(gram)), np.float32), _chunks(sample)
        for start in range(0, len(chunks), _CHUNKS_AT_ONCE):
            for more_gram, more_moments in each(multiply, chunks[start : start + _CHUNKS_AT_ONCE]):
                gram += more_gram
                moments += more_moments
        return gram, moments


def _chunks(sample: Sample) -> list[Sample]:
    return [sample[start : start + _ROWS_AT_ONCE] for start in range(0, len(sample), _ROWS_AT_ONCE)]


_MOST_PENDING = 200  # rows; about where carrying them costs as much as a new factor


@dataclass(frozen=True, eq=False)
class Weights:
    """The posterior of u, for features Φ and targets Y that are divided by their noise's deviation.

        P = (I + ΦᵀΦ)⁻¹      its covariance
        u = P Φᵀ Y           its mean

    A new factor is too much for a task of ten rows. So the latest rows wait, and enter as Kalman
    updates: P = P₀ − VᵀV. Later rows may have more features, which count as zero in earlier ones.
    """

    gram: Singles  # ΦᵀΦ of the rows before the pending ones
    factor: InverseFactor  # of I + gram, which gives P₀
    pending: Singles  # the later rows of Φ
    updates: Singles  # V
    moments: Singles  # YᵀΦ of all rows, classes × features

    @classmethod
    def solve(cls, gram: Singles, moments: Singles) -> Self:
        return cls(gram, factorise(gram.copy(), 1), gram[:0], gram[:0], moments)

    @cached_property
    def mean(self) -> Singles:
        """uᵀ, classes × features."""
        return self.times_covariance(self.moments)

    def times_covariance(self, rows: Singles) -> Singles:
        """rows · P."""
        factored, updated = len(self.factor), self.updates.shape[1]
        out = rows.copy()  # a feature that no factored row had still has its prior variance of 1
        out[:, :factored] = self.factor.solve(rows[:, :factored])
        if len(self.updates):
            out[:, :updated] -= (rows[:, :updated] @ self.updates.T) @ self.updates
        return out

    def add_rows(self, features: Singles, targets: Singles) -> Self:
        """With a few rows, as pending ones. P loses (Φ P)ᵀ S⁻¹ (Φ P), where S = I + Φ P Φᵀ."""
        pending, moments = _stack(self.pending, features), targets.T @ features
        moments[:, : self.moments.shape[1]] += self.moments
        cross = self.times_covariance(features)
        updates = _stack(self.updates, factorise(cross @ features.T, 1).whiten(cross.T).T)
        return type(self)(self.gram, self.factor, pending, updates, moments)

    def add_sums(self, gram: Singles, moments: Singles) -> Self:
        """With rows that are given as ΦᵀΦ and YᵀΦ. It takes both arrays over."""
        factored, waiting = len(self.gram), self.pending.shape[1]
        gram[:factored, :factored] += self.gram
        if len(self.pending):
            gram[:waiting, :waiting] += self.pending.T @ self.pending
        moments[:, : self.moments.shape[1]] += self.moments
        return self.solve(gram, moments)


_FEWEST_OF_A_TASK = 2000  # rows that are learned, however many tasks share MOST_ROWS
# Once not every row is inducing, a task adds a few, which carry what is new in its period. It gets
# such a share of the room that this lasts until the rows have grown by half, within limits. A small
# task needs no more than one for so many rows.
_FEWEST_FROM_A_TASK, _MOST_FROM_A_TASK, _ROWS_PER_POINT = 24, 100, 4
# Calibration takes the latest rows: enough for a class of 1%, and fewer if classes are many.
_CALIBRATION_ROWS, _CALIBRATION_CELLS = 3000, 60_000
_MOST_LEVERAGE = 0.999  # it is below 1 but for rounding


@dataclass(frozen=True, eq=False)
class Posterior:
    """It names no task by position, so it stays right when older tasks are forgotten."""

    basis: Basis
    weights: Weights
    calibration: Calibration
    tasks: int  # how many it spans, up to the latest that it has learned
    learned: Indices  # its rows, counted from the first row of those tasks
    words: tuple[WordCounts, ...]  # for each hashed column

    @classmethod
    def solve(cls, sample: Sample, tuning: Tuning) -> Self:
        kernel = Kernel.from_tuning(tuning, sample).override(sample.settings)
        basis = Basis.choose(kernel, sample, random := sample.random(REBUILDING))
        weights = Weights.solve(*basis.accumulate(sample))

        def leave_one_out(chunk: Sample) -> Singles:
            """Without a row, its residual is divided by 1 − its leverage φ P φᵀ / noise."""
            features, targets, scale = basis.design(chunk)
            whitened = weights.factor.whiten(features) * scale
            leverage = np.minimum(_row_products(whitened, whitened), _MOST_LEVERAGE)
            return targets - (targets - features @ weights.mean.T) / (1 - leverage)

        count = max(min(_CALIBRATION_ROWS, _CALIBRATION_CELLS // len(sample.codes)), 1)
        latest = sample[np.sort(np.lexsort([random.random(len(sample)), sample.times])[-count:])]
        scores = np.concatenate(each(leave_one_out, _chunks(latest)), dtype=np.float64)
        counts = latest.weights / basis.unit_weight * latest.copies / latest.copies.mean()
        hashed, classes = sample.history.hashed, len(sample.codes)
        words = tuple(WordCounts.of(j, sample, classes, basis.unit_weight) for j in hashed)
        by_words = [one.leave_one_out(latest) for one in words]
        calibration = Calibration(
            basis.shares, kernel.is_linear, scores, latest.y, counts, by_words
        )
        learned = sample.rows - sample.history.span(sample.tasks[0], sample.tasks[0]).start
        return cls(basis, weights, calibration, len(sample.tasks), learned, words)

    def can_extend(self, history: History, position: int) -> bool:
        """Whether the next task brings no new class, and there is room for its inducing points."""
        basis, wanted = self.basis, self._count_wanted(history.sizes(position, position)[0])
        has_room = len(basis.points) + wanted <= basis.most
        has_room = has_room and not any(one.has_doubled for one in self.words)
        return has_room and len(history.present(position)) == len(basis.shares)

    def extend(self, history: History, position: int, settings: Settings) -> Self:
        """With the task at `position`, which follows its own."""
        basis, most = self.basis, max(MOST_ROWS // (self.tasks + 1), _FEWEST_OF_A_TASK)
        chosen = sample = Sample.take(history, range(position, position + 1), settings, most)
        if (count := self._count_wanted(len(sample))) < len(sample):
            basis = replace(basis, is_exact=False)
            chosen = sample[draw(count, sample.odds(basis.shares, 0), sample.random(EXTENDING))]
        basis = basis.extend(basis.kernel.measure(chosen), sample.times[0])
        if len(self.weights.pending) + len(sample) <= _MOST_PENDING:
            features, targets, scale = basis.design(sample)
            weights = self.weights.add_rows(features * scale, targets * scale)
        else:
            weights = self.weights.add_sums(*basis.accumulate(sample))
        first = history.span(position - self.tasks, position).start
        learned = np.concatenate([self.learned, sample.rows - first])
        words = tuple(one.extend(sample) for one in self.words)
        return type(self)(basis, weights, self.calibration, self.tasks + 1, learned, words)

    def expand(self) -> tuple[Points, Singles]:
        """Points z and classes × points of α, such that the scores are Σ α·cov(x, z)."""
        return self.basis.points, self.basis.factor.unwhiten(self.weights.mean)

    def _count_wanted(self, rows: int) -> int:
        """How many of a new task's rows should become inducing points."""
        fewest = min(_FEWEST_FROM_A_TASK, math.ceil(rows / _ROWS_PER_POINT))
        share = max(min(2 * _ROOM * rows // len(self.learned), _MOST_FROM_A_TASK), fewest)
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
        posterior: Posterior,
        history: History,
        tasks: range,
        settings: Settings,
        position: int,
        most: int = MOST_NEAR,
    ) -> None:
        """At most `most` rows about the task at `position`, one of the posterior's `tasks`."""
        most = most if settings.max_support == "auto" else min(most, settings.max_support)
        learned = posterior.learned + history.span(tasks[0], tasks[0]).start
        span = history.span(position, position)
        start, stop = learned.searchsorted([span.start, span.stop]).tolist()
        size = min(max(_TASKS_NEAR * (stop - start), _FEWEST_NEAR), most, len(learned))
        if posterior.basis.is_exact or stop - start >= size:
            near = start + spread(stop - start, size)
        else:
            near = np.arange(size) + np.clip((start + stop - size) // 2, 0, len(learned) - size)
        self.posterior, self.own = posterior, np.flatnonzero((start <= near) & (near < stop))
        self.sample = Sample(history, tasks, settings, learned[near])
        self.corrects = not posterior.basis.is_exact and span.stop - span.start <= _LARGEST_TASK

    def expand(self) -> tuple[Points, Singles]:
        """As `Posterior.expand`, with the near rows as more points."""
        if not self.corrects:
            return self.posterior.expand()
        basis, mean = self.posterior.basis, self.posterior.weights.mean
        features, targets, scale = basis.design(self.sample)
        a = self._factorise(features, scale).solve((targets - features @ mean.T).T)
        on_basis = basis.factor.unwhiten(mean - a @ features)
        return basis.points + basis.kernel.measure(self.sample), np.hstack([on_basis, a])

    def leave_one_out(self) -> Floats:
        """The scores of the task's `own` rows among the near ones, each by the rule without it."""
        basis, weights, own = self.posterior.basis, self.posterior.weights, self.own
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
        return (targets[own] - residuals).astype(np.float64)

    def _factorise(self, features: Singles, scale: Singles) -> InverseFactor:
        """Of E + noise, which stays finite for a row of next to no weight."""
        points = self.posterior.basis.kernel.measure(self.sample)
        E = self.posterior.basis.kernel.between(points, points, lower=True)
        E -= features @ features.T
        return factorise(E, np.maximum(scale[:, 0], 1e-4) ** -2)


def _row_products(a: Singles, b: Singles) -> Singles:
    """The diagonal of a·bᵀ, as a column."""
    return np.einsum("ij,ij->i", a, b)[:, None]
