"""A file as people really save it gives the same rows as the clean one."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from datetime import date
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from imrc import InputError
from imrc._data.values import id_in
from imrc._files import formats
from imrc._files.file import FileWarning
from imrc._files.times import read_times
from imrc._files.values import read_numbers

CLEAN = """\
t,y,price,shop
2024-01-31,yes,1234.5,Café
2024-02-01,no,-0.25,Süd
2024-02-29,yes,,Café
2024-03-15,no,17,
"""
ROWS = [
    ["t", "y", "price", "shop"],
    [date(2024, 1, 31), "yes", 1234.5, "Café"],
    [date(2024, 2, 1), "no", -0.25, "Süd"],
    [date(2024, 2, 29), "yes", None, "Café"],
    [date(2024, 3, 15), "no", 17, None],
]


def dated(pattern):
    return re.sub(r"2024-..-..", lambda m: format(date.fromisoformat(m[0]), pattern), CLEAN)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def written(how):
    how(pl.DataFrame(ROWS[1:], ROWS[0], orient="row"), file := io.BytesIO())
    return file.getvalue()


def arrow(**columns):
    parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def zipped(*texts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for number, text in enumerate(texts):
            archive.writestr(f"{number}.csv", text)
    return file.getvalue()


GERMAN = dated("%d/%m/%Y").replace(",", ";").replace(".", ",").replace("1234", "1.234")
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": GERMAN,
    "separator hint": "sep=;\n" + GERMAN,
    "thousands": CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "($0.25)"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": GERMAN.encode("cp1252"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "titles": "Sales, 2024\nExported today,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "totals and footer": CLEAN + "Source: the till\nTotal,,1251.25,\n",
    "header repeated": CLEAN.replace("2024-03", "t,y,price,shop\n2024-03"),
    "stray spaces": CLEAN.replace(",", "\u00a0 , "),
    "header case": CLEAN.replace("t,y,price,shop", "T, Y ,Price,SHOP"),
    "value case": CLEAN.replace(",,Café", ",,CAFE\u0301."),
    "missing words": CLEAN.replace(",,", ",#N/A,").replace(",\n", ",NULL\n"),
    "missing dashes": CLEAN.replace(",,", ",-,").replace(",\n", ",n/a\n"),
    "month first": dated("%m/%d/%Y"),
    "short years": dated("%d.%m.%y"),
    "month names": dated('"%B %d, %Y"'),
    "short month names": dated("%d-%b-%y"),
    "digits only": dated("%Y%m%d"),
    "times of day": dated("%Y-%m-%dT23:30:00+09:00"),
    "twelve-hour clock": dated("%m/%d/%Y 12:05 AM"),
    "all quoted": re.sub(r"([^,\n]+)", r'"\1"', CLEAN),
    "spaces around quotes": re.sub(r"([^,\n]+)", r' "\1" ', CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "json lines": written(pl.DataFrame.write_ndjson),
    "json": written(pl.DataFrame.write_json),
    "feather": written(pl.DataFrame.write_ipc),
    "parquet": written(pl.DataFrame.write_parquet),
    "xlsx after a hidden sheet": workbook(hidden=ROWS[:3], data=ROWS),
    "xlsx": workbook(data=ROWS),
    "xlsx under a title": workbook(notes=[["Read me"]], data=[["Sales"], [], *ROWS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(dataset, form):
    data, _ = dataset(FORMS[form], every="day")
    days = ["2024-01-31", "2024-02-01", "2024-02-29", "2024-03-15"]
    assert data.take_tasks().astype(str).tolist() == days
    assert data.y.tolist() == ["yes", "no", "yes", "no"]
    price, shop = data.X
    assert price.to_list() == [1234.5, -0.25, None, 17]
    assert shop[0] == shop[2]
    assert shop.gather([1, 3]).to_list() == ["Süd", None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("t,y,x\n", "no rows below"),
        ("t,y,x,x\n1,a,2,3\n", "columns 3 and 4 are both named 'x'"),
        ("t,y,x\n1,a,2\n2,b,1,5\n", "row 3 has 4 cells under 3 column names"),
        ('t,y,x\n1,a,"2\n2,b,3\n', "row 2: a quotation mark is unclosed"),
        (b"t,y,x\n1,a,\x81\x8d\n", "pass its encoding="),
        (CLEAN.encode("utf-16-le"), "encoding="),
        (b"PAR1 and no more", "cannot be read as Parquet"),
        (workbook(data=ROWS)[:500], "cannot be read as an Excel workbook"),
        (b"\x1f\x8b\x08\x00", "cannot be read as a compressed file"),
        (zipped(CLEAN, CLEAN), "is a zip archive of 2 files"),
        ('{"t": 1}\n{"t": ', "cannot be read as JSON"),
        ("<!DOCTYPE html><table>", "is HTML or XML"),
        ("%PDF-1.7", "is a PDF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_with_its_cause(table, content, message):
    with pytest.raises(InputError, match=message):
        table(content)


def test_the_flags_choose_encoding_and_sheet(table, notices):
    polish = table("t,y,x\n1,a,Łódź\n".encode("cp1250"), encoding="cp1250")
    assert polish.column("x").to_list() == ["Łódź"]
    book = workbook(old=ROWS, new=ROWS[:2])
    assert len(table(book)) == 4
    assert "read only sheet 'old', not 'new'" in str(notices[0])
    assert len(table(book, sheet="NEW")) == 1
    with pytest.raises(InputError, match="no sheet 'newer'; it has 'old', 'new'"):
        table(book, sheet="newer")


def test_rows_are_numbered_as_a_spreadsheet_shows_them(table):
    read = table('Title\n\nt,y,x\n1,a,"two\nlines"\n\n2,b,3\n')
    assert read.rows.tolist() == [4, 6]
    assert table(FORMS["xlsx under a title"]).rows.tolist() == [4, 5, 6, 7]


def test_a_file_that_unpacks_without_end_is_refused(table, monkeypatch):
    monkeypatch.setattr(formats, "_MOST_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="holds over 1 MB"):
        table(gzip.compress(bytes(2**21)))


def test_text_in_another_code_page_gets_a_warning_that_names_the_flag(table, notices):
    table("t,y,x\n1,да,2\n".encode("cp1251"))
    assert list(map(type, notices)) == [FileWarning]
    assert "'äà' looks wrong, pass its encoding=" in str(notices[0])


@pytest.mark.parametrize("more", ["", '2,b,"two\nlines"\n'])
def test_a_quoted_cell_keeps_its_spaces_and_quotes(table, more):
    assert table('t,y,x\n1,a,"say ""hi"" , then"\n' + more).column("x")[0] == 'say "hi" , then'


@pytest.mark.parametrize("separator", "\t,;")
def test_a_stray_quotation_mark_joins_no_rows(table, notices, separator):
    read = table('t,y,x\n1,a,"Big\n2,b,mid\n3,a,5"\n4,b,end\n'.replace(",", separator))
    assert read.column("x").to_list() == ['"Big', "mid", '5"', "end"]
    assert "row 2" in str(notices[0])


def test_prose_with_commas_and_line_breaks_stays_one_cell(table):
    assert table('t,y,x\n1,a,"Dear all\none, two, three"\n').column("x").len() == 1


def test_mended_rows_keep_their_place_among_the_others(table):
    odd = {0: '{},a,"x\n{}"\n', 1: '{},a,{}" nails\n', 2: '{}, "a" ,{},,\n'}
    lines = [odd.get(i % 7, "{},b,{}\n").format(i, i) for i in range(50)]
    read = table("t,y,x\n" + "".join(lines) + "Total,,\n")
    assert read.rows.tolist() == list(range(2, 52))
    assert read.column("t").to_list() == list(map(str, range(50)))
    assert read.column("x")[:4].to_list() == ["x\n0", '1" nails', "2", "3"]


@pytest.mark.parametrize("word", ["é", "£5", "1\u00a0234", "don’t", "m²"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_late_letter_settles_the_encoding(table, word, encoding):
    text = "t,y,x\n" + f"1,a,{'b' * 1000}\n" * 300 + f"2,b,{word}\n"
    assert table(text.encode(encoding)).column("x")[-1] == word


def test_cells_of_a_workbook_mean_what_they_would_in_csv(table):
    rows = [["t", "y", "x", "z"], [1, 1, 8.25e-12, "007"], [2, "None", "?", 12], [3, 2, 0.5, 3]]
    read = table(workbook(data=rows))
    assert read.column("y").to_list() == ["1", "None", "2"]
    assert read.column("z").to_list() == ["007", "12", "3"]
    np.testing.assert_array_equal(read_numbers(read, "x").values, [8.25e-12, np.nan, 0.5])


def test_an_empty_column_of_a_workbook_draws_no_stray_message(table, caplog):
    read = table(workbook(data=[["t", "spare", "y"], [1, None, 0.5], [2, None, 1.5]]))
    assert read.cells.rows() == [(1, None, 0.5), (2, None, 1.5)]
    assert not caplog.records


@pytest.mark.parametrize("zone", ["+05:30", "Asia/Tokyo", "-08:00"])
def test_a_stored_time_with_a_zone_is_read_by_its_local_clock(table, zone):
    local = pd.Series(pd.to_datetime(["2024-02-01 02:00", "2024-02-29 23:00"]))
    read = table(arrow(t=pa.array(local.dt.tz_localize(zone))))
    assert read_times(read, "t").to_list() == local.tolist()
    assert list(map(id_in, read.text("t"))) == list(map(id_in, local.dt.tz_localize(zone)))


@pytest.mark.parametrize("frequency", ["D", "W", "W-WED", "M", "Q", "Q-MAR", "Y", "Y-JUN", "h"])
def test_a_stored_period_is_its_start(table, frequency):
    periods = pd.period_range("2023-11-15", periods=3, freq=frequency)
    stored = pa.Table.from_pandas(pd.DataFrame({"t": periods}))["t"]
    assert read_times(table(arrow(t=stored)), "t").to_list() == periods.start_time.tolist()


def test_stored_numbers_are_those_that_csv_would_show(table):
    read = table(arrow(t=pa.array([0.1], pa.float32()), y=pa.array([Decimal("2.50")])))
    assert [read_numbers(read, name).values[0] for name in "ty"] == [0.1, 2.5]


def test_stored_intervals_and_endless_dates(table):
    bands = pa.Table.from_pandas(pd.DataFrame({"y": pd.interval_range(0, 2)}))["y"]
    read = table(arrow(t=pa.array([0, 2**31 - 1], pa.int32()).cast(pa.date32()), y=bands))
    assert read.text("t").to_list() == ["1970-01-01", None]
    assert read.text("y").to_list() == ["(0, 1]", "(1, 2]"]


def test_only_text_and_sheets_have_rows_to_skip(table):
    assert len(table(arrow(t=["t", None, "u"], y=["y", None, "v"]))) == 3
    assert table("t\nt\n\nu\n").rows.tolist() == [2, 4]


def test_a_row_of_units_is_no_data(table):
    assert table("t,y,x,z\n,,kg,$\n1,a,2,3\n2,b,4.5,6\n").rows.tolist() == [3, 4]
    assert table("t,y,x,z\n,a,kg,$\n1,a,2,3\n2,b,4.5,6\n").rows.tolist() == [2, 3, 4]


def test_a_short_row_is_filled_and_a_single_cell_skipped(table, notices):
    assert table("t,y,x\n1,a,2\n\n2,b\nSource: the till\n").cells.row(2) == ("2", "b", None)
    assert "skipped row 5, a single cell" in str(notices[0])
    assert "too few cells in 1 row (first: row 4)" in str(notices[1])
