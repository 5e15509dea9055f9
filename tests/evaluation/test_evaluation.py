import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import brier_score_loss, log_loss

from imrc.datasets import synthetic_stream
from imrc.evaluation import draw_split, evaluate, holdout_split

SIZES = [400, 19, 20, 50, 1, 35]
TASK = np.random.default_rng(0).permutation(np.repeat([3, 5, 8, 9, 20, 21], SIZES))


def test_draws_follow_the_protocol():
    split = draw_split(TASK)
    assert_array_equal(split.tasks, [3, 8, 9, 21])
    assert [len(rows) for rows in split.train] == [10] * 4
    assert [len(rows) for rows in split.test] == [300, 10, 40, 25]
    assert_array_equal(split.scored, [1, 2, 3])
    for label, train, test in zip(split.tasks, split.train, split.test, strict=True):
        assert set(TASK[train]) == set(TASK[test]) == {label}
        assert not set(train) & set(test)


def test_ten_of_the_first_sixty_tasks_are_scored():
    split = draw_split(np.repeat(np.arange(100), 20))
    assert_array_equal(split.tasks, np.arange(60))
    assert_array_equal(split.scored, [1, 7, 14, 20, 27, 33, 40, 46, 53, 59])


def test_a_seed_fixes_the_draw():
    first, again, other = (draw_split(TASK, seed=seed).train_rows() for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert set(first) != set(other)


def test_reserved_rows_are_the_only_test_rows():
    reserved = np.arange(len(TASK)) % 2 == 0
    split = draw_split(TASK, 5, reserved=reserved)
    assert not reserved[split.train_rows()].any()
    assert reserved[np.concatenate(split.test)].all()


def test_holdout_uses_every_row_once():
    split = holdout_split(TASK, 0.2)
    assert [len(rows) for rows in split.test] == [80, 4, 4, 10, 0, 7]
    assert_array_equal(np.sort(np.concatenate(split.train + split.test)), np.arange(len(TASK)))
    assert_array_equal(split.scored, [1, 2, 3, 5])


def test_ordered_categories_keep_their_order():
    seasons = ["spring", "summer", "autumn"]
    task = pd.Series(pd.Categorical(seasons * 20, seasons, ordered=True))
    assert list(draw_split(task).tasks) == seasons


class Refitted:
    """Predicts the number of tasks that it has seen, and fails if shown a training row."""

    def fit(self, X, y, *, task):
        self.rows, self.tasks = set(X[:, 0]), set(task)

    def predict(self, X, *, task):
        assert not self.rows & set(X[:, 0])
        return np.full(len(X), len(self.tasks))


class Incremental(Refitted):
    def fit(self, X, y, *, task):
        assert len(set(task)) == 1
        super().fit(X, y, task=task)

    def partial_fit(self, X, y, *, task):
        assert set(task) == {max(self.tasks) + 1}
        self.rows |= set(X[:, 0])
        self.tasks |= set(task)


@pytest.mark.parametrize("estimator", [Refitted(), Incremental()])
@pytest.mark.parametrize("view", ["single", "next", "current", "past"])
def test_each_view_learns_from_its_own_tasks(estimator, view):
    task = np.repeat(np.arange(25), 30)
    seen = {"single": task * 0 + 1, "next": task, "current": task + 1, "past": task * 0 + 25}
    result = evaluate(estimator, np.arange(750)[:, None], seen[view], task)
    assert_array_equal(result.error[view], np.zeros(10))
    assert [v for v, error in result.error.items() if not error.any()] == [view]
    assert not hasattr(estimator, "rows")


def test_scores_match_scikit_learn():
    stream = synthetic_stream(n_tasks=4, n=80, n_classes=3)
    X, y, split = stream.X, stream.y, draw_split(stream.task, 20)
    result = evaluate(LogisticRegression(), X, y, stream.task, split=split)
    train, test = split.train_rows(3), split.test[2]
    model = LogisticRegression().fit(X[train], y[train])
    proba = model.predict_proba(X[test])
    assert_allclose(
        [scores["current"][1] for scores in (result.error, result.brier, result.log_loss)],
        [
            1 - model.score(X[test], y[test]),
            brier_score_loss(y[test], proba),
            log_loss(y[test], proba),
        ],
        rtol=1e-9,
        atol=0,
    )


def test_transfer_is_positive_without_drift_and_backward_negative_with_it():
    still, turning = (
        evaluate(LogisticRegression(), s.X, s.y, s.task)
        for s in (synthetic_stream("none", n=200), synthetic_stream("abrupt", n=200))
    )
    assert still.forward_transfer > 0.05
    assert still.backward_transfer > 0
    assert turning.backward_transfer < -0.05
    assert f"forward transfer  {still.forward_transfer:+.3f}" in str(still)


def test_one_class_then_an_unseen_one():
    task = np.repeat([0, 1], 30)
    result = evaluate(LogisticRegression(), task[:, None], np.array(["a", "b"])[task], task)
    assert (result.error["single"][0], result.error["next"][0], result.brier["next"][0]) == (
        0,
        1,
        2,
    )
    assert_allclose(result.log_loss["next"], -np.log(1e-6), rtol=1e-12, atol=0)


def arrow_table(X):
    return pa.Table.from_pandas(pd.DataFrame(X).add_prefix("x"))


@pytest.mark.parametrize(
    "table", [np.ndarray.tolist, pd.DataFrame, pl.DataFrame, arrow_table, sparse.coo_matrix]
)
def test_any_table_and_no_probabilities(table):
    s = synthetic_stream(n_tasks=3, n=40)
    expected = evaluate(RidgeClassifier(), s.X, s.y, s.task, views="past")
    result = evaluate(RidgeClassifier(), table(s.X), list(s.y), list(s.task), views="past")
    assert_array_equal(result.error["past"], expected.error["past"])
    assert np.isnan(result.brier["past"]).all()
    with pytest.raises(ValueError, match="needs the views"):
        _ = result.forward_transfer


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: draw_split(TASK, 100), ValueError, "the largest has 400 rows"),
        (lambda: draw_split(TASK, 0.3), TypeError, "n must be an integer"),
        (lambda: draw_split(TASK, max_scored=0), ValueError, "max_scored must be at least 1"),
        (lambda: draw_split(TASK, reserved=[True]), ValueError, "one boolean for each"),
        (lambda: holdout_split(TASK, 1), ValueError, "share must lie"),
        (lambda: holdout_split(np.arange(9)), ValueError, "nothing can be scored"),
        (lambda: evaluate(Refitted, TASK, TASK, TASK), TypeError, "an object with fit"),
        (lambda: evaluate(Refitted(), TASK[1:], TASK, TASK), ValueError, "as many rows"),
        (lambda: evaluate(Refitted(), TASK, TASK, TASK, views=["now"]), ValueError, "views must"),
        (
            lambda: evaluate(Refitted(), [1], [1], [1], split=draw_split(TASK)),
            ValueError,
            "another",
        ),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
