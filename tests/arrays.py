"""One generator of awkward arrays, and the check that a compiled loop equals its twin."""

import numpy as np
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from imrc import _reference

VALUES = {
    "normal": lambda random, shape: random.normal(size=shape),
    "ties": lambda random, shape: random.integers(-4, 5, shape) / 2,
    "sparse": lambda random, shape: random.normal(size=shape) * (random.random(shape) < 0.4),
    "zeros": lambda random, shape: np.zeros(shape),
    "equal rows": lambda random, shape: np.zeros(shape) + random.normal(size=shape[1:]),
    "offset": lambda random, shape: 1e6 + random.normal(size=shape),
    "scales": lambda random, shape: random.normal(size=shape) * 10 ** random.uniform(-6, 6, shape),
}
MODERATE = ("normal", "ties", "sparse", "zeros", "equal rows")


def _read_only(array):
    array.flags.writeable = False
    return array


def _unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


LAYOUTS = {
    "plain": np.asarray,
    "read-only": _read_only,
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "unaligned": _unaligned,
    "big-endian": lambda array: array.astype(">f8"),
    "float32": lambda array: array.astype(np.float32),
}

randoms = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def sizes(lowest, highest):
    """Any size, and often one at the edge of a vector or a cache line."""
    edges = [n for n in (1, 2, 3, 4, 7, 8, 9, 63, 64, 65) if lowest <= n <= highest]
    return st.sampled_from(edges) | st.integers(lowest, highest)


@st.composite
def awkward(draw, shape, kinds=tuple(VALUES), *, signed=True):
    """An array of the given shape, with awkward values in an awkward layout."""
    values = VALUES[draw(st.sampled_from(kinds))](draw(randoms), shape)
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](values if signed else np.abs(values))


@st.composite
def streams(draw, kinds=tuple(VALUES), error_kinds=tuple(VALUES)):
    """τ, s and d² of some tasks."""
    shape = draw(sizes(1, 12)), draw(sizes(1, 20))
    errors = awkward(shape, error_kinds, signed=False)
    return draw(awkward(shape, kinds)), draw(errors), draw(errors)


@st.composite
def tasks(draw, kinds=tuple(VALUES), rows=40, features=70, classes=6):
    """X, y and the number of classes, of which some may be absent."""
    n, d, n_classes = draw(sizes(1, rows)), draw(sizes(0, features)), draw(sizes(1, classes))
    return draw(awkward((n, d), kinds)), draw(randoms).integers(n_classes, size=n), n_classes


@st.composite
def problems(draw, kinds=MODERATE, rows=20, features=5, classes=4):
    """X, τ and λ of one task, whose uncertainty set holds at least the task's own distribution."""
    X, y, n_classes = draw(tasks(kinds, rows, features, classes))
    tau, s = _reference.moments(plain(X), y, np.ones(len(y)), n_classes)
    return X.astype(float), tau, draw(st.sampled_from([1, 0.3, 0])) * np.sqrt(s)


def scores(X, mu):
    return mu[:, 0] + np.asarray(X, dtype=float) @ mu[:, 1:].T


def objective(X, tau, lambda_, mu):
    """f(μ), from its definition."""
    return 1 - np.sum(tau * mu) + _reference.phi(scores(X, mu)).max() + np.sum(lambda_ * abs(mu))


def least_squares(tau, s, d2):
    """The minimiser of Σ (τ − t)²/s + Σ (Δt)²/d² in one component, and its variances."""
    steps = np.diff(np.eye(len(tau)), axis=0)
    covariance = np.linalg.inv(np.diag(1 / s) + steps.T @ (steps / d2[1:, None]))
    return np.array([covariance @ (tau / s), np.diag(covariance)])


def plain(argument):
    """As the twins take it: an array of floats as native float64, and all else as it is."""
    is_floats = isinstance(argument, np.ndarray) and argument.dtype.kind == "f"
    return argument.astype(np.float64) if is_floats else argument


def assert_twins(module, name, *arguments, rtol, atol):
    """A compiled loop and its twin return the same fresh arrays, and leave their arguments."""
    before = [np.array(argument) for argument in arguments]
    results = getattr(module, name)(*arguments), getattr(_reference, name)(*map(plain, arguments))
    compiled, twin = (result if isinstance(result, tuple) else (result,) for result in results)
    for actual, expected in zip(compiled, twin, strict=True):
        assert (type(actual), np.shape(actual)) == (type(expected), np.shape(expected))
        assert_allclose(actual, expected, rtol=rtol, atol=atol)
        assert not any(np.shares_memory(actual, argument) for argument in arguments)
    for argument, original in zip(arguments, before, strict=True):
        assert np.array_equal(argument, original)
