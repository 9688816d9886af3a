"""Tell the user what `AutoAdapter` combined, and why."""

from typing import TypedDict

import numpy as np

from unknot.learners._blend import Blend
from unknot.learners._reference import Reference

_MEMBERS = {"trees": "boosted trees", "linear": "logistic regression", "kernel": "kernel ridge"}
_REMEDIES = {
    "repair": "The columns that read differently are mapped back to the source's scale.",
    "gaps": "It is trained again, without the cells that the target lacks.",
    "class mix": "Its probabilities are calibrated, and corrected for the target's class mix.",
    "blend": "Your model is averaged with others, which held-out source rows clearly favour.",
    "realignment": "Smooth models vote on the rows as they are and realigned, and the target's "
    "own clusters settle the doubtful ones.",
    "self-training": "It learns the target's own words from the texts that it is surest of.",
    "labels": "It learns from the target rows that you labelled.",
}


class Candidate(TypedDict):
    name: str
    description: str
    weight: float
    """Its share in the prediction. The weights sum to 1."""
    source_accuracy: float | None
    """Cross-validated on the source."""


def describe_candidates(
    reference: Reference, remedies: tuple[str, ...], has_target: bool
) -> list[Candidate]:
    right = reference.decisions == reference.y
    reason = "Nothing was found that adapting would safely improve, so it is kept."
    if remedies or not has_target:
        reason = (
            "The adapted model starts from it." if remedies else "There was no target to adapt to."
        )
    candidates = [
        Candidate(
            name="source-only",
            description=f"{_described(reference.model)}, trained on the source alone. {reason}",
            weight=float(not remedies),
            source_accuracy=float(np.average(right, weights=reference.weights)),
        )
    ]
    if remedies:
        description = " ".join(_REMEDIES[remedy] for remedy in remedies)
        candidates.append(
            Candidate(name="adapted", description=description, weight=1.0, source_accuracy=None)
        )
    return candidates


def _described(blend: Blend) -> str:
    names = _MEMBERS | ({"yours": blend.yours.name} if blend.yours else {})
    shares = sorted(blend.weights.items(), key=lambda pair: -pair[1])
    if len(shares) == 1:
        name = names[shares[0][0]]
        return name[0].upper() + name[1:]
    return "A blend of " + ", ".join(f"{names[name]} ({share:.0%})" for name, share in shares)
