"""``unknot diagnose``: how a model in service is doing, from its log."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unknot import io, persist
from unknot._errors import InputError
from unknot._labels import MISSING, describe
from unknot._typing import Ints
from unknot.estimate import is_even, parse_rules
from unknot.jobs import _record
from unknot.jobs._scores import by_class, shares, warn_of_unknown
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs._to_label import SheetLabels, read_labelled
from unknot.jobs.monitoring._groups import Groups, read_groups
from unknot.jobs.monitoring._log_bound import diagnose_logs
from unknot.jobs.monitoring._log_source import fit_monitor
from unknot.jobs.monitoring._logs import (
    Log,
    Logging,
    class_names,
    is_monitor,
    load_monitor,
    read_log,
)
from unknot.jobs.monitoring._periods import (
    LabelledBatch,
    Periods,
    check_groups,
    check_unseen,
)
from unknot.monitor import Monitor
from unknot.results import Commands

MONITOR = "monitor.unknot"


def diagnose(
    source_path: str,
    target_paths: Sequence[str],
    out: Path,
    options: Logging,
    periods: Periods,
    *,
    alerts: Sequence[str] = (),
    labels: Sequence[str] = (),
    loss: str | None = None,
    typed: Sequence[str] = (),
) -> Summary:
    """Write the report, the summary and the monitor into ``out``, or none of them."""
    if periods.period and not periods.by:
        raise InputError("--period needs a date column. Name it with --by.")
    if labels and len(target_paths) > 1:
        raise InputError("--labels names rows of one file, so give only that --target.")
    results = [out / "report.html", out / "summary.json"]
    io.refuse_overwriting([source_path, *target_paths, *labels], results)
    with io.staged(out, MONITOR) as folder, _record.collecting_warnings() as cautions:
        with stage("Reading the files"):
            tables = [io.open_table(path, options.dialect) for path in target_paths]
            source, set_aside, hidden = None, dict[str, str](), []
            if is_monitor(source_path):
                monitor = load_monitor(source_path, options)
                parse_rules(alerts, monitor.task)
                hidden = _unwanted(monitor, options, tables[0])
            else:
                monitor, source, set_aside = fit_monitor(
                    source_path, options, alerts, tables, periods.by
                )
            # A rule of one run must not decide the exit code of the next.
            saved_alerts = () if source else monitor.alerts
            monitor.alerts = tuple(alerts) or saved_alerts
            logs = [read_log(monitor, table, hidden) for table in tables]
            target, unknown = _joined(monitor, logs, labels)
            logs = [replace(log, batch=target.batch, labels=None) for log in logs]
            groups = _groups(monitor, logs, periods)

        with stage("Diagnosing"):
            notes: list[str] = []
            y = _sample_of_labels(target, groups, notes)
            check = check_unseen(monitor, target, y, groups.times[0] if groups else None)
            name = source.table.name if source else source_path
            watched = monitor.watched_.names if monitor.watched_ else []
            diagnosis, places = diagnose_logs(monitor, source, logs, y, unknown, check, loss)
            check, mix, model = check.without_rows(), check.proportions, str(out / MONITOR)
            classes = [str(label) for label in mix.classes.tolist()] if mix else []
            seen = shares(classes, target.y) if check.n_labelled and mix else None
            # Picked rows are of one file, so of several the last is checked again alone.
            alone = ["unknot", "diagnose", model, "--target", last := target_paths[-1]]
            again = alone if len(tables) > 1 else typed
            commands = Commands(again, last, model, labels, periods.late_labels)
            summary = Summary(
                command="diagnose",
                task=monitor.task,
                sources=[{"name": name, "rows": check.n_reference}],
                target=tables[0].name,
                targets=[table.name for table in tables],
                label=monitor.file_columns_.label,
                classes=classes,
                n_source=check.n_reference,
                n_target=check.n_rows,
                n_target_labelled=check.n_labelled,
                source_proportions=by_class(classes, mix.source_values) if mix else {},
                target_proportions=by_class(classes, mix.values)
                if check.measured and mix
                else seen,
                features=[feature for feature in watched if feature not in hidden],
                set_aside=set_aside,
                model=model,
                late_labels=periods.late_labels,
                assessment=check,
                diagnosis=diagnosis,
                places=places,
                commands=commands if typed else None,
            )
        if groups:
            summary = replace(summary, by=check_groups(monitor, target, groups, periods))
        elif periods.late_labels:
            monitor.update_batch(target.batch, target.y, target.picked)
        if periods.late_labels and not summary.n_target_labelled:
            io.caution("--late-labels has nothing to learn from: the target has no labels.")
        monitor.alerts = saved_alerts
        persist.save(monitor, folder / MONITOR)
        read = [source.table, *tables] if source else tables
        summary = replace(summary, warnings=cautions, notes=_record.notes_of(*read) + notes)
        _record.write_results(folder, summary)
    return summary


def _unwanted(monitor: Monitor, options: Logging, table: io.Table) -> list[str]:
    """The saved monitor's features that this run's options leave out."""
    kept, dropped = (
        {table.locate(name) for name in table.listed(names)} - {None}
        for names in (options.features, [*options.drop, *options.ids])
    )
    names = monitor.watched_.names if monitor.watched_ else []
    return [n for n in names if table.find(n) in dropped or (kept and table.find(n) not in kept)]


def _joined(
    monitor: Monitor, logs: list[Log], sheets: Sequence[str]
) -> tuple[LabelledBatch, list[str]]:
    """Every file's rows, and the labels that the source lacks, which the codes go on to index."""
    if monitor.task == "regression":
        return _joined_amounts(monitor, logs, sheets), []
    classes, picked = class_names(monitor), None
    parts = [
        (log.labels.codes, log.labels.unknown)
        if log.labels
        else (np.full(len(log.batch), MISSING, np.int32), [])
        for log in logs
    ]
    if sheets:
        answers = _answers(monitor, logs[0], sheets, bool(logs[0].labels))
        codes, picked = answers.among(np.arange(len(logs[0].batch)))
        parts = [(codes, answers.unknown)]
    unknown = list(dict.fromkeys(name for _, names in parts for name in names))
    every = [*classes, *unknown]
    recoded = [
        np.array([*map(every.index, [*classes, *names]), MISSING], np.int32)[codes]
        for codes, names in parts
    ]
    y = np.concatenate(recoded)
    warn_of_unknown(y, classes, unknown)
    return LabelledBatch(logs[0].batch.joined(*(log.batch for log in logs[1:])), y, picked), unknown


