"""Numbers as an `Outcome`."""

from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.bounds._diagnose import diagnose
from unknot.outcomes._batch import Batch
from unknot.outcomes._error_metrics import ERROR_METRICS, measured_errors
from unknot.outcomes._metrics import Metrics
from unknot.outcomes._outcome import SHAPES, Outcome

OTHER_SCALE = 10.0
"""Outcomes that vary this many times more than others, or less, may be in another unit."""


@storable("outcomes.numbers", shapes=SHAPES)
class Numbers(Outcome):
    """A stratum is a range of the outcome, as `Amounts` cuts it."""

    metrics = ERROR_METRICS

    def truth(self, batch: Batch, y: Ints) -> Array:
        return batch.outcomes

    def said(self, batch: Batch) -> Floats:
        return batch.amounts

    def scores(self, batch: Batch, truth: Array) -> Array:
        return abs(batch.amounts - truth)

    def losses(self, batch: Batch, truth: Array) -> Floats:
        return self.scores(batch, truth)

    def measured(self, batch: Batch, y: Ints) -> Metrics:
        return measured_errors(batch.amounts, batch.outcomes, batch.weights)

    def points(self, batch: Batch, truth: Array) -> tuple[Floats, Floats]:
        return batch.amounts[:, None], truth[:, None]

    def entanglement(self, rest: Batch, y: Array, batch: Batch, truth: Array) -> float | None:
        return diagnose(rest.amounts, y, batch.amounts, truth, loss="absolute").label_entanglement

    def is_miscoded(self, rest: Batch, y: Array, batch: Batch, truth: Array) -> bool | None:
        """The model expects such rows to vary as much as any, and their outcomes do not."""
        if 1 / OTHER_SCALE < truth.std() / (y.std() + 1e-300) < OTHER_SCALE:
            return None
        return bool(1 / 3 < batch.amounts.std() / (rest.amounts.std() + 1e-300) < 3)
