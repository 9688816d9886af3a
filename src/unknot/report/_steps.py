"""What to do next, most urgent first."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from unknot._interval import Interval
from unknot.estimate.few_labels._labelled import labels_needed
from unknot.report._summary import Column, Summary

FAULTS = {
    "unit": "seems to be in another unit",
    "offset": "seems to be on another scale",
    "constant": "is stuck at one value",
    "missing": "is missing or unrecognised, wholly or in part",
}
_REMEDIES = {
    "repaired": "This model corrects for that, so adapt again once it is fixed.",
    "left out": "This model does without it.",
    None: "The model still reads it as it is.",
}
_MOST_NAMED = 3
_A_ROUND = 100
_WANTED_WIDTH = 0.1


class NextStep(NamedTuple):
    text: str
    command: str | None = None


def next_steps(summary: Summary, cause: str, *, needs_labels: bool) -> Iterator[NextStep]:
    broken = [column for column in summary.columns if column.fault]
    yield from map(_repair, broken[:_MOST_NAMED])
    if more := broken[_MOST_NAMED:]:
        yield NextStep(f"Check the other broken columns too: {_names(more)}.")
    suspects = [c for c in summary.columns if c.distance > 0.5]
    if suspects and not broken and cause in ("measurement", "unclear"):
        yield NextStep(f"Check for a change of instrument, unit or coding in: {_names(suspects)}.")

    if cause == "meaning":
        yield NextStep(
            "Check that both files code their classes alike. If so, older labels mislead."
        )
    if summary.fully_labelled:
        yield NextStep("Every target row has a label: consider training on the target itself.")
    elif needs_labels:
        yield _label(summary)
    if (summary.source_accuracy or 0) < max(summary.source_proportions.values()) + 0.05:
        yield NextStep(
            "Even on the source, accuracy barely beats guessing the largest class. Judge the model "
            "by its recall and precision, or find better features."
        )


def _repair(column: Column) -> NextStep:
    return NextStep(
        f"Fix {column.name!r} where the data is made: it {FAULTS[column.fault or '']}. "
        + _REMEDIES[column.remedy]
    )


def _label(summary: Summary) -> NextStep:
    if summary.network or summary.method not in (None, "auto") or not summary.model:
        return NextStep(
            "Label about 100 target rows, picked at random, leave the others unlabelled, and run "
            "again. That measures accuracy, which no estimate can replace."
        )
    command = shlex.join(["unknot", "pick", summary.model, summary.target or ""])
    if summary.n_target <= _A_ROUND:
        return NextStep("The target is small: label all of it, and run again to measure accuracy.")
    if not summary.label_files:
        return NextStep(
            "Label 100 rows, to measure accuracy and improve the model. Fill in the file that this "
            "writes, then run again with --labels to-label.csv.",
            command,
        )
    accuracy = summary.accuracy_rows[-1].estimated
    wanted = min(_WANTED_WIDTH, 0.75 * accuracy.width)
    count = summary.n_target_trained
    more = labels_needed(
        Interval(accuracy.value, accuracy.low, accuracy.high), wanted, count, summary.n_target
    )
    earlier = [word for path in summary.label_files for word in ("--labels", path)]
    return NextStep(
        f"About {more:,} more labels would narrow the accuracy's range to {100 * wanted:.0f} "
        "points. This writes the rows to to-label.csv, after those that you have labelled.",
        f"{command} -n {more} {shlex.join(earlier)}",
    )


def _names(columns: list[Column]) -> str:
    names = ", ".join(column.name for column in columns[:_MOST_NAMED])
    return names + (" and others" if len(columns) > _MOST_NAMED else "")
