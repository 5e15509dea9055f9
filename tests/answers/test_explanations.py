"""`explain` and `importance`, for both estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from streams import assert_same, blobs, pickled

import imrc
from imrc import IMRC, AutoIMRC, RandomFourierFeatures
from imrc._answers.explain import Reason

CLOSE = {"rtol": 1e-6, "atol": 1e-6}


def moving_rule(tasks=12, n=70, seed=0):
    """The class follows `amount` in the first half of the tasks, and `plan` in the second."""
    random, task = np.random.default_rng(seed), np.repeat(np.arange(tasks), n)
    X = pd.DataFrame(
        {
            "amount": random.normal(500, 100, len(task)),
            "noise": np.where(random.random(len(task)) < 0.1, np.nan, random.random(len(task))),
            "plan": random.choice(["free", "basic", "plus", "gold"], len(task)),
            "colour": random.choice(["red", "green", "blue"], len(task)),
        }
    )
    leaves = np.where(task < tasks // 2, X["amount"] > 500, X["plan"].isin(["free", "plus"]))
    return X, np.where(leaves ^ (random.random(len(task)) < 0.05), "leaves", "stays"), task


def test_importance_follows_a_rule_from_a_number_to_a_category(estimator):
    X, y, task = moving_rule()
    model = estimator().fit(X, y, task=task)
    for label, column in [(0, "amount"), (3, "amount"), (9, "plan"), (None, "plan"), (13, "plan")]:
        shares = model.importance(label)
        assert list(shares) == list(X)
        assert sum(shares.values()) == pytest.approx(1, abs=1e-12)
        assert shares[column] > 0.5


@pytest.mark.parametrize("features", [{}, {"features": RandomFourierFeatures(n_components=30)}])
def test_reasons_add_up_to_the_scores_of_each_rows_task(estimator, features):
    X, y, task = moving_rule(tasks=4, n=40)
    X["amount"] /= 100
    y[task == 3] = np.where(X["colour"][task == 3] == "red", "new", y[task == 3])
    model = estimator(**features, class_weight={"stays": 3}).fit(X, y, task=task)
    rows, labels = X.iloc[::8].assign(plan=["unheard of", None, "gold", "free"] * 5), task[::8] * 2
    explained = model.explain(rows, labels)
    assert explained.columns == tuple(X)
    assert explained.values.shape == (20, 4, 3)
    assert_allclose(explained.scores, model.decision_function(rows, task=labels), **CLOSE)
    assert_allclose(explained.values.sum(axis=2), 0, **CLOSE)
    assert_array_equal(explained.predicted, model.predict(rows, task=labels))
    alone = model.explain(rows.iloc[[7]], labels[7])
    assert_allclose(alone.values[0], explained.values[7], **CLOSE)


def test_a_linear_rules_reasons_are_its_coefficients_times_the_distance_from_the_mean():
    X, y, _ = blobs(tasks=1, n=30, classes=3)
    model = IMRC().fit(X, y)
    coef = model.task_model().coef
    expected = (X - X.mean(axis=0))[:, :, None] * (coef - coef.mean(axis=0)).T
    assert_allclose(model.explain(X).values, expected, **CLOSE)
    assert list(model.importance()) == [0, 1, 2]


def test_a_transformer_that_only_scales_gives_the_same_reasons():
    X, y, _ = blobs(tasks=1, n=30)
    scaled = StandardScaler().fit_transform(X)
    through = IMRC(features=StandardScaler(), max_iter=30).fit(X, y).explain(X)
    direct = IMRC(max_iter=30).fit(scaled, y).explain(scaled)
    assert_allclose(through.values, direct.values, **CLOSE)


def test_two_columns_that_act_only_together_share_the_credit():
    X = np.random.default_rng(0).normal(size=(400, 3))
    model = IMRC(features=PolynomialFeatures(include_bias=False)).fit(X, X[:, 0] * X[:, 1] > 0)
    shares = model.importance()
    assert shares[0] == pytest.approx(shares[1], abs=0.1)
    assert shares[2] < 0.1


def test_a_transformers_explanations_survive_a_file(tmp_path):
    X, y, task = blobs()
    model = IMRC(features=RandomFourierFeatures()).fit(X, y, task=task)
    model.save(tmp_path / "model.imrc")
    assert imrc.load(tmp_path / "model.imrc").importance() == model.importance()


def test_wide_sparse_rows_have_the_importance_that_their_reasons_give():
    random = np.random.default_rng(0)
    y, X = random.integers(2, size=200), (random.random((200, 2500)) < 0.003).astype(float)
    X[:, 1234] = y
    model = AutoIMRC().fit(sparse.csr_array(X), y)
    explained, shares = model.explain(sparse.csr_array(X)), model.importance()
    assert_allclose(explained.scores, model.decision_function(X), **CLOSE)
    sizes = np.abs(explained.values - explained.values.mean(axis=0)).sum(axis=(0, 2))
    assert_allclose(list(shares.values()), sizes / sizes.sum(), **CLOSE)
    assert max(shares, key=shares.get) == 1234


def test_top_gives_the_columns_that_speak_for_a_class(estimator):
    X, y, task = moving_rule(tasks=2, n=150)
    rows = X.iloc[:2].assign(amount=[700, 300])
    explained = estimator().fit(X[:150], y[:150], task=task[:150]).explain(rows)
    assert [[reason.column for reason in row] for row in explained.top(1)] == [["amount"]] * 2
    assert explained.top(of_class=["leaves", "stays"]) == explained.top()
    high, low = explained.top(9, of_class="leaves")
    assert high[0] == ("amount", explained.values[0, 0, 0])
    assert "amount" not in [reason.column for reason in low]
    assert "'amount'" in repr(explained)
    with pytest.raises(ValueError, match=r"among \['leaves', 'stays'\]; got 'goes'"):
        explained.top(of_class="goes")


def test_explaining_changes_nothing(estimator):
    X, y, task = blobs()
    model = estimator().fit(X, y, task=task)
    before, rows = pickled(model), X.copy()
    model.importance(1)
    explained = model.explain(rows, task)
    explained.values[:] = explained.base[:] = explained.classes[:] = 0
    assert_array_equal(rows, X)
    assert_same(model, before, X)


def test_no_rows_one_class_and_too_many_rows(estimator):
    X, y, _ = blobs()
    model = estimator().fit(X, np.zeros(len(y)))
    assert model.importance() == pytest.approx(dict.fromkeys(range(3), 1 / 3), abs=1e-12)
    assert model.explain(X[:2]).top() == [[], []]
    assert model.explain(X[:0]).values.shape == (0, 3, 1)
    assert model.explain(X[:0]).top() == []
    wide = estimator().fit(np.eye(100), np.arange(100))
    with pytest.raises(ValueError, match="at most 13,421 rows at a time"):
        wide.explain(np.zeros((14_000, 100)))


def test_a_reason_shows_the_cell_as_it_was_given_and_not_its_code():
    shops = np.tile([17, 42], 30)
    X = pd.DataFrame({"shop": pd.Categorical(shops), "town": "Ely"})
    explained = AutoIMRC().fit(X, shops > 20).explain(X[:2].astype({"shop": float}))
    assert [reasons[0].value for reasons in explained.top(1)] == [17, 42]


@pytest.mark.parametrize("date", ["2020-07-10", "2020-07-10T08:30"])
def test_a_reason_shows_a_date_no_finer_than_it_is(date):
    reason = Reason("opened", 0.5)
    reason.value = np.datetime64(date, "us")
    assert str(reason) == f"opened = {date} (+0.5)"
