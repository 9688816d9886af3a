"""``unknot proportions``: the target's class mix, with intervals."""

from collections.abc import Sequence
from dataclasses import replace

from unknot import io
from unknot._errors import InputError
from unknot.jobs._record import collecting_warnings
from unknot.jobs._scores import count_labels
from unknot.jobs._stage import stage
from unknot.jobs._summary import Summary
from unknot.jobs.inputs import Fitting, TableTask


def proportions(
    source_paths: Sequence[str], target_path: str, reading: io.Reading, fitting: Fitting
) -> Summary:
    with collecting_warnings() as cautions:
        with stage("Reading the files"):
            task = TableTask(source_paths, target_path, reading, fitting)
        if not task.classes:
            raise InputError(
                f"{task.sources.schema.label!r} holds amounts, which have no class mix. Use unknot "
                "adapt, or choose a column of classes with --label."
            )
        mix = task.estimate_proportions()
        labels = task.read_labels()
        summary = count_labels(task.describe(), labels)
        return replace(summary, command="proportions", mix=mix, warnings=cautions)
