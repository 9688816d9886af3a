"""Proposition 2 of Redko et al.: the bound under label shift, and the source weights it favours."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog

from unknot._errors import InputError
from unknot._labels import describe, encode, find_classes
from unknot._typing import Array, Floats
from unknot.bounds._outputs import as_outputs, column_classes, labels_for
from unknot.bounds._sample import harden
from unknot.label_shift._kernel_means import group_means
from unknot.label_shift._simplex_fit import closest_mixture


@dataclass(frozen=True, eq=False)
class TargetShiftBound:
    """The terms of ``ε_T ≤ ε_S^α + |π_T − Σ α_j π_j| · disc(P_0, P_1) + λ``, in 0-1 loss.

    The paper defines the last two over a whole hypothesis class. Here they are measured on the one
    classifier at hand, with the classes pooled over the sources, as label shift allows.
    """

    sources: Array
    source_weights: Floats
    """α, in the order of ``sources``. `JCPOT` takes them as ``source_weights``."""
    source_error: float
    mismatch: float
    """The total variation between the target's class mix and the weighted sources'."""
    discrepancy: float
    """The largest total variation between the predictions on two classes."""
    joint_error: float
    """λ: the error on the weighted sources plus that expected on the target."""

    @property
    def bound(self) -> float:
        return self.source_error + self.mismatch * self.discrepancy + self.joint_error


def target_shift_bound(
    source_outputs: ArrayLike,
    source_labels: ArrayLike,
    sample_domain: ArrayLike,
    target_proportions: ArrayLike,
    classes: ArrayLike | None = None,
    source_weights: ArrayLike | None = None,
) -> TargetShiftBound:
    """Evaluate Proposition 2 from held-out outputs and an estimate of the target's class mix.

    By default the source weights minimise the mismatch; among several that do, the most even.

    Parameters
    ----------
    source_outputs : array_like of shape (rows, classes)
        A classifier's probabilities for source rows that it did not train on.
    source_labels, sample_domain : array_like
        Each of those rows' label, and its source.
    target_proportions : array_like
        The target's class mix.
    classes : array_like, optional
        The labels of the outputs' columns. By default, the source's in sorted order.
    source_weights : array_like, optional
        α, one weight per source.
    """
    outputs = as_outputs(source_outputs, "source_outputs")
    labels = labels_for(outputs, source_labels, "source_labels")
    found = column_classes(classes, outputs.shape[1], [labels])
    y, names = (
        encode(labels, found, "source_labels"),
        labels_for(outputs, sample_domain, "sample_domain"),
    )
    sources = find_classes(names, "sample_domain")
    if len(absent := np.delete(found, y)):
        raise InputError(f"No source row has the class {describe(absent.tolist())}.")
    wanted = as_outputs([target_proportions], "target_proportions", len(found))[0]

    domains, equal = encode(names, sources, "sample_domain"), np.ones(len(y))
    mixes = group_means(np.eye(len(found))[y], domains, equal)
    weights = (
        _best_weights(mixes, wanted)
        if source_weights is None
        else np.asarray(source_weights, float)
    )
    if weights.shape != (len(sources),) or not (weights.min() >= 0 < weights.sum() < np.inf):
        raise InputError(f"source_weights must hold {len(sources)} weights of at least 0.")
    weights = weights / weights.sum()

    predicted = harden(outputs)
    confusion = group_means(predicted, y, equal)
    wrong = 1 - predicted[np.arange(len(y)), y]
    source_error = float(weights @ group_means(wrong[:, None], domains, equal)[:, 0])
    return TargetShiftBound(
        sources=sources,
        source_weights=weights,
        source_error=source_error,
        mismatch=float(np.abs(weights @ mixes - wanted).sum() / 2),
        discrepancy=max(float(np.abs(confusion - row).sum(axis=1).max() / 2) for row in confusion),
        joint_error=source_error + float(wanted @ (1 - confusion.diagonal())),
    )


def _best_weights(mixes: Floats, wanted: Floats) -> Floats:
    """Minimise the shortfall of each class, whose sum is the total variation."""
    n_sources, n_classes = mixes.shape
    is_weight = np.append(np.ones(n_sources), np.zeros(n_classes))
    shortfalls = -np.hstack([mixes.T, np.eye(n_classes)])
    best = linprog(1 - is_weight, shortfalls, -wanted, is_weight[None], [1]).x[:n_sources]
    return closest_mixture(mixes.T, best @ mixes, np.full(n_sources, 1 / n_sources))
