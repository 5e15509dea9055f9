"""A threshold moves the decision, and all that speaks of the decision follows it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from streams import blobs

import imrc
from imrc import AutoIMRC, InputError
from imrc.evaluation import compare


def loans(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"debt": random.normal(size=rows), "plan": random.choice(["a", "b"], rows)}
    )
    fails = random.random(rows) < 1 / (1 + np.exp(2 - 1.5 * table["debt"]))
    return table, np.where(fails, "bad", "good")


TABLE, Y = loans(480)
TASK = np.arange(480) // 60
NEW, Y_NEW = loans(3000, seed=1)


@pytest.fixture(scope="module")
def model():
    return AutoIMRC(threshold=0.1).fit(TABLE, Y, task=TASK)


def test_a_class_is_predicted_from_its_threshold_on(model):
    risky = model.predict_proba(NEW)[:, 0] >= 0.1
    assert model.threshold_ == {"bad": 0.1}
    for predicted in (
        model.predict(NEW),
        model.task_model().predict(NEW),
        model.explain(NEW).predicted,
    ):
        assert_array_equal(predicted == "bad", risky)
    assert model.score(NEW, Y_NEW) == pytest.approx(np.mean(risky == (Y_NEW == "bad")))


def test_it_can_be_set_later_and_the_bounds_are_then_of_that_rule(model):
    later = AutoIMRC().fit(TABLE, Y, task=TASK)
    plain_bound = later.error_bound()
    later.set_params(threshold={"bad": 0.1})
    assert_array_equal(later.predict_proba(NEW), model.predict_proba(NEW))
    error, missed = (
        1 - later.score(NEW, Y_NEW),
        np.mean(later.predict(NEW)[Y_NEW == "bad"] != "bad"),
    )
    assert plain_bound < error  # so that bound would not do
    for one in later, model:
        assert error <= one.error_bound() <= one.error_bound(8) < error + 0.25
        assert missed <= one.error_bound(of_class="bad") < 0.5


def test_reasons_speak_for_the_decision_and_show_the_rows_value(model):
    row = {"plan": "a", "debt": 0.9}
    assert 0.1 < model.predict_proba(row)[0, 0] < 0.5
    (reason,) = model.explain(row).top(1)[0]
    column, effect = reason
    assert (column, reason.value) == ("debt", 0.9)
    assert effect == model.explain(row).values[0, 0, 0] > 0
    assert str(reason).startswith("debt = 0.9 (+")


def test_among_many_classes_the_others_go_by_their_probability(estimator):
    X, y, task = blobs(classes=3)
    X = X + np.random.default_rng(0).normal(size=X.shape)
    model = estimator(threshold={2: 0.15}).fit(X, y, task=task)
    p = model.predict_proba(X)
    assert_array_equal(model.predict(X), np.where(p[:, 2] >= 0.15, 2, p[:, :2].argmax(axis=1)))


@pytest.mark.parametrize("threshold", [0.1, {"bad": 0.3}])
def test_it_is_saved_with_the_model(threshold, tmp_path):
    model = AutoIMRC(threshold=threshold).fit(TABLE[:120], Y[:120], task=TASK[:120])
    model.save(tmp_path / "model.imrc")
    loaded = imrc.load(tmp_path / "model.imrc")
    assert (loaded.threshold, loaded.error_bound(2)) == (threshold, model.error_bound(2))


@pytest.mark.parametrize(
    ("settings", "match"),
    [
        ({"threshold": 20}, "between 0 and 1"),
        ({"threshold": {1: 0}}, "between 0 and 1"),
        ({"threshold": {}}, "between 0 and 1"),
        ({"threshold": 0.2}, "is for two classes; name"),
        ({"threshold": {7: 0.2}}, "threshold names the number 7, but the classes are 0, 1, 2"),
        ({"threshold": {1: 0.2}, "class_weight": "balanced"}, "give one"),
    ],
)
def test_one_that_cannot_be_meant_is_refused(settings, match):
    X, y, task = blobs(classes=3)
    with pytest.raises(InputError, match=match):
        AutoIMRC(**settings).fit(X, y, task=task)


def test_scikit_learns_scores_follow_it(model):
    adapter = imrc.sklearn.AutoIMRC(threshold=0.1).fit(TABLE, Y, task=TASK)
    assert_array_equal(adapter.decision_function(NEW, task=7) < 0, model.predict(NEW) == "bad")


def test_the_report_says_what_each_threshold_would_flag():
    result = compare(imrc.IMRC(loss="log", threshold={"bad": 0.2}), TABLE, Y, TASK)
    (line,) = [one for one in result.to_dict()["thresholds"] if one["threshold"] == 0.2]
    scores = result.scores["next"]["model"]
    found = [line[name]["value"] for name in ("flagged", "precision", "recall")]
    flagged = scores.confusion[:, 0].sum() / scores.confusion.sum()
    assert_allclose(
        found,
        [flagged, scores.precision["bad"].value, scores.recall["bad"].value],
        rtol=1e-12,
        atol=0,
    )
    assert "Flagging 'bad'" in str(result)
