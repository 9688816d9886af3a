"""An order of rows and of classes that depends on the data alone.

Optimal plans need not be unique, and entanglement differs between them. Solving in this order
makes every result independent of how the caller happened to list rows and classes.
"""

from collections.abc import Sequence

import numpy as np

from unknot._labels import MISSING
from unknot._typing import Array, Floats, Ints

_ODD = np.uint64(0x9E3779B97F4A7C15)


def scramble(words: Array) -> Array:
    """A bijection of 64-bit words that spreads each input bit over the whole output."""
    words = words + _ODD
    for shift in (32, 29):
        words ^= words >> np.uint64(shift)
        words *= _ODD
    return words ^ (words >> np.uint64(32))


def row_keys(points: Floats) -> Array:
    """A hash of each row."""
    keys = np.zeros(len(points), np.uint64)
    for column in points.T:
        keys = scramble(keys ^ column.view(np.uint64))
    return keys


def class_order(outputs: Sequence[Floats], codes: Sequence[Ints]) -> Ints:
    """Sort classes by a hash of their columns in all domains, the source's first."""
    n_classes = outputs[0].shape[1]
    colours = np.zeros(n_classes, np.uint64)
    for domain in outputs:
        sums = [scramble(column.view(np.uint64)).sum() for column in domain.T]
        colours = scramble(colours + np.array(sums))
    colours += np.bincount(codes[0], minlength=n_classes).astype(np.uint64)

    # Classes that still look alike are told apart by the rows they share with others. If that
    # fails they are interchangeable, and one is singled out. Unused classes can stay tied.
    used = np.flatnonzero(
        sum(domain.any(axis=0) for domain in outputs) + np.isin(range(n_classes), np.hstack(codes))
    )
    while (n_distinct := len(np.unique(colours[used]))) < len(used):
        colours = _refine(colours, outputs, codes)
        values, first, counts = np.unique(colours[used], return_index=True, return_counts=True)
        if len(values) == n_distinct:
            colours[used[first[counts > 1][:1]]] += np.uint64(1)
    return np.argsort(colours, kind="stable")


def _refine(colours: Array, outputs: Sequence[Floats], codes: Sequence[Ints]) -> Array:
    refined = colours
    for domain, labels in zip(outputs, codes, strict=True):
        cells = scramble(scramble(domain.view(np.uint64)) + colours)
        rows = np.flatnonzero(labels != MISSING)
        cells[rows, labels[rows]] = scramble(cells[rows, labels[rows]])
        row_colours = scramble(cells.sum(axis=1, keepdims=True))
        refined = scramble(refined + scramble(cells + row_colours).sum(axis=0))
    return refined
