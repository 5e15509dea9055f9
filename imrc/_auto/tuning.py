"""Find the hyperparameters under which the labels are likeliest, given their prior.

The marginal likelihood of all rows would cost their cube, so blocks of rows stand in for it. They
are drawn afresh for each step, so that a search still sees thousands. With a block's targets Y
(rows × C classes), K its covariance plus the noise, and A = K⁻¹ Y:

    log likelihood = −½ Σ Y ⊙ A − ½ (C − 1) log det K      (the C targets of a row sum to zero)
    ∂ / ∂θ         = Σ W ⊙ ∂K/∂θ,   W = ½ (A Aᵀ − (C − 1) K⁻¹)

A row of weight w has its noise divided by w, and counts w times in the noise's normalising
constant, so that a row of no weight says nothing about the noise either.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np

from .._arrays import Floats, Indices, Singles, spread
from .._system import each
from .kernel import LASTING, LINEAR, QUICK, SEASONAL, SLOW, TREND, Hyperparameters, Kernel, Tuning
from .posterior import factorise
from .scales import TESTING, TUNING, DenseScales, Points, Sample, draw, indicators, shrink

_STEPS_FROM_NOTHING, _STEPS_FROM_LAST = 8, 5  # few, since tuning is most of a fit's time
# Few rows get fewer steps. A first tuning may be a task's only one, so it is the last to lose them.
_ROWS_PER_STEP, _ROWS_PER_FIRST_STEP = 16, 3
_SEASON_STEP = 2  # by when the rest fits, with steps left to fit a season's variances
_GROWTH, _SHRINKAGE = 1.2, 0.5  # Rprop's, of a coordinate's longest step as its sign holds or turns
_MOST_POWER = 2.0  # of the blocks' likelihood, so that the luck of one draw does not decide
_FEW_RARE_ROWS = 20  # are outliers to a normal likelihood, so with this many its power is halved


def tune(sample: Sample, last: Tuning | None = None, thorough: bool = False) -> Tuning:
    """A few steps uphill from the `last` tuning, or more from the prior or if `thorough`."""
    prior, tasks = Prior(sample), sample.tasks
    rows = sample.history.sizes(tasks[0], tasks[-1]).sum()
    tuning = Tuning(rows, len(tasks), last.season if last else 0, last.logs if last else prior.mean)
    steps = _STEPS_FROM_LAST if last and not thorough else _STEPS_FROM_NOTHING
    steps = min(steps, len(sample) // (_ROWS_PER_STEP if last else _ROWS_PER_FIRST_STEP))
    if not np.ptp(sample.y):  # one class says nothing
        return Tuning.unpack(tuning.pack())
    draws, power = _draw_blocks(sample, TUNING), _likelihood_power(sample)
    at, limit, before = prior.whiten(tuning.logs), prior.first_steps, np.zeros(1)
    for step in range(steps):
        blocks, kernel = next(draws), Kernel.from_tuning(tuning, sample)
        by_logs, by_lag = zip(*each(partial(differentiate, kernel, tuning), blocks), strict=True)
        if step == _SEASON_STEP and sample.settings.drift == "auto":
            other = _choose_season(tuning, np.sum(by_lag, axis=0), blocks, sample)
            if other is not tuning:  # the gradient is no longer its own
                tuning, at, limit = other, prior.whiten(other.logs), prior.first_steps
                continue
        pull = prior.pull(at, power * np.sum([by_log.flatten() for by_log in by_logs], axis=0))
        limit = limit * np.select([pull * before > 0, pull * before < 0], [_GROWTH, _SHRINKAGE], 1)
        at, before = at + np.clip(pull, -limit, limit), pull
        tuning = tuning._replace(logs=prior.unwhiten(at))
    return Tuning.unpack(tuning.pack())  # what is saved must be what is used


def _likelihood_power(sample: Sample) -> float:
    """Blocks that are a small part of the rows count for more against the prior.

    Many classes count for less, since a row's C − 1 indicators hold only one label.
    """
    rare = len(sample) - np.bincount(sample.y).max()
    undrawn = max(len(sample) / (_BLOCKS * _block_size(sample)), 1)
    power = min(undrawn / np.sqrt(len(sample.codes) - 1), _MOST_POWER)
    return power * rare / (rare + _FEW_RARE_ROWS * max(1 - 2 * rare / len(sample), 0))


# The medians, with variances as shares of that of the class indicators. They were set on half of
# the benchmark's tables and streams. A small table is mostly noise and most of its rule lasts.
_TERM_VARIANCES, _MEMORY_SHARES = (0.03, 0.05, 0.05, 0.01), (1, 0.07, 0.12, 0.05, 0.05)
_NOISE, _DISTANCE, _LENGTHS = 0.7, 1.7, (15, 2)
_TASKS_PER_LENGTH = (6, 45)  # with hundreds of small tasks, the lengths grow in proportion
# Many columns or classes mean a richer rule with cleaner labels, as from images and sensors. The
# terms' variances grow by these powers of (columns / 10) × (classes − 1), and the noise shrinks.
_USUAL_COLUMNS, _MOST_RICHNESS, _TERM_POWERS, _NOISE_HALVED = 10, 100, (-0.2, 0.35, 0.7, 0.7), 8
# Standard deviations and longest first steps. A variance moves by up to four steps at once.
_DEVIATIONS = Hyperparameters(variances=1.0, noise=1.5, distance=0.5, lengths=0.5, relevances=0.7)
_RULE_FACTOR, _TERM_FACTOR, _MEMORY_FACTOR = (1.2, 0.25), (1.0, 0.25), (1.6, 0.5)
_STEP, _VARIANCE_STEP = 0.5, 0.2
# The likeliest relevances of many columns would fit a few rows by chance, so their prior's variance
# is divided by 1 + this × columns / rows.
_CROWDING = 5.0
_FARTHEST = 7  # of a logarithm from its mean: a factor of a thousand


class Prior:
    """A normal distribution of the logarithms, in coordinates that are independent under it.

    The variances of the rule, of one term, and of one memory that fades tend to be large or small
    together. So each such group has a factor, and logs = mean + own + loadings · factors. A search
    needs them apart: the likelihood is steep in the variances' scale and flat in their shares.
    """

    def __init__(self, sample: Sample) -> None:
        columns = len(sample.scales.slots) or len(sample.scales.numbers)
        richness = max(columns / _USUAL_COLUMNS, 1) * max(len(sample.codes) - 1, 1)
        richness = min(richness, _MOST_RICHNESS)
        terms = np.array(_TERM_VARIANCES) * richness ** np.array(_TERM_POWERS)
        self.mean = Hyperparameters(
            variances=np.log(np.outer(terms, _MEMORY_SHARES)),
            noise=np.log(_NOISE / (1 + (richness - 1) / _NOISE_HALVED)),
            distance=np.log(_DISTANCE),
            lengths=np.log(np.maximum(_LENGTHS, len(sample.tasks) / np.array(_TASKS_PER_LENGTH))),
            relevances=np.zeros(sample.scales.slot_count),
        )
        crowded = _DEVIATIONS.relevances / np.sqrt(1 + _CROWDING * columns / len(sample))
        deviations = self._flatten(_DEVIATIONS._replace(relevances=crowded))

        term, memory = np.indices(self.mean.variances.shape)
        in_rule = term >= LINEAR
        groups = [(in_rule, _RULE_FACTOR)]
        groups += [(term == one, _TERM_FACTOR) for one in term[:, 0]]
        groups += [(in_rule & (memory == one), _MEMORY_FACTOR) for one in memory[0, 1:]]
        self._loadings = np.array([self._flatten([group, 0, 0, 0, 0]) for group, _ in groups])
        factor_deviations, factor_steps = np.transpose([factor for _, factor in groups])
        self._variances = np.append(factor_deviations, deviations) ** 2
        # The class shares have no factor for a memory, so their own parts take its steps.
        steps = self._flatten([np.where(in_rule, _VARIANCE_STEP, _STEP), *[_STEP] * 4])
        self.first_steps = np.append(factor_steps, steps)

    def whiten(self, logs: Hyperparameters) -> Floats:
        """The likeliest factors and own parts that give these logarithms."""
        offsets, L = logs.flatten() - self.mean.flatten(), self._loadings
        of_factors, of_own = np.split(self._variances, [len(L)])
        factors = np.linalg.solve(L / of_own @ L.T + np.diag(1 / of_factors), L / of_own @ offsets)
        return np.append(factors, offsets - factors @ L)

    def unwhiten(self, coordinates: Floats) -> Hyperparameters:
        factors, own = np.split(coordinates, [len(self._loadings)])
        offsets = np.clip(own + factors @ self._loadings, -_FARTHEST, _FARTHEST)
        return Hyperparameters.unflatten(self.mean.flatten() + offsets)

    def pull(self, coordinates: Floats, gradient: Floats) -> Floats:
        """The step of each coordinate to the mode, if the likelihood's gradient held."""
        return self._variances * np.append(self._loadings @ gradient, gradient) - coordinates

    def _flatten(self, values: list | Hyperparameters) -> Floats:
        """A value for each kind of hyperparameter, repeated for all of that kind."""
        return Hyperparameters(*map(np.full, map(np.shape, self.mean), values)).flatten()


