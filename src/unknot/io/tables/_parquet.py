"""Parquet, streamed: one file, or a folder of parts as Spark, Dask and pandas write it."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from unknot._errors import InputError
from unknot.io import _limits
from unknot.io.tables._table import Dialect, Table, TableRows

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
# pandas counts periods from 1970, and its weeks so that the one holding 1 January is the first.
_PERIODS = {"Y-DEC": "y", "Q-DEC": "q", "M": "mo", "W-SUN": "w", "D": "d", "h": "h", "min": "m"}
_LOGS = {
    "_delta_log": "a Delta",
    "metadata/*.metadata.json": "an Iceberg",
    ".hoodie": "a Hudi",
    "_spark_metadata": "a Spark streaming",
}


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(8)
    return start.startswith(b"PAR1") and not start.decode("latin-1").isprintable()


def parquet_parts(folder: Path) -> list[Path]:
    """The folder's files in order, if all are Parquet but markers like ``_SUCCESS``."""
    paths = list(folder.rglob("*"))
    parts = [path for path in paths if path.is_file()]
    parts = [p for p in parts if not any(name[0] in "._" for name in p.relative_to(folder).parts)]
    if any(path.suffix == ".parquet" for path in paths):
        _refuse_unless_all_are_rows(folder, paths)
    if not all(path.suffix == ".parquet" or is_parquet(path) for path in parts):
        return []
    # part.10 follows part.9.
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def _refuse_unless_all_are_rows(folder: Path, within: list[Path]) -> None:
    """A table with a log keeps its deleted and rewritten parts beside the current ones."""
    roots = [folder.resolve()]
    while "=" in roots[-1].name or roots[-1].name == "data":
        roots.append(roots[-1].parent)
    for marker, kind in _LOGS.items():
        if any(p.match(marker) for p in within) or any(any(r.glob(marker)) for r in roots[1:]):
            raise InputError(
                f"{folder} is in {kind} table, whose parts may hold deleted rows. Export its "
                "current rows as plain Parquet, and name that."
            )
    if any(p.is_file() and "_temporary" in p.relative_to(folder).parts for p in within):
        raise InputError(f"{folder} has unfinished parts in _temporary. Let the export complete.")


class ParquetTable(Table):
    def __init__(self, path: Path, dialect: Dialect) -> None:
        self._path = path
        root = path.resolve()
        parts = parquet_parts(root) if root.is_dir() else [root]
        with self._reading():
            scans = [_scan(part, root) for part in parts]
            self._scan = pl.concat(scans, how="diagonal_relaxed") if scans[1:] else scans[0]
            names = self._scan.collect_schema().names()
            self._height: int = self._scan.select(pl.len()).collect().item()
        _limits.ROWS.check(self._height, str(path))
        super().__init__(str(path), names, dialect.decimal)

    def _read(self, columns: Sequence[str]) -> Iterator[TableRows]:
        position = {name: index for index, name in enumerate(self.columns)}
        # Each slice decodes whole row groups, so slices are several chunks long.
        step = 8 * self.chunk_rows
        for start in range(0, self._height, step):
            with self._reading():
                scan = self._scan.select(pl.nth([position[name] for name in columns]))
                block = [_plain(cells.alias("")) for cells in scan.slice(start, step).collect()]
            for offset in range(0, len(block[0]), self.chunk_rows):
                part = [cells.slice(offset, self.chunk_rows) for cells in block]
                lines = np.arange(len(part[0])) + start + offset + 1
                yield TableRows(self, dict(zip(columns, part, strict=True)), lines)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        # Polars opens a zone like +05:30 only with this switch.
        was_set = _ANY_ZONE in os.environ
        os.environ.setdefault(_ANY_ZONE, "1")
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).splitlines()[0]
            raise InputError(
                f"{self._path} is not a complete Parquet file ({cause}). Export it again."
            ) from None
        finally:
            if not was_set:
                os.environ.pop(_ANY_ZONE, None)


def _scan(part: Path, root: Path) -> pl.LazyFrame:
    """A part, with a column for each folder like ``site=north`` between it and the root."""
    scan = pl.scan_parquet(part, glob=False, hive_partitioning=False)
    for folder in part.relative_to(root).parts[:-1]:
        key, equals, value = map(unquote, folder.partition("="))
        if equals and key not in scan.collect_schema():
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            scan = scan.with_columns(pl.lit(cell, pl.String).alias(key))
    return scan


def _plain(cells: pl.Series) -> pl.Series:
    """Cells of a type that Polars can do little with, in one that it knows well."""
    dtype = cells.dtype
    if isinstance(dtype, pl.BaseExtension):
        cells = cells.ext.storage()
        if dtype.ext_name() == "pandas.period" and (
            unit := _PERIODS.get(json.loads(dtype.ext_metadata() or "{}").get("freq"))
        ):
            origin = datetime(1969, 12, 22) if unit == "w" else datetime(1970, 1, 1)
            starts = pl.select(pl.lit(origin).dt.offset_by(pl.lit(cells).cast(pl.String) + unit))
            return starts.to_series() if unit in ("h", "m") else starts.to_series().dt.date()
    if cells.dtype == pl.Binary and (cells.bin.size() == 16).all():
        return cells.bin.encode("hex").str.replace(_UUID, "$1-$2-$3-$4-$5")
    if isinstance(dtype, pl.Datetime) and (zone := dtype.time_zone or "").startswith(("+", "-")):
        offset = datetime.strptime(zone, "%z").utcoffset() or timedelta()
        return cells.cast(pl.Int64).cast(pl.Datetime(dtype.time_unit)) + offset
    return cells
