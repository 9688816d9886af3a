"""Exact transport between points on one line, by sorting."""

import numpy as np

from unknot._typing import Floats, Ints
from unknot.transport._cost import Cost
from unknot.transport.exact._basis import Basis, without_empty_arcs


def positions_on_line(cost: Cost) -> tuple[Floats, Floats] | None:
    """Each point's coordinate along the line that holds them all, or None if there is none."""
    if callable(cost.metric):
        return None
    if cost.x.shape[1] == 1:
        return cost.x[:, 0], cost.y[:, 0]
    # Most clouds fail on a few points, before the full test costs anything.
    for step in (max(1, max(cost.shape) // 16), 1):
        coordinates = np.ascontiguousarray(np.concatenate([cost.x[::step], cost.y[::step]]).T)
        along = coordinates[np.ptp(coordinates, axis=1).argmax()]
        start, end = along.argmin(), along.argmax()
        length = (along[end] - along[start]) or 1.0
        share = (along - along[start]) / length
        for values in coordinates:
            rise = values[end] - values[start]
            # Each coordinate has its own rounding, or a long one would hide the others' spread.
            rounding = 1e-14 * (np.abs(values).max() + abs(rise / length) * np.abs(along).max())
            if np.abs(values - values[start] - share * rise).max() > rounding:
                return None
    return along[: len(cost.x)], along[len(cost.x) :]


def staircase(a: Floats, b: Floats) -> tuple[Ints, Ints, Floats]:
    """The plan that matches mass in the order given: a path of n + m - 1 arcs, some empty."""
    # Extended precision keeps a million running sums from drifting apart.
    ends = [np.cumsum(weights, dtype=np.longdouble) for weights in (a, b)]
    cuts = np.concatenate([(end[:-1] / end[-1]).astype(float) for end in ends])
    order = np.argsort(cuts, kind="stable")
    next_row = order < len(a) - 1
    rows = np.concatenate([[0], np.cumsum(next_row)])
    columns = np.concatenate([[0], np.cumsum(~next_row)])
    return rows, columns, np.diff(cuts[order], prepend=0.0, append=1.0)


def monotone(cost: Cost, a: Floats, b: Floats, positions: tuple[Floats, Floats]) -> Basis:
    """The order-preserving plan. It is optimal because each named metric is convex on a line."""
    by_x, by_y = (np.argsort(along) for along in positions)
    rows, columns, mass = staircase(a[by_x], b[by_y])
    costs = cost.pairs(by_x[rows], by_y[columns])

    # Each step along the path changes one index, so its change of cost goes to that potential.
    change, next_row = np.diff(costs).astype(np.longdouble), np.diff(rows) == 1
    f, g = np.empty(len(a)), np.empty(len(b))
    f[by_x] = np.concatenate([[0], np.cumsum(change[next_row])]) + costs[0]
    g[by_y] = np.concatenate([[0], np.cumsum(change[~next_row])])
    return Basis(*without_empty_arcs(by_x[rows], by_y[columns], mass, a, b), f, g)
