"""Exact transport on a few of the arcs, with a proof that the rest are not needed.

Solve on a few arcs, add those that the potentials show to be missing, and repeat. Pricing visits
every pair, so it also yields feasible potentials, and with them a true duality gap.
"""

from functools import partial
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from unknot._typing import Floats, Ints
from unknot.transport._cost import Cost
from unknot.transport.exact._arcs import Arcs, union
from unknot.transport.exact._basis import Basis, Certificate, dual_value
from unknot.transport.exact._refine import PointGroups, refine
from unknot.transport.exact._shortlist import Shortlist
from unknot.transport.exact._simplex import network_simplex
from unknot.transport.exact._smoothing import smooth

_SHRINK = 4
_COARSEST = 500
_COARSE_TOL, _COARSE_ROUNDS = 1e-3, 8
_FIRST_ARCS, _NEW_ARCS = 10, 12  # For each row and each column.
_INNER_TOL = 2e-8

Potentials: TypeAlias = tuple[Floats, Floats]


def generate_columns(
    shortlist: Shortlist, a: Floats, b: Floats, tol: float, max_iter: int
) -> tuple[Basis, int]:
    """The plan with feasible potentials, and the rounds used. Spatial order is fastest."""
    n, m = shortlist.cost.shape
    inner_tol = min(tol / 4, _INNER_TOL)
    if max(n, m) <= _COARSEST:
        return network_simplex(a, b, shortlist.cost.dense(), inner_tol), 1
    anchor, arcs = _start_from_coarser(shortlist, a, b)
    best: Potentials | None = None  # Unlike the first anchor, these are feasible on every pair.
    restarted_at = np.inf

    def dual(potentials: Potentials) -> float:
        return dual_value(a, b, *potentials)

    for n_iter in range(1, max_iter + 1):
        # POT's sparse simplex takes no warm start, but reduced costs have the effect of one.
        reduced = arcs._replace(costs=arcs.reduced(*anchor))
        restricted = sparse.coo_array((reduced.costs, (arcs.rows, arcs.columns)), (n, m))
        basis = network_simplex(a, b, restricted, inner_tol, dual(anchor))
        paid = shortlist.between(basis.rows, basis.columns).costs
        certify = partial(Certificate.of, basis.mass, paid, a, b)
        if best and certify(*best).proves(tol):
            break

        f, g = map(np.add, anchor, _least_change(basis, *reduced))
        missing = shortlist.arcs(f, g, _NEW_ARCS, ceiling=0.0)
        feasible = np.minimum(f, missing.row_potentials(g, n)), g
        best = max(best or feasible, feasible, key=dual)
        proof = certify(*best)
        if proof.proves(tol) or n_iter == max_iter:
            break
        arcs = union(arcs, missing)
        if proof.rounding > proof.allowance(tol) / 2 and proof.size < restarted_at / 10:
            # Potentials from a coarser or a worse plan can be far larger than this one needs.
            restarted_at = proof.size
            anchor = best = shortlist.nearest(np.zeros(m))[0], np.zeros(m)
        elif proof.is_at_limit:
            break
        else:
            anchor = max(best, anchor, key=dual)
    assert best is not None
    return basis._replace(f=best[0], g=best[1]), n_iter


def _start_from_coarser(shortlist: Shortlist, a: Floats, b: Floats) -> tuple[Potentials, Arcs]:
    """Nearly optimal potentials, and the arcs that they favour, which hold a feasible plan."""
    cost, kind = shortlist.cost, type(shortlist)
    x, y = _coarsen(cost.x, a, kind), _coarsen(cost.y, b, kind)
    coarse, _ = generate_columns(
        kind(cost.subset(x.centres, y.centres)), x.mass, y.mass, _COARSE_TOL, _COARSE_ROUNDS
    )
    feasible = shortlist.between(*refine(coarse, x, y)[:2])
    f = kind(cost.subset(columns=y.centres)).nearest(coarse.g)[0]
    g = kind(cost.subset(rows=x.centres).T).nearest(coarse.f)[0]
    value = dual_value(x.mass, y.mass, coarse.f, coarse.g)
    f, g, arcs = smooth(shortlist, a, b, f, g, feasible, value)
    return (f, g), union(arcs.best(f, g, _FIRST_ARCS), feasible)


def _coarsen(points: Floats, weights: Floats, kind: type[Shortlist]) -> PointGroups:
    """Every few points become centres, and take the weight of the points nearest to them.

    Unlike a random sample, this keeps the mass of each cluster, on which the potentials hinge.
    """
    if len(points) <= _COARSEST:
        return PointGroups(np.arange(len(points)), np.arange(len(points)), weights)
    centres = np.arange(0, len(points), _SHRINK)
    to_centres = Cost(points, points[centres], "sqeuclidean")
    nearest = kind(to_centres).nearest(np.zeros(len(centres)))[1]
    nearest[centres] = np.arange(len(centres))
    return PointGroups(centres, nearest, weights)


def _least_change(basis: Basis, rows: Ints, columns: Ints, costs: Floats) -> tuple[Floats, Floats]:
    """Potentials that are optimal on the given arcs, and near zero.

    Optimal potentials are rarely unique, and the simplex returns extreme ones, which violate many
    of the arcs it was not shown. Shortest paths give the largest optimal potentials below zero and
    the smallest above it. Their mean is optimal too, and violates few.
    """
    n, size = len(basis.f), len(basis.f) + len(basis.g)
    heights = np.concatenate([-basis.f, basis.g])
    slack = np.maximum(costs - basis.f[rows] - basis.g[columns], 0)
    tails = np.concatenate([rows, n + basis.columns])
    heads = np.concatenate([n + columns, basis.rows])
    lengths = np.concatenate([slack, np.zeros(len(basis.rows))])

    def descend(tails: Ints, heads: Ints, ceilings: Floats) -> Floats:
        ends = np.append(tails, np.full(size, size)), np.append(heads, np.arange(size))
        graph = sparse.csr_array(
            (np.append(lengths, ceilings - ceilings.min()), ends), (size + 1, size + 1)
        )
        return dijkstra(graph, indices=size)[:size] + ceilings.min()

    heights += (descend(tails, heads, -heights) - descend(heads, tails, heights)) / 2
    return -heights[:n], heights[n:]
