"""A value has one meaning, by whichever route a table is learned and by whichever it is asked."""

import datetime
import enum
import io
import json
import warnings
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import imrc
from imrc import IMRC, AutoIMRC
from imrc._model import inside

SIZE = 60
Y, TASK = np.arange(SIZE) % 2, np.arange(SIZE) // 20
STEP = np.random.default_rng(0).integers(3, size=SIZE) + 4 * Y  # which decides the label
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(31 * STEP, unit="D")


class Status(str, enum.Enum):  # noqa: UP042, since only this kind has a `str` of its own
    GOOD, BAD = "good", "bad"


COLUMNS = {
    "integers": STEP,
    "fractions": STEP / 10,
    "single precision": (STEP / 10).astype(np.float32),
    "decimals": [Decimal(int(step)) / 4 for step in STEP],
    "digits": STEP.astype(str),
    "padded codes": np.char.zfill(STEP.astype(str), 3),
    "words": np.array(list("abcdefg"))[STEP],
    "booleans": Y == 1,
    "booleans with a gap": [None, *(Y[1:] == 1).tolist()],
    "integers with a gap": pd.array([None, *STEP[1:]], "Int64"),
    "dates": DAYS,
    "zoned times": DAYS.tz_localize("Europe/Berlin"),
    "months": DAYS.to_period("M"),
    "durations": pd.to_timedelta(7 * STEP, unit="h"),
    "times of day": [datetime.time(8 + step, 30) for step in STEP],
    "bands": pd.cut(STEP, [-1, 1, 3, 9]),
}
COLUMNS |= {
    f"{name} as categories": pd.Categorical(COLUMNS[name])
    for name in ("integers", "fractions", "booleans", "dates", "durations")
}


def through_file(write):
    def route(table, folder, like=None):
        write(table, folder / "table")
        with warnings.catch_warnings(action="ignore"):
            return imrc.read_table(folder / "table", like=like)

    return route


def as_workbook(table, path):
    table.to_excel(buffer := io.BytesIO(), index=False)
    path.write_bytes(buffer.getvalue())


def in_memory(convert):
    return lambda table, folder, like=None: convert(table)


ROUTES = {
    "pandas": in_memory(lambda table: table),
    "objects": in_memory(lambda table: table.astype(object)),
    "plain": in_memory(lambda table: pd.DataFrame(table.to_dict("list"))),
    "lists": in_memory(lambda table: table.to_numpy(object).tolist()),
    "text": in_memory(lambda table: table.astype(str)),
    "Arrow": in_memory(pa.Table.from_pandas),
    "Polars": in_memory(pl.from_pandas),
    "Dask": in_memory(lambda table: dd.from_pandas(table, 1).compute()),
    "read_csv": in_memory(lambda table: pd.read_csv(io.StringIO(table.to_csv(index=False)))),
    "CSV": through_file(lambda table, path: table.to_csv(path, index=False)),
    "Parquet": through_file(lambda table, path: table.to_parquet(path)),
    "workbook": through_file(as_workbook),
}
# What these libraries cannot write or hold.
IMPOSSIBLE = {("zoned times", "workbook"), ("bands", "Parquet"), ("bands", "Polars")}
IMPOSSIBLE.add(("durations as categories", "Parquet"))


@pytest.mark.parametrize("name", COLUMNS)
def test_any_two_routes_give_one_result(name, tmp_path):
    table = pd.DataFrame({"noise": np.linspace(0.5, 1, SIZE), "cause": COLUMNS[name]})
    routes = {way: route for way, route in ROUTES.items() if (name, way) not in IMPOSSIBLE}
    forms = {way: route(table, tmp_path) for way, route in routes.items()}
    models = {way: IMRC(loss="log").fit(X, Y, task=TASK) for way, X in forms.items()}
    differing = []
    for learned, model in models.items():
        expected = model.predict_proba(forms[learned])
        assert np.mean(expected.argmax(axis=1) == Y) > 0.9, learned
        for asked, X in forms.items():
            try:
                found = model.predict_proba(X)
            except ValueError as error:
                differing.append((learned, asked, str(error)))
            else:
                differing += [] if np.allclose(found, expected, 0, 1e-5) else [(learned, asked)]
    assert differing == []


