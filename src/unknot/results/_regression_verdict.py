"""The verdict on a regressor. Its errors are in the outcome's own unit."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, cast

from unknot._interval import Interval
from unknot.report import ERROR_NAMES, Comparison, amount, percent
from unknot.results._facts import Facts
from unknot.results._regression_facts import NOTABLE_SHARE, RegressionFacts
from unknot.results._steps import NextStep, column_steps, labelling_step, unadapted_step
from unknot.results._verdict import MEANING, Answer, Verdict

_MOST_NAMED, _FEWEST_LABELS, _SETTLED_SHARE, _NOTABLE_BIAS = 3, 50, 0.4, 0.5


@dataclass(frozen=True)
class RegressionVerdict(Verdict):
    names: ClassVar = ERROR_NAMES

    @property
    def now(self) -> RegressionFacts:
        return cast(RegressionFacts, super().now)

    @cached_property
    def headline(self) -> str:
        now, lines = self.now, [self._how_it_does]
        if (r2 := now.metrics["r2"]) and r2.high < 0:
            lines.append("A constant would do better: the target's own mean has a smaller RMSE.")
        if now.source_only_error:
            lines.append(self._choice[0])
        if (count := self._labels_to_settle) and (now.is_vague or now.is_gain_open):
            self._say_what_settles(lines, count)
        return self._after_alerts(lines)

    @property
    def _how_it_does(self) -> str:
        now, error, source = self.now, self.now.figure, self.now.on_source("mae") or 0.0
        has_risen = error.low > source + now.notable
        before = f"{'up from' if has_risen else 'against'} {amount(source)} on the source"
        if not now.is_vague:
            value = "about " * (error.width > 0) + amount(error.value)
            return f"The mean absolute error is {value} {self.where}, {before}."
        doubt = "how far it rose" if has_risen else "whether it is good enough"
        ends = f"between {amount(error.low)} and {amount(error.high)}"
        return f"The mean absolute error is {ends} {self.where}, {before}. I cannot tell {doubt}."

    @property
    def _labels_to_settle(self) -> int:
        now = self.now
        if not (now.is_vague or now.is_gain_open or any(not a.whole_range for a in now.alerts)):
            return 0
        width = min(_SETTLED_SHARE * now.figure.value, now.figure.width / 2) + 1e-300
        count = _FEWEST_LABELS * math.ceil((now.labels_needed(width) or 1) / _FEWEST_LABELS)
        return min(count, now.n_rows - now.n_labelled)

    def _steps(self, part: str | None) -> list[NextStep]:
        now, run, source = self.now, self.commands, self.now.on_source("mae") or 0.0
        steps = [
            *column_steps(now, run, now.is_measured and now.figure.high < source + now.notable)
        ]
        steps += unadapted_step(now, run)
        if now.shift.cause == "measurement" and now.adapted is False and not now.is_measured:
            text = "If only the instrument changed, and the outcomes are as they were, say so"
            if run:
                steps.append(NextStep(f"{text}:", [[*run.again, "--expect", "measurement"]]))
            else:
                steps.append(NextStep(f'{text} with expect="measurement".'))
        bias = now.metrics["bias"]
        if bias and bias.low * bias.high > 0 and abs(bias.value) > _NOTABLE_BIAS * now.figure.value:
            off = f"{amount(abs(bias.value))} too {'high' if bias.value > 0 else 'low'}"
            how = "--labels" if run else "y_target"
            remedy = f"Ten labels, given as {how}, remove most of such an offset."
            if now.adapted is None:
                remedy = "Correct that offset, or retrain on recent rows."
            steps.append(NextStep(f"The predictions are {off} on average. {remedy}"))
        if count := self._labels_to_settle:
            steps.append(labelling_step(now, count, run, part))
        return steps

    @property
    def _tables(self) -> list[Comparison]:
        return [self.metrics, *([self._groups_in_brief] if self.by else [])]

    @property
    def _unadapted(self) -> Interval | None:
        return self.now.source_only_error

    @staticmethod
    def cause(found: Facts) -> str:
        estimated = found.estimated["mae"]
        is_worse = found.is_refuted and estimated and found.figure.value > estimated.value
        if is_worse and found.shift.kind != "feature":
            return MEANING
        return Verdict.cause_of(found.shift)

    @staticmethod
    def culprits(found: Facts, metric: str) -> str:
        """The features that add most to the error, or else those that move most predictions."""
        effects = [] if found.is_refuted else found.features[:_MOST_NAMED]
        least = cast(RegressionFacts, found).notable
        if costs := [f"{name} (+{amount(x)})" for name, x in effects if x > least]:
            return ", ".join(costs)
        columns = found.shift.columns[:_MOST_NAMED]
        return ", ".join(c.name for c in columns if (c.effect or 0) > NOTABLE_SHARE)

    def _how_good(self) -> Answer:
        now, error = self.now, self.now.figure
        short, ends = f"About {amount(error.value)}", f"{amount(error.low)} to {amount(error.high)}"
        detail = f"It is likely {ends}."
        if now.is_measured and not error.width:
            short = amount(error.value)
            detail = f"Counted on every row{' that did not train' * bool(now.n_trained)}."
        elif now.is_measured and now.n_labelled == now.n_rows:
            detail = f"Counted on every row. Other such rows would give {ends}."
        elif now.is_measured:
            detail = (
                f"{now.n_labelled - now.n_trained:,} labels put it at {ends}, if their rows were "
                "picked by unknot or at random."
            )
        elif now.n_trained:
            detail += f" It rests on {now.n_trained:,} labels, each scored before it was learnt."
        else:
            detail += " If like rows now have other outcomes, only labels can show it."
        if now.is_vague:
            short, detail = "I cannot tell", f"The range is too wide to act on. {detail}"
        return Answer(f"Mean absolute error {self.where}", short, detail)

    def _gain_in_words(self, gain: Interval) -> tuple[str, str, float]:
        reach = f" ({amount(gain.low)} to {amount(gain.high)})" * (gain.width > 0)
        before = self.now.figure.value + gain.value
        size = amount(abs(gain.value))
        size += f", or {percent(abs(gain.value) / before)} of the error" if before > 0 else ""
        change = f"takes {amount(gain.value)}{reach} off the mean absolute error"
        return change, size, self.now.notable
