"""Compute every term of the entanglement bounds from a model's outputs."""

import warnings
from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from unknot._errors import InputError, UnknotWarning
from unknot._interval import Interval
from unknot._labels import MISSING
from unknot._threads import alongside
from unknot._typing import Floats, Ints, totals
from unknot.bounds._assumptions import consequences
from unknot.bounds._coupling import (
    MAX_OUTPUTS,
    Coupler,
    Coupling,
    Couplings,
    LabelCoupling,
    arc_entanglement,
    couple_labels,
    label_entanglement,
    label_laws,
)
from unknot.bounds._diagnosis import NEED_ALL_LABELS, NEED_SOME_LABELS, Diagnosis
from unknot.bounds._losses import Geometry, Loss, geometry_of
from unknot.bounds._numbers import POWERS, diagnose_numbers
from unknot.bounds._outputs import as_outputs, read_pair
from unknot.bounds._partial import bounded_mean, partial_entanglement
from unknot.bounds._pooling import Guessed, Z, pooled_entanglement, relabelled_risks, with_pooled
from unknot.bounds._sample import Atoms, Domains, harden, merge_rows, paired_batches
from unknot.bounds._where import RowIndex, class_mass, most_entangled


def diagnose(
    source_outputs: ArrayLike,
    source_labels: ArrayLike,
    target_outputs: ArrayLike,
    target_labels: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    loss: str | Loss | Callable[..., Any] = "euclidean",
    *,
    pool: bool = True,
    target_posteriors: ArrayLike | None = None,
    target_proportions: ArrayLike | None = None,
    max_outputs: int | None = MAX_OUTPUTS,
    batch_size: int | None = None,
    n_batches: int = 30,
    random_state: int | None = 0,
) -> Diagnosis:
    """Split the bound on a model's target risk into source risk, shift and entanglement.

    Parameters
    ----------
    source_outputs : array_like of shape (rows, classes) or (rows,)
        Class probabilities or predicted numbers, on source rows that the model was not trained on.
    source_labels : array_like
        A label for each of those rows.
    target_outputs : array_like
        The same on the target.
    target_labels : array_like, optional
        May be None or NaN in some rows, if the labelled rows were picked at random.
    classes : array_like, optional
        The class of each column; by default the sorted labels.
    loss : {"euclidean", "total_variation", "zero_one", "squared_euclidean"}, Loss or callable
        The loss that the risks and distances are measured in. "absolute" and "squared" are for
        predicted numbers, which are always solved exactly.
    pool : bool
        Compare labels as distributions, over cells of like outputs. False gives the paper's
        estimate from single rows, which counts label noise as entanglement.
    target_posteriors : array_like of shape (rows, classes), optional
        A better guess of the target's labels than its outputs, for ``estimated_entanglement``.
    target_proportions : array_like, optional
        An estimate of the target's class mix, for ``risk_floor``.
    max_outputs : int or None
        Past this many distinct outputs in a domain, the transport terms come from subsamples, with
        ``sampling_errors``. None never subsamples, nor do two classes.
    batch_size, n_batches, random_state : int, optional
        With a ``batch_size``, the marginal distance and label entanglement are means over random
        batches, as in the paper, and nothing is pooled. That overstates both.

    Returns
    -------
    Diagnosis
        Every term that the given labels allow.
    """
    if isinstance(loss, str) and loss in POWERS:
        if any(x is not None for x in (classes, target_posteriors, target_proportions, batch_size)):
            raise InputError(
                f"loss={loss!r} is for numbers, which take no classes, target_posteriors, "
                "target_proportions or batch_size."
            )
        return diagnose_numbers(
            source_outputs, source_labels, target_outputs, target_labels, loss, pool
        )
    found, outputs, codes = read_pair(
        source_outputs, source_labels, target_outputs, target_labels, classes
    )
    for name, count in {"max_outputs": max_outputs, "batch_size": batch_size}.items():
        if count is not None and min(count, n_batches) < 1:
            raise InputError(f"{name} and n_batches must be at least 1.")
    domains = Domains.of(outputs, codes, geometry_of(loss, len(found)))
    geometry = domains.geometry
    (source, source_atoms), (target, target_atoms) = map(merge_rows, domains.points, domains.codes)
    n_labelled = int(np.count_nonzero(codes[1] != MISSING))
    is_labelled = n_labelled == len(target_atoms)

    coupler = Coupler(geometry, max_outputs)
    if batch_size and 0 < n_labelled < len(target_atoms):
        raise InputError("batch_size needs a target that is labelled in every row or in none.")

    def couple() -> Couplings:
        if batch_size is None:
            return coupler.couple(source, target)
        pairs = paired_batches(source, target, batch_size, n_batches, random_state)
        return Couplings([coupler.exactly(*pair) for pair in pairs])

    # Much of an exact solve keeps to one core, so the classes are compared meanwhile.
    coupled = alongside(couple) if is_labelled and coupler.is_thread_safe else couple
    labels = couple_labels(source, target, coupler) if is_labelled else None
    couplings = coupled()
    distance, distance_error = couplings.distance()

    guesses = outputs[1] if target_posteriors is None else _like(outputs[1], target_posteriors)
    guesses, pool = guesses[:, domains.order], pool and not batch_size
    guessed = partial(_guessed, Guessed.of(guesses, target_atoms), geometry, pool)
    shown = target.counts if is_labelled else harden(target.points)
    first, rows = couplings.draws[0], map(RowIndex, (source_atoms, target_atoms), domains.codes)
    basis, mix = _floor_mix(source, target, is_labelled, target_proportions, domains.order)

    diagnosis = Diagnosis(
        classes=found,
        loss=geometry.name,
        kappa=geometry.kappa,
        diameter=geometry.diameter,
        n_source=len(source_atoms),
        n_target=len(target_atoms),
        n_labelled=n_labelled,
        source_risk=risk(source, geometry),
        source_accuracy=_accuracy(source),
        source_proportions=domains.restore(source.proportions),
        marginal_distance=distance,
        output_kl=_output_kl(source, target),
        estimated_entanglement=float(np.mean([*map(guessed, couplings.draws)])),
        risk_floor=coupler.couple(target, _labels_as_sample(mix)).distance()[0],
        risk_floor_basis=basis,
        class_mass=domains.restore(
            np.mean([class_mass(draw, shown[draw.target.ids]) for draw in couplings.draws], axis=0)
        ),
        entangled_pairs=most_entangled(
            first, shown[first.target.ids], geometry, (next(rows), next(rows)), found[domains.order]
        ),
        target_class_basis="labels" if is_labelled else "predictions",
        estimator="mini-batch" if batch_size else "subsample" if coupler.subsampled else "exact",
        sampling_errors={"marginal_distance": distance_error},
        not_computed=dict.fromkeys(NEED_SOME_LABELS + NEED_ALL_LABELS, "needs target labels"),
    )
    if labels is not None:
        diagnosis = _with_all_labels(diagnosis, source, target, couplings, labels, domains)
    elif n_labelled:
        diagnosis = _with_some_labels(diagnosis, target, couplings, geometry)
    if pool and n_labelled:
        checked = None
        if not is_labelled:
            seen = np.flatnonzero(codes[1] != MISSING)
            weights = np.full(n_labelled, len(target_atoms) / n_labelled)
            checked = Guessed.checked(guesses, target_atoms, seen, domains.codes[1][seen], weights)
        diagnosis = _pooled(diagnosis, couplings, geometry, checked)
    return _with_warnings(diagnosis, coupler)


