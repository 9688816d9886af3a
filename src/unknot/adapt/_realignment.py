"""Split the move of the target's mean into a change of class mix and a change of features.

Standardising each domain by itself undoes a drift of location and scale, but it also "undoes" a
change of class mix, which ruins it under label shift. So the source is first given the target's
likely mix.
"""

from typing import NamedTuple

import numpy as np

from unknot._typing import Floats
from unknot.adapt._kernel_means import group_means
from unknot.adapt._problem import Problem
from unknot.adapt._shift import fit_mixture
from unknot.adapt._simplex_fit import closest_mixture
from unknot.adapt._views import View

_PRIOR_ROWS_PER_CLASS = 2
_SAMPLE, _REFITS = 600, 4
# Ranges of misfit, as in `MixtureFit`, over which trust in a realignment goes from 0 to 1.
_OUTPUTS_MOVED, _FEATURES_EXPLAINED = (0.1, 0.25), (0.01, 0.04)


class Realignment(NamedTuple):
    mix: Floats
    trust: float
    """1 when the classifier is certainly misled and a drift of location and scale accounts for
    the whole shift. It falls to 0 as either becomes doubtful."""


def find_realignment(
    problem: Problem, views: list[View], output_misfit: float, seed: int
) -> Realignment:
    """``views`` share one scaling between the domains, and the first is of the plain features.

    ``output_misfit`` is how far the classifier's target outputs are from those of any class mix.
    """
    pairs = [(view.source(problem.X), view.target(problem.X_target)) for view in views]
    mix = _towards_source(problem, np.mean([_mix_from_means(problem, *p) for p in pairs], axis=0))
    misled = np.interp(output_misfit, _OUTPUTS_MOVED, (0, 1))
    if not misled:
        return Realignment(mix, 0.0)

    # Means alone cannot tell a drift along the line between two classes from a change of mix.
    # The clusters' shapes can, if some mix makes them fit. Where several do, the first stands.
    least, best = np.inf, mix
    for guess in (problem.proportions, mix):
        for _ in range(_REFITS):
            view = views[0].realigned(problem, guess)
            X, X_target = view.source(problem.X), view.target(problem.X_target)
            fit = fit_mixture(X, problem.y, X_target, np.random.default_rng(seed), _SAMPLE)
            if fit.misfit < least - _FEATURES_EXPLAINED[0] / 4:
                least, best = fit.misfit, guess
            guess = _towards_source(problem, fit.mix, 0.02)
    trust = float(misled * np.interp(least, _FEATURES_EXPLAINED, (1, 0)))
    return Realignment(trust * best + (1 - trust) * mix, trust)


def _towards_source(problem: Problem, mix: Floats, share: float = 0.1) -> Floats:
    return (1 - share) * mix + share * problem.proportions


def _mix_from_means(problem: Problem, X: Floats, X_target: Floats) -> Floats:
    """Empirical Bayes. The part of the move that no mix explains shows how large feature drift is.

    The larger that is, the more of the rest is put down to drift too, and the nearer the answer
    stays to the source's mix.
    """
    means = group_means(X, problem.y, problem.weights)
    residuals = X - means[problem.y]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(X))
    whiten = axes / np.sqrt(np.abs(variances) + 0.1 * variances.mean() + 1e-12)
    classes, target, prior = (means @ whiten).T, X_target.mean(axis=0) @ whiten, problem.proportions

    free = closest_mixture(classes, target, prior)
    spare_dimensions = max(len(target) - np.count_nonzero(free > 1e-6) + 1, 1)
    drift = np.sum((classes @ free - target) ** 2) / spare_dimensions
    pull = np.sqrt(drift * _PRIOR_ROWS_PER_CLASS * len(prior) / prior)
    return closest_mixture(
        np.vstack([classes, np.diag(pull)]), np.append(target, pull * prior), prior
    )
