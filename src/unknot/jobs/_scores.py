"""What the target's own labels say."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unknot import io
from unknot._labels import MISSING, describe
from unknot._typing import Array, Floats, Ints
from unknot.jobs._summary import Summary
from unknot.jobs._to_label import SheetLabels
from unknot.results import Assessment, counted


def by_class(classes: Sequence[str], values: Array) -> dict[str, float]:
    return dict(zip(classes, values.tolist(), strict=True))


def shares(classes: Sequence[str], codes: Ints) -> dict[str, float]:
    """Each class's share of the labelled rows."""
    counts = np.bincount(codes[codes != MISSING], minlength=len(classes))
    return by_class(classes, counts[: len(classes)] / counts.sum())


def warn_of_unknown(codes: Ints, classes: Sequence[str], unknown: Sequence[str]) -> None:
    if unknown:
        rows = io.counted(int((codes >= len(classes)).sum()), "row")
        io.caution(
            f"The target has labels that the source lacks ({describe(unknown)}), in {rows}. "
            "They count as errors in its measured accuracy."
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
    summary: Summary,
    found: Assessment,
    labels: io.Labels | None,
    given: SheetLabels | None,
    predicted: Predicted,
) -> Summary:
    """Score both models with the target's own labels, on the rows that did not train."""
    trained = np.zeros(summary.n_target, bool)
    if given:
        trained[given.answered] = True
    known = labels.codes != MISSING if labels else trained
    found = replace(found, n_rows=summary.n_target, n_labelled=int(np.sum(known | trained)))
    if labels and found.n_labelled > found.n_trained:
        if given:
            _note_disagreement(labels.codes[given.rows], given.codes)
        scores = predicted.scores[~trained[known]] if given else predicted.scores
        y, after, before = (x[~trained] for x in (labels.codes, *predicted[:2]))
        found = counted(found, y, after, before, scores)
    summary = count_labels(summary, labels)
    return replace(summary, assessment=found, n_target_labelled=found.n_labelled)


def _note_disagreement(own: Ints, given: Ints) -> None:
    if count := int(np.sum((own != given) & (own != MISSING) & (given != MISSING))):
        io.caution(
            f"--labels and the target's own label column differ in {io.counted(count, 'row')}. "
            "The model learnt from the former, and is scored by the latter."
        )
