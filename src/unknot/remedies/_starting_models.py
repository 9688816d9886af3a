"""Start from another model. Trees and linear models fail in different ways off their support."""

from functools import partial

from unknot.remedies._case import Case, Declined, Proposal, Remedy


def _blend(case: Case) -> Proposal:
    fit = case.fit
    if fit.model is fit.blend:
        raise Declined("The model is the blend already.")
    return Proposal(fit.blend, fit.blend.combine(case.votes), fit.blended.outputs)


def _member(name: str, case: Case) -> Proposal:
    blend = case.fit.blend
    if case.fit.model is not blend:
        raise Declined("You chose the model.")
    if name not in blend.weights or len(blend.weights) == 1:
        raise Declined("The blend has no such member to choose.")
    return Proposal(blend.only(name), case.votes[name], case.fit.votes[name])


BLEND = Remedy(
    "blend", "Your model is averaged with trees and smooth models.", "population", _blend
)
MEMBERS = [
    Remedy(
        f"{name} alone",
        f"Of the blend, only {what} predicts.",
        "population",
        partial(_member, name),
    )
    for name, what in {
        "trees": "the ensemble of boosted trees",
        "linear": "logistic regression",
        "kernel": "kernel ridge regression",
    }.items()
]
