"""From transport plans to predictions for any row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unknot._errors import InputError
from unknot._storable import storable
from unknot._typing import Floats, Ints
from unknot.label_shift._jcpot_solver import StackedSources
from unknot.transport._cost import Cost
from unknot.transport.entropic._gibbs import Gibbs
from unknot.transport.exact._pricing import cheapest, spatial_order


@storable(
    "adapt.label_propagation",
    shapes={"X": "rows features", "y": "rows", "logits": "rows", "source_weights": "sources"},
    indices={"y": "n_classes"},
)
@dataclass
class LabelPropagation:
    """The class mass that the plans send to a row.

    A target row's share of a plan follows from the source scalings alone, so the same formula
    serves rows that were never in the plan.
    """

    X: Floats
    y: Ints
    edges: Ints
    logits: Floats
    source_weights: Floats
    reg: float
    n_classes: int

    @classmethod
    def of(
        cls, sources: StackedSources, logits: Floats, source_weights: Floats, reg: float
    ) -> Self:
        return cls(
            sources.X, sources.y, sources.edges, logits, source_weights, reg, sources.n_classes
        )

    def proba(self, X: Floats) -> Floats:
        if self.edges[0] != 0 or self.edges[-1] != len(self.X) or np.diff(self.edges).min() < 1:
            raise InputError("The model is damaged: its sources do not divide its rows.")
        gibbs = Gibbs(_cost(X, self.X), self.reg, memory=0, edges=self.edges)
        scores = gibbs.average(self.logits, np.eye(self.n_classes)[self.y], self.source_weights)
        return scores / scores.sum(axis=1, keepdims=True)


@storable(
    "adapt.nearest_neighbour",
    shapes={"X": "rows features", "y": "rows"},
    indices={"y": "n_classes"},
)
@dataclass
class NearestNeighbour:
    X: Floats
    y: Ints
    n_classes: int

    @classmethod
    def fit(cls, X: Floats, y: Ints, n_classes: int) -> Self:
        order = spatial_order(X)
        return cls(X[order], y[order], n_classes)

    def proba(self, X: Floats) -> Floats:
        return np.eye(self.n_classes)[self.y[nearest_rows(X, self.X)]]


def nearest_rows(X: Floats, among: Floats) -> Ints:
    return cheapest(_cost(X, among), np.zeros(len(among)), 1)[1][:, 0]


def _cost(X: Floats, stored: Floats) -> Cost:
    # The kernels check no bounds, and ``stored`` may come from a file.
    if X.shape[1] != stored.shape[1] or not len(stored):
        raise InputError("The model is damaged: its stored rows do not match its columns.")
    return Cost(np.ascontiguousarray(X), stored, "sqeuclidean")
