"""``unknot adapt``: read, fit, predict, summarise and write, whatever the kind of input."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from unknot import io, persist
from unknot.jobs import _record
from unknot.jobs._decision import ThresholdedModel
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.inputs import Fitting, read_task
from unknot.results import Commands

RESULTS = ("predictions.csv", "report.html", "summary.json", "model.unknot")


def adapt(
    source_paths: Sequence[str],
    target_path: str,
    reading: io.Reading,
    fitting: Fitting,
    out: Path,
    typed: Sequence[str] = (),
) -> Summary | None:
    """Write every file of ``RESULTS`` into ``out``, or none. Under torchrun, only rank 0 does.

    ``typed`` is the command line, which the next steps repeat with more options.
    """
    io.refuse_overwriting(
        [*source_paths, target_path, *fitting.labels], [out / name for name in RESULTS]
    )
    with _record.collecting_warnings() as cautions:
        with stage("Reading the files"):
            task = read_task(source_paths, target_path, reading, fitting)
        decision = task.decision  # Every rank refuses a bad one, before the slow part.
        if not task.writes:
            task.fit()
            return None

        with io.staged(out) as folder:
            fitted = task.fit()
            saved = fitted if decision.threshold is None else ThresholdedModel(fitted, decision)
            persist.save(saved, folder / "model.unknot")
            # The model is final before the target's own labels are read.
            with (folder / "predictions.csv").open("wb") as file:
                summary, pictures = task.apply(file)
            with stage("Writing the report"):
                model = str(out / "model.unknot")
                picker = None if summary.verdict.whole.adapted is None else model
                summary = replace(
                    summary,
                    model=model,
                    label_files=list(fitting.labels),
                    targets=[summary.target or target_path],
                    commands=Commands(typed, target_path, picker, fitting.labels)
                    if typed
                    else None,
                    warnings=cautions,
                )
                shown = pictures if fitting.examples else pictures.without_examples()
                _record.write_results(folder, summary, shown)
    return summary
