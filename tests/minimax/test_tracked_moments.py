"""What the published variant tracks, against its definitions and a dense solve."""

import numpy as np
import pytest
from arrays import least_squares, randoms
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from streams import published

from imrc import _reference

pytestmark = pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")  # from few iterations

CLOSE = {"rtol": 1e-7, "atol": 1e-9}


@st.composite
def drifting(draw):
    """Tasks of unequal sizes. Each has every class, in shares that change, so s and d² exceed 0."""
    random, classes, features = draw(randoms), draw(st.integers(2, 3)), draw(st.integers(1, 3))
    tasks = []
    for size in random.choice([5, 7, 11, 13, 17, 19, 23], draw(st.integers(2, 7)), replace=False):
        y = np.arange(size) % classes
        tasks.append((random.normal(size=(size, features)) + random.normal(size=features), y))
    return tasks


def fitted(tasks, **settings):
    model = published(**{"max_iter": 1} | settings)
    for X, y in tasks:
        model.partial_fit(X, y)
    return model


def by_definition(tasks, window):
    """Each task's own τ, s and d², as (3, tasks, components)."""
    classes = tasks[0][1].max() + 1
    Phis = [
        np.array([np.kron(np.eye(classes)[c], [1, *x]) for x, c in zip(X, y, strict=True)])
        for X, y in tasks
    ]
    tau = np.array([Phi.mean(axis=0) for Phi in Phis])
    s = [Phi.var(axis=0, ddof=1) / len(Phi) for Phi in Phis]
    steps = np.diff(tau, axis=0) ** 2
    d2 = [0 * tau[0], *(steps[:j][-window:].mean(axis=0) for j in range(1, len(tau)))]
    return np.array([tau, s, d2])


def solved(own, task, last):
    """τ and s of a task, given the tasks up to `last`."""
    components = np.moveaxis(own[:, : last + 1], 2, 0)
    return np.transpose([least_squares(*component)[:, task] for component in components])


def tracked(task_model):
    return np.array([task_model.tau.ravel(), task_model.s.ravel()])


@given(drifting(), st.integers(1, 4), st.sampled_from([0, 1, 3, None]))
def test_tau_and_s_equal_the_tridiagonal_solve(tasks, window, backward_steps):
    model = fitted(tasks, window=window, backward_steps=backward_steps)
    own, final = by_definition(tasks, window), len(tasks) - 1
    for j in range(len(tasks)):
        last = final if backward_steps is None else min(j + backward_steps, final)
        assert_allclose(tracked(model.task_model(j, "single")), own[:2, j], **CLOSE)
        assert_allclose(tracked(model.task_model(j, "forward")), solved(own, j, j), **CLOSE)
        assert_allclose(tracked(model.task_model(j)), solved(own, j, last), **CLOSE)


@given(drifting(), st.integers(1, 4), st.integers(1, 5))
def test_a_forecast_adds_the_last_change_for_each_step(tasks, window, steps):
    own, final = by_definition(tasks, window), len(tasks) - 1
    tau, s = solved(own, final, final)
    forecast = fitted(tasks, window=window).task_model(final + steps)
    assert_allclose(tracked(forecast), [tau, s + steps * own[2, final]], **CLOSE)


@given(drifting(), st.integers(1, 4))
def test_forgotten_tasks_still_count(tasks, window):
    model, final = fitted(tasks, window=window, max_tasks=2), len(tasks) - 1
    expected = solved(by_definition(tasks, window), final - 1, final)
    assert_allclose(tracked(model.task_model(final - 1)), expected, **CLOSE)


@given(drifting())
def test_each_solve_starts_where_the_paper_says(tasks):
    """From zero alone, from the task before going forward, and from itself going backward."""
    model = fitted(tasks, lambda0=0.3, max_iter=8)
    single, before, forward, both = (
        model.task_model(len(tasks) - back, using)
        for back, using in [(1, "single"), (2, "forward"), (1, "forward"), (2, "all")]
    )
    for rule, start in [(single, 0 * single.mu), (forward, before.mu), (both, before.mu)]:
        expected, _ = _reference.subgradient(rule.rows, rule.tau, 0.3 * np.sqrt(rule.s), start, 8)
        assert_allclose(rule.mu, expected, **CLOSE)
