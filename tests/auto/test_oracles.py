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
from imrc._auto import likelihood
from imrc._auto.covariance import Covariance, scales_of
from imrc._auto.evidence import Evidence
from imrc._auto.factor import InverseFactor
from imrc._auto.memory import Memory
from imrc._auto.sample import Sample


def fitted(tasks=7, n=12, seed=0, **parameters):
    """The state of three classes, on numbers, gaps and a category, with uneven weights."""
    random, rows = np.random.default_rng(seed), tasks * n
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    X["kind"] = random.choice(list("pqrs"), rows)
    y = np.digitize(X.a + (X.kind == "p") + random.normal(size=rows) / 2, [-0.3, 0.6])
    X.loc[random.random(rows) < 0.2, "b"] = np.nan
    task, weights = np.arange(rows) // n, random.uniform(0.5, 2, rows)
    return AutoIMRC(**parameters).fit(X, y, task=task, sample_weight=weights)._state


def everything(state):
    history = state.history
    return Sample.at(history, history.present(-1), np.arange(len(history.rows)))


def written_out(covariance, a, b):
    """The covariance as docs/autoimrc.md states it, pair by pair in double precision."""
    memory, count = covariance.memory, len(covariance.scales.numbers)
    left, right = a.places[:, None].astype(float), b.places.astype(float)
    distance = np.abs(left - right)[..., :count] @ covariance.rates[:count]
    distance += (left != right)[..., count:] @ covariance.rates[count:]
    linear = (a.values * covariance.gains[:count]) @ b.values.T
    linear += (left == right)[..., count:] @ covariance.gains[count:]
    lag = np.abs(a.times[:, None] - b.times)
    last = 0.5343 * np.exp(-10 * lag)
    if memory.season:
        last = np.exp(np.cos(2 * np.pi * lag / memory.season) - 1) - 0.4657
    fading = [np.exp(-lag / length) for length in memory.lengths]
    memories = [lag * 0 + 1, 1 / (1 + (lag / memory.trend) ** 2), *fading, last]
    terms = [lag * 0 + 1, linear, np.exp(-distance), np.exp(-4 * distance)]
    return np.einsum("tm,tij,mij->ij", memory.variances, terms, memories)


@settings(max_examples=20)
@given(st.integers(1, 300), randoms)
def test_a_factor_inverts_its_matrix(size, random):
    root = random.normal(size=(size, 20))
    K, rows = root @ root.T / 20 + np.eye(size), random.normal(size=(3, size))
    factor = InverseFactor.of(np.tril(K).astype(np.float32), least=1)
    assert_allclose(factor.inverse(), np.linalg.inv(K), rtol=0, atol=1e-5)
    assert_allclose(factor.solve(rows.astype(np.float32)) @ K, rows, rtol=0, atol=1e-3)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(1, 120), st.integers(0, 9)), min_size=1, max_size=8), randoms)
