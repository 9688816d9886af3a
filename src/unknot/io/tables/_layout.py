"""Tables as people lay them out: titles above, a header or none, gaps within, totals below."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot._typing import Array, Ints
from unknot.data._cells import NO_NUMBER, NO_VALUE, as_text, looks_numeric, name_key
from unknot.data._feature import read_numbers
from unknot.io.tables._table import Dialect, NoRowsError, Table, TableRows, caution, counted

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "average", "mean"}
HEAD_ROWS, _MOST_TITLE_ROWS = 300, 100


class GridRow(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """One per column; empty where the file gives none."""
    named: bool
    first_line: int
    """Where the data starts."""
    title_rows: int
    units_line: int | None = None


def find_layout(
    name: str, head: Sequence[GridRow], expected: Collection[str], header: bool | None
) -> Layout:
    """Find the header in a file's first records, helped by the names that are ``expected``."""
    head = [GridRow(r.line, [cell.strip() for cell in r.cells]) for r in head]
    head = [record for record in head if any(record.cells)]
    if not head:
        raise InputError(f"{name} is empty. Check that the export completed.")
    widths = Counter(len(record.cells) for record in head)
    width = max(widths, key=lambda width: (widths[width], width))
    full = [record.cells for record in head if len(record.cells) == width]
    body = _Body(full[len(full) // 2 :][-20:], width)

    at = None if header is False else _find_header(head, body, {name_key(e) for e in expected})
    start = next(i for i, r in enumerate(head) if len(r.cells) == width and not body.is_title(r))
    if at is None and not header:
        # A separator at the end of every line is not a column.
        width -= width > 1 and not any(cells[-1] for cells in full)
        return Layout([""] * width, False, head[start].line, start)

    at = start if at is None else at
    names, below = list(head[at].cells), head[at + 1 :]
    if not below:
        raise NoRowsError(f"{name} has no data rows. Check that the export completed.")
    if len(names) == width - 1 and _has_row_names(below):
        names.insert(0, "")
    if len(names) == width + 1 and names[0] == "#":
        del names[0]
    while not names[-1] and not any(any(r.cells[len(names) - 1 :]) for r in below):
        names.pop()
    units = below[0].line if len(below) > 2 and body.is_units(below[0]) else None
    return Layout(names, True, below[bool(units)].line, at, units)


class _Body:
    """What data rows look like, judged from some that lie well below any title."""

    def __init__(self, rows: list[list[str]], width: int) -> None:
        self.width = width
        columns = [{row[i] for row in rows} - {""} for i in range(width)]
        self.numeric = {i for i, values in enumerate(columns) if _mostly_numbers(values)}
        self.used = sum(map(bool, columns)) or width
        self.fewest_filled = min((sum(map(bool, row)) for row in rows), default=0)

    def _count(self, record: GridRow) -> tuple[int, int, int]:
        """In the columns of numbers: how many cells are numbers, are words, and are filled."""
        shift = len(record.cells) == self.width - 1
        cells = [cell for i, cell in enumerate(record.cells, shift) if i in self.numeric]
        words = sum(not looks_numeric(c) and c.lower() not in NO_NUMBER for c in cells)
        return sum(map(looks_numeric, cells)), words, sum(map(bool, cells))

    def is_data(self, record: GridRow) -> bool:
        numbers, words, _ = self._count(record)
        return len(record.cells) == self.width and numbers > words and not self.is_title(record)

    def is_title(self, record: GridRow) -> bool:
        filled = [cell for cell in record.cells if cell]
        return len(filled) == 1 < self.fewest_filled and not looks_numeric(filled[0])

    def could_be_header(self, record: GridRow) -> bool:
        filled = [cell for cell in record.cells if cell]
        return len(filled) >= max(self.used - 1, min(self.used, 2)) or len(filled) > 0.8 * self.used

    def has_names_for_numbers(self, record: GridRow) -> bool:
        _, words, filled = self._count(record)
        return 2 * words > filled

    def is_units(self, record: GridRow) -> bool:
        """Words under the numbers' names, and nothing under the others."""
        cells = record.cells
        if len(cells) != self.width or any(map(looks_numeric, cells)):
            return False
        units = [cells[i] for i in self.numeric if cells[i].lower() not in NO_VALUE]
        others = set(range(self.width)) - self.numeric
        return (
            2 * len(units) > len(self.numeric)
            and all(cells[i][:1] in ("", "-", "(", "[") for i in others)
            and (not all(cells) or len(set(units) - NO_NUMBER) > 1)
        )


def _mostly_numbers(values: set[str]) -> bool:
    values = {value for value in values if value.lower() not in NO_NUMBER}
    return 2 * sum(map(looks_numeric, values)) > len(values)


def _find_header(head: Sequence[GridRow], body: _Body, expected: set[str]) -> int | None:
    above: list[GridRow] = []
    for record in head[:_MOST_TITLE_ROWS]:
        above.append(record)
        if body.is_data(record):
            break
    scores = [_count_expected(record, body, expected) for record in above]
    if max(scores):
        return scores.index(max(scores))

    plausible = [i for i, record in enumerate(above) if body.could_be_header(record)]
    if not body.numeric:
        # With text alone, a header shows by not recurring in its own columns.
        first = plausible[0] if plausible else 0
        columns = zip(head[first].cells, *(r.cells for r in head[first + 1 :]), strict=False)
        return None if any(name in rest for name, *rest in columns if name) else first
    named = [i for i in plausible if body.has_names_for_numbers(above[i])]
    if named:
        # Of a row of group names and a row of column names, the second has no repeats.
        return max(named, key=lambda i: len(set(above[i].cells) - {""}))
    return len(above) - 1 if _is_numbered(above[-1], head[len(above) :]) else None


def _count_expected(record: GridRow, body: _Body, expected: set[str]) -> int:
    cells = [cell for cell in record.cells if cell]
    if len(cells) < min(body.used, 2) or 2 * len(cells) < body.used:
        return 0
    found = {name_key(cell) for cell in cells} & expected
    by_word = any(not looks_numeric(name) for name in found)
    return len(found) if by_word or len(found) == len(cells) > 1 else 0


def _is_numbered(record: GridRow, below: Sequence[GridRow]) -> bool:
    """True for the header 0, 1, 2, ... that pandas writes for a bare array."""
    numbers = [cell for cell in record.cells if looks_numeric(cell)]
    if len(numbers) < 2 or numbers != [str(i) for i in range(len(numbers))]:
        return False
    return len(numbers) > 3 or all("." in "".join(r.cells) for r in below)


def _has_row_names(records: Sequence[GridRow]) -> bool:
    """R writes row names with no header cell above them."""
    distinct = len({record.cells[0] for record in records}) == len(records)
    return distinct and any(record.cells[-1] for record in records)


class GridTable(Table):
    """A table of text cells, less the rows that are not data."""

    def __init__(self, name: str, layout: Layout, dialect: Dialect) -> None:
        super().__init__(name, layout.names, dialect.decimal)
        self.layout = layout
        self.named = layout.named
        if not layout.named:
            self.unnamed.clear()
            self.note("no header was found, so columns go by position.")
        if layout.title_rows:
            self.note(f"skipped {counted(layout.title_rows, 'title row')} above the table.")
        if layout.units_line:
            caution(f"{self.place(layout.units_line)} holds units, not data, so it was skipped.")

    @abstractmethod
    def _blocks(self) -> Iterator[tuple[pl.DataFrame, Ints]]:
        """The rows from ``layout.first_line`` on, as text, with their line numbers."""

    def _read(self, columns: Sequence[str]) -> Iterator[TableRows]:
        empty = headers = first_empty = 0
        held: TableRows | None = None
        for frame, lines in self._blocks():
            blank = self._matches(frame, [""] * frame.width)
            if frame.width == 1:  # Here "" is how a missing cell is told from an empty line.
                blank &= frame.to_series().ne_missing("").to_numpy()
            again = self._matches(frame, self.layout.names) & ~blank
            empty, headers = empty + int(blank.sum()), headers + int(again.sum())
            if blank.any() and not first_empty:
                first_empty = lines[blank.argmax()]
            keep = ~(blank | again)
            if keep.any():
                if held is not None:
                    yield held.of(columns)
                cells = dict(zip(self.columns, frame.filter(keep).get_columns(), strict=True))
                held = TableRows(self, cells, lines[keep])
        if held is not None:
            yield self._without_total(held).of(columns)
        if empty:
            self.note(
                f"skipped {counted(empty, f'empty {self.unit}')}, from {self.unit} {first_empty}."
            )
        if headers:
            self.note(f"skipped {counted(headers, 'repeated header')}.")

    @staticmethod
    def _matches(frame: pl.DataFrame, cells: Sequence[str]) -> Array:
        matches = np.ones(frame.height, bool)
        for column, cell in zip(frame.iter_columns(), cells, strict=True):
            matches &= (as_text(column).str.strip_chars() == cell).to_numpy()
            if not matches.any():
                break
        return matches

    def _without_total(self, rows: TableRows) -> TableRows:
        """A lone word such as "average" is data, unless the row lacks a cell or holds the sums."""
        last = {name: (cells[-1] or "").strip() for name, cells in rows.cells.items()}
        name, word = next((c for c in last.items() if c[1] and not looks_numeric(c[1])), ("", ""))
        if word.lower().rstrip(":") not in _TOTALS or (rows.cells[name] == word).sum() > 1:
            return rows
        columns = (read_numbers(cells, mark)[0] for cells in rows.cells.values() for mark in ".,")
        is_cut = rows.lines[0] > self.layout.first_line  # The sums are of more than these rows.
        if all(last.values()) and not is_cut and not any(map(_ends_in_total, columns)):
            return rows
        caution(f"{self.place(rows.lines[-1])} is a {word!r} row, so it was skipped.")
        return rows.take(np.arange(len(rows) - 1))


def _ends_in_total(values: Array) -> bool:
    above = values[:-1][~np.isnan(values[:-1])]
    return len(above) > 0 and any(np.isclose(values[-1], [above.sum(), above.mean()], 0.005))
