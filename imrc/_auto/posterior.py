"""One solve, which serves the past, current and future tasks around its rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from .._arrays import Floats, Indices, Singles
from .._data.history import History
from .._system import each
from .calibration import Calibration
from .centres import Centres
from .covariance import AnyScales, Covariance
from .evidence import Evidence
from .memory import Memory
from .sample import MOST_ROWS, Sample
from .settings import Draw, Settings
from .tuning import Tuning

_FEWEST_OF_A_TASK = 2000  # that are learned, however many tasks share those rows
_ROWS_AT_ONCE = 512  # whose features stay in the cache; fixed, so that threads change no sum
_CHUNKS_AT_ONCE = 8  # whose sums stand in memory together
# Calibration judges the latest rows: enough for a class of 1%, and fewer if classes are many.
_JUDGES, _JUDGED_CELLS = 3000, 60_000
_MOST_LEVERAGE = 0.999  # it is below 1 but for rounding
_HEAVIEST = 100.0  # unit weights; a later row that outweighs those of the rebuild counts as this


@dataclass(frozen=True, eq=False)
class Posterior:
    """It names no task by position, so it stays right when older tasks are forgotten.

    Attributes:
        codes: The class codes that it knows.
        unit_weight: The user's weight that counts as one row.
        tasks: How many it spans, up to the latest that it has learned.
        learned: The rows that it has learned, counted from the first row of those tasks.
    """

    centres: Centres
    evidence: Evidence
    calibration: Calibration
    codes: Indices
    unit_weight: float
    tasks: int
    learned: Indices

    @classmethod
    def of(
        cls, sample: Sample, scales: AnyScales, tasks: range, tuning: Tuning, settings: Settings
    ) -> Self:
        """Solve from nothing, on a sample of these tasks."""
        history, codes = sample.history, sample.codes
        random = settings.random(Draw.REBUILD, history.forgotten + tasks[-1])
        memory = Memory.of(tuning, settings, history.is_sparse)
        centres = Centres.of(Covariance.of(scales, tuning, memory), sample, settings, random)
        shares, unit = sample.shares(), sample.unit_weight
        evidence = Evidence.of(*_sums(centres, sample, shares, unit))

        # The latest rows judge the calibration, each by the rule that is left without it.
        count = max(min(_JUDGES, _JUDGED_CELLS // len(codes)), 1)
        judges = sample[_latest(sample.times, count, random)]
        left_out = partial(_left_out_scores, centres, evidence, shares, unit)
        scores = np.concatenate(each(left_out, _chunks(judges)))
        say = judges.weights / unit * judges.copies / judges.copies.mean()
        calibration = Calibration.of(
            shares, not centres.covariance.has_kernel, scores, judges.y, say
        )
        first = history.span(tasks[0], tasks[0]).start
        return cls(centres, evidence, calibration, codes, unit, len(tasks), sample.rows - first)

    @property
    def covariance(self) -> Covariance:
        return self.centres.covariance

    def can_take(self, history: History, position: int) -> bool:
        """Whether the next task can extend it, or calls for a rebuild."""
        rows = int(history.sizes(position, position)[0])
        same_classes = len(history.present(position)) == len(self.codes)
        return same_classes and self.centres.wanted(rows, len(self.learned)) <= self.centres.room

    def extended(self, history: History, position: int, settings: Settings) -> Self:
        """With the task at `position`, which follows its own."""
        random = partial(settings.random, Draw.EXTEND, history.forgotten + position)
        most = max(MOST_ROWS // (self.tasks + 1), _FEWEST_OF_A_TASK)
        sample = Sample.of(history, range(position, position + 1), self.codes, most, random)
        shares = self.calibration.shares
        count = self.centres.wanted(len(sample), len(self.learned))
        count = min(count, self.centres.room)  # late rows may have come since `can_take`
        chosen = sample
        if count < len(sample):
            chosen = sample[sample.drawn(count, random(), sample.odds(shares, 0))]
        points = self.covariance.points(chosen)
        centres = self.centres.with_task(points, complete=chosen is sample)
        if self.evidence.has_room_for(len(sample)):
            points = points if chosen is sample else self.covariance.points(sample)
            features = centres.features(points)
            scale = precision_roots(centres, sample, self.unit_weight)
            evidence = self.evidence.with_rows(features * scale, sample.targets(shares) * scale)
        else:
            evidence = self.evidence.with_sums(*_sums(centres, sample, shares, self.unit_weight))
        first = history.span(position - self.tasks, position).start
        learned = np.concatenate([self.learned, sample.rows - first])
        return replace(
            self, centres=centres, evidence=evidence, tasks=self.tasks + 1, learned=learned
        )


def precision_roots(centres: Centres, sample: Sample, unit_weight: float) -> Singles:
    """Rows × 1: one over the deviation of each row's noise."""
    say = np.minimum(sample.weights / unit_weight, _HEAVIEST)
    return np.sqrt(say / centres.covariance.memory.noise).astype(np.float32)[:, None]


def _weighed(
    centres: Centres, sample: Sample, shares: Floats, unit: float
) -> tuple[Singles, Singles]:
    """Φ and Y, as `Evidence` takes them."""
    scale = precision_roots(centres, sample, unit)
    features = centres.features(centres.covariance.points(sample))
    features *= scale
    return features, sample.targets(shares) * scale


def _sums(centres: Centres, sample: Sample, shares: Floats, unit: float) -> tuple[Singles, Singles]:
    """ΦᵀΦ and YᵀΦ."""

    def of_chunk(chunk: Sample) -> tuple[Singles, Singles]:
        features, targets = _weighed(centres, chunk, shares, unit)
        return features.T @ features, targets.T @ features

    gram = np.zeros((len(centres), len(centres)), np.float32)
    moments, chunks = np.zeros((len(shares), len(centres)), np.float32), _chunks(sample)
    for start in range(0, len(chunks), _CHUNKS_AT_ONCE):
        for more_gram, more_moments in each(of_chunk, chunks[start : start + _CHUNKS_AT_ONCE]):
            gram += more_gram
            moments += more_moments
    return gram, moments


def _left_out_scores(
    centres: Centres, evidence: Evidence, shares: Floats, unit: float, sample: Sample
) -> Floats:
    """Leaving a row out divides its residual by 1 − h, where its leverage is h = φ P φᵀ / noise."""
    features, targets = centres.features(centres.covariance.points(sample)), sample.targets(shares)
    whitened = evidence.factor.whiten(features) * precision_roots(centres, sample, unit)
    leverage = np.minimum(np.einsum("ij,ij->i", whitened, whitened), _MOST_LEVERAGE)
    residuals = targets - features @ evidence.mean.T
    return (targets - residuals / (1 - leverage[:, None])).astype(np.float64)


def _latest(times: Floats, count: int, random: "np.random.Generator") -> Indices:
    """The positions of the latest rows. Of a task that fits only in part, they are drawn."""
    if len(times) <= count:
        return np.arange(len(times))
    first, stop = (times.searchsorted(times[-count], side) for side in ("left", "right"))
    drawn = random.choice(np.arange(first, stop), stop - (len(times) - count), replace=False)
    return np.append(np.sort(drawn), np.arange(stop, len(times)))


def _chunks(sample: Sample) -> list[Sample]:
    return [sample[start : start + _ROWS_AT_ONCE] for start in range(0, len(sample), _ROWS_AT_ONCE)]
