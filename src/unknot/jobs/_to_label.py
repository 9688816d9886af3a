"""``to-label.csv``: picked rows go out to a spreadsheet, and come back with labels.

A spreadsheet rounds numbers and rewrites dates, so all that must survive is in one word per row,
its key. That holds the design, and a digest of the row as it stands in the target.
"""

import difflib
import hashlib
import re
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import IO, NamedTuple, Self

import numpy as np
import polars as pl

from unknot import io
from unknot._errors import InputError
from unknot._labels import MISSING, describe
from unknot._typing import Floats, Ints
from unknot.estimate.few_labels._picking import Picked

ROW, LABEL, KEY = "row", "label", "unknot_key"
# The chance of being picked, the round, and the digest.
_KEY = re.compile(r"k([0-9a-f]{16})r([0-9]+)x([0-9a-f]{8})")
_BY_HAND = (0.0, 0.0)


@dataclass(frozen=True)
class Labelled:
    """The target rows that some label files name, each once and in the files' order."""

    rows: Ints
    codes: Ints
    """``MISSING`` where the label was left empty. Codes past the classes index ``unknown``."""
    unknown: list[str]
    design: Floats
    """Each row's chance of being picked, and its round. Both are 0 if it was chosen by hand."""

    @property
    def answered(self) -> Ints:
        return self.rows[self.codes != MISSING]

    def among(self, positions: Ints) -> tuple[Ints, Picked | None]:
        """The labels and the design, for the ascending ``positions``, which include ``rows``."""
        at, codes = np.searchsorted(positions, self.rows), np.full(len(positions), MISSING)
        codes[at] = self.codes
        chances, rounds = self.design.T
        if not (drawn := rounds > 0).any():
            return codes, None
        # Picks come from a sample of a large file. Only the ratios of their chances are used.
        return codes, Picked(at[drawn], chances[drawn], rounds[drawn].astype(int), len(positions))

    def joined(self, picked: Picked, positions: Ints) -> Self:
        """With a further round, that was picked among ``positions``."""
        rows = positions[picked.rows]
        kept, code = ~np.isin(self.rows, rows), dict(zip(self.rows, self.codes, strict=True))
        return replace(
            self,
            rows=np.r_[self.rows[kept], rows],
            codes=np.r_[self.codes[kept], [code.get(row, MISSING) for row in rows]],
            design=np.r_[self.design[kept], np.c_[picked.probabilities, picked.rounds]],
        )


class _Entry(NamedTuple):
    place: str
    name: str | None
    design: tuple[float, float]


def write_rows(
    file: IO[bytes],
    target: io.Table,
    label: str | None,
    rows: Ints,
    design: Floats,
    earlier: Sequence[io.Table] = (),
) -> None:
    """``rows`` in their order. Those in ``earlier`` keep all that was typed there."""
    count, cells = target.count_rows(), _without(label, target, _cells(target, rows))
    keys = [
        _key(row, count, numbers, values) if numbers[1] else ""
        for row, numbers, *values in zip(rows, design, *cells.values(), strict=True)
    ]
    name = label or LABEL
    columns = {ROW: [str(row + 1) for row in rows], name: [""] * len(rows)}
    columns |= {_heading(column, name): values for column, values in cells.items()}
    copied, position = {*columns, KEY}, {row: index for index, row in enumerate(rows)}
    for table in earlier:
        old, answers = table.take(), _label_column(table, label, cells)
        order = [position[row] for row in _positions(old, target.name, count)]
        ours = set(map(table.find, copied))
        own = {column: column for column in table.columns if column not in ours}
        for column, heading in (own | {answers: name}).items():
            typed = columns.setdefault(heading, [""] * len(rows))
            for index, value in zip(order, io.as_text(old.cells[column]), strict=True):
                typed[index] = value or typed[index]
    columns[KEY] = keys
    # Excel takes a file for UTF-8 only if it starts with this mark.
    file.write(b"\xef\xbb\xbf" * (not all("".join(v).isascii() for v in columns.values())))
    io.write_csv(
        file, {n: pl.Series([v or None for v in c], dtype=pl.String) for n, c in columns.items()}
    )


