"""What AutoIMRC promises beyond the laws that both estimators keep."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from streams import assert_same, blobs

import imrc
from imrc import AutoIMRC
from imrc.datasets import synthetic_stream


def fitted(stream, last=None, **settings):
    rows = stream.task <= (stream.task[-1] if last is None else last)
    return AutoIMRC(**settings).fit(stream.X[rows], stream.y[rows], task=stream.task[rows])


def error(model, stream, task):
    return stream.true_error(lambda X: model.predict(X, task=task), task, n=5000)


@pytest.mark.parametrize("seed", range(3))
def test_without_drift_all_tasks_are_pooled(seed):
    stream = synthetic_stream("none", seed=seed)
    model, pooled = fitted(stream), AutoIMRC().fit(stream.X, stream.y)
    assert model.task_model().ess >= 300
    assert error(model, stream, 59) < stream.true_error(pooled.predict, 59, n=5000) + 0.01


@pytest.mark.parametrize("classes", [2, 4])
def test_three_tasks_after_labels_swap_the_error_is_back(classes):
    def rise(seed):
        stream = synthetic_stream("abrupt", n_tasks=40, n=30, n_classes=classes, seed=seed)
        model, later = fitted(stream, 19), (stream.task > 19) & (stream.task <= 22)
        before = error(model, stream, 19)
        model.partial_fit(stream.X[later], stream.y[later], task=stream.task[later])
        return error(model, stream, 22) - before

    assert np.mean([rise(seed) for seed in range(4)]) < 0.05


def test_a_reversal_is_reported_and_nothing_is_borrowed_across_it():
    stream = synthetic_stream("abrupt", n_tasks=10, n=40)
    model = fitted(stream)
    assert model.summary().choices["breaks"] == [5]
    assert_array_equal(model.row_weights(stream.y, stream.task) > 0, stream.task >= 5)
    assert_array_equal(model.row_weights(stream.y, stream.task, 4) > 0, stream.task < 5)


def test_drifting_priors_are_not_taken_for_drifting_means():
    stream = synthetic_stream("priors", n=40)
    model = fitted(stream, features="linear")
    assert model.task_model().ess > 1000
    for task in (7, 22):
        share = model.predict_proba(stream.sample(task, 4000)[0], task=task).mean(axis=0)
        assert_allclose(share, stream.priors[task], rtol=0, atol=0.06)


def test_a_longer_gap_leaves_less_to_borrow():
    X, y, task = blobs(tasks=6)
    sizes = [
        AutoIMRC(drift=0.05).fit(X, y, task=np.where(task == 5, last, task)).task_model().ess
        for last in (5, 50)
    ]
    assert 12 < sizes[1] < 14 < sizes[0]


def test_every_row_may_have_its_own_timestamp():
    stream = synthetic_stream("gradual")
    seconds = np.random.default_rng(0).integers(1, 1000, 600).cumsum()
    model = AutoIMRC().fit(stream.X, stream.y, task=seconds.astype("datetime64[s]"))
    assert stream.true_error(model.predict, 59, n=5000) < 0.2


@pytest.mark.parametrize("features", ["auto", "linear", "kernel"])
def test_units_change_nothing_and_class_names_next_to_nothing(features):
    stream = synthetic_stream("gradual", n_tasks=12, n_classes=3)
    X, scale = np.round(stream.X, 1), np.array([1e-9, -1, 1e9, 3, -0.1, 1, 1, 1, 1, 7])
    moved, names = (X + np.arange(10) * 100) * scale, np.array(["c", "a", "b"])
    model = AutoIMRC(features=features).fit(X, stream.y, task=stream.task)
    other = AutoIMRC(features=features).fit(moved, stream.y, task=stream.task)
    named = AutoIMRC(features=features).fit(X, names[stream.y], task=stream.task)
    for task in (0, 5, 11, 14):
        expected, renamed = model.predict_proba(X, task=task), named.predict_proba(X, task=task)
        assert_allclose(other.predict_proba(moved, task=task), expected, rtol=0, atol=1e-5)
        # The order of a sum over classes may decide between two splits that are equally good.
        assert_allclose(renamed[:, [2, 0, 1]], expected, rtol=0, atol=0.02)


def test_probabilities_are_calibrated():
    stream = synthetic_stream("gradual", n=30)
    X, y = stream.sample(59, 20_000)
    p = fitted(stream).predict_proba(X)[:, 1]
    bins = np.minimum(p * 5, 4).astype(int)
    assert_allclose(*(np.bincount(bins, v) / np.bincount(bins) for v in (p, y)), rtol=0, atol=0.1)


def test_features_that_say_nothing_leave_the_class_shares():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1600, 20)), random.random(1600) < 0.2
    p = AutoIMRC().fit(X[:600], y[:600], task=np.arange(600) // 20).predict_proba(X[600:])[:, 1]
    assert np.mean((p - y[600:]) ** 2) < np.var(y[600:]) + 0.01


def test_the_map_is_chosen_by_held_out_loss():
    X = np.random.default_rng(0).normal(size=(1400, 2))
    y = X[:, 0] * X[:, 1] > 0
    for task in (None, np.arange(400) // 20):
        model = AutoIMRC().fit(X[:400], y[:400], task=task)
        shares = model.summary().choices["candidates"]
        assert max(shares, key=shares.get).startswith("kernel")
        assert model.score(X[400:], y[400:]) > 0.93


def test_linear_coefficients_are_in_the_users_units(estimator):
    X, y, task = blobs(classes=3)
    X = X * [1, 5, 0.1] + 3
    rule = estimator(features="linear").fit(X, y, task=task).task_model(2)
    assert_allclose(X @ rule.coef.T + rule.intercept, rule.decision_function(X), rtol=0, atol=1e-9)


def test_row_weights_serve_another_estimator():
    stream = synthetic_stream("gradual")
    model = fitted(stream)
    for task in (0, 30, 59, 61):
        weights = model.row_weights(stream.y, stream.task, task)
        assert abs(np.average(stream.task, weights=weights) - task) < 10
    weights = model.row_weights(stream.y, stream.task)
    assert weights.sum() == pytest.approx(model.task_model().ess, rel=0.02)
    assert_array_equal(model.row_weights(stream.y[::-7], stream.task[::-7]), weights[::-7])
    weighted, pooled = (LogisticRegression().fit(stream.X, stream.y, w) for w in (weights, None))
    assert stream.true_error(weighted.predict, 59) < stream.true_error(pooled.predict, 59) - 0.1
    with pytest.raises(ValueError, match="'7' in row 1"):
        model.row_weights([0, 7], 3)


def test_max_support_samples_rows_by_the_seed():
    X, y, task = blobs(n=100)
    a, again, b = (AutoIMRC(max_support=40, random_state=s).fit(X, y, task=task) for s in (0, 0, 1))
    assert_array_equal(a.decision_function(X), again.decision_function(X))
    assert not np.array_equal(a.decision_function(X), b.decision_function(X))
    assert min(a.score(X, y), b.score(X, y)) > 0.98


def test_the_drift_that_is_found_rises_with_the_true_one():
    def found(drift):
        random, task = np.random.default_rng(0), np.arange(1200) // 20
        y, walks = random.integers(2, size=1200), random.normal(0, drift**0.5, (60, 2, 10))
        X = random.normal(size=(1200, 10)) + walks.cumsum(axis=0)[task, y] + y[:, None] / 3
        return AutoIMRC(features="linear").fit(X, y, task=task).summary()[-1].drift

    none, some = found(0), found(0.02)
    assert none < 0.002 < some < 0.1


def test_a_fixed_drift_and_ridge_are_kept():
    stream = synthetic_stream("gradual", n_tasks=20)
    pooled = fitted(stream, drift=0)
    assert_array_equal(*(pooled.predict_proba(stream.X, task=task) for task in (0, 25)))
    assert pooled.task_model(3).ess == 200
    assert fitted(stream, drift=0.01).summary()[-1].drift == 0.01
    loose, tight = (fitted(stream, features="linear", regularization=c) for c in (0.01, 1000))
    assert np.abs(tight.task_model().coef).sum() < np.abs(loose.task_model().coef).sum() / 10


def recency_weighted(X, y, task):
    """Logistic regressions, of which the best is picked by its test error."""
    age = task.max() - task
    return [
        LogisticRegression(C=C).fit(X, y, 0.5 ** (age / half_life))
        for half_life in (0.1, 1, 2, 4, 8, 1000)
        for C in (0.1, 1, 10)
    ]


def turning(task):
    """Two of twenty coefficients turn half a circle in forty tasks, and four others stay."""
    angle = np.pi * task / 40
    return np.r_[3 * np.cos(angle), 3 * np.sin(angle), [1] * 4, [0] * 14]


def alternating(task):
    return np.r_[[2 * (-1) ** task] * 3, [0] * 17]


@pytest.mark.parametrize("coefficients", [turning, alternating])
def test_a_moving_rule_is_learned_as_well_as_by_the_best_recency_weights(coefficients):
    def rows(random, task, n):
        X = random.normal(size=(n, 20))
        return X, X @ coefficients(task) > random.logistic(size=n)

    def leads(seed):
        random, task = np.random.default_rng(seed), np.arange(1200) // 30
        X, y = map(np.concatenate, zip(*(rows(random, j, 30) for j in range(40)), strict=True))
        model, rivals = AutoIMRC().fit(X, y, task=task), recency_weighted(X, y, task)
        for tested in (39, 40):
            test = rows(random, tested, 4000)
            yield model.score(*test, task=tested) - max(rival.score(*test) for rival in rivals)

    assert np.mean([list(leads(seed)) for seed in range(2)], axis=0).min() > 0


def test_a_season_is_found_where_there_is_one_and_serves_the_forecast():
    random, task = np.random.default_rng(0), np.arange(1600) // 40
    X, noise = random.normal(size=(1600, 4)), random.logistic(size=1600)
    seasonal = AutoIMRC().fit(
        X, 3 * np.cos(np.pi * task / 6) * X[:, 0] + X[:, 1] > noise, task=task
    )
    assert seasonal.summary().choices["season"] == 12
    assert seasonal.predict([[2, 0, 0, 0]] * 2, task=[42, 48]).tolist() == [False, True]
    assert AutoIMRC().fit(X, X[:, 0] > noise, task=task).summary().choices["season"] is None


def test_a_season_of_an_unusual_length_is_found_too():
    random, task = np.random.default_rng(0), np.arange(1200) // 30
    X, noise = random.normal(size=(1200, 2)), random.logistic(size=1200)
    model = AutoIMRC().fit(X, 4 * np.cos(np.pi * task / 5) * X[:, 0] > noise, task=task)
    assert model.summary().choices["season"] == 10


def test_a_forecast_keeps_up_with_a_trend():
    random, task = np.random.default_rng(0), np.arange(6000) // 200
    X = random.normal(size=(6000, 2))
    y = (task - 15) / 12 * X[:, 0] + X[:, 1] / 2 > random.logistic(size=6000)
    model = AutoIMRC(features="linear").fit(X, y, task=task)
    assert model.task_model(31).coef[1, 0] > model.task_model(24).coef[1, 0]


@pytest.mark.parametrize("rate", [0.005, 0.04])
def test_a_rare_class_gets_its_true_rate(rate):
    def rows(random, n):
        X = random.normal(size=(n, 8))
        return X, random.random(n) < rate * np.exp(X[:, 0] - 0.5)

    random = np.random.default_rng(0)
    X, y = rows(random, 12_000)
    model = AutoIMRC().fit(X, y, task=np.arange(12_000) // 1000)
    mean = model.predict_proba(rows(random, 20_000)[0], task=12)[:, 1].mean()
    assert mean == pytest.approx(y.mean(), rel=0.2)


@pytest.mark.parametrize("copies", [2, 5])
def test_copies_do_not_make_noisy_labels_look_clean(copies):
    random, task = np.random.default_rng(0), np.arange(300) // 20
    X, y = random.normal(size=(1300, 5)), random.random(1300) < 0.5
    rows = np.arange(300).repeat(copies)
    p = AutoIMRC().fit(X[rows], y[rows], task=task[rows]).predict_proba(X)[:, 1]
    assert np.abs(p - 0.5).max() < 0.3


def test_hundreds_of_levels_may_carry_all_the_signal():
    random = np.random.default_rng(0)
    effects, level = random.normal(0, 2, 400), random.integers(400, size=10_000)
    X = pd.DataFrame({"shop": level.astype(str), "noise": random.normal(size=10_000)})
    X["shop"], y = "shop " + X["shop"], effects[level] > random.logistic(size=10_000)
    model = AutoIMRC().fit(X[:8000], y[:8000], task=np.arange(8000) // 1000)
    best = np.mean((effects[level] > 0)[8000:] == y[8000:])
    assert model.score(X[8000:], y[8000:], task=8) > best - 0.03


def test_a_column_that_is_filled_later_is_used_at_once():
    random, task = np.random.default_rng(0), np.arange(2000) // 50
    X = random.normal(size=(2000, 3))
    y = X[:, 2] > 0
    X[task < 36, 2] = np.nan
    assert AutoIMRC().fit(X[:1900], y[:1900], task=task[:1900]).score(X[1900:], y[1900:]) > 0.8


def test_a_column_that_varies_by_rounding_alone_is_constant():
    X, y, task = blobs()
    exact, rounded = np.c_[X, np.full(len(y), 0.3)], np.c_[X, np.where(y, 0.3, 0.1 + 0.2)]
    one, other = (AutoIMRC().fit(rows, y, task=task) for rows in (exact, rounded))
    assert_allclose(other.predict_proba(rounded), one.predict_proba(exact), rtol=0, atol=1e-5)


def test_row_weights_keep_the_balance_of_the_classes():
    stream = synthetic_stream("priors", n_tasks=20, n=30)
    weights = fitted(stream).row_weights(stream.y, stream.task).reshape(20, 30)
    assert_array_equal(weights, weights[:, :1].repeat(30, axis=1))
    assert weights.max() == weights[-1, 0] == 1


def test_wide_sparse_rows_are_learned_as_by_logistic_regression():
    random = np.random.default_rng(0)
    y = random.integers(2, size=1200)
    words = random.zipf(1.3, (1200, 30)) + 50 * y[:, None] * (random.random((1200, 30)) < 0.05)
    where = (np.arange(1200).repeat(30), words.ravel() % 5000)
    X = sparse.csr_array((np.ones(36_000), where), (1200, 5000)).sign()
    model = AutoIMRC().fit(X[:600], y[:600], task=np.arange(600) // 100)
    rival = LogisticRegression().fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > rival.score(X[600:], y[600:]) - 0.02


@pytest.mark.parametrize("max_tasks", [None, 24])
def test_a_loaded_model_repeats_a_solve_that_has_outgrown_its_inducing_points(max_tasks, tmp_path):
    stream = synthetic_stream("gradual", n_tasks=45, n=20)
    model = fitted(stream, max_support=200, max_tasks=max_tasks)
    for late in (44, 44, 30):
        model.save(tmp_path / "model.imrc")
        assert_same(imrc.load(tmp_path / "model.imrc"), model, stream.X[:20])
        model.partial_fit(*stream.sample(late, 7), task=late)


def test_a_forward_rule_is_the_one_that_the_model_had_then():
    stream = synthetic_stream("gradual", n_tasks=20)
    model = fitted(stream)
    for task in (0, 7, 13):
        then = fitted(stream, task).predict_proba(stream.X)
        assert_array_equal(model.task_model(task, "forward").predict_proba(stream.X), then)


def test_tasks_beyond_the_latest_solve_keep_their_classifiers():
    stream = synthetic_stream("gradual", n_tasks=130, n=50)
    model = fitted(stream, features="linear")
    assert model.row_weights(stream.y, stream.task, 2)[stream.task == 2].min() == 1
    assert error(model, stream, 2) < stream.bayes_error(2) + 0.04


def test_the_noise_of_risky_rows_is_not_taken_for_drift():
    def rows(random, n):
        X = random.lognormal(size=(n, 3))
        return X, random.random(n) < 1 / (1 + np.exp(5 - 1.5 * np.log(X[:, 0])))

    def skill(seed):
        random = np.random.default_rng(seed)
        model = AutoIMRC().fit(*rows(random, 3000), task=np.arange(3000) // 50)
        X, y = rows(random, 20_000)
        return 1 - np.mean((model.predict_proba(X)[:, 1] - y) ** 2) / y.var()

    assert min(map(skill, range(3))) > 0.02


@pytest.mark.parametrize("outlier", [0, 1])
@pytest.mark.parametrize("width", [2, 5000])
def test_a_column_of_numbers_that_have_underflowed_does_no_harm(width, outlier):
    X = np.zeros((300, width))
    X[:, :2] = np.random.default_rng(0).normal(size=(300, 2)) * [1, 1e-320]
    X[0, 1], y = outlier, X[:, 0] > 0
    X = X if width == 2 else sparse.csr_array(X)
    assert AutoIMRC().fit(X, y, task=np.arange(300) // 150).score(X, y) > 0.9
