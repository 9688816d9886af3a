"""Weights that make source rows resemble the target, and the target rows that none resemble."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from unknot._typing import Floats, Ints
from unknot.learners._additive import indicators

COVERED = 4.0
"""The source speaks for a region until the target is this many times as dense there."""
_RIDGE, _LARGEST_WEIGHT = 10.0, 20.0


class DensityRatio(NamedTuple):
    factors: Floats
    """One for each source row's weight."""
    outside: Floats
    """For each target row, from 0 to 1, how far it lies outside the source."""


def density_ratio(source: Ints, weights: Floats, target: Ints, shares: Floats) -> DensityRatio:
    """From a logistic regression, additive in the binned features, that tells the domains apart."""
    design = indicators(np.vstack([source, target]))
    is_target = np.arange(design.shape[0]) >= len(source)
    size = min(len(source), len(target))
    balanced = size * np.r_[weights / weights.sum(), shares / shares.sum()]
    # In units of each bin's own precision, the problem is well conditioned.
    units = 1 / np.sqrt(design.T @ balanced / 4 + _RIDGE)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        coefficients = scaled * units
        logits = design @ coefficients
        value = balanced @ (np.logaddexp(0, logits) - is_target * logits)
        gradient = design.T @ (balanced * (expit(logits) - is_target)) + _RIDGE * coefficients
        return value + _RIDGE * coefficients @ coefficients / 2, gradient * units

    best = minimize(loss, np.zeros(len(units)), jac=True, method="L-BFGS-B", tol=1e-4).x
    ratios = np.exp(design @ (best * units))
    factors = ratios[~is_target] / np.average(ratios[~is_target], weights=weights)
    return DensityRatio(
        np.minimum(factors, _LARGEST_WEIGHT), np.maximum(1 - COVERED / ratios[is_target], 0)
    )
