"""The periods, sites or files of ``unknot diagnose``."""

import datetime
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from unknot import io
from unknot._errors import InputError
from unknot._typing import Array, Ints
from unknot.data import are_dates, as_text, fold, read_dates, without_time
from unknot.monitor import Period, Time

MOST_GROUPS, _MOST_NIGHTLY, _MOST_DAYS = 1_000, 10_000, 50_000
# Each period's name and first day, from any of its days.
PERIODS: dict[str, Callable[[datetime.date], tuple[str, datetime.date]]] = {
    "day": lambda day: (f"{day:%Y-%m-%d}", day),
    "week": lambda day: (f"{day:%G-W%V}", day - datetime.timedelta(day.weekday())),
    "month": lambda day: (f"{day:%Y-%m}", day.replace(day=1)),
    "quarter": lambda day: (
        f"{day.year}-Q{(day.month + 2) // 3}",
        day.replace(month=day.month - (day.month - 1) % 3, day=1),
    ),
    "year": lambda day: (str(day.year), day.replace(month=1, day=1)),
}
# What starts again each year, by a word in the column's name or in its cells.
_CYCLES = {"week|wk|woy|kw|w": 53, "month|mon|mth": 12, "quarter|qtr|q": 4, "doy": 366}
_NUMBERED = re.compile(
    r"(?i)(week|wk?|kw|day|month|q|period|batch)?[ _]?-?\d+(\.\d+)?$|\d{4}[-/ ]?[WQ]?\d"
)
_OF_TIME = re.compile(r"(?i)week|wk|kw|day|night|month|quarter|year|period|batch|\b[wq]\d")
BLANK = "(blank)"


@dataclass(frozen=True)
class Groups:
    column: str
    names: list[str]
    codes: Ints
    ordered: bool
    """True for dates and numbered names, which are sorted, and for files, which are as given."""
    times: list[Time | None]
    cycle: float = 0
    """After how many periods the numbering starts again, if it does."""
    are_periods: bool = False
    """False for numbers that may as well be stores."""

    @classmethod
    def of_files(cls, names: list[str], sizes: Sequence[int]) -> Self:
        codes = np.repeat(np.arange(len(names), dtype=np.int32), sizes)
        return cls("file", names, codes, True, [None] * len(names))

    @classmethod
    def of_days(cls, days: list[datetime.date], sizes: Sequence[int], period: str | None) -> Self:
        """Files, by the dates in their names."""
        own = [PERIODS[period or "day"](day) for day in days]
        starts = dict(sorted(set(own)))
        codes = np.searchsorted([*starts], [name for name, _ in own]).astype(np.int32).repeat(sizes)
        return cls("day", [*starts], codes, True, [*map(Time.of, starts.values())], 0, True)

    @property
    def periods(self) -> dict[str, Period]:
        """Each group as the history knows it, where the groups are times."""
        own = {name: t for name, t in zip(self.names, self.times, strict=True) if t}
        if not self.are_periods or len({*own.values()}) < len(own):
            return {}
        return {name: Period(self._spelt(name, time), time) for name, time in own.items()}

    def _spelt(self, name: str, time: Time) -> str:
        if time.clock == "date" and not re.fullmatch(r"\d{4}(-[WQ]?\d\d?)?", name):
            return datetime.date.fromordinal(int(time.value)).isoformat()
        return f"{time.value:g}" if self.cycle else name

    def among(self, names: Collection[str]) -> tuple[Self, Array]:
        """Those groups alone, and which rows are theirs."""
        is_named = np.array([name in names for name in self.names])
        kept, is_kept = np.flatnonzero(is_named), is_named[self.codes]
        own, times = [self.names[at] for at in kept], [self.times[at] for at in kept]
        codes = (np.cumsum(is_named) - 1)[self.codes[is_kept]]
        return replace(self, names=own, times=times, codes=codes), is_kept

    def continuing(self, learnt: Sequence[Time | None]) -> Self:
        """With a numbering that starts again put in the year nearest to what was last learnt."""
        own = [time for time in self.times if time]
        earlier = [time for time in learnt if time and own and time.clock == own[0].clock]
        if not (self.cycle and earlier):
            return self
        middle = (own[0].value + own[-1].value) / 2
        shift = self.cycle * round((earlier[-1].value - middle) / self.cycle)
        return replace(self, times=[t and Time(t.clock, t.value + shift) for t in self.times])

    def members(self) -> list[Ints]:
        """Each group's rows, ascending."""
        order = np.argsort(self.codes, kind="stable").astype(np.int32)
        return np.split(order, np.cumsum(np.bincount(self.codes))[:-1])


