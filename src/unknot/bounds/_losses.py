"""The losses that the bounds hold for: metrics on probability vectors, or nearly so."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from unknot._errors import InputError
from unknot._labels import describe
from unknot._typing import Floats, Ints
from unknot.transport._cost import Cost, Metric, Pairwise


@dataclass(frozen=True)
class Loss:
    """A loss of your own.

    Parameters
    ----------
    function : callable
        Maps arrays of shape (n, C) and (m, C) to their (n, m) losses. A function of two vectors
        works too, slowly. It must be symmetric, and zero on equal vectors.
    kappa : float
        ϰ in ``ℓ(a, c) <= ϰ (ℓ(a, b) + ℓ(b, c))``; 1 for a metric.
    diameter : float, optional
        The largest loss between two probability vectors. By default the largest between two
        labels, which is right for any convex loss.
    name : str
        What a diagnosis calls it.
    """

    function: Callable[..., Any]
    kappa: float = 1.0
    diameter: float | None = None
    name: str = "custom"


@dataclass(frozen=True)
class Geometry:
    """A loss on the simplex of ``n_classes`` classes: ``scale`` times ``metric``."""

    name: str
    metric: Metric
    n_classes: int
    scale: float = 1.0
    kappa: float = 1.0
    hardens: bool = False
    """Whether outputs count only by their most probable class."""
    known_diameter: float | None = None

    def between(self, u: Floats, v: Floats) -> Floats:
        cost = Cost(np.ascontiguousarray(u), np.ascontiguousarray(v), self.metric)
        return self.scale * cost.dense()

    def paired(self, u: Floats, v: Floats) -> Floats:
        """The loss between each row of ``u`` and the same row of ``v``."""
        rows = np.arange(len(u))
        return self.scale * Cost(u, v, self.metric).pairs(rows, rows)

    def to_labels(self, points: Floats) -> Floats:
        """Each point's loss against each label."""
        return self.between(points, np.eye(self.n_classes))

    @cached_property
    def label_costs(self) -> Floats:
        return self.to_labels(np.eye(self.n_classes))

    @property
    def label_gap(self) -> float:
        """The paper's l: the least loss between two different labels."""
        return float(self.label_costs[~np.eye(self.n_classes, dtype=bool)].min())

    @property
    def diameter(self) -> float:
        """The paper's L."""
        return self.known_diameter or float(self.label_costs.max())

    @property
    def labels_are_equidistant(self) -> bool:
        return bool(self.label_costs.max() - self.label_gap <= 1e-12 * self.label_gap)

    def reordered(self, order: Ints) -> "Geometry":
        """The same loss for vectors whose classes come in ``order``."""
        if not callable(metric := self.metric):
            return self
        back = np.argsort(order)
        return replace(self, metric=lambda u, v: metric(u[:, back], v[:, back]))

    def to_power(self, order: float) -> "Geometry":
        if order == 1:
            return self
        if order == 2 and self.metric == "euclidean":
            return replace(self, metric="sqeuclidean", scale=self.scale**2)
        return replace(self, metric=lambda u, v: self.between(u, v) ** order, scale=1.0)


_BUILT_IN: dict[str, dict[str, Any]] = {
    "euclidean": {"metric": "euclidean"},
    "total_variation": {"metric": "cityblock", "scale": 0.5},
    # Total variation between one-hot vectors is the 0-1 loss.
    "zero_one": {"metric": "cityblock", "scale": 0.5, "hardens": True},
    "squared_euclidean": {"metric": "sqeuclidean", "kappa": 2.0},
}


def geometry_of(loss: str | Loss | Callable[..., Any], n_classes: int) -> Geometry:
    if isinstance(loss, str):
        if loss not in _BUILT_IN:
            raise InputError(
                f"loss must be a function, a Loss or one of {describe(_BUILT_IN)}, not {loss!r}. "
                "Cross-entropy is no metric, so it gives no bound. For predicted numbers, "
                "diagnose takes 'absolute' or 'squared'."
            )
        return Geometry(loss, n_classes=n_classes, **_BUILT_IN[loss])
    if not isinstance(loss, Loss):
        loss = Loss(loss)
    metric = _as_pairwise(loss.function, n_classes)
    _check_axioms(metric, loss.kappa, n_classes)
    return Geometry(loss.name, metric, n_classes, kappa=loss.kappa, known_diameter=loss.diameter)


def _readings(function: Callable[..., Any]) -> Iterator[Pairwise]:
    """The ways a loss is commonly written: on two sets, by broadcasting, or on two vectors."""
    yield function
    yield lambda u, v: function(u[:, None, :], v[None, :, :])
    yield lambda u, v: cdist(u, v, function)


def _as_pairwise(function: Callable[..., Any], n_classes: int) -> Pairwise:
    # Row counts that differ from each other and from the class count tell the readings apart.
    points = np.random.default_rng(0).dirichlet(np.ones(n_classes), 2 * n_classes + 3)
    u, v = points[: n_classes + 1], points[n_classes + 1 :]
    cause = None
    for reading in _readings(function):
        try:
            if np.shape(reading(u, v)) == (len(u), len(v)):
                return reading
        except (TypeError, ValueError, IndexError) as error:
            cause = error
    raise InputError(
        "loss must map arrays of shape (n, C) and (m, C) to (n, m) losses, or two vectors to one."
    ) from cause


def _check_axioms(metric: Pairwise, kappa: float, n_classes: int) -> None:
    """Try the loss on a few points, since a loss that is no metric gives false bounds."""
    drawn = np.random.default_rng(0).dirichlet(np.full(n_classes, 0.5), 12)
    labels = np.eye(n_classes)[:20]
    points = np.vstack([labels, drawn, (labels[0] + labels[1]) / 2])
    with np.errstate(all="ignore"):
        costs = np.asarray(metric(points, points), float)
    slack = 1e-6 * np.abs(costs).max()
    between_labels = costs[: len(labels), : len(labels)][~np.eye(len(labels), dtype=bool)]
    if not np.isfinite(costs).all() or costs.min() < -slack or costs.diagonal().max() > slack:
        raise InputError("loss must be finite, never negative, and zero between equal vectors.")
    if np.abs(costs - costs.T).max() > slack or between_labels.min() <= 0:
        raise InputError("loss must be symmetric, and positive between different labels.")
    detours = (costs[:, :, None] + costs[None, :, :]).min(axis=1)
    if (costs > kappa * detours + slack).any():
        needed = (costs / np.maximum(detours, slack)).max()
        raise InputError(
            f"loss breaks the triangle inequality for kappa={kappa:g}. Pass "
            f"Loss(function, kappa=...) with its true constant, which is at least {needed:.2f}."
        )
