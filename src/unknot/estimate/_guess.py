"""The best guess of a batch's labels, and how far from it the truth may lie."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from unknot._interval import Interval
from unknot._storable import storable
from unknot._typing import Floats
from unknot.data._sampling import effective_rows
from unknot.evidence._hypotheses import Hypotheses
from unknot.outcomes._batch import Batch
from unknot.outcomes._classes import Classes
from unknot.outcomes._tilting import agreement, favouring, with_accuracy

_MOST_NEW, ONLY_TOLD = 10, 1e-4
"""The low end of a new class's share, where only the user's word announces it."""
Reach = dict[str, float]
"""How far a range goes to one side: a multiple of each of the terms that `reach_terms` names."""


@dataclass(frozen=True, eq=False)
class Guess:
    """The chance of each class in each row of a batch.

    Attributes
    ----------
    alternatives : other chances that the evidence allows, by name.
    reaches : for each metric and for a class's "share", how far below and above the range goes.
    extremes : chances that every range must reach in full.
    noise : a metric's variance over that from the batch's labels alone, since the reference is a
        sample too.
    mix_covariance : of the logarithms of the class shares, as far as the guess estimates them.
    novelty, new_share : each row's chance of being of a new class, and their share. All else is
        then for a row that is not.
    """

    posteriors: Floats
    alternatives: dict[str, Floats] = field(default_factory=dict)
    reaches: dict[str, tuple[Reach, Reach]] = field(default_factory=dict)
    extremes: list[Floats] = field(default_factory=list)
    noise: float = 1.0
    mix_covariance: Floats | None = None
    novelty: Floats | None = None
    new_share: Interval | None = None

    @cached_property
    def whole(self) -> "Guess":
        """With any new class in further columns, which no decision is for."""
        if (novelty := self.novelty) is None or (share := self.new_share) is None:
            return self

        def count(share: float) -> int:
            """A mean over classes depends on how many are new. Each may be of the usual size."""
            return int(np.clip(round(self.posteriors.shape[1] * share / (1 - share)), 1, _MOST_NEW))

        def widened(chances: Floats, new: Floats = novelty, n: int = count(share.value)) -> Floats:
            spread = (np.arange(count(share.high)) < n) / n
            return np.c_[chances * (1 - new)[:, None], np.outer(new, spread)]

        most = 1 - (1 - novelty) * (1 - share.high) / (1 - share.value)
        ends = (
            (novelty * share.low / share.value * (share.low > ONLY_TOLD), 1),
            (most, count(share.high)),
        )
        covariance = self.mix_covariance
        return Guess(
            widened(self.posteriors),
            {name: widened(chances) for name, chances in self.alternatives.items()},
            self.reaches,
            [*map(widened, self.extremes), *(widened(self.posteriors, *end) for end in ends)],
            self.noise,
            None if covariance is None else np.pad(covariance, (0, count(share.high))),
        )

    def known(self, weights: Floats) -> Floats:
        """The rows' weights, as far as each is of a known class."""
        return weights if self.novelty is None else weights * (1 - self.novelty)


@storable("estimate.guesser")
@dataclass(frozen=True, eq=False)
class Guesser:
    """Makes the `Guess` for any rows of one target, each row's chances from that row alone.

    Attributes
    ----------
    weights : of the hypotheses, and of the "remedy", whose own probabilities are one more.
    n_source : the labelled rows behind the guess, in effect.
    favour : log-odds added to the remedy's decisions, for a gain that no hypothesis foresees.
    allowance : points of accuracy, each way, that the ranges allow for besides.
    suspected : the share of the rows that may be of a new class, which the ranges reach down to.
    """

    hypotheses: Hypotheses
    weights: dict[str, float]
    n_source: float
    reaches: dict[str, tuple[Reach, Reach]] = field(default_factory=dict)
    mix_covariance: Floats | None = None
    favour: float = 0.0
    allowance: float = 0.0
    suspected: float = 0.0

    @classmethod
    def at_face_value(cls, n_classes: int, n_source: float, allowance: float) -> Self:
        """For outputs that are a guess of the labels already."""
        ones = np.ones(n_classes)
        hypotheses = Hypotheses(Classes.at_face_value(n_classes), ones / n_classes, ones, ones, 0.0)
        return cls(hypotheses, {"as before": 1.0}, n_source, allowance=allowance)

    def guess(
        self, batch: Batch, remedied: Batch | None = None, each: dict[str, Floats] | None = None
    ) -> Guess:
        """``each`` saves guessing again under the hypotheses."""
        each = each or self.hypotheses.guesses(batch)
        decisions = (remedied or batch).decisions
        if remedied is not None:
            each = each | {"remedy": remedied.outputs}
        posteriors = np.sum([w * each[name] for name, w in self.weights.items() if w], axis=0)
        if self.favour:
            posteriors = favouring(posteriors, decisions, self.favour)
            each = {name: favouring(p, decisions, self.favour) for name, p in each.items()}
        accuracy = agreement(posteriors, decisions, batch.weights)
        ends = [accuracy - self.allowance, accuracy + self.allowance] if self.allowance else []
        ends += [accuracy * (1 - self.suspected)] if self.suspected else []
        reached = {name for sides in self.reaches.values() for side in sides for name in side}
        return Guess(
            posteriors,
            {name: chances for name, chances in each.items() if name in reached},
            self.reaches,
            [with_accuracy(posteriors, decisions, end, batch.weights) for end in ends],
            1 + effective_rows(batch.weights) / self.n_source,
            self.mix_covariance,
        )


def reach_terms(value: Floats, others: dict[str, Floats], side: int) -> dict[str, Floats]:
    """What a range's reach is made of. ``side`` is -1 below the value, and 1 above it.

    Those are the gap to each alternative on that side, the standard deviation of a share at that
    value, and the room that is left.
    """
    gaps = {name: np.fmax(side * (other - value), 0) for name, other in others.items()}
    return gaps | {
        "spread": np.sqrt(np.abs(value * (1 - value))),
        "room": 1 - value if side > 0 else value,
    }
