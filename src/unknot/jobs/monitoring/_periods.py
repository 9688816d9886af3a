"""Check a log group by group: a period with the labels of earlier ones alone, and a site against
the same site in the reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from unknot import io
from unknot._labels import MISSING, describe
from unknot._progress import track
from unknot._typing import Ints
from unknot.jobs import _record
from unknot.jobs.monitoring._groups import BLANK, Groups
from unknot.jobs.monitoring._rows import RowDoubts
from unknot.monitor import Monitor, Observations, Period, Segments, Time
from unknot.results import Assessment, Grouping


@dataclass(frozen=True)
class Periods:
    """How the target's rows are grouped, and whether each group learns from the earlier ones."""

    by: str | None = None
    period: str | None = None
    date_order: str | None = None
    late_labels: bool = False
    segments: Sequence[str] = ()


def check_unseen(monitor: Monitor, part: Observations, y: Ints, time: Time | None) -> Assessment:
    """With no late label of these rows, or of later ones."""
    found = monitor.check_batch(part._replace(y=y), n_periods=monitor.n_periods_before(part, time))
    known, is_reweighted = part.y != MISSING, found.labelled and not found.labelled.sample.is_random
    if known.any() and part.picked is None and not is_reweighted and found.estimated_accuracy:
        is_right = part.batch.decisions[known] == part.y[known]
        found = replace(found, counted_accuracy=float(is_right.mean()))
    return replace(found, n_labelled=int(known.sum()))


def check_groups(
    monitor: Monitor,
    target: Observations,
    groups: Groups,
    periods: Periods,
    fresh: dict[str, Period],
    sites: Segments | None,
    doubts: RowDoubts,
) -> Grouping:
    """The monitor remembers the ``fresh`` groups. ``sites`` has the reference's own groups."""
    results, affected = {}, dict[str, list[str]]()
    members = list(zip(groups.names, groups.members(), groups.times, strict=True))
    for name, rows, time in track(members, f"Diagnosing each {groups.column}"):
        part, own = target.take(rows), monitor
        with _record.collecting_warnings() as cautions:
            if sites:
                own = monitor.within(sites.codes == sites.code("" if name == BLANK else name))
                if own is monitor:
                    io.caution("the reference has too few such rows, so all of it is compared.")
            doubts.add(rows, found := check_unseen(own, part, part.y, time))
            results[name] = found.without_rows()
            if name in fresh:
                monitor.remember(fresh[name], part, results[name])
            if periods.late_labels and name != BLANK:
                monitor.update_batch(part, time)
        for message in cautions:
            affected.setdefault(message, []).append(name)
    for message, names in affected.items():
        io.caution(f"For {groups.column} {describe(names, 4)}: {message}")
    dated = [name for name in results if groups.ordered and name != BLANK]
    latest = dated[-1] if dated else None
    return Grouping(groups.column, groups.ordered, results, periods.period, latest)