def test_evidence_that_grows_equals_one_dense_solve(tasks, random):
    evidence = Evidence.of(np.zeros((4, 4), np.float32), np.zeros((2, 4), np.float32))
    Phi, Y = np.empty((0, 4)), np.empty((0, 2))
    for rows, more in tasks:
        features = random.normal(size=(rows, Phi.shape[1] + more)).astype(np.float32) / 3
        targets = random.normal(size=(rows, 2)).astype(np.float32)
        Phi, Y = np.vstack([np.pad(Phi, ((0, 0), (0, more))), features]), np.vstack([Y, targets])
        if evidence.has_room_for(rows):
            evidence = evidence.with_rows(features, targets)
        else:
            evidence = evidence.with_sums(features.T @ features, targets.T @ features)
    expected = np.linalg.solve(np.eye(Phi.shape[1]) + Phi.T @ Phi, Phi.T @ Y)
    assert_allclose(evidence.mean.T, expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize("season", [0.0, 3.0])
def test_the_likelihoods_gradient_equals_finite_differences(season):
    state = fitted()
    sample, tuning = everything(state), replace(state.method._tuning(-1), season=season)
    scales, targets = scales_of(sample, state.method.settings), sample.targets(sample.shares())
    uneven = np.linspace(0.5, 2, len(sample))
    block = likelihood.Block(scales.points(sample.X, sample.times), targets, sample.weights, uneven)

    def covariance(logs):
        other = replace(tuning, logs=logs)
        return Covariance.of(scales, other, Memory.free(other, state.method.settings, False))

    def exact(logs):
        noise = covariance(logs).memory.noise
        K = written_out(covariance(logs), block.points, block.points)
        K += np.diag(noise * uneven / block.weights)
        normaliser = np.linalg.slogdet(K)[1] - np.sum(1 - block.weights) * np.log(noise)
        return -np.sum(targets * np.linalg.solve(K, targets)) / 2 - normaliser

    logs = tuning.logs
    differences = [(exact(logs + h) - exact(logs - h)) / 2e-5 for h in 1e-5 * np.eye(len(logs))]
    found = likelihood.slopes(covariance(logs), block, logs).by_log
    assert_allclose(found, differences, rtol=1e-3, atol=1e-3)
    assert likelihood.log_likelihood(covariance(logs), block) == pytest.approx(exact(logs), 1e-4)


@pytest.mark.parametrize(("position", "steps"), [(0, 0), (3, 0), (6, 0), (6, 2)])
def test_one_extended_solve_gives_the_dense_solve_at_every_time(position, steps):
    state = fitted()
    assert state.method.epochs["key"][-1] < 6
    solve, sample = state.method.solve, everything(state)
    covariance, rows = solve.covariance, solve.covariance.points(sample)
    noise = covariance.memory.noise * solve.unit_weight / sample.weights
    K = written_out(covariance, rows, rows) + np.diag(noise)
    queries = replace(rows, times=np.full(len(rows), position + steps))
    dual = np.linalg.solve(K, sample.targets(solve.calibration.shares))
    found = state.rule(position, "all", steps).expansion.scores(sample.X)
    assert_allclose(found, written_out(covariance, queries, rows) @ dual, rtol=0, atol=0.01)


@pytest.mark.parametrize("max_support", ["auto", 60])
@pytest.mark.parametrize("position", [2, 5, 6])
def test_leaving_a_row_out_equals_a_refit_without_it(max_support, position):
    state = fitted(max_support=max_support)
    local, sample = state.method._local(state, position, "all", 1500)[0], everything(state)
    solve, centres = local.posterior, local.posterior.centres
    assert centres.complete == (max_support == "auto")
    points, targets = solve.covariance.points(sample), sample.targets(solve.calibration.shares)
    Phi = centres.features(points).astype(float)
    as_learned = Phi * (centres.joined <= sample.times[:, None])
    noise = solve.covariance.memory.noise * solve.unit_weight / sample.weights
    missed = written_out(solve.covariance, points, points) - Phi @ Phi.T

    for row, found in zip(*local.left_out(), strict=True):
        rest, near = np.delete(sample.rows, row), local.near.rows[local.near.rows != row]
        weighed = as_learned[rest].T / noise[rest]
        u = np.linalg.solve(
            np.eye(len(centres)) + weighed @ as_learned[rest], weighed @ targets[rest]
        )
        expected = Phi[row] @ u
        if not centres.complete:
            E = missed[np.ix_(near, near)] + np.diag(noise[near])
            expected += missed[row, near] @ np.linalg.solve(E, targets[near] - Phi[near] @ u)
        assert_allclose(found, expected, rtol=0, atol=1e-3)


def test_the_ess_follows_the_papers_recursion_for_a_random_walk():
    from imrc.theory import effective_sample_size

    state = fitted(tasks=30, drift=0.001, regularization=0.001)
    sizes = state.method._borrowing(state, range(30)).sizes
    expected = effective_sample_size(sizes, change=0.001, using="all")
    assert_allclose(
        [state.method.ess_and_drift(state, j)[0] for j in range(30)], expected, rtol=0.02, atol=0
    )
