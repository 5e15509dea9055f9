"""How much of the tuned drift the rows bear out.

A tuned variance is never zero, since its prior is on the logarithm. That does a classifier no
harm, but with thousands of rows even a trace of drift would be reported as a short memory. So the
ESS, the row weights and the reported drift leave out the memories that the rows can do without.
"""

from dataclasses import replace

import numpy as np

from .blocks import Blocks
from .covariance import Covariance, scales_of
from .likelihood import log_likelihood
from .memory import Memory
from .sample import Sample
from .settings import Settings
from .tuning import LASTING, LINEAR, QUICK, SEASONAL, SLOW, TREND, Tuning

# Each further kind of memory must raise the log likelihood by this. Twice it is about the 95%
# point of the likelihood ratio for two variances that may be zero.
_NATS = 2.0


def supported(
    sample: Sample,
    tuning: Tuning,
    memory: Memory,
    settings: Settings,
    random: "np.random.Generator",
) -> Memory:
    """The simplest of: a rule that lasts, one that also drifts slowly, and the whole `memory`."""
    slow = _without(memory, QUICK, *[SEASONAL] * (not memory.season))
    memories = (_without(slow, TREND, SLOW, SEASONAL), slow, memory)
    if sample.y.min() == sample.y.max() or sample.times[0] == sample.times[-1]:
        return memories[0]
    covariance = Covariance.of(scales_of(sample, settings), tuning, memory)
    blocks = Blocks(sample, covariance, random).drawn()
    fits = [
        sum(log_likelihood(replace(covariance, memory=one), block) for block in blocks)
        for one in memories
    ]
    return memories[int(np.argmax(fits - _NATS * np.arange(len(fits))))]


def _without(memory: Memory, *kinds: int) -> Memory:
    """With the rule's variance in these memories taken to last. The class shares may still move."""
    variances = memory.variances.copy()
    variances[LINEAR:, LASTING] += variances[LINEAR:, kinds].sum(axis=1)
    variances[LINEAR:, kinds] = 0
    return replace(memory, variances=variances)
