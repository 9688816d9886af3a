"""How far the estimates missed on sources that were left out, and what that does to the next."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unknot._interval import Interval
from unknot._storable import storable
from unknot.estimate._guess import Guess, Guesser
from unknot.estimate._ranges import guessed_accuracy
from unknot.outcomes._batch import Batch
from unknot.outcomes._tilting import agreement, log_odds_for_accuracy

_CARRIED = 0.5
"""Of the bias on a few sources, the share that is taken to recur. The rest is their own."""


@storable("estimate.misses")
@dataclass(frozen=True)
class Misses:
    """In accuracy, or in the logarithm of a regressor's absolute error.

    Attributes
    ----------
    bias : the mean of the truth less the estimate.
    worst : the largest error that lay outside its range, or 0. The next range reaches that far.
    """

    bias: float = 0.0
    worst: float = 0.0

    @classmethod
    def of(cls, trials: list[tuple[Interval, float]], as_ratios: bool = False) -> Self:
        """From each estimate and its truth."""
        if not trials:
            return cls()
        figures = np.transpose([(x.low, x.value, x.high, truth) for x, truth in trials])
        low, value, high, truth = np.log(figures + 1e-300) if as_ratios else figures
        outside = np.abs(truth - value)[(truth < low) | (truth > high)]
        return cls(float(np.mean(truth - value)), float(outside.max(initial=0)))

    def correction(self, is_shifted: bool) -> float:
        """Where nothing has shifted and every range held, the bias is only luck."""
        return _CARRIED * self.bias if is_shifted or self.worst else 0.0

    def applied(self, guesser: Guesser, guess: Guess, judged: Batch, is_shifted: bool) -> Guesser:
        """``guess`` is the guesser's, for the decisions that are ``judged``."""
        favour, chances = guesser.favour, guess.posteriors
        if change := self.correction(is_shifted):
            accuracy = agreement(chances, judged.decisions, judged.weights)
            wanted = float(np.clip(accuracy + change, accuracy / 2, (1 + accuracy) / 2))
            favour += log_odds_for_accuracy(chances, judged.decisions, wanted, judged.weights)
        own = guessed_accuracy(judged.decisions, judged.weights, guess).width / 2
        lacking = max(self.worst**2 - own**2, 0)
        return replace(
            guesser, favour=favour, allowance=float(np.sqrt(guesser.allowance**2 + lacking))
        )