def risk(sample: Atoms, geometry: Geometry) -> float:
    return float(np.sum(sample.counts * geometry.to_labels(sample.points)) / sample.counts.sum())


def _accuracy(sample: Atoms) -> float:
    return float(np.sum(sample.counts * harden(sample.points)) / sample.counts.sum())


def _with_all_labels(
    diagnosis: Diagnosis,
    source: Atoms,
    target: Atoms,
    couplings: Couplings,
    labels: LabelCoupling,
    domains: Domains,
) -> Diagnosis:
    geometry = domains.geometry
    entanglement, error = couplings.measure(partial(label_entanglement, geometry=geometry))
    closeness = diagnosis.source_risk + float(np.nanmax(np.append(labels.class_distances, 0)))
    diagnosis = replace(
        diagnosis,
        target_risk=risk(target, geometry),
        target_accuracy=_accuracy(target),
        target_proportions=domains.restore(target.proportions),
        label_entanglement=entanglement,
        label_distance=labels.distance,
        label_kl=_smaller_kl(source.proportions, target.proportions),
        prediction_entanglement=labels.entanglement,
        class_distances=domains.restore(labels.class_distances),
        label_plan=domains.restore(labels.plan),
        close_conditionals=closeness,
        sampling_errors=diagnosis.sampling_errors
        | {"label_entanglement": error, "prediction_entanglement": labels.entanglement_error},
        not_computed={},
    )
    if geometry.kappa != 1:
        return replace(diagnosis, not_computed={"consequences": "needs a loss that is a metric"})
    return replace(diagnosis, consequences=consequences(diagnosis, source, target, geometry))


