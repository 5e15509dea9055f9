"""The logistic regression that corrects the calibrated logits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import imrc
from imrc import AutoIMRC
from imrc._auto.sample import Sample
from imrc._auto.scorecard import Scorecard

ROWS = 2400
TASK = np.arange(ROWS) // 300


def rare_class(random):
    """Rows, of which the first `ROWS` are to learn from, and the true probability of each."""
    X = random.normal(size=(ROWS + 5000, 30))
    return X, expit(X @ np.resize([0.7, -0.7], 30) - 8)


def small_difference(random):
    X = random.normal(size=(ROWS + 5000, 6))
    truth = expit(4 * X[:, 1])
    X[:, 0] = 300 + 50 * X[:, 0]
    X[:, 1] += X[:, 0]
    return X, truth


def learned(make, seen=np.asarray, **settings):
    X, truth = make(random := np.random.default_rng(0))
    y = random.random(ROWS) < truth[:ROWS]
    return AutoIMRC(**settings).fit(seen(X[:ROWS]), y, task=TASK), X, y, truth


@pytest.mark.parametrize(
    ("make", "seen", "features"),
    [
        (rare_class, np.asarray, "auto"),
        (rare_class, np.asarray, "linear"),
        (rare_class, np.exp, "auto"),
        (small_difference, np.asarray, "auto"),
        (small_difference, np.asarray, "linear"),
    ],
)
def test_a_linear_rule_is_learned_nearly_as_logistic_regression_does(make, seen, features):
    model, X, y, truth = learned(make, seen, features=features)
    rival = LogisticRegression(max_iter=1000).fit(X[:ROWS], y).predict_proba(X[ROWS:])[:, 1]
    ours, truth = model.predict_proba(seen(X[ROWS:]), task=8)[:, 1], truth[ROWS:]
    assert np.mean((ours - truth) ** 2) < np.mean((rival - truth) ** 2) + 0.1 * truth.var()


@pytest.mark.parametrize("features", ["auto", "linear"])
def test_reasons_bounds_and_files_follow_the_scorecard(features, tmp_path):
    model, X, _, truth = learned(small_difference, features=features)
    reasons, scores = model.explain(X[:200]), model.decision_function(X[:200])
    assert_allclose(reasons.base + reasons.values.sum(axis=1), scores, rtol=0, atol=1e-8)
    sizes = np.abs(reasons.values).mean(axis=(0, 2))
    assert sizes[:2].min() > 10 * sizes[2:].max()

    error = np.where(model.predict(X[ROWS:]), 1 - truth[ROWS:], truth[ROWS:]).mean()
    assert model.summary()[-1].error == pytest.approx(error, abs=0.03)

    model.save(tmp_path / "model")
    assert_array_equal(imrc.load(tmp_path / "model").decision_function(X[:200]), scores)
    model.export(tmp_path / "scorer", task=8)
    served = imrc.load(tmp_path / "scorer").predict_proba(X[ROWS:])
    assert np.abs(served - model.predict_proba(X[ROWS:], task=8)).mean() < 0.03


def test_a_linear_rule_has_the_scorecard_in_its_coefficients():
    model, X, *_ = learned(rare_class, features="linear")
    assert model._state.method.solve.stack.scorecard
    rule = model._state.rule(7)
    assert_allclose(rule.scores(X[:100]), rule._expanded(X[:100]), rtol=0, atol=1e-4)


@pytest.mark.parametrize("features", ["auto", "linear"])
def test_a_gap_in_one_of_two_columns_that_cancel_leaves_the_class_shares(features):
    model, X, *_ = learned(small_difference, features=features)
    X[:, 1] = np.nan
    assert np.abs(model.predict_proba(X[:500], task=8)[:, 1] - 0.5).mean() < 0.1


def test_so_do_two_such_columns_that_are_both_clipped():
    model, X, *_ = learned(small_difference)
    X[:, :2] += 1000
    assert np.abs(model.predict_proba(X[:500], task=8)[:, 1] - 0.5).mean() < 0.1


def test_noise_gets_no_scorecard():
    model = learned(lambda random: (random.normal(size=(ROWS, 30)), np.full(ROWS, 0.05)))[0]
    assert model._state.method.solve.stack.scorecard is None


def test_leaving_a_row_out_is_nearly_fitting_without_it():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 20))
    state = AutoIMRC(features="linear").fit(X, random.random(300) < expit(X.sum(axis=1) / 2))._state
    sample, zeros = Sample.take(state.history, range(1), state.method.settings), np.zeros((300, 2))
    whole = Scorecard.choose(sample, zeros, zeros)
    rows, within = np.arange(0, 300, 10), whole.logits(sample.points, zeros)
    without = np.array(
        [
            Scorecard.choose(sample[np.delete(np.arange(300), row)], zeros[1:], zeros[1:]).logits(
                sample.points, zeros
            )[row]
            for row in rows
        ]
    )
    left_out = whole.leave_one_out(sample, zeros, zeros)
    assert np.abs(left_out[rows] - without).mean() < 0.4 * np.abs(within[rows] - without).mean()
