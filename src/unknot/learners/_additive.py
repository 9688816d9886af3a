"""Regression on binned features, with an effect for each bin of each."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from unknot._typing import Floats, Ints, totals
from unknot.learners._bins import N_BINS

_RIDGE, _STEPS = 10.0, 10


def indicators(bins: Ints) -> sparse.csr_array:
    """A column for each bin of each feature."""
    n, width = bins.shape
    cells = (bins + N_BINS * np.arange(width)).ravel()
    parts = np.ones(bins.size), cells, np.arange(0, bins.size + 1, width)
    return sparse.csr_array(parts, (n, N_BINS * width))


def bin_means(bins: Ints, centred: Floats) -> Floats:
    sums = np.column_stack([totals(bins, column, N_BINS) for column in centred.T])
    return sums / (np.bincount(bins, minlength=N_BINS)[:, None] + 1)


def additive_effects(bins: Ints, centred: Floats) -> Floats:
    """Of shape (features, bins, responses). A few steps of least squares are near enough."""
    design = indicators(bins)
    units = 1 / np.sqrt(design.sum(axis=0) + _RIDGE)
    scaled = design @ sparse.diags_array(units)
    fits = [lsqr(scaled, each, damp=0.2, iter_lim=_STEPS)[0] for each in centred.T]
    return (np.transpose(fits) * units[:, None]).reshape(bins.shape[1], N_BINS, -1)


def summed(effects: Floats, bins: Ints) -> Floats:
    """What the effects predict for some rows."""
    return indicators(bins) @ effects.reshape(-1, effects.shape[-1])
