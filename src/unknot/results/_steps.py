"""What to do next, most urgent first."""

import math
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unknot._labels import describe
from unknot.estimate._ranges import Z
from unknot.report import amount
from unknot.results._facts import TOO_WIDE, Facts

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
_SHEET = "to-label.csv"
_MOST_NAMED, _FEWEST_LABELS = 3, 50
_SETTLED_WIDTH, _SETTLED_GAIN, _FAR_MOVE = 0.15, 0.05, 0.5
_SETTLED_SHARE, _NOTABLE_BIAS = 0.4, 0.5
"""Of a regressor's absolute error."""


class Commands(NamedTuple):
    """The run that a verdict is for, so that its steps can be typed as they stand."""

    again: Sequence[str]
    target: str
    model: str | None
    """None for a model that can neither pick rows nor repair columns."""
    labels: Sequence[str] = ()
    has_late_labels: bool = False


class NextStep(NamedTuple):
    text: str
    commands: Sequence[Sequence[str]] = ()

    @property
    def typed(self) -> list[str]:
        return [shlex.join(words) for words in self.commands]

    def __str__(self) -> str:
        return "\n  ".join([f"Next: {self.text}", *self.typed])


def labels_to_settle(found: Facts) -> int:
    """How many more would answer all that is open. 0 if nothing is, or if every row has one."""
    counts, gain, figure = [0], found.gain, found.figure
    has_doubtful_alert = any(not alert.whole_range for alert in found.alerts)
    if found.is_regression:
        if found.is_vague or found.is_gain_open or has_doubtful_alert:
            width = min(_SETTLED_SHARE * figure.value, figure.width / 2) + 1e-300
            counts.append(found.labels_needed(width) or 1)
    elif found.is_vague:
        counts.append(found.labels_needed(_SETTLED_WIDTH, found.leading) or 1)
    elif (accuracy := found.metrics.get("accuracy")) and accuracy.width > TOO_WIDE:
        counts.append(found.labels_needed(_SETTLED_WIDTH, "accuracy") or 1)
    elif has_doubtful_alert:
        counts.append(found.labels_needed(figure.width / 2, found.leading) or 1)
    if found.has_new_class and not found.n_labelled:
        counts.append(2 * _FEWEST_LABELS)
    if found.is_gain_open and not found.is_regression:
        # Only the rows that adapting changed add to the gain's variance.
        changed = max(-gain.low, gain.high) if gain else 0.1
        counts.append(max(math.ceil(changed * (Z / _SETTLED_GAIN) ** 2) - found.n_labelled, 1))
    if not (count := max(counts)):
        return 0
    rounded = _FEWEST_LABELS * math.ceil(count / _FEWEST_LABELS)
    return min(rounded, found.n_rows - found.n_labelled)


def next_steps(found: Facts, run: Commands | None, part: str | None) -> Iterator[NextStep]:
    """``part`` says where the rows are, if they are only some of those in the target's file."""
    yield from _column_steps(found, run)
    if found.has_new_class and not found.is_measured:
        yield NextStep(
            "Look at the rows with the highest novelty. If they are a class, give it a name when "
            "you label rows: an adapter then learns it."
        )
    if found.shift.new_class_suspected and not found.n_labelled:
        told = "--expect new_class" if run else 'expect="new_class"'
        remedy = "" if found.adapted is None else f" If they are a class, say so with {told}."
        yield NextStep(f"Look at the rows with the highest novelty.{remedy}")
    parts = found.attribution.get(found.leading)
    if parts and parts.entanglement < -max(0.03, found.figure.width):
        remedy = "Retrain on recent rows."
        if found.shift.cause == "measurement":
            remedy = "Check how the scores and the features are logged before you retrain."
        yield NextStep(f"The same outputs now go with other labels. {remedy}")
    if found.shift.meaning_changed and not found.is_regression:
        yield NextStep("Check that both sides code their classes alike. If so, old labels mislead.")
    if found.gain and found.gain.high < 0 and run and run.model:
        command = ["unknot", "predict", run.model, run.target, "--unadapted"]
        yield NextStep("Predict with the unadapted model.", [[*command, "--out", "unadapted.csv"]])
    if found.is_regression:
        yield from _regression_steps(found, run)
    if count := labels_to_settle(found):
        yield _labelling_step(found, count, run, part)
    elif found.source_only_accuracy and found.n_labelled == found.n_rows:
        yield NextStep("Every target row has a label: consider training on the target itself.")
    is_misled = found.shift.cause in ("measurement", "unclear") and not found.adapted
    if (missed := found.missed_classes) and not is_misled:
        how = "give it more labelled rows" if found.positive is None else "lower its threshold"
        yield NextStep(f"To find more of {describe(missed, _MOST_NAMED)}, {how} or add features.")


