"""``unknot diagnose``: how a model in service is doing, from its log."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unknot import io, persist
from unknot._atomic import write_text
from unknot._errors import InputError
from unknot._labels import MISSING
from unknot.estimate import Incident, is_even, parse_rules
from unknot.jobs import _record
from unknot.jobs._scores import by_class, shares
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs._timeline import Timeline
from unknot.jobs.monitoring._gauges import prometheus_text
from unknot.jobs.monitoring._groups import Groups
from unknot.jobs.monitoring._inputs import LogInputs, read_inputs
from unknot.jobs.monitoring._log_bound import diagnose_logs
from unknot.jobs.monitoring._logs import Log, Logging, read_log
from unknot.jobs.monitoring._periods import Periods, check_groups, check_unseen
from unknot.jobs.monitoring._rows import RowDoubts
from unknot.jobs.monitoring._service import (
    Service,
    carry_on,
    fresh_periods,
    has_news,
    with_incidents,
)
from unknot.jobs.monitoring._target import narrowed, read_rows
from unknot.monitor import Observations
from unknot.results import Commands

MONITOR, ROWS = "monitor.unknot", "rows.csv"
_NO_PERIODS = "Name the column of dates with --by, or put each file's date in its name."


def diagnose(
    source_path: str,
    target_paths: Sequence[str],
    out: Path,
    options: Logging,
    periods: Periods,
    service: Service,
    labels: Sequence[str] = (),
    loss: str | None = None,
    typed: Sequence[str] = (),
) -> Summary:
    """Write the report, the summary, the rows and the monitor into ``out``, or none of them.

    The monitor is written last, so whatever a run that was killed had not done, the next does.
    """
    results = [
        out / "report.html",
        out / "summary.json",
        out / ROWS,
        *filter(None, [service.prometheus]),
    ]
    given = [source_path, *target_paths, *labels, *filter(None, [options.outcomes])]
    io.refuse_overwriting(given, results)
    with io.staged(out, MONITOR) as folder, _record.collecting_warnings() as cautions:
        if service.prometheus:
            io.require_place(service.prometheus, "--prometheus")
        with stage("Reading the files"):
            inputs = read_inputs(source_path, target_paths, options, periods, service.alerts)
        if labels and len(inputs.tables) > 1:
            raise InputError("--labels names rows of one file, so give only that --target.")
        # A rule of one run must not decide the exit code of the next.
        monitor = inputs.monitor
        saved_alerts, saved_rate = () if inputs.source else monitor.alerts, monitor.false_alarms
        monitor.alerts = tuple(service.alerts) or saved_alerts
        if service.false_alarms is not None:
            monitor.false_alarms = service.false_alarms
        run = _Run(inputs, source_path, target_paths, out / MONITOR, periods, service)
        summary = run.summary(folder, labels, loss, typed)
        monitor.alerts, monitor.false_alarms = saved_alerts, saved_rate
        persist.save(monitor, folder / MONITOR)
        read = [inputs.source.table, *inputs.tables] if inputs.source else inputs.tables
        notes = [*filter(None, [inputs.joins and str(inputs.joins)]), *summary.notes]
        summary = replace(summary, warnings=cautions, notes=notes + _record.notes_of(*read))
        _record.write_results(folder, summary)
        gauges = service.prometheus and prometheus_text(summary, out.resolve().name)
        if service.history:
            io.write_history(service.history, monitor.review_.to_frame(with_time=True))
        if service.prometheus and gauges:
            write_text(service.prometheus, gauges)
    return summary


class _Run:
    def __init__(
        self,
        inputs: LogInputs,
        source_path: str,
        target_paths: Sequence[str],
        saved: Path,
        periods: Periods,
        service: Service,
    ) -> None:
        self.inputs, self.monitor, self.periods = inputs, inputs.monitor, periods
        self.source_path, self.target_paths, self.saved = source_path, target_paths, saved
        rules = parse_rules(self.monitor.alerts, self.monitor.task)
        self.gathers, self.needs_periods = not all(r.is_limit for r in rules), bool(service.history)
        self.is_nightly = bool(
            self.gathers or service.history or service.prometheus or self.monitor.segments_
        )
        """Such a run passes over the periods that have not changed."""

    def summary(
        self, folder: Path, labels: Sequence[str], loss: str | None, typed: Sequence[str]
    ) -> Summary:
        inputs, monitor, periods = self.inputs, self.monitor, self.periods
        with stage("Reading the rows"):
            logs = [read_log(monitor, table, inputs.hidden) for table in inputs.tables]
            target, unknown = read_rows(monitor, logs, labels)
            logs = [replace(log, batch=target.batch, labels=None) for log in logs]
            has_folder = any(Path(path).is_dir() for path in self.target_paths)
            groups = inputs.groups(logs, periods, self.is_nightly or has_folder)

        times = groups.periods if groups else {}
        if self.saved.is_file() and self.saved.resolve() != Path(self.source_path).resolve():
            carry_on(monitor, self.saved, times, self.is_nightly)
        fresh = fresh_periods(monitor, target, groups, self.is_nightly) if groups else None
        if fresh is None and self.needs_periods:
            raise InputError(f"--history needs periods. {_NO_PERIODS}")
        if fresh is None and self.gathers:
            io.caution(f"These rows are judged alone, and are not remembered. {_NO_PERIODS}")
        commands = self._commands(labels, typed)
        if groups and fresh is not None and self.is_nightly:
            if len(times) < len(groups.names):
                io.caution(f"Rows with no {groups.column} are in no period, so no alert sees them.")
            unlearnt = times if periods.late_labels and not monitor.learnt_periods_ else ()
            if len(wanted := {*fresh, *unlearnt, [*times][-1]}) < len(groups.names):
                groups, is_kept = groups.among(wanted)
                logs, target = narrowed(logs, target, is_kept)
                if commands and len(logs) == 1:  # pick would spread its rows over every period.
                    commands = commands._replace(model=None)

        with stage("Diagnosing"):
            summary = self._of_all_rows(logs, target, unknown, groups, fresh is None, loss)
        assert summary.assessment is not None
        doubts = RowDoubts(len(target.y))
        if not groups:
            doubts.add(slice(None), summary.assessment)
        summary = replace(summary, assessment=summary.assessment.without_rows())
        before = monitor.incidents()
        if groups:
            is_of_sites = periods.by and not (times or periods.late_labels)
            sites = inputs.segments_of(groups.column) if is_of_sites else None
            by = check_groups(monitor, target, groups, periods, fresh or {}, sites, doubts)
            summary = replace(summary, by=by)
        elif periods.late_labels:
            monitor.update_batch(target)
        doubts.write(folder / ROWS, monitor, logs)
        if periods.late_labels and not summary.n_target_labelled:
            io.caution("--late-labels has nothing to learn from: the target has no labels.")
        summary = replace(summary, commands=commands)
        if fresh is None:
            return replace(summary, is_alarming=bool(summary.verdict.alerts))

        timeline = Timeline.of(monitor)
        by = with_incidents(monitor, by, times, timeline.incidents) if self.is_nightly else by
        # A limit on all the rows together would speak of old periods too.
        is_alarming = len(fresh) == len(times) and any(
            not isinstance(alert, Incident) for _, alert in summary.verdict.alerts
        )
        return replace(
            summary,
            by=by,
            timeline=timeline if self.is_nightly or len(monitor.periods_) > len(times) else None,
            fresh_periods=[period.name for period in fresh.values()] if self.is_nightly else None,
            is_alarming=is_alarming or has_news(monitor, by, fresh, before),
        )

    def _of_all_rows(
        self,
        logs: list[Log],
        target: Observations,
        unknown: list[str],
        groups: Groups | None,
        is_alone: bool,
        loss: str | None,
    ) -> Summary:
        inputs, monitor, y, notes = self.inputs, self.monitor, target.y, []
        # Where some groups have more of their labels, those are no sample of the others.
        if groups and not target.picked and not is_even(groups.codes, y != MISSING):
            y = np.full_like(y, MISSING)
            notes = [
                "Only some groups have their labels, so the totals are estimated without them."
            ]
        check = check_unseen(monitor, target, y, groups.times[0] if groups else None)
        timeline = None
        if is_alone and self.is_nightly:
            timeline = Timeline.of(monitor.alone(target._replace(y=y), check))
            check = replace(check, alerts=[*check.alerts, *timeline.incidents])
        if check.n_labelled == check.n_rows:  # The bound needs this only to extend a few labels.
            check = replace(check, _measurement=None)
        diagnosis, places = diagnose_logs(monitor, inputs.source, logs, y, unknown, check, loss)
        mix = check.proportions
        classes = [str(label) for label in mix.classes.tolist()] if mix else []
        seen = shares(classes, target.y) if check.n_labelled and mix else None
        name = inputs.source.table.name if inputs.source else self.source_path
        watched = monitor.watched_.names if monitor.watched_ else []
        return Summary(
            command="diagnose",
            task=monitor.task,
            sources=[{"name": name, "rows": check.n_reference}],
            target=inputs.tables[0].name,
            targets=[table.name for table in inputs.tables],
            label=monitor.file_columns_.label,
            classes=classes,
            n_source=check.n_reference,
            n_target=check.n_rows,
            n_target_labelled=check.n_labelled,
            source_proportions=by_class(classes, mix.source_values) if mix else {},
            target_proportions=by_class(classes, mix.values) if check.measured and mix else seen,
            features=[feature for feature in watched if feature not in inputs.hidden],
            set_aside=inputs.set_aside,
            model=str(self.saved),
            late_labels=self.periods.late_labels,
            outcomes=inputs.joins and inputs.joins._asdict(),
            notes=notes,
            assessment=check,
            timeline=timeline,
            diagnosis=diagnosis,
            places=places,
        )

    def _commands(self, labels: Sequence[str], typed: Sequence[str]) -> Commands | None:
        tables, model = self.inputs.tables, str(self.saved)
        last = tables[-1].name if len(tables) > len(self.target_paths) else self.target_paths[-1]
        # Picked rows are of one file, so of several the last is checked again alone.
        again = ["unknot", "diagnose", model, "--target", last] if tables[1:] else typed
        uses_labels = self.periods.late_labels or self.is_nightly
        return Commands(again, last, model, labels, uses_labels) if typed else None
