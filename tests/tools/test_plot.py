import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from streams import blobs

from imrc import AutoIMRC, plot

X, Y, TASK = blobs(tasks=6)


@pytest.fixture
def ax():
    return Figure().subplots()


def lines(ax):
    return {line.get_label(): line.get_ydata() for line in ax.lines}


def test_errors_shows_the_summary_and_the_test_error(estimator, ax):
    model = estimator().fit(X, Y, task=TASK)
    drawn = lines(plot.errors(model, X, Y ^ (TASK == 2), task=TASK, confidence=0.9, ax=ax))
    assert_array_equal(drawn["90% bound"], [model.error_bound(j, 0.9) for j in range(6)])
    assert_allclose(drawn["test error"], np.arange(6) == 2, rtol=0, atol=0.1)


def test_ess_shows_each_kind_of_learning(estimator, ax):
    model = estimator().fit(X, Y, task=TASK)
    for using, drawn in zip(
        ("single", "forward", "all"), lines(plot.ess(model, ax=ax)).values(), strict=True
    ):
        assert_allclose(
            drawn, [model.task_model(j, using).ess for j in range(6)], rtol=1e-12, atol=0
        )


def test_borrowing_is_highest_at_the_task_itself(estimator, ax):
    drifting = {"drift": 0.1} if estimator is AutoIMRC else {}
    model = estimator(max_tasks=5, **drifting).fit(X + TASK[:, None] / 2, Y, task=TASK)
    heights = [top for _, (_, top) in plot.borrowing(model, 3, ax=ax).collections[0].get_segments()]
    assert 0 < heights[0] < heights[1] < heights[2] == 12 > heights[3] > heights[4] > 0


def test_drift_marks_a_break(ax):
    plot.drift(AutoIMRC().fit(X, Y ^ (TASK >= 4), task=TASK), ax=ax)
    assert [x for (x, _), _ in ax.collections[0].get_segments()] == [4]


@pytest.mark.parametrize(
    "draw", [plot.errors, plot.ess, plot.borrowing, plot.drift, plot.importance]
)
@pytest.mark.parametrize(
    "labels",
    [
        np.arange("2020-01", "2020-07", dtype="datetime64[M]"),
        pd.period_range("2020", periods=6, freq="Q"),
        pd.Categorical(*[[rf"$\no{j}$" for j in range(6)]] * 2, ordered=True),
    ],
)
def test_any_task_labels_are_drawn_as_text(draw, labels, ax):
    picture = io.BytesIO()
    draw(AutoIMRC().fit(X, Y, task=labels[TASK]), ax=ax).figure.savefig(picture, format="png")
    assert picture.getvalue().startswith(b"\x89PNG")


def test_importance_draws_the_leading_columns_by_their_own_names(estimator, ax):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=["_early", r"$\late$", "idle"])
    task = np.arange(600) // 100
    y = np.where(task < 3, table["_early"], table[r"$\late$"]) > 0
    model = estimator().fit(table, y, task=task)
    drawn = lines(plot.importance(model, columns=2, ax=ax))
    assert {text.get_text() for text in ax.get_legend().get_texts()} == {"_early", r"$\late$"}
    assert_array_equal(drawn["_early"], [model.importance(j)["_early"] for j in range(6)])
    ax.figure.savefig(io.BytesIO(), format="png")
