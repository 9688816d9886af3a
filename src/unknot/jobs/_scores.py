"""What the target's own labels say."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unknot import io
from unknot._labels import MISSING, describe
from unknot._typing import Array, Ints
from unknot.jobs._summary import Summary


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
