"""Proposition 2 of Redko et al. over a finite class of hypotheses, and on finite samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from unknot._errors import InputError
from unknot._labels import encode
from unknot._typing import Array, Floats
from unknot.bounds._outputs import as_outputs, column_classes, labels_for
from unknot.label_shift._target_shift_bound import target_shift_bound

_SIGN_DRAWS = 200


@dataclass(frozen=True, eq=False)
class HypothesisClassBound:
    """The terms of ``ε_T(h) ≤ ε_S^α(h) + mismatch · discrepancy + λ``, in 0-1 loss.

    Attributes
    ----------
    sources, source_weights : ndarray
        The sources' names, and α in their order.
    source_errors : ndarray
        ε_S^α of each hypothesis.
    mismatch : float
        The total variation between the target's class mix and the weighted sources'.
    discrepancy : float
        The most that two hypotheses' rate of disagreement differs between two classes.
    joint_error : float
        λ: the least sum of source and target error in the class.
    sampling_errors : ndarray
        For each class of rows, how far any of these rates may lie from its population value: the
        sample's Rademacher complexity plus a confidence term.
    population_bounds : ndarray
        `bounds` with those errors added to each term, so that it holds beyond the sample.
    """

    sources: Array
    source_weights: Floats
    source_errors: Floats
    mismatch: float
    discrepancy: float
    joint_error: float
    sampling_errors: Floats
    population_bounds: Floats

    @property
    def bounds(self) -> Floats:
        """The bound on each hypothesis's target error, with the sample taken for the population."""
        return self.source_errors + self.mismatch * self.discrepancy + self.joint_error


def hypothesis_class_bound(
    hypotheses: Sequence[ArrayLike],
    source_labels: ArrayLike,
    sample_domain: ArrayLike,
    target_proportions: ArrayLike,
    classes: ArrayLike | None = None,
    source_weights: ArrayLike | None = None,
    *,
    confidence: float = 0.95,
    random_state: int | None = 0,
) -> HypothesisClassBound:
    """Evaluate Proposition 2 for a set of fitted models, if only the class mix has changed.

    The class mixes are taken as known, and each class is pooled over the sources.

    Parameters
    ----------
    hypotheses : sequence of array_like of shape (rows, classes)
        Each model's probabilities on the same source rows, which none was trained on.
    source_labels, sample_domain, target_proportions, classes, source_weights
        As in `target_shift_bound`.
    confidence : float
        The least chance that all of ``population_bounds`` hold.
    random_state : int or None
        Seeds the random signs that estimate the Rademacher complexities.

    Returns
    -------
    HypothesisClassBound
        The terms, and a bound for each model.
    """
    outputs = [as_outputs(values, f"hypothesis {k}") for k, values in enumerate(hypotheses)]
    if len({values.shape for values in outputs}) != 1:
        raise InputError("hypotheses must hold one or more models' outputs, all of one shape.")
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    first = target_shift_bound(
        outputs[0], source_labels, sample_domain, target_proportions, classes, source_weights
    )
    labels = labels_for(outputs[0], source_labels, "source_labels")
    found = column_classes(classes, outputs[0].shape[1], [labels])
    y = encode(labels, found, "source_labels")
    names = labels_for(outputs[0], sample_domain, "sample_domain")
    domains = encode(names, first.sources, "sample_domain")
    source_mix = np.bincount(y, (first.source_weights / np.bincount(domains))[domains])
    target_mix = as_outputs([target_proportions], "target_proportions")[0]

    predicted = np.array([values.argmax(axis=1) for values in outputs])
    one, other = np.triu_indices(len(predicted))
    events = np.vstack([predicted != y, predicted[one] != predicted[other]])
    by_class = [events[:, y == c].astype(float) for c in range(len(found))]
    errors, disagreements = np.split(
        np.array([e.mean(axis=1) for e in by_class]), [len(outputs)], 1
    )
    rng, risk = np.random.default_rng(random_state), (1 - confidence) / len(found)
    slack = np.array([_sampling_error(events, risk, rng) for events in by_class])

    source_errors = source_mix @ errors
    discrepancy = float(np.ptp(disagreements, axis=0).max())
    joint_error = float(((source_mix + target_mix) @ errors).min())
    widest = min(discrepancy + np.sort(slack)[-2:].sum(), 1.0)
    margin = (2 * source_mix + target_mix) @ slack
    return HypothesisClassBound(
        sources=first.sources,
        source_weights=first.source_weights,
        source_errors=source_errors,
        mismatch=first.mismatch,
        discrepancy=discrepancy,
        joint_error=joint_error,
        sampling_errors=slack,
        population_bounds=source_errors + first.mismatch * widest + joint_error + margin,
    )


def _sampling_error(events: Floats, risk: float, rng: np.random.Generator) -> float:
    """A bound, but for a chance of ``risk``, on the error of every row's mean of 0s and 1s."""
    n = events.shape[1]
    sums = (np.abs(events @ rng.choice([-1.0, 1.0], n)).max() for _ in range(_SIGN_DRAWS))
    return float(2 * sum(sums) / (_SIGN_DRAWS * n) + 3 * np.sqrt(np.log(2 / risk) / (2 * n)))
