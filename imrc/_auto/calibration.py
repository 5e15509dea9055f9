"""From a ridge rule's scores to probabilities, by how its leave-one-out scores did.

A score s estimates a class's probability less its share. Its logit becomes

    log share + a·s + b·link(s) + bias + Σ_j c_j·(the score of text column j)

The link is a smoothed log((share + s) / share), which takes the estimate at its word; a·s sharpens
it where the classes are cleanly apart. A rule that must stay linear has a linear link.
"""

from collections.abc import Sequence

import numpy as np

from .._arrays import Floats, Indices

# The prior means and precisions, which decide while rows are few: trust the estimate, nearly.
_SLOPES, _SLOPE_PRECISIONS, _BIAS_PRECISION = (0.3, 0.8), (1.0, 10.0), 2.0
_WORDS_PRECISION = 4.0  # about a mean of 0: a text must earn its slope, which is seldom above 1
_MOST_BIASED_CLASSES = 100  # Newton's step costs the cube of the biases
_SOFTNESS = 0.05  # how far above zero the link's bend keeps a probability, as a share of the share
_LINEAR_LINK = 1.6  # over √share; with the prior slopes, 2s for two even classes, as the logit has
_NEWTON_STEPS, _HALVINGS, _SMALL_GAIN = 10, 10, 0.02  # the last in nats, which no user would see


class Calibration:
    """The likeliest slopes and biases under the prior, for rows × classes of `scores`."""

    def __init__(
        self,
        shares: Floats,
        is_linear: bool,
        scores: Floats,
        y: Indices,
        weights: Floats,
        words: Sequence[Floats] = (),
    ) -> None:
        self.shares, self.is_linear = shares, is_linear
        biased = len(shares) if len(shares) <= _MOST_BIASED_CLASSES else 0
        prior = np.append(_SLOPES, np.zeros(len(words) + biased))
        precision = np.r_[
            _SLOPE_PRECISIONS, [_WORDS_PRECISION] * len(words), [_BIAS_PRECISION] * biased
        ]
        # Classes come first here, since NumPy reduces quickly only along a long axis.
        inputs = np.stack([one.T for one in (scores, self._link(scores), *words)])
        count = len(inputs)  # × classes × rows

        def evaluate(theta: Floats) -> tuple[Floats, float]:
            logits = np.einsum("k,kcr->cr", theta[:count], inputs) + np.log(shares)[:, None]
            logits[:biased] += theta[count:, None]
            logits -= logits.max(axis=0)
            odds = np.exp(logits)
            loss = weights @ (np.log(odds.sum(axis=0)) - logits[y, np.arange(len(y))])
            return odds / odds.sum(axis=0), float(loss + precision @ (theta - prior) ** 2 / 2)

        theta, (p, loss) = prior, evaluate(prior)
        for _ in range(_NEWTON_STEPS):
            gradient, hessian = _differentiate(inputs, p, y, weights, biased)
            gradient += precision * (theta - prior)
            step = np.linalg.solve(hessian + np.diag(precision), gradient)
            if step @ gradient / 2 < _SMALL_GAIN:
                break
            for _ in range(_HALVINGS):
                p, lower = evaluate(theta - step)
                if lower <= loss:
                    break
                step /= 2
            theta, loss = theta - step, lower
        self._slopes, self._offsets = theta[:2], np.log(shares) + (theta[count:] if biased else 0)
        self.word_slopes = theta[2:count].clip(min=0)  # words that mislead do so by chance

    def logits(self, scores: Floats) -> Floats:
        """Rows × classes. Each depends on its own score alone."""
        return self._slopes[0] * scores + self._slopes[1] * self._link(scores) + self._offsets

    def slopes(self, start: Floats, change: Floats) -> Floats:
        """Of the logits, between two scores of each class."""
        change = np.copysign(np.maximum(np.abs(change), 1e-6), change)  # well above rounding
        return (self.logits(start + change) - self.logits(start)) / change

    @property
    def sharpness(self) -> float:
        """How steep the logits are about a score of 0, beside those of the bare estimate."""
        return float(self.slopes(-1e-4 * self.shares, 2e-4 * self.shares) @ self.shares**2)

    def _link(self, scores: Floats) -> Floats:
        if self.is_linear:
            return scores * (_LINEAR_LINK / np.sqrt(self.shares))
        # log((z + √(z² + c²)) / 2) is log z for z ≫ c, and falls only slowly for z < 0.
        bend = 2 * np.sqrt(_SOFTNESS * (1 + _SOFTNESS))
        return np.arcsinh((1 + scores / self.shares) / bend) - np.arcsinh(1 / bend)


def _differentiate(
    inputs: Floats, p: Floats, y: Indices, weights: Floats, biased: int
) -> tuple[Floats, Floats]:
    """The gradient and Hessian of the log loss by the slopes and the first `biased` biases."""
    mass = p * weights
    excess = mass - (y == np.arange(len(p))[:, None]) * weights
    gradient = np.append(
        inputs.reshape(len(inputs), -1) @ excess.ravel(), excess[:biased].sum(axis=1)
    )
    centred = inputs - np.sum(inputs * p, axis=1, keepdims=True)
    weighted = centred * mass
    by_slopes = weighted.reshape(len(inputs), -1) @ centred.reshape(len(inputs), -1).T
    mixed = weighted[:, :biased].sum(axis=2)
    by_biases = np.diag(mass[:biased].sum(axis=1)) - mass[:biased] @ p[:biased].T
    return gradient, np.block([[by_slopes, mixed], [mixed.T, by_biases]])
