"""Exact transport: by a sort, a dense simplex or column generation, whichever suits."""

from functools import partial

import numpy as np
from scipy import sparse

from unknot._typing import Floats
from unknot.transport._cost import Cost
from unknot.transport._result import Transport
from unknot.transport.exact._basis import Basis, Certificate, without_empty_arcs
from unknot.transport.exact._column_generation import generate_columns
from unknot.transport.exact._line import monotone, positions_on_line
from unknot.transport.exact._pricing import spatial_order
from unknot.transport.exact._refine import by_equality, refine
from unknot.transport.exact._shortlist import Shortlist, shortlist_for
from unknot.transport.exact._simplex import network_simplex

_DENSE_ENTRIES, _DENSE_SIDE = 1_000_000, 500


def exact(
    cost: Cost, a: Floats, b: Floats, tol: float, max_iter: int, kind: type[Shortlist]
) -> Transport:
    """Solve to a relative duality gap of ``tol``. Weights sum to 1 and may be zero."""
    rows, columns = np.flatnonzero(a), np.flatnonzero(b)
    live = cost if a.all() and b.all() else cost.subset(rows, columns)
    if (positions := positions_on_line(live)) is not None:
        basis, n_iter = monotone(live, a[rows], b[columns], positions), 1
    else:
        basis, n_iter = _solve(live, a[rows], b[columns], tol, max_iter, kind)

    f, g = np.zeros(len(a)), np.zeros(len(b))
    f[rows], g[columns] = basis.f, basis.g
    if not a.all():
        f[a == 0] = _c_transform(cost.subset(np.flatnonzero(a == 0), columns), basis.g)
    if not b.all():
        g[b == 0] = _c_transform(cost.subset(columns=np.flatnonzero(b == 0)).T, f)

    arcs = rows[basis.rows], columns[basis.columns]
    proof = Certificate.of(basis.mass, cost.pairs(*arcs), a, b, f, g)
    is_sorted = positions is not None  # Then the plan is optimal, whatever the potentials round to.
    return Transport(
        cost=proof.value,
        objective=proof.value,
        potentials=(f, g),
        gap=0.0 if is_sorted else proof.gap,
        converged=is_sorted or proof.proves(tol),
        n_iter=n_iter,
        _build_plan=partial(sparse.csr_array, (basis.mass, arcs), shape=cost.shape),
    )


def _c_transform(cost: Cost, g: Floats) -> Floats:
    """The largest row potentials that are feasible beside ``g``."""
    return shortlist_for(*cost.shape)(cost).nearest(g)[0]


def _is_small(cost: Cost) -> bool:
    n, m = cost.shape
    return n * m <= _DENSE_ENTRIES and min(n, m) <= _DENSE_SIDE


def _solve(
    cost: Cost, a: Floats, b: Floats, tol: float, max_iter: int, kind: type[Shortlist]
) -> tuple[Basis, int]:
    """The plan with feasible potentials, and the rounds used. Weights are positive."""
    if _is_small(cost):
        return network_simplex(a, b, cost.dense(), tol), 1

    # Equal points all want the same arcs, which would stall column generation.
    x, y = by_equality(cost.x, a), by_equality(cost.y, b)
    if len(x.centres) < len(a) or len(y.centres) < len(b):
        merged = cost.subset(x.centres, y.centres)
        basis, n_iter = _solve(merged, x.mass, y.mass, tol, max_iter, kind)
        plan = without_empty_arcs(*refine(basis, x, y), a, b)
        return Basis(*plan, basis.f[x.groups], basis.g[y.groups]), n_iter

    rows, columns = spatial_order(cost.x), spatial_order(cost.y)
    shortlist = kind(cost.subset(rows, columns))
    basis, n_iter = generate_columns(shortlist, a[rows], b[columns], tol, max_iter)
    f, g = basis.f[np.argsort(rows)], basis.g[np.argsort(columns)]
    return Basis(rows[basis.rows], columns[basis.columns], basis.mass, f, g), n_iter
