"""Undo what happened to some columns, before a model sees them."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats
from unknot.data._columns import Columns
from unknot.data._matrix import Matrix
from unknot.learners._bins import lie_on_grid
from unknot.learners._embedding import winsorised

_ATOM = 0.05
_GRID = 256


@storable("remedies.rescaling")
@dataclass
class Rescaling:
    """One column's affine map, rounded to the source's values if it has few."""

    scale: float
    offset: float
    grid: Floats = field(default_factory=lambda: np.empty(0))
    atom: tuple[float, float] | None = None
    """A very common value, such as zero, in the target and in the source."""
    sizes: tuple[float, float] = (0.0, np.inf)
    """The magnitudes of the values that show the fault. Others are left as they are."""
    step: float = 0.0
    """If not 0, so are values that the map would not make a multiple of this."""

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
        if self.step:
            counts = np.rint(mapped / self.step)
            mapped = np.where(lie_on_grid(mapped, self.step), counts / round(1 / self.step), column)
        if len(grid := self.grid):
            nearest = grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, mapped)]
            mapped = np.where(np.isnan(mapped), np.nan, nearest)
        if self.atom:
            mapped = np.where(column == self.atom[0], self.atom[1], mapped)
        sizes, (low, high) = np.abs(column), self.sizes
        return np.where((sizes >= low * (1 - 1e-6)) & (sizes <= high * (1 + 1e-6)), mapped, column)


@storable("remedies.repair")
@dataclass
class Repair:
    """Keyed by the position of a dense column."""

    rescalings: dict[int, Rescaling] = field(default_factory=dict)
    placeholders: dict[int, float] = field(default_factory=dict)
    """A value that means "not measured"."""
    columns: Columns | None = None
    """Given if a user's model reads their own rows, which then need repairing too."""

    def apply(self, X: Matrix, rows: Any) -> tuple[Matrix, Any]:
        if not (changed := [*self.rescalings, *self.placeholders]):
            return X, rows
        dense = X.dense.copy()
        for j, value in self.placeholders.items():
            dense[np.isclose(dense[:, j], value, rtol=1e-7, atol=0), j] = np.nan
        for j, rescaling in self.rescalings.items():
            dense[:, j] = rescaling.apply(dense[:, j])
        X = replace(X, dense=dense)
        return X, with_numbers(X, rows, self.columns, changed) if self.columns else rows


def with_numbers(X: Matrix, rows: Any, columns: Columns, changed: list[int]) -> Any:
    """The user's rows with these numbers of ``X``. Their model may not know of gaps, so it gets
    the source's median for one."""
    numbers = [j for j in changed if columns.is_held_as_number(j)]
    values = {j: np.nan_to_num(X.dense[:, j], nan=columns.medians[j]) for j in numbers}
    return columns.with_values(rows, values) if values else rows


def _mode(column: Floats) -> tuple[Floats, float, float]:
    """The distinct values, the commonest, and its share."""
    values, counts = np.unique(column, return_counts=True)
    return values, float(values[counts.argmax()]), counts.max() / len(column)
