"""Class proportions by matching kernel means: BetaKMM and MDACausal."""

from abc import abstractmethod
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from unknot._errors import InputError
from unknot._storable import storable
from unknot._typing import Floats, Ints, totals
from unknot.adapt._base import Adapter
from unknot.data._problem import FiniteProblem, Problem
from unknot.label_shift._identifiability import warn_if_unidentifiable
from unknot.label_shift._kernel_means import (
    coordinates,
    group_means,
    group_similarities,
    kernel_width,
)
from unknot.label_shift._simplex_fit import closest_mixture
from unknot.learners._classifiers import Model, fit_classifier

_MAX_ROWS = 10_000


def match_means(problem: FiniteProblem, groups: Ints, width: float | None = None) -> Floats:
    """The mix of the source's groups whose kernel mean is nearest to the target's.

    This minimises hᵀAh − 2bᵀh on the simplex, where A holds the mean kernels between groups, and
    b those between each group and the target.
    """
    target = groups.max() + 1
    X, weights = (
        np.vstack([problem.X, problem.X_target]),
        np.append(problem.weights, problem.target_weights),
    )
    members = np.append(groups, np.full(len(problem.X_target), target))
    similarities = group_similarities(X, X, members, weights, width or kernel_width(problem.X))
    points = coordinates(group_means(similarities, members, weights))
    sizes = np.bincount(groups, problem.weights)
    return closest_mixture(points[:, :target], points[:, target], sizes / sizes.sum())


def source_class_groups(problem: FiniteProblem) -> Ints:
    return np.unique(problem.domains * problem.n_classes + problem.y, return_inverse=True)[1]


def class_totals(problem: FiniteProblem, groups: Ints, mix: Floats) -> Floats:
    first_rows = np.unique(groups, return_index=True)[1]
    return totals(problem.y[first_rows], mix, problem.n_classes)


class _KernelMatching(Adapter):
    def __init__(
        self, estimator: Any = None, *, gamma: float | None = None, random_state: int | None = 0
    ) -> None:
        self.estimator = estimator
        self.gamma = gamma
        self.random_state = random_state

    @abstractmethod
    def _groups(self, problem: FiniteProblem) -> Ints: ...

    def adapt(self, problem: Problem) -> Model:
        finite, gamma = problem.finite(), self.gamma
        if gamma is not None and not (isinstance(gamma, Real) and gamma > 0):
            raise InputError(f"gamma must be a positive number or None, not {gamma!r}.")
        warn_if_unidentifiable(finite)
        sample = finite.at_most(_MAX_ROWS, _MAX_ROWS, self._seed())
        mix = match_means(sample, self._groups(sample), None if gamma is None else 1 / gamma)
        groups = self._groups(finite)
        self.proportions_ = class_totals(finite, groups, mix)
        shares = totals(groups, finite.weights) / finite.weights.sum()
        # The floor keeps a class that seems absent within the classifier's reach.
        weights = finite.weights * np.maximum(mix / shares, 1e-3)[groups]
        return fit_classifier(self.estimator, replace(finite, weights=weights), self._seed())


@storable("adapt.beta_kmm")
class BetaKMM(_KernelMatching):
    """Reweight the source's classes until their kernel mean is the target's (Zhang et al., 2013).

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        What is fitted on the reweighted source. By default, logistic regression.
    gamma : float, optional
        The kernel is ``exp(-gamma · squared distance)``. By default, one over the median.
    random_state : int or None
        Seeds all randomness.

    Attributes
    ----------
    proportions_ : ndarray
        The target's estimated class mix, in the order of ``classes_``.
    """

    def _groups(self, problem: FiniteProblem) -> Ints:
        return problem.y


@storable("adapt.mda_causal")
class MDACausal(_KernelMatching):
    """`BetaKMM` with a weight for each class of each source (Zhang, Gong and Schölkopf, 2015).

    It can follow a target whose classes resemble different sources. The parameters are the same.
    """

    def _groups(self, problem: FiniteProblem) -> Ints:
        return source_class_groups(problem)
