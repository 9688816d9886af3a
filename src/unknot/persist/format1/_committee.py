"""Format 1's model for feature shift: the median of a classifier and two committees."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import softmax

from unknot._storable import storable
from unknot._typing import Floats
from unknot.persist.format1._classifiers import StoredLinear, StoredModel, nearest_rows

_LIFT, _SHARPNESS, _BATCH = 1.5, 6.0, 256
_NEIGHBOURS, _SPREADING, _CLUSTER_WEIGHT = 12, 0.7, 0.3


@storable("persist.1.scaling", shapes={"mean": "features", "scale": "features"})
@dataclass
class Scaling:
    mean: Floats
    scale: Floats

    def apply(self, X: Floats) -> Floats:
        return (X - self.mean) / self.scale


@storable("persist.1.view", shapes={"magnitudes": "features", "components": "features kept"})
@dataclass
class View:
    transform: Literal["plain", "root", "direction"]
    magnitudes: Floats
    source_scaling: Scaling
    target_scaling: Scaling
    components: Floats | None

    def points(self, X: Floats) -> Floats:
        if self.transform == "root":
            X = np.copysign(np.sqrt(np.abs(X)), X)
        elif self.transform == "direction":
            X = _on_sphere(X / self.magnitudes, 1.0)[:, :-1]
        X = self.target_scaling.apply(X)
        return _on_sphere(X if self.components is None else X @ self.components, _LIFT)


@storable(
    "persist.1.kernel_expansion",
    shapes={"centres": "n d", "offsets": "n", "values": "n classes", "intercepts": "classes"},
)
@dataclass
class KernelExpansion:
    centres: Floats
    width: float
    offsets: Floats
    values: Floats
    intercepts: Floats | None

    def proba(self, X: Floats) -> Floats:
        lifted = np.column_stack([X, np.ones(len(X))]).astype(np.float32)
        slopes = np.vstack([2 * self.centres.T / self.width, self.offsets - 2 / self.width])
        slopes, values = slopes.astype(np.float32), self.values.astype(np.float32)
        sums = np.empty((len(X), values.shape[1]))
        for start in range(0, len(X), _BATCH):
            exponents = lifted[start : start + _BATCH] @ slopes
            if self.intercepts is None:
                exponents -= exponents.max(axis=1, keepdims=True)
            sums[start : start + _BATCH] = np.exp(np.maximum(exponents, -60)) @ values
        if self.intercepts is None:
            return sums / sums.sum(axis=1, keepdims=True)
        return softmax(_SHARPNESS * (sums + self.intercepts), axis=1)


@storable("persist.1.committee", shapes={"weights": "n_views kinds"})
@dataclass
class Committee:
    views: list[View]
    members: list[list[StoredModel]]
    weights: Floats

    def proba(self, X: Floats) -> Floats:
        seen = zip(self.members, (view.points(X) for view in self.views), strict=True)
        votes = np.array([[member.proba(points) for member in members] for members, points in seen])
        return np.einsum("vk,vkic->ic", self.weights / self.weights.sum(), votes)


@storable("persist.1.opinion", shapes={"smoothed": "rows classes"})
@dataclass
class Opinion:
    committee: Committee
    scalings: tuple[Scaling, Scaling] | None
    classifier_weight: float
    clusters: StoredLinear
    smoothed: Floats


@storable("persist.1.feature_shift", shapes={"remembered": "rows d", "tilt": "classes"})
@dataclass
class FeatureShiftModel:
    classifier: StoredModel
    opinions: list[Opinion]
    trust: float
    view: View
    remembered: Floats
    tilt: Floats

    def proba(self, X: Floats) -> Floats:
        unadapted = self.classifier.proba(X)
        as_is, realigned = self.guesses(X, unadapted)[2:]
        median = _normalised(np.median([unadapted, as_is, realigned], axis=0))
        return _normalised(((1 - self.trust) * median + self.trust * realigned) * self.tilt)

    def guesses(self, X: Floats, unadapted: Floats) -> Floats:
        """Both opinions' votes, then both after smoothing over the remembered target."""
        points = self.view.points(X)
        count = min(_NEIGHBOURS, len(self.remembered) // (2 * len(self.tilt))) + 1
        neighbours = nearest_rows(points, self.remembered, count)
        votes, smoothed = [], []
        for opinion in self.opinions:
            own, share = unadapted, opinion.classifier_weight
            if opinion.scalings is not None:
                source, target = opinion.scalings
                own = self.classifier.proba(source.mean + source.scale * target.apply(X))
            votes.append(share * own + (1 - share) * opinion.committee.proba(X))
            sharpened = _normalised(votes[-1] * opinion.clusters.proba(points) ** _CLUSTER_WEIGHT)
            around = opinion.smoothed[neighbours].mean(axis=1)
            smoothed.append(_SPREADING * around + (1 - _SPREADING) * sharpened)
        return np.array([*votes, *smoothed])

    def pool(self, guesses: Floats) -> Floats:
        as_is, realigned = guesses[0::2].mean(axis=0), guesses[1::2].mean(axis=0)
        return ((1 - self.trust) * as_is + (1 + self.trust) * realigned) / 2


def _on_sphere(X: Floats, lift: float) -> Floats:
    lifted = np.column_stack([X, np.full(len(X), lift)])
    return lifted / np.linalg.norm(lifted, axis=1, keepdims=True)


def _normalised(scores: Floats) -> Floats:
    scores = scores + 1e-12
    return scores / scores.sum(axis=1, keepdims=True)
