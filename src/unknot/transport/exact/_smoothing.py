"""Nearly optimal potentials for a large exact problem, by entropic transport on a few arcs.

Nothing here affects the answer, which column generation certifies. It decides the speed: from good
potentials the sparse simplex needs a round or two, not many.
"""

import numpy as np
from scipy import sparse

from unknot._typing import Floats
from unknot.transport.exact._arcs import Arcs, union
from unknot.transport.exact._basis import dual_value
from unknot.transport.exact._shortlist import Shortlist
from unknot.transport.kernels import double

_NEIGHBOURS, _STEPS = 16, 30
# In units of the spread of the neighbours' reduced costs.
_FIRST_REG, _LAST_REG = (0.3, 30), 0.03
_NEGLIGIBLE = 8  # An arc whose weight is under exp(-8) is left out.


def smooth(
    shortlist: Shortlist, a: Floats, b: Floats, f: Floats, g: Floats, feasible: Arcs, value: float
) -> tuple[Floats, Floats, Arcs]:
    """Better potentials than ``f`` and ``g``, and the arcs that they were found on.

    ``feasible`` holds the arcs of some good plan: without them the cheapest arcs may be unable to
    carry the mass, and the potentials would run away. ``value`` is a guess at the optimum.
    """
    arcs = union(shortlist.arcs(f, g, _NEIGHBOURS), feasible)
    f, g = _tight(arcs, len(a), g)
    rank = min(_NEIGHBOURS * max(len(a), len(b)), len(arcs.costs) - 1)
    spread = np.partition(arcs.reduced(f, g), rank)[rank]
    spread = max(spread, 1e-12 * np.abs(feasible.costs).max(), 1e-300)
    # A step moves a potential by about ``reg``, so start from how wrong they are.
    reg = np.clip(value - dual_value(a, b, f, g), *np.multiply(_FIRST_REG, spread))
    while True:
        needed = np.searchsorted(arcs.places, feasible.places)
        for stage in (reg, reg / 2, reg / 4):
            is_live = arcs.reduced(f, g) < _NEGLIGIBLE * stage
            is_live[needed] = True
            f, g = _sinkhorn(
                arcs.select(np.flatnonzero(is_live)), a, b, f, g, stage, shortlist.is_compiled
            )
        reg /= 4
        if reg < _LAST_REG * spread:
            return arcs.row_potentials(g, len(a)), g, arcs
        arcs = union(shortlist.arcs(f, g, _NEIGHBOURS, ceiling=max(spread, reg)), arcs)
        f, g = _tight(arcs, len(a), g)


def _tight(arcs: Arcs, n_rows: int, g: Floats) -> tuple[Floats, Floats]:
    f = arcs.row_potentials(g, n_rows)
    return f, arcs.T.row_potentials(f, len(g))


def _sinkhorn(
    arcs: Arcs, a: Floats, b: Floats, f: Floats, g: Floats, reg: float, compiled: bool
) -> tuple[Floats, Floats]:
    gibbs = np.exp(np.clip(arcs.reduced(f, g) / -reg, -100, 100))
    starts, size = np.searchsorted(arcs.rows, np.arange(len(a) + 1)), len(a) + len(b)
    a, b, u, v = a * size, b * size, np.ones(len(a)), np.ones(len(b))
    if compiled:  # Unsigned indices spare Numba a check for negative ones.
        indices = starts.astype(np.uint64), arcs.columns.astype(np.uint32)
        double.sparse_sinkhorn(*indices, gibbs, a, b, u, v, _STEPS)
    else:
        matrix = sparse.csr_array((gibbs, arcs.columns, starts), (len(a), len(b)))
        transposed = matrix.T
        for step in range(_STEPS):
            u = double.relaxed(u, a / (matrix @ v), step)
            v = double.relaxed(v, b / (transposed @ u), step)
    return f + reg * np.log(u), g + reg * np.log(v)
