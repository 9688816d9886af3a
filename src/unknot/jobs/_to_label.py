"""``to-label.csv``: picked rows go out to a spreadsheet, and come back with labels.

A spreadsheet rounds numbers and rewrites dates, so all that must survive is in one word per row,
its key. That holds the design, and a digest of the row as it stands in the target.
"""

import hashlib
import re
import struct
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import gammaln

from unknot import io
from unknot._errors import InputError
from unknot._labels import MISSING, describe, doubt_of_new, misspelling
from unknot._typing import Floats, Ints
from unknot.data import as_text
from unknot.estimate import Picked

ROW, LABEL, KEY = "row", "label", "unknot_key"
# The chance of being picked, the round, the turn in that round's draw, and the digest.
_KEY = re.compile(r"k([0-9a-f]{16})r([0-9]+)(?:n([0-9]+))?x([0-9a-f]{8})")
# The last key of a fresh sheet goes on with a digest of the whole file.
_SEAL = re.compile(r"-s[0-9a-f]{8}$")
_PREDICTIONS = re.compile(r"prediction|proba_.+|error_chance", re.IGNORECASE)
_BY_HAND = (0.0, 0.0, 0.0)
_MOST_DELETED_SHARE, _LEAST_CHANCE = 0.05, 1e-5


@dataclass(frozen=True)
class SheetLabels:
    """The target rows that some label files name, each once and in the files' order."""

    rows: Ints
    codes: Ints
    """``MISSING`` where the label was left empty. Codes past the classes index ``unknown``.
    A regressor has no classes, so its labels are all there."""
    unknown: list[str]
    design: Floats
    """Each row's chance, its round and its turn in the draw. All are 0 if chosen by hand."""

    @property
    def answered(self) -> Ints:
        return self.rows[self.codes != MISSING]

    def among(self, positions: Ints) -> tuple[Ints, Picked | None]:
        """The labels and the design, for the ascending ``positions``, which include ``rows``."""
        at, codes = np.searchsorted(positions, self.rows), np.full(len(positions), MISSING)
        codes[at] = self.codes
        chances, rounds, turns = self.design.T
        order = np.lexsort((turns, rounds))
        if not len(drawn := order[rounds[order] > 0]):
            return codes, None
        # Picks come from a sample of a large file. Only the ratios of their chances are used.
        return codes, Picked(at[drawn], chances[drawn], rounds[drawn].astype(int), len(positions))

    def amounts(self, positions: Ints) -> tuple[Floats, Picked | None]:
        """As `among`, for labels that are numbers."""
        codes, picked = self.among(positions)
        return np.array([*map(float, self.unknown), np.nan])[codes], picked

    def teaching(self, classes: list[str]) -> tuple[list[str], Ints, Self]:
        """The classes with any new ones, each old one's place among them, and these labels so."""
        names = [*classes, *self.unknown]
        order = np.argsort(io.typed(names), kind="stable")
        places = np.argsort(order)
        codes = np.where(self.codes == MISSING, MISSING, places[self.codes])
        taught = replace(self, codes=codes, unknown=[])
        return [names[at] for at in order], places[: len(classes)], taught

    def joined(self, picked: Picked, positions: Ints) -> Self:
        """With a further round, that was picked among ``positions``."""
        rows = positions[picked.rows]
        kept, code = ~np.isin(self.rows, rows), dict(zip(self.rows, self.codes, strict=True))
        design = np.c_[picked.probabilities, picked.rounds, 1 + np.arange(len(rows))]
        return replace(
            self,
            rows=np.r_[self.rows[kept], rows],
            codes=np.r_[self.codes[kept], [code.get(row, MISSING) for row in rows]],
            design=np.r_[self.design[kept], design],
        )


class _Entry(NamedTuple):
    place: str
    name: str | None
    design: tuple[float, float, float]


