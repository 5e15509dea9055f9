"""The loops do not check bounds, so each must refuse bad shapes, in its twin's words."""

import inspect

import numpy as np
import pytest

from imrc import _core, _reference

A, B = np.ones((2, 3)), np.ones((3, 3))
X = np.ones((4, 2))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("moments", (X[0], [0], [1], 2), "X must have 2 dimensions, not 1"),
        ("moments", (X[:0], [], [], 2), "number of rows must be at least 1"),
        ("moments", (X, [0, 1], [1] * 4, 2), "y must have shape"),
        ("moments", (X, [0, 1, 2, 0], [1] * 4, 2), "from 0 to 1"),
        ("moments", (X, [0, -1, 1, 0], [1] * 4, 2), "from 0 to 1"),
        ("moments", (X, [0, 1, 1, 0], [1], 2), r"weights must have shape \(4,\), not \(1,\)"),
        ("change", (A, 0), "window must be at least 1, not 0"),
        ("forward", (A, B, A), "s must have shape"),
        ("smooth", (A, A, B), "d2 must have shape"),
        ("smooth", (A[0], A[0], A[0]), "tau must have 2 dimensions"),
        ("phi", (A[:, :0],), "number of classes must be at least 1"),
        ("subgradient", (X[:0], A, A, A, 1), "number of rows must be at least 1"),
        ("subgradient", (X, A[:0], A[:0], A[:0], 1), "number of classes must be at least 1"),
        ("subgradient", (B, A, A, A, 1), r"tau must have shape \(2, 4\)"),
        ("subgradient", (X, A, B, A, 1), "lambda_ must have shape"),
        ("subgradient", (X, A, A, B, 1), "start must have shape"),
        ("subgradient", (X, A, A, A, -1), "max_iter must be at least 0, not -1"),
    ],
)
@pytest.mark.parametrize("module", [_core, _reference], ids=["core", "twin"])
def test_bad_arguments_are_refused(module, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(module, name)(*arguments)


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(ValueError, match="instructions must be one of"):
        _core._subgradient_on("mmx", X, A, A, A, 1)


def test_every_loop_has_a_twin_with_the_same_parameters():
    loops = {name: f for name, f in vars(_core).items() if name[0] != "_" and inspect.isroutine(f)}
    assert "subgradient" in loops
    for name, loop in loops.items():
        twin = getattr(_reference, name)
        assert list(inspect.signature(loop).parameters) == list(inspect.signature(twin).parameters)
