"""The instance map ψ: from the rows that users pass to the rows that are learned."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .. import _core
from .._util import parameters
from .._util.arrays import Floats, spread
from .._util.errors import NotFittedError
from .input import MOST_FEATURES, column_names, matrix

_BANDWIDTH_ROWS = 200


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
        if not hasattr(self, "phases_"):
            raise NotFittedError("this RandomFourierFeatures is not fitted; call fit first")
        X, (size, width) = matrix(X), self.frequencies_.shape
        if X.shape[1] != width:
            raise ValueError(f"X has {X.shape[1]} features, but the map was fitted on {width}")
        return np.cos(_core.linear_scores(X, self.frequencies_, self.phases_)) * np.sqrt(2 / size)

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        return self.fit(X).transform(X)


def _median_bandwidth(X: Floats) -> float:
    X = X[spread(len(X), _BANDWIDTH_ROWS)]
    distances = np.array([np.linalg.norm(X - row, axis=1) for row in X])
    apart = distances[distances > 0]
    return float(np.median(apart) / np.sqrt(2) if len(apart) else np.sqrt(X.shape[1]))


def feature_option(features: Any, *words: str) -> str:
    """One of `words`, or "transformer" for an object that can be one."""
    if isinstance(features, str) and features in words:
        return features
    if hasattr(features, "transform") and not isinstance(features, type):
        return "transformer"
    raise ValueError(
        f"features must be {', '.join(map(repr, words))} or a transformer such as "
        f"imrc.RandomFourierFeatures(); got {features!r}"
    )


@dataclass(frozen=True, eq=False)
class Features:
    """The columns that a model expects, and the fitted transformer that they pass through."""

    width: int
    names: tuple[str, ...] | None
    transformer: Any = None
    probe: Floats | None = None  # a row by which the transformer is recognised after loading

    @classmethod
    def first(cls, names: tuple[str, ...] | None, X: Floats, y: Any, features: Any) -> Self:
        """Fit a copy of the transformer, if there is one and it needs it, on the first task."""
        if isinstance(features, str):
            return cls(X.shape[1], names)
        transformer = copy.deepcopy(features)
        if hasattr(transformer, "fit") and not _is_fitted(transformer):
            transformer.fit(X.copy(), y.copy())
        return cls(X.shape[1], names, transformer, X.mean(axis=0, keepdims=True))

    def checked(self, X: Any) -> Floats:
        """The rows as numbers, if their columns are the expected ones."""
        names = column_names(X)
        if names and self.names and names != self.names:
            raise ValueError(_mismatch(names, self.names))
        rows = matrix(X)
        if rows.shape[1] != self.width:
            raise ValueError(
                f"X has {rows.shape[1]} features, but the model was fitted on {self.width}"
            )
        return rows

    def mapped(self, rows: Floats, width: int | None = None) -> Floats:
        """ψ of checked rows, which must have `width` columns if that is known."""
        if self.transformer is None:
            return rows
        if not len(rows):
            return np.empty((0, width or 0))
        mapped = matrix(self.transformer.transform(rows.copy()), "the transformer's output")
        expected = (len(rows), width or mapped.shape[1])
        if mapped.shape != expected:
            raise ValueError(f"the transformer's output has shape {mapped.shape}, not {expected}")
        return mapped


def _is_fitted(transformer: Any) -> bool:
    if hasattr(transformer, "__sklearn_is_fitted__"):
        return bool(transformer.__sklearn_is_fitted__())
    names = getattr(transformer, "__dict__", ())
    return any(name.endswith("_") and not name.startswith("_") for name in names)


def _mismatch(given: tuple[str, ...], expected: tuple[str, ...]) -> str:
    same = [a == b for a, b in zip(given, expected, strict=False)]
    first = same.index(False) if False in same else len(same)
    start = max(first - 5, 0)

    def shown(names: tuple[str, ...]) -> str:
        some = [repr(name) for name in names[start : start + 20]]
        return ", ".join(["…"] * (start > 0) + some + ["…"] * (len(names) > start + 20))

    return (
        f"X has the {len(given)} columns [{shown(given)}], but the model was fitted on the "
        f"{len(expected)} columns [{shown(expected)}]; they first differ at column {first}"
    )
