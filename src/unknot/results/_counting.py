"""Add to a result what target labels show, where those played no part in making it."""

from dataclasses import replace

import numpy as np

from unknot._interval import Interval, fraction
from unknot._labels import MISSING
from unknot._typing import Floats, Ints
from unknot.bounds._diagnosis import Diagnosis
from unknot.bounds._partial import bounded_mean
from unknot.bounds._pooling import with_pooled
from unknot.data._sampling import sample_rows
from unknot.estimate._proportions import Proportions
from unknot.estimate._ranges import wilson
from unknot.estimate.few_labels._entanglement import pooled_from_labels, risk_from_labels
from unknot.estimate.few_labels._labelled import Labelled
from unknot.outcomes._error_metrics import measured_errors, measured_fall
from unknot.outcomes._metrics import METRICS, Metrics, Predictions, label_mass
from unknot.results._assessment import Assessment
from unknot.results._facts import are_apart, overrules

_MOST_ROWS = 20_000


def counted(found: Assessment, y: Ints, after: Ints, before: Ints, scores: Floats) -> Assessment:
    """Score an adapter's two models, taking the labelled rows for a random sample.

    ``y`` has ``MISSING`` where there is no label. ``after`` and ``before`` are the decisions with
    and without adapting, and ``scores`` the probabilities of the labelled rows alone.
    """
    known, mix = y != MISSING, found.estimated_proportions
    n_classes, unseen = len(mix.classes), 1 - float(known.mean())
    labels = np.minimum(y[known], n_classes)
    positive = None if found.positive is None else mix.classes.tolist().index(found.positive)
    measured, unadapted = (
        _metrics(Predictions(decided[known], own, positive), labels, n_classes, unseen)
        for decided, own in ((after, scores), (before, None))
    )
    counts = np.bincount(labels, minlength=n_classes)[:n_classes]
    shares = [_mean(np.array([len(labels) - n, n]), is_all=not unseen) for n in counts]
    own, guessed = measured["accuracy"], found.estimated_accuracy
    are_better = own is not None and overrules(own, guessed)
    are_better |= are_apart(measured["recall"], found.estimated["recall"])
    return replace(
        found,
        metrics=measured if are_better else found.estimated,
        measured=measured,
        proportions=Proportions.of(mix.classes, shares, "labels", mix.source_values, mix.shift),
        source_only_measured=unadapted["accuracy"],
        measured_gain=_gain(after, before, y),
    )


def counted_errors(found: Assessment, y: Floats, after: Floats, before: Floats) -> Assessment:
    """As `counted`, for a regressor. ``y`` has NaN where there is no label, or one that trained."""
    known = ~np.isnan(y)
    y, after, before, weights = y[known], after[known], before[known], np.ones(known.sum())
    share = len(y) / (found.n_rows - found.n_trained)
    measured = measured_errors(after, y, weights, share)
    own, guessed = measured["mae"], found.estimated["mae"]
    return replace(
        found,
        n_labelled=found.n_trained + len(y),
        metrics=measured if own and guessed and overrules(own, guessed) else found.estimated,
        measured=measured,
        source_only_measured=measured_errors(before, y, weights, share)["mae"],
        measured_gain=measured_fall(before - y, after - y, weights, share),
        profile=found.profile and found.profile.measuring(after, y, weights),
    )


def _metrics(said: Predictions, y: Ints, n_classes: int, unseen: float) -> Metrics:
    """Intervals by the delta method, for all the rows, of which a share is ``unseen``."""
    width, metrics = max(n_classes, int(y.max()) + 1), dict.fromkeys(METRICS)
    rows = sample_rows(len(y), _MOST_ROWS, seed=0).rows
    slopes = said.take(rows).linearised(label_mass(y[rows], width)) if unseen else {}
    for name, value in said.values_by_labels(y, width).items():
        margins = 0.0, 0.0
        if name in slopes:
            gradient, scale = slopes[name].gradient, unseen * len(rows) / len(y)
            swings, variance = np.ptp(gradient, axis=1), gradient[range(len(rows)), y[rows]].var()
            step = min(swings @ swings / (swings.sum() + 1e-300), 1)
            margins = wilson(value, scale * len(rows) * variance, scale * step)
        if unseen and not any(margins):
            # As where no labelled row was flagged: the rarest class's few rows prove little.
            step = unseen / np.unique(y, return_counts=True)[1].min()
            margins = wilson(value, value * (1 - value) * step, step)
        metrics[name] = fraction(value, *margins)
    return metrics


def _mean(counts: Ints, is_all: bool) -> Interval:
    """Of the values 0, 1 and so on, each seen so many times."""
    found = bounded_mean(
        np.arange(len(counts), dtype=float), counts.astype(float), len(counts) - 1.0
    )
    return Interval(found.value, found.value, found.value) if is_all else found


def _gain(after: Ints, before: Ints, y: Ints) -> Interval:
    """Only rows on which the two models differ can show a gain, and their share is known."""
    differ = after != before
    seen, share = differ & (y != MISSING), float(differ.mean())
    if not seen.any():
        return Interval(0.0, 0 - share, share)
    outcomes = 1 + (after == y)[seen].astype(int) - (before == y)[seen]
    found = _mean(np.bincount(outcomes, minlength=3), is_all=seen.sum() == differ.sum())
    return Interval(*(share * (end - 1) for end in (found.value, found.low, found.high)))


def with_few_labels(
    found: Diagnosis, source: Floats, y: Ints, target: Floats, labelled: Labelled
) -> Diagnosis:
    """The terms that need labels, by the design that drew them, and not as a plain sample."""
    tangle, relabelled = pooled_from_labels(source, y, target, labelled, found.loss)
    risk, accuracy = risk_from_labels(target, labelled, found.loss)
    terms = {"target_risk": risk, "target_accuracy": accuracy}
    found = replace(
        found,
        target_risk=risk.value,
        target_accuracy=accuracy.value,
        n_labelled=len(labelled.y),
        intervals={n: (x.low, x.high) for n, x in terms.items()},
    )
    found = with_pooled(found, tangle, relabelled)
    lacking = {n: why for n, why in found.not_computed.items() if getattr(found, n) is None}
    return replace(found, not_computed=lacking)