class Block(NamedTuple):
    """Rows whose likelihood is taken together."""

    points: Points
    targets: Singles
    weights: Floats
    noise: Floats  # each row's, as a multiple of the kernel's


def log_likelihood(kernel: Kernel, block: Block) -> float:
    K = kernel.between(block.points, block.points, lower=True)
    factor, freedom = factorise(K, kernel.noise * block.noise), block.targets.shape[1] - 1
    misfit = np.sum(np.square(factor.whiten(block.targets.T), dtype=np.float64))
    normaliser = factor.log_determinant() - np.sum(1 - block.weights) * np.log(kernel.noise)
    return float(-(misfit + freedom * normaliser) / 2)


def differentiate(kernel: Kernel, tuning: Tuning, block: Block) -> tuple[Hyperparameters, Floats]:
    """The log likelihood's gradient by the logarithms of the kernel's `tuning`, and by lag."""
    products, freedom = kernel.products(block.points, block.points), block.targets.shape[1] - 1
    K = kernel.complete(products.copy(), block.points, block.points, lower=True)
    W = factorise(K, kernel.noise * block.noise).inverse()
    A = W @ block.targets
    W *= -freedom
    W += np.matmul(A, A.T.copy(), out=K)
    np.einsum("ii->i", W)[:] /= 2  # a sum over j ≤ i takes twice the W above, but not for j = i
    by_logs, by_lag = kernel.differentiate(block.points, products, W)
    by_noise = W.diagonal() @ block.noise + freedom * np.sum(1 - block.weights) / (2 * kernel.noise)
    return by_logs._replace(noise=by_noise * np.exp(tuning.logs.noise)), by_lag


