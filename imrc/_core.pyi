import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats = NDArray[np.float64]
_Singles = NDArray[np.float32]
_Estimate = tuple[_Floats, _Floats]
_Metric = tuple[int, ArrayLike, ArrayLike]

def moments(X: ArrayLike, y: ArrayLike, weights: ArrayLike, n_classes: int) -> _Estimate: ...
def change(tau: ArrayLike, window: int) -> _Floats: ...
def forward(tau: ArrayLike, s: ArrayLike, d2: ArrayLike) -> _Estimate: ...
def smooth(tau: ArrayLike, s: ArrayLike, d2: ArrayLike) -> _Estimate: ...
def phi(scores: ArrayLike) -> _Floats: ...
def subgradient(
    X: ArrayLike, tau: ArrayLike, lambda_: ArrayLike, start: ArrayLike, max_iter: int
) -> tuple[_Floats, float]: ...
def first_beyond(X: ArrayLike, limit: float) -> int: ...
def linear_scores(X: ArrayLike, coef: ArrayLike, intercept: ArrayLike) -> _Floats: ...
def best_class(scores: ArrayLike) -> NDArray[np.intp]: ...
def ranks(X: ArrayLike, knots: ArrayLike) -> _Singles: ...
def tiled(places: ArrayLike) -> _Singles: ...
def covariances(
    rows: ArrayLike,
    tiles: ArrayLike,
    metric: _Metric,
    in_time: ArrayLike,
    when: ArrayLike,
    products: _Singles,
    lower: bool,
) -> None: ...
def kernel_scores(
    rows: ArrayLike, tiles: ArrayLike, metric: _Metric, in_time: ArrayLike, dual: ArrayLike
) -> _Floats: ...
def covariances_gradient(
    rows: ArrayLike,
    tiles: ArrayLike,
    metric: _Metric,
    in_time: ArrayLike,
    when: ArrayLike,
    products: _Singles,
    weights: ArrayLike,
) -> tuple[_Singles, _Floats, _Floats]: ...
def inverse_factor(K: ArrayLike, least: float) -> _Floats: ...

_INSTRUCTION_SETS: tuple[str, ...]

def _subgradient_on(
    instructions: str,
    X: ArrayLike,
    tau: ArrayLike,
    lambda_: ArrayLike,
    start: ArrayLike,
    max_iter: int,
) -> tuple[_Floats, float]: ...
