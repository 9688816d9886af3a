"""Give every domain the same mean and spread, and fit smooth models on that common scale."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.decomposition import PCA

from unknot._storable import storable
from unknot._typing import Floats, totals
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.learners._blend import LIFT, SHARPNESS, linear_strength
from unknot.learners._embedding import Embedding, on_sphere, winsorised
from unknot.learners._kernel_ridge import KernelRidge
from unknot.learners._linear import Linear

_COMPONENTS, _BORROWED, _FEWEST_IN_DOMAIN = 64, 0.03, 20


@storable("remedies.realignment")
@dataclass
class Realignment:
    """Moves the target's points to the source's mean and spread, then onto shared axes."""

    embedding: Embedding
    slopes: Floats
    offsets: Floats
    lift: float = LIFT

    @classmethod
    def fit(cls, problem: Problem, embedding: Embedding, seed: int) -> tuple[Self, Floats]:
        """Also gives the source's points on the same axes."""
        source, target = embedding.points(problem.X), winsorised(embedding.points(problem.X_target))
        numbers = slice(len(embedding.centre))
        source[:, numbers] = _with_sources_alike(source[:, numbers], problem)
        mean = np.average(source, axis=0, weights=problem.weights)
        variances = np.average((source - mean) ** 2, axis=0, weights=problem.weights)
        scale, offset = np.ones(len(mean)), np.zeros(len(mean))
        scale[numbers] = _ratio_of_spreads(variances, target.var(axis=0))[numbers]
        offset[numbers] = (mean - scale * target.mean(axis=0))[numbers]

        stacked = np.vstack([source, scale * target + offset], dtype=np.float32)
        solver = "covariance_eigh" if stacked.shape[1] <= 4 * _COMPONENTS else "randomized"
        axes = PCA(
            min(_COMPONENTS, *stacked.shape), svd_solver=solver, iterated_power=3, random_state=seed
        )
        with np.errstate(invalid="ignore", divide="ignore"):  # Constant rows explain no variance.
            centre, onto = axes.fit(stacked).mean_, axes.components_.T
        slopes, offsets = scale[:, None] * onto, (offset - centre) @ onto
        realignment = cls(embedding, slopes.astype(np.float32), offsets.astype(np.float32))
        return realignment, on_sphere((source - centre) @ onto, LIFT)

    def points(self, X: Matrix) -> Floats:
        return on_sphere(self.embedding.points(X) @ self.slopes + self.offsets, self.lift)


@storable("remedies.standardised")
@dataclass
class Standardised:
    """Smooth models only: trees cannot extrapolate."""

    realignment: Realignment
    linear: Linear
    kernel: KernelRidge
    sharpness: float = SHARPNESS

    @classmethod
    def fit(cls, realignment: Realignment, source: Floats, problem: Problem, seed: int) -> Self:
        y, weights, n_classes = problem.y, problem.weights, problem.n_classes
        linear = Linear.fit(source, y, weights, n_classes, linear_strength(source))
        return cls(
            realignment, linear, KernelRidge.fit(source, np.eye(n_classes)[y], weights, seed)
        )

    def proba(self, X: Matrix, rows: Any) -> Floats:
        return self.proba_at(self.realignment.points(X))

    def proba_at(self, points: Floats) -> Floats:
        by_kernel = softmax(self.sharpness * self.kernel.scores(points), axis=1)
        return (self.linear.proba(points) + by_kernel) / 2


def _with_sources_alike(points: Floats, problem: Problem) -> Floats:
    """Each source is centred and scaled within classes, so that its class mix stays its own."""
    if problem.n_sources == 1 or not points.shape[1]:
        return points
    y, points = problem.y, points.astype(float)
    sums = np.column_stack([totals(y, column) for column in points.T])
    expected = (sums / np.maximum(np.bincount(y), 1)[:, None])[y]
    domains = [problem.domains == each for each in range(problem.n_sources)]
    residuals = points - expected
    within = np.sum([residuals[rows].var(axis=0) * rows.mean() for rows in domains], 0)
    for rows in (rows for rows in domains if rows.sum() >= _FEWEST_IN_DOMAIN):
        own, usual = points[rows], expected[rows]
        scale = _ratio_of_spreads(usual.var(axis=0) + within, own.var(axis=0))
        points[rows] = usual.mean(axis=0) + scale * (own - own.mean(axis=0))
    return points


def _ratio_of_spreads(wanted: Floats, given: Floats) -> Floats:
    """From variances. Each borrows a little of the other, which steadies a near-constant column."""
    borrowed = _BORROWED * (wanted + given) + 1e-12
    return np.sqrt((wanted + borrowed) / (given + borrowed))
