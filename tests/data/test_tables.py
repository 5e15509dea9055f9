"""Raw tables: what each kind of cell becomes, and that every form of a table gives one model."""

import datetime
import decimal
import json

import inside
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from streams import customers, pickled

from imrc import IMRC, RandomFourierFeatures

TABLE, Y, TASK = customers()
NAN = np.nan


def quick(**settings):
    return IMRC(max_iter=20, **settings)


def assert_same_rows(model, other, atol=0):
    """The same rows in the same order under the same codes, which is all that a learner sees."""
    one, two = inside.held(model), inside.held(other)
    assert_allclose(one.X, two.X, rtol=0, atol=atol)
    assert_array_equal(one.y, two.y)
    assert_array_equal(one.w, two.w)
    assert_array_equal(one.key, two.key)


FORMS = {
    "objects": lambda table: table.astype(object),
    "nullable": lambda table: table.convert_dtypes(),
    "pandas on Arrow": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda table: table.astype({"plan": "category", "town": "category"}),
    "ISO text": lambda table: table.assign(joined=table["joined"].dt.strftime("%Y-%m-%d")),
    "Polars": pl.from_pandas,
    "Polars categories": lambda table: pl.from_pandas(table).cast(
        {
            "plan": pl.Categorical,
            "town": pl.Enum(sorted(set(table["town"].dropna()))),
            "joined": pl.Date,
        }
    ),
    "Arrow": lambda table: pa.Table.from_pandas(table, preserve_index=False),
    "Arrow batch": lambda table: pa.RecordBatch.from_pandas(table, preserve_index=False),
    "Arrow dictionaries in chunks": lambda table: pa.concat_tables(
        pa.Table.from_pandas(part.astype({"town": "category"}), preserve_index=False)
        for part in (table[:7], table[7:])
    ),
    "array": lambda table: table.to_numpy(),
    "lists": lambda table: table.astype(object).where(table.notna(), None).to_numpy().tolist(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n", [8, 700])
def test_every_form_of_a_table_gives_one_model(form, n):
    table, y, task = customers(tasks=3, n=n, seed=n)
    model, other = (quick().fit(X, y, task=task) for X in (table, FORMS[form](table)))
    assert_same_rows(model, other)
    kinds = ["number", "number", "category", "category", "number", "date"]
    assert [column.kind for column in inside.columns(other)] == kinds
    assert_array_equal(model.predict_proba(FORMS[form](table)), other.predict_proba(table))


def test_cells_become_numbers_codes_and_gaps():
    table = pd.DataFrame(
        {
            "flag": [True, None, False],
            "price": [decimal.Decimal("1.5"), None, 2],
            "read as text": ["1.5", "2", " "],
            "postcode": ["00501", None, "00501"],
            "wait": pd.to_timedelta(["12h", None, "2D"]),
            "opens": [datetime.time(8, 30), None, datetime.time(9)],
            "day": [datetime.date(2000, 1, 1), None, datetime.date(2400, 1, 1)],
            "month": pd.PeriodIndex(["2000-01", None, "2000-01"], freq="M"),
            "band": pd.cut([1, NAN, 1], [0, 5, 9]),
        }
    )
    model = quick().fit(table, [0, 1, 0])
    expected = [[1, 1.5, 1.5, 0, 0.5, 8.5, 0, 0, 0], [NAN, NAN, 2] + [NAN] * 6]
    expected.append([0, 2, NAN, 0, 2, 9, 400, 0, 0])
    assert_allclose(model._state.mapped(table), expected, rtol=1e-12, atol=0)
    assert inside.columns(model)[3] == ("postcode", "category", ("00501",))


@pytest.mark.parametrize("word", ["n/a", "?", " NULL", "unknown"])
def test_a_word_for_no_value_among_numbers_is_a_gap(word):
    table, holed = TABLE.astype(object), TABLE.copy()
    table.loc[4, "spend"], holed.loc[4, "spend"] = word, NAN
    assert_same_rows(quick().fit(table, Y), quick().fit(holed, Y))


@pytest.mark.parametrize("word", ["tbd", "05"])
@pytest.mark.parametrize("rows", [8, 100])
def test_any_other_word_among_the_first_numbers_is_refused(rows, word):
    table = TABLE.astype(object)
    table.loc[4, "spend"] = word
    with pytest.raises(ValueError, match=rf"'{word}' in row 4, column 'spend', among numbers"):
        quick().fit(table[:rows], Y[:rows])


def test_an_array_of_text_keeps_its_numbers():
    model = quick().fit(np.array([[1, "a"], [2, "b"], [4, "a"]]), [0, 1, 0])
    assert [column.kind for column in inside.columns(model)] == ["number", "category"]


def test_a_level_is_the_same_as_integer_float_or_text():
    model = quick().fit(pd.DataFrame({"shop": pd.Categorical([7, 12, 7])}), [0, 1, 0])
    for shops in ([12, 7], [12.0, 7.0], ["12", "7"]):
        assert model.predict(pd.DataFrame({"shop": shops})).tolist() == [1, 0]


@pytest.mark.parametrize("seed", range(25))
def test_rows_and_codes_do_not_depend_on_the_order_of_the_input(seed):
    """With so few values, most rows tie on their numbers."""
    random = np.random.default_rng(seed)
    size = int(random.choice([2, 6, 40]))
    table = pd.DataFrame(
        {
            "bit": random.choice([0, 1, NAN], size),
            "one": random.choice(["a", "b", "c", None], size),
            "two": random.choice(list("uvwxyz"), size),
        }
    )
    y, task, w = (
        random.integers(3, size=size),
        random.integers(2, size=size),
        1 + np.arange(size) % 2,
    )
    order = random.permutation(size)
    assert_same_rows(
        quick().fit(table, y, task=task, sample_weight=w),
        quick().fit(table.iloc[order], y[order], task=task[order], sample_weight=w[order]),
    )


def test_the_order_of_rows_does_not_depend_on_units_or_signs():
    other = TABLE.assign(spend=7 - 1000 * TABLE["spend"])
    one, two = (inside.held(quick().fit(table, Y, task=TASK)) for table in (TABLE, other))
    assert_array_equal(one.X[:, 1:], two.X[:, 1:])


def test_a_column_that_varies_by_rounding_alone_moves_no_row():
    noisy = np.where(np.arange(len(Y)) % 3, 0.3, 0.1 + 0.2)
    models = (quick().fit(TABLE.assign(rate=rate), Y, task=TASK) for rate in (0.3, noisy))
    assert_same_rows(*models, atol=1e-15)


def test_levels_and_columns_that_come_later(estimator, tmp_path):
    table = TABLE.assign(note=np.where(TASK < 2, None, np.where(Y, "late", "early")))
    table["score"] = np.where(TASK < 3, NAN, Y)
    table.loc[TASK >= 3, "town"] += " new"
    whole, model = estimator().fit(table, Y, task=TASK), estimator()
    for task in range(5):
        part = table[task == TASK].astype({"note": float} if task < 2 else {})
        model.partial_fit(part, Y[task == TASK], task=task)
        assert inside.columns(model)[-2].kind == ("empty" if task < 2 else "category")
        assert np.isfinite(model.predict_proba(table)).all()
    assert_same_rows(model, whole)
    assert_array_equal(model.predict_proba(table), whole.predict_proba(table))
    assert model.score(table[TASK == 4], Y[TASK == 4]) > 0.9


def test_thousands_of_levels():
    ids = np.random.default_rng(0).permutation(6000) % 3000
    table = pl.DataFrame({"id": [f"user {i}" for i in ids], "x": ids / 3000})
    table = table.cast({"id": pl.Categorical})
    model = quick().fit(table, ids % 2, task=np.arange(6000) // 2000)
    levels = np.array(inside.columns(model)[0].levels)
    assert_array_equal(levels[model._state.mapped(table)[:, 0].astype(int)], table["id"])


def test_an_unknown_level_is_not_learned_by_a_query():
    model = quick().fit(TABLE, Y, task=TASK)
    before = inside.columns(model)
    assert_array_equal(model._state.mapped(TABLE[:2].assign(plan=["x", "y"]))[:, 2], [-1, -1])
    assert inside.columns(model) == before


@pytest.mark.parametrize("every", [None, "month"])
@pytest.mark.parametrize("form", ["objects", "ISO text", "Polars"])
def test_the_task_column_may_stay_in_the_table(every, form):
    days = np.where(np.arange(len(Y)) % 2, 15, 0) if every else 0
    dates = (np.datetime64("2023-04") + 12 * TASK).astype("datetime64[D]") + days
    table = FORMS[form](TABLE.assign(joined=dates))
    model = quick(every=every).fit(table, Y, task=table["joined"])
    assert len(model.tasks_) == 5
    assert inside.columns(model)[-1].kind == "clock"
    assert_array_equal(model._state.mapped(table)[:, -1], days / 30)


@pytest.mark.parametrize(
    ("column", "value", "match"),
    [
        ("spend", np.inf, r"infinity in row 3, column 'spend'"),
        ("spend", "tbd", r"'tbd' in row 3, column 'spend'.* numbers"),
        ("joined", "soon", r"'soon' in row 3, column 'joined'.* dates"),
        ("plan", -np.inf, r"-infinity in row 3, column 'plan'"),
        ("plan", ["a"], r"\['a'\] in row 3"),
    ],
)
def test_a_bad_cell_is_named_and_nothing_is_learned(column, value, match):
    model, table = quick().fit(TABLE, Y, task=TASK), TABLE.assign(town="new").astype(object)
    before = pickled(model)
    table.at[3, column] = value
    for call in (model.predict, lambda X: model.partial_fit(X, Y)):
        with pytest.raises(ValueError, match=match):
            call(table)
    assert inside.columns(model) == inside.columns(before)
    assert_same_rows(model, before)


def test_numbers_are_not_taken_for_the_words_that_they_stand_for():
    with pytest.raises(ValueError, match=r"column 'plan'.* categories such as"):
        quick().fit(TABLE, Y).predict(TABLE.assign(plan=1))


@pytest.mark.parametrize("names", [[0, 1, 2], [2019, 2020, 2021], ["a", 1, 2]])
def test_reordered_columns_named_by_numbers(names):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(len(Y), 3)), columns=names)
    model = quick().fit(table, Y)
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.predict(table.to_numpy()), model.predict(table))
    assert_array_equal(model.predict_proba(table.iloc[:, [0, 2, 1]]), model.predict_proba(table))
    with pytest.raises(ValueError, match="lacks columns"):
        model.predict(table.set_axis(list("xyz"), axis=1))


