"""A list of pairs of points, with their costs."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from unknot._typing import Floats, Ints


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
        rising, chosen = np.argsort(self.reduced(f, g)), np.zeros(len(self.costs), bool)
        for owners in (self.rows[rising], self.columns[rising]):
            ranked = np.sort(owners << 32 | np.arange(len(owners)))
            # An arc is among its owner's first k if the one k places before it has another owner.
            is_first = np.concatenate([np.ones(k, bool), ranked[k:] >> 32 != ranked[:-k] >> 32])
            chosen[rising[ranked[is_first[: len(ranked)]] & (2**32 - 1)]] = True
        return self.select(np.flatnonzero(chosen))

    @property
    def places(self) -> Ints:
        """A number for each arc, which rises in row-major order."""
        return self.rows << 32 | self.columns

    @property
    def T(self) -> Self:
        return type(self)(self.columns, self.rows, self.costs)


def union(*parts: Arcs) -> Arcs:
    """The distinct arcs, in row-major order."""
    arcs = joined(parts)
    places = arcs.places
    order = np.argsort(places)
    return arcs.select(order[np.diff(places[order], prepend=-1) > 0])


def joined(parts: Sequence[Arcs]) -> Arcs:
    return Arcs(*map(np.concatenate, zip(*parts, strict=True)))
