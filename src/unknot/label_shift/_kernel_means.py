"""Groups of rows as points in a Gaussian kernel's feature space."""

import numpy as np

from unknot._typing import Floats, Ints
from unknot.transport._cost import Cost
from unknot.transport.entropic._gibbs import Gibbs


def kernel_width(X: Floats) -> float:
    """The median heuristic: the kernel is ``exp(-squared distance / width)``."""
    costs = Cost(X, X, "sqeuclidean").sample(128)
    return float(np.median(costs[costs > 0])) if costs.any() else 1.0


def group_similarities(
    rows: Floats, X: Floats, groups: Ints, weights: Floats, width: float
) -> Floats:
    """Each row's weighted mean kernel with each group of ``X``. No group is empty."""
    order = np.argsort(groups, kind="stable")
    edges = np.concatenate([[0], np.cumsum(np.bincount(groups))])
    shares = weights / np.bincount(groups, weights)[groups]
    cost = Cost(np.ascontiguousarray(rows), X[order], "sqeuclidean")
    return np.exp(Gibbs(cost, width, np.float64, 0, edges).norms(np.log(shares[order])))


def group_means(values: Floats, groups: Ints, weights: Floats) -> Floats:
    totals = np.column_stack([np.bincount(groups, weights * column) for column in values.T])
    return totals / np.maximum(np.bincount(groups, weights), 1e-300)[:, None]


def coordinates(gram: Floats) -> Floats:
    """Columns whose inner products are ``gram``."""
    values, vectors = np.linalg.eigh((gram + gram.T) / 2)
    return (vectors * np.sqrt(np.maximum(values, 0))).T
