"""The error bounds. `python -m bench.coverage` measures them at length."""

import warnings

import numpy as np
import pytest
from scipy.stats import beta
from streams import blobs

from imrc import AutoIMRC, ConstantRuleWarning
from imrc._answers.bounds import mean_error_bound
from imrc.datasets import synthetic_stream


def test_the_bound_covers_the_true_error_and_is_not_trivial(estimator):
    margins = []
    for seed in range(10):
        stream = synthetic_stream("gradual", n_tasks=9, seed=seed)
        rows = stream.task <= 7
        model = estimator().fit(stream.X[rows], stream.y[rows], task=stream.task[rows])
        for task in 3, 7, 8:
            X, y = stream.sample(task, 1500)
            margins.append(model.error_bound(task, 0.9) - 1 + model.score(X, y, task=task))
    past_current_and_next = np.reshape(margins, (-1, 3))
    assert np.all(np.mean(past_current_and_next >= 0, axis=0) >= 0.8)
    assert np.all(past_current_and_next.mean(axis=0) < 0.3)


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


def at_rates(rates, rows=100):
    """Rows in which one column gives the label, but for a share of each task that is flipped."""
    random, task = np.random.default_rng(0), np.arange(len(rates)).repeat(rows)
    y = random.random(len(task)) < 0.5
    X = y[:, None] + 0.1 * random.normal(size=(len(task), 1))
    return X, y ^ (np.arange(len(task)) % rows < np.repeat(rates, rows) * rows), task


def test_an_error_that_has_begun_to_rise_is_expected_to_go_on(estimator):
    def next_bound(rates):
        X, y, task = at_rates(rates)
        return estimator().fit(X, y, task=task).error_bound(len(rates))

    assert next_bound([0.2] * 12) < 0.4 < next_bound([0.02] * 10 + [0.09, 0.2])


def test_an_error_that_swings_is_bounded_near_its_peaks():
    X, y, task = at_rates([0.01, 0.1, 0.04, 0.0] * 4)
    assert 0.1 < AutoIMRC().fit(X, y, task=task).error_bound(16) < 0.25


def test_random_labels_are_not_mistaken_for_a_good_fit(estimator):
    X, _, task = blobs(tasks=10, d=100)
    model = estimator().fit(X, np.random.default_rng(0).integers(2, size=len(X)), task=task)
    assert min(row.bound for row in model.summary()) > 0.5
    assert model.mean_error_bound() > 0.5


def test_the_mean_bound_holds_at_all_times_when_the_error_reacts_to_the_mistakes():
    random, broken = np.random.default_rng(0), 0
    for _ in range(40):
        mistakes, rates = 0, []
        for task in range(1, 16):
            rates.append(0.6 if mistakes < 2 * task else 0.05)
            mistakes += random.binomial(10, rates[-1])
            if mean_error_bound(10 * task, mistakes, 0.8) < np.mean(rates):
                broken += 1
                break
    assert broken <= 8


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


def test_a_long_summary_shows_its_ends():
    X, y, task = blobs(tasks=61, n=4)
    lines = str(AutoIMRC().fit(X, y, task=task).summary()).splitlines()
    assert [lines[at].split()[0] for at in (1, 10, 12, 21)] == ["0", "9", "51", "60"]
    assert lines[11] == "... 41 more tasks ..."


