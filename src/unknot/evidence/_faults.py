"""Columns that broke. A fault is certain only where the rows rule out a real change."""

import re
from collections.abc import Callable

import numpy as np

from unknot.data._sampling import FEWEST_ROWS
from unknot.evidence._moved_column import ColumnFault, MovedColumn
from unknot.evidence._ties import offset_fault
from unknot.evidence._units import unit_fault
from unknot.learners._bins import MISSING_BIN, OTHER
from unknot.learners._reference import Reference
from unknot.outcomes._batch import Batch

_WHOLLY, _MOSTLY, _PARTLY = 0.98, 0.8, 0.1
_CODE = re.compile(r"0|-1|-9|-?(99+|888+)(\.9+|8)?|-?3276[78]|65535|255")
_FAR, _VERY_FAR = 0.75, 5.0
"""From the nearest reading, as multiples of the range between the outer deciles."""


def find_faults(
    reference: Reference, batch: Batch, distances: dict[int, float]
) -> list[ColumnFault]:
    """For each column that moved, the first step that claims it has the answer."""
    if batch.values is None:
        return []
    moved = (MovedColumn(reference, batch, j, distances) for j in distances if distances[j])
    return [fault for column in moved if (fault := _first_claim(column))]


def _first_claim(column: MovedColumn) -> ColumnFault | None:
    if not len(column.bins.values) or column.bins.feature.kind == "text":
        return None
    steps: list[Callable[[MovedColumn], ColumnFault | None]] = [_emptied]
    if column.bins.feature.kind == "number" and len(column.values) >= FEWEST_ROWS:
        steps += [_coded, _stuck, unit_fault, _piled_up, offset_fault]
    elif len(column.values) >= FEWEST_ROWS:
        steps += [_stuck]
    return next(filter(None, (step(column) for step in steps)), None)


def _emptied(column: MovedColumn) -> ColumnFault | None:
    """Empty cells, or categories that are all new, tell the model nothing whatever their cause."""
    before, after = column.before[MISSING_BIN], column.after[MISSING_BIN]
    # Gaps that the reference had may vary.
    if after - 3 * before > _PARTLY or (after > _WHOLLY and before < _MOSTLY):
        return ColumnFault(column.name, "missing", True, float((after - before) / (1 - before)))
    is_renamed = column.after[OTHER] > _WHOLLY and column.before[OTHER] < _PARTLY
    if column.bins.feature.kind == "category" and is_renamed:
        return ColumnFault(column.name, "missing", True, 1.0, np.inf)
    return None


def _coded(column: MovedColumn) -> ColumnFault | None:
    """One value that recurs where no reading of either domain comes near."""
    beyond, counts = np.unique(column.values[column.is_beyond(column.values)], return_counts=True)
    if counts.max(initial=0) < 3:
        return None
    code, share = beyond[counts.argmax()], counts.max() / len(column.values)
    others = column.values[column.values != code]
    readings = np.r_[column.bins.values, np.quantile(others, [0.005, 0.995]) if len(others) else []]
    # A flag that the reference nearly always had set still has another value, one step away.
    unit = column.spread if column.bins.are_edges else max(column.spread, 1)
    gap = max(readings.min() - code, code - readings.max()) / (unit + 1e-300)
    is_code, is_all = bool(_CODE.fullmatch(f"{code:.7g}")), share > _WHOLLY
    if not column.bins.are_edges:  # Few values are categories or counts, and may gain one more.
        is_certain = is_code and (gap > _VERY_FAR or code < 0 <= readings.min())
    elif is_code:
        is_certain = gap > _FAR or code < 0 <= readings.min() or is_all
    else:
        is_certain = gap > _VERY_FAR and not is_all and column.is_beyond(others).mean() < _PARTLY
    if not is_certain:
        return None
    return ColumnFault(column.name, "constant" if is_all else "missing", True, share, float(code))


def _stuck(column: MovedColumn) -> ColumnFault | None:
    """One month or one site has one value too. Only a reading that never recurred cannot."""
    value, share = _commonest(column)
    if share <= _WHOLLY or column.before.max() > _MOSTLY:
        return None
    if column.bins.feature.kind != "number":
        return ColumnFault(column.name, None, False, share, value)
    return ColumnFault(column.name, "constant", column.bins.is_continuous, share, value)


def _piled_up(column: MovedColumn) -> ColumnFault | None:
    """Many rows at one value, such as 0. It may stand for "not measured", or be real."""
    value, share = _commonest(column)
    before = column.before[column.bins.apply(np.array([value]))[0]]
    if column.bins.are_edges and share > _PARTLY + 2 * before:
        return ColumnFault(column.name, "missing", False, share, value)
    return None


def _commonest(column: MovedColumn) -> tuple[float, float]:
    values, counts = np.unique(column.values, return_counts=True)
    return float(values[counts.argmax()]), float(counts.max() / counts.sum())
