"""The class mix under which the target is most likely."""

import warnings

import numpy as np

from unknot._errors import ConvergenceWarning
from unknot._typing import Floats, Ints
from unknot.data._problem import RARE

_EM_TOL, _EM_STEPS = 1e-6, 20_000


def most_likely_mix(
    posteriors: Floats,
    source_mix: Floats,
    y: Ints,
    prior_rows: float | None = None,
    weights: Floats | None = None,
) -> Floats:
    """The class mix under which the target is most likely, by EM (Saerens et al., 2002).

    ``prior_rows`` imaginary rows of the source's mix, by default half a row per class, pull the
    answer toward it. A class that is rare among the source labels ``y`` keeps its share: the
    classifier knows so little of it that it could explain any target.
    """
    likelihoods = posteriors / np.maximum(source_mix, 1e-12)
    prior_rows = len(source_mix) / 2 if prior_rows is None else prior_rows
    weights = np.ones(len(posteriors)) if weights is None else weights
    free = np.bincount(y, minlength=len(source_mix)) >= RARE

    def step(mix: Floats) -> Floats:
        counts = mix * ((weights / (likelihoods @ mix + 1e-300)) @ likelihoods)
        counts += prior_rows * source_mix
        scale = source_mix[free].sum() / (counts[free].sum() + 1e-300)
        return np.where(free, counts * scale, source_mix)

    def log_likelihood(mix: Floats) -> float:
        prior = prior_rows * source_mix @ np.log(mix + 1e-300)
        return float(weights @ np.log(likelihoods @ mix + 1e-300) + prior)

    mix = source_mix
    for _ in range(_EM_STEPS):
        once = step(mix)
        twice = step(once)
        if np.abs(twice - once).sum() < _EM_TOL:
            return twice / twice.sum()
        # Extrapolate along the two steps (SQUAREM), if that stays positive and gains.
        first, bend = once - mix, twice - 2 * once + mix
        stride = np.linalg.norm(first) / (np.linalg.norm(bend) or np.inf)
        leap = mix + 2 * stride * first + stride**2 * bend
        gains = stride > 1 and leap.min() >= 0 and log_likelihood(leap) > log_likelihood(twice)
        mix = leap if gains else twice
    warnings.warn("EM did not converge on the class mix.", ConvergenceWarning, stacklevel=2)
    return mix / mix.sum()
