"""Gradual shift along an ordered list of domains (Assumption 4.3 of Koç et al.)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unknot._errors import InputError
from unknot._labels import MISSING, encode
from unknot._typing import Array, Floats, Ints
from unknot.bounds._assumptions import label_shift_price
from unknot.bounds._coupling import Coupler, couple_labels, label_entanglement
from unknot.bounds._diagnose import risk
from unknot.bounds._diagnosis import Inequality
from unknot.bounds._losses import Loss, geometry_of
from unknot.bounds._outputs import as_outputs, column_classes, labels_for
from unknot.bounds._sample import Atoms, Domains, merge_rows


@dataclass(frozen=True, eq=False)
class GradualShift:
    """The smallest constants for which GS(a, b, ε, s) holds, and what follows from them.

    Attributes
    ----------
    a, b, epsilon : float
        The largest weight of a domain in the target, the source risk, and the longest step that
        any class takes.
    s : int
        The number of steps.
    classes : ndarray
        The labels, in the order of ``steps``' columns.
    steps : ndarray of shape (s, classes)
        The distance that each class moves in each step.
    close_conditionals, label_entanglement : Inequality
        Lemma 4.5 and Theorem 4.1.
    converged : bool
        Whether every transport problem did.
    """

    a: float
    b: float
    epsilon: float
    s: int
    classes: Array
    steps: Floats
    close_conditionals: Inequality
    label_entanglement: Inequality
    converged: bool


def gradual_shift(
    domains: Sequence[tuple[ArrayLike, ArrayLike]],
    weights: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    loss: str | Loss | Callable[..., Any] = "euclidean",
) -> GradualShift:
    """Measure how gradually a model's outputs move, exactly, on every row.

    Parameters
    ----------
    domains : sequence of (outputs, labels)
        The source, and then each later domain.
    weights : array_like, optional
        As in the paper, the target mixes the later domains class by class. Equal by default.
    classes, loss
        As in `diagnose`. The loss must be a metric.

    Returns
    -------
    GradualShift
        The constants, and the two results that rest on them.
    """
    found, outputs, codes = _read_domains(domains, classes)
    s = len(outputs) - 1
    shares = np.ones(s) if weights is None else np.asarray(weights, float)
    if shares.shape != (s,) or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
        raise InputError(f"weights must hold {s} numbers of at least 0, one per later domain.")
    shares = shares / shares.sum()

    chain = Domains.of(outputs, codes, geometry_of(loss, len(found)))
    geometry = chain.geometry
    if geometry.kappa != 1:
        raise InputError(f"Gradual shift needs a metric loss, which {geometry.name} is not.")
    coupler = Coupler(geometry, max_outputs=None)
    samples = [sample for sample, _ in map(merge_rows, chain.points, chain.codes)]
    steps = np.array(
        [
            [coupler.exactly(p.given_class(c), q.given_class(c)).cost for c in range(len(found))]
            for p, q in pairwise(samples)
        ]
    )

    source, target = samples[0], _mixture(chain, samples, shares)
    labels = couple_labels(source, target, coupler)
    a, b, epsilon = float(shares.max()), risk(source, geometry), float(steps.max())
    kappa = b + epsilon * a * s * (s + 1) / 2
    return GradualShift(
        a=a,
        b=b,
        epsilon=epsilon,
        s=s,
        classes=found,
        steps=steps[:, np.argsort(chain.order)],
        close_conditionals=Inequality(
            "κ ≤ b + ε·a·s(s+1)/2", b + float(labels.class_distances.max()), kappa
        ),
        label_entanglement=Inequality(
            "E_y ≤ 2b + ε·a·s(s+1) + 2δ(L+l)/l",
            label_entanglement(coupler.exactly(source, target), geometry),
            2 * kappa + 2 * label_shift_price(labels.distance, geometry),
        ),
        converged=coupler.converged,
    )


def _read_domains(
    domains: Sequence[tuple[ArrayLike, ArrayLike]], classes: ArrayLike | None
) -> tuple[Array, list[Floats], list[Ints]]:
    if len(domains) < 2:
        raise InputError("domains needs the source and at least one later domain.")
    outputs: list[Floats] = []
    labels = []
    for k, (values, names) in enumerate(domains):
        width = outputs[0].shape[1] if outputs else None
        outputs.append(as_outputs(values, f"domain {k}'s outputs", width))
        labels.append(labels_for(outputs[k], names, f"domain {k}"))
    found = column_classes(classes, outputs[0].shape[1], labels)
    codes = [encode(names, found, f"domain {k}") for k, names in enumerate(labels)]
    for k, indices in enumerate(codes):
        if MISSING in indices or len(np.unique(indices)) < len(found):
            raise InputError(f"Domain {k} needs a label in every row, and a row of every class.")
    return found, outputs, codes


def _mixture(chain: Domains, samples: list[Atoms], shares: Floats) -> Atoms:
    mix = shares @ [sample.proportions for sample in samples[1:]]
    weights = np.concatenate(
        [
            share * (mix / np.bincount(codes))[codes]
            for share, codes in zip(shares, chain.codes[1:], strict=True)
        ]
    )
    points, codes, kept = np.vstack(chain.points[1:]), np.hstack(chain.codes[1:]), weights > 0
    return merge_rows(points[kept], codes[kept], weights[kept])[0]
