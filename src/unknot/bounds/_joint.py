"""The Wasserstein distance between joint laws of output and label (Lemmas 3.1 and 3.2)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unknot._errors import InputError
from unknot._labels import MISSING
from unknot._typing import Array, Floats, Ints
from unknot.bounds._coupling import Coupler, couple_labels, label_entanglement
from unknot.bounds._diagnose import risk
from unknot.bounds._losses import Geometry, Loss, geometry_of
from unknot.bounds._outputs import read_pair
from unknot.bounds._sample import Atoms, Domains, merge_rows, paired_batches
from unknot.transport import solve


@dataclass(frozen=True)
class JointDistance:
    """The joint distance of one order, between Lemma 3.2's two pairs of bounds.

    Attributes
    ----------
    value, order : float
        The distance, and its order α.
    output_bounds : tuple of float
        The distance between the outputs, and that plus the label entanglement.
    label_bounds : tuple of float
        The distance between the labels, and that plus the prediction entanglement.
    risk_bound : float
        Lemmas 3.1 and D.1: the target risk is at most this, ϰ²ε_p + ϰW, where W is the joint
        distance with the labels' loss counted ϰ times. For a metric, it is ε_p + ``value``.
    converged : bool
        Whether every transport problem did.
    """

    value: float
    order: float
    output_bounds: tuple[float, float]
    label_bounds: tuple[float, float]
    risk_bound: float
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

    Parameters
    ----------
    source_outputs, source_labels, target_outputs, target_labels, classes, loss
        As in `diagnose`. Every target row needs a label.
    order : float
        α, at least 1.

    Returns
    -------
    JointDistance
        The distance, with its bounds.
    """
    if not 1 <= order < np.inf:
        raise InputError(f"order must be at least 1 and finite, not {order!r}.")
    pair = read_pair(source_outputs, source_labels, target_outputs, target_labels, classes)
    source, target, geometry = _labelled_pair(*pair, loss)

    def joint_cost(label_weight: float, u: Floats, v: Floats) -> Floats:
        labels = geometry.label_costs[np.ix_(u[:, -1].astype(int), v[:, -1].astype(int))]
        return (geometry.between(u[:, :-1], v[:, :-1]) + label_weight * labels) ** order

    (x, a), (y, b) = _labelled_points(source), _labelled_points(target)
    kappa = geometry.kappa
    joint = solve(x, y, a, b, partial(joint_cost, 1.0))
    scaled = joint if kappa == 1 else solve(x, y, a, b, partial(joint_cost, kappa))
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
        risk_bound=kappa**2 * risk(source, geometry) + kappa * scaled.cost ** (1 / order),
        converged=joint.converged and scaled.converged and coupler.converged,
    )


def joint_minus_marginal(
    source_outputs: ArrayLike,
    source_labels: ArrayLike,
    target_outputs: ArrayLike,
    target_labels: ArrayLike,
    classes: ArrayLike | None = None,
    *,
    batch_size: int | None = None,
    n_batches: int = 30,
    random_state: int | None = 0,
) -> float:
    """Entanglement estimated without a plan: how much the labels add to the distance.

    This is W₁ between outputs joined to their one-hot labels, less W₁ between the outputs, both
    Euclidean. It lies between 0 and the label entanglement, so it gives no bound on the risk.
    The code of Koç et al. holds it as an alternative, and it is probably that of their Table 2.

    Parameters
    ----------
    source_outputs, source_labels, target_outputs, target_labels, classes
        As in `diagnose`. Every target row needs a label.
    batch_size, n_batches, random_state : int, optional
        With a ``batch_size``, the mean over so many random batches.

    Returns
    -------
    float
        The estimate.
    """
    if batch_size is not None and min(batch_size, n_batches) < 1:
        raise InputError("batch_size and n_batches must be at least 1.")
    pair = read_pair(source_outputs, source_labels, target_outputs, target_labels, classes)
    source, target, geometry = _labelled_pair(*pair, "euclidean")
    one_hot = np.eye(geometry.n_classes)

    def estimate(source: Atoms, target: Atoms) -> float:
        (x, a), (y, b) = _labelled_points(source), _labelled_points(target)
        u, v = (np.hstack([side[:, :-1], one_hot[side[:, -1].astype(int)]]) for side in (x, y))
        marginal = solve(source.points, target.points, source.mass, target.mass)
        return max(solve(u, v, a, b).cost - marginal.cost, 0.0)

    if batch_size is None:
        return estimate(source, target)
    pairs = paired_batches(source, target, batch_size, n_batches, random_state)
    return float(np.mean([estimate(*pair) for pair in pairs]))


def _labelled_pair(
    found: Array, outputs: list[Floats], codes: list[Ints], loss: str | Loss | Callable[..., Any]
) -> tuple[Atoms, Atoms, Geometry]:
    if (codes[1] == MISSING).any():
        raise InputError("The joint distance needs target_labels for every row.")
    domains = Domains.of(outputs, codes, geometry_of(loss, len(found)))
    (source, _), (target, _) = map(merge_rows, domains.points, domains.codes)
    return source, target, domains.geometry


def _labelled_points(sample: Atoms) -> tuple[Floats, Floats]:
    """Each distinct pair of output and label, the label as a last coordinate, and its weight."""
    atoms, labels = np.nonzero(sample.counts)
    return np.column_stack([sample.points[atoms], labels]), sample.counts[atoms, labels]
