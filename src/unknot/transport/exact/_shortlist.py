"""The arcs of least reduced cost, out of all pairs, with their exact costs."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from unknot._threads import over_rows
from unknot._typing import Floats, Ints
from unknot.transport._cost import KINDS, Cost
from unknot.transport.exact._arcs import Arcs, joined
from unknot.transport.exact._pricing import cheapest
from unknot.transport.exact._screen import Screen
from unknot.transport.kernels import double

_LARGEST = 1e307
_STORED_ENTRIES, _CACHED_ENTRIES = 8_000_000, 2**16


class Shortlist(ABC):
    is_compiled: ClassVar[bool]
    """Whether the problem is large enough to wait for the compiler."""

    def __init__(self, cost: Cost) -> None:
        self.cost = cost

    @abstractmethod
    def arcs(self, f: Floats, g: Floats, k: int, ceiling: float = _LARGEST) -> Arcs:
        """About the ``k`` least of each row and column, among reduced costs under ``ceiling``.

        Each point's very least is certain to be there. Some arcs may come twice.
        """

    @abstractmethod
    def nearest(self, g: Floats) -> tuple[Floats, Ints]:
        """Each row's least ``cost - g``, and its column."""

    @abstractmethod
    def between(self, rows: Ints, columns: Ints) -> Arcs:
        """These arcs, with their costs."""


def shortlist_for(n: int, m: int) -> type[Shortlist]:
    """The kind for a problem of this shape. To be coarsened, a side also meets its own quarter."""
    return (
        StoredShortlist if max(n * m, max(n, m) ** 2 // 4) <= _STORED_ENTRIES else StreamedShortlist
    )


class StoredShortlist(Shortlist):
    """Holds the costs, and uses NumPy alone: the compiler would take longer than the solve."""

    is_compiled = False

    @cached_property
    def _costs(self) -> Floats:
        return self.cost.dense()

    @cached_property
    def _transposed(self) -> Floats:
        return np.ascontiguousarray(self._costs.T)

    def arcs(self, f: Floats, g: Floats, k: int, ceiling: float = _LARGEST) -> Arcs:
        by_row = _least_in_rows(self._costs, g, k, f + ceiling)
        return joined([by_row, _least_in_rows(self._transposed, f, k, g + ceiling).T])

    def nearest(self, g: Floats) -> tuple[Floats, Ints]:
        columns = (self._costs - g).argmin(axis=1)
        return self._costs[np.arange(len(columns)), columns] - g[columns], columns

    def between(self, rows: Ints, columns: Ints) -> Arcs:
        return Arcs(rows, columns, self._costs[rows, columns])


def _least_in_rows(costs: Floats, g: Floats, k: int, ceilings: Floats) -> Arcs:
    k, height = min(k, len(g)), max(1, _CACHED_ENTRIES // len(g))
    blocks = (costs[start : start + height] - g for start in range(0, len(costs), height))
    columns = np.vstack([block.argpartition(k - 1)[:, :k].copy() for block in blocks])
    found = np.take_along_axis(costs, columns, axis=1)
    is_under = found - g[columns] < ceilings[:, None]
    return Arcs(np.nonzero(is_under)[0].copy(), columns[is_under], found[is_under])


class StreamedShortlist(Shortlist):
    """Recomputes the costs. Euclidean ones are screened first, so few need double precision."""

    is_compiled = True

    def __init__(self, cost: Cost) -> None:
        super().__init__(cost)
        self._screen = Screen(cost) if cost.metric in ("euclidean", "sqeuclidean") else None

    def arcs(self, f: Floats, g: Floats, k: int, ceiling: float = _LARGEST) -> Arcs:
        return joined(self._find(f, g, k, ceiling, 2))

    def nearest(self, g: Floats) -> tuple[Floats, Ints]:
        n = self.cost.shape[0]
        (arcs,) = self._find(np.zeros(n), g, 3, _LARGEST, 1)
        f, columns = arcs.row_potentials(g, n), np.empty(n, int)
        tight = arcs.select(np.flatnonzero(arcs.costs - g[arcs.columns] == f[arcs.rows]))
        columns[tight.rows] = tight.columns
        return f, columns

    def between(self, rows: Ints, columns: Ints) -> Arcs:
        return _priced(self.cost, rows, columns)

    def _find(self, f: Floats, g: Floats, k: int, ceiling: float, n_sides: int) -> list[Arcs]:
        screened = self._screen.candidates(f, g, k, ceiling, n_sides) if self._screen else None
        found = []
        for side, (cost, own, other) in enumerate(
            [(self.cost, f, g), (self.cost.T, g, f)][:n_sides]
        ):
            unsure, parts = np.arange(len(own)), []
            if screened:
                picks, floors = screened[side]
                arcs = _priced(cost, np.nonzero(picks >= 0)[0], picks[picks >= 0])
                # A full list may have left out a cheaper arc, if the bounds cannot tell them apart.
                is_unsure = (picks[:, -1] >= 0) & (arcs.row_potentials(other, len(own)) > floors)
                unsure, parts = (
                    unsure[is_unsure],
                    [arcs.select(np.flatnonzero(~is_unsure[arcs.rows]))],
                )
            if len(unsure):
                values, picks = cheapest(cost.subset(unsure), other, k, own[unsure] + ceiling)
                points, partners = unsure[np.nonzero(picks >= 0)[0]], picks[picks >= 0]
                if callable(cost.metric):  # Its pairs are slow, so take the costs from the values.
                    parts.append(Arcs(points, partners, values[picks >= 0] + other[partners]))
                else:
                    parts.append(_priced(cost, points, partners))
            arcs = joined(parts)
            found.append(arcs.T if side else arcs)
        return found


def _priced(cost: Cost, rows: Ints, columns: Ints) -> Arcs:
    if callable(cost.metric):
        return Arcs(rows, columns, cost.pairs(rows, columns))
    operands, costs = (cost.x, cost.y, KINDS[cost.metric]), np.empty(len(rows))
    rows, columns = np.ascontiguousarray(rows), np.ascontiguousarray(columns)
    over_rows(
        lambda part: double.pair_costs(*operands, rows[part], columns[part], costs[part]),
        len(rows),
        cost.x.shape[1],
    )
    return Arcs(rows, columns, costs)
