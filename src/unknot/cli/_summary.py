"""A summary on one screen: results on stdout, remarks on stderr."""

import sys
from collections.abc import Iterator
from pathlib import Path

import typer

from unknot import io
from unknot._interval import fraction
from unknot.cli._terminal import printable, say
from unknot.jobs import Summary

_MOST_REMARKS = 8


def show(summary: Summary, *, as_json: bool, out: Path | None = None) -> None:
    verdict = summary.verdict if summary.assessment else None
    if as_json:
        sys.stdout.write(io.to_json(summary.to_dict()))
    elif verdict:
        typer.secho(printable(verdict.headline), bold=True)
        print(printable(str(verdict).removeprefix(verdict.headline + "\n")), end="\n\n", flush=True)
    elif mix := summary.mix:
        table = mix.compared([*map(fraction, (summary.target_proportions or {}).values())])
        print(printable(f"{mix.shift}\n\n{table}" if mix.shift else str(table)), flush=True)

    lines = [*(verdict.remarks if verdict else ()), *remarks(summary)]
    shown = lines[:_MOST_REMARKS] if out else lines
    for line in shown:
        say(line)
    if len(shown) < len(lines):
        say(f"The report has {io.counted(len(lines) - len(shown), 'more remark')}.")
    for step in verdict.steps if verdict else ():
        say(str(step))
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
