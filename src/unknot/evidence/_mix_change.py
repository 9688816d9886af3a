"""Test for a new class mix, and believe only as much of it as the test supports."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from unknot._typing import Floats
from unknot.data._sampling import effective_rows
from unknot.label_shift._em import most_likely_mix
from unknot.learners._reference import Reference

_USUAL_CHANGE = 0.2


class MixChange(NamedTuple):
    p_value: float
    likeliest: Floats
    size: float
    """The largest change in a class's share, in standard deviations of one row's membership."""
    support: float
    """The share of the change to believe: 0 up to the level of the test, and 1 far beyond it."""


def find_mix_change(
    chances: Floats, weights: Floats, reference: Reference, level: float
) -> MixChange:
    """A likelihood-ratio test, which allows that the reference's mix is itself only a sample's."""
    old, n_rows = reference.proportions, effective_rows(weights)
    weights = weights * n_rows / weights.sum()
    mix = most_likely_mix(chances, old, reference.y, weights=weights)
    gain = weights @ np.log(chances @ (mix / np.maximum(old, 1e-12)) + 1e-300)
    statistic = 2 * max(gain, 1e-12) / (1 + n_rows / effective_rows(reference.batch.weights))
    statistic /= reference.inflation(reference.batch.decisions)
    support = max(1 - (chdtri(len(mix) - 1, level) / statistic) ** 2, 0)
    # Where classes are hard to tell apart, even a significant change is known only vaguely.
    squared_error = (np.abs(mix - old).sum() / 2) ** 2 / statistic
    support /= 1 + squared_error / _USUAL_CHANGE**2
    size = np.max(np.abs(mix - old) / np.sqrt(old * (1 - old) + 1e-4))
    return MixChange(float(chdtrc(len(mix) - 1, statistic)), mix, float(size), float(support))