def make_sheet(
    target: io.Table,
    label: str | None,
    rows: Ints,
    design: Floats,
    earlier: Sequence[io.Table] = (),
    outputs: Collection[str] = (),
) -> bytes:
    """``rows`` in their order. Those in ``earlier`` keep all that was typed there.

    The model's ``outputs`` are not shown, since they would sway whoever labels.
    """
    count, cells = target.count_rows(), _without(label, target, _cells(target, rows))
    keys = [
        _key(row, count, numbers, values) if numbers[1] else ""
        for row, numbers, *values in zip(rows, design, *cells.values(), strict=True)
    ]
    name = label or LABEL
    columns = {ROW: [str(row + 1) for row in rows], name: [""] * len(rows)}
    columns |= {
        _heading(column, name): values
        for column, values in cells.items()
        if column not in outputs and not _PREDICTIONS.fullmatch(column)
    }
    position = {row: index for index, row in enumerate(rows)}
    for table in earlier:
        old, answers = table.take(), _label_column(table, label, cells)
        order = [position[row] for row in _positions(old, target.name, count)]
        ours = {table.find(heading): heading for heading in (*columns, KEY)} | {answers: name}
        for column in table.columns:
            heading = ours.get(column, column)
            if heading == ROW:
                continue
            typed = keys if heading == KEY else columns.setdefault(heading, [""] * len(rows))
            for index, value in zip(order, as_text(old.cells[column]), strict=True):
                typed[index] = value or typed[index]
    columns[KEY] = keys
    file = BytesIO()
    io.write_csv(
        file, {n: pl.Series([v or None for v in c], dtype=pl.String) for n, c in columns.items()}
    )
    # Excel takes a file for UTF-8 only if it starts with this mark.
    sheet = b"\xef\xbb\xbf" * (not file.getvalue().isascii()) + file.getvalue()
    return sheet if earlier else _sealed(sheet.removesuffix(b"\n"))


def is_untouched(sheet: bytes) -> bool:
    """Whether it is a first round, to the byte as `make_sheet` made it."""
    return sheet == _sealed(sheet.rpartition(b"-s")[0])


def _sealed(sheet: bytes) -> bytes:
    return sheet + f"-s{_digest(sheet)}\n".encode()


def lost_words(old: bytes, new: bytes) -> list[str]:
    """What a new sheet would not keep of an old one, such as a title or a second comment."""
    # ASCII reads alike in any encoding, once UTF-16's zeros are gone.
    before, after = (s.replace(b"\0", b"").decode(errors="ignore").casefold() for s in (old, new))
    words = {*re.findall(r"\w+", before)} - {*re.findall(r"\w+", after)}
    in_ascii = after.encode("ascii", "ignore").decode()
    return sorted(word for word in words if word not in after and word not in in_ascii)


def open_labels(path: str) -> io.Table:
    """It has been through a spreadsheet, so the target's dialect says nothing about it."""
    table = io.open_table(path, io.Dialect(header=True), [ROW, KEY])
    if not table.find(ROW):
        raise InputError(
            f"{table.name} has no column {ROW!r} with each row's position in the target, from 1. "
            f"{table.choices} unknot pick writes such a file."
        )
    return table


def read_labelled(
    paths: Sequence[str],
    target: io.Table,
    label: str | None,
    classes: Sequence[str],
    *,
    trains: bool = False,
) -> SheetLabels:
    """Join label files for ``target``, whose own label column, if it has one, is ``label``.

    Without ``classes``, the labels are numbers.
    """
    found: dict[int, _Entry] = {}
    for path in paths:
        for row, entry in _read(open_labels(path), target, label, classes, trains):
            first = found.get(row, entry)
            if first.name and entry.name and first.name != entry.name:
                raise InputError(
                    f"Row {row + 1} of {target.name} is labelled {first.name!r} in {first.place}, "
                    f"but {entry.name!r} in {entry.place}. Keep one of them."
                )
            named, drawn = first if first.name else entry, first if first.design[1] else entry
            found[row] = named._replace(design=drawn.design)
    entries = list(found.values())
    _check_complete(entries, describe(paths))
    unknown = sorted({entry.name for entry in entries if entry.name} - set(classes))
    code = {name: index for index, name in enumerate([*classes, *unknown])}
    return SheetLabels(
        rows=np.array(list(found), int),
        codes=np.array([code[entry.name] if entry.name else MISSING for entry in entries], int),
        unknown=unknown,
        design=np.array([entry.design for entry in entries]).reshape(-1, 3),
    )


