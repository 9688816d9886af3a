"""Every feature as a few bins, so that numbers, categories and missing cells compare alike."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.data._feature import Feature
from unknot.shift._common_values import common_values
from unknot.shift._shift import FEWEST_ROWS

_QUANTILES, _VALUES, _COMMON = 10, 16, 0.02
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
        """No edge is a row's own number, and no value that few rows share has a bin."""
        known = _single(column[~np.isnan(column)])
        values, counts = np.unique(known, return_counts=True)
        if feature.kind == "number" and len(values) > _VALUES:
            return cls(feature, _round_edges(known), True)
        fewest = max(FEWEST_ROWS, _COMMON * len(known) * (len(values) > _VALUES))
        kept = common_values(values[counts >= fewest], counts[counts >= fewest], _VALUES)
        if feature.kind == "category":
            names = tuple(feature.categories[int(code)] for code in kept)
            return cls(replace(feature, categories=names), np.arange(len(kept), dtype=float), False)
        return cls(feature, kept, False)

    def apply(self, column: Floats) -> Ints:
        values, column = _single(self.values), _single(column)
        if self.are_edges:
            # The last edge is the source's top, which is not yet beyond it.
            bins = np.searchsorted(values[:-1], column, "right") + (column > values[-1])
        else:
            bins = np.where(np.isin(column, values), np.searchsorted(values, column), OTHER)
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


def _single(values: Floats) -> Floats:
    """In float32's precision, so that a column's type moves no row. Large codes stay exact."""
    return np.where(np.abs(values) < 2**24, values.clip(-(2**24), 2**24).astype(np.float32), values)


def _round_edges(known: Floats) -> Floats:
    """The deciles and both ends, each rounded to about a tenth of the gap to its neighbour."""
    edges = np.unique(np.quantile(known, np.arange(_QUANTILES + 1) / _QUANTILES, method="lower"))
    gaps = np.diff(edges)
    steps = 10 ** np.floor(np.log10(np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]) / 4))
    counts = np.r_[np.floor(edges[:-1] / steps[:-1]), np.ceil(edges[-1] / steps[-1])]
    return counts * steps


def _short(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
