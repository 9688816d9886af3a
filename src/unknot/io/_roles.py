"""A file's columns, put to the same questions as a data frame's."""

from collections.abc import Sequence

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from unknot._labels import LARGEST_EXACT
from unknot._typing import Array
from unknot.data._cells import as_text
from unknot.data._feature import Feature
from unknot.data._roles import WITH_UNIT, Column, declared_type, is_id_name
from unknot.io.tables._table import Rows, caution

# Where the sources' formats declare different types, the first of these holds.
_PRECEDENCE = ("nested", "date", "flag", "category", "string", "number")

Parts = Sequence[tuple[Rows, str]]
"""One column across the sources' rows, each of which may spell its name differently."""


def find_role(
    name: str, parts: Parts, sampled_share: float, target_cells: Array | None, *, forced: bool
) -> Feature | str:
    """The feature that the column makes, or the reason why it makes none."""
    column = _read(name, parts)
    column.sampled_share, column.target_cells = sampled_share, target_cells
    role = column.role(forced=forced)
    if role == WITH_UNIT:
        caution(f"Column {name!r} is not used: remove {column.unit!r} from its numbers.")
    if isinstance(role, Feature) and role.kind == "category" and column.type == "string":
        _warn_if_mostly_numbers(column, parts)
    return role


def _has_limits(parts: Parts) -> bool:
    return any(own in rows.table.limits for rows, own in parts)


def _read(name: str, parts: Parts) -> Column:
    cells = [rows.cells[own] for rows, own in parts]
    types = {declared_type(nw.from_native(part, series_only=True).dtype) for part in cells}
    # A column with no header is an index, if its values allow.
    unnamed = parts[0][1] in parts[0][0].table.unnamed
    files = np.repeat(np.arange(len(cells)), [len(part) for part in cells])
    column = Column(name, np.empty(0), min(types, key=_PRECEDENCE.index), files, unnamed, ".")
    if column.type in ("number", "string"):
        read = [rows.numbers(own) for rows, own in parts]
        values, stray = np.hstack([n.values for n in read]), np.hstack([n.stray for n in read])
        column.numbers = values, stray
        may_be_codes = is_id_name(name) or (np.abs(values) >= LARGEST_EXACT).any()
        if not (stray.any() or may_be_codes or _has_limits(parts)):
            column.cells, column.type = values, "number"
            return column
    if column.type != "nested":
        column.cells = pl.concat(map(as_text, cells)).to_numpy()
    return column


def _warn_if_mostly_numbers(column: Column, parts: Parts) -> None:
    values, stray = column.numbers
    if 0 < stray.sum() < np.sum(~np.isnan(values)) and not _has_limits(parts):
        rows, own = next((rows, own) for rows, own in parts if rows.numbers(own).stray.any())
        at = int(rows.numbers(own).stray.argmax())
        caution(
            f"{rows.place(at, own)}: {rows.cells[own][at]!r} and {stray.sum() - 1:,} more cells "
            "are words among numbers, so the column was read as categories."
        )
