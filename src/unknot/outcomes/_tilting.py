"""The least change to rows' chances that gives them another class mix, or another accuracy."""

import numpy as np
from scipy.optimize import brentq

from unknot._typing import Floats, Ints, normalised

_SCALING_STEPS, _LARGEST_LOG_ODDS = 50, 40.0


def agreement(chances: Floats, decisions: Ints, weights: Floats | None = None) -> float:
    """The expected accuracy of ``decisions``, if labels follow ``chances``."""
    return float(np.average(chances[np.arange(len(decisions)), decisions], weights=weights))


def ratios_for_mix(chances: Floats, weights: Floats, mix: Floats) -> Floats:
    """A factor for each class that makes the mean ``mix``: Sinkhorn's transport onto the classes.

    The scaling stops early where the rows are too sure to be moved, which is the cautious answer.
    """
    ratios, shares = np.ones(len(mix)), weights / weights.sum()
    for _ in range(_SCALING_STEPS):
        means = ratios * ((shares / (chances @ ratios + 1e-300)) @ chances)
        if np.abs(means - mix).sum() < 1e-4:
            break
        ratios *= (mix + 1e-9) / (means + 1e-9)
        ratios = np.maximum(ratios / ratios.max(), 1e-9)
    return ratios / (ratios @ mix)


def with_mix(chances: Floats, weights: Floats, mix: Floats) -> Floats:
    return normalised(chances * ratios_for_mix(chances, weights, mix))


def favouring(chances: Floats, decisions: Ints, log_odds: float) -> Floats:
    """The chances with the odds of each decided class multiplied by ``exp(log_odds)``."""
    tilted = chances + 1e-9
    tilted[np.arange(len(decisions)), decisions] *= np.exp(log_odds)
    return tilted / (tilted @ np.ones(tilted.shape[1]))[:, None]


def log_odds_for_accuracy(
    chances: Floats, decisions: Ints, accuracy: float, weights: Floats | None = None
) -> float:
    """Those at which `favouring` gives an expected ``accuracy``."""
    right = chances[np.arange(len(decisions)), decisions] + 1e-9
    wrong = np.maximum(chances.sum(axis=1) + 1e-9 * chances.shape[1] - right, 1e-9)
    shares = np.full(len(right), 1 / len(right)) if weights is None else weights / weights.sum()
    odds_against, limit = wrong / right, _LARGEST_LOG_ODDS

    def excess(log_odds: float) -> float:
        return float(shares @ (1 / (1 + odds_against * np.exp(-log_odds)))) - accuracy

    if abs(gap := excess(0)) < 1e-8:
        return 0.0
    ends = (-limit, 0.0) if gap > 0 else (0.0, limit)
    if excess(ends[0]) >= 0 or excess(ends[1]) <= 0:
        return sum(ends)
    return float(brentq(excess, *ends, xtol=1e-9))


def with_accuracy(
    chances: Floats, decisions: Ints, accuracy: float, weights: Floats | None = None
) -> Floats:
    log_odds = log_odds_for_accuracy(chances, decisions, accuracy, weights)
    return favouring(chances, decisions, log_odds)
