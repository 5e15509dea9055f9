import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from imrc import IMRC, AutoIMRC
from imrc.datasets import synthetic_stream
from imrc.evaluation import compare, find_leaks

pytestmark = pytest.mark.filterwarnings("ignore::imrc.ConstantRuleWarning")


def stream(drift, tasks=6, n=60):
    made = synthetic_stream(drift, n_tasks=tasks, n=n, n_features=4)
    return made.X, made.y, made.task


def raw_table(rows=480):
    """Four months of text, numbers and gaps."""
    rng = np.random.default_rng(0)
    amount, plan = rng.normal(size=rows), rng.choice(["basic", "plus", None], rows)
    y = np.where(2 * amount + (plan == "plus") > rng.logistic(size=rows), "left", "stayed")
    day = np.datetime64("2024-01-01") + np.sort(rng.integers(120, size=rows))
    return pd.DataFrame({"amount": np.where(amount > 2, np.nan, amount), "plan": plan}), y, day


class Spy:
    """Notes which rows, by their first column, each copy of it learned and was asked about."""

    def __init__(self, calls):
        self.note = calls.append

    def fit(self, X, y, sample_weight=None):
        self.learned, self.weight = np.asarray(X)[:, 0], sample_weight

    def predict(self, X):
        self.note((self.learned, np.asarray(X)[:, 0], self.weight))
        return np.zeros(len(X), int)


@pytest.fixture(scope="module")
def reversal():
    return compare(AutoIMRC(), *stream("abrupt", tasks=8))


def test_a_reversal_is_drift_in_the_rule_and_pooling_fails_on_it(reversal):
    facts = reversal.to_dict()
    assert reversal.drifting
    assert reversal.changes == {"inputs": False, "class_shares": False, "rule": True}
    assert facts["errors"]["past"]["model"] < 0.2 < 0.35 < facts["errors"]["past"]["pooled"]
    assert facts["errors"]["past"]["logistic"] > 0.35
    assert (facts["held_out_rows"], facts["tested_rows"]) == (7 * 18, 3 * 7 * 18)
    assert reversal.verdict["drift"][0] == "Your data is drifting."
    assert all(answer[0] in str(reversal) for answer in reversal.verdict.values())


def test_released_keys_keep_their_form(reversal):
    facts = json.loads(json.dumps(reversal.to_dict(), allow_nan=False))
    assert (facts["method"], facts["classes"], facts["rows"]) == ("auto", ["0", "1"], 480)
    for view, result in facts["comparison"].items():
        errors = facts["errors"][view]
        best = min(["majority", "alone", "pooled"], key=errors.get)
        assert errors[result["best_baseline"]] == errors[best]
        assert_allclose(result["gain"], errors[best] - errors["model"], rtol=0, atol=1e-12)
        assert (result["outcome"] == "tie") == (abs(result["gain"]) <= result["margin"])
    first, *later = facts["periods"]
    assert (first["period"], first["rows"], first["errors"]) == ("0", 42, None)
    assert 0 <= first["estimated_error"] < first["error_bound"] <= 1
    by_period = [period["errors"]["next"]["model"] for period in later]
    assert_allclose(np.mean(by_period), facts["errors"]["next"]["model"], rtol=1e-12, atol=0)
    assert facts["class_movement"].keys() == facts["columns"][0]["movement"].keys()


def test_the_result_does_not_change_with_what_it_gave(reversal):
    reversal.to_dict()["verdict"]["drift"].clear()
    reversal.verdict["drift"].clear()
    assert reversal.to_dict()["verdict"]["drift"]
    assert reversal.verdict["drift"]


def test_steady_data_gets_a_plain_no_and_a_tie_is_no_win():
    result = compare(AutoIMRC(), *stream("none"))
    assert result.verdict["drift"][0] == "No drift was found."
    assert "AutoIMRC does not clearly help" in result.verdict["help"][0]
    assert "beats" not in " ".join(result.verdict["help"])
    assert result.verdict["predictable"][0].startswith("Yes")


