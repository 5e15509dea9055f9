"""Random Fourier features, the one transformer that a model file can hold."""

from typing import Any, Self

import numpy as np

from .. import _arguments as parameters
from .._arrays import Floats, spread
from .._builds import core
from .._errors import NotFittedError
from .input import MOST_FEATURES, matrix

_BANDWIDTH_ROWS = 200  # their 20,000 distances give a steady median


class RandomFourierFeatures:
    """Random features whose inner products approach the kernel exp(−‖x − x'‖² / 2σ²).

    Args:
        n_components: The number of features that come out.
        bandwidth: σ, or "auto" for the median distance between the rows given to `fit`, over √2.
        random_state: One seed gives one map.

    Distances add up all columns, so give them comparable units first.
    """

    def __init__(
        self, *, n_components: int = 200, bandwidth: float | str = "auto", random_state: int = 0
    ) -> None:
        self.n_components = n_components
        self.bandwidth = bandwidth
        self.random_state = random_state

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"RandomFourierFeatures({settings})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("n_components", "bandwidth", "random_state")}

    def set_params(self, **settings: Any) -> Self:
        if unknown := settings.keys() - self.get_params().keys():
            raise ValueError(f"RandomFourierFeatures has no parameter {min(unknown)!r}")
        vars(self).update(settings)
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw `frequencies_` (components × features) and `phases_`."""
        size = parameters.count("n_components", self.n_components)
        if size > MOST_FEATURES:
            raise ValueError(f"n_components must be at most {MOST_FEATURES:,}; got {size:,}")
        bandwidth = parameters.number("bandwidth", self.bandwidth, or_else=("auto",))
        rng = np.random.default_rng(parameters.count("random_state", self.random_state, 0))
        X = matrix(X)
        bandwidth = _median_bandwidth(X) if bandwidth == "auto" else bandwidth
        self.frequencies_ = rng.standard_normal((size, X.shape[1])) / bandwidth
        self.phases_ = rng.uniform(0, 2 * np.pi, size)
        return self

    def transform(self, X: Any) -> Floats:
        """√(2 / components) · cos(X frequenciesᵀ + phases), rows × components."""
        if not hasattr(self, "phases_"):
            raise NotFittedError("this RandomFourierFeatures is not fitted; call fit first")
        X, (size, width) = matrix(X), self.frequencies_.shape
        if X.shape[1] != width:
            raise ValueError(f"X has {X.shape[1]} features, but the map was fitted on {width}")
        return np.cos(core.linear_scores(X, self.frequencies_, self.phases_)) * np.sqrt(2 / size)

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        return self.fit(X).transform(X)


def _median_bandwidth(X: Floats) -> float:
    """The median heuristic, or with no two rows apart its value for standardised columns."""
    X = X[spread(len(X), _BANDWIDTH_ROWS)]
    distances = np.array([np.linalg.norm(X - row, axis=1) for row in X])
    apart = distances[distances > 0]
    return float(np.median(apart) / np.sqrt(2) if len(apart) else np.sqrt(X.shape[1]))
