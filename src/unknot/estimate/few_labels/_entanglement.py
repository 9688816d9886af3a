"""The terms of the bound that need target labels, from a few of them."""

from dataclasses import astuple, replace

import numpy as np

from unknot._interval import Interval
from unknot._labels import MISSING
from unknot._typing import Floats, Ints, totals
from unknot.bounds._coupling import Coupler
from unknot.bounds._losses import geometry_of
from unknot.bounds._pooling import Guessed, pooled_entanglement, relabelled_risks
from unknot.bounds._sample import Domains, harden, merge_rows
from unknot.data._sampling import sample_rows
from unknot.estimate.few_labels._labelled import Labelled

_MOST_OUTPUTS, _MOST_ROWS = 6_000, 200_000


def entanglement_from_labels(
    source: Floats,
    y: Ints,
    target: Floats,
    labelled: Labelled,
    loss: str = "euclidean",
    source_weights: Floats | None = None,
) -> Interval:
    """The term that `unknot.diagnose` would find with every label, and its 95% interval."""
    return pooled_from_labels(source, y, target, labelled, loss, source_weights)[0]


def pooled_from_labels(
    source: Floats,
    y: Ints,
    target: Floats,
    labelled: Labelled,
    loss: str,
    source_weights: Floats | None = None,
) -> tuple[Interval, Interval]:
    """The entanglement, and the relabelled risk that the bound needs beside it.

    The plan between the outputs needs no labels. Each cell's target labels are then the guesses,
    corrected by their errors on the labelled rows.
    """
    n_classes, is_full = labelled.guesses.shape[1], len(labelled.y) == len(target)
    if is_full and len(target) > _MOST_ROWS:
        rows = sample_rows(len(target), _MOST_ROWS, seed=0).rows
        target, labelled = target[rows], Labelled.fully(labelled.guesses[rows], labelled.y[rows])
    sample, codes = labelled.sample, np.full(len(target), MISSING)
    codes[sample.rows] = labelled.y
    outputs = [np.pad(p, [(0, 0), (0, n_classes - p.shape[1])]) for p in (source, target)]
    domains = Domains.of(outputs, [y, codes], geometry_of(loss, n_classes))
    geometry, (y, codes) = domains.geometry, domains.codes
    known, members = merge_rows(domains.points[0], y, source_weights)
    if source_weights is not None:  # The noise depends on the number of rows, not their weight.
        worth = known.weights / totals(members, source_weights**2).clip(1e-300)
        known = replace(known, counts=known.counts * worth[:, None])
        known = known.select(np.flatnonzero(known.weights))
    unknown, atoms = merge_rows(domains.points[1], codes)
    if n_classes > 2:
        known = known.thinned(_MOST_OUTPUTS, 0)
    plan = Coupler(geometry).exactly(known, unknown)

    guesses, checked = labelled.guesses[:, domains.order], None
    if not is_full:
        checked = Guessed.checked(guesses, atoms, sample.rows, codes[sample.rows], sample.weights)
    tangle, ceiling = pooled_entanglement(plan, geometry, checked), geometry.diameter
    unseen = ceiling * float(1 - sample.covered.mean())  # No label speaks for these rows.
    risks = relabelled_risks(plan, geometry)[atoms][:, np.argsort(domains.order)]
    return (
        Interval(tangle.value, max(tangle.low - unseen, 0), min(tangle.high + unseen, ceiling)),
        _mean(labelled, risks, ceiling),
    )


def risk_from_labels(target: Floats, labelled: Labelled, loss: str) -> tuple[Interval, Interval]:
    """The target risk, and the accuracy of the most likely class."""
    n_classes = labelled.guesses.shape[1]
    outputs, geometry = (
        np.pad(target, [(0, 0), (0, n_classes - target.shape[1])]),
        geometry_of(loss, n_classes),
    )
    losses = geometry.to_labels(harden(outputs) if geometry.hardens else outputs)
    return _mean(labelled, losses, geometry.diameter), _mean(labelled, harden(outputs), 1.0)


def _mean(labelled: Labelled, table: Floats, ceiling: float) -> Interval:
    return Interval(*(ceiling * end for end in astuple(labelled.mean(table / ceiling))))
