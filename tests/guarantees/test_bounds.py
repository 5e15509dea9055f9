"""The error bounds. `python -m bench.coverage` measures them at length."""

import numpy as np
import pytest
from scipy.stats import beta
from streams import blobs

from imrc import AutoIMRC
from imrc._guarantees.martingale import mean_error_bound
from imrc.datasets import synthetic_stream


@pytest.mark.parametrize("view", [-8, 0, 1], ids=["past", "current", "next"])
def test_the_bound_covers_the_true_error_and_is_not_trivial(estimator, view):
    margins = []
    for seed in range(20):
        stream = synthetic_stream("gradual", n_tasks=14, seed=seed)
        rows, task = stream.task <= 12, 12 + view
        model = estimator().fit(stream.X[rows], stream.y[rows], task=stream.task[rows])
        X, y = stream.sample(task, 3000)
        margins.append(model.error_bound(task, 0.9) - 1 + model.score(X, y, task=task))
    assert np.mean(np.array(margins) >= 0) >= 0.8
    assert np.mean(margins) < 0.3


def test_with_no_evidence_the_bounds_are_one(estimator):
    model = estimator().fit([[0], [1]], [0, 1])
    assert model.error_bound() == model.error_bound(1) == model.mean_error_bound() == 1
    assert np.isnan(model.summary()[0].error)


def test_no_mistake_in_a_few_rows_is_no_reason_for_a_tight_bound(estimator):
    X, y, _ = blobs(tasks=1, n=10)
    assert estimator().fit(X, y).error_bound() > 0.2


def test_bounds_widen_with_the_horizon_and_the_confidence(estimator):
    X, y, task = blobs(tasks=20)
    model = estimator().fit(X, y, task=task)
    ahead = [model.error_bound(19 + steps) for steps in (0, 1, 2, 3, 8, 16, 1000)]
    assert ahead == sorted(ahead)
    assert ahead[0] < ahead[1] < ahead[4] < ahead[-1] == 1
    assert model.error_bound(5, 0.8) < model.error_bound(5) < model.error_bound(5, 0.99)


def test_random_labels_are_not_mistaken_for_a_good_fit(estimator):
    X, _, task = blobs(tasks=10, d=100)
    model = estimator().fit(X, np.random.default_rng(0).integers(2, size=len(X)), task=task)
    assert min(row.bound for row in model.summary()) > 0.5
    assert model.mean_error_bound() > 0.5


def test_the_mean_bound_holds_at_all_times_when_the_error_reacts_to_the_mistakes():
    random, broken = np.random.default_rng(0), 0
    for _ in range(100):
        mistakes, rates = 0, []
        for task in range(1, 16):
            rates.append(0.6 if mistakes < 2 * task else 0.05)
            mistakes += random.binomial(10, rates[-1])
            if mean_error_bound(10 * task, mistakes, 0.8) < np.mean(rates):
                broken += 1
                break
    assert broken <= 20


@pytest.mark.parametrize("mistakes", [0, 60, 300, 590])
def test_the_mean_bound_lies_between_clopper_pearson_and_a_tenth(mistakes):
    bound = mean_error_bound(600, mistakes, 0.95)
    assert beta.ppf(0.95, mistakes + 1, 600 - mistakes) < bound < mistakes / 600 + 0.1


@pytest.mark.parametrize("confidence", [0, 1, 95, np.nan, "high"])
def test_a_confidence_outside_zero_and_one_is_refused(confidence):
    with pytest.raises(ValueError, match="confidence must lie between 0 and 1"):
        AutoIMRC().fit(*blobs()[:2]).error_bound(confidence=confidence)


def test_the_summary_prints_and_converts(estimator):
    X, y, task = blobs()
    model = estimator().fit(X, y, task=2020 + task)
    frame = model.summary().to_pandas()
    assert frame["bound"].tolist() == [model.error_bound(year) for year in range(2020, 2025)]
    assert frame["ess"].tolist() == pytest.approx([model.task_model(t).ess for t in model.tasks_])
    assert str(model.summary()).split()[:9] == [
        *["task", "rows", "ESS", "error", "95%", "bound", "drift"],
        "2020",
        "12",
    ]
