"""A table or a view of a database."""

import io
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from unknot._addresses import without_password
from unknot._errors import InputError
from unknot._labels import describe
from unknot.io import _limits
from unknot.io._database import transaction
from unknot.io.tables._table import Dialect, Table, TableRows

if TYPE_CHECKING:
    from sqlalchemy import Connection, Inspector


class SqlTable(Table):
    """Read by one query, into a nameless scratch file, so that every pass sees the same rows.

    Cells come as text, and are then read as those of a CSV are. SQLite allows any type in any cell.
    """

    def __init__(self, url: str, dialect: Dialect) -> None:
        name = without_password(url)
        if "#" not in name or name.endswith("#"):
            raise InputError(f"{name} names no table. Add it, as in {name.rstrip('#')}#predictions")
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._copy.close)
        self._ends = [0]
        with transaction(name, has_table=True) as connection:
            self._fetch(connection, name, dialect)

    def _fetch(self, connection: "Connection", name: str, dialect: Dialect) -> None:
        import sqlalchemy as sql

        inspector = sql.inspect(connection)
        table, schema = _located(inspector, name)
        names = [column["name"] for column in inspector.get_columns(table, schema)]
        super().__init__(name, names, dialect.decimal)
        columns: dict[str, Any] = {own: sql.column(sql.quoted_name(own, True)) for own in names}
        key = inspector.get_pk_constraint(table, schema)["constrained_columns"]
        source = sql.table(sql.quoted_name(table, True), *columns.values(), schema=schema)
        cells = (sql.cast(c, sql.Text).label(f"c{j}") for j, c in enumerate(source.columns))
        query = sql.select(*cells).order_by(*(columns[own] for own in key))
        types, count = {str(j): pl.String for j in range(len(names))}, 0
        result = connection.execute(query.execution_options(yield_per=self.chunk_rows // 4 + 1))
        for rows in result.partitions():
            _limits.ROWS.check(count := count + len(rows), name)
            frame = pl.DataFrame(list(zip(*rows, strict=True)), types, orient="col")
            frame.write_parquet(part := io.BytesIO(), compression="lz4", statistics=False)
            self._ends.append(self._ends[-1] + self._copy.write(part.getbuffer()))

    def _read(self, columns: Sequence[str]) -> Iterator[TableRows]:
        count, positions = 0, [str(self.columns.index(name)) for name in columns]
        for start, end in zip(self._ends, self._ends[1:], strict=False):
            self._copy.seek(start)
            frame = pl.read_parquet(self._copy.read(end - start), columns=positions)
            cells = {name: frame[at] for name, at in zip(columns, positions, strict=True)}
            yield TableRows(self, cells, np.arange(len(frame), dtype=np.int32) + count + 1)
            count += len(frame)


def _located(inspector: "Inspector", name: str) -> tuple[str, str | None]:
    """The table and its schema, from ``#table`` or ``#schema.table``."""
    wanted = name.rpartition("#")[2]
    if inspector.has_table(wanted):
        return wanted, None
    schema, _, table = wanted.partition(".")
    if table and schema in inspector.get_schema_names() and inspector.has_table(table, schema):
        return table, schema
    known = sorted([*inspector.get_table_names(), *inspector.get_view_names()])
    raise InputError(
        f"{name}: there is no table or view {wanted!r}. "
        + (f"There are {describe(known, 20)}." if known else "The database has none.")
    )