def _joined_amounts(monitor: Monitor, logs: list[Log], sheets: Sequence[str]) -> LabelledBatch:
    batch, picked = logs[0].batch.joined(*(log.batch for log in logs[1:])), None
    if sheets:
        answers = _answers(monitor, logs[0], sheets, not np.isnan(batch.outcomes).all())
        y, picked = answers.amounts(np.arange(len(batch)))
        batch = replace(batch, actual=y)
    return LabelledBatch(batch, monitor.amounts_.strata(batch.outcomes), picked)


def _answers(monitor: Monitor, log: Log, sheets: Sequence[str], has_own: bool) -> SheetLabels:
    label, classes = monitor.file_columns_.label, class_names(monitor)
    answers = read_labelled(sheets, log.table, label, classes, new_classes=True)
    if has_own:
        io.caution("The target's own labels are passed over, since --labels was given.")
    if not len(answers.answered):
        raise InputError(f"{describe(sheets)} has no label yet. Fill in its label column.")
    return answers


def _groups(monitor: Monitor, logs: list[Log], periods: Periods) -> Groups | None:
    tables = [log.table for log in logs]
    if periods.by:
        groups = read_groups(
            tables, periods.by, periods.period, periods.date_order, periods.late_labels
        )
        groups = groups.continuing(monitor.learnt_periods_)
        if periods.late_labels and not groups.ordered:
            tables[0].note(f"for --late-labels, each {groups.column} follows those above it.")
        return groups
    if len(logs) > 1:
        return Groups.of_files([table.name for table in tables], [len(log.lines) for log in logs])
    return None


def _sample_of_labels(target: LabelledBatch, groups: Groups | None, notes: list[str]) -> Ints:
    """The labels, unless some groups have more of theirs: those are no sample of the others."""
    if not groups or target.picked or is_even(groups.codes, target.y != MISSING):
        return target.y
    notes.append("Only some groups have their labels, so the totals are estimated without them.")
    return np.full_like(target.y, MISSING)
