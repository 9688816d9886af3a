"""Exact transport: by a sort, a dense simplex or column generation, whichever suits."""

from functools import partial

import numpy as np
from scipy import sparse

from unknot._typing import Floats
from unknot.transport._column_generation import generate_columns, is_closed
from unknot.transport._cost import Cost
from unknot.transport._line import monotone, positions_on_line, without_crumbs
from unknot.transport._pricing import c_transform, spatial_order
from unknot.transport._refine import by_equality, refine
from unknot.transport._result import Transport
from unknot.transport._simplex import Basis, network_simplex

_DENSE_ENTRIES = 1_000_000


def exact(cost: Cost, a: Floats, b: Floats, tol: float, max_iter: int) -> Transport:
    """Solve to a relative duality gap of ``tol``. Weights sum to 1 and may be zero."""
    rows, columns = np.flatnonzero(a), np.flatnonzero(b)
    live = cost if a.all() and b.all() else cost.subset(rows, columns)
    basis, n_iter = _solve(live, a[rows], b[columns], tol, max_iter)

    f, g = np.zeros(len(a)), np.zeros(len(b))
    f[rows], g[columns] = basis.f, basis.g
    if not a.all():
        f[a == 0] = c_transform(cost.subset(np.flatnonzero(a == 0), columns), basis.g)
    if not b.all():
        g[b == 0] = c_transform(cost.subset(columns=np.flatnonzero(b == 0)).T, f)

    arcs = rows[basis.rows], columns[basis.columns]
    value = float(basis.mass @ cost.pairs(*arcs))
    gap = max(value - float(a @ f + b @ g), 0.0)
    return Transport(
        cost=value,
        objective=value,
        potentials=(f, g),
        gap=gap,
        converged=is_closed(value, a, b, f, g, tol),
        n_iter=n_iter,
        _build_plan=partial(sparse.csr_array, (basis.mass, arcs), shape=cost.shape),
    )


def _solve(cost: Cost, a: Floats, b: Floats, tol: float, max_iter: int) -> tuple[Basis, int]:
    """The plan with feasible potentials, and the rounds used. Weights are positive."""
    if (positions := positions_on_line(cost)) is not None:
        return monotone(cost, a, b, positions), 1
    if len(a) * len(b) <= _DENSE_ENTRIES:
        costs = cost.dense()
        basis = network_simplex(a, b, costs)
        return basis._replace(f=(costs - basis.g).min(axis=1)), 1

    # Equal points all want the same arcs, which would stall column generation.
    x, y = by_equality(cost.x, a), by_equality(cost.y, b)
    if len(x.centres) < len(a) or len(y.centres) < len(b):
        merged = cost.subset(x.centres, y.centres)
        basis, n_iter = _solve(merged, x.mass, y.mass, tol, max_iter)
        plan = without_crumbs(*refine(basis, x, y), a, b)
        return Basis(*plan, basis.f[x.groups], basis.g[y.groups]), n_iter

    rows, columns = spatial_order(cost.x), spatial_order(cost.y)
    basis, n_iter = generate_columns(cost.subset(rows, columns), a[rows], b[columns], tol, max_iter)
    f, g = basis.f[np.argsort(rows)], basis.g[np.argsort(columns)]
    return Basis(rows[basis.rows], columns[basis.columns], basis.mass, f, g), n_iter
