"""``unknot proportions``: the target's class mix, with intervals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import unknot
from unknot import io
from unknot._cluster import connect
from unknot._errors import InputError
from unknot.jobs._record import collecting_warnings
from unknot.jobs._scores import count_labels
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.inputs import Fitting, Tables


def proportions(
    source_paths: Sequence[str], target_path: str, reading: io.Reading, fitting: Fitting
) -> Summary:
    with collecting_warnings() as cautions:
        with stage("Reading the files"):
            tables = Tables(source_paths, target_path, reading, fitting)
        sources, target = tables.sources, tables.target
        if not sources.classes:
            raise InputError(
                f"{sources.schema.label!r} holds amounts, which have no class mix. Use unknot "
                "adapt, or choose a column of classes with --label."
            )
        for _ in target.encoder.frames():  # Counts the missing cells.
            pass
        X: Any = sources.declared()
        with connect(fitting.scheduler), stage("Estimating"):
            mix = unknot.estimate_proportions(
                X,
                sources.y,
                target.X,
                sources.domains,
                method=fitting.method,
                random_state=fitting.seed,
                sample_weight=sources.weights,
            )
        labels = target.read_labels(sources.classes)
        summary = count_labels(tables.describe(), labels)
        return replace(summary, command="proportions", mix=mix, warnings=cautions)
