from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from imrc.evaluation._scoring import Logistic, Predictions
from imrc.evaluation._stream import SortedTable, commonest


def predictions(y, proba, shares, weight=1.0, period=0):
    classes, same = proba.shape[1], np.zeros(len(y), int)
    ranked, truth = commonest(y)[int(classes == 2) :], np.eye(classes)[y]
    rows = {
        "y": y,
        "weight": weight + same,
        "subject": np.arange(len(y)),
        "period": period + same,
        "split": same,
        "predicted": proba.argmax(axis=1),
        "probability": proba[:, ranked],
        "brier": np.sum((proba - truth) ** 2, axis=1),
        "guessing": np.sum((shares - truth) ** 2, axis=1),
    }
    return Predictions(list(range(classes)), ranked, rows)


def changed(found, **rows):
    return replace(found, rows=found.rows | rows)


def mistakes(found):
    return (found.rows["predicted"] != found.rows["y"]).astype(int)


def calibrated(seed, size=400, classes=2, weighted=False, copies=1):
    """A calibrated classifier, with ties, on one period."""
    rng = np.random.default_rng(seed)
    odds = np.exp(rng.normal(size=(size, classes)).round(1) - 0.8 * np.arange(classes))
    proba = odds / odds.sum(axis=1, keepdims=True)
    y = (rng.random((size, 1)) > proba.cumsum(axis=1)).sum(axis=1)
    weight = rng.uniform(0.2, 3, size) if weighted else np.ones(size)
    return predictions(y, proba, 1 / classes, weight)[np.arange(size).repeat(copies)], proba


@pytest.mark.parametrize("classes", [2, 4])
def test_figures_match_scikit_learn(classes):
    found, proba = calibrated(0, classes=classes, weighted=True)
    y, predicted, scores = found.rows["y"], found.rows["predicted"], found.scores()
    weighted = {"sample_weight": found.rows["weight"]}
    for own, other in (
        (scores.auc, metrics.roc_auc_score),
        (scores.average_precision, metrics.average_precision_score),
    ):
        each = [other(y == code, proba[:, code], **weighted) for code in found.ranked]
        assert_allclose(own.value, np.mean(each), rtol=1e-9, atol=0)
    precision, recall, *_ = metrics.precision_recall_fscore_support(y, predicted, **weighted)
    assert_allclose([s.value for s in scores.recall.values()], recall, rtol=1e-9, atol=0)
    assert_allclose([s.value for s in scores.precision.values()], precision, rtol=1e-9, atol=0)
    assert_array_equal(scores.confusion, metrics.confusion_matrix(y, predicted))
    brier = metrics.brier_score_loss(y, proba, scale_by_half=False, **weighted)
    assert_allclose(scores.skill.value, 1 - brier / (1 - 1 / classes), rtol=1e-9, atol=0)


@pytest.mark.parametrize("figure", ["error", "skill", "auc", "average_precision"])
def test_an_influence_is_the_slope_in_the_rows_weight(figure):
    found, _ = calibrated(1, size=60, classes=3, weighted=True)
    estimate = found.figure(figure)
    for row in range(0, 60, 7):
        weight = found.rows["weight"] * (1 + 1e-6 * (np.arange(60) == row))
        moved = changed(found, weight=weight).figure(figure)
        slope = (moved.value - estimate.value) / 1e-6
        assert_allclose(estimate.influence[row], slope, rtol=1e-3, atol=1e-8)


def test_intervals_cover_the_truth_and_are_no_wider_than_needed():
    truth = calibrated(0, size=100_000)[0].scores()
    samples = [calibrated(seed)[0].scores() for seed in range(1, 201)]
    for figure in ("error", "skill", "auc", "average_precision"):
        _, low, high = np.array([getattr(sample, figure) for sample in samples]).T
        true = getattr(truth, figure).value
        assert 0.9 <= np.mean((low <= true) & (true <= high)) <= 0.99


def test_copies_do_not_narrow_an_interval():
    once, five_times = (calibrated(2, copies=copies)[0].scores() for copies in (1, 5))
    assert_allclose(five_times.auc, once.auc, rtol=1e-9, atol=0)


def test_splits_that_disagree_widen_an_interval():
    found, _ = calibrated(3)
    apart = changed(found, split=mistakes(found))
    assert np.ptp(apart.scores().error) > 5 * np.ptp(found.scores().error)


def test_periods_that_differ_widen_an_interval_only_if_others_were_not_scored():
    found, _ = calibrated(3)
    whole = changed(found, period=mistakes(found))
    part = replace(whole, unscored=0.5)
    assert_allclose(whole.scores().error, found.scores().error, rtol=1e-9, atol=0)
    assert np.ptp(part.scores().error) > 5 * np.ptp(found.scores().error)


def test_knowing_only_the_class_shares_of_each_period_ranks_nothing():
    rng = np.random.default_rng(4)
    period = np.arange(1000) // 500
    y, share = (rng.random(1000) < 0.05 + 0.4 * period).astype(int), 0.05 + 0.4 * period
    proba = np.column_stack([1 - share, share])
    found = predictions(y, proba, proba.mean(axis=0), period=period)
    scores = found.scores()
    assert_allclose(scores.auc.value, 0.5, rtol=1e-12, atol=0)
    assert_allclose(scores.average_precision.value, y.mean(), rtol=1e-12, atol=0)
    assert_allclose(found.caught([0.1])[0].value, 0.1, rtol=1e-12, atol=0)
    assert scores.recall[1].value == 0 < scores.recall[1].high < 0.02
    assert np.isnan(scores.precision[1]).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_the_logistic_baseline_is_scikit_learns(classes):
    rng = np.random.default_rng(5)
    x, level = rng.normal(50, 10, 300), rng.integers(4, size=300)
    y = np.digitize(x / 10 + (level == 2) + rng.normal(size=300), [4.5, 5.5][: classes - 1])
    table = np.array([np.where(x > 65, None, x), np.array(list("abcd"))[level]], object).T
    data = SortedTable(table, y, y * 0, None, rng.uniform(0.5, 1.5, 300), None)
    learner, rows = Logistic(data), np.arange(300)
    tasks = [rows[::2], rows[1::2]]
    model = learner.learn(learner.learn(None, tasks[:1], 0), tasks, 1)
    number, level = (variable.values for variable in data.variables)
    scores = np.nan_to_num((number - np.nanmean(number)) / np.nanstd(number))
    terms = np.column_stack([scores, np.isnan(number), level[:, None] == np.arange(4)])
    other = LogisticRegression(tol=1e-8).fit(terms, data.y, data.weight / data.weight.mean())
    assert_allclose(learner.answer(model, rows)[1], other.predict_proba(terms), rtol=0, atol=5e-3)
