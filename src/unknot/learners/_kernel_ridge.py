"""Kernel ridge regression on class probabilities, over landmarks that are averages of rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, Ints

_LANDMARKS, _RIDGE = 400, 0.3
_ROWS_PER_LANDMARK, _SEARCHED_ROWS = 5, 2_400
_BATCH = 512


@storable(
    "learners.kernel_ridge",
    shapes={"landmarks": "n d", "coefficients": "n classes", "intercepts": "classes"},
)
@dataclass
class KernelRidge:
    """Sums of Gaussian bumps on the unit sphere, where a squared distance is 2 − 2·x·z."""

    landmarks: Floats
    width: float
    coefficients: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, points: Floats, beliefs: Floats, weights: Floats, seed: int) -> Self:
        rows = np.random.default_rng(seed).permutation(len(points))[:_SEARCHED_ROWS]
        some = points[rows[:_LANDMARKS]]
        width = max(float(np.median(2 - 2 * some @ some.T)), 1e-3)
        landmarks = local_means(points[rows], beliefs[rows].argmax(axis=1))
        landmarks /= np.linalg.norm(landmarks, axis=1, keepdims=True)
        bumps, between = (
            np.exp((2 - 2 * side @ landmarks.T) / -width, dtype=float)
            for side in (points, landmarks)
        )
        root, mean = np.sqrt(weights)[:, None], np.average(beliefs, axis=0, weights=weights)
        design = root * bumps
        normal = design.T @ design + _RIDGE * between + 1e-3 * np.eye(len(landmarks))
        coefficients = np.linalg.solve(normal, design.T @ (root * (beliefs - mean)))
        return cls(landmarks, width, coefficients, mean)

    def scores(self, points: Floats) -> Floats:
        """They sum to 1 in each row, but may stray outside [0, 1]."""
        slopes = self.landmarks.T * (2 / self.width)
        sums = np.empty((len(points), len(self.intercepts)))
        for start in range(0, len(points), _BATCH):  # A batch stays in the cache.
            exponents = points[start : start + _BATCH] @ slopes - 2 / self.width
            bumps = np.exp(np.maximum(exponents, -60, out=exponents), out=exponents)
            sums[start : start + _BATCH] = bumps @ self.coefficients
        return sums + self.intercepts


def local_means(points: Floats, y: Ints) -> Floats:
    """Means of a few distinct neighbours each, of one class where it has enough.

    A saved model holds these in place of rows. No row is in two, so no difference reveals one.
    """
    firsts: Ints = np.fromiter({row.tobytes(): i for i, row in enumerate(points)}.values(), int)
    points, y, size = points[firsts], y[firsts], min(_ROWS_PER_LANDMARK, len(firsts))
    products, lengths = points @ points.T, np.einsum("ij,ij->i", points, points)
    free, means = np.ones(len(points), bool), []
    for _ in range(min(_LANDMARKS, len(points) // size)):
        first = free.argmax()
        distances = lengths - 2 * products[first] + 4 * lengths.max() * (y != y[first])
        group = np.argpartition(np.where(free, distances, np.inf), size - 1)[:size]
        free[group] = False
        means.append(points[group].mean(axis=0))
    return np.array(means)
