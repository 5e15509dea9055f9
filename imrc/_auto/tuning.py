"""Find the hyperparameters under which the labels are likeliest, given their prior."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._arrays import Floats
from .._system import each
from .kernel import LASTING, LINEAR, QUICK, SEASONAL, SLOW, TREND, Kernel, Tuning
from .likelihood import Block, differentiate, draw_blocks, likelihood_power, log_likelihood
from .prior import Prior
from .sample import Sample

_STEPS_FROM_NOTHING, _STEPS_FROM_LAST = 8, 6  # few, since tuning is most of a fit's time
# Few rows get fewer steps. A first tuning may be a task's only one, so it is the last to lose them.
_ROWS_PER_STEP, _ROWS_PER_FIRST_STEP = 16, 3
_SEASON_STEP = 2  # by when the rest fits, with steps left to fit a season's variances
# Of the slow and the quick memory, in steps. With hundreds of small tasks they grow in proportion.
_LENGTHS, _TASKS_PER_LENGTH = (15, 2), (6, 45)
_FOREST_WEIGHT = 0.35  # anything from 0.25 to 0.45 does as well
_BOOSTING_RATE = 0.4  # a lower one takes more trees to gain no more
_REFIT = 1 / 6  # trees go stale where the rule drifts: waiting for a third lost .002 of skill


def tune(sample: Sample, last: Tuning | None = None, thorough: bool = False) -> Tuning:
    """A few steps uphill from the `last` tuning, or more from the prior or if `thorough`."""
    tasks, settings, is_dense = sample.tasks, sample.settings, not sample.history.is_sparse
    has_forest = settings.has_forest and is_dense
    slow, quick = np.maximum(_LENGTHS, len(tasks) / np.array(_TASKS_PER_LENGTH))
    tuning = Tuning(
        sample.history.sizes(tasks[0], tasks[-1]).sum(),
        len(tasks),
        last.season if last else 0,
        slow,
        quick,
        _FOREST_WEIGHT * has_forest,
        _BOOSTING_RATE * has_forest,
        _REFIT,
        settings.has_scorecard and is_dense,
        settings.tails,
        last.logs if last else Prior(sample).mean,
    )
    steps = _STEPS_FROM_LAST if last and not thorough else _STEPS_FROM_NOTHING
    steps = min(steps, len(sample) // (_ROWS_PER_STEP if last else _ROWS_PER_FIRST_STEP))
    if steps and np.ptp(sample.y):  # one class says nothing
        tuning = _climb(tuning, sample, steps)
    return Tuning.unpack(tuning.pack())  # what is saved must be what is used


def _climb(tuning: Tuning, sample: Sample, steps: int) -> Tuning:
    """Rprop with no sign in it, so that a small change in the rows is a small one in the result.

    A coordinate moves by its limit × a direction, pull / √(pull² + limit²), which lies within ±1.
    With a the product of its last two directions, the limit grows by the factor
    1 + 0.35 a − 0.15 a². That is Rprop's 1.2 where they agree, and its 0.5 where they do not.
    """
    prior, draws, power = Prior(sample), draw_blocks(sample), likelihood_power(sample)
    at, limit, direction = prior.whiten(tuning.logs), prior.first_steps, np.zeros(1)
    before, by_lag, drawn = at, np.zeros(1), list[Block]()
    for step in range(steps):
        blocks, kernel = next(draws), Kernel.from_tuning(tuning, sample)
        gradients = each(partial(differentiate, kernel, tuning), blocks)
        by_lag = by_lag + sum(gradient.by_lag for gradient in gradients)
        if step == _SEASON_STEP and sample.settings.drift == "auto":
            judges = blocks if blocks is drawn else drawn + blocks  # those of two steps
            other = _choose_season(tuning, by_lag, judges, sample)
            if other is not tuning:  # the gradient is no longer its own
                tuning, limit = other, prior.first_steps
                at = before = prior.whiten(other.logs)
                continue
        pull = prior.pull(at, power * np.sum([one.by_logs.flatten() for one in gradients], axis=0))
        agreement = direction * (direction := pull / np.hypot(pull, limit))
        limit = limit * (1 + 0.35 * agreement - 0.15 * agreement**2)
        at, before, drawn = at + limit * direction, at, blocks
        tuning = tuning._replace(logs=prior.unwhiten(at))
    return tuning._replace(logs=prior.unwhiten((at + before) / 2))  # the last step may overshoot


# Lengths, how many cycles of them must have been seen, and the nats that they must gain. The usual
# ones are alternation, quarters, weekdays, months, hours and weeks. Any other is one of dozens.
_USUAL = np.array([2, 4, 7, 12, 24, 52])
_SEASONS = ((_USUAL, 1.2, 2.5), (np.setdiff1d(np.arange(2, 101), _USUAL), 2.0, 6.0))


def _choose_season(tuning: Tuning, by_lag: Floats, blocks: list[Block], sample: Sample) -> Tuning:
    """The tuning with the likeliest season, or with none.

    Of each kind of length, only the one whose wave best matches the gradient by lag is tried. A
    season that is in use has earned its place, and stays while it does no harm.
    """
    by_lag, costs = np.trim_zeros(by_lag, "b"), {0.0: 0.0, tuning.season: 0.0}
    lags = np.arange(len(by_lag))
    for lengths, cycles, nats in _SEASONS:
        lengths = lengths[lengths * cycles + 2 <= len(lags)]  # two or three tasks show no season
        matches = np.cos(2 * np.pi * lags / lengths[:, None]) @ by_lag
        if matches.max(initial=0) > 0:
            costs.setdefault(float(lengths[matches.argmax()]), nats)

    def adopt(season: float) -> Tuning:
        """The fading memories have stood in for a new season, so it takes over half of them."""
        variances = np.exp(tuning.logs.variances)
        if season:
            variances[:, SLOW:SEASONAL] /= 2
            variances[:, SEASONAL] += variances[:, SLOW:SEASONAL].sum(axis=1)
        logs = tuning.logs._replace(variances=np.log(variances))
        return tuning if season == tuning.season else tuning._replace(season=season, logs=logs)

    def worth(other: Tuning) -> float:
        kernel = Kernel.from_tuning(other, sample)
        return sum(each(partial(log_likelihood, kernel), blocks)) - costs[other.season]

    return max(map(adopt, sorted(costs)), key=worth) if len(costs) > 1 else tuning


_NATS = 2.0  # twice it is about the 95% point of the likelihood ratio for two variances that are 0


def prune_memories(kernel: Kernel, sample: Sample) -> Kernel:
    """The simplest that the rows bear out: a rule that lasts, also drifts slowly, or is as tuned.

    A tuned variance is never zero, since its prior is on the logarithm. That does a classifier no
    harm, but with thousands of rows even a trace of drift would be reported as a short memory.
    """

    def without(*memories: int) -> Kernel:
        variances = kernel.variances.copy()
        of_rule = variances[LINEAR:]  # the class shares may still move
        of_rule[:, LASTING] += of_rule[:, memories].sum(axis=1)
        of_rule[:, memories] = 0
        return replace(kernel, variances=variances)

    slow = without(QUICK) if kernel.season else without(QUICK, SEASONAL)
    kernels = without(TREND, SLOW, QUICK, SEASONAL), slow, kernel
    if not (np.ptp(sample.y) and np.ptp(sample.times)):
        return kernels[0]
    blocks = next(draw_blocks(sample))
    fits = [sum(log_likelihood(one, block) for block in blocks) for one in kernels]
    return kernels[int(np.argmax(fits - _NATS * np.arange(len(fits))))]
