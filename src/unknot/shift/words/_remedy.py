"""For texts on a new topic, the model learns the target's words by self-training."""

from dataclasses import replace

import numpy as np

from unknot._typing import Floats
from unknot.data._problem import Problem
from unknot.learners._reference import Reference
from unknot.shift._adapted import Adapted, Guesses
from unknot.shift._finding import Finding
from unknot.shift._shift import Cause
from unknot.shift.class_mix._histograms import effective_rows
from unknot.shift.words._self_training import self_train

_ALLOWANCE = 0.08


def for_words_alone(reference: Reference, problem: Problem, cause: Cause, seed: int) -> Finding:
    """With no other column, there is nothing to repair or realign first."""
    as_is = Adapted(reference.blend, calibration=reference.blended.calibration)
    n_source = effective_rows(reference.weights)
    guesses = Guesses(
        {"as is": as_is}, {"as is": 1.0}, n_source, severity=1.0, allowance=_ALLOWANCE
    )
    finding = Finding.left_alone(cause, reference, guesses, _mix(guesses, problem))
    return with_new_words(finding, reference, problem, seed)


def with_new_words(finding: Finding, reference: Reference, problem: Problem, seed: int) -> Finding:
    """``finding`` leaves the model alone, and stands if self-training is needless or unsafe."""
    problem = reference.within(problem)
    problem = problem.at_most(len(problem.y), len(problem.y) * 5, seed)
    if not (trained := self_train(reference.at_its_best.model, problem, seed)):
        return finding
    # The one account is too sure of its own guesses, and the other knows none of the new words.
    accounts = finding.guesses.accounts | {"self-trained": Adapted(trained)}
    weights = finding.guesses.weights | {"self-trained": sum(finding.guesses.weights.values())}
    guesses = replace(finding.guesses, accounts=accounts, weights=weights)
    return replace(
        finding,
        model=Adapted(trained),
        guesses=guesses,
        remedies=(*finding.remedies, "self-training"),
        mix=_mix(guesses, problem),
    )


def _mix(guesses: Guesses, problem: Problem) -> Floats:
    pooled = guesses.pool(guesses.each(problem.X_target, problem.target_rows))
    return np.average(pooled, axis=0, weights=problem.target_weights)
