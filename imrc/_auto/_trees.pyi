import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Floats

TRIALS: int
NODE: np.dtype[np.void]

def grow(
    table: ArrayLike,
    is_code: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike,
    classes: int,
    starts: ArrayLike,
    sizes: ArrayLike,
    seed: int,
) -> Array: ...
def grow_steps(
    table: ArrayLike,
    is_code: ArrayLike,
    derivatives: ArrayLike,
    depth: int,
    fewest: int,
    ridge: float,
    seed: int,
) -> Array: ...
def descend(rows: ArrayLike, nodes: Array, trees: int) -> Array: ...
def tally(leaves: ArrayLike, counts: Floats, y: ArrayLike, weights: ArrayLike) -> None: ...
def vote(leaves: ArrayLike, counts: ArrayLike, y: ArrayLike, weights: ArrayLike) -> Floats: ...
