"""The loops do not check bounds, so each must refuse bad shapes."""

import inspect

import numpy as np
import pytest

from imrc import _core, _reference
from imrc._auto import _kernel

A, B = np.ones((2, 3)), np.ones((3, 3))
X = np.ones((4, 2))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("moments", (X[0], [0], [1], 2), "X must have 2 dimensions, not 1"),
        ("moments", (X[:0], [], [], 2), "number of rows must be an integer of at least 1"),
        ("moments", (X, [0, 1], [1] * 4, 2), "y must have shape"),
        ("moments", (X, [0, 1, 2, 0], [1] * 4, 2), "from 0 to 1"),
        ("moments", (X, [0, -1, 1, 0], [1] * 4, 2), "from 0 to 1"),
        ("moments", (X, [0, 1, 1, 0], [1], 2), r"weights must have shape \(4,\), not \(1,\)"),
        ("change", (A, 0), "window must be an integer of at least 1; got 0"),
        ("forward", (A, B, A), "s must have shape"),
        ("smooth", (A, A, B), "d2 must have shape"),
        ("smooth", (A[0], A[0], A[0]), "tau must have 2 dimensions"),
        ("phi", (A[:, :0],), "number of classes must be an integer of at least 1"),
        ("subgradient", (X[:0], A, A, A, 1), "number of rows must be an integer of at least 1"),
        (
            "subgradient",
            (X, A[:0], A[:0], A[:0], 1),
            "number of classes must be an integer of at least 1",
        ),
        ("subgradient", (B, A, A, A, 1), r"tau must have shape \(2, 4\)"),
        ("subgradient", (X, A, B, A, 1), "lambda_ must have shape"),
        ("subgradient", (X, A, A, B, 1), "start must have shape"),
        ("subgradient", (X, A, A, A, -1), "max_iter must be an integer of at least 0; got -1"),
        ("linear_scores", (X, A, [0, 0]), r"coef must have shape \(2, 2\)"),
        ("surprises", (A[:0], [], []), "number of tasks must be an integer of at least 1"),
        ("surprises", (A, [1], [1, 1]), "s must have shape"),
        ("surprises", (A, [1, 1], [1]), "d2 must have shape"),
        ("coordinate_descent", (X, [1], A, A, False, 1), "weights must have shape"),
        ("coordinate_descent", (X, X[:, 0], A, B, True, 1), "lambda_ must have shape"),
        ("coordinate_descent", (B, B[0], A, A, True, 1), "tau must have shape"),
    ],
)
def test_bad_arguments_are_refused(core, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(core, name)(*arguments)


@pytest.mark.parametrize("module", [_core, _kernel])
def test_every_loop_has_a_twin_with_the_same_parameters(module):
    loops = {
        name: loop
        for name, loop in vars(module).items()
        if name[0] != "_" and inspect.isroutine(loop) and loop.__module__ == module.__name__
    }
    assert len(loops) > 5
    for name, loop in loops.items():
        twin = getattr(_reference, name)
        assert list(inspect.signature(loop).parameters) == list(inspect.signature(twin).parameters)
