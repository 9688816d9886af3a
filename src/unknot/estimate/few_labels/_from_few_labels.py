"""What a few labels say of an adapted model, in place of the label-free estimates."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from unknot._interval import Interval
from unknot._typing import Array, Floats, Ints
from unknot.estimate._accuracy_estimate import AccuracyEstimate
from unknot.estimate.few_labels._labelled import Labelled
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import Metrics

_WIDENING = 1.25
_Estimate = TypeVar("_Estimate", bound=Interval)


@dataclass(frozen=True, eq=False)
class LabelledTarget:
    """Decisions for the labelled rows must not have been fitted to their labels."""

    labelled: Labelled

    @property
    def mix(self) -> Floats:
        shares = np.array([share.value for share in self.labelled.proportions()])
        return shares / shares.sum()

    def accuracy(self, predicted: Ints, classes: Array) -> AccuracyEstimate:
        guesses, found = self.labelled.guesses, self.labelled.mean(self._right(predicted))
        return AccuracyEstimate.of(found, Batch.of(guesses, predicted), guesses, "labels", classes)

    def cross_fitted_accuracy(self, predicted: Ints, classes: Array) -> AccuracyEstimate:
        return _widened(self.accuracy(predicted, classes))

    def cross_fitted_metrics(self, outputs: Floats, predicted: Ints) -> Metrics:
        metrics = self.labelled.metrics(Batch.of(outputs, predicted).predictions)
        return {name: metric and _widened(metric) for name, metric in metrics.items()}

    def gain(self, after: Ints, before: Ints) -> Interval:
        changed = float(np.mean(after != before))
        found = self.labelled.mean((self._right(after) - self._right(before) + 1) / 2)
        gains = np.clip(
            2 * np.array([found.value, found.low, found.high]) - 1, 0 - changed, changed
        )
        return Interval(*gains.tolist())

    def _right(self, predicted: Ints) -> Floats:
        return np.eye(self.labelled.guesses.shape[1])[predicted]


def _widened(found: _Estimate) -> _Estimate:
    """For a model that learnt from these labels. Its folds share rows, so their errors are not
    independent, and the plain interval is too narrow (Bates, Hastie and Tibshirani, 2021)."""
    low, high = (found.value + _WIDENING * (x - found.value) for x in (found.low, found.high))
    return replace(found, low=max(low, 0.0), high=min(high, 1.0))
