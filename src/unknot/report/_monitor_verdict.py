"""The verdict of ``unknot diagnose`` in plain words, for the page and the terminal alike."""

import shlex
from dataclasses import dataclass

from unknot.report._numbers import METRIC_NAMES, percent, points, span
from unknot.report._steps import NextStep
from unknot.report._summary import Alarm, Findings, Group, Interval, Summary
from unknot.report._verdict import NOTABLE, ROUGH, WORTH_LABELS, Answer

CAUSES = {
    "none": "Nothing detectable",
    "class_mix": "The class mix",
    "population": "The population",
    "measurement": "The measurements",
    "unclear": "More than the class mix",
}
_MOST_NAMED = 3


@dataclass(frozen=True)
class MonitorVerdict:
    """It speaks of the latest period if there are periods, and else of all the rows."""

    summary: Summary

    @property
    def subject(self) -> Findings:
        by = self.summary.by
        dated = (
            [group for group in by.groups if group.name != "(blank)"] if by and by.ordered else []
        )
        return dated[-1] if dated else self.summary

    @property
    def last_labelled(self) -> Findings | None:
        s = self.summary
        candidates = s.by.groups if s.by and s.by.ordered else [s]
        return next((rows for rows in reversed(candidates) if rows.attribution), None)

    @property
    def where(self) -> str:
        by, now = self.summary.by, self.subject
        return f"in {by.title(now.name)}" if by and isinstance(now, Group) else "on the target"

    @property
    def shown_metrics(self) -> list[str]:
        """Those that can be computed, starting with any that fired or that have a rule."""
        s = self.summary
        first = [alert.metric for alert in (*self.subject.alerts, *s.alerts)]
        names = dict.fromkeys([*first, *(rule["metric"] for rule in s.alert_rules), *METRIC_NAMES])
        return [name for name in names if (s.metrics or {}).get(name)]

    @property
    def metric(self) -> str:
        return next(name for name in self.shown_metrics if (self.subject.metrics or {})[name])

    @property
    def figure(self) -> Interval:
        figure = (self.subject.metrics or {})[self.metric]
        assert figure is not None
        return figure

    @property
    def headline(self) -> str:
        source = (self.summary.source_metrics or {})[self.metric]
        hedge = "about " if self.subject.metrics_basis == "labels" else "an estimated "
        estimated = hedge * bool(self.figure.width)
        return (
            f"{METRIC_NAMES[self.metric]} is {estimated}{percent(self.figure.value)} {self.where}"
            + ("." if source is None else f", against {percent(source)} on the source.")
        )

    @property
    def answers(self) -> list[Answer]:
        rules = [self._alerts()] if self.summary.alert_rules else []
        return [*rules, self._how_good(), self._what_changed()]

    @property
    def alerts(self) -> list[str]:
        """What a reader of the headline alone should also hear. The latest come first."""
        own, by = self.summary.alerts, self.summary.by
        lines = [
            f"Alert{f' in {by.title(alert.group)}' if by and alert.group else ''}: {alert.message}"
            for alert in reversed(own[-2 * _MOST_NAMED :])
        ]
        if len(own) > len(lines):
            lines.append(f"The report has {len(own) - len(lines):,} more alerts.")
        if self._miss > NOTABLE:
            lines.append(f"The labels put {self.metric} outside the estimate's range {self.where}.")
        return lines

    @property
    def fired(self) -> dict[str, list[tuple[Alarm, Findings]]]:
        """For each rule, its alerts and the rows that raised each, the latest first."""
        s = self.summary
        groups: dict[str | None, Findings] = {g.name: g for g in s.by.groups} if s.by else {}
        found: dict[str, list[tuple[Alarm, Findings]]] = {r["rule"]: [] for r in s.alert_rules}
        for alert in reversed(s.alerts):
            found[alert.rule].append((alert, groups.get(alert.group, s)))
        return found

    @property
    def steps(self) -> list[NextStep]:
        s, now, steps = self.summary, self.subject, []
        if (now.outside or 0) > 0.5 and (suspects := self.culprits(now, self.metric)):
            steps.append(
                NextStep(f"Check for a change of unit, instrument or coding in: {suspects}.")
            )
        if now.attribution.get(self.metric, {}).get("entanglement", 0) < -max(
            0.03, self.figure.width
        ):
            remedy = "Retrain on recent rows."
            if now.shift and now.shift.cause == "measurement":
                remedy = "Check how the scores and the features are logged before you retrain."
            steps.append(NextStep(f"The same outputs now go with other labels. {remedy}"))
        if self.figure.width > WORTH_LABELS or (now.alerts and now.metrics_basis != "labels"):
            command = s.model and shlex.join(["unknot", "pick", s.model, s.targets[-1]])
            rerun = "Label the rows that this picks, and run again with --labels to-label.csv."
            text = (
                rerun if command else "Label the rows that monitor.pick chooses, and check again."
            )
            why = "That measures what can now only be estimated."
            if now.metrics_basis == "labels":
                why = "A second round adds to the first, and narrows the interval."
            steps.append(NextStep(f"{text} {why}", command))
        if (
            s.by
            and s.by.ordered
            and s.n_target_labelled
            and not s.late_labels
            and now.metrics_basis != "labels"
        ):
            steps.append(
                NextStep("Add --late-labels, so that each period learns from earlier labels.")
            )
        return steps

    def culprits(self, findings: Findings, metric: str) -> str:
        """The features that lower a metric most, each with its effect in points."""
        effects = list(findings.feature_effects.get(metric, {}).items())[:_MOST_NAMED]
        return ", ".join(f"{name} ({points(x)})" for name, x in effects if x < -NOTABLE / 5)

    def cause(self, findings: Findings) -> str:
        shift = findings.shift
        if shift is None or shift.feature_p_value is None:
            return "Too few rows to tell"
        return CAUSES[shift.cause or "unclear"]

    def _alerts(self) -> Answer:
        s, now = self.summary, self.subject
        rules = ", ".join(rule["rule"] for rule in s.alert_rules)
        if not s.alerts:
            return Answer("Alerts", "None fired", f"Checked: {rules}.")
        if s.by is None:
            return Answer("Alerts", f"{len(s.alerts)} fired", " ".join(a.message for a in s.alerts))
        names = [group.name for group in s.by.groups if group.alerts]
        short = f"In {len(names)} of {len(s.by.groups)}" if names else "On all rows together"
        if now.alerts and now is not s:
            return Answer("Alerts", short, f"The latest too. {now.alerts[0].message}")
        latest = (
            f" Fired {'last' if s.by.ordered else 'for one'} in {s.by.title(names[-1])}."
            if names
            else ""
        )
        return Answer("Alerts", short, f"Checked: {rules}.{latest}")

    def _how_good(self) -> Answer:
        now, figure = self.subject, self.figure
        question = f"{METRIC_NAMES[self.metric]} {self.where}"
        if now.metrics_basis != "labels":
            detail = f"The likely range is {span(figure)}."
            detail += " That is too wide to plan with." * (figure.width > ROUGH)
            detail += " If what a score means has changed, only labels can show it."
            return Answer(question, f"About {percent(figure.value)}", detail)
        detail = ""
        if figure.width:
            detail = f"{now.n_target_labelled:,} labels put it at {span(figure)} (a 95% interval). "
        if estimate := (now.estimated_metrics or {})[self.metric]:
            detail += (
                f"Without the labels, the estimate is {percent(estimate.value)} ({span(estimate)})."
            )
        return Answer(question, f"{percent(figure.value)}, by your labels", detail)

    def _what_changed(self) -> Answer:
        s, now = self.summary, self.subject
        seen = "outputs and features" if now.outside is not None else "outputs"
        kind = now.shift.kind if now.shift else "none"
        detail = f"The {seen} look as they do on the source."
        if now.shift and now.shift.feature_p_value is None:
            detail = "There are too few rows to test for a shift."
        elif kind == "label":
            before, after = s.source_proportions, now.proportions
            most = s.positive or max(s.classes, key=lambda name: abs(after[name] - before[name]))
            detail = (
                f"Each class looks as it did, but {most} goes from {percent(before[most])} of "
                f"rows to an estimated {percent(after[most])}."
            )
        elif kind == "feature":
            detail = f"No mix of the source's classes gives these {seen}."
            if (now.outside or 0) >= 0.05:
                detail += f" About {percent(now.outside)} of the rows lie outside the source."
        if culprits := self.culprits(now, self.metric):
            detail += f" Most harmful, in points: {culprits}."
        return Answer("What changed", self.cause(now), detail)

    @property
    def _miss(self) -> float:
        """The gap between the labels' interval and the estimate's. Negative if they overlap."""
        estimate, measured = (self.subject.estimated_metrics or {})[self.metric], self.figure
        return max(estimate.low - measured.high, measured.low - estimate.high) if estimate else -1
