"""Find the cheapest arcs of each point without holding the cost matrix."""

import numpy as np

from unknot._typing import Floats, Ints
from unknot.transport._cost import Cost
from unknot.transport.kernels import GROUP, double


def cheapest(cost: Cost, g: Floats, k: int, below: Floats | None = None) -> tuple[Floats, Ints]:
    """Each row's ``k`` smallest ``cost - g``, rising, and their columns.

    With ``below``, a row keeps only values under its own ceiling. The places left over hold the
    ceiling and column -1.
    """
    shape = (cost.shape[0], min(k, cost.shape[1]))
    values, columns = np.empty(shape), np.full(shape, -1)
    values[:] = np.finfo(float).max if below is None else below[:, None]
    cost.each(lambda rows, operands: double.price(*operands, g, values[rows], columns[rows]))
    return values, columns


def spatial_order(points: Floats, leaf: int = GROUP) -> Ints:
    """An order in which each run of ``leaf`` points is compact, as in a k-d tree."""
    leaves, pending = [], [np.arange(len(points))]
    while pending:
        members = pending.pop()
        if len(members) <= leaf:
            leaves.append(members)
            continue
        along = points[members, points[members[:: 1 + len(members) // 256]].var(axis=0).argmax()]
        # Cut near the mean, which separates clusters, but at a whole number of leaves.
        n_leaves = -(-len(members) // leaf)
        margin = max(1, n_leaves // 16)
        wanted = round(np.count_nonzero(along < along.mean()) / leaf)
        cut = leaf * min(max(wanted, margin), n_leaves - margin)
        order = members[np.argpartition(along, cut)]
        pending += [order[cut:], order[:cut]]
    return np.concatenate(leaves)
