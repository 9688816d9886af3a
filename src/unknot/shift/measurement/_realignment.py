"""A model for a target whose instrument has drifted in a way that no simple map undoes.

It trusts neither the rows as they are nor the rows realigned, since each is ruinous when its
premise is false. It takes the mean of the two, lets the target's own clusters and neighbourhoods
settle the doubtful rows, and distils the result into one cheap model.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.neighbors import kneighbors_graph

from unknot._storable import storable
from unknot._typing import Floats, normalised
from unknot.data._matrix import Matrix
from unknot.data._problem import Problem
from unknot.learners._blend import LIFT, SHARPNESS, linear_strength
from unknot.learners._embedding import Embedding, on_sphere, winsorised
from unknot.learners._kernel_ridge import KernelRidge
from unknot.learners._linear import Linear
from unknot.shift._sample import Sample, principal_axes

_BORROWED, _REFEREE = 0.03, 4
_CLUSTER_WEIGHT, _CLUSTER_ROUNDS = 0.3, 3
_NEIGHBOURS, _SPREADING = 12, 0.7
_FEWEST_CHECKED, _MOST_CHECKED, _NEARER = 30, 2_000, 3


@storable("shift.realignment")
@dataclass
class Realignment:
    """Moves the target's points to the source's mean and spread, then onto shared axes."""

    embedding: Embedding
    slopes: Floats
    offsets: Floats
    lift: float = LIFT

    @classmethod
    def fit(cls, sample: Sample, mix: Floats) -> tuple[Self, Floats]:
        """Also gives the source's points on the same axes.

        The source first gets the target's likely ``mix``, or this would undo a new class mix too.
        """
        (source, target), weights = sample.points, sample.weights_for(mix)
        mean = np.average(source, axis=0, weights=weights)
        tamed = winsorised(target)
        variances = np.average((source - mean) ** 2, axis=0, weights=weights), tamed.var(axis=0)
        # Each borrows a little of the other's spread, which steadies a nearly constant column.
        own, theirs = (variance + _BORROWED * sum(variances) + 1e-12 for variance in variances)
        scale = np.sqrt(own / theirs)
        offset = mean - scale * tamed.mean(axis=0)
        indicators = slice(int(sample.is_number.sum()), None)
        scale[indicators], offset[indicators] = 1, 0
        centre, axes = principal_axes(
            source, (scale * tamed + offset).astype(np.float32), sample.seed
        )
        slopes, offsets = scale[:, None] * axes, (offset - centre) @ axes
        realignment = cls(sample.embedding, slopes.astype(np.float32), offsets.astype(np.float32))
        return realignment, (source - centre) @ axes

    def components(self, X: Matrix) -> Floats:
        return self.embedding.points(X) @ self.slopes + self.offsets

    def points(self, X: Matrix) -> Floats:
        return on_sphere(self.components(X), self.lift)

    def is_outdated(self, X: Matrix) -> bool:
        """Whether the rows are centred on the source already, so that this moves them off it."""
        if len(X) < _FEWEST_CHECKED:
            return False
        points = self.embedding.points(X[:: -(-len(X) // _MOST_CHECKED)])
        mean, numbers = points.mean(axis=0), slice(len(self.embedding.centre))
        # The source's mean is the origin of both the embedding and the components.
        before, after = mean[numbers] @ self.slopes[numbers], mean @ self.slopes + self.offsets
        return bool(np.linalg.norm(after) > _NEARER * np.linalg.norm(before))


@storable("shift.realigned")
@dataclass
class Realigned:
    realignment: Realignment
    kernel: KernelRidge
    floor: float = 1e-4

    def proba(self, X: Matrix, rows: Any) -> Floats:
        return normalised(np.maximum(self.kernel.scores(self.realignment.points(X)), self.floor))


def fit_to_drift(
    sample: Sample, mix: Floats, unadapted: Floats, is_wide: bool, belief_in_drift: float
) -> dict[str, Realigned]:
    """The "refined" model, and the two guesses behind it.

    ``unadapted`` is the source's classifier's probabilities for the sample's target rows.
    """
    problem, seed = sample.problem, sample.seed
    realignment, source = Realignment.fit(sample, mix)
    points = realignment.points(problem.X_target)
    moved = _vote(problem, on_sphere(source, LIFT), points, seed)
    source, target = (on_sphere(side, LIFT) for side in sample.components)
    unmoved = _vote(problem, source, target, seed)
    shares = np.array([2.0, 1.0])
    if is_wide:
        # Drift may ruin either one. The realigned rows tell which, but with few columns they are
        # themselves in doubt.
        agreements = [np.mean(p.argmax(1) == moved.argmax(1)) for p in (unmoved, unadapted)]
        shares *= np.power(agreements, _REFEREE) + 1e-9
    as_is = np.average([unmoved, unadapted], axis=0, weights=shares)
    belief = _refined((1 - belief_in_drift) * as_is + belief_in_drift * moved, points)

    beliefs, equal = {"as is": as_is, "realigned": moved, "refined": belief}, np.ones(len(points))
    return {
        name: Realigned(realignment, KernelRidge.fit(points, each, equal, seed))
        for name, each in beliefs.items()
    }


def _vote(problem: Problem, source: Floats, target: Floats, seed: int) -> Floats:
    """Smooth models only: trees cannot extrapolate."""
    y, weights, n_classes = problem.y, problem.weights, problem.n_classes
    linear = Linear.fit(source, y, weights, n_classes, linear_strength(source))
    kernel = KernelRidge.fit(source, np.eye(n_classes)[y], weights, seed)
    return (linear.proba(target) + softmax(SHARPNESS * kernel.scores(target), axis=1)) / 2


def _refined(vote: Floats, points: Floats) -> Floats:
    """Sharpen by the target's own clusters, then spread over its graph of neighbours."""
    belief = vote
    for _ in range(_CLUSTER_ROUNDS):
        clusters = Linear.discriminant(points, normalised(belief**2), shrinkage=0.3)
        belief = normalised(vote * clusters.proba(points) ** _CLUSTER_WEIGHT)
    # A small target has small classes, which many neighbours would swamp.
    count = min(_NEIGHBOURS, len(points) // (2 * vote.shape[1])) + 1
    links = kneighbors_graph(points, count, include_self=True)
    links = links + links.T
    walk, smoothed = links.multiply(1 / links.sum(axis=1)).tocsr(), belief
    for _ in range(20):
        smoothed = _SPREADING * (walk @ smoothed) + (1 - _SPREADING) * belief
    return smoothed
