import datetime

import polars as pl
import pytest

from unknot import InputError
from unknot.data import read_dates, without_time
from unknot.data._dates import are_dates


def read(cells, order=None):
    return read_dates(without_time(pl.Series(cells)).to_list(), order, str)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-05", "2024-03-25"],
        ["2024-03-05T23:59:59.120+05:30", "2024-03-25 08:00:00 UTC"],
        ["05/03/2024", "25/03/2024"],
        ["3/5/24 9:30 PM", "3/25/24 12:00 am"],
        ["5.3.24", "25.3.24"],
        ["20240305", "20240325T101500Z"],
        ["5 Mar 2024", "25-MAR-24"],
        ["Tuesday, March 5th, 2024", "Mon Mar 25 10:00:00 CET 2024"],
        ["05/Mar/2024:10:00:00 +0000", "2024/3/25"],
        ["1709640000", "1711368000000"],
        ["45356", "45376.5"],
        ["2024-03-05T00:10+01:00[Europe/Berlin]", "2024-03-25 23:10:00 America/New_York"],
        ["2024-03-05T10:00:00Z[UTC]", "2024-03-25T10"],
        ["202403050930", "2024032509"],
        ["05MAR2024", "25th of March 2024"],
        ["2024年3月5日", "Mar. 25, 2024"],
    ],
)
def test_ordinary_spellings(cells):
    assert read(cells) == [datetime.date(2024, 3, 5), datetime.date(2024, 3, 25)]
    assert are_dates(pl.Series(cells)).all()


@pytest.mark.parametrize(
    ("cells", "order", "days"),
    [
        (["240101", "240215"], "ymd", ["2024-01-01", "2024-02-15"]),
        (["24-01-01", "24-02-01"], "ymd", ["2024-01-01", "2024-02-01"]),
        (["99-12-31", "00-01-01"], None, ["1999-12-31", "2000-01-01"]),
        (["202401", "202402"], None, ["2024-01-01", "2024-02-01"]),
        (["201201", "201202"], "ym", ["2012-01-01", "2012-02-01"]),
        (["Sept 2024", "10/2024"], None, ["2024-09-01", "2024-10-01"]),
    ],
)
def test_short_spellings(cells, order, days):
    assert list(map(str, read(cells, order))) == days


def test_codes_and_ranges_are_no_dates():
    cells = [
        "10-19",
        "marketing 2024",
        "1,2,10",
        "120/80/60",
        "2.4.1",
        "1234-5",
        "may",
        "",
        "a 1 22",
    ]
    assert not are_dates(pl.Series(cells)).any()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["05/03/2024", "06/03/2024"], "could be 5 March 2024 or 3 May 2024"),
        (["24-03-05", "24-03-25"], "--date-order ymd"),
        (["25/03/2024", "26/03/2024", "03/25/2024"], "2: '03/25/2024' is not a date, or not in"),
        ([f"24-{month:02}-01" for month in range(1, 13)], "--date-order ymd"),
        ([f"{year}/12/31" for year in range(15, 25)], "--date-order ymd"),
        (["240101", "240102"], "--date-order ymd"),
        (["201201", "201202"], "--date-order ym\\."),
        (["2024-02-30"], "is not a date"),
        (["2024-03-05", "soon"], "1: 'soon' is not a date"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read(cells)
