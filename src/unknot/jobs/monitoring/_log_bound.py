"""The entanglement bounds of a model that is known only by its log."""

import numpy as np

from unknot._labels import MISSING
from unknot._typing import Ints
from unknot.bounds import Diagnosis, diagnose
from unknot.data import resample, sample_rows
from unknot.jobs._bound import diagnose_outputs
from unknot.jobs.monitoring._logs import Log, class_names
from unknot.monitor import Monitor
from unknot.results import Assessment, with_few_labels

_MOST_ROWS = 500_000


def diagnose_logs(
    monitor: Monitor,
    source: Log | None,
    targets: list[Log],
    y: Ints,
    unknown: list[str],
    check: Assessment,
    loss: str | None,
) -> tuple[Diagnosis, list[tuple[str, str]]]:
    """``y`` and the first target's batch hold the rows of all the files."""
    if monitor.task == "regression":
        old, new = monitor.reference_.batch, targets[0].batch
        old = source.batch if source else old.take(resample(old.weights, seed=0))
        known = np.where((y != MISSING) & bool(check.measured), new.outcomes, np.nan)
        return diagnose(old.amounts, old.outcomes, new.amounts, known, loss=loss or "absolute"), []
    if source and source.labels:
        own = sample_rows(len(source.lines), _MOST_ROWS, seed=0).rows
        outputs, codes = source.batch.outputs[own], source.labels.codes[own]
    else:
        own = resample(monitor.reference_.batch.weights, seed=0)
        outputs, codes = monitor.reference_.batch.outputs[own], monitor.reference_.y[own]
    rows = sample_rows(len(y), _MOST_ROWS, seed=0).rows
    starts = np.cumsum([0, *(len(log.lines) for log in targets)])

    def in_source(row: int) -> str:
        return source.table.place(source.lines[own[row]]) if source else "the monitor's reference"

    def in_target(row: int) -> str:
        file = int(np.searchsorted(starts, rows[row], side="right")) - 1
        return targets[file].table.place(targets[file].lines[rows[row] - starts[file]])

    labelled, has_labels = check.labelled, bool(np.any(y[rows] != MISSING))
    found, places = diagnose_outputs(
        outputs,
        codes,
        targets[0].batch.outputs[rows],
        y[rows] if check.measured and has_labels else None,
        class_names(monitor) + unknown,
        (in_source, in_target),
        target_proportions=check.estimated_proportions.values,
        loss=loss or "euclidean",
    )
    if labelled and check.n_labelled < check.n_rows:
        found = with_few_labels(found, outputs, codes, targets[0].batch.outputs, labelled)
    return found, places
