"""The columns that a model reads, and how a table's cells become its data frame."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot._labels import describe
from unknot._storable import storable
from unknot.data._cells import as_text, is_scalar, match_names
from unknot.data._feature import Feature
from unknot.data._roles import is_id_name
from unknot.io.tables._table import Rows, Table, caution, counted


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


@dataclass
class Tally:
    """What was missing, stray or new in the rows encoded so far."""

    rows: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    odd: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[tuple[int, str]]] = field(default_factory=dict)


class Encoder:
    """Turns one table's rows into a frame of the schema's features, with numbers parsed."""

    def __init__(self, schema: Schema, table: Table) -> None:
        self.schema, self.table = schema, table
        self.names = match_columns(schema, table)
        self.tally = Tally()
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

    def encode(self, rows: Rows) -> pl.DataFrame:
        self.tally.rows += len(rows)
        return pl.DataFrame({f.name: self._parse(f, rows) for f in self.schema.features})

    def _parse(self, feature: Feature, rows: Rows) -> pl.Series:
        if not (column := self.names.get(feature.name)):  # A sparse file that never mentions it.
            return pl.Series(np.zeros(len(rows)))
        cells = rows.cells[column]
        if not is_scalar(cells):
            raise InputError(
                f"{self.table.name}: column {column!r} holds {cells.dtype}, but a feature needs "
                "one number or word in each cell. Convert it, or adapt with --drop."
            )
        if feature.kind == "number":
            numbers = rows.numbers(column)
            values, odd = numbers.values, numbers.stray
            if odd.any():
                values, odd = feature.with_flags(as_text(cells).to_numpy(), values, odd)
            if limit := self.table.limits.get(column):
                self.table.note(f"in {column!r}, a limit like {limit!r} counts as that number.")
        else:
            values, odd = feature.read(as_text(cells).to_numpy())
        missing = np.isnan(values)
        self.tally.missing[feature.name] += int(missing.sum())
        if odd.any():
            self.tally.odd[feature.name] += int(odd.sum())
            examples = self.tally.examples.setdefault(feature.name, [])
            for at in np.flatnonzero(odd)[: 3 - len(examples)]:
                examples.append((int(rows.lines[at]), as_text(cells)[int(at)][:60]))
        if feature.kind == "flag":
            return pl.Series(values, nan_to_null=True).cast(pl.Boolean)
        if feature.kind == "number":
            return pl.Series(values)
        return as_text(cells).set(pl.Series(missing), None)

    def check(self) -> None:
        """Refuse a column of numbers that holds mostly something else here."""
        for feature in self.schema.features:
            odd, missing = self.tally.odd[feature.name], self.tally.missing[feature.name]
            if feature.kind in _WANTED and odd > max(self.tally.rows - missing, 2):
                line, value = self.tally.examples[feature.name][0]
                raise InputError(
                    f"{self.table.place(line, self.names[feature.name])}: {value!r} is not "
                    f"{_WANTED[feature.kind]}, nor is most of this column, unlike in the source. "
                    "Write it as the source does, or adapt with --drop."
                )

    def finish(self) -> dict[str, int]:
        """Warn of odd cells, start the tally afresh, and return each column's missing cells."""
        self.check()
        tally, self.tally = self.tally, Tally()
        for feature in self.schema.features:
            column = self.names.get(feature.name)
            if odd := tally.odd[feature.name]:
                self._warn(feature, column, odd, tally.examples[feature.name])
            elif tally.missing[feature.name] == tally.rows > 1:
                caution(f"{self.table.name}: column {column!r} is empty, so it counts as missing.")
        return dict(+tally.missing)

    def _warn(
        self, feature: Feature, column: str | None, count: int, examples: list[tuple[int, str]]
    ) -> None:
        (line, value), *others = examples
        place = self.table.place(line, column)
        if feature.kind == "category":
            caution(
                f"{place}: {value!r} is not among the categories in use. "
                f"{counted(count, 'such cell')} counted as none of them."
            )
            return
        more = ", ".join(f"{text!r} in {self.table.unit} {number}" for number, text in others)
        rest = f" The same goes for {count - 1:,} more, such as {more}." if others else ""
        caution(
            f"{place}: {value!r} is not {_WANTED[feature.kind]}, so it counts as missing.{rest}"
        )


_WANTED = {"number": "a finite number", "flag": "true or false"}
