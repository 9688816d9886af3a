"""A Gibbs kernel of squared distances, too large to store, recomputed in single precision."""

from functools import partial
from itertools import pairwise

import numpy as np

from unknot._threads import over_rows
from unknot._typing import Floats, Ints
from unknot.transport._cost import Cost
from unknot.transport.kernels import ONE, lanes, single
from unknot.transport.kernels._product import aligned, as_panels, as_rows

_NATS = float(np.log(2)) / ONE  # In one unit of the kernel's exponents.
_NO_COLUMN = 1e30
_LARGEST_EXPONENT = 1e5  # Past this, an outlier's own weights would be mostly rounding.
_FEATURES_PER_TILE, _MOST_TILES = 8, 8


def rounding(cost: Cost, reg: float) -> float:
    """About the mean relative error of a weight. It grows with the exponents that cancel in it."""
    if cost.metric != "sqeuclidean":
        return np.inf
    centre = cost.y.mean(axis=0)
    x, y = (np.square(points - centre).sum(axis=1) / reg for points in (cost.x, cost.y))
    if x.max() + y.max() > _LARGEST_EXPONENT:
        return np.inf
    return float(lanes.EXP2_ERROR + 2.0**-22 * (x.mean() + y.mean()))


class SingleGibbs:
    """``exp(logits - cost / reg)``, whose rows are normalised in each segment of the columns."""

    def __init__(self, cost: Cost, reg: float, edges: Ints) -> None:
        centre, unit = cost.y.mean(axis=0), np.sqrt(reg * _NATS)
        x, y = (cost.x - centre) / unit, (cost.y - centre) / unit
        self._edges, self._x_norms = edges, np.einsum("ij,ij->i", x, x)
        self._x = -as_rows(x, self._x_norms)  # Negated, so that the product is the exponent.

        # Each segment starts on a new panel.
        sizes = np.diff(edges)
        self._starts = np.cumsum([0, *(sizes + -sizes % lanes.WIDTH)])
        self._places = np.arange(len(y)) + np.repeat(self._starts[:-1] - edges[:-1], sizes)
        padded, self._y_norms = (
            np.zeros((self._starts[-1], y.shape[1])),
            np.full(self._starts[-1], _NO_COLUMN),
        )
        padded[self._places], self._y_norms[self._places] = y, np.einsum("ij,ij->i", y, y)
        self._panels = as_panels(padded, self._y_norms)
        # Some logits, and bounds on the exponents under them. They save a search for the largest.
        self._last = np.zeros(len(y)), np.zeros((len(x), len(sizes)))

    def step(self, logits: Floats, masses: Floats | None) -> tuple[Floats, Floats]:
        """Each row's log-sum-exp in each segment, and what the columns receive of its mass.

        The masses are at most 1, and each may put `single.FAINTEST` in the wrong place. Without
        them, the columns receive nothing.
        """
        edges, (earlier, bounds) = self._edges, self._last
        tops = np.maximum.reduceat(logits, edges[:-1])
        logits = logits - np.repeat(tops, np.diff(edges))
        bounds = np.minimum(bounds + np.maximum.reduceat(logits - earlier, edges[:-1]), 0)
        offsets = self._y_norms.copy()
        offsets[self._places] -= logits / _NATS
        self._panels[:, -1] = np.minimum(offsets, _NO_COLUMN).reshape(-1, lanes.WIDTH)

        norms = np.empty_like(bounds)
        shares = over_rows(partial(self._share, bounds, masses, norms), len(norms), len(logits))
        self._last = logits, norms
        return norms + tops, np.sum(shares, axis=0)[self._places]

    def _share(self, bounds: Floats, masses: Floats | None, norms: Floats, rows: slice) -> Floats:
        x, x_norms = self._x[rows.start :], self._x_norms[rows]
        received, sums = np.zeros(self._starts[-1]), np.empty(len(x_norms))
        sent = np.empty(0) if masses is None else masses[rows]
        # Wide panels take long to fetch, so more rows share each visit.
        n_tiles = min(-(-x.shape[1] // _FEATURES_PER_TILE), _MOST_TILES)
        n_strips = 1 if masses is None else -(-np.diff(self._starts).max() // single.STRIP)
        weights = aligned((n_strips, n_tiles * single.TILE_ROWS, single.STRIP))
        for k, (start, stop) in enumerate(pairwise(self._starts)):
            x[: len(sums), -1] = -x_norms - bounds[rows, k] / _NATS
            panels = self._panels[start // lanes.WIDTH : stop // lanes.WIDTH]
            single.normalise(x, panels, sent, weights, sums, received[start:stop])
            norms[rows, k] = np.log(sums) - (x[: len(sums), -1] + x_norms) * _NATS
        return received
