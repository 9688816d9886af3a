"""The monitor and the tables of one run, from the shell's paths and options."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from unknot import io
from unknot._errors import InputError
from unknot.data import fold
from unknot.jobs.monitoring._groups import Groups, read_groups
from unknot.jobs.monitoring._log_source import fit_monitor, open_source
from unknot.jobs.monitoring._logs import Log, Logging, is_monitor, load_monitor
from unknot.jobs.monitoring._periods import Periods
from unknot.monitor import Monitor, Segments, Time


@dataclass(frozen=True)
class LogInputs:
    """``source`` and ``sample``, its kept rows, are None for a saved monitor. ``hidden`` are the
    features of one that this run leaves out."""

    monitor: Monitor
    tables: list[io.Table]
    joins: io.JoinCounts | None
    source: Log | None = None
    sample: io.TableRows | None = None
    set_aside: dict[str, str] = field(default_factory=dict)
    hidden: list[str] = field(default_factory=list)

    def segments_of(self, column: str) -> Segments | None:
        """The reference's rows by a column, if that is known of them."""
        for own in self.monitor.segments_:
            if fold(own.column) == fold(column):
                return own
        if self.sample is None:
            return Segments.of_watched(column, self.monitor.reference_)
        found = self.sample.table.find(column)
        return Segments.learn(found, self.sample.cells[found]) if found else None

    def groups(self, logs: list[Log], periods: Periods, by_date: bool) -> Groups | None:
        """``by_date`` if the groups are to be periods of the history wherever they can be."""
        monitor, tables, sizes = self.monitor, self.tables, [len(log.lines) for log in logs]
        if periods.by:
            needs = periods.late_labels, by_date
            groups = read_groups(tables, periods.by, periods.period, periods.date_order, *needs)
            if periods.late_labels and not groups.ordered:
                tables[0].note(f"for --late-labels, each {groups.column} follows those above it.")
            history = monitor.periods_
            latest = [Time(history.clock or "", time) for time in history.times[-1:]]
            return groups.continuing([*monitor.learnt_periods_, *latest])
        days = [day for table in tables if (day := io.day_in(table.name))]
        if (by_date or periods.period) and len(days) == len(tables):
            return Groups.of_days(days, sizes, periods.period)
        if periods.period:
            raise InputError("--period needs a date column. Name it with --by.")
        return Groups.of_files([table.name for table in tables], sizes) if tables[1:] else None


def read_inputs(
    source_path: str, paths: Sequence[str], options: Logging, periods: Periods, rules: Sequence[str]
) -> LogInputs:
    tables = [table for path in paths for table in io.open_tables(path, options.dialect)]
    if is_monitor(source_path):
        monitor = load_monitor(source_path, options)
        names, hidden = monitor.file_columns_, _unwanted(monitor, options, tables[0])
        tables, joins, _ = _with_outcomes(
            tables, replace(options, label=names.label, ids=names.ids)
        )
        inputs = LogInputs(monitor, tables, joins, hidden=hidden)
    else:
        tables, joins, table = _with_outcomes(tables, options, open_source(source_path, options))
        assert table is not None
        monitor, source, sample, aside = fit_monitor(table, options, rules, tables, periods.by)
        inputs = LogInputs(monitor, tables, joins, source, sample, aside)
    for name in tables[0].listed(periods.segments):
        column = tables[0].require(name, "--segment")
        if (segments := inputs.segments_of(column)) is None:
            remedy = "The source lacks it." if inputs.source else "Pass the labelled table again."
            raise InputError(f"--segment needs each value of {column!r} in the reference. {remedy}")
        monitor.segment(segments)
    return inputs


def _with_outcomes(
    tables: list[io.Table], options: Logging, source: io.Table | None = None
) -> tuple[list[io.Table], io.JoinCounts | None, io.Table | None]:
    """A source gets its labels from the outcomes too, if it has none of its own."""
    if options.outcomes is None:
        return tables, None, source
    if options.label is None:
        raise InputError("--outcomes needs the name of its column of labels. Give --label.")
    own = io.open_tables(options.outcomes, options.dialect)
    outcomes = io.Outcomes(own, options.ids, options.label)
    if source and not source.locate(options.label):
        source = outcomes.joined(source, is_counted=False)
    return [*map(outcomes.joined, tables)], outcomes.counts(), source


def _unwanted(monitor: Monitor, options: Logging, table: io.Table) -> list[str]:
    """The saved monitor's features that this run's options leave out."""
    kept, dropped = (
        {table.locate(name) for name in table.listed(names)} - {None}
        for names in (options.features, [*options.drop, *options.ids])
    )
    names = monitor.watched_.names if monitor.watched_ else []
    return [n for n in names if table.find(n) in dropped or (kept and table.find(n) not in kept)]