def read_groups(
    tables: Sequence[io.Table],
    by: str,
    period: str | None,
    date_order: str | None,
    needs_order: bool,
    is_nightly: bool,
) -> Groups:
    """A nightly check assesses only the periods that are fresh, so it may have many more."""
    most = _MOST_NIGHTLY if is_nightly else MOST_GROUPS
    places: dict[str, str] = {}
    codes = []
    for table in tables:
        column = table.require(by, "--by")
        for rows in table.chunks([column]):
            text = as_text(rows.cells[column]).str.strip_chars()
            text = without_time(text) if period else text
            for row in text.arg_unique():
                places.setdefault(text[row], rows.place(row, column))
            _check_count(len(places), _MOST_DAYS if period else most, table, column)
            codes.append(text.cast(pl.Enum(list(places))).to_physical().to_numpy())

    filled = [cell for cell in places if cell]
    dates: dict[str, datetime.date] = {}
    # Without --period the cells need not be dates. A short number is more often a store or a code.
    if period or date_order or not all(re.fullmatch(r"[\d.]{1,6}", cell) for cell in filled):
        cells = pl.Series(filled, dtype=pl.String)
        is_needed = (is_nightly or (needs_order and len(filled) > 1)) and all(are_dates(cells))
        is_needed = is_needed and not all(map(_NUMBERED.match, filled))
        with suppress(*([] if period or date_order or is_needed else [InputError])):
            days_alone = without_time(cells).to_list() if is_needed else filled
            read = read_dates(days_alone, date_order, lambda index: places[filled[index]])
            dates = dict(zip(filled, read, strict=True))
    spelt, days = [], {}
    for cell in places:
        name, day = io.canonical(cell) or BLANK, dates.get(cell)
        if period and day:
            name, day = PERIODS[period](day)
        spelt.append(name)
        days[name] = day
    names = list(dict.fromkeys(spelt))
    _check_count(len(names), most if dates else MOST_GROUPS, table, column)
    times: dict[str, Time | None] = {}
    cycle = 0.0
    if dates:
        times = {name: Time.of(day) for name, day in days.items() if day}
    elif all(_NUMBERED.match(name) for name in names if name != BLANK):
        values, cycle = _numbered(column, [name for name in names if name != BLANK])
        times = {name: Time(fold(column), value) for name, value in values.items()}
    if times:
        names.sort(key=lambda name: (name == BLANK, times.get(name)))
    position = {name: index for index, name in enumerate(names)}
    recode = np.array([position[name] for name in spelt], np.int16)
    in_order = [times.get(name) for name in names]
    is_named_so = _OF_TIME.search(f"{column} {names[0]}") or re.match(r"\d{4}[-/]", names[0])
    are_periods = bool(dates or needs_order or is_named_so)
    every = recode[np.concatenate(codes)]
    return Groups(column, names, every, bool(times), in_order, cycle, are_periods)


def _numbered(column: str, names: list[str]) -> tuple[dict[str, float], float]:
    """Each name's place in time, and the length of the cycle if the numbers start again.

    ``names`` are in the order in which they first appear.
    """
    parts = [[float(n) for n in re.findall(r"(?:^-)?\d+(?:\.\d+)?", name)] for name in names]
    values = np.array([sum(n / 400**k for k, n in enumerate(numbers)) for numbers in parts])
    words = re.findall("[a-z]+", f"{column} {' '.join(names[:1])}".lower())
    named = (n for unit, n in _CYCLES.items() if any(re.fullmatch(unit, word) for word in words))
    if len(values) == 0 or values.max() > (cycle := next(named, np.inf)):
        return dict(zip(names, values.tolist(), strict=True)), 0
    falls, ascending = np.flatnonzero(np.diff(values) < 0), np.sort(values)
    gaps, start = np.diff(ascending), ascending[0]
    # The file runs up to the top and goes on from the bottom, or only both ends of a year are here.
    if len(values) > 2 and len(falls) == 1 and values[-1] < values[0] and values.min() <= 1:
        if cycle == np.inf and values.max() in (12, 52, 53):
            cycle = values.max() + (values.max() == 52)
        start = values[0] if values.max() > cycle / 2 else start
    elif gaps.max(initial=0) > cycle / 2:
        start = ascending[gaps.argmax() + 1]
    cycle = 0 if cycle == np.inf else float(cycle)
    return dict(zip(names, (values + cycle * (values < start)).tolist(), strict=True)), cycle


def _check_count(count: int, most: int, table: io.Table, column: str) -> None:
    if count > most:
        raise InputError(
            f"{table.name}: column {column!r} makes more than {most:,} groups. "
            "For dates, add a longer --period, such as month."
        )
