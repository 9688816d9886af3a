"""What an adapter keeps so that it can guess the labels of any rows of its target."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from unknot._storable import storable
from unknot._typing import Floats
from unknot.adapt._choice import Choice, numbers_for
from unknot.data._matrix import Matrix
from unknot.estimate import _policy
from unknot.estimate._estimation import Estimation
from unknot.estimate._guess import Guess, Guesser
from unknot.estimate._misses import Misses
from unknot.estimate._novelty import Novelty
from unknot.evidence._evidence import Evidence
from unknot.learners._blend import Blend
from unknot.learners._watched import Binning
from unknot.outcomes._batch import Batch
from unknot.outcomes._tilting import agreement, log_odds_for_accuracy
from unknot.remedies._adapted import Predictor, batch_of


class Judgement(NamedTuple):
    batch: Batch
    """What the judged model says."""
    guess: Guess
    unremedied: Batch


@storable("adapt.guessing")
@dataclass(frozen=True, eq=False)
class Guessing:
    """Two guesses, whose accuracies differ by the gain that the policy predicted.

    Attributes
    ----------
    model, remedied : the source's model on repaired rows, and that with a remedy if there is one.
    before, after : the guessers that judge each of them.
    novelty, binning : what a search for a new class found, and the bins that it reads.
    """

    model: Predictor
    remedied: Predictor | None
    before: Guesser
    after: Guesser
    novelty: Novelty | None = None
    binning: Binning | None = None

    @classmethod
    def of(
        cls,
        model: Predictor,
        remedied: Predictor | None,
        estimation: Estimation,
        choice: Choice,
        judged: Batch | None,
    ) -> Self:
        """``judged`` is what the remedied model says of the estimation's rows."""
        before = after = estimation.guesser
        batch, guess, gain = estimation.batch, estimation.guess, choice.gain
        if choice.applied is None or judged is None or estimation.evidence.kind != "feature":
            return cls(model, remedied, before, after)

        def favouring(rows: Batch, accuracy: float) -> Guesser:
            odds = log_odds_for_accuracy(guess.posteriors, rows.decisions, accuracy, batch.weights)
            return replace(estimation.guesser, favour=odds)

        if choice.applied.remedy.cause == "measurement":
            # The model's own scores have drifted, and the remedy knows more than they do.
            policy = _policy.shipped()
            numbers = numbers_for(choice.applied, estimation) | {"gain": gain.value}
            weights = {name: float(w) for name, w in policy.weights("adapted", numbers).items()}
            after = replace(after, weights=weights, reaches=policy.reaches("adapted", numbers))
            posteriors = after.guess(batch, judged, estimation.evidence.guesses).posteriors
            before = favouring(
                batch, agreement(posteriors, judged.decisions, batch.weights) - gain.value
            )
        else:
            start = agreement(guess.posteriors, batch.decisions, batch.weights)
            # A large gain on a high estimate would add up to a model that never errs.
            most = max(agreement(judged.outputs, judged.decisions, batch.weights), (1 + start) / 2)
            after = favouring(judged, min(start + gain.value, most))
            if start + gain.value > most:
                before = favouring(batch, most - gain.value)
        return cls(model, remedied, before, after)

    @classmethod
    def at_face_value(
        cls, model: Predictor, n_classes: int, n_source: float, allowance: float
    ) -> Self:
        guesser = Guesser.at_face_value(n_classes, n_source, allowance)
        return cls(model, None, guesser, guesser)

    def after_rehearsal(self, misses: Misses, evidence: Evidence, judged: Batch | None) -> Self:
        """Both accuracies move alike, so the gain stays."""

        def corrected(guesser: Guesser, remedied: Batch | None) -> Guesser:
            guess = guesser.guess(evidence.batch, remedied, evidence.guesses)
            is_shifted = evidence.kind == "feature"
            return misses.applied(guesser, guess, remedied or evidence.batch, is_shifted)

        return replace(
            self, before=corrected(self.before, None), after=corrected(self.after, judged)
        )

    def judge(self, X: Matrix, rows: Any, start: Blend, unadapted: bool = False) -> Judgement:
        batch = final = batch_of(self.model, X, rows, start)
        if unadapted or self.remedied is None:
            guess = (self.before if unadapted else self.after).guess(batch)
        else:
            guess = self.after.guess(batch, final := batch_of(self.remedied, X, rows, start))
        if self.novelty and self.novelty.is_announced:
            guess = self.novelty.marked(guess, self._binned(batch, X))
        return Judgement(final, guess, batch)

    def novelty_of(self, judged: Judgement, X: Matrix) -> Floats:
        """Also where no class is announced, and the guess has none."""
        if judged.guess.novelty is not None:
            return judged.guess.novelty
        if self.novelty is None:
            return np.zeros(len(X))
        return self.novelty.of(self._binned(judged.unremedied, X))

    def _binned(self, batch: Batch, X: Matrix) -> Batch:
        assert self.binning is not None
        return replace(batch, bins=self.binning.of(X))