def open_labels(path: str) -> io.Table:
    """It has been through a spreadsheet, so the target's dialect says nothing about it."""
    table = io.open_table(path, io.Dialect(header=True), [ROW, KEY])
    if not table.find(ROW):
        raise InputError(
            f"{table.name} has no column {ROW!r} with each row's position in the target, from 1. "
            f"{table.choices} unknot pick writes such a file."
        )
    return table


def is_started(table: io.Table, label: str | None) -> bool:
    """Whether a label, or anything else that unknot did not write, may be in it."""
    column = table.find(LABEL) or (label and table.find(label))
    if not column or table.columns[-1] != KEY:
        return True
    return bool((io.as_text(table.take().cells[column]) != "").any())


def read_labelled(
    paths: Sequence[str],
    target: io.Table,
    label: str | None,
    classes: Sequence[str],
    *,
    new_classes: bool = False,
) -> Labelled:
    """Join label files for ``target``, whose own label column, if it has one, is ``label``."""
    found: dict[int, _Entry] = {}
    for path in paths:
        for row, entry in _read(open_labels(path), target, label, classes, new_classes):
            first = found.get(row, entry)
            if first.name and entry.name and first.name != entry.name:
                raise InputError(
                    f"Row {row + 1} of {target.name} is labelled {first.name!r} in {first.place}, "
                    f"but {entry.name!r} in {entry.place}. Keep one of them."
                )
            named, drawn = first if first.name else entry, first if first.design[1] else entry
            found[row] = named._replace(design=drawn.design)
    entries = list(found.values())
    unknown = sorted({entry.name for entry in entries if entry.name} - set(classes))
    code = {name: index for index, name in enumerate([*classes, *unknown])}
    return Labelled(
        rows=np.array(list(found), int),
        codes=np.array([code[entry.name] if entry.name else MISSING for entry in entries], int),
        unknown=unknown,
        design=np.array([entry.design for entry in entries]).reshape(-1, 2),
    )


def _read(
    table: io.Table, target: io.Table, label: str | None, classes: Sequence[str], new_classes: bool
) -> list[tuple[int, _Entry]]:
    sheet, count = table.take(), target.count_rows()
    rows = _positions(sheet, target.name, count)
    cells = _cells(target, rows)
    column = _label_column(table, label, cells)
    names = _names(sheet, column, classes, new_classes)
    kept = {name: own for name in cells if (own := table.find(_heading(name, column)))}
    unlabelled = _without(label, target, cells)
    key_column = table.find(KEY)
    keys = io.as_text(sheet.cells[key_column]).to_list() if key_column else [""] * len(rows)
    if not any(keys):
        _check_cells(sheet, target.name, {own: cells[name] for name, own in kept.items()})

    entries = []
    for index, (row, key) in enumerate(zip(rows.tolist(), keys, strict=True)):
        place, design = table.place(sheet.lines[index]), _BY_HAND
        if key.strip():
            if not (parts := _KEY.fullmatch(key.strip().lower())):
                raise InputError(f"{place}: its {KEY} was changed. Restore it, or empty the cell.")
            design = struct.unpack(">d", bytes.fromhex(parts[1]))[0], float(parts[2])
            # The sheet may have lost columns since, or else the target may have gained some.
            views = ([cells[name][index] for name in shown] for shown in (unlabelled, kept))
            if not any(parts[0] == _key(row, count, design, view) for view in views):
                raise InputError(
                    f"{place} was not picked as row {row + 1} of {target.name}. These labels are "
                    "for another file, or that file has changed, or only some columns were sorted. "
                    "Use the file that unknot pick was given, or pick anew with another --out."
                )
        entries.append((row, _Entry(place, names[index], design)))
    return entries


