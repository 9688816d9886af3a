"""A run's place in a monitor's history: which periods are news, and which alerts they bring."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from unknot import io, persist
from unknot._errors import InputError
from unknot._labels import describe
from unknot.estimate import Incident
from unknot.jobs.monitoring._groups import Groups
from unknot.monitor import Monitor, Observations, Period
from unknot.results import Assessment, Grouping


@dataclass(frozen=True)
class Service:
    """What a scheduled check is to do, beyond its page."""

    alerts: Sequence[str] = ()
    false_alarms: float | None = None
    history: str | None = None
    prometheus: Path | None = None


def carry_on(monitor: Monitor, saved: Path, periods: dict[str, Period], is_nightly: bool) -> None:
    """Keep the history that this run's monitor is about to replace, or say what would be lost."""
    try:
        earlier = persist.load(saved)
    except InputError:
        return
    if not isinstance(earlier, Monitor):
        return
    held = {*monitor.periods_.names, *(period.name for period in periods.values())}
    lost = [name for name in earlier.periods_.names if name not in held]
    if (is_nightly and monitor.continues(earlier)) or not lost:
        return
    problem = f"{saved} remembers {io.counted(len(lost), 'period')} that this run lacks"
    if is_nightly:
        raise InputError(
            f"{problem}, against another reference or other segments. To go on with those, pass "
            "it as SOURCE. To start again, choose another --out."
        )
    io.caution(f"{problem}, and is replaced. To keep its history, pass it as SOURCE.")


def fresh_periods(
    monitor: Monitor, target: Observations, groups: Groups, is_nightly: bool
) -> dict[str, Period] | None:
    """The groups that are new or changed. None if they are no periods of this history."""
    history, periods = monitor.periods_, groups.periods
    if not periods:
        return None
    first = next(iter(periods.values()))
    if problem := history.clash(first):
        if is_nightly:
            raise InputError(f"{problem} Group them alike, or start again in another --out.")
        io.caution(f"{problem} So these are not remembered.")
        return None
    fresh = {}
    for name, rows in zip(groups.names, groups.members(), strict=True):
        if not (period := periods.get(name)):
            continue
        if (at := history.index(period)) is not None:
            # A view of the last 30 days cuts through its oldest day.
            if period is first and len(periods) > 1 and len(rows) < history.rows[at, 0, 0]:
                io.caution(f"Only part of {describe([name])} is here, so it stays as remembered.")
                continue
            if history.digests[at] == target.take(rows).digest:
                continue
        fresh[name] = period
    return fresh


def with_incidents(
    monitor: Monitor, by: Grouping, periods: dict[str, Period], incidents: list[Incident]
) -> Grouping:
    """Each incident goes to the last group that it reaches, so that it is told once."""
    groups = dict(by.groups)
    for name in [name for name in groups if name in periods][::-1]:
        found, at = groups[name], monitor.periods_.index(periods[name])
        assert isinstance(found, Assessment)
        assert at is not None
        groups[name] = monitor.recalled(found, at, incidents)
        incidents = [one for one in incidents if at not in one.span]
    return replace(by, groups=groups)


def has_news(
    monitor: Monitor, by: Grouping, fresh: dict[str, Period], before: list[Incident]
) -> bool:
    """Whether an alert fires in a fresh period. One that was known, and has cleared, is no news."""
    if any(not isinstance(alert, Incident) for name in fresh for alert in by.groups[name].alerts):
        return True
    places = [monitor.periods_.index(period) for period in fresh.values()]
    known = {(one.title, one.column, one.fired) for one in before}
    return any(
        any(at in one.span for at in places)
        and not (one.cleared and (one.title, one.column, one.fired) in known)
        for one in monitor.incidents()
    )
