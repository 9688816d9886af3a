"""Every feature as a few bins, so that numbers, categories and missing cells compare alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.data._feature import Feature
from unknot.shift._common_values import common_values

_QUANTILES, _VALUES = 10, 16
OTHER, MISSING_BIN = _VALUES, _VALUES + 1
N_BINS = _VALUES + 2


@storable("shift.bins")
@dataclass(frozen=True, eq=False)
class Bins:
    """Deciles, with a bin for each side beyond the source; or else the commonest values.

    Attributes
    ----------
    values : ndarray
        The ascending edges, or the values that have a bin of their own.
    """

    feature: Feature
    values: Floats
    are_edges: bool

    @classmethod
    def learn(cls, feature: Feature, column: Floats) -> Self:
        known = column[~np.isnan(column)]
        values, counts = np.unique(known, return_counts=True)
        if feature.kind == "number" and len(values) > _VALUES:
            lows = np.quantile(known, np.arange(_QUANTILES) / _QUANTILES, method="lower")
            return cls(feature, np.unique([*lows, np.nextafter(values[-1], np.inf)]), True)
        return cls(feature, common_values(values, counts, _VALUES), False)

    def apply(self, column: Floats) -> Ints:
        bins = np.searchsorted(self.values, column, "right" if self.are_edges else "left")
        if not self.are_edges:
            bins[~np.isin(column, self.values)] = OTHER
        return np.where(np.isnan(column), MISSING_BIN, bins).astype(np.int8)

    def describe(self, index: int) -> str:
        name, values = self.feature.name, self.values
        if index == MISSING_BIN:
            return f"{name} is missing"
        if index == OTHER:
            return f"{name} is rare, new or one of many"
        if self.feature.kind == "category":
            return f"{name} = {self.feature.categories[int(values[index])]}"
        if self.feature.kind == "flag":
            return f"{name} is {'true' if values[index] else 'false'}"
        if not self.are_edges:
            return f"{name} = {_short(values[index])}"
        if index in (0, len(values)):
            return f"{name} > {_short(values[-1])}" if index else f"{name} < {_short(values[0])}"
        return f"{name} from {_short(values[index - 1])} to {_short(values[index])}"


def _short(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
