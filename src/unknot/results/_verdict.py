"""An assessment in plain words and tables, for the terminal, the page and the notebook alike."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from unknot._interval import Interval
from unknot._labels import describe
from unknot.estimate._alerts import Alert, Incident
from unknot.report import ERROR_NAMES, METRIC_NAMES, Comparison, Line, amount, percent, points, span
from unknot.results._facts import NOTABLE, NOTABLE_SHARE, TOO_WIDE, Facts, Grouping
from unknot.results._steps import FAULTS, Commands, NextStep, labels_to_settle, next_steps

_CAUSES = {
    "none": "Nothing that the rows show",
    "class_mix": "The class mix",
    "population": "The population",
    "measurement": "The measurements",
    "new_class": "A new class",
    "unclear": "The rows, for some reason",
}
_MEANING = "What the labels mean"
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

    @property
    def names(self) -> dict[str, str]:
        return ERROR_NAMES if self.whole.is_regression else METRIC_NAMES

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
        if (r2 := now.metrics.get("r2")) and r2.high < 0:
            lines.append("A constant would do better: the target's own mean has a smaller RMSE.")
        if now.source_only:
            lines.append(self._choice[0])
        if count and (now.is_vague or now.is_gain_open):  # Right after the line with the doubt.
            labels = f"{' more' * bool(now.n_labelled)} label{'s' * (count != 1)}"
            settle = f"About {count:,}{labels} would settle it."
            lines.insert(len(lines) if now.is_gain_open else 1, settle)
        # An alert that a history holds matters more than the latest period's figure.
        return "\n".join([*(one.headline for one in self._firing), *lines])

    @property
    def _firing(self) -> list[Incident]:
        """Those of all the rows come first."""
        found = [one for one in self.now.alerts if isinstance(one, Incident) and not one.cleared]
        return sorted(found, key=lambda one: one.segment is not None)[:_MOST_NAMED]

    @property
    def _how_it_does(self) -> str:
        now, figure, source = self.now, self.now.figure, self.now.on_source(self.now.leading)
        if now.is_regression:
            name, way, moved = "The mean absolute error", "up", "rose"
            is_worse = figure.low > (source or 0) + now.notable
        else:
            name, way, moved = self.names[now.leading], "down", "fell"
            is_worse = figure.high < (source or 0) - now.notable
        shown = amount if now.is_regression else percent
        relation = f"{way} from" if is_worse else "against"
        before = "" if source is None else f", {relation} {shown(source)} on the source"
        if not now.is_vague:
            value = "about " * (figure.width > 0) + shown(figure.value)
            return f"{name} is {value} {self.where}{before}."
        doubt = f"how far it {moved}" if is_worse else "whether it is good enough"
        ends = f"between {shown(figure.low)} and {shown(figure.high)}"
        return f"{name} is {ends} {self.where}{before}. I cannot tell {doubt}."

    @property
    def answers(self) -> list[Answer]:
        rules = [self._alerts()] if self.whole.rules else []
        choice = [self._choice[1]] if self.now.source_only else []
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
        steps = [*next_steps(self.now, run, self.where if is_part else None)]
        told = {column.name for column in self.now.shift.columns if column.fault}
        sure = [one for one in self._firing if one.whole_range and one.column not in told]
        first = {one.advice: one for one in reversed(sure)}
        steps[:0] = [NextStep(f"For {one.title!r}: {text}") for text, one in first.items()]
        is_unused = self.whole.n_labelled and not self.now.is_measured
        if run and self.now is not self.whole and is_unused and not run.has_late_labels:
            steps.append(NextStep("Add --late-labels, so that each period learns from the last."))
        return steps

    def __str__(self) -> str:
        parts = [self.headline, f"What changed: {self._what_changed().detail}", self.metrics]
        if self.by:
            table = self.groups(self.now.leading)
            lines = [line._replace(source=None) for line in table.lines]
            parts.append(replace(table, lines=lines[-_MOST_GROUPS * self.by.ordered :]))
        elif not self.now.is_regression:
            parts.append(self.mix(self.now, _MOST_CLASSES))
        return "\n\n".join(map(str, parts))

    @property
    def metrics(self) -> Comparison:
        now = self.now
        lines = [_line(title, now, name) for name, title in self.names.items() if now.metrics[name]]
        if now.source_only and now.adapted is not False:
            sides = now.source_only, now.source_only_measured
            lines.insert(1, Line(f"{lines[0].name}, not adapted", lines[0].source, *sides))
        title = "Metric" if now.positive is None else f"Finding {now.positive}"
        return _headed(Comparison(title, lines, are_shares=not now.is_regression), now)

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
        rise = found.figure.value - estimated.value if estimated and found.is_refuted else 0
        is_worse = rise > 0 if found.is_regression else rise < 0
        if shift.meaning_changed or (is_worse and shift.kind != "feature"):
            return _MEANING
        if shift.kind == "none" and found.is_mix_refuted:
            return _MEANING
        is_untested = shift.feature_p_value is None and shift.kind == "none"
        return "Too few rows to tell" if is_untested else _CAUSES[shift.cause]

    @staticmethod
    def culprits(found: Facts, metric: str) -> str:
        """The features that harm a metric most, or else those that change most predictions."""
        metric = "mae" if found.is_regression else metric
        effects = [] if found.is_refuted else found.effects.get(metric, [])[:_MOST_NAMED]
        columns = [column for column in found.shift.columns[:_MOST_NAMED] if column.effect]
        if found.is_regression:
            costs = [f"{name} (+{amount(x)})" for name, x in effects if x > found.notable]
            moved = [c.name for c in columns if (c.effect or 0) > NOTABLE_SHARE]
        else:
            costs = [f"{name} ({points(x)} points)" for name, x in effects if x < -NOTABLE / 5]
            moved = [
                f"{c.name} ({percent(c.effect)} of predictions)"
                for c in columns
                if (c.effect or 0) >= NOTABLE / 2
            ]
        return ", ".join(costs or moved)

    def _what_changed(self) -> Answer:
        now, cause, detail = self.now, self.cause(self.now), self.now.shift.explanation
        if cause == _MEANING and not now.shift.meaning_changed:
            detail = "The rows look as they did, yet their labels are not those that such rows had."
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
        name, value, ends = self.names[now.leading], percent(figure.value), span(figure)
        if now.is_regression:
            name, value = "Mean absolute error", amount(figure.value)
            ends = f"{amount(figure.low)} to {amount(figure.high)}"
        short, detail = f"About {value}", f"It is likely {ends}."
        if now.is_measured and not figure.width:
            short = value
            detail = f"Counted on every row{' that did not train' * bool(now.n_trained)}."
        elif now.is_measured and now.n_labelled == now.n_rows:
            detail = f"Counted on every row. Other such rows would give {ends}."
        elif now.is_measured:
            detail = (
                f"{now.n_labelled - now.n_trained:,} labels put it at {ends}, if their "
                "rows were picked by unknot or at random."
            )
        elif now.n_trained:
            detail += f" It rests on {now.n_trained:,} labels, each scored before it was learnt."
        elif now.is_regression:
            detail += " If like rows now have other outcomes, only labels can show it."
        elif now.shift.kind == "feature":
            detail += " If one class now looks as another did, only labels can show it."
        if now.is_vague:
            short, detail = "I cannot tell", f"The range is too wide to act on. {detail}"
        return Answer(f"{name} {self.where}", short, detail)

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
            change, size = self._gain_in_words(gain)
            detail = f"By {basis}, adapting {change}."
        if gain is None or now.is_gain_open:
            short, sentence = "I cannot tell", "I cannot tell whether adapting helped."
        elif gain.high < 0:
            short = "The unadapted one"
            sentence = f"Keep the unadapted model: adapting loses {size}."
        elif gain.low > 0 or gain.high >= now.notable:
            why = f"it gains {size}" if gain.low > 0 else "it may gain, and risks little"
            short, sentence = "The adapted one", f"Use the adapted model: {why}."
        else:
            short, sentence = "Either", "Adapting makes little difference."
        return sentence, Answer(question, short, detail)

    def _gain_in_words(self, gain: Interval) -> tuple[str, str]:
        """What adapting does, and by how much."""
        shown, about = amount if self.now.is_regression else points, "about " * (gain.width > 0)
        reach = f" ({shown(gain.low)} to {shown(gain.high)})" * (gain.width > 0)
        if not self.now.is_regression:
            change = f"changes accuracy by {points(gain.value)} points{reach}"
            return change, f"{about}{100 * abs(gain.value):.1f} points"
        size, before = about + amount(abs(gain.value)), self.now.figure.value + gain.value
        size += f", or {percent(abs(gain.value) / before)} of the error" if before > 0 else ""
        return f"takes {amount(gain.value)}{reach} off the mean absolute error", size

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
    fired = "alert" * any(
        alert.metric == metric and not getattr(alert, "segment", None) for alert in found.alerts
    )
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
