"""Numbers and dates in their many spellings, and the ones that have two readings."""

import numpy as np
import pytest

from imrc import InputError
from imrc._files.times import read_times
from imrc._files.values import read_numbers


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.234,5", "1.234"], [1.5, 1234.5, 1234]),
        (["1.5", "1,234.5", "1,234"], [1.5, 1234.5, 1234]),
        (["1 234,5", "1\u202f000"], [1234.5, 1000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["−3", "(4)", "5-", "+6"], [-3, -4, -5, 6]),
        (["12%", "0.5 %"], [0.12, 0.005]),
        (["3 kg", "4.5kg"], [3, 4.5]),
        (["950", "1.2k", "15 K", "2M", "3m"], [950, 1200, 15e3, 2e6, 3e6]),
        (["$1.5m", "($2)", "USD 7"], [1.5e6, -2, 7]),
        (["1.8m", "2 m"], [1.8, 2]),
        (["1,5E+03", "2e-1"], [1500, 0.2]),
        (["1", "inf", "1e999", "about 3"], [1, np.nan, np.nan, np.nan]),
    ],
)
def test_numbers(column, cells, expected):
    values = read_numbers(column(cells), "t").values
    np.testing.assert_allclose(values, expected, rtol=1e-12, atol=0)


def test_a_number_with_two_readings_needs_the_flag_or_evidence(column, table):
    with pytest.raises(InputError, match=r"row 2, column 't': '1,234' is 1234 .* decimal='comma'"):
        read_numbers(column(["1,234", "7"]), "t")
    with pytest.raises(InputError, match="decimal="):
        read_numbers(column(["1.234", "7"], ";"), "t")
    assert read_numbers(column(["1,234"], decimal="comma"), "t").values.tolist() == [1.234]
    assert read_numbers(table("t;y\n1.234;0,5\n"), "t").values.tolist() == [1234]


def test_two_decimal_marks_in_a_column_are_refused(column):
    with pytest.raises(InputError, match=r"row 2, column 't': '1.5' .* but row 3 has '2,5'"):
        read_numbers(column(["1.5", "2,5"]), "t")


@pytest.mark.parametrize(
    ("cell", "date_format", "expected"),
    [
        ("2024-03", None, "2024-03-01"),
        ("03/2024", None, "2024-03-01"),
        ("March 2024", None, "2024-03-01"),
        ("2024-Q2", None, "2024-04-01"),
        ("2024-W10", None, "2024-03-04"),
        ("2024年3月5日", None, "2024-03-05"),
        ("Tue, 05 Mar 2024 13:00:00 GMT", None, "2024-03-05T13:00"),
        ("2024-03-05 1:30 pm", None, "2024-03-05T13:30"),
        ("Tue Mar  5 13:00:00 2024", None, "2024-03-05T13:00"),
        ("Tue Mar 05 2024 13:00:00 GMT+0100 (CET)", None, "2024-03-05T13:00"),
        ("Tuesday, the 5th of March 2024 at 1pm", None, "2024-03-05T13:00"),
        ("05MAR2024:13:00:00", None, "2024-03-05T13:00"),
        ("20240305T133000Z", None, "2024-03-05T13:30"),
        ("202403", None, "2024-03-01"),
        ("45356", None, "2024-03-05"),
        ("1709596800", None, "2024-03-05"),
        ("1709596800000", None, "2024-03-05"),
        ("05/03/2024", "day-first", "2024-03-05"),
        ("05/03/2024", "month-first", "2024-05-03"),
        ("24/03/05", "year-first", "2024-03-05"),
        ("Mar-24", "%b-%y", "2024-03-01"),
        ("Mar-24", None, "2024-03-01"),
        ("5. März 2024", None, "2024-03-05"),
        ("2024M03", None, "2024-03-01"),
        ("15032024", None, "2024-03-15"),
        ("5032024", "day-first", "2024-03-05"),
        ("240305", "year-first", "2024-03-05"),
        ("24-Mar-05", "year-first", "2024-03-05"),
        ("24-Mar-05", None, "2005-03-24"),
    ],
)
def test_dates(column, cell, date_format, expected):
    assert read_times(column([cell], date_format=date_format), "t")[0] == np.datetime64(
        expected, "us"
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024"], r"1 February 2024 \(date_format='day-first'\) or 2 January 2024"),
        (["13/01/2024", "01/14/2024"], "row 3, column 't': '01/14/2024' is not a day-first"),
        (["2024-02-28", "2024-02-30"], "row 3, column 't': '2024-02-30' is not a date"),
        (["2024-02-28", "45356"], "row 3, column 't': '45356' is not a date"),
        (["5 March"], "'5 March' is not a date"),
        (["2024-01", "2024-13"], "'2024-13' is not a date"),
        (["01022024", "01032024"], "'01022024' may be 1 February 2024 .date_format='day-first'"),
        ([f"2401{day:02}" for day in range(1, 20)], "date_format='year-first'"),
        ([f"24-Jan-{day:02}" for day in range(1, 32)], "date_format='year-first'"),
        ([f"Jan-{day:02}" for day in range(1, 32)], "a day without a year"),
        (["spring", "autumn"], "'spring' is not a date"),
        (["2019", "2020", "soon"], "row 4, column 't': 'soon'"),
    ],
)
def test_a_doubtful_date_is_never_guessed(column, cells, message):
    with pytest.raises(InputError, match=message):
        read_times(column(cells), "t")


