"""``unknot reproduce``"""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from unknot.cli._images import Device
from unknot.cli._run import DataDir, Jobs, Out, Scheduler, show
from unknot.cli._terminal import progress_bars, say

Scale = Literal["smoke", "quick", "paper"]


def reproduce(
    name: Annotated[
        str, typer.Argument(help="table1 to table7, figure1 to figure10, all, or jcpot.")
    ],
    scale: Annotated[
        Scale, typer.Option(help="A few steps, a trial of minutes, or the paper's protocol.")
    ] = "quick",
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
    device: Device = "auto",
) -> None:
    """Rerun a table or figure of the papers behind unknot.

    Scenarios whose data is not at hand are left out, with a note on how to get it. Finished
    runs are skipped, so the same command resumes after an interruption.
    """
    if name == "jcpot":
        from unknot.experiments._jcpot import reproduce_jcpot

        out.mkdir(parents=True, exist_ok=True)
        with progress_bars():
            markdown = reproduce_jcpot(out, scale, data_dir)
        show(markdown, out, 0)
        return

    from unknot.experiments._conduct import conduct
    from unknot.experiments._downloads import MissingDataError
    from unknot.experiments._papers import paper_experiments

    summaries, experiments = [], paper_experiments(name, scale, only or ())
    carry_out = partial(conduct, data_dir=data_dir, n_jobs=jobs, scheduler=scheduler, device=device)
    for stem, experiment in experiments.items():
        try:
            with progress_bars():
                summaries.append(carry_out(experiment, out, stem))
        except MissingDataError as error:
            if not summaries and stem == list(experiments)[-1]:
                raise
            say(f"{stem}: {error}")
    if n_missing := sum(summary.n_missing for summary in summaries):
        say(f"{n_missing} run(s) had no data. A table's last section says what to get.")
    markdown = "\n".join(summary.markdown for summary in summaries)
    show(markdown, out, sum(summary.n_failed for summary in summaries))
