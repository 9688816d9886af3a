"""Every remedy that the policy may choose, and the label-free signs that it judges each by."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from unknot._typing import Floats, Ints, totals
from unknot.outcomes._tilting import agreement
from unknot.remedies._case import Case, Declined, Proposal, Remedy, neighbours_of
from unknot.remedies._class_mix import NEW_MIX, SAME_MIX
from unknot.remedies._rescaling import RESCALING
from unknot.remedies._self_training import SELF_TRAINING
from unknot.remedies._starting_models import BLEND, MEMBERS
from unknot.remedies._words import WORDS

REMEDIES = [BLEND, *MEMBERS, NEW_MIX, SAME_MIX, RESCALING, *SELF_TRAINING, WORDS]
_SOURCE_ROWS = 1_500


class Candidate(NamedTuple):
    remedy: Remedy
    proposal: Proposal
    decisions: Ints
    signs: dict[str, float]


def propose(case: Case, remedies: list[Remedy]) -> tuple[list[Candidate], dict[str, str]]:
    """The remedies that apply, and the reason that each of the others gave."""
    proposals, declined = {}, {}
    for remedy in remedies:
        try:
            proposals[remedy] = remedy.propose(case)
        except Declined as reason:
            declined[remedy.name] = str(reason)
    if not proposals:
        return [], declined
    shared, opinions = _signs_of_case(case), _opinions(case)
    opinions["consensus"] = np.mean([each.outputs for each in proposals.values()], axis=0)
    candidates = []
    for remedy, proposal in proposals.items():
        decisions = case.fit.model.decide_from(proposal.outputs)
        signs = shared | _signs_of(case, proposal, decisions, opinions, shared)
        candidates.append(Candidate(remedy, proposal, decisions, signs))
    return candidates, declined


def _opinions(case: Case) -> dict[str, Floats]:
    """Guesses of the labels, by which to judge the decisions that a remedy changes."""
    opinions = {name: case.guesses[name] for name in ("as before", "new mix", "same mix", "chance")}
    smooth = [case.votes[name] for name in ("linear", "kernel") if name in case.votes]
    opinions["smooth"] = opinions["standardised"] = np.mean(smooth, axis=0)
    with suppress(Declined):
        opinions["standardised"] = case.standardised.outputs
    return opinions


def _signs_of_case(case: Case) -> dict[str, float]:
    (source, target), sample, fit = case.points, case.sample, case.fit
    stride, before = 1 + len(source) // _SOURCE_ROWS, case.batch.decisions
    source, y = source[::stride], sample.y[::stride]
    held_out = {name: _held_out_accuracy(case, votes) for name, votes in fit.votes.items()}
    decided = [votes.argmax(axis=1) for votes in case.votes.values()]
    usual = [votes.argmax(axis=1) for votes in fit.votes.values()]
    return {
        "source_neighbours": _kappa(y, neighbours_of(source, sample.n_classes)),
        "source_clusters": _separation(source, y),
        "neighbours_before": _kappa(before, case.neighbours),
        "clusters_before": _separation(target, before),
        "smooth_lead": max(held_out.get("kernel", 0), held_out["linear"]) - max(held_out.values()),
        "members_disagree": float(np.mean(np.ptp(decided, axis=0) > 0)),
        "members_disagreed": float(np.mean(np.ptp(usual, axis=0) > 0)),
        "dimensions": float(np.log10(max(case.is_reading.sum(), 1))),
    }


def _signs_of(
    case: Case,
    proposal: Proposal,
    after: Ints,
    opinions: dict[str, Floats],
    shared: dict[str, float],
) -> dict[str, float]:
    before, (source, target) = case.batch.decisions, case.points
    changed = float(np.mean(after != before))
    per_change = 1 / (changed + 1 / len(after))
    signs = {
        f"lead_{name.replace(' ', '_')}": per_change * (agreement(p, after) - agreement(p, before))
        for name, p in (opinions | {"own": proposal.outputs}).items()
    }
    mix, fit = case.problem.proportions, case.fit
    usual = totals(fit.decisions, fit.source.weights, len(mix)) / fit.source.weights.sum()
    old, new = (np.bincount(d, minlength=len(mix)) / len(d) for d in (before, after))
    neighbours, clusters = _kappa(after, case.neighbours), _separation(target, after)
    layouts = [_layout(source, case.sample.y, target, d, len(mix)) for d in (before, after)]
    lead = reweighted_lead = 0.0
    if proposal.held_out is not None:
        factors = case.evidence.density_ratio.factors
        lead, reweighted_lead = (
            _held_out_accuracy(case, proposal.held_out, each)
            - _held_out_accuracy(case, fit.outputs, each)
            for each in (1.0, factors)
        )
    return signs | {
        "changed": changed,
        "consensus": agreement(opinions["consensus"], after),
        "sureness": agreement(proposal.outputs, after),
        "mix_after": float(np.abs(new - mix).sum() / 2),
        "mix_nearer": float(per_change * (np.abs(old - usual) - np.abs(new - usual)).sum() / 2),
        "neighbours_rose": per_change * (neighbours - shared["neighbours_before"]),
        "neighbours_over_source": neighbours - shared["source_neighbours"],
        "clusters_rose": per_change * (clusters - shared["clusters_before"]),
        "clusters_over_source": clusters - shared["source_clusters"],
        "layout": layouts[1],
        "layout_rose": per_change * (layouts[1] - layouts[0]),
        "held_out_lead": per_change * lead,
        "reweighted_lead": per_change * reweighted_lead,
    }


def _held_out_accuracy(case: Case, outputs: Floats, factors: Floats | float = 1.0) -> float:
    source = case.fit.source
    is_right = case.fit.model.decide_from(outputs) == source.y
    return float(np.average(is_right, weights=source.weights * factors))


def _kappa(labels: Ints, neighbours: Ints) -> float:
    """How much more often than by chance neighbours share a label."""
    shares = np.bincount(labels) / len(labels)
    chance = shares @ shares
    return float((np.mean(labels[neighbours] == labels[:, None]) - chance) / (1.01 - chance))


def _class_means(points: Floats, labels: Ints, n_classes: int) -> tuple[Floats, Floats]:
    members = np.eye(n_classes)[labels]
    sizes = members.sum(axis=0)
    return members.T @ (points - points.mean(axis=0)) / np.maximum(sizes, 1)[:, None], sizes


def _separation(points: Floats, labels: Ints) -> float:
    """The share of the variance that lies between classes, along the axes that part them best."""
    means, sizes = _class_means(points, labels, labels.max() + 1)
    covariance = np.atleast_2d(np.cov(points.T))
    covariance += (0.05 * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
    between = np.sum(means * np.linalg.solve(covariance, means.T).T, axis=1) @ sizes / len(points)
    n_axes = max(min(np.count_nonzero(sizes) - 1, points.shape[1]), 1)
    return float(between / n_axes)


def _layout(source: Floats, y: Ints, target: Floats, decisions: Ints, n_classes: int) -> float:
    """The cosine between the classes' places in the source and in the target."""
    (old, sizes), (new, _) = (
        _class_means(*side, n_classes) for side in ((source, y), (target, decisions))
    )
    ab, aa, bb = (sizes @ np.sum(a * b, axis=1) for a, b in ((old, new), (old, old), (new, new)))
    return float(ab / (np.sqrt(aa * bb) + 1e-9))
