"""A summary's verdict in plain words, for the page and the terminal alike."""

from dataclasses import dataclass
from typing import NamedTuple

from unknot.report._numbers import percent, points, span
from unknot.report._steps import NextStep, next_steps
from unknot.report._summary import Interval, Summary

# A difference in accuracy that is not worth a mention, and a range too wide to plan with.
NOTABLE, ROUGH = 0.01, 0.2
# About the width of the interval that a hundred labels give for an accuracy of 90%.
WORTH_LABELS = 0.12
_UNKNOWN, _UNPROVEN = "Not known", "Not proven"
_CAUSES = {
    "untested": ("Unknown", "There are too few rows to test for a shift."),
    "none": ("Nothing detectable", "No shift was found."),
    "class_mix": ("The class mix", "The class mix changed."),
    "population": ("The population", "The population changed."),
    "measurement": ("The measurements", "The measurements changed."),
    "meaning": ("What the labels mean", "The same rows now get other labels."),
    "unclear": ("The features", "The features shifted."),
}


class Answer(NamedTuple):
    question: str
    short: str
    detail: str


@dataclass(frozen=True)
class Verdict:
    """For the summary of ``unknot adapt``."""

    summary: Summary

    @property
    def headline(self) -> str:
        return f"{_CAUSES[self.cause][1]}\n{self._choice[0]}"

    @property
    def answers(self) -> list[Answer]:
        return [self._what_changed(), self._choice[1], self._how_accurate()]

    @property
    def alerts(self) -> list[str]:
        """What a reader of the headline alone should also hear."""
        missed = "The target's labels put the accuracy outside the estimate's range."
        alerts = [missed] if self._miss > NOTABLE else []
        return [*alerts, self._trained] if self._trained else alerts

    @property
    def _trained(self) -> str:
        count = self.summary.n_target_trained
        return f"The model learnt from {count:,} target label{'s' * (count != 1)}." * bool(count)

    @property
    def cause(self) -> str:
        shift = self.summary.shift
        if shift is None or (shift.feature_p_value is None and shift.kind == "none"):
            return "untested"
        if shift.meaning_changed:
            return "meaning"
        return shift.cause or {"none": "none", "label": "class_mix"}.get(shift.kind, "unclear")

    @property
    def steps(self) -> list[NextStep]:
        undecided = self._choice[1].short in (_UNKNOWN, _UNPROVEN)
        needs_labels = undecided or self._accuracy.width > WORTH_LABELS
        return list(next_steps(self.summary, self.cause, needs_labels=needs_labels))

    def _what_changed(self) -> Answer:
        s = self.summary
        detail = s.shift.explanation if s.shift else ""
        # Under any other cause, the estimated mix is too rough to announce.
        if self.cause == "class_mix":
            counted = s.target_proportions if s.fully_labelled else None
            before, after = s.source_proportions, counted or s.proportions
            most = max(s.classes, key=lambda name: abs(after[name] - before[name]))
            detail += (
                f" Class {most} moves most, from {percent(before[most])} of rows to "
                f"{'' if counted else 'an estimated '}{percent(after[most])}."
            )
        return Answer("What changed", _CAUSES[self.cause][0], detail)

    @property
    def gain(self) -> Interval | None:
        """By the labels where they are sharper than the estimate, or contradict it."""
        estimated, measured = self.summary.estimated_gain, self.summary.target_gain
        if estimated is None or measured is None:
            return estimated or measured
        return measured if _overrules(measured, estimated) or measured.high < 0 else estimated

    @property
    def _choice(self) -> tuple[str, Answer]:
        """The headline's second sentence, and its reasons."""
        s, gain, question = self.summary, self.gain, "Which model to use"
        if s.adapted is False:
            detail = "Nothing showed that adapting would help, so the predictions are unadapted."
            return "The model was left as it is.", Answer(question, "The unadapted one", detail)
        if gain is None:
            detail = (
                "Without target labels, nothing here shows whether adapting helped. A model that "
                "became surer of itself need not have become more accurate."
            )
            return "Only labels can show if adapting helps.", Answer(question, _UNKNOWN, detail)

        measured = gain is s.target_gain
        detail = (
            f"{'By the labels' if measured else 'By the estimate'}, adapting changes accuracy by "
            f"{points(gain.value)} points"
            + (f" ({points(gain.low)} to {points(gain.high)})." if gain.width else ".")
        )
        digits = int(measured or abs(gain.value) < 0.05)
        size = f"{'' if measured else 'about '}{100 * abs(gain.value):.{digits}f} points"
        if max(abs(gain.low), abs(gain.high)) < NOTABLE and gain.low <= 0:
            return "Adapting makes little difference.", Answer(question, "Either", detail)
        if gain.low > 0:
            sentence = f"Use the adapted model: it gains {size}."
            return sentence, Answer(question, "The adapted one", detail)
        if gain.high < 0:
            sentence = f"Keep the unadapted model: adapting loses {size}."
            return sentence, Answer(question, "The unadapted one", detail)
        detail += " That may be no gain at all, so check with some labels before you switch."
        return "A gain from adapting is not proven.", Answer(question, _UNPROVEN, detail)

    def _how_accurate(self) -> Answer:
        s, (_, estimate, measured) = self.summary, self.summary.accuracy_rows[-1]
        question, detail = "Accuracy on the target", f"The likely range is {span(estimate)}."
        if measured is None or not self._labels_decide:
            if estimate.width > ROUGH:
                detail += " That is too wide to plan with."
            if s.n_target_trained:
                detail += f" {self._trained} Each was also scored by a model that had not seen it."
            elif self.cause not in ("none", "class_mix"):
                detail += " If one class now looks like another did, only labels can show it."
            if measured:
                detail += f" {self._by_labels(measured)}"
            return Answer(question, f"About {percent(estimate.value)}", detail)

        detail = f"The estimate was {percent(estimate.value)} ({span(estimate)})."
        if s.n_target_trained:
            detail = f"On the rows that did not train. {detail}"
        if s.partly_labelled:
            detail = f"{self._by_labels(measured)} {detail}"
        if self._miss > 0:
            side = "above" if measured.value > estimate.high else "below"
            detail += f" The labels are {max(100 * self._miss, 0.1):.1f} points {side} that range."
        return Answer(question, f"{percent(measured.value)}, by your labels", detail)

    def _by_labels(self, measured: Interval) -> str:
        return (
            f"If picked at random, {self._labelled_rows} put it at {span(measured)} "
            "(a 95% interval)."
        )

    @property
    def _labels_decide(self) -> bool:
        _, estimate, measured = self.summary.accuracy_rows[-1]
        return measured is not None and _overrules(measured, estimate)

    @property
    def _accuracy(self) -> Interval:
        _, estimate, measured = self.summary.accuracy_rows[-1]
        return measured if measured and self._labels_decide else estimate

    @property
    def _miss(self) -> float:
        """The gap between the labels' interval and the estimate's. Negative if they overlap."""
        _, estimate, measured = self.summary.accuracy_rows[-1]
        return max(estimate.low - measured.high, measured.low - estimate.high) if measured else -1

    @property
    def _labelled_rows(self) -> str:
        count = self.summary.n_scored
        return "the one labelled row" if count == 1 else f"the {count:,} labelled rows"


def _overrules(measured: Interval, estimate: Interval) -> bool:
    return measured.width <= estimate.width or not measured.low <= estimate.value <= measured.high
