"""Score a classifier's decisions against the guesses of the target's labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.data._matrix import Matrix
from unknot.estimate._accuracy_estimate import AccuracyEstimate, agreement, sampling_margin
from unknot.shift._adapted import Guesses

_LOST_LIFT = 0.1
_ONE_SIDED = 1.645


@storable("estimate.gain")
@dataclass(frozen=True)
class Gain:
    """Accuracy on the target after adapting, less accuracy before.

    Attributes
    ----------
    value, low, high : float
        The estimate and its range, as fractions. Adapting is advised only where ``low`` is above 0.
    """

    value: float
    low: float
    high: float

    def to_dict(self) -> dict[str, float]:
        """The three fields."""
        return dict(vars(self))


@dataclass(frozen=True, eq=False)
class Judge:
    """The guesses, for some rows of the target."""

    guesses: Guesses
    each: dict[str, Floats]

    @classmethod
    def of(cls, guesses: Guesses, X: Matrix, rows: Any) -> Self:
        return cls(guesses, guesses.each(X, rows))

    @cached_property
    def posteriors(self) -> Floats:
        return self.guesses.with_doubt(self.guesses.pool(self.each))

    def accuracy(self, predicted: Ints, classes: Array) -> AccuracyEstimate:
        posteriors = self.posteriors
        value = agreement(posteriors, predicted)
        signals = {name: agreement(guess, predicted) for name, guess in self.each.items()}
        noise = sampling_margin(value, int(self.guesses.n_source), len(predicted))
        # A shift that fools every account costs accuracy far more often than it adds some.
        lost = self.guesses.severity * _LOST_LIFT + self.guesses.doubt / 2
        fall = lost * max(value - 1 / len(classes), 0) + max(value - min(signals.values()), 0) / 2
        rise = max(max(signals.values()) - value, 0)
        below, above = np.hypot(np.hypot(noise, self.guesses.allowance), [fall, rise])
        estimate = AccuracyEstimate.of(posteriors, predicted, above, "auto", classes, signals)
        return replace(estimate, low=float(max(estimate.value - below, 0)))

    def gain(self, after: Ints, before: Ints) -> Gain:
        """Only rows whose prediction changed can gain or lose. The accounts may differ on those."""
        rows = np.flatnonzero(after != before)
        wins, losses = (self.posteriors[rows, side[rows]] for side in (after, before))
        value, changed = float(np.sum(wins - losses) / len(after)), len(rows) / len(after)
        variance = np.sum(wins + losses - (wins - losses) ** 2) / len(after)
        noise = _ONE_SIDED * np.sqrt(variance * (1 / len(after) + 1 / self.guesses.n_source))
        others = [value, *(agreement(p, after) - agreement(p, before) for p in self.each.values())]
        below, above = np.hypot(noise, np.array([value - min(others), max(others) - value]) / 2)
        return Gain(
            value, float(max(value - below, 0 - changed)), float(min(value + above, changed))
        )