def _regression_steps(found: Facts, run: Commands | None) -> Iterator[NextStep]:
    if found.shift.cause == "measurement" and found.adapted is False and not found.is_measured:
        text = "If only the instrument changed, and the outcomes are as they were, say so"
        if run:
            yield NextStep(f"{text}:", [[*run.again, "--expect", "measurement"]])
        else:
            yield NextStep(f'{text} with expect="measurement".')
    bias = found.metrics["bias"]
    if bias and bias.low * bias.high > 0 and abs(bias.value) > _NOTABLE_BIAS * found.figure.value:
        off = f"{amount(abs(bias.value))} too {'high' if bias.value > 0 else 'low'}"
        how = "--labels" if run else "y_target"
        remedy = f"Ten labels, given as {how}, remove most of such an offset."
        if found.adapted is None:
            remedy = "If all kinds of row are, correct that offset. If not, retrain on recent rows."
        yield NextStep(f"The predictions are {off} on average. {remedy}")


def _column_steps(found: Facts, run: Commands | None) -> Iterator[NextStep]:
    columns, shift = found.shift.columns, found.shift
    broken = [column for column in columns if column.fault]
    for column in broken[:_MOST_NAMED]:
        problem, remedy = FAULTS[column.fault or ""], _REMEDIES[column.remedy]
        problem += f", {column.factor:,.6g} times the source's" if column.factor else ""
        yield NextStep(f"Fix {column.name!r} where the data is made: it {problem}. {remedy}")
    if more := [column.name for column in broken[_MOST_NAMED:]]:
        yield NextStep(f"Check the other broken columns too: {describe(more, _MOST_NAMED)}.")
    figure, source = found.figure, found.on_source(found.leading)
    worst = figure.high - (source or 0) if found.is_regression else (source or 1) - figure.low
    if found.is_measured and worst < found.notable:  # Whatever else moved does no harm.
        return

    suspects = [column for column in columns if column.suspected]
    for column in suspects[:_MOST_NAMED]:
        text = f"Check {column.name!r}: it {FAULTS[column.suspected or '']}, or has really changed."
        if found.adapted is None:
            yield NextStep(text)
        elif run:
            command = [*run.again, "--repair", column.name]
            yield NextStep(f"{text} If it is a fault, this undoes it:", [command])
        else:
            yield NextStep(f"{text} If it is a fault, fit with repair=[{column.name!r}].")
    far = [column.name for column in columns if column.distance > _FAR_MOVE]
    if far and not (broken or suspects) and shift.cause in ("measurement", "unclear"):
        names = describe(far, _MOST_NAMED)
        yield NextStep(f"Check for a change of instrument, unit or coding in {names}.")


def _labelling_step(found: Facts, count: int, run: Commands | None, part: str | None) -> NextStep:
    rows = f"{count:,}{' more' * bool(found.n_labelled)} row{'s' * (count != 1)}"
    if run is None:
        call = "check(outputs, y=" if found.adapted is None else "fit(..., y_target="
        return NextStep(
            f"Label the {rows} that picked = pick(..., n={count}) chooses, and then call "
            f"{call}labels, picked=picked)."
        )
    if run.model is None or part:  # pick would spread its rows over the whole file.
        where = part or "in the target"
        text = f"Fill in the label column for {rows} {where}, drawn at random, and run again:"
        return NextStep(text, [run.again])
    earlier = [word for path in run.labels if path != _SHEET for word in ("--labels", path)]
    return NextStep(
        f"Label {rows}. The first command writes them to {_SHEET}: fill it in, then run the other.",
        [
            ["unknot", "pick", run.model, run.target, "-n", str(count), *earlier],
            [*run.again, *["--labels", _SHEET] * (_SHEET not in run.labels)],
        ],
    )
