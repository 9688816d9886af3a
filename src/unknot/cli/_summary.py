"""A summary on one screen: results on stdout, remarks on stderr."""

import sys
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.table import Table

from unknot import io
from unknot.cli._terminal import printable, say
from unknot.report import METRIC_NAMES, Interval, NextStep, Summary, Verdict, percent, span

_MOST_CLASSES = 5
_MOST_REMARKS = 8


def show(summary: Summary, *, as_json: bool, out: Path | None = None, brief: bool = False) -> None:
    if as_json:
        sys.stdout.write(io.to_json(summary.to_dict()))
    else:
        _print_results(summary)
    if brief or summary.command == "proportions":
        say_the_rest(summary, [], [], out)
    else:
        say_the_rest(summary, Verdict(summary).alerts, Verdict(summary).steps, out)


def say_the_rest(
    summary: Summary, first: list[str], steps: list[NextStep], out: Path | None
) -> None:
    lines = [*first, *remarks(summary)]
    shown = lines[:_MOST_REMARKS] if out else lines
    for line in shown:
        say(line)
    if len(shown) < len(lines):
        say(f"The report has {io.counted(len(lines) - len(shown), 'more remark')}.")
    for step in steps:
        say(f"Next: {step.text}" + (f"\n  {step.command}" if step.command else ""))
    if out:
        say(f"Open {out / 'report.html'}. The other results are beside it.")


def remarks(summary: Summary) -> Iterator[str]:
    """What was set aside or filled in, the warnings, and how the files were read."""
    if aside := [f"{name} ({why})" for name, why in summary.set_aside.items()]:
        more = f" and {len(aside) - 8} more" if len(aside) > 8 else ""
        yield f"Set aside: {', '.join(aside[:8])}{more}."
    counts = {side: sum(cells.values()) for side, cells in summary.missing_cells.items()}
    if missing := [f"{count:,} in the {side}" for side, count in counts.items() if count]:
        yield f"Missing cells: {', '.join(missing)}."
    yield from (f"Warning: {message}" for message in summary.warnings)
    yield from (f"Note: {note}" for note in summary.notes)


def _print_results(summary: Summary) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if summary.command == "proportions":
        if summary.shift:
            console.print(printable(summary.shift.explanation), style="bold", end="\n\n")
        tables = [_classes(summary, summary.classes)]
    else:
        console.print(printable(Verdict(summary).headline), style="bold", end="\n\n")
        tables = [_accuracies(summary), class_table(summary)]
        if summary.positive is not None:
            tables.insert(1, _two_class_metrics(summary))
    for table in tables:
        console.print(table)
        console.print()
    if moved := [f"{c.name} ({percent(c.effect)})" for c in summary.columns[:3] if c.effect]:
        console.print(printable(f"Columns, by effect: {', '.join(moved)}"))


def table_of(first: str, headers: list[str], rows: list[list[str]]) -> Table:
    """A column with no value in any row is left out."""
    filled = [i for i in range(1, len(headers) + 1) if any(row[i] not in "–" for row in rows)]
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column(printable(first), overflow="fold")
    for index in filled:
        table.add_column(headers[index - 1], justify="right", no_wrap=True)
    for row in rows:
        table.add_row(printable(row[0]), *(row[index] for index in filled))
    return table


def _accuracy_cells(estimated: Interval | None, measured: Interval | None) -> list[str]:
    cells = [percent(estimated.value, 1), span(estimated)] if estimated else ["", ""]
    if measured is None:
        return [*cells, ""]
    return [*cells, percent(measured.value, 1) + (f" ({span(measured)})" if measured.width else "")]


def _accuracies(summary: Summary) -> Table:
    rows = [["Source, held out", "", "", percent(summary.source_accuracy, 1)]]
    rows += [[title, *_accuracy_cells(*figures)] for title, *figures in summary.accuracy_rows]
    truth = (
        f"true ({summary.n_scored:,} rows)" if 0 < summary.n_scored < summary.n_target else "true"
    )
    return table_of("Accuracy", ["estimated", "likely range", truth], rows)


def _two_class_metrics(summary: Summary) -> Table:
    estimated, measured = summary.metrics or {}, summary.target_metrics or {}
    rows = [
        [METRIC_NAMES[name], percent(metric.value, 1), span(metric), percent(measured.get(name), 1)]
        for name in ("precision", "recall", "roc_auc")
        if (metric := estimated.get(name))
    ]
    return table_of(f"Finding {summary.positive}", ["estimated", "likely range", "true"], rows)


def class_table(summary: Summary) -> Table:
    return _classes(summary, _most_changed(summary))


def _most_changed(summary: Summary) -> list[str]:
    before, after = summary.source_proportions, summary.proportions
    ranked = sorted(summary.classes, key=lambda name: -abs(after[name] - before[name]))
    return [name for name in summary.classes if name in ranked[:_MOST_CLASSES]]


def _classes(summary: Summary, names: list[str]) -> Table:
    low, high = summary.proportions_low, summary.proportions_high
    rows = [
        [
            name,
            percent(summary.source_proportions[name], 1),
            percent(summary.proportions[name], 1),
            f"{100 * low[name]:.1f} to {percent(high[name], 1)}" if low and high else "",
            percent((summary.target_proportions or {}).get(name), 1),
        ]
        for name in names
    ]
    first = "Class" if len(names) == len(summary.classes) else "Classes that moved most"
    # Under feature shift the interval is a judgement, with no level that can be promised.
    is_rough = summary.shift and summary.shift.kind == "feature"
    interval = "likely range" if is_rough else "95% interval"
    return table_of(first, ["source", "target, estimated", interval, "true"], rows)
