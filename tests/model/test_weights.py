"""`sample_weight`, `class_weight` and `score`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from streams import assert_same, blobs

import imrc
from imrc import AutoIMRC

X, Y, TASK = blobs()


def rare_class(size=1500):
    random = np.random.default_rng(0)
    y = np.where(random.random(size) < 0.06, "fraud", "fine")
    return random.normal(size=(size, 2)) + (y == "fraud")[:, None], y


def test_rows_of_weight_zero_are_passed_over(estimator):
    w = (np.arange(len(Y)) % 3 > 0) & (TASK != 2)
    weighted = estimator().fit(np.where(w[:, None], X, 1e6), Y, task=TASK, sample_weight=w)
    weighted.partial_fit(X, Y, sample_weight=np.zeros(len(Y)))
    assert_same(weighted, estimator().fit(X[w], Y[w], task=TASK[w]), X)


def test_the_unit_of_the_weights_does_not_matter(estimator):
    w = 1 + np.arange(len(Y)) % 4
    one, other = (estimator().fit(X, Y, task=TASK, sample_weight=c * w) for c in (1, 1024))
    assert_allclose(one.predict_proba(X), other.predict_proba(X), rtol=0, atol=1e-6)
    assert one.error_bound() == pytest.approx(other.error_bound(), rel=1e-6, abs=0)


def test_heavier_rows_have_the_say(estimator):
    rows, y = np.vstack([X, X + 0.01]), np.append(Y, 1 - Y)
    for heavy, expected in ((0, Y), (1, 1 - Y)):
        w = np.where(np.arange(120) // 60 == heavy, 20, 1)
        assert estimator().fit(rows, y, sample_weight=w).score(X, expected) > 0.9


@pytest.mark.parametrize(
    ("w", "match"),
    [
        ([1, -1, 1], "-1.0 in row 1"),
        ([1, 1, np.nan], "missing .* row 2"),
        ([1, 1], "2 values for 3 rows"),
        (["a", "b", "c"], "must hold numbers"),
        ([0, 0, 0], "zero for every row"),
    ],
)
def test_bad_weights_are_named(w, match):
    with pytest.raises(ValueError, match=f"sample_weight.*{match}"):
        AutoIMRC().fit(X[:3], Y[:3], sample_weight=w)


@pytest.mark.parametrize("class_weight", ["balanced", {"fraud": 15, "fine": 1, "yet to come": 2}])
def test_class_weight_moves_the_decision_alone(class_weight, tmp_path):
    rows, y = rare_class()
    plain = AutoIMRC().fit(rows, y)
    AutoIMRC(class_weight=class_weight).fit(rows, y).save(tmp_path / "model")
    model = imrc.load(tmp_path / "model")
    assert model.class_weight == class_weight
    probabilities = model.predict_proba(rows)
    assert_array_equal(probabilities, plain.predict_proba(rows))
    factor = 15 if class_weight != "balanced" else np.sum(y == "fine") / np.sum(y == "fraud")
    expected = model.classes_[(probabilities * [1, factor]).argmax(axis=1)]
    assert_array_equal(model.predict(rows), expected)
    assert_array_equal(model.task_model().predict(rows), expected)
    assert (
        np.mean(expected[y == "fraud"] == "fraud") > 0.6 > np.mean(plain.predict(rows) == "fraud")
    )


@pytest.mark.parametrize("class_weight", ["auto", {0: -1}, {"0": 2}, [1, 2]])
def test_a_bad_class_weight_is_named(estimator, class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        estimator(class_weight=class_weight).fit(X, Y)


def test_score_refuses_labels_of_another_kind(estimator):
    model = estimator().fit(X, Y.astype(str))
    with pytest.raises(ValueError, match=r"the number '0' .* the text '0'"):
        model.score(X, Y)
    assert model.score(X, np.where(Y, "1", "unknown")) == pytest.approx(0.5, rel=0, abs=0.05)


def test_an_estimator_may_end_a_pipeline(estimator):
    name = type(estimator()).__name__.lower()
    pipeline = clone(make_pipeline(StandardScaler(), estimator()))
    pipeline.set_params(**{f"{name}__max_tasks": 2}).fit(X, Y, **{f"{name}__task": TASK})
    assert pipeline[-1].tasks_.tolist() == [3, 4]
    assert pipeline.score(X, Y) > 0.9


def test_a_weight_for_a_misspelt_class_is_refused(estimator):
    rows, y = rare_class()
    with pytest.raises(ValueError, match="'Fraud', but the classes are 'fine', 'fraud'"):
        estimator(class_weight={"Fraud": 20}).fit(rows, y)
    assert estimator(class_weight={"fraud": 20}).fit(rows[:9], ["fine"] * 9).classes_ == ["fine"]
