"""The paper's theory, against its recursions and a simulation of its own model."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from streams import blobs

from imrc import IMRC, _core
from imrc.theory import closed_form_ess, effective_sample_size, labels_needed, risk_bound

drifts = st.just(0.0) | st.floats(1e-12, 100)


@given(st.integers(1, 1000), drifts, st.integers(1, 30))
def test_the_closed_form_equals_the_recursion(n, drift, k):
    for using, before, after in [("single", 0, 0), ("forward", 1, 0), ("all", 1, 1)]:
        closed = [
            closed_form_ess(n, drift, earlier=before * j, later=after * (k - 1 - j))
            for j in range(k)
        ]
        assert_allclose(
            closed, effective_sample_size([n] * k, 1, drift, using=using), rtol=1e-9, atol=0
        )


@pytest.mark.parametrize(
    ("x", "forward", "both"), [(0.01, 10.5, 20), (0.1, 3.7, 6.4), (1, 1.62, 2.24)]
)
def test_the_ess_far_from_both_ends(x, forward, both):
    assert closed_form_ess(1, x) == pytest.approx(forward, rel=2e-3)
    assert closed_form_ess(1, x, later=math.inf) == pytest.approx(both, rel=2e-3)


@given(st.floats(0.5, 1e6), drifts, st.sampled_from([0, 3, math.inf]), st.sampled_from([0, 3]))
def test_the_planner_gives_the_fewest_labels(ess, drift, earlier, later):
    n = labels_needed(ess, drift, earlier=earlier, later=later)
    assert closed_form_ess(n, drift, earlier=earlier, later=later) >= ess
    assert n == 1 or closed_form_ess(n - 1, drift, earlier=earlier, later=later) < ess


@pytest.mark.parametrize("change", [0, 0.004, 0.4])
@pytest.mark.parametrize(("using", "track"), [("forward", _core.forward), ("all", _core.smooth)])
def test_under_the_papers_model_s_is_the_squared_error_and_gives_the_ess(change, using, track):
    random, n, variance, runs = np.random.default_rng(0), np.resize([10, 3, 30], 12), 4.0, 40_000
    truth = random.normal(0, change**0.5, (12, runs)).cumsum(axis=0)
    s = np.broadcast_to(variance / n[:, None], truth.shape)
    single = truth + random.normal(0, s**0.5)
    tau, claimed = track(single, s, np.full(truth.shape, change))
    squared, alone = (np.mean((estimate - truth) ** 2, axis=1) for estimate in (tau, single))
    assert_allclose(squared, claimed[:, 0], rtol=0.03, atol=0)
    ess = effective_sample_size(n, variance, change, using=using)
    assert_allclose(n * alone / squared, ess, rtol=0.04, atol=0)


def test_a_models_ess_is_the_theorys():
    X, y, task = blobs(tasks=6)
    model = IMRC(variant="published", backward_steps=None).fit(X, y, task=task)
    own = [model.task_model(j, "single") for j in range(6)]
    change = _core.change([one.tau.ravel() for one in own], 2).max(axis=1)
    for using in ("forward", "all"):
        expected = effective_sample_size(12, [12 * one.s.max() for one in own], change, using=using)
        assert_allclose(
            [model.task_model(j, using).ess for j in range(6)], expected, rtol=1e-12, atol=0
        )


def test_the_risk_bound():
    confidence = 1 - 2 * 10 * math.exp(-8)  # makes the root's numerator 16
    given = {"exact_risk": 0.1, "mu_norm": 3, "n_parameters": 10, "confidence": confidence}
    assert risk_bound(1600, feature_bound=0.5, kappa=2, **given) == pytest.approx(0.1 + 0.45)


@pytest.mark.parametrize(
    ("call", "match"),
    [
        (lambda: effective_sample_size([1, 2], [1, 2, 3]), "equally long"),
        (lambda: effective_sample_size([1, -2]), "n must be"),
        (lambda: closed_form_ess(10, -1), "drift must be"),
        (lambda: labels_needed(1, 0.1, later=1.5), "later must be"),
    ],
)
def test_bad_arguments_are_named(call, match):
    with pytest.raises(ValueError, match=match):
        call()
