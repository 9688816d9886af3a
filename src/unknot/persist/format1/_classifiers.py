"""Format 1's classifiers."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import softmax

from unknot._errors import InputError
from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.transport._cost import Cost
from unknot.transport.entropic._gibbs import Gibbs
from unknot.transport.exact._pricing import cheapest

_TREE_DEPTH = 5


class StoredModel(Protocol):
    def proba(self, X: Floats) -> Floats: ...


@storable("persist.1.linear", shapes={"coefficients": "features classes", "intercepts": "classes"})
@dataclass
class StoredLinear:
    coefficients: Floats
    intercepts: Floats

    def proba(self, X: Floats) -> Floats:
        return softmax(X @ self.coefficients + self.intercepts, axis=1)


@storable(
    "persist.1.trees",
    shapes=dict.fromkeys(["features", "thresholds", "values"], "nodes")
    | {"children": "nodes 2", "roots": "trees", "scored": "trees", "baseline": "classes"},
    indices={"children": "nodes", "roots": "nodes", "scored": "classes"},
)
@dataclass
class StoredTrees:
    features: Ints
    thresholds: Floats
    children: Ints
    values: Floats
    roots: Ints
    scored: Ints
    baseline: Floats

    def proba(self, X: Floats) -> Floats:
        scores, rows = np.tile(self.baseline, (len(X), 1)), np.arange(len(X))
        for root, scored in zip(self.roots, self.scored, strict=True):
            nodes = np.full(len(X), root)
            for _ in range(_TREE_DEPTH):
                goes_right = X[rows, self.features[nodes]] > self.thresholds[nodes]
                nodes = self.children[nodes, goes_right.astype(int)]
            scores[:, scored] += self.values[nodes]
        return softmax(scores, axis=1)


@storable("persist.1.wrapped")
@dataclass
class StoredWrapped:
    estimator: Any
    n_classes: int

    def proba(self, X: Floats) -> Floats:
        out = np.zeros((len(X), self.n_classes))
        out[:, self.estimator.classes_] = _probabilities(self.estimator, X)
        return out


def _probabilities(estimator: Any, X: Floats) -> Floats:
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), float)
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(X), float)
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        if scores.shape[1] == len(estimator.classes_):
            return softmax(scores, axis=1)
    return (np.asarray(estimator.predict(X))[:, None] == estimator.classes_).astype(float)


@storable("persist.1.calibration", shapes={"sharpness": "models", "biases": "classes"})
@dataclass
class StoredCalibration:
    sharpness: Floats
    biases: Floats
    floor: float


@storable("persist.1.calibrated")
@dataclass
class StoredCalibrated:
    models: list[StoredModel]
    calibration: StoredCalibration

    def proba(self, X: Floats) -> Floats:
        logs = np.log(np.array([model.proba(X) for model in self.models]) + self.calibration.floor)
        scores = np.einsum("m,mic->ic", self.calibration.sharpness, logs)
        return softmax(scores + self.calibration.biases, axis=1)


@storable(
    "persist.1.label_propagation",
    shapes={"X": "rows features", "y": "rows", "logits": "rows", "source_weights": "sources"},
    indices={"y": "n_classes"},
)
@dataclass
class StoredLabelPropagation:
    X: Floats
    y: Ints
    edges: Ints
    logits: Floats
    source_weights: Floats
    reg: float
    n_classes: int

    def proba(self, X: Floats) -> Floats:
        if self.edges[0] != 0 or self.edges[-1] != len(self.X) or np.diff(self.edges).min() < 1:
            raise InputError("The model is damaged: its sources do not divide its rows.")
        gibbs = Gibbs(_cost(X, self.X), self.reg, memory=0, edges=self.edges)
        scores = gibbs.average(self.logits, np.eye(self.n_classes)[self.y], self.source_weights)
        return scores / scores.sum(axis=1, keepdims=True)


@storable("persist.1.priced_propagation", shapes={"X_target": "rows features", "extra": "rows k"})
@dataclass
class PricedPropagation:
    propagation: StoredLabelPropagation
    X_target: Floats
    extra: Floats

    def proba(self, X: Floats) -> Floats:
        prices = self.extra[nearest_rows(X, self.X_target, 1)[:, 0]]
        return self.propagation.proba(np.hstack([X, prices]))


@storable(
    "persist.1.nearest_neighbour",
    shapes={"X": "rows features", "y": "rows"},
    indices={"y": "n_classes"},
)
@dataclass
class StoredNearestNeighbour:
    X: Floats
    y: Ints
    n_classes: int

    def proba(self, X: Floats) -> Floats:
        return np.eye(self.n_classes)[self.y[nearest_rows(X, self.X, 1)[:, 0]]]


def nearest_rows(X: Floats, among: Floats, count: int) -> Ints:
    # The transport kernels, and not NumPy, since their rounding decides between equal neighbours.
    return cheapest(_cost(X, among), np.zeros(len(among)), count)[1]


def _cost(X: Floats, stored: Floats) -> Cost:
    if X.shape[1] != stored.shape[1] or not len(stored):
        raise InputError("The model is damaged: its stored rows do not match its columns.")
    return Cost(np.ascontiguousarray(X), stored, "sqeuclidean")
