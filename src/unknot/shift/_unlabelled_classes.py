"""Classes that a frozen model predicts, and that no labelled row has."""

import numpy as np

from unknot.data._problem import RARE, Problem
from unknot.learners._calibration import Calibration
from unknot.learners._reference import Reference
from unknot.learners._user_model import unchecked_share
from unknot.shift._adapted import Adapted, Guesses
from unknot.shift._finding import Finding

_ROWS = 10_000
_LEAST_ALLOWANCE = 0.06


def for_unlabelled_classes(reference: Reference, problem: Problem, seed: int) -> Finding | None:
    """Leave the model alone if it finds such a class in the target. Otherwise None.

    Whatever is learnt from the labelled rows would call those predictions wrong. Only the model's
    own scores speak for them, so the range allows for all of them being right, or none.
    """
    unlabelled = np.bincount(reference.y, minlength=problem.n_classes) < RARE
    yours = reference.model.yours
    if not (yours and yours.is_frozen and unlabelled.any()):
        return None
    target = problem.at_most(len(problem.y), _ROWS, seed)
    X, rows = target.X_target, target.target_rows
    if not (share := unchecked_share(problem, reference.decisions, yours.decide(X, rows))):
        return None
    calibration = Calibration.fit([reference.outputs], reference.y, reference.weights, biased=False)
    own = Adapted(reference.model, calibration=calibration)
    allowance = max(share, _LEAST_ALLOWANCE)
    guesses = Guesses(
        {"own scores": own}, {"own scores": 1.0}, len(reference.y), allowance=allowance
    )
    return Finding(
        "unclear", Adapted(reference.model), guesses, (), own.proba(X, rows).mean(axis=0)
    )
