"""How near AutoIMRC's hot loops come to what the core can do."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from imrc._auto import _kernel
from imrc._auto.posterior import factorise

from .markdown import table
from .options import Options
from .timing import duration, interleaved

_SIZE = 640  # rows and inducing points, as in a solve of a few thousand rows
# Vector instructions for each pair: a subtraction, a mask and a multiply-add for each number, and
# about this many for the exponential and the sum over the terms.
_PER_NUMBER, _PER_PAIR = 3, 20


def against_limits(options: Options) -> Iterator[str]:
    """The limit is the rate of multiply-adds in BLAS's product of two float32 matrices."""
    random, n = np.random.default_rng(0), _SIZE
    square = random.random((n, n), np.float32)
    K = square @ square.T / n + np.eye(n, dtype=np.float32)
    factor = factorise(K.copy(), 1)
    work: dict[str, tuple[Callable[[], object], float]] = {
        "BLAS": (partial(np.matmul, square, K), n**3),
        "Features: a product with the factor": (partial(factor.whiten, square), n**3 / 2),
        "The inverse factor": (lambda: factorise(K.copy(), 1), n**3 / 3),
    }
    in_time, when = np.full((1, 4, n), 0.1, np.float32), np.zeros(n, np.intp)
    for numbers in (12, 500):
        ranks, rates = random.random((n, numbers), np.float32), np.full(numbers, 1 / numbers)
        shared = (ranks, _kernel.tiled(ranks), numbers, rates, rates, in_time, when)
        steps = n * n * (_PER_NUMBER * numbers + _PER_PAIR)
        calls: dict[str, Callable[[], object]] = {
            "Covariances": partial(_kernel.covariances, shared, K.copy(), False),
            "Scores": partial(_kernel.kernel_scores, shared, square[:2]),
            # Half of the pairs, each twice: for its distance, and for the slopes of its columns.
            "Gradient": partial(_gradient, shared, K),
        }
        work |= {f"{name}, {numbers} columns": (call, steps) for name, call in calls.items()}

    seconds = interleaved({name: call for name, (call, _) in work.items()})
    rate = work["BLAS"][1] / seconds.pop("BLAS")
    rows = [
        [name, duration(taken), f"{work[name][1] / rate / taken:.0%}"]
        for name, taken in seconds.items()
    ]
    yield f"On {n} × {n} pairs, against BLAS's {rate / 1e9:.0f} billion multiply-adds a second:"
    yield table(["Loop", "Time", "Share of that rate"], rows)


def _gradient(pairs: tuple, K: np.ndarray) -> object:
    return _kernel.covariances_gradient(pairs, K.copy(), K)
