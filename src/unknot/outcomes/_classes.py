"""Classes as an `Outcome`."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.bounds._coupling import Coupling
from unknot.bounds._diagnose import diagnose
from unknot.bounds._losses import geometry_of
from unknot.bounds._pooling import pooled_entanglement
from unknot.bounds._sample import merge_rows
from unknot.data._sampling import sample_rows
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import METRICS, Metrics, brier, label_mass, measured_metrics
from unknot.outcomes._outcome import SHAPES, Outcome

_COUPLED_ROWS = 600


@storable("outcomes.classes", shapes=SHAPES)
class Classes(Outcome):
    """A stratum is a class."""

    metrics = METRICS

    def truth(self, batch: Batch, y: Ints) -> Array:
        return y

    def said(self, batch: Batch) -> Floats:
        return batch.outputs

    def scores(self, batch: Batch, truth: Array) -> Array:
        return batch.decisions == truth

    def losses(self, batch: Batch, truth: Array) -> Floats:
        return brier(batch.outputs, truth)

    def measured(self, batch: Batch, y: Ints) -> Metrics:
        return measured_metrics(batch.predictions, batch.mass(y))

    def points(self, batch: Batch, truth: Array) -> tuple[Floats, Floats]:
        return batch.outputs, label_mass(truth, batch.n_classes)

    def entanglement(self, rest: Batch, y: Array, batch: Batch, truth: Array) -> float | None:
        if batch.n_classes == 2:
            return diagnose(rest.outputs, y, batch.outputs, truth, np.arange(2)).label_entanglement
        # An assignment between two draws of one size saves importing POT, which takes seconds.
        new = sample_rows(len(batch), min(_COUPLED_ROWS, len(rest)), seed=0).rows
        copies = min(_COUPLED_ROWS, len(rest)) // len(new)
        old = sample_rows(len(rest), copies * len(new), seed=0).rows
        source, members = merge_rows(rest.outputs[old], y[old])
        target, atoms = merge_rows(batch.outputs[new], truth[new])
        atoms = np.repeat(atoms, copies)
        costs = cdist(source.points[members], target.points[atoms])
        rows, columns = linear_sum_assignment(costs)
        mass, cost = np.full(len(rows), 1 / len(rows)), float(costs[rows, columns].mean())
        plan = Coupling(source, target, members[rows], atoms[columns], mass, cost)
        return pooled_entanglement(plan, geometry_of("euclidean", batch.n_classes)).value

    def is_miscoded(self, rest: Batch, y: Array, batch: Batch, truth: Array) -> bool | None:
        """Rows that were chosen by their one class would score as that class does."""
        if np.ptp(truth):
            return None
        now, scores = batch.outputs[:, truth[0]], rest.outputs[:, truth[0]]
        if (y == truth[0]).all() or not (y == truth[0]).any():
            return False
        chosen = scores[y == truth[0]].mean()
        lacking = chosen - now.mean()
        return bool(lacking > max((chosen - scores.mean()) * 0.75, 4 * now.std() / len(now) ** 0.5))
