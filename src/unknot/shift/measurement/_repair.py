"""Undo what happened to some columns, before a model sees them."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats
from unknot.data._columns import Columns
from unknot.data._matrix import Matrix
from unknot.learners._embedding import winsorised

_ATOM = 0.05
_GRID = 256
_CHECKED_ROWS, _STANDARD_ERRORS = 2_000, 4


@storable("shift.rescaling")
@dataclass
class Rescaling:
    """One column's affine map, rounded to the source's values if it has few."""

    scale: float
    offset: float
    grid: Floats = field(default_factory=lambda: np.empty(0))
    atom: tuple[float, float] | None = None
    """A very common value, such as zero, in the target and in the source."""

    @classmethod
    def fit(cls, source: Floats, weights: Floats, target: Floats) -> Self:
        """Match the mean and the spread, or the spread around a value that is common in both."""
        weights = weights[~np.isnan(source)] + 1e-12
        source, target = source[~np.isnan(source)], target[~np.isnan(target)]
        if not (len(source) and len(target)):
            return cls(1.0, 0.0)
        (values, atom, share), (_, target_atom, target_share) = _mode(source), _mode(target)
        source, target = (winsorised(side[:, None])[:, 0] for side in (source, target))
        centre, target_centre = float(np.average(source, weights=weights)), float(target.mean())
        anchored = max(share, target_share) < 2 * min(share, target_share) and (
            share > _ATOM + 2 / len(values) and (atom == values[0]) == (target_atom <= target.min())
        )
        if anchored := anchored and (len(values) > _GRID or share > 0.5):
            centre, target_centre = atom, target_atom
        spread = np.average(np.abs(source - centre), weights=weights)
        target_spread = np.abs(target - target_centre).mean()
        if len(values) == 2 and np.ptp(target):
            spread, target_spread = np.ptp(values), np.ptp(target)
            centre, target_centre = values[0], target.min()
        scale = float(spread / target_spread) if spread and target_spread else 1.0
        grid = values if len(values) <= min(_GRID, len(source) / 5) else values[:0]
        pair = (target_atom, atom) if anchored else None
        return cls(scale, float(centre - scale * target_centre), grid, pair)

    def apply(self, column: Floats) -> Floats:
        mapped = self.scale * column + self.offset
        if len(grid := self.grid):
            nearest = grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, mapped)]
            mapped = np.where(np.isnan(mapped), np.nan, nearest)
        return np.where(column == self.atom[0], self.atom[1], mapped) if self.atom else mapped


@storable("shift.repair")
@dataclass
class Repair:
    """Keyed by the position of a dense column."""

    rescalings: dict[int, Rescaling] = field(default_factory=dict)
    placeholders: dict[int, float] = field(default_factory=dict)
    """A value that means "not measured"."""
    dropped: list[int] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.rescalings or self.placeholders or self.dropped)

    def apply_to(self, dense: Floats) -> Floats:
        dense = dense.copy()
        for j, value in self.placeholders.items():
            dense[dense[:, j] == value, j] = np.nan
        for j, rescaling in self.rescalings.items():
            dense[:, j] = rescaling.apply(dense[:, j])
        dense[:, self.dropped] = np.nan
        return dense

    def outdated(self, dense: Floats, medians: Floats) -> list[int]:
        """The rescaled columns that already match the source's ``medians``, and would be spoilt."""
        if len(dense) <= _STANDARD_ERRORS**2:  # No imbalance could pass the bar below.
            return []
        found = []
        for j, rescaling in self.rescalings.items():
            column = dense[:_CHECKED_ROWS, j]
            if not len(column := column[~np.isnan(column)]):
                continue
            # The source's median splits such rows in half, and no longer does once they are mapped.
            before, after = (_imbalance(c, medians[j]) for c in (column, rescaling.apply(column)))
            if after > max(3 * before, 0.5, _STANDARD_ERRORS / np.sqrt(len(column))):
                found.append(j)
        return found

    def apply(self, X: Matrix, rows: Any, columns: Columns | None) -> tuple[Matrix, Any]:
        """Give ``columns`` if the user's own ``rows`` are to be repaired too."""
        if not self:
            return X, rows
        X = replace(X, dense=self.apply_to(X.dense))
        changed = [*self.rescalings, *self.placeholders, *self.dropped]
        return X, rows if columns is None else with_numbers(X, rows, columns, changed)


def with_numbers(X: Matrix, rows: Any, columns: Columns, changed: list[int]) -> Any:
    """The user's rows with these numbers of ``X``. Their model may not know of gaps, so it gets
    the source's median for one."""
    numbers = [j for j in changed if columns.is_held_as_number(j)]
    values = {j: np.nan_to_num(X.dense[:, j], nan=columns.medians[j]) for j in numbers}
    return columns.with_values(rows, values) if values else rows


def _imbalance(column: Floats, median: float) -> float:
    """0 if no more than half of the cells lie on either side, and 1 if all lie on one."""
    return max(0.0, 2 * float(max(np.mean(column < median), np.mean(column > median))) - 1)


def _mode(column: Floats) -> tuple[Floats, float, float]:
    """The distinct values, the commonest, and its share."""
    values, counts = np.unique(column, return_counts=True)
    return values, float(values[counts.argmax()]), counts.max() / len(column)
