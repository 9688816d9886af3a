"""The one sampler: which rows a model is fitted on, when there are too many."""

from typing import NamedTuple

import numpy as np

from unknot._typing import Floats, Ints

RARE_ROWS = 200
FEWEST_ROWS = 10
"""Fewer can be neither tested nor shown."""
Seed = int | np.random.Generator


class RowSample(NamedTuple):
    rows: Ints
    """Ascending positions."""
    weights: Floats
    """They give each stratum its share of the whole, and their mean is 1."""


def sample_rows(strata: Ints | int, size: int, seed: Seed) -> RowSample:
    """About ``size`` random rows, given each row's stratum or only the number of rows.

    Strata keep their shares, except that a rare one keeps up to ``RARE_ROWS`` rows, which then
    weigh less. Rows of a negative stratum are never drawn.
    """
    rng = np.random.default_rng(seed)
    if not isinstance(strata, np.ndarray):
        rows = np.sort(rng.choice(strata, size, replace=False)) if strata > size else None
        return _unweighted(np.arange(strata) if rows is None else rows)
    usable = np.flatnonzero(strata >= 0)
    if len(usable) <= size:
        return _unweighted(usable)
    _, members, counts = np.unique(strata[usable], return_inverse=True, return_counts=True)
    quotas = _quotas(counts, size)
    drawn = rank_within(members, rng) < quotas[members]
    weights = (counts / quotas)[members[drawn]]
    return RowSample(usable[drawn], weights / weights.mean())


def rank_within(strata: Ints, rng: np.random.Generator) -> Ints:
    """Each row's place in a random order of its stratum."""
    shuffled = rng.permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    counts = np.bincount(strata)
    ranks = np.empty(len(strata), int)
    ranks[order] = np.arange(len(strata)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


def rows_of_each(groups: Ints) -> list[Ints]:
    """For each group from 0 on, its rows."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def resample(weights: Floats, seed: Seed) -> Ints:
    """Rows repeated in proportion to their weights, for a method that takes none."""
    if np.ptp(weights) == 0:
        return np.arange(len(weights))
    marks = (np.arange(len(weights)) + np.random.default_rng(seed).random()) / len(weights)
    return np.searchsorted(np.cumsum(weights)[:-1] / weights.sum(), marks)


def effective_rows(weights: Floats) -> float:
    """Kish's size: the number of equally weighted rows that would be as precise."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def _unweighted(rows: Ints) -> RowSample:
    return RowSample(rows, np.ones(len(rows)))


def _quotas(counts: Ints, size: int) -> Ints:
    floor = np.minimum(counts, np.clip(size // (4 * len(counts)), 1, RARE_ROWS))
    rare = np.zeros(len(counts), bool)
    while True:
        rate = max(size - floor[rare].sum(), 0) / max(counts[~rare].sum(), 1)
        if not (short := ~rare & (counts * rate < floor)).any():
            return np.where(rare, floor, (counts * rate).astype(int))
        rare |= short
