"""One column that moved, in the terms that the signs of a fault share."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unknot._typing import Array, Floats, totals
from unknot.evidence._shift import STEADY, Fault
from unknot.learners._bins import MISSING_BIN, N_BINS, Bins
from unknot.learners._reference import Reference
from unknot.outcomes._batch import Batch


class ColumnFault(NamedTuple):
    """How a column may have broken, and what would undo that."""

    name: str
    kind: Fault | None
    """None if nothing suggests a fault. The user may know better."""
    is_certain: bool = False
    """Whether the rows rule out a real change."""
    gaps: float = 0.0
    """The share of its cells that hold no reading."""
    code: float | None = None
    """The value that those hold instead. Infinity stands for any category that is new."""
    scale: float = 1.0
    offset: float = 0.0
    sizes: tuple[float, float] = (0.0, np.inf)
    """The magnitudes of the values that show the fault."""
    step: float = 0.0
    """If not 0, those values are also multiples of this once they are mapped."""


@dataclass(frozen=True, eq=False)
class MovedColumn:
    reference: Reference
    batch: Batch
    index: int
    """Among the watched features."""
    distances: dict[int, float]
    """Of every watched feature that both sides have."""

    @property
    def bins(self) -> Bins:
        assert self.reference.watched is not None
        return self.reference.watched.bins[self.index]

    @property
    def name(self) -> str:
        return self.bins.feature.name

    @cached_property
    def before(self) -> Floats:
        return self._shares(self.reference.batch)

    @cached_property
    def after(self) -> Floats:
        return self._shares(self.batch)

    def _shares(self, rows: Batch) -> Floats:
        return totals(rows.bins[:, self.index], rows.weights / rows.weights.sum(), N_BINS)

    @cached_property
    def values(self) -> Floats:
        """The batch's, without the missing ones."""
        assert self.batch.values is not None
        column = self.batch.values[:, self.index]
        return column[~np.isnan(column)].astype(float)

    @cached_property
    def _landmarks(self) -> tuple[Floats, Floats]:
        shares = self.before[:MISSING_BIN] / (1 - self.before[MISSING_BIN] + 1e-12)
        values, below = self.bins.values, np.cumsum(shares)[: len(self.bins.values)]
        if self.bins.are_edges:
            return values[1:-1], below[1:-1].clip(0, 1)
        return values, (below - shares[: len(values)] / 2).clip(0, 1)

    @property
    def quantiles(self) -> Floats:
        """A few of the reference's: its deciles, or all its values."""
        return self._landmarks[0]

    def quantiles_of(self, values: Floats) -> Floats:
        """At the same levels."""
        return np.quantile(values, self._landmarks[1], method="inverted_cdf")

    @cached_property
    def matching(self) -> tuple[float, float] | None:
        """The gain and offset that give it the reference's quantiles, if it has a few."""
        if len(old := self.quantiles) < 2 or not len(self.values):
            return None
        if not np.ptp(new := self.quantiles_of(self.values)):
            return None
        return (scale := float(old.std() / new.std())), float(old.mean() - scale * new.mean())

    def distance_after(self, scale: float, offset: float) -> float:
        """The largest gap between the two distribution functions, beyond sampling, once mapped."""
        mapped, (marks, levels) = np.sort(scale * self.values + offset), self._landmarks
        slack = self.spread / 50  # A value that many rows share may fall on either side of a mark.
        low, high = (
            np.searchsorted(mapped, marks + side * slack) / len(mapped) for side in (-1, 1)
        )
        return max(float(np.maximum(low - levels, levels - high).max()) - self.noise, 0)

    @property
    def spread(self) -> float:
        return float(np.ptp(self.quantiles if len(self.quantiles) > 1 else self.bins.values))

    @property
    def noise(self) -> float:
        """A quantile's sampling error, in standard deviations of the column."""
        return 1.25 * float(np.sqrt(1 / len(self.values) + 1 / len(self.reference.y)))

    @cached_property
    def steady(self) -> list[int]:
        """The other features that stayed as they were."""
        return [j for j, moved in self.distances.items() if moved < STEADY and j != self.index]

    @property
    def has_moved_alone(self) -> bool:
        """Or with few others."""
        n_others = len(self.distances) - 1
        return n_others - len(self.steady) <= max(n_others / 4, min(1, n_others - 1))

    def is_beyond(self, values: Floats) -> Array:
        """Whether each lies outside the reference's range."""
        low, high = self.bins.values[[0, -1]].astype(np.float32)
        return (values < low) | (values > high)
