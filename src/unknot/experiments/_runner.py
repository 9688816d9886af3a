"""Carrying out the runs that have no record yet: here, in local processes, or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from unknot._cluster import connect
from unknot._errors import InputError
from unknot._parallel import as_finished
from unknot._progress import track
from unknot.experiments._records import Records
from unknot.experiments._run import Run, RunResult, execute


def complete(
    runs: Sequence[Run],
    records: Records,
    data_dir: Path,
    *,
    n_jobs: int = 1,
    scheduler: str | None = None,
    device: str = "auto",
) -> None:
    """Give every run a record. Each is written as its run ends, so a kill loses none."""
    if n_jobs == 0:
        raise InputError("The number of jobs must be positive, or -1 for one on each core.")
    pending = [run for run in runs if not records.is_finished(run)]
    carry_out = partial(execute, data_dir=data_dir, device=device)
    with connect(scheduler) as client:
        is_local = client is None and n_jobs == 1
        lost = RunResult(error="Every worker that tried this run died. Check its memory.")
        finished = (
            _in_turn(carry_out, pending)
            if is_local
            else as_finished(carry_out, pending, n_jobs, lost)
        )
        for index, outcome in track(finished, "Runs", len(pending)):
            records.write(pending[index], outcome)


def _in_turn(
    carry_out: Callable[[Run], RunResult], runs: list[Run]
) -> Iterator[tuple[int, RunResult]]:
    missing: dict[str, RunResult] = {}  # A download that failed is not tried again for every run.
    for index, run in enumerate(runs):
        outcome = missing.get(run.scenario) or carry_out(run)
        if outcome.missing_data:
            missing[run.scenario] = outcome
        yield index, outcome
