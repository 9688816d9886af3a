"""``unknot run``"""

from pathlib import Path
from typing import Annotated

import typer

from unknot.cli._images import Device
from unknot.cli._terminal import progress_bars, say

DataDir = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="Where the data sets are, or go when downloaded. Default: $UNKNOT_DATA or your cache.",
    ),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for records, tables and plots.")]
Jobs = Annotated[int, typer.Option(metavar="N", help="Runs at a time; -1 for one on each core.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]


def run(
    experiment: Annotated[Path, typer.Argument(metavar="EXPERIMENT.toml")],
    out: Out = Path("results"),
    data_dir: DataDir = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    device: Device = "auto",
) -> None:
    """Run a grid of scenarios, networks, methods and seeds.

    Finished runs are skipped, so the same command resumes after an interruption. The exit code
    is 1 if some runs failed.
    """
    from unknot.experiments._conduct import conduct
    from unknot.experiments._experiment import read_experiment

    grid = read_experiment(experiment)
    with progress_bars():
        summary = conduct(
            grid,
            out,
            experiment.stem,
            data_dir=data_dir,
            n_jobs=jobs,
            scheduler=scheduler,
            device=device,
        )
    show(summary.markdown, out, summary.n_failed + summary.n_missing)


def show(markdown: str, out: Path, n_failed: int) -> None:
    typer.echo(markdown, nl=False)
    say(f"The results are in {out}.")
    if n_failed:
        say(f"{n_failed} run(s) failed. The same command tries them again.")
        raise typer.Exit(1)
