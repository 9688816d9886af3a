"""Labels in a table of their own, joined to a log's rows by id."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot._labels import describe
from unknot._typing import Array
from unknot.data._cells import as_text
from unknot.io._classes import canonical, is_gap
from unknot.io.tables._table import NoRowsError, Table, TableRows, caution, counted


class JoinCounts(NamedTuple):
    """Rows of the log, and then of the outcomes."""

    matched: int
    unmatched_rows: int
    repeated_rows: int
    unmatched_outcomes: int
    repeated_outcomes: int

    def __str__(self) -> str:
        return (
            f"The outcomes label {counted(self.matched, 'row')}, and leave {self.unmatched_rows:,} "
            f"without a label. Repeated ids: {self.repeated_rows:,} in the log, where each row "
            f"counts, and {self.repeated_outcomes:,} in the outcomes. "
            f"Outcomes for no row: {self.unmatched_outcomes:,}."
        )


class Outcomes:
    """Each id's label. Ids are kept as 64-bit hashes, since there may be tens of millions."""

    def __init__(self, tables: Sequence[Table], ids: Sequence[str], label: str) -> None:
        first = self._first = tables[0]
        self._ids = [name for name in first.listed(ids) if first.find(name)]
        if not self._ids:
            wanted = f"has no column {describe(ids)}" if ids else "is joined by id"
            raise InputError(f"{first.name} {wanted}. Name that with --id. {first.choices}")
        self.label = first.require(label, "--label")
        keys, codes, names = [np.empty(0, np.uint64)], [np.empty(0, np.uint32)], [pl.Series([""])]
        self._n_blank = 0
        for own, labels, _ in self._labelled_rows(tables):
            keys.append(own)
            # A label's code is its place among each chunk's distinct ones. Code 0 is for none.
            codes.append(labels.rank("dense").to_numpy() + sum(map(len, names)) - 1)
            names.append(labels.unique().sort())
        self._names = pl.concat(names, rechunk=True)
        order = np.argsort(every := np.concatenate(keys))
        self._keys, self._codes = every[order], np.concatenate(codes)[order]
        again = np.flatnonzero(self._keys[1:] == self._keys[:-1]) + 1
        earlier, later = (self._names.gather(self._codes[at]) for at in (again - 1, again))
        for at in (earlier != later).arg_true():
            if canonical(earlier[at]).casefold() != canonical(later[at]).casefold():
                raise self._conflict(tables, self._keys[again[at]])
        self._n_repeated = len(again)
        self._is_used = np.zeros(len(self._keys), bool)
        self._logged: list[Array] = []
        self._n_rows = self._n_matched = 0

    def _labelled_rows(
        self, tables: Sequence[Table]
    ) -> Iterator[tuple[Array, pl.Series, TableRows]]:
        for table in tables:
            ids = [table.require(name, "--id") for name in self._ids]
            label = table.require(self.label, "--label")
            try:
                for rows in table.chunks([*ids, label]):
                    (keys, has_id), text = _keys(rows, ids), as_text(rows.cells[label])
                    text = text.str.strip_chars()
                    short = text.filter(text.str.len_bytes() < 5).unique()
                    has_label = ~text.is_in([*filter(is_gap, short)]).to_numpy()
                    self._n_blank += int(np.sum(has_label & ~has_id))
                    kept = np.flatnonzero(has_id & has_label)
                    yield keys[kept], text.gather(kept), rows.take(kept)
            except NoRowsError:  # No label has come yet.
                continue

    def _conflict(self, tables: Sequence[Table], key: int) -> InputError:
        found: dict[str, str] = {}
        for keys, labels, rows in self._labelled_rows(tables):
            for at in np.flatnonzero(keys == key).tolist():
                found.setdefault(labels[at], rows.table.place(rows.lines[at]))
                name = ", ".join(as_text(cells)[at] for cells in [*rows.cells.values()][:-1])
        sides = " and ".join(f"{label!r} ({place})" for label, place in [*found.items()][:3])
        return InputError(f"The id {name!r} has the labels {sides}. Keep one.")

    def joined(self, table: Table, is_counted: bool = True) -> Table:
        """The table, with the label as one more column."""
        ids, codes = [table.require(name, "--id") for name in self._ids], []
        for rows in table.chunks(ids):
            keys, has_id = _keys(rows, ids)
            at = np.searchsorted(self._keys, keys)
            is_found = has_id & (at < len(self._keys))
            is_found[is_found] = self._keys[at[is_found]] == keys[is_found]
            self._is_used[at[is_found]] = True
            codes.append(np.zeros(len(at), np.uint32))
            codes[-1][is_found] = self._codes[at[is_found]]
            if is_counted:
                self._logged.append(keys[has_id])
                self._n_rows += len(keys)
                self._n_matched += int(is_found.sum())
        if table.find(self.label):
            table.note("its own labels are passed over, since --outcomes was given.")
        return _Joined(table, self.label, self._names, np.concatenate(codes))

    def counts(self) -> JoinCounts:
        """Of all that was joined. Warns of what would mislead."""
        logged = np.sort(np.concatenate(self._logged))
        n_repeated = int(np.sum(logged[1:] == logged[:-1]))
        if len(self._keys) and not self._n_matched:
            caution(f"No id of {self._first.name} is in the target, so no row has a label.")
        if n_repeated:
            caution(f"The log repeats an earlier id in {counted(n_repeated, 'row')}. Each counts.")
        unused = int(np.sum(~self._is_used)) - self._n_repeated + self._n_blank
        unlabelled = self._n_rows - self._n_matched
        return JoinCounts(self._n_matched, unlabelled, n_repeated, unused, self._n_repeated)


def _keys(rows: TableRows, columns: Sequence[str]) -> tuple[Array, Array]:
    """Each row's key, and whether it has an id. A table with gaps writes 17 as 17.0."""
    parts = {
        str(j): as_text(rows.cells[name]).str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "${1}")
        for j, name in enumerate(columns)
    }
    has_id = np.all([(part != "").to_numpy() for part in parts.values()], axis=0)
    return pl.DataFrame(parts).hash_rows().to_numpy(), has_id


class _Joined(Table):
    def __init__(self, table: Table, label: str, texts: pl.Series, codes: Array) -> None:
        self._table, self._label = table, table.find(label) or label
        self._texts, self._codes = texts, codes
        names = list(dict.fromkeys([*table.columns, self._label]))
        super().__init__(table.name, names, table._decimal)
        self.unit, self.usual_decimal, self.notes = table.unit, table.usual_decimal, table.notes

    def _read(self, columns: Sequence[str]) -> Iterator[TableRows]:
        start, own = 0, [name for name in columns if name != self._label]
        for rows in self._table.chunks(own or self._table.columns[:1]):
            labels = self._texts.gather(self._codes[start : start + len(rows)])
            cells = rows.cells | {self._label: labels}
            yield TableRows(self, {name: cells[name] for name in columns}, rows.lines)
            start += len(rows)

    def place(self, line: int, column: str | None = None) -> str:
        if column == self._label:
            return f"The outcome of {super().place(line)}"
        return super().place(line, column)
