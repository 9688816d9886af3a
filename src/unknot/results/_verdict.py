"""An assessment in plain words and tables, for the terminal, the page and the notebook alike."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

from unknot._interval import Interval
from unknot._labels import describe
from unknot.estimate._alerts import Alert, Incident
from unknot.evidence._shift import Shift
from unknot.report import METRIC_NAMES, Comparison, Line, percent, points, span
from unknot.results._facts import NOTABLE, TOO_WIDE, Facts, Grouping
from unknot.results._steps import FAULTS, Commands, NextStep, labels_to_settle, next_steps

_CAUSES = {
    "none": "Nothing that matters",
    "class_mix": "The class mix",
    "population": "The population",
    "measurement": "The measurements",
    "new_class": "A new class",
    "unclear": "The rows, for some reason",
}
MEANING = "What the labels mean"
_MOST_NAMED, _MOST_CLASSES, _MOST_GROUPS = 3, 5, 24


class Answer(NamedTuple):
    question: str
    short: str
    detail: str


@dataclass(frozen=True)
class Verdict:
    """It speaks of the latest period if there are periods, and else of the ``whole``."""

    whole: Facts
    by: Grouping | None = None
    commands: Commands | None = None
    faults = FAULTS
    names: ClassVar = METRIC_NAMES

    @property
    def now(self) -> Facts:
        return self.by.groups[self.by.latest] if self.by and self.by.latest else self.whole

    @property
    def where(self) -> str:
        return self._in(self.by.latest) if self.by and self.by.latest else "on the target"

    def _in(self, group: str | None) -> str:
        if self.by is None or group is None:
            return "in all the rows together"
        is_dated = self.by.period or re.fullmatch(r"\d{4}-\d\d(-\d\d)?", group)
        return f"in {group}" if is_dated else f"in {self.by.unit} {group!r}"

    @cached_property
    def headline(self) -> str:
        now, count = self.now, labels_to_settle(self.now)
        lines = [self._how_it_does]
        if (share := now.new_class_share) and share.low > 0:
            size = f"About {percent(share.value)} of the rows ({span(share)}) seem to be"
            size = size if share.width else f"{percent(share.value)} of the rows are"
            lines.append(f"{size} of a class that the source lacks. They count as errors.")
        if missed := now.missed_classes:
            lines.append(
                f"The model {'is' if now.is_measured else 'seems'} useless for "
                f"{describe(missed, _MOST_NAMED)}: it finds about "
                f"{percent(max(missed.values()))} of those rows."
            )
        if now.source_only_accuracy:
            lines.append(self._choice[0])
        if count and (now.figure.width > TOO_WIDE or now.is_gain_open):
            self._say_what_settles(lines, count)
        return self._after_alerts(lines)

    @property
    def _firing(self) -> list[Incident]:
        """Those of all the rows come first."""
        found = [one for one in self.now.alerts if isinstance(one, Incident) and not one.cleared]
        return sorted(found, key=lambda one: one.segment is not None)[:_MOST_NAMED]

    def _after_alerts(self, lines: list[str]) -> str:
        """An alert that a history holds matters more than the latest period's figure."""
        return "\n".join([*(one.headline for one in self._firing), *lines])

    def _say_what_settles(self, lines: list[str], count: int) -> None:
        """Right after the line that holds the doubt."""
        labels = f"{' more' * bool(self.now.n_labelled)} label{'s' * (count != 1)}"
        settle = f"About {count:,}{labels} would settle it."
        lines.insert(len(lines) if self.now.is_gain_open else 1, settle)

    @property
    def _how_it_does(self) -> str:
        now, figure, source = self.now, self.now.figure, self.now.on_source(self.now.leading)
        name, has_fallen = METRIC_NAMES[now.leading], figure.high < (source or 0) - NOTABLE
        relation = "down from" if has_fallen else "against"
        before = "" if source is None else f", {relation} {percent(source)} on the source"
        if figure.width <= TOO_WIDE:
            value = "about " * (figure.width > 0) + percent(figure.value)
            return f"{name} is {value} {self.where}{before}."
        doubt = "how far it fell" if has_fallen else "whether it is good enough"
        ends = f"between {percent(figure.low)} and {percent(figure.high)}"
        return f"{name} is {ends} {self.where}{before}. I cannot tell {doubt}."

    @property
    def answers(self) -> list[Answer]:
        rules = [self._alerts()] if self.whole.rules else []
        choice = [self._choice[1]] if self._unadapted else []
        return [*rules, self._how_good(), self._what_changed(), *choice]

    @property
    def alerts(self) -> list[tuple[str | None, Alert]]:
        """Each with its group, or None for all the rows together."""
        groups = [(None, self.whole), *(self.by.groups.items() if self.by else ())]
        return [(name, alert) for name, found in groups for alert in found.alerts]

    @property
    def remarks(self) -> list[str]:
        """What a reader of the headline alone should also hear. The latest alerts come first."""
        lines = [
            f"{'Cleared' if alert.cleared else 'Alert'}: {alert}"
            if isinstance(alert, Incident)
            else f"Alert{f' {self._in(group)}' if self.by else ''}: {alert}"
            for group, alert in reversed(self.alerts[-2 * _MOST_NAMED :])
        ]
        if more := len(self.alerts) - len(lines):
            lines.append(f"The report has {more:,} more alerts.")
        groups = self.by.groups.values() if self.by else [self.whole]
        fired = [alert for _, alert in self.alerts]
        ended = [alert for found in groups for alert in found.cleared if alert not in fired]
        lines += [f"Cleared: {alert}" for alert in ended[-_MOST_NAMED:]]
        if self.now.is_refuted:
            lines.append(f"Your labels refute the estimates {self.where}, so those are left out.")
        lines += self.whole.sources.remarks if self.whole.sources else []
        if self.trade and self.now.trade and self.now.trade.accuracy.width <= TOO_WIDE:
            lines.append(self.trade)
        if count := self.now.n_trained:
            lines.append(f"The model learnt from {count:,} target label{'s' * (count != 1)}.")
        return lines

    @property
    def trade(self) -> str | None:
        if (found := self.now.trade) is None:
            return None
        rest = found.accuracy
        right = f"{span(rest)} right"
        right = (
            right if rest.width > TOO_WIDE else f"about {percent(rest.value)} right ({span(rest)})"
        )
        return (
            f"Check by hand the {percent(found.checked)} of the rows whose error_chance is above "
            f"{found.cutoff:g}, and the rest is {right}."
        )

    @property
    def steps(self) -> list[NextStep]:
        run, latest = self.commands, self.by and self.by.latest
        is_part = run and latest and latest != run.target and self.now.n_rows < self.whole.n_rows
        steps = self._steps(self.where if is_part else None)
        told = {column.name for column in self.now.shift.columns if column.fault}
        sure = [one for one in self._firing if one.whole_range and one.column not in told]
        first = {one.advice: one for one in reversed(sure)}
        steps[:0] = [NextStep(f"For {one.title!r}: {text}") for text, one in first.items()]
        is_unused = self.whole.n_labelled and not self.now.is_measured
        if run and self.now is not self.whole and is_unused and not run.has_late_labels:
            steps.append(NextStep("Add --late-labels, so that each period learns from the last."))
        return steps

    def _steps(self, part: str | None) -> list[NextStep]:
        return [*next_steps(self.now, self.commands, part)]

    def __str__(self) -> str:
        changed = f"What changed: {self._what_changed().detail}"
        return "\n\n".join(map(str, [self.headline, changed, *self._tables]))

    @property
    def _tables(self) -> list[Comparison]:
        return [
            self.metrics,
            self._groups_in_brief if self.by else self.mix(self.now, _MOST_CLASSES),
        ]

    @property
    def _groups_in_brief(self) -> Comparison:
        assert self.by is not None
        table = self.groups(self.now.leading)
        lines = [line._replace(source=None) for line in table.lines]
        return replace(table, lines=lines[-_MOST_GROUPS * self.by.ordered :])

    @property
    def _unadapted(self) -> Interval | None:
        return self.now.source_only_accuracy

    @property
    def metrics(self) -> Comparison:
        now = self.now
        lines = [_line(title, now, name) for name, title in self.names.items() if now.metrics[name]]
        if self._unadapted and now.adapted is not False:
            sides = self._unadapted, now.source_only_measured
            lines.insert(1, Line(f"{lines[0].name}, not adapted", lines[0].source, *sides))
        title = "Metric" if now.positive is None else f"Finding {now.positive}"
        return _headed(Comparison(title, lines, are_shares=self.names is METRIC_NAMES), now)

    @staticmethod
    def mix(found: Facts, most: int) -> Comparison:
        return _headed(_mix(found, most), found)

    def groups(self, metric: str, causes: bool = False) -> Comparison:
        assert self.by is not None
        lines = [
            _line(name, found, metric)._replace(changed=self.cause(found) * causes)
            for name, found in self.by.groups.items()
        ]
        title = f"{self.names[metric]} by {self.by.unit}"
        return Comparison(title, lines, are_shares=metric in METRIC_NAMES)

    @property
    def shares(self) -> list[Comparison]:
        """In each group, of the positive class or else of the three that moved most."""
        assert self.by is not None
        whole, moved = self.whole, [line.name for line in _mix(self.now, _MOST_NAMED).lines]
        tables = {
            group: {line.name: line for line in _mix(found).lines}
            for group, found in self.by.groups.items()
        }
        return [
            Comparison(
                f"Share of {name} by {self.by.unit}",
                [lines[name]._replace(name=group) for group, lines in tables.items()],
            )
            for name in (moved if whole.positive is None else [str(whole.positive)])
        ]

    @staticmethod
    def cause(found: Facts) -> str:
        shift, estimated = found.shift, found.estimated[found.leading]
        is_worse = found.is_refuted and estimated and found.figure.value < estimated.value
        return MEANING if is_worse and shift.kind != "feature" else Verdict.cause_of(shift)

    @staticmethod
    def cause_of(shift: Shift) -> str:
        if shift.meaning_changed:
            return MEANING
        is_untested = shift.feature_p_value is None and shift.kind == "none"
        return "Too few rows to tell" if is_untested else _CAUSES[shift.cause]

    @staticmethod
    def culprits(found: Facts, metric: str) -> str:
        """The features that lower a metric most, or else those that change most predictions."""
        effects = [] if found.is_refuted else found.effects.get(metric, [])[:_MOST_NAMED]
        if costs := [f"{name} ({points(x)} points)" for name, x in effects if x < -NOTABLE / 5]:
            return ", ".join(costs)
        columns = found.shift.columns[:_MOST_NAMED]
        return ", ".join(
            f"{c.name} ({percent(c.effect)} of predictions)" for c in columns if c.effect
        )

    def _what_changed(self) -> Answer:
        now, cause, detail = self.now, self.cause(self.now), self.now.shift.explanation
        if cause == MEANING and not now.shift.meaning_changed:
            detail = "The rows look as they did, yet the labels show more errors than that allows."
        elif now.shift.cause == "class_mix":  # Under any other cause, the mix is too rough to name.
            [line] = self.mix(now, 1).lines
            if share := line.measured or line.estimated:
                after = "about " * (share.width > 0) + percent(share.value)
                detail += f" {line.name!r} goes from {percent(line.source)} of the rows to {after}."
        if (now.outside or 0) >= 0.05:
            detail += f" About {percent(now.outside)} of the rows are unlike any in the source."
        if culprits := self.culprits(now, now.leading):
            detail += f" What matters most: {culprits}."
        return Answer("What changed", cause, detail)

    def _how_good(self) -> Answer:
        now, figure = self.now, self.now.figure
        short, detail = f"About {percent(figure.value)}", f"It is likely {span(figure)}."
        if now.is_measured and not figure.width:
            short = percent(figure.value)
            detail = f"Counted on every row{' that did not train' * bool(now.n_trained)}."
        elif now.is_measured and now.n_labelled == now.n_rows:
            detail = f"Counted on every row. Other such rows would give {span(figure)}."
        elif now.is_measured:
            detail = (
                f"{now.n_labelled - now.n_trained:,} labels put it at {span(figure)}, if their "
                "rows were picked by unknot or at random."
            )
        elif now.n_trained:
            detail += f" It rests on {now.n_trained:,} labels, each scored before it was learnt."
        elif now.shift.kind == "feature":
            detail += " If one class now looks as another did, only labels can show it."
        if figure.width > TOO_WIDE:
            short, detail = "I cannot tell", f"The range is too wide to act on. {detail}"
        return Answer(f"{METRIC_NAMES[now.leading]} {self.where}", short, detail)

    @property
    def _choice(self) -> tuple[str, Answer]:
        """The headline's sentence on adapting, and its reasons."""
        now, gain, question = self.now, self.now.gain, "Which model to use"
        if now.adapted is False:
            why = "No remedy was safely expected to help"
            why = "Nothing needed adapting" if now.shift.kind == "none" else why
            detail = f"{why}, so the model was trained on the source alone."
            return detail, Answer(question, "The unadapted one", detail)
        detail = "A model that became surer of itself need not have become more accurate."
        if gain:
            basis = "your labels" if gain is now.measured_gain or now.n_trained else "the estimate"
            change, size, notable = self._gain_in_words(gain)
            detail = f"By {basis}, adapting {change}."
        if gain is None or now.is_gain_open:
            return "I cannot tell whether adapting helped.", Answer(
                question, "I cannot tell", detail
            )
        size = "about " * (gain.width > 0) + size
        sentence, short = "Adapting makes little difference.", "Either"
        if gain.high < 0:
            sentence, short = (
                f"Keep the unadapted model: adapting loses {size}.",
                "The unadapted one",
            )
        elif gain.low > 0:
            sentence, short = f"Use the adapted model: it gains {size}.", "The adapted one"
        elif gain.high >= notable:
            sentence, short = (
                "Use the adapted model: it may gain, and risks little.",
                "The adapted one",
            )
        return sentence, Answer(question, short, detail)

    def _gain_in_words(self, gain: Interval) -> tuple[str, str, float]:
        """What adapting does, by how much, and the least gain that is worth a mention."""
        reach = f" ({points(gain.low)} to {points(gain.high)})" * (gain.width > 0)
        change = f"changes accuracy by {points(gain.value)} points{reach}"
        return change, f"{100 * abs(gain.value):.1f} points", NOTABLE

    def _alerts(self) -> Answer:
        if not self.alerts:
            rules = ", ".join(rule.text for rule in self.whole.rules)
            return Answer("Alerts", "No alert fired", f"Checked: {rules}.")
        group, alert = self.alerts[-1]
        if isinstance(alert, Incident):
            firing = [one for _, one in self.alerts if not getattr(one, "cleared", None)]
            titles = ", ".join(dict.fromkeys(getattr(one, "title", one.rule) for one in firing))
            if firing:
                return Answer("Alerts", f"{len(firing)} firing", f"{titles}.")
            return Answer("Alerts", "Fired, and cleared", str(alert))
        if self.by is None:
            return Answer(
                "Alerts", f"{len(self.alerts)} fired", " ".join(map(str, self.now.alerts))
            )
        count = len({group for group, _ in self.alerts if group})
        short = f"In {count} of {len(self.by.groups)}" if count else "On all rows together"
        which = "The last" if self.by.ordered else "One"
        return Answer("Alerts", short, f"{which} fired {self._in(group)}. {alert}")


