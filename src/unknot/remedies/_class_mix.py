"""Calibrate the model, and move its probabilities to a class mix by Bayes' rule."""

import numpy as np

from unknot._typing import Floats
from unknot.outcomes._tilting import ratios_for_mix
from unknot.remedies._adapted import Adapted
from unknot.remedies._case import Case, Proposal, Remedy


def _moved(case: Case, ratios: Floats) -> Proposal:
    calibration = case.fit.calibration.moved(np.ones(len(ratios)), ratios)
    outputs = calibration.apply([case.batch.outputs])
    return Proposal(Adapted(case.fit.model, calibration=calibration), outputs)


def _to_new_mix(case: Case) -> Proposal:
    change, old = case.evidence.mix_change, case.evidence.reference.proportions
    return _moved(case, 1 + change.support * (change.likeliest - old) / (old + 1e-9))


def _to_same_mix(case: Case) -> Proposal:
    chances = case.fit.calibration.apply([case.batch.outputs])
    return _moved(case, ratios_for_mix(chances, case.batch.weights, case.problem.proportions))


NEW_MIX = Remedy(
    "new class mix",
    "Its probabilities are calibrated, and corrected for the class mix that EM finds.",
    "class_mix",
    _to_new_mix,
)
SAME_MIX = Remedy(
    "same class mix",
    "Its probabilities have drifted, and are transported back to the source's class mix.",
    "measurement",
    _to_same_mix,
)
