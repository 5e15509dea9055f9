"""Find the tuning under which the labels are likeliest, given the priors."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._system import each
from . import seasons
from .blocks import Blocks
from .covariance import AnyScales, Covariance
from .likelihood import Block, log_likelihood, slopes
from .memory import Memory
from .prior import Prior
from .sample import Sample
from .settings import Settings
from .sparse_scales import SparseScales
from .tuning import Tuning

# Blocks that are a small part of the rows count for more against the prior, up to this. Many
# classes count for less, since a row's C − 1 indicators hold one label, not as many measurements.
_MOST_SAY = 2.0
# A row of a rare class is an outlier to a normal likelihood, so with this many its say is halved.
_FEW_RARE_ROWS = 20
_STEPS_FROM_NOTHING, _STEPS_FROM_LAST = 8, 5
# Few rows get fewer steps. A first tuning may be a task's only one, so it is the last to lose them.
_ROWS_PER_STEP, _ROWS_PER_FIRST_STEP = 16, 3
_SEASON_STEP = 2  # by when the rest fits, with steps left to fit a season's variances
# The longest step of a coordinate grows while its pull keeps its sign, and shrinks when it turns.
_GROWTH, _SHRINKAGE = 1.2, 0.5
_SHORTEST_TREND = 10  # steps; with fewer tasks than that, a slope is mostly noise


def slot_count(width: int, sparse: bool) -> int:
    """How many relevances a tuning has."""
    return 0 if sparse else 2 * width


def tuned(
    sample: Sample,
    scales: AnyScales,
    rows: int,
    tasks: int,
    last: Tuning | None,
    settings: Settings,
    random: "np.random.Generator",
    thorough: bool = False,
) -> Tuning:
    """A few steps uphill from the `last` tuning, or more from the prior or if `thorough`.

    `rows` and `tasks` count what the sample was drawn from.
    """
    sparse = sample.history.is_sparse
    parts = len(scales.numbers if sparse else scales.slots)
    slots = slot_count(scales.width, sparse)
    prior = Prior.of(slots, parts, len(sample.codes), len(sample), tasks)
    season, logs = (last.season, last.logs) if last else (0.0, prior.mean)
    tuning = Tuning(rows, tasks, season, max(tasks, _SHORTEST_TREND), 1.0, logs)

    def covariance(tuning: Tuning) -> Covariance:
        return Covariance.of(scales, tuning, Memory.free(tuning, settings, sparse))

    def fit(blocks: list[Block], tuning: Tuning) -> float:
        return sum(each(partial(log_likelihood, covariance(tuning)), blocks))

    steps = _STEPS_FROM_LAST if last and not thorough else _STEPS_FROM_NOTHING
    steps = min(steps, len(sample) // (_ROWS_PER_STEP if last else _ROWS_PER_FIRST_STEP))
    if steps and sample.y.min() < sample.y.max():
        source = Blocks(sample, covariance(tuning), random)
        say = _say(sample, source)
        at, limit = prior.coordinates(logs), prior.first_steps.copy()
        before = np.zeros(len(at))
        for step in range(steps):
            blocks = source.drawn()
            found = each(partial(slopes, covariance(tuning), logs=tuning.logs), blocks)
            if step == _SEASON_STEP and settings.drift == "auto":
                other = seasons.likeliest(found, tuning, partial(fit, blocks))
                if other is not tuning:  # the slopes are no longer its own
                    tuning, at, limit = (
                        other,
                        prior.coordinates(other.logs),
                        prior.first_steps.copy(),
                    )
                    continue
            pull = prior.pull(at, say * np.sum([part.by_log for part in found], axis=0))
            limit *= np.where(pull * before > 0, _GROWTH, np.where(pull * before, _SHRINKAGE, 1))
            at, before = at + np.clip(pull, -limit, limit), pull
            tuning = replace(tuning, logs=prior.logs(at))

    # Packed, since what is saved must be what is used.
    return Tuning.unpacked(replace(tuning, breadth=_breadth(covariance(tuning))).packed())


def _say(sample: Sample, source: Blocks) -> float:
    """What the blocks' log likelihood is multiplied by."""
    rare = len(sample) - np.bincount(sample.y).max()
    imbalance = max(1 - 2 * rare / len(sample), 0)
    worth = min(source.rows_per_drawn_row / np.sqrt(len(sample.codes) - 1), _MOST_SAY)
    return float(worth * rare / (rare + _FEW_RARE_ROWS * imbalance))


def _breadth(covariance: Covariance) -> float:
    if isinstance(covariance.scales, SparseScales):
        return max(float(np.sqrt(len(covariance.scales.numbers))), 1.0)  # few words carry a class
    shares = covariance.gains * covariance.scales.variances  # they sum to 1
    return max(1 / float(shares @ shares), 1.0) if len(shares) else 1.0
