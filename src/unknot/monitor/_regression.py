"""What a monitor says of a regressor's batch."""

from dataclasses import replace
from typing import Any

import numpy as np

from unknot._errors import InputError
from unknot._typing import Floats
from unknot.data._sampling import FEWEST_ROWS
from unknot.estimate._alerts import Rule, fired
from unknot.estimate._errors import ErrorEstimation
from unknot.estimate.few_labels._label_weights import weigh_labels
from unknot.estimate.few_labels._picking import Picked
from unknot.monitor._logged import one_per_row
from unknot.outcomes._amounts import as_amounts
from unknot.outcomes._batch import Batch
from unknot.outcomes._error_metrics import measured_errors
from unknot.outcomes._metrics import Metrics
from unknot.results import Assessment, Profile


def read_predictions(outputs: Any, decisions: Any) -> Floats:
    if decisions is not None:
        raise InputError("decisions are for classes. A regressor has only its predictions.")
    if not len(predicted := as_amounts(outputs, "outputs")):
        raise InputError("outputs has no rows.")
    return predicted


def with_outcomes(batch: Batch, y: Any) -> Batch:
    labels = one_per_row(y, len(batch), "y")
    return replace(batch, actual=as_amounts(labels, "y", may_be_missing=True))


def assess_errors(
    since_fit: ErrorEstimation,
    latest: ErrorEstimation,
    batch: Batch,
    picked: Picked | None,
    rules: list[Rule],
    reference: tuple[Metrics, int],
) -> Assessment:
    """``latest`` is against what late labels made of the reference. Both are of a sample."""
    known, measured = ~np.isnan(batch.outcomes), None
    own = since_fit.evidence.reference.batch
    profile = Profile.of(own.amounts, batch.amounts, since_fit.sizes)
    if known.any():
        rows, weights, covered, _ = weigh_labels(batch.outputs, batch.decisions, known, picked)
        labelled = batch.amounts[rows], batch.outcomes[rows], weights
        # Labels for only some kinds of row say nothing of the whole.
        if covered.all():
            measured = measured_errors(*labelled, float(known.mean()))
        profile = profile.measuring(*labelled)
    is_enough = known.all() or known.sum() >= FEWEST_ROWS
    metrics = measured if measured and is_enough else latest.metrics
    effects = since_fit.effects(metrics["mae"].value) if metrics["mae"] else []
    return Assessment(
        n_rows=len(batch),
        n_labelled=int(known.sum()),
        metrics=metrics,
        shift=since_fit.shift,
        alerts=fired(rules, metrics, is_silent=False),
        estimated=latest.metrics,
        measured=measured,
        reference=reference[0],
        n_reference=reference[1],
        rules=rules,
        effects={"mae": effects} if effects else {},
        outside=since_fit.evidence.outside,
        profile=profile,
    )