@pytest.mark.parametrize(("first", "later"), [("1", "3.4"), ("01", "1"), ("a", "NA")])
def test_a_column_has_one_kind_however_its_rows_arrive(first, later):
    table = pd.DataFrame({"code": [first, "2", first, later, "2", later], "x": np.arange(6) / 7})
    whole, parts = AutoIMRC().fit(table, Y[:6], task=[0, 0, 0, 1, 1, 1]), AutoIMRC()
    parts.fit(table[:3], Y[:3]).partial_fit(table[3:], Y[3:6])
    assert inside.columns(whole) == inside.columns(parts)
    assert_array_equal(whole.predict_proba(table), parts.predict_proba(table))


def test_a_code_after_numbers_is_refused():
    with pytest.raises(ValueError, match=r"'007' in row 0.*categorical type"):
        AutoIMRC().fit([["1"], ["2"]], [0, 1]).partial_fit([["007"]], [0])


def test_two_spellings_in_one_task_stay_apart():
    model = IMRC().fit([["01"], ["1"]] * 5, [0, 1] * 5)
    assert model.predict([["01"], ["1"]]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="may be the level '01' or '1'"):
        model.predict([["001"]])


def test_bands_are_the_same_with_edges_of_any_type():
    model = IMRC().fit(pd.DataFrame({"band": pd.cut(STEP, [-1, 3, 9])}), Y)
    assert model.score(pd.DataFrame({"band": pd.cut(STEP, [-1.0, 3.0, 9.0])}), Y) == 1


@pytest.mark.parametrize("container", [list, tuple, pd.Series, lambda y: np.array(y, object)])
def test_members_of_an_enum_are_their_values(container):
    members = [list(Status)[label] for label in Y]
    model = IMRC().fit([[member] for member in members], container(members))
    assert model.classes_.tolist() == ["bad", "good"]
    assert model.predict([["good"], [Status.BAD]]).tolist() == ["good", "bad"]


FIRSTS = pd.Series(pd.to_datetime(["2024-01-01", "2024-02-01"]).tz_localize("Europe/Berlin"))
MONTHS = FIRSTS.dt.tz_localize(None).dt.to_period("M")


@pytest.mark.parametrize("times", [FIRSTS, MONTHS], ids=["zoned", "periods"])
@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        list,
        pa.array,
        lambda times: pa.Table.from_pandas(times.to_frame()),
        lambda times: pl.from_pandas(times.to_frame("t")),
        lambda times: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(times))),
    ],
)
def test_times_name_the_same_months_in_any_container(times, form):
    model = IMRC(every="month").fit([[0], [1]], [0, 1], task=form(times))
    assert model.tasks_.astype(str).tolist() == ["2024-01", "2024-02"]


def test_decimal_years_are_numbers():
    model = IMRC().fit([[0], [1]], [0, 1], task=[Decimal(2020), Decimal("2021.0")])
    assert model.tasks_.tolist() == [2020, 2021]
    assert len(model.predict([[0]], task=Decimal(2022))) == 1


def test_feather_from_polars_and_json_from_python_are_read(tmp_path):
    pl.DataFrame({"plan": ["a", "b", None] * 9}, {"plan": pl.Categorical}).write_ipc(tmp_path / "f")
    assert imrc.read_table(tmp_path / "f")["plan"].to_list() == ["a", "b", None] * 9
    rows = [{"x": 1.5, "note": 'a "NaN" b'}, {"x": np.nan, "note": "Infinity Ltd"}] * 9
    (tmp_path / "j").write_text("\n".join(map(json.dumps, rows)))
    table = imrc.read_table(tmp_path / "j")
    assert_allclose(table["x"][:2], [1.5, np.nan], rtol=0, atol=0)
    assert table["note"][:2].to_list() == ['a "NaN" b', "Infinity Ltd"]


def test_long_integers_find_their_levels():
    codes = 10**17 + 1 + Y
    model = IMRC().fit(pd.DataFrame({"code": pd.Categorical(codes)}), Y)
    assert model.score(pd.DataFrame({"code": codes}), Y) == model.score(codes[:, None], Y) == 1


def test_members_of_an_enum_may_have_weights(tmp_path):
    AutoIMRC(class_weight={Status.BAD: 2}).fit([[0], [1]], list(Status)).save(tmp_path / "model")
    assert imrc.load(tmp_path / "model").class_weight == {"bad": 2}