def _line(title: str, found: Facts, metric: str) -> Line:
    fired = "alert" * any(alert.metric == metric for alert in found.alerts)
    measured = found.measured and found.measured[metric]
    return Line(title, found.on_source(metric), found.estimated[metric], measured or None, fired)


def _mix(found: Facts, most: int | None = None) -> Comparison:
    measured = found.proportions.intervals if found.measured else []
    mix = found.estimated_proportions
    if measured and (share := found.new_class_share) and share.low > 0:  # Labels count every row.
        ends = (
            mix.values * (1 - share.value),
            mix.low * (1 - share.high),
            mix.high * (1 - share.low),
        )
        mix = replace(mix, values=ends[0], low=ends[1], high=ends[2])
    return mix.compared(measured, most)


def _headed(table: Comparison, found: Facts) -> Comparison:
    """Say what each column rests on, and leave out estimates that the labels refute."""
    if found.is_refuted:
        table = replace(table, lines=[line._replace(estimated=None) for line in table.lines])
    if found.n_trained:
        table = replace(table, estimated_as=f"estimated from {found.n_trained:,} labels")
    if found.n_labelled < found.n_rows:
        count = found.n_labelled - found.n_trained
        table = replace(table, measured_as=f"from {count:,} labels (95% interval)")
    return table
