"""For a new population the model is left alone: a row means what it meant.

Its confidence is another matter. Trees stay sure of themselves far from their training rows, so the
estimates rest on the kernel model, whose confidence fades there.
"""

import numpy as np

from unknot.learners._calibration import Calibration
from unknot.learners._reference import Reference
from unknot.shift._adapted import Adapted, Guesses
from unknot.shift._evidence import Evidence
from unknot.shift._finding import Finding
from unknot.shift._sample import Sample
from unknot.shift._shift import Cause
from unknot.shift.class_mix._histograms import effective_rows

_SEVERE, _SEVERE_EXCESS = 0.1, 0.3
"""A shift counts in full once a column has moved so far, or the rows are so much more remote."""
_KERNEL_SHARE, _KERNEL_SKILL = 0.9, (0.6, 0.85)
_ALLOWANCE = 0.06


def for_population(
    reference: Reference, sample: Sample, cause: Cause, evidence: Evidence, expected: bool
) -> Finding:
    blended = reference.blended
    accounts = {
        "as is": Adapted(blended.model, calibration=blended.calibration),
        "realigned": Adapted(blended.model, evidence.repair, blended.calibration),
    }
    for name, votes in reference.votes.items():
        calibration = Calibration.fit([votes], reference.y, reference.weights)
        accounts[name] = Adapted(reference.blend.only(name), calibration=calibration)

    # If no single column shows the shift, its size is unknown.
    excess = sample.comparison.excess.max() if sample.comparison.moved.any() else np.inf
    severity = min(
        1.0, max(float(np.sqrt(excess)) / _SEVERE, (evidence.remoteness - 1) / _SEVERE_EXCESS)
    )
    trust = severity * float(np.interp(reference.skill_share("kernel"), _KERNEL_SKILL, (0, 1)))
    weights = {"as is": 1 - _KERNEL_SHARE * trust, "kernel": _KERNEL_SHARE * trust}

    target = sample.problem.X_target, sample.problem.target_rows
    as_is = accounts["as is"].proba(*target)
    # A move that a map undoes is either a new instrument or a new population. If undoing it also
    # makes the classes more distinct, the first is as likely as the second.
    if evidence.map_fits and not expected:
        mapped = accounts["realigned"].proba(*target)
        if mapped.max(axis=1).mean() > as_is.max(axis=1).mean():
            weights["realigned"] = 1.0
    guesses = Guesses(
        accounts,
        weights,
        n_source=effective_rows(reference.weights),
        doubt=evidence.doubt,
        severity=severity,
        allowance=_ALLOWANCE * severity,
    )
    mix = np.average(as_is, axis=0, weights=sample.problem.target_weights)
    return Finding.left_alone(cause, reference, guesses, mix)
