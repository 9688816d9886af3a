"""An estimate of accuracy, made from a guess of the target's labels."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from unknot._interval import Interval
from unknot._plain import plain
from unknot._storable import storable
from unknot._typing import Array, Floats
from unknot.estimate._guess import Guess
from unknot.estimate._ranges import guessed_accuracy
from unknot.outcomes._batch import Batch
from unknot.outcomes._tilting import with_accuracy
from unknot.report import Readable, figure


@storable("adapt.accuracy_estimate")
@dataclass(frozen=True, eq=False)
class AccuracyEstimate(Interval, Readable):
    """A classifier's accuracy on the target, as an `Interval` with the confusion matrix behind it.

    Attributes
    ----------
    value, low, high : float
        The estimate and its range, as fractions.
    method : str
        The method that made it.
    classes : ndarray
        The labels, in the order of every array here.
    confusion : ndarray
        The estimated share of target rows with each true (row) and predicted (column) class. Its
        diagonal sums to ``value``.
    new_rows : ndarray or None
        Where a new class is announced, the row of ``confusion`` that it would have.
    """

    method: str
    classes: Array = field(repr=False)
    confusion: Floats = field(repr=False)
    new_rows: Floats | None = field(default=None, repr=False)
    _plotted = ("recall", "precision", "f1")

    @classmethod
    def guessed(
        cls, batch: Batch, guess: Guess, classes: Array, found: Interval | None = None
    ) -> Self:
        """``found`` is that guess's accuracy, if it is at hand."""
        found = found or guessed_accuracy(batch.decisions, batch.weights, guess)
        return cls.of(found, batch, guess.whole.posteriors, "auto", classes)

    @classmethod
    def of(
        cls, found: Interval, batch: Batch, chances: Floats, method: str, classes: Array
    ) -> Self:
        """The ``chances`` are made more or less sure of the decisions, to give that value."""
        mass = batch.weights[:, None] * with_accuracy(
            chances, batch.decisions, found.value, batch.weights
        )
        confusion = batch.predictions.confusion(mass / mass.sum())
        known, new = np.split(confusion[:, : len(classes)], [len(classes)])
        new_rows = new.sum(axis=0) if len(new) else None
        return cls(found.value, found.low, found.high, method, classes, known, new_rows)

    @property
    def recall(self) -> Floats:
        """Per class; NaN for a class that seems absent."""
        return _ratio(self.confusion.diagonal(), self.confusion.sum(axis=1))

    @property
    def precision(self) -> Floats:
        """Per class; NaN for a class that is never predicted."""
        return _ratio(self.confusion.diagonal(), self._predicted)

    @property
    def f1(self) -> Floats:
        return _ratio(2 * self.confusion.diagonal(), self._predicted + self.confusion.sum(axis=1))

    @property
    def _predicted(self) -> Floats:
        return self.confusion.sum(axis=0) + (0 if self.new_rows is None else self.new_rows)

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self) | {name: getattr(self, name) for name in self._plotted})

    def __str__(self) -> str:
        return f"Accuracy is estimated at {figure(self)}."

    def _table(self) -> dict[str, Any]:
        return {"class": self.classes.tolist()} | {n: getattr(self, n) for n in self._plotted}


def _ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)
