"""``unknot pick``."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unknot.cli import _options as options
from unknot.cli._terminal import progress_bars, say


def pick(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A model.unknot or a monitor.unknot file.")
    ],
    file: Annotated[str, Argument(metavar="FILE", help="The target to pick rows from.")],
    n: Annotated[int, Option("-n", metavar="N", min=1, help="How many rows.")] = 100,
    out: Annotated[
        Path, Option(metavar="FILE", help="The CSV file. If it holds labels, it is added to.")
    ] = Path("to-label.csv"),
    seed: options.Seed = 0,
    labels: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="An earlier round, to copy and add to. Repeatable."),
    ] = None,
    trust: options.Trust = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
) -> None:
    """Choose the rows whose labels would tell the most.

    Fill in the label column in a spreadsheet, then pass the file to adapt or diagnose as --labels.

    \b
    Example:
      unknot pick unknot-out/model.unknot east.csv -n 100
    """
    from unknot import jobs
    from unknot._labels import describe
    from unknot.cli._summary import remarks

    dialect = options.dialect(separator, decimal, encoding, header)
    with progress_bars():
        summary = jobs.pick(
            model, file, out, n, dialect, labels=labels or (), seed=seed, trusted=trust or ()
        )
    for remark in remarks(summary):
        say(remark)
    kept = summary.n_target - n
    earlier = f", after {kept:,} earlier ones and their labels" if kept > 0 else ""
    say(f"Wrote {n:,} rows to {out}{earlier}.")
    answers = (
        f": {describe(summary.classes)}, or a name for a new class"
        if summary.classes
        else " each row's true number"
    )
    say(f"Fill in the column {summary.label!r}, from the top, with{answers}.")
    say(f"Then run adapt or diagnose again, with --labels {shlex.quote(str(out))}")
