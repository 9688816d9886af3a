"""Fold late labels into a reference, which forgets as fast as the model's errors change."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from unknot._errors import SelectionWarning
from unknot._labels import MISSING
from unknot._typing import Floats, Ints
from unknot.data._sampling import effective_rows, sample_rows
from unknot.estimate.few_labels._label_weights import is_chosen_by_class, weigh_labels
from unknot.estimate.few_labels._picking import Picked
from unknot.evidence._evidence import Evidence
from unknot.learners._reference import SAMPLED_ROWS, Reference
from unknot.outcomes._batch import Batch
from unknot.outcomes._tilting import agreement

_FORGOTTEN, _REMEMBERED, _LEVEL = 0.01, 0.95, 0.001


def usable_labels(
    reference: Reference, batch: Batch, y: Ints, picked: Picked | None
) -> tuple[Ints, Floats] | None:
    """The labelled rows, weighted to stand for the batch, if they can."""
    if not (known := (y != MISSING) & (y < batch.n_classes)).any():
        return None
    rows: Ints = np.flatnonzero(known)
    weights: Floats = np.ones(known.sum())
    if np.any(y == MISSING):
        posteriors = reference.outcome.chances(batch)
        # An offset can put every outcome in one stratum, which is no sign of choosing.
        if batch.predicted is None and is_chosen_by_class(posteriors, batch.decisions, y, picked):
            return None
        rows, weights, covered, _ = weigh_labels(posteriors, batch.decisions, known, picked)
        if not covered.all():
            message = "Later periods do not learn from these labels: some kinds of row have none."
            warnings.warn(message, SelectionWarning, stacklevel=4)
            return None
    return rows, weights


def updated(reference: Reference, batch: Batch, y: Ints) -> Reference:
    """The reference's rows and the batch's, each weighted by the rows that it is worth.

    This is a Kalman filter's step: the further the labels are from what the reference expected,
    the more has drifted since, and the fewer fresh rows the old ones are worth.
    """
    n_new, n_old = effective_rows(batch.weights), effective_rows(reference.batch.weights)
    repeats = reference.score_inflation
    drift = _drift(reference, batch, y, noise := repeats * (1 / n_new + 1 / n_old))
    if batch.predicted is not None:
        drift = max(drift, _drift_of_errors(reference.batch, batch, noise))
    n_old = 1 / (1 / n_old + drift / repeats)
    earlier = drift if reference.surprise is None else reference.surprise**2
    old, new = (
        replace(rows, weights=rows.weights * worth / rows.weights.sum())
        for rows, worth in ((reference.batch, n_old), (batch, n_new))
    )
    pooled, labels = old.joined(new), np.concatenate([reference.y, y])
    # Rows that have all but lost their weight make room. A class that only they have stays.
    faded = (pooled.weights < _FORGOTTEN * new.weights.mean()) & np.isin(labels, y)
    rows, factors = sample_rows(np.where(faded, -1, labels), SAMPLED_ROWS, seed=0)
    learnt = Reference.of(pooled.take(rows, factors), labels[rows], reference.watched)
    surprise = float(np.sqrt((drift + earlier) / 2))
    return replace(learnt, repeats=repeats, surprise=surprise, misses=_misses(reference, batch, y))


def _misses(reference: Reference, batch: Batch, y: Ints) -> dict[str, float]:
    """Each hypothesis's record on this stream, which tells how far to trust it next time."""
    truth = np.average(batch.decisions == y, weights=batch.weights)
    return {
        name: _REMEMBERED * reference.misses.get(name, 0)
        + abs(agreement(guess, batch.decisions, batch.weights) - float(truth))
        for name, guess in Evidence(reference, batch).guesses.items()
    }


def _drift(reference: Reference, batch: Batch, y: Ints, noise: float) -> float:
    """The variance, per degree of freedom, that drift adds to the labels given each decision."""
    shares, n_classes = batch.weights / batch.weights.sum(), batch.n_classes
    confusion = batch.predictions.confusion
    seen = confusion(batch.mass(y)) / batch.weights.sum()
    expected = confusion(shares[:, None] * reference.outcome.chances(batch))
    pooled = (seen + expected) / 2
    freedom = max(np.count_nonzero(pooled > noise) * (1 - 1 / n_classes), 1)
    squares = float(np.sum((seen - expected) ** 2 / (pooled + noise)))
    # To take noise for drift would throw away the reference on every other quiet night.
    return squares / freedom - noise if squares > noise * chdtri(freedom, _LEVEL) else 0.0


def _drift_of_errors(old: Batch, new: Batch, noise: float) -> float:
    """As `_drift`, for a regressor's bias and error, which may move within its strata."""
    squares = []
    for sides in ((old.errors, new.errors), (np.abs(old.errors), np.abs(new.errors))):
        means = [
            np.average(x, weights=rows.weights) for x, rows in zip(sides, (old, new), strict=True)
        ]
        squares.append((means[1] - means[0]) ** 2 / (max(map(np.var, sides)) + 1e-300))
    return float(max(squares) - noise) if max(squares) > noise * chdtri(1, _LEVEL) else 0.0
