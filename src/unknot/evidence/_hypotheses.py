"""Rival guesses of a batch's labels. Each holds one thing to be unchanged."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats, normalised
from unknot.learners._reference import Reference
from unknot.outcomes._batch import Batch
from unknot.outcomes._outcome import Outcome
from unknot.outcomes._tilting import agreement, favouring, log_odds_for_accuracy, ratios_for_mix

HYPOTHESES = ("as before", "new mix", "same mix", "same accuracy", "strangers", "chance")


@storable("evidence.hypotheses")
@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Once fitted to a batch, each guess for a row depends on that row alone.

    - as before: an output means what it meant, as under a new population.
    - new mix: each class scores as it did, and their shares have changed.
    - same mix: the outputs have drifted, and behind them the class mix is what it was.
    - same accuracy: the model is as often right, however sure it now seems.
    - strangers: it is wrong wherever it has lost its confidence, as on a class that is new.
    - chance: the outputs say nothing.
    """

    outcome: Outcome
    source_mix: Floats
    to_new_mix: Floats
    to_same_mix: Floats
    to_same_accuracy: float
    to_strangers: float = 0.0

    @classmethod
    def fit(
        cls, reference: Reference, outcome: Outcome, batch: Batch, new_mix: Floats, strangers: float
    ) -> Self:
        chances, old = outcome.chances(batch), reference.proportions
        # What the features tell of the model's errors holds whether or not its scores drifted.
        untold = chances if outcome is reference.outcome else reference.outcome.chances(batch)
        accuracy = reference.accuracy + agreement(chances - untold, batch.decisions, batch.weights)
        log_odds_for = partial(
            log_odds_for_accuracy, chances, batch.decisions, weights=batch.weights
        )
        return cls(
            outcome,
            old,
            (new_mix + 1e-9) / (old + 1e-9),
            ratios_for_mix(chances, batch.weights, old),
            log_odds_for(accuracy),
            log_odds_for(accuracy * (1 - strangers)),
        )

    def guesses(self, batch: Batch) -> dict[str, Floats]:
        chances = self.outcome.chances(batch)
        each = (
            chances,
            normalised(chances * self.to_new_mix),
            normalised(chances * self.to_same_mix),
            favouring(chances, batch.decisions, self.to_same_accuracy),
            favouring(chances, batch.decisions, self.to_strangers),
            np.broadcast_to(self.source_mix, chances.shape),
        )
        return dict(zip(HYPOTHESES, each, strict=True))
