"""A table of any format, read a chunk of rows at a time."""

import difflib
import itertools
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from unknot._errors import InputError, UnknotWarning
from unknot._labels import describe
from unknot._typing import Array, Floats, Ints
from unknot.data import _cells
from unknot.data._feature import read_numbers
from unknot.io import _limits

CHUNK_VALUES = 2_000_000


class NoRowsError(InputError):
    """A table has its columns, but no row."""


@dataclass(frozen=True)
class Dialect:
    """What the user says about their files. ``None`` leaves a choice to the reader."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None


class Table(ABC):
    """Column names and a way to read the rows, as often as needed."""

    unit = "row"
    """What the numbers in ``TableRows.lines`` count."""
    named = True
    """False if the names are only positions."""
    label: str | None = None
    """The label column, where the format marks one."""
    sparse = False
    """True if a column that is absent holds zeros."""
    usual_decimal: str | None = "."

    def __init__(self, name: str, columns: Sequence[str], decimal: str | None = None) -> None:
        _limits.COLUMNS.check(len(columns), name)
        self.name = name
        self.columns = [_cells.tidy(c) or f"column_{i}" for i, c in enumerate(columns, 1)]
        self.unnamed = {f"column_{i}" for i, c in enumerate(columns, 1) if not _cells.tidy(c)}
        self.notes: list[str] = []
        self._decimal = decimal
        self._by_key: dict[str, list[str]] = {}
        self._repeated: set[str] = set()
        taken = set(self.columns)
        for index, column in enumerate(self.columns):
            if column in self._by_key.get(_cells.name_key(column), ()):
                self._repeated.add(column)
                # As pandas does, so that a frame and its file have the same names.
                fresh = next(n for k in itertools.count(1) if (n := f"{column}.{k}") not in taken)
                self.note(f"{column!r} names several columns, so column {index + 1} is {fresh!r}.")
                self.columns[index] = column = fresh
                taken.add(fresh)
            self._by_key.setdefault(_cells.name_key(column), []).append(column)

    @abstractmethod
    def _read(self, columns: Sequence[str]) -> Iterator["TableRows"]: ...

    def chunks(self, columns: Iterable[str] | None = None) -> Iterator["TableRows"]:
        """Every row, in order."""
        count = 0
        for rows in self._read(self.columns if columns is None else list(dict.fromkeys(columns))):
            count += len(rows)
            _limits.ROWS.check(count, self.name)
            if len(rows):
                yield rows
        if not count:
            raise NoRowsError(f"{self.name} has no data rows. Check that the export completed.")

    def count_rows(self) -> int:
        return sum(len(rows) for rows in self.chunks(self.columns[:1]))

    def take(
        self, positions: Ints | None = None, columns: Iterable[str] | None = None
    ) -> "TableRows":
        """The rows at the ascending ``positions``, or all of them."""
        parts, start = [], 0
        for rows in self.chunks(columns):
            if positions is None:
                parts.append(rows)
            else:
                low, high = np.searchsorted(positions, [start, start + len(rows)])
                parts.append(rows.take(positions[low:high] - start))
            start += len(rows)
        cells = {name: pl.concat([part.cells[name] for part in parts]) for name in parts[0].cells}
        return TableRows(self, cells, np.concatenate([part.lines for part in parts]))

    @property
    def chunk_rows(self) -> int:
        return max(CHUNK_VALUES // max(len(self.columns), 20), 1)

    def find(self, name: str) -> str | None:
        """The column of that name, whatever its case and spacing."""
        alike = self._by_key.get(_cells.name_key(name), [])
        return _cells.match_names([name], alike, self.name).get(name)

    def locate(self, wanted: str) -> str | None:
        """The column that a user means: a name, or a position from 1 (from the end if negative)."""
        if found := self.find(wanted):
            return found
        if re.fullmatch(r"-?\d+", wanted) and 0 < abs(position := int(wanted)) <= len(self.columns):
            return self.columns[position - (position > 0)]
        return None

    def listed(self, options: Sequence[str]) -> list[str]:
        """Split ``a,b`` into two names, unless a column is called that."""
        lists = ([option] if self.find(option) else option.split(",") for option in options)
        return [name.strip() for names in lists for name in names if name.strip()]

    def require(self, wanted: str, option: str) -> str:
        if option == "--label" and self.find(wanted) in self._repeated:
            # The other one might be a copy, and would then be learnt from as a feature.
            raise InputError(f"{self.name}: several columns are named {wanted!r}. Keep one.")
        if found := self.locate(wanted):
            return found
        remedy = self.suggest(wanted) + self.choices
        raise InputError(f"{self.name} has no column {wanted!r} for {option}. {remedy}")

    @property
    def choices(self) -> str:
        if self.named:
            return f"Its columns are {describe(self.columns, 20)}."
        return f"It has no header, so give a position from 1 to {len(self.columns)}."

    def suggest(self, wanted: str) -> str:
        close = difflib.get_close_matches(_cells.name_key(wanted), self._by_key, n=1, cutoff=0.75)
        return f"Did you mean {self._by_key[close[0]][0]!r}? " if close else ""

    def place(self, line: int, column: str | None = None) -> str:
        return f"{self.name}, {self.unit} {line}" + (f", column {column!r}" if column else "")

    def note(self, text: str) -> None:
        """Record how the file was read."""
        if (note := f"{self.name}: {text}") not in self.notes:
            self.notes.append(note)

    @cached_property
    def decimal_marks(self) -> dict[str, str]:
        if self._decimal:
            return dict.fromkeys(self.columns, self._decimal)
        head = next(self.chunks()).cells
        text = {name: cells.head(1000) for name, cells in head.items() if cells.dtype == pl.String}
        marks = _cells.find_decimal_marks(text, self.usual_decimal)
        if "," in marks.values():
            self.note("numbers have a decimal comma.")
        return marks


@dataclass(frozen=True)
class TableRows:
    """Some rows of a table, each with its place in the file."""

    table: Table
    cells: dict[str, pl.Series]
    lines: Ints

    def __post_init__(self) -> None:
        # Polars would read a name like ^a$ or * as a pattern.
        self.cells.update({name: cells.alias("") for name, cells in self.cells.items()})

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, positions: Array) -> "TableRows":
        cells = {name: column.gather(positions) for name, column in self.cells.items()}
        return TableRows(self.table, cells, self.lines[positions])

    def of(self, columns: Sequence[str]) -> "TableRows":
        return TableRows(self.table, {name: self.cells[name] for name in columns}, self.lines)

    def place(self, position: int, column: str) -> str:
        return self.table.place(self.lines[position], column)

    def numbers(self, column: str) -> Floats:
        """With NaN for a cell that holds no usable number."""
        return read_numbers(self.cells[column], self.decimal_mark(column))[0]

    def decimal_mark(self, column: str) -> str:
        """Where the file shows none, either will do, unless it changes a number in these rows."""
        cells = self.cells[column]
        if cells.dtype != pl.String:
            return "."
        if mark := self.table.decimal_marks.get(column):
            return mark
        point, comma = (read_numbers(cells, mark)[0] for mark in ".,")
        for at in np.flatnonzero(np.abs(point - comma) > 0)[:1].tolist():
            raise InputError(
                f"{self.place(at, column)}: {cells[at]!r} could mean {point[at]:g} or "
                f"{comma[at]:g}. Say which: --decimal . or --decimal ,"
            )
        return "."


def caution(message: str) -> None:
    warnings.warn(message, UnknotWarning, stacklevel=3)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
