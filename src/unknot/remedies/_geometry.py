"""How two clouds of points lie: their clusters, their neighbours, and their distance apart."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from unknot._typing import Floats, Ints

_TINY = 1e-3


def kappa(labels: Ints, neighbours: Ints) -> float:
    """How much more often than by chance neighbours share a label."""
    shares = np.bincount(labels) / len(labels)
    chance = shares @ shares
    return float((np.mean(labels[neighbours] == labels[:, None]) - chance) / (1.01 - chance))


def class_means(points: Floats, labels: Ints, n_classes: int) -> tuple[Floats, Floats]:
    """From the centre. Also gives the classes' sizes."""
    members = np.eye(n_classes)[labels]
    sizes = members.sum(axis=0)
    return members.T @ (points - points.mean(axis=0)) / np.maximum(sizes, 1)[:, None], sizes


def separation(points: Floats, labels: Ints) -> float:
    """The share of the variance that lies between classes, along the axes that part them best."""
    means, sizes = class_means(points, labels, labels.max() + 1)
    covariance = np.atleast_2d(np.cov(points.T))
    covariance += (0.05 * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
    between = np.sum(means * np.linalg.solve(covariance, means.T).T, axis=1) @ sizes / len(points)
    n_axes = max(min(np.count_nonzero(sizes) - 1, points.shape[1]), 1)
    return float(between / n_axes)


def layout(source: Floats, y: Ints, target: Floats, decisions: Ints, n_classes: int) -> float:
    """The cosine between the classes' places in the source and in the target."""
    (old, sizes), (new, _) = (
        class_means(*side, n_classes) for side in ((source, y), (target, decisions))
    )
    ab, aa, bb = (sizes @ np.sum(a * b, axis=1) for a, b in ((old, new), (old, old), (new, new)))
    return float(ab / (np.sqrt(aa * bb) + 1e-9))


@dataclass(frozen=True, eq=False)
class Remoteness:
    """Logarithms of distances, in units of that between neighbouring source rows.

    Attributes
    ----------
    to_class : from each target row to the nearest source row of each class.
    to_target : from each source row to the nearest target row.
    """

    to_class: Floats
    to_target: Floats

    @classmethod
    def of(cls, source: Floats, y: Ints, n_classes: int, *targets: Floats) -> list[Self]:
        own = euclidean_distances(source, squared=True)
        np.fill_diagonal(own, np.inf)
        unit, found = np.sqrt(own.min(axis=1)).mean() + _TINY, []
        for target in targets:
            squares = euclidean_distances(source, target, squared=True)
            farthest = squares.max()
            nearest = [squares[y == c].min(axis=0, initial=farthest) for c in range(n_classes)]
            both = np.transpose(nearest), squares.min(axis=1)
            found.append(cls(*(np.log(np.sqrt(each) / unit + 0.3) for each in both)))
        return found

    @property
    def to_source(self) -> Floats:
        return self.to_class.min(axis=1)
