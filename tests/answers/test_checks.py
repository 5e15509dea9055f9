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


def loans(number, rows=400):
    """Incomes grow steadily and the debts with them. The index wanders far from month to month."""
    random = np.random.default_rng(number)
    income = random.lognormal(10.5 + number / 100, 0.4, rows)
    return pd.DataFrame(
        {
            "income": income,
            "debt": income * random.lognormal(-1, 0.4, rows),
            "rate": random.normal(12, 4, rows),
            "index": random.normal(12 + 3 * np.sin(number**2), 4, rows),
            "years": np.where(random.random(rows) < 0.1, np.nan, random.poisson(9, rows)),
            "band": np.where(income * random.lognormal(0, 0.3, rows) > 45_000, "high", "low"),
            "number": number + random.random(rows),
        }
    )


@pytest.fixture(scope="module")
def lender():
    X = pd.concat([loans(number, 150) for number in range(30)])
    return IMRC().fit(X, X["rate"] > X["income"] / 3500, task=np.arange(30).repeat(150))


@pytest.mark.parametrize(
    ("column", "kind", "change"),
    [
        ("income", "value", lambda values: values.mask(values.index % 20 == 0, -1)),
        ("rate", "range", lambda values: values.mask(values.index % 20 == 0, -999)),
        ("years", "value", lambda values: values.fillna(0)),
        ("debt", "value", lambda values: values.mask(values.index % 5 == 0, 0)),
        ("rate", "value", lambda values: values.mask(values.index % 2 == 0, 12)),
        ("income", "range", lambda values: values * 0.8),  # as it was 22 months ago
        ("rate", "range", lambda values: values + 3),
        ("band", "relation", lambda values: np.roll(values, 1)),
    ],
)
def test_a_broken_pipeline_is_named_and_charted(lender, column, kind, change):
    X = loans(30)
    assert max(lender.check(X, 30).columns.values()) < 1
    found = lender.check(X.assign(**{column: change(X[column])}), 30)
    assert [(f.column, f.kind) for f in found.findings if f.column] == [(column, kind)]
    changes = {each["column"]: each["change"] for each in found.to_dict()["columns"]}
    assert list(changes) == list(X)
    assert [name for name in X if changes[name] > 1] == [column]


def test_gaps_that_were_filled_with_a_usual_value_are_found(lender):
    (finding,) = lender.check(loans(30).fillna({"years": 9}), 30).findings
    assert str(finding).startswith("Column 'years' has no gaps")


def test_a_small_factor_takes_values_off_their_round_numbers():
    random = np.random.default_rng(0)
    X = 50.0 * np.ceil(random.lognormal(0.5, 1.2, (900, 2)))
    model = IMRC().fit(X[:600], X[:600, 1] > 100, task=np.arange(600) // 100)
    assert model.check(X[600:]).ok
    (finding,) = model.check(X[600:] * [0.98, 1]).findings
    assert finding.column == 0


def test_values_that_heap_anew_in_each_period_are_no_finding():
    random = np.random.default_rng(0)
    X = np.concatenate([random.choice(random.normal(size=25), (200, 1)) for _ in range(3)])
    model = IMRC().fit(X[:400], np.arange(400) % 2, task=np.arange(400) // 200)
    assert model.check(X[400:], 2).ok


def test_a_column_that_moves_the_model_has_the_tighter_limit():
    X = np.random.default_rng(0).normal(size=(900, 2))
    used, unused = (
        IMRC().fit(X[:600], X[:600, j] > 0).check(X[600:] + 0.4).columns[0] for j in (0, 1)
    )
    assert used > 1.4 * unused > 0


def test_a_shift_is_judged_by_how_much_its_column_moves(lender):
    X = loans(30)
    changes = [lender.check(X.assign(rate=X["rate"] + points), 30).columns for points in (1, 2, 3)]
    assert changes[0]["rate"] < changes[1]["rate"] < changes[2]["rate"]
    assert lender.check(X.assign(index=X["rate"] + 3), 30).columns["index"] < 1 < changes[2]["rate"]


def test_the_order_of_the_rows_changes_no_figure(lender):
    X = loans(30)
    assert lender.check(X.sort_values("debt")).columns == pytest.approx(lender.check(X).columns)


@pytest.mark.parametrize(("periods", "rows"), [(1, 10), (1, 300), (3, 10), (12, 2)])
def test_little_history_raises_few_alarms(periods, rows):
    alarms = 0
    for seed in range(8):
        X = loans(seed, periods * rows + 300).drop(columns="number")
        old, task = X[300:], np.arange(periods).repeat(rows)
        alarms += not IMRC().fit(old, np.arange(len(old)) % 2, task=task).check(X[:300]).ok
    assert alarms <= 1


def test_a_text_is_judged_by_its_gaps():
    X = loans(0)[["rate"]].assign(note=[f"the customer called {i} times today" for i in range(400)])
    model = AutoIMRC().fit(X[:200], X["rate"][:200] > 12)
    assert model.check(X[200:]).ok
    finding = model.check(X[200:].assign(note=None)).findings[0]
    assert (finding.column, finding.kind) == ("note", "empty")
