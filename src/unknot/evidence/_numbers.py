"""The evidence as a few named numbers, each of about unit size. The policy reads nothing else."""

import numpy as np
from scipy.stats import entropy
from sklearn.covariance import shrunk_covariance

from unknot._typing import Array, totals
from unknot.data._sampling import effective_rows
from unknot.evidence._evidence import Evidence
from unknot.evidence._moved_column import MovedColumn
from unknot.evidence._shift import LEVEL, STEADY
from unknot.learners._bins import MISSING_BIN
from unknot.outcomes._tilting import agreement

_CORRELATED_ROWS = 4_000


def numbers_of(evidence: Evidence) -> dict[str, float]:
    found = numbers_of_task(evidence) | _of_outputs(evidence)
    found |= _of_features(evidence) if evidence.features else {}
    return {name: float(value) for name, value in found.items()}


def numbers_of_task(evidence: Evidence) -> dict[str, float]:
    reference = evidence.reference
    commonest, n_classes = reference.proportions.max(), np.count_nonzero(reference.proportions)
    return {
        "accuracy": reference.accuracy,
        "skill": max((reference.accuracy - commonest) / (1 - commonest + 1e-9), -1),
        "separation": evidence.outputs.separation,
        "classes": np.log10(n_classes),
        "imbalance": commonest - 1 / n_classes,
        "source_rows": np.log10(effective_rows(reference.batch.weights)),
        "batch_rows": np.log10(effective_rows(evidence.batch.weights)),
        "surprise": np.sqrt(reference.surprise or 0),
    } | {
        f"{name} missed": min(miss - min(reference.misses.values()), 0.5)
        for name, miss in reference.misses.items()
    }


def _of_outputs(evidence: Evidence) -> dict[str, float]:
    reference, batch, outputs = evidence.reference, evidence.batch, evidence.outputs
    right = {n: agreement(p, batch.decisions, batch.weights) for n, p in evidence.guesses.items()}
    before, after = (
        totals(rows.decisions, rows.weights / rows.weights.sum(), batch.n_classes)
        for rows in (reference.batch, batch)
    )
    return {
        "is_class_mix": evidence.kind == "label",
        "outputs_moved": np.sqrt(outputs.distance(LEVEL)),
        "outputs_misfit": np.sqrt(evidence.misfit),
        "strangers": evidence.strangers,
        "decisions_moved": np.abs(after - before).sum() / 2,
        "commonest_decided": after @ reference.proportions - before @ reference.proportions,
        "mix_moved": np.abs(evidence.mix_change.likeliest - reference.proportions).sum() / 2,
        "mix_support": evidence.mix_change.support,
        "confidence_rose": max(right["as before"] - reference.accuracy, 0),
        "confidence_fell": max(reference.accuracy - right["as before"], 0),
        "uncertainty": np.sqrt(max(1 - right["as before"], 0)),
        "new_mix_lead": right["new mix"] - right["as before"],
        "same_mix_lead": right["same mix"] - right["as before"],
    }


def _of_features(evidence: Evidence) -> dict[str, float]:
    watched, own = evidence.reference.watched, evidence.reference.batch
    assert watched is not None
    distances, importances = evidence.distances, evidence.importances
    factors, level = evidence.density_ratio.factors, LEVEL / len(distances)
    bins = [watched.bins[j] for j in evidence.columns]
    is_reading = np.array([each.are_edges and each.feature.kind == "number" for each in bins])
    broken = {fault.name for fault in evidence.faults if fault.is_certain}
    unseen = [each.target[each.source < 0.005].sum() for each in evidence.features]
    reweighted = [evidence.histograms(j, factors).distance(level) for j in evidence.columns]
    outputs = evidence.histograms(factors=factors).distance(LEVEL), evidence.outputs.distance(LEVEL)
    return {
        "width": np.log10(len(distances)),
        "readings": is_reading.mean(),
        "readings_relied_on": importances @ is_reading,
        "words": importances @ [each.feature.kind == "text" for each in bins],
        "reliance_on_one": importances.max(),
        "share_moved": np.mean(distances > STEADY),
        "mean_move": np.sqrt(distances.mean()),
        "move_relied_on": np.sqrt(importances @ distances),
        "explained_by_mix": 1 - (distances.sum() + 0.01) / (evidence.moves.sum() + 0.01),
        "narrowed": np.mean([entropy(f.source) - entropy(f.target) for f in evidence.features]),
        "largest_move": distances.max(),
        "unseen_values": np.sqrt(np.mean(unseen)),
        "unseen_relied_on": np.sqrt(importances @ unseen),
        "broken_relied_on": np.sqrt(
            importances @ (distances * [b.feature.name in broken for b in bins])
        ),
        "outside": evidence.outside or 0.0,
        "overlap": np.log10(effective_rows(own.weights * factors) / effective_rows(own.weights)),
        "features_left_by_reweighting": min(
            np.mean(reweighted) / (evidence.moves.mean() + 0.01), 2
        ),
        "outputs_left_by_reweighting": min(outputs[0] / (outputs[1] + 0.03), 2),
        "features_left_by_rescaling": _left_by_rescaling(evidence),
        "against_correlations": _against_correlations(evidence, is_reading),
    }


def _left_by_rescaling(evidence: Evidence) -> float:
    """The share of the numbers' moves that no gain and offset undo."""
    moves, left = 0.0, 0.0
    for j, move in zip(evidence.columns.tolist(), evidence.moves, strict=True):
        if move and evidence.batch.values is not None:
            column = MovedColumn(evidence.reference, evidence.batch, j, {})
            matching = column.bins.feature.kind == "number" and column.matching
            left += min(column.distance_after(*matching), move) if matching else move
            moves += move
    return (left + 0.01) / (moves + 0.01)


def _against_correlations(evidence: Evidence, is_reading: Array) -> float:
    """A log-likelihood ratio per column. Above 0, the readings moved each by itself. Below, they
    moved together, as they vary among the reference's rows."""
    old, new = (
        np.ma.masked_equal(rows.bins[:, evidence.columns[is_reading]], MISSING_BIN)
        for rows in (evidence.reference.batch, evidence.batch)
    )
    if (width := old.shape[1]) < 2:
        return 0.0
    centre, spread = old.mean(axis=0), old.std(axis=0) + 1e-6
    move = ((new.mean(axis=0) - centre) / spread).filled(0)
    standard = ((old[:: 1 + len(old) // _CORRELATED_ROWS] - centre) / spread).filled(0)
    correlation = standard.T @ standard / len(standard) + 1e-6 * np.eye(width)
    correlation = shrunk_covariance(correlation, min(0.5, 0.02 + width / len(standard)))
    # Laplace likelihoods, for the move itself and for the reweighting that would cause it.
    alone, together = (np.abs(v).mean() + 1e-9 for v in (move, np.linalg.solve(correlation, move)))
    return float(np.log(together / alone) + np.linalg.slogdet(correlation)[1] / width)