def test_columns_are_picked_by_name():
    model = quick().fit(TABLE, Y)
    wider = TABLE.assign(unreadable=[[1, 2]] * len(Y)).iloc[:, ::-1]
    for table in (wider, pl.from_pandas(wider), pa.Table.from_pandas(wider)):
        assert_array_equal(model.predict_proba(table), model.predict_proba(TABLE))
    with pytest.raises(ValueError, match=r"lacks .* 'town'"):
        model.predict(wider.drop(columns="town"))
    with pytest.raises(ValueError, match="two columns are named 'town'"):
        model.predict(pd.concat([wider, wider["town"]], axis=1))


def test_a_transformer_gets_indicators_and_no_gaps(estimator):
    table = TABLE[["spend", "plan"]]
    model = estimator(features=RandomFourierFeatures(n_components=50)).fit(table, Y, task=TASK)
    assert model.features_.frequencies_.shape == (50, 1 + 3)
    assert model.score(table, Y) > 0.7


@pytest.mark.parametrize("argument", ["y", "task"])
def test_a_null_in_an_arrow_dictionary(argument):
    values = {"y": [0, 1, 0], "task": [1, 1, 2]}
    values[argument] = pa.chunked_array([pa.array([1, None, 2]).dictionary_encode()])
    with pytest.raises(ValueError, match=f"{argument} is missing .* row 1"):
        quick().fit(TABLE[:3], **values)


