"""Let the target's own clusters and neighbours settle the rows that a guess leaves open."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, normalised
from unknot.data._matrix import Matrix
from unknot.learners._linear import Linear
from unknot.outcomes._tilting import ratios_for_mix
from unknot.remedies._adapted import Mean, Predictor
from unknot.remedies._case import Case, Proposal, Remedy
from unknot.remedies._standardising import Realignment

_ROUNDS, _SHRINKAGE = 6, 0.1


@storable("remedies.self_trained")
@dataclass
class SelfTrained:
    """The first guess, times Gaussian classes that were fitted on the target."""

    first: Predictor
    realignment: Realignment
    clusters: Linear
    ratios: Floats
    power: float = 0.6

    def proba(self, X: Matrix, rows: Any) -> Floats:
        return self.refine(self.first.proba(X, rows), self.realignment.points(X))

    def refine(self, first: Floats, points: Floats) -> Floats:
        product = normalised(first * (self.clusters.proba(points) + 1e-9) ** self.power)
        return normalised(product * self.ratios)


def _self_trained(case: Case, first: Proposal, holds_mix: bool = False) -> Proposal:
    case.require_readings()
    points, belief = case.points[1], first.outputs
    weights, mix = case.batch.weights, case.problem.proportions
    if holds_mix:
        belief = normalised(belief * ratios_for_mix(belief, weights, mix))
    for _ in range(_ROUNDS):
        smoothed = belief + belief[case.neighbours].sum(axis=1)
        clusters = Linear.discriminant(points, normalised(smoothed), _SHRINKAGE)
        model = SelfTrained(first.model, case.realignment, clusters, np.ones(len(mix)))
        belief = model.refine(first.outputs, points)
        if holds_mix:
            model.ratios = ratios_for_mix(belief, weights, mix)
            belief = normalised(belief * model.ratios)
    return Proposal(model, belief)


def _hedged(case: Case) -> Proposal:
    """The rows as they are and standardised. Either is ruinous when its premise is false."""
    as_is, moved = case.calibrated_blend, case.standardised
    return Proposal(Mean([as_is.model, moved.model], [1, 1]), (as_is.outputs + moved.outputs) / 2)


_SETTLE = "The target's own clusters then settle the doubtful rows"
_STANDARDISE = "Each domain is standardised, and smooth models are fitted on that common scale."
SELF_TRAINING = [
    Remedy(
        "self-training",
        f"The blend guesses first. {_SETTLE}.",
        "measurement",
        lambda case: _self_trained(case, case.calibrated_blend),
        maps_columns=True,
    ),
    Remedy("standardising", _STANDARDISE, "measurement", lambda case: case.standardised, True),
    Remedy(
        "realignment",
        f"{_STANDARDISE} They get half the say. {_SETTLE}.",
        "measurement",
        lambda case: _self_trained(case, _hedged(case)),
        maps_columns=True,
    ),
    Remedy(
        "full realignment",
        f"{_STANDARDISE} {_SETTLE}.",
        "measurement",
        lambda case: _self_trained(case, case.standardised),
        maps_columns=True,
    ),
    Remedy(
        "realignment to the mix",
        f"{_STANDARDISE} They get half the say. {_SETTLE}, at the source's class mix.",
        "measurement",
        lambda case: _self_trained(case, _hedged(case), holds_mix=True),
        maps_columns=True,
    ),
]
