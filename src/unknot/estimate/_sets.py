"""Sets of classes that hold each row's label at a chosen level."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from unknot._checks import check_level
from unknot._errors import InputError
from unknot._storable import storable
from unknot._typing import Array, Floats, Ints
from unknot.estimate._guess import Guess
from unknot.estimate._novelty import judged_new
from unknot.estimate._ranges import guessed_accuracy
from unknot.learners._reference import Reference
from unknot.outcomes._batch import Batch
from unknot.outcomes._tilting import with_accuracy

Basis = Literal["source", "each class", "labels", "estimate"]
_KEPT, _CAUTION = 1_000, 1 / 8
"""Sets miss more where the guess is too sure than they gain where it is not. So they take an
accuracy that lies this far towards the low end of its range."""


@storable("estimate.cutoffs", shapes={"scores": "n", "missed": "n"})
@dataclass(frozen=True, eq=False)
class Cutoffs:
    """Ascending scores, and the share of true classes that a cutoff at each may miss."""

    scores: Floats
    missed: Floats

    @classmethod
    def of(cls, scores: Floats, weights: Floats, unseen: float) -> Self:
        """``unseen`` is the weight of the next row, whose true class may score lowest of all."""
        order = np.argsort(scores, kind="stable")
        below = np.cumsum(weights[order]) - weights[order]
        missed = (below + unseen) / (weights.sum() + unseen + 1e-300)
        marks = np.linspace(0, 1, _KEPT)[1:] ** 2 + 1e-12
        kept = np.unique(np.searchsorted(missed, marks, "right") - 1)
        kept = kept[kept >= 0] if len(order) > _KEPT else np.arange(len(order))
        return cls(scores[order][kept], missed[kept])

    def at(self, level: float) -> float | None:
        """None if there are too few rows for that level."""
        allowed = self.scores[self.missed <= 1 - level + 1e-9]
        return float(allowed[-1]) if len(allowed) else None


@storable("estimate.sets")
@dataclass(frozen=True, eq=False)
class Sets:
    """``cutoffs`` has one for all classes, or one for each."""

    basis: Basis
    cutoffs: list[Cutoffs]

    @classmethod
    def conformal(cls, basis: Basis, outputs: Floats, y: Ints, weights: Floats) -> Self:
        """From held-out outputs. A cutoff for each class holds whatever the class mix."""
        scores = outputs[np.arange(len(y)), y]
        groups = [y == c for c in range(outputs.shape[1])] if basis == "each class" else [y >= 0]
        return cls(
            basis,
            [Cutoffs.of(scores[g], weights[g], weights[g].max(initial=0)) for g in groups],
        )

    @classmethod
    def under(cls, kind: str, reference: Reference, guess: Guess, batch: Batch) -> Self:
        """For a shift of this ``kind``, and the guess for this batch."""
        if kind == "feature":
            decisions, weights = batch.decisions, guess.known(batch.weights)
            said = guessed_accuracy(decisions, weights, replace(guess, novelty=None))
            cautious = said.value - _CAUTION * (said.value - said.low)
            chances = with_accuracy(guess.posteriors, decisions, cautious, weights)
            return cls.guessed(guess.posteriors, weights[:, None] * chances)
        own = reference.batch
        basis: Basis = "each class" if kind == "label" else "source"
        return cls.conformal(basis, own.outputs, reference.y, own.weights)

    @classmethod
    def guessed(cls, scores: Floats, mass: Floats) -> Self:
        """Every class of every row counts as the true one, as far as it has ``mass``."""
        return cls("estimate", [Cutoffs.of(scores.ravel(), mass.ravel(), 0.0)])

    def supports(self, level: float) -> bool:
        check_level(level)
        return any(each.at(level) is not None for each in self.cutoffs)

    def cutoffs_at(self, level: float) -> Floats:
        """A class with too few rows to rule it out is in every set."""
        if not self.supports(level):
            highest = 1 - min(each.missed[0] for each in self.cutoffs if len(each.missed))
            raise InputError(
                f"There are too few labelled rows for a level of {level:g}. The highest that they "
                f"support is {np.floor(1000 * highest) / 1000:g}."
            )
        return np.array([each.at(level) or 0.0 for each in self.cutoffs])

    def of(self, scores: Floats, decisions: Ints, level: float, novelty: Floats | None) -> Array:
        """A row's predicted class is in its set, so only a row that is judged new has none."""
        sets = scores >= self.cutoffs_at(level)
        sets[np.arange(len(sets)), decisions] = True
        return sets if novelty is None else sets & ~judged_new(novelty)[:, None]
