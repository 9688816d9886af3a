"""Check a log period by period, each with the labels of the earlier ones alone."""

from dataclasses import dataclass, replace

from unknot import io
from unknot._labels import MISSING, describe
from unknot._progress import track
from unknot._typing import Ints
from unknot.estimate import Picked
from unknot.jobs import _record
from unknot.jobs.monitoring._groups import BLANK, Groups
from unknot.monitor import Monitor, Time
from unknot.outcomes import Batch
from unknot.results import Assessment, Grouping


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
    found = monitor.check_batch(part.batch, y, part.picked, n_periods=n_periods)
    known, is_reweighted = part.y != MISSING, found.labelled and not found.labelled.sample.is_random
    if known.any() and part.picked is None and not is_reweighted and found.estimated_accuracy:
        is_right = part.batch.decisions[known] == part.y[known]
        found = replace(found, counted_accuracy=float(is_right.mean()))
    return replace(found, n_labelled=int(known.sum()))


def check_groups(
    monitor: Monitor, target: LabelledBatch, groups: Groups, periods: Periods
) -> Grouping:
    results, affected = {}, dict[str, list[str]]()
    members = list(zip(groups.names, groups.members(), groups.times, strict=True))
    for name, rows, time in track(members, f"Diagnosing each {groups.column}"):
        part = target.take(rows)
        with _record.collecting_warnings() as cautions:
            results[name] = check_unseen(monitor, part, part.y, time).without_rows()
            if periods.late_labels and name != BLANK:
                monitor.update_batch(part.batch, part.y, part.picked, period=time)
        for message in cautions:
            affected.setdefault(message, []).append(name)
    for message, names in affected.items():
        io.caution(f"For {groups.column} {describe(names, 4)}: {message}")
    dated = [name for name in results if groups.ordered and name != BLANK]
    latest = dated[-1] if dated else None
    return Grouping(groups.column, groups.ordered, results, periods.period, latest)
