"""How near two samples of points lie to each other, row by row."""

from typing import NamedTuple, Self

import numpy as np
from sklearn.metrics import pairwise_distances_argmin, pairwise_distances_argmin_min

from unknot._typing import Array, Floats, Ints
from unknot.learners._embedding import on_sphere

LIFT = 3.0
"""Points of about unit length keep their distances on a sphere that is lifted this far."""
_NEIGHBOURS, _NEAR = 8, 0.01
_WELL_WITHIN = 0.5
_SCREENED_ROWS, _FEWEST_ROWS, _LEAST_SHARE = 600, 50, 0.1


class Neighbourhood(NamedTuple):
    """Distances are logarithms. What is said of a batch's row is averaged over its neighbours.

    Attributes
    ----------
    usual, far : from each reference row, and each batch row, to the nearest reference rows.
    close : from each batch row to the nearest batch rows, which are its ``neighbours``.
    missed : from each reference row to the nearest batch rows.
    claims : how often reference rows have a batch row among those. The mean is about 1.
    """

    usual: Floats
    far: Floats
    close: Floats
    missed: Floats
    claims: Floats
    neighbours: Ints

    @classmethod
    def of(cls, old: Floats, new: Floats) -> Self:
        count = min(_NEIGHBOURS, 1 + min(len(old), len(new)) // 8)

        def nearest(points: Floats, others: Floats) -> tuple[Ints, Floats]:
            cosines, each, rows, distances = points @ others.T, np.arange(len(points)), [], []
            if points is others:
                np.fill_diagonal(cosines, -np.inf)
            for _ in range(count):  # Several times as fast as a partition, for so few.
                rows.append(best := cosines.argmax(axis=1))
                distances.append(np.sqrt(np.maximum(2 - 2 * cosines[each, best], 0)))
                cosines[each, best] = -np.inf
            return np.transpose(rows), np.log(np.mean(distances, axis=0) + _NEAR)

        def smoothed(values: Floats, among: Ints) -> Floats:
            for _ in range(2):
                values = (values + values[among].sum(axis=1)) / (count + 1)
            return values

        (peers, usual), (neighbours, close) = nearest(old, old), nearest(new, new)
        claimed, missed = nearest(old, new)
        counts = np.bincount(claimed.ravel(), minlength=len(new)) * len(new) / claimed.size
        far, claims = (smoothed(each, neighbours) for each in (nearest(new, old)[1], counts))
        return cls(smoothed(usual, peers), far, close, missed, claims + 0.02, neighbours)


def stand_apart(source: Floats, target: Floats) -> Array:
    """The target's rows in clusters far from the source, if all the others lie within it."""
    nobody, rng = np.zeros(len(target), bool), np.random.default_rng(0)
    if min(len(source), len(target)) < _FEWEST_ROWS:
        return nobody
    old, new = (rng.choice(x, min(len(x), _SCREENED_ROWS), replace=False) for x in (source, target))
    centre, size = old.mean(axis=0), np.sqrt(old.var(axis=0).sum()) + 1e-300

    def on_unit(rows: Floats) -> Floats:
        return on_sphere((rows - centre) / size, LIFT)

    near = Neighbourhood.of(on_unit(old), on_unit(new))
    typical, farthest = np.quantile(near.usual, [0.9, 0.99])
    is_far = near.far > farthest
    if not _LEAST_SHARE < is_far.mean() < 1 - _LEAST_SHARE:
        return nobody
    is_a_cluster = is_far[near.neighbours[is_far]].mean() > 0.9
    # The thin edge of a class that has grown lies only just beyond the source's farthest rows.
    is_remote = np.median(near.far[is_far]) > near.usual.max()
    if not (is_remote and is_a_cluster and np.median(near.far[~is_far]) <= typical):
        return nobody
    # A rare class that has grown is far from most of the source too, but has its rows within it.
    nearest, gaps = pairwise_distances_argmin_min(on_unit(source), on_unit(new[is_far]))
    if np.any(np.log(gaps + _NEAR) < near.close[is_far][nearest] - _WELL_WITHIN):
        return nobody
    return is_far[pairwise_distances_argmin(target, new)]
