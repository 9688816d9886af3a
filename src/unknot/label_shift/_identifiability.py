"""Proposition 3 of Redko et al.: proportions are unique only if no class is a mix of the others."""

import warnings

import numpy as np
from sklearn.preprocessing import StandardScaler

from unknot._errors import IdentifiabilityWarning
from unknot._labels import describe
from unknot._typing import Array, Floats, Ints
from unknot.data._problem import FiniteProblem
from unknot.data._sampling import rank_within
from unknot.label_shift._kernel_means import coordinates, kernel_width
from unknot.label_shift._simplex_fit import closest_mixture
from unknot.transport._cost import Cost

_ROWS_PER_CLASS, _FEWEST_ROWS, _MOST_CLASSES = 120, 10, 50
# A class is apart when its distance from every mixture is this many times the sampling noise.
_APART = 3.0


def warn_if_unidentifiable(problem: FiniteProblem, outputs: Floats | None = None) -> None:
    """A classifier's held-out ``outputs`` can clear classes that the features alone cannot."""
    suspects = mixture_classes(problem.X, problem.y)
    if len(suspects) and outputs is not None:
        suspects = np.intersect1d(suspects, mixture_classes(outputs, problem.y))
    _warn(problem.classes[suspects])


def warn_of_mixtures(outputs: Floats, y: Ints, classes: Array) -> None:
    """The same warning, from a classifier's held-out outputs alone."""
    _warn(classes[mixture_classes(outputs, y)])


def _warn(mixed: Array) -> None:
    if len(mixed):
        warnings.warn(
            "In the source, each of these classes looks like a mixture of others, so their "
            f"proportions cannot be told apart: {describe(mixed.tolist())}.",
            IdentifiabilityWarning,
            stacklevel=6,
        )


def mixture_classes(X: Floats, y: Ints) -> Ints:
    """The classes that, in a kernel's feature space, lie within noise of a mix of the others.

    A small sample screens the classes, and a larger one confirms the suspects.
    """
    judged = np.flatnonzero(np.bincount(y) >= _FEWEST_ROWS)
    if not 2 <= len(judged) <= _MOST_CLASSES:
        return judged[:0]
    ranks = rank_within(y, np.random.default_rng(0))
    suspects = judged
    for size in (_ROWS_PER_CLASS, 6 * _ROWS_PER_CLASS):
        quota = max(2 * _FEWEST_ROWS, 2 * size // len(judged))
        rows = np.flatnonzero((ranks < quota) & np.isin(y, judged))
        ratios = _separations(X[rows], np.searchsorted(judged, y[rows]))
        if not len(suspects := np.intersect1d(suspects, judged[ratios < _APART])):
            break
    return suspects


def _separations(X: Floats, y: Ints) -> Floats:
    """Each class's squared distance from the nearest mixture, over what noise alone would give."""
    X = StandardScaler().fit_transform(X)
    kernel = np.exp(Cost(X, X, "sqeuclidean").dense() / -kernel_width(X))
    counts = np.bincount(y)
    members = np.eye(len(counts))[y] / counts
    gram = np.einsum("ic,id->cd", members, np.einsum("ij,jd->id", kernel, members))
    noise, points = (1 - gram.diagonal()) / (counts - 1), coordinates(gram)
    ratios = np.empty(len(counts))
    for c in range(len(counts)):
        others = np.delete(np.arange(len(counts)), c)
        mix = closest_mixture(
            points[:, others], points[:, c], np.full(len(others), 1 / len(others))
        )
        distance = np.sum((points[:, others] @ mix - points[:, c]) ** 2)
        ratios[c] = distance / (noise[c] + mix**2 @ noise[others] + 1e-12)
    return ratios
