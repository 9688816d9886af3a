"""All that the engine asks of the thing that is predicted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from unknot._typing import Array, Floats, Ints, normalised, totals
from unknot.data._problem import RARE
from unknot.data._sampling import effective_rows
from unknot.outcomes._batch import Batch
from unknot.outcomes._calibration import Calibration
from unknot.outcomes._metrics import Metrics

_BANDS, _ROWS_PER_BAND = 8, 100
SHAPES = {"edges": f"classes {_BANDS - 1}"}


@dataclass(frozen=True, eq=False)
class Outcome(ABC):
    """The tests of shift see a label only as a stratum, and an output only as a cell: the stratum
    that was decided, and a band of the confidence in it.

    What the strata stand for, and how a model is scored, is known to `Classes` and `Numbers`.
    There, ``truth`` is each row's class or number.

    Attributes
    ----------
    edges : for each decision, the confidences that divide its bands, padded with 1.
    corrections : for each cell and stratum, the labels seen there over those that the calibration
        expected. They learn what no temperature can: a decision that knows more than the score,
        rounding, or a score that is no probability.
    """

    metrics: ClassVar[tuple[str, ...]]
    """Their names. The first is the mean of `scores`."""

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

    def score(self, batch: Batch, truth: Array) -> float:
        return float(np.average(self.scores(batch, truth), weights=batch.weights))

    @abstractmethod
    def truth(self, batch: Batch, y: Ints) -> Array:
        """Of labelled rows, whose strata are ``y``."""

    @abstractmethod
    def said(self, batch: Batch) -> Floats:
        """The outputs as the model gave them."""

    @abstractmethod
    def scores(self, batch: Batch, truth: Array) -> Array:
        """Whether each row is right, or how far off it is."""

    @abstractmethod
    def losses(self, batch: Batch, truth: Array) -> Floats:
        """For each row, one by which two models can be compared."""

    @abstractmethod
    def measured(self, batch: Batch, y: Ints) -> Metrics:
        """From a label in every row."""

    @abstractmethod
    def points(self, batch: Batch, truth: Array) -> tuple[Floats, Floats]:
        """The outputs and the labels, as rows in one space."""

    @abstractmethod
    def entanglement(self, rest: Batch, y: Array, batch: Batch, truth: Array) -> float | None:
        """Between some labelled rows and others."""

    @abstractmethod
    def is_miscoded(self, rest: Batch, y: Array, batch: Batch, truth: Array) -> bool | None:
        """Of labels that look odd in themselves, whether the outputs fail to bear them out. None
        if they do not look odd."""
