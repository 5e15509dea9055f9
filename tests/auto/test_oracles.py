"""AutoIMRC's algebra against oracles derived another way: dense solves, differences and refits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arrays import randoms
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from imrc import AutoIMRC
from imrc._auto.factor import factorise
from imrc._auto.kernel import Hyperparameters, Kernel
from imrc._auto.likelihood import Block, differentiate, log_likelihood
from imrc._auto.neighbourhood import Neighbourhood
from imrc._auto.posterior import Weights
from imrc._auto.sample import Sample, indicators
from imrc.theory import effective_sample_size


def fitted(tasks=7, n=12, seed=0, **parameters):
    """The state of three classes, on numbers, gaps and a category, with uneven weights."""
    random, rows = np.random.default_rng(seed), tasks * n
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    X["kind"] = random.choice(list("pqrs"), rows)
    y = np.digitize(X.a + (X.kind == "p") + random.normal(size=rows) / 2, [-0.3, 0.6])
    X.loc[random.random(rows) < 0.2, "b"] = np.nan
    task, weights = np.arange(rows) // n, random.uniform(0.5, 2, rows)
    task[(task == tasks - 1) & (np.arange(rows) % n < n // 2)] -= 1  # so small that it extends
    return AutoIMRC(**parameters).fit(X, y, task=task, sample_weight=weights)._state


def everything(state):
    basis = state.method._forward(state, state.last).basis
    return Sample.take(state.history, range(len(state.history)), state.method.settings, like=basis)


def written_out(kernel, a, b):
    """The covariance as the docs state it, pair by pair in double precision."""
    count = len(kernel.scales.numbers)
    left, right = a.coordinates[:, None].astype(float), b.coordinates.astype(float)
    distance = np.abs(left - right)[..., :count] @ kernel.rates[:count]
    distance += (left != right)[..., count:] @ kernel.rates[count:]
    linear = (a.values * kernel.gains[:count]) @ b.values.T
    linear += (left == right)[..., count:] @ kernel.gains[count:]
    lag = np.abs(a.times[:, None] - b.times)
    last = 0.5343 * np.exp(-10 * lag)
    if kernel.season:
        last = np.exp(np.cos(2 * np.pi * lag / kernel.season) - 1) - 0.4657
    fading = [np.exp(-lag / length) for length in kernel.lengths[1:]]
    memories = [lag * 0 + 1, 1 / (1 + (lag / kernel.lengths[0]) ** 2), *fading, last]
    terms = [lag * 0 + 1, linear, np.exp(-distance), np.exp(-4 * distance)]
    return np.einsum("tm,tij,mij->ij", kernel.variances, terms, memories)


@settings(max_examples=20)
@given(st.integers(1, 300), randoms)
def test_a_factor_inverts_its_matrix(size, random):
    root = random.normal(size=(size, 20))
    K, rows = root @ root.T / 20 + np.eye(size), random.normal(size=(3, size))
    factor = factorise(np.tril(K - np.eye(size)).astype(np.float32), 1)
    assert_allclose(np.tril(factor.inverse()), np.tril(np.linalg.inv(K)), rtol=0, atol=1e-5)
    assert_allclose(factor.solve(rows.astype(np.float32)) @ K, rows, rtol=0, atol=1e-3)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(1, 120), st.integers(0, 9)), min_size=1, max_size=8), randoms)
def test_weights_that_grow_equal_one_dense_solve(tasks, random):
    weights = Weights.solve(np.zeros((4, 4), np.float32), np.zeros((2, 4), np.float32))
    Phi, Y = np.empty((0, 4)), np.empty((0, 2))
    for rows, more in tasks:
        features = random.normal(size=(rows, Phi.shape[1] + more)).astype(np.float32) / 3
        targets = random.normal(size=(rows, 2)).astype(np.float32)
        Phi, Y = np.vstack([np.pad(Phi, ((0, 0), (0, more))), features]), np.vstack([Y, targets])
        if len(weights.pending) + rows <= 200:
            weights = weights.add_rows(features, targets)
        else:
            weights = weights.add_sums(features.T @ features, targets.T @ features)
    expected = np.linalg.solve(np.eye(Phi.shape[1]) + Phi.T @ Phi, Phi.T @ Y)
    assert_allclose(weights.mean.T, expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize("season", [0.0, 3.0])
def test_the_likelihoods_gradient_equals_finite_differences(season):
    state = fitted()
    sample, tuning = everything(state), state.method._tuning(state.history, -1)
    tuning = tuning._replace(season=season)
    kernel, targets = Kernel.from_tuning(tuning, sample), indicators(sample.y, sample.shares())
    uneven = np.linspace(0.5, 2, len(sample)) / sample.weights
    block = Block(sample.points, targets, sample.weights, uneven)

    def exact(logs):
        other = Kernel.from_tuning(tuning._replace(logs=Hyperparameters.unflatten(logs)), sample)
        K = written_out(other, block.points, block.points) + np.diag(other.noise * uneven)
        normaliser = np.linalg.slogdet(K)[1] - np.sum(1 - block.weights) * np.log(other.noise)
        return -np.sum(targets * np.linalg.solve(K, targets)) / 2 - normaliser

    logs = tuning.logs.flatten()
    differences = [(exact(logs + h) - exact(logs - h)) / 2e-5 for h in 1e-5 * np.eye(len(logs))]
    found = differentiate(kernel, tuning, block)[0].flatten()
    assert_allclose(found, differences, rtol=1e-3, atol=1e-3)
    assert log_likelihood(kernel, block) == pytest.approx(exact(logs), 1e-4)


@pytest.mark.parametrize(("position", "steps"), [(0, 0), (3, 0), (6, 0), (6, 2)])
def test_one_extended_solve_gives_the_dense_solve_at_every_time(position, steps):
    state = fitted()
    assert state.method.epochs["key"][-1] < 6
    basis, sample = state.method._forward(state, 6).basis, everything(state)
    kernel, rows = basis.kernel, sample.points
    K = written_out(kernel, rows, rows) + np.diag(kernel.noise * basis.unit_weight / sample.weights)
    queries = replace(rows, times=np.full(len(rows), position + steps))
    dual = np.linalg.solve(K, indicators(sample.y, basis.shares))
    found = replace(state.rule(position, "all", steps), forest=None).raw_scores(sample.X)
    assert_allclose(found, written_out(kernel, queries, rows) @ dual, rtol=0, atol=0.01)


@pytest.mark.parametrize("max_support", ["auto", 60])
@pytest.mark.parametrize("position", [2, 5, 6])
def test_leaving_a_row_out_equals_a_refit_without_it(max_support, position):
    state = fitted(max_support=max_support)
    solve, sample = state.method._forward(state, 6), everything(state)
    solve = replace(solve, stack=replace(solve.stack, forest=None))
    local = Neighbourhood(solve, state.history, range(7), sample.settings, position, 1500)
    basis, points = solve.basis, sample.points
    assert basis.is_exact == (max_support == "auto")
    Phi, targets = (part.astype(float) for part in basis.design(sample)[:2])
    as_learned = Phi * (np.array(basis.joined) <= sample.times[:, None])
    noise = basis.kernel.noise * basis.unit_weight / sample.weights
    missed = written_out(basis.kernel, points, points) - Phi @ Phi.T

    for row, found in zip(local.sample.rows[local.own], local.leave_one_out(), strict=True):
        rest, near = np.delete(sample.rows, row), np.setdiff1d(local.sample.rows, row)
        weighed = as_learned[rest].T / noise[rest]
        u = np.linalg.solve(
            np.eye(len(basis.points)) + weighed @ as_learned[rest], weighed @ targets[rest]
        )
        expected = Phi[row] @ u
        if not basis.is_exact:
            E = missed[np.ix_(near, near)] + np.diag(noise[near])
            expected += missed[row, near] @ np.linalg.solve(E, targets[near] - Phi[near] @ u)
        assert_allclose(found, expected, rtol=0, atol=1e-3)


def test_the_ess_follows_the_papers_recursion_for_a_random_walk():
    state = fitted(tasks=30, drift=0.001, regularization=0.001)
    sizes = state.method._borrowing(state, range(30)).sizes
    expected = effective_sample_size(sizes, change=0.001, using="all")
    assert_allclose(
        [state.method.ess_and_drift(state, j)[0] for j in range(30)], expected, rtol=0.02, atol=0
    )
