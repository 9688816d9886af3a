"""The Wasserstein distance between joint laws of output and label (Lemmas 3.1 and 3.2)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unknot._errors import InputError
from unknot._labels import MISSING
from unknot._typing import Floats
from unknot.bounds._coupling import Coupler, couple_labels, label_entanglement
from unknot.bounds._diagnose import risk
from unknot.bounds._losses import Loss, geometry_of
from unknot.bounds._outputs import read_pair
from unknot.bounds._sample import Domains, Sample, merge_rows
from unknot.transport import solve


@dataclass(frozen=True)
class JointDistance:
    """The joint distance of one ``order``, between Lemma 3.2's two pairs of bounds."""

    value: float
    order: float
    output_bounds: tuple[float, float]
    """The distance between the outputs, and that plus the label entanglement."""
    label_bounds: tuple[float, float]
    """The distance between the labels, and that plus the prediction entanglement."""
    risk_bound: float
    """Lemma 3.1: the target risk is at most the source risk plus ``value``, times ϰ²."""
    converged: bool


def joint_distance(
    source_outputs: ArrayLike,
    source_labels: ArrayLike,
    target_outputs: ArrayLike,
    target_labels: ArrayLike,
    classes: ArrayLike | None = None,
    loss: str | Loss | Callable[..., Any] = "euclidean",
    *,
    order: float = 1.0,
) -> JointDistance:
    """Transport with the cost ``(ℓ(outputs) + ℓ(labels)) ** order``, exactly, on every row.

    The other arguments are those of `diagnose`. Every target row needs a label.
    """
    if not 1 <= order < np.inf:
        raise InputError(f"order must be at least 1 and finite, not {order!r}.")
    found, outputs, codes = read_pair(
        source_outputs, source_labels, target_outputs, target_labels, classes
    )
    if (codes[1] == MISSING).any():
        raise InputError("The joint distance needs target_labels for every row.")
    domains = Domains.of(outputs, codes, geometry_of(loss, len(found)))
    geometry = domains.geometry
    (source, _), (target, _) = map(merge_rows, domains.points, domains.codes)

    def joint_cost(u: Floats, v: Floats) -> Floats:
        labels = geometry.label_costs[np.ix_(u[:, -1].astype(int), v[:, -1].astype(int))]
        return (geometry.between(u[:, :-1], v[:, :-1]) + labels) ** order

    (x, a), (y, b) = _labelled_points(source), _labelled_points(target)
    joint = solve(x, y, a, b, joint_cost)
    coupler = Coupler(geometry.to_power(order), max_outputs=None)
    by_outputs, by_labels = coupler.exactly(source, target), couple_labels(source, target, coupler)

    def bounds(marginal: float, entanglement: float) -> tuple[float, float]:
        return marginal ** (1 / order), marginal ** (1 / order) + entanglement ** (1 / order)

    value = joint.cost ** (1 / order)
    return JointDistance(
        value=value,
        order=order,
        output_bounds=bounds(by_outputs.cost, label_entanglement(by_outputs, coupler.geometry)),
        label_bounds=bounds(by_labels.distance, by_labels.entanglement),
        risk_bound=geometry.kappa**2 * (risk(source, geometry) + value),
        converged=joint.converged and coupler.converged,
    )


def _labelled_points(sample: Sample) -> tuple[Floats, Floats]:
    """Each distinct pair of output and label, the label as a last coordinate, and its weight."""
    atoms, labels = np.nonzero(sample.counts)
    return np.column_stack([sample.points[atoms], labels]), sample.counts[atoms, labels]
