"""What the target's own labels say."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unknot import io
from unknot._labels import MISSING, describe
from unknot._typing import Array, Floats, Ints
from unknot.bounds._partial import bounded_mean
from unknot.jobs._to_label import SheetLabels
from unknot.outcomes._metrics import METRICS, Predictions
from unknot.report import Interval, Summary


def by_class(classes: Sequence[str], values: Array) -> dict[str, float]:
    return dict(zip(classes, values.tolist(), strict=True))


def shares(classes: Sequence[str], codes: Ints) -> dict[str, float]:
    """Each class's share of the labelled rows."""
    counts = np.bincount(codes[codes != MISSING], minlength=len(classes))
    return by_class(classes, counts[: len(classes)] / counts.sum())


def accuracy(predicted: Ints, truth: Ints | None) -> float | None:
    """On the rows that have a label, if there are any."""
    if truth is None or not (labelled := truth != MISSING).any():
        return None
    return float(np.mean(predicted[labelled] == truth[labelled]))


def warn_of_unknown(codes: Ints, classes: Sequence[str], unknown: Sequence[str]) -> None:
    if unknown:
        rows = io.counted(int((codes >= len(classes)).sum()), "row")
        io.caution(
            f"The target has labels that the source lacks ({describe(unknown)}), in {rows}. "
            "They count as errors in its true accuracy, and no estimate allows for them."
        )


def count_labels(summary: Summary, labels: io.Labels | None) -> Summary:
    if labels is None:
        return summary
    warn_of_unknown(labels.codes, summary.classes, labels.unknown)
    return replace(
        summary,
        n_target_labelled=int((labels.codes != MISSING).sum()),
        target_proportions=shares(summary.classes, labels.codes),
    )


class Predicted(NamedTuple):
    decisions: Ints
    unadapted: Ints
    """The unadapted model's decisions. Empty unless there are labels."""
    scores: Floats
    """The probabilities of the rows that have a label."""


def compare(
    summary: Summary, labels: io.Labels | None, given: SheetLabels | None, predicted: Predicted
) -> Summary:
    """Score both models with the target's own labels, on the rows that did not train."""
    trained = np.zeros(summary.n_target, bool)
    if given:
        trained[given.answered] = True
    known = labels.codes != MISSING if labels else trained
    summary = replace(count_labels(summary, labels), n_target_labelled=int(np.sum(known | trained)))
    if labels is None or summary.source_only is None or not summary.n_scored:
        return summary
    if given:
        _note_disagreement(labels.codes[given.rows], given.codes)

    scored, n_classes = known & ~trained, len(summary.classes)
    positive = None if summary.positive is None else summary.classes.index(summary.positive)
    y = np.minimum(labels.codes[scored], n_classes)
    scores = predicted.scores[scored[known]] if given else predicted.scores
    said = Predictions(predicted.decisions[scored], scores, positive)
    metrics = said.values_by_labels(y, max(n_classes, int(y.max()) + 1))
    after, before, truth = (x[~trained] for x in (*predicted[:2], labels.codes))
    return replace(
        summary,
        target_accuracy=accuracy(after, truth),
        source_only=replace(summary.source_only, target_accuracy=accuracy(before, truth)),
        target_gain=_gain(after, before, truth),
        target_metrics={name: metrics.get(name) for name in METRICS},
    )


def _note_disagreement(own: Ints, given: Ints) -> None:
    if count := int(np.sum((own != given) & (own != MISSING) & (given != MISSING))):
        io.caution(
            f"--labels and the target's own label column differ in {io.counted(count, 'row')}. "
            "The model learnt from the former, and is scored by the latter."
        )


def _gain(predicted: Ints, unadapted: Ints, truth: Ints) -> Interval:
    """Only rows on which the two models differ can show a gain, and their share is known."""
    differ = predicted != unadapted
    seen = differ & (truth != MISSING)
    share = float(differ.mean())
    if not seen.any():
        return Interval(value=0.0, low=-share, high=share)
    outcomes = 1 + (predicted == truth)[seen].astype(int) - (unadapted == truth)[seen]
    found = bounded_mean(np.arange(3.0), np.bincount(outcomes, minlength=3).astype(float), 2.0)
    value, low, high = (share * (end - 1) for end in (found.value, found.low, found.high))
    if seen.sum() == differ.sum():
        low = high = value
    return Interval(value=value, low=low, high=high)
