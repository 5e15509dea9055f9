"""φ and the subgradient solver, at every vector width that this processor runs."""

import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from arrays import MODERATE, VALUES, assert_twins, awkward, objective, plain, problems, sizes, tasks
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from imrc import _core, _reference
from imrc._minimax import programs

score_tables = st.tuples(sizes(0, 9), sizes(1, 7)).flatmap(awkward)


def random_problem(n, d, classes):
    """X, τ, λ and a start, with no ties for rounding to break."""
    random = np.random.default_rng(0)
    y = np.arange(n) % classes
    X = (random.normal(size=(n, d)) + random.normal(size=(classes, d))[y]) / np.sqrt(d)
    tau, s = _core.moments(X, y, np.ones(len(y)), classes)
    return X, tau, 0.3 * np.sqrt(s), random.normal(size=tau.shape) / 10


@given(score_tables)
def test_phi_equals_its_twin(core, table):
    assert_twins(core, "phi", table, rtol=1e-14, atol=1e-15)


@given(score_tables)
def test_phi_equals_the_best_of_all_subsets(core, table):
    expected = [
        max((sum(S) - 1) / len(S) for size in range(len(row)) for S in combinations(row, size + 1))
        for row in table.tolist()
    ]
    assert_allclose(core.phi(table), expected, rtol=1e-14, atol=1e-15)


@given(tasks(MODERATE), st.integers(0, 25), st.data())
def test_solver_equals_its_twin(core, task, steps, data):
    X, _, classes = task
    generic = awkward((classes, X.shape[1] + 1), ["normal"])
    tau, widths, start = (data.draw(generic) for _ in range(3))
    assert_twins(core, "subgradient", X, tau, abs(widths), start, steps, rtol=1e-9, atol=1e-9)


@given(tasks(["ties", "zeros"], features=3), st.data())
def test_solver_breaks_ties_as_its_twin_does(core, task, data):
    """One step from round numbers, where rounding has not yet had a say."""
    X, _, classes = task
    shape = (classes, X.shape[1] + 1)
    tau, start = data.draw(awkward(shape, ["normal"])), data.draw(awkward(shape, ["ties", "zeros"]))
    problem = X, tau, np.full(shape, 0.1), start, 1
    assert_allclose(
        core.subgradient(*problem)[0],
        _reference.subgradient(*map(plain, problem))[0],
        rtol=0,
        atol=1e-12,
    )


@pytest.mark.parametrize(
    ("n", "d", "classes", "steps"),
    [(30, 5, 2, 1100), (30, 5, 3, 1100), (10, 200, 2, 60), (1100, 9, 30, 60), (2**17, 2, 2, 60)],
)
def test_solver_follows_its_twin_through_refreshes_blocks_and_a_full_cache(
    core, n, d, classes, steps
):
    problem = random_problem(n, d, classes)
    (mu, f), (twin_mu, twin_f) = (
        core.subgradient(*problem, steps),
        _reference.subgradient(*problem, steps),
    )
    assert f < objective(*problem)
    assert_allclose(f, twin_f, rtol=0, atol=1e-9)
    assert_allclose(mu, twin_mu, rtol=0, atol=1e-8)


@given(problems(tuple(VALUES)), st.sampled_from([0, 1, 50, 2000]), st.data())
def test_solver_reports_f_at_its_result_and_never_worse_than_the_start(core, problem, steps, data):
    start = data.draw(awkward(problem[1].shape, MODERATE)).astype(float)
    mu, f = core.subgradient(*problem, start, steps)
    rounding = 1e-13 * np.abs(problem[0]).max(initial=1) * (1 + abs(mu).sum() + abs(start).sum())
    assert_allclose(f, objective(*problem, mu), rtol=0, atol=rounding)
    assert f <= objective(*problem, start) + rounding


@given(problems())
def test_solver_is_never_below_the_linear_program(core, problem):
    _, risk = programs.solve_exact(*problem)
    assert core.subgradient(*problem, np.zeros_like(problem[1]), 2000)[1] >= risk - 1e-7


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_solver_approaches_the_linear_program(core, classes):
    *problem, start = random_problem(30, 4, classes)
    _, risk = programs.solve_exact(*problem)
    assert_allclose(core.subgradient(*problem, start, 50_000)[1], risk, rtol=0, atol=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_solver_ends_and_keeps_its_start_when_the_scores_overflow(core, classes, value):
    X, tau, lambda_, start = random_problem(9, 3, classes)
    mu, _ = core.subgradient(np.full_like(X, value), tau, lambda_, 0 * start, 100)
    assert_array_equal(mu, 0 * start)


@pytest.mark.parametrize("classes", [1, 2, 5])
def test_a_zero_subgradient_ends_the_solve(core, classes):
    """With one row, f is 0 as soon as its class leads by 1."""
    X = np.array([[0.3, -0.2]])
    tau, s = core.moments(X, [classes - 1], [1], classes)
    problem = X, tau, s, np.zeros_like(tau), 10**15
    mu, f = core.subgradient(*problem)
    assert_allclose(f, 0, rtol=0, atol=1e-15)
    assert_allclose(mu, _reference.subgradient(*problem)[0], rtol=0, atol=1e-12)


def test_threads_give_the_same_bits(core):
    problem = random_problem(50, 20, 3)
    expected = core.subgradient(*problem, 2000)[0]
    with ThreadPoolExecutor(4) as pool:
        for mu, _ in pool.map(lambda _: core.subgradient(*problem, 2000), range(8)):
            assert_array_equal(mu, expected)


@pytest.mark.parametrize("shape", [(100_000, 10, 2), (100, 5000, 2), (100, 10, 1000)])
def test_memory_is_a_few_times_that_of_the_rows_scores_and_weights(core, shape):
    n, d, classes = shape
    problem = random_problem(*shape)
    tracemalloc.start()
    core.subgradient(*problem, 3)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 8 * n * d < peak < 8 * 4 * (n * d + n * classes + 4 * d * classes)


def test_ctrl_c_stops_a_long_solve(core):
    """The timer's thread can run only because the solve lets go of the GIL."""
    problem = random_problem(100, 50, 3)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt) as caught:
            core.subgradient(*problem, 10**15)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert any("subgradient" in frame.name for frame in caught.traceback)
