"""What the hyperparameters are expected to be, before any label is seen."""

import numpy as np

from .._arrays import Floats
from .kernel import CONSTANT, LINEAR, TREND, Hyperparameters
from .sample import Sample

# The medians, with variances as shares of that of the class indicators. They were set on half of
# the benchmark's tables and streams. A small table is mostly noise and most of its rule lasts.
_TERM_VARIANCES, _MEMORY_SHARES = (0.03, 0.05, 0.05, 0.01), (1, 0.07, 0.12, 0.05, 0.05)
_SHARES_DRIFT = 4  # class shares move more readily than a rule does
_NOISE, _DISTANCE = 0.7, 1.7
# Many columns or classes mean a richer rule with cleaner labels, as from images and sensors. The
# terms' variances grow by these powers of (columns / 10) × (classes − 1), and the noise shrinks.
_USUAL_COLUMNS, _MOST_RICHNESS, _TERM_POWERS, _NOISE_HALVED = 10, 100, (-0.2, 0.35, 0.7, 0.7), 8
# Standard deviations and longest first steps. A variance moves by up to four steps at once.
_DEVIATIONS = Hyperparameters(variances=1.0, noise=1.5, distance=0.5, relevances=0.7)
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
        variances = np.outer(terms, _MEMORY_SHARES)
        variances[CONSTANT, TREND:] *= _SHARES_DRIFT
        self.mean = Hyperparameters(
            variances=np.log(variances),
            noise=np.log(_NOISE / (1 + (richness - 1) / _NOISE_HALVED)),
            distance=np.log(_DISTANCE),
            relevances=np.zeros(sample.scales.slot_count),
        )
        crowded = _DEVIATIONS.relevances / np.sqrt(1 + _CROWDING * columns / len(sample))
        deviations = self._flatten(_DEVIATIONS._replace(relevances=crowded))

        term, memory = np.indices(self.mean.variances.shape)
        in_rule = term >= LINEAR
        groups = [(in_rule, _RULE_FACTOR)]
        groups += [(term == one, _TERM_FACTOR) for one in term[:, 0]]
        groups += [(in_rule & (memory == one), _MEMORY_FACTOR) for one in memory[0, 1:]]
        self._loadings = np.array([self._flatten([group, 0, 0, 0]) for group, _ in groups])
        factor_deviations, factor_steps = np.transpose([factor for _, factor in groups])
        self._variances = np.append(factor_deviations, deviations) ** 2
        # The class shares have no factor for a memory, so their own parts take its steps.
        steps = self._flatten([np.where(in_rule, _VARIANCE_STEP, _STEP), *[_STEP] * 3])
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
