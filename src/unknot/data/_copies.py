"""Copies of a row, as a join leaves them. They are no extra evidence."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unknot._typing import Floats, Ints, totals
from unknot.data._folds import copies
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem


class Distinct(NamedTuple):
    rows: Ints
    weights: Floats
    """Each row's, with those of its copies. Their mean is 1."""
    places: Ints
    """For every original row, where it is among ``rows``."""


def true_copies(X: Matrix) -> Ints:
    """A group for each row. Rows of such common values that they recur by chance stay apart."""
    groups = copies(X)
    if groups.max() + 1 == len(X) or X.sparse is not None:
        return groups
    log_expected = np.full(len(X), np.log(groups.max() + 1))
    for column in X.dense.T:
        _, values, counts = np.unique(column, return_inverse=True, return_counts=True)
        log_expected += np.log(counts / len(X))[values]
    by_chance = log_expected > np.log(0.01)
    return np.where(by_chance, len(X) + np.arange(len(X)), groups)


def without_copies(groups: Ints, weights: Floats) -> Distinct:
    """One row of each group, if most rows have a copy. A few may just be alike, so they stay."""
    _, firsts, places, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    if np.median(sizes[places]) < 2:
        firsts = places = np.arange(len(groups))
    summed = totals(places, weights)
    return Distinct(firsts, summed / summed.mean(), places)


def with_distinct_target(problem: Problem) -> Problem:
    distinct = without_copies(true_copies(problem.X_target), problem.target_weights)
    return replace(problem.with_target_rows(distinct.rows), target_weights=distinct.weights)


def sorted_by_value(distinct: Distinct, X: Matrix) -> Distinct:
    """In an order that depends on neither the rows' nor the columns', so the folds do not."""
    key = np.zeros(len(distinct.rows))
    for column in X.dense.T:
        cells = column[distinct.rows]
        if len(known := cells[~np.isnan(cells)]) and np.ptp(known):
            key += np.nan_to_num((cells - known.mean()) / known.std())
    # Rounded, since a sum's last digits depend on the order of its terms.
    order = np.lexsort([distinct.rows, key.round(9)])
    return Distinct(
        distinct.rows[order], distinct.weights[order], np.argsort(order)[distinct.places]
    )
