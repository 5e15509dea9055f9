"""Whether rows without labels are like those that were learned."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from streams import customers

from imrc import IMRC, AutoIMRC, RandomFourierFeatures


def month(number, rows=60):
    """A table with a season, a trend, a serial number, and a column that is empty each December."""
    random = np.random.default_rng(number)
    X = pd.DataFrame(
        {
            "amount": random.lognormal(3, 0.5, rows),
            "age": random.normal(40, 10, rows) + number / 4,
            "heat": 15 * np.sin(number * np.pi / 6) + random.normal(10, 2, rows),
            "serial": 1000 * number + random.uniform(0, 1000, rows),
            "year": 2020.0 + number // 12,
            "survey": random.normal(size=rows) + (np.nan if number % 12 == 11 else 0),
            "region": random.choice(["north", "south", "east"], rows),
            "customer": [f"c{i}" for i in random.integers(30 * number, 30 * number + 60, rows)],
        }
    )
    return X, np.where(X["amount"] * random.lognormal(0, 0.2, rows) > 35, "fraud", "fine")


@pytest.fixture(scope="module")
def model():
    X, y = zip(*map(month, range(23)), strict=True)
    return AutoIMRC().fit(pd.concat(X), np.concatenate(y), task=np.arange(23).repeat(60))


@pytest.mark.parametrize("number", [23, 24, 27])
@pytest.mark.parametrize("rows", [1, 20, 400])
def test_seasons_and_trends_that_were_seen_are_no_finding(model, number, rows):
    found = model.check(month(number, rows)[0], number)
    assert found.ok
    assert found.findings == ()


@pytest.mark.parametrize(
    ("column", "kind", "change"),
    [
        ("amount", "units", lambda values: values * 100),
        ("amount", "units", lambda values: values / 1000),
        ("age", "units", lambda values: values * 2.2),
        ("age", "range", lambda values: values + 50),
        ("age", "range", lambda values: values.mask(values > 60, -999)),
        ("serial", "range", lambda values: values - 1e6),
        ("age", "empty", lambda values: np.nan),
        ("region", "empty", lambda values: None),
        ("amount", "constant", lambda values: 0.0),
        ("region", "constant", lambda values: "north"),
        ("region", "levels", lambda values: values.replace("north", "N")),
    ],
)
def test_a_fault_is_named(model, column, kind, change):
    X = month(23, 300)[0]
    X[column] = change(X[column])
    found = model.check(X, 23)
    assert [(f.column, f.kind) for f in found.findings if f.column] == [(column, kind)]
    assert repr(column) in found.findings[0].text in str(found)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["ok"] is False


def test_the_bound_still_holds_after_a_change_of_units(model):
    X, y = month(23, 500)
    sound = model.error_bound(23, X=X)
    assert abs(model.check(X, 23).estimated_error - (1 - model.score(X, y, task=23))) < 0.06
    X["amount"] *= 100
    assert sound < 0.5 < 1 - model.score(X, y, task=23) <= model.error_bound(23, X=X)
    assert model.error_bound(23, X=X, of_class="fine") == 1


def test_a_jump_in_the_predicted_classes_is_found(model):
    X = month(23, 3000)[0]
    found = model.check(X[(X["amount"] > 40) | (np.arange(3000) % 20 == 0)], 23)
    assert (None, "class_shares") in [(f.column, f.kind) for f in found.findings]


def test_columns_without_names_go_by_position(estimator):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3))
    model = estimator().fit(X[:200], X[:200, 0] > 0)
    assert model.check(X[200:]).ok
    assert [f.column for f in model.check(X[200:] * [1, 1, 50]).findings if f.column] == [2]
    with pytest.raises(ValueError, match="X has no rows"):
        model.check(X[:0])


def test_dates_levels_and_fractions_are_worded_for_people():
    X, y, task = customers(n=40)
    faulty = X.assign(plan="plus", visits=X["visits"] * 1.1, joined=np.datetime64("2001-02-03"))
    texts = [finding.text for finding in IMRC().fit(X, y, task=task).check(faulty).findings]
    assert texts[:3] == [
        "Column 'visits' has fractions where it had whole numbers; is it in other units?",
        "Column 'plan' is 'plus' in every row, where it used to vary.",
        "Column 'joined' is 2001-02-03 in every row, where it used to vary.",
    ]


def test_units_whose_ratio_is_beyond_a_float_are_found():
    X = np.random.default_rng(0).normal(size=(100, 2))
    model = AutoIMRC().fit(X * [1, 1e30], X[:, 0] > 0)
    assert model.check(X * [1, 1e-300]).findings[0].kind == "units"


def test_a_few_typed_rows_are_a_finding_only_beyond_the_range(estimator):
    X = np.random.default_rng(0).normal(size=(400, 2))
    model = estimator().fit(X, X[:, 0] > 0)
    assert model.check([[2, 0]] * 4).ok
    assert [finding.column for finding in model.check([[2, 900]]).findings] == [1]


def test_behind_a_transformer_no_column_is_named():
    X = np.random.default_rng(0).normal(size=(400, 3))
    model = IMRC(features=RandomFourierFeatures(n_components=20)).fit(X[:200], X[:200, 0] > 0)
    assert model.check(X[200:]).ok
    assert {finding.column for finding in model.check(X[200:] * 0).findings} == {None}


def test_wide_sparse_rows_are_judged_as_a_whole():
    X = sparse.random_array((300, 3000), density=0.01, format="csr", rng=0)
    model = AutoIMRC().fit(X[:200], np.arange(200) % 2)
    assert model.check(X[200:]).ok
    assert model.check(X[200:] * 100).findings[0].kind == "units"
