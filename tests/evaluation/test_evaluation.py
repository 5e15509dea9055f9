import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import average_precision_score, brier_score_loss, log_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from imrc import IMRC
from imrc.datasets import synthetic_stream
from imrc.evaluation import Split, copy_groups, draw_split, evaluate, holdout_split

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
        for s in (synthetic_stream(drift, n_tasks=8, n=200) for drift in ("none", "abrupt"))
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
        (lambda: draw_split(TASK, 0.3), ValueError, "n must be an integer"),
        (lambda: draw_split(TASK, max_scored=0), ValueError, "max_scored must be an integer"),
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


def test_draws_are_those_that_the_benchmarks_rest_on():
    assert_array_equal(draw_split(TASK, 3, seed=1).train_rows(2), [237, 367, 278, 182, 297, 252])
    assert_array_equal(holdout_split(TASK, 0.2, seed=1).test[1], [182, 297, 252, 82])


@pytest.mark.parametrize("split", [draw_split, holdout_split])
@pytest.mark.parametrize("subject", [np.arange(1200) // 3, np.arange(1200) % 150])
def test_a_group_stays_on_one_side(split, subject):
    drawn = split(np.arange(1200) // 150, groups=[f"s{number}" for number in subject])
    assert len(drawn.scored) == 7
    assert not set(subject[drawn.train_rows()]) & set(subject[np.concatenate(drawn.test)])


def test_copies_do_not_flatter_unless_the_caller_says_so():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 3)).repeat(4, axis=0), rng.integers(2, size=400).repeat(4)
    task = np.arange(1600) // 400

    def error(**options):
        result = evaluate(KNeighborsClassifier(1), X, y, task, views="past", **options)
        return result.scores["past"].error.value

    careless = holdout_split(task, 0.7)
    assert error(split=careless, copies="ignore") < 0.25
    assert min(error(), error(split=careless)) > 0.4
    assert error(split=holdout_split(task, groups=copy_groups(X, y)), copies="ignore") > 0.4
    with pytest.raises(ValueError, match="nothing is left to score"):
        error(split=careless, groups=task)


def test_rows_that_are_equal_by_chance_all_count():
    rng = np.random.default_rng(0)
    X, y, task = rng.integers(2, size=(600, 2)), rng.integers(2, size=600), np.arange(600) // 200
    assert_array_equal(evaluate(LogisticRegression(), X, y, task).rows, [190, 190])


def test_late_labels_are_withheld_from_the_next_task_only():
    task = np.repeat(np.arange(8), 30)
    X = np.arange(240)[:, None]
    late = evaluate(Incremental(), X, task - 2, task, gap=2)
    assert_array_equal(late.tasks, [3, 4, 5, 6, 7])
    assert not late.error["next"].any()
    assert not evaluate(Incremental(), X, task + 1, task, gap=2).error["current"].any()


def test_a_split_may_test_rows_and_then_learn_them():
    s = synthetic_stream(n_tasks=3, n=20)
    rows = tuple(np.arange(60).reshape(3, 20))
    split = Split(np.arange(3), rows, rows, np.array([1, 2]))
    result = evaluate(LogisticRegression(), s.X, s.y, s.task, split=split, views="next")
    assert_array_equal(result.rows, [20, 20])


def test_a_task_with_nothing_before_it_cannot_be_the_next():
    s = synthetic_stream(n_tasks=2, n=20)
    rows = np.arange(40).reshape(2, 2, 10)
    split = Split(np.arange(2), tuple(rows[:, 0]), tuple(rows[:, 1]), np.array([0, 1]))
    assert len(evaluate(RidgeClassifier(), s.X, s.y, s.task, split=split, views="past").tasks) == 2
    with pytest.raises(ValueError, match="no rows to learn for task 0"):
        evaluate(RidgeClassifier(), s.X, s.y, s.task, split=split)


def test_several_splits_pool_their_test_rows():
    s = synthetic_stream(n_tasks=4, n=60)
    splits = [holdout_split(s.task, seed=seed) for seed in range(3)]
    each = [evaluate(LogisticRegression(), s.X, s.y, s.task, split=one) for one in splits]
    together = evaluate(LogisticRegression(), s.X, s.y, s.task, split=splits)
    assert_array_equal(together.rows, [54] * 3)
    mean = np.mean([one.error["next"] for one in each], axis=0)
    assert_allclose(together.error["next"], mean, rtol=1e-12, atol=0)
    assert together.scores["next"].confusion.sum() == 162


def test_skill_auc_and_average_precision_of_a_task():
    s = synthetic_stream(n_tasks=3, n=150)
    y, split = s.y * (s.X[:, 0] > 0), draw_split(s.task, 50)
    result = evaluate(LogisticRegression(), s.X, y, s.task, split=split, views="next")
    train, test = split.train_rows(2), split.test[2]
    proba = LogisticRegression().fit(s.X[train], y[train]).predict_proba(s.X[test])[:, 1]
    guessing = brier_score_loss(y[test], np.full(len(test), y[train].mean()))
    assert_allclose(
        [figure["next"][1] for figure in (result.skill, result.auc, result.average_precision)],
        [
            1 - brier_score_loss(y[test], proba) / guessing,
            roc_auc_score(y[test], proba),
            average_precision_score(y[test], proba),
        ],
        rtol=1e-9,
        atol=0,
    )


def test_tasks_have_the_estimators_order_and_refusals():
    seasons = ["spring", "summer", "autumn"]
    assert list(draw_split(pl.Series(seasons * 20, dtype=pl.Enum(seasons))).tasks) == seasons
    assert list(holdout_split(["wave 10", "wave 9"] * 3).tasks) == ["wave 9", "wave 10"]
    with pytest.raises(ValueError, match="no known order"):
        evaluate(LogisticRegression(), np.eye(60), np.arange(60) % 2, ["pear", "fig", "kiwi"] * 20)


def test_the_estimators_every_makes_the_tasks():
    s = synthetic_stream(n_tasks=3, n=30)
    day = np.datetime64("2024-01-01") + np.arange(90)
    result = evaluate(IMRC(every="month"), s.X, s.y, day, views="next")
    assert_array_equal(result.tasks, np.array(["2024-02", "2024-03"], "datetime64[M]"))


def test_an_estimator_may_read_what_is_no_table():
    texts, y = ["good day", "bad day"] * 30, [1, 0] * 30
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression(C=100))
    assert not evaluate(pipeline, texts, y, np.arange(60) // 30).error["past"].any()
