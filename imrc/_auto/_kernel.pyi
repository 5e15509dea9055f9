import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats = NDArray[np.float64]
_Singles = NDArray[np.float32]
_Metric = tuple[int, ArrayLike, ArrayLike]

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
