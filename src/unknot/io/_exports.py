"""A monitor's history, for dashboards: a table in a database, and Prometheus's text format."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from unknot._addresses import is_url, without_password
from unknot._errors import InputError
from unknot.io._database import require_extra, transaction

TABLE = "unknot_metrics"
Sample = tuple[Mapping[str, str], float]


def write_history(database: str, history: pl.DataFrame) -> None:
    """Replace the periods that differ, in one transaction. Any that ``history`` lacks stay."""
    name = without_password(database)
    if not is_url(name) and re.search(r"\b(password|dbname|host)=|^postgres(ql)?:", name):
        raise InputError(
            "--history takes a path, or a URL such as postgresql://user@host/database."
        )
    if is_url(database) and "#" in name:
        raise InputError(f"--history takes a database, and writes {TABLE}. Remove the # in {name}.")
    with transaction(name, has_table=False) as connection:
        import sqlalchemy as sql

        kinds = {pl.String: sql.Text, pl.Float64: sql.Double, pl.Int64: sql.BigInteger}
        columns: list[sql.Column[Any]] = [
            sql.Column(own, kinds.get(type(kind), sql.DateTime))
            for own, kind in history.schema.items()
        ]
        key = sql.PrimaryKeyConstraint("period", "segment", "metric")
        table = sql.Table(TABLE, sql.MetaData(), *columns, key)
        table.create(connection, checkfirst=True)
        stored = {tuple(row) for row in connection.execute(table.select())}
        differing = {row[0] for row in stored.symmetric_difference(history.rows())}
        if len(rows := history.filter(pl.col("period").is_in(differing))):
            stale = [{"stale": period} for period in rows["period"].unique()]
            connection.execute(table.delete().where(columns[0] == sql.bindparam("stale")), stale)
            connection.execute(table.insert(), rows.to_dicts())


def prometheus_text(gauges: Mapping[tuple[str, str], Iterable[Sample]]) -> str:
    """``gauges`` has the samples under each name and description."""
    require_extra("--prometheus", "prometheus_client")
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()
    for (name, description), samples in gauges.items():
        gauge = None
        for labels, value in samples:
            gauge = gauge or Gauge(name, description, list(labels), registry=registry)
            gauge.labels(**labels).set(value)
    return generate_latest(registry).decode()


def require_place(path: Path, option: str) -> None:
    if path.is_dir() or not path.parent.is_dir():
        problem = "is a folder" if path.is_dir() else "is in a folder that does not exist"
        raise InputError(f"{option} {path} {problem}. Choose another path.")
