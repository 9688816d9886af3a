"""Columns of amounts, and whether a label column holds those or classes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from unknot._errors import InputError
from unknot._labels import MOST_CODES
from unknot._typing import Floats, Ints
from unknot.data._cells import as_text
from unknot.data._feature import read_numbers
from unknot.io._classes import is_gap
from unknot.io.tables._table import Table, TableRows, caution, counted

Task = Literal["classification", "regression"]
_MOST_CLASSES, _SEEN_ROWS, _MOST_STRAY, _SHORTEST_TAIL = 20, 100_000, 0.05, 5


def amounts_in(rows: TableRows, column: str, may_be_missing: bool = True) -> Floats:
    """With NaN for an empty cell. Any other cell that is no finite number is an error."""
    if (cells := rows.cells[column]).dtype.is_nested():
        raise InputError(f"{rows.table.name}: column {column!r} holds lists, not single values.")
    values, stray = read_numbers(cells, rows.decimal_mark(column))
    for at in np.flatnonzero(stray | (np.isnan(values) & (not may_be_missing))).tolist():
        if not (is_gap(cell := as_text(cells[at : at + 1])[0]) and may_be_missing):
            remedy = "Correct it, or empty the cell." if may_be_missing else "Remove the row."
            raise InputError(f"{rows.place(at, column)}: {cell!r} is not a finite number. {remedy}")
    return values


def read_amounts(table: Table, column: str, may_be_missing: bool = True) -> tuple[Floats, Ints]:
    """Every row's number, and its line."""
    parts = [(amounts_in(r, column, may_be_missing), r.lines) for r in table.chunks([column])]
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def read_source_amounts(table: Table, column: str) -> Floats:
    y, lines = read_amounts(table, column)
    if (missing := np.isnan(y)).all():
        raise InputError(f"{table.name} has no labels in {column!r}. Pass it as the --target.")
    if missing.any():
        caution(
            f"Left out {counted(int(missing.sum()), 'source row')} with no label, the first at "
            f"{table.place(lines[missing.argmax()], column)}."
        )
    return y


def find_task(columns: Sequence[tuple[Table, str]], expects_classes: bool = False) -> Task:
    """From the first rows of the sources' label columns. Raises if they could be either, unless
    an option ``expects_classes``."""
    parts, n_words = [], 0
    for table, column in columns:
        rows = next(table.chunks([column]))
        if (
            cells := rows.cells[column][:_SEEN_ROWS]
        ).dtype.is_nested() or cells.dtype.is_temporal():
            return "classification"
        values, stray = read_numbers(cells, table.decimal_marks.get(column) or ".")
        is_code = as_text(cells).str.contains(r"^0\d+$").to_numpy()
        parts.append(values[~np.isnan(values) & ~is_code])
        n_words += int(np.sum(stray | is_code))
    values, counts = np.unique(np.concatenate(parts), return_counts=True)
    if n_words > _MOST_STRAY * counts.sum() or len(values) <= 2:
        return "classification"
    are_whole = bool(np.all(values == values.round()))
    if not are_whole and len(values) > min(_MOST_CLASSES, counts.sum() / 3):
        return "regression"
    # Classes are numbered without gaps, and no class has just a row or two.
    is_numbering = are_whole and values[0] in (0, 1) and np.ptp(values) < 1.1 * len(values)
    are_even = 2 * counts.min() >= counts.mean()
    # A count falls away from its commonest value to a long, thin tail.
    tail = counts[counts.argmax() :]
    is_count = len(tail) > _SHORTEST_TAIL and tail[-2:].max() < tail[0] / 20
    is_count = is_count and bool(np.mean(np.diff(tail) <= 0) > 0.7)
    if (len(values) <= _MOST_CLASSES and not is_count) or (is_numbering and are_even):
        return "classification"
    if len(values) > MOST_CODES and not is_numbering and np.median(counts) < 5:
        return "regression"
    if expects_classes:
        return "classification"
    (table, column), first = columns[0], ", ".join(map("{:g}".format, values[:3]))
    raise InputError(
        f"{table.name}, column {column!r} holds {len(values):,} different numbers ({first}, …), "
        "which could be amounts or classes. Say which: --task regression or --task classification."
    )