_ROWS, _BLOCKS = 400, 2  # two such blocks cost a quarter of one of 800
_MOST_CELLS = 4_000_000  # of a block; very wide tables get shorter ones
_RECENCY = 0.5  # mild, since old rows alone show what lasts
# Rows drawn at random hardly ever share a level of a category that has hundreds, and so say nothing
# of it. Up to this many such categories get a block each, from this share of their levels.
_MOST_CATEGORIES, _SHARE_OF_LEVELS = 4, 0.08


def _block_size(sample: Sample) -> int:
    return int(np.clip(_MOST_CELLS // max(len(sample.scales.slots), 1), 50, _ROWS))


def _draw_blocks(sample: Sample, purpose: int) -> Iterator[list[Block]]:
    """The blocks of one step after another, which are the same if they hold all the rows."""
    random, size, noise = sample.random(purpose), _block_size(sample), _row_noise(sample)
    scales, odds = sample.scales, sample.odds(sample.shares(), _RECENCY)
    weights = np.maximum(sample.weights / sample.unit_weight, 1e-6)  # keeps a row's noise finite

    def make_block(rows: Indices) -> Block:
        # The targets of the classes that these rows have, with a variance of 1 for each freedom.
        chosen = sample[rows]
        y = np.unique(chosen.y, return_inverse=True)[1]
        shares = shrink(np.bincount(y, chosen.frequencies, minlength=2))
        deviation = float(np.sqrt((1 - shares @ shares) / (len(shares) - 1)))
        points, targets = scales.measure(chosen.X, chosen.times), indicators(y, shares)
        relative = noise[rows] / noise[rows].mean() / weights[rows]
        return Block(points, targets / deviation, weights[rows], relative)

    def draw_few_levels(column: int) -> Indices:
        codes = np.nan_to_num(sample.history.rows["X"][sample.rows, column], nan=-1).astype(np.intp)
        lots = random.random(codes.max() + 2)[codes]  # a level's rows share one
        share = max(_SHARE_OF_LEVELS, size / len(sample))
        pool = np.flatnonzero(lots <= np.quantile(lots, share, method="higher"))
        return pool[draw(size, odds[pool], random)]

    while True:
        rows = random.permutation(draw(_BLOCKS * size, odds, random))
        count = max(round(len(rows) / size), 1)
        blocks = [make_block(rows[first::count]) for first in range(count)]
        if len(rows) == len(sample):
            yield from repeat(blocks)
        columns = scales.many_valued[:_MOST_CATEGORIES]
        yield blocks + [make_block(draw_few_levels(column)) for column in columns]


_COMMON_SHARE = 0.7  # of the largest class; below it the rows' variances hardly differ
_MOST_NUMBERS = 60  # with more, rows differ little in their length, which is what misleads
_POOLED_RARE_ROWS = 5  # a task's share is drawn to that of all by as many rows as hold this many
_RISK_ROWS, _NEWTON_STEPS = 8000, 6  # enough for a rough fit
_LONGEST_STEP = 4  # in any row's log odds; Newton's step may overshoot
_EVEN_PART = 0.1  # of each row's variance, so that no row counts as more than ten


def _row_noise(sample: Sample) -> Floats:
    """A rough p(1 − p) of each row, as a multiple of the mean, where one class is most rows.

    With a rare class that variance differs a hundredfold. A likelihood that took it to be even
    would explain the risky rows' noise as a linear term that changes with every task. So p comes
    from a ridge logistic regression on the numbers, offset by the log odds in the row's task.
    """
    counts, scales = np.bincount(sample.y), sample.scales
    is_even = counts.max() < _COMMON_SHARE * len(sample) or len(scales.numbers) > _MOST_NUMBERS
    if is_even or not isinstance(scales, DenseScales):
        return np.ones(len(sample))
    y, weights = sample.y != counts.argmax(), sample.weights / sample.unit_weight
    share = (weights @ y + 0.5) / (weights.sum() + 1)
    task = np.unique(sample.times, return_inverse=True)[1]
    rare = np.bincount(task, weights * y) + _POOLED_RARE_ROWS
    common = np.bincount(task, weights * ~y) + _POOLED_RARE_ROWS * (1 / share - 1)
    offsets = np.log(rare / common)[task]
    X = np.c_[scales.scale(scales.fill(sample.X)), np.ones(len(sample))]

    def predict(X: Floats, offsets: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.clip(offsets + X @ theta, -30, 30)))

    some, theta = spread(len(sample), _RISK_ROWS), np.zeros(X.shape[1])
    Z, y, weights = X[some], y[some], weights[some]
    for _ in range(_NEWTON_STEPS):
        p = predict(Z, offsets[some])
        hessian = (Z.T * (weights * p * (1 - p))) @ Z + np.eye(len(theta))
        step = np.linalg.solve(hessian, (weights * (y - p)) @ Z - theta)
        theta += step / max(np.abs(Z @ step).max() / _LONGEST_STEP, 1)
    p = predict(X, offsets)
    return _EVEN_PART + (1 - _EVEN_PART) * p * (1 - p) / np.mean(p * (1 - p))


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
    blocks = next(_draw_blocks(sample, TESTING))
    fits = [sum(log_likelihood(one, block) for block in blocks) for one in kernels]
    return kernels[int(np.argmax(fits - _NATS * np.arange(len(fits))))]
