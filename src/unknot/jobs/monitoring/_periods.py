"""Check a log period by period, each with the labels of the earlier ones alone."""

from dataclasses import dataclass, replace

import numpy as np

from unknot import io, report
from unknot._labels import MISSING, describe
from unknot._progress import track
from unknot._typing import Ints
from unknot.estimate import Assessment, Picked
from unknot.jobs import _record
from unknot.jobs._scores import by_class
from unknot.jobs.monitoring._groups import BLANK, Groups
from unknot.monitor import Monitor, Time
from unknot.outcomes._batch import Batch
from unknot.report import Findings, Group, Grouping, Summary


@dataclass(frozen=True)
class Periods:
    """How the target's rows are grouped, and whether each group learns from the earlier ones."""

    by: str | None = None
    period: str | None = None
    date_order: str | None = None
    late_labels: bool = False


@dataclass(frozen=True)
class LabelledBatch:
    batch: Batch
    y: Ints
    picked: Picked | None

    def take(self, rows: Ints) -> "LabelledBatch":
        return LabelledBatch(
            self.batch.take(rows), self.y[rows], self.picked and self.picked.among(rows)
        )


def check_unseen(monitor: Monitor, part: LabelledBatch, y: Ints, time: Time | None) -> Assessment:
    """With no late label of these rows, or of later ones."""
    n_periods = monitor.n_periods_before(part.batch, part.y, time)
    return monitor.check_batch(part.batch, y, part.picked, n_periods=n_periods)


def findings_for(check: Assessment, part: LabelledBatch) -> Findings:
    findings, known = report.findings_of(check), part.y != MISSING
    findings = replace(findings, n_target_labelled=int(known.sum()))
    is_reweighted = check.labelled and not check.labelled.sample.is_random
    if known.any() and part.picked is None and not is_reweighted:
        counted = np.mean(part.batch.decisions[known] == part.y[known])
        findings = replace(findings, target_accuracy=float(counted))
    return findings


def with_groups(
    summary: Summary, monitor: Monitor, target: LabelledBatch, groups: Groups, periods: Periods
) -> Summary:
    results, alerts, affected = [], list(summary.alerts), dict[str, list[str]]()
    members = list(zip(groups.names, groups.members(), groups.times, strict=True))
    for name, rows, time in track(members, f"Diagnosing each {groups.column}"):
        part = target.take(rows)
        with _record.collecting_warnings() as cautions:
            check = check_unseen(monitor, part, part.y, time)
            findings = findings_for(check, part)
            if periods.late_labels and name != BLANK:
                monitor.update_batch(part.batch, part.y, part.picked, period=time)
        own = [replace(alert, group=name) for alert in findings.alerts]
        mix = by_class(summary.classes, check.proportions.values) if check.measured else None
        results.append(
            Group(name=name, target_proportions=mix, **vars(replace(findings, alerts=own)))
        )
        alerts += own
        for message in cautions:
            affected.setdefault(message, []).append(name)
    for message, names in affected.items():
        io.caution(f"For {groups.column} {describe(names, 4)}: {message}")
    by = Grouping(
        period=periods.period, column=groups.column, ordered=groups.ordered, groups=results
    )
    return replace(summary, by=by, alerts=alerts)
