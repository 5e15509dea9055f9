"""A bound on the mean error of forecasts that holds at all times at once, under any drift."""

import numpy as np

# Stakes from 8 down to 2^-14, for streams from a few rows to billions. Each has an equal share.
_STAKES = 2.0 ** np.arange(3, -14.5, -0.5)
_HALVINGS = 40  # of the interval from 0 to 1, which leaves 1e-12


def mean_error_bound(tested: float, mistakes: float, confidence: float) -> float:
    """The highest mean error probability p that the mistakes do not rule out.

    If row i is misclassified with probability p_i given all that came before, then for any b > 0
    exp(−b·mistakes) / Π (1 − p_i (1 − e^−b)) is a martingale that starts at 1. By Jensen's
    inequality it only shrinks when the mean p replaces each p_i. By Ville's, its average over
    stakes b ever reaches 1 / (1 − confidence) with probability at most 1 − confidence.

    A row may count as a fraction v of one, since E[Z^v] ≤ E[Z]^v keeps it a supermartingale.
    """

    def log_wealth(p: float) -> float:
        logs = -_STAKES * mistakes - tested * np.log1p(p * np.expm1(-_STAKES))
        return float(np.logaddexp.reduce(logs) - np.log(len(_STAKES)))

    low, high = 0.0, 1.0
    for _ in range(_HALVINGS):  # the wealth grows with p
        middle = (low + high) / 2
        if log_wealth(middle) >= -np.log1p(-confidence):
            high = middle
        else:
            low = middle
    return high
