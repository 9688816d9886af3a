"""An experiment's records, arranged in the cells of its table."""

from dataclasses import dataclass, field

import numpy as np

from unknot._typing import Floats
from unknot.experiments._experiment import Experiment
from unknot.experiments._records import Records
from unknot.experiments._run import Run, RunResult


@dataclass
class Cell:
    """The runs of one method in one row."""

    runs: list[Run] = field(default_factory=list)
    finished: list[tuple[Run, RunResult]] = field(default_factory=list)
    failed: list[tuple[Run, RunResult]] = field(default_factory=list)
    published: float | None = None

    @property
    def oracle(self) -> bool:
        return any(outcome.oracle for _, outcome in self.finished)

    def by_seed(self, figure: str) -> Floats:
        """One value for each seed: the mean, where a row pools several scenarios."""
        values: dict[int, list[float | None]] = {}
        for run, outcome in self.finished:
            values.setdefault(run.seed, []).append(outcome.figures.get(figure))
        return np.array([np.array(pooled, float).mean() for pooled in values.values()])


Results = dict[str, dict[str, Cell]]
"""Cells by row and by column, in the order of the experiment file."""


def collect(experiment: Experiment, records: Records) -> Results:
    results: Results = {}
    for entry in experiment.entries:
        cell = results.setdefault(entry.row, {}).setdefault(entry.column, Cell())
        cell.runs.append(entry.run)
        cell.published = entry.published
        if (outcome := records.outcome(entry.run)) is not None:
            (cell.failed if outcome.error else cell.finished).append((entry.run, outcome))
    return results


def cells(results: Results) -> list[Cell]:
    return [cell for row in results.values() for cell in row.values()]


def entanglement_and_accuracy(outcomes: list[RunResult]) -> tuple[Floats, Floats]:
    entanglement = [outcome.figures["label_entanglement"] for outcome in outcomes]
    return np.array(entanglement), np.array([o.figures["target_accuracy"] for o in outcomes])


def in_units(figure: str, values: Floats) -> Floats:
    """Accuracies are recorded as fractions and shown in per cent."""
    return 100 * values if figure.endswith("accuracy") else values
