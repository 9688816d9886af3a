"""Nearly optimal potentials for a large exact problem, by entropic transport on a few arcs.

Nothing here affects the answer, which column generation certifies. It decides the speed: from good
potentials the sparse simplex needs a few rounds of a tenth of a second, not many of a second.
"""

import numpy as np

from unknot._typing import Floats, Ints
from unknot.transport import _kernels
from unknot.transport._cost import Cost
from unknot.transport._pricing import cheapest

_NEIGHBOURS = 20
_ARCS_PER_POINT = 7
# Each round picks arcs afresh, then smooths at these fractions of their spread in reduced cost.
_ROUNDS = ((0.3, 0.15), (0.1, 0.05, 0.02))


def smooth(cost: Cost, a: Floats, b: Floats, g: Floats, feasible: Ints) -> tuple[Floats, Ints]:
    """Better column potentials than ``g``, and the arcs that they favour.

    An arc is ``row * n_columns + column``. ``feasible`` holds the arcs of some good plan: without
    them the cheapest arcs may be unable to carry the mass, and the potentials would run away.
    """
    n, m = cost.shape
    feasible_costs = cost.pairs(*np.divmod(feasible, m))
    for fractions in _ROUNDS:
        by_row, row_picks = cheapest(cost, g, _NEIGHBOURS)
        f = by_row[:, 0].copy()
        by_column, column_picks = cheapest(cost.T, f, _NEIGHBOURS)
        arcs, costs = _merge(
            (np.arange(n)[:, None] * m + row_picks, by_row + g[row_picks]),
            (column_picks * m + np.arange(m)[:, None], by_column + f[column_picks]),
            (feasible, feasible_costs),
        )
        g = by_column[:, 0].copy()
        rows, columns = np.divmod(arcs, m)
        starts = np.searchsorted(rows, np.arange(n + 1))

        picked = by_row if m >= n else by_column
        spread = max(np.mean(picked[:, -1] - picked[:, 0]), 1e-12 * np.abs(costs).max(), 1e-300)
        for fraction in fractions:
            reg = fraction * spread
            gibbs = np.exp(np.clip((f[rows] + g[columns] - costs) / reg, -100, 100))
            u, v = np.ones(n), np.ones(m)
            # Unsigned indices spare Numba a check for negative ones.
            indices = starts.astype(np.uint64), columns.astype(np.uint32)
            _kernels.sparse_sinkhorn(*indices, gibbs, a * (n + m), b * (n + m), u, v)
            f, g = f + reg * np.log(u), g + reg * np.log(v)

    n_kept = min(_ARCS_PER_POINT * (n + m), len(arcs))
    return g, arcs[np.argpartition(costs - f[rows] - g[columns], n_kept - 1)[:n_kept]]


def _merge(*parts: tuple[Ints, Floats]) -> tuple[Ints, Floats]:
    """The distinct arcs of all parts, sorted, with their costs."""
    arcs = np.concatenate([part.ravel() for part, _ in parts])
    costs = np.concatenate([part.ravel() for _, part in parts])
    order = np.argsort(arcs)
    order = order[np.diff(arcs[order], prepend=-1) > 0]
    return arcs[order], costs[order]
