"""Dates in any ordinary spelling: the one grammar, for a column's role and for periods."""

import datetime
from collections.abc import Callable, Sequence

import polars as pl

from unknot._errors import InputError
from unknot._typing import Array

_TIME = (
    r"(?i)(^|t|,?\s+(at\s+)?|:)\d{1,2}:\d{2}(:\d{2})?([.,]\d+)?(\s*[ap]\.?m\b\.?)?"
    r"(\s*([a-z]+/[\w/+-]+|[a-z]{3,4}|z)\b)?(\s*[+-]\d{2}(:?\d{2})?\b)?(\s*\[[^\]]+\])?"
    r"|(?<digit>\d)t(\d{2}){1,3}z?$"
)
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
# In turn, these leave the day, the month and the year with a space between them.
_REWRITES = {
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*": "",
    r"(\d)(st|nd|rd|th)\b( of\b)?": "${1}",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)(\d\d){0,3}$": "${1} ${2} ${3}",
    rf",?\s*({_MONTH})[.,]*": " ${1} ",
    r"(\b[a-z]{3})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)\b": "${1}",
    r"(, |[-/.\s年月日])+": " ",
    r"^ | $": "",
}
# Polars alone would take 24 for a whole year, and 240101 for a month of 2401.
_FIELDS = {"Y": r"(1[89]|2[01])\d\d", "y": r"\d\d", "m": r"\d\d?", "d": r"\d\d?", "b": "[a-z]{3}"}
_UNMISTAKABLE = (
    "%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y",
    "%Y %m", "%m %Y", "%b %Y", "%Y %b",
)  # fmt: skip
_BY_ORDER = {
    "dmy": ("%d %m %Y", "%d %m %y", "%d%m%y", "%d%m%Y"),
    "mdy": ("%m %d %Y", "%m %d %y", "%m%d%y", "%m%d%Y"),
    "ymd": ("%y %m %d", "%y%m%d"),
    "ym": ("%Y%m",),
}
# What databases write for "not yet" and "not known".
_NEVER = ["9999-12-31", "0001-01-01", "0000-00-00", "1753-01-01"]
_SPREADSHEET_DAYS_TO_1970 = 25_569


def without_time(cells: pl.Series) -> pl.Series:
    """Each cell's day, as it is written there. Seconds or milliseconds since 1970 are in UTC."""
    stamps = cells.str.extract(r"^(1\d{9}|[1-9]\d{8})(\d{3})*(\.\d*)?$").cast(pl.Int64)
    days = (stamps // 86_400).cast(pl.Date).cast(pl.String)
    is_stamp = days.is_not_null() & ~cells.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d(\d\d){1,3}$")
    return days.zip_with(is_stamp, cells.str.replace(_TIME, "${digit}"))


def are_dates(cells: pl.Series) -> Array:
    """True for a date in any order, for a time of day, and for a month such as ``Jan-24``."""
    days = without_time(cells)
    layouts = [*_UNMISTAKABLE, *(layout for own in _BY_ORDER.values() for layout in own), "%b %y"]
    is_time = (days == "") & (cells != "")
    return (_parse(days, layouts).is_not_null() | is_time | days.is_in(_NEVER)).to_numpy()


def read_dates(
    spellings: Sequence[str], order: str | None, place: Callable[[int], str]
) -> list[datetime.date]:
    """One ``order`` of day and month must fit every cell. ``place`` says where a cell is."""
    days = pl.Series(spellings, dtype=pl.String)
    orders = [order] if order else list(_BY_ORDER)
    readings = {name: _parse(days, _UNMISTAKABLE + _BY_ORDER[name]) for name in orders}
    complete = {name: read.to_list() for name, read in readings.items() if not read.has_nulls()}
    if not complete:
        index = min(readings.values(), key=pl.Series.null_count).is_null().arg_true()[0]
        raise InputError(
            f"{place(index)}: {spellings[index]!r} is not a date"
            f"{f' in the order {order}' if order else ', or not in the order of the others'}. "
            "Write it as 2024-01-31."
        )
    if "ymd" in complete and any(_are_scattered(complete["ymd"], d) for d in complete.values()):
        del complete["ymd"]
    dates, *others = complete.values()
    for rivals in others:
        for index, (one, other) in enumerate(zip(dates, rivals, strict=True)):
            if one != other:
                raise InputError(
                    f"{place(index)}: {spellings[index]!r} could be {one.day} {one:%B %Y} or "
                    f"{other.day} {other:%B %Y}, and no row tells which. "
                    f"Pass {' or '.join(f'--date-order {name}' for name in complete)}."
                )
    return dates


def _are_scattered(dates: list[datetime.date], rivals: list[datetime.date]) -> bool:
    """Read with the year first, the days of March 2024 are the 24th of March in 31 years.

    A real series is that sparse only on the days that stand for a period: the 1st, 15th or last.
    """
    next_day = datetime.timedelta(1)
    if all(date.day in (1, 15) or (date + next_day).day == 1 for date in dates):
        return False
    return max(dates) - min(dates) > max(datetime.timedelta(5 * 365), max(rivals) - min(rivals))


def _parse(days: pl.Series, layouts: Sequence[str]) -> pl.Series:
    text = days.str.to_lowercase()
    serials = text.str.extract(r"^([2-7]\d{4})(\.\d+)?$").cast(pl.Int64)
    dates = (serials - _SPREADSHEET_DAYS_TO_1970).cast(pl.Date)
    for pattern, replacement in _REWRITES.items():
        text = text.str.replace_all(pattern, replacement)
    for layout in layouts:
        shape = "".join(_FIELDS.get(letter, letter) for letter in layout.replace("%", ""))
        shape = shape if " " in layout else shape.replace("?", "")
        if (fits := text.str.contains(f"^{shape}$")).any():
            day, field = ("", "") if "%d" in layout else (" 1", " %d")
            fitting = (text + day).set(~fits, None)
            dates = dates.fill_null(fitting.str.to_date(layout + field, strict=False))
    return dates
