"""From an experiment to its records, table and plots."""

from dataclasses import dataclass
from pathlib import Path

from unknot._atomic import write_text
from unknot._errors import InputError
from unknot.experiments import _plots, _tables
from unknot.experiments._downloads import MissingDataError, default_data_dir
from unknot.experiments._experiment import Experiment
from unknot.experiments._records import Records
from unknot.experiments._results import cells, collect
from unknot.experiments._runner import complete


@dataclass(frozen=True)
class ExperimentSummary:
    markdown: str
    n_failed: int
    """Runs that began and went wrong."""
    n_missing: int
    """Runs whose data was not there."""


def conduct(
    experiment: Experiment,
    out: Path,
    name: str,
    *,
    data_dir: Path | None = None,
    n_jobs: int = 1,
    scheduler: str | None = None,
    device: str = "auto",
) -> ExperimentSummary:
    """Finish the runs, then write ``name``.md and its plots in ``out``, from the records alone.

    Experiments that share ``out`` share the runs that they have in common.
    """
    data_dir = (data_dir or experiment.data_dir or default_data_dir()).resolve()
    records = Records(out / "records")
    out.mkdir(parents=True, exist_ok=True)
    complete(experiment.runs, records, data_dir, n_jobs=n_jobs, scheduler=scheduler, device=device)

    results = collect(experiment, records)
    markdown = _tables.markdown(experiment, results)
    write_text(out / f"{name}.md", markdown)
    failures = [outcome for cell in cells(results) for _, outcome in cell.failed]
    if not (finished := [pair for cell in cells(results) for pair in cell.finished]):
        only_data = all(outcome.missing_data for outcome in failures)
        raise (MissingDataError if only_data else InputError)(
            f"No run finished. {failures[0].error}"
        )
    _plots.save(_plots.scatter(results), out / f"{name}-entanglement.png")
    if experiment.plot:
        _plots.save(_plots.curves(results, experiment.plot), out / f"{name}-curves.png")
    run, outcome = finished[0]
    if experiment.show_pairs and outcome.pairs:
        source, target = run.data(data_dir)
        _plots.save(
            _plots.pairs(source.test, target.test, outcome.pairs), out / f"{name}-pairs.png"
        )
    n_missing = sum(outcome.missing_data for outcome in failures)
    return ExperimentSummary(markdown, len(failures) - n_missing, n_missing)