def test_a_winning_baseline_is_named():
    X, y, task = stream("none")
    result = compare(IMRC(), X, y ^ (task % 2), task)
    assert result.to_dict()["comparison"]["next"]["outcome"] == "loss"
    assert "baseline wins on" in result.verdict["help"][0]
    assert result.verdict["predictable"][0] == "Only once some of a period's own labels are in."


def test_held_out_labels_are_not_learned_even_from_copies():
    X, _, task = stream("none", tasks=4)
    y = np.random.default_rng(1).integers(2, size=len(X))
    thrice = (column.repeat(3, axis=0) for column in (X, y, task))
    result = compare(IMRC(), *thrice, {"nearest": KNeighborsClassifier(1)})
    facts = result.to_dict()
    assert min(error for view in facts["errors"].values() for error in view.values()) > 0.38
    assert not result.drifting
    assert result.verdict["predictable"][0] == "No, not from these columns."


def test_a_rare_class_leads_with_ranking():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 2))
    y = np.where(1.5 * X[:, 0] - 4.5 > rng.logistic(size=2400), "fraud", "fine")
    result = compare(IMRC(loss="log"), X, y, np.arange(2400) // 800)
    assert (result.to_dict()["rare_class"], result.to_dict()["judged_by"]) == ("fraud", "skill")
    assert result.verdict["predictable"][1].startswith("Class 'fraud' is rare")
    assert "error" not in " ".join(result.verdict["help"])
    assert any("Rank rows" in tip for tip in result.verdict["advice"])
    assert result.scores["next"]["model"].auc.low > 0.6


def test_a_better_model_of_the_users_is_recommended():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    mine = {"trees": DecisionTreeClassifier(max_depth=2), "logistic": RidgeClassifier()}
    result = compare(IMRC(), X, np.abs(X[:, 0]) > 0.7 + X[:, 1] / 4, np.arange(600) // 200, mine)
    assert result.verdict["advice"][0] == 'Prefer "trees" for new periods.'
    scores = result.to_dict()["scores"]["next"]
    assert scores["logistic"]["skill"] is None
    assert abs(scores["plain logistic"]["skill"]["value"]) < 0.1


def test_baselines_learn_only_what_groups_and_late_labels_allow():
    calls, row = [], np.arange(360)
    rng = np.random.default_rng(0)
    X, y = np.column_stack([row, rng.normal(size=360)]), rng.integers(2, size=360)
    compare(
        IMRC(max_iter=50),
        X,
        y,
        row // 60,
        {"spy": Spy(calls)},
        row % 30,
        gap=2,
        sample_weight=row % 7,
    )
    ahead = set()
    for learned, asked, weight in calls:
        assert not set(learned % 30) & set(asked % 30)
        assert_allclose(weight, learned % 7, rtol=0, atol=0)
        assert weight.all()
        ahead.add(asked[0] // 60 - learned.max() // 60)
    assert ahead == {3, 0, -1, -2}


def test_raw_tables_give_one_result_in_any_library_and_order():
    table, y, day = raw_table()
    model = IMRC(every="month", max_iter=200)
    facts = compare(model, table, y, day).to_dict()
    assert [p["period"] for p in facts["periods"]] == ["2024-01", "2024-02", "2024-03", "2024-04"]
    assert [column["kind"] for column in facts["columns"]] == ["number", "category"]
    assert facts["scores"]["next"]["logistic"]["auc"]["low"] > 0.75
    assert not hasattr(model, "classes_")
    order = np.random.default_rng(0).permutation(len(y))
    shuffled = pl.from_pandas(table.iloc[order]), list(y[order]), day[order].astype(date).tolist()
    assert compare(model, *shuffled).to_dict() == facts


def test_sparse_rows_give_the_dense_verdict():
    X, y, task = stream("abrupt", tasks=4)
    result = compare(IMRC(), sparse.csr_matrix(X), y, task)
    assert result.changes["rule"]
    assert result.scores["current"]["model"].error.value < 0.3


def test_six_rows_get_an_honest_answer():
    result = compare(
        AutoIMRC(), np.arange(6.0)[:, None] % 4, [0, 1, 1, 0, 1, 0], [1, 1, 1, 2, 2, 2]
    )
    assert all("too few rows" in result.verdict[key][0] for key in ("predictable", "drift", "help"))
    assert json.dumps(result.to_dict(), allow_nan=False)
    assert "Collect more labelled rows." in result.to_html()


def test_a_column_that_gives_the_label_away_is_named():
    table, y, day = raw_table()
    rng = np.random.default_rng(0)
    table = table.assign(
        refund=np.where(y == "left", rng.random(len(y)), np.nan),
        status=np.where(y == "left", "closed", rng.choice(["open", "new"], len(y))),
        customer=[f"c{row}" for row in range(len(y))],
    )
    assert find_leaks(table, y) == ["refund", "status"]
    twice = np.arange(len(y)).repeat(2)
    assert find_leaks(table.iloc[twice], y[twice]) == ["refund", "status"]
    result = compare(IMRC(every="month", max_iter=50), table.iloc[:, :3], y, day)
    assert result.leaks == ["refund"]
    assert result.verdict["advice"][0].startswith("Leave out 'refund'")


def test_a_column_of_subjects_gets_a_hint_until_it_is_named():
    rng, subject = np.random.default_rng(0), np.arange(400) // 8
    x, y = rng.normal(size=50)[subject] + rng.normal(0, 0.1, 400), (rng.random(400) < 0.5)
    table = pd.DataFrame({"x": x, "patient": [f"p{number}" for number in subject]})
    table.insert(0, "remark", [f"r{row % 9}" if row % 10 == 0 else None for row in range(400)])
    careless, careful = (
        compare(IMRC(max_iter=50), table, y, subject // 10, groups=g) for g in (None, subject)
    )
    assert any(tip.startswith("If 'patient' names a subject") for tip in careless.verdict["advice"])
    assert (careless.drifting, careful.drifting) == (True, False)


def test_compare_needs_no_extra():
    script = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "matplotlib", "jinja2", "pandas", "polars", "rich"]))
import imrc
s = imrc.datasets.synthetic_stream(n_tasks=2, n=20)
result = imrc.evaluation.compare(imrc.AutoIMRC(), s.X, s.y, s.task)
assert result.to_dict() and str(result) and result._repr_html_() is None
result.to_html()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stderr.endswith('the report needs jinja2: pip install "imrc-learn[plot]"\n')


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"task": np.zeros(360)}, ValueError, "360 rows in 1 period cannot be evaluated"),
        ({"task": None}, TypeError, "task must have an entry for each row"),
        ({"gap": 5}, ValueError, "it takes 7 periods at this gap"),
        ({"gap": -1}, ValueError, "gap must be an integer of at least 0"),
        ({"y": np.ones(360)}, ValueError, "two classes or more"),
        ({"y": [None] + [1] * 359}, ValueError, "y is missing or not finite in row 0"),
        ({"groups": np.zeros(360)}, ValueError, "nor of one group"),
        ({"groups": [1, 2]}, ValueError, "groups has 2 values for 360 rows"),
        ({"baselines": [RidgeClassifier()]}, TypeError, "must map names to classifiers"),
        ({"baselines": {"a": RidgeClassifier}}, TypeError, "an object with fit and predict"),
        ({"baselines": {"pooled": RidgeClassifier()}}, ValueError, "'pooled' is taken"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    given = dict(zip(("table", "y", "task"), stream("none"), strict=True))
    with pytest.raises(error, match=message):
        compare(IMRC(), **given | options)
