"""Classes as an `Outcome`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, Ints, normalised, totals
from unknot.data._problem import RARE
from unknot.data._sampling import effective_rows
from unknot.outcomes._batch import Batch
from unknot.outcomes._calibration import Calibration
from unknot.outcomes._metrics import Predictions

_BANDS, _ROWS_PER_BAND = 8, 100


@storable("outcomes.classes", shapes={"edges": f"classes {_BANDS - 1}"})
@dataclass(frozen=True, eq=False)
class Classes:
    """A stratum is a class. A cell is a decision, and a band of the confidence in it.

    Attributes
    ----------
    edges : for each decision, the confidences that divide its bands, padded with 1.
    corrections : for each cell and class, the labels seen there over those that the calibration
        expected. They learn what no temperature can: a decision that knows more than the score,
        rounding, or a score that is no probability.
    """

    calibration: Calibration
    edges: Floats
    corrections: Floats | None = None

    @classmethod
    def learn(cls, batch: Batch, y: Ints) -> Self:
        counts = np.bincount(y, minlength=batch.n_classes)
        # A bias would rule out a class only because the labelled rows lack it.
        calibration = Calibration.fit([batch.outputs], y, batch.weights, counts.min() >= RARE)
        # Each class has an equal say in the bands, so that a rare one's scores are resolved.
        say = batch.weights / totals(y, batch.weights)[y] * np.minimum(counts, _ROWS_PER_BAND)[y]
        edges = np.ones((batch.n_classes, _BANDS - 1))
        for decision in np.unique(batch.decisions):
            rows = batch.decisions == decision
            n_bands = int(np.clip(effective_rows(batch.weights[rows]) // _ROWS_PER_BAND, 1, _BANDS))
            edges[decision, : n_bands - 1] = np.quantile(
                batch.outputs[rows, decision],
                np.arange(1, n_bands) / n_bands,
                method="inverted_cdf",
                weights=say[rows],
            )
        return cls(calibration, edges).recalibrated(batch, y)

    @classmethod
    def at_face_value(cls, n_classes: int) -> Self:
        return cls(Calibration.identity(n_classes), np.ones((n_classes, _BANDS - 1)))

    def strata(self, y: Ints) -> Ints:
        return y

    def cells(self, batch: Batch) -> Ints:
        confidence = batch.outputs[np.arange(len(batch)), batch.decisions]
        bands = np.sum(confidence > self.edges.T.take(batch.decisions, axis=1), 0, np.int8)
        return batch.decisions * _BANDS + bands

    def chances(self, batch: Batch) -> Floats:
        calibrated = self.calibration.apply([batch.outputs])
        if self.corrections is None:
            return calibrated
        return normalised(calibrated * self.corrections.T.take(self.cells(batch), axis=1).T)

    def recalibrated(self, batch: Batch, y: Ints) -> Self:
        """With weights for a new population, this is PAPE's recalibration (arXiv 2401.08348)."""
        weights = batch.weights * effective_rows(batch.weights) / batch.weights.sum()
        cells, n_classes = self.cells(batch), batch.n_classes
        n_cells, calibrated = _BANDS * n_classes, self.calibration.apply([batch.outputs])
        seen = totals(cells * n_classes + y, weights, n_cells * n_classes)
        expected = np.column_stack([totals(cells, weights * p, n_cells) for p in calibrated.T])
        # One imaginary row of each class keeps a sparse cell near the calibration.
        return replace(self, corrections=(seen.reshape(expected.shape) + 1) / (expected + 1))

    def predictions(self, batch: Batch) -> Predictions:
        return batch.predictions
