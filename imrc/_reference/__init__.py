"""The NumPy twin of each loop in `imrc._core`: same names, same signatures, same errors.

The estimators never call these. They are here to be read, and to test and time the core against.
"""

from .log_loss import loss_quadratic, nonnegative_minimum, solve_log_loss
from .maps import column_scales, kernel_scores, laplacian_gram, ranks, scaled_columns
from .published import change, forward, moments, phi, smooth, subgradient
from .scores import best_class, first_beyond, linear_scores
from .tracking import carry_weights, class_shares, innovations