def noisy(rows, seed=0, columns=20):
    """A sixth of the labels or more cannot be predicted, and there are columns to overfit with."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, X[:, 0] + 0.6 * random.normal(size=rows) > 0


@pytest.mark.parametrize("how", ["twice", "five times", "late", "in later tasks"])
def test_copies_are_no_evidence(estimator, how):
    (X, y), task = noisy(120), np.arange(120) // 20
    rows = np.tile(np.arange(120), {"twice": 2, "five times": 5}.get(how, 1))
    model = estimator().fit(X[rows], y[rows], task=task[rows])
    if len(rows) == 120:
        model.partial_fit(X, y, task=task + 6 * (how != "late"))
    assert model.error_bound() > 1 - model.score(*noisy(3000, seed=1))
    if how != "in later tasks":
        once = estimator().fit(X, y, task=task)
        assert model.mean_error_bound() == pytest.approx(once.mean_error_bound(), rel=0, abs=0.05)
        assert [task.rows for task in model.summary()] == [20] * 6


@pytest.mark.parametrize("with_ids", [False, True])
def test_the_same_customers_each_month_get_a_useful_bound(estimator, with_ids):
    random = np.random.default_rng(0)
    customer, month = np.tile(np.arange(300), 8), np.arange(8).repeat(300)
    X, y = random.normal(size=(300, 4))[customer], random.random(2400) < 0.006
    with warnings.catch_warnings(action="ignore", category=ConstantRuleWarning):
        model = estimator().fit(X, y, task=month, row_id=customer if with_ids else None)
    assert 0.006 < model.error_bound() <= 0.04
    assert 0.006 < model.error_bound(8) <= 0.06


def test_a_few_categories_get_a_useful_bound(estimator):
    random = np.random.default_rng(0)
    codes = random.integers(3, size=(1000, 2))
    y = (codes[:, 0] == 0) ^ (random.random(1000) < 0.1)
    X = np.eye(3)[codes].reshape(1000, 6)
    model = estimator().fit(X, y, task=np.arange(1000) // 100)
    assert 0.1 < model.error_bound() < 0.25
    assert 0.1 < model.mean_error_bound() < 0.2


def test_weights_count_as_effective_rows():
    (X, y), task = noisy(400, columns=2), np.arange(400) // 50
    plain, scaled, uneven = (
        AutoIMRC().fit(X, y, task=task, sample_weight=weights)
        for weights in (None, np.full(400, 1000.0), np.where(np.arange(400) % 25, 1e-3, 1))
    )
    for bound in AutoIMRC.error_bound, AutoIMRC.mean_error_bound:
        assert bound(scaled) == pytest.approx(bound(plain), rel=0, abs=1e-6)
        assert bound(uneven) > bound(plain) + 0.05


def test_a_period_inside_a_long_gap_gets_a_forecasts_bound(estimator):
    X, y, task = blobs(tasks=13, n=30)
    model = estimator(allow_far_tasks=True).fit(X, y, task=np.where(task == 12, 9999, task))
    assert model.error_bound(11) == model.error_bound(11.5) < model.error_bound(13) < 1
    assert model.error_bound(20) == 1


def rare(rows, seed):
    random = np.random.default_rng(seed)
    y = random.random(rows) < 0.08
    return random.normal(size=(rows, 2)) + y[:, None], np.where(y, "fraud", "fine")


@pytest.fixture(scope="module")
def rare_model():
    return AutoIMRC().fit(*rare(1000, 0), task=np.arange(1000) // 100)


@pytest.mark.parametrize("task", [9, 10])
def test_the_bound_of_a_class_follows_the_class_weight(rare_model, task):
    model = rare_model
    X, y = rare(3000, 1)
    bounds = []
    for model.class_weight in None, "balanced":
        wrong = model.predict(X, task=task) != y
        bounds.append([model.error_bound(task, of_class=c) for c in ("fraud", "fine", None)])
        errors = [wrong[y == "fraud"].mean(), wrong[y == "fine"].mean(), wrong.mean()]
        assert np.all(np.array(bounds[-1]) >= errors)
    assert bounds[1][0] < 0.7 < bounds[0][0]
    assert bounds[0][2] < 0.2 < bounds[1][2]


def test_a_class_must_be_known_and_one_without_rows_has_no_bound(estimator):
    X, y, _ = blobs()
    model = estimator().partial_fit(X, y, classes=[0, 1, 2])
    assert model.error_bound(of_class=2) == 1
    for unknown in "0", 3, [0]:
        with pytest.raises(
            ValueError, match="of_class must be one of the model's classes, 0, 1, 2"
        ):
            model.error_bound(of_class=unknown)


def test_the_bound_on_rows_at_hand_follows_how_hard_they_are():
    model = AutoIMRC().fit(*noisy(600, columns=2), task=np.arange(600) // 60)
    X, y = noisy(3000, seed=1, columns=2)
    easy = np.abs(X[:, 0]) > 0.3
    bounds = [model.error_bound(X=X[rows]) for rows in (easy, slice(None), slice(10))]
    assert 1 - model.score(X[easy], y[easy]) < bounds[0] < bounds[1] < bounds[2]


def test_a_confident_rule_gets_no_credit_after_its_labels_turn_random():
    X, y, task = blobs(tasks=4, n=150)
    y[task == 3] = np.random.default_rng(0).integers(2, size=150)
    fresh = blobs(tasks=4, n=500, seed=1)[0][-500:]
    assert AutoIMRC().fit(X, y, task=task).error_bound(X=fresh) > 0.45