def test_the_users_array_keeps_its_gaps_and_is_not_held():
    X = np.array([[NAN, 1], [NAN, 2], [NAN, 4.0]])
    model = quick().fit(X, [0, 1, 0])
    X[:, 0] = 5
    model.predict(X)
    assert_array_equal(X[:, 0], 5)
    assert np.isnan(inside.held(model).X[:, 0]).all()


def test_dicts_are_rows_as_a_web_handler_has_them():
    model = quick().fit(TABLE, Y, task=TASK)
    records = json.loads(TABLE.to_json(orient="records", date_format="iso", double_precision=15))
    expected = model.predict_proba(TABLE)
    assert_allclose(model.predict_proba(records), expected, rtol=0, atol=1e-9)
    one = {"a note": "ignored", **dict(reversed(records[3].items()))}
    assert_allclose(model.predict_proba(one), expected[3:4], rtol=0, atol=1e-9)
    assert inside.columns(quick().fit(records, Y, task=TASK)) == inside.columns(model)


def test_a_key_that_a_dict_lacks_is_named_and_dicts_never_go_by_position():
    rows = [{"a": 0.0, "b": "x"}, {"a": 1.0, "b": "y"}]
    with pytest.raises(ValueError, match="lacks 'b' in row 1; for no value, give None"):
        quick().fit(rows, [0, 1]).predict([rows[0], {"a": 1.0, "B": "y"}])
    with pytest.raises(ValueError, match="fitted without column names"):
        quick().fit([[0.0, "x"], [1.0, "y"]], [0, 1]).predict(rows)
