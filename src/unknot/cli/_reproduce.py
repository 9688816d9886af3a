"""``unknot reproduce``"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from unknot.cli._run import DataDir, Jobs, Out, Scheduler, show
from unknot.cli._terminal import progress_bars, say


class Scale(StrEnum):
    quick = "quick"
    paper = "paper"


def reproduce(
    name: Annotated[str, typer.Argument(help="table1 to table7, figure1 to figure10, or jcpot.")],
    scale: Annotated[
        Scale, typer.Option(help="A trial of some minutes, or the paper's protocol.")
    ] = Scale.quick,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Keep only this scenario, network or method. Repeatable."
        ),
    ] = None,
    data_dir: DataDir = None,
    out: Out = Path("results"),
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Rerun a table or figure of the papers behind unknot.

    Scenarios whose data is not at hand are left out, with a note on how to get it.
    """
    if name == "jcpot":
        from unknot.experiments._jcpot import reproduce_jcpot

        out.mkdir(parents=True, exist_ok=True)
        with progress_bars():
            markdown = reproduce_jcpot(out, scale.value, data_dir)
        show(markdown, out, 0)
        return

    from unknot.experiments._conduct import conduct
    from unknot.experiments._papers import paper_experiment

    experiment = paper_experiment(name, scale.value, only or ())
    with progress_bars():
        summary = conduct(
            experiment, out, name, data_dir=data_dir, n_jobs=jobs, scheduler=scheduler
        )
    if summary.n_missing:
        say(f"{summary.n_missing} run(s) had no data. The table's last section says what to get.")
    show(summary.markdown, out, summary.n_failed)
