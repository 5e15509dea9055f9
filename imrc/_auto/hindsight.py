"""What earlier forecasts teach about the next one.

Rows that are held out of their own task cannot show which parts of a rule last. Each new task can.
So a forecast has three dials, which are 0 for the rule as it was fitted:

    logits = prior + (1 + sharpness) · (calibrated(blend) + (1 + boost) · corrected − prior)

where the prior is the log of the class shares, and `forest` is added to the forest's weight in the
blend. Words are added as they are. With J the slope of the logits by one dial, less its mean under
the probabilities p, a task's classes Y ask for a Newton step:

    step = Σ J·(Y − p) / precision,   precision = Σ J²·p      (of the log loss)

A dial is the mean of the tasks' steps by their precisions, and of 0 by that of its prior.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats, softmax
from .sample import Sample
from .stack import Stack


class Dials(NamedTuple):
    forest: float = 0.0
    sharpness: float = 0.0
    boost: float = 0.0


# The prior's precisions, for deviations of 0.2, 0.14 and 0.45. Half or twice each does as well.
_PRIOR = Dials(25, 50, 5)
_LEAST = Dials(-1, -1, -1)
_MOST = Dials(1, 0, 0.5)  # a forecast is never surer than its rule: that lost as often as it won
_MEMORY = 0.8  # what is left of the evidence after each task; from 0.7 to 0.9 does as well
# A task's rows share its luck, so however many they are they count as fewer than this. More than
# three times as many then add little.
_TASK_ROWS = 100
TESTED_ROWS = 3 * _TASK_ROWS


@dataclass(frozen=True, eq=False)
class Hindsight:
    """`sums` are 2 × dials: of precision × step, and of the precisions."""

    sums: Floats = field(default_factory=lambda: np.zeros((2, len(_PRIOR))))

    @staticmethod
    def are_sound(sums: Floats) -> bool:
        """Whether each of these could be one's `sums`."""
        return sums.shape[1:] == (2, len(_PRIOR)) and bool(np.all(sums[:, 1] >= 0))

    @property
    def dials(self) -> Dials:
        pulls, precisions = self.sums
        return Dials(*np.clip(pulls / (precisions + _PRIOR), _LEAST, _MOST).tolist())

    def after(self, stack: Stack, sample: Sample, by_kernel: Array) -> Self:
        """With rows of a task that the stack has not learned, and the process's scores of them."""
        forest, calibration = stack.forest, stack.calibration
        if not forest:
            return self
        by_forest = forest.scores(sample.points)
        scores = forest.blend(by_kernel, by_forest)
        logits = calibration.logits(scores)
        corrected = stack.corrected(sample.points, logits)
        p = softmax(
            sum((words.scores(sample.X) for words in stack.word_scores), logits + corrected)
        )

        by_weight = calibration.slopes(scores, 0 * scores) * (by_forest - by_kernel)
        J = np.array([by_weight, logits + corrected - np.log(calibration.shares), corrected])
        J -= np.sum(J * p, axis=2, keepdims=True)  # dials × rows × classes
        weights = sample.evidence
        weights *= _TASK_ROWS / (_TASK_ROWS + weights.sum())
        residuals = (sample.y[:, None] == np.arange(p.shape[1])) - p
        pulls, precisions = np.sum([J * residuals, J * J * p], axis=3) @ weights
        # One task that surprises the rule moves no dial by more than 1.
        return type(self)(_MEMORY * self.sums + [pulls.clip(-precisions, precisions), precisions])
