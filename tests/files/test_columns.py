"""Which columns and rows are used, and how they are encoded."""

import numpy as np
import pytest

from imrc import InputError
from imrc._files.file import ReadOptions
from imrc._files.rows import Choices, read_first

N = 300
rng = np.random.default_rng(0)
BASE = {"t": np.arange(N) // 30, "y": rng.choice(["a", "b"], N), "x": rng.normal(size=N).round(2)}
WORDS = ["late", "kind", "cold", "quick", "dear", "lost", "good"]


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", rng.permutation(N) + 1, "row numbers"),
        ("n", rng.permutation(N).clip(2), "row numbers"),  # a few rows came twice
        ("Unnamed: 0", 3 * np.arange(N), "row numbers"),
        ("Sample Number", np.arange(N) % 100, "row numbers"),
        ("hour", np.arange(N) % 24, None),
        ("customerId", rng.integers(10**6, size=N), "identifiers"),
        ("ref", [f"A-{i * 7}" for i in range(N)], "identifiers"),
        ("name", [f"n{i % 60}" for i in range(N)], None),
        ("remark", [" ".join(rng.choice(WORDS, 6)) for _ in range(N)], None),
        ("born", np.datetime64("1990-01-01") + rng.integers(9, size=N), "dates"),
        ("site", ["here"] * N, "constant"),
        ("spare", [""] * N, "empty"),
        ("income", rng.integers(10**6, size=N), None),
        ("paid", rng.integers(40, size=N), None),
        ("code", [f"{2000 + i % 15}{('PASS', 'FAIL')[i % 2]}" for i in range(N)], None),
        ("town", [f"t{i % 90}" for i in range(N)], None),
        ("region", [f"r{i % 30}" for i in range(N)], None),
    ],
)
def test_columns_of_no_use_are_left_out_with_a_notice(dataset, name, values, reason):
    data, notices = dataset({**BASE, name: values})
    assert data.recipe.left_out.get(name) == reason
    assert (f"'{name}' ({reason})" in notices) == bool(reason)


def test_drop_and_keep_overrule_the_choice(dataset):
    columns = {**BASE, "n": np.arange(N), "u": BASE["x"], "v, w": BASE["x"], "z": BASE["x"]}
    data, _ = dataset(columns, drop=["U,x", "v, w"], keep=["n"])
    assert data.X.columns == ["n", "z"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [(["1990-01-05", "1985-06-07"], "date"), (["01/02/1990", "03/04/1985"], "category")],
)
def test_dates_that_are_kept_are_dates_unless_they_have_two_readings(dataset, cells, kind):
    data, _ = dataset({**BASE, "born": np.resize(cells, N)}, keep=["born"])
    assert data.recipe.columns[0].kind == kind
    assert data.X["born"].dtype.is_temporal() == (kind == "date")


def test_the_column_of_ids_may_name_the_subjects_too(saved):
    path = saved({**BASE, "who": np.arange(N) % 30})
    data = read_first(path, ReadOptions(), Choices("y", "t", row_id="who"), group="WHO")
    assert (data.X.columns, len(set(data.subjects))) == (["x"], 30)
    with pytest.raises(InputError, match="no column 'whom' for group="):
        read_first(path, ReadOptions(), Choices("y", "t"), group="whom")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1, 2, 6, ""], [1, 2, 6, None]),
        ([1, "", 1, ""], [1, None, 1, None]),
        (["p", "P", "p", "n/a"], ["p", "p", "p", None]),
        (["none", "unknown", "-", "None"], ["none", "unknown", None, None]),
        (["00501", "90210", "00501", "10001"], ["00501", "90210", "00501", "10001"]),
        (["1st", "2nd", "3rd", "1st"], ["1st", "2nd", "3rd", "1st"]),
        (["1A", "2C", "3K", "1A"], ["1A", "2C", "3K", "1A"]),
        (["950", "1.2K", "0", "3M"], [950, 1200, 0, 3e6]),
        (["TRUE", "false", "", "True"], [True, False, None, True]),
    ],
)
def test_what_a_column_is_taken_as(dataset, cells, expected):
    data, _ = dataset({"t": [1, 1, 2, 2], "y": "abab", "x": cells})
    assert data.X["x"].to_list() == expected


def test_two_units_in_a_column_are_refused_by_name(dataset):
    weights = [f"{50 + i / 10} {'lb' if i == 7 else 'kg'}" for i in range(N)]
    with pytest.raises(InputError, match=r"'w': '50.0 kg' is in .* than '50.7 lb' in row 9"):
        dataset({**BASE, "w": weights})


def test_a_suffix_on_some_cells_never_just_vanishes(dataset):
    with pytest.raises(InputError, match=r"row 3, .* '1.2m' is in another unit than '950'"):
        dataset({**BASE, "w": np.resize(["950", "1.2m"], N)})
    assert "unit than '950'" in dataset({**BASE, "w": np.resize(["950", "12 kg"], N)})[1]
    assert "unit" not in dataset({**BASE, "w": np.resize(["0", "12 kg"], N)})[1]


def test_codes_that_differ_in_zeros_alone_merge_with_a_notice(dataset):
    data, notices = dataset({**BASE, "y": np.resize(["17", "17.0", "17.00", "4.1"], N)})
    assert set(data.y) == {"17", "4.1"}
    assert "took '17.0' as '17', and likewise '17.00'" in notices
    assert "took" not in dataset({**BASE, "y": np.resize(["0.0", "1.0"], N)})[1]


def test_rows_without_a_label_or_a_time_are_counted(dataset):
    columns = {
        "t": [1, 1, 2, "", 2, 2],
        "y": ["a", "", "NA", "b", "None", "A"],
        "x": [1.5, *"23456"],
    }
    data, notices = dataset(columns)
    assert data.unlabelled == 2
    assert len(set(data.y)) == 2
    assert "2 rows without a label (rows 3, 4)" in notices
    assert "'NA' counted as none" in notices
    assert "1 row without a time (row 5)" in notices
    assert "took 'None' as a class" in notices
    assert set(dataset(columns, keep_case=True)[0].y) == {"A", "None", "a"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": ["a"] * N}, "needs two classes"),
        ({"y": BASE["x"]}, "label= needs a column of classes"),
        ({"y": [""] * N}, "holds no labels"),
        ({"x": np.arange(N)}, r"no column to learn from .* 'x' \(row numbers\)"),
    ],
)
def test_a_table_with_nothing_to_learn_is_refused(dataset, change, message):
    with pytest.raises(InputError, match=message):
        dataset(BASE | change)
