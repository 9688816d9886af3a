"""Spread a plan between groups of points over the groups' members."""

from typing import NamedTuple

import numpy as np

from unknot._typing import Floats, Ints, totals
from unknot.transport.exact._basis import Basis
from unknot.transport.exact._line import staircase


class PointGroups(NamedTuple):
    centres: Ints
    """The point that stands for each group."""
    groups: Ints
    """Each point's group."""
    weights: Floats
    """Each point's weight."""

    @property
    def mass(self) -> Floats:
        return totals(self.groups, self.weights)


def by_equality(points: Floats, weights: Floats) -> PointGroups:
    rows = (points + 0.0).view(np.dtype((np.void, points.strides[0])))[:, 0]  # -0.0 becomes 0.0
    _, centres, groups = np.unique(rows, return_index=True, return_inverse=True)
    return PointGroups(centres, groups, weights)


def refine(coarse: Basis, x: PointGroups, y: PointGroups) -> tuple[Ints, Ints, Floats]:
    """A feasible plan between the members, as rows, columns and mass. Some arcs are empty."""
    rows, row_mass = _share_out(coarse.rows, coarse.mass, x)
    columns, column_mass = _share_out(coarse.columns, coarse.mass, y)
    row_pieces, column_pieces, mass = staircase(row_mass, column_mass)
    return rows[row_pieces], columns[column_pieces], mass


def _share_out(arc_groups: Ints, arc_mass: Floats, side: PointGroups) -> tuple[Ints, Floats]:
    """Cut each arc's mass into pieces owned by members of its group, listed arc by arc."""
    members, arcs = np.argsort(side.groups, kind="stable"), np.argsort(arc_groups, kind="stable")
    member, arc, mass = staircase(side.weights[members], arc_mass[arcs])
    by_arc = np.argsort(arcs[arc], kind="stable")
    return members[member][by_arc], mass[by_arc]
