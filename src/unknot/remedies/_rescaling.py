"""Undo a gain and an offset in each of several columns, and keep the model."""

import numpy as np

from unknot.remedies._adapted import Adapted
from unknot.remedies._case import Case, Declined, Proposal, Remedy
from unknot.remedies._repair import Repair, Rescaling


def _rescaled(case: Case) -> Proposal:
    case.require_readings()
    sample, evidence, model = case.sample, case.evidence, case.fit.model
    assert evidence.reference.watched is not None
    names = evidence.reference.watched.names
    moved = {names[j] for j in evidence.columns[evidence.distances > 0]}
    # Where most columns moved, the rest are suspect too.
    is_suspect = np.isin(sample.columns.names, [*moved]) | (len(moved) > len(names) / 2)
    if np.sum(is_suspect & case.is_reading) < 2:
        raise Declined("One column that moved is repaired only if the rows rule out a real change.")
    rescalings = {
        j: Rescaling.fit(sample.X.dense[:, j], sample.weights, sample.X_target.dense[:, j])
        for j in np.flatnonzero(is_suspect & (sample.columns.cardinalities == 0)).tolist()
    }
    adapted = Adapted(model, Repair(rescalings, columns=model.own_columns))
    return Proposal(adapted, adapted.proba(sample.X_target, sample.target_rows))


RESCALING = Remedy(
    "rescaling",
    "The columns that moved are mapped back to the source's mean and spread.",
    "measurement",
    _rescaled,
    maps_columns=True,
)
