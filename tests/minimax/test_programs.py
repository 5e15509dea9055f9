"""The linear programs, against programs written another way and cases solved by hand."""

from itertools import combinations

import numpy as np
import pytest
from arrays import VALUES, objective, problems, randoms, scores
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from imrc import _core
from imrc._minimax import programs


def features(X, classes):
    """Φ(x, y) as (rows, classes, components)."""
    rows = np.column_stack([np.ones(len(X)), X])
    return np.einsum("yc,xj->xycj", np.eye(classes), rows).reshape(len(X), classes, -1)


def risk_by_listing_subsets(X, tau, lambda_):
    """min f over μ = μ⁺ − μ⁻ and φ, with a constraint for every row and set of classes."""
    classes = range(len(tau))
    sets = [list(S) for size in classes for S in combinations(classes, size + 1)]
    means = np.concatenate([features(X, len(tau))[:, S].mean(axis=1) for S in sets])
    result = linprog(
        np.r_[(lambda_ - tau).ravel(), (lambda_ + tau).ravel(), 1],
        A_ub=np.c_[means, -means, -np.ones(len(means))],
        b_ub=np.repeat([1 / len(S) for S in sets], len(X)),
        bounds=[(0, None)] * (2 * tau.size) + [(None, None)],
    )
    return 1 + result.fun


def errors_by_one_dense_program(X, tau, lambda_, rule):
    Phi = features(X, len(tau)).reshape(-1, tau.size).T
    inside = np.r_[Phi, -Phi], np.r_[(lambda_ + tau).ravel(), (lambda_ - tau).ravel()]
    total = np.ones((1, rule.size)), [1]
    return [side * linprog(side * (1 - rule.ravel()), *inside, *total).fun for side in (1, -1)]


def two_blobs(n):
    y = np.arange(n) % 2
    X = np.random.default_rng(0).uniform(-1, 1, (n, 3)) + y[:, None]
    return X, y


def own_set(X, y, lambda0=1.0):
    tau, s = _core.moments(X, y, np.ones(len(y)), y.max() + 1)
    return X, tau, lambda0 * np.sqrt(s)


@given(problems())
def test_the_risk_equals_the_program_that_lists_all_subsets(problem):
    mu, risk = programs.solve_exact(*problem)
    assert_allclose(risk, risk_by_listing_subsets(*problem), rtol=0, atol=1e-6)
    assert_allclose(risk, objective(*problem, mu), rtol=0, atol=1e-6)


@given(problems(), randoms)
def test_the_error_range_equals_one_dense_program(problem, random):
    rule = random.dirichlet(np.ones(len(problem[1])), len(problem[0]))
    expected = errors_by_one_dense_program(*problem, rule)
    assert_allclose(programs.error_range(*problem, rule), expected, rtol=0, atol=1e-6)


def test_rows_added_on_demand_give_the_result_of_all_rows():
    problem = own_set(*two_blobs(7 * programs.ROWS_AT_A_TIME))
    mu, risk = programs.solve_exact(*problem)
    assert_allclose(risk, risk_by_listing_subsets(*problem), rtol=0, atol=1e-7)

    table = scores(problem[0], mu)
    rule = (table - _core.phi(table)[:, None]).clip(min=0)
    errors = programs.error_range(*problem, rule)
    assert_allclose(errors, errors_by_one_dense_program(*problem, rule), rtol=0, atol=1e-7)
    assert_allclose(errors[1], risk, rtol=0, atol=1e-7)  # the minimax rule's worst error


@given(problems(tuple(VALUES)))
def test_a_tasks_own_set_is_not_empty(problem):
    assert not programs.is_empty(*problem)


def test_the_one_row_that_makes_the_set_non_empty_is_found():
    X, tau, lambda_ = np.zeros((1000, 1)), np.array([[1.0, 0.5]]), np.zeros((1, 2))
    assert programs.is_empty(X, tau, lambda_)
    X[777] = 1
    assert not programs.is_empty(X, tau, lambda_)


@pytest.mark.parametrize(("excess", "empty"), [(-1e-6, False), (1e-6, True), (1e30, True)])
def test_the_set_is_empty_just_outside_the_hull_of_the_rows(excess, empty):
    problem = np.eye(2), np.array([[1, 0.6, 0.6 + excess]]), np.array([[0, 0.1, 0.1]])
    assert programs.is_empty(*problem) == empty
    assert (programs.solve_exact(*problem) is None) == empty
    assert list(np.isnan(programs.error_range(*problem, np.ones((2, 1))))) == [empty, empty]


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e6)])
def test_the_risk_does_not_depend_on_units(scale, offset):
    X, y = two_blobs(40)
    expected = programs.solve_exact(*own_set(X, y, 0))[1]
    risk = programs.solve_exact(*own_set(scale * X + offset, y, 0))[1]
    assert expected > 0.1
    assert_allclose(risk, expected, rtol=0, atol=1e-6)


def test_with_no_information_the_risk_is_that_of_guessing():
    X, tau, _ = own_set(np.arange(30.0)[:, None], np.arange(30))
    risk = programs.solve_exact(X, tau, np.full_like(tau, 1e300))[1]
    assert_allclose(risk, 29 / 30, rtol=0, atol=1e-9)