def test_one_order_reads_a_column_of_several_spellings(column):
    cells = ["2024-01-31", "5 Mar 2024 10:30", "13/04/2024", "01/05/2024"]
    days = read_times(column(cells), "t").dt.strftime("%m-%d %H").to_list()
    assert days == ["01-31 00", "03-05 10", "04-13 00", "05-01 00"]


def test_numbers_taken_as_dates_are_announced_and_can_be_overruled(column, notices):
    read_times(column(["45356"]), "t")
    assert "date_format='number'" in str(notices[0])
    assert read_times(column(["45356"], date_format="number"), "t").to_list() == [45356]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["11.2019", "12.2019", "01.2020"], ["2019-11-01", "2019-12-01", "2020-01-01"]),
        (["11.2019", "12.2019", "1.202"], ["2019-11-01", "2019-12-01", "2020-01-01"]),
        (["2019.09", "2019.1", "2020.01"], ["2019-09-01", "2019-10-01", "2020-01-01"]),
        (["112019", "122019", "12020"], ["2019-11-01", "2019-12-01", "2020-01-01"]),
        (["201951", "201952", "202001"], ["2019-12-16", "2019-12-23", "2019-12-30"]),
        (["42015", "42016", "42017"], ["2015-01-11", "2015-01-12", "2015-01-13"]),
        (["01-Nov-19", "01-Dec-19", "01-Jan-20"], ["2019-11-01", "2019-12-01", "2020-01-01"]),
    ],
)
def test_a_column_shows_what_one_cell_cannot(column, cells, expected):
    assert read_times(column(cells), "t").dt.strftime("%F").to_list() == expected


@pytest.mark.parametrize("cells", [[1, 2, 3], [2019.25, 2019.5, 2019.75], range(100001, 100009)])
def test_plain_numbers_stay_numbers(column, cells):
    assert read_times(column(cells), "t").to_list() == list(cells)


@pytest.mark.parametrize(
    ("form", "date_format"),
    [("28/06/{}", "day-first"), ("28-Jun-{}", None), ("Jun-{}", None), ("{}_06", "%y_%m")],
)
@pytest.mark.parametrize("years", [range(1955, 1985, 3), range(1992, 2012), range(1935, 1975, 5)])
def test_two_digit_years_get_a_short_span_in_the_past(column, notices, form, date_format, years):
    table = column([form.format(str(year)[2:]) for year in years], date_format=date_format)
    assert read_times(table, "t").dt.year().to_list() == list(years)
    assert f"as {years[0]} to {years[-1]}" in str(notices[0])


def test_later_two_digit_years_follow_the_model(column):
    assert read_times(column(["28-Jun-21"]), "t", "date", 1920)[0] == np.datetime64(
        "1921-06-28", "us"
    )


@pytest.mark.parametrize(
    "cells",
    [
        ["FY2009", "FY2010"],
        ["2010/11", "2011/12"],
        ["2020H1", "2020H2"],
        ["wave 9", "wave 10"],
        ["<18", "18-24", "65+"],
    ],
)
def test_named_periods_keep_their_names(column, cells):
    assert read_times(column(cells), "t").to_list() == cells
