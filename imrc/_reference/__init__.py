"""The NumPy twin of each loop in `imrc._core`: same names, same signatures, same errors.

The estimators never call these. They are here to be read, and to test and time the core against.
"""

from .covariance import (
    covariances,
    covariances_gradient,
    inverse_factor,
    kernel_scores,
    ranks,
    tiled,
)
from .published import change, forward, moments, phi, smooth, subgradient
from .scores import best_class, first_beyond, linear_scores
