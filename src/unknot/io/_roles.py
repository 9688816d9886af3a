"""Hand a file's column to the steps that decide a role, and say where its odd cells are."""

from collections.abc import Sequence

import narwhals.stable.v2 as nw
import numpy as np

from unknot._errors import QuotingMessage
from unknot._typing import Array
from unknot.data._feature import Feature
from unknot.data._role_steps import WITH_UNIT, Role, decide_role
from unknot.data._roles import SourceColumn, declared_type
from unknot.io.tables._table import TableRows, caution

# Where the sources' formats declare different types, the first of these holds.
_PRECEDENCE = ("nested", "date", "flag", "category", "string", "number")


def find_role(
    name: str,
    parts: Sequence[tuple[TableRows, str]],
    sampled_share: float,
    target_cells: Array | None,
    *,
    forced: bool,
) -> Role:
    """``parts`` holds each source's rows, and its own spelling of the column's name."""
    cells = [rows.cells[own] for rows, own in parts]
    types = {declared_type(nw.from_native(part, series_only=True).dtype) for part in cells}
    column = SourceColumn(name, np.empty(0), min(types, key=_PRECEDENCE.index), decimal=".")
    column.parts = np.repeat(np.arange(len(cells)), [len(part) for part in cells])
    column.unnamed = parts[0][1] in parts[0][0].table.unnamed
    column.sampled_share, column.target_cells, column.forced = sampled_share, target_cells, forced
    if column.type != "nested":
        column.hold(cells, [rows.decimal_mark(own) for rows, own in parts])

    role = decide_role(column)
    if role == WITH_UNIT:
        caution(f"Column {name!r} is not used: remove {column.unit!r} from its numbers.")
    if isinstance(role, Feature) and role.kind == "category" and column.type == "string":
        values, stray = column.numbers
        if 0 < stray.sum() < np.sum(~np.isnan(values)):
            rows, own = parts[part := column.parts[stray.argmax()]]
            at = stray[column.parts == part].argmax()
            start, cell = rows.place(at, own), cells[part][int(at)]
            end = (
                f"{stray.sum() - 1:,} more cells are words among numbers, so the column was read "
                "as categories."
            )
            caution(QuotingMessage(f"{start}: {cell!r} and {end}", f"{start}: this and {end}"))
    return role
