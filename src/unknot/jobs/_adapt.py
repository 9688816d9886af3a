"""``unknot adapt``: read, fit, predict, summarise and write, whatever the kind of input."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unknot import io, persist
from unknot._labels import MISSING
from unknot._typing import Array
from unknot.jobs import _record, _scores
from unknot.jobs._decision import Decision, ThresholdedModel
from unknot.jobs._predict import PredictionWriter
from unknot.jobs._regression import adapt_amounts
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.inputs import AdaptTask, Fit, Fitting, TableTask, read_task
from unknot.report import Pictures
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
        if not task.writes:
            Decision.among(
                task.classes, fitting.threshold, fitting.positive
            )  # Fails as rank 0 does.
            task.fit()
            return None

        with io.staged(out) as folder:
            if isinstance(task, TableTask) and not task.classes:
                summary, pictures = adapt_amounts(task, folder)
            else:
                summary, pictures = _adapt_classes(task, fitting, folder)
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


def _adapt_classes(task: AdaptTask, fitting: Fitting, folder: Path) -> tuple[Summary, Pictures]:
    decision = Decision.among(task.classes, fitting.threshold, fitting.positive)
    fit = task.fit()
    _save(fit.model, decision, folder / "model.unknot")
    # The model is final before the target's own labels are read.
    labels = task.read_labels()
    with (folder / "predictions.csv").open("wb") as file:
        writer = PredictionWriter(file, task.classes, decision, fitting.unknown)
        predicted = _predict(fit, writer, decision, labels, len(task.classes))
    with stage("Assessing"):
        summary, found = task.describe(), fit.assess(decision)
        summary = _scores.compare(summary, found, labels, task.given, predicted)
        return fit.explain(summary, predicted.decisions, labels)


def _save(model: Any, decision: Decision, path: Path) -> None:
    persist.save(model if decision.threshold is None else ThresholdedModel(model, decision), path)


def _predict(
    fit: Fit, writer: PredictionWriter, decision: Decision, labels: io.Labels | None, n_classes: int
) -> _scores.Predicted:
    """Write every prediction, and keep what the labels can score."""
    decisions: list[Any] = []
    unadapted: list[Any] = []
    n_scored = 0
    n_labelled = np.count_nonzero(labels.codes != MISSING) if labels else 0
    scores: Array = np.empty((n_labelled, n_classes), np.float32)
    for batch in fit.predict(decision, unadapted=labels is not None):
        if labels and batch.unadapted is not None:
            codes = labels.codes[writer.rows : writer.rows + len(batch.proba)]
            unadapted.append(decision.of(batch.unadapted).astype(np.int16))
            labelled = batch.proba[codes != MISSING]
            scores[n_scored : n_scored + len(labelled)] = labelled
            n_scored += len(labelled)
        decisions.append(decision.of(batch.proba).astype(np.int16))
        writer(batch)
    after, before = (np.concatenate(x or [[]]) for x in (decisions, unadapted))
    return _scores.Predicted(after, before, scores[:n_scored])
