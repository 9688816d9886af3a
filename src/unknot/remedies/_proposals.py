"""Every remedy that the policy may choose, and the label-free signs that it judges each by."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from unknot._typing import Floats, Ints, totals
from unknot.outcomes._tilting import agreement
from unknot.remedies._case import Case, Declined, Proposal, Remedy, neighbours_of
from unknot.remedies._class_mix import NEW_MIX, SAME_MIX
from unknot.remedies._geometry import Remoteness, class_means, kappa, layout, separation
from unknot.remedies._rescaling import RESCALING
from unknot.remedies._self_training import SELF_TRAINING
from unknot.remedies._starting_models import BLEND, MEMBERS
from unknot.remedies._words import WORDS

REMEDIES = [BLEND, *MEMBERS, NEW_MIX, SAME_MIX, RESCALING, *SELF_TRAINING, WORDS]
_SOURCE_ROWS, _MEASURED_ROWS = 1_500, 1_000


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
    moves, as_is, moved = _signs_of_move(case)
    shared, opinions = _signs_of_case(case) | moves, _opinions(case)
    settled = [each.outputs for remedy, each in proposals.items() if remedy in SELF_TRAINING]
    opinions["consensus"] = np.mean([opinions["smooth"], case.guesses["as before"], *settled], 0)
    candidates = []
    for remedy, proposal in proposals.items():
        decisions = case.fit.model.decide_from(proposal.outputs)
        signs = shared | _signs_of(case, proposal, decisions, opinions, shared)
        signs |= _signs_of_nearness(case.batch.decisions, decisions, as_is, moved)
        signs["for_measurement"] = float(remedy.cause == "measurement")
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
        "source_neighbours": kappa(y, neighbours_of(source, sample.n_classes)),
        "source_clusters": separation(source, y),
        "neighbours_before": kappa(before, case.neighbours),
        "clusters_before": separation(target, before),
        "smooth_lead": max(held_out.get("kernel", 0), held_out["linear"]) - max(held_out.values()),
        "members_disagree": float(np.mean(np.ptp(decided, axis=0) > 0)),
        "members_disagreed": float(np.mean(np.ptp(usual, axis=0) > 0)),
        "dimensions": float(np.log10(max(case.is_reading.sum(), 1))),
    }


def _signs_of_move(case: Case) -> tuple[dict[str, float], Remoteness, Remoteness]:
    """Also gives the remoteness of the target's first rows, as they are and standardised."""
    sample, embedding = case.sample, case.fit.blend.embedding
    source, target = case.points
    if sample.X.sparse is None:
        source, target = embedding.points(sample.X), embedding.points(sample.X_target)
    move, spreads = target.mean(axis=0) - source.mean(axis=0), (source.std(0), target.std(0))
    ratios = (spreads[1] + 0.1) / (spreads[0] + 0.1)
    standardised = source.mean(axis=0) + (target - target.mean(axis=0)) / ratios
    means, _ = class_means(source, sample.y, sample.n_classes)
    along = means.T @ np.linalg.lstsq(means.T, move, rcond=0.05)[0]
    stride, rows = 1 + len(source) // _MEASURED_ROWS, _measured(len(target))
    as_is, moved = Remoteness.of(
        source[::stride], sample.y[::stride], sample.n_classes, target[rows], standardised[rows]
    )
    signs = {
        "remoteness": as_is.to_source.mean(),
        "remoteness_left": moved.to_source.mean(),
        "remoteness_fell": as_is.to_source.mean() - moved.to_source.mean(),
        "uncovered_left": moved.to_target.mean(),
        "uncovered_fell": as_is.to_target.mean() - moved.to_target.mean(),
        "move": np.sqrt(np.mean(move**2)),
        "move_along_classes": along @ along / (move @ move + 1e-9),
        "spread_rose": np.log(ratios).mean(),
        "spread_changed": np.abs(np.log(ratios)).mean(),
    }
    return {name: float(value) for name, value in signs.items()}, as_is, moved


def _measured(n_rows: int) -> slice:
    return slice(None, None, 1 + n_rows // _MEASURED_ROWS)


def _signs_of_nearness(
    before: Ints, after: Ints, as_is: Remoteness, moved: Remoteness
) -> dict[str, float]:
    """Whether the rows that change come nearer to source rows of their class."""
    before, after = before[_measured(len(before))], after[_measured(len(after))]
    rows = np.flatnonzero(before != after)
    old, new = (
        [each.to_class[rows, decisions[rows]].sum() / (len(rows) + 1) for each in (as_is, moved)]
        for decisions in (before, after)
    )
    return {
        "changed_were_remote": float(old[0]),
        "nearer_as_is": float(old[0] - new[0]),
        "nearer_moved": float(old[1] - new[1]),
        "nearer_by_moving": float(old[0] - new[1]),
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
    neighbours, clusters = kappa(after, case.neighbours), separation(target, after)
    layouts = [layout(source, case.sample.y, target, d, len(mix)) for d in (before, after)]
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
