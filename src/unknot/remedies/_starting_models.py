"""Start from another model. Trees and linear models fail in different ways off their support."""

from dataclasses import replace
from functools import partial

from unknot.remedies._case import Case, Declined, Proposal, Remedy


def _blend(case: Case) -> Proposal:
    fit = case.fit
    if fit.model is fit.blend:
        raise Declined("The model is the blend already.")
    return Proposal(fit.blend, fit.blend.combine(case.votes), fit.blended.outputs)


def _members(names: tuple[str, ...], case: Case) -> Proposal:
    blend = case.fit.blend
    if case.fit.model is not blend:
        raise Declined("You chose the model.")
    if not {*names} < {*blend.weights}:
        raise Declined("The blend has no such members to choose.")
    model = replace(blend, weights=dict.fromkeys(names, 1 / len(names)), power=1.0)
    return Proposal(model, model.combine(case.votes), model.combine(case.fit.votes))


BLEND = Remedy(
    "blend", "Your model is averaged with trees and smooth models.", "population", _blend
)
MEMBERS = [
    Remedy(name, f"Of the blend, only {what}.", "population", partial(_members, members))
    for name, what, members in [
        ("trees alone", "the boosted trees predict", ("trees",)),
        ("smooth models", "logistic and kernel regression predict", ("linear", "kernel")),
    ]
]