def _check_complete(entries: list[_Entry], files: str) -> None:
    """Any first few rows of a draw are a fair sample. Those that a filter left are not."""
    for number in {entry.design[1] for entry in entries if entry.name}:
        own = [entry for entry in entries if entry.design[1] == number]
        last, names = max(entry.design[2] for entry in own), {e.name for e in own if e.name}
        if (deleted := last - len(own)) > _MOST_DELETED_SHARE * last * (len(names) > 1):
            raise InputError(
                f"{files} lacks {deleted:,.0f} of the first {last:,.0f} picked rows, so the rest "
                "are no fair sample. Clear any filter, and save it with every row."
            )


def _read(
    table: io.Table, target: io.Table, label: str | None, classes: Sequence[str], trains: bool
) -> list[tuple[int, _Entry]]:
    sheet, count = table.take(), target.count_rows()
    rows = _positions(sheet, target.name, count)
    cells = _cells(target, rows)
    column = _label_column(table, label, cells)
    names = _names(sheet, column, classes, trains)
    kept = {name: own for name in cells if (own := table.find(_heading(name, column)))}
    unlabelled = _without(label, target, cells)
    # The sheet may lack some columns, or else the target may have gained some since.
    views = [[*unlabelled], [*kept]]
    views += [[name for name in unlabelled if name != new] for new in unlabelled if new not in kept]
    key_column = table.find(KEY)
    keys = as_text(sheet.cells[key_column]).to_list() if key_column else [""] * len(rows)

    entries = []
    for index, (row, key) in enumerate(zip(rows.tolist(), keys, strict=True)):
        place, design = table.place(sheet.lines[index]), _BY_HAND
        if key.strip():
            if not (parts := _KEY.fullmatch(_SEAL.sub("", key.strip().lower()))):
                raise InputError(f"{place}: its {KEY} was changed. Restore it, or empty the cell.")
            [chance] = struct.unpack(">d", bytes.fromhex(parts[1]))
            design = chance, float(parts[2]), float(parts[3] or 0)
            shown = ([cells[name][index] for name in view] for view in views)
            if not any(parts[0] == _key(row, count, design, values) for values in shown):
                raise InputError(
                    f"{place} was not picked as row {row + 1} of {target.name}. These labels are "
                    "for another file, or that file has changed, or only some columns were sorted. "
                    "Use the file that unknot pick was given, or pick anew with another --out."
                )
        entries.append((row, _Entry(place, names[index], design)))
    copied = {own: cells[name] for name, own in kept.items()}
    _check_cells(sheet, target.name, copied, has_keys=any(keys))
    _check_order([e for _, e in entries], f"{table.name}: column {column!r}", not classes)
    return entries