def _positions(sheet: io.Rows, target: str, count: int) -> Ints:
    column = sheet.table.require(ROW, "--labels")
    # A whole number can only have a mark in it to group its thousands, or before zeros.
    written = io.as_text(sheet.cells[column]).str.strip_chars()
    digits = written.str.replace_all(r"[.,\s'](\d{3})", "$1").str.replace(r"[.,]0*$", "")
    positions = digits.cast(pl.Int64, strict=False).fill_null(0).to_numpy()
    for index in np.flatnonzero((positions < 1) | (positions > count)):
        raise InputError(
            f"{sheet.place(int(index), column)}: {written[int(index)]!r} is not a row of {target}, "
            f"which has rows 1 to {count:,}. Are these labels for another file?"
        )
    return positions - 1


def _label_column(table: io.Table, label: str | None, shown: Iterable[str]) -> str:
    """The usual name, the target's own, or the only column that the target lacks."""
    if found := table.find(LABEL) or (label and table.find(label)):
        return found
    known = {table.find(_heading(name, LABEL)) for name in shown}
    others = [name for name in table.columns if name not in {*known, *map(table.find, (ROW, KEY))}]
    if len(others) != 1:
        raise InputError(f"{table.name} has no column {label or LABEL!r}. {table.choices}")
    return others[0]


def _names(
    sheet: io.Rows, column: str, classes: Sequence[str], new_classes: bool
) -> list[str | None]:
    # A spreadsheet drops the zeros of 007, and may keep the apostrophe that defuses a formula.
    meanings = {f"'{name}": name for name in classes}
    short = [name.lstrip("0") or "0" for name in classes]
    meanings |= {s: name for s, name in zip(short, classes, strict=True) if short.count(s) == 1}
    meanings |= {name: name for name in classes}
    labels = io.read_labels(sheet.table, column, list(meanings))
    if labels is None:
        return [None] * len(sheet)
    for code, name in enumerate(labels.unknown, len(meanings)):
        close = difflib.get_close_matches(name, classes, n=1, cutoff=0.75)
        if close or not new_classes:
            raise InputError(
                f"{sheet.place(int(np.argmax(labels.codes == code)), column)}: {name!r} is not one "
                f"of the classes {describe(classes)}. "
                + (f"Did you mean {close[0]!r}?" if close else "A new class goes in the source.")
            )
    names = [*meanings.values(), *labels.unknown]
    return [None if code == MISSING else names[code] for code in labels.codes]


def _check_cells(sheet: io.Rows, target: str, cells: dict[str, list[str]]) -> None:
    """Without keys, copied cells are the only sign of which file the rows came from."""
    alike = [
        _plain(ours) == _plain(theirs)
        for column, values in cells.items()
        for ours, theirs in zip(values, io.as_text(sheet.cells[column]), strict=True)
    ]
    if alike and np.mean(alike) < 0.5:
        raise InputError(
            f"{sheet.table.name}: most cells differ from those in the same rows of {target}. These "
            f"labels are for another file, or {ROW!r} does not count the data rows from 1."
        )


def _cells(target: io.Table, rows: Ints) -> dict[str, list[str]]:
    distinct, order = np.unique(rows, return_inverse=True)
    return {
        name: io.as_text(cells).gather(order).to_list()
        for name, cells in target.take(distinct).cells.items()
        if not cells.dtype.is_nested()
    }


def _without(
    label: str | None, target: io.Table, cells: dict[str, list[str]]
) -> dict[str, list[str]]:
    hidden = label and target.find(label)
    return {name: values for name, values in cells.items() if name != hidden}


def _heading(column: str, label: str) -> str:
    return f"input_{column}" if column.lower() in (ROW, KEY, LABEL, label.lower()) else column


def _key(row: int, count: int, design: Iterable[float], cells: Iterable[str]) -> str:
    chance, number = design
    start = f"k{struct.pack('>d', chance).hex()}r{number:.0f}"
    text = repr((start, int(row), count, sorted(map(_plain, cells))))
    return f"{start}x{hashlib.blake2b(text.encode(), digest_size=4).hexdigest()}"


def _plain(cell: str) -> str:
    """The same for a cell however its table was saved."""
    try:
        return f"{float(cell.replace(',', '.')):.6g}"
    except ValueError:
        return cell.strip().removeprefix("'").casefold()
