"""Proposition 2 of Redko et al.: the bound under label shift, and the source weights it favours."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog

from unknot._errors import InputError
from unknot._labels import describe, encode, find_classes
from unknot._typing import Array, Floats, Ints, totals
from unknot.bounds._outputs import as_outputs, column_classes, labels_for
from unknot.bounds._pooling import n_cells
from unknot.bounds._sample import harden
from unknot.label_shift._simplex_fit import closest_mixture

_CLEAR_Z = 3.0


@dataclass(frozen=True, eq=False)
class TargetShiftBound:
    """The terms of ``ε_T ≤ ε_S^α + |π_T − Σ α_j π_j| · disc(P_0, P_1) + λ``, in 0-1 loss.

    The last two range over a class of hypotheses. Here that is every rule that decides from the
    classifier's predicted class and the range that its confidence is in.
    """

    sources: Array
    source_weights: Floats
    """α, in the order of ``sources``. `JCPOT` takes them as ``source_weights``."""
    source_error: float
    mismatch: float
    """The total variation between the target's class mix and the weighted sources'."""
    discrepancy: float
    """The largest total variation between two classes, as those rules see them."""
    joint_error: float
    """λ: the least that a rule can err on the weighted sources plus the target."""
    excess_errors: Floats = field(default_factory=lambda: np.empty(0))
    """How much more each source errs than the median one would with its class mix; 0 if chance
    explains it. Such a source breaks the assumption of label shift."""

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

    By default the source weights minimise the mismatch term plus what ``excess_errors`` add to
    the bound; among several that do, the most even.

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

    domains, predicted = encode(names, sources, "sample_domain"), harden(outputs)
    shape, groups = (len(sources), len(found)), domains * len(found) + y
    wrong = 1 - predicted[np.arange(len(y)), y]
    counts, errors = (
        totals(groups, x, shape[0] * shape[1]).reshape(shape) for x in (np.ones(len(y)), wrong)
    )
    sizes = counts.sum(axis=1)
    mixes, excess = counts / sizes[:, None], _excess_errors(counts, errors)

    # A source that disagrees speaks only for a class that no other has.
    table = partial(_by_class_and_cell, outputs, y)
    laws = table(np.where(excess > 0, 1e-9, 1.0)[domains])
    laws /= laws.sum(axis=1, keepdims=True)
    discrepancy = max(float(np.abs(laws - row).sum(axis=1).max() / 2) for row in laws)
    if source_weights is None:
        # An excess error counts twice in the bound: in the source error, and in λ.
        weights = _best_weights(mixes, wanted, 2 * excess / max(discrepancy, 1e-3))
    else:
        weights = np.asarray(source_weights, float)
    if weights.shape != (len(sources),) or not (weights.min() >= 0 < weights.sum() < np.inf):
        raise InputError(f"source_weights must hold {len(sources)} weights of at least 0.")
    weights = weights / weights.sum()

    both = table((weights / sizes)[domains]) + wanted[:, None] * laws
    return TargetShiftBound(
        sources=sources,
        source_weights=weights,
        source_error=float(weights @ (errors.sum(axis=1) / sizes)),
        mismatch=float(np.abs(weights @ mixes - wanted).sum() / 2),
        discrepancy=discrepancy,
        joint_error=float(np.sum(both.sum(axis=0) - both.max(axis=0))),
        excess_errors=excess,
    )


def _by_class_and_cell(outputs: Floats, y: Ints, weights: Floats) -> Floats:
    """The rows' weight, with a cell for each predicted class and range of confidence."""
    n_classes, confidence = outputs.shape[1], outputs.max(axis=1)
    size = 2 * n_cells(len(y) / n_classes)
    ranges = np.searchsorted(np.quantile(confidence, np.arange(1, size) / size), confidence)
    groups = y * size + ranges
    cells = [totals(groups, weights * column, n_classes * size) for column in harden(outputs).T]
    return np.column_stack(cells).reshape(n_classes, -1)


def _excess_errors(counts: Floats, errors: Floats) -> Floats:
    """Under label shift, each class is mistaken equally often in every source."""
    rates = np.where(counts > 0, errors / np.maximum(counts, 1), np.nan)
    usual = np.nanquantile(rates, 0.5, axis=0, method="lower")
    seen = np.where(rates == usual, counts, 0).max(axis=0)
    middle = (errors + usual * seen + 1) / (counts + seen + 2)
    variance = (middle * (1 - middle) * counts * (1 + counts / seen)).sum(axis=1)
    excess = errors.sum(axis=1) - counts @ usual
    return np.where(excess > _CLEAR_Z * np.sqrt(variance), excess, 0) / counts.sum(axis=1)


def _best_weights(mixes: Floats, wanted: Floats, prices: Floats) -> Floats:
    """Minimise the sources' prices plus each class's shortfall, whose sum is the mismatch."""
    n_sources, n_classes = mixes.shape
    is_weight = np.append(np.ones(n_sources), np.zeros(n_classes))
    shortfalls = -np.hstack([mixes.T, np.eye(n_classes)])
    costs = np.append(prices, np.ones(n_classes))
    best = linprog(costs, shortfalls, -wanted, is_weight[None], [1]).x[:n_sources]
    terms = np.column_stack([mixes, np.minimum(prices, 1)])
    return closest_mixture(terms.T, best @ terms, np.full(n_sources, 1 / n_sources))
