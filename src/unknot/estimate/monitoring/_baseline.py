"""The labelled rows that a batch is compared with, and the chance of each class that they teach."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, Ints, normalised, totals
from unknot.estimate.monitoring._batch import Batch
from unknot.learners._calibration import Calibration
from unknot.learners._reference import Reference
from unknot.shift.class_mix._histograms import Histograms, effective_rows

_BANDS, _ROWS_PER_BAND = 8, 100


@storable("estimate.baseline", shapes={"edges": f"classes {_BANDS - 1}"}, indices={"y": "classes"})
@dataclass(frozen=True, eq=False)
class Baseline:
    """Labelled rows, sorted into cells: a decision, and a band of the confidence in it.

    Attributes
    ----------
    edges : ndarray
        For each decision, the confidences that divide its bands, padded with 1.
    surprise : float or None
        How far late labels have lately been from what was expected. None before any came.
    """

    batch: Batch
    y: Ints
    calibration: Calibration
    edges: Floats
    surprise: float | None = None

    @classmethod
    def of(cls, batch: Batch, y: Ints, calibration: Calibration | None = None) -> Self:
        if calibration is None:
            calibration = Calibration.fit([batch.outputs], y, batch.weights)
        # Each class has an equal say in the bands, so that a rare one's scores are resolved.
        counts = np.bincount(y)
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
        return cls(batch, y, calibration, edges)

    @classmethod
    def learn(cls, batch: Batch, y: Ints) -> tuple[Self, Ints]:
        """From any number of unweighted rows. Also gives the rows that were kept."""
        reference = Reference.from_outputs(np.arange(batch.n_classes), batch.outputs, y)
        sample = batch.take(reference.rows, reference.weights)
        return cls.of(sample, reference.y, reference.calibration), reference.rows

    @cached_property
    def proportions(self) -> Floats:
        return totals(self.y, self.batch.weights, len(self.edges)) / self.batch.weights.sum()

    def cells(self, batch: Batch) -> Ints:
        confidence = batch.outputs[np.arange(len(batch)), batch.decisions]
        bands = np.sum(confidence > self.edges.T.take(batch.decisions, axis=1), 0, np.int8)
        return batch.decisions * _BANDS + bands

    def histograms(
        self, batch: Batch, feature: int | None = None, factors: Floats | float = 1.0
    ) -> Histograms:
        """Over the cells, or over one feature's bins. ``factors`` reweight the baseline's rows."""
        if feature is None:
            own, other = self._cells, self.cells(batch)
        else:
            own, other = self.batch.bins[:, feature], batch.bins[:, feature]
        return Histograms.of(
            own, self.y, self.batch.weights * factors, batch.n_classes, other, batch.weights
        )

    def posteriors(self, batch: Batch, factors: Floats | float = 1.0) -> Floats:
        """The calibrated outputs, corrected in each cell by the labels that were seen there.

        The correction learns what no temperature can: a decision that knows more than the score,
        rounding, or a score that is no probability. With ``factors`` that reweight the baseline's
        rows, it recalibrates for a new population, as PAPE does (arXiv 2401.08348).
        """
        weights, cells = self.batch.weights * factors, self._cells
        weights *= effective_rows(weights) / weights.sum()
        n_cells, n_classes = _BANDS * batch.n_classes, batch.n_classes
        seen = totals(cells * n_classes + self.y, weights, n_cells * n_classes)
        expected = np.column_stack([totals(cells, weights * p, n_cells) for p in self._chances.T])
        # One imaginary row of each class keeps a sparse cell near the calibration.
        ratios = (seen.reshape(expected.shape) + 1) / (expected + 1)
        corrections = ratios.T.take(self.cells(batch), axis=1).T
        return normalised(self.calibration.apply([batch.outputs]) * corrections)

    @cached_property
    def _cells(self) -> Ints:
        return self.cells(self.batch)

    @cached_property
    def _chances(self) -> Floats:
        return self.calibration.apply([self.batch.outputs])
