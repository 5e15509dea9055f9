"""The NumPy twin of each compiled loop, with the same name, parameters and results.

The estimators never call these. They are here to be read, and to test the loops against.
"""

from .core import (
    best_class,
    change,
    coordinate_descent,
    forward,
    linear_scores,
    moments,
    phi,
    smooth,
    subgradient,
    surprises,
)
from .kernel import covariances, covariances_gradient, inverse_factor, kernel_scores, ranks, tiled