def _positions(sheet: io.TableRows, target: str, count: int) -> Ints:
    column = sheet.table.require(ROW, "--labels")
    # A whole number can only have a mark in it to group its thousands, or before zeros.
    written = as_text(sheet.cells[column]).str.strip_chars()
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
    sheet: io.TableRows, column: str, classes: Sequence[str], trains: bool
) -> list[str | None]:
    if not classes:
        return [None if np.isnan(x) else repr(x) for x in io.amounts_in(sheet, column).tolist()]
    # A spreadsheet drops the zeros of 007, and may keep the apostrophe that defuses a formula.
    meanings = {f"'{name}": name for name in classes}
    short = [name.lstrip("0") or "0" for name in classes]
    meanings |= {s: name for s, name in zip(short, classes, strict=True) if short.count(s) == 1}
    meanings |= {name: name for name in classes}
    labels = io.read_labels(sheet.table, column, list(meanings))
    if labels is None:
        return [None] * len(sheet)
    names = [*meanings.values(), *labels.unknown]
    counts = Counter(names[code] for code in labels.codes if code != MISSING)
    for code, name in enumerate(labels.unknown, len(meanings)):
        # Where a new label only counts as an error, nothing but a misspelling is refused.
        doubt = (
            doubt_of_new(name, counts, classes) if trains else misspelling(name, counts, classes)
        )
        if doubt:
            raise InputError(
                f"{sheet.place(int(np.argmax(labels.codes == code)), column)}: {name!r} is not one "
                f"of the classes {describe(classes)}. {doubt}"
            )
    return [None if code == MISSING else names[code] for code in labels.codes]


def _check_order(entries: list[_Entry], column: str, are_amounts: bool) -> None:
    """Rows that still stand as they were drawn cannot have their labels in blocks, by chance."""
    drawn = [entry for entry in entries if entry.name and entry.design[2]]
    turns, names = [entry.design[1:] for entry in drawn], np.array([e.name for e in drawn])
    sizes = np.unique(names, return_counts=True)[1]
    chance = gammaln(len(sizes) + 1) + gammaln(sizes + 1).sum() - gammaln(len(names) + 1)
    in_blocks = np.sum(names[1:] != names[:-1]) < len(sizes)
    if are_amounts:  # Every value may be a block, so it is their order that counts.
        steps, chance = np.diff(names.astype(float)), chance - gammaln(len(sizes) + 1) + np.log(2)
        in_blocks = np.all(steps >= 0) or np.all(steps <= 0)
    if turns == sorted(turns) and in_blocks and chance < np.log(_LEAST_CHANCE):
        raise InputError(f"{column} was sorted without the others. Undo that, or label anew.")


def _check_cells(
    sheet: io.TableRows, target: str, cells: dict[str, list[str]], *, has_keys: bool
) -> None:
    """A spreadsheet may respell the copied cells, but does not move them to other rows."""
    alike: list[bool] = []
    for column, values in cells.items():
        pairs = list(
            zip(map(_plain, values), map(_plain, as_text(sheet.cells[column])), strict=True)
        )
        alike += [ours == theirs for ours, theirs in pairs]
        gone, come = (Counter(pair[i] for pair in pairs if pair[0] != pair[1]) for i in (0, 1))
        if (gone & come).total() > 0.75 * gone.total() > 0:
            raise InputError(
                f"{sheet.table.name}: the cells of {column!r} belong to other rows of {target}, so "
                "only some columns were sorted. Undo that, or label anew."
            )
    # Without keys, the cells are the only sign of which file the rows came from.
    if alike and not has_keys and np.mean(alike) < 0.5:
        raise InputError(
            f"{sheet.table.name}: most cells differ from those in the same rows of {target}. These "
            f"labels are for another file, or {ROW!r} does not count the data rows from 1."
        )


def _cells(target: io.Table, rows: Ints) -> dict[str, list[str]]:
    distinct, order = np.unique(rows, return_inverse=True)
    return {
        name: as_text(cells).gather(order).to_list()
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
    chance, number, turn = design
    start = f"k{struct.pack('>d', chance).hex()}r{number:.0f}" + f"n{turn:.0f}" * bool(turn)
    text = repr((start, int(row), count, sorted(map(_plain, cells))))
    return f"{start}x{_digest(text.encode())}"


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=4).hexdigest()


def _plain(cell: str) -> str:
    """The same for a cell however its table was saved."""
    try:
        return f"{float(cell.replace(',', '.')):.6g}"
    except ValueError:
        return cell.strip().removeprefix("'").casefold()
