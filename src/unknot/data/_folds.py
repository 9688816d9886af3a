"""Folds for cross-validation, in which copies of a row stay together."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from unknot._typing import Floats, Ints
from unknot.data._matrix import Matrix
from unknot.data._sampling import rank_within


def copies(matrix: Matrix, y: Ints | None = None) -> Ints:
    """A group number for each row, from 0, that identical rows share."""
    parts = [matrix.dense]
    if matrix.sparse is not None:
        directions = np.random.default_rng(0).normal(size=(matrix.sparse.shape[1], 2))
        parts.append(matrix.sparse @ directions)
    # Rows are compared as bytes, so there must be one spelling of zero, and one of NaN.
    values = np.column_stack(parts if y is None else [*parts, y]) + 0.0
    values = np.ascontiguousarray(np.where(np.isnan(values), np.nan, values))
    rows = values.view(np.dtype((np.void, values.itemsize * values.shape[1]))).ravel()
    _, firsts, groups = np.unique(rows, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[groups]


def folds_of(y: Ints, n_folds: int, seed: int, groups: Ints | None = None) -> list[Ints]:
    """Each fold's held-out rows, stratified by class. The rows of a group share a fold.

    Unlike scikit-learn's splitters, any class size is allowed.
    """
    members = np.arange(len(y))
    if groups is not None:
        _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
        # Groups count in the order that they appear, whatever their numbers.
        y, members = y[np.sort(firsts)], np.argsort(np.argsort(firsts))[members]
    counts = np.bincount(y)
    places = rank_within(y, np.random.default_rng(seed)) + (np.cumsum(counts) - counts)[y]
    turn = places[members] % n_folds
    return [np.flatnonzero(turn == fold) for fold in np.unique(turn)]


def kept_together(copies: Ints, units: Ints | None) -> Ints:
    """Groups in which both the copies of a row and the rows of a unit stay."""
    if units is None:
        return copies
    n_copies, size = copies.max() + 1, copies.max() + units.max() + 2
    links = sparse.coo_array((np.ones(len(units)), (copies, n_copies + units)), (size, size))
    joined = connected_components(links, directed=False)[1][copies]
    # Units that share many rows would all merge, and leave nothing to hold out.
    return joined if np.bincount(joined).max() <= 2 * np.bincount(units).max() else units


def inflation(values: Any, units: Ints | None, weights: Floats) -> float:
    """How many times the variance of the columns' means is that of independent rows.

    ``values`` may be sparse, so they are never centred.
    """
    if units is None:
        return 1.0
    rows, mean = np.arange(len(units)), weights @ values / weights.sum()

    def spread(owners: Ints) -> float:
        members = sparse.csr_array((weights, (owners, rows)))
        sums, sizes = members @ values, members.sum(axis=1)
        return float((sums**2).sum() - 2 * sizes @ (sums @ mean) + sizes @ sizes * (mean @ mean))

    alone = spread(rows)
    return max(spread(units) / alone, 1.0) if alone > 1e-9 * weights @ weights else 1.0
