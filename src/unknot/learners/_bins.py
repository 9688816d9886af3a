"""Every feature as a few bins, so that numbers, categories and missing cells compare alike."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data._feature import Feature
from unknot.data._sampling import FEWEST_ROWS

_QUANTILES, _VALUES, _COMMON = 10, 16, 0.02
OTHER, MISSING_BIN = _VALUES, _VALUES + 1
N_BINS = _VALUES + 2
_STEPS = (1.0, 0.1, 0.01, 0.001)


@storable("learners.bins")
@dataclass(frozen=True, eq=False)
class Bins:
    """Deciles, with a bin for each side beyond the source; or else the commonest values.

    Attributes
    ----------
    values : ndarray
        The ascending edges, or the values that have a bin of their own.
    step : float
        The last decimal place that the numbers were recorded to, or 0.
    is_continuous : bool
        Whether hardly any value recurs.
    """

    feature: Feature
    values: Floats
    are_edges: bool
    step: float = 0.0
    is_continuous: bool = False

    @classmethod
    def learn(cls, feature: Feature, column: Floats) -> Self:
        """No edge is a row's own number, and no value that few rows share has a bin."""
        known = _single(column[~np.isnan(column)])
        values, counts = np.unique(known, return_counts=True)
        if feature.kind in ("number", "text") and len(values) > _VALUES:
            step = next((step for step in _STEPS if fill_grid(values, step)), 0.0)
            return cls(feature, _round_edges(known), True, step, 2 * len(values) > len(known))
        fewest = max(FEWEST_ROWS, _COMMON * len(known) * (len(values) > _VALUES))
        kept = _common_values(values[counts >= fewest], counts[counts >= fewest], _VALUES)
        if feature.kind == "category":
            names = tuple(feature.categories[int(code)] for code in kept)
            return cls(replace(feature, categories=names), np.arange(len(kept), dtype=float), False)
        return cls(feature, kept, False)

    def apply(self, column: Floats, coded_as: Feature | None = None) -> Ints:
        """``coded_as`` has the categories that the column's codes count, if not only these."""
        if coded_as and coded_as.kind == "category" and coded_as != self.feature:
            places = {name: code for code, name in enumerate(self.feature.categories)}
            own = [*(places.get(name, OTHER) for name in coded_as.categories), OTHER, MISSING_BIN]
            return np.array(own, np.int8)[np.nan_to_num(column, nan=-1).astype(int)]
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

    def sides(self) -> dict[str, list[int]]:
        """The bins below each inner edge, and those above it."""
        name, count = self.feature.name, len(self.values)
        return {
            f"{name} {sign} {_short(edge)}": [*bins]
            for at, edge in enumerate(self.values[:-1] if self.are_edges else (), 1)
            for sign, bins in (("<", range(at)), ("≥", range(at, count + 1)))
        }


def fill_grid(values: Floats, step: float) -> bool:
    """Whether they are multiples of ``step``, and of no larger one."""
    if not (step and np.abs(values).max() < 1e6 * step and lie_on_grid(values, step).all()):
        return False
    return bool(np.gcd.reduce(np.diff(np.rint(values / step).astype(int))) == 1)


def lie_on_grid(values: Floats, step: float) -> Array:
    """Whether each is a multiple of ``step``, as far as single precision can tell."""
    counts = values / step
    return np.abs(counts - np.rint(counts)) < np.minimum(1e-3 + 2e-5 * np.abs(counts), 0.1)


def _common_values(values: Floats, counts: Ints, n: int) -> Floats:
    """Up to ``n`` of the commonest, in ascending order.

    The very top of many near ties is partly luck, which another sample of the same population would
    not repeat, so it would look shifted. Ties within sampling error are therefore taken evenly.
    """
    if len(values) <= n:
        return values
    order = np.argsort(-counts, kind="stable")
    bar = counts[order[n]]
    noise = 3 * np.sqrt(2 * bar)
    n_clear = np.count_nonzero(counts > bar + noise)
    tied = order[n_clear : np.count_nonzero(counts >= bar - noise)]
    spaced = (np.arange(n - n_clear) + 0.5) * len(tied) / max(n - n_clear, 1)
    return np.sort(values[np.r_[order[:n_clear], tied[spaced.astype(int)]]])


def _single(values: Floats) -> Floats:
    """In float32's precision, so that a column's type moves no row. Large codes stay exact."""
    return np.where(np.abs(values) < 2**24, values.clip(-(2**24), 2**24).astype(np.float32), values)


def _round_edges(known: Floats) -> Floats:
    """The deciles and both ends, each rounded to about a tenth of the gap to its neighbour."""
    ordered, wild = np.sort(known), len(known) // 1_000 + (len(known) > 100)
    places = np.arange(_QUANTILES + 1) * (len(known) - 1) // _QUANTILES
    # A few wild rows must not set the ends, unless they are all that varies.
    edges = np.unique(ordered[places.clip(wild, len(known) - 1 - wild)])
    edges = edges if len(edges) > 1 else ordered[[0, -1]]
    if len(edges) == 2:  # Nearly every row has one value, and the others would share its bin.
        others = ordered[ordered != (usual := ordered[len(ordered) // 2])]
        nearest = np.quantile(others, 0.1 if usual == edges[0] else 0.9)
        edges = np.unique([*edges, nearest.clip(*edges)])
    gaps = np.diff(edges)
    steps = 10 ** np.floor(np.log10(np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]) / 4))
    counts = np.r_[np.floor(edges[:-1] / steps[:-1]), np.ceil(edges[-1] / steps[-1])]
    return counts * steps


def _short(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
