"""The outputs of the authors' Matlab program, with λ0 = 1, W = 2, b = 3 and 2000 iterations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.fixture(params=["keystroke", "weather"])
def authors(request, data_dir):
    with np.load(data_dir / "authors" / f"{request.param}.npz") as file:
        return dict(file)


def single(core, authors):
    """τ, s and d² of each task, as (tasks, components)."""
    X, y, task = authors["X"], authors["y"], authors["task"]
    members = [np.flatnonzero(task == j) for j in np.unique(task)]
    moments = [core.moments(X[some], y[some], np.ones(len(some)), y.max() + 1) for some in members]
    tau, s = np.reshape(moments, (len(moments), 2, -1)).swapaxes(0, 1)
    return tau, s, core.change(tau, 2)


def solve(core, authors, j, tau, s, start):
    X = authors["X"][authors["task"] == j]
    tau, s, start = (array.reshape(-1, X.shape[1] + 1) for array in (tau, s, start))
    return core.subgradient(X, tau, np.sqrt(s), start, 2000)


def test_tracked_moments(core, authors):
    tau, s, d2 = single(core, authors)
    smoothed = np.array(core.smooth(tau, s, d2))[:, authors["smoothed_task"]]
    ours = {"single": (tau, s), "forward": core.forward(tau, s, d2), "smoothed": smoothed}
    for kind, estimate in ours.items():
        theirs = authors[f"{kind}_tau"], authors[f"{kind}_s"]
        assert_allclose(estimate, theirs, rtol=0, atol=1e-10)
    assert_allclose(d2[1:], authors["forward_d2"][1:], rtol=0, atol=1e-10)


def test_objectives_along_the_chain_of_warm_starts(core, authors):
    tau, s, d2 = single(core, authors)
    forward, smoothed = np.array(core.forward(tau, s, d2)), np.array(core.smooth(tau, s, d2))
    risks = {"single": [], "forward": [], "smoothed": []}
    mu = zero = np.zeros(tau.shape[1])
    for j in range(len(tau)):
        risks["single"].append(solve(core, authors, j, tau[j], s[j], zero)[1])
        mu, f = solve(core, authors, j, *forward[:, j], mu)
        risks["forward"].append(f)
        if j in authors["smoothed_task"]:
            risks["smoothed"].append(solve(core, authors, j, *smoothed[:, j], mu)[1])
    for kind, ours in risks.items():
        assert_allclose(ours, authors[f"{kind}_risk"], rtol=0, atol=2e-3)
