"""The columns that a model reads, and how a table's cells become its data frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot._labels import describe
from unknot._storable import storable
from unknot.data._cells import are_limits, as_text, is_scalar, match_names
from unknot.data._feature import Feature
from unknot.data._roles import is_id_name
from unknot.data._tally import Tally
from unknot.io.tables._table import Table, TableRows, caution, counted


@storable("io.schema")
@dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    columns: tuple[str, ...]
    """Every column of the first source, in order, for tables that match by position."""
    named: bool = True
    label: str | None = None
    ids: tuple[str, ...] = ()

    @property
    def expected(self) -> tuple[str, ...]:
        """The names to look for in a header."""
        return self.columns if self.named else ()


def match_columns(schema: Schema, table: Table) -> dict[str, str]:
    """The table's name for each of the schema's columns that it has."""
    by_name = match_names(schema.columns, table.columns, table.name)
    features = [feature.name for feature in schema.features]
    if not (schema.named and table.named) and not (table.named and len(by_name) > 1):
        unlabelled = [name for name in schema.columns if name != schema.label]
        for names in (schema.columns, unlabelled, features):
            if len(names) == len(table.columns):
                if schema.named or table.named:
                    table.note("columns were matched by position, as one file has no header.")
                return dict(zip(names, table.columns, strict=True))
        raise InputError(
            f"{table.name} has {counted(len(table.columns), 'column')}, but the source has "
            f"{len(unlabelled)} and the label. Without headers, columns match by position: give "
            "both files the same columns, or a header."
        )
    if schema.label and table.label:
        by_name.setdefault(schema.label, table.label)
    absent = [name for name in features if name not in by_name]
    if absent and not (table.sparse and all(name.startswith("feature_") for name in absent)):
        raise InputError(
            f"{table.name} lacks the column{'s' * (len(absent) > 1)} {describe(absent)}. "
            f"{table.suggest(absent[0]) if len(absent) == 1 else ''}Its columns are "
            f"{describe(table.columns)}. Add what is missing, or adapt with --drop."
        )
    return by_name


class TableEncoder:
    """Turns one table's rows into a frame of the schema's features, with numbers parsed."""

    def __init__(self, schema: Schema, table: Table) -> None:
        self.schema, self.table = schema, table
        self.names = match_columns(schema, table)
        self._tallies = [Tally(feature) for feature in schema.features]
        self.label = self.names.get(schema.label or "")
        """The table's label column, if it has one."""
        own = [name for name in table.columns if name not in self.names.values()]
        asked = [self.names.get(name) or table.find(name) for name in schema.ids]
        found = [name for name in own if is_id_name(name) or name in table.unnamed]
        self.ids = [name for name in dict.fromkeys([*asked, *found]) if name]
        """The table's id columns."""
        if unused := [name for name in own if name not in self.ids]:
            table.note(f"ignored {describe(unused)}, which the source lacks.")

    @property
    def columns(self) -> list[str]:
        """The table's feature columns."""
        return [self.names[f.name] for f in self.schema.features if f.name in self.names]

    def encode(self, rows: TableRows) -> pl.DataFrame:
        return pl.DataFrame({t.feature.name: self._read(t, rows) for t in self._tallies})

    def frames(self) -> Iterator[tuple[dict[str, pl.Series], pl.DataFrame]]:
        """The ids and the features of each chunk."""
        for rows in self.table.chunks([*self.columns, *self.ids]):
            yield rows.of(self.ids).cells, self.encode(rows)

    def _read(self, tally: Tally, rows: TableRows) -> pl.Series:
        if not (column := self.names.get(tally.feature.name)):  # A sparse file may never name it.
            return pl.Series(np.zeros(len(rows)))
        cells, kind = rows.cells[column], tally.feature.kind
        if not is_scalar(cells):
            raise InputError(
                f"{self.table.name}: column {column!r} holds {cells.dtype}, but a feature needs "
                "one number or word in each cell. Convert it, or adapt with --drop."
            )
        mark = rows.decimal_mark(column) if kind == "number" else None
        values = pl.Series(tally.read(cells, lambda at: rows.place(at, column), mark))
        if kind == "number" and cells.dtype == pl.String:
            for limit in cells.filter(are_limits(cells.fill_null("")))[:1]:
                self.table.note(f"in {column!r}, a limit like {limit!r} counts as that number.")
        if kind == "flag":
            return values.fill_nan(None).cast(pl.Boolean)
        return values if kind == "number" else as_text(cells).set(values.is_nan(), None)

    def check(self) -> None:
        for tally in self._tallies:
            tally.check()

    def finish(self) -> dict[str, int]:
        """Warn of odd cells, start the tallies afresh, and return each column's missing cells."""
        tallies, self._tallies = self._tallies, [Tally(f) for f in self.schema.features]
        for tally in tallies:
            tally.report()
            if tally.missing == tally.rows > 1 and not tally.odd:
                column = self.names[tally.feature.name]
                caution(f"{self.table.name}: column {column!r} is empty, so it counts as missing.")
        return {tally.feature.name: tally.missing for tally in tallies if tally.missing}
