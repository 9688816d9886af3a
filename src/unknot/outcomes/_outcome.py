"""All that the engine asks of the thing that is predicted."""

from typing import Protocol, Self

from unknot._typing import Floats, Ints
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import Predictions


class Outcome(Protocol):
    """The engine sees labels only as a few strata, and outputs only as a few cells.

    It compares histograms of those, and guesses each row's stratum. What the strata stand for, and
    how a guess of them becomes a metric, is known only here.
    """

    def strata(self, y: Ints) -> Ints:
        """Each label's stratum."""

    def cells(self, batch: Batch) -> Ints:
        """Each output's cell."""

    def chances(self, batch: Batch) -> Floats:
        """The chance of each stratum in each row, if an output means what it meant."""

    def recalibrated(self, batch: Batch, y: Ints) -> Self:
        """For the population that these weighted, labelled rows stand for."""

    def predictions(self, batch: Batch) -> Predictions:
        """What scores the batch against labels, or against guesses of them."""
