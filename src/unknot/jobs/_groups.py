"""The periods or sites of ``unknot diagnose --by``."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unknot import io
from unknot._errors import InputError
from unknot._typing import Ints

MOST_GROUPS = 200
PERIODS: dict[str, Callable[[datetime.date], str]] = {
    "day": lambda day: f"{day:%Y-%m-%d}",
    "week": lambda day: f"{day:%G-W%V}",
    "month": lambda day: f"{day:%Y-%m}",
    "quarter": lambda day: f"{day.year}-Q{(day.month + 2) // 3}",
    "year": lambda day: str(day.year),
}
_BLANK = "(blank)"


@dataclass(frozen=True)
class Groups:
    column: str
    names: list[str]
    codes: Ints
    ordered: bool
    """True for numbers and dates, which are sorted. Other names keep the file's order."""


def read_groups(table: io.Table, by: str, period: str | None) -> Groups:
    column = table.require(by, "--by")
    position: dict[str, int] = {}
    codes = []
    for rows in table.chunks([column]):
        text = io.as_text(rows.cells[column]).str.strip_chars()
        if period:
            text = text.str.head(10)
        firsts = text.arg_unique().to_list()
        recode = {}
        for row in firsts:
            name = _name(text[row], period, rows.place(row, column))
            recode[text[row]] = position.setdefault(name, len(position))
            if len(position) > MOST_GROUPS:
                raise InputError(
                    f"{table.name}: column {column!r} makes more than {MOST_GROUPS} groups. "
                    "For dates, add a longer --period, such as month."
                )
        codes.append(text.replace_strict(recode).to_numpy())

    names = list(position)
    ordered = all(re.match(r"-?\d+(\.\d+)?$|\d{4}[-/]", name) for name in names if name != _BLANK)
    if ordered:
        names.sort(key=_sort_key)
    new_codes = np.array([names.index(name) for name in position])
    return Groups(column, names, new_codes[np.concatenate(codes)], ordered)


def _name(cell: str, period: str | None, place: str) -> str:
    if not cell or not period:
        return io.canonical(cell) or _BLANK
    try:
        return PERIODS[period](datetime.date.fromisoformat(cell.replace("/", "-")))
    except ValueError:
        raise InputError(
            f"{place}: {cell!r} is not a date that --period can read. Write it as 2024-01-31."
        ) from None


def _sort_key(name: str) -> tuple[bool, list[float]]:
    numbers = re.findall(r"(?:^-)?\d+(?:\.\d+)?", name)
    return name == _BLANK, [float(number) for number in numbers]
