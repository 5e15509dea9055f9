"""Find the tuning under which the labels are likeliest, given the priors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._util.arrays import Floats
from .._util.threads import each
from . import seasons
from .covariance import Covariance, scales_of
from .likelihood import Block, log_likelihood, slopes
from .memory import Memory
from .sample import Sample
from .settings import Settings
from .sparse_scales import SparseScales
from .tuning import Tuning, prior

# The likelihood of all rows would cost their cube. Each step takes two fresh blocks instead, drawn
# toward recent rows and rare classes, so that the search still sees thousands.
_BLOCK_ROWS, _BLOCKS, _RECENCY = 400, 2, 0.5
_MOST_CELLS = 4_000_000  # of a block; very wide tables get shorter ones
# Blocks that are a small part of the rows may count for more against the prior, up to this.
_MOST_SAY = 2.0
_STEPS_FROM_NOTHING, _STEPS_FROM_LAST = 8, 5
# The longest step of a logarithm grows while its slope keeps its sign, and shrinks when it turns.
_FIRST_STEP, _GROWTH, _SHRINKAGE = 0.5, 1.2, 0.5
_FARTHEST = 5  # standard deviations from the prior mean
_SHORTEST_TREND = 10  # steps; with fewer tasks than that, a slope is mostly noise
_LEAST_WEIGHT = 1e-6  # keeps a row's noise finite


def slot_count(width: int, sparse: bool) -> int:
    """How many relevances a tuning has."""
    return 0 if sparse else 2 * width


def tuned(
    sample: Sample,
    rows: int,
    tasks: int,
    last: Tuning | None,
    settings: Settings,
    random: "np.random.Generator",
    thorough: bool = False,
) -> Tuning:
    """A few steps uphill from the `last` tuning, or more from the prior or if `thorough`."""
    scales = scales_of(sample, settings)
    sparse = isinstance(scales, SparseScales)
    mean, variance = prior(slot_count(scales.width, sparse), tasks)
    season, logs = (last.season, last.logs) if last else (0.0, mean)
    tuning = Tuning(rows, tasks, season, max(tasks, _SHORTEST_TREND), 1.0, logs)

    def covariance(tuning: Tuning) -> Covariance:
        return Covariance.of(scales, tuning, Memory.free(tuning, settings, sparse))

    if sample.y.min() < sample.y.max():
        size = int(np.clip(_MOST_CELLS // max(len(scales.slots), 1), 50, _BLOCK_ROWS))
        draw = _drawing(sample, covariance(tuning), size, random)
        say = np.clip(len(sample) / (_BLOCKS * size), 1, _MOST_SAY)
        limit, before = np.full(len(logs), _FIRST_STEP), np.zeros(len(logs))
        steps = _STEPS_FROM_LAST if last and not thorough else _STEPS_FROM_NOTHING
        for step in range(steps):
            blocks, now = draw(), covariance(tuning)
            found = each(lambda block: slopes(now, block, tuning.logs), blocks)  # noqa: B023
            if step == 1 and settings.drift == "auto":

                def fit(season: float) -> float:
                    other = covariance(replace(tuning, season=season))  # noqa: B023
                    return sum(each(lambda block: log_likelihood(other, block), blocks))  # noqa: B023

                tuning = replace(tuning, season=seasons.likeliest(found, tuning.season, fit))
            slope = say * sum(part.by_log for part in found) - (tuning.logs - mean) / variance
            limit *= np.where(slope * before > 0, _GROWTH, np.where(slope * before, _SHRINKAGE, 1))
            # Slope times prior variance is Newton's step where the rows say little.
            logs, before = tuning.logs + np.clip(slope * variance, -limit, limit), slope
            reach = _FARTHEST * np.sqrt(variance)
            tuning = replace(tuning, logs=logs.clip(mean - reach, mean + reach))

    # Packed, since what is saved must be what is used.
    return Tuning.unpacked(replace(tuning, breadth=_breadth(covariance(tuning))).packed())


def _drawing(
    sample: Sample, covariance: Covariance, size: int, random: "np.random.Generator"
) -> Callable[[], list[Block]]:
    """What gives the blocks of each step: new ones, unless they hold all the rows."""
    odds, unit = sample.odds(sample.shares(), _RECENCY), sample.unit_weight

    def draw() -> list[Block]:
        chosen = sample[random.permutation(sample.drawn(_BLOCKS * size, random, odds))]
        targets, weights = _standardised(chosen), np.maximum(chosen.weights / unit, _LEAST_WEIGHT)
        points, count = covariance.points(chosen), max(round(len(chosen) / size), 1)
        parts = [slice(first, None, count) for first in range(count)]
        return [Block(points[part], targets[part].copy(), weights[part]) for part in parts]

    if len(sample) > _BLOCKS * size:
        return draw
    blocks = draw()
    return lambda: blocks


def _standardised(sample: Sample) -> Floats:
    """Targets of the classes that these rows have, with a mean variance of 1 for each freedom."""
    present, y = np.unique(sample.y, return_inverse=True)
    sample = replace(sample, codes=np.arange(max(len(present), 2)), y=y)
    shares = sample.shares()
    return sample.targets(shares) / float(np.sqrt((1 - shares @ shares) / (len(shares) - 1)))


def _breadth(covariance: Covariance) -> float:
    if isinstance(covariance.scales, SparseScales):
        return max(float(np.sqrt(len(covariance.scales.numbers))), 1.0)  # few words carry a class
    shares = covariance.gains * covariance.scales.variances  # they sum to 1
    return max(1 / float(shares @ shares), 1.0) if len(shares) else 1.0
