"""Map rescaled columns back, or realign a drifted instrument."""

from dataclasses import replace

import numpy as np

from unknot._typing import Floats
from unknot.data._problem import Problem
from unknot.learners._calibration import Calibration
from unknot.learners._reference import Reference
from unknot.shift._adapted import Adapted, Guesses
from unknot.shift._evidence import Evidence
from unknot.shift._finding import Finding
from unknot.shift._sample import Sample
from unknot.shift._shift import Cause
from unknot.shift.class_mix._histograms import effective_rows
from unknot.shift.class_mix._remedy import for_class_mix
from unknot.shift.measurement._realignment import fit_to_drift
from unknot.shift.measurement._repair import Repair

_ROWS = 3_000
_ALLOWANCE = 0.13
_BELIEF_IF_WIDE = 0.75
"""A new population seldom moves so many columns at once. With few, the odds are even."""
_AGREEMENT = (0.85, 0.95)


def repaired(problem: Problem, repair: Repair, reference: Reference) -> Problem:
    columns = problem.columns if reference.blend.yours else None
    X, rows = repair.apply(problem.X_target, problem.target_rows, columns)
    return replace(problem, X_target=X, target_rows=rows)


def for_rescaled_columns(
    reference: Reference, problem: Problem, repair: Repair, seed: int
) -> Finding:
    """Once mapped, the target looks like the source, but perhaps for its class mix."""
    finding = for_class_mix(reference, repaired(problem, repair, reference), seed)
    return replace(finding, cause="measurement").behind(repair, "repair")


def for_drift(
    reference: Reference,
    problem: Problem,
    cause: Cause,
    evidence: Evidence,
    expected: bool,
    seed: int,
) -> Finding:
    sample, blended = Sample.of(reference, problem, _ROWS, seed), reference.blended
    X, rows = sample.problem.X_target, sample.problem.target_rows
    unadapted = blended.calibration.apply([blended.model.proba(X, rows)])
    models = fit_to_drift(
        sample, evidence.mix, unadapted, evidence.is_wide, 1.0 if expected else 0.5
    )
    as_is, realigned, refined = (model.proba(X, rows) for model in models.values())
    # Voting blurs probabilities. The more the two accounts agree, the less of that blur is doubt.
    agreement = np.mean(as_is.argmax(axis=1) == realigned.argmax(axis=1))
    confidence = float(np.interp(agreement, _AGREEMENT, (as_is.max(axis=1).mean(), agreement)))
    calibration = _sharpened(as_is, confidence)
    accounts = {name: Adapted(model, calibration=calibration) for name, model in models.items()}
    n_source = effective_rows(reference.weights)
    belief = _BELIEF_IF_WIDE if evidence.is_wide else 0.5
    guesses = Guesses(
        accounts,
        {"as is": 1 - belief, "realigned": belief, "refined": 0.5},
        n_source,
        # With few columns, a remote population is hard to tell from drift.
        doubt=0.0 if evidence.is_wide else evidence.doubt,
        severity=1.0,
        allowance=_ALLOWANCE,
    )
    mix = realigned.mean(axis=0)
    pooled, each_row = guesses.pool(guesses.each(X, rows)), np.arange(len(X))
    after, before = (each.argmax(axis=1) for each in (refined, reference.model.proba(X, rows)))
    if not expected and np.sum(pooled[each_row, after] - pooled[each_row, before]) <= 0:
        return Finding(cause, Adapted(reference.model), guesses, (), mix)
    return Finding(cause, accounts["refined"], guesses, ("realignment",), mix)


def _sharpened(outputs: Floats, confidence: float) -> Calibration:
    identity = Calibration.identity(outputs.shape[1])
    options = [replace(identity, sharpness=np.array([power])) for power in np.geomspace(1, 8, 19)]
    return min(options, key=lambda each: abs(each.apply([outputs]).max(axis=1).mean() - confidence))
