"""From a ridge rule's scores to probabilities, by how its left-out scores did.

A score s estimates a class's probability less its share. Its logit becomes

    log share + a·s + b·link(s) + bias

The link is a smoothed log((share + s) / share), which takes the estimate at its word; a·s sharpens
it where the classes are cleanly apart. A rule that must stay linear has a linear link.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._arrays import Floats, Indices

# The prior means and precisions of a and b, which decide while rows are few.
_SLOPES, _SLOPE_PRECISIONS = (0.3, 0.8), (1.0, 10.0)
_BIAS_PRECISION = 2.0
_MOST_BIASED_CLASSES = 100  # Newton's step costs the cube of the biases
_SOFTNESS = 0.05  # how far above zero the link's bend keeps a probability, as a share of the share
_LINEAR_LINK = 1.6  # over √share; with the prior slopes, 2s for two even classes, as the logit has
_NEWTON_STEPS, _HALVINGS, _SMALL_GAIN = 10, 10, 0.02  # the last in nats


@dataclass(frozen=True, eq=False)
class Calibration:
    shares: Floats
    is_linear: bool
    slopes: Floats
    biases: Floats

    @classmethod
    def of(cls, shares: Floats, is_linear: bool, scores: Floats, y: Indices, say: Floats) -> Self:
        """The likeliest under the prior, for rows × classes of left-out scores that weigh `say`."""
        classes, rows = len(shares), np.arange(len(y))
        biased = classes if classes <= _MOST_BIASED_CLASSES else 0
        start = np.append(_SLOPES, np.zeros(biased))
        precision = np.append(_SLOPE_PRECISIONS, np.full(biased, _BIAS_PRECISION))
        # Classes come first here, since NumPy reduces quickly only along a long axis.
        inputs = np.stack([scores.T, _link(scores, shares, is_linear).T])  # 2 × classes × rows

        def judged(theta: Floats) -> tuple[Floats, float]:
            logits = theta[0] * inputs[0] + theta[1] * inputs[1] + np.log(shares)[:, None]
            logits[:biased] += theta[2:, None]
            logits -= logits.max(axis=0)
            odds = np.exp(logits)
            total = odds.sum(axis=0)
            loss = say @ (np.log(total) - logits[y, rows])
            return odds / total, float(loss + precision @ (theta - start) ** 2 / 2)

        theta, (p, loss) = start, judged(start)
        for _ in range(_NEWTON_STEPS):
            gradient, hessian = _derivatives(inputs, p, y, say, biased)
            gradient += precision * (theta - start)
            step = np.linalg.solve(hessian + np.diag(precision), gradient)
            if step @ gradient / 2 < _SMALL_GAIN:
                break
            for _ in range(_HALVINGS):
                p, lower = judged(theta - step)
                if lower <= loss:
                    break
                step /= 2
            theta, loss = theta - step, lower
        return cls(shares, is_linear, theta[:2], theta[2:] if biased else np.zeros(classes))

    def logits(self, scores: Floats) -> Floats:
        """Rows × classes. Each depends on its own score alone."""
        link = _link(scores, self.shares, self.is_linear)
        return self.slopes[0] * scores + self.slopes[1] * link + (np.log(self.shares) + self.biases)

    @property
    def sharpness(self) -> float:
        """How steep the logits are about a score of 0, beside those of the bare estimate."""
        step = 1e-4 * self.shares[None]
        slopes = (self.logits(step) - self.logits(-step)) / 2e-4  # each times its share
        return float(slopes[0] @ self.shares)


def _link(scores: Floats, shares: Floats, is_linear: bool) -> Floats:
    if is_linear:
        return scores * (_LINEAR_LINK / np.sqrt(shares))
    # log((z + √(z² + c²)) / 2) is log z for z ≫ c, and falls only slowly for z < 0.
    bend = 2 * np.sqrt(_SOFTNESS * (1 + _SOFTNESS))
    return np.arcsinh((1 + scores / shares) / bend) - np.arcsinh(1 / bend)


def _derivatives(
    inputs: Floats, p: Floats, y: Indices, say: Floats, biased: int
) -> tuple[Floats, Floats]:
    """The gradient and Hessian of the log loss by the two slopes and the first `biased` biases."""
    weighed = p * say
    excess = weighed.copy()
    excess[y, np.arange(len(y))] -= say
    centred = inputs - np.sum(inputs * p, axis=1, keepdims=True)
    spread = centred * weighed
    hessian = np.empty((2 + biased, 2 + biased))
    hessian[:2, :2] = spread.reshape(2, -1) @ centred.reshape(2, -1).T
    hessian[:2, 2:] = spread[:, :biased].sum(axis=2)
    hessian[2:, :2] = hessian[:2, 2:].T
    hessian[2:, 2:] = np.diag(weighed[:biased].sum(axis=1)) - weighed[:biased] @ p[:biased].T
    by_slopes = inputs.reshape(2, -1) @ excess.ravel()
    return np.append(by_slopes, excess[:biased].sum(axis=1)), hessian
