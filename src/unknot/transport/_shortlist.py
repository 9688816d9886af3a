"""The arcs of least reduced cost, out of all pairs, with their exact costs."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from unknot._threads import over_rows
from unknot._typing import Floats, Ints
from unknot.transport import _kernels, _single
from unknot.transport._cost import KINDS, Cost
from unknot.transport._pricing import cheapest
from unknot.transport._screen import Screen

_LARGEST = 1e307


class Arcs(NamedTuple):
    rows: Ints
    columns: Ints
    costs: Floats

    def reduced(self, f: Floats, g: Floats) -> Floats:
        return self.costs - f[self.rows] - g[self.columns]

    def select(self, chosen: Ints) -> Self:
        return type(self)(
            self.rows.take(chosen), self.columns.take(chosen), self.costs.take(chosen)
        )

    def row_potentials(self, g: Floats, n_rows: int) -> Floats:
        """The largest that are feasible on these arcs beside ``g``."""
        f = np.full(n_rows, np.inf)
        np.minimum.at(f, self.rows, self.costs - g[self.columns])
        return f

    def best(self, f: Floats, g: Floats, k: int) -> Self:
        """The ``k`` of least reduced cost at each row and at each column."""
        reduced, chosen = self.reduced(f, g), np.zeros(len(self.costs) + 1, bool)
        for owners, n in ((self.rows, len(f)), (self.columns, len(g))):
            picks = np.full((n, k), -1)
            _single.keep_smallest(owners, reduced, np.full((n, k), _LARGEST), picks)
            chosen[picks] = True
        return self.select(np.flatnonzero(chosen[:-1]))

    @property
    def places(self) -> Ints:
        """A number for each arc, which rises in row-major order."""
        return self.rows << 32 | self.columns

    @property
    def T(self) -> Self:
        return type(self)(self.columns, self.rows, self.costs)


def union(*parts: Arcs) -> Arcs:
    """The distinct arcs, in row-major order."""
    arcs = _joined(parts)
    places = arcs.places
    order = np.argsort(places)
    return arcs.select(order[np.diff(places[order], prepend=-1) > 0])


class Shortlist:
    """Looks at every pair. Euclidean costs are screened first, so few need double precision."""

    def __init__(self, cost: Cost) -> None:
        self.cost = cost
        self._screen = Screen(cost) if cost.metric in ("euclidean", "sqeuclidean") else None

    def arcs(self, f: Floats, g: Floats, k: int, ceiling: float = _LARGEST) -> Arcs:
        """About the ``k`` least of each row and column, among reduced costs under ``ceiling``.

        Each point's very least is certain to be there. Some arcs may come twice.
        """
        return _joined(self._find(f, g, k, ceiling, 2))

    def nearest(self, g: Floats) -> tuple[Floats, Ints]:
        """Each row's least ``cost - g``, and its column."""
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
            arcs = _joined(parts)
            found.append(arcs.T if side else arcs)
        return found


def _joined(parts: Sequence[Arcs]) -> Arcs:
    return Arcs(*map(np.concatenate, zip(*parts, strict=True)))


def _priced(cost: Cost, rows: Ints, columns: Ints) -> Arcs:
    if callable(cost.metric):
        return Arcs(rows, columns, cost.pairs(rows, columns))
    operands, costs = (cost.x, cost.y, KINDS[cost.metric]), np.empty(len(rows))
    rows, columns = np.ascontiguousarray(rows), np.ascontiguousarray(columns)
    over_rows(
        lambda part: _kernels.pair_costs(*operands, rows[part], columns[part], costs[part]),
        len(rows),
        cost.x.shape[1],
    )
    return Arcs(rows, columns, costs)