def _with_some_labels(
    diagnosis: Diagnosis, target: Atoms, couplings: Couplings, geometry: Geometry
) -> Diagnosis:
    seen = target.select(np.flatnonzero(target.counts.any(axis=1)))
    draws = [astuple(partial_entanglement(draw, geometry)) for draw in couplings.draws]
    entanglement = np.mean(draws, axis=0)
    terms = {
        "target_risk": bounded_mean(
            geometry.to_labels(seen.points), seen.counts, geometry.diameter
        ),
        "target_accuracy": bounded_mean(harden(seen.points), seen.counts, 1.0),
        "label_entanglement": Interval(*entanglement.tolist()),
        "oracle_bound": Interval(*(diagnosis.wrr + geometry.kappa**2 * entanglement).tolist()),
    }
    return replace(
        diagnosis,
        target_risk=terms["target_risk"].value,
        target_accuracy=terms["target_accuracy"].value,
        label_entanglement=terms["label_entanglement"].value,
        intervals={name: (term.low, term.high) for name, term in terms.items()},
        not_computed=dict.fromkeys(NEED_ALL_LABELS, "needs a label in every target row"),
    )


def _pooled(
    diagnosis: Diagnosis, couplings: Couplings, geometry: Geometry, checked: Guessed | None
) -> Diagnosis:
    def terms(plan: Coupling) -> tuple[Any, Any]:
        counts, risks = plan.target.counts, relabelled_risks(plan, geometry)
        relabelled = (
            astuple(bounded_mean(risks, counts, geometry.diameter))
            if checked
            else [plan.target.mass @ np.einsum("ic,ic->i", risks, label_laws(counts))] * 3
        )
        return astuple(pooled_entanglement(plan, geometry, checked)), relabelled

    draws = np.array([terms(plan) for plan in couplings.draws])
    tangle, relabelled = (Interval(*ends) for ends in draws.mean(axis=0).tolist())
    errors = diagnosis.sampling_errors | {"label_entanglement": tangle.width / (2 * Z)}
    return with_pooled(replace(diagnosis, sampling_errors=errors), tangle, relabelled)


def _with_warnings(diagnosis: Diagnosis, coupler: Coupler) -> Diagnosis:
    notes, estimator = [], diagnosis.estimator
    if coupler.subsampled:
        error = diagnosis.sampling_errors["marginal_distance"]
        notes.append(
            f"A domain has more than {coupler.max_outputs:,} distinct outputs, so the transport "
            f"terms come from subsamples (sampling error {error:.2g} in the marginal distance). "
            "Risks and the label distance use every row."
        )
        warnings.warn(notes[0], UnknotWarning, stacklevel=3)
    if not coupler.converged:
        notes.append("A transport problem did not converge, so its term may be too high.")
    return replace(
        diagnosis,
        sampling_errors={} if estimator == "exact" else diagnosis.sampling_errors,
        converged=coupler.converged,
        warnings=notes,
    )


def _like(outputs: Floats, posteriors: ArrayLike) -> Floats:
    guesses = as_outputs(posteriors, "target_posteriors", outputs.shape[1])
    if len(guesses) != len(outputs):
        raise InputError(f"target_posteriors has {len(guesses)} rows, not {len(outputs)}.")
    return guesses


def _guessed(guessed: Guessed, geometry: Geometry, pool: bool, plan: Coupling) -> float:
    if pool:
        return pooled_entanglement(plan, geometry, guessed).value
    return float(plan.mass @ arc_entanglement(plan, geometry, guessed.counts[plan.target.ids]))


def _floor_mix(
    source: Atoms, target: Atoms, is_labelled: bool, given: ArrayLike | None, order: Ints
) -> tuple[str, Floats]:
    if is_labelled:
        return "labels", target.proportions
    if given is None:
        return "source", source.proportions
    return "given", as_outputs([given], "target_proportions", len(order))[0, order]


def _labels_as_sample(proportions: Floats) -> Atoms:
    present = np.flatnonzero(proportions)
    return merge_rows(np.eye(len(proportions))[present], present, proportions[present])[0]


def _smaller_kl(p: Floats, q: Floats) -> float:
    return max(float(min(rel_entr(p, q).sum(), rel_entr(q, p).sum())), 0.0)


def _output_kl(source: Atoms, target: Atoms) -> float:
    """Finite only if one sample's outputs all occur in the other. Keys are sorted."""
    few, many = sorted((source, target), key=len)
    places = np.minimum(np.searchsorted(many.keys, few.keys), len(many) - 1)
    if (many.points[places] != few.points).any():
        return np.inf
    return _smaller_kl(totals(places, few.mass, len(many)), many.mass)
